//! Keeps the parameters of several processes, or *ranks*, alike, over the caller's own collectives.
//!
//! A rank that returned early would leave the others waiting for ever. So the ranks first agree
//! that all can go on and have the same parameters. A rank that fails after that still takes part
//! in every remaining collective.

mod agreement;
mod bucket;

use std::borrow::Borrow;
use std::mem::MaybeUninit;
use std::slice;

use tensorx_dlpack::DLDataTypeCode;

use self::agreement::{Ranks, Terms};
use self::bucket::{Bucket, Cargo};
use super::options::Range;
use super::parameter::strided;
use crate::call::{check_distinct, check_writable};
use crate::error::{fail, named};
use crate::{DType, ErrorKind, NoGrad, Result, Tensor, TensorError};

/// Work that every rank must do together, in place, on host memory. No slice is longer than
/// `i32::MAX`. Your function must handle every variant, so no release will add one.
#[derive(Debug)]
pub enum Collective<'a> {
    /// Each element becomes the largest of the ranks'.
    MaxI64(&'a mut [i64]),
    /// Each element becomes the sum of the ranks'.
    SumF32(&'a mut [f32]),
    /// Likewise.
    SumF64(&'a mut [f64]),
    /// The bytes become those of this rank.
    Broadcast(i32, &'a mut [u8]),
}

fn read_into(tensor: &Tensor, dtype: DType, bytes: &mut [u8]) -> Result<()> {
    // SAFETY: the same memory, to which the copy writes only initialized bytes.
    let room = unsafe {
        slice::from_raw_parts_mut(bytes.as_mut_ptr().cast::<MaybeUninit<u8>>(), bytes.len())
    };
    tensor.copy_to_bytes(dtype, room)
}

/// Overwrites every rank's `params`, in place, with the values of rank `root`'s. They may have any
/// dtype, layout and device, and are sent in buckets of about `bucket_bytes`.
///
/// Every rank must call it. If they disagree on a shape, a dtype or a setting, or one cannot write a
/// tensor, all of them fail and nothing changes.
pub fn broadcast_parameters(
    params: &[impl Borrow<Tensor>],
    root: i32,
    bucket_bytes: usize,
    mut collective: impl FnMut(Collective<'_>) -> Result<()>,
) -> Result<()> {
    let params = Vec::from_iter(params.iter().map(Borrow::borrow));
    named("broadcast_parameters", || {
        broadcast(&params, root, bucket_bytes, Ranks(&mut collective))
    })
}

fn broadcast(
    params: &[&Tensor],
    root: i32,
    bucket_bytes: usize,
    mut ranks: Ranks<'_>,
) -> Result<()> {
    let cargo = params.iter().enumerate();
    let cargo = Vec::from_iter(cargo.map(|(index, param)| Cargo::new(index, param, param.dtype())));
    let prepare = || {
        for Cargo {
            index,
            param,
            dtype,
            ..
        } in &cargo
        {
            let check = || {
                if param.is_read_only() || dtype.item_size().is_none() {
                    check_writable(param)?;
                }
                param.data_ptr().and_then(|_| check_distinct(param))
            };
            check().map_err(|error| error.about(format_args!("parameter {index}")))?;
        }
        let terms = Terms::new(
            params,
            ("broadcast", root, bucket_bytes),
            vec![true; params.len()],
        );
        Ok((terms, Bucket::new(&cargo, bucket_bytes)?))
    };
    let (mut bucket, _) = ranks.agree(params, prepare())?;
    bucket.carry(
        &cargo,
        |each, bytes| read_into(each.param, each.dtype, bytes),
        |bytes| (ranks.0)(Collective::Broadcast(root, bytes)),
        |each, bytes| each.param.copy_from_bytes(each.dtype, bytes),
    )?;
    ranks.meet(bucket.outcome, [0; 2]).map(drop)
}

/// Replaces the gradients of `params` by their mean over the ranks, in which this rank counts
/// `weight` times: 1, or the size of its batch. They travel in buckets of about `bucket_bytes`, and
/// 16-bit ones are added in float32.
///
/// A gradient that only some ranks have is zero on the others, and one that none has stays absent.
/// Every rank must call it, and they fail together as for [`broadcast_parameters`].
pub fn average_gradients(
    params: &[impl Borrow<Tensor>],
    weight: f64,
    bucket_bytes: usize,
    mut collective: impl FnMut(Collective<'_>) -> Result<()>,
) -> Result<()> {
    let params = Vec::from_iter(params.iter().map(Borrow::borrow));
    named("average_gradients", || {
        average(&params, weight, bucket_bytes, Ranks(&mut collective))
    })
}

fn is_double(dtype: DType) -> bool {
    dtype.bits == if dtype.is_complex() { 128 } else { 64 }
}

fn average(
    params: &[&Tensor],
    weight: f64,
    bucket_bytes: usize,
    mut ranks: Ranks<'_>,
) -> Result<()> {
    let cargo = params.iter().enumerate().map(|(index, param)| {
        let real_bits = if is_double(param.dtype()) { 64 } else { 32 };
        let dtype = match param.dtype().is_complex() {
            true => DType::new(DLDataTypeCode::COMPLEX, 2 * real_bits),
            false => DType::new(DLDataTypeCode::FLOAT, real_bits),
        };
        Cargo::new(index, param, dtype)
    });
    let mut cargo = Vec::from_iter(cargo);
    let prepare = || {
        Range::NotNegative.check("weight", weight)?;
        let offers = params.iter().map(|param| Ok(param.grad()?.is_some()));
        let terms = Terms::new(
            params,
            ("average", bucket_bytes),
            offers.collect::<Result<_>>()?,
        );
        Ok((terms, Bucket::new(&cargo, bucket_bytes)?))
    };
    let (mut bucket, offered) = ranks.agree(params, prepare())?;
    let mut total = [weight];
    (ranks.0)(Collective::SumF64(&mut total))?;
    if !total[0].is_normal() {
        fail!(InvalidArgument, "the ranks' weights add up to {}", total[0]);
    }
    let share = weight / total[0];

    cargo.retain(|each| offered[each.index]);
    let (doubles, singles): (Vec<_>, Vec<_>) =
        cargo.into_iter().partition(|each| is_double(each.dtype));
    // A rank with an empty batch has no weight, and its gradients may be NaN.
    let load = |each: &Cargo<'_>, bytes: &mut [u8]| match each.param.grad()?.filter(|_| share > 0.0)
    {
        Some(grad) => read_into(&strided(&grad)?, each.dtype, bytes),
        None => {
            bytes.fill(0);
            Ok(())
        }
    };
    let sum_singles = |bytes: &mut [u8]| {
        // SAFETY: any bytes are a valid `f32`. They start a bucket, and so are aligned.
        let (_, values, _) = unsafe { bytes.align_to_mut::<f32>() };
        values.iter_mut().for_each(|value| *value *= share as f32);
        (ranks.0)(Collective::SumF32(values))
    };
    bucket.carry(&singles, load, sum_singles, store_gradient)?;
    let sum_doubles = |bytes: &mut [u8]| {
        // SAFETY: as above.
        let (_, values, _) = unsafe { bytes.align_to_mut::<f64>() };
        values.iter_mut().for_each(|value| *value *= share);
        (ranks.0)(Collective::SumF64(values))
    };
    bucket.carry(&doubles, load, sum_doubles, store_gradient)?;
    ranks.meet(bucket.outcome, [0; 2]).map(drop)
}

/// Overwrites the existing gradient, or makes a new one if that cannot be done.
fn store_gradient(each: &Cargo<'_>, bytes: &mut [u8]) -> Result<()> {
    let is_usable = |grad: &Tensor| grad.data_ptr().is_ok() && check_writable(grad).is_ok();
    if let Some(grad) = each.param.grad()?.filter(is_usable) {
        return grad.copy_from_bytes(each.dtype, bytes);
    }
    let _no_grad = NoGrad::new()?;
    let grad = each.param.zeros_like()?;
    grad.copy_from_bytes(each.dtype, bytes)?;
    each.param.set_grad(&grad)
}

/// For a rank that cannot even make the call: tells the others so, and gives the error to return.
#[doc(hidden)]
pub fn withdraw_from_ranks(
    error: TensorError,
    mut collective: impl FnMut(Collective<'_>) -> Result<()>,
) -> TensorError {
    let outcome = Ranks(&mut collective).meet::<()>(Err(error), [0; 2]);
    outcome
        .err()
        .unwrap_or_else(|| TensorError::new(ErrorKind::Internal, "the ranks went on"))
}
