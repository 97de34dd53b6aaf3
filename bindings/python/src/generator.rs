//! The `Generator` class.

use std::ptr::{self, NonNull};

use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;

use crate::argument::{At, Object};
use crate::ffi::{self, tx_generator};
use crate::gil::{self, Work};
use crate::tensor::Tensor;
use crate::{device, output};

/// The seed of a new `torch.Generator`.
const DEFAULT_SEED: u64 = 67_280_421_310_721;

/// A separate stream of random numbers, to pass as `generator` to `randn` and the like. It draws
/// the same numbers as a `torch.Generator` with the same seed.
#[pyclass(frozen, module = "tensorx")]
pub struct Generator(NonNull<tx_generator>);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Generator {}
// SAFETY: as above.
unsafe impl Sync for Generator {}

impl Drop for Generator {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { ffi::tx_generator_release(self.as_ptr()) };
    }
}

impl Generator {
    /// Takes over a handle, or gives `None` for NULL.
    ///
    /// # Safety
    /// The handle must be the caller's to release.
    pub unsafe fn from_raw(handle: *mut tx_generator) -> Option<Self> {
        NonNull::new(handle).map(Self)
    }

    pub fn as_ptr(&self) -> *mut tx_generator {
        self.0.as_ptr()
    }
}

// Each call takes the generator's lock, which a long draw on another thread may hold.
#[pymethods]
impl Generator {
    #[new]
    #[pyo3(signature = (seed=None, device=None))]
    fn new(
        py: Python<'_>,
        seed: Option<&Object<'_>>,
        device: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let seed = seed.map_or(Ok(DEFAULT_SEED), |seed| At("Generator", "seed").seed(seed))?;
        let device = device.map_or(Ok(device::CPU), |value| {
            At("Generator", "device").device(value)
        })?;
        let mut handle = ptr::null_mut();
        // SAFETY: a place for the answer.
        let outcome = gil::run(py, Work::LONG, || unsafe {
            ffi::tx_generator_new(seed, device, &mut handle)
        });
        // SAFETY: the handle is ours, or NULL.
        let generator = unsafe { Self::from_raw(handle) };
        outcome?;
        generator
            .ok_or_else(|| PySystemError::new_err("the library gave no generator and no error"))
    }

    /// Starts the stream again from `seed`, and gives the generator back.
    fn manual_seed<'py>(slf: Bound<'py, Self>, seed: &Object<'_>) -> PyResult<Bound<'py, Self>> {
        let (handle, seed) = (slf.get().as_ptr(), At("manual_seed", "seed").seed(seed)?);
        // SAFETY: a live handle.
        gil::run(slf.py(), Work::LONG, || unsafe {
            ffi::tx_generator_manual_seed(handle, seed)
        })?;
        Ok(slf)
    }

    /// A copy of the generator's state, as a tensor of bytes.
    fn get_state(&self, py: Python<'_>) -> PyResult<Tensor> {
        output::tensor(|out| {
            // SAFETY: a live handle, and a place for the answer.
            gil::run(py, Work::LONG, || unsafe {
                ffi::tx_generator_state(self.as_ptr(), out)
            })
        })
    }

    /// Restores a state from `get_state`.
    fn set_state(&self, py: Python<'_>, state: &Object<'_>) -> PyResult<()> {
        let state = At("set_state", "state").tensor(state)?;
        // SAFETY: live handles.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_generator_set_state(self.as_ptr(), state.as_ptr())
        })
    }
}

impl At<'_> {
    pub fn generator<'a>(self, object: &'a Object<'_>) -> PyResult<&'a Generator> {
        let generator = object.cast().map(Bound::get);
        generator.map_err(|_| self.expected("a tensorx.Generator", object))
    }
}
