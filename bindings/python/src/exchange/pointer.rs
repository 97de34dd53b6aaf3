//! `from_pointer`, and what it shares with buffers: a tensor on memory that a Rust value keeps.

use std::ffi::c_void;
use std::ptr;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tensorx_dlpack::python::Guarded;
use tensorx_dlpack::{Builder, DLDataType, DLDataTypeCode, FLAG_READ_ONLY};

use super::{dlpack_device, streams};
use crate::argument::{At, Ints, Object};
use crate::ffi::{self, tx_device, tx_dtype};
use crate::status::check;
use crate::tensor::Tensor;
use crate::{device, foreign, output};

/// The arguments of `tx_wrap`.
pub struct Memory {
    pub data: *mut c_void,
    pub shape: Ints,
    /// If present, as long as the shape.
    pub strides: Option<Ints>,
    pub dtype: tx_dtype,
    pub device: tx_device,
    pub read_only: bool,
}

impl Memory {
    /// A tensor that keeps `owner`, which is dropped now if this fails.
    ///
    /// # Safety
    /// The memory must be as described for as long as `owner` lives.
    pub unsafe fn wrap<T: Send + 'static>(&self, py: Python<'_>, owner: T) -> PyResult<Tensor> {
        unsafe extern "C" fn release<T: Send + 'static>(owner: *mut c_void) {
            // SAFETY: the box from below, released once.
            drop(unsafe { Box::from_raw(owner.cast::<Guarded<T>>()) });
        }
        let owner = Box::into_raw(Box::new(Guarded::new(owner)));
        output::tensor(|out| {
            // SAFETY: the caller's promise, and the library takes the owner over.
            let status = unsafe {
                ffi::tx_wrap(
                    self.data,
                    self.shape.as_ptr(),
                    self.strides
                        .as_ref()
                        .map_or(ptr::null(), |strides| strides.as_ptr()),
                    self.shape.len(),
                    self.dtype,
                    self.device,
                    self.read_only,
                    Some(release::<T>),
                    owner.cast(),
                    out,
                )
            };
            check(py, status)
        })
    }

    /// As [`wrap`](Self::wrap), with no wait for CUDA's legacy default stream.
    ///
    /// # Safety
    /// As for `wrap`.
    pub unsafe fn wrap_without_waiting<T: Send + 'static>(
        &self,
        py: Python<'_>,
        owner: T,
    ) -> PyResult<Tensor> {
        let owner = Guarded::new(owner);
        let builder = match &self.strides {
            Some(strides) => Builder::copied(owner, &self.shape, strides),
            None => Builder::contiguous(owner, &self.shape),
        };
        let builder = builder.map_err(|error| PyValueError::new_err(error.to_string()))?;
        let flags = if self.read_only { FLAG_READ_ONLY } else { 0 };
        let builder = builder.device(dlpack_device(self.device)).flags(flags);
        let dtype = DLDataType {
            lanes: self.dtype.lanes,
            ..DLDataType::new(DLDataTypeCode(self.dtype.code), self.dtype.bits)
        };
        // SAFETY: the caller's promise, and the library takes the struct over.
        output::tensor(|out| unsafe {
            let managed = builder.build(self.data, dtype);
            check(py, streams::import(managed, streams::NO_WAIT, out))
        })
    }
}

/// Calls the deleter with its argument, and then lets go of the owner.
struct Keeper {
    deletion: Option<(Py<PyAny>, Py<PyAny>)>,
    owner: Option<Py<PyAny>>,
}

impl Drop for Keeper {
    fn drop(&mut self) {
        Python::attach(|py| {
            if let Some((deleter, address)) = self.deletion.take()
                && let Err(error) = deleter.call1(py, (address,))
            {
                error.write_unraisable(py, Some(deleter.bind(py)));
            }
            self.owner = None;
        });
    }
}

/// ctypes would cut an integer down to a C `int` for a function with no `argtypes`.
fn argument_for<'py>(deleter: &Object<'py>, address: &Object<'py>) -> Object<'py> {
    foreign::attribute(deleter.py(), "ctypes", "c_void_p")
        .filter(|_| foreign::is_instance(deleter, "ctypes", "_CFuncPtr"))
        .filter(|_| {
            deleter
                .getattr("argtypes")
                .is_ok_and(|types| types.is_none())
        })
        .and_then(|pointer| {
            pointer
                .call1((address.call_method0("__index__").ok()?,))
                .ok()
        })
        .unwrap_or_else(|| address.clone())
}

/// A tensor on the memory at `address`, which is its first element. Nothing can check that the
/// memory is there: a wrong address or shape may crash the process.
///
/// `strides` are in elements, and row-major by default. When nothing uses the memory any more, or
/// now if this fails, `deleter(address)` is called and the reference to `owner` is dropped.
#[pyfunction]
#[pyo3(signature = (address, shape, dtype, *, strides=None, device=None, read_only=false, owner=None, deleter=None))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn from_pointer<'py>(
    address: &Object<'py>,
    shape: &Object<'py>,
    dtype: &Object<'py>,
    strides: Option<&Object<'py>>,
    device: Option<&Object<'py>>,
    #[pyo3(from_py_with = Bound::is_truthy)] read_only: bool,
    owner: Option<Py<PyAny>>,
    deleter: Option<&Object<'py>>,
) -> PyResult<Tensor> {
    let (py, at) = (address.py(), |name| At("from_pointer", name));
    if let Some(deleter) = deleter.filter(|deleter| !deleter.is_callable()) {
        return Err(at("deleter").expected("a function", deleter));
    }
    let deletion = deleter.map(|deleter| {
        (
            deleter.clone().unbind(),
            argument_for(deleter, address).unbind(),
        )
    });
    let keeper = Keeper { deletion, owner };
    let memory = Memory {
        data: ptr::with_exposed_provenance_mut(
            address
                .extract()
                .map_err(|error| at("address").blame(py, error))?,
        ),
        shape: at("shape").ints(shape)?,
        strides: strides
            .map(|strides| at("strides").ints(strides))
            .transpose()?,
        dtype: at("dtype").dtype(dtype)?,
        device: device.map_or(Ok(device::CPU), |device| at("device").device(device))?,
        read_only,
    };
    if let Some(strides) = memory
        .strides
        .as_ref()
        .filter(|strides| strides.len() != memory.shape.len())
    {
        return Err(PyValueError::new_err(format!(
            "{} has {} entries, but the shape has {}",
            at("strides"),
            strides.len(),
            memory.shape.len()
        )));
    }
    // SAFETY: the promise of the Python caller, as the docstring asks.
    unsafe { memory.wrap(py, keeper) }
}
