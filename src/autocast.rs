//! Mixed precision, as a mode of the calling thread.

use crate::inputs::optional;
use crate::outputs::Out;
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_dtype};

/// Makes the calling thread's operators cast as PyTorch's autocast does, on every device of
/// `device`'s type. The dtype is `TX_FLOAT16` or `TX_BFLOAT16`, and NULL turns it off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_set_autocast(
    device: tx_device,
    dtype_or_null: *const tx_dtype,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("set_autocast", || unsafe {
        tensorx::set_autocast(device.into(), optional(dtype_or_null).map(Into::into))
    })
}

/// Whether the calling thread autocasts on devices of `device`'s type, and if so to which dtype.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_autocast_dtype(
    device: tx_device,
    enabled: *mut bool,
    dtype: *mut tx_dtype,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("autocast_dtype", || unsafe {
        let (enabled, dtype) = (Out::new(enabled, "enabled")?, Out::new(dtype, "dtype")?);
        let found = tensorx::autocast_dtype(device.into())?;
        enabled.put(found.is_some())?;
        dtype.put(found.map(tx_dtype::from).unwrap_or_default())
    })
}
