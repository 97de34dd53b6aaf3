//! Receives what the backend sends back.

use std::borrow::Cow;
use std::ffi::c_void;
use std::{ptr, slice};

use smallvec::SmallVec;
use tensorx_backend_abi::{self as abi, Description, Fault, Sink, Tag};
use tensorx_dlpack::{DLDataTypeCode, DLDeviceType};

use crate::error::fail;
use crate::guest::gate;
use crate::warning::warn;
use crate::{DType, Device, ErrorKind, Generator, Result, Scalar, Tensor, TensorError, Value};

/// Something of libtorch's that is not a tensor, kept alive.
#[derive(Debug)]
pub(crate) struct Object(*mut c_void);

// SAFETY: the box is never changed, and each builtin guards what it holds.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Object {
    pub fn as_ptr(&self) -> *const c_void {
        self.0
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(table) = super::loaded() {
            // SAFETY: the backend gave this box, and it is freed once.
            unsafe { (table.release_object)(self.0) }
        }
    }
}

/// Everything that one call gave.
#[derive(Default)]
pub(crate) struct Reply {
    pub values: SmallVec<[Value; 2]>,
    pub objects: Vec<Object>,
    /// The lists being filled, innermost last, each with its final length.
    open: Vec<(Vec<Value>, usize)>,
}

impl Reply {
    fn push(&mut self, mut value: Value) {
        while let Some((items, len)) = self.open.last_mut() {
            items.push(value);
            if items.len() < *len {
                return;
            }
            value = Value::List(self.open.pop().unwrap_or_default().0);
        }
        self.values.push(value);
    }
}

/// What a caller expects of a call.
pub(crate) trait Results: Sized {
    /// False if the results need not even be described.
    const WANTED: bool = true;
    type State: Default;

    /// # Safety
    /// `value` must come from the backend, and be taken once.
    unsafe fn take(state: &mut Self::State, value: &abi::Value);
    fn finish(state: Self::State) -> Option<Self>;

    /// The tensors among them.
    fn tensors(&self) -> Vec<&Tensor> {
        Vec::new()
    }
}

fn tensors_in(values: &[Value]) -> Vec<&Tensor> {
    let mut tensors = Vec::new();
    for value in values {
        match value {
            Value::Tensor(tensor) => tensors.push(tensor),
            Value::List(items) => tensors.extend(tensors_in(items)),
            _ => {}
        }
    }
    tensors
}

impl Results for () {
    const WANTED: bool = false;
    type State = ();

    unsafe fn take((): &mut (), _: &abi::Value) {}

    #[inline]
    fn finish((): ()) -> Option<()> {
        Some(())
    }
}

/// The first result, which is the path that most calls take.
impl Results for Tensor {
    type State = Option<Tensor>;

    #[inline(always)]
    unsafe fn take(state: &mut Option<Tensor>, value: &abi::Value) {
        if value.tag == Tag::Tensor {
            // SAFETY: the caller's promise.
            state.get_or_insert(unsafe { Tensor::adopt(&*(value.first as *const Description)) });
        }
    }

    #[inline]
    fn finish(state: Option<Tensor>) -> Option<Tensor> {
        state
    }

    fn tensors(&self) -> Vec<&Tensor> {
        vec![self]
    }
}

impl Results for Option<Tensor> {
    type State = Self;

    #[inline(always)]
    unsafe fn take(state: &mut Self, value: &abi::Value) {
        // SAFETY: the caller's promise.
        unsafe { <Tensor as Results>::take(state, value) }
    }

    #[inline]
    fn finish(state: Self) -> Option<Self> {
        Some(state)
    }

    fn tensors(&self) -> Vec<&Tensor> {
        self.iter().collect()
    }
}

impl Results for Reply {
    type State = Reply;

    unsafe fn take(reply: &mut Reply, value: &abi::Value) {
        let abi::Value { tag, first, second } = *value;
        let value = match tag {
            Tag::Bool => Value::Scalar(Scalar::Bool(first != 0)),
            Tag::Int => Value::Scalar(Scalar::Int(first.cast_signed())),
            Tag::UInt => Value::Scalar(Scalar::UInt(first)),
            Tag::Double => Value::Scalar(Scalar::Float(f64::from_bits(first))),
            Tag::Complex => Value::Scalar(Scalar::Complex(
                f64::from_bits(first),
                f64::from_bits(second),
            )),
            // SAFETY: the caller's promise.
            Tag::Tensor => Value::Tensor(unsafe { Tensor::adopt(&*(first as *const Description)) }),
            Tag::Str => {
                // SAFETY: the caller's promise.
                Value::Str(unsafe { text(first as *const u8, second as usize) }.into_owned())
            }
            Tag::DType => Value::DType(DType::new(DLDataTypeCode(first as u8), second as u8)),
            Tag::Device => Value::Device(Device::new(DLDeviceType(first as i32), second as i32)),
            Tag::List if second == 0 => Value::List(Vec::new()),
            Tag::List => {
                return reply
                    .open
                    .push((Vec::with_capacity(second as usize), second as usize));
            }
            Tag::Object if second == 1 => {
                Value::Generator(Generator::new_from(Object(first as *mut c_void)))
            }
            Tag::Object => return reply.objects.push(Object(first as *mut c_void)),
            _ => Value::None,
        };
        reply.push(value);
    }

    fn finish(reply: Reply) -> Option<Reply> {
        Some(reply)
    }

    fn tensors(&self) -> Vec<&Tensor> {
        tensors_in(&self.values)
    }
}

/// Results that are picked out of a whole [`Reply`].
macro_rules! from_reply {
    ($($result:ty => |$values:ident, $objects:tt| $pick:expr $(, |$own:ident| $tensors:expr)?;)+) => {$(
        impl Results for $result {
            type State = Reply;

            unsafe fn take(reply: &mut Reply, value: &abi::Value) {
                // SAFETY: the caller's promise.
                unsafe { Reply::take(reply, value) }
            }

            #[allow(unused_mut, unused_variables)]
            fn finish(reply: Reply) -> Option<Self> {
                let (mut $values, mut $objects) = (reply.values.into_iter(), reply.objects.into_iter());
                Some($pick)
            }

            $(fn tensors(&self) -> Vec<&Tensor> {
                let $own = self;
                $tensors
            })?
        }
    )+};
}

from_reply! {
    Value => |values, objects| values.next()?, |own| tensors_in(slice::from_ref(own));
    Object => |values, objects| objects.next()?;
    bool => |values, objects| values.next()?.as_scalar()?.is_nonzero();
    i64 => |values, objects| values.next()?.as_scalar()?.to_i64()?;
    Vec<Tensor> => |values, objects| values.next()?.into_list()?.into_iter().map(Value::into_tensor).collect::<Option<_>>()?, |own| own.iter().collect();
    (Tensor, Tensor) => |values, objects| (values.next()?.into_tensor()?, values.next()?.into_tensor()?), |own| vec![&own.0, &own.1];
    (Tensor, Tensor, Tensor) => |values, objects| (values.next()?.into_tensor()?, values.next()?.into_tensor()?, values.next()?.into_tensor()?), |own| vec![&own.0, &own.1, &own.2];
}

struct Receiver<R: Results> {
    state: R::State,
    error: Option<TensorError>,
}

/// Runs `call` with a sink, and returns what the backend put in it.
#[inline(always)]
pub(crate) fn collect<R: Results>(call: impl FnOnce(&Sink)) -> Result<R> {
    let _inside = gate::enter()?;
    let mut receiver = Receiver::<R> {
        state: R::State::default(),
        error: None,
    };
    let context = ptr::from_mut(&mut receiver).cast();
    call(&Sink {
        context,
        emit: emit::<R>,
        fail: fail::<R>,
        wants_results: R::WANTED,
    });
    match (receiver.error, R::finish(receiver.state)) {
        (None, Some(results)) => Ok(results),
        (Some(error), _) => Err(error),
        (None, None) => fail!(Internal, "libtorch gave other results than expected"),
    }
}

unsafe extern "C" fn emit<R: Results>(context: *mut c_void, value: *const abi::Value) {
    // SAFETY: the context is `collect`'s receiver, and the value is the backend's.
    unsafe {
        let (receiver, value) = (&mut *context.cast::<Receiver<R>>(), &*value);
        if value.tag == Tag::Tensor {
            return R::take(&mut receiver.state, value);
        }
        emit_other(receiver, value);
    }
}

/// # Safety
/// As for [`Results::take`]. A raised error must be the box that a callback of this core returned.
#[inline(never)]
unsafe fn emit_other<R: Results>(receiver: &mut Receiver<R>, value: &abi::Value) {
    // SAFETY: the caller's promise.
    unsafe {
        match value.tag {
            Tag::Warning => warn(&text(value.first as *const u8, value.second as usize)),
            Tag::Raised if value.first != 0 => {
                receiver.error = Some(*Box::from_raw(value.first as *mut TensorError))
            }
            Tag::Raised => {
                receiver.error = Some(TensorError::new(
                    ErrorKind::Callback,
                    "a custom function failed",
                ))
            }
            _ => R::take(&mut receiver.state, value),
        }
    }
}

unsafe extern "C" fn fail<R: Results>(
    context: *mut c_void,
    fault: Fault,
    bytes: *const u8,
    len: usize,
) {
    // SAFETY: the context is `collect`'s receiver, and the text is the backend's.
    unsafe {
        let error = TensorError::new(fault.into(), text(bytes, len).trim_end());
        (*context.cast::<Receiver<R>>()).error = Some(crate::cuda::explain_failure(error));
    }
}

/// # Safety
/// `bytes` must be valid for `len` bytes during `'a`.
unsafe fn text<'a>(bytes: *const u8, len: usize) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(bytes, len) })
}
