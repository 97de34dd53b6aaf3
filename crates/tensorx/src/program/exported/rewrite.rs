//! Makes a lowered graph cheaper to run. No rewrite keeps a value from one run to the next, so none
//! can miss a change of the weights, and `TENSORX_PLAIN_CALLS` turns them all off.

use super::graph::{Action, FEW, Graph, Operand, Slot, Step, Target};
use crate::{Operator, Result, Value};

impl Step {
    /// Its operands, if it calls the operator `name` and shortcuts are on.
    fn calls(&self, name: &str) -> Option<&[Operand]> {
        let is_it = |operator: &Operator| operator.takes_shortcuts && operator.name() == name;
        matches!(self.action, Action::Operator(operator) if is_it(operator))
            .then_some(&self.operands)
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
    pub fn fuse_linear_layers(&mut self) -> Result<()> {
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

    /// Finds the short steps, and those of them that may put their result in their first operand.
    /// The last uses are known.
    pub fn shorten_steps(&mut self) -> Result<()> {
        let is_list = |operand: &Operand| matches!(operand, Operand::Sizes(_) | Operand::List(_));
        for step in &mut self.steps {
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
                step.action = Action::Short {
                    operator,
                    reuse: operator.in_place_form()?.zip(spent),
                    target,
                };
            }
        }
        Ok(())
    }
}
