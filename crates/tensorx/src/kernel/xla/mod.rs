//! The handler through which XLA runs any defined operator. It needs no libtorch.
//!
//! The attribute `operator` is its name, and `backward` is true for its backward kernel. An argument
//! that is not a tensor is the attribute `value` + its position, or else an operand with no
//! dimensions. The other operands, and the results, are the kernel's tensors in order.

mod abi;

use std::ffi::{CString, c_void};
use std::ptr;

use tensorx_dlpack::{DLDeviceType, FLAG_READ_ONLY, check_layout, contiguous_strides};

use self::abi::{Buffer, Buffers, Bytes, Frame, Head, Query};
use super::dispatcher::list;
use super::outline::{Outlines, refuse, takes_gradient};
use super::run::Pass;
use super::{Defined, KernelOrder, ShapeArg, registry};
use crate::error::{fail, invalid};
use crate::guest::catching;
use crate::memory::{Memory, Owner};
use crate::tensor::{Dims, Geometry};
use crate::{CudaStream, DType, Device, Result, Scalar, Tensor, Value};

/// The address of the `XLA_FFI_Handler` for a type of device.
#[doc(hidden)]
pub fn xla_handler(device: Device) -> Result<*mut c_void> {
    let handler: abi::Function<Frame> = match device.device_type {
        DLDeviceType::CPU => handle::<false>,
        DLDeviceType::CUDA => handle::<true>,
        _ => fail!(Unsupported, "a kernel cannot be defined for {device}"),
    };
    Ok(handler as *mut c_void)
}

unsafe extern "C" fn handle<const ON_CUDA: bool>(frame: *mut Frame) -> *mut c_void {
    // SAFETY: XLA gives a valid frame, whose pointers hold for the call.
    unsafe {
        let (extension, api) = ((*frame).head.extension, (*frame).api);
        if !extension.is_null() && (*extension).kind == abi::METADATA_EXTENSION {
            let metadata = (*extension).metadata;
            (*metadata).version = abi::Version {
                head: Head::of::<abi::Version>(),
                major: 0,
                minor: abi::MINOR_VERSION,
            };
            (*metadata).traits = 0;
            return ptr::null_mut();
        }
        if (*frame).stage != abi::EXECUTE_STAGE {
            return ptr::null_mut();
        }
        let mut place = (Device::CPU, CudaStream::LEGACY);
        if ON_CUDA {
            let stream = ask(frame, (*api).stream, ptr::null_mut());
            match stream.and_then(|stream| Ok((stream, ask(frame, (*api).device, 0)?))) {
                Ok((stream, index)) => {
                    let stream = CudaStream::from_raw(stream).unwrap_or_default();
                    place = (Device::new(DLDeviceType::CUDA, index), stream);
                }
                Err(error) => return error,
            }
        }
        let Err(error) = catching("it", || Call(&*frame).execute(place.0, place.1)) else {
            return ptr::null_mut();
        };
        let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
        ((*api).new_error)(&mut abi::NewError {
            head: Head::of::<abi::NewError>(),
            message: message.as_ptr(),
            code: abi::UNKNOWN_ERROR,
        })
    }
}

/// The answer to a question, or XLA's error.
///
/// # Safety
/// `question` must be a function of the live `frame`'s.
unsafe fn ask<T>(
    frame: *const Frame,
    question: abi::Function<Query<T>>,
    blank: T,
) -> Result<T, *mut c_void> {
    // SAFETY: the caller's promise.
    unsafe {
        let mut query = Query {
            head: Head::of::<Query<T>>(),
            context: (*frame).context,
            answer: blank,
        };
        let error = question(&mut query);
        error.is_null().then_some(query.answer).ok_or(error)
    }
}

fn dtype_of(code: i32) -> Result<DType> {
    match abi::DTYPES.iter().find(|pair| pair.0 == code) {
        Some(pair) => Ok(pair.1),
        None => fail!(DType, "a kernel cannot take XLA's element type {code}"),
    }
}

/// # Safety
/// `value` must point to one `dtype`, in host memory.
unsafe fn number_at(dtype: DType, value: *const c_void) -> Result<Scalar> {
    // SAFETY: the caller's promise.
    Ok(unsafe {
        match dtype {
            DType::BOOL => Scalar::Bool(*value.cast::<u8>() != 0),
            DType::I32 => Scalar::Int((*value.cast::<i32>()).into()),
            DType::I64 => Scalar::Int(*value.cast()),
            DType::F32 => Scalar::Float((*value.cast::<f32>()).into()),
            DType::F64 => Scalar::Float(*value.cast()),
            _ => fail!(DType, "a number cannot be passed as {dtype}"),
        }
    })
}

/// A kernel's tensor for one of XLA's buffers.
struct Lent {
    tensor: Tensor,
    /// XLA's memory. If the kernel might keep its tensors, the tensor is on a copy instead.
    buffer: *mut c_void,
    bytes: usize,
}

/// A frame that is being executed.
#[derive(Clone, Copy)]
struct Call<'a>(&'a Frame);

impl<'a> Call<'a> {
    fn buffers(buffers: &'a Buffers) -> impl Iterator<Item = &'a Buffer> {
        // SAFETY: the frame is live, and every operand and result is a buffer.
        unsafe { (list(buffers.items, buffers.count).iter()).map(|buffer| &**buffer) }
    }

    fn attribute(self, name: &str) -> Result<Option<Value>> {
        let all = &self.0.attributes;
        // SAFETY: the frame is live, and each attribute is of the kind that it states.
        unsafe {
            let bytes = |text: *const Bytes| list((*text).start, (*text).len);
            let mut names = list(all.names, all.count).iter();
            let Some(at) = names.position(|other| bytes(*other) == name.as_bytes()) else {
                return Ok(None);
            };
            let value = *all.values.add(at);
            let numbers = || &*value.cast::<abi::Numbers>();
            Ok(Some(match *all.kinds.add(at) {
                abi::STRING_ATTRIBUTE => (*String::from_utf8_lossy(bytes(value.cast()))).into(),
                abi::SCALAR_ATTRIBUTE => {
                    let number = &*value.cast::<abi::Number>();
                    number_at(dtype_of(number.dtype)?, number.value)?.into()
                }
                abi::ARRAY_ATTRIBUTE
                    if (dtype_of(numbers().dtype)?, numbers().count) == (DType::F64, 2) =>
                {
                    let [real, imag] = *numbers().values.cast::<[f64; 2]>();
                    Scalar::Complex(real, imag).into()
                }
                _ => fail!(DType, "the attribute {name} is no number or string"),
            }))
        }
    }

    fn lend(defined: &Defined, buffer: &Buffer, device: Device, flags: u64) -> Result<Lent> {
        // SAFETY: the frame is live.
        let shape = unsafe { list(buffer.shape, buffer.rank) };
        let dtype = dtype_of(buffer.dtype)?;
        let extent = check_layout(dtype, shape, None, 0).map_err(invalid)?;
        let mut dims = Dims::new(shape, None);
        if defined.given.order == KernelOrder::ColumnMajor {
            let (reversed, strides) = dims.split_mut();
            reversed.reverse();
            contiguous_strides(reversed, strides);
            reversed.reverse();
            strides.reverse();
        }
        let (mut owner, mut data, bytes) = (Owner::none(), buffer.data, extent.high as usize);
        if device == Device::CPU && !defined.given.keeps_no_tensor {
            let (own, start) = Owner::allocate(bytes)?;
            (owner, data) = (own, start.as_ptr().cast());
            if flags == FLAG_READ_ONLY && bytes != 0 {
                // SAFETY: both have this many bytes.
                unsafe { data.copy_from_nonoverlapping(buffer.data, bytes) };
            }
        }
        let geometry = Geometry {
            data,
            dims,
            numel: extent.numel,
            dtype,
            device,
        };
        Ok(Lent {
            tensor: Tensor::on_memory(geometry, Memory::new(owner, device, flags)),
            buffer: buffer.data,
            bytes,
        })
    }

    fn arguments(self, defined: &Defined, pass: Pass, device: Device) -> Result<Vec<Value>> {
        let mut operands = Self::buffers(&self.0.operands);
        let tensor = |buffer| Self::lend(defined, buffer, device, FLAG_READ_ONLY);
        let mut values = Vec::new();
        for (position, parameter) in defined.schema.parameters.iter().enumerate() {
            if !parameter.is_tensor()
                && let Some(value) = self.attribute(&format!("value{position}"))?
            {
                values.push(value);
                continue;
            }
            values.push(match operands.next() {
                Some(buffer) if parameter.is_tensor() => tensor(buffer)?.tensor.into(),
                Some(buffer) if buffer.rank == 0 && device == Device::CPU => {
                    // SAFETY: it has one element, on the host.
                    unsafe { number_at(dtype_of(buffer.dtype)?, buffer.data)? }.into()
                }
                _ => fail!(
                    InvalidArgument,
                    "argument `{}` must be known when the function is traced; make it static",
                    parameter.name
                ),
            });
        }
        for gradient in operands.filter(|_| pass == Pass::Backward) {
            values.push(tensor(gradient)?.tensor.into());
        }
        Ok(values)
    }

    fn execute(self, device: Device, stream: CudaStream) -> Result<()> {
        let Some(Value::Str(name)) = self.attribute("operator")? else {
            fail!(InvalidArgument, "the attribute `operator` is missing");
        };
        let pass = match self.attribute("backward")? {
            Some(Value::Scalar(flag)) if flag.is_nonzero() => Pass::Backward,
            _ => Pass::Forward,
        };
        let defined = registry::find(&name)?;
        (self.run(&defined, pass, device, stream)).map_err(|error| error.within(&name))
    }

    fn run(self, defined: &Defined, pass: Pass, device: Device, stream: CudaStream) -> Result<()> {
        let mut values = self.arguments(defined, pass, device)?;
        let outputs: Vec<Lent> = Self::buffers(&self.0.results)
            .map(|buffer| Self::lend(defined, buffer, device, 0))
            .collect::<Result<_>>()?;
        check(defined, pass, &values, &outputs)?;
        values.extend(outputs.iter().map(|output| Value::from(&output.tensor)));
        defined.run(pass, device, stream, &values)?;
        for output in outputs {
            let written = output.tensor.geometry().data;
            if written != output.buffer && output.bytes != 0 {
                // SAFETY: both are host memory with this many bytes.
                unsafe { written.copy_to_nonoverlapping(output.buffer, output.bytes) };
            }
        }
        Ok(())
    }
}

/// Checks the call against the definition. A compiled function may have been saved, and the
/// operator defined differently since then.
fn check(defined: &Defined, pass: Pass, values: &[Value], outputs: &[Lent]) -> Result<()> {
    let args = values.iter().filter_map(|value| match value {
        Value::Tensor(tensor) => Some(ShapeArg::Tensor(tensor.shape(), tensor.dtype())),
        Value::Str(text) => Some(ShapeArg::Str(text)),
        other => other.as_scalar().map(ShapeArg::Scalar),
    });
    let args: Vec<_> = args.collect();
    defined.check_traceable()?;
    defined.check_kinds(pass, &args)?;
    let mut results = Outlines::new();
    defined.outline(pass, &args, &mut refuse, &mut results)?;
    let wanted = (results.iter())
        .filter(|result| pass == Pass::Forward || takes_gradient(result.dtype))
        .map(|result| (&result.shape[..], result.dtype));
    let given = (outputs.iter()).map(|output| (output.tensor.shape(), output.tensor.dtype()));
    if !wanted.eq(given) {
        fail!(
            InvalidArgument,
            "the function was compiled for other results than its definition gives"
        );
    }
    Ok(())
}
