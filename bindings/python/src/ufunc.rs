//! NumPy's functions on a tensor.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::argument::Object;
use crate::calls;
use crate::tensor::Tensor;

/// NumPy turns `array + t` into `np.add(array, t)`. This gives the method of `t` that such a ufunc
/// stands for.
fn reflection(ufunc: &str) -> Option<&'static str> {
    Some(match ufunc {
        "add" => "__radd__",
        "subtract" => "__rsub__",
        "multiply" => "__rmul__",
        "divide" => "__rtruediv__",
        "floor_divide" => "__rfloordiv__",
        "remainder" => "__rmod__",
        "power" => "__rpow__",
        "matmul" => "__rmatmul__",
        "bitwise_and" => "__rand__",
        "bitwise_or" => "__ror__",
        "bitwise_xor" => "__rxor__",
        "left_shift" => "__rlshift__",
        "right_shift" => "__rrshift__",
        "less" => "__gt__",
        "less_equal" => "__ge__",
        "greater" => "__lt__",
        "greater_equal" => "__le__",
        "equal" => "__eq__",
        "not_equal" => "__ne__",
        _ => return None,
    })
}

/// An array on the memory of `object`, if that is a tensor.
fn as_array<'py>(object: Object<'py>) -> PyResult<Object<'py>> {
    let py = object.py();
    let Ok(tensor) = object.cast_exact::<Tensor>() else {
        return Ok(object);
    };
    if calls::requires_grad(py, tensor.get())? && calls::is_grad_enabled(py)? {
        return Err(PyTypeError::new_err(
            "NumPy would drop the tensor's gradient; use tensorx's operator, or pass tensor.detach()",
        ));
    }
    py.import("numpy")?.call_method1("asarray", (object,))
}

#[pymethods]
impl Tensor {
    /// `array + t` and the like give a tensor. Anything else, `array += t` included, is NumPy's own
    /// function, which may read the tensor's memory.
    #[pyo3(signature = (ufunc, method, /, *inputs, **options))]
    fn __array_ufunc__<'py>(
        t: &Bound<'py, Self>,
        ufunc: &Object<'py>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        if let ("__call__", None, Ok((left, right))) = (
            method,
            options,
            inputs.extract::<(Object<'_>, Object<'_>)>(),
        ) && right.is(t)
            && !left.is_instance_of::<Self>()
            && let Some(name) = reflection(&ufunc.getattr("__name__")?.extract::<String>()?)
        {
            let result = t.call_method1(name, (left,))?;
            if result.is_instance_of::<Self>() {
                return Ok(result);
            }
        }
        let py = t.py();
        let option = |name| options.map_or(Ok(None), |options| options.get_item(name));
        let mut written: Vec<Object<'_>> =
            option("out")?.map_or(Ok(Vec::new()), |out| out.extract())?;
        written.extend(inputs.iter().take((method == "at").into()));
        // NumPy's write would ignore the read-only flag, and autograd would not notice it.
        if written.iter().any(|output| output.is_instance_of::<Self>()) {
            return Err(PyTypeError::new_err(
                "a NumPy function cannot write to a tensor; use an in-place operator, or np.asarray(tensor)",
            ));
        }
        if let (Some(options), Some(mask)) = (options, option("where")?) {
            options.set_item("where", as_array(mask)?)?;
        }
        let arrays = inputs.iter().map(as_array).collect::<PyResult<Vec<_>>>()?;
        ufunc.call_method(method, PyTuple::new(py, arrays)?, options)
    }
}
