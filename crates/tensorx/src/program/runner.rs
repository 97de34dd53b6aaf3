//! Holds libtorch's runner of a compiled model, and orders its runs and its release on a GPU.

use std::mem::ManuallyDrop;

use crate::backend::Object;
use crate::cuda::{self, Turns};
use crate::guest::gate;
use crate::{Device, ErrorKind, Result, TensorError};

#[derive(Debug)]
pub(super) struct Runner {
    object: ManuallyDrop<Object>,
    device: Device,
    /// On a GPU the runner neither locks nor waits, and runs share the model's buffers.
    turns: Turns,
}

impl Runner {
    pub fn new(object: Object, device: Device) -> Self {
        Self {
            object: ManuallyDrop::new(object),
            device,
            turns: Turns::default(),
        }
    }

    pub fn run<T>(&self, run: impl FnOnce(&Object) -> Result<T>) -> Result<T> {
        if self.device == Device::CPU {
            return run(&self.object);
        }
        let outcome = self.turns.take(self.device, || run(&self.object));
        outcome.map_err(blame_the_gpu)
    }
}

/// The compiled code of some versions prints why it failed, and tells libtorch only that it did.
pub(super) fn blame_the_gpu(error: TensorError) -> TensorError {
    if error.kind() != ErrorKind::InvalidArgument || !error.cause_text().contains("API call failed")
    {
        return error;
    }
    let cause = "the compiled code failed on the GPU, and has printed why";
    cuda::explain_failure(TensorError::new(ErrorKind::Device, cause))
}

impl Drop for Runner {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let object = unsafe { ManuallyDrop::take(&mut self.object) };
        if self.device != Device::CPU {
            let (index, object) = (self.device.device_id, Some(object));
            cuda::release_after_work(index, 0, Retired { object, index });
        }
    }
}

/// A runner whose work has ended.
struct Retired {
    object: Option<Object>,
    index: i32,
}

impl Drop for Retired {
    /// Some versions end the process if they cannot free their weights, so the runner is left
    /// behind once CUDA has failed or shut down.
    fn drop(&mut self) {
        let (object, inside) = (self.object.take(), gate::enter());
        let health = tensorx_cuda::Device::new(self.index).and_then(|gpu| gpu.check_health());
        if inside.is_ok() && health.err().is_none_or(|error| error.is_passing()) {
            drop(object);
        } else {
            std::mem::forget(object);
        }
    }
}
