//! The header's basic types.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;

use tensorx::dlpack::{DLDataTypeCode, DLDeviceType};
use tensorx::{DType, Device, ErrorKind, TensorError};

use crate::inputs::string;
use crate::outputs::{Out, Text};
use crate::status::{guard, tx_status};

/// The revision of the ABI that this header describes. Each release that adds to it raises this.
pub const TX_ABI_VERSION: u32 = 2;

/// The most dimensions that a tensor may have.
pub const TX_MAX_RANK: usize = 128;

// cbindgen can only copy a literal.
const _: () = assert!(TX_MAX_RANK == tensorx::dlpack::MAX_RANK);

/// `reduction`: one loss for each element.
pub const TX_REDUCTION_NONE: i64 = 0;
/// `reduction`: their mean.
pub const TX_REDUCTION_MEAN: i64 = 1;
/// `reduction`: their sum.
pub const TX_REDUCTION_SUM: i64 = 2;
/// `reduction`: their sum divided by the batch size; for `tx_kl_div_loss` only.
pub const TX_REDUCTION_BATCH_MEAN: i64 = 5;

/// A handle on a tensor.
pub struct tx_tensor;

/// An element type, with DLPack's layout and numbers, such as `TX_FLOAT32`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct tx_dtype {
    /// 0 int, 1 unsigned, 2 float, 4 bfloat, 5 complex, 6 bool, and DLPack's others.
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// 1, except for vector types.
    pub lanes: u16,
}

/// Where memory is, with DLPack's layout and numbers, such as `TX_CPU` or `TX_CUDA(0)`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct tx_device {
    /// 1 CPU, 2 CUDA, 3 pinned, 13 managed, and DLPack's others.
    pub device_type: i32,
    /// The index among the devices of that type.
    pub device_id: i32,
}

/// Frees what `context` stands for. It runs once, on any thread.
pub type tx_deleter = Option<unsafe extern "C" fn(context: *mut c_void)>;

impl From<tx_dtype> for DType {
    fn from(tx_dtype { code, bits, lanes }: tx_dtype) -> Self {
        Self {
            code: DLDataTypeCode(code),
            bits,
            lanes,
        }
    }
}

impl From<DType> for tx_dtype {
    fn from(DType { code, bits, lanes }: DType) -> Self {
        Self {
            code: code.0,
            bits,
            lanes,
        }
    }
}

impl From<tx_device> for Device {
    fn from(device: tx_device) -> Self {
        Self::new(DLDeviceType(device.device_type), device.device_id)
    }
}

impl From<Device> for tx_device {
    fn from(device: Device) -> Self {
        Self {
            device_type: device.device_type.0,
            device_id: device.device_id,
        }
    }
}

/// A caller's pointer that we have taken over. Dropping it runs its deleter.
pub(crate) struct Context {
    pointer: *mut c_void,
    deleter: tx_deleter,
}

// SAFETY: the header says that deleters and callbacks may run on any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// `deleter(pointer)` must be sound once.
    pub(crate) unsafe fn new(pointer: *mut c_void, deleter: tx_deleter) -> Self {
        Self { pointer, deleter }
    }

    pub(crate) fn pointer(&self) -> *mut c_void {
        self.pointer
    }

    pub(crate) fn has_deleter(&self, deleter: tx_deleter) -> bool {
        self.deleter.map(|own| own as usize) == deleter.map(|other| other as usize)
    }

    pub(crate) fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).pointer
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(deleter) = self.deleter {
            // SAFETY: the contract of `new`.
            unsafe { deleter(self.pointer) }
        }
    }
}

/// The library's `TX_ABI_VERSION`. It has every function of a header with that number or a lower one.
#[unsafe(no_mangle)]
pub extern "C" fn tx_abi_version() -> u32 {
    TX_ABI_VERSION
}

/// The dtype with PyTorch's name `name`, such as "float32".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_dtype_from_name(name: *const c_char, out: *mut tx_dtype) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("dtype_from_name", || unsafe {
        let dtype = string(name, "name")?.parse::<DType>();
        Out::new(out, "out")?.put(dtype.map_err(|error| TensorError::new(ErrorKind::DType, error))?)
    })
}

/// The name of a dtype.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_dtype_name(
    dtype: tx_dtype,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("dtype_name", || unsafe {
        Text::new(buffer, capacity, count)?.put(DType::from(dtype))
    })
}

/// The device with PyTorch's name `name`, such as "cpu" or "cuda:0".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_device_from_name(
    name: *const c_char,
    out: *mut tx_device,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("device_from_name", || unsafe {
        let device = string(name, "name")?.parse::<Device>();
        Out::new(out, "out")?
            .put(device.map_err(|error| TensorError::new(ErrorKind::InvalidArgument, error))?)
    })
}

/// The name of a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_device_name(
    device: tx_device,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("device_name", || unsafe {
        Text::new(buffer, capacity, count)?.put(Device::from(device))
    })
}
