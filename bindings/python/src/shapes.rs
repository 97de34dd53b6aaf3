//! Asking for and changing shapes, in PyTorch's forms.

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::argument::{At, Ints, Object, is_sequence};
use crate::tensor::Tensor;
use crate::{calls, output};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(cat, module)?)
}

/// Joins tensors along `dim`, which is 0 by default: `cat([a, b, c], dim)` or `cat(a, b, dim)`.
#[pyfunction]
#[pyo3(signature = (tensors, /, *rest, dim=None, axis=None))]
fn cat<'py>(
    tensors: &Object<'py>,
    rest: &Bound<'py, PyTuple>,
    dim: Option<&Object<'py>>,
    axis: Option<&Object<'py>>,
) -> PyResult<Tensor> {
    let mut all = At("cat", "tensors").tensors(tensors)?;
    let mut rest = rest.iter();
    if tensors.is_instance_of::<Tensor>() {
        let other = rest.next().and_then(|other| other.cast_into_exact().ok());
        all.push(
            other.ok_or_else(|| PyTypeError::new_err("cat: expected a list of tensors, or two"))?,
        );
    }
    let mut dims = rest.chain(dim.cloned()).chain(axis.cloned());
    let dim = dims
        .next()
        .map_or(Ok(0), |dim| At("cat", "dim").int(&dim))?;
    if dims.next().is_some() {
        return Err(PyTypeError::new_err(
            "cat: too many arguments; put the tensors in a list",
        ));
    }
    calls::cat_many(tensors.py(), &all, dim)
}

#[pymethods]
impl Tensor {
    /// The number of dimensions.
    fn dim(&self) -> usize {
        self.ndim()
    }

    /// The shape, or the extent of `dim`.
    #[pyo3(signature = (dim=None))]
    fn size<'py>(&self, py: Python<'py>, dim: Option<&Object<'_>>) -> PyResult<Object<'py>> {
        let (shape, at) = (self.shape(), At("size", "dim"));
        let Some(dim) = dim.map(|dim| at.int(dim)).transpose()? else {
            return Ok(PyTuple::new(py, shape)?.into_any());
        };
        let index = if dim < 0 {
            dim + shape.len() as i64
        } else {
            dim
        };
        let extent = shape.get(index as usize).ok_or_else(|| {
            PyIndexError::new_err(format!(
                "{at}: {dim} is out of range for {} dimensions",
                shape.len()
            ))
        })?;
        output::object(py, extent)
    }

    /// A view with the dimensions in reverse order.
    #[getter(T)]
    fn reversed_dims(&self, py: Python<'_>) -> PyResult<Tensor> {
        calls::permute(py, self, &(0..self.ndim() as i64).rev().collect::<Ints>())
    }

    /// The positions of the elements that are not zero, as a matrix with one row for each. With
    /// `as_tuple`, it returns one vector of indices for each dimension instead.
    #[pyo3(signature = (*, as_tuple=false))]
    fn nonzero<'py>(&self, py: Python<'py>, as_tuple: bool) -> PyResult<Object<'py>> {
        match as_tuple {
            true => output::tuple(py, calls::nonzero_tuple(py, self)?),
            false => output::object(py, calls::nonzero(py, self)?),
        }
    }

    /// Contracts the tensor's last `dims` dimensions with the first `dims` of `other`. `dims` may
    /// instead be two lists, which name the dimensions to contract in each tensor.
    #[pyo3(signature = (other, dims=None), text_signature = "($self, other, dims=2)")]
    fn tensordot(&self, other: &Object<'_>, dims: Option<&Object<'_>>) -> PyResult<Tensor> {
        let (py, at) = (other.py(), At("tensordot", "dims"));
        let other = At("tensordot", "other").tensor(other)?;
        let Some(pair) = dims.filter(|dims| is_sequence(dims)) else {
            return calls::tensordot(py, self, other, dims.map_or(Ok(2), |dims| at.int(dims))?);
        };
        let lists = pair.extract::<[Object<'_>; 2]>();
        let [own, others] = lists.map_err(|_| at.expected("an integer or two lists", pair))?;
        calls::tensordot_dims(py, self, other, &at.ints(&own)?, &at.ints(&others)?)
    }

    /// Joins `other` to the end of the tensor along `dim`.
    #[pyo3(signature = (other, dim=None), text_signature = "($self, other, dim=0)")]
    fn cat(&self, other: &Object<'_>, dim: Option<&Object<'_>>) -> PyResult<Tensor> {
        let dim = dim.map_or(Ok(0), |dim| At("cat", "dim").int(dim))?;
        calls::cat(other.py(), self, At("cat", "other").tensor(other)?, dim)
    }
}
