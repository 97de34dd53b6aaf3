//! Training in several processes, over a collective written in Python.

use std::ffi::c_void;
use std::{ptr, slice};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::argument::{At, Object};
use crate::callback::{function_in, in_python};
use crate::ffi::{self, tx_collective_fn, tx_status};
use crate::gil::{self, Work};

/// Runs `call` with a collective that calls `exchange`, and with that collective's context.
fn together(
    py: Python<'_>,
    exchange: &Py<PyAny>,
    call: impl Fn(tx_collective_fn, *mut c_void) -> tx_status,
) -> PyResult<()> {
    gil::run(py, Work::LONG, || {
        call(
            Some(run_exchange),
            ptr::from_ref(exchange).cast_mut().cast(),
        )
    })
}

#[pyfunction]
pub fn broadcast(
    params: &Object<'_>,
    root: i32,
    bucket: usize,
    exchange: Py<PyAny>,
) -> PyResult<()> {
    let all = At("broadcast_parameters", "params").tensors(params)?;
    // SAFETY: live handles, and the callback fits the context, which outlives the call.
    together(params.py(), &exchange, |run, context| unsafe {
        ffi::tx_broadcast_parameters(all.as_ptr(), all.len(), root, bucket, run, context)
    })
}

#[pyfunction]
pub fn average(
    params: &Object<'_>,
    weight: f64,
    bucket: usize,
    exchange: Py<PyAny>,
) -> PyResult<()> {
    let all = At("average_gradients", "params").tensors(params)?;
    // SAFETY: as in `broadcast`.
    together(params.py(), &exchange, |run, context| unsafe {
        ffi::tx_average_gradients(all.as_ptr(), all.len(), weight, bucket, run, context)
    })
}

/// Tells the other ranks that this one has failed. The library does that whenever it refuses a list,
/// so this passes a bad one.
#[pyfunction]
pub fn withdraw(py: Python<'_>, exchange: Py<PyAny>) {
    // SAFETY: the library checks for NULL, and the callback fits the context.
    let _refusal = together(py, &exchange, |run, context| unsafe {
        ffi::tx_broadcast_parameters(ptr::null(), 1, 0, 1, run, context)
    });
}

/// Python gets a copy of the data, since it may keep a view after the library has freed its own.
unsafe extern "C" fn run_exchange(
    context: *mut c_void,
    operation: i32,
    root: i32,
    data: *mut c_void,
    count: usize,
) -> tx_status {
    let (name, format, item_size) = match operation {
        ffi::TX_COLLECTIVE_MAX_INT64 => ("max", "q", 8),
        ffi::TX_COLLECTIVE_SUM_FLOAT32 => ("sum", "f", 4),
        ffi::TX_COLLECTIVE_SUM_FLOAT64 => ("sum", "d", 8),
        _ => ("broadcast", "B", 1),
    };
    // SAFETY: the context is from `together`, and `data` has `count` items. No Python code runs
    // while the copy's bytes are borrowed.
    in_python(|py| unsafe {
        let bytes = slice::from_raw_parts_mut(data.cast::<u8>(), count * item_size);
        let copy = PyByteArray::new(py, bytes);
        function_in(py, context).call1((name, &copy, format, root))?;
        if copy.len() != bytes.len() {
            return Err(PyValueError::new_err("the collective resized its data"));
        }
        bytes.copy_from_slice(copy.as_bytes());
        Ok(())
    })
}
