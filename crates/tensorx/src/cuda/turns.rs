//! Orders calls that share state on a GPU, without blocking the host.

use std::sync::Mutex;

use tensorx_cuda::Event;

use super::{CudaStream, FromDriver, gpu, is_captured};
use crate::guest::lock::hold;
use crate::{Device, Result};

/// Lets one thread at a time queue its work, behind the work of the turn before.
#[derive(Debug, Default)]
pub(crate) struct Turns(Mutex<Option<Event>>);

impl Turns {
    /// Runs `work`, which queues on the current stream of the GPU `device`.
    pub fn take<T>(&self, device: Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut last = hold(&self.0)?;
        // Whoever launches the graph orders it.
        if is_captured(device) {
            return work();
        }
        let gpu = gpu(device.device_id)?;
        let stream = CudaStream::current(device.device_id)?.real()?;
        if let Some(event) = &*last {
            gpu.wait_for(stream, event).or_fail()?;
        }
        let outcome = work();
        let recorded = gpu.record(stream).or_fail();
        let recorded = recorded.map(|event| *last = Some(event));
        outcome.and_then(|results| recorded.map(|()| results))
    }
}
