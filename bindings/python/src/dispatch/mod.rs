//! Calls the typed operators. Each is a row of generated data, so it costs almost nothing to compile.
//!
//! A Python function has one or more *forms*, each of which is a C function: `add` has one form for
//! a tensor and one for a number. The code here picks the form that fits a call, converts the
//! arguments and calls C. The *receiver* is the tensor that a method is called on.

mod frame;
mod matching;
mod results;

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use pyo3::exceptions::PySystemError;
use pyo3::ffi as python;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use self::frame::Frame;
use self::matching::Call;
use crate::argument::At;
use crate::ffi::{tx_dtype, tx_status};
use crate::object::{Object, object};
use crate::tensor::Tensor;

/// One method, or one function of the module.
pub struct Function {
    pub name: &'static str,
    pub doc: &'static CStr,
    pub place: Place,
    /// Whether its list may be given as separate arguments, as in `zeros(2, 3)`.
    pub spread: bool,
    /// Whether NumPy's `axis` may stand for `dim`.
    pub takes_axis: bool,
    /// A call goes to the first form that its arguments fit.
    pub forms: &'static [&'static Form],
    pub entry: python::PyCFunctionFastWithKeywords,
}

#[derive(PartialEq, Eq)]
pub enum Place {
    Method,
    Function,
    /// A function that is also a property of a tensor, such as `real`.
    Attribute,
}

/// One C function.
pub struct Form {
    pub params: &'static [Param],
    /// Which parameter is the list that [`Function::spread`] refers to.
    pub list: Option<usize>,
    pub gives: Gives,
    pub pace: Pace,
    /// Whether it takes the keyword `requires_grad`.
    pub creates: bool,
    /// What `inplace=True` calls instead. It has the same parameters.
    pub in_place: Option<&'static Form>,
    pub needs_libtorch: bool,
    /// The frame must hold the C arguments of `params`, and then the outputs of `gives`.
    pub call: unsafe fn(&Frame<'_>) -> tx_status,
}

pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    pub missing: Missing,
    pub keyword_only: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Tensor,
    Tensors,
    IndexTensors,
    Int,
    Ints,
    /// Integers that tell the size of the result.
    Shape,
    /// Sizes for the receiver's last dimensions, where `None` keeps one as it is.
    Extents,
    Choice(&'static [(&'static str, i64)]),
    Seed,
    Float,
    Floats,
    Bool,
    Scalar,
    String,
    DType,
    Device,
    Generator,
}

/// What it means to leave an argument out, or to give `None`.
#[derive(Clone, Copy)]
pub enum Missing {
    Error,
    /// The C parameter is a pointer, and gets NULL.
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    List(&'static [i64]),
    DType(tx_dtype),
    Cpu,
}

pub enum Gives {
    Nothing,
    Receiver,
    Tensor,
    Tensors,
    /// The name of a named tuple, and its fields.
    Several(&'static str, &'static [&'static str]),
    Int,
    Float,
    Bool,
    Scalar,
    Text,
}

/// Whether to release the GIL: always, never, or by the size of the arguments.
pub enum Pace {
    Long,
    Brief,
    Sized,
}

pub fn register(module: &Bound<'_, PyModule>, functions: &'static [Function]) -> PyResult<()> {
    let py = module.py();
    let (class, module_name) = (py.get_type::<Tensor>(), module.name()?);
    let property = py.import("builtins")?.getattr("property")?;
    for function in functions {
        // Python borrows the definition and its name for the life of the process.
        let definition = Box::leak(Box::new(python::PyMethodDef {
            ml_name: std::ffi::CString::new(function.name)?.into_raw(),
            ml_meth: python::PyMethodDefPointer {
                PyCFunctionFastWithKeywords: function.entry,
            },
            ml_flags: python::METH_FASTCALL | python::METH_KEYWORDS,
            ml_doc: function.doc.as_ptr(),
        }));
        // SAFETY: live objects, and a definition that is never freed.
        let made = unsafe {
            let made = match function.place {
                Place::Method => python::PyDescr_NewMethod(class.as_type_ptr(), definition),
                _ => python::PyCFunction_NewEx(definition, module.as_ptr(), module_name.as_ptr()),
            };
            Bound::from_owned_ptr_or_err(py, made)?
        };
        match function.place {
            Place::Method => class.setattr(function.name, made)?,
            Place::Function => module.add(function.name, made)?,
            Place::Attribute => {
                class.setattr(function.name, property.call1((&made,))?)?;
                module.add(function.name, made)?;
            }
        }
    }
    Ok(())
}

/// Answers a call from Python.
///
/// # Safety
/// The arguments must be those of a `METH_FASTCALL | METH_KEYWORDS` function.
#[inline(never)]
pub unsafe fn run(
    function: &Function,
    receiver: *mut python::PyObject,
    args: *const *mut python::PyObject,
    count: isize,
    names: *mut python::PyObject,
) -> *mut python::PyObject {
    // SAFETY: Python calls on an attached thread. Telling PyO3 so with `attach` would slow every
    // call. The only effect of not telling it is that a discarded exception is freed a little later.
    let py = unsafe { Python::assume_attached() };
    // SAFETY: the caller's promise. A `Bound` is a pointer that is not null.
    let call = unsafe {
        let names =
            (!names.is_null()).then(|| &*ptr::from_ref(&names).cast::<Bound<'_, PyTuple>>());
        let total = count as usize + names.map_or(0, |names| names.len());
        let all: &[Object<'_>] = if total == 0 {
            &[]
        } else {
            slice::from_raw_parts(args.cast(), total)
        };
        let (positional, values) = all.split_at(count as usize);
        let is_method = function.place == Place::Method;
        let receiver = is_method.then(|| &*ptr::from_ref(&receiver).cast());
        Call {
            function,
            receiver,
            positional,
            names,
            values,
            gathered: Default::default(),
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| answer(py, &call)));
    let outcome = outcome
        .unwrap_or_else(|_| Err(PySystemError::new_err("tensorx panicked; please report it")));
    outcome.map_or_else(
        |error| {
            error.restore(py);
            ptr::null_mut()
        },
        Bound::into_ptr,
    )
}

#[inline(always)]
fn answer<'py>(py: Python<'py>, call: &Call<'_, 'py>) -> PyResult<Object<'py>> {
    let form = call.function.forms[0];
    let frame = Frame::new(call.function.name);
    if matches!(form.gives, Gives::Tensor) && is_plain(call, form, &frame) {
        return object(py, results::tensor(py, form, &frame)?);
    }
    answer_any(py, call)
}

/// Whether `call` gives every parameter of `form` by position, as a tensor or an `int`. Most calls
/// do, and so can skip the matching of keywords and forms. If so, it puts the arguments in `frame`.
#[inline(always)]
fn is_plain<'py>(call: &Call<'_, 'py>, form: &Form, frame: &Frame<'py>) -> bool {
    let first = usize::from(call.receiver.is_some());
    if call.names.is_some() || form.params.len() != first + call.positional.len() {
        return false;
    }
    call.receiver
        .is_none_or(|receiver| frame.add_if_plain(&form.params[0], receiver))
        && (form.params[first..].iter().zip(call.positional))
            .all(|(param, object)| frame.add_if_plain(param, object))
}

#[inline(never)]
fn answer_any<'py>(py: Python<'py>, call: &Call<'_, 'py>) -> PyResult<Object<'py>> {
    let mut given = matching::Given::default();
    let mut form = call.choose(&mut given)?;
    if let Some(flag) = given.inplace
        && At(call.function.name, "inplace").flag(flag)?
    {
        form = form.in_place.unwrap_or(form);
    }
    let frame = Frame::new(call.function.name);
    for (param, object) in form.params.iter().zip(&given.objects) {
        frame.add(param, *object, &given)?;
    }
    results::of(py, form, &frame, &given)
}
