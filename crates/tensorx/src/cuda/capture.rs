//! Notices a graph capture.
//!
//! The driver can say whether a given stream is capturing, but not whether any stream of a GPU is.
//! So we ask about every stream that we know to be alive: the blocking ones, libtorch's pool, those
//! that threads have made current through us, and the calling thread's own.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{cell::Cell, ptr};

use tensorx_cuda::Stream;
use tensorx_dlpack::DLDeviceType;

use super::readiness::libtorch_is_present;
use super::{CudaStream, gpu};
use crate::composed::op;
use crate::{Device, Result, Value};

struct Known {
    /// By GPU. libtorch never destroys them.
    pools: BTreeMap<i32, Vec<Stream>>,
    /// The streams that threads have made current through us. The key is the GPU's index and the
    /// address of the thread's [`User`].
    adopted: BTreeMap<(i32, usize), Stream>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known {
    pools: BTreeMap::new(),
    adopted: BTreeMap::new(),
});

fn known() -> MutexGuard<'static, Known> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Marks a thread that has asked libtorch for its current stream. libtorch's thread-local record of
/// that stream is made first, and so outlives this marker. Once the marker is gone, the record must
/// not be read.
struct User {
    process: u32,
}

thread_local! {
    static USER: User = User { process: std::process::id() };
    static IS_USER: Cell<bool> = const { Cell::new(false) };
}

impl Drop for User {
    fn drop(&mut self) {
        IS_USER.set(false);
        // In a forked child, a thread that is gone may hold the lock.
        if self.process == std::process::id() {
            let own = ptr::from_ref(self).addr();
            known().adopted.retain(|(_, user), _| *user != own);
        }
    }
}

/// Notes that `stream` is this thread's current stream in libtorch. Other threads ask about it only
/// if it was made current through us (`is_adopted`). Any other stream could be replaced through
/// PyTorch and then destroyed, without our knowing.
pub(super) fn note_current(index: i32, stream: Stream, is_adopted: bool) {
    let _ = USER.try_with(|user| {
        IS_USER.set(true);
        let (key, adopted) = ((index, ptr::from_ref(user).addr()), &mut known().adopted);
        // The default streams need no entry: they are blocking streams, and asking about the legacy
        // stream covers all of those.
        if is_adopted && ![Stream::LEGACY, Stream::PER_THREAD].contains(&stream) {
            adopted.insert(key, stream);
        } else if adopted.get(&key) != Some(&stream) {
            adopted.remove(&key);
        }
    });
}

/// Asks libtorch now for the streams that [`any_capture`] checks, so that a deleter need not.
pub(crate) fn watch_for_captures(index: i32) -> Result<()> {
    if !libtorch_is_present(index)? {
        return Ok(());
    }
    CudaStream::current(index)?;
    if known().pools.contains_key(&index) {
        return Ok(());
    }
    let handles: Value = op!("tensorx::cuda_pool_streams", index)?;
    let handles = handles.into_list().unwrap_or_default();
    let numbers = handles
        .iter()
        .filter_map(|handle| handle.as_scalar()?.to_i64());
    let pool = numbers.map(|number| CudaStream::from_libtorch(number).real());
    let pool = pool.collect::<Result<_>>()?;
    known().pools.insert(index, pool);
    Ok(())
}

/// Whether a stream of the GPU is known to be in a capture.
pub(super) fn any_capture(gpu: tensorx_cuda::Device) -> bool {
    let index = gpu.index();
    let current = IS_USER.get().then(|| CudaStream::current(index).ok());
    let own = current.flatten().and_then(|stream| stream.real().ok());
    // Hold the lock while asking, so that no thread gives up its stream meanwhile.
    let known = known();
    let adopted = known.adopted.range((index, 0)..=(index, usize::MAX));
    let others =
        (adopted.map(|(_, stream)| stream)).chain(known.pools.get(&index).into_iter().flatten());
    let streams = own
        .into_iter()
        .chain([Stream::LEGACY])
        .chain(others.copied());
    gpu.is_capturing(streams) == Ok(true)
}

/// Whether this thread's work on `device` now goes into a graph, so that no result can be read.
pub(crate) fn is_captured(device: Device) -> bool {
    let ask = || {
        let stream = CudaStream::current(device.device_id).ok()?.real().ok()?;
        let gpu = gpu(device.device_id).ok()?;
        Some(stream != Stream::LEGACY && gpu.is_capturing([stream]).ok()?)
    };
    device.device_type == DLDeviceType::CUDA && ask() == Some(true)
}
