//! Devices. Python sees PyTorch's name for one, as a string.

use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyString, PyTuple};

use crate::ffi::{self, tx_device};
use crate::foreign;
use crate::object::Object;
use crate::status::{check, text};

pub const CPU: tx_device = tx_device {
    device_type: 1,
    device_id: 0,
};

#[inline]
pub fn is_cpu(device: tx_device) -> bool {
    device.device_type == CPU.device_type
}

/// The device that `object` stands for: a name, a `torch.device`, the index of a GPU, or DLPack's
/// pair of numbers. `None` if it is none of those.
pub fn from_python(object: &Object<'_>) -> PyResult<Option<tx_device>> {
    let name =
        if object.is_instance_of::<PyString>() || foreign::is_instance(object, "torch", "device") {
            object.str()?.to_str()?.to_owned()
        } else if object.is_instance_of::<PyInt>() && !object.is_instance_of::<PyBool>() {
            format!("cuda:{object}")
        } else if object.is_instance_of::<PyTuple>() {
            let pair = object.extract().ok();
            return Ok(pair.map(|(device_type, device_id)| tx_device {
                device_type,
                device_id,
            }));
        } else {
            return Ok(None);
        };
    let (name, mut device) = (CString::new(name)?, CPU);
    // SAFETY: a C string, and a place for the answer.
    check(object.py(), unsafe {
        ffi::tx_device_from_name(name.as_ptr(), &mut device)
    })?;
    Ok(Some(device))
}

pub fn to_python(py: Python<'_>, device: tx_device) -> PyResult<Bound<'_, PyString>> {
    let name = text(|buffer, capacity, count| {
        // SAFETY: a buffer of that capacity.
        check(py, unsafe {
            ffi::tx_device_name(device, buffer, capacity, count)
        })
    })?;
    Ok(PyString::intern(py, &name))
}
