//! Sizes that a layer's kernel trusts.

use super::{Given, Verdict, is_recorded};
use crate::composed::op;
use crate::error::fail;
use crate::{Arg, DType, Result, Tensor};

pub fn attention(
    [query, key, value, mask, dropout, is_causal, scale, grouped]: [Given<'_>; 8],
) -> Result<Verdict> {
    let (Some(q), Some(k), Some(v)) = (query.tensor(), key.tensor(), value.tensor()) else {
        return Ok(Verdict::Proceed);
    };
    let extent = |tensor: &Tensor, back| tensor.shape().iter().nth_back(back).copied();
    if let (Some(keys), Some(values)) = (extent(k, 1), extent(v, 1))
        && keys != values
    {
        return value.refuse(format_args!("has {values} positions, but `key` has {keys}"));
    }
    let has_no_heads = |tensor: &Tensor| extent(tensor, 2) == Some(0);
    if ![q, k, v].into_iter().any(has_no_heads) {
        return Ok(Verdict::Proceed);
    }
    if grouped.is_true() && !has_no_heads(q) {
        fail!(InvalidArgument, "`key` and `value` must have a head");
    }
    // The unfused operator adds its mask, and here there is nothing to add it to.
    let mask = mask.tensor().filter(|mask| mask.dtype() != DType::BOOL);
    let grouped = grouped.is_true() && !has_no_heads(k) && !has_no_heads(v);
    op!(
        "aten::_scaled_dot_product_attention_math",
        q,
        k,
        v,
        mask,
        *dropout.arg,
        *is_causal.arg,
        Arg::None,
        *scale.arg,
        grouped
    )
    .map(Verdict::Gives)
}

/// Checks that each tensor after the first, which is the input, has one element for each channel.
pub fn channels<const N: usize>(given: [Given<'_>; N]) -> Result<()> {
    let Some(input) = given[0].tensor() else {
        return Ok(());
    };
    let Some(&channels) = input.shape().get(1) else {
        fail!(
            InvalidArgument,
            "the input has shape {:?}, but needs a batch and a channel dimension",
            input.shape()
        );
    };
    for each in &given[1..] {
        if let Some(count) = each.tensor().map(Tensor::numel).filter(|n| *n != channels) {
            return each.refuse(format_args!("has {count} elements for {channels} channels"));
        }
    }
    Ok(())
}

pub fn batch([input, training]: [Given<'_>; 2]) -> Result<()> {
    if let Some(input) = input.tensor()
        && training.is_true()
        && input.numel() != 0
        && input.shape().get(1) == Some(&input.numel())
    {
        fail!(
            InvalidArgument,
            "training needs more than one value for each channel, but the input has shape {:?}",
            input.shape()
        );
    }
    Ok(())
}

pub fn grid([input, grid, mode, padding]: [Given<'_>; 4]) -> Result<()> {
    /// Scaled to the input's size, a larger one could become infinite.
    const FARTHEST: f64 = 1e28;
    let (Some(input), Some(points)) = (input.tensor(), grid.tensor()) else {
        return Ok(());
    };
    let is_exposed = mode.int() == Some(0)
        && padding.int() != Some(0)
        && points.ndim() == 4
        && points.numel() != 0
        && points.device().is_host_accessible()
        && is_recorded(&[input, points])?;
    if !is_exposed {
        return Ok(());
    }
    let _no_grad = crate::NoGrad::new()?;
    let farthest = points.abs()?.max()?.item()?.to_f64();
    if farthest.is_nan() || farthest > FARTHEST {
        return grid.refuse(format_args!(
            "holds {farthest:e}, for which there is no gradient"
        ));
    }
    Ok(())
}

/// Checks that the input has the stated batch size, number of channels, and product of its other
/// sizes.
pub fn stated_sizes([input, batch, channels, rest]: [Given<'_>; 4]) -> Result<()> {
    let Some([n, c, others @ ..]) = input.tensor().map(Tensor::shape) else {
        return input.refuse("needs a batch and a channel dimension");
    };
    let others = others
        .iter()
        .fold(1, |size, each| each.saturating_mul(size));
    for (stated, actual) in [(batch, *n), (channels, *c), (rest, others)] {
        if stated.int() != Some(actual) {
            return stated.refuse(format_args!("must be the input's, {actual}"));
        }
    }
    Ok(())
}

/// Checks that the images are not empty, and that their channels divide evenly into the groups.
pub fn channel_groups([input, groups]: [Given<'_>; 2]) -> Result<()> {
    let images = input.tensor().filter(|input| input.numel() != 0);
    let Some(&[_, channels, _, ..]) = images.map(Tensor::shape) else {
        return input.refuse("needs elements, and more than 2 dimensions");
    };
    match groups.int() {
        Some(count) if count < 1 || channels % count != 0 => {
            groups.refuse(format_args!("must divide the {channels} channels"))
        }
        _ => Ok(()),
    }
}

/// Checks `noise`, the tensor that receives a random slope for each element of the input.
pub fn noise([input, noise, training]: [Given<'_>; 3]) -> Result<()> {
    match (input.tensor(), noise.tensor()) {
        (Some(x), Some(kept))
            if training.is_true() && (kept.shape() != x.shape() || !kept.is_contiguous()) =>
        {
            noise.refuse("must be contiguous, with the input's shape")
        }
        _ => Ok(()),
    }
}
