//! The contents of `tensorx._native.training`, on which the package's Python code builds its
//! optimizers, autocast, checkpoints and training on several ranks.

mod checkpoint;
mod optimizer;
mod ranks;

use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::argument::{At, Object};
use crate::gil::{self, Work};
use crate::tensor::Tensor;
use crate::{dtype, ffi, hook, output};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<optimizer::Stepper>()?;
    module.add_class::<optimizer::Scaler>()?;
    module.add_function(wrap_pyfunction!(ranks::broadcast, module)?)?;
    module.add_function(wrap_pyfunction!(ranks::average, module)?)?;
    module.add_function(wrap_pyfunction!(ranks::withdraw, module)?)?;
    module.add_function(wrap_pyfunction!(hook::register_hook, module)?)?;
    module.add_function(wrap_pyfunction!(checkpoint::checkpoint, module)?)?;
    module.add_function(wrap_pyfunction!(clip_norm, module)?)?;
    module.add_function(wrap_pyfunction!(clip_value, module)?)?;
    module.add_function(wrap_pyfunction!(rng_state, module)?)?;
    module.add_function(wrap_pyfunction!(set_rng_state, module)?)?;
    module.add_function(wrap_pyfunction!(autocast_dtype, module)?)?;
    module.add_function(wrap_pyfunction!(set_autocast, module)?)
}

#[pyfunction]
fn clip_norm(params: &Object<'_>, most: f64, order: f64, strict: bool) -> PyResult<Tensor> {
    let (py, params) = (
        params.py(),
        At("clip_grad_norm_", "parameters").tensors(params)?,
    );
    output::tensor(|out| {
        // SAFETY: live handles, and a place for the answer.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_clip_grad_norm_(params.as_ptr(), params.len(), most, order, strict, out)
        })
    })
}

#[pyfunction]
fn clip_value(params: &Object<'_>, most: f64) -> PyResult<()> {
    let (py, params) = (
        params.py(),
        At("clip_grad_value_", "parameters").tensors(params)?,
    );
    // SAFETY: live handles.
    gil::run(py, Work::LONG, || unsafe {
        ffi::tx_clip_grad_value_(params.as_ptr(), params.len(), most)
    })
}

#[pyfunction]
fn rng_state(device: &Object<'_>) -> PyResult<Tensor> {
    let (py, device) = (device.py(), At("get_rng_state", "device").device(device)?);
    output::tensor(|out| {
        // SAFETY: a place for the answer.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_get_rng_state(device, out)
        })
    })
}

#[pyfunction]
fn set_rng_state(state: &Object<'_>, device: &Object<'_>) -> PyResult<()> {
    let (py, device) = (device.py(), At("set_rng_state", "device").device(device)?);
    let state = At("set_rng_state", "state").tensor(state)?;
    // SAFETY: a live handle.
    gil::run(py, Work::LONG, || unsafe {
        ffi::tx_set_rng_state(state.as_ptr(), device)
    })
}

#[pyfunction]
fn autocast_dtype<'py>(device: &Object<'py>) -> PyResult<Option<Bound<'py, PyString>>> {
    let (py, device) = (device.py(), At("autocast", "device_type").device(device)?);
    let (mut enabled, mut found) = (false, dtype::FLOAT32);
    // SAFETY: places for the answers.
    gil::run_in_libtorch(py, Work::NONE, || unsafe {
        ffi::tx_autocast_dtype(device, &mut enabled, &mut found)
    })?;
    enabled.then(|| dtype::to_python(py, found)).transpose()
}

#[pyfunction]
fn set_autocast(device: &Object<'_>, dtype: Option<&Object<'_>>) -> PyResult<()> {
    let (py, device) = (device.py(), At("autocast", "device_type").device(device)?);
    let dtype = dtype
        .map(|dtype| At("autocast", "dtype").dtype(dtype))
        .transpose()?;
    // SAFETY: a dtype, or NULL.
    gil::run_in_libtorch(py, Work::NONE, || unsafe {
        ffi::tx_set_autocast(device, dtype.as_ref().map_or(ptr::null(), ptr::from_ref))
    })
}
