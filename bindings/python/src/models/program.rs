//! A loaded model.

use std::ffi::CString;
use std::path::PathBuf;
use std::ptr;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use smallvec::SmallVec;

use super::{Input, c_path};
use crate::argument::{At, Object};
use crate::ffi::{self, tx_program, tx_status, tx_value, tx_weights};
use crate::gil::{self, Work};
use crate::named::{self, Pairs};
use crate::output;
use crate::status::check;
use crate::tensor::Tensor;
use crate::value::{self, Arguments, Owned};

/// The library's program, inside a `tensorx.Program`.
#[pyclass(frozen, module = "tensorx._native.models")]
pub struct Runner(*mut tx_program);

// SAFETY: any thread may use or release a handle.
unsafe impl Send for Runner {}
// SAFETY: as above.
unsafe impl Sync for Runner {}

impl Drop for Runner {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or NULL.
        unsafe { ffi::tx_program_release(self.0) };
    }
}

/// Makes nested arguments of Python objects, and keeps alive what they point to.
struct Nested<'a, 'py> {
    /// A Python function that turns another library's array into a tensor, and a mapping or a
    /// dataclass into a dict. It returns anything else unchanged.
    plain: &'a Object<'py>,
    leaves: Arguments,
    objects: Vec<Object<'py>>,
    items: Vec<Vec<tx_value>>,
}

impl<'py> Nested<'_, 'py> {
    fn convert(&mut self, object: &Object<'py>, depth: usize) -> PyResult<tx_value> {
        if let Ok(tensor) = object.cast_exact::<Tensor>() {
            return Ok(value::tensor(tensor.get()));
        }
        // The library has the real limit. This one stops at a list that holds itself.
        if depth > 100 {
            return Err(PyValueError::new_err("an input is nested too deeply"));
        }
        let object = self.plain.call1((object,))?;
        self.objects.push(object.clone());
        // Copies, since another thread may change a list or dict while the model runs.
        let (kind, items): (_, Vec<_>) = if let Ok(tuple) = object.cast::<PyTuple>() {
            (ffi::TX_KIND_TUPLE, tuple.iter().collect())
        } else if let Ok(list) = object.cast::<PyList>() {
            (ffi::TX_KIND_LIST, list.iter().collect())
        } else if let Ok(dict) = object.cast::<PyDict>() {
            (
                ffi::TX_KIND_DICT,
                dict.iter().flat_map(<[_; 2]>::from).collect(),
            )
        } else {
            let class = object.get_type();
            let refusal = || {
                PyTypeError::new_err(format!(
                    "a model cannot take a {class}; pass tensors, numbers, strings, None, or lists and dicts of them"
                ))
            };
            return self.leaves.convert(&object)?.ok_or_else(refusal);
        };
        let values = items.iter().map(|item| self.convert(item, depth + 1));
        let values: Vec<tx_value> = values.collect::<PyResult<_>>()?;
        let list = value::list(&values);
        self.objects.extend(items);
        self.items.push(values);
        Ok(tx_value { kind, ..list })
    }
}

type Getter<T> = unsafe extern "C" fn(*const tx_program, *mut T) -> tx_status;

/// The value that `call` gives.
fn result(py: Python<'_>, call: impl Fn(*mut tx_value) -> tx_status) -> PyResult<Object<'_>> {
    let mut result = Owned::none();
    gil::run(py, Work::LONG, || call(ptr::from_mut(&mut result).cast()))?;
    result.take(py)
}

impl Runner {
    fn number<T: Default>(&self, py: Python<'_>, get: Getter<T>) -> PyResult<T> {
        let mut number = T::default();
        // SAFETY: a live handle, and a place for the answer.
        check(py, unsafe { get(self.0, &mut number) }).map(|()| number)
    }

    fn value<'py>(&self, py: Python<'py>, get: Getter<tx_value>) -> PyResult<Object<'py>> {
        // SAFETY: a live handle, and a place for the answer.
        result(py, |out| unsafe { get(self.0, out) })
    }

    fn named<'py>(
        &self,
        py: Python<'py>,
        get: Getter<*mut tx_weights>,
    ) -> PyResult<Bound<'py, PyDict>> {
        // SAFETY: a live handle, and a place for the answer.
        named::dict_of(py, None, |out| unsafe { get(self.0, out) })
    }
}

#[pymethods]
impl Runner {
    #[new]
    fn new(file: &Object<'_>, model: Option<&str>, device: &Object<'_>) -> PyResult<Self> {
        let (input, model) = (Input::new(file)?, model.map(CString::new).transpose()?);
        let model = model.as_ref().map_or(ptr::null(), |name| name.as_ptr());
        let (py, device) = (device.py(), At("Program", "device").device(device)?);
        let mut runner = Self(ptr::null_mut());
        // SAFETY: C strings or that many bytes, and a place for the answer.
        gil::run(py, Work::LONG, || unsafe {
            match &input {
                Input::Path(path) => {
                    ffi::tx_program_load(path.as_ptr(), model, device, &mut runner.0)
                }
                Input::Contents(all) => {
                    let (bytes, size) = (all.as_ptr().cast(), all.len());
                    ffi::tx_program_from_bytes(bytes, size, model, device, &mut runner.0)
                }
            }
        })?;
        Ok(runner)
    }

    fn kind(&self, py: Python<'_>) -> PyResult<i32> {
        self.number(py, ffi::tx_program_kind)
    }

    /// The numbers of inputs and of outputs.
    fn counts(&self, py: Python<'_>) -> PyResult<(usize, usize)> {
        let inputs = self.number(py, ffi::tx_program_input_count)?;
        Ok((inputs, self.number(py, ffi::tx_program_output_count)?))
    }

    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.value(py, ffi::tx_program_inputs)
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.value(py, ffi::tx_program_outputs)
    }

    fn run(&self, py: Python<'_>, inputs: &Object<'_>, recorded: bool) -> PyResult<Vec<Tensor>> {
        let inputs = At("run", "inputs").tensors(inputs)?;
        let (handles, len) = (inputs.as_ptr(), inputs.len());
        let run = if recorded {
            ffi::tx_program_forward
        } else {
            ffi::tx_program_run
        };
        let outputs = self.number(py, ffi::tx_program_output_count)?;
        output::tensors(outputs, |buffer, capacity, count| {
            // SAFETY: live handles, and a buffer of that capacity.
            gil::run(py, Work::LONG, || unsafe {
                run(self.0, handles, len, buffer, capacity, count)
            })
        })
    }

    fn call<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        plain: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let mut nested = Nested {
            plain,
            leaves: Arguments::new(),
            objects: Vec::new(),
            items: Vec::new(),
        };
        let mut values = SmallVec::<[tx_value; 4]>::new();
        for arg in args.iter_borrowed() {
            values.push(nested.convert(&arg, 0)?);
        }
        for (name, arg) in keywords {
            let keyword = nested.leaves.c_string(name.extract()?)?;
            values.push(tx_value {
                keyword,
                ..nested.convert(&arg, 0)?
            });
        }
        // SAFETY: a live handle, values whose owners outlive the call, and a place for the answer.
        result(args.py(), |out| unsafe {
            ffi::tx_program_call(self.0, values.as_ptr(), values.len(), out)
        })
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.named(py, ffi::tx_program_parameters)
    }

    fn buffers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.named(py, ffi::tx_program_buffers)
    }

    fn state_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.named(py, ffi::tx_program_state_dict)
    }

    fn set_requires_grad(&self, py: Python<'_>, flag: bool) -> PyResult<()> {
        // SAFETY: a live handle.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_program_set_requires_grad(self.0, flag)
        })
    }

    fn load_state_dict(&self, py: Python<'_>, state: Pairs<'_>) -> PyResult<()> {
        // SAFETY: a live handle, and the arrays have that length.
        named::load_state(py, &state, |names, tensors, count| unsafe {
            ffi::tx_program_load_state_dict(self.0, names, tensors, count)
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let path = c_path(path)?;
        // SAFETY: a live handle, and a C string.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_program_save(self.0, path.as_ptr())
        })
    }

    fn method_names<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.value(py, ffi::tx_program_method_names)
    }

    fn method(&self, py: Python<'_>, name: &str) -> PyResult<Self> {
        let (name, mut other) = (CString::new(name)?, Self(ptr::null_mut()));
        // SAFETY: a live handle, a C string, and a place for the answer.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_program_method(self.0, name.as_ptr(), &mut other.0)
        })?;
        Ok(other)
    }

    fn set_training(&self, py: Python<'_>, flag: bool) -> PyResult<()> {
        // SAFETY: a live handle.
        gil::run(py, Work::LONG, || unsafe {
            ffi::tx_program_set_training(self.0, flag)
        })
    }
}
