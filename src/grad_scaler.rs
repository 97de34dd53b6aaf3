//! Loss scaling for float16.

use std::ffi::c_char;

use tensorx::{GradScaler, Result};

use crate::inputs::{borrow, non_null};
use crate::optimizer::{borrow_optimizer, tx_optimizer};
use crate::outputs::{Handle, HandleOut, Out};
use crate::safetensors::named_tensors;
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;
use crate::weights::tx_weights;

/// Scales a loss up and its gradients back down, and leaves out a step whose gradients overflowed.
/// Each iteration is a backward pass from the scaled loss, a step for each optimizer, and one update.
pub struct tx_grad_scaler(GradScaler);

impl Handle<tx_grad_scaler> for GradScaler {
    fn into_handle(self) -> *mut tx_grad_scaler {
        Box::into_raw(Box::new(tx_grad_scaler(self)))
    }
}

unsafe fn borrow_scaler<'a>(scaler: *const tx_grad_scaler) -> Result<&'a GradScaler> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { &non_null(scaler, "scaler")?.as_ref().0 })
}

/// The scale grows by `growth_factor` after `growth_interval` iterations with no overflow, and
/// shrinks by `backoff_factor` at each overflow. PyTorch's defaults are 65536, 2, 0.5 and 2000.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_new(
    init_scale: f64,
    growth_factor: f64,
    backoff_factor: f64,
    growth_interval: i64,
    out: *mut *mut tx_grad_scaler,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_new", || unsafe {
        let out = HandleOut::new(out, "out")?;
        out.put(GradScaler::new(
            init_scale,
            growth_factor,
            backoff_factor,
            growth_interval,
        )?)
    })
}

/// Releases a scaler; NULL is fine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_release(scaler: *mut tx_grad_scaler) {
    if !scaler.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(scaler) });
    }
}

/// The loss times the scale, to start the backward pass from.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_scale(
    scaler: *const tx_grad_scaler,
    loss: *const tx_tensor,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_scale", || unsafe {
        HandleOut::new(out, "out")?.put(borrow_scaler(scaler)?.scale(&*borrow(loss, "loss")?)?)
    })
}

/// Divides the optimizer's gradients by the scale now, so that they can be clipped before its step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_unscale(
    scaler: *const tx_grad_scaler,
    optimizer: *const tx_optimizer,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_unscale", || unsafe {
        borrow_scaler(scaler)?.unscale(borrow_optimizer(optimizer)?)
    })
}

/// Unscales the gradients if that has not been done, and takes the optimizer's step unless one of
/// them is NaN or infinite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_step(
    scaler: *const tx_grad_scaler,
    optimizer: *const tx_optimizer,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_step", || unsafe {
        borrow_scaler(scaler)?.step(borrow_optimizer(optimizer)?)
    })
}

/// Ends the iteration, and chooses the next one's scale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_update(scaler: *const tx_grad_scaler) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_update", || unsafe {
        borrow_scaler(scaler)?.update()
    })
}

/// The scale. It waits for the device that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_get_scale(
    scaler: *const tx_grad_scaler,
    out: *mut f64,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_get_scale", || unsafe {
        Out::new(out, "out")?.put(borrow_scaler(scaler)?.get_scale()?)
    })
}

/// Its settings and its progress, as tensors by name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_state_dict(
    scaler: *const tx_grad_scaler,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_state_dict", || unsafe {
        HandleOut::new(out, "out")?.put(borrow_scaler(scaler)?.state_dict()?)
    })
}

/// Restores the scaler from a `tx_grad_scaler_state_dict`. If the state does not fit, nothing
/// changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_grad_scaler_load_state_dict(
    scaler: *const tx_grad_scaler,
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("grad_scaler_load_state_dict", || unsafe {
        borrow_scaler(scaler)?.load_state_dict(&named_tensors(names, tensors, count)?)
    })
}
