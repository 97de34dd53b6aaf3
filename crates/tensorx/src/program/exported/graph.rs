//! A graph that is ready to run, and the loop that runs it.
//!
//! All that does not depend on the inputs was settled at load: each operator is looked up, its
//! arguments are in its schema's order and of its types, and each value has a *slot* in the run's
//! frame, which is emptied after its last use. A run changes nothing here, so threads share it.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::control::Control;
use super::number::Function;
use crate::error::fail;
use crate::{Arg, Layout, MemoryFormat, Operator, Result, Scalar, Tensor, Value};

pub(super) type Slot = usize;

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
pub(super) enum Operand {
    Default,
    /// Also a parameter or a buffer, whose tensor stays the same.
    Constant(Value),
    Layout(Layout),
    MemoryFormat(MemoryFormat),
    Ints(Vec<i64>),
    Tensor(Slot),
    Number(Slot),
    /// Integers, of which some are computed.
    Sizes(Vec<Operand>),
    /// Anything but lists.
    List(Vec<Operand>),
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Nowhere,
    Slot(Slot),
    List(Vec<Target>),
}

impl Operand {
    /// The operand, or the items of a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Sizes(items) | Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.items().iter().filter_map(|item| match item {
            Self::Tensor(slot) | Self::Number(slot) => Some(*slot),
            _ => None,
        })
    }

    /// Replaces each slot for which `known` has an operand of the same kind. Any other is left, so
    /// that a run reports the file's fault.
    pub fn substitute(&mut self, known: &impl Fn(Slot) -> Option<Self>) {
        match self {
            Self::Tensor(slot) => {
                if let Some(it) = known(*slot).filter(Self::is_tensor) {
                    *self = it;
                }
            }
            Self::Number(slot) => {
                if let Some(it @ Self::Constant(Value::Scalar(_))) = known(*slot) {
                    *self = it;
                }
            }
            Self::List(items) => items.iter_mut().for_each(|item| item.substitute(known)),
            Self::Sizes(sizes) => {
                sizes.iter_mut().for_each(|size| size.substitute(known));
                let int = |size: &Self| match size {
                    Self::Constant(Value::Scalar(number)) => number.to_i64(),
                    _ => None,
                };
                if let Some(ints) = sizes.iter().map(int).collect() {
                    *self = Self::Ints(ints);
                }
            }
            _ => {}
        }
    }

    /// The tensors that are built into it.
    pub fn constant_tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.items().iter().filter_map(|item| match item {
            Self::Constant(Value::Tensor(tensor)) => Some(tensor),
            _ => None,
        })
    }

    /// It as an argument, unless it is a list of operands.
    #[inline(always)]
    fn arg<'a>(&'a self, frame: &'a (impl Frame + ?Sized)) -> Result<Arg<'a>> {
        Ok(match self {
            Self::Tensor(slot) => Arg::Tensor(frame.tensor(*slot)?),
            Self::Number(slot) => Arg::Scalar(frame.number(*slot)?),
            Self::Constant(value) => value.as_arg(),
            Self::Ints(ints) => Arg::Ints(ints),
            Self::Layout(layout) => Arg::Layout(*layout),
            Self::MemoryFormat(format) => Arg::MemoryFormat(*format),
            Self::Default | Self::Sizes(_) | Self::List(_) => Arg::Default,
        })
    }

    pub fn is_tensor(&self) -> bool {
        matches!(self, Self::Tensor(_) | Self::Constant(Value::Tensor(_)))
    }

    /// As [`arg`](Self::arg), for one that [is a tensor](Self::is_tensor).
    #[inline(always)]
    fn tensor<'a>(&'a self, frame: &'a [Value]) -> Result<Arg<'a>> {
        match self {
            Self::Tensor(slot) => frame.tensor(*slot).map(Arg::Tensor),
            Self::Constant(Value::Tensor(tensor)) => Ok(Arg::Tensor(tensor)),
            _ => fail!(Internal, "an operand is not a tensor"),
        }
    }

    #[inline]
    fn number(&self, frame: &(impl Frame + ?Sized)) -> Result<Scalar> {
        match self.arg(frame)? {
            Arg::Scalar(number) => Ok(number),
            _ => fail!(Format, "an operand is not a number"),
        }
    }

    fn value(&self, frame: &[Value]) -> Value {
        match self {
            Self::Tensor(slot) | Self::Number(slot) => frame[*slot].clone(),
            Self::Constant(value) => value.clone(),
            _ => Value::None,
        }
    }
}

/// The values of a run. A file may be wrong about their kinds, so each use checks.
pub(super) trait Frame {
    fn tensor(&self, slot: Slot) -> Result<&Tensor>;
    fn number(&self, slot: Slot) -> Result<Scalar>;
}

impl Frame for [Value] {
    #[inline]
    fn tensor(&self, slot: Slot) -> Result<&Tensor> {
        match &self[slot] {
            Value::Tensor(tensor) => Ok(tensor),
            _ => fail!(Format, "an earlier node gave no tensor for an operand"),
        }
    }

    #[inline]
    fn number(&self, slot: Slot) -> Result<Scalar> {
        match &self[slot] {
            Value::Scalar(number) => Ok(*number),
            _ => fail!(Format, "an earlier node gave no number for an operand"),
        }
    }
}

/// Calls `call` with the arguments that `operands` stand for.
#[inline]
pub(super) fn with_arguments<R>(
    operands: &[Operand],
    frame: &(impl Frame + ?Sized),
    call: impl FnOnce(&[Arg<'_>]) -> Result<R>,
) -> Result<R> {
    let mut ints = SmallVec::<[i64; 8]>::new();
    let mut items = SmallVec::<[Arg<'_>; 8]>::new();
    let mut lists = SmallVec::<[(usize, Range<usize>); 4]>::new();
    for (place, operand) in operands.iter().enumerate() {
        match operand {
            Operand::Sizes(sizes) => {
                lists.push((place, ints.len()..ints.len() + sizes.len()));
                for size in sizes {
                    let Some(int) = size.number(frame)?.to_i64() else {
                        fail!(Format, "a size is not an integer");
                    };
                    ints.push(int);
                }
            }
            Operand::List(list) => {
                lists.push((place, items.len()..items.len() + list.len()));
                for item in list {
                    items.push(item.arg(frame)?);
                }
            }
            _ => {}
        }
    }
    let mut args = SmallVec::<[Arg<'_>; 12]>::new();
    for operand in operands {
        args.push(operand.arg(frame)?);
    }
    for (place, range) in lists {
        args[place] = match operands[place] {
            Operand::Sizes(_) => Arg::Ints(&ints[range]),
            _ => Arg::List(&items[range]),
        };
    }
    call(&args)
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
