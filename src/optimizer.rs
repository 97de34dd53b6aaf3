//! Optimizers.

use std::ffi::{c_char, c_void};

use tensorx::{Optimizer, Result};

use crate::inputs::{bad_argument, borrow_all, choice, non_null, slice, string};
use crate::outputs::{Handle, HandleOut, Out};
use crate::safetensors::named_tensors;
use crate::status::{from_callback, guard, tx_status};
use crate::types::tx_tensor;
use crate::weights::tx_weights;

/// SGD. Options: "lr" (0.001), "momentum", "dampening", "weight_decay", and the flags "nesterov",
/// "maximize" and "capturable". An option is 0 unless another default is given.
pub const TX_OPTIMIZER_SGD: i32 = 1;
/// Adam. Options: "lr" (0.001), "beta1" (0.9), "beta2" (0.999), "eps" (1e-8), "weight_decay", and
/// the flags "amsgrad", "maximize", "capturable" and "decoupled_weight_decay".
pub const TX_OPTIMIZER_ADAM: i32 = 2;
/// AdamW. It has Adam's options without the last, and a "weight_decay" of 0.01.
pub const TX_OPTIMIZER_ADAMW: i32 = 3;
/// L-BFGS. Options: "lr" (1), "max_iter" (20), "max_eval" (5/4 of that), "tolerance_grad" (1e-7),
/// "tolerance_change" (1e-9), "history_size" (100), and the flags "strong_wolfe" and "maximize".
pub const TX_OPTIMIZER_LBFGS: i32 = 4;

/// Updates parameters in place from their gradients, as `torch.optim` does. A call that is refused
/// leaves the parameters and the state as they were. It takes one step at a time.
pub struct tx_optimizer(Optimizer);

/// One of an optimizer's options, such as `{"lr", 0.01}`.
#[repr(C)]
pub struct tx_optimizer_option {
    /// One of those that the `TX_OPTIMIZER_` value lists.
    pub name: *const c_char,
    /// For a flag, 0 or 1.
    pub value: f64,
}

/// Clears the gradients, computes them anew, and puts the loss in `loss`. It fails as a
/// `tx_forward_fn` does.
pub type tx_closure_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, loss: *mut f64) -> tx_status>;

impl Handle<tx_optimizer> for Optimizer {
    fn into_handle(self) -> *mut tx_optimizer {
        Box::into_raw(Box::new(tx_optimizer(self)))
    }
}

pub(crate) unsafe fn borrow_optimizer<'a>(optimizer: *const tx_optimizer) -> Result<&'a Optimizer> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { &non_null(optimizer, "optimizer")?.as_ref().0 })
}

unsafe fn pairs<'a>(
    options: *const tx_optimizer_option,
    count: usize,
) -> Result<Vec<(&'a str, f64)>> {
    // SAFETY: the header's pointer conventions.
    unsafe {
        let pair =
            |option: &tx_optimizer_option| Ok((string(option.name, "options")?, option.value));
        slice(options, count, "options")?.iter().map(pair).collect()
    }
}

/// An optimizer of a `TX_OPTIMIZER_` kind. Its first group is `params`, unless that is empty, and
/// later groups start from the same `options`.
///
/// Each parameter must be a writable leaf, floating or complex, that shares no element with another.
/// It may be foreign memory with any strides that are not negative. The optimizer keeps handles of
/// its own, so you may release yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_new(
    kind: i32,
    params: *const *mut tx_tensor,
    params_count: usize,
    options: *const tx_optimizer_option,
    options_count: usize,
    out: *mut *mut tx_optimizer,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_new", || unsafe {
        HandleOut::new(out, "out")?.put(Optimizer::new(
            choice(kind.into(), "kind")?,
            borrow_all(params, params_count, "params")?,
            &pairs(options, options_count)?,
        )?)
    })
}

/// Releases an optimizer; NULL is fine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_release(optimizer: *mut tx_optimizer) {
    if !optimizer.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(optimizer) });
    }
}

/// Adds a group of parameters with `options` of its own. L-BFGS takes only one group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_add_group(
    optimizer: *const tx_optimizer,
    params: *const *mut tx_tensor,
    params_count: usize,
    options: *const tx_optimizer_option,
    options_count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_add_group", || unsafe {
        let params = borrow_all(params, params_count, "params")?;
        borrow_optimizer(optimizer)?.add_group(params, &pairs(options, options_count)?)
    })
}

/// The number of groups. They count from 0, in the order in which they were added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_group_count(
    optimizer: *const tx_optimizer,
    out: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_group_count", || unsafe {
        Out::new(out, "out")?.put(borrow_optimizer(optimizer)?.group_count())
    })
}

/// The value of one of a group's options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_get_option(
    optimizer: *const tx_optimizer,
    group: usize,
    name: *const c_char,
    out: *mut f64,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_get_option", || unsafe {
        Out::new(out, "out")?
            .put(borrow_optimizer(optimizer)?.option(group, string(name, "name")?)?)
    })
}

/// Changes some of a group's options, for the steps from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_set_options(
    optimizer: *const tx_optimizer,
    group: usize,
    options: *const tx_optimizer_option,
    options_count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_set_options", || unsafe {
        borrow_optimizer(optimizer)?.set_options(group, &pairs(options, options_count)?)
    })
}

/// Sets the learning rate of every group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_set_lr(optimizer: *const tx_optimizer, lr: f64) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_set_lr", || unsafe {
        borrow_optimizer(optimizer)?.set_lr(lr)
    })
}

/// Drops every parameter's gradient, or else fills it with zeros in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_zero_grad(
    optimizer: *const tx_optimizer,
    set_to_none: bool,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_zero_grad", || unsafe {
        borrow_optimizer(optimizer)?.zero_grad(set_to_none)
    })
}

/// Updates each parameter that has a gradient. L-BFGS needs `tx_optimizer_step_with`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_step(optimizer: *const tx_optimizer) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_step", || unsafe {
        borrow_optimizer(optimizer)?.step()
    })
}

/// A step that runs `closure` on the calling thread, with recording on: once, or several times for
/// L-BFGS. Gives the first loss. `context` stays yours, and is not used after the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_step_with(
    optimizer: *const tx_optimizer,
    closure: tx_closure_fn,
    context: *mut c_void,
    loss_or_null: *mut f64,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the callback and its context go together.
    guard("optimizer_step", || unsafe {
        let closure = closure.ok_or_else(|| bad_argument("closure", "is NULL"))?;
        let first = borrow_optimizer(optimizer)?.step_with(|| {
            let mut loss = f64::NAN;
            from_callback(|| closure(context, &mut loss)).map(|()| loss)
        })?;
        Out::new(loss_or_null, "loss_or_null").map_or(Ok(()), |out| out.put(first))
    })
}

/// All that `tx_optimizer_load_state_dict` needs, options included, as tensors by name. The large
/// ones are the optimizer's own memory, which the next step changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_state_dict(
    optimizer: *const tx_optimizer,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_state_dict", || unsafe {
        HandleOut::new(out, "out")?.put(borrow_optimizer(optimizer)?.state_dict()?)
    })
}

/// Restores the optimizer from a copy of a state. That must come from an optimizer of this kind,
/// whose groups had parameters of the same shapes in the same order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_optimizer_load_state_dict(
    optimizer: *const tx_optimizer,
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("optimizer_load_state_dict", || unsafe {
        borrow_optimizer(optimizer)?.load_state_dict(&named_tensors(names, tensors, count)?)
    })
}
