//! The `Tensor` class: one handle, and what can be asked of it without libtorch.

use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use tensorx_dlpack::python::preserving_error;

use crate::ffi::{self, tx_device, tx_dtype, tx_tensor};
use crate::status::check;
use crate::{device, dtype};

/// An array of numbers whose shape, strides, dtype, device and address never change.
///
/// Make one with `tensor`, `from_dlpack`, or a function such as `zeros`.
#[pyclass(frozen, weakref, module = "tensorx")]
pub struct Tensor {
    handle: NonNull<tx_tensor>,
    /// 0 until [`weight`](Self::weight) has been asked for.
    weight: AtomicU32,
}

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Tensor {}
// SAFETY: as above.
unsafe impl Sync for Tensor {}

impl Drop for Tensor {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is ours. A `Tensor` is only dropped by a thread that is attached.
        unsafe {
            let release = || ffi::tx_release(self.as_ptr());
            if pyo3::ffi::PyErr_Occurred().is_null() {
                release();
            } else {
                preserving_error(Python::assume_attached(), release);
            }
        }
    }
}

impl Tensor {
    /// Takes over a handle, or gives `None` for NULL.
    ///
    /// # Safety
    /// The handle must be the caller's to release, and the result must be dropped with the GIL held.
    #[inline]
    pub unsafe fn from_raw(handle: *mut tx_tensor) -> Option<Self> {
        Some(Self {
            handle: NonNull::new(handle)?,
            weight: AtomicU32::new(0),
        })
    }

    /// The handle, borrowed.
    #[inline]
    pub fn as_ptr(&self) -> *mut tx_tensor {
        self.handle.as_ptr()
    }

    /// Asks with a C function that cannot fail on a live handle.
    #[inline]
    fn ask<T>(
        &self,
        mut answer: T,
        question: unsafe extern "C" fn(*const tx_tensor, *mut T) -> ffi::tx_status,
    ) -> T {
        // SAFETY: a live handle, and a place for the answer.
        unsafe { question(self.as_ptr(), &mut answer) };
        answer
    }

    fn per_dimension(&self, array: *const i64) -> &[i64] {
        match self.ndim() {
            0 => &[],
            // SAFETY: the library's array, which lives as long as the handle.
            ndim => unsafe { slice::from_raw_parts(array, ndim) },
        }
    }

    pub fn shape(&self) -> &[i64] {
        self.per_dimension(self.ask(ptr::null(), ffi::tx_shape))
    }

    pub fn strides(&self) -> &[i64] {
        self.per_dimension(self.ask(ptr::null(), ffi::tx_strides))
    }

    #[inline]
    pub fn dtype(&self) -> tx_dtype {
        self.ask(dtype::FLOAT32, ffi::tx_dtype_of)
    }

    #[inline]
    pub fn device(&self) -> tx_device {
        self.ask(device::CPU, ffi::tx_device_of)
    }

    /// How much work the tensor adds to a call, for deciding whether to release the GIL. On the CPU
    /// it is the number of elements. On a GPU it is the maximum, since any call may have to wait.
    #[inline]
    pub fn weight(&self) -> u32 {
        match self.weight.load(Relaxed) {
            0 => {
                let count = u32::try_from(self.numel().max(1)).ok();
                let weight = count
                    .filter(|_| device::is_cpu(self.device()))
                    .unwrap_or(u32::MAX);
                self.weight.store(weight, Relaxed);
                weight
            }
            known => known,
        }
    }
}

#[pymethods]
impl Tensor {
    /// The number of dimensions.
    #[getter]
    pub fn ndim(&self) -> usize {
        self.ask(0, ffi::tx_ndim)
    }

    /// The extent of each dimension.
    #[getter(shape)]
    fn shape_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.shape())
    }

    /// The step along each dimension, in elements. It may be zero or negative.
    #[getter(strides)]
    fn strides_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.strides())
    }

    /// PyTorch's name for the element type, such as "float32".
    #[getter(dtype)]
    fn dtype_name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        dtype::to_python(py, self.dtype())
    }

    /// The bytes of one element.
    #[getter]
    fn itemsize(&self) -> usize {
        dtype::size(self.dtype())
    }

    /// PyTorch's name for where the memory is, such as "cpu" or "cuda:0".
    #[getter(device)]
    fn device_name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        device::to_python(py, self.device())
    }

    /// Whether the memory must not be written. Every view and export of it is read-only too.
    #[getter]
    pub fn is_read_only(&self) -> bool {
        self.ask(false, ffi::tx_is_read_only)
    }

    /// The number of elements.
    pub fn numel(&self) -> i64 {
        self.ask(0, ffi::tx_numel)
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.ask(false, ffi::tx_is_contiguous)
    }

    /// The address of the first element.
    pub fn data_ptr(&self, py: Python<'_>) -> PyResult<usize> {
        let mut address = ptr::null_mut();
        // SAFETY: a live handle, and a place for the answer.
        check(py, unsafe { ffi::tx_data_ptr(self.as_ptr(), &mut address) })?;
        Ok(address as usize)
    }
}
