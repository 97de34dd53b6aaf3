//! Reads and writes safetensors files.

use std::ffi::CString;
use std::path::PathBuf;
use std::ptr;

use pyo3::prelude::*;

use super::c_path;
use crate::argument::{At, Object};
use crate::ffi::{self, tx_safetensors};
use crate::gil::{self, Work};
use crate::named::{self, Pairs, Strings, list};
use crate::output;
use crate::status::check;
use crate::tensor::Tensor;

/// An open safetensors file.
#[pyclass(frozen, module = "tensorx._native.models")]
pub struct File(*mut tx_safetensors);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for File {}
// SAFETY: as above.
unsafe impl Sync for File {}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_safetensors_release(self.0) };
    }
}

#[pymethods]
impl File {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let (path, mut file) = (c_path(path)?, Self(ptr::null_mut()));
        // SAFETY: a C string, and a place for the answer.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_safetensors_open(path.as_ptr(), &mut file.0)
        })?;
        Ok(file)
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        // SAFETY: a live handle.
        unsafe { list(py, self.0, ffi::tx_safetensors_names) }
    }

    fn metadata_keys(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        // SAFETY: a live handle.
        unsafe { list(py, self.0, ffi::tx_safetensors_metadata_keys) }
    }

    fn metadata(&self, py: Python<'_>, key: &str) -> PyResult<String> {
        let key = CString::new(key)?;
        output::text(|buffer, capacity, count| {
            // SAFETY: a live handle, a C string, and a buffer of that capacity.
            check(py, unsafe {
                ffi::tx_safetensors_metadata(self.0, key.as_ptr(), buffer, capacity, count)
            })
        })
    }

    fn get(&self, py: Python<'_>, name: &str) -> PyResult<Tensor> {
        let name = CString::new(name)?;
        output::tensor(|out| {
            // SAFETY: a live handle, a C string, and a place for the answer.
            check(py, unsafe {
                ffi::tx_safetensors_get(self.0, name.as_ptr(), out)
            })
        })
    }

    fn copy(&self, py: Python<'_>, name: &str, device: &Object<'_>) -> PyResult<Tensor> {
        let (name, device) = (CString::new(name)?, At("copy", "device").device(device)?);
        output::tensor(|out| {
            // SAFETY: a live handle, a C string, and a place for the answer.
            gil::run(py, Work::LONG, || unsafe {
                ffi::tx_safetensors_copy(self.0, name.as_ptr(), device, out)
            })
        })
    }
}

#[pyfunction]
pub fn save(
    py: Python<'_>,
    path: PathBuf,
    tensors: Pairs<'_>,
    metadata: Pairs<'_>,
    max_shard_bytes: Option<u64>,
) -> PyResult<()> {
    let path = c_path(path)?;
    let (names, handles) = named::split(At("save_safetensors", "tensors"), &tensors)?;
    let at = At("save_safetensors", "metadata");
    let keys = Strings::new(at, metadata.iter().map(|pair| &pair.0))?;
    let values = Strings::new(at, metadata.iter().map(|pair| &pair.1))?;

    let (path, names, tensors) = (path.as_ptr(), names.addresses.as_ptr(), handles.as_ptr());
    let (keys, values) = (keys.addresses.as_ptr(), values.addresses.as_ptr());
    let (count, pairs) = (handles.len(), metadata.len());
    // SAFETY: the arrays have these lengths, and their owners outlive the call.
    gil::run(py, Work::LONG, || unsafe {
        match max_shard_bytes {
            None => ffi::tx_save_safetensors(path, names, tensors, count, keys, values, pairs),
            Some(most) => ffi::tx_save_safetensors_sharded(
                path, names, tensors, count, keys, values, pairs, most,
            ),
        }
    })
}
