//! Recognizes objects of NumPy and PyTorch without importing either.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use crate::object::Object;

/// Whether `object` is an instance of `module.class`. It cannot be if nobody has imported `module`.
pub fn is_instance(object: &Object<'_>, module: &str, class: &str) -> bool {
    let found = attribute(object.py(), module, class);
    found.is_some_and(|class| object.is_instance(&class).unwrap_or(false))
}

/// `module.name`, if the module has been imported.
pub fn attribute<'py>(py: Python<'py>, module: &str, name: &str) -> Option<Object<'py>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let module = MODULES
        .import(py, "sys", "modules")
        .ok()?
        .get_item(module)
        .ok()??;
    module.getattr(name).ok()
}

/// The name of a `torch.dtype`, `torch.layout` or the like, without its `torch.`.
pub fn torch_name(object: &Object<'_>) -> PyResult<String> {
    let name = object.str()?;
    Ok(name.to_str()?.trim_start_matches("torch.").to_owned())
}
