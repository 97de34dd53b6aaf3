//! The contents of `tensorx._native.models`, which `tensorx._models` dresses for Python.

mod program;
pub mod weights;

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::argument::{At, Object};
use crate::ffi::{self, tx_safetensors, tx_status};
use crate::gil::{self, Work};
use crate::output;
use crate::status::check;
use crate::tensor::Tensor;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<File>()?;
    module.add_class::<program::Runner>()?;
    module.add_function(wrap_pyfunction!(weights::load, module)?)?;
    module.add_function(wrap_pyfunction!(save, module)?)
}

fn c_path(path: PathBuf) -> PyResult<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

/// An open safetensors file.
#[pyclass(frozen, module = "tensorx._native.models")]
struct File(*mut tx_safetensors);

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

type Lister<T> = unsafe extern "C" fn(*const T, *mut *const c_char, usize, *mut usize) -> tx_status;

/// # Safety
/// `owner` must be a live handle, whose strings `lister` gives.
unsafe fn list<T>(py: Python<'_>, owner: *const T, lister: Lister<T>) -> PyResult<Vec<String>> {
    let mut count = 0;
    // SAFETY: a live handle, and a buffer of that capacity. The strings live as long as the handle.
    unsafe {
        check(py, lister(owner, ptr::null_mut(), 0, &mut count))?;
        let mut texts = vec![ptr::null(); count];
        check(py, lister(owner, texts.as_mut_ptr(), count, &mut count))?;
        let owned = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
        Ok(texts.into_iter().map(owned).collect())
    }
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

/// C strings, and the array of their addresses.
pub struct Strings {
    _owners: Vec<CString>,
    pub addresses: Vec<*const c_char>,
}

impl Strings {
    pub fn new<'a, 'py: 'a>(
        at: At<'_>,
        texts: impl Iterator<Item = &'a Object<'py>>,
    ) -> PyResult<Self> {
        let owners = texts.map(|text| at.string(text));
        let owners: Vec<CString> = owners.collect::<PyResult<_>>()?;
        Ok(Self {
            addresses: owners.iter().map(|text| text.as_ptr()).collect(),
            _owners: owners,
        })
    }
}

#[pyfunction]
fn save(
    py: Python<'_>,
    path: PathBuf,
    tensors: Vec<(Object<'_>, Object<'_>)>,
    metadata: Vec<(Object<'_>, Object<'_>)>,
    max_shard_bytes: Option<u64>,
) -> PyResult<()> {
    let path = c_path(path)?;
    let names = Strings::new(
        At("save_safetensors", "tensors"),
        tensors.iter().map(|pair| &pair.0),
    )?;
    let keys = Strings::new(
        At("save_safetensors", "metadata"),
        metadata.iter().map(|pair| &pair.0),
    )?;
    let values = Strings::new(
        At("save_safetensors", "metadata"),
        metadata.iter().map(|pair| &pair.1),
    )?;
    let at = At("save_safetensors", "tensors");
    let handles = tensors.iter().map(|pair| Ok(at.tensor(&pair.1)?.as_ptr()));
    let handles: Vec<_> = handles.collect::<PyResult<_>>()?;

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
