//! The C arguments of one call, and what they point to.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::ptr;

use pyo3::ffi::PyLong_AsLongLongAndOverflow;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::matching::{Given, MOST_PARAMS};
use super::{Kind, Missing, Param};
use crate::argument::{At, Tensors};
use crate::ffi::{tx_scalar, tx_tensor};
use crate::gil::Work;
use crate::object::Object;
use crate::tensor::Tensor;
use crate::{device, scalar};

/// Room for any C argument, of which a scalar is the largest.
type Word = Cell<MaybeUninit<tx_scalar>>;

/// A list takes two words, and there are at most four outputs.
const MOST_WORDS: usize = 2 * MOST_PARAMS + 4;

#[expect(dead_code, reason = "each is only kept alive")]
enum Kept<'py> {
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Text(CString),
    Tensors(Box<Tensors<'py>>),
    Handles(Vec<*mut tx_tensor>, Vec<Object<'py>>),
}

/// The C arguments of one call. It must not move once it holds one, since arguments may point into
/// it.
pub struct Frame<'py> {
    pub name: &'static str,
    words: [Word; MOST_WORDS],
    /// If `words[i]` points to a small value, `pointees[i]` holds that value.
    pointees: [Word; MOST_WORDS],
    count: Cell<usize>,
    kept: RefCell<Vec<Kept<'py>>>,
    /// How long a call with the arguments so far may take.
    pub work: Cell<Work>,
}

fn store<T: Copy>(word: &Word, value: T) -> *const T {
    const { assert!(size_of::<T>() <= size_of::<Word>() && align_of::<T>() <= align_of::<Word>()) };
    // SAFETY: it fits, and nothing borrows a `Cell`.
    unsafe { word.as_ptr().cast::<T>().write(value) };
    word.as_ptr().cast()
}

impl<'py> Frame<'py> {
    #[inline(always)]
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            words: [const { Cell::new(MaybeUninit::uninit()) }; MOST_WORDS],
            pointees: [const { Cell::new(MaybeUninit::uninit()) }; MOST_WORDS],
            count: Cell::new(0),
            kept: RefCell::default(),
            work: Cell::new(Work::NONE),
        }
    }

    /// The C argument at `index`.
    ///
    /// # Safety
    /// It must have been pushed as a `T`, or as a pointer if `T` is one.
    #[inline(always)]
    pub unsafe fn at<T>(&self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.words[index].as_ptr().cast::<T>().read() }
    }

    #[inline(always)]
    pub fn push<T: Copy>(&self, value: T) {
        store(&self.words[self.count.replace(self.count.get() + 1)], value);
    }

    /// Takes back the last `count` arguments.
    pub fn pop(&self, count: usize) {
        self.count.set(self.count.get() - count);
    }

    /// `value`, or its address if the parameter is optional.
    #[inline(always)]
    fn push_value<T: Copy>(&self, param: &Param, value: T) {
        match param.missing {
            Missing::Null => self.push(store(&self.pointees[self.count.get()], value)),
            _ => self.push(value),
        }
    }

    fn push_list<T>(&self, items: *const T, count: usize, owner: Option<Kept<'py>>) {
        self.push(items);
        self.push(count);
        self.kept.borrow_mut().extend(owner);
    }

    fn weigh(&self, more: impl FnOnce(Work) -> Work) {
        self.work.set(more(self.work.get()));
    }

    #[inline(always)]
    fn push_tensor(&self, tensor: &Tensor) {
        self.weigh(|work| work.and(tensor));
        self.push(tensor.as_ptr());
    }

    /// Adds `object` if `param` takes a tensor or an `int` by position and `object` is exactly that.
    #[inline(always)]
    pub fn add_if_plain(&self, param: &Param, object: &Object<'py>) -> bool {
        match param.kind {
            _ if param.keyword_only => false,
            Kind::Tensor if object.is_exact_instance_of::<Tensor>() => {
                // SAFETY: its class has just been checked.
                self.push_tensor(unsafe { object.cast_unchecked::<Tensor>() }.get());
                true
            }
            Kind::Int if object.is_exact_instance_of::<PyInt>() => {
                let mut overflow = 0;
                // SAFETY: a live `int`, for which this raises nothing.
                let int = unsafe { PyLong_AsLongLongAndOverflow(object.as_ptr(), &mut overflow) };
                self.push_value(param, int);
                overflow == 0
            }
            _ => false,
        }
    }

    /// Adds the C arguments for `param`.
    #[inline(always)]
    pub fn add(
        &self,
        param: &Param,
        object: Option<&Object<'py>>,
        given: &Given<'_, 'py>,
    ) -> PyResult<()> {
        let is_needed = matches!(param.missing, Missing::Error);
        let Some(object) = object.filter(|object| is_needed || !object.is_none()) else {
            self.add_default(param);
            return Ok(());
        };
        let at = At(self.name, param.name);
        match param.kind {
            Kind::Tensor => self.push_tensor(at.tensor(object)?),
            Kind::Int => self.push_value(param, at.int(object)?),
            Kind::Scalar => self.push_value(param, at.scalar(object)?),
            _ => self.add_other(param, at, object, given)?,
        }
        Ok(())
    }

    fn add_default(&self, param: &Param) {
        match (param.missing, param.kind) {
            (Missing::Null, Kind::Ints | Kind::Shape | Kind::Floats) => {
                self.push_list(ptr::null::<()>(), 0, None);
            }
            (Missing::Null | Missing::Error, _) => self.push(ptr::null::<()>()),
            (Missing::Int(int), Kind::Scalar) => self.push(scalar::int(int)),
            (Missing::Float(real), Kind::Scalar) => self.push(scalar::float(real)),
            (Missing::Bool(flag), _) => self.push(flag),
            (Missing::Int(int), _) => self.push(int),
            (Missing::Float(real), _) => self.push(real),
            (Missing::List(items), _) => self.push_list(items.as_ptr(), items.len(), None),
            (Missing::DType(dtype), _) => self.push(dtype),
            (Missing::Cpu, _) => self.push(device::CPU),
        }
    }

    fn add_other(
        &self,
        param: &Param,
        at: At<'_>,
        object: &Object<'py>,
        given: &Given<'_, 'py>,
    ) -> PyResult<()> {
        match param.kind {
            Kind::Tensor | Kind::Int | Kind::Scalar => unreachable!("`add` takes these"),
            Kind::Choice(choices) => self.push_value(param, at.choice(object, choices)?),
            Kind::Seed => self.push(at.seed(object)?),
            Kind::Float => self.push_value(param, at.float(object)?),
            Kind::Bool => self.push_value(param, at.flag(object)?),
            Kind::DType => self.push_value(param, at.dtype(object)?),
            Kind::Generator => self.push(at.generator(object)?.as_ptr()),
            Kind::Device => {
                let device = at.device(object)?;
                self.weigh(|work| work.and_device(device));
                self.push_value(param, device);
            }
            Kind::Ints | Kind::Shape | Kind::Extents => {
                let ints = match (param.kind, given.objects[0]) {
                    (Kind::Extents, Some(t)) => at.extents(object, at.tensor(t)?.shape())?,
                    _ => at.ints(object)?,
                };
                // A shape that follows a tensor only rearranges it, and so adds no work.
                if matches!(param.kind, Kind::Shape) && self.work.get() == Work::NONE {
                    self.weigh(|work| work.and_shape(&ints));
                }
                let mut few = [0; 4];
                if let Some(start) = few.get_mut(..ints.len()) {
                    start.copy_from_slice(&ints);
                    self.push_list(
                        store(&self.pointees[self.count.get()], few),
                        ints.len(),
                        None,
                    );
                } else {
                    let ints = ints.into_vec();
                    self.push_list(ints.as_ptr(), ints.len(), Some(Kept::Ints(ints)));
                }
            }
            Kind::Floats => {
                let floats = at.floats(object)?;
                self.push_list(floats.as_ptr(), floats.len(), Some(Kept::Floats(floats)));
            }
            Kind::String => {
                let text = at.string(object)?;
                self.push(text.as_ptr());
                self.kept.borrow_mut().push(Kept::Text(text));
            }
            Kind::Tensors => {
                let tensors = Box::new(at.tensors(object)?);
                self.weigh(|work| work.and_all(tensors.iter()));
                self.push_list(
                    tensors.as_ptr(),
                    tensors.len(),
                    Some(Kept::Tensors(tensors)),
                );
            }
            Kind::IndexTensors => {
                let (mut handles, mut owners) = (Vec::new(), Vec::new());
                if object.is_instance_of::<Tensor>() {
                    return Err(at.expected("a list of tensors", object));
                }
                at.each("a list of tensors", object, |item| {
                    let tensor = (!item.is_none()).then(|| at.tensor(&item)).transpose()?;
                    self.weigh(|work| work.and_all(tensor));
                    handles.push(tensor.map_or(ptr::null_mut(), Tensor::as_ptr));
                    owners.push(item);
                    Ok(())
                })?;
                self.push_list(
                    handles.as_ptr(),
                    handles.len(),
                    Some(Kept::Handles(handles, owners)),
                );
            }
        }
        Ok(())
    }
}
