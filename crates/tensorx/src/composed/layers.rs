//! Layers and losses whose signature differs from libtorch's.

use std::borrow::Borrow;

use super::op;
use crate::call::tensor_list;
use crate::error::fail;
use crate::rnn::layer_count;
use crate::{Arg, Result, Tensor, reduction};

fn height_and_width(output_size: &[i64]) -> Result<[i64; 2]> {
    match *output_size {
        [both] => Ok([both, both]),
        [height, width] => Ok([height, width]),
        _ => fail!(
            InvalidArgument,
            "argument `output_size` must hold one or two sizes, not {}",
            output_size.len()
        ),
    }
}

pub fn adaptive_avg_pool2d(t: &Tensor, output_size: &[i64]) -> Result<Tensor> {
    op!(
        "aten::adaptive_avg_pool2d",
        t,
        &height_and_width(output_size)?[..]
    )
}

pub fn adaptive_max_pool2d(t: &Tensor, output_size: &[i64]) -> Result<Tensor> {
    op!(
        "aten::adaptive_max_pool2d",
        t,
        &height_and_width(output_size)?[..]
    )
}

pub fn instance_norm(
    t: &Tensor,
    running_mean: Option<&Tensor>,
    running_var: Option<&Tensor>,
    weight: Option<&Tensor>,
    bias: Option<&Tensor>,
    use_input_stats: bool,
    momentum: f64,
    eps: f64,
) -> Result<Tensor> {
    if use_input_stats && t.shape().iter().skip(2).all(|extent| *extent == 1) {
        fail!(
            InvalidArgument,
            "each channel needs more than one element, but the shape is {:?}",
            t.shape()
        );
    }
    op!(
        "aten::instance_norm",
        t,
        weight,
        bias,
        running_mean,
        running_var,
        use_input_stats,
        momentum,
        eps,
        true
    )
}

fn check_dropout(dropout: f64) -> Result<()> {
    if !(0.0..=1.0).contains(&dropout) {
        fail!(
            InvalidArgument,
            "argument `dropout` must be between 0 and 1, not {dropout}"
        );
    }
    Ok(())
}

pub fn gru(
    t: &Tensor,
    hx: &Tensor,
    params: &[impl Borrow<Tensor>],
    batch_first: bool,
    bidirectional: bool,
    dropout: f64,
    training: bool,
) -> Result<(Tensor, Tensor)> {
    check_dropout(dropout)?;
    let (layers, params) = (
        layer_count(params.len(), bidirectional)?,
        tensor_list(params),
    );
    op!(
        "aten::gru.input",
        t,
        hx,
        &params[..],
        true,
        layers,
        dropout,
        training,
        bidirectional,
        batch_first
    )
}

pub fn lstm(
    t: &Tensor,
    hx: &Tensor,
    cx: &Tensor,
    params: &[impl Borrow<Tensor>],
    batch_first: bool,
    bidirectional: bool,
    dropout: f64,
    training: bool,
) -> Result<(Tensor, Tensor, Tensor)> {
    check_dropout(dropout)?;
    let (layers, params) = (
        layer_count(params.len(), bidirectional)?,
        tensor_list(params),
    );
    let states = [Arg::from(hx), cx.into()];
    op!(
        "aten::lstm.input",
        t,
        &states[..],
        &params[..],
        true,
        layers,
        dropout,
        training,
        bidirectional,
        batch_first
    )
}

pub fn kl_div_loss(t: &Tensor, target: &Tensor, how: i64, log_target: bool) -> Result<Tensor> {
    match how {
        reduction::NONE..=reduction::SUM => op!("aten::kl_div", t, target, how, log_target),
        reduction::BATCH_MEAN => kl_div_loss(t, target, reduction::SUM, log_target)?
            .div_scalar(t.shape().first().copied().unwrap_or(1)),
        _ => fail!(
            InvalidArgument,
            "argument `reduction` must be 0 (none), 1 (mean), 2 (sum) or 5 (batch mean), not {how}"
        ),
    }
}
