//! CUDA: devices, memory figures and streams.
//!
//! What the driver knows is asked of the driver, so it needs no libtorch. Operators, the caching
//! allocator and each thread's current device and stream are libtorch's.

mod capture;
mod devices;
mod figures;
mod order;
mod readiness;
mod record;
mod release;
mod settings;
mod snapshot;
mod stream;
mod turns;

pub(crate) use capture::{is_captured, watch_for_captures};
pub use devices::*;
pub use figures::*;
pub(crate) use readiness::{check_usable, diagnose, explain_failure};
pub use release::cuda_finish_releases;
pub(crate) use release::release_after_work;
pub use settings::*;
pub use stream::*;
pub(crate) use turns::Turns;

use crate::{ErrorKind, Result, TensorError};

/// Keeps the driver crate's error type out of this crate's public interface.
trait FromDriver<T> {
    fn or_fail(self) -> Result<T>;
}

impl<T> FromDriver<T> for tensorx_cuda::Result<T> {
    fn or_fail(self) -> Result<T> {
        use tensorx_cuda::Error::*;
        self.map_err(|error| {
            if matches!(error, Broken { .. }) {
                readiness::note_the_end();
            }
            let kind = match error {
                NoDriver { .. } | StubDriver | NoDevice => ErrorKind::NoDriver,
                DriverTooOld { .. } => ErrorKind::OldDriver,
                IndexOutOfRange { .. } => ErrorKind::Index,
                OutOfMemory { .. } => ErrorKind::OutOfMemory,
                Forked | ShutDown | Broken { .. } | Driver { .. } => ErrorKind::Device,
            };
            TensorError::new(kind, error)
        })
    }
}

/// The driver's device with this index, or why there is none.
fn gpu(index: i32) -> Result<tensorx_cuda::Device> {
    tensorx_cuda::Device::new(index).or_fail()
}
