//! Releases the GIL around long calls only. Taking it back can cost a whole switch interval when
//! another thread is busy, which is thousands of small operators.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::device;
use crate::ffi::{self, tx_device, tx_status};
use crate::status::check;
use crate::tensor::Tensor;

/// A call is long if its tensors hold more elements than this,
const MOST_ELEMENTS: u64 = 1 << 14;
/// or if two of them may broadcast or multiply to more than this.
const MOST_PAIRS: u64 = 1 << 20;

/// Until this is set, any call may be the one that loads libtorch, which takes long.
static LIBTORCH_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// An estimate of how long a call takes, from its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Work {
    elements: u64,
    pairs: u64,
}

impl Work {
    pub const NONE: Self = Self {
        elements: 0,
        pairs: 0,
    };
    pub const LONG: Self = Self {
        elements: u64::MAX,
        pairs: 0,
    };

    #[inline]
    fn and_count(self, count: u64) -> Self {
        Self {
            elements: self.elements.saturating_add(count),
            pairs: self.pairs.max(self.elements.saturating_mul(count)),
        }
    }

    #[inline]
    pub fn and(self, tensor: &Tensor) -> Self {
        self.and_count(tensor.weight().into())
    }

    #[inline]
    pub fn and_all<'a>(self, tensors: impl IntoIterator<Item = &'a Tensor>) -> Self {
        tensors.into_iter().fold(self, Self::and)
    }

    pub fn and_shape(self, shape: &[i64]) -> Self {
        let extents = shape.iter().map(|extent| extent.unsigned_abs());
        self.and_count(extents.fold(1, u64::saturating_mul))
    }

    /// Any call may have to wait for a GPU.
    pub fn and_device(self, device: tx_device) -> Self {
        if device::is_cpu(device) {
            self
        } else {
            Self::LONG
        }
    }

    #[inline]
    fn is_long(self) -> bool {
        self.elements > MOST_ELEMENTS || self.pairs > MOST_PAIRS
    }
}

/// Makes a C call and checks its status. `call` must not touch Python.
#[inline]
pub fn run(py: Python<'_>, work: Work, mut call: impl FnMut() -> tx_status) -> PyResult<()> {
    if work.is_long() || !LIBTORCH_HAS_RUN.load(Relaxed) {
        return check(py, released(py, &mut call));
    }
    check(py, call())
}

/// As [`run`], for a call that cannot succeed without libtorch.
#[inline]
pub fn run_in_libtorch(
    py: Python<'_>,
    work: Work,
    mut call: impl FnMut() -> tx_status,
) -> PyResult<()> {
    if work.is_long() || !LIBTORCH_HAS_RUN.load(Relaxed) {
        let status = released(py, &mut call);
        if status == ffi::TX_OK {
            LIBTORCH_HAS_RUN.store(true, Relaxed);
        }
        return check(py, status);
    }
    check(py, call())
}

#[inline(never)]
fn released(py: Python<'_>, call: &mut dyn FnMut() -> tx_status) -> tx_status {
    struct SameThread<'a>(&'a mut dyn FnMut() -> tx_status);
    // SAFETY: `detach` runs it on this thread. It asks for `Send` only to keep Python objects out,
    // and the callers touch none.
    unsafe impl Send for SameThread<'_> {}
    let call = SameThread(call);
    py.detach(move || {
        let whole = call;
        (whole.0)()
    })
}
