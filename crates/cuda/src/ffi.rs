//! The part of `cuda.h` that this crate uses.
//!
//! That header renames some functions with macros, so these are the exported names: without its
//! `_v2`, a function has an older signature or meaning.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub(crate) type CUresult = c_int;
pub(crate) type CUdevice = c_int;
pub(crate) type CUdeviceptr = usize;
pub(crate) type CUcontext = *mut c_void;
pub(crate) type CUstream = *mut c_void;
pub(crate) type CUevent = *mut c_void;

pub(crate) const SUCCESS: CUresult = 0;
pub(crate) const ERROR_OUT_OF_MEMORY: CUresult = 2;
pub(crate) const ERROR_NOT_INITIALIZED: CUresult = 3;
pub(crate) const ERROR_DEINITIALIZED: CUresult = 4;
pub(crate) const ERROR_STUB_LIBRARY: CUresult = 34;
pub(crate) const ERROR_NO_DEVICE: CUresult = 100;
pub(crate) const ERROR_NOT_READY: CUresult = 600;
pub(crate) const ERROR_STREAM_CAPTURE_IMPLICIT: CUresult = 906;
/// From `STREAM_CAPTURE_UNSUPPORTED` to `STREAM_CAPTURE_WRONG_THREAD`.
pub(crate) const CAPTURE_ERRORS: std::ops::RangeInclusive<CUresult> = 900..=908;
/// Those of which `cuda.h` says that the process must be started again, and an uncorrectable fault
/// of the memory (214). An illegal address is 700, and a kernel's failed assertion 710.
pub(crate) const STICKY_ERRORS: [CUresult; 14] = [
    214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
];

pub(crate) const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(crate) const DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(crate) const POINTER_ATTRIBUTE_MEMORY_TYPE: c_int = 2;
pub(crate) const POINTER_ATTRIBUTE_IS_MANAGED: c_int = 8;
pub(crate) const POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_int = 9;
pub(crate) const MEMORYTYPE_HOST: c_int = 1;
pub(crate) const STREAM_CAPTURE_STATUS_NONE: c_int = 0;
pub(crate) const STREAM_CAPTURE_MODE_RELAXED: c_int = 2;
pub(crate) const EVENT_BLOCKING_SYNC: c_uint = 1;
pub(crate) const EVENT_DISABLE_TIMING: c_uint = 2;

/// Declares a table of C functions that return a status, and `load`, which fills it.
macro_rules! function_table {
    ($table:ident { $($name:ident($($argument:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// # Safety
            ///
            /// `library` must give these names these signatures.
            pub(crate) unsafe fn load(
                library: &'static libloading::Library,
            ) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: the caller vouches for the types, and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}
pub(crate) use function_table;

// Even a driver that is too old for the rest has these, and they work before `cuInit`.
function_table!(Basics {
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(CUresult, *mut *const c_char);
    cuGetErrorString(CUresult, *mut *const c_char);
});

function_table!(Functions {
    cuInit(c_uint);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDeviceGetAttribute(*mut c_int, c_int, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxGetState(CUdevice, *mut c_uint, *mut c_int);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxSynchronize();
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuPointerGetAttributes(c_uint, *mut c_int, *mut *mut c_void, CUdeviceptr);
    cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamIsCapturing(CUstream, *mut c_int);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventRecord(CUevent, CUstream);
    cuEventQuery(CUevent);
    cuEventSynchronize(CUevent);
    cuEventDestroy_v2(CUevent);
});

// Drivers have this from CUDA 12.5 on.
function_table!(ContextEvents {
    cuCtxRecordEvent(CUcontext, CUevent);
});
