//! Autograd's operators. A tensor that libtorch has never seen is a leaf with no gradient, so
//! asking about it loads nothing.

use std::borrow::Borrow;

use super::op;
use crate::call::{overlapping, tensor_list};
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{Arg, NoGrad, Result, Tensor, TensorError, backend};

pub fn set_requires_grad(t: &Tensor, flag: bool) -> Result<Tensor> {
    if flag && !t.dtype().is_floating() && !t.dtype().is_complex() {
        fail!(
            DType,
            "only a floating or complex tensor can require a gradient, not one of {}",
            t.dtype()
        );
    }
    if flag {
        t.note_escape();
        op!("tensorx::new_leaf", t, true).map(Tensor::expecting_gradient)
    } else {
        detach(t)
    }
}

#[inline]
pub fn requires_grad(t: &Tensor) -> Result<bool> {
    Ok(t.node().requires_grad())
}

#[inline]
pub fn is_grad_enabled() -> Result<bool> {
    Ok((backend::table()?.is_grad_enabled)())
}

#[inline]
pub fn set_grad_enabled(flag: bool) -> Result<()> {
    (backend::table()?.set_grad_enabled)(flag);
    Ok(())
}

pub fn is_leaf(t: &Tensor) -> Result<bool> {
    if t.has_native() {
        op!("aten::is_leaf", t)
    } else {
        Ok(true)
    }
}

/// Refuses a starting gradient of the wrong shape, which libtorch would silently sum down to the
/// output's. Shapes may differ if both have one element.
fn check_start(output: &Tensor, grad: &Tensor) -> Result<()> {
    if grad.shape() != output.shape() && (grad.numel(), output.numel()) != (1, 1) {
        fail!(
            InvalidArgument,
            "the starting gradient has shape {:?}, not the output's {:?}",
            grad.shape(),
            output.shape()
        );
    }
    Ok(())
}

/// A part of each of libtorch's usual refusals to differentiate, and the way out of it.
const WAYS_OUT: [(&str, &str); 3] = [
    (
        "does not require grad and does not have a grad_fn",
        "call `set_requires_grad` on the inputs or the model first, compute with gradients enabled, and run a model with `forward`, since `run` is not recorded; to differentiate a result of `gradients`, pass `create_graph` there",
    ),
    (
        "of the input tensors does not require grad",
        "call `requires_grad_` on it before you compute the outputs, or compute them from the tensor that `set_requires_grad` returns",
    ),
    (
        "implicitly created only for scalar outputs",
        "reduce the output to one element, as `sum` does, or pass a starting gradient",
    ),
];

fn add_way_out(error: TensorError) -> TensorError {
    let text = error.cause_text();
    match WAYS_OUT.iter().find(|(part, _)| text.contains(part)) {
        Some((_, way_out)) => TensorError::new(error.kind(), format_args!("{text}; {way_out}")),
        None => error,
    }
}

pub fn backward(t: &Tensor) -> Result<()> {
    backward_with(t, None, false)
}

pub fn backward_with(t: &Tensor, grad: Option<&Tensor>, retain_graph: bool) -> Result<()> {
    grad.map_or(Ok(()), |grad| check_start(t, grad))?;
    // libtorch may keep a view of the gradient as a leaf's own, and add to it in a later pass.
    let grad = grad.map(|grad| grad.detach()?.copy()).transpose()?;
    op!("tensorx::backward", t, grad.as_ref(), retain_graph).map_err(add_way_out)
}

pub fn gradients(
    outputs: &[impl Borrow<Tensor>],
    inputs: &[impl Borrow<Tensor>],
    grad_outputs: &[impl Borrow<Tensor>],
    retain_graph: bool,
    create_graph: bool,
) -> Result<Vec<Tensor>> {
    if outputs.is_empty() {
        fail!(InvalidArgument, "argument `outputs` is empty");
    }
    if !grad_outputs.is_empty() && grad_outputs.len() != outputs.len() {
        fail!(
            InvalidArgument,
            "argument `grad_outputs` holds {} tensors for {} outputs",
            grad_outputs.len(),
            outputs.len()
        );
    }
    for (index, (output, grad)) in outputs.iter().zip(grad_outputs).enumerate() {
        check_start(output.borrow(), grad.borrow())
            .map_err(|error| error.about(format_args!("output {index}")))?;
    }
    // To libtorch, no inputs means adding to every leaf's gradient.
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let lists = (
        tensor_list(outputs),
        tensor_list(inputs),
        tensor_list(grad_outputs),
    );
    op!(
        "tensorx::gradients",
        &lists.0[..],
        &lists.1[..],
        &lists.2[..],
        retain_graph || create_graph,
        create_graph
    )
    .map_err(add_way_out)
}

pub fn grad(t: &Tensor) -> Result<Option<Tensor>> {
    if !t.has_native() {
        return Ok(None);
    }
    let grad: Option<Tensor> = op!("tensorx::grad", t)?;
    // If `t` is shared with PyTorch, so is its gradient.
    if let Some(grad) = grad.as_ref().filter(|_| t.node().is_anchored()) {
        grad.anchor_memory()?;
    }
    Ok(grad)
}

pub fn set_grad(t: &Tensor, grad: &Tensor) -> Result<()> {
    if grad.shape() != t.shape() {
        fail!(
            InvalidArgument,
            "argument `grad` has shape {:?}, not the tensor's {:?}",
            grad.shape(),
            t.shape()
        );
    }
    if grad.dtype() != t.dtype() {
        fail!(
            DType,
            "argument `grad` is {}, not the tensor's {}",
            grad.dtype(),
            t.dtype()
        );
    }
    if grad.device().for_libtorch()? != t.device().for_libtorch()? {
        fail!(
            Device,
            "argument `grad` is on {}, not the tensor's {}",
            grad.device(),
            t.device()
        );
    }
    if overlapping(t, grad) && t.geometry().same_elements(grad.geometry()) {
        fail!(InvalidArgument, "a tensor cannot be its own gradient");
    }
    // A snapshot of the tensor would take the gradient and then be dropped.
    t.native()?;
    op!("tensorx::set_grad", t, grad)
}

pub fn zero_grad(t: &Tensor) -> Result<()> {
    let Some(grad) = grad(t)? else { return Ok(()) };
    let _no_grad = NoGrad::new()?;
    grad.zero_()
}

pub fn zero_grad_set_to_none(t: &Tensor) -> Result<()> {
    if t.has_native() {
        op!("tensorx::set_grad", t, Arg::None)
    } else {
        Ok(())
    }
}

pub fn detach(t: &Tensor) -> Result<Tensor> {
    if t.has_native() {
        op!("aten::detach", t)
    } else {
        Ok(Tensor::twin_of(t.node()))
    }
}

pub fn detach_(t: &Tensor) -> Result<()> {
    if requires_grad(t)? {
        op!("aten::detach_", t)
    } else {
        Ok(())
    }
}

pub fn autograd_node_count(t: &Tensor) -> Result<i64> {
    if t.has_native() {
        op!("tensorx::autograd_node_count", t)
    } else {
        Ok(0)
    }
}
