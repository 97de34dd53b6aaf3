//! Which GPUs there are, and whether they work.

use std::ffi::{c_char, c_void};

use tensorx::{DeviceInfo, Result};

use crate::outputs::{Buffer, Out, Text};
use crate::status::{guard, tx_status};
use crate::types::tx_device;

/// A GPU, as the driver describes it. This struct never grows.
#[repr(C)]
pub struct tx_cuda_device_info {
    /// In bytes.
    pub total_memory: i64,
    /// CUDA's index, as in `TX_CUDA(index)`.
    pub index: i32,
    /// The compute capability's number before the point.
    pub major: i32,
    /// Its number after the point.
    pub minor: i32,
    /// The product name, ended by a NUL.
    pub name: [c_char; 256],
}

impl From<&DeviceInfo> for tx_cuda_device_info {
    fn from(info: &DeviceInfo) -> Self {
        let mut name = [0; 256];
        for (slot, byte) in name[..255].iter_mut().zip(info.name.bytes()) {
            *slot = byte as c_char;
        }
        Self {
            total_memory: info.total_memory.cast_signed(),
            index: info.index,
            major: info.compute_capability.0,
            minor: info.compute_capability.1,
            name,
        }
    }
}

fn put_devices(buffer: Buffer<tx_cuda_device_info>, devices: &[DeviceInfo]) -> Result<()> {
    if let Some(items) = buffer.reserve(devices.len(), 0)? {
        for (position, info) in devices.iter().enumerate() {
            // SAFETY: `reserve` has checked the capacity.
            unsafe { items.add(position).write_unaligned(info.into()) };
        }
    }
    Ok(())
}

/// Whether the driver sees a GPU. `tx_probe_device` tells whether operators can use it.
#[unsafe(no_mangle)]
pub extern "C" fn tx_cuda_available() -> bool {
    tensorx::cuda_available()
}

/// How many GPUs the driver sees: 0 if there is no usable driver.
#[unsafe(no_mangle)]
pub extern "C" fn tx_cuda_device_count() -> i32 {
    tensorx::cuda_device_count()
}

/// Every GPU, in CUDA's order; none if there is no usable driver. It needs no libtorch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_devices(
    buffer: *mut tx_cuda_device_info,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_devices", || unsafe {
        put_devices(
            Buffer::new(buffer, capacity, count)?,
            &tensorx::cuda_devices()?,
        )
    })
}

/// The GPUs that pass `tx_probe_device`, with a warning for each one left out. Each call probes,
/// so give it room for `tx_cuda_device_count()` of them rather than calling twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_usable_cuda_devices(
    buffer: *mut tx_cuda_device_info,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("usable_cuda_devices", || unsafe {
        put_devices(
            Buffer::new(buffer, capacity, count)?,
            &tensorx::usable_cuda_devices()?,
        )
    })
}

/// Runs a small kernel on `device` and waits for it. The status says why none can run there:
/// `TX_ERR_NO_DRIVER`, `TX_ERR_OLD_DRIVER`, `TX_ERR_INDEX`, `TX_ERR_NO_BACKEND`,
/// `TX_ERR_NO_CUDA_BUILD`, `TX_ERR_NO_KERNEL` or `TX_ERR_OUT_OF_MEMORY`.
#[unsafe(no_mangle)]
pub extern "C" fn tx_probe_device(device: tx_device) -> tx_status {
    guard("probe_device", || tensorx::probe_device(device.into()))
}

/// The product name of a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_device_name(
    index: i32,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_device_name", || unsafe {
        Text::new(buffer, capacity, count)?.put(tensorx::cuda_device_name_idx(index)?)
    })
}

/// The compute capability of a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_compute_capability(
    index: i32,
    major: *mut i32,
    minor: *mut i32,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_compute_capability", || unsafe {
        let (major, minor) = (Out::new(major, "major")?, Out::new(minor, "minor")?);
        let found = tensorx::cuda_compute_capability(index)?;
        major.put(found.0).and(minor.put(found.1))
    })
}

/// The percentage of NVML's last sample period in which a GPU ran a kernel. It is -1 if there is
/// no driver or no NVML, or NVML has no figure, as for a MIG instance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_utilization(index: i32, out: *mut i32) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_utilization", || unsafe {
        Out::new(out, "out")?
            .put(tensorx::cuda_utilization_idx(index)?.map_or(-1, u32::cast_signed))
    })
}

/// Blocks until all work on a GPU has finished, and the foreign memory that waited for it has gone
/// back to its owners.
#[unsafe(no_mangle)]
pub extern "C" fn tx_cuda_synchronize(index: i32) -> tx_status {
    guard("cuda_synchronize", || tensorx::cuda_synchronize(index))
}

/// The device, pinned or managed memory that `address_or_null` lies in; `TX_CPU` if CUDA does not
/// know it. Nothing is read there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_cuda_locate(
    address_or_null: *const c_void,
    out: *mut tx_device,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("cuda_locate", || unsafe {
        Out::new(out, "out")?.put(tensorx::cuda_locate(address_or_null)?)
    })
}
