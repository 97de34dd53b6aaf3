//! Hooks and checkpoints, which call back into Python from a backward pass.

use std::ffi::c_void;
use std::ptr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::autograd::{computed, drop_backward, in_python, retained};
use crate::ffi::{self, tx_hook, tx_status, tx_tensor};
use crate::gil::{self, Work};
use crate::output::Slot;
use crate::status::check;
use crate::tensor::Tensor;

/// The library wants the number of a function's outputs before the function has run.
const MOST_OUTPUTS: usize = 1024;

/// The context that goes with `drop_backward`.
pub fn context_of(at: At<'_>, function: Object<'_>) -> PyResult<*mut c_void> {
    if !function.is_callable() {
        return Err(at.expected("a function", &function));
    }
    Ok(Box::into_raw(Box::new(function.unbind())).cast())
}

/// What `Tensor.register_hook` and `register_memory_hook` give. At the end of a `with` block it
/// removes the hook.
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
            Some(drop_backward),
            context,
            &mut made.0,
        )
    })?;
    Ok(made)
}

#[pymethods]
impl Hook {
    /// Removes the hook. A second call does nothing.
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
        let hook = (*context.cast::<Py<PyAny>>()).bind(py);
        let given = hook.call1(retained(py, &grad.cast_mut(), 1)?)?;
        if given.is_none() {
            return Ok(());
        }
        let given = computed(At("a hook", "result"), &given)?;
        check(py, ffi::tx_retain(given.get().as_ptr(), replacement))
    })
}

/// `function` takes a tuple of tensors and gives a list of them.
#[pyfunction]
pub fn checkpoint(
    function: Object<'_>,
    inputs: &Object<'_>,
    preserve_rng_state: bool,
) -> PyResult<Vec<Tensor>> {
    let (py, inputs) = (inputs.py(), At("checkpoint", "args").tensors(inputs)?);
    let context = context_of(At("checkpoint", "function"), function)?;
    let mut slots: Vec<_> = (0..MOST_OUTPUTS).map(|_| Slot::new()).collect();
    // SAFETY: the lists have those lengths, and the callback and deleter fit the context.
    gil::run(py, Work::LONG, || unsafe {
        ffi::tx_checkpoint(
            Some(run_forward),
            Some(drop_backward),
            context,
            inputs.as_ptr(),
            inputs.len(),
            preserve_rng_state,
            slots.as_mut_ptr().cast(),
            MOST_OUTPUTS,
        )
    })?;
    Ok(slots.iter_mut().map_while(Slot::take_optional).collect())
}

unsafe extern "C" fn run_forward(
    context: *mut c_void,
    inputs: *const *mut tx_tensor,
    input_count: usize,
    outputs: *mut *mut tx_tensor,
    output_count: usize,
) -> tx_status {
    // SAFETY: the context is from `context_of`, and the arrays have those lengths.
    in_python(|py| unsafe {
        let function = (*context.cast::<Py<PyAny>>()).bind(py);
        let given = function.call1((retained(py, inputs, input_count)?,))?;
        let given = At("checkpoint", "result").tensors(&given)?;
        if given.len() > output_count {
            let message = format!("checkpoint: the function gave more than {output_count} tensors");
            return Err(PyValueError::new_err(message));
        }
        let mut places = given.iter().enumerate();
        places.try_for_each(|(at, tensor)| {
            check(py, ffi::tx_retain(tensor.as_ptr(), outputs.add(at)))
        })
    })
}
