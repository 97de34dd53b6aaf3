//! How much memory the tensors hold, and hooks that hear when it is time to release some.

use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::autograd::{drop_backward, in_python};
use crate::device;
use crate::ffi::{self, tx_device};
use crate::status::check;
use crate::training::callbacks::{Hook, context_of};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Hook>()?;
    module.add_function(wrap_pyfunction!(live_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(register_memory_hook, module)?)
}

/// The bytes on `device`, by default the CPU, that tensors keep alive, from any language.
#[pyfunction]
#[pyo3(signature = (device=None))]
fn live_bytes(py: Python<'_>, device: Option<Object<'_>>) -> PyResult<u64> {
    let named = device.map(|device| At("live_bytes", "device").device(&device));
    let (device, mut bytes) = (named.unwrap_or(Ok(device::CPU))?, 0);
    // SAFETY: a place for the answer.
    check(py, unsafe { ffi::tx_live_bytes(device, &mut bytes) })?;
    Ok(bytes)
}

/// Runs `hook(device, pressure)` when tensors pile up, with "mild" or "severe", and before a
/// `MemoryError`, with "exhausted". If it is safe, the operator that ran out is then tried once more.
#[pyfunction]
fn register_memory_hook(py: Python<'_>, hook: Object<'_>) -> PyResult<Hook> {
    let context = context_of(At("register_memory_hook", "hook"), hook)?;
    let mut made = Hook(ptr::null_mut());
    // SAFETY: the callback and deleter fit the context.
    check(py, unsafe {
        ffi::tx_register_memory_hook(Some(run), Some(drop_backward), context, &mut made.0)
    })?;
    Ok(made)
}

unsafe extern "C" fn run(context: *mut c_void, device: tx_device, pressure: i32) {
    let pressure = match pressure {
        ffi::TX_PRESSURE_MILD => "mild",
        ffi::TX_PRESSURE_SEVERE => "severe",
        ffi::TX_PRESSURE_EXHAUSTED => "exhausted",
        _ => "unknown",
    };
    in_python(|py| {
        // SAFETY: the context is from `context_of`.
        let hook = unsafe { &*context.cast::<Py<PyAny>>() }.bind(py);
        let outcome = device::to_python(py, device).and_then(|name| hook.call1((name, pressure)));
        if let Err(error) = outcome {
            error.write_unraisable(py, Some(hook));
        }
        Ok(())
    });
}
