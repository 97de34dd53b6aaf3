//! Tensors by name, as a dict.

use std::ffi::CString;
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{Input, list};
use crate::argument::{At, Object};
use crate::ffi::{self, tx_device, tx_status, tx_weights};
use crate::gil::{self, Work};
use crate::output;
use crate::status::check;

struct Weights(*mut tx_weights);

impl Drop for Weights {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_weights_release(self.0) };
    }
}

/// The tensors of the handle that `open` gives, or copies of them on `device`.
pub fn dict_of(
    py: Python<'_>,
    device: Option<tx_device>,
    open: impl Fn(*mut *mut tx_weights) -> tx_status,
) -> PyResult<Bound<'_, PyDict>> {
    let (mut weights, dict) = (Weights(ptr::null_mut()), PyDict::new(py));
    gil::run(py, Work::LONG, || open(&mut weights.0))?;
    // SAFETY: a live handle.
    for name in unsafe { list(py, weights.0, ffi::tx_weights_names)? } {
        let key = CString::new(&*name)?;
        // SAFETY: a live handle, a C string, and a place for the answer.
        let tensor = output::tensor(|out| unsafe {
            match device {
                None => check(py, ffi::tx_weights_get(weights.0, key.as_ptr(), out)),
                Some(device) => gil::run(py, Work::LONG, || {
                    ffi::tx_weights_copy(weights.0, key.as_ptr(), device, out)
                }),
            }
        })?;
        dict.set_item(name, tensor)?;
    }
    Ok(dict)
}

#[pyfunction]
pub fn load<'py>(file: &Object<'py>, device: Option<&Object<'_>>) -> PyResult<Bound<'py, PyDict>> {
    let device = device.map(|device| At("load_weights", "device").device(device));
    let input = Input::new(file)?;
    // SAFETY: a C string or that many bytes, and a place for the answer.
    dict_of(file.py(), device.transpose()?, |out| unsafe {
        match &input {
            Input::Path(path) => ffi::tx_weights_open(path.as_ptr(), out),
            Input::Contents(all) => ffi::tx_weights_from_bytes(all.as_ptr().cast(), all.len(), out),
        }
    })
}
