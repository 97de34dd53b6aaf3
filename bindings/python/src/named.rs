//! Tensors by name: from a Python dict's items to C arrays, and from the library to a dict.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::{At, Object};
use crate::ffi::{self, tx_device, tx_status, tx_tensor, tx_weights};
use crate::gil::{self, Work};
use crate::output;
use crate::status::check;

/// The items of a dict.
pub type Pairs<'py> = Vec<(Object<'py>, Object<'py>)>;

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

/// The names and the handles of `pairs`. The handles are valid while `pairs` lives.
pub fn split(at: At<'_>, pairs: &Pairs<'_>) -> PyResult<(Strings, Vec<*mut tx_tensor>)> {
    let names = Strings::new(at, pairs.iter().map(|pair| &pair.0))?;
    let handles = pairs.iter().map(|pair| Ok(at.tensor(&pair.1)?.as_ptr()));
    Ok((names, handles.collect::<PyResult<_>>()?))
}

/// Calls `load(names, tensors, count)` on `state`, with the GIL released.
pub fn load_state(
    py: Python<'_>,
    state: &Pairs<'_>,
    load: impl Fn(*const *const c_char, *const *mut tx_tensor, usize) -> tx_status,
) -> PyResult<()> {
    let (names, handles) = split(At("load_state_dict", "mapping"), state)?;
    gil::run(py, Work::LONG, || {
        load(names.addresses.as_ptr(), handles.as_ptr(), handles.len())
    })
}

type Lister<T> = unsafe extern "C" fn(*const T, *mut *const c_char, usize, *mut usize) -> tx_status;

/// The strings that `lister` lists.
///
/// # Safety
/// `owner` must be a live handle, whose strings `lister` gives.
pub unsafe fn list<T>(py: Python<'_>, owner: *const T, lister: Lister<T>) -> PyResult<Vec<String>> {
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
