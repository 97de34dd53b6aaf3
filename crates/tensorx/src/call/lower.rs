//! Turns arguments into the backend's tagged values, and sends them.

use smallvec::{SmallVec, smallvec};
use tensorx_backend_abi::{Tag, Value};

use super::writes::Use;
use super::{Arg, Operator};
use crate::backend::{Results, collect};
use crate::error::fail;
use crate::tensor::{LibtorchDType, LibtorchDevice};
use crate::{DType, Device, Result, Scalar};

const fn value(tag: Tag, first: u64, second: u64) -> Value {
    Value { tag, first, second }
}

pub(super) const DEFAULT: Value = value(Tag::Default, 0, 0);

fn dtype_value(dtype: DType) -> Value {
    value(Tag::DType, dtype.code.0.into(), dtype.bits.into())
}

fn device_value(device: Device) -> Value {
    value(
        Tag::Device,
        device.device_type.0 as u64,
        device.device_id as u64,
    )
}

/// An argument as the backend takes it, if that needs no check, copy or allocation.
#[inline(always)]
fn plain(arg: &Arg<'_>) -> Option<Value> {
    Some(match *arg {
        Arg::Default => DEFAULT,
        Arg::None => value(Tag::None, 0, 0),
        Arg::Scalar(Scalar::Bool(flag)) => value(Tag::Bool, flag.into(), 0),
        Arg::Scalar(Scalar::Int(int)) => value(Tag::Int, int.cast_unsigned(), 0),
        Arg::Scalar(Scalar::UInt(int)) => value(Tag::UInt, int, 0),
        Arg::Scalar(Scalar::Float(real)) => value(Tag::Double, real.to_bits(), 0),
        Arg::Scalar(Scalar::Complex(real, imag)) => {
            value(Tag::Complex, real.to_bits(), imag.to_bits())
        }
        // The result might be this very tensor, and would then need an anchor too.
        Arg::Tensor(tensor) if tensor.node().is_anchored() => return None,
        Arg::Tensor(tensor) => value(Tag::Tensor, tensor.node().native()?.as_ptr() as u64, 0),
        Arg::Str(text) => value(Tag::Str, text.as_ptr() as u64, text.len() as u64),
        Arg::Ints(ints) => value(Tag::Ints, ints.as_ptr() as u64, ints.len() as u64),
        Arg::Layout(layout) => value(Tag::Int, layout as u64, 0),
        Arg::MemoryFormat(format) => value(Tag::Int, format as u64, 0),
        Arg::Generator(generator) => return plain_object(generator),
        Arg::Private(private) => private.0,
        Arg::DType(dtype @ (DType::F32 | DType::F64 | DType::I64)) => dtype_value(dtype),
        Arg::Device(Device::CPU) => device_value(Device::CPU),
        Arg::List(_) | Arg::DType(_) | Arg::Device(_) => return None,
    })
}

fn plain_object(generator: &crate::Generator) -> Option<Value> {
    plain(&Arg::object(generator.object()))
}

/// Lowers every argument into `values`, unless one is not plain.
#[inline(always)]
pub(super) fn lower_plain(args: &[Arg<'_>], values: &mut [Value]) -> bool {
    for (arg, slot) in args.iter().zip(values) {
        let Some(value) = plain(arg) else {
            return false;
        };
        *slot = value;
    }
    true
}

/// Lowers one argument that is not a list. For a tensor, it passes the one that the next of `uses`
/// has chosen, or the tensor itself if `uses` is empty.
#[inline(always)]
fn lower_item<'a>(arg: &Arg<'_>, uses: &mut impl Iterator<Item = &'a Use<'a>>) -> Result<Value> {
    Ok(match *arg {
        Arg::Tensor(tensor) => {
            let tensor = uses.next().map_or(tensor, Use::passed);
            value(Tag::Tensor, tensor.native()?.as_ptr() as u64, 0)
        }
        Arg::DType(dtype) => {
            dtype.check_for_libtorch()?;
            dtype_value(dtype)
        }
        Arg::Device(device) => {
            if device.for_libtorch()? != device {
                fail!(
                    Unsupported,
                    "libtorch cannot allocate on {device}; use {}, or pin_memory",
                    Device::CPU
                );
            }
            device_value(device)
        }
        _ => match plain(arg) {
            Some(value) => value,
            None => fail!(Unsupported, "a list cannot hold lists"),
        },
    })
}

impl Operator {
    #[inline(always)]
    pub(super) fn send<R: Results>(&self, values: &[Value]) -> Result<R> {
        // SAFETY: the values were lowered from arguments that suit the schema and outlive the call.
        collect(|sink| unsafe {
            (self.table.call)(self.handle.raw, values.as_ptr(), values.len(), sink)
        })
    }

    pub(super) fn send_with<R: Results>(&self, args: &[Arg<'_>], uses: &[Use<'_>]) -> Result<R> {
        // One block that never moves: the arguments, then the items of each list.
        let in_lists = |arg: &Arg<'_>| {
            if let Arg::List(items) = arg {
                items.len()
            } else {
                0
            }
        };
        let total = args.len() + args.iter().map(in_lists).sum::<usize>();
        let mut values: SmallVec<[Value; 16]> = smallvec![DEFAULT; total];
        let (heads, mut rest) = values.split_at_mut(args.len());
        let mut uses = uses.iter();
        for (arg, head) in args.iter().zip(heads.iter_mut()) {
            let Arg::List(items) = arg else {
                *head = lower_item(arg, &mut uses)?;
                continue;
            };
            let slots = rest
                .split_off_mut(..items.len())
                .expect("the block has room for every item");
            for (item, slot) in items.iter().zip(slots.iter_mut()) {
                *slot = lower_item(item, &mut uses)?;
            }
            *head = value(Tag::List, slots.as_ptr() as u64, slots.len() as u64);
        }
        self.send(heads)
    }
}
