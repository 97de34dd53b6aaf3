//! Where elements are, and copies of them.

use tensorx_backend_abi::Form;
use tensorx_dlpack::DLDeviceType;

use super::op;
use crate::error::{fail, invalid};
use crate::{
    Arg, DType, Device, Layout, MemoryFormat, Result, Scalar, Tensor, TensorOptions, cuda,
};

pub fn zeros(shape: &[i64], opts: TensorOptions) -> Result<Tensor> {
    if opts.device == Device::CPU {
        return Tensor::host_zeros(shape, opts.dtype);
    }
    op!("aten::zeros", shape, opts.dtype, Arg::Default, opts.device)
}

pub fn zeros_full(
    shape: &[i64],
    dtype: DType,
    layout: Option<Layout>,
    device: Device,
    pin_memory: bool,
) -> Result<Tensor> {
    if layout.is_none_or(|layout| layout == Layout::Strided) && !pin_memory {
        return zeros(shape, TensorOptions { dtype, device });
    }
    op!("aten::zeros", shape, dtype, layout, device, pin_memory)
}

pub fn to(
    t: &Tensor,
    device: Option<Device>,
    dtype: Option<DType>,
    non_blocking: bool,
    copy: bool,
    memory_format: Option<MemoryFormat>,
) -> Result<Tensor> {
    let dtype = dtype.unwrap_or(t.dtype());
    match device {
        Some(device) if non_blocking => op!(
            "aten::to.device",
            t,
            device,
            dtype,
            true,
            copy,
            memory_format
        ),
        Some(device) if device != t.device() => to(
            &to_device(t, device)?,
            None,
            Some(dtype),
            false,
            false,
            memory_format,
        ),
        _ => op!(
            "aten::to.dtype",
            t,
            dtype,
            non_blocking,
            copy,
            memory_format
        ),
    }
}

pub fn item(t: &Tensor) -> Result<Scalar> {
    t.only_element()
}

pub fn to_device(t: &Tensor, device: Device) -> Result<Tensor> {
    device.validate().map_err(invalid)?;
    if t.device() == device {
        Ok(t.clone())
    } else if device == Device::CPU && t.device().is_host_accessible() {
        copy(t)
    } else if device == Device::CPU && t.is_for_the_driver() {
        contiguous(&t.fetch()?)
    } else {
        op!("aten::to.device", t, device, t.dtype())
    }
}

pub fn to_device_of(t: &Tensor, other: &Tensor) -> Result<Tensor> {
    let on_host = other.device().is_host_accessible() && t.device() != other.device();
    to_device(t, if on_host { Device::CPU } else { other.device() })
}

pub fn copy(t: &Tensor) -> Result<Tensor> {
    if !t.has_native() && t.device().is_host_accessible() {
        t.copy_without_libtorch()
    } else if t.node().form == Form::Opaque {
        op!("aten::clone", t)
    } else {
        op!("aten::clone", t, MemoryFormat::Contiguous)
    }
}

pub fn contiguous(t: &Tensor) -> Result<Tensor> {
    if t.is_contiguous() {
        Ok(t.clone())
    } else {
        copy(t)
    }
}

pub fn pin_memory(t: &Tensor) -> Result<Tensor> {
    if t.device().device_type == DLDeviceType::CPU {
        cuda::check_usable(0)?;
    }
    if is_pinned(t)? {
        Ok(t.clone())
    } else if t.device().is_host_accessible() {
        op!("aten::pin_memory", t)
    } else {
        fail!(
            Device,
            "the tensor is on {}, and only host memory can be pinned; move it to the CPU first",
            t.device()
        )
    }
}

pub fn is_pinned(t: &Tensor) -> Result<bool> {
    match t.device().device_type {
        DLDeviceType::CUDA_HOST | DLDeviceType::ROCM_HOST => Ok(true),
        DLDeviceType::CPU => op!("aten::is_pinned", t),
        _ => Ok(false),
    }
}
