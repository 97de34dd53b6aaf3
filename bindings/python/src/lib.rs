//! `tensorx._native`: Python's view of the C ABI. Every rule lives in the library; this converts.

mod argument;
mod arithmetic;
mod autograd;
mod call;
mod callback;
mod conversions;
mod create;
mod cuda;
mod device;
mod dispatch;
mod doctor;
mod dtype;
mod exchange;
mod foreign;
mod generator;
mod gil;
mod hook;
mod indexing;
mod kernels;
mod library;
mod models;
mod named;
mod nested;
mod object;
mod output;
mod pickling;
mod reductions;
mod scalar;
mod shapes;
mod status;
mod tensor;
mod training;
mod ufunc;
mod usage;
mod value;
mod warnings;

mod generated {
    pub mod calls;
    pub mod ffi;
    pub mod signatures;
}

use pyo3::prelude::*;

use generated::{calls, ffi, signatures};

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

/// The compiled part of tensorx. Import `tensorx` instead.
#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    refuse_a_subinterpreter()?;
    library::register(module)?;
    warnings::install();
    module.add_class::<tensor::Tensor>()?;
    module.add_class::<generator::Generator>()?;
    module.add_class::<hook::Hook>()?;
    dispatch::register(module, &signatures::FUNCTIONS)?;
    call::register(module)?;
    autograd::register(module)?;
    create::register(module)?;
    pickling::register(module)?;
    shapes::register(module)?;
    usage::register(module)?;
    exchange::register(module)?;
    add_methods_as_functions(module)?;
    add_submodule(module, "cuda", cuda::register)?;
    add_submodule(module, "training", training::register)?;
    add_submodule(module, "doctor", doctor::register)?;
    add_submodule(module, "kernels", kernels::register)?;
    add_submodule(module, "models", models::register)
}

/// Deleters and callbacks attach their thread to the main interpreter. Under a subinterpreter they
/// would wait for ever.
fn refuse_a_subinterpreter() -> PyResult<()> {
    // SAFETY: a module is set up on an attached thread. The main interpreter's id is 0.
    if unsafe { pyo3::ffi::PyInterpreterState_GetID(pyo3::ffi::PyInterpreterState_Get()) } != 0 {
        return Err(pyo3::exceptions::PyImportError::new_err(
            "tensorx runs only in the main interpreter; under mod_wsgi, set `WSGIApplicationGroup %{GLOBAL}`",
        ));
    }
    Ok(())
}

/// Makes each public method a function of the module too. `Tensor.relu` already takes the tensor as
/// its first argument, so no wrapper is needed.
fn add_methods_as_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<tensor::Tensor>();
    for name in class.dir()? {
        let name: &str = name.extract()?;
        if !name.starts_with('_') && !module.dict().contains(name)? {
            let member = class.getattr(name)?;
            if member.is_callable() {
                module.add(name, member)?;
            }
        }
    }
    Ok(())
}

/// Makes `tensorx._native.NAME` importable, and leaves it out of `__all__`.
fn add_submodule(parent: &Bound<'_, PyModule>, name: &str, register: Register) -> PyResult<()> {
    let py = parent.py();
    let full_name = format!("tensorx._native.{name}");
    let module = PyModule::new(py, &full_name)?;
    register(&module)?;
    py.import("sys")?
        .getattr("modules")?
        .set_item(full_name, &module)?;
    parent.setattr(name, module)
}
