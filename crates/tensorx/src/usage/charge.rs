//! What one node adds to the ledgers.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use tensorx_dlpack::DLDeviceType;

use super::ledger::Place;
use super::spin::Spin;
use super::tally::{Amount, GRAIN};
use super::{Tally, hooks};
use crate::Device;
use crate::tensor::census;

/// A block of at most this size is not tracked by its address, so it counts once for each tensor
/// that uses it.
const SMALL: usize = 4096;

/// The weight of a node, apart from its block. This is several times a node's real size, because a
/// view or a node of the autograd graph keeps more memory alive than we can see.
const NODE_WEIGHT: i64 = 4096;

/// A producer may claim a block of any size, which must not overflow the sums.
const LARGEST: usize = 1 << 47;

pub(super) struct Block {
    bytes: i64,
    nodes: usize,
}

/// The larger blocks, by their address. Threads that work on different blocks seldom share a shard.
pub(super) static SHARDS: [Shard; 256] = [const { Spin::new(BTreeMap::new()) }; 256];

type Shard = Spin<BTreeMap<(usize, Place), Block>>;

fn shard_of(start: usize) -> &'static Shard {
    &SHARDS[((start as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as usize]
}

/// The memory that one node accounts for. A charge must end before its block is freed, because
/// another block may then get the same address.
#[repr(u8)]
pub(crate) enum Charge {
    None,
    /// The common case, which is recorded only in the thread's tally.
    SmallOnHost(Amount),
    Other(Other),
}

pub(crate) struct Other {
    /// `None` on a device that has no ledger.
    place: Option<Place>,
    is_small: bool,
    /// The block's bytes if it is small, else its address.
    size_or_start: usize,
    /// The weight of the gradient that the tensor will come to hold.
    gradient: i64,
}

impl Charge {
    /// Charges a new node for its `bytes` from the address `start`. `tally` is this thread's.
    #[inline(always)]
    pub fn begin(&mut self, tally: Option<&Tally>, device: Device, start: usize, bytes: usize) {
        match tally {
            Some(tally) if bytes <= SMALL && device.device_type == DLDeviceType::CPU => {
                let amount = Amount::new(bytes as i64, bytes as i64 + NODE_WEIGHT);
                *self = Self::SmallOnHost(amount);
                tally.add(amount);
            }
            _ => self.begin_in_full(device, start, bytes),
        }
    }

    #[cold]
    #[inline(never)]
    fn begin_in_full(&mut self, device: Device, start: usize, bytes: usize) {
        *self = Self::Other(Other::new(device, start, bytes.min(LARGEST)));
    }

    /// Adds the weight of a gradient of `bytes`. A small one is within the node's own weight.
    pub fn expect_gradient(&mut self, bytes: usize) {
        if let Self::Other(other) = self {
            let weight = bytes.min(LARGEST) as i64;
            other.gradient += weight;
            record(other.place, 0, weight);
        }
    }

    /// Does what [`end`](Self::end) would in the common case, without a look-up of the thread.
    #[inline(always)]
    pub fn end_early(&mut self, tally: &Tally) {
        if let Self::SmallOnHost(amount) = *self {
            tally.subtract(amount);
            *self = Self::None;
        }
    }

    #[inline(always)]
    pub fn end(&self) {
        if !matches!(self, Self::None) {
            self.end_in_full();
        }
    }

    #[cold]
    #[inline(never)]
    fn end_in_full(&self) {
        match self {
            Self::None => {}
            Self::SmallOnHost(own) => record(Some(Place::HOST), -own.bytes(), -own.weight()),
            Self::Other(other) => {
                let bytes = other.leave_block();
                record(other.place, -bytes, -bytes - other.gradient);
                record(Some(Place::HOST), 0, -NODE_WEIGHT);
            }
        }
    }
}

impl Other {
    fn new(device: Device, start: usize, bytes: usize) -> Self {
        let (place, is_small) = (Place::of(device), bytes <= SMALL);
        let added = match place {
            Some(place) if !is_small => shard_of(start).with(|blocks| {
                let block = (blocks.entry((start, place))).or_insert(Block { bytes: 0, nodes: 0 });
                // The same foreign address may be wrapped again with a larger size.
                let added = (bytes as i64 - block.bytes).max(0);
                block.bytes += added;
                block.nodes += 1;
                added
            }),
            _ => bytes as i64,
        };
        record(place, added, added);
        record(Some(Place::HOST), 0, NODE_WEIGHT);
        Self {
            place,
            is_small,
            size_or_start: if is_small { bytes } else { start },
            gradient: 0,
        }
    }

    /// Gives the bytes that no node is on any more.
    fn leave_block(&self) -> i64 {
        let (Some(place), start) = (self.place, self.size_or_start) else {
            return 0;
        };
        if self.is_small {
            return self.size_or_start as i64;
        }
        shard_of(start).with(|blocks| match blocks.entry((start, place)) {
            Entry::Occupied(block) if block.get().nodes == 1 => block.remove().bytes,
            Entry::Occupied(mut block) => {
                block.get_mut().nodes -= 1;
                0
            }
            Entry::Vacant(_) => 0,
        })
    }
}

fn record(place: Option<Place>, bytes: i64, weight: i64) {
    let Some(place) = place.filter(|_| weight != 0) else {
        return;
    };
    match census::own_tally().filter(|_| place == Place::HOST && weight.abs() <= GRAIN) {
        Some(tally) if weight < 0 => tally.subtract(Amount::new(-bytes, -weight)),
        Some(tally) => tally.add(Amount::new(bytes, weight)),
        None if place.add(bytes, weight) => hooks::raise_alarm(place, false),
        None => {}
    }
}
