//! A place in this crate that calls one fixed operator.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Arg, Operator};
use crate::Result;
use crate::backend::Results;
use crate::error::fail;
use crate::guest::gate;

/// Looks its operator up at the first call. The arguments' types are not checked again: the
/// signature around the site has fixed them.
pub(crate) struct Site {
    /// The operation that errors name.
    label: &'static str,
    name: &'static str,
    /// Null, or a `&'static Operator`. A lock here could be held at a fork.
    operator: AtomicPtr<Operator>,
}

impl Site {
    pub const fn new(label: &'static str, name: &'static str) -> Self {
        Self {
            label,
            name,
            operator: AtomicPtr::new(ptr::null_mut()),
        }
    }

    #[inline(always)]
    pub fn call<R: Results, const N: usize>(&self, args: [Arg<'_>; N]) -> Result<R> {
        // SAFETY: the field's contract.
        let outcome = match unsafe { self.operator.load(Acquire).as_ref() } {
            Some(operator) => operator.invoke::<R, N>(&args),
            None => self.call_first(&args),
        };
        outcome.map_err(|error| error.within(self.label))
    }

    #[cold]
    #[inline(never)]
    fn call_first<R: Results>(&self, args: &[Arg<'_>]) -> Result<R> {
        let Some(operator) = Operator::lookup(self.name)? else {
            fail!(Unsupported, "this libtorch has no {}", self.name);
        };
        self.operator
            .store(ptr::from_ref(operator).cast_mut(), Release);
        let outcome = operator.invoke::<R, 0>(args);
        gate::close_before_newer_destructors();
        outcome
    }
}
