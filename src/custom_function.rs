//! Differentiable functions from callbacks.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use tensorx::{Backward, ErrorKind, Result, Tensor, TensorError};

use crate::inputs::{bad_argument, borrow_all, slice, take};
use crate::outputs::Handle;
use crate::status::{from_callback, guard, tx_status};
use crate::types::{Context, tx_deleter, tx_tensor};

/// A forward pass. It borrows `inputs`, and puts a handle in each slot of `outputs`, which tensorx
/// takes over whatever it returns. To fail, return the status of a tensorx function that failed,
/// or `tx_callback_error`.
pub type tx_forward_fn = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        inputs: *const *mut tx_tensor,
        input_count: usize,
        outputs: *mut *mut tx_tensor,
        output_count: usize,
    ) -> tx_status,
>;

/// A backward pass. It borrows the forward pass's `inputs` and `outputs`, and each output's
/// gradient, which may have any strides and must not be written to. For each input it puts a
/// gradient of that shape in `grad_inputs`, or leaves NULL for zero; tensorx takes those over
/// whatever it returns. It fails as a forward pass does.
pub type tx_backward_fn = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        inputs: *const *mut tx_tensor,
        input_count: usize,
        outputs: *const *mut tx_tensor,
        grad_outputs: *const *mut tx_tensor,
        output_count: usize,
        grad_inputs: *mut *mut tx_tensor,
    ) -> tx_status,
>;

pub(crate) fn handles(tensors: &[Tensor]) -> *const *mut tx_tensor {
    tensors.as_ptr().cast()
}

/// Lets `callback` fill `count` slots, and takes over what it put there.
pub(crate) unsafe fn filled_by(
    count: usize,
    callback: impl FnOnce(*mut *mut tx_tensor) -> tx_status,
) -> Result<Vec<Option<Tensor>>> {
    let mut slots = vec![ptr::null_mut(); count];
    let outcome = from_callback(|| callback(slots.as_mut_ptr()));
    // SAFETY: the callback's contract.
    let tensors = slots
        .into_iter()
        .map(|slot| unsafe { take(slot) })
        .collect();
    outcome.map(|()| tensors)
}

type Gradients = Result<Vec<Option<Tensor>>>;

unsafe fn closure_of(
    backward: tx_backward_fn,
    context: Arc<Context>,
) -> Result<impl Fn(Backward<'_>) -> Gradients> {
    let backward = backward.ok_or_else(|| bad_argument("backward", "is NULL"))?;
    Ok(move |pass: Backward<'_>| {
        let Backward {
            inputs,
            outputs,
            grad_outputs,
            ..
        } = pass;
        // SAFETY: the callback and its context go together, and the arrays have these lengths.
        unsafe {
            filled_by(inputs.len(), |slots| {
                backward(
                    context.pointer(),
                    handles(inputs),
                    inputs.len(),
                    handles(outputs),
                    handles(grad_outputs),
                    outputs.len(),
                    slots,
                )
            })
        }
    })
}

/// Clears the `count` handles at `out`, and then puts there those that `make` gives.
pub(crate) unsafe fn fill(
    out: *mut *mut tx_tensor,
    count: usize,
    make: impl FnOnce() -> Result<Vec<Tensor>>,
) -> Result<()> {
    // SAFETY: the header's pointer conventions; `slice` checks the pointer and the count.
    unsafe {
        slice(out, count, "out")?;
        (0..count).for_each(|i| out.add(i).write(ptr::null_mut()));
        make()?
            .into_iter()
            .take(count)
            .enumerate()
            .for_each(|(i, tensor)| out.add(i).write(tensor.into_handle()));
    }
    Ok(())
}

/// Runs `forward` on `inputs` with recording off, and gives its `output_count` results, in `out`,
/// the backward pass `backward`. It takes over `context`, which is deleted with the graph.
///
/// A second derivative works if `backward` computes with operators, and is an error if not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_custom_function(
    forward: tx_forward_fn,
    backward: tx_backward_fn,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    inputs: *const *mut tx_tensor,
    input_count: usize,
    out: *mut *mut tx_tensor,
    output_count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("custom_function", || unsafe {
        let context = Arc::new(Context::new(context, deleter_or_null));
        fill(out, output_count, || {
            let forward = forward.ok_or_else(|| bad_argument("forward", "is NULL"))?;
            let inputs = borrow_all(inputs, input_count, "inputs")?;
            let run = || {
                let outputs = filled_by(output_count, |slots| {
                    forward(
                        context.pointer(),
                        handles(inputs),
                        input_count,
                        slots,
                        output_count,
                    )
                })?;
                outputs.into_iter().collect::<Option<_>>().ok_or_else(|| {
                    TensorError::new(
                        ErrorKind::InvalidArgument,
                        "the forward pass left an output NULL",
                    )
                })
            };
            Tensor::custom_function(inputs, run, closure_of(backward, context.clone())?)
        })
    })
}

/// `tx_custom_function` for a forward pass that you have already run. `out` gets a new tensor on
/// the memory of each of `outputs`, and must be another array.
/// cbindgen:out-length=output_count
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_attach_backward(
    backward: tx_backward_fn,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    inputs: *const *mut tx_tensor,
    input_count: usize,
    outputs: *const *mut tx_tensor,
    output_count: usize,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("attach_backward", || unsafe {
        let context = Arc::new(Context::new(context, deleter_or_null));
        fill(out, output_count, || {
            let (inputs, outputs) = (
                borrow_all(inputs, input_count, "inputs")?,
                borrow_all(outputs, output_count, "outputs")?,
            );
            Tensor::attach_backward(inputs, outputs, closure_of(backward, context)?)
        })
    })
}
