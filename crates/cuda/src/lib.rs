//! The CUDA driver and NVML, loaded at run time. Building needs no CUDA toolkit.
//!
//! Any thread may call anything. Work happens in a device's primary context, the one that the CUDA
//! runtime and libtorch use, and the calling thread's current context is left as it was.
//!
//! Everything but [`driver_version`] initializes the driver. A child forked after that cannot use
//! CUDA, and gets [`Error::Forked`].
//!
//! ```
//! for index in 0..tensorx_cuda::device_count() {
//!     let device = tensorx_cuda::Device::new(index)?;
//!     println!("{}: {} bytes", device.name()?, device.total_memory()?);
//! }
//! # Ok::<(), tensorx_cuda::Error>(())
//! ```

mod capture;
mod context;
mod copy;
mod device;
mod driver;
mod error;
mod event;
mod ffi;
mod nvml;
mod pointer;
mod stream;

pub use capture::RelaxedCapture;
pub use device::{Device, MemoryInfo, Uuid, device_count};
pub use driver::{Version, driver_version};
pub use error::{Error, Result};
pub use event::Event;
pub use pointer::{Location, MemoryKind, locate};
pub use stream::Stream;
