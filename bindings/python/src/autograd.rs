//! Backward passes in PyTorch's form, and ones that call back into Python.

use std::ffi::c_void;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::argument::{At, Object, Tensors, is_sequence};
use crate::callback::{self, computed, in_python, retained};
use crate::calls;
use crate::ffi::{self, tx_status, tx_tensor};
use crate::gil::{self, Work};
use crate::output::{self, Slot};
use crate::status::check;
use crate::tensor::Tensor;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(attach_backward, module)?)
}

#[pymethods]
impl Tensor {
    /// Runs a backward pass from this tensor, and adds to the `grad` of each leaf that it depends on.
    ///
    /// If the tensor has several elements, pass the `gradient` to start from. With `retain_graph`,
    /// you can run another pass over the same graph.
    #[pyo3(
        signature = (gradient=None, retain_graph=None),
        text_signature = "($self, gradient=None, retain_graph=False)"
    )]
    fn backward(
        &self,
        py: Python<'_>,
        gradient: Option<&Object<'_>>,
        retain_graph: Option<&Object<'_>>,
    ) -> PyResult<()> {
        let gradient = gradient
            .map(|gradient| At("backward", "gradient").tensor(gradient))
            .transpose()?;
        match (
            gradient,
            At("backward", "retain_graph").switch(retain_graph)?,
        ) {
            (None, false) => calls::backward(py, self),
            (gradient, retain_graph) => calls::backward_with(py, self, gradient, retain_graph),
        }
    }

    /// The gradient that backward passes have added up, or None before the first. It can be set.
    #[getter]
    fn grad(&self, py: Python<'_>) -> PyResult<Option<Tensor>> {
        calls::grad(py, self)
    }

    #[setter(grad)]
    fn assign_grad(&self, py: Python<'_>, grad: Option<&Bound<'_, Tensor>>) -> PyResult<()> {
        match grad {
            Some(grad) => calls::set_grad(py, self, grad.get()),
            None => calls::zero_grad_set_to_none(py, self),
        }
    }

    #[setter(requires_grad)]
    fn assign_requires_grad(&self, py: Python<'_>, flag: bool) -> PyResult<()> {
        calls::requires_grad_(py, self, flag)
    }

    /// Whether a backward pass computes a gradient for the tensor.
    #[getter]
    fn requires_grad(&self, py: Python<'_>) -> PyResult<bool> {
        calls::requires_grad(py, self)
    }
}

/// The items of a list or tuple, or else the object alone.
fn one_or_several<'py>(object: &Object<'py>) -> PyResult<Vec<Object<'py>>> {
    if is_sequence(object) {
        object.try_iter()?.collect()
    } else {
        Ok(vec![object.clone()])
    }
}

/// New tensors on the memory of `outputs`, which autograd takes to be a function of `inputs`.
///
/// `backward(inputs, outputs, grad_outputs)` gets three tuples, and returns one gradient for each
/// input, or None for zero. If it raises an exception, the backward pass raises the same one.
/// Outputs and gradients may be tensors or any other arrays.
#[pyfunction]
fn attach_backward<'py>(
    inputs: &Object<'py>,
    outputs: &Object<'py>,
    backward: Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, at) = (inputs.py(), |name| At("attach_backward", name));
    let (inputs, mut results) = (at("inputs").tensors(inputs)?, Tensors::default());
    for output in one_or_several(outputs)? {
        results.push(computed(at("outputs"), &output)?);
    }
    let mut slots: Vec<_> = results.iter().map(|_| Slot::new()).collect();
    let context = callback::context_of(at("backward"), backward)?;
    // SAFETY: the lists have those lengths, and the callback and deleter fit the context.
    gil::run(py, Work::NONE, || unsafe {
        ffi::tx_attach_backward(
            Some(run_backward),
            Some(callback::drop_context),
            context,
            inputs.as_ptr(),
            inputs.len(),
            results.as_ptr(),
            results.len(),
            slots.as_mut_ptr().cast(),
        )
    })?;
    output::tuple(
        py,
        slots.iter_mut().map(Slot::take).collect::<PyResult<_>>()?,
    )
}

unsafe extern "C" fn run_backward(
    context: *mut c_void,
    inputs: *const *mut tx_tensor,
    input_count: usize,
    outputs: *const *mut tx_tensor,
    grad_outputs: *const *mut tx_tensor,
    output_count: usize,
    grad_inputs: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the context is from `context_of`, and the arrays have those lengths.
    let pass = |py: Python<'_>| unsafe {
        let args = (
            retained(py, inputs, input_count)?,
            retained(py, outputs, output_count)?,
            retained(py, grad_outputs, output_count)?,
        );
        let gradients = one_or_several(&callback::function_in(py, context).call1(args)?)?;
        if gradients.len() != input_count {
            return Err(PyValueError::new_err(format!(
                "a custom function gave {} gradients for {input_count} inputs; give one for each input, or None",
                gradients.len()
            )));
        }
        for (index, gradient) in gradients
            .iter()
            .enumerate()
            .filter(|(_, given)| !given.is_none())
        {
            let gradient = computed(At("a custom function's backward", "result"), gradient)?;
            check(
                py,
                ffi::tx_retain(gradient.get().as_ptr(), grad_inputs.add(index)),
            )?;
        }
        Ok(())
    };
    in_python(pass)
}
