//! Differentiable functions whose backward pass is the caller's.

use std::borrow::Borrow;

use super::callback::{Gradients, with_callback};
use super::escape::Watch;
use crate::call::{Arg, Site, tensor_list};
use crate::error::fail;
use crate::{NoGrad, Result, Tensor};

/// What a custom function's backward pass is given.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Backward<'a> {
    /// The forward pass's inputs. The pass fails instead if one has been written to since.
    pub inputs: &'a [Tensor],
    /// Its outputs, likewise.
    pub outputs: &'a [Tensor],
    /// The gradient of each output; zeros for one that was not used. Each may have any strides,
    /// zero included, and must not be written to.
    pub grad_outputs: &'a [Tensor],
}

struct Function {
    input_count: usize,
    backward: Box<dyn Fn(Backward<'_>) -> Result<Gradients> + Send + Sync>,
}

impl Tensor {
    /// Runs `forward` on `inputs` with recording off, and gives its results the backward pass
    /// `backward`, as [`attach_backward`](Self::attach_backward) does.
    ///
    /// ```
    /// use tensorx::{Device, Tensor};
    ///
    /// let x = Tensor::from_f32(&[3.0], &[1], Device::CPU)?.set_requires_grad(true)?;
    /// let squared = Tensor::custom_function(
    ///     &[&x],
    ///     || Ok(vec![x.mul(&x)?]),
    ///     |pass| Ok(vec![Some(pass.grad_outputs[0].mul(&pass.inputs[0])?.mul_scalar(2)?)]),
    /// )?;
    /// squared[0].backward()?;
    /// assert_eq!(x.grad()?.unwrap().to_f32_vec()?, [6.0]);
    /// # Ok::<(), tensorx::TensorError>(())
    /// ```
    pub fn custom_function(
        inputs: &[impl Borrow<Tensor>],
        forward: impl FnOnce() -> Result<Vec<Tensor>>,
        backward: impl Fn(Backward<'_>) -> Result<Vec<Option<Tensor>>> + Send + Sync + 'static,
    ) -> Result<Vec<Tensor>> {
        let outputs = NoGrad::new().and_then(|_no_grad| forward())?;
        Self::attach_backward(inputs, &outputs, backward)
    }

    /// New tensors on the memory of `outputs`, which autograd takes to be a function of `inputs`.
    ///
    /// `backward` gives one gradient for each input, or `None` for zero. It may run on another
    /// thread, and is dropped with the graph. Its error comes out of the backward pass unchanged.
    /// A second derivative works if it computes with operators alone, and is an error if it reads,
    /// exports or detaches a tensor that requires a gradient. An output on the memory of an input
    /// that requires one is copied.
    pub fn attach_backward(
        inputs: &[impl Borrow<Tensor>],
        outputs: &[impl Borrow<Tensor>],
        backward: impl Fn(Backward<'_>) -> Result<Vec<Option<Tensor>>> + Send + Sync + 'static,
    ) -> Result<Vec<Tensor>> {
        let function = Function {
            input_count: inputs.len(),
            backward: Box::new(backward),
        };
        attach(&tensor_list(inputs), &tensor_list(outputs), function)
    }
}

fn attach(inputs: &[Arg<'_>], outputs: &[Arg<'_>], function: Function) -> Result<Vec<Tensor>> {
    static SITE: Site = Site::new("custom_function", "tensorx::attach_backward");
    if outputs.is_empty() {
        fail!(InvalidArgument, "a custom function must have an output");
    }
    with_callback(
        move |tensors| function.gradients(tensors),
        |callback| SITE.call([inputs.into(), outputs.into(), callback]),
    )
}

/// Wraps a hook as a callback for the backend. The gradient that it returns is checked in the same
/// way as a custom function's.
pub(super) fn checked_hook(
    hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
) -> impl Fn(Vec<Tensor>) -> Result<Gradients> + Send + Sync {
    let function = Function {
        input_count: 1,
        backward: Box::new(move |pass| Ok(vec![hook(&pass.inputs[0])?])),
    };
    move |tensors| function.gradients(tensors)
}

impl Function {
    fn gradients(&self, mut tensors: Vec<Tensor>) -> Result<Gradients> {
        let saved = (tensors.len() + self.input_count) / 2;
        // For a second derivative, every gradient that comes in is made to require one. A result
        // computed from it with operators then does too, which tells it from one that was not.
        let second_order = crate::is_grad_enabled()?;
        for grad in tensors[saved..]
            .iter_mut()
            .filter(|grad| second_order && is_differentiable(grad))
        {
            if !grad.requires_grad()? {
                *grad = grad.set_requires_grad(true)?;
            }
        }
        let (inputs, outputs) = tensors[..saved].split_at(self.input_count);
        let watch = second_order.then(Watch::start);
        let mut gradients = (self.backward)(Backward {
            inputs,
            outputs,
            grad_outputs: &tensors[saved..],
        })?;
        let escaped = watch.is_some_and(Watch::saw_an_escape);
        if gradients.len() != inputs.len() {
            fail!(
                InvalidArgument,
                "a custom function gave {} gradients for {} inputs",
                gradients.len(),
                inputs.len()
            );
        }
        for (index, (input, slot)) in inputs.iter().zip(&mut gradients).enumerate() {
            let Some(gradient) = slot else { continue };
            if gradient.shape() != input.shape() {
                fail!(
                    InvalidArgument,
                    "a custom function gave a gradient of shape {:?} for input {index}, of shape {:?}",
                    gradient.shape(),
                    input.shape()
                );
            }
            // libtorch may keep a gradient as a leaf's own and add to it later, so it must not be
            // memory that the callback has only lent, or that cannot be written.
            if gradient.node().memory().is_some() {
                *gradient = gradient.copy()?;
            }
            if second_order
                && is_differentiable(gradient)
                && (escaped || !gradient.requires_grad()?)
            {
                *gradient = without_derivative(gradient, &tensors)?;
            }
            gradient.native()?;
        }
        Ok(gradients)
    }
}

fn is_differentiable(tensor: &Tensor) -> bool {
    tensor.dtype().is_floating() || tensor.dtype().is_complex()
}

/// `gradient` as a function of `sources` whose own backward pass fails instead of giving zero.
fn without_derivative(gradient: &Tensor, sources: &[Tensor]) -> Result<Tensor> {
    let mut outputs = Tensor::attach_backward(sources, &[gradient], |_| {
        fail!(
            Unsupported,
            "a custom function's backward pass did not compute with operators alone, so it has no second derivative"
        )
    })?;
    Ok(outputs.swap_remove(0))
}
