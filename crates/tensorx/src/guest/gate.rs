//! The gate that every thread passes on its way into libtorch, and that a fork or an exit closes.
//!
//! A forked child inherits the locks that other threads held, and an exit destroys libtorch's
//! statics while other threads use them. So both first stop new calls, and wait for those that are
//! running.
//!
//! Passing costs two plain stores to a flag of the thread's own, and one load. Whoever closes the
//! gate pays for the memory barrier, on behalf of every thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::error::fail;
use crate::tensor::census::{self, Presence};
use crate::{Result, usage};

/// How long a fork or an exit waits for other threads, and how long those wait for an exit.
const PATIENCE: Duration = Duration::from_secs(5);
const NAP: Duration = Duration::from_micros(200);

/// Zero while the gate is open. Else any of the bits below, and a count of the forks under way.
static STATE: AtomicU32 = AtomicU32::new(0);
/// `exit` has begun, and only its own thread may pass.
const EXITING: u32 = 1;
/// The exit takes so long that it may be waiting for a thread at the gate.
const EXIT_IS_SLOW: u32 = 2;
/// libtorch's destructors have begun.
const DESTROYED: u32 = 4;
/// This process was forked while another thread was in libtorch.
const TORN: u32 = 8;
const ONE_FORK: u32 = 16;

/// In a child, the thread with the process's id need not be the one that runs `main`.
static IS_CHILD: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    /// Whether all other threads had left libtorch when this thread last forked.
    static FORKED_ALONE: Cell<bool> = const { Cell::new(true) };
    static MAIN_THREAD: ClosesAtExit = const { ClosesAtExit };
}

/// Marks its thread as inside libtorch until it is dropped.
#[must_use]
pub(crate) struct Inside {
    presence: &'static Presence,
    was_inside: bool,
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        self.presence.inside.store(self.was_inside, Release);
        usage::answer_any_alarm(Some(&self.presence.tally));
    }
}

/// Waits while another thread forks. Fails if libtorch cannot be used in this process any more.
#[inline(always)]
pub(crate) fn enter() -> Result<Inside> {
    let presence = census::own_presence().unwrap_or_else(first_presence);
    let flag = &presence.inside;
    let inside = Inside {
        presence,
        was_inside: flag.load(Relaxed),
    };
    if !step_in(flag) && !inside.was_inside {
        wait(flag)?;
    }
    Ok(inside)
}

#[cold]
fn first_presence() -> &'static Presence {
    /// Used by threads that are ending. A fork or an exit does not wait for those.
    static UNWATCHED: Presence = Presence::new();
    census::enrol();
    census::own_presence().unwrap_or(&UNWATCHED)
}

/// Whether this thread may be in libtorch, or hold a lock of ours.
pub(crate) fn is_inside() -> bool {
    census::own_gate_flag().is_some_and(|flag| flag.load(Relaxed))
}

/// Raises the flag, and tells whether the gate is open.
#[inline(always)]
fn step_in(flag: &AtomicBool) -> bool {
    flag.store(true, Relaxed);
    compiler_fence(SeqCst);
    STATE.load(Acquire) == 0
}

/// Runs the host's code, which may wait for anything, such as a lock that a forking thread holds.
/// Meanwhile this thread does not count as inside.
#[inline]
pub(crate) fn outside<T>(host_code: impl FnOnce() -> T) -> T {
    let Some(flag) = census::own_gate_flag().filter(|flag| flag.load(Relaxed)) else {
        return host_code();
    };
    flag.store(false, Release);
    let result = host_code();
    // libtorch's functions are still on the stack, so we must re-enter even if the gate stays
    // closed.
    if !step_in(flag) && wait(flag).is_err() {
        flag.store(true, Relaxed);
    }
    result
}

/// Returns with the flag raised once the thread may pass.
#[cold]
fn wait(flag: &AtomicBool) -> Result<()> {
    let start = Instant::now();
    loop {
        let state = STATE.load(Acquire);
        if state & TORN != 0 {
            fail!(
                Unsupported,
                "this process was forked while another thread was in a long call, and libtorch's locks may never be released; fork between calls, or start the process with exec"
            );
        }
        let is_exiting = IS_EXITING.get();
        if state & if is_exiting { DESTROYED } else { EXIT_IS_SLOW } != 0 {
            fail!(
                NoBackend,
                "the process is exiting, so libtorch cannot be used any more"
            );
        }
        if is_exiting {
            return Ok(());
        }
        // Wait instead of failing: an error could end this thread in a way that disturbs the exit.
        flag.store(false, Release);
        if state & EXITING != 0 && start.elapsed() > PATIENCE {
            STATE.fetch_or(EXIT_IS_SLOW, SeqCst);
        }
        thread::sleep(NAP);
        if STATE.load(Relaxed) == 0 && step_in(flag) {
            return Ok(());
        }
    }
}

/// With the gate closed, waits for every other thread to leave, and tells whether they did.
fn drain() -> bool {
    let own = census::own_gate_flag().map_or(ptr::null(), ptr::from_ref);
    let others = || census::gate_flags().filter(|flag| !ptr::eq(*flag, own));
    if others().next().is_none() {
        return true;
    }
    // After this, each thread has either shown its flag or will see that the gate is closed.
    for command in [
        libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED,
        libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED,
    ] {
        // SAFETY: it takes no pointer.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    }
    let start = Instant::now();
    while others().any(|flag| flag.load(Acquire)) {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(NAP);
    }
    true
}

extern "C" fn before_fork() {
    STATE.fetch_add(ONE_FORK, SeqCst);
    FORKED_ALONE.set(drain());
    usage::before_fork();
}

extern "C" fn after_fork_in_parent() {
    // SAFETY: it follows `before_fork`.
    unsafe { usage::after_fork() };
    STATE.fetch_sub(ONE_FORK, SeqCst);
}

extern "C" fn after_fork_in_child() {
    // SAFETY: it follows `before_fork`.
    unsafe { usage::after_fork() };
    let own = census::own_gate_flag().map_or(ptr::null(), ptr::from_ref);
    for flag in census::gate_flags().filter(|flag| !ptr::eq(*flag, own)) {
        flag.store(false, Relaxed);
    }
    IS_CHILD.store(true, Relaxed);
    let torn = if FORKED_ALONE.get() { 0 } else { TORN };
    STATE.store((STATE.load(Relaxed) % ONE_FORK) | torn, SeqCst);
}

extern "C" fn close_for_exit() {
    if STATE.fetch_or(EXITING, SeqCst) & EXITING == 0 {
        IS_EXITING.set(true);
        drain();
    }
}

struct ClosesAtExit;

impl Drop for ClosesAtExit {
    fn drop(&mut self) {
        close_for_exit();
    }
}

/// The main thread's thread-locals are destroyed only by `exit`, and before any static is.
pub(crate) fn watch_main_thread() {
    // SAFETY: neither takes an argument.
    let is_first = unsafe { libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid()) };
    if is_first && !IS_CHILD.load(Relaxed) {
        let _ = MAIN_THREAD.try_with(|_| ());
    }
}

/// Closes the gate when a thread other than the main one calls `exit`. Exit handlers and static
/// destructors run newest first, and libtorch makes some statics when an operator first runs. So
/// the handler is registered again, to run before those are destroyed.
pub(crate) fn close_before_newer_destructors() {
    // SAFETY: a function that is there for as long as this library.
    unsafe { libc::atexit(close_for_exit) };
}

/// Call this once libtorch has been loaded.
pub(crate) fn close_before_libtorch_ends() {
    extern "C" fn close_for_good() {
        close_for_exit();
        STATE.fetch_or(DESTROYED, SeqCst);
    }
    // SAFETY: as above.
    unsafe { libc::atexit(close_for_good) };
}

/// Runs as the library loads, since a fork may come at any moment of the first call.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        // SAFETY: the three are there for as long as this library.
        unsafe {
            libc::pthread_atfork(
                Some(before_fork),
                Some(after_fork_in_parent),
                Some(after_fork_in_child),
            );
        }
        watch_main_thread();
    }
    at_load
};
