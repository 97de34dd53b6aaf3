//! What each device holds, and the weights at which its hooks run.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use tensorx_dlpack::DLDeviceType;

use super::Pressure;
use crate::Device;

/// As many as libtorch can name.
pub(super) const MOST_GPUS: u8 = 128;

/// The least growth between two runs of the hooks.
const STEP: i64 = 64 << 20;

#[repr(align(128))]
struct Ledger {
    bytes: AtomicI64,
    weight: AtomicI64,
    /// The weights at which the pressure is mild, and severe if that has not helped.
    limits: [AtomicI64; 2],
}

static LEDGERS: [Ledger; 1 + MOST_GPUS as usize] = [const {
    Ledger {
        bytes: AtomicI64::new(0),
        weight: AtomicI64::new(0),
        limits: [AtomicI64::new(STEP), AtomicI64::new(2 * STEP)],
    }
}; 1 + MOST_GPUS as usize];

/// The limits grow with what is alive, so that loading a large model takes few collections.
fn limit_above(weight: i64, step: i64) -> i64 {
    weight.saturating_add(step.max(weight / 2))
}

/// A device that has a ledger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u8);

impl Place {
    pub const HOST: Self = Self(0);

    pub fn of(device: Device) -> Option<Self> {
        if device.is_host_accessible() {
            return Some(Self::HOST);
        }
        let index = u8::try_from(device.device_id).ok()?;
        (device.device_type == DLDeviceType::CUDA && index < MOST_GPUS).then(|| Self(index + 1))
    }

    pub fn device(self) -> Device {
        match self.0.checked_sub(1) {
            Some(index) => Device::new(DLDeviceType::CUDA, index.into()),
            None => Device::CPU,
        }
    }

    fn ledger(self) -> &'static Ledger {
        &LEDGERS[usize::from(self.0)]
    }

    pub fn bytes(self) -> i64 {
        self.ledger().bytes.load(Relaxed)
    }

    /// Tells whether the weight has grown past the limit.
    pub fn add(self, bytes: i64, weight: i64) -> bool {
        let (ledger, [mild, severe]) = (self.ledger(), &self.ledger().limits);
        ledger.bytes.fetch_add(bytes, Relaxed);
        let now = (ledger.weight.fetch_add(weight, Relaxed)).wrapping_add(weight);
        let limit = mild.load(Relaxed);
        // Lower the limits as the weight falls. Otherwise, after a large model is freed, as much
        // garbage could pile up unnoticed.
        if limit / 2 > now.saturating_add(STEP) {
            mild.store(limit_above(now, STEP), Relaxed);
            severe.fetch_min(limit_above(now, 2 * STEP), Relaxed);
        }
        weight > 0 && now > limit
    }

    /// Runs `relieve` for each pressure that the weight calls for, and sets the next limits.
    pub fn pace(self, relieve: impl Fn(Pressure)) {
        let (ledger, [mild, severe]) = (self.ledger(), &self.ledger().limits);
        let weight = || ledger.weight.load(Relaxed);
        // Only the thread that raises a limit runs the hooks for it.
        let claim = |limit: &AtomicI64, step| {
            let raised = |old| (weight() > old).then(|| limit_above(weight(), step));
            limit.fetch_update(Relaxed, Relaxed, raised).is_ok()
        };
        if !claim(mild, STEP) {
            return;
        }
        relieve(Pressure::Mild);
        if claim(severe, 2 * STEP) {
            relieve(Pressure::Severe);
            severe.store(limit_above(weight(), 2 * STEP), Relaxed);
        }
        mild.store(limit_above(weight(), STEP), Relaxed);
    }
}
