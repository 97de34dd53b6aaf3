//! Differentiable functions whose backward pass is the caller's.

use std::borrow::Borrow;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{ptr, slice};

use tensorx_backend_abi::{Callback, Description};

use super::escape::Watch;
use crate::call::{Arg, Site, tensor_list};
use crate::error::fail;
use crate::guest::gate;
use crate::{NoGrad, Result, Tensor, TensorError};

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

type Gradients = Vec<Option<Tensor>>;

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
    let function = Arc::new(function);
    let context = Arc::as_ptr(&function).cast_mut().cast();
    let callback = Callback {
        context,
        invoke,
        retain,
        release,
        release_error,
    };
    SITE.call([inputs.into(), outputs.into(), Arg::callback(&callback)])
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

unsafe extern "C" fn invoke(
    context: *mut c_void,
    tensors: *const Description,
    count: usize,
    gradients: *mut c_void,
    give: unsafe extern "C" fn(*mut c_void, *mut c_void),
) -> *mut c_void {
    // SAFETY: the context is a function that the backend has retained, and the tensors are ours.
    let (function, tensors) = unsafe {
        (
            &*context.cast::<Function>(),
            slice::from_raw_parts(tensors, count)
                .iter()
                .map(|tensor| Tensor::adopt(tensor))
                .collect(),
        )
    };
    let outcome = gate::outside(|| catch_unwind(AssertUnwindSafe(|| function.gradients(tensors))))
        .unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<&str>()
                .copied()
                .or(panic.downcast_ref::<String>().map(String::as_str));
            fail!(
                Callback,
                "a custom function panicked: {}",
                text.unwrap_or("no message")
            )
        });
    match outcome {
        Ok(results) => {
            for result in results {
                let native = result.as_ref().and_then(|result| result.node().native());
                // SAFETY: the backend's own function and list, with a tensor that is alive.
                unsafe {
                    give(
                        gradients,
                        native.map_or(ptr::null_mut(), |native| native.as_ptr()),
                    )
                };
            }
            ptr::null_mut()
        }
        Err(error) => Box::into_raw(Box::new(error)).cast(),
    }
}

unsafe extern "C" fn retain(context: *mut c_void) {
    // SAFETY: the context is the pointer of an `Arc` that is alive.
    unsafe { Arc::increment_strong_count(context.cast::<Function>()) }
}

unsafe extern "C" fn release(context: *mut c_void) {
    // SAFETY: the reference that `retain` added.
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe {
        Arc::decrement_strong_count(context.cast::<Function>())
    }));
}

pub(crate) unsafe extern "C" fn release_error(error: *mut c_void) {
    // SAFETY: the box that `invoke` returned.
    let error = unsafe { Box::from_raw(error.cast::<TensorError>()) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(error)));
}
