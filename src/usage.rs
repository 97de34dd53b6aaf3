//! How much memory the tensors hold, and hooks for a garbage collector.

use std::ffi::c_void;

use tensorx::Pressure;

use crate::hook::tx_hook;
use crate::inputs::bad_argument;
use crate::outputs::{HandleOut, Out};
use crate::status::{guard, tx_status};
use crate::types::{Context, tx_deleter, tx_device};

/// `pressure`: tensors have piled up, so it is time for a quick collection.
pub const TX_PRESSURE_MILD: i32 = 1;
/// `pressure`: quick collections have not helped, so it is time for a full one.
pub const TX_PRESSURE_SEVERE: i32 = 2;
/// `pressure`: an allocation has failed, so release all that you can.
pub const TX_PRESSURE_EXHAUSTED: i32 = 3;

const _: () = assert!(TX_PRESSURE_EXHAUSTED == Pressure::Exhausted as i32);

/// A memory hook. It is told the `pressure` on `device`, which is one of the `TX_PRESSURE_` values.
/// Later releases may add values.
pub type tx_memory_hook_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, device: tx_device, pressure: i32)>;

/// The bytes on the CPU or on one GPU that handles and exports keep alive.
///
/// A block of memory counts in full and only once, however many views share it. The exception is a
/// block of up to 4 KiB, which counts once for each tensor that uses it. Foreign memory counts if
/// it came with a deleter, and pinned and managed memory count as the CPU's. Sparse tensors do not
/// count, nor does what only libtorch holds, such as a gradient that has not been asked for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_live_bytes(device: tx_device, out: *mut u64) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("live_bytes", || unsafe {
        Out::new(out, "out")?.put(tensorx::live_bytes(device.into())?)
    })
}

/// Runs `hook` when tensors pile up on a device, and before a call that found no memory for elements
/// returns `TX_ERR_OUT_OF_MEMORY`. If it is safe, the operator is then tried once more.
///
/// It runs on the thread whose call caused it, perhaps on several at once, and under no lock of
/// tensorx's. It may call back in, which runs no hook again. It takes over `context`, which is
/// deleted once the hook has been removed with `tx_hook_remove` and has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_register_memory_hook(
    hook: tx_memory_hook_fn,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    out_or_null: *mut *mut tx_hook,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the callback and its context go together.
    guard("register_memory_hook", || unsafe {
        let context = Context::new(context, deleter_or_null);
        let out = HandleOut::new(out_or_null, "out_or_null").ok();
        let hook = hook.ok_or_else(|| bad_argument("hook", "is NULL"))?;
        let registered = tensorx::register_memory_hook(move |device, pressure| {
            hook(context.pointer(), device.into(), pressure as i32);
        });
        out.map_or(Ok(()), |out| out.put(registered))
    })
}
