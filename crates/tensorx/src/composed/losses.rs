//! Losses whose Python function checks or does more than libtorch's operator.

use super::{kl_div_loss, op};
use crate::error::fail;
use crate::{Result, Tensor, reduction};

fn check_same_shape(t: &Tensor, name: &str, other: &Tensor) -> Result<()> {
    if t.shape() != other.shape() {
        fail!(
            InvalidArgument,
            "argument `{name}` has shape {:?}, but the input has {:?}",
            other.shape(),
            t.shape()
        );
    }
    Ok(())
}

pub fn binary_cross_entropy(
    t: &Tensor,
    target: &Tensor,
    weight: Option<&Tensor>,
    how: i64,
) -> Result<Tensor> {
    check_same_shape(t, "target", target)?;
    let weight = weight.map(|weight| weight.expand_as(target)).transpose()?;
    op!(
        "aten::binary_cross_entropy",
        t,
        target,
        weight.as_ref(),
        how
    )
}

pub fn binary_cross_entropy_with_logits(
    t: &Tensor,
    target: &Tensor,
    weight: Option<&Tensor>,
    how: i64,
    pos_weight: Option<&Tensor>,
) -> Result<Tensor> {
    check_same_shape(t, "target", target)?;
    op!(
        "aten::binary_cross_entropy_with_logits",
        t,
        target,
        weight,
        pos_weight,
        how
    )
}

pub fn kl_div(t: &Tensor, target: &Tensor, how: i64, log_target: bool) -> Result<Tensor> {
    kl_div_loss(t, target, how, log_target)
}

pub fn huber_loss(
    t: &Tensor,
    target: &Tensor,
    how: i64,
    delta: f64,
    weight: Option<&Tensor>,
) -> Result<Tensor> {
    let Some(weight) = weight else {
        return op!("aten::huber_loss", t, target, how, delta);
    };
    check_same_shape(t, "weight", weight)?;
    let each = huber_loss(t, target, reduction::NONE, delta, None)?.mul(weight)?;
    reduced(each, how)
}

fn reduced(each: Tensor, how: i64) -> Result<Tensor> {
    match how {
        reduction::NONE => Ok(each),
        reduction::MEAN => each.mean(),
        reduction::SUM => each.sum(),
        _ => fail!(
            InvalidArgument,
            "argument `reduction` must be 0 (none), 1 (mean) or 2 (sum), not {how}"
        ),
    }
}

/// Multiplies the losses by `weight` and reduces them. A mean divides by the sum of the weights.
fn weighted(t: &Tensor, each: Tensor, weight: &Tensor, how: i64) -> Result<Tensor> {
    check_same_shape(t, "weight", weight)?;
    match how {
        reduction::MEAN => each.mul(weight)?.sum()?.div(&weight.sum()?),
        _ => reduced(each.mul(weight)?, how),
    }
}

pub fn mse_loss_full(
    t: &Tensor,
    target: &Tensor,
    how: i64,
    weight: Option<&Tensor>,
) -> Result<Tensor> {
    match weight {
        Some(weight) => weighted(t, t.sub(target)?.square()?, weight, how),
        None => t.mse_loss(target, how),
    }
}

pub fn l1_loss_full(
    t: &Tensor,
    target: &Tensor,
    how: i64,
    weight: Option<&Tensor>,
) -> Result<Tensor> {
    match weight {
        Some(weight) => weighted(t, t.sub(target)?.abs()?, weight, how),
        None => t.l1_loss(target, how),
    }
}

pub fn triplet_margin_loss(
    t: &Tensor,
    positive: &Tensor,
    negative: &Tensor,
    margin: f64,
    p: f64,
    eps: f64,
    swap: bool,
    how: i64,
) -> Result<Tensor> {
    if margin <= 0.0 {
        fail!(
            InvalidArgument,
            "argument `margin` must be above 0, not {margin}"
        );
    }
    op!(
        "aten::triplet_margin_loss",
        t,
        positive,
        negative,
        margin,
        p,
        eps,
        swap,
        how
    )
}
