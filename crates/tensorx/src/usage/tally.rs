//! One thread's share of the host's ledger, so that a small call writes no shared cache line.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::Place;

/// How much weight a thread gains or loses before it tells the ledger.
const GRAIN: i64 = 1 << 20;

/// Only its own thread writes it.
pub(crate) struct Tally {
    /// What the thread has charged less what it has discharged. Only the sum over all means anything.
    bytes: AtomicI64,
    /// The weight that the ledger has not been told of.
    untold: AtomicI64,
    /// The untold weight beyond which the alarm is on.
    threshold: AtomicI64,
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            bytes: AtomicI64::new(0),
            untold: AtomicI64::new(0),
            threshold: AtomicI64::new(GRAIN),
        }
    }

    pub(super) fn bytes(&self) -> i64 {
        self.bytes.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn add(&self, bytes: i64, weight: i64) {
        for (sum, change) in [(&self.bytes, bytes), (&self.untold, weight)] {
            sum.store(sum.load(Relaxed).wrapping_add(change), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn subtract(&self, bytes: i64, weight: i64) {
        self.add(-bytes, -weight);
        if self.untold.load(Relaxed) < -GRAIN {
            self.tell();
        }
    }

    #[cold]
    pub(super) fn tell(&self) {
        Place::HOST.add(0, self.untold.swap(0, Relaxed));
    }

    /// Whether the thread has something to tell the ledgers or the hooks.
    #[inline(always)]
    pub(super) fn is_alarmed(&self) -> bool {
        self.untold.load(Relaxed) > self.threshold.load(Relaxed)
    }

    /// With `true`, the alarm is on whatever the host's weight.
    pub(super) fn force_alarm(&self, is_forced: bool) {
        let threshold = if is_forced { i64::MIN } else { GRAIN };
        self.threshold.store(threshold, Relaxed);
    }
}
