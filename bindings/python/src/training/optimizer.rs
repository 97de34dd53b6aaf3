//! An optimizer, and a scaler of losses.

use std::ffi::{CString, c_void};
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::{At, Object};
use crate::callback::{function_in, in_python};
use crate::ffi::{self, tx_grad_scaler, tx_optimizer, tx_optimizer_option, tx_status};
use crate::gil::{self, Work};
use crate::named::{self, Pairs};
use crate::output;
use crate::tensor::Tensor;

type Options<'py> = Vec<(CString, Object<'py>)>;

/// Releases the GIL, since every call takes a lock that a step on another thread may hold.
fn run(py: Python<'_>, call: impl FnMut() -> tx_status) -> PyResult<()> {
    gil::run(py, Work::LONG, call)
}

/// The result points into `options`.
fn c_options(options: &Options<'_>) -> PyResult<Vec<tx_optimizer_option>> {
    let one = |(name, value): &(CString, Object<'_>)| {
        let value = At("optimizer", &name.to_string_lossy()).float(value)?;
        Ok(tx_optimizer_option {
            name: name.as_ptr(),
            value,
        })
    };
    options.iter().map(one).collect()
}

/// The library's optimizer, inside a `tensorx.Optimizer`.
#[pyclass(frozen, module = "tensorx._native.training")]
pub struct Stepper(*mut tx_optimizer);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Stepper {}
// SAFETY: as above.
unsafe impl Sync for Stepper {}

impl Drop for Stepper {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_optimizer_release(self.0) };
    }
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(py: Python<'_>, kind: i32, options: Options<'_>) -> PyResult<Self> {
        let (given, mut made) = (c_options(&options)?, Self(ptr::null_mut()));
        // SAFETY: the list has that length, and there is a place for the answer.
        run(py, || unsafe {
            ffi::tx_optimizer_new(
                kind,
                ptr::null(),
                0,
                given.as_ptr(),
                given.len(),
                &mut made.0,
            )
        })?;
        Ok(made)
    }

    fn add_group(&self, params: &Object<'_>, options: Options<'_>) -> PyResult<()> {
        let (tensors, given) = (
            At("optimizer", "params").tensors(params)?,
            c_options(&options)?,
        );
        // SAFETY: live handles, and the lists have those lengths.
        run(params.py(), || unsafe {
            ffi::tx_optimizer_add_group(
                self.0,
                tensors.as_ptr(),
                tensors.len(),
                given.as_ptr(),
                given.len(),
            )
        })
    }

    fn option(&self, py: Python<'_>, group: usize, name: CString) -> PyResult<f64> {
        let mut value = 0.0;
        // SAFETY: a live handle, a C string, and a place for the answer.
        run(py, || unsafe {
            ffi::tx_optimizer_get_option(self.0, group, name.as_ptr(), &mut value)
        })?;
        Ok(value)
    }

    fn set_options(&self, py: Python<'_>, group: usize, options: Options<'_>) -> PyResult<()> {
        let given = c_options(&options)?;
        // SAFETY: a live handle, and the list has that length.
        run(py, || unsafe {
            ffi::tx_optimizer_set_options(self.0, group, given.as_ptr(), given.len())
        })
    }

    fn zero_grad(&self, py: Python<'_>, set_to_none: bool) -> PyResult<()> {
        // SAFETY: a live handle.
        run(py, || unsafe {
            ffi::tx_optimizer_zero_grad(self.0, set_to_none)
        })
    }

    fn step(&self, py: Python<'_>, closure: Option<Py<PyAny>>) -> PyResult<()> {
        // SAFETY: a live handle, and the callback fits the context, which outlives the call.
        run(py, || unsafe {
            let Some(closure) = &closure else {
                return ffi::tx_optimizer_step(self.0);
            };
            let context = ptr::from_ref(closure).cast_mut().cast();
            ffi::tx_optimizer_step_with(self.0, Some(run_closure), context, ptr::null_mut())
        })
    }

    fn state_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        // SAFETY: a live handle, and a place for the answer.
        named::dict_of(py, None, |out| unsafe {
            ffi::tx_optimizer_state_dict(self.0, out)
        })
    }

    fn load_state_dict(&self, py: Python<'_>, state: Pairs<'_>) -> PyResult<()> {
        // SAFETY: a live handle, and the arrays have that length.
        named::load_state(py, &state, |names, tensors, count| unsafe {
            ffi::tx_optimizer_load_state_dict(self.0, names, tensors, count)
        })
    }
}

unsafe extern "C" fn run_closure(context: *mut c_void, loss: *mut f64) -> tx_status {
    // SAFETY: the context is `step`'s closure, and there is a place for the loss.
    in_python(|py| unsafe {
        *loss = function_in(py, context).call0()?.extract()?;
        Ok(())
    })
}

/// The library's loss scaler, inside a `tensorx.GradScaler`.
#[pyclass(frozen, module = "tensorx._native.training")]
pub struct Scaler(*mut tx_grad_scaler);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Scaler {}
// SAFETY: as above.
unsafe impl Sync for Scaler {}

impl Drop for Scaler {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_grad_scaler_release(self.0) };
    }
}

#[pymethods]
impl Scaler {
    #[new]
    fn new(py: Python<'_>, scale: f64, growth: f64, backoff: f64, interval: i64) -> PyResult<Self> {
        let mut made = Self(ptr::null_mut());
        // SAFETY: a place for the answer.
        run(py, || unsafe {
            ffi::tx_grad_scaler_new(scale, growth, backoff, interval, &mut made.0)
        })?;
        Ok(made)
    }

    fn scale(&self, py: Python<'_>, loss: &Object<'_>) -> PyResult<Tensor> {
        let loss = At("scale", "outputs").tensor(loss)?;
        output::tensor(|out| {
            // SAFETY: live handles, and a place for the answer.
            run(py, || unsafe {
                ffi::tx_grad_scaler_scale(self.0, loss.as_ptr(), out)
            })
        })
    }

    fn unscale(&self, py: Python<'_>, stepper: &Stepper) -> PyResult<()> {
        // SAFETY: live handles.
        run(py, || unsafe {
            ffi::tx_grad_scaler_unscale(self.0, stepper.0)
        })
    }

    fn step(&self, py: Python<'_>, stepper: &Stepper) -> PyResult<()> {
        // SAFETY: live handles.
        run(py, || unsafe {
            ffi::tx_grad_scaler_step(self.0, stepper.0)
        })
    }

    fn update(&self, py: Python<'_>) -> PyResult<()> {
        // SAFETY: a live handle.
        run(py, || unsafe { ffi::tx_grad_scaler_update(self.0) })
    }

    fn get_scale(&self, py: Python<'_>) -> PyResult<f64> {
        let mut scale = 0.0;
        // SAFETY: a live handle, and a place for the answer.
        run(py, || unsafe {
            ffi::tx_grad_scaler_get_scale(self.0, &mut scale)
        })
        .map(|()| scale)
    }

    fn state_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        // SAFETY: a live handle, and a place for the answer.
        named::dict_of(py, None, |out| unsafe {
            ffi::tx_grad_scaler_state_dict(self.0, out)
        })
    }

    fn load_state_dict(&self, py: Python<'_>, state: Pairs<'_>) -> PyResult<()> {
        // SAFETY: a live handle, and the arrays have that length.
        named::load_state(py, &state, |names, tensors, count| unsafe {
            ffi::tx_grad_scaler_load_state_dict(self.0, names, tensors, count)
        })
    }
}
