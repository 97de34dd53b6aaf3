//! A tensor as a Python number or string, or in another dtype or place.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyInt};

use crate::argument::{At, Object};
use crate::gil::{self, Work};
use crate::signatures::MEMORY_FORMAT;
use crate::status::check;
use crate::tensor::Tensor;
use crate::{calls, device, dtype, ffi, output, scalar};

impl Tensor {
    fn number<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        scalar::to_python(py, calls::item(py, self)?)
    }
}

#[pymethods]
impl Tensor {
    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        match self.numel() {
            1 => self.number(py)?.is_truthy(),
            count => Err(PyValueError::new_err(format!(
                "a tensor of {count} elements is neither true nor false; use any() or all()"
            ))),
        }
    }

    fn __float__(&self, py: Python<'_>) -> PyResult<f64> {
        self.number(py)?.extract()
    }

    fn __int__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        py.get_type::<PyInt>().call1((self.number(py)?,))
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        py.get_type::<PyComplex>().call1((self.number(py)?,))
    }

    fn __index__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        if self.numel() != 1 || !(dtype::is_integer(self.dtype()) || dtype::is_bool(self.dtype())) {
            return Err(PyTypeError::new_err(
                "only a tensor of one integer can be used as an index",
            ));
        }
        self.__int__(py)
    }

    #[pyo3(signature = (spec, /))]
    fn __format__<'py>(t: &Bound<'py, Self>, spec: &str) -> PyResult<Object<'py>> {
        match t.get().ndim() {
            0 => t.get().number(t.py())?.call_method1("__format__", (spec,)),
            _ if spec.is_empty() => Ok(t.repr()?.into_any()),
            _ => Err(PyTypeError::new_err(
                "only a tensor with no dimensions takes a format",
            )),
        }
    }

    /// The tensor in another dtype or on another device. `target` is a dtype, a device, or a tensor
    /// to take both from. If nothing changes, the result shares the memory, unless `copy` is true.
    #[pyo3(
        signature = (target=None, /, dtype=None, non_blocking=None, copy=None, *, device=None, memory_format=None),
        text_signature = "($self, target=None, /, dtype=None, non_blocking=False, copy=False, *, device=None, memory_format=None)"
    )]
    fn to<'py>(
        t: Bound<'py, Self>,
        target: Option<&Object<'_>>,
        dtype: Option<&Object<'py>>,
        non_blocking: Option<&Object<'py>>,
        copy: Option<&Object<'py>>,
        device: Option<&Object<'_>>,
        memory_format: Option<&Object<'_>>,
    ) -> PyResult<Bound<'py, Self>> {
        let (py, at) = (t.py(), |name| At("to", name));
        // In `to(dtype, True)` and `to(tensor, True)`, each flag arrives one parameter too early.
        let (dtype, non_blocking, copy) = match dtype {
            Some(flag) if flag.is_instance_of::<PyBool>() => (None, dtype, copy.or(non_blocking)),
            _ => (dtype, non_blocking, copy),
        };
        let mut dtype = dtype.map(|dtype| at("dtype").dtype(dtype)).transpose()?;
        let mut device = device
            .map(|device| at("device").device(device))
            .transpose()?;
        if let Some(target) = target {
            if let Ok(like) = target.cast_exact::<Tensor>() {
                dtype.get_or_insert(like.get().dtype());
                device.get_or_insert(like.get().device());
            } else if let Ok(Some(named)) = dtype::from_python(target) {
                dtype.get_or_insert(named);
            } else if let Ok(Some(named)) = device::from_python(target) {
                device.get_or_insert(named);
            } else {
                let message = format!(
                    "to: {} is not a dtype, a device or a tensor",
                    target.repr()?
                );
                return Err(PyValueError::new_err(message));
            }
        }
        let non_blocking = at("non_blocking").switch(non_blocking)?;
        if non_blocking || memory_format.is_some() {
            let format =
                memory_format.map(|format| at("memory_format").choice(format, MEMORY_FORMAT));
            let (copy, format) = (at("copy").switch(copy)?, format.transpose()?);
            return Bound::new(
                py,
                calls::to(py, t.get(), device, dtype, non_blocking, copy, format)?,
            );
        }
        let mut result = t;
        if let Some(device) = device {
            result = Bound::new(py, calls::to_device(py, result.get(), device)?)?;
        }
        if let Some(dtype) = dtype {
            result = Bound::new(py, calls::to_dtype(py, result.get(), dtype)?)?;
        }
        if at("copy").switch(copy)? {
            result = Bound::new(py, calls::copy(py, result.get())?)?;
        }
        Ok(result)
    }

    /// A copy of the elements. It is row-major, unless you give a `memory_format`.
    #[pyo3(name = "clone", signature = (*, memory_format=None))]
    fn clone_elements(
        &self,
        py: Python<'_>,
        memory_format: Option<&Object<'_>>,
    ) -> PyResult<Tensor> {
        let Some(format) = memory_format else {
            return calls::copy(py, self);
        };
        let format = At("clone", "memory_format").choice(format, MEMORY_FORMAT)?;
        calls::clone(py, self, Some(format))
    }

    /// A read-only tensor on the same memory, outside the graph.
    pub fn to_read_only(&self, py: Python<'_>) -> PyResult<Tensor> {
        // SAFETY: a live handle, and a place for the answer.
        output::tensor(|out| check(py, unsafe { ffi::tx_to_read_only(self.as_ptr(), out) }))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let work = Work::NONE.and(self);
        output::text(|buffer, capacity, count| {
            // SAFETY: a live handle, and a buffer of that capacity.
            gil::run(py, work, || unsafe {
                ffi::tx_to_string(self.as_ptr(), buffer, capacity, count)
            })
        })
    }
}
