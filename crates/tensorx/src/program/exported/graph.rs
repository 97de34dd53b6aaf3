//! A graph that is ready to run, and the loop that runs it.
//!
//! All that does not depend on the inputs was settled at load: each operator is looked up, its
//! arguments are in its schema's order and of its types, and each value has a *slot* in the run's
//! frame, which is emptied after its last use. A run changes nothing here, so threads share it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::control::Control;
use super::number::Function;
use super::operand::{Operand, Slot, with_arguments};
use crate::error::fail;
use crate::{Arg, Operator, Result, Scalar, Tensor, Value};

#[derive(Debug, Default)]
pub(super) struct Graph {
    /// Where each input goes. One that no step reads goes nowhere.
    pub inputs: Vec<Option<Slot>>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Operand>,
    pub slots: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub action: Action,
    /// Set if the action is a call that has a quicker way.
    pub short: Option<Short>,
    pub operands: Vec<Operand>,
    /// Where each result goes.
    pub targets: Vec<Target>,
    /// The slots that no later step reads.
    pub last_uses: Vec<Slot>,
    /// The node and its place in the model's source, for errors.
    pub origin: Arc<str>,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Operator(&'static Operator),
    Number(Function),
    Measure(Measure),
    Control(Arc<Control>),
}

/// The commonest call: at most [`FEW`] operands, with no list to build, and one tensor as result.
#[derive(Clone, Copy, Debug)]
pub(super) struct Short {
    pub operator: &'static Operator,
    /// Set if no later step reads the first operand: the operator's in-place form, and that
    /// operand's slot. The result then overwrites the operand, provided that nothing else holds it.
    pub reuse: Option<(&'static Operator, Slot)>,
    pub target: Slot,
    pub takes_only_tensors: bool,
}

/// What a handle knows about its tensor without libtorch.
#[derive(Clone, Copy, Debug)]
pub(super) enum Measure {
    Size,
    Stride,
    Count,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Nowhere,
    Slot(Slot),
    List(Vec<Target>),
}

impl Target {
    #[inline]
    fn store(&self, value: Value, frame: &mut [Value]) -> Result<()> {
        match (self, value) {
            (Self::Slot(slot), value) => frame[*slot] = value,
            (Self::Nowhere, _) => {}
            (Self::List(targets), Value::List(values)) => store_all(targets, values, frame)?,
            (Self::List(_), _) => fail!(Format, "it gave no list"),
        }
        Ok(())
    }
}

fn store_all(
    targets: &[Target],
    values: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    frame: &mut [Value],
) -> Result<()> {
    let values = values.into_iter();
    if values.len() != targets.len() {
        fail!(
            InvalidArgument,
            "it gave {} results, but {} when the model was exported",
            values.len(),
            targets.len()
        );
    }
    let mut pairs = targets.iter().zip(values);
    pairs.try_for_each(|(target, value)| target.store(value, frame))
}

/// The most operands of a [`Short`] step.
pub(super) const FEW: usize = 6;

/// Puts `value` in a slot. What was there is a tensor or nothing in most cases, so those two are
/// dropped without the call that any other value needs.
#[inline(always)]
fn replace(slot: &mut Value, value: Value) {
    match std::mem::replace(slot, value) {
        Value::Tensor(tensor) => drop(tensor),
        nothing @ Value::None => std::mem::forget(nothing),
        other => drop(other),
    }
}

/// Where the result of a [`Short`] step is.
enum Outcome {
    New(Option<Tensor>),
    In(Slot),
}

impl Short {
    #[inline(always)]
    fn call<const ROOM: usize>(&self, args: &[Arg<'_>]) -> Result<Outcome> {
        match self.reuse {
            Some((in_place, slot)) if in_place.may_overwrite(args) => in_place
                .invoke::<(), ROOM>(args)
                .map(|()| Outcome::In(slot)),
            _ => self.operator.invoke::<_, ROOM>(args).map(Outcome::New),
        }
    }
}

impl Step {
    /// Gives the result of a step that is `short`. The commonest ones have code of their own, in
    /// which the kind of each argument is known.
    #[inline(always)]
    fn run_short(&self, short: &Short, frame: &mut [Value]) -> Result<Option<Tensor>> {
        let read = &*frame;
        let outcome = match (short.takes_only_tensors, &self.operands[..]) {
            (true, [a]) => short.call::<1>(&[a.tensor(read)?]),
            (true, [a, b]) => short.call::<2>(&[a.tensor(read)?, b.tensor(read)?]),
            (true, [a, b, c]) => {
                short.call::<3>(&[a.tensor(read)?, b.tensor(read)?, c.tensor(read)?])
            }
            (_, operands) => {
                let mut args = [Arg::Default; FEW];
                for (arg, operand) in args.iter_mut().zip(operands) {
                    *arg = operand.arg(read)?;
                }
                short.call::<FEW>(&args[..operands.len()])
            }
        };
        Ok(match outcome? {
            Outcome::New(result) => result,
            Outcome::In(slot) => std::mem::replace(&mut frame[slot], Value::None).into_tensor(),
        })
    }

    #[inline(always)]
    fn run(&self, frame: &mut [Value]) -> Result<()> {
        let Some(short) = &self.short else {
            return self.run_any(frame);
        };
        if let Some(result) = self.run_short(short, frame)? {
            replace(&mut frame[short.target], Value::Tensor(result));
        }
        Ok(())
    }

    /// The slots that its results go to.
    pub fn result_slots(&self) -> Vec<Slot> {
        fn collect(targets: &[Target], slots: &mut Vec<Slot>) {
            for target in targets {
                match target {
                    Target::Nowhere => {}
                    Target::Slot(slot) => slots.push(*slot),
                    Target::List(items) => collect(items, slots),
                }
            }
        }
        let mut slots = Vec::new();
        collect(&self.targets, &mut slots);
        slots
    }

    #[inline(never)]
    pub fn run_any(&self, frame: &mut [Value]) -> Result<()> {
        let result = match &self.action {
            Action::Operator(operator) if operator.gives_one_tensor() => {
                let call = |args: &[Arg<'_>]| operator.invoke::<Option<Tensor>, 12>(args);
                with_arguments(&self.operands, frame, call)?.map_or(Value::None, Value::Tensor)
            }
            Action::Operator(operator) => {
                let call = |args: &[Arg<'_>]| operator.invoke_for_values(args);
                let results = with_arguments(&self.operands, frame, call)?.values;
                return store_all(&self.targets, results, frame);
            }
            Action::Number(function) => {
                let items = self.operands.iter().flat_map(Operand::items);
                let numbers = items.map(|operand| operand.number(frame));
                Value::Scalar(function.apply(&numbers.collect::<Result<SmallVec<[_; 3]>>>()?)?)
            }
            Action::Measure(measure) => {
                let size = with_arguments(&self.operands, frame, |args| measure.of(args))?;
                Value::Scalar(size.into())
            }
            Action::Control(control) => {
                let values = self.operands.iter().map(|operand| operand.value(frame));
                let results = control.run(values.collect())?;
                return store_all(&self.targets, results, frame);
            }
        };
        store_all(&self.targets, [result], frame)
    }
}

impl Measure {
    fn of(self, args: &[Arg<'_>]) -> Result<i64> {
        let (all, dim) = match (self, args) {
            (Self::Count, [Arg::Tensor(tensor)]) => return Ok(tensor.numel()),
            (Self::Size, [Arg::Tensor(t), Arg::Scalar(Scalar::Int(dim))]) => (t.shape(), *dim),
            (Self::Stride, [Arg::Tensor(t), Arg::Scalar(Scalar::Int(dim))]) => (t.strides(), *dim),
            _ => fail!(Format, "its operands are not a tensor and a dim"),
        };
        let rank = all.len() as i64;
        if !(-rank..rank).contains(&dim) {
            fail!(Index, "the tensor has no dim {dim}");
        }
        Ok(all[dim.rem_euclid(rank) as usize])
    }
}

impl Graph {
    pub fn run(&self, mut values: Vec<Value>) -> Result<Vec<Value>> {
        if values.len() != self.inputs.len() {
            fail!(
                Format,
                "a graph that takes {} values is given {}",
                self.inputs.len(),
                values.len()
            );
        }
        let mut frame = Vec::new();
        frame.resize_with(self.slots, || Value::None);
        for (slot, value) in self.inputs.iter().zip(values.drain(..)) {
            if let Some(slot) = slot {
                replace(&mut frame[*slot], value);
            }
        }
        for step in &self.steps {
            step.run(&mut frame)
                .map_err(|error| error.about(&step.origin))?;
            for slot in &step.last_uses {
                replace(&mut frame[*slot], Value::None);
            }
        }
        values.extend(self.outputs.iter().map(|output| output.value(&frame)));
        frame.iter_mut().for_each(|slot| replace(slot, Value::None));
        // SAFETY: `Value::None` needs no drop.
        unsafe { frame.set_len(0) };
        Ok(values)
    }
}
