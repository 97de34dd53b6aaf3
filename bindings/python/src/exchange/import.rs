//! `from_dlpack`.

use std::cell::Cell;

use pyo3::exceptions::PyAttributeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tensorx_dlpack::python::{Received, Request, copy_required, device_of, receive_knowing};
use tensorx_dlpack::{DLDevice, FLAG_IS_COPIED, FLAG_READ_ONLY, ManagedBox};

use super::export::{Export, is_our_legacy, is_ours};
use super::streams::{self, Stream};
use super::{buffer, dlpack_device};
use crate::argument::{At, Object};
use crate::status::check;
use crate::tensor::Tensor;
use crate::{cuda, ffi, output};

/// A tensor on the memory of `x`: anything with `__dlpack__`, a DLPack capsule, a CUDA array or
/// a buffer.
///
/// It is read-only if `x` is, or if its library is from before DLPack 1.0 and cannot say.
/// `copy=True` gives a writable copy, and `copy=False` forbids the one that `device` may need.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
pub fn from_dlpack(
    x: &Object<'_>,
    device: Option<&Object<'_>>,
    copy: Option<bool>,
) -> PyResult<Tensor> {
    if device.is_some() || copy.is_some() || x.is_exact_instance_of::<Tensor>() {
        return from_dlpack_with(x, device, copy);
    }
    match take(x, None, None) {
        Ok((tensor, _)) => Ok(tensor),
        Err(error) => take_otherwise(x, None, error).map(|taken| taken.0),
    }
}

#[inline(never)]
fn from_dlpack_with(
    x: &Object<'_>,
    device: Option<&Object<'_>>,
    copy: Option<bool>,
) -> PyResult<Tensor> {
    let py = x.py();
    let device = device.map(|device| At("from_dlpack", "device").device(device));
    let device = device.transpose()?.map(dlpack_device);
    if let Ok(tensor) = x.cast_exact::<Tensor>() {
        return reimport(py, tensor.get(), device, copy);
    }
    let (tensor, is_copy) = match take(x, device, copy) {
        Ok(taken) => taken,
        Err(error) => take_otherwise(x, copy, error)?,
    };
    let copy = copy.filter(|_| !is_copy);
    if copy != Some(true) && device.is_none_or(|device| device == dlpack_device(tensor.device())) {
        return Ok(tensor);
    }
    reimport(py, &tensor, device, copy)
}

/// What the producer gives, and whether that is a copy which is ours to write.
#[inline(always)]
fn take(x: &Object<'_>, device: Option<DLDevice>, copy: Option<bool>) -> PyResult<(Tensor, bool)> {
    let dl_device = device.filter(|device| producer_moves(x, *device, copy));
    let request = Request {
        stream: None,
        dl_device,
        copy,
    };
    let stream = Cell::new(None);
    let stream_of = |device| {
        stream.set(streams::for_import(x.py(), device));
        stream.get()
    };
    let received = receive_knowing(x, request, &stream_of, is_plain)?;
    let flags = received.flags();
    // A capsule's copy was made before anyone forbade it.
    if copy == Some(false) && flags & FLAG_IS_COPIED != 0 && !x.is_exact_instance_of::<PyCapsule>()
    {
        return Err(copy_required(
            x.py(),
            "from_dlpack: the producer can only give a copy",
        ));
    }
    let is_copy = copy == Some(true) && flags & (FLAG_IS_COPIED | FLAG_READ_ONLY) == FLAG_IS_COPIED;
    Ok((adopt(x.py(), received, stream.get())?, is_copy))
}

#[inline]
fn is_plain(managed: &ManagedBox) -> bool {
    let mut known = false;
    // SAFETY: a live struct, and a place for the answer.
    unsafe { ffi::tx_is_plain_torch_dlpack(managed.as_ptr(), &mut known) };
    known
}

/// Whether to ask the producer for `device`. Few can move host memory, and they differ in how they
/// refuse a move that may not copy, so the library does both.
fn producer_moves(x: &Object<'_>, device: DLDevice, copy: Option<bool>) -> bool {
    match device_of(x) {
        Ok(source) if source == device => true,
        Ok(source) => !source.is_host_accessible() && copy != Some(false),
        Err(_) => true,
    }
}

/// The older protocols, for an object that has no `__dlpack__`.
#[cold]
fn take_otherwise(x: &Object<'_>, copy: Option<bool>, error: PyErr) -> PyResult<(Tensor, bool)> {
    let py = x.py();
    if !error.is_instance_of::<PyAttributeError>(py) || x.hasattr(intern!(py, "__dlpack__"))? {
        return Err(error);
    }
    if x.hasattr(intern!(py, "__cuda_array_interface__"))? {
        return Ok((cuda::from_array_interface(x)?, false));
    }
    if buffer::is_offered_by(x) {
        return Ok((buffer::from_buffer(x, copy)?, copy == Some(true)));
    }
    Err(PyAttributeError::new_err(format!(
        "from_dlpack: {} has no __dlpack__ and is not a buffer; tensorx.tensor copies numbers and lists",
        x.get_type().fully_qualified_name()?
    )))
}

/// A tensor on a struct whose memory is ready on `stream`.
#[inline(always)]
pub fn adopt(py: Python<'_>, received: Received, stream: Stream) -> PyResult<Tensor> {
    let managed = match received {
        // The library unwraps its own exports, but only if it sees them.
        Received::Versioned(managed) if is_ours(&managed) => managed,
        Received::Legacy(managed) if is_our_legacy(&managed) => {
            // SAFETY: `out` is a place for a handle, and `writable` is a live one.
            return unsafe {
                let writable =
                    output::tensor(|out| check(py, streams::import_legacy(managed, stream, out)))?;
                output::tensor(|out| check(py, ffi::tx_to_read_only(writable.as_ptr(), out)))
            };
        }
        foreign => foreign.into_guarded()?,
    };
    // SAFETY: `out` is a place for a handle.
    output::tensor(|out| check(py, unsafe { streams::import(managed, stream, out) }))
}

/// Passes a tensor through an export, which holds the rules for moving and copying.
pub fn reimport(
    py: Python<'_>,
    tensor: &Tensor,
    device: Option<DLDevice>,
    copy: Option<bool>,
) -> PyResult<Tensor> {
    let stream = streams::NO_WAIT;
    let managed = Export {
        stream,
        device,
        copy,
    }
    .versioned(py, tensor)?;
    adopt(py, Received::Versioned(managed), stream)
}
