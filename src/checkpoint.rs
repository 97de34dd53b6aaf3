//! Activation checkpointing.

use std::ffi::c_void;

use tensorx::{ErrorKind, Tensor, TensorError};

use crate::custom_function::{fill, filled_by, handles, tx_forward_fn};
use crate::inputs::{bad_argument, borrow_all};
use crate::status::{guard, tx_status};
use crate::types::{Context, tx_deleter, tx_tensor};

/// Runs `forward` on `inputs` and puts its results in `out`, without keeping its intermediate
/// results. The backward pass runs `forward` again to get them. Gradients also reach tensors that
/// `forward` uses besides `inputs`, such as weights. It takes over `context`, which is deleted with
/// the graph.
///
/// The second run uses the same autocast setting as the first. With `preserve_rng_state` it also
/// draws the same numbers from the process's generators. `forward` must do the same work each time,
/// and must not write to its inputs. It may leave its last outputs NULL, and they are NULL in `out`
/// too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_checkpoint(
    forward: tx_forward_fn,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    inputs: *const *mut tx_tensor,
    input_count: usize,
    preserve_rng_state: bool,
    out: *mut *mut tx_tensor,
    output_count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the callback and its context go together.
    guard("checkpoint", || unsafe {
        let context = Context::new(context, deleter_or_null);
        // Copy the inputs first, since `out` may be the same array.
        let inputs = borrow_all(inputs, input_count, "inputs").map(<[Tensor]>::to_vec);
        fill(out, output_count, || {
            let forward = forward.ok_or_else(|| bad_argument("forward", "is NULL"))?;
            tensorx::checkpoint(&inputs?, preserve_rng_state, move |inputs| {
                let mut outputs = filled_by(output_count, |slots| {
                    forward(
                        context.pointer(),
                        handles(inputs),
                        inputs.len(),
                        slots,
                        output_count,
                    )
                })?;
                outputs.truncate(
                    outputs
                        .iter()
                        .rposition(Option::is_some)
                        .map_or(0, |last| last + 1),
                );
                outputs.into_iter().collect::<Option<_>>().ok_or_else(|| {
                    TensorError::new(
                        ErrorKind::InvalidArgument,
                        "`forward` left an output NULL before another",
                    )
                })
            })
        })
    })
}
