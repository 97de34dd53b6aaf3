//! One argument, as a guard is given it.

use std::fmt::Display;

use crate::call::Arg;
use crate::call::operator::Param;
use crate::{ErrorKind, Result, Scalar, Tensor, TensorError, Value};

/// An argument with its parameter's name. It is [`Arg::Default`] if the caller left it out, or if
/// the operator has no such parameter.
#[derive(Clone, Copy)]
pub(in crate::call) struct Given<'a> {
    pub name: &'a str,
    pub arg: &'a Arg<'a>,
    position: Option<usize>,
}

impl<'a> Given<'a> {
    pub(super) fn new(params: &'a [Param], args: &'a [Arg<'a>], position: Option<usize>) -> Self {
        Self {
            name: position.map_or("", |at| &params[at].name),
            arg: position
                .and_then(|at| args.get(at))
                .unwrap_or(&Arg::Default),
            position,
        }
    }

    pub fn tensor(self) -> Option<&'a Tensor> {
        self.arg.tensors().next()
    }

    pub fn tensors(self) -> Vec<&'a Tensor> {
        self.arg.tensors().collect()
    }

    pub fn int(self) -> Option<i64> {
        self.arg.as_int()
    }

    pub fn scalar(self) -> Option<Scalar> {
        match self.arg {
            Arg::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.int().is_some_and(|flag| flag != 0)
    }

    /// An entry of [`Verdict::With`](super::Verdict::With).
    pub fn replaced_by(self, value: impl Into<Value>) -> (usize, Value) {
        let position = self.position.expect("an argument that was given has one");
        (position, value.into())
    }

    /// Fails with "argument `NAME` " and then `complaint`.
    pub fn refuse<T>(self, complaint: impl Display) -> Result<T> {
        Err(TensorError::new(
            ErrorKind::InvalidArgument,
            format_args!("argument `{}` {complaint}", self.name),
        ))
    }
}
