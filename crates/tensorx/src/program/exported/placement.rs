//! Where a model's tensors go when it is loaded onto another device than it was exported on.

use tensorx_dlpack::DLDeviceType;

use super::control::Mode;
use super::schema::Graph;
use crate::{DType, Device};

/// What was on the exported device moves. What a model for a GPU kept on the CPU stays there.
#[derive(Clone, Debug)]
pub(super) struct Placement {
    /// PyTorch's name for the type of the exported device.
    exported: String,
    pub target: Device,
}

impl Placement {
    pub fn new(graph: &Graph, target: Device) -> Self {
        let kinds = graph.tensor_values.values().map(|meta| &*meta.device.kind);
        // Models also use the meta device, which has no memory, to work out shapes.
        let accelerator = kinds.filter(|kind| !matches!(*kind, "cpu" | "meta")).min();
        Self {
            exported: accelerator.unwrap_or("cpu").to_owned(),
            target,
        }
    }

    /// The device for what was on one of type `kind`.
    pub fn device(&self, kind: &str) -> Device {
        if kind == "cpu" && self.exported != "cpu" {
            Device::CPU
        } else {
            self.target
        }
    }

    /// The mode for a region of autocast on devices of type `kind`.
    pub fn autocast(&self, kind: &str, dtype: Option<DType>, is_on: bool) -> Mode {
        let is_cuda = self.target.device_type == DLDeviceType::CUDA;
        let usual = if kind == "cpu" {
            DType::BF16
        } else {
            DType::F16
        };
        let dtype = is_on.then(|| dtype.unwrap_or(usual));
        match kind {
            _ if kind == self.exported => Mode::Autocast { is_cuda, dtype },
            "cpu" if is_cuda => Mode::Autocast {
                is_cuda: false,
                dtype,
            },
            // The region had no effect on the device that the model was exported on, so it must
            // have none on the new device.
            _ => Mode::Unchanged,
        }
    }
}
