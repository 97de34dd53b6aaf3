//! A handle's life, and what it tells.

use std::ffi::{c_char, c_void};

use tensorx::{Result, Tensor};

use crate::inputs::{borrow, take};
use crate::outputs::{HandleOut, Out, Text};
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_dtype, tx_tensor};

/// Puts one fact about `t` in `out`.
#[inline(always)]
unsafe fn tell<T, V: Into<T>>(
    name: &str,
    t: *const tx_tensor,
    out: *mut T,
    fact: impl FnOnce(&Tensor) -> Result<V>,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard(name, || unsafe {
        Out::new(out, "out")?.put(fact(&*borrow(t, "t")?)?)
    })
}

/// Releases a handle; NULL is fine. The memory is freed when no handle, view, export or graph uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_release(t: *mut tx_tensor) {
    // SAFETY: the header's pointer conventions.
    drop(unsafe { take(t) });
}

/// A second handle on the same tensor, to be released on its own. It may be the same pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_retain(t: *const tx_tensor, out: *mut *mut tx_tensor) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("retain", || unsafe {
        HandleOut::new(out, "out")?.put(Tensor::clone(&*borrow(t, "t")?))
    })
}

/// The number of handles that have not been released. Exports are not handles.
#[unsafe(no_mangle)]
pub extern "C" fn tx_live_tensor_count() -> usize {
    tensorx::live_tensor_count()
}

/// The number of dimensions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_ndim(t: *const tx_tensor, out: *mut usize) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("ndim", t, out, |t| Ok(t.ndim())) }
}

/// The extent of each dimension: an array that lives as long as the handle.
/// cbindgen:out-counted-by=tx_ndim
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_shape(t: *const tx_tensor, out: *mut *const i64) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("shape", t, out, |t| Ok(t.shape().as_ptr())) }
}

/// The step along each dimension, which may be zero or negative: an array that lives as long as
/// the handle.
/// cbindgen:out-counted-by=tx_ndim
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_strides(t: *const tx_tensor, out: *mut *const i64) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("strides", t, out, |t| Ok(t.strides().as_ptr())) }
}

/// The number of elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_numel(t: *const tx_tensor, out: *mut i64) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("numel", t, out, |t| Ok(t.numel())) }
}

/// The element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_dtype_of(t: *const tx_tensor, out: *mut tx_dtype) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("dtype_of", t, out, |t| Ok(t.dtype())) }
}

/// Where the memory is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_device_of(t: *const tx_tensor, out: *mut tx_device) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("device_of", t, out, |t| Ok(t.device())) }
}

/// The address of the first element, valid as long as the handle; it may be NULL if there is none.
/// Do not write through it if the tensor is read-only.
///
/// Fails where memory does not hold the values: for a sparse tensor, or one that libtorch negates
/// or conjugates lazily. Only `tx_call` makes those.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_data_ptr(t: *const tx_tensor, out: *mut *mut c_void) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("data_ptr", t, out, Tensor::data_ptr) }
}

/// Whether the memory must not be written. Every view and export of it is read-only too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_is_read_only(t: *const tx_tensor, out: *mut bool) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("is_read_only", t, out, |t| Ok(t.is_read_only())) }
}

/// Whether the elements lie in row-major order with no gaps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_is_contiguous(t: *const tx_tensor, out: *mut bool) -> tx_status {
    // SAFETY: the header's pointer conventions.
    unsafe { tell("is_contiguous", t, out, |t| Ok(t.is_contiguous())) }
}

/// The values as text, such as "tensor([1.0, 2.5], dtype=float32)". A long dimension shows only
/// its ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_string(
    t: *const tx_tensor,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_string", || unsafe {
        Text::new(buffer, capacity, count)?.put(&*borrow(t, "t")?)
    })
}
