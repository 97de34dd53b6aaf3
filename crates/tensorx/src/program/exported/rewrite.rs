//! Makes a lowered graph cheaper to run, in ways that hold for every input and whatever the weights
//! become. `TENSORX_PLAIN_CALLS` leaves only the early release of values.

use super::graph::{Action, FEW, Graph, Short, Step, Target};
use super::operand::{Operand, Slot};
use crate::{Operator, Result, Scalar, Value};

impl Step {
    /// Its operands, if it calls the operator `name` and shortcuts are on.
    fn calls(&self, name: &str) -> Option<&[Operand]> {
        let is_it = |operator: &Operator| operator.takes_shortcuts && operator.name() == name;
        matches!(self.action, Action::Operator(operator) if is_it(operator))
            .then_some(&self.operands)
    }

    /// The slots of its first operand and of its result, if it only gives that operand back.
    fn passes_on(&self) -> Option<(Slot, Slot)> {
        let Action::Operator(operator) = self.action else {
            return None;
        };
        let flag = self.operands.get(operator.idle_without()?)?;
        match (flag, &self.operands[0], &self.targets[..]) {
            (
                Operand::Constant(Value::Scalar(Scalar::Bool(false))),
                Operand::Tensor(source),
                [Target::Slot(target)],
            ) => Some((*source, *target)),
            _ => None,
        }
    }

    /// Whether nothing can write to its operands through it, given which slots are only read.
    fn only_reads(&self, only_read: &[bool]) -> bool {
        let results_are = || self.result_slots().iter().all(|slot| only_read[*slot]);
        match self.action {
            Action::Operator(it) => it.gives_new_memory() || (it.is_pure() && results_are()),
            Action::Number(_) | Action::Measure(_) => true,
            Action::Control(_) => false,
        }
    }

    /// The weight that it transposes, and where that goes.
    fn transposed_weight(&self) -> Option<(&Operand, Slot)> {
        let source = match (self.calls("aten::t"), self.calls("aten::permute")) {
            (Some([source]), _) => source,
            (_, Some([source, Operand::Ints(dims)])) if dims[..] == [1, 0] => source,
            _ => return None,
        };
        let is_matrix = matches!(source, Operand::Constant(Value::Tensor(it)) if it.ndim() == 2);
        match self.targets[..] {
            [Target::Slot(slot)] if is_matrix => Some((source, slot)),
            _ => None,
        }
    }
}

impl Graph {
    /// Makes every rewrite of a graph that has just been lowered.
    pub fn rewrite(&mut self) -> Result<()> {
        self.drop_idle_steps();
        self.fuse_linear_layers()?;
        self.prepare_steps()
    }

    /// Works out all that a run needs to know about each step from the others.
    pub fn prepare_steps(&mut self) -> Result<()> {
        self.plan_releases();
        self.untrack_steps()?;
        self.shorten_steps()
    }

    /// Leaves out the steps that only give their operand back, such as a dropout that is off.
    fn drop_idle_steps(&mut self) {
        let mut same_as: Vec<Option<Slot>> = vec![None; self.slots];
        let rename = |operands: &mut [Operand], same_as: &[Option<Slot>]| {
            let known = |slot: Slot| same_as[slot].map(Operand::Tensor);
            operands.iter_mut().for_each(|it| it.substitute(&known));
        };
        self.steps.retain_mut(|step| {
            rename(&mut step.operands, &same_as);
            let Some((source, target)) = step.passes_on() else {
                return true;
            };
            same_as[target] = Some(source);
            false
        });
        rename(&mut self.outputs, &same_as);
    }

    /// How many operands and outputs read each slot.
    fn reads(&self) -> Vec<usize> {
        let mut reads = vec![0; self.slots];
        let operands = self.steps.iter().flat_map(|step| &step.operands);
        for slot in operands.chain(&self.outputs).flat_map(Operand::slots) {
            reads[slot] += 1;
        }
        reads
    }

    /// `run_decompositions` takes `linear` apart into a transposed weight and a product. This puts
    /// it together again, since the backend computes that with no view of the weight.
    fn fuse_linear_layers(&mut self) -> Result<()> {
        let reads = self.reads();
        let mut steps: Vec<Step> = Vec::with_capacity(self.steps.len());
        for mut step in std::mem::take(&mut self.steps) {
            let product = match (step.calls("aten::addmm"), step.calls("aten::mm")) {
                (Some([bias, input, Operand::Tensor(slot)]), _) => Some((input, *slot, Some(bias))),
                (_, Some([input, Operand::Tensor(slot)])) => Some((input, *slot, None)),
                _ => None,
            };
            // A view of the input may lie between the two.
            let mut earlier = steps.iter().enumerate().rev().take(2);
            let found = product.and_then(|(input, slot, bias)| {
                earlier.find_map(|(place, earlier)| {
                    let (weight, target) = earlier.transposed_weight()?;
                    let operands = [input, weight].into_iter().chain(bias).cloned();
                    (target == slot && reads[slot] == 1).then(|| (place, operands.collect()))
                })
            });
            if let Some((place, operands)) = found {
                steps.remove(place);
                step.action = Action::Operator(Operator::find("aten::linear")?);
                step.operands = operands;
            }
            steps.push(step);
        }
        self.steps = steps;
        Ok(())
    }

    /// Finds the last use of each value, and discards at once the values that are never used.
    fn plan_releases(&mut self) {
        fn prune(target: &mut Target, is_read: &[bool]) {
            match target {
                Target::Slot(slot) if !is_read[*slot] => *target = Target::Nowhere,
                Target::List(items) => items.iter_mut().for_each(|item| prune(item, is_read)),
                _ => {}
            }
        }
        let mut is_read = vec![false; self.slots];
        for slot in self.outputs.iter().flat_map(Operand::slots) {
            is_read[slot] = true;
        }
        for step in self.steps.iter_mut().rev() {
            for target in &mut step.targets {
                prune(target, &is_read);
            }
            let slots = step.operands.iter().flat_map(Operand::slots);
            let last = slots.filter(|slot| !std::mem::replace(&mut is_read[*slot], true));
            step.last_uses = last.collect();
        }
        for input in &mut self.inputs {
            *input = input.filter(|slot| is_read[*slot]);
        }
    }

    /// For each slot, whether its memory is *only read*: no step writes it through this slot or a
    /// view of it, and no output is such a view.
    pub fn only_read(&self) -> Vec<bool> {
        let mut only_read = vec![true; self.slots];
        for slot in self.outputs.iter().flat_map(Operand::slots) {
            only_read[slot] = false;
        }
        for step in self.steps.iter().rev() {
            if !step.only_reads(&only_read) {
                for slot in step.operands.iter().flat_map(Operand::slots) {
                    only_read[slot] = false;
                }
            }
        }
        only_read
    }

    /// Lets a step skip libtorch's record of which tensor is a view of which. That record is there
    /// to catch writes, so it is not needed for memory that is only read.
    fn untrack_steps(&mut self) -> Result<()> {
        let only_read = self.only_read();
        for step in &mut self.steps {
            if let Action::Operator(operator) = step.action
                && step.only_reads(&only_read)
            {
                step.action = Action::Operator(operator.untracked_form()?);
            }
        }
        Ok(())
    }

    /// Finds the short steps, and those of them that may put their result in their first operand.
    /// The last uses are known.
    fn shorten_steps(&mut self) -> Result<()> {
        let is_list = |operand: &Operand| matches!(operand, Operand::Sizes(_) | Operand::List(_));
        for step in &mut self.steps {
            step.short = None;
            if let (&Action::Operator(operator), &[Target::Slot(target)]) =
                (&step.action, &step.targets[..])
                && operator.gives_one_tensor()
                && step.operands.len() <= FEW
                && !step.operands.iter().any(is_list)
            {
                let spent = match step.operands.first() {
                    Some(Operand::Tensor(slot)) if step.last_uses.contains(slot) => Some(*slot),
                    _ => None,
                };
                step.short = Some(Short {
                    operator,
                    reuse: operator.in_place_form()?.zip(spent),
                    target,
                    takes_only_tensors: step.operands.iter().all(Operand::is_tensor),
                });
            }
        }
        Ok(())
    }
}
