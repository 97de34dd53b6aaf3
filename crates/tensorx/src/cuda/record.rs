//! Keeps memory from being reused while a stream that its owner knows nothing of still works on it.
//!
//! libtorch's own `record_stream` is not used. It ignores foreign memory, needs the stream to
//! outlive the tensor, and ends the process if the memory is freed after a kernel has failed.

use std::ffi::c_void;

use tensorx_backend_abi::{Form, Release};
use tensorx_cuda::Stream;
use tensorx_dlpack::DLDeviceType;

use super::order::gpu_if_any;
use super::{CudaStream, release_after_work, watch_for_captures};
use crate::composed::op;
use crate::error::{fail, named};
use crate::guest::gate;
use crate::{Arg, Result, Tensor};

/// The original deleter of one of libtorch's storages, and its context. Dropping this calls it.
struct Allocation(Release, *mut c_void);

// SAFETY: libtorch frees a storage on any thread.
unsafe impl Send for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // At exit, libtorch's allocator may be gone before our thread is.
        if let Ok(_inside) = gate::enter() {
            // SAFETY: the backend gave the pair, to be called once. It may be the host's code.
            gate::outside(|| unsafe { (self.0)(self.1) });
        }
    }
}

/// The backend calls this in the place of a held storage's deleter.
unsafe extern "C" fn release_storage(
    index: i32,
    bytes: usize,
    free: Release,
    context: *mut c_void,
) {
    release_after_work(index, bytes, Allocation(free, context));
}

impl Tensor {
    /// Says that `stream` uses the tensor. When the tensor's last owner releases it, its memory is
    /// not freed or reused until the work queued by then has finished. The host does not wait.
    ///
    /// Call it for a tensor that is used on another stream than the one it was made on. Unlike
    /// PyTorch's, it works on foreign memory too, and the stream need not outlive the tensor. It
    /// does nothing for the CPU's memory.
    pub fn record_stream(&self, stream: CudaStream) -> Result<()> {
        named("record_stream", || {
            stream.real()?;
            if self.node().form == Form::Opaque && self.device().device_type == DLDeviceType::CUDA {
                fail!(
                    Unsupported,
                    "the tensor is sparse or otherwise not strided; record each of its parts"
                );
            }
            self.hold_for_work(None)
        })
    }

    /// Makes the release of the memory wait for its GPU's queued work. No wait is needed if
    /// libtorch is known to have allocated the memory on the stream `only_user`, because libtorch
    /// then reuses it only for later work on that stream.
    pub(super) fn hold_for_work(&self, only_user: Option<Stream>) -> Result<()> {
        let gpu = match self.device().device_type {
            DLDeviceType::CUDA => gpu_if_any(self.device().device_id)?,
            DLDeviceType::CUDA_HOST | DLDeviceType::CUDA_MANAGED => self.home_gpu(),
            _ => None,
        };
        let Some(index) = gpu.map(tensorx_cuda::Device::index) else {
            return Ok(());
        };
        let is_held = match self.node().memory() {
            Some(memory) => {
                if let Some(source) = &memory.source {
                    return Self::from_node(source.clone()).hold_for_work(only_user);
                }
                memory
                    .owner
                    .wait_for_gpu(index, self.geometry().span().len());
                true
            }
            None => {
                // Each thread has a per-thread stream of its own, and libtorch sees them as one.
                let handle = match only_user {
                    None | Some(Stream::PER_THREAD) => Arg::None,
                    Some(Stream::LEGACY) => 0.into(),
                    Some(stream) => (stream.as_raw().addr() as i64).into(),
                };
                let release = release_storage as *const () as i64;
                op!("tensorx::cuda_hold_storage", self, handle, release)?
            }
        };
        if is_held {
            // Memory can be exchanged even where libtorch cannot be loaded.
            let _ = watch_for_captures(index);
        }
        Ok(())
    }
}
