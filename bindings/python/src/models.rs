//! The contents of `tensorx._native.models`, on which `tensorx._models` is built.

mod program;
mod safetensors;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::argument::{At, Object};
use crate::ffi;
use crate::named::dict_of;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<safetensors::File>()?;
    module.add_class::<program::Runner>()?;
    module.add_function(wrap_pyfunction!(load, module)?)?;
    module.add_function(wrap_pyfunction!(safetensors::save, module)?)
}

fn c_path(path: PathBuf) -> PyResult<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// A model's file, as `tensorx._models` passes it.
enum Input<'a> {
    Path(CString),
    Contents(&'a [u8]),
}

impl<'a> Input<'a> {
    fn new(object: &'a Object<'_>) -> PyResult<Self> {
        match object.cast::<PyBytes>() {
            Ok(contents) => Ok(Self::Contents(contents.as_bytes())),
            Err(_) => c_path(object.extract()?).map(Self::Path),
        }
    }
}

/// The tensors in a file of weights of any format.
#[pyfunction]
fn load<'py>(file: &Object<'py>, device: Option<&Object<'_>>) -> PyResult<Bound<'py, PyDict>> {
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
