//! Tensors by name, from a file or from a program.

use std::ffi::{c_char, c_void};

use tensorx::{Result, Weights};

use crate::inputs::{self, non_null, string};
use crate::outputs::{Buffer, Handle, HandleOut};
use crate::safetensors::Strings;
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_tensor};

/// Tensors by name, in a fixed order: those of a file, or those of a program.
pub struct tx_weights {
    weights: Weights,
    names: Strings,
}

impl Handle<tx_weights> for Weights {
    fn into_handle(self) -> *mut tx_weights {
        Box::into_raw(Box::new(tx_weights {
            names: Strings::new(self.names()),
            weights: self,
        }))
    }
}

unsafe fn opened<'a>(weights: *const tx_weights) -> Result<&'a tx_weights> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { non_null(weights, "weights")?.as_ref() })
}

/// Opens whatever `tx_safetensors_open` does, a file from `torch.save`, or NumPy's `.npy` or `.npz`.
/// The contents tell which it is. It needs no libtorch, and a pickle never runs code.
///
/// A nested checkpoint gives its tensors, with their keys and positions joined by dots. A file that
/// is one tensor gives it the empty name. The tensors are read-only and, where the format allows it,
/// mapped: no other program may truncate or rewrite the file in place while one is in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_open(
    path: *const c_char,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_open", || unsafe {
        HandleOut::new(out, "out")?.put(Weights::open(inputs::path(path, "path")?)?)
    })
}

/// As `tx_weights_open`, from a file's contents, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_from_bytes(
    bytes: *const c_void,
    size: usize,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_from_bytes", || unsafe {
        HandleOut::new(out, "out")?.put(Weights::from_bytes(inputs::contents(bytes, size)?)?)
    })
}

/// Releases them; NULL is fine. Tensors that were taken from them stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_release(weights: *mut tx_weights) {
    if !weights.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(weights) });
    }
}

/// The names, in order. The strings live as long as `weights`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_names(
    weights: *const tx_weights,
    buffer: *mut *const c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_names", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        opened(weights)?.names.put(&out)
    })
}

/// A new handle on each tensor, in the same order as `tx_weights_names`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_tensors(
    weights: *const tx_weights,
    buffer: *mut *mut tx_tensor,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_tensors", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        out.put(opened(weights)?.weights.tensors().cloned().collect())
    })
}

/// A new handle on the tensor with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_get(
    weights: *const tx_weights,
    name: *const c_char,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_get", || unsafe {
        HandleOut::new(out, "out")?.put(opened(weights)?.weights.get(string(name, "name")?)?)
    })
}

/// A writable, row-major copy of a tensor on `device`, outside any graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_weights_copy(
    weights: *const tx_weights,
    name: *const c_char,
    device: tx_device,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("weights_copy", || unsafe {
        let out = HandleOut::new(out, "out")?;
        let name = string(name, "name")?;
        out.put(opened(weights)?.weights.copy(name, device.into())?)
    })
}
