//! How much memory the tensors hold, and the hooks that hear when it is time to collect garbage.
//!
//! Each node has a [`Charge`] for its block of memory. Charges add up in a *ledger* for each
//! device. Those in host memory pass through each thread's own [`Tally`] first. A ledger counts
//! bytes and also *weight*: the bytes plus an estimate of the memory that tensors keep alive
//! indirectly. The weight decides when hooks run.

mod charge;
mod hooks;
mod ledger;
mod spin;
mod tally;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use charge::Charge;
pub use hooks::{Pressure, register_memory_hook};
pub(crate) use hooks::{Registered, ran_out, reserve};
pub(crate) use tally::Tally;

use crate::error::{fail, invalid};
use crate::tensor::census;
use crate::{Device, Result};

/// The bytes on `device` that handles and exports keep alive.
///
/// A block of memory counts in full and only once, however many views share it. The exception is a
/// block of up to 4 KiB, which counts once for each tensor that uses it. Foreign memory counts if
/// it came with an owner, and pinned and managed memory count as the CPU's. Sparse tensors do not
/// count, nor does what only libtorch holds, such as a gradient that has not been asked for. The
/// figure is exact when no other thread is making or releasing a tensor.
pub fn live_bytes(device: Device) -> Result<u64> {
    device.validate().map_err(invalid)?;
    let Some(place) = ledger::Place::of(device) else {
        fail!(
            Unsupported,
            "memory on {device} is not counted; only the CPU's and that of the first {} GPUs is",
            ledger::MOST_GPUS
        );
    };
    let tallied = census::tallies().filter(|_| place == ledger::Place::HOST);
    let sum = tallied.fold(place.bytes(), |sum, tally| sum.wrapping_add(tally.bytes()));
    Ok(u64::try_from(sum).unwrap_or(0))
}

/// Runs the hooks if this thread's alarm is raised. Call it wherever the thread may have gained
/// weight. `tally` is the thread's own.
#[inline(always)]
pub(crate) fn answer_any_alarm(tally: Option<&Tally>) {
    if tally.is_some_and(|tally| tally.is_alarmed.load(Relaxed)) {
        hooks::answer_alarm();
    }
}

/// Takes every lock here, so that a child inherits none that another thread holds.
pub(crate) fn before_fork() {
    hooks::HOOKS.lock();
    charge::SHARDS.iter().for_each(spin::Spin::lock);
}

/// # Safety
/// It must follow [`before_fork`] on the same thread.
pub(crate) unsafe fn after_fork() {
    // SAFETY: the caller's promise.
    unsafe {
        charge::SHARDS.iter().for_each(|shard| shard.unlock());
        hooks::HOOKS.unlock();
    }
}
