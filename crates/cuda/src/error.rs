//! Why CUDA could not be used.

use crate::{Version, ffi};

/// The result of a call to the driver.
pub type Result<T> = std::result::Result<T, Error>;

/// Why CUDA could not be used. The caller adds the name of its own operation to the message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// `libcuda.so.1` could not be loaded.
    #[error("no CUDA driver ({reason}); install NVIDIA's driver, or use the CPU")]
    NoDriver {
        /// What the system's loader said.
        reason: String,
    },
    /// `libcuda.so.1` is the toolkit's stand-in for linking.
    #[error(
        "libcuda.so.1 is the CUDA toolkit's stub, not a driver; \
         take its `stubs` folder off the library path"
    )]
    StubDriver,
    /// The driver is older than [`Version::MINIMUM`].
    #[error(
        "the driver supports CUDA {found}, and {} or later is needed; update NVIDIA's driver",
        Version::MINIMUM
    )]
    DriverTooOld {
        /// The newest CUDA version that the driver supports.
        found: Version,
    },
    /// The driver sees no device.
    #[error("the CUDA driver sees no device; check `nvidia-smi` and CUDA_VISIBLE_DEVICES")]
    NoDevice,
    /// No device has this index.
    #[error("there is no CUDA device {index}; use an index from 0 to {}", count - 1)]
    IndexOutOfRange {
        /// The index that was asked for.
        index: i32,
        /// How many devices there are.
        count: i32,
    },
    /// The driver could not allocate what it needed, such as a device's context.
    #[error("CUDA ran out of memory in {call}; free memory on the device and try again")]
    OutOfMemory {
        /// The driver function that failed.
        call: &'static str,
    },
    /// This process was forked from one that had initialized CUDA.
    #[error(
        "CUDA cannot be used in a child forked after it was initialized; \
         fork earlier, or spawn a new process"
    )]
    Forked,
    /// The process is exiting, and the driver is already gone.
    #[error("the CUDA driver has shut down, as the process is exiting")]
    ShutDown,
    /// A kernel has failed in a way that ends all work in its context, now and later.
    #[error(
        "a kernel has failed ({description}), perhaps an earlier one, and CUDA cannot be used again \
         in this process; start it anew, with CUDA_LAUNCH_BLOCKING=1 to find the kernel"
    )]
    Broken {
        /// The driver's description of the failure.
        description: String,
    },
    /// Any other `CUresult`.
    #[error("{call} failed with {name} ({code}): {description}")]
    Driver {
        /// The driver function that failed.
        call: &'static str,
        /// The `CUresult`.
        code: i32,
        /// Its name, such as `CUDA_ERROR_INVALID_HANDLE`.
        name: String,
        /// The driver's description of it.
        description: String,
    },
}

impl Error {
    /// Whether the call may succeed later: a graph capture or a lack of memory stood in its way.
    /// After any other failure to wait for a context, no work runs in it any more.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Driver { code, .. } => ffi::CAPTURE_ERRORS.contains(code),
            other => matches!(other, Self::OutOfMemory { .. }),
        }
    }
}
