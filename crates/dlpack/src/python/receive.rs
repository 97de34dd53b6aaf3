//! Gets an owned struct from any Python producer, by the quickest route that is right.

use std::ptr::{NonNull, null_mut};

use pyo3::exceptions::{PyAttributeError, PyBufferError, PyException, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::call::{call_dlpack, call_method};
use super::producer::Producer;
use super::stream::{NO_WAIT, default_stream, number_of};
use super::{Received, device_of, take_capsule, torch};
use crate::{DLDevice, DLPackExchangeAPI, FLAG_IS_COPIED, ManagedBox};

/// What a consumer asks of a producer: the arguments of `__dlpack__`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// The stream that will use the tensor, numbered as in `__dlpack__`. `None` is the device's
    /// default stream, which is named to the producer all the same, since PyTorch would not wait
    /// otherwise. Ignored for a device with no streams.
    pub stream: Option<isize>,
    /// The device to deliver on, or `None` for where the tensor is.
    pub dl_device: Option<DLDevice>,
    /// Whether the producer must copy, must not, or (`None`) may.
    pub copy: Option<bool>,
}

/// Takes a tensor from a bare capsule, an exchange table or `__dlpack__`.
///
/// A PyTorch tensor that requires grad is a `BufferError`. So is one that is lazily negated,
/// conjugated or zeroed, unless a copy is asked for. An object with no `__dlpack__` is an
/// `AttributeError`.
///
/// Bare capsules and old producers cannot honour `dl_device` and `copy`, and some new ones do not.
/// Compare the result's device, and copy it yourself unless it has
/// [`FLAG_IS_COPIED`].
#[inline]
pub fn receive(object: &Bound<'_, PyAny>, request: Request) -> PyResult<Received> {
    receive_with(object, request, &|_| None)
}

/// Picks the stream for a device that has streams; `None` is the default one.
type StreamOf<'a> = &'a dyn Fn(DLDevice) -> Option<isize>;

/// As [`receive`], for a consumer whose stream depends on the device. Unless `request` has a
/// stream, `stream_of` is asked once the tensor is known to arrive on a device with streams.
#[inline(always)]
pub fn receive_with(
    object: &Bound<'_, PyAny>,
    request: Request,
    stream_of: &dyn Fn(DLDevice) -> Option<isize>,
) -> PyResult<Received> {
    receive_knowing(object, request, stream_of, |_| false)
}

/// As [`receive_with`]. PyTorch is asked nothing about an export for which `is_plain` is true.
#[inline(always)]
pub fn receive_knowing(
    object: &Bound<'_, PyAny>,
    request: Request,
    stream_of: &dyn Fn(DLDevice) -> Option<isize>,
    is_plain: impl FnOnce(&ManagedBox) -> bool,
) -> PyResult<Received> {
    let stream_of = &|device| request.stream.or_else(|| stream_of(device));
    if let Ok(capsule) = object.cast_exact::<PyCapsule>() {
        return take_capsule(capsule);
    }
    let producer = Producer::of(object)?;
    if let Some(table) = producer.table
        && request.copy != Some(true)
        && let Some(managed) = through_table(object, producer, table, request, stream_of, is_plain)?
    {
        return Ok(Received::Versioned(managed));
    }
    if producer.is_torch {
        torch::refuse_gradient(object)?;
        if request.copy == Some(true) {
            return copy_of_torch(object, producer, request, stream_of);
        }
        torch::refuse_lazy(object, None)?;
    }
    through_method(object, producer, request, stream_of)
}

/// `clone` resolves a lazy tensor, and unlike PyTorch's own copy it can be flagged as one.
fn copy_of_torch(
    object: &Bound<'_, PyAny>,
    producer: Producer,
    request: Request,
    stream_of: StreamOf<'_>,
) -> PyResult<Received> {
    let copy = call_method(object, intern!(object.py(), "clone"))?;
    let request = Request {
        copy: None,
        ..request
    };
    let received = through_method(&copy, producer, request, stream_of)?;
    if let Received::Versioned(managed) = &received
        && managed.tensor().is_ok()
        && !copy.is(object)
    {
        // SAFETY: the struct is ours alone, and of our major version.
        unsafe { (*managed.as_ptr()).flags |= FLAG_IS_COPIED };
    }
    Ok(received)
}

/// `None` leaves it to `__dlpack__`, which can move a tensor and order streams.
#[inline(always)]
fn through_table(
    object: &Bound<'_, PyAny>,
    producer: Producer,
    table: &DLPackExchangeAPI,
    request: Request,
    stream_of: StreamOf<'_>,
    is_plain: impl FnOnce(&ManagedBox) -> bool,
) -> PyResult<Option<ManagedBox>> {
    let Some(export) = table.managed_tensor_from_py_object_no_sync else {
        return Ok(None);
    };
    let mut raw = null_mut();
    // SAFETY: the object is of the type that published the table, and the thread is attached.
    let status = unsafe { export(object.as_ptr().cast(), &mut raw) };
    let Some(raw) = NonNull::new(raw).filter(|_| status == 0) else {
        return table_failed(object).map(|()| None);
    };
    // SAFETY: the table gave us the struct, on the standard's terms.
    let managed = unsafe { ManagedBox::from_raw(raw) };
    let tensor = managed.check();
    if producer.is_torch && !is_plain(&managed) {
        torch::refuse_gradient(object)?;
        torch::refuse_lazy(object, tensor.as_ref().ok())?;
    }
    let device = tensor?.device;
    let usable = request.dl_device.is_none_or(|wanted| wanted == device)
        && is_ordered(object.py(), table, device, stream_of)?;
    Ok(usable.then_some(managed))
}

/// Drops the table's error if `__dlpack__` can be tried, which explains a refusal better: for a
/// sparse tensor, PyTorch's table gives a `RuntimeError` with a C++ backtrace.
#[cold]
fn table_failed(object: &Bound<'_, PyAny>) -> PyResult<()> {
    let py = object.py();
    let error = PyErr::take(py)
        .unwrap_or_else(|| PyBufferError::new_err("the producer's exchange table gave no tensor"));
    if error.is_instance_of::<PyException>(py) && object.hasattr(intern!(py, "__dlpack__"))? {
        Ok(())
    } else {
        Err(error)
    }
}

/// A table never waits, so its export is ready only on the stream where the producer is working.
#[inline]
fn is_ordered(
    py: Python<'_>,
    table: &DLPackExchangeAPI,
    device: DLDevice,
    stream_of: StreamOf<'_>,
) -> PyResult<bool> {
    let Some(default) = default_stream(device) else {
        return Ok(true);
    };
    let stream = stream_of(device).unwrap_or(default);
    if stream == NO_WAIT {
        return Ok(true);
    }
    let Some(current_work_stream) = table.current_work_stream else {
        return Ok(false);
    };
    let mut current = null_mut();
    // SAFETY: the thread is attached, and `current` is writable.
    if unsafe { current_work_stream(device.device_type, device.device_id, &mut current) } != 0 {
        return Err(PyErr::fetch(py));
    }
    Ok(number_of(current, default) == stream)
}

#[inline(always)]
fn through_method(
    object: &Bound<'_, PyAny>,
    producer: Producer,
    request: Request,
    stream_of: StreamOf<'_>,
) -> PyResult<Received> {
    let stream = if producer.is_numpy {
        None
    } else {
        stream_to_name(object, producer, request, stream_of)?
    };
    let answer = call_dlpack(object, stream, request.dl_device, request.copy)?;
    match answer.cast_exact::<PyCapsule>() {
        Ok(capsule) => match take_capsule(capsule)? {
            // PyTorch before 2.9 sends only this struct, and all its tensors may be written.
            legacy @ Received::Legacy(_) if producer.is_torch => {
                Ok(Received::Versioned(legacy.into_guarded_with(0)?))
            }
            received => Ok(received),
        },
        Err(_) => Err(PyTypeError::new_err(format!(
            "__dlpack__ must return a capsule but returned {}",
            answer.get_type().name()?
        ))),
    }
}

/// A stream is named only from one GPU to another: producers refuse it for host memory.
fn stream_to_name(
    object: &Bound<'_, PyAny>,
    producer: Producer,
    request: Request,
    stream_of: StreamOf<'_>,
) -> PyResult<Option<isize>> {
    let source = match device_of(object) {
        Ok(device) => device,
        Err(error) if error.is_instance_of::<PyAttributeError>(object.py()) => return Ok(None),
        // PyTorch has no answer for a tensor that it cannot export, and `__dlpack__` will say why.
        Err(error) if producer.is_torch && error.is_instance_of::<PyException>(object.py()) => {
            return Ok(None);
        }
        Err(error) => return Err(error),
    };
    let delivery = request.dl_device.unwrap_or(source);
    let default = default_stream(source).and(default_stream(delivery));
    Ok(default.map(|default| stream_of(delivery).unwrap_or(default)))
}
