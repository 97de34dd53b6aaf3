//! Embeddings, with all that PyTorch's functions add to libtorch's operators.

use super::op;
use crate::error::fail;
use crate::{BagMode, Result, Tensor, TensorOptions};

/// `padding_idx` counted from the front.
fn padding_row(weight: &Tensor, padding_idx: Option<i64>) -> Result<Option<i64>> {
    let &[rows, _] = weight.shape() else {
        fail!(
            InvalidArgument,
            "argument `weight` must be a matrix, not of shape {:?}",
            weight.shape()
        );
    };
    match padding_idx {
        Some(row) if !(-rows..rows).contains(&row) => {
            fail!(
                Index,
                "argument `padding_idx`: {row} is out of range for {rows} rows"
            )
        }
        _ => Ok(padding_idx.map(|row| row.rem_euclid(rows))),
    }
}

/// Scales down the rows that `t` names, outside the graph.
fn limit_norms(t: &Tensor, weight: &Tensor, max_norm: Option<f64>, norm_type: f64) -> Result<()> {
    let Some(max_norm) = max_norm else {
        return Ok(());
    };
    // The scaling accepts a negative index, which the look-up after it refuses. So check them
    // before any row has changed.
    weight.detach()?.index_select(0, &t.ravel()?)?;
    op!(
        "aten::embedding_renorm_",
        &weight.detach()?,
        &t.contiguous()?,
        max_norm,
        norm_type
    )
}

pub fn embedding_full(
    t: &Tensor,
    weight: &Tensor,
    padding_idx: Option<i64>,
    max_norm: Option<f64>,
    norm_type: f64,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> Result<Tensor> {
    let padding = padding_row(weight, padding_idx)?.unwrap_or(-1);
    limit_norms(t, weight, max_norm, norm_type)?;
    op!(
        "aten::embedding",
        weight,
        t,
        padding,
        scale_grad_by_freq,
        sparse
    )
}

/// The kernels read from each offset to the next, and check only the first and the last.
fn check_offsets(offsets: &Tensor, count: i64) -> Result<()> {
    if offsets.ndim() == 1 && crate::cuda::is_captured(offsets.device()) {
        return Ok(());
    }
    let starts = offsets.to_i64_vec()?;
    if offsets.ndim() != 1
        || starts.first().is_some_and(|first| *first != 0)
        || !starts.is_sorted()
        || starts.last().is_some_and(|last| *last > count)
    {
        fail!(
            InvalidArgument,
            "argument `offsets` must be a vector that rises from 0 to at most {count}"
        );
    }
    Ok(())
}

pub fn embedding_bag(
    t: &Tensor,
    weight: &Tensor,
    offsets: Option<&Tensor>,
    max_norm: Option<f64>,
    norm_type: f64,
    scale_grad_by_freq: bool,
    mode: BagMode,
    sparse: bool,
    per_sample_weights: Option<&Tensor>,
    include_last_offset: bool,
    padding_idx: Option<i64>,
) -> Result<Tensor> {
    let padding = padding_row(weight, padding_idx)?;
    if per_sample_weights
        .is_some_and(|weights| weights.shape() != t.shape() || mode != BagMode::Sum)
    {
        fail!(
            InvalidArgument,
            "argument `per_sample_weights` needs the shape of the indices, and the mode `sum`"
        );
    }
    if mode == BagMode::Max && (scale_grad_by_freq || sparse) {
        fail!(
            InvalidArgument,
            "the mode `max` takes neither `scale_grad_by_freq` nor `sparse`"
        );
    }
    let (offsets, include_last_offset) = match (t.shape(), offsets) {
        (&[count], Some(offsets)) => {
            check_offsets(offsets, count)?;
            (offsets.clone(), include_last_offset)
        }
        (&[bags, size], None) => {
            let (dtype, device) = (t.dtype(), t.device());
            let numbers = Tensor::arange(0, bags, 1, TensorOptions { dtype, device })?;
            (numbers.mul_scalar(size)?, false)
        }
        _ => fail!(
            InvalidArgument,
            "the indices must be a vector with `offsets`, or a matrix without"
        ),
    };
    let weights = per_sample_weights.map(Tensor::ravel).transpose()?;
    let look_up = || {
        op!(
            "aten::embedding_bag.padding_idx",
            weight,
            &t.ravel()?,
            &offsets,
            scale_grad_by_freq,
            mode,
            sparse,
            weights.as_ref(),
            include_last_offset,
            padding
        )
    };
    if max_norm.is_some() {
        // A trial run, so that bad arguments are refused before any row is scaled.
        look_up()?;
    }
    limit_norms(t, weight, max_norm, norm_type)?;
    look_up()
}
