//! Short forms for working with any Python object.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyRange, PyTuple};

pub type Object<'py> = Bound<'py, PyAny>;

#[inline]
pub fn object<'py>(py: Python<'py>, value: impl IntoPyObject<'py>) -> PyResult<Object<'py>> {
    value.into_bound_py_any(py)
}

/// Whether `object` is a list, a tuple or a range.
#[inline]
pub fn is_sequence(object: &Object<'_>) -> bool {
    object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyRange>()
}

/// An empty vector with room for `count` items, or a `MemoryError`.
pub fn reserved<T>(count: usize) -> PyResult<Vec<T>> {
    let mut items = Vec::new();
    let no_memory = |_| PyMemoryError::new_err(format!("no memory for {count} items"));
    items.try_reserve_exact(count).map_err(no_memory)?;
    Ok(items)
}
