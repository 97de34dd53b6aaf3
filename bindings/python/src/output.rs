//! Collects what C functions give, and makes Python objects of it.

use std::{mem, ptr};

use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use crate::ffi::{self, tx_status, tx_tensor};
use crate::object::Object;
pub use crate::object::{object, reserved};
pub use crate::status::text;
use crate::tensor::Tensor;

/// A place for a handle. It releases one that is not taken, as when a warning becomes an error.
#[repr(transparent)]
pub struct Slot(*mut tx_tensor);

impl Slot {
    #[inline]
    pub fn new() -> Self {
        Self(ptr::null_mut())
    }

    /// What is written through this must be a handle that is ours to release, or NULL.
    #[inline]
    pub fn as_out(&mut self) -> *mut *mut tx_tensor {
        &raw mut self.0
    }

    #[inline]
    pub fn take_optional(&mut self) -> Option<Tensor> {
        // SAFETY: the contract of `as_out`.
        unsafe { Tensor::from_raw(mem::replace(&mut self.0, ptr::null_mut())) }
    }

    #[inline]
    pub fn take(&mut self) -> PyResult<Tensor> {
        self.take_optional()
            .ok_or_else(|| PySystemError::new_err("the library gave no tensor and no error"))
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_optional());
    }
}

/// The tensor that `call` puts in its output.
#[inline]
pub fn tensor(call: impl FnOnce(*mut *mut tx_tensor) -> PyResult<()>) -> PyResult<Tensor> {
    let mut slot = Slot::new();
    call(slot.as_out())?;
    slot.take()
}

/// The tensors that `call` gives through `(buffer, capacity, count)`, if it knows how many there
/// are before it runs anything. A count above `expected` takes a second call.
pub fn tensors(
    expected: usize,
    mut call: impl FnMut(*mut *mut tx_tensor, usize, *mut usize) -> PyResult<()>,
) -> PyResult<Vec<Tensor>> {
    let mut capacity = expected.max(32);
    loop {
        let mut slots = reserved(capacity)?;
        slots.resize_with(capacity, Slot::new);
        let mut count = 0;
        match call(slots.as_mut_ptr().cast(), capacity, &mut count) {
            Ok(()) => return slots[..count].iter_mut().map(Slot::take).collect(),
            Err(_) if count > capacity => capacity = count,
            Err(error) => return Err(error),
        }
    }
}

/// Runs an operator that gives a list, once, and puts the list in `slots`. It needs no GIL.
pub fn receive_list(
    slots: &mut Vec<Slot>,
    operator: impl FnOnce(*mut *mut tx_tensor, usize, *mut usize) -> tx_status,
) -> tx_status {
    let mut count = 0;
    let status = operator(ptr::null_mut(), ffi::TX_KEEP_LIST, &mut count);
    if status != ffi::TX_OK {
        return status;
    }
    slots.resize_with(count, Slot::new);
    // SAFETY: a buffer of that capacity.
    unsafe { ffi::tx_take_list(slots.as_mut_ptr().cast(), count, &mut count) }
}

pub fn tuple(py: Python<'_>, tensors: Vec<Tensor>) -> PyResult<Object<'_>> {
    Ok(PyTuple::new(py, tensors)?.into_any())
}

/// An instance of the named tuple `name`, as `sort` and its like give in PyTorch.
pub fn named_tuple<'py>(
    py: Python<'py>,
    name: &str,
    fields: &[&str],
    items: Vec<Tensor>,
) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    // The classes are kept where pickle looks for them.
    let classes = MODULE.import(py, "tensorx._native", "__dict__")?;
    let class = match classes.get_item(name)? {
        Some(class) => class,
        None => {
            let keywords = [("module", "tensorx._native")].into_py_dict(py)?;
            let collections = py.import("collections")?;
            let class = collections.call_method("namedtuple", (name, fields), Some(&keywords))?;
            classes.call_method1("setdefault", (name, class))?
        }
    };
    class.call1(PyTuple::new(py, items)?)
}
