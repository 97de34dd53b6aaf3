//! Creating tensors, in PyTorch's forms.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt};

use crate::argument::{At, Object, is_sequence};
use crate::ffi::{tx_device, tx_dtype};
use crate::nested::Nest;
use crate::tensor::Tensor;
use crate::{calls, device, dtype, foreign, output, scalar};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(tensor, module)?)?;
    module.add_function(wrap_pyfunction!(arange, module)?)?;
    module.add_function(wrap_pyfunction!(randint, module)?)
}

/// The keywords of a function that creates a tensor.
struct Options {
    dtype: tx_dtype,
    device: tx_device,
    requires_grad: bool,
}

/// A new tensor, made to require a gradient or left as it is.
#[inline]
pub fn as_leaf(py: Python<'_>, tensor: Tensor, requires_grad: bool) -> PyResult<Tensor> {
    if requires_grad {
        calls::set_requires_grad(py, &tensor, true)
    } else {
        Ok(tensor)
    }
}

impl Options {
    fn new(
        function: &str,
        dtype: Option<&Object<'_>>,
        default_dtype: tx_dtype,
        device: Option<&Object<'_>>,
        requires_grad: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let at = |name| At(function, name);
        Ok(Self {
            dtype: dtype.map_or(Ok(default_dtype), |value| at("dtype").dtype(value))?,
            device: device.map_or(Ok(device::CPU), |value| at("device").device(value))?,
            requires_grad: at("requires_grad").switch(requires_grad)?,
        })
    }

    /// The new tensor, as a leaf that requires a gradient if that was asked for.
    fn finish<'py>(&self, py: Python<'py>, tensor: Tensor) -> PyResult<Object<'py>> {
        output::object(py, as_leaf(py, tensor, self.requires_grad)?)
    }
}

/// `object` if it is a tensor, else a tensor on its memory if it is an array that DLPack reaches.
pub fn shared<'py>(object: &Object<'py>) -> PyResult<Option<Bound<'py, Tensor>>> {
    if let Ok(tensor) = object.cast_exact::<Tensor>() {
        return Ok(Some(tensor.clone()));
    }
    if !object.hasattr(intern!(object.py(), "__dlpack__"))? {
        return Ok(None);
    }
    if foreign::is_instance(object, "numpy.ma", "MaskedArray") {
        return Err(PyTypeError::new_err(
            "a tensor cannot hold an array's mask; pass array.filled(value)",
        ));
    }
    import("from_dlpack", object).map(Some)
}

/// Calls the module's function `route`.
fn import<'py>(route: &str, object: &Object<'py>) -> PyResult<Bound<'py, Tensor>> {
    let module = object
        .py()
        .import(intern!(object.py(), "tensorx._native"))?;
    Ok(module.call_method1(route, (object,))?.cast_into()?)
}

/// `data` as a tensor. An array is shared; numbers are put in a new one, of `dtype` if that is given.
pub fn as_tensor<'py>(
    at: At<'_>,
    data: &Object<'py>,
    dtype: Option<tx_dtype>,
) -> PyResult<Bound<'py, Tensor>> {
    if let Some(tensor) = shared(data)? {
        return Ok(tensor);
    }
    let (py, nest) = (data.py(), Nest::read(at, data)?);
    let own = match foreign::is_instance(data, "numpy", "generic") {
        true => dtype::from_python(&data.getattr("dtype")?)?,
        false => None,
    };
    let dtype = dtype.or(own).unwrap_or_else(|| nest.natural_dtype());
    Bound::new(py, nest.to_tensor(py, at, dtype)?)
}

/// A new tensor with a copy of `data`: a number, nested lists, or any array.
///
/// Without a `dtype`, an array keeps its own and numbers give bool, int64, float32 or complex64.
/// To share an array's memory instead, use `from_dlpack`.
#[pyfunction]
#[pyo3(
    signature = (data, *, dtype=None, device=None, requires_grad=None),
    text_signature = "(data, *, dtype=None, device=None, requires_grad=False)"
)]
fn tensor(
    data: &Object<'_>,
    dtype: Option<&Object<'_>>,
    device: Option<&Object<'_>>,
    requires_grad: Option<&Object<'_>>,
) -> PyResult<Tensor> {
    let (py, at) = (data.py(), |name| At("tensor", name));
    let dtype = dtype.map(|dtype| at("dtype").dtype(dtype)).transpose()?;
    let device = device
        .map(|device| at("device").device(device))
        .transpose()?;
    let requires_grad = at("requires_grad").switch(requires_grad)?;
    let is_plain = is_sequence(data)
        || data.is_instance_of::<PyInt>()
        || data.is_instance_of::<PyFloat>()
        || data.is_instance_of::<PyComplex>();
    let source = as_tensor(at("data"), data, dtype)?;
    let mut tensor = calls::detach(py, source.get())?;
    let own = tensor.dtype();
    match dtype
        .filter(|dtype| (dtype.code, dtype.bits, dtype.lanes) != (own.code, own.bits, own.lanes))
    {
        Some(dtype) => tensor = calls::to_dtype(py, &tensor, dtype)?,
        None if is_plain => {}
        None => tensor = calls::copy(py, &tensor)?,
    }
    if let Some(device) = device {
        tensor = calls::to_device(py, &tensor, device)?;
    }
    as_leaf(py, tensor, requires_grad)
}

/// The values from `start` up to, but not including, `end`, `step` apart. A lone argument is `end`.
#[pyfunction]
#[pyo3(
    signature = (start=None, end=None, step=None, *, dtype=None, device=None, requires_grad=None),
    text_signature = "(start=None, end=None, step=1, *, dtype=None, device=None, requires_grad=False)"
)]
fn arange<'py>(
    py: Python<'py>,
    start: Option<&Object<'_>>,
    end: Option<&Object<'_>>,
    step: Option<&Object<'_>>,
    dtype: Option<&Object<'_>>,
    device: Option<&Object<'_>>,
    requires_grad: Option<&Object<'_>>,
) -> PyResult<Object<'py>> {
    let at = |name| At("arange", name);
    let (start, end) = match (start, end) {
        (Some(start), Some(end)) => (at("start").scalar(start)?, at("end").scalar(end)?),
        (Some(end), None) | (None, Some(end)) => (scalar::int(0), at("end").scalar(end)?),
        (None, None) => return Err(PyTypeError::new_err(format!("{} is missing", at("end")))),
    };
    let step = step.map_or(Ok(scalar::int(1)), |step| at("step").scalar(step))?;
    let options = Options::new("arange", dtype, dtype::FLOAT32, device, requires_grad)?;
    options.finish(
        py,
        calls::arange(py, start, end, step, options.dtype, options.device)?,
    )
}

/// A tensor of integers drawn uniformly from `low` up to, but not including, `high`. With two
/// arguments, those are `high` and `shape`. `size` is PyTorch's name for `shape`.
#[pyfunction]
#[pyo3(
    signature = (low=None, high=None, shape=None, *, size=None, generator=None, dtype=None, device=None, requires_grad=None),
    text_signature = "(low=None, high=None, shape=None, *, size=None, generator=None, dtype=None, device=None, requires_grad=False)"
)]
#[allow(clippy::too_many_arguments)]
fn randint<'py>(
    py: Python<'py>,
    low: Option<&Object<'py>>,
    high: Option<&Object<'py>>,
    shape: Option<&Object<'py>>,
    size: Option<&Object<'py>>,
    generator: Option<&Object<'_>>,
    dtype: Option<&Object<'_>>,
    device: Option<&Object<'_>>,
    requires_grad: Option<&Object<'_>>,
) -> PyResult<Object<'py>> {
    let at = |name| At("randint", name);
    let (low, high, shape) = match (low, high, shape.xor(size)) {
        (Some(low), Some(high), Some(shape)) => (at("low").int(low)?, high, shape),
        (Some(high), None, Some(shape)) | (None, Some(high), Some(shape)) => (0, high, shape),
        (Some(high), Some(shape), None) if is_sequence(shape) && size.is_none() => (0, high, shape),
        _ => {
            let message = "randint: give `high`, and one list of integers as `shape` or `size`";
            return Err(PyTypeError::new_err(message));
        }
    };
    let (high, shape) = (at("high").int(high)?, at("shape").ints(shape)?);
    let options = Options::new("randint", dtype, dtype::INT64, device, requires_grad)?;
    let (dtype, device) = (options.dtype, options.device);
    let drawn = match generator
        .map(|generator| at("generator").generator(generator))
        .transpose()?
    {
        Some(generator) => calls::randint_with(py, low, high, &shape, generator, dtype, device),
        None => calls::randint(py, low, high, &shape, dtype, device),
    };
    options.finish(py, drawn?)
}

#[pymethods]
impl Tensor {
    #[new]
    #[pyo3(
        signature = (data, *, dtype=None, device=None, requires_grad=None),
        text_signature = "(data, *, dtype=None, device=None, requires_grad=False)"
    )]
    fn new(
        data: &Object<'_>,
        dtype: Option<&Object<'_>>,
        device: Option<&Object<'_>>,
        requires_grad: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        tensor(data, dtype, device, requires_grad)
    }
}
