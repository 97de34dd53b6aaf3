//! Gives device memory back to its owner only after our work on it has finished.
//!
//! Operators may have used it on any thread's stream, and such a stream may be gone by now. So the
//! memory waits for an event that covers the whole GPU, which costs an operator nothing.
//!
//! Recording such an event would spoil any graph capture on that GPU, so memory released during a
//! capture is held. A later call gives it back. No background thread can do so: having seen one
//! capture end, it might record its event just as the next began.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{process, thread};

use tensorx_cuda::{Device, Event, RelaxedCapture};

use super::capture::any_capture;

/// Even an idle GPU takes microseconds to reach an event. Waiting that long lets the deleter run
/// on the releasing thread, where its owner most expects it.
const GRACE: Duration = Duration::from_micros(100);

/// With this much waiting on one GPU, a further release blocks. Otherwise a loop that imports,
/// computes and releases would run ahead of the GPU until its producer had no memory left.
const MOST_WAITING_BYTES: usize = 256 << 20;

/// How long a call that only tidies up waits for one deleter. That may need a lock which the caller
/// holds, such as Python's GIL.
const PATIENCE: Duration = Duration::from_millis(100);

/// Owners of memory on one GPU, which give it back when they are dropped.
#[derive(Default)]
struct Released {
    owners: Vec<Box<dyn Send>>,
    bytes: usize,
}

/// What could not be given an event yet, with its GPU's index.
static HELD: Mutex<Vec<(i32, Released)>> = Mutex::new(Vec::new());

fn held() -> MutexGuard<'static, Vec<(i32, Released)>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

enum Job {
    Release(Event, Released),
    /// Dropped once every earlier job is done.
    Report(mpsc::Sender<()>),
}

/// The thread that waits for one GPU.
#[derive(Clone)]
struct Waiter {
    index: i32,
    jobs: mpsc::Sender<Job>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    waiting_bytes: AtomicUsize,
    /// Raised before and after each deleter, so it is odd while one runs.
    deleter_steps: AtomicUsize,
}

static WAITERS: Mutex<Vec<Waiter>> = Mutex::new(Vec::new());
/// The process that has those threads, or holds memory. A forked child has none of either.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// A deleter that runs on a waiter's thread must not wait for that thread.
    static IS_WAITER: Cell<bool> = const { Cell::new(false) };
}

impl Waiter {
    fn of(index: i32) -> Option<Self> {
        let mut waiters = WAITERS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(waiter) = waiters.iter().find(|waiter| waiter.index == index) {
            return Some(waiter.clone());
        }
        let (jobs, queue) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let waiter = Self {
            index,
            jobs,
            progress: progress.clone(),
        };
        let thread = thread::Builder::new().name(format!("tensorx-cuda:{index}"));
        thread.spawn(move || work(index, queue, &progress)).ok()?;
        OWNER.store(process::id(), Ordering::Release);
        waiters.push(waiter.clone());
        Some(waiter)
    }
}

fn work(index: i32, queue: mpsc::Receiver<Job>, progress: &Progress) {
    IS_WAITER.set(true);
    // A deleter may free memory, at a moment that the host cannot know.
    let _relaxed = RelaxedCapture::new();
    for job in queue {
        match job {
            Job::Release(event, released) => {
                let bytes = released.bytes;
                let outcome = event.synchronize();
                drop(event);
                progress.deleter_steps.fetch_add(1, Ordering::Relaxed);
                settle(index, released, outcome);
                progress.deleter_steps.fetch_add(1, Ordering::Relaxed);
                progress.waiting_bytes.fetch_sub(bytes, Ordering::Relaxed);
            }
            Job::Report(done) => drop(done),
        }
    }
}

/// Gives the memory back after a wait. If the wait failed and the work may still be running, the
/// memory is held instead.
fn settle(index: i32, released: Released, wait: tensorx_cuda::Result<()>) {
    if wait.is_err_and(|error| error.is_passing()) {
        hold(index, released);
    }
}

fn hold(index: i32, released: Released) {
    if !released.owners.is_empty() {
        OWNER.store(process::id(), Ordering::Release);
        held().push((index, released));
    }
}

fn completes_soon(event: &Event) -> bool {
    let start = Instant::now();
    loop {
        match event.is_complete() {
            Ok(false) if start.elapsed() <= GRACE => thread::yield_now(),
            outcome => return outcome == Ok(true),
        }
    }
}

/// Drops `owner`, which keeps `bytes` bytes, once the work now queued on GPU `index` has finished.
#[cold]
pub(crate) fn release_after_work(index: i32, bytes: usize, owner: impl Send + 'static) {
    let owners: Vec<Box<dyn Send>> = vec![Box::new(owner)];
    release(index, Released { owners, bytes });
}

/// What is held for the GPU goes with `released`.
fn release(index: i32, released: Released) {
    // A deleter that frees memory would spoil a capture on any other GPU too.
    let _relaxed = RelaxedCapture::new();
    release_when_relaxed(index, released);
}

fn release_when_relaxed(index: i32, mut released: Released) {
    let Ok(gpu) = Device::new(index) else { return };
    if any_capture(gpu) {
        return hold(index, released);
    }
    for (_, earlier) in held().extract_if(.., |held| held.0 == index) {
        released.owners.extend(earlier.owners);
        released.bytes = released.bytes.saturating_add(earlier.bytes);
    }
    let Ok(Some(event)) = gpu.record_all() else {
        return settle(index, released, gpu.synchronize());
    };
    if completes_soon(&event) {
        return;
    }
    let has_room = |waiter: &Waiter| {
        waiter.progress.waiting_bytes.load(Ordering::Relaxed) < MOST_WAITING_BYTES
    };
    match Waiter::of(index).filter(has_room) {
        Some(waiter) if !IS_WAITER.get() => {
            let waiting = &waiter.progress.waiting_bytes;
            waiting.fetch_add(released.bytes, Ordering::Relaxed);
            // The receiver lives as long as the process.
            let _ = waiter.jobs.send(Job::Release(event, released));
        }
        _ => settle(index, released, event.synchronize()),
    }
}

/// Blocks until the memory that now waits for one GPU, or for any, has been given back, or until a
/// deleter is stuck.
pub(super) fn try_to_finish_on(index: Option<i32>) {
    finish_on(index, true);
}

fn finish_on(index: Option<i32>, may_give_up: bool) {
    if IS_WAITER.get() || OWNER.load(Ordering::Acquire) != process::id() {
        return;
    }
    let gpus = BTreeSet::from_iter(held().iter().map(|held| held.0));
    for gpu in gpus {
        if index.is_none_or(|index| index == gpu) {
            release(gpu, Released::default());
        }
    }
    let waiters = WAITERS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    for waiter in waiters
        .iter()
        .filter(|waiter| index.is_none_or(|index| index == waiter.index))
    {
        let (done, is_done) = mpsc::channel();
        let _ = waiter.jobs.send(Job::Report(done));
        let steps = || waiter.progress.deleter_steps.load(Ordering::Relaxed);
        let mut before = steps();
        while is_done.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            if may_give_up && before % 2 == 1 && steps() == before {
                break;
            }
            before = steps();
        }
    }
}

/// Blocks until the deleters of all foreign device memory released so far have run.
///
/// Memory that an operator has used goes back to its owner only after the GPU's queued work, on a
/// thread of ours if there is any. Call this before shutting down what a deleter needs. It does
/// not touch the driver if nothing waits. Hold no lock that a deleter takes, such as Python's GIL.
/// What was released during a graph capture that is still under way stays held.
pub fn cuda_finish_releases() {
    finish_on(None, false);
}
