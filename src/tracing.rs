//! What a binding needs in order to offer a defined operator to a framework that traces, such as JAX.

use std::ffi::{c_char, c_void};

use tensorx::{Arg, ShapeArg};

use crate::inputs::{bad_argument, slice, string};
use crate::outputs::{Buffer, Out, Text};
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_dtype};
use crate::value::tx_value;

/// For a binding to a framework: a defined operator as JSON. It has its "name", its "parameters"
/// (each with "name", "type", "default" and "keyword_only"), the number of its "results", its
/// "shapes" or null, "column_major", the name of its "backward" or null, and "backward_is_kernel".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_defined_operator_describe(
    name: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("", || unsafe {
        let out = Text::new(buffer, capacity, count)?;
        out.put(tensorx::describe_defined_operator(string(name, "name")?)?)
    })
}

/// For a tracer: checks all the arguments of a defined operator, in the form that a `tx_shape_fn`
/// gets, and gives the dtype and the shape of the result at `index`. It needs no libtorch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_defined_operator_result(
    name: *const c_char,
    args: *const tx_value,
    args_count: usize,
    index: usize,
    dtype: *mut tx_dtype,
    buffer: *mut i64,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions; `reserve` checks the room for the shape.
    guard("", || unsafe {
        let (dtype, out) = (
            Out::new(dtype, "dtype")?,
            Buffer::new(buffer, capacity, count)?,
        );
        let mut given = Vec::new();
        for value in slice(args, args_count, "args")? {
            given.push(match value.as_arg()? {
                Arg::Ints(shape) => ShapeArg::Tensor(shape, value.dtype.into()),
                Arg::Scalar(number) => ShapeArg::Scalar(number),
                Arg::Str(text) => ShapeArg::Str(text),
                _ => return Err(bad_argument("args", "must be shapes, numbers and strings")),
            });
        }
        let results = tensorx::defined_operator_results(string(name, "name")?, &given)?;
        let (shape, own) =
            (results.get(index)).ok_or_else(|| bad_argument("index", "is past the last result"))?;
        if let Some(extents) = out.reserve(shape.len(), 0)? {
            extents.copy_from_nonoverlapping(shape.as_ptr(), shape.len());
        }
        dtype.put(*own)
    })
}

/// For a binding to XLA: the `XLA_FFI_Handler` that runs any defined operator on this type of
/// device. The manual's page on kernels lists the attributes that it takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_xla_handler(device: tx_device, out: *mut *mut c_void) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("xla_handler", || unsafe {
        Out::new(out, "out")?.put(tensorx::xla_handler(device.into())?)
    })
}
