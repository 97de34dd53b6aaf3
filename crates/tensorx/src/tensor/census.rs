//! Counts live handles without a shared cache line or a locked instruction on the way.
//!
//! Each thread adds to a counter that only it writes. A handle may be released by another thread
//! than made it, so only the sum means anything. Beside its counter a thread keeps the allocation
//! of the last node that it freed, for the next one that it makes.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicPtr};

use triomphe::{Arc, UniqueArc};

use super::Node;
use crate::usage::Tally;

#[repr(align(128))]
struct Counter {
    handles: AtomicIsize,
    /// From `Arc::into_raw`: the only reference to a node that has been dropped in place. Or null.
    spare: AtomicPtr<MaybeUninit<Node>>,
    /// False under AddressSanitizer, from which a spare would hide a double release.
    keeps_spare: bool,
    presence: Presence,
    taken: AtomicBool,
    next: AtomicPtr<Counter>,
}

/// The gate's and the memory accounting's data for one thread. It lives here so that one
/// thread-local look-up finds it all.
pub(crate) struct Presence {
    /// The gate's flag: whether the thread is in libtorch.
    pub inside: AtomicBool,
    pub tally: Tally,
}

impl Presence {
    pub const fn new() -> Self {
        Self {
            inside: AtomicBool::new(false),
            tally: Tally::new(),
        }
    }
}

/// Counters are never freed: a thread that ends leaves its own, count and all, to the next.
static COUNTERS: AtomicPtr<Counter> = AtomicPtr::new(ptr::null_mut());

/// For handles that a thread touches after it has given its counter up.
static LATE: AtomicIsize = AtomicIsize::new(0);

struct GiveUpAtExit;

impl Drop for GiveUpAtExit {
    fn drop(&mut self) {
        if let Some(counter) = MINE.take() {
            counter.taken.store(false, Release);
        }
    }
}

thread_local! {
    static MINE: Cell<Option<&'static Counter>> = const { Cell::new(None) };
    static AT_EXIT: GiveUpAtExit = const { GiveUpAtExit };
}

fn counters() -> impl Iterator<Item = &'static Counter> {
    // SAFETY: a link is null or points to a leaked counter.
    let follow = |link: &AtomicPtr<Counter>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&COUNTERS), move |counter| follow(&counter.next))
}

/// This thread's, if it has a counter.
#[inline(always)]
pub(crate) fn own_presence() -> Option<&'static Presence> {
    MINE.get().map(|counter| &counter.presence)
}

#[inline(always)]
pub(crate) fn own_gate_flag() -> Option<&'static AtomicBool> {
    own_presence().map(|presence| &presence.inside)
}

#[inline(always)]
pub(crate) fn own_tally() -> Option<&'static Tally> {
    own_presence().map(|presence| &presence.tally)
}

pub(crate) fn tallies() -> impl Iterator<Item = &'static Tally> {
    counters().map(|counter| &counter.presence.tally)
}

/// Gives this thread a counter, unless it is ending.
pub(crate) fn enrol() {
    add(0);
}

/// The gate's flag of every thread that has, or had, a counter.
pub(crate) fn gate_flags() -> impl Iterator<Item = &'static AtomicBool> {
    counters().map(|counter| &counter.presence.inside)
}

#[inline]
pub(super) fn add(change: isize) {
    match MINE.get() {
        Some(counter) => counter.add(change),
        None => add_without_counter(change),
    }
}

impl Counter {
    #[inline]
    fn add(&self, change: isize) {
        self.handles
            .store(self.handles.load(Relaxed) + change, Relaxed);
    }
}

/// Counts a new handle, and gives the room for its node and the tally to charge it to.
#[inline(always)]
pub(super) fn add_with_room() -> (UniqueArc<MaybeUninit<Node>>, Option<&'static Tally>) {
    let Some(counter) = MINE.get() else {
        add_without_counter(1);
        return (UniqueArc::new_uninit(), own_tally());
    };
    counter.add(1);
    let (spare, tally) = (counter.spare.load(Relaxed), Some(&counter.presence.tally));
    if spare.is_null() {
        return (UniqueArc::new_uninit(), tally);
    }
    counter.spare.store(ptr::null_mut(), Relaxed);
    // SAFETY: the contract of `spare`, which has just been emptied.
    let room = unsafe { Arc::try_unique(Arc::from_raw(spare)).unwrap_unchecked() };
    (room, tally)
}

/// Counts a handle as released, and drops its reference.
#[inline(always)]
pub(super) fn release(node: Arc<Node>) {
    let Some(counter) = MINE.get() else {
        return add_without_counter(-1);
    };
    counter.add(-1);
    if !counter.keeps_spare || !node.is_unique() {
        return;
    }
    let node = Arc::into_raw(node).cast_mut();
    // SAFETY: this was the only reference. The node's deleter may call back in, so the slot is read
    // after it; whichever allocation is left over holds no node.
    unsafe {
        (*node).charge.end_early(&counter.presence.tally);
        node.drop_in_place();
        if counter.spare.load(Relaxed).is_null() {
            counter.spare.store(node.cast(), Relaxed);
        } else {
            drop(Arc::from_raw(node.cast::<MaybeUninit<Node>>()));
        }
    }
}

#[cold]
fn add_without_counter(change: isize) {
    LATE.fetch_add(change, Relaxed);
    if AT_EXIT.try_with(|_| ()).is_err() {
        return;
    }
    crate::guest::gate::watch_main_thread();
    let counter = counters()
        .find(|counter| !counter.taken.swap(true, Acquire))
        .unwrap_or_else(|| {
            let counter: &Counter = Box::leak(Box::new(Counter {
                handles: 0.into(),
                spare: AtomicPtr::default(),
                // SAFETY: the name is a C string.
                keeps_spare: unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__asan_init".as_ptr()) }
                    .is_null(),
                presence: Presence::new(),
                taken: true.into(),
                next: AtomicPtr::default(),
            }));
            let _ = COUNTERS.fetch_update(Release, Acquire, |first| {
                counter.next.store(first, Relaxed);
                Some(ptr::from_ref(counter).cast_mut())
            });
            counter
        });
    MINE.set(Some(counter));
}

/// Leaves a number of handles out of the count for as long as it lives. It is for those that the
/// library keeps for speed, which would otherwise look like a leak.
#[derive(Debug)]
pub(crate) struct Uncounted(isize);

impl Uncounted {
    pub fn new(handles: usize) -> Self {
        add(-handles.cast_signed());
        Self(handles.cast_signed())
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        add(self.0);
    }
}

/// The number of handles that exist. Exports are not handles. It is exact when no other thread is
/// making or releasing one.
pub fn live_tensor_count() -> usize {
    let sum: isize = counters()
        .map(|counter| counter.handles.load(Relaxed))
        .sum();
    usize::try_from(sum + LATE.load(Relaxed)).unwrap_or(0)
}
