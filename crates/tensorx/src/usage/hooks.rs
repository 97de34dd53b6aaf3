//! Runs the memory hooks, where that is safe.
//!
//! Pressure is noticed deep inside a call, perhaps under a lock. It only raises the thread's
//! *alarm*, which is answered once the thread is outside the gate, where it holds no lock of ours.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::{ptr, thread};

use super::ledger::Place;
use super::spin::Spin;
use crate::guest::gate;
use crate::tensor::census;
use crate::{Device, Hook};

/// Why a memory hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pressure {
    /// Tensors have piled up: it is time for a quick collection.
    Mild = 1,
    /// Quick collections have not helped: it is time for a full one.
    Severe = 2,
    /// An allocation has failed: release all that can be.
    Exhausted = 3,
}

type Function = dyn Fn(Device, Pressure) + Send + Sync;

pub(super) static HOOKS: Spin<Vec<Arc<Function>>> = Spin::new(Vec::new());

thread_local! {
    /// The device that the alarm is about, and whether its memory ran out.
    static CAUSE: Cell<Option<(Place, bool)>> = const { Cell::new(None) };
    static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// The means to remove a hook.
#[derive(Debug)]
pub(crate) struct Registered(Weak<Function>);

impl Registered {
    pub fn remove(&self) {
        // This reference may be the last, and the closure's drop must not run under the lock.
        if let Some(own) = self.0.upgrade() {
            HOOKS.with(|hooks| hooks.retain(|hook| !Arc::ptr_eq(hook, &own)));
        }
    }
}

/// Runs `hook` when tensors pile up on a device, and before an out-of-memory error. If it is safe,
/// the operator that ran out is then tried once more.
///
/// It runs on the thread whose call caused it, perhaps on several at once, and under no lock of
/// tensorx's. It may call back in, which runs no hook again. A panic in it is dropped.
///
/// ```
/// use std::sync::{Arc, Mutex};
/// use tensorx::{Device, Pressure, Tensor, live_bytes, register_memory_hook};
///
/// let cache = Arc::new(Mutex::new(vec![Tensor::from_vec(vec![0u8; 8192], &[8192])?]));
/// assert_eq!(live_bytes(Device::CPU)?, 8192);
/// let shared = cache.clone();
/// register_memory_hook(move |_, pressure| {
///     if pressure == Pressure::Exhausted {
///         shared.lock().unwrap().clear();
///     }
/// });
/// assert!(Tensor::zeros(&[1 << 58], Default::default()).is_err());
/// assert_eq!(live_bytes(Device::CPU)?, 0);
/// # Ok::<(), tensorx::TensorError>(())
/// ```
pub fn register_memory_hook(hook: impl Fn(Device, Pressure) + Send + Sync + 'static) -> Hook {
    let hook: Arc<Function> = Arc::new(hook);
    let registered = Registered(Arc::downgrade(&hook));
    HOOKS.with(|hooks| hooks.push(hook));
    Hook::on_memory(registered)
}

pub(super) fn raise_alarm(place: Place, has_run_out: bool) {
    if let Some(tally) = census::own_tally() {
        if has_run_out || CAUSE.get().is_none() {
            CAUSE.set(Some((place, has_run_out)));
        }
        tally.is_alarmed.store(true, Relaxed);
    }
}

/// Reports that an allocation on `device` has failed. Returns whether a hook ran as a result, in
/// which case another try is worthwhile.
#[cold]
pub(crate) fn ran_out(device: Device) -> bool {
    let Some(place) = Place::of(device).filter(|_| !IS_IN_HOOK.get()) else {
        return false;
    };
    census::enrol();
    raise_alarm(place, true);
    answer_alarm()
}

/// Makes room for `count` more `items`, with the hooks' help if need be. Tells whether it could.
pub(crate) fn reserve<T>(items: &mut Vec<T>, count: usize) -> bool {
    let mut attempt = || items.try_reserve_exact(count).is_ok();
    attempt() || (ran_out(Device::CPU) && attempt())
}

/// Runs the hooks, and returns whether there were any. If hooks may not run at this point, the
/// alarm stays raised.
#[cold]
pub(super) fn answer_alarm() -> bool {
    let may_run = !gate::is_inside() && !IS_IN_HOOK.get() && !thread::panicking();
    let Some(tally) = census::own_tally().filter(|_| may_run) else {
        return false;
    };
    tally.is_alarmed.store(false, Relaxed);
    let Some((place, has_run_out)) = CAUSE.take() else {
        return false;
    };
    let was_heard = Cell::new(false);
    let run = |pressure| {
        IS_IN_HOOK.set(true);
        // One hook may remove another, which then must not run.
        let listed: Vec<_> = HOOKS.with(|hooks| hooks.iter().map(Arc::downgrade).collect());
        let still_there = |own: &Weak<Function>| {
            let is_own = |hook: &&Arc<Function>| ptr::addr_eq(Arc::as_ptr(hook), own.as_ptr());
            HOOKS.with(|hooks| hooks.iter().find(is_own).cloned())
        };
        for hook in listed.iter().filter_map(still_there) {
            was_heard.set(true);
            // The caller may be a destructor, or C.
            let _ = catch_unwind(AssertUnwindSafe(move || hook(place.device(), pressure)));
        }
        IS_IN_HOOK.set(false);
    };
    if has_run_out {
        run(Pressure::Exhausted);
    }
    place.pace(run);
    was_heard.get()
}
