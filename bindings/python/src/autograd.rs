//! Backward passes in PyTorch's form, and ones that call back into Python.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::argument::{At, Object, Tensors, is_sequence};
use crate::ffi::{self, tx_status, tx_tensor};
use crate::gil::{self, Work};
use crate::output::{self, Slot};
use crate::status::{callback_failure, check};
use crate::tensor::Tensor;
use crate::{calls, create};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(attach_backward, module)?)
}

#[pymethods]
impl Tensor {
    /// Adds the tensor's gradient to the `grad` of each leaf that it depends on. A tensor of several
    /// elements needs `gradient` to start from. `retain_graph` allows another pass over the graph.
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

/// What a kernel gave: a tensor, an array whose memory is shared, or a scalar of NumPy's.
pub fn computed<'py>(at: At<'_>, object: &Object<'py>) -> PyResult<Bound<'py, Tensor>> {
    if crate::foreign::is_instance(object, "numpy", "generic") {
        return create::as_tensor(at, object, None);
    }
    create::shared(object)?.ok_or_else(|| at.expected("a tensor or an array", object))
}

/// New tensors on the memory of `outputs`, which autograd takes to be a function of `inputs`.
///
/// `backward(inputs, outputs, grad_outputs)` gets three tuples, and gives one gradient for each
/// input, or None for zero. What it raises comes out of the backward pass. Outputs and gradients
/// may be tensors or any other arrays.
#[pyfunction]
fn attach_backward<'py>(
    inputs: &Object<'py>,
    outputs: &Object<'py>,
    backward: Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, at) = (inputs.py(), |name| At("attach_backward", name));
    if !backward.is_callable() {
        return Err(at("backward").expected("a function", &backward));
    }
    let (inputs, mut results) = (at("inputs").tensors(inputs)?, Tensors::default());
    for output in one_or_several(outputs)? {
        results.push(computed(at("outputs"), &output)?);
    }
    let mut slots: Vec<_> = results.iter().map(|_| Slot::new()).collect();
    let context = Box::into_raw(Box::new(backward.unbind())).cast();
    // SAFETY: the lists have those lengths, and the callback and deleter fit the context.
    gil::run(py, Work::NONE, || unsafe {
        ffi::tx_attach_backward(
            Some(run_backward),
            Some(drop_backward),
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

/// Without the GIL, PyO3 only notes the reference, so this is safe on any thread at any time.
pub unsafe extern "C" fn drop_backward(context: *mut c_void) {
    // SAFETY: the box from `attach_backward`, deleted once.
    drop(unsafe { Box::from_raw(context.cast::<Py<PyAny>>()) });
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
    // SAFETY: the context is the box from `attach_backward`, and the arrays have those lengths.
    let pass = |py: Python<'_>| unsafe {
        let args = (
            retained(py, inputs, input_count)?,
            retained(py, outputs, output_count)?,
            retained(py, grad_outputs, output_count)?,
        );
        let gradients = one_or_several(&(*context.cast::<Py<PyAny>>()).bind(py).call1(args)?)?;
        if gradients.len() != input_count {
            return Err(PyValueError::new_err(format!(
                "a custom function gave {} gradients for {input_count} inputs",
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

/// Runs a callback's body, and gives the status for it to return.
pub fn in_python(pass: impl FnOnce(Python<'_>) -> PyResult<()>) -> tx_status {
    let attempt =
        || Python::try_attach(|py| pass(py).map_or_else(callback_failure, |()| ffi::TX_OK));
    let reason = match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Some(status)) => return status,
        Ok(None) => c"a custom function cannot run, since Python is exiting",
        Err(_) => c"a custom function panicked",
    };
    // SAFETY: a C string, and no payload.
    unsafe { ffi::tx_callback_error(reason.as_ptr(), ptr::null_mut(), None) }
}

/// Tensors of Python's own for borrowed handles, since a callback may keep them.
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
