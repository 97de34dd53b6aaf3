//! What a step is given: a constant, or the slot of an earlier value. A run turns these into a call's
//! arguments.

use std::ops::Range;

use smallvec::SmallVec;

use crate::error::fail;
use crate::{Arg, Layout, MemoryFormat, Result, Scalar, Tensor, Value};

/// The place of a value in a run's [`Frame`].
pub(super) type Slot = usize;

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
    pub fn arg<'a>(&'a self, frame: &'a (impl Frame + ?Sized)) -> Result<Arg<'a>> {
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
    pub fn tensor<'a>(&'a self, frame: &'a [Value]) -> Result<Arg<'a>> {
        match self {
            Self::Tensor(slot) => frame.tensor(*slot).map(Arg::Tensor),
            Self::Constant(Value::Tensor(tensor)) => Ok(Arg::Tensor(tensor)),
            _ => fail!(Internal, "an operand is not a tensor"),
        }
    }

    #[inline]
    pub fn number(&self, frame: &(impl Frame + ?Sized)) -> Result<Scalar> {
        match self.arg(frame)? {
            Arg::Scalar(number) => Ok(number),
            _ => fail!(Format, "an operand is not a number"),
        }
    }

    pub fn value(&self, frame: &[Value]) -> Value {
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
