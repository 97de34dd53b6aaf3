//! Numbers, which keep their kind so that integers stay exact.

use pyo3::exceptions::PyOverflowError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};

use crate::ffi::{self, tx_scalar};
use crate::foreign;
use crate::object::Object;

#[inline]
pub const fn int(value: i64) -> tx_scalar {
    tx_scalar {
        kind: ffi::TX_KIND_INT,
        integer: value,
        real: value as f64,
        imag: 0.0,
    }
}

#[inline]
pub const fn float(value: f64) -> tx_scalar {
    tx_scalar {
        kind: ffi::TX_KIND_FLOAT,
        integer: 0,
        real: value,
        imag: 0.0,
    }
}

/// The value of a number of Python or NumPy, or `None` for any other object.
#[inline]
pub fn from_python(object: &Object<'_>) -> PyResult<Option<tx_scalar>> {
    if let Ok(value) = object.cast_exact::<PyFloat>() {
        return Ok(Some(float(value.value())));
    }
    match from_builtin(object)? {
        None if foreign::is_instance(object, "numpy", "generic") => {
            from_builtin(&object.call_method0(intern!(object.py(), "item"))?)
        }
        number => Ok(number),
    }
}

fn from_builtin(object: &Object<'_>) -> PyResult<Option<tx_scalar>> {
    Ok(Some(if let Ok(flag) = object.cast::<PyBool>() {
        tx_scalar {
            kind: ffi::TX_KIND_BOOL,
            ..int(flag.is_true().into())
        }
    } else if object.is_instance_of::<PyInt>() {
        return object
            .extract()
            .map(int)
            .or_else(|_| unsigned(object))
            .map(Some);
    } else if let Ok(value) = object.cast::<PyFloat>() {
        float(value.value())
    } else if let Ok(value) = object.cast::<PyComplex>() {
        tx_scalar {
            kind: ffi::TX_KIND_COMPLEX,
            imag: value.imag(),
            ..float(value.real())
        }
    } else {
        return Ok(None);
    }))
}

#[cold]
fn unsigned(object: &Object<'_>) -> PyResult<tx_scalar> {
    let value: u64 = object.extract().map_err(|_| {
        PyOverflowError::new_err("the integer does not fit in 64 bits; make it a float")
    })?;
    Ok(tx_scalar {
        kind: ffi::TX_KIND_UINT,
        integer: value as i64,
        ..float(value as f64)
    })
}

pub fn to_python(py: Python<'_>, scalar: tx_scalar) -> PyResult<Object<'_>> {
    match scalar.kind {
        ffi::TX_KIND_BOOL => crate::object::object(py, scalar.integer != 0),
        ffi::TX_KIND_INT => crate::object::object(py, scalar.integer),
        ffi::TX_KIND_UINT => crate::object::object(py, scalar.integer as u64),
        ffi::TX_KIND_COMPLEX => {
            Ok(PyComplex::from_doubles(py, scalar.real, scalar.imag).into_any())
        }
        _ => crate::object::object(py, scalar.real),
    }
}
