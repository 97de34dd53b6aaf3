//! Streams, and the one that operators use.

use std::ffi::c_void;

use tensorx::CudaStream;

use crate::inputs::borrow;
use crate::outputs::Out;
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;

/// A borrowed `cudaStream_t` or `CUstream`, or one of the `TX_STREAM_` values. NULL is the legacy
/// default stream too.
pub type tx_stream = *mut c_void;

/// The legacy default stream of whichever GPU it is used with.
pub const TX_STREAM_LEGACY: tx_stream = 1 as tx_stream;
/// The calling thread's default stream.
pub const TX_STREAM_PER_THREAD: tx_stream = 2 as tx_stream;
/// No stream: an import or export with it orders nothing.
pub const TX_STREAM_NO_WAIT: tx_stream = -1_isize as tx_stream;

/// The stream on which the calling thread's operators queue their work for a GPU; never NULL. A
/// PyTorch in the same process shares it. It never loads libtorch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_current_cuda_stream(index: i32, out: *mut tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("current_cuda_stream", || unsafe {
        Out::new(out, "out")?.put(tensorx::current_cuda_stream(index)?.as_raw())
    })
}

/// Makes the calling thread's operators queue their work for a GPU on `stream`. As in PyTorch, it
/// does not wait for the stream before: see `tx_cuda_stream_wait`.
///
/// This is also how to adopt a stream of your own. Keep it alive for as long as it is current, or
/// a tensor or graph that was made under it lives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_set_current_cuda_stream(index: i32, stream: tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("set_current_cuda_stream", || unsafe {
        tensorx::set_current_cuda_stream(index, CudaStream::from_raw(stream)?)
    })
}

/// The next of the 32 streams that libtorch keeps for a GPU and never destroys, as
/// `torch.cuda.Stream()` gives. It does not wait for the legacy default stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_pool_stream(index: i32, out: *mut tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_pool_stream", || unsafe {
        Out::new(out, "out")?.put(CudaStream::from_pool(index)?.as_raw())
    })
}

/// Makes later work on `waiter` wait for the work now queued on `producer`, without blocking the
/// host. Both belong to GPU `index`. It needs no libtorch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_stream_wait(
    index: i32,
    waiter: tx_stream,
    producer: tx_stream,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_stream_wait", || unsafe {
        CudaStream::from_raw(waiter)?.wait_for(CudaStream::from_raw(producer)?, index)
    })
}

/// Blocks until the work queued on a GPU's `stream` has finished. It needs no libtorch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_stream_synchronize(index: i32, stream: tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_stream_synchronize", || unsafe {
        CudaStream::from_raw(stream)?.synchronize(index)
    })
}

/// Makes our later use of `t` wait for the work now queued on `stream`, as after `tx_wrap` of
/// memory that a kernel is still filling. It needs no libtorch.
///
/// On a GPU the current stream waits, and the host does not. Pinned and managed memory is computed
/// on by the CPU, so there the host waits. Other memory has no CUDA work to wait for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_wait_for_stream(t: *const tx_tensor, stream: tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("wait_for_stream", || unsafe {
        borrow(t, "t")?.wait_for_stream(CudaStream::from_raw(stream)?)
    })
}

/// Says that `stream` uses `t`. When the last owner of `t` releases it, its memory is not freed or
/// reused until the work queued by then has finished. The host does not wait.
///
/// Call it for a tensor that is used on another stream than the one it was made on. Unlike
/// PyTorch's, it works on foreign memory too, and the stream need not outlive the tensor. It does
/// nothing for the CPU's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_record_stream(t: *const tx_tensor, stream: tx_stream) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("record_stream", || unsafe {
        borrow(t, "t")?.record_stream(CudaStream::from_raw(stream)?)
    })
}
