//! Which GPUs there are, and whether they work.

use std::ffi::c_void;

use tensorx_cuda::MemoryKind;
use tensorx_dlpack::DLDeviceType;

use super::order::gpu_if_any;
use super::release::try_to_finish_on;
use super::{FromDriver, current_cuda_stream, gpu};
use crate::error::named;
use crate::warning::warn;
use crate::{Device, Result, Tensor, TensorOptions};

/// A GPU, as the driver describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// CUDA's index, as in `cuda:1`.
    pub index: i32,
    /// The product name.
    pub name: String,
    /// In bytes.
    pub total_memory: u64,
    /// Major and minor.
    pub compute_capability: (i32, i32),
}

/// Whether the driver sees a GPU. [`probe_device`] tells whether operators can use it.
pub fn cuda_available() -> bool {
    cuda_device_count() > 0
}

/// How many GPUs the driver sees: 0 if there is no usable driver.
pub fn cuda_device_count() -> i32 {
    tensorx_cuda::device_count()
}

fn describe(index: i32) -> Result<DeviceInfo> {
    Ok(DeviceInfo {
        index,
        name: cuda_device_name_idx(index)?,
        total_memory: gpu(index)?.total_memory().or_fail()? as u64,
        compute_capability: cuda_compute_capability(index)?,
    })
}

/// Every GPU, in CUDA's order; none if there is no usable driver.
pub fn cuda_devices() -> Result<Vec<DeviceInfo>> {
    named("cuda_devices", || {
        (0..cuda_device_count()).map(describe).collect()
    })
}

/// The GPUs that pass [`probe_device`], with a warning for each one left out.
pub fn usable_cuda_devices() -> Result<Vec<DeviceInfo>> {
    let mut devices = named("usable_cuda_devices", cuda_devices)?;
    devices.retain(|info| {
        let (device, (major, minor)) = (Device::cuda(info.index), info.compute_capability);
        let leave_out = |cause: &str| {
            warn(&format!(
                "{device} ({}, compute capability {major}.{minor}) is left out: {cause}",
                info.name
            ));
        };
        probe_device(device)
            .inspect_err(|error| leave_out(error.cause_text()))
            .is_ok()
    });
    Ok(devices)
}

/// Runs a small kernel on `device` and waits for it. The error says why none can run there.
pub fn probe_device(device: Device) -> Result<()> {
    named("probe_device", || {
        let options = TensorOptions {
            device,
            ..TensorOptions::default()
        };
        let _ones = Tensor::ones(&[1], options)?;
        if device.device_type == DLDeviceType::CUDA {
            let stream = current_cuda_stream(device.device_id)?;
            stream.synchronize(device.device_id)?;
        }
        Ok(())
    })
}

/// The product name of GPU 0.
pub fn cuda_device_name() -> Result<String> {
    cuda_device_name_idx(0)
}

/// The product name of a GPU.
pub fn cuda_device_name_idx(index: i32) -> Result<String> {
    named("cuda_device_name", || gpu(index)?.name().or_fail())
}

/// The major and minor compute capability of a GPU.
pub fn cuda_compute_capability(index: i32) -> Result<(i32, i32)> {
    named("cuda_compute_capability", || {
        let version = gpu(index)?.compute_capability().or_fail()?;
        Ok((version.major, version.minor))
    })
}

/// The percentage of NVML's last sample period in which GPU 0 ran a kernel.
pub fn cuda_utilization() -> Result<Option<u32>> {
    cuda_utilization_idx(0)
}

/// The percentage of NVML's last sample period in which a GPU ran a kernel. It is absent if there
/// is no driver or no NVML, or NVML has no figure, as for a MIG instance.
pub fn cuda_utilization_idx(index: i32) -> Result<Option<u32>> {
    named("cuda_utilization", || {
        gpu_if_any(index)?.map_or(Ok(None), |gpu| gpu.utilization().or_fail())
    })
}

/// Blocks until all work on a GPU has finished, and the foreign memory that waited for it has gone
/// back to its owners.
pub fn cuda_synchronize(index: i32) -> Result<()> {
    named("cuda_synchronize", || gpu(index)?.synchronize().or_fail())?;
    try_to_finish_on(Some(index));
    Ok(())
}

/// The device, pinned or managed memory that `address` lies in; the CPU if CUDA does not know it.
/// Nothing is read there.
pub fn cuda_locate(address: *const c_void) -> Result<Device> {
    let location = named("cuda_locate", || tensorx_cuda::locate(address).or_fail())?;
    // DLPack gives pinned and managed memory the index 0, whichever GPU it was allocated through.
    Ok(
        location.map_or(Device::CPU, |location| match location.kind {
            MemoryKind::Device => Device::cuda(location.device.index()),
            MemoryKind::Pinned => Device::new(DLDeviceType::CUDA_HOST, 0),
            MemoryKind::Managed => Device::new(DLDeviceType::CUDA_MANAGED, 0),
        }),
    )
}
