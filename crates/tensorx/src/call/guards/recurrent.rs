//! The shapes of a recurrent layer's arguments, which its kernels trust.

use super::Given;
use crate::Result;
use crate::error::fail;
use crate::rnn::{self, Cell};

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

fn sequence(
    cell: Cell,
    [
        input,
        states,
        params,
        biased,
        layers,
        both_ways,
        batch_first,
    ]: [Given<'_>; 7],
) -> Result<()> {
    let Some(input) = input.tensor() else {
        fail!(DType, "argument `input` must be a tensor")
    };
    let form = rnn::Sequence {
        cell,
        layers: layers.int().unwrap_or(0),
        biased: biased.is_true(),
        bidirectional: both_ways.is_true(),
        batch_first: batch_first.is_true(),
    };
    form.check(input, &states.tensors(), &params.tensors())
}

pub fn lstm(given: [Given<'_>; 7]) -> Result<()> {
    sequence(Cell::Lstm, given)
}

pub fn gru(given: [Given<'_>; 7]) -> Result<()> {
    sequence(Cell::Gru, given)
}

pub fn plain(given: [Given<'_>; 7]) -> Result<()> {
    sequence(Cell::Plain, given)
}
