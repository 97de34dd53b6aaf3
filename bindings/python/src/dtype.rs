//! Element types. Python sees PyTorch's name for one, as a string.

use std::ffi::CString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyString, PyType};

use crate::ffi::{self, tx_dtype};
use crate::foreign;
use crate::object::Object;
use crate::status::{check, text};

const fn of(code: u8, bits: u8) -> tx_dtype {
    tx_dtype {
        code,
        bits,
        lanes: 1,
    }
}

pub const BOOL: tx_dtype = of(6, 8);
pub const INT64: tx_dtype = of(0, 64);
pub const FLOAT32: tx_dtype = of(2, 32);
pub const FLOAT64: tx_dtype = of(2, 64);
pub const UINT64: tx_dtype = of(1, 64);
pub const COMPLEX64: tx_dtype = of(5, 64);
pub const COMPLEX128: tx_dtype = of(5, 128);

/// The widest dtype of the same kind, which holds every value of `dtype`.
pub fn widest(dtype: tx_dtype) -> tx_dtype {
    let kinds = [BOOL, INT64, UINT64, COMPLEX128];
    kinds
        .into_iter()
        .find(|wide| wide.code == dtype.code)
        .unwrap_or(FLOAT64)
}

pub fn is_bool(dtype: tx_dtype) -> bool {
    dtype.code == BOOL.code
}

pub fn is_integer(dtype: tx_dtype) -> bool {
    dtype.code == INT64.code || dtype.code == UINT64.code
}

pub fn is_complex(dtype: tx_dtype) -> bool {
    dtype.code == COMPLEX128.code
}

/// The bytes of one element.
pub fn size(dtype: tx_dtype) -> usize {
    (usize::from(dtype.bits) * usize::from(dtype.lanes)).div_ceil(8)
}

/// The dtype that `object` stands for: a name, a dtype of PyTorch or NumPy, or a type of number.
/// `None` if it is none of those.
pub fn from_python(object: &Object<'_>) -> PyResult<Option<tx_dtype>> {
    let py = object.py();
    if let Ok(name) = object.cast::<PyString>() {
        return named(py, name.to_str()?).map(Some);
    }
    if foreign::is_instance(object, "torch", "dtype") {
        return named(py, &foreign::torch_name(object)?).map(Some);
    }
    if foreign::is_instance(object, "numpy", "dtype") {
        if !object.getattr("isnative")?.is_truthy()? {
            let message = format!("the dtype {object} is not in this machine's byte order");
            return Err(PyValueError::new_err(message));
        }
        return from_python(&object.getattr("name")?);
    }
    let Ok(class) = object.cast::<PyType>() else {
        return Ok(None);
    };
    if let Some(generic) = foreign::attribute(py, "numpy", "generic")
        && let Some(numpy_dtype) = foreign::attribute(py, "numpy", "dtype")
        && class.is_subclass(&generic)?
    {
        return from_python(&numpy_dtype.call1((class,))?);
    }
    let builtins = [
        (py.get_type::<PyBool>(), BOOL),
        (py.get_type::<PyInt>(), INT64),
        (py.get_type::<PyFloat>(), FLOAT64),
        (py.get_type::<PyComplex>(), COMPLEX128),
    ];
    Ok(builtins.iter().find(|row| row.0.is(class)).map(|row| row.1))
}

fn named(py: Python<'_>, name: &str) -> PyResult<tx_dtype> {
    let (name, mut dtype) = (CString::new(name)?, FLOAT32);
    // SAFETY: a C string, and a place for the answer.
    check(py, unsafe {
        ffi::tx_dtype_from_name(name.as_ptr(), &mut dtype)
    })?;
    Ok(dtype)
}

pub fn to_python(py: Python<'_>, dtype: tx_dtype) -> PyResult<Bound<'_, PyString>> {
    let name = text(|buffer, capacity, count| {
        // SAFETY: a buffer of that capacity.
        check(py, unsafe {
            ffi::tx_dtype_name(dtype, buffer, capacity, count)
        })
    })?;
    Ok(PyString::intern(py, &name))
}
