//! Mixed precision, as a mode of the calling thread.

use std::marker::PhantomData;

use tensorx_dlpack::DLDeviceType;

use crate::composed::op;
use crate::error::fail;
use crate::{DType, Device, Result, Value};

fn is_cuda(device: Device) -> Result<bool> {
    match device.device_type {
        DLDeviceType::CPU => Ok(false),
        DLDeviceType::CUDA => Ok(true),
        _ => fail!(
            Unsupported,
            "autocast is for the CPU and CUDA, not {device}"
        ),
    }
}

/// Sets the dtype, and gives the one before.
fn exchange(is_cuda: bool, dtype: Option<DType>) -> Result<Option<DType>> {
    Ok(match op!("tensorx::set_autocast", is_cuda, dtype)? {
        Value::DType(before) => Some(before),
        _ => None,
    })
}

fn current(is_cuda: bool) -> Result<Option<DType>> {
    let dtype = exchange(is_cuda, None)?;
    exchange(is_cuda, dtype).map(|_| dtype)
}

fn checked_exchange(device: Device, dtype: Option<DType>) -> Result<(bool, Option<DType>)> {
    if let Some(dtype) = dtype.filter(|dtype| !matches!(*dtype, DType::F16 | DType::BF16)) {
        fail!(DType, "autocast is to float16 or bfloat16, not {dtype}");
    }
    let is_cuda = is_cuda(device)?;
    Ok((is_cuda, exchange(is_cuda, dtype)?))
}

/// Makes this thread's operators cast as PyTorch's autocast does, on every device of `device`'s
/// type. `dtype` is float16 or bfloat16, and `None` turns it off.
pub fn set_autocast(device: Device, dtype: Option<DType>) -> Result<()> {
    let outcome = checked_exchange(device, dtype).map(drop);
    outcome.map_err(|error| error.within("set_autocast"))
}

/// The dtype that this thread's operators cast to on devices of `device`'s type, if they do.
pub fn autocast_dtype(device: Device) -> Result<Option<DType>> {
    let dtype = is_cuda(device).and_then(current);
    dtype.map_err(|error| error.within("autocast_dtype"))
}

/// [`set_autocast`] until it is dropped.
#[must_use = "the mode before comes back when this is dropped"]
#[derive(Debug)]
pub struct Autocast {
    is_cuda: bool,
    before: Option<DType>,
    on_this_thread: PhantomData<*const ()>,
}

impl Autocast {
    /// Turns autocast on for devices of `device`'s type, or off if there is no `dtype`.
    pub fn new(device: Device, dtype: impl Into<Option<DType>>) -> Result<Self> {
        let exchanged = checked_exchange(device, dtype.into());
        exchanged
            .map(Self::restoring)
            .map_err(|error| error.within("autocast"))
    }

    fn restoring((is_cuda, before): (bool, Option<DType>)) -> Self {
        Self {
            is_cuda,
            before,
            on_this_thread: PhantomData,
        }
    }
}

impl Drop for Autocast {
    fn drop(&mut self) {
        // The backend is loaded, so this cannot fail.
        let _ = exchange(self.is_cuda, self.before);
    }
}

/// The thread's settings that decide how its operators run, saved so that they can be restored
/// later or on another thread.
#[derive(Clone, Copy)]
pub(crate) struct Modes {
    records: bool,
    /// For the CPU, then for CUDA.
    autocast: [Option<DType>; 2],
}

/// Holds the thread in some [`Modes`] until it is dropped.
#[must_use]
pub(crate) struct InModes {
    _autocast: [Autocast; 2],
    recorded: bool,
}

impl Modes {
    /// The modes under which tensorx does its own arithmetic on parameters and gradients.
    pub const PLAIN: Self = Self {
        records: false,
        autocast: [None; 2],
    };

    /// This thread's autocast, with recording on.
    pub fn recording() -> Result<Self> {
        Ok(Self {
            records: true,
            autocast: [current(false)?, current(true)?],
        })
    }

    pub fn enter(self) -> Result<InModes> {
        let cast = |is_cuda: bool| {
            let before = exchange(is_cuda, self.autocast[usize::from(is_cuda)])?;
            Result::Ok(Autocast::restoring((is_cuda, before)))
        };
        Ok(InModes {
            _autocast: [cast(false)?, cast(true)?],
            recorded: crate::autograd::swap_grad_enabled(self.records)?,
        })
    }
}

impl Drop for InModes {
    fn drop(&mut self) {
        // The backend is loaded, so this cannot fail.
        let _ = crate::set_grad_enabled(self.recorded);
    }
}
