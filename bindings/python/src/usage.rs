//! How much memory the tensors hold, and hooks that hear when it is time to release some.

use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::callback::{context_of, drop_context, function_in, in_python};
use crate::device;
use crate::ffi::{self, tx_device};
use crate::hook::Hook;
use crate::status::check;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(live_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(register_memory_hook, module)?)
}

/// How many bytes on `device` (by default the CPU) tensors are keeping alive. It counts the tensors
/// of every language in the process.
#[pyfunction]
#[pyo3(signature = (device=None))]
fn live_bytes(py: Python<'_>, device: Option<Object<'_>>) -> PyResult<u64> {
    let named = device.map(|device| At("live_bytes", "device").device(&device));
    let (device, mut bytes) = (named.unwrap_or(Ok(device::CPU))?, 0);
    // SAFETY: a place for the answer.
    check(py, unsafe { ffi::tx_live_bytes(device, &mut bytes) })?;
    Ok(bytes)
}

/// Calls `hook(device, pressure)` when memory is getting short, so that it can drop cached tensors.
///
/// `pressure` is "mild" or "severe" as tensors pile up. It is "exhausted" when an allocation has
/// failed; the operator is then tried once more, if that is safe, before it raises `MemoryError`.
/// An exception from `hook` goes to `sys.unraisablehook`. The hook is kept until you remove it with
/// the `Hook` that is returned.
#[pyfunction]
fn register_memory_hook(py: Python<'_>, hook: Object<'_>) -> PyResult<Hook> {
    let context = context_of(At("register_memory_hook", "hook"), hook)?;
    let mut made = Hook(ptr::null_mut());
    // SAFETY: the callback and deleter fit the context.
    check(py, unsafe {
        ffi::tx_register_memory_hook(Some(run), Some(drop_context), context, &mut made.0)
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
        let hook = unsafe { function_in(py, context) };
        let outcome = device::to_python(py, device).and_then(|name| hook.call1((name, pressure)));
        if let Err(error) = outcome {
            error.write_unraisable(py, Some(hook));
        }
        Ok(())
    });
}
