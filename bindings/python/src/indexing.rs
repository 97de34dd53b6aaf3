//! `t[index]`, assignment to it and iteration. The rules are the library's.

use std::ptr;

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};
use smallvec::SmallVec;

use crate::argument::{At, Object, is_sequence};
use crate::ffi::{self, tx_subscript};
use crate::gil::{self, Work};
use crate::nested::Nest;
use crate::tensor::Tensor;
use crate::{calls, create, dtype, foreign, output, scalar};

/// An index as C takes it.
struct Subscripts<'py> {
    items: SmallVec<[tx_subscript; 4]>,
    /// The tensors among the items.
    tensors: Vec<Bound<'py, Tensor>>,
}

impl<'py> Subscripts<'py> {
    #[inline]
    fn of(index: &Object<'py>) -> PyResult<Self> {
        let (items, tensors) = Default::default();
        let mut all = Self { items, tensors };
        match index.cast::<PyTuple>() {
            Ok(parts) => parts.iter_borrowed().try_for_each(|part| all.add(&part))?,
            Err(_) => all.add(index)?,
        }
        Ok(all)
    }

    fn push(&mut self, kind: i32, [start, stop, step]: [i64; 3]) {
        let tensor = self
            .tensors
            .last()
            .map_or(ptr::null_mut(), |t| t.get().as_ptr());
        self.items.push(tx_subscript {
            kind,
            start,
            stop,
            step,
            tensor,
        });
    }

    fn add(&mut self, object: &Object<'py>) -> PyResult<()> {
        let (py, at) = (object.py(), At("indexing", "index"));
        let position = || {
            let too_large = |_| PyIndexError::new_err(format!("index {object} is out of range"));
            object.extract::<i64>().map_err(too_large)
        };
        if let Ok(flag) = object.cast::<PyBool>() {
            self.push(ffi::TX_SUBSCRIPT_FLAG, [flag.is_true().into(), 0, 0]);
        } else if object.is_instance_of::<PyInt>() {
            self.push(ffi::TX_SUBSCRIPT_AT, [position()?, 0, 0]);
        } else if object.is_instance_of::<PySlice>() {
            let [mut start, mut stop, mut step] = [0; 3];
            // SAFETY: a slice, and places for the answers.
            if unsafe {
                pyo3::ffi::PySlice_Unpack(object.as_ptr(), &mut start, &mut stop, &mut step)
            } < 0
            {
                return Err(PyErr::fetch(py));
            }
            self.push(
                ffi::TX_SUBSCRIPT_SLICE,
                [start, stop, step].map(|bound| bound as i64),
            );
        } else if object.is_none() {
            self.push(ffi::TX_SUBSCRIPT_NEW_AXIS, [0; 3]);
        } else if object.is_instance_of::<PyEllipsis>() {
            self.push(ffi::TX_SUBSCRIPT_ELLIPSIS, [0; 3]);
        } else if is_sequence(object) {
            let nest = Nest::read(at, object)?;
            let dtype = if nest.is_empty() {
                dtype::INT64
            } else {
                nest.natural_dtype()
            };
            self.add(Bound::new(py, nest.to_tensor(py, at, dtype)?)?.as_any())?;
        } else if let Some(tensor) = create::shared(object)? {
            self.tensors.push(tensor);
            self.push(ffi::TX_SUBSCRIPT_TENSOR, [0; 3]);
        } else if foreign::is_instance(object, "numpy", "bool_") {
            self.push(ffi::TX_SUBSCRIPT_FLAG, [object.is_truthy()?.into(), 0, 0]);
        } else if object.hasattr("__index__")? {
            self.push(ffi::TX_SUBSCRIPT_AT, [position()?, 0, 0]);
        } else {
            return Err(PyIndexError::new_err(format!(
                "an index holds integers, slices, None, ..., and tensors or lists of integers or bools, not {}",
                object.get_type().name()?
            )));
        }
        Ok(())
    }

    /// How long it may take to copy what they name in `t`.
    fn work(&self, t: &Tensor) -> Work {
        Work::NONE
            .and(t)
            .and_all(self.tensors.iter().map(Bound::get))
    }
}

#[pymethods]
impl Tensor {
    fn __getitem__(&self, index: &Object<'_>) -> PyResult<Tensor> {
        let (py, index) = (index.py(), Subscripts::of(index)?);
        let work = if index.tensors.is_empty() {
            Work::NONE
        } else {
            index.work(self)
        };
        output::tensor(|out| {
            // SAFETY: the arguments and the output outlive the call.
            gil::run_in_libtorch(py, work, || unsafe {
                ffi::tx_index(self.as_ptr(), index.items.as_ptr(), index.items.len(), out)
            })
        })
    }

    fn __setitem__(&self, index: &Object<'_>, value: &Object<'_>) -> PyResult<()> {
        let (py, index) = (index.py(), Subscripts::of(index)?);
        let (t, items, count) = (self.as_ptr(), index.items.as_ptr(), index.items.len());
        if !value.is_instance_of::<Self>()
            && let Some(number) = scalar::from_python(value)?
        {
            // SAFETY: the arguments outlive the call.
            return gil::run(py, index.work(self), || unsafe {
                ffi::tx_index_assign_scalar(t, items, count, number)
            });
        }
        let value = create::as_tensor(At("assignment", "value"), value, Some(self.dtype()))?;
        // SAFETY: as above.
        gil::run(py, index.work(self).and(value.get()), || unsafe {
            ffi::tx_index_assign(t, items, count, value.get().as_ptr())
        })
    }

    fn __delitem__(&self, _index: &Object<'_>) -> PyResult<()> {
        Err(PyTypeError::new_err(
            "a tensor's shape is fixed, so nothing can be deleted from it",
        ))
    }

    fn __len__(&self) -> PyResult<usize> {
        let length = self.shape().first().map(|length| *length as usize);
        length.ok_or_else(|| PyTypeError::new_err("a tensor with no dimensions has no length"))
    }

    fn __iter__<'py>(t: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        t.get().__len__()?;
        // SAFETY: a live object, and the result is a new reference or NULL.
        unsafe { Bound::from_owned_ptr_or_err(t.py(), pyo3::ffi::PySeqIter_New(t.as_ptr())) }
    }

    /// The same views as iteration gives, from the last to the first.
    fn __reversed__<'py>(t: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let (py, last) = (t.py(), t.get().__len__()? as isize - 1);
        let positions = pyo3::types::PyRange::new_with_step(py, last, -1, -1)?;
        py.import("builtins")?
            .call_method1("map", (t.getattr("__getitem__")?, positions))
    }

    fn __contains__(&self, value: &Object<'_>) -> PyResult<bool> {
        let py = value.py();
        let matches = match value.cast_exact::<Self>() {
            Ok(tensor) => calls::equal(py, self, tensor.get())?,
            Err(_) => calls::equal_scalar(py, self, At("in", "value").scalar(value)?)?,
        };
        Ok(calls::item(py, &calls::any(py, &matches)?)?.integer != 0)
    }
}
