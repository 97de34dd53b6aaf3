//! Turns a status into an exception, and carries a callback's exception through the library.

use std::ffi::{CStr, CString, c_char, c_void};

use pyo3::exceptions::{
    PyBufferError, PyIndexError, PyMemoryError, PyNotImplementedError, PyOSError, PyRuntimeError,
    PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use tensorx_dlpack::python::copy_required;

use crate::ffi::{self, tx_status};
use crate::warnings;

/// Raises the exception for a C function's status. Call it on the same thread, before any other C
/// function can fail and overwrite the message. It also issues the function's warnings, which a
/// warning filter may turn into an exception.
#[inline]
pub fn check(py: Python<'_>, status: tx_status) -> PyResult<()> {
    if status == ffi::TX_OK && !warnings::any_waiting() {
        return Ok(());
    }
    report(py, status)
}

#[cold]
fn report(py: Python<'_>, status: tx_status) -> PyResult<()> {
    let failure = (status != ffi::TX_OK).then(|| exception(py, status));
    let warned = warnings::issue(py);
    failure.map_or(warned, Err)
}

fn exception(py: Python<'_>, status: tx_status) -> PyErr {
    // SAFETY: a payload given with this deleter is a box from `callback_failure`.
    unsafe {
        let payload = ffi::tx_take_error_payload(Some(drop_payload));
        if !payload.is_null() {
            return *Box::from_raw(payload.cast::<PyErr>());
        }
    }
    // SAFETY: a C string that stays valid until the thread's next failure.
    let message = unsafe { CStr::from_ptr(ffi::tx_last_error()) };
    let message = message.to_string_lossy().into_owned();
    match status {
        ffi::TX_ERR_INVALID_ARGUMENT | ffi::TX_ERR_READ_ONLY | ffi::TX_ERR_FORMAT => {
            PyValueError::new_err(message)
        }
        ffi::TX_ERR_INDEX => PyIndexError::new_err(message),
        ffi::TX_ERR_DTYPE => PyTypeError::new_err(message),
        ffi::TX_ERR_UNSUPPORTED => PyNotImplementedError::new_err(message),
        ffi::TX_ERR_OUT_OF_MEMORY => PyMemoryError::new_err(message),
        ffi::TX_ERR_IO => os_error(message),
        ffi::TX_ERR_EXCHANGE => PyBufferError::new_err(message),
        ffi::TX_ERR_COPY_NEEDED => copy_required(py, message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// Given the system's number, `OSError` becomes `FileNotFoundError` and its like.
fn os_error(message: String) -> PyErr {
    let number = message
        .rsplit_once("(os error ")
        .and_then(|(_, rest)| rest.split_once(')')?.0.parse::<i32>().ok());
    match number {
        Some(number) => PyOSError::new_err((number, message)),
        None => PyOSError::new_err(message),
    }
}

/// The status for a callback to return, so that [`check`] raises `error` itself.
pub fn callback_failure(error: PyErr) -> tx_status {
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    let payload = Box::into_raw(Box::new(error)).cast();
    // SAFETY: the message is copied, and the deleter fits the payload.
    unsafe { ffi::tx_callback_error(message.as_ptr(), payload, Some(drop_payload)) }
}

/// This is safe on any thread at any time: without the GIL, PyO3 only queues the reference for
/// release.
unsafe extern "C" fn drop_payload(payload: *mut c_void) {
    // SAFETY: the box from `callback_failure`, deleted once.
    drop(unsafe { Box::from_raw(payload.cast::<PyErr>()) });
}

/// The string that `call` gives through `(buffer, capacity, count)`. It runs again for a long one.
pub fn text(
    mut call: impl FnMut(*mut c_char, usize, *mut usize) -> PyResult<()>,
) -> PyResult<String> {
    let mut buffer = vec![0u8; 1024];
    loop {
        let mut count = 0;
        match call(buffer.as_mut_ptr().cast(), buffer.len(), &mut count) {
            Ok(()) => return Ok(String::from_utf8_lossy(&buffer[..count]).into_owned()),
            Err(_) if count >= buffer.len() => buffer.resize(count + 1, 0),
            Err(error) => return Err(error),
        }
    }
}
