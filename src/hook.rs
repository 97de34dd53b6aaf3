//! Callbacks that see a tensor's gradient.

use std::ffi::c_void;

use tensorx::Hook;

use crate::custom_function::{filled_by, handles};
use crate::inputs::{bad_argument, borrow, non_null};
use crate::outputs::{Handle, HandleOut};
use crate::status::{guard, tx_status};
use crate::types::{Context, tx_deleter, tx_tensor};

/// A gradient hook. It borrows `grad`, which may have any strides and must not be written to. To
/// replace the gradient, it puts a tensor of the same shape, dtype and device in `replacement`.
/// tensorx takes over that handle even if the hook fails. It reports a failure as a `tx_forward_fn`
/// does.
pub type tx_hook_fn = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        grad: *const tx_tensor,
        replacement: *mut *mut tx_tensor,
    ) -> tx_status,
>;

/// The means to remove a hook.
pub struct tx_hook(Hook);

impl Handle<tx_hook> for Hook {
    fn into_handle(self) -> *mut tx_hook {
        Box::into_raw(Box::new(tx_hook(self)))
    }
}

/// Runs `hook` on the gradient of `t` whenever a backward pass has computed it, after any earlier
/// hooks. It takes over `context`, which is deleted when the hook is removed, or with the tensor
/// and its graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_register_hook(
    t: *const tx_tensor,
    hook: tx_hook_fn,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    out_or_null: *mut *mut tx_hook,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the callback and its context go together.
    guard("register_hook", || unsafe {
        let context = Context::new(context, deleter_or_null);
        let out = HandleOut::new(out_or_null, "out_or_null").ok();
        let hook = hook.ok_or_else(|| bad_argument("hook", "is NULL"))?;
        let registered = borrow(t, "t")?.register_hook(move |grad| {
            let grad = *handles(std::slice::from_ref(grad));
            Ok(filled_by(1, |slot| hook(context.pointer(), grad, slot))?.remove(0))
        })?;
        out.map_or(Ok(()), |out| out.put(registered))
    })
}

/// Removes the hook. A second call does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_hook_remove(hook: *const tx_hook) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("hook_remove", || unsafe {
        non_null(hook, "hook")?.as_ref().0.remove()
    })
}

/// Releases the handle; NULL is fine. A hook that has not been removed stays in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_hook_release(hook: *mut tx_hook) {
    if !hook.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(hook) });
    }
}
