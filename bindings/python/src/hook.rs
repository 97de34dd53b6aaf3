//! The `Hook` class, and hooks on a tensor's gradient.

use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::callback::{computed, context_of, drop_context, function_in, in_python, retained};
use crate::ffi::{self, tx_hook, tx_status, tx_tensor};
use crate::gil::{self, Work};
use crate::status::check;
use crate::tensor::Tensor;

/// A registered hook, as returned by `Tensor.register_hook` and `register_memory_hook`.
///
/// Call `remove()` to take the hook off, or use this object in a `with` block. If you only drop
/// this object, the hook stays registered.
#[pyclass(frozen, module = "tensorx")]
pub struct Hook(pub *mut tx_hook);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Hook {}
// SAFETY: as above.
unsafe impl Sync for Hook {}

impl Drop for Hook {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_hook_release(self.0) };
    }
}

#[pyfunction]
pub fn register_hook(py: Python<'_>, tensor: &Tensor, hook: Object<'_>) -> PyResult<Hook> {
    let context = context_of(At("register_hook", "hook"), hook)?;
    let mut made = Hook(ptr::null_mut());
    // SAFETY: a live handle, and the callback and deleter fit the context.
    gil::run(py, Work::NONE, || unsafe {
        ffi::tx_register_hook(
            tensor.as_ptr(),
            Some(run_hook),
            Some(drop_context),
            context,
            &mut made.0,
        )
    })?;
    Ok(made)
}

#[pymethods]
impl Hook {
    /// Removes the hook, and lets go of its function. A second call does nothing.
    fn remove(&self, py: Python<'_>) -> PyResult<()> {
        // SAFETY: a live handle.
        gil::run(py, Work::LONG, || unsafe { ffi::tx_hook_remove(self.0) })
    }

    fn __enter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Object<'_>) -> PyResult<()> {
        self.remove(py)
    }
}

unsafe extern "C" fn run_hook(
    context: *mut c_void,
    grad: *const tx_tensor,
    replacement: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the context is from `context_of`, the handle is live, and there is a place for another.
    in_python(|py| unsafe {
        let hook = function_in(py, context);
        let given = hook.call1(retained(py, &grad.cast_mut(), 1)?)?;
        if given.is_none() {
            return Ok(());
        }
        let given = computed(At("a hook", "result"), &given)?;
        check(py, ffi::tx_retain(given.get().as_ptr(), replacement))
    })
}
