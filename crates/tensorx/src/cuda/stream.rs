//! Streams, and the one that operators use.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use tensorx_cuda::Stream;

use super::capture::note_current;
use super::readiness::libtorch_is_present;
use super::{FromDriver, check_usable, gpu};
use crate::composed::op;
use crate::error::{fail, named};
use crate::warning::warn;
use crate::{ErrorKind, Result, TensorError};

/// A borrowed CUDA stream. The two default streams belong to whichever GPU they are used with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CudaStream(Option<Stream>);

impl Default for CudaStream {
    #[inline]
    fn default() -> Self {
        Self::LEGACY
    }
}

/// The lowest address that a stream may have: nothing is ever mapped in the first page.
const LOWEST_HANDLE: usize = 4096;

#[cold]
fn no_stream(number: isize) -> TensorError {
    let cause = format_args!(
        "{number} is not a CUDA stream; give a stream's handle, 1 for the legacy default stream, \
         2 for the per-thread one or -1 for no wait"
    );
    TensorError::new(ErrorKind::InvalidArgument, cause)
}

impl CudaStream {
    /// The legacy default stream.
    pub const LEGACY: Self = Self(Some(Stream::LEGACY));
    /// The default stream of the thread that uses this value.
    pub const PER_THREAD: Self = Self(Some(Stream::PER_THREAD));
    /// No stream: an import or export with it orders nothing.
    pub const NO_WAIT: Self = Self(None);

    /// Takes a `cudaStream_t` or `CUstream`. Null and 1 are the legacy default stream, 2 is the
    /// per-thread one and -1 is [`NO_WAIT`](Self::NO_WAIT). Other negative numbers are refused.
    ///
    /// # Safety
    /// Any other `handle` must be a live stream whenever the result is used, and for as long as it
    /// is current, or a tensor or graph that was made under it lives.
    pub unsafe fn from_raw(handle: *mut c_void) -> Result<Self> {
        match handle.addr().cast_signed() {
            -1 => Ok(Self::NO_WAIT),
            // SAFETY: the caller's promise.
            0.. => Ok(Self(Some(unsafe { Stream::from_raw(handle) }))),
            number => Err(no_stream(number)),
        }
    }

    /// The `cudaStream_t`, which is also the number that `__dlpack__` takes. It is never null.
    pub fn as_raw(self) -> *mut c_void {
        self.0
            .map_or(ptr::without_provenance_mut(usize::MAX), Stream::as_raw)
    }

    /// The next of the 32 streams that libtorch keeps for a GPU and never destroys, as
    /// `torch.cuda.Stream()` gives. It does not wait for the legacy default stream.
    pub fn from_pool(index: i32) -> Result<Self> {
        named("cuda_pool_stream", || {
            check_usable(index)?;
            op!("tensorx::cuda_pool_stream", index).map(Self::from_libtorch)
        })
    }

    /// Makes later work on this stream wait for the work now queued on `producer`, without
    /// blocking the host. Both belong to GPU `index`.
    pub fn wait_for(self, producer: Self, index: i32) -> Result<()> {
        named("cuda_stream_wait", || {
            let (waiter, producer) = (self.real()?, producer.real()?);
            gpu(index)?.make_wait(waiter, producer).or_fail()
        })
    }

    /// Blocks until the work queued on this stream of GPU `index` has finished.
    pub fn synchronize(self, index: i32) -> Result<()> {
        named("cuda_stream_synchronize", || {
            gpu(index)?.synchronize_stream(self.real()?).or_fail()
        })
    }

    /// The stream for the driver, which would crash on a number that is no address.
    pub(super) fn real(self) -> Result<Stream> {
        let Some(stream) = self.0 else {
            fail!(InvalidArgument, "-1 means no wait, and is not a stream");
        };
        let handle = stream.as_raw().cast::<usize>();
        match handle.addr() {
            1 | 2 => Ok(stream),
            LOWEST_HANDLE.. if handle.is_aligned() => Ok(stream),
            number => Err(no_stream(number.cast_signed())),
        }
    }

    pub(super) fn from_libtorch(handle: i64) -> Self {
        let handle = ptr::with_exposed_provenance_mut(handle as usize);
        // SAFETY: it is libtorch's own, or one whose owner has promised to keep it alive.
        Self(Some(unsafe { Stream::from_raw(handle) }))
    }

    /// Where an operator on this thread would queue its work. With no libtorch in the process it
    /// does not touch the driver.
    pub(super) fn current(index: i32) -> Result<Self> {
        if libtorch_is_present(index)? {
            let stream = op!("tensorx::cuda_stream", index).map(Self::from_libtorch)?;
            note_current(index, stream.real()?, false);
            return Ok(stream);
        }
        Ok(Self::LEGACY)
    }
}

/// The stream on which the calling thread's operators queue their work for a GPU. A PyTorch in the
/// same process shares it. It never loads libtorch.
pub fn current_cuda_stream(index: i32) -> Result<CudaStream> {
    named("current_cuda_stream", || {
        gpu(index)?;
        CudaStream::current(index)
    })
}

/// Makes the calling thread's operators queue their work for a GPU on `stream`, which may be any
/// library's. As in PyTorch, it does not wait for the stream before: see [`CudaStream::wait_for`].
pub fn set_current_cuda_stream(index: i32, stream: CudaStream) -> Result<()> {
    named("set_current_cuda_stream", || {
        let real = stream.real()?;
        check_usable(index)?;
        let id = match stream {
            CudaStream::LEGACY => 0,
            _ => real.as_raw().expose_provenance() as i64,
        };
        // libtorch would take another GPU's stream, and fail at some later kernel.
        if id != 0 {
            let recorded = gpu(index)?.record(real).or_fail();
            recorded.map_err(|error| error.about(not_of(index, stream)))?;
        }
        let () = op!("tensorx::cuda_set_stream", index, id)?;
        note_current(index, real, true);
        if stream == CudaStream::PER_THREAD {
            warn_of_a_second_per_thread_stream();
        }
        Ok(())
    })
}

fn warn_of_a_second_per_thread_stream() {
    static FIRST: OnceLock<ThreadId> = OnceLock::new();
    static WARNED: AtomicBool = AtomicBool::new(false);
    let own = thread::current().id();
    if *FIRST.get_or_init(|| own) != own && !WARNED.swap(true, Ordering::Relaxed) {
        warn(
            "a second thread has made its per-thread stream current; libtorch takes them for one stream, and may reuse memory that the other still works on; give each thread a stream from the pool",
        );
    }
}

pub(super) fn not_of(index: i32, stream: CudaStream) -> String {
    format!(
        "stream {:p} cannot be used on cuda:{index}",
        stream.as_raw()
    )
}
