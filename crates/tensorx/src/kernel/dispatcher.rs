//! Offers the definitions to libtorch, and answers when its dispatcher calls one.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{ptr, slice};

use smallvec::SmallVec;
use tensorx_backend_abi::{self as abi, Description, Form, Kernel, KernelCall, Tag};
use tensorx_dlpack::{DLDataTypeCode, DLDeviceType, FLAG_READ_ONLY};

use super::outline::{Outlines, refuse, takes_gradient};
use super::run::Pass;
use super::{Defined, KernelOrder, ShapeArg, registry};
use crate::call::Site;
use crate::error::fail;
use crate::guest::CLocale;
use crate::memory::{Memory, Owner};
use crate::tensor::{Backing, Dims, Geometry};
use crate::{Arg, CudaStream, DType, Device, Result, Scalar, Tensor, TensorError, Value, backend};

const BUILTIN: &str = "tensorx::define_operators";

/// How many definitions have been announced, and how many of those libtorch has been offered.
static ANNOUNCED: AtomicUsize = AtomicUsize::new(0);
static OFFERED: AtomicUsize = AtomicUsize::new(0);

/// Offers a new definition now if libtorch is loaded, and else at the first look-up.
pub(super) fn announce(defined: &Arc<Defined>) -> Result<()> {
    ANNOUNCED.fetch_add(1, SeqCst);
    backend::loaded().map_or(Ok(()), |_| offer(defined))
}

/// Call this with the backend loaded, before `name` is looked up in it. It fails if `name` has been
/// defined here, but libtorch has another operator of that name.
pub(crate) fn offer_to_libtorch(name: &str) -> Result<()> {
    let announced = ANNOUNCED.load(SeqCst);
    if announced == 0 || name == BUILTIN {
        return Ok(());
    }
    if OFFERED.load(SeqCst) < announced {
        let all: Vec<_> = registry::all().values().cloned().collect();
        // Ignore errors here. Each is stored, and reported to whoever asks for that operator.
        all.iter().for_each(|defined| drop(offer(defined)));
        OFFERED.fetch_max(announced, SeqCst);
    }
    let wanted = registry::all().get(name).cloned();
    wanted.as_ref().map_or(Ok(()), offer)
}

fn offer(defined: &Arc<Defined>) -> Result<()> {
    // Neither a fork nor a memory hook may come while the cell is locked.
    let _inside = crate::guest::gate::enter()?;
    match defined.offered.get_or_init(|| register(defined)) {
        Ok(()) => Ok(()),
        Err(error) => Err(TensorError::new(error.kind(), error)),
    }
}

fn register(defined: &Arc<Defined>) -> Result<()> {
    static SITE: Site = Site::new("", BUILTIN);
    defined.backward_operator.as_ref().map_or(Ok(()), offer)?;
    let forward = Kernel {
        context: Arc::as_ptr(defined).cast(),
        outline: outline::<false>,
        run: run::<false>,
        release_error: crate::autograd::release_error,
        needs_numbers: defined.signature.is_none(),
        row_major: defined.given.order == KernelOrder::RowMajor,
        column_major: defined.given.order == KernelOrder::ColumnMajor,
    };
    let backward = Kernel {
        outline: outline::<true>,
        run: run::<true>,
        ..forward
    };
    let (text, name) = (defined.schema.backward_text(), defined.backward_name());
    let schemas = [Arg::Str(&text), Arg::Str(&defined.schema.text)];
    let kernels = [&backward, &forward].map(|kernel| ptr::from_ref(kernel) as i64);
    let backwards = [Arg::Str(""), Arg::Str(name.as_deref().unwrap_or_default())];
    let first = usize::from(defined.given.backward.is_empty());
    // libtorch reads a default such as 0.5 by the locale.
    let _locale = CLocale::new();
    let () = SITE.call([
        Arg::List(&schemas[first..]),
        Arg::Ints(&kernels[first..]),
        Arg::List(&backwards[first..]),
    ])?;
    // The dispatcher's reference.
    std::mem::forget(defined.clone());
    Ok(())
}

/// # Safety
/// `value` must be one of a live [`KernelCall`]'s.
unsafe fn tensor_in(value: &abi::Value) -> Option<&Description> {
    // SAFETY: the caller's promise.
    (value.tag == Tag::Tensor).then(|| unsafe { &*(value.first as *const Description) })
}

/// # Safety
/// `items` must be valid for `count` of them, unless that is 0.
pub(super) unsafe fn list<'a, T>(items: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { slice::from_raw_parts(items, count) },
    }
}

fn dtype_of(tensor: &Description) -> DType {
    DType::new(DLDataTypeCode(tensor.code), tensor.bits)
}

fn device_of(tensor: &Description) -> Device {
    Device::new(DLDeviceType(tensor.device_type), tensor.device_id)
}

/// # Safety
/// As for [`tensor_in`].
#[inline(always)]
unsafe fn shape_arg(value: &abi::Value) -> Result<ShapeArg<'_>> {
    let abi::Value { tag, first, second } = *value;
    // SAFETY: the caller's promise.
    if let Some(tensor) = unsafe { tensor_in(value) } {
        // SAFETY: as above.
        let shape = unsafe { list(tensor.shape, tensor.rank) };
        return Ok(ShapeArg::Tensor(shape, dtype_of(tensor)));
    }
    Ok(ShapeArg::Scalar(match tag {
        Tag::Bool => Scalar::Bool(first != 0),
        Tag::Int => Scalar::Int(first.cast_signed()),
        Tag::Double => Scalar::Float(f64::from_bits(first)),
        Tag::Complex => Scalar::Complex(f64::from_bits(first), f64::from_bits(second)),
        // SAFETY: the caller's promise; the backend sends nothing else.
        _ => match str::from_utf8(unsafe { list(first as *const u8, second as usize) }) {
            Ok(text) => return Ok(ShapeArg::Str(text)),
            Err(_) => fail!(InvalidArgument, "a string argument is not UTF-8"),
        },
    }))
}

/// Runs the body of one of a [`Kernel`]'s functions.
///
/// # Safety
/// The arguments must be the ones that the backend gave that function.
unsafe fn answer(
    context: *const c_void,
    call: *const KernelCall,
    is_backward: bool,
    body: unsafe fn(&Defined, Pass, &KernelCall, &[abi::Value]) -> Result<()>,
) {
    let pass = [Pass::Forward, Pass::Backward][usize::from(is_backward)];
    // SAFETY: the caller's promise.
    unsafe {
        let (defined, call) = (&*context.cast::<Defined>(), &*call);
        if let Err(error) = body(defined, pass, call, list(call.args, call.count)) {
            let error = error.within(&defined.schema.name);
            let text = error.to_string();
            let error = Box::into_raw(Box::new(error)).cast();
            (call.fail)(call.context, error, text.as_ptr(), text.len());
        }
    }
}

unsafe extern "C" fn outline<const BACKWARD: bool>(
    context: *const c_void,
    call: *const KernelCall,
) {
    // SAFETY: the contract of `Kernel`.
    unsafe { answer(context, call, BACKWARD, tell_results) }
}

unsafe extern "C" fn run<const BACKWARD: bool>(context: *const c_void, call: *const KernelCall) {
    // SAFETY: the contract of `Kernel`.
    unsafe { answer(context, call, BACKWARD, run_kernel) }
}

/// The device of the tensors among the schema's arguments.
///
/// # Safety
/// As for [`tensor_in`].
unsafe fn common_device(defined: &Defined, values: &[abi::Value]) -> Result<Device> {
    let mut first = None;
    for (parameter, value) in defined.schema.parameters.iter().zip(values) {
        // SAFETY: the caller's promise.
        let Some(device) = unsafe { tensor_in(value) }.map(device_of) else {
            continue;
        };
        let (name, wanted) = *first.get_or_insert((&parameter.name, device));
        if device != wanted {
            fail!(
                Device,
                "argument `{}` is on {device}, but `{name}` is on {wanted}; move them to one device",
                parameter.name
            );
        }
    }
    Ok(first.map_or(Device::CPU, |first| first.1))
}

unsafe fn tell_results(
    defined: &Defined,
    pass: Pass,
    call: &KernelCall,
    values: &[abi::Value],
) -> Result<()> {
    // SAFETY: the contract of `answer`.
    let device = unsafe { common_device(defined, values)? };
    if device.device_type.0 == 0 {
        defined.check_traceable()?;
    } else {
        defined.kernel_for(pass, device)?;
    }
    let mut args = SmallVec::<[ShapeArg<'_>; 8]>::new();
    for value in values {
        // SAFETY: as above.
        args.push(unsafe { shape_arg(value)? });
    }
    let mut equate = |a: i64, b: i64, message: String| {
        if a >= 0 && b >= 0 {
            return refuse(a, b, message);
        }
        let text = format!("{}: {message}", defined.schema.name);
        // SAFETY: the backend's own function and context.
        unsafe { (call.equal)(call.context, a, b, text.as_ptr(), text.len()) };
        Ok(())
    };
    let mut results = Outlines::new();
    defined.outline(pass, &args, &mut equate, &mut results)?;
    for result in &results {
        let description = Description {
            native: ptr::null_mut(),
            data: ptr::null_mut(),
            shape: result.shape.as_ptr(),
            strides: ptr::null(),
            rank: result.shape.len(),
            numel: 0,
            code: result.dtype.code.0,
            bits: result.dtype.bits,
            form: Form::Strided,
            device_type: result.device.map_or(0, |device| device.device_type.0),
            device_id: result.device.map_or(0, |device| device.device_id),
            release: None,
            context: ptr::null_mut(),
            storage: std::ptr::null(),
            storage_bytes: 0,
        };
        // SAFETY: as above.
        unsafe { (call.result)(call.context, &description) };
    }
    Ok(())
}

/// A tensor on memory that the backend has lent. libtorch's own tensor stays as it was.
///
/// # Safety
/// `tensor` must be one of a `run`'s, and be taken once.
#[inline(always)]
unsafe fn borrowed(tensor: &Description, flags: u64) -> Tensor {
    // SAFETY: the caller's promise.
    let (shape, strides, owner) = unsafe {
        (
            list(tensor.shape, tensor.rank),
            list(tensor.strides, tensor.rank),
            Owner::from_deleter(tensor.release, tensor.context),
        )
    };
    let geometry = || Geometry {
        data: tensor.data,
        dims: Dims::new(shape, Some(strides)),
        numel: tensor.numel,
        dtype: dtype_of(tensor),
        device: device_of(tensor),
    };
    let memory = Memory {
        is_borrowed: true,
        ..Memory::new(owner, device_of(tensor), flags)
    };
    Tensor::on_memory_with(geometry, memory)
}

/// Drops a kernel's tensor, and tells whether something still refers to its memory.
fn outlives(tensor: Tensor) -> bool {
    let Backing::Memory(memory) = &tensor.node().backing else {
        return false;
    };
    if tensor.node().is_unique() && memory.is_unique() {
        return false;
    }
    let memory = memory.clone();
    drop(tensor);
    !memory.is_unique()
}

unsafe fn run_kernel(
    defined: &Defined,
    pass: Pass,
    call: &KernelCall,
    values: &[abi::Value],
) -> Result<()> {
    let is_backward = pass == Pass::Backward;
    let schema = &defined.schema;
    let first_output = schema.parameters.len() + usize::from(is_backward) * schema.result_count;
    let (mut given, mut positions) = (SmallVec::<[Value; 8]>::new(), SmallVec::<[usize; 8]>::new());
    for (position, value) in values.iter().enumerate() {
        let is_output = position >= first_output;
        // SAFETY: the contract of `answer`. `tell_results` has read the same strings.
        unsafe {
            if let Some(tensor) = tensor_in(value) {
                let tensor = borrowed(tensor, if is_output { 0 } else { FLAG_READ_ONLY });
                if is_backward && is_output && !takes_gradient(tensor.dtype()) {
                    continue;
                }
                given.push(Value::Tensor(tensor));
            } else {
                given.push(match shape_arg(value) {
                    Ok(ShapeArg::Scalar(number)) => Value::Scalar(number),
                    Ok(ShapeArg::Str(text)) => text.into(),
                    _ => Value::None,
                });
            }
        }
        positions.push(position);
    }
    // SAFETY: as above, and the stream is libtorch's current one.
    let (device, stream) = unsafe {
        (
            common_device(defined, values)?,
            CudaStream::from_raw(call.stream)?,
        )
    };
    let outcome = defined.run(pass, device, stream, &given);
    while let (Some(value), Some(position)) = (given.pop(), positions.pop()) {
        if value.into_tensor().is_some_and(outlives) {
            // SAFETY: the backend's own function and context.
            unsafe { (call.kept)(call.context, position) };
        }
    }
    outcome
}
