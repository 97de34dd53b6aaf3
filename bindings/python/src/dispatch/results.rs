//! Makes the C call, and a Python object of what it gives.

use pyo3::prelude::*;

use super::frame::Frame;
use super::matching::Given;
use super::{Form, Gives, Pace};
use crate::argument::At;
use crate::ffi::tx_status;
use crate::gil::{self, Work};
use crate::object::{Object, object};
use crate::output::{self, Slot};
use crate::tensor::Tensor;
use crate::{create, scalar};

/// Calls `form` once its outputs are in the frame too.
#[inline(always)]
fn call(py: Python<'_>, form: &Form, frame: &Frame<'_>) -> PyResult<()> {
    // SAFETY: the frame holds the form's arguments and outputs, which outlive the call.
    run(py, form, frame, || unsafe { (form.call)(frame) })
}

#[inline(always)]
fn run(
    py: Python<'_>,
    form: &Form,
    frame: &Frame<'_>,
    call: impl FnMut() -> tx_status,
) -> PyResult<()> {
    let work = match form.pace {
        Pace::Long => Work::LONG,
        Pace::Brief => Work::NONE,
        Pace::Sized => frame.work.get(),
    };
    match form.needs_libtorch {
        true => gil::run_in_libtorch(py, work, call),
        false => gil::run(py, work, call),
    }
}

/// The one plain value that `form` gives.
fn value<T>(py: Python<'_>, form: &Form, frame: &Frame<'_>, mut value: T) -> PyResult<T> {
    frame.push(&raw mut value);
    call(py, form, frame).map(|()| value)
}

/// The one tensor that `form` gives, if it gives one this time.
#[inline(always)]
pub fn tensor(py: Python<'_>, form: &Form, frame: &Frame<'_>) -> PyResult<Option<Tensor>> {
    let mut slot = Slot::new();
    frame.push(slot.as_out());
    call(py, form, frame)?;
    Ok(slot.take_optional())
}

#[inline(always)]
pub fn of<'py>(
    py: Python<'py>,
    form: &Form,
    frame: &Frame<'py>,
    given: &Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    let Gives::Tensor = form.gives else {
        return other(py, form, frame, given);
    };
    let requires_grad = At(frame.name, "requires_grad")
        .switch(given.requires_grad.filter(|flag| !flag.is_none()))?;
    match tensor(py, form, frame)? {
        Some(tensor) => object(py, create::as_leaf(py, tensor, requires_grad)?),
        None => object(py, py.None()),
    }
}

fn other<'py>(
    py: Python<'py>,
    form: &Form,
    frame: &Frame<'py>,
    given: &Given<'_, 'py>,
) -> PyResult<Object<'py>> {
    match form.gives {
        Gives::Tensor => unreachable!("`of` takes it"),
        Gives::Nothing => call(py, form, frame).and_then(|()| object(py, py.None())),
        Gives::Receiver => call(py, form, frame).and_then(|()| object(py, given.objects[0])),
        Gives::Int => object(py, value(py, form, frame, 0i64)?),
        Gives::Float => object(py, value(py, form, frame, 0f64)?),
        Gives::Bool => object(py, value(py, form, frame, false)?),
        Gives::Scalar => scalar::to_python(py, value(py, form, frame, scalar::int(0))?),
        Gives::Text => {
            let text = output::text(|buffer, capacity, count| {
                frame.push(buffer);
                frame.push(capacity);
                frame.push(count);
                let outcome = call(py, form, frame);
                frame.pop(3);
                outcome
            });
            object(py, text?)
        }
        Gives::Tensors => {
            let mut slots = Vec::new();
            run(py, form, frame, || {
                output::receive_list(&mut slots, |buffer, capacity, count| {
                    frame.push(buffer);
                    frame.push(capacity);
                    frame.push(count);
                    // SAFETY: as in `call`.
                    unsafe { (form.call)(frame) }
                })
            })?;
            output::tuple(
                py,
                slots.iter_mut().map(Slot::take).collect::<PyResult<_>>()?,
            )
        }
        Gives::Several(name, fields) => {
            let mut slots = [(); 4].map(|()| Slot::new());
            let slots = &mut slots[..fields.len()];
            slots.iter_mut().for_each(|slot| frame.push(slot.as_out()));
            call(py, form, frame)?;
            let mut present: Vec<_> = slots.iter_mut().filter_map(Slot::take_optional).collect();
            // As in PyTorch, what was not asked for is left out.
            match present.len() {
                1 => object(py, present.remove(0)),
                count if count < fields.len() => output::tuple(py, present),
                _ => output::named_tuple(py, name, fields, present),
            }
        }
    }
}
