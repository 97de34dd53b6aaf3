//! Values that a kernel cannot compute with, or that its dtype cannot hold.

use tensorx_dlpack::{DLDataTypeCode as Code, MAX_RANK};

use super::{Given, is_integral};
use crate::composed::op;
use crate::error::fail;
use crate::warning::warn;
use crate::{Arg, DType, Device, NoGrad, Result, Scalar, Tensor, Value};

fn holds_any(mask: &Tensor) -> Result<bool> {
    Ok(mask.any()?.item()?.is_nonzero())
}

pub fn divisor([dividend, divisor]: [Given<'_>; 2]) -> Result<()> {
    let is_exposed =
        |t: &&Tensor| is_integral(t.dtype()) && t.numel() != 0 && t.check_on_host().is_ok();
    if dividend.tensor().filter(is_exposed).is_some()
        && let Some(values) = divisor.tensor().filter(is_exposed)
        && !values.all()?.item()?.is_nonzero()
    {
        return divisor.refuse("holds a zero, and integers cannot be divided by it");
    }
    Ok(())
}

/// A mask of the elements of `operand` that equal `value` once they are cast to `dtype`. It is
/// `None` unless `operand` is in host memory.
fn equals(operand: Given<'_>, dtype: DType, value: i64) -> Result<Option<Tensor>> {
    let operand = match (operand.tensor(), operand.int()) {
        (Some(tensor), _) if tensor.device().is_host_accessible() => tensor.clone(),
        (_, Some(int)) => Tensor::from_i64(&[int], &[], Device::CPU)?,
        _ => return Ok(None),
    };
    op!("aten::eq.Scalar", &operand.to_dtype(dtype)?, value)
}

pub fn quotient([dividend, divisor, rounding]: [Given<'_>; 3]) -> Result<()> {
    // A number can be -1 in int32 or in int64 only if its low 32 bits are all set.
    if !matches!(rounding.arg, Arg::Str("trunc"))
        || divisor.int().is_some_and(|int| int as i32 != -1)
    {
        return Ok(());
    }
    let (dtype, least) = match op!("aten::result_type.Tensor", *dividend.arg, *divisor.arg)? {
        Value::DType(DType::I32) => (DType::I32, i32::MIN.into()),
        Value::DType(DType::I64) => (DType::I64, i64::MIN),
        _ => return Ok(()),
    };
    if let Some(minus_ones) = equals(divisor, dtype, -1)?
        && holds_any(&minus_ones)?
        && let Some(leasts) = equals(dividend, dtype, least)?
        && holds_any(&op!("aten::bitwise_and.Tensor", &leasts, &minus_ones)?)?
    {
        fail!(InvalidArgument, "{least} divided by -1 overflows {dtype}");
    }
    Ok(())
}

/// The distance between neighbouring values of a floating dtype, just below `size`. It is infinite
/// if `size` is beyond the dtype's range.
fn spacing(dtype: DType, size: f64) -> Option<f64> {
    let (digits, least_exponent, largest) = match dtype {
        DType::F16 => (11, -14, 65504.0),
        DType::BF16 => (8, -126, f32::MAX.into()),
        DType::F32 => (24, -126, f32::MAX.into()),
        DType::F64 => (53, -1022, f64::MAX),
        _ => return None,
    };
    let exponent = (size.next_down().to_bits() >> 52) as i32 - 1023;
    Some(if size > largest {
        f64::INFINITY
    } else {
        f64::from(exponent.max(least_exponent) + 1 - digits).exp2()
    })
}

/// Warns if two values of an `arange` come out equal, or wrap round.
pub fn progression([start, end, step, dtype]: [Given<'_>; 4]) -> Result<()> {
    let numbers = [(start, 0), (end, 0), (step, 1)];
    let numbers = numbers.map(|(given, usual)| given.scalar().unwrap_or(Scalar::Int(usual)));
    let dtype = match dtype.arg {
        Arg::DType(dtype) => *dtype,
        Arg::Tensor(out) => out.dtype(),
        _ if numbers.iter().any(|n| matches!(n, Scalar::Float(_))) => DType::F32,
        _ => DType::I64,
    };
    let [start, end, step] = numbers.map(Scalar::to_f64);
    let length = match numbers {
        [Scalar::Int(start), Scalar::Int(end), _] => (i128::from(end) - i128::from(start)) as f64,
        _ => end - start,
    };
    let count = (length / step).ceil();
    if !(2.0..f64::INFINITY).contains(&count) {
        return Ok(());
    }
    let last = start + (count - 1.0) * step;
    let size = start.abs().max(last.abs());
    let is_blurred = match spacing(dtype, size) {
        Some(gap) => gap > step.abs(),
        None if matches!(dtype.code, Code::INT | Code::UINT) => {
            let values = f64::from(dtype.bits).exp2();
            let least = if dtype.code == Code::INT {
                -values / 2.0
            } else {
                0.0
            };
            // libtorch itself refuses a number that 64 bits cannot hold.
            let fits = |value| dtype.bits == 64 || (least..least + values).contains(&value);
            step.abs() < 1.0 || !fits(start) || !fits(last)
        }
        None => false,
    };
    if is_blurred {
        warn(&format!(
            "arange: {dtype} cannot tell apart the values from {start} to {last} in steps of {step}; ask for a wider dtype"
        ));
    }
    Ok(())
}

/// Refuses the one integer that has no absolute value.
pub fn has_magnitude(operands: [Given<'_>; 2]) -> Result<()> {
    let is_wide = |given: &Given<'_>| given.tensor().is_some_and(|t| t.dtype() == DType::I64);
    let all_have_dims = operands
        .iter()
        .all(|given| given.tensor().is_some_and(|t| t.ndim() > 0));
    for given in operands {
        let Some([least, _]) = given.tensor().and_then(Tensor::index_bounds) else {
            continue;
        };
        let is_widened = all_have_dims && operands.iter().any(is_wide);
        if least == i64::MIN || (least == i64::from(i32::MIN) && !is_widened) {
            return given.refuse(format_args!(
                "holds {least}, whose absolute value overflows"
            ));
        }
    }
    Ok(())
}

/// The least and the greatest element of a real tensor on the host. A NaN makes both NaN.
fn bounds(given: Given<'_>) -> Result<Option<[f64; 2]>> {
    let is_readable = |t: &&Tensor| t.numel() != 0 && t.device().is_host_accessible();
    let Some(tensor) = given.tensor().filter(is_readable) else {
        return Ok(None);
    };
    let _no_grad = NoGrad::new()?;
    let values = if tensor.dtype().is_complex() {
        tensor.abs()?
    } else {
        tensor.clone()
    };
    let (least, greatest): (Tensor, Tensor) = op!("aten::aminmax", &values)?;
    Ok(Some([least.item()?.to_f64(), greatest.item()?.to_f64()]))
}

pub fn finite<const N: usize>(operands: [Given<'_>; N]) -> Result<()> {
    for given in operands {
        if let Some(value) = bounds(given)?.iter().flatten().find(|v| !v.is_finite()) {
            return given.refuse(format_args!("holds {value}, but must be finite"));
        }
    }
    Ok(())
}

/// A number or a tensor of numbers from 0 to 1.
pub fn share([given]: [Given<'_>; 1]) -> Result<()> {
    let number = given.scalar().map(|number| [number.to_f64(); 2]);
    let ends = bounds(given)?.or(number);
    match ends
        .iter()
        .flatten()
        .find(|end| !(0.0..=1.0).contains(*end))
    {
        Some(end) => given.refuse(format_args!("must be between 0 and 1, not {end}")),
        None => Ok(()),
    }
}

/// Checks the bounds of the range that slopes are drawn from. They default to 1/8 and 1/3.
pub fn slopes([lower, upper]: [Given<'_>; 2]) -> Result<()> {
    let end = |given: Given<'_>, usual| given.scalar().map_or(usual, Scalar::to_f64);
    let (lower, upper) = (end(lower, 0.125), end(upper, 1.0 / 3.0));
    if !(0.0..=f64::from(f32::MAX)).contains(&(upper - lower)) {
        fail!(
            InvalidArgument,
            "`lower` and `upper` must be finite and in order, not {lower} and {upper}"
        );
    }
    Ok(())
}

/// Checks a count that libtorch uses as the number of dimensions of a new tensor.
pub fn rank([count]: [Given<'_>; 1]) -> Result<()> {
    match count.int() {
        Some(rank) if rank > MAX_RANK as i64 => {
            count.refuse(format_args!("is {rank}, above the limit of {MAX_RANK}"))
        }
        _ => Ok(()),
    }
}

pub fn exponent([power]: [Given<'_>; 1]) -> Result<()> {
    match power.int() {
        Some(i64::MIN) => power.refuse("is the one integer whose absolute value overflows"),
        _ => Ok(()),
    }
}

pub fn has_successor([start]: [Given<'_>; 1]) -> Result<()> {
    match start.int() {
        Some(i64::MAX) => start.refuse("is the one integer with none above it"),
        _ => Ok(()),
    }
}
