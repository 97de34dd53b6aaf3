//! Converts the arguments of typed operators, with errors that name the operator and the argument.

use std::ffi::CString;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString, PyTuple};
use smallvec::SmallVec;

use crate::ffi::{self, tx_device, tx_dtype, tx_scalar, tx_tensor};
pub use crate::object::{Object, is_sequence};
use crate::tensor::Tensor;
use crate::{device, dtype, foreign, scalar};

pub type Ints = SmallVec<[i64; 6]>;

/// A list of tensors. It keeps each one alive, since another thread may change the Python list meanwhile.
#[derive(Default)]
pub struct Tensors<'py> {
    owners: SmallVec<[Bound<'py, Tensor>; 4]>,
    handles: SmallVec<[*mut tx_tensor; 4]>,
}

impl<'py> Tensors<'py> {
    pub fn push(&mut self, tensor: Bound<'py, Tensor>) {
        self.handles.push(tensor.get().as_ptr());
        self.owners.push(tensor);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tensor> {
        self.owners.iter().map(Bound::get)
    }

    pub fn as_ptr(&self) -> *const *mut tx_tensor {
        self.handles.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.handles.len()
    }
}

/// The names of an operator and of one of its arguments, for error messages.
#[derive(Clone, Copy)]
pub struct At<'a>(pub &'a str, pub &'a str);

impl At<'_> {
    /// The `TypeError` for `object` in place of `wanted`.
    #[cold]
    pub fn expected(self, wanted: &str, object: &Object<'_>) -> PyErr {
        let class = object.get_type().fully_qualified_name();
        let class = class.map_or("another type".into(), |name| name.to_string());
        let is_array =
            !object.is_instance_of::<Tensor>() && object.hasattr("__dlpack__").unwrap_or(false);
        let advice = if is_array {
            "; tensorx.from_dlpack makes a tensor of it"
        } else {
            ""
        };
        PyTypeError::new_err(format!("{self}: expected {wanted}, got {class}{advice}"))
    }

    /// Puts the two names in front of a `ValueError`, `TypeError` or `OverflowError`.
    #[cold]
    pub fn blame(self, py: Python<'_>, error: PyErr) -> PyErr {
        let class = error.get_type(py);
        if class.is(py.get_type::<PyValueError>())
            || class.is(py.get_type::<PyTypeError>())
            || class.is(py.get_type::<pyo3::exceptions::PyOverflowError>())
        {
            return PyErr::from_type(class, format!("{self}: {}", error.value(py)));
        }
        error
    }

    /// Unwraps `found`, the result of converting `object`. `None` becomes a `TypeError`.
    #[inline]
    fn require<T>(
        self,
        wanted: &str,
        object: &Object<'_>,
        found: PyResult<Option<T>>,
    ) -> PyResult<T> {
        found
            .map_err(|error| self.blame(object.py(), error))?
            .ok_or_else(|| self.expected(wanted, object))
    }

    #[cold]
    fn not_a(self, wanted: &str, object: &Object<'_>, error: PyErr) -> PyErr {
        if error.is_instance_of::<PyTypeError>(object.py()) {
            self.expected(wanted, object)
        } else {
            self.blame(object.py(), error)
        }
    }

    pub fn each<'py>(
        self,
        wanted: &str,
        object: &Object<'py>,
        mut take: impl FnMut(Object<'py>) -> PyResult<()>,
    ) -> PyResult<()> {
        if let Ok(tuple) = object.cast::<PyTuple>() {
            return tuple.iter().try_for_each(take);
        }
        let items = object
            .try_iter()
            .map_err(|error| self.not_a(wanted, object, error))?;
        for (count, item) in items.enumerate() {
            if count == ffi::TX_MAX_LIST_LENGTH {
                return Err(PyValueError::new_err(format!(
                    "{self}: it holds too many items"
                )));
            }
            take(item?)?;
        }
        Ok(())
    }

    #[inline]
    pub fn tensor<'a>(self, object: &'a Object<'_>) -> PyResult<&'a Tensor> {
        match object.cast_exact::<Tensor>() {
            Ok(tensor) => Ok(tensor.get()),
            Err(_) => Err(self.expected("a tensor", object)),
        }
    }

    /// Any iterable of tensors, or one tensor for a list of one.
    pub fn tensors<'py>(self, object: &Object<'py>) -> PyResult<Tensors<'py>> {
        let mut tensors = Tensors::default();
        let mut take = |item: Object<'py>| {
            let tensor = item
                .cast_exact()
                .map_err(|_| self.expected("a tensor", &item))?;
            tensors.push(tensor.clone());
            Ok(())
        };
        if object.is_instance_of::<Tensor>() {
            take(object.clone())?;
        } else {
            self.each("a list of tensors", object, take)?;
        }
        Ok(tensors)
    }

    #[inline]
    pub fn int(self, object: &Object<'_>) -> PyResult<i64> {
        object
            .extract()
            .map_err(|error| self.not_a("an integer", object, error))
    }

    /// Any iterable of integers, or one integer for a list of one.
    pub fn ints(self, object: &Object<'_>) -> PyResult<Ints> {
        let mut ints = Ints::new();
        if object.is_instance_of::<pyo3::types::PyBool>() {
            return Err(self.expected("integers", object));
        } else if !is_sequence(object)
            && let Ok(one) = object.extract()
        {
            ints.push(one);
        } else if object.is_instance_of::<pyo3::types::PyInt>() {
            ints.push(self.int(object)?);
        } else {
            self.each("integers", object, |item| {
                self.int(&item).map(|int| ints.push(int))
            })?;
        }
        Ok(ints)
    }

    /// Sizes for the last dimensions of `shape`. In a list of several, `None` keeps the size that
    /// `shape` has there.
    pub fn extents(self, object: &Object<'_>, shape: &[i64]) -> PyResult<Ints> {
        if !is_sequence(object) || !(2..=shape.len()).contains(&object.len()?) {
            return self.ints(object);
        }
        let items: Vec<Object<'_>> = object.extract()?;
        let own = &shape[shape.len().saturating_sub(items.len())..];
        let pairs = items.iter().zip(own);
        pairs
            .map(|(item, own)| {
                if item.is_none() {
                    Ok(*own)
                } else {
                    self.int(item)
                }
            })
            .collect()
    }

    /// As in PyTorch, a negative seed counts from 2 ** 64.
    pub fn seed(self, object: &Object<'_>) -> PyResult<u64> {
        object.extract().or_else(|_| Ok(self.int(object)? as u64))
    }

    pub fn choice(self, object: &Object<'_>, choices: &[(&str, i64)]) -> PyResult<i64> {
        let is_named = |class| foreign::is_instance(object, "torch", class);
        if !object.is_instance_of::<PyString>() && !is_named("layout") && !is_named("memory_format")
        {
            return object
                .extract()
                .map_err(|error| self.not_a("a name or its number", object, error));
        }
        let name = foreign::torch_name(object)?;
        let found = choices.iter().find(|choice| choice.0 == name);
        found.map(|choice| choice.1).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            PyValueError::new_err(format!("{self}: expected one of {names:?}, got {name:?}"))
        })
    }

    #[inline]
    pub fn float(self, object: &Object<'_>) -> PyResult<f64> {
        object
            .extract()
            .map_err(|error| self.not_a("a real number", object, error))
    }

    pub fn floats(self, object: &Object<'_>) -> PyResult<Vec<f64>> {
        if !is_sequence(object)
            && let Ok(one) = object.extract()
        {
            return Ok(vec![one]);
        }
        let mut floats = Vec::new();
        self.each("real numbers", object, |item| {
            self.float(&item).map(|float| floats.push(float))
        })?;
        Ok(floats)
    }

    #[inline]
    pub fn flag(self, object: &Object<'_>) -> PyResult<bool> {
        match object.cast::<PyBool>() {
            Ok(flag) => Ok(flag.is_true()),
            Err(_) if foreign::is_instance(object, "numpy", "bool_") => object.is_truthy(),
            Err(_) => Err(self.expected("a bool", object)),
        }
    }

    /// A flag that is false unless it is given.
    #[inline]
    pub fn switch(self, object: Option<&Object<'_>>) -> PyResult<bool> {
        object.map_or(Ok(false), |object| self.flag(object))
    }

    #[inline]
    pub fn scalar(self, object: &Object<'_>) -> PyResult<tx_scalar> {
        match scalar::from_python(object) {
            Ok(None) if object.is_instance_of::<Tensor>() => self.number_in(object),
            found => self.require("a number", object, found),
        }
    }

    /// As in PyTorch, a tensor of no dimensions stands for its number, unless it requires a gradient.
    #[cold]
    fn number_in(self, tensor: &Object<'_>) -> PyResult<tx_scalar> {
        if self.tensor(tensor)?.ndim() > 0 {
            return Err(self.expected("a number", tensor));
        }
        if tensor.getattr("requires_grad")?.is_truthy()? {
            return Err(PyTypeError::new_err(format!(
                "{self}: expected a number, which would drop this tensor's gradient; use item()"
            )));
        }
        let number = tensor.call_method0("item")?;
        self.require("a number", &number, scalar::from_python(&number))
    }

    pub fn string(self, object: &Object<'_>) -> PyResult<CString> {
        let text = object
            .cast::<PyString>()
            .map_err(|_| self.expected("a string", object))?;
        CString::new(text.to_str()?).map_err(|error| self.blame(object.py(), error.into()))
    }

    pub fn dtype(self, object: &Object<'_>) -> PyResult<tx_dtype> {
        self.require(
            "a dtype, such as \"float32\"",
            object,
            dtype::from_python(object),
        )
    }

    pub fn device(self, object: &Object<'_>) -> PyResult<tx_device> {
        self.require(
            "a device, such as \"cpu\"",
            object,
            device::from_python(object),
        )
    }
}

impl std::fmt::Display for At<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: argument `{}`", self.0, self.1)
    }
}
