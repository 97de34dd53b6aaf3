//! Runs a user's kernel.

use std::cell::Cell;

use super::Defined;
use super::definition::KernelFn;
use crate::dlpack::DLDeviceType;
use crate::error::fail;
use crate::guest::catching;
use crate::{CudaStream, Device, Result, Scalar, Tensor, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Forward,
    Backward,
}

/// What a kernel is given, by position: the schema's arguments, and then the other tensors.
#[derive(Clone, Copy, Debug)]
pub struct KernelArgs<'a>(&'a [Value]);

impl<'a> KernelArgs<'a> {
    /// All of them.
    pub fn values(self) -> &'a [Value] {
        self.0
    }

    fn pick<T>(
        self,
        at: usize,
        kind: &str,
        pick: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T> {
        match self.0.get(at).map(pick) {
            Some(Some(picked)) => Ok(picked),
            Some(None) => fail!(DType, "the kernel's value {at} is not {kind}"),
            None => fail!(
                Index,
                "the kernel has no value {at} among its {}",
                self.0.len()
            ),
        }
    }

    /// The tensor at this position.
    pub fn tensor(self, position: usize) -> Result<&'a Tensor> {
        self.pick(position, "a tensor", |value| match value {
            Value::Tensor(tensor) => Some(tensor),
            _ => None,
        })
    }

    /// The real number at this position. A complex one is among the [`values`](Self::values).
    pub fn float(self, position: usize) -> Result<f64> {
        self.pick(position, "a real number", |value| {
            match value.as_scalar()? {
                Scalar::Complex(_, imag) if imag != 0.0 => None,
                real => Some(real.to_f64()),
            }
        })
    }

    /// The integer at this position.
    pub fn int(self, position: usize) -> Result<i64> {
        self.pick(position, "an integer", |value| value.as_scalar()?.to_i64())
    }

    /// The bool at this position.
    pub fn flag(self, position: usize) -> Result<bool> {
        (self.pick(position, "a bool", Value::as_scalar)).map(Scalar::is_nonzero)
    }

    /// The string at this position.
    pub fn text(self, position: usize) -> Result<&'a str> {
        self.pick(position, "a string", Value::as_str)
    }
}

thread_local! {
    static STREAM: Cell<CudaStream> = const { Cell::new(CudaStream::LEGACY) };
}

/// The stream on which the CUDA kernel that is running on this thread must queue its work: the
/// current one of tensorx and PyTorch, or XLA's. Elsewhere it is the legacy default stream.
pub fn kernel_stream() -> CudaStream {
    STREAM.get()
}

impl Defined {
    pub(super) fn kernel_for(&self, pass: Pass, device: Device) -> Result<&KernelFn> {
        let (kernels, noun) = match pass {
            Pass::Forward => (&self.given.forward, "kernel"),
            Pass::Backward => (&self.given.backward, "backward kernel"),
        };
        let kernel = match device.device_type {
            DLDeviceType::CPU => kernels.cpu.as_ref(),
            DLDeviceType::CUDA => kernels.cuda.as_ref(),
            _ => None,
        };
        match kernel {
            Some(kernel) => Ok(kernel),
            None => fail!(
                Unsupported,
                "it has no {noun} for the device {device}; define one, or move the tensors"
            ),
        }
    }

    /// Runs a pass on the `values` that its kernel takes, which have been checked.
    pub(super) fn run(
        &self,
        pass: Pass,
        device: Device,
        stream: CudaStream,
        values: &[Value],
    ) -> Result<()> {
        let kernel = self.kernel_for(pass, device)?;
        let outer = STREAM.replace(stream);
        let outcome = catching("it", || kernel(KernelArgs(values)));
        STREAM.set(outer);
        outcome
    }
}
