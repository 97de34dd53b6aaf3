//! Orders our work on a tensor against a producer's or a consumer's, through the driver.

use std::ffi::c_void;

use tensorx_cuda::Stream;
use tensorx_dlpack::DLDeviceType;

use super::stream::not_of;
use super::{CudaStream, FromDriver, gpu};
use crate::error::fail;
use crate::memory::Memory;
use crate::tensor::Node;
use crate::{ErrorKind, Result, Tensor};

/// With no driver no work can be queued, so a tensor labelled CUDA passes through as it is.
pub(super) fn gpu_if_any(index: i32) -> Result<Option<tensorx_cuda::Device>> {
    match gpu(index) {
        Err(error) if error.kind() == ErrorKind::NoDriver => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// The stream that our work on GPU `index` goes to. Where no operator can run, there is no such
/// work, and the tensor can still be exchanged.
fn ours(index: i32) -> CudaStream {
    CudaStream::current(index).unwrap_or(CudaStream::LEGACY)
}

fn make_wait(
    index: i32,
    waiter: CudaStream,
    producer: CudaStream,
    theirs: CudaStream,
) -> Result<()> {
    if waiter != producer
        && let Some(gpu) = gpu_if_any(index)?
    {
        let outcome = order(gpu, waiter.real()?, producer.real()?);
        outcome.map_err(|error| error.about(not_of(index, theirs)))?;
    }
    Ok(())
}

/// A graph cannot wait for work outside it, and the legacy stream cannot wait for a graph's. Neither
/// needs to: nothing runs during a capture, and whoever launches the graph orders it.
fn order(gpu: tensorx_cuda::Device, waiter: Stream, producer: Stream) -> Result<()> {
    let captures = |stream| Ok(stream != Stream::LEGACY && gpu.is_capturing([stream]).or_fail()?);
    let has_legacy = waiter == Stream::LEGACY || producer == Stream::LEGACY;
    match (captures(waiter)?, captures(producer)?) {
        (true, false) => return Ok(()),
        (false, true) if has_legacy => return Ok(()),
        _ if has_legacy => check_outside_captures(gpu, Stream::LEGACY)?,
        _ => {}
    }
    gpu.make_wait(waiter, producer).or_fail()
}

/// Fails, and leaves the capture whole, where a use of `stream` would fail and spoil it.
fn check_outside_captures(gpu: tensorx_cuda::Device, stream: Stream) -> Result<()> {
    if gpu.is_capturing([stream]).or_fail()? {
        fail!(
            Device,
            "a graph capture is under way, which the wait would spoil; exchange the tensor before it, or on a non-blocking stream outside it"
        );
    }
    Ok(())
}

fn is_foreign(node: &Node) -> bool {
    let source_is_too = |memory: &Memory| memory.source.as_deref().is_none_or(is_foreign);
    node.memory().is_some_and(source_is_too)
}

impl Tensor {
    /// The GPU that pinned or managed memory belongs to. The tensor's device cannot tell, since its
    /// index is always 0 for such memory.
    pub(super) fn home_gpu(&self) -> Option<tensorx_cuda::Device> {
        Some(tensorx_cuda::locate(self.geometry().data).ok()??.device)
    }

    /// Makes our later use of the tensor wait for the work now queued on `stream`.
    ///
    /// On a GPU the current stream waits, and the host does not. Pinned and managed memory is
    /// computed on by the CPU, so there the host waits. Other memory has no CUDA work to wait for.
    pub fn wait_for_stream(&self, stream: CudaStream) -> Result<()> {
        let device = self.device();
        let index = device.device_id;
        match device.device_type {
            _ if stream == CudaStream::NO_WAIT => Ok(()),
            DLDeviceType::CUDA => make_wait(index, ours(index), stream, stream),
            DLDeviceType::CUDA_HOST | DLDeviceType::CUDA_MANAGED => {
                self.home_gpu().map_or(Ok(()), |gpu| {
                    check_outside_captures(gpu, stream.real()?)?;
                    gpu.synchronize_stream(stream.real()?).or_fail()
                })
            }
            _ => Ok(()),
        }
    }

    /// Finishes an import whose producer queued its work on `stream`.
    #[inline]
    pub(crate) fn arrived_on(self, stream: CudaStream) -> Result<Self> {
        if self.device().device_type != DLDeviceType::CPU {
            self.wait_for_stream(stream)?;
        }
        Ok(self)
    }

    /// Makes a consumer's `stream` wait for the work that we have queued, and the memory's release
    /// wait for the consumer's.
    #[inline]
    pub(crate) fn leave_on(&self, stream: CudaStream) -> Result<()> {
        if self.device().device_type != DLDeviceType::CUDA {
            return Ok(());
        }
        self.leave_gpu_on(stream)
    }

    #[inline(never)]
    fn leave_gpu_on(&self, stream: CudaStream) -> Result<()> {
        let index = self.device().device_id;
        let own = ours(index);
        // A consumer that asks for no wait either works on our stream or orders the work itself.
        let theirs = if stream == CudaStream::NO_WAIT {
            own
        } else {
            stream
        };
        make_wait(index, theirs, own, theirs)?;
        // Foreign memory that is exported on the stream that it was imported on needs no hold: it
        // has only passed through.
        if theirs == own && is_foreign(self.node()) {
            return Ok(());
        }
        match theirs.real() {
            Ok(theirs) => self.hold_for_work(Some(theirs)),
            // With no driver, any number passes for a stream.
            Err(_) => Ok(()),
        }
    }

    /// Copies the bytes that a GPU tensor spans, after our queued work, with no libtorch.
    ///
    /// # Safety
    /// `to` must be writable host memory as long as the span.
    pub(crate) unsafe fn fetch_span(&self, to: *mut c_void) -> Result<()> {
        let (geometry, index) = (self.geometry(), self.device().device_id);
        let (gpu, span) = (gpu(index)?, geometry.span());
        let from = geometry.data.with_addr(span.start);
        // SAFETY: the caller's promise, and the tensor keeps its span alive.
        unsafe { gpu.copy_to_host(to, from, span.len(), ours(index).real()?) }.or_fail()
    }
}
