//! The tagged values that an operator called by name takes and gives.

use std::any::Any;
use std::ffi::{CStr, CString, c_char};
use std::{mem, ptr, slice};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyEllipsis, PyString, PyTuple};

use crate::argument::{At, Object, is_sequence};
use crate::ffi::{self, tx_scalar, tx_value};
use crate::generator::Generator;
use crate::gil::Work;
use crate::tensor::Tensor;
use crate::{device, dtype, foreign, output, scalar};

// SAFETY: every field is a number or a raw pointer, and kind 0 is none.
pub const NONE: tx_value = unsafe { mem::zeroed() };

#[inline]
pub fn tensor(tensor: &Tensor) -> tx_value {
    tx_value {
        kind: ffi::TX_KIND_TENSOR,
        tensor: tensor.as_ptr(),
        ..NONE
    }
}

#[inline]
pub fn number(scalar: tx_scalar) -> tx_value {
    let tx_scalar {
        kind,
        integer,
        real,
        imag,
    } = scalar;
    tx_value {
        kind,
        integer,
        real,
        imag,
        ..NONE
    }
}

pub fn of_dtype(dtype: ffi::tx_dtype) -> tx_value {
    tx_value {
        kind: ffi::TX_KIND_DTYPE,
        dtype,
        ..NONE
    }
}

pub fn list(items: &[tx_value]) -> tx_value {
    tx_value {
        kind: ffi::TX_KIND_LIST,
        pointer: items.as_ptr().cast(),
        count: items.len(),
        ..NONE
    }
}

/// Makes arguments of Python objects, and keeps alive what they point to, apart from the objects
/// that it was given.
pub struct Arguments {
    kept: Vec<Box<dyn Any>>,
    /// How long a call with the arguments so far may take.
    pub work: Work,
}

impl Arguments {
    pub fn new() -> Self {
        Self {
            kept: Vec::new(),
            work: Work::NONE,
        }
    }

    pub fn c_string(&mut self, text: &str) -> PyResult<*const c_char> {
        let text = Box::new(CString::new(text)?);
        let pointer = text.as_ptr();
        self.kept.push(text);
        Ok(pointer)
    }

    /// `None` if the object has no meaning as an argument.
    #[inline]
    pub fn convert(&mut self, object: &Object<'_>) -> PyResult<Option<tx_value>> {
        if let Ok(given) = object.cast_exact::<Tensor>() {
            self.work = self.work.and(given.get());
            return Ok(Some(tensor(given.get())));
        }
        if is_sequence(object) {
            self.convert_list(object).map(Some)
        } else {
            self.convert_other(object)
        }
    }

    fn convert_list(&mut self, object: &Object<'_>) -> PyResult<tx_value> {
        let length = object.len()?;
        if length > ffi::TX_MAX_LIST_LENGTH {
            return Err(PyValueError::new_err("the list holds too many items"));
        }
        // A copy, since another thread may change a list while the operator runs.
        let items = object.cast::<pyo3::types::PySequence>()?.to_tuple()?;
        let mut values = output::reserved(length)?;
        for item in &items {
            let value = if is_sequence(&item) {
                None
            } else {
                self.convert(&item)?
            };
            values.push(value.ok_or_else(|| {
                let class = item.get_type();
                pyo3::exceptions::PyTypeError::new_err(format!("a list cannot hold a {class}"))
            })?);
        }
        // Integers in a list are often the shape of the result.
        let extents = values.iter().filter(|value| value.kind == ffi::TX_KIND_INT);
        let shape: crate::argument::Ints = extents.map(|value| value.integer.max(1)).collect();
        self.work = self.work.and_shape(&shape);
        let value = list(&values);
        self.kept.push(Box::new((values, items.unbind())));
        Ok(value)
    }

    fn convert_other(&mut self, object: &Object<'_>) -> PyResult<Option<tx_value>> {
        let mut string = |text: &str| {
            let pointer = self.c_string(text)?.cast();
            PyResult::Ok(tx_value {
                kind: ffi::TX_KIND_STRING,
                pointer,
                ..NONE
            })
        };
        let from_torch = |class| foreign::is_instance(object, "torch", class);
        Ok(Some(if object.is_none() {
            NONE
        } else if let Ok(text) = object.cast::<PyString>() {
            string(text.to_str()?)?
        } else if let Some(scalar) = scalar::from_python(object)? {
            number(scalar)
        } else if object.is_instance_of::<PyEllipsis>() {
            tx_value {
                kind: ffi::TX_KIND_DEFAULT,
                ..NONE
            }
        } else if let Ok(generator) = object.cast::<Generator>() {
            let pointer = generator.get().as_ptr().cast();
            tx_value {
                kind: ffi::TX_KIND_GENERATOR,
                pointer,
                ..NONE
            }
        } else if let Some(dtype) = dtype::from_python(object)? {
            of_dtype(dtype)
        } else if ["device", "layout", "memory_format"]
            .into_iter()
            .any(from_torch)
        {
            string(&foreign::torch_name(object)?)?
        } else {
            return Ok(None);
        }))
    }

    /// As [`convert`](Self::convert), with an error that names the argument.
    #[inline]
    pub fn convert_at(
        &mut self,
        object: &Object<'_>,
        operator: &str,
        name: impl FnOnce() -> String,
    ) -> PyResult<tx_value> {
        let wanted = "a tensor, number, string, dtype, device, generator, list or None";
        match self.convert(object) {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(At(operator, &name()).expected(wanted, object)),
            Err(error) => Err(At(operator, &name()).blame(object.py(), error)),
        }
    }
}

/// A result of a call, which is released unless it is taken.
#[repr(transparent)]
pub struct Owned(tx_value);

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        if self.0.kind != ffi::TX_KIND_NONE {
            // SAFETY: only the library has written here.
            unsafe { ffi::tx_value_release(&mut self.0) };
        }
    }
}

impl Owned {
    pub const fn none() -> Self {
        Self(NONE)
    }

    #[inline]
    pub fn take_tensor(&mut self) -> Option<Tensor> {
        if self.0.kind != ffi::TX_KIND_TENSOR {
            return None;
        }
        self.0.kind = ffi::TX_KIND_NONE;
        // SAFETY: the handle is ours, and the value no longer claims it.
        unsafe { Tensor::from_raw(self.0.tensor) }
    }

    #[inline]
    pub fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self.take_tensor() {
            Some(tensor) => output::object(py, tensor),
            None => self.take_other(py),
        }
    }

    fn take_other<'py>(&mut self, py: Python<'py>) -> PyResult<Object<'py>> {
        let tx_value {
            kind,
            integer,
            real,
            imag,
            pointer,
            count,
            ..
        } = self.0;
        match kind {
            ffi::TX_KIND_BOOL..=ffi::TX_KIND_COMPLEX => scalar::to_python(
                py,
                tx_scalar {
                    kind,
                    integer,
                    real,
                    imag,
                },
            ),
            ffi::TX_KIND_DTYPE => Ok(dtype::to_python(py, self.0.dtype)?.into_any()),
            ffi::TX_KIND_DEVICE => Ok(device::to_python(py, self.0.device)?.into_any()),
            // SAFETY: the kind says what the pointer is.
            ffi::TX_KIND_STRING => output::object(
                py,
                unsafe { CStr::from_ptr(pointer.cast()) }.to_string_lossy(),
            ),
            ffi::TX_KIND_GENERATOR => {
                self.0.pointer = ptr::null();
                // SAFETY: the handle is ours, and the value no longer claims it.
                output::object(py, unsafe {
                    Generator::from_raw(pointer.cast_mut().cast())
                })
            }
            ffi::TX_KIND_LIST | ffi::TX_KIND_TUPLE | ffi::TX_KIND_DICT => {
                // SAFETY: a result owns its items, and each is left fit to be released.
                let items =
                    unsafe { slice::from_raw_parts_mut(pointer.cast_mut().cast::<Self>(), count) };
                let items = items.iter_mut().map(|item| item.take(py));
                let items: Vec<_> = items.collect::<PyResult<_>>()?;
                match kind {
                    ffi::TX_KIND_LIST => output::object(py, items),
                    ffi::TX_KIND_TUPLE => Ok(PyTuple::new(py, items)?.into_any()),
                    _ => {
                        let pairs = items.chunks_exact(2).map(|pair| (&pair[0], &pair[1]));
                        Ok(pairs.into_py_dict(py)?.into_any())
                    }
                }
            }
            _ => Ok(py.None().into_bound(py)),
        }
    }
}
