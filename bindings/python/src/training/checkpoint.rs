//! Checkpoints, whose Python function runs again in the backward pass.

use std::ffi::c_void;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::callback::{context_of, drop_context, function_in, in_python, retained};
use crate::ffi::{self, tx_status, tx_tensor};
use crate::gil::{self, Work};
use crate::output::Slot;
use crate::status::check;
use crate::tensor::Tensor;

/// The library needs room for a function's outputs before the function has run. It leaves the
/// spare places NULL.
const MOST_OUTPUTS: usize = 1024;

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
            Some(drop_context),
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
        let function = function_in(py, context);
        let given = function.call1((retained(py, inputs, input_count)?,))?;
        let given = At("checkpoint", "result").tensors(&given)?;
        if given.len() > output_count {
            let message = format!(
                "checkpoint: the function gave more than {output_count} tensors; stack some of them"
            );
            return Err(PyValueError::new_err(message));
        }
        let mut places = given.iter().enumerate();
        places.try_for_each(|(at, tensor)| {
            check(py, ffi::tx_retain(tensor.as_ptr(), outputs.add(at)))
        })
    })
}
