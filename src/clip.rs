//! Limits on the size of gradients.

use crate::inputs::borrow_all;
use crate::outputs::HandleOut;
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;

/// Scales the gradients of `params` so that their joint norm of order `norm_type`, usually 2, is at
/// most `max_norm`. Gives the norm from before the scaling, as a tensor, so that it need not wait
/// for a GPU. With `error_if_nonfinite` it does wait, and refuses a norm that is NaN or infinite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_clip_grad_norm_(
    params: *const *mut tx_tensor,
    params_count: usize,
    max_norm: f64,
    norm_type: f64,
    error_if_nonfinite: bool,
    out_or_null: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("clip_grad_norm_", || unsafe {
        let out = HandleOut::new(out_or_null, "out_or_null").ok();
        let params = borrow_all(params, params_count, "params")?;
        let norm = tensorx::clip_grad_norm_(params, max_norm, norm_type, error_if_nonfinite)?;
        out.map_or(Ok(()), |out| out.put(norm))
    })
}

/// Clamps each element of the gradients of `params` to between `-clip_value` and `clip_value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_clip_grad_value_(
    params: *const *mut tx_tensor,
    params_count: usize,
    clip_value: f64,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("clip_grad_value_", || unsafe {
        tensorx::clip_grad_value_(borrow_all(params, params_count, "params")?, clip_value)
    })
}
