//! How the library calls a Python function: the context that holds the function, the way back into
//! Python, and the tensors that pass in and out.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::argument::{At, Object};
use crate::ffi::{self, tx_status, tx_tensor};
use crate::status::{callback_failure, check};
use crate::tensor::Tensor;
use crate::{create, foreign, output};

/// A context that keeps `function` alive. Hand it to the library together with [`drop_context`].
pub fn context_of(at: At<'_>, function: Object<'_>) -> PyResult<*mut c_void> {
    if !function.is_callable() {
        return Err(at.expected("a function", &function));
    }
    Ok(Box::into_raw(Box::new(function.unbind())).cast())
}

/// This is safe on any thread at any time: without the GIL, PyO3 only queues the reference for
/// release.
pub unsafe extern "C" fn drop_context(context: *mut c_void) {
    // SAFETY: the box from `context_of`, deleted once.
    drop(unsafe { Box::from_raw(context.cast::<Py<PyAny>>()) });
}

/// The function that a context holds.
///
/// # Safety
/// `context` must point to a `Py<PyAny>` that outlives the result, as one from [`context_of`] does
/// during its callback.
pub unsafe fn function_in<'a, 'py>(py: Python<'py>, context: *mut c_void) -> &'a Object<'py> {
    // SAFETY: the caller's promise.
    unsafe { &*context.cast::<Py<PyAny>>() }.bind(py)
}

/// Runs a callback's body with the GIL held, and gives the status for the callback to return.
pub fn in_python(body: impl FnOnce(Python<'_>) -> PyResult<()>) -> tx_status {
    let attempt =
        || Python::try_attach(|py| body(py).map_or_else(callback_failure, |()| ffi::TX_OK));
    let reason = match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Some(status)) => return status,
        Ok(None) => c"a Python function cannot run, since Python is exiting",
        Err(_) => c"tensorx panicked while it called a Python function; please report it",
    };
    // SAFETY: a C string, and no payload.
    unsafe { ffi::tx_callback_error(reason.as_ptr(), ptr::null_mut(), None) }
}

/// Python tensors for handles that the library has only lent. Each gets a handle of its own, since
/// the function may keep it.
///
/// # Safety
/// `handles` must point to `count` live handles.
pub unsafe fn retained(
    py: Python<'_>,
    handles: *const *mut tx_tensor,
    count: usize,
) -> PyResult<Bound<'_, PyTuple>> {
    let retain = |index| {
        // SAFETY: the caller's promise.
        output::tensor(|out| check(py, unsafe { ffi::tx_retain(*handles.add(index), out) }))
    };
    PyTuple::new(py, (0..count).map(retain).collect::<PyResult<Vec<_>>>()?)
}

/// A function's result as a tensor. It may be a tensor, an array (which is shared) or a NumPy scalar.
pub fn computed<'py>(at: At<'_>, object: &Object<'py>) -> PyResult<Bound<'py, Tensor>> {
    if foreign::is_instance(object, "numpy", "generic") {
        return create::as_tensor(at, object, None);
    }
    create::shared(object)?.ok_or_else(|| at.expected("a tensor or an array", object))
}
