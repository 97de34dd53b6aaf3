//! `__cuda_array_interface__`, version 3, in and out.

use std::ffi::c_void;
use std::fmt::Display;
use std::ptr;

use pyo3::exceptions::{PyAttributeError, PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tensorx_dlpack::DLDeviceType;

use super::{current_stream_if_any, run, wait_for_stream};
use crate::argument::Object;
use crate::exchange::Memory;
use crate::ffi::{self, tx_device, tx_dtype};
use crate::tensor::Tensor;
use crate::{device, dtype};

const NAME: &str = "__cuda_array_interface__";
const VERSION: u32 = 3;

/// NumPy's letter for each of DLPack's codes, and the sizes in bytes that both have.
const KINDS: [(char, u8, &[u8]); 5] = [
    ('i', 0, &[1, 2, 4, 8]),
    ('u', 1, &[1, 2, 4, 8]),
    ('f', 2, &[2, 4, 8]),
    ('c', 5, &[8, 16]),
    ('b', 6, &[1]),
];

fn typestr_of(dtype: tx_dtype) -> Option<String> {
    let is_it = |size: &&u8| (**size * 8, 1) == (dtype.bits, dtype.lanes);
    let (letter, _, sizes) = KINDS.iter().find(|kind| kind.1 == dtype.code)?;
    let size = sizes.iter().find(is_it)?;
    Some(format!(
        "{}{letter}{size}",
        if *size == 1 { '|' } else { '<' }
    ))
}

fn dtype_of(typestr: &str) -> Option<tx_dtype> {
    let mut chars = typestr.chars();
    let (order, letter, size) = (chars.next()?, chars.next()?, chars.as_str().parse().ok()?);
    let &(_, code, sizes) = KINDS.iter().find(|kind| kind.0 == letter)?;
    let is_native = matches!(order, '<' | '=' | '|') || (order == '>' && size == 1);
    (is_native && sizes.contains(&size)).then(|| tx_dtype {
        code,
        bits: size * 8,
        lanes: 1,
    })
}

fn malformed(cause: impl Display) -> PyErr {
    PyBufferError::new_err(format!("{NAME}: {cause}"))
}

/// The entry `key`, which must be `wanted`. None counts as absent.
fn entry<'py, T: FromPyObjectOwned<'py>>(
    interface: &Object<'py>,
    key: &str,
    wanted: &str,
) -> PyResult<Option<T>> {
    let value = interface.call_method1("get", (key,))?;
    value
        .extract()
        .map_err(|_| malformed(format_args!("`{key}` must be {wanted}, not {value}")))
}

fn required<'py, T: FromPyObjectOwned<'py>>(
    interface: &Object<'py>,
    key: &str,
    wanted: &str,
) -> PyResult<T> {
    entry(interface, key, wanted)?.ok_or_else(|| malformed(format_args!("`{key}` is missing")))
}

/// In elements. A stride along an extent of 0 or 1 never matters.
fn strides_of(interface: &Object<'_>, shape: &[i64], size: i64) -> PyResult<Option<Vec<i64>>> {
    let Some(bytes) = entry::<Vec<i64>>(interface, "strides", "a tuple of integers")? else {
        return Ok(None);
    };
    if bytes.len() != shape.len() {
        return Err(malformed(format_args!(
            "strides {bytes:?} do not suit the shape {shape:?}"
        )));
    }
    let splits = |(stride, extent): (&i64, &i64)| *extent > 1 && stride % size != 0;
    if !shape.contains(&0) && bytes.iter().zip(shape).any(splits) {
        return Err(malformed(format_args!(
            "strides {bytes:?} are not whole elements of {size} bytes; give a contiguous copy"
        )));
    }
    Ok(Some(bytes.iter().map(|stride| stride / size).collect()))
}

/// The interface names no device. Where the driver cannot either, because there is none or the
/// array is empty, the memory passes through as GPU 0's.
fn locate(py: Python<'_>, data: *mut c_void, is_empty: bool) -> PyResult<tx_device> {
    let mut found = device::CPU;
    run(py, || {
        // SAFETY: a place for the answer; the address is not read.
        match unsafe { ffi::tx_cuda_locate(data, &mut found) } {
            ffi::TX_ERR_NO_DRIVER => {
                found.device_type = DLDeviceType::CUDA.0;
                ffi::TX_OK
            }
            status => status,
        }
    })?;
    if device::is_cpu(found) {
        if !is_empty {
            return Err(malformed(format_args!(
                "{data:p} is not memory that CUDA knows"
            )));
        }
        found.device_type = DLDeviceType::CUDA.0;
    }
    Ok(found)
}

/// Attaches to let go of the array, which PyO3 would otherwise keep until its next call.
struct Owner(Option<Py<PyAny>>);

impl Drop for Owner {
    fn drop(&mut self) {
        Python::attach(|_| self.0 = None);
    }
}

/// A tensor on the memory that `x.__cuda_array_interface__` describes, with no copy. It keeps `x`
/// alive, and the current stream waits for the one that `x` names.
#[pyfunction]
#[pyo3(signature = (x, /))]
pub fn from_array_interface(x: &Object<'_>) -> PyResult<Tensor> {
    let py = x.py();
    let Some(interface) = x.getattr_opt(NAME)? else {
        let class = x.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "from_array_interface: this {class} has no {NAME}"
        )));
    };
    if !interface.hasattr("get")? {
        return Err(malformed(format_args!(
            "it must be a dict, not {interface}"
        )));
    }
    let version: u32 = required(&interface, "version", "an integer")?;
    if version > VERSION {
        return Err(malformed(format_args!(
            "version {version} is newer than {VERSION}"
        )));
    }
    if entry::<Object<'_>>(&interface, "mask", "None")?.is_some() {
        return Err(malformed("a tensor cannot have a mask"));
    }
    let typestr: String = required(&interface, "typestr", "a string")?;
    let dtype = dtype_of(&typestr).ok_or_else(|| {
        malformed(format_args!(
            "{typestr:?} is not a bool or a number in this machine's byte order"
        ))
    })?;
    let shape: Vec<i64> = required(&interface, "shape", "a tuple of integers")?;
    let strides = strides_of(&interface, &shape, (dtype.bits / 8).into())?;
    let (address, read_only): (Option<usize>, Object<'_>) =
        required(&interface, "data", "an address and a flag")?;
    let (data, read_only) = (
        ptr::with_exposed_provenance_mut(address.unwrap_or(0)),
        read_only.is_truthy()?,
    );
    let stream: Option<isize> = entry(&interface, "stream", "an integer")?;
    if let Some(stream @ ..=0) = stream {
        return Err(malformed(format_args!(
            "{stream} names no stream; the legacy default stream is 1"
        )));
    }
    let memory = Memory {
        device: locate(py, data, shape.contains(&0))?,
        data,
        shape: shape.into(),
        strides: strides.map(Into::into),
        dtype,
        read_only,
    };
    let owner = Owner(Some(x.clone().unbind()));
    // SAFETY: `x` vouches for its memory, and the strides are as long as the shape.
    let wrapped = unsafe {
        // Version 3 lets None mean that nothing is pending, but Numba gives it for the default stream.
        if stream.is_none() {
            memory.wrap(py, owner)
        } else {
            memory.wrap_without_waiting(py, owner)
        }
    };
    let tensor = match wrapped {
        Err(error) if error.is_instance_of::<PyValueError>(py) => Err(malformed(error.value(py))),
        outcome => outcome,
    }?;
    // An empty array has nothing to wait for, and its GPU is a guess.
    if let Some(stream) = stream.filter(|_| tensor.numel() != 0) {
        wait_for_stream(py, &tensor, stream)?;
    }
    Ok(tensor)
}

#[pymethods]
impl Tensor {
    /// The tensor as Numba and CuPy take it. Only a tensor in CUDA or managed memory has one.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let device = self.device();
        let stream = match DLDeviceType(device.device_type) {
            DLDeviceType::CUDA => current_stream_if_any(py, device.device_id)?,
            // Operators compute on it with the CPU, so no work of ours is ever pending.
            DLDeviceType::CUDA_MANAGED => None,
            _ => {
                let device = device::to_python(py, device)?;
                return Err(PyAttributeError::new_err(format!(
                    "a tensor on {device} has no {NAME}"
                )));
            }
        };
        let Some(typestr) = typestr_of(self.dtype()) else {
            let dtype = dtype::to_python(py, self.dtype())?;
            return Err(PyTypeError::new_err(format!(
                "{NAME} cannot describe {dtype}; use DLPack"
            )));
        };
        let address = self.data_ptr(py)?;
        // A stride that overflows in bytes is one that never matters.
        let in_bytes = |stride: &i64| {
            stride
                .checked_mul((self.dtype().bits / 8).into())
                .unwrap_or(0)
        };
        let strides =
            (!self.is_contiguous()).then(|| PyTuple::new(py, self.strides().iter().map(in_bytes)));

        let interface = PyDict::new(py);
        interface.set_item("version", VERSION)?;
        interface.set_item("shape", PyTuple::new(py, self.shape())?)?;
        interface.set_item("strides", strides.transpose()?)?;
        interface.set_item("typestr", typestr)?;
        interface.set_item(
            "data",
            (
                if self.numel() == 0 { 0 } else { address },
                self.is_read_only(),
            ),
        )?;
        interface.set_item("stream", stream.map(<*mut _>::expose_provenance))?;
        Ok(interface)
    }
}
