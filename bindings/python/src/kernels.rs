//! The contents of `tensorx._native.kernels`, on which `tensorx._kernels` is built.

use std::ffi::{CStr, CString, c_void};
use std::{ptr, slice};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::argument::At;
use crate::callback::in_python;
use crate::ffi::{self, tx_scalar, tx_status, tx_value};
use crate::gil::{self, Work};
use crate::object::{Object, object};
use crate::status::check;
use crate::tensor::Tensor;
use crate::value::{self, Arguments};
use crate::{call, dtype, output, scalar};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(define, module)?)?;
    module.add_function(wrap_pyfunction!(describe, module)?)?;
    module.add_function(wrap_pyfunction!(from_torch, module)?)?;
    module.add_function(wrap_pyfunction!(offer, module)?)?;
    module.add_function(wrap_pyfunction!(result, module)?)?;
    module.add_function(wrap_pyfunction!(stream, module)?)?;
    module.add_function(wrap_pyfunction!(to_torch, module)?)?;
    module.add_function(wrap_pyfunction!(xla_handler, module)?)
}

/// The kernel and the backward for the CPU, the same for CUDA, and the function of shapes.
type Callbacks = [Option<Py<PyAny>>; 5];

/// `texts` are the schema, the shapes, the dtypes, the results' devices and the backward operator.
#[pyfunction]
fn define(
    py: Python<'_>,
    texts: [Option<String>; 5],
    callbacks: Callbacks,
    order: &Object<'_>,
) -> PyResult<()> {
    let orders = [
        ("any", ffi::TX_ORDER_ANY.into()),
        ("row_major", ffi::TX_ORDER_ROW_MAJOR.into()),
        ("column_major", ffi::TX_ORDER_COLUMN_MAJOR.into()),
    ];
    let texts = texts.into_iter().map(|text| text.map(CString::new));
    let texts: Vec<_> = texts.map(Option::transpose).collect::<Result<_, _>>()?;
    let text = |at: usize| texts[at].as_deref().map_or(ptr::null(), CStr::as_ptr);
    let kernel = |at: usize, run: ffi::tx_kernel_fn| callbacks[at].as_ref().and(run);
    let definition = ffi::tx_operator_definition {
        size: size_of::<ffi::tx_operator_definition>(),
        schema: text(0),
        shapes: text(1),
        shape_fn: callbacks[4].as_ref().and(Some(run_shape_fn)),
        dtypes: text(2),
        result_devices: text(3),
        kernel: kernel(0, Some(run_kernel::<0>)),
        backward: kernel(1, Some(run_kernel::<1>)),
        cuda_kernel: kernel(2, Some(run_kernel::<2>)),
        cuda_backward: kernel(3, Some(run_kernel::<3>)),
        backward_operator: text(4),
        order: At("define_operator", "order").choice(order, &orders)? as i32,
        keeps_tensors: 1,
    };
    let context = Box::into_raw(Box::new(callbacks)).cast();
    // SAFETY: the strings outlive the call, and the callbacks and the deleter fit the context.
    gil::run(py, Work::LONG, || unsafe {
        ffi::tx_define_operator(&definition, Some(drop_callbacks), context)
    })
}

/// This is safe on any thread at any time: without the GIL, PyO3 only queues the references for
/// release.
unsafe extern "C" fn drop_callbacks(context: *mut c_void) {
    // SAFETY: the box from `define`, deleted once.
    drop(unsafe { Box::from_raw(context.cast::<Callbacks>()) });
}

/// The Python object for one of a kernel's arguments.
///
/// # Safety
/// `value` must be one that the library has passed to the running callback.
unsafe fn lent<'py>(py: Python<'py>, value: &tx_value) -> PyResult<Object<'py>> {
    // SAFETY: the kind says what the pointers are.
    unsafe {
        match value.kind {
            ffi::TX_KIND_TENSOR => {
                let retain = |out| check(py, ffi::tx_retain(value.tensor, out));
                object(py, output::tensor(retain)?)
            }
            ffi::TX_KIND_INTS => {
                let shape = slice::from_raw_parts(value.pointer.cast::<i64>(), value.count);
                Ok(PyTuple::new(py, shape)?.into_any())
            }
            ffi::TX_KIND_STRING => {
                object(py, CStr::from_ptr(value.pointer.cast()).to_string_lossy())
            }
            kind => {
                let number = tx_scalar {
                    kind,
                    integer: value.integer,
                    real: value.real,
                    imag: value.imag,
                };
                scalar::to_python(py, number)
            }
        }
    }
}

/// Calls the callback at `index` with `values`, and gives its result to `finish`.
///
/// # Safety
/// `context` must be the box from `define`, and `values` the library's.
unsafe fn call_back(
    context: *mut c_void,
    index: usize,
    values: &[tx_value],
    finish: impl FnOnce(Object<'_>) -> PyResult<()>,
) -> tx_status {
    let run = |py: Python<'_>| {
        // SAFETY: the caller's promise.
        let (callbacks, args) = unsafe {
            let args = values.iter().map(|value| lent(py, value));
            let args = args.collect::<PyResult<Vec<_>>>()?;
            (&*context.cast::<Callbacks>(), args)
        };
        let callback = callbacks[index].as_ref().expect("it was given");
        finish(callback.bind(py).call1(PyTuple::new(py, args)?)?)
    };
    in_python(|py| {
        run(py).inspect_err(|error| {
            // The traceback's frames would keep the kernel's tensors alive, and then the caller's
            // memory could never be resized.
            let _ = py
                .import("traceback")
                .and_then(|module| module.call_method1("clear_frames", (error.traceback(py),)));
        })
    })
}

unsafe extern "C" fn run_kernel<const INDEX: usize>(
    context: *mut c_void,
    values: *const tx_value,
    count: usize,
) -> tx_status {
    // SAFETY: the contract of a kernel.
    unsafe {
        call_back(context, INDEX, slice::from_raw_parts(values, count), |_| {
            Ok(())
        })
    }
}

/// The Python function gives a list with the shape of each result.
unsafe extern "C" fn run_shape_fn(
    context: *mut c_void,
    args: *const tx_value,
    args_count: usize,
    index: usize,
    buffer: *mut i64,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the contract of a function of shapes.
    unsafe {
        call_back(context, 4, slice::from_raw_parts(args, args_count), |all| {
            let shape: Vec<i64> = all.get_item(index)?.extract()?;
            if shape.len() > capacity {
                return Err(PyValueError::new_err(format!(
                    "the function of shapes gave {} dimensions, but a tensor has at most {capacity}",
                    shape.len()
                )));
            }
            buffer.copy_from_nonoverlapping(shape.as_ptr(), shape.len());
            count.write(shape.len());
            Ok(())
        })
    }
}

/// A defined operator, as JSON.
#[pyfunction]
fn describe(py: Python<'_>, name: &str) -> PyResult<String> {
    let name = CString::new(name)?;
    output::text(|buffer, capacity, count| {
        // SAFETY: a C string, and a buffer of that capacity.
        check(py, unsafe {
            ffi::tx_defined_operator_describe(name.as_ptr(), buffer, capacity, count)
        })
    })
}

/// Makes sure that libtorch's dispatcher has a defined operator.
#[pyfunction]
fn offer(py: Python<'_>, name: &str) -> PyResult<()> {
    call::find(py, &CString::new(name)?).map(drop)
}

/// The shape and dtype of one result. A tensor among `args` is a tuple of its shape and dtype.
#[pyfunction]
fn result<'py>(
    py: Python<'py>,
    name: &str,
    args: Vec<Object<'py>>,
    index: usize,
) -> PyResult<(Vec<i64>, Object<'py>)> {
    let (mut arguments, mut shapes, mut values) = (Arguments::new(), Vec::new(), Vec::new());
    for (position, arg) in args.iter().enumerate() {
        if !arg.is_instance_of::<PyTuple>() {
            values.push(arguments.convert_at(arg, name, || position.to_string())?);
            continue;
        }
        let (shape, dtype): (Vec<i64>, Object<'_>) = arg.extract()?;
        values.push(tx_value {
            kind: ffi::TX_KIND_INTS,
            dtype: At(name, &position.to_string()).dtype(&dtype)?,
            pointer: shape.as_ptr().cast(),
            count: shape.len(),
            ..value::NONE
        });
        shapes.push(shape);
    }
    let name = CString::new(name)?;
    let (mut own, mut shape, mut count) = (dtype::FLOAT32, [0; ffi::TX_MAX_RANK], 0);
    // SAFETY: the values outlive the call, and the buffer has that capacity.
    check(py, unsafe {
        ffi::tx_defined_operator_result(
            name.as_ptr(),
            values.as_ptr(),
            values.len(),
            index,
            &mut own,
            shape.as_mut_ptr(),
            shape.len(),
            &mut count,
        )
    })?;
    let own = dtype::to_python(py, own)?.into_any();
    Ok((shape[..count].to_vec(), own))
}

#[pyfunction]
fn stream() -> usize {
    ffi::tx_kernel_stream() as usize
}

fn capsule(py: Python<'_>, address: *mut c_void) -> PyResult<Object<'_>> {
    // SAFETY: it gives a new reference or null, and never follows the address.
    unsafe {
        Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(address, ptr::null(), None))
    }
}

#[pyfunction]
fn xla_handler<'py>(device: &Object<'py>) -> PyResult<Object<'py>> {
    let (py, mut address) = (device.py(), ptr::null_mut());
    let device = At("xla_handler", "device").device(device)?;
    // SAFETY: a place for the answer.
    check(py, unsafe { ffi::tx_xla_handler(device, &mut address) })?;
    capsule(py, address)
}

/// `address` must be that of a live `c10::TensorImpl`.
#[pyfunction]
fn from_torch(py: Python<'_>, address: usize) -> PyResult<Tensor> {
    output::tensor(|out| {
        // SAFETY: the caller's promise, and a place for the answer.
        gil::run(py, Work::NONE, || unsafe {
            ffi::tx_from_torch_impl(address as *mut c_void, out)
        })
    })
}

/// A tensor, and a capsule with its `c10::TensorImpl`, which is valid as long as that tensor.
#[pyfunction]
fn to_torch<'py>(py: Python<'py>, tensor: &Tensor) -> PyResult<(Tensor, Object<'py>)> {
    let mut address = ptr::null_mut();
    let holder = output::tensor(|out| {
        // SAFETY: a live handle, and places for the answers.
        gil::run(py, Work::NONE.and(tensor), || unsafe {
            ffi::tx_to_torch_impl(tensor.as_ptr(), out, &mut address)
        })
    })?;
    Ok((holder, capsule(py, address)?))
}
