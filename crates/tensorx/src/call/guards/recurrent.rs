//! The shapes of a recurrent layer's arguments, which its kernels trust.

use super::ranges::total;
use super::{Given, Verdict, host_ints};
use crate::error::fail;
use crate::rnn::{self, Cell};
use crate::{Result, Tensor};

fn step(cell: Cell, [input, states, w_ih, w_hh, b_ih, b_hh]: [Given<'_>; 6]) -> Result<()> {
    let (Some(input), Some(w_ih), Some(w_hh)) = (input.tensor(), w_ih.tensor(), w_hh.tensor())
    else {
        fail!(DType, "the input and the weights must be tensors");
    };
    let biases = [b_ih.tensors(), b_hh.tensors()].concat();
    rnn::check_step(cell, input, &states.tensors(), [w_ih, w_hh], &biases)
}

pub fn lstm_step(given: [Given<'_>; 6]) -> Result<()> {
    step(Cell::Lstm, given)
}

pub fn gru_step(given: [Given<'_>; 6]) -> Result<()> {
    step(Cell::Gru, given)
}

pub fn plain_step(given: [Given<'_>; 6]) -> Result<()> {
    step(Cell::Plain, given)
}

/// `order` is `batch_first`, or the batch sizes of a packed sequence.
fn sequence(
    cell: Cell,
    [input, states, params, biased, layers, both_ways, order]: [Given<'_>; 7],
) -> Result<Verdict> {
    let Some(input) = input.tensor() else {
        fail!(DType, "argument `input` must be a tensor")
    };
    let form = rnn::Sequence {
        cell,
        layers: layers.int().unwrap_or(0),
        biased: biased.is_true(),
        bidirectional: both_ways.is_true(),
        batch_first: order.is_true(),
    };
    let check = |input: &Tensor| form.check(input, &states.tensors(), &params.tensors());
    let Some(batch_sizes) = order.tensor() else {
        return check(input).map(Verdict::from);
    };
    let sizes = host_ints(batch_sizes)?.unwrap_or_default();
    let is_falling = sizes.is_sorted_by(|a, b| a >= b) && sizes.last().is_some_and(|n| *n > 0);
    if !is_falling
        || batch_sizes.ndim() != 1
        || input.shape().first() != Some(&total(order, &sizes)?)
    {
        return order
            .refuse("must be a vector of sizes that never rise, and add up to the input's");
    }
    check(&input.narrow(0, 0, sizes[0])?.unsqueeze(0)?)?;
    Ok(Verdict::With(vec![
        order.replaced_by(batch_sizes.contiguous()?),
    ]))
}

pub fn lstm(given: [Given<'_>; 7]) -> Result<Verdict> {
    sequence(Cell::Lstm, given)
}

pub fn gru(given: [Given<'_>; 7]) -> Result<Verdict> {
    sequence(Cell::Gru, given)
}

pub fn plain(given: [Given<'_>; 7]) -> Result<Verdict> {
    sequence(Cell::Plain, given)
}

/// One direction of one layer, as oneDNN runs it.
pub fn onednn_layer(
    [input, w_ih, w_hh, b_ih, b_hh, hx, cx, mode, hidden, biased]: [Given<'_>; 10],
) -> Result<()> {
    const LSTM: i64 = 2;
    let (Some(x), Some(h), Some(c)) = (input.tensor(), hx.tensor(), cx.tensor()) else {
        fail!(DType, "the input and the states must be tensors");
    };
    if mode.int() != Some(LSTM) {
        return mode.refuse("must be 2, for an LSTM");
    }
    if x.ndim() != 3 || x.numel() == 0 {
        return input.refuse("must have steps, a batch and features");
    }
    let state = [1, x.shape()[1], hidden.int().unwrap_or(0)];
    let weights = [w_ih, w_hh, b_ih, b_hh].map(Given::tensors);
    let form = rnn::Sequence {
        cell: Cell::Lstm,
        layers: 1,
        biased: biased.is_true(),
        bidirectional: false,
        batch_first: false,
    };
    let weights = weights[..if form.biased { 4 } else { 2 }].concat();
    form.check(x, &[&h.reshape(&state)?, &c.reshape(&state)?], &weights)
}
