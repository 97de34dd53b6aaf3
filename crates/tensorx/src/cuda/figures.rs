//! How much of a GPU's memory is in use.

use super::readiness::libtorch_is_present;
use super::release::try_to_finish_on;
use super::{FromDriver, gpu};
use crate::composed::op;
use crate::error::{fail, named};
use crate::{Result, Value};

/// All of a GPU's memory figures, in bytes. libtorch's four are 0 until it is in the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CudaMemoryStats {
    /// What all processes use of the whole device.
    pub used_bytes: u64,
    /// Used and free together.
    pub total_bytes: u64,
    /// In tensors that libtorch allocated: PyTorch's `memory_allocated`.
    pub active_bytes: u64,
    /// PyTorch's `max_memory_allocated`.
    pub peak_active_bytes: u64,
    /// In those tensors or in libtorch's cache: PyTorch's `memory_reserved`.
    pub reserved_bytes: u64,
    /// PyTorch's `max_memory_reserved`.
    pub peak_reserved_bytes: u64,
}

/// libtorch's four figures. Unlike the driver's two, they create no context.
fn allocator_stats(index: i32) -> Result<CudaMemoryStats> {
    gpu(index)?;
    if !libtorch_is_present(index)? {
        return Ok(CudaMemoryStats::default());
    }
    let list: Value = op!("tensorx::cuda_allocator_bytes", index)?;
    let bytes = |value: &Value| u64::try_from(value.as_scalar()?.to_i64()?).ok();
    let list: Vec<u64> = list
        .into_list()
        .iter()
        .flatten()
        .filter_map(bytes)
        .collect();
    let [
        active_bytes,
        peak_active_bytes,
        reserved_bytes,
        peak_reserved_bytes,
    ] = list[..]
    else {
        fail!(Internal, "libtorch gave other figures than expected");
    };
    Ok(CudaMemoryStats {
        active_bytes,
        peak_active_bytes,
        reserved_bytes,
        peak_reserved_bytes,
        ..CudaMemoryStats::default()
    })
}

/// All of a GPU's memory figures. It never loads libtorch.
pub fn cuda_memory_stats(index: i32) -> Result<CudaMemoryStats> {
    named("cuda_memory_stats", || {
        let (used_bytes, total_bytes) = cuda_memory_info_idx(index)?;
        Ok(CudaMemoryStats {
            used_bytes,
            total_bytes,
            ..allocator_stats(index)?
        })
    })
}

/// The used and total bytes of GPU 0.
pub fn cuda_memory_info() -> Result<(u64, u64)> {
    cuda_memory_info_idx(0)
}

/// The used and total bytes of a whole GPU, other processes included. As in PyTorch, asking
/// creates this process's context on it, which takes memory itself.
pub fn cuda_memory_info_idx(index: i32) -> Result<(u64, u64)> {
    named("cuda_memory_info", || {
        let info = gpu(index)?.memory_info().or_fail()?;
        Ok((info.used as u64, info.total as u64))
    })
}

macro_rules! allocator_figures {
    ($($(#[$doc:meta])+ $name:ident, $indexed:ident = $field:ident;)+) => {$(
        #[doc = concat!("[`", stringify!($indexed), "`] for GPU 0.")]
        pub fn $name() -> Result<u64> {
            $indexed(0)
        }

        $(#[$doc])+
        pub fn $indexed(index: i32) -> Result<u64> {
            named(stringify!($name), || Ok(allocator_stats(index)?.$field))
        }
    )+};
}

allocator_figures! {
    /// The bytes in tensors that libtorch allocated on a GPU: PyTorch's `memory_allocated`.
    cuda_active_bytes, cuda_active_bytes_idx = active_bytes;
    /// The most active bytes so far: PyTorch's `max_memory_allocated`.
    cuda_peak_active_bytes, cuda_peak_active_bytes_idx = peak_active_bytes;
    /// The bytes that libtorch has taken from the driver, its cache included. Despite the name,
    /// this is PyTorch's `memory_reserved`, not its `memory_allocated`.
    cuda_allocated_bytes, cuda_allocated_bytes_idx = reserved_bytes;
    /// The most reserved bytes so far: PyTorch's `max_memory_reserved`.
    cuda_peak_reserved_bytes, cuda_peak_reserved_bytes_idx = peak_reserved_bytes;
}

/// [`cuda_reset_peak_stats_idx`] for GPU 0.
pub fn cuda_reset_peak_stats() -> Result<()> {
    cuda_reset_peak_stats_idx(0)
}

/// Lowers a GPU's two peaks to its present figures.
pub fn cuda_reset_peak_stats_idx(index: i32) -> Result<()> {
    named("cuda_reset_peak_stats", || {
        gpu(index)?;
        if libtorch_is_present(index)? {
            return op!("tensorx::cuda_reset_peaks", index);
        }
        Ok(())
    })
}

/// Gives the driver back the memory that libtorch has cached, on every GPU, after the deleters
/// that wait have run. With no GPU it does nothing.
pub fn cuda_empty_cache() -> Result<()> {
    try_to_finish_on(None);
    named("cuda_empty_cache", || {
        if libtorch_is_present(0)? {
            return op!("tensorx::cuda_empty_cache");
        }
        Ok(())
    })
}
