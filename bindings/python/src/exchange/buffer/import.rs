//! `from_buffer`.

use std::ffi::{CStr, c_char};
use std::{mem, ptr, slice};

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use tensorx_dlpack::DLDataType;
use tensorx_dlpack::python::copy_required;

use super::abi::{self, Buffer};
use super::format;
use crate::argument::{Ints, Object};
use crate::exchange::import::reimport;
use crate::exchange::pointer::Memory;
use crate::ffi::{self, tx_dtype};
use crate::status::check;
use crate::tensor::Tensor;
use crate::{device, output};

/// An exporter's buffer, which stays in place until this is dropped, with the thread attached.
/// It is boxed because an exporter may point its fields at one another.
struct View(Box<Buffer>);

// SAFETY: only an attached thread reads or releases it.
unsafe impl Send for View {}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: a view that was filled, released once.
        unsafe { abi::PyBuffer_Release(&mut *self.0) }
    }
}

impl View {
    fn of(object: &Object<'_>) -> PyResult<Self> {
        // SAFETY: all zeros is a `Buffer`, and a live object fills it or raises.
        unsafe {
            let mut buffer = Box::new(mem::zeroed());
            match abi::PyObject_GetBuffer(
                object.as_ptr(),
                &mut *buffer,
                abi::INDIRECT | abi::FORMAT,
            ) {
                0 => Ok(Self(buffer)),
                _ => Err(PyErr::fetch(object.py())),
            }
        }
    }

    /// One of the view's own arrays, or `None` if that is NULL.
    fn axes(&self, field: impl Fn(&Buffer) -> *const isize) -> Option<&[isize]> {
        let (array, rank) = (field(&self.0), usize::try_from(self.0.ndim).ok()?);
        // SAFETY: each array that the exporter gives has `ndim` entries.
        (!array.is_null()).then(|| unsafe { slice::from_raw_parts(array, rank) })
    }

    fn dtype(&self) -> PyResult<(DLDataType, bool)> {
        let Buffer {
            format, itemsize, ..
        } = *self.0;
        let format = if format.is_null() {
            c"B"
        } else {
            // SAFETY: the format is NULL or a C string.
            unsafe { CStr::from_ptr(format) }
        };
        format::parse(format.to_bytes(), itemsize).ok_or_else(|| {
            PyBufferError::new_err(format!("from_buffer: no dtype has the format {format:?}"))
        })
    }

    fn shape(&self) -> Ints {
        match self.axes(|buffer| buffer.shape) {
            Some(shape) => shape.iter().map(|&extent| extent as i64).collect(),
            None if self.0.ndim == 0 => Ints::new(),
            None => Ints::from_slice(&[(self.0.len / self.0.itemsize) as i64]),
        }
    }

    /// The strides in elements, or what keeps them from being so described.
    fn strides(&self, shape: &[i64]) -> Result<Option<Ints>, &'static str> {
        if self
            .axes(|buffer| buffer.suboffsets)
            .is_some_and(|offsets| offsets.iter().any(|&offset| offset >= 0))
        {
            return Err("is an array of pointers");
        }
        let Some(strides) = self
            .axes(|buffer| buffer.strides)
            .filter(|strides| strides.len() == shape.len())
        else {
            return Ok(None);
        };
        let size = self.0.itemsize;
        let mut stepped = strides.iter().zip(shape).filter(|(_, extent)| **extent > 1);
        if !shape.contains(&0) && stepped.any(|(stride, _)| stride % size != 0) {
            return Err("has strides that are not whole elements");
        }
        Ok(Some(
            strides
                .iter()
                .map(|stride| (stride / size) as i64)
                .collect(),
        ))
    }

    /// A row-major copy, in which each run of `swapped` bytes is reversed.
    fn copy(
        &self,
        py: Python<'_>,
        shape: &[i64],
        dtype: tx_dtype,
        swapped: Option<usize>,
    ) -> PyResult<Tensor> {
        let tensor = output::tensor(|out| {
            // SAFETY: a slice, and a place for the handle.
            check(py, unsafe {
                ffi::tx_zeros(shape.as_ptr(), shape.len(), dtype, device::CPU, out)
            })
        })?;
        let (mut data, size) = (ptr::null_mut(), tensor.numel() as isize * self.0.itemsize);
        if size == 0 {
            return Ok(tensor);
        }
        // SAFETY: the new tensor has `size` bytes, which Python compares with the view's length.
        let bytes = unsafe {
            check(py, ffi::tx_data_ptr(tensor.as_ptr(), &mut data))?;
            if abi::PyBuffer_ToContiguous(data, &*self.0, size, b'C' as c_char) != 0 {
                return Err(PyErr::fetch(py));
            }
            slice::from_raw_parts_mut(data.cast::<u8>(), size.unsigned_abs())
        };
        if let Some(width) = swapped {
            bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(tensor)
    }
}

pub fn is_offered_by(object: &Object<'_>) -> bool {
    // SAFETY: a live object.
    unsafe { abi::PyObject_CheckBuffer(object.as_ptr()) != 0 }
}

/// The tensor whose buffer `x` is, if `memory` describes it unchanged. Imported as a tensor, it
/// shares its count of writes, so that autograd notices a write through either.
fn whole_tensor_behind<'py>(x: &Object<'py>, memory: &Memory) -> Option<Bound<'py, Tensor>> {
    if let Ok(tensor) = x.cast::<Tensor>() {
        return Some(tensor.clone());
    }
    let exporter = x.cast::<PyMemoryView>().ok()?.getattr("obj").ok()?;
    let tensor = exporter.cast_into::<Tensor>().ok()?;
    let whole = View::of(&tensor).ok()?;
    let ((element, _), shape) = (whole.dtype().ok()?, whole.shape());
    let is_same = (whole.0.buf, whole.0.readonly != 0) == (memory.data, memory.read_only)
        && (element.code.0, element.bits) == (memory.dtype.code, memory.dtype.bits)
        && shape == memory.shape
        && whole.strides(&shape).ok()? == memory.strides;
    is_same.then_some(tensor)
}

/// A tensor on the memory of `bytes`, an `mmap`, an `array` or any other buffer of numbers, with
/// its shape and dtype. It is read-only if the buffer is.
///
/// A buffer in the other byte order, or with strides that are not whole elements, is copied unless
/// `copy=False` forbids it. `copy=True` always gives a writable copy.
#[pyfunction]
#[pyo3(signature = (x, /, *, copy=None))]
pub fn from_buffer(x: &Object<'_>, copy: Option<bool>) -> PyResult<Tensor> {
    let (py, view) = (x.py(), View::of(x)?);
    let ((element, foreign_order), shape) = (view.dtype()?, view.shape());
    let dtype = tx_dtype {
        code: element.code.0,
        bits: element.bits,
        lanes: 1,
    };
    let strides = if foreign_order {
        Err("is in the other byte order")
    } else {
        view.strides(&shape)
    };
    let strides = match strides {
        Ok(strides) => strides,
        Err(obstacle) if copy == Some(false) => {
            return Err(copy_required(
                py,
                format!("from_buffer: the buffer {obstacle}, so it can only be copied"),
            ));
        }
        Err(_) => {
            let parts = if element.is_complex() { 2 } else { 1 };
            return view.copy(
                py,
                &shape,
                dtype,
                foreign_order.then_some(usize::from(dtype.bits) / 8 / parts),
            );
        }
    };
    let (data, read_only) = (view.0.buf, view.0.readonly != 0);
    let memory = Memory {
        data,
        shape,
        strides,
        dtype,
        device: device::CPU,
        read_only,
    };
    if let Some(exporter) = whole_tensor_behind(x, &memory) {
        return reimport(py, exporter.get(), None, copy);
    }
    // SAFETY: the exporter keeps this memory in place until the view is released.
    let tensor = unsafe { memory.wrap(py, view)? };
    if copy == Some(true) {
        reimport(py, &tensor, None, copy)
    } else {
        Ok(tensor)
    }
}
