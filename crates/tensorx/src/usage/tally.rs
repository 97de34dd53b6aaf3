//! One thread's share of the host's ledger, so that a small call writes no shared cache line.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use super::hooks;
use super::ledger::Place;

/// How much weight, or how many bytes, a thread gains or loses before it tells the ledger.
pub(super) const GRAIN: i64 = 1 << 20;

/// A weight in the high half and bytes in the low one, so that one addition counts both.
#[derive(Clone, Copy)]
pub(crate) struct Amount(i64);

impl Amount {
    /// Neither may be negative, nor above twice [`GRAIN`].
    #[inline(always)]
    pub(super) const fn new(bytes: i64, weight: i64) -> Self {
        Self((weight << 32) + bytes)
    }

    pub(super) fn bytes(self) -> i64 {
        i64::from(self.0 as i32)
    }

    pub(super) fn weight(self) -> i64 {
        (self.0 - self.bytes()) >> 32
    }
}

/// Only its own thread writes it.
pub(crate) struct Tally {
    /// The [`Amount`] that the ledger has not been told of. It may be negative.
    untold: AtomicI64,
    /// Whether the hooks should run as soon as they may.
    pub(super) is_alarmed: AtomicBool,
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            untold: AtomicI64::new(0),
            is_alarmed: AtomicBool::new(false),
        }
    }

    pub(super) fn bytes(&self) -> i64 {
        Amount(self.untold.load(Relaxed)).bytes()
    }

    #[inline(always)]
    pub(super) fn add(&self, amount: Amount) {
        self.set(self.untold.load(Relaxed) + amount.0);
    }

    #[inline(always)]
    pub(super) fn subtract(&self, amount: Amount) {
        self.set(self.untold.load(Relaxed) - amount.0);
    }

    /// Stores the sum, and tells the ledger if the bytes or the weight have moved too far. Both are
    /// checked: a thread that releases another's tensors may gain bytes and no weight.
    #[inline(always)]
    fn set(&self, sum: i64) {
        const MIDDLE: i64 = Amount::new(GRAIN, GRAIN).0;
        const IN_RANGE: i64 = Amount::new(2 * GRAIN - 1, 2 * GRAIN - 1).0;
        self.untold.store(sum, Relaxed);
        if (sum + MIDDLE) & !IN_RANGE != 0 {
            self.tell();
        }
    }

    #[cold]
    #[inline(never)]
    fn tell(&self) {
        let untold = Amount(self.untold.swap(0, Relaxed));
        if Place::HOST.add(untold.bytes(), untold.weight()) {
            hooks::raise_alarm(Place::HOST, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_that_come_with_no_net_weight_do_not_overflow_their_half() {
        let (gaining, losing) = (Tally::new(), Tally::new());
        let (full, two_empty) = (Amount::new(4096, 8192), Amount::new(0, 8192));
        for _ in 0..1000 {
            gaining.add(full);
            losing.subtract(full);
            losing.add(two_empty);
            gaining.subtract(two_empty);
            assert!(gaining.bytes().abs() <= GRAIN && losing.bytes().abs() <= GRAIN);
        }
        gaining.tell();
        losing.tell();
    }
}
