//! Positions that must lie in a tensor.

use std::ops::Range;

use super::{Given, size_along};
use crate::composed::op;
use crate::error::fail;
use crate::{Arg, DType, Result, Tensor};

pub(super) fn check_within(name: &str, positions: &Tensor, allowed: Range<i64>) -> Result<()> {
    match positions
        .index_bounds()
        .iter()
        .flatten()
        .find(|end| !allowed.contains(end))
    {
        Some(position) => fail!(
            Index,
            "argument `{name}`: index {position} is out of range for size {}",
            allowed.end
        ),
        None => Ok(()),
    }
}

fn check_given(index: Given<'_>, allowed: Option<Range<i64>>) -> Result<()> {
    match (index.tensor(), allowed) {
        (Some(positions), Some(allowed)) => check_within(index.name, positions, allowed),
        _ => Ok(()),
    }
}

pub fn along_dim([target, dim, index]: [Given<'_>; 3]) -> Result<()> {
    check_given(index, size_along(target, dim).map(|size| 0..size))
}

pub fn along_dim_from_either_end([target, dim, index]: [Given<'_>; 3]) -> Result<()> {
    check_given(index, size_along(target, dim).map(|size| -size..size))
}

pub fn flat([target, index]: [Given<'_>; 2]) -> Result<()> {
    let size = target.tensor().map(Tensor::numel);
    check_given(index, size.map(|size| -size..size))
}

pub fn rows([matrix, index]: [Given<'_>; 2]) -> Result<()> {
    let matrix = matrix.tensor().filter(|matrix| matrix.ndim() == 2);
    check_given(index, matrix.map(|matrix| 0..matrix.shape()[0]))
}

pub fn one_for_each_dim([target, indices]: [Given<'_>; 2]) -> Result<()> {
    let Some(target) = target.tensor() else {
        return Ok(());
    };
    // With an empty index nothing is written, and the others are never read.
    if indices.arg.tensors().any(|index| index.numel() == 0) {
        return Ok(());
    }
    let mut dim = 0;
    for index in indices.arg.items() {
        match (index, target.shape().get(dim)) {
            (Arg::Tensor(mask), _) if matches!(mask.dtype(), DType::BOOL | DType::U8) => {
                dim += mask.ndim();
                continue;
            }
            (Arg::Tensor(index), Some(&size)) => check_within(indices.name, index, -size..size)?,
            _ => {}
        }
        dim += 1;
    }
    Ok(())
}

pub fn rows_from_either_end([matrix, index]: [Given<'_>; 2]) -> Result<()> {
    let rows = matrix.tensor().and_then(|matrix| matrix.shape().first());
    check_given(index, rows.map(|&rows| -rows..rows))
}

/// Checks that `place` is between 0 and the list's length, both included.
pub fn in_list([list, place]: [Given<'_>; 2]) -> Result<()> {
    let length = list.arg.items().len() as i64;
    match place.int() {
        Some(at) if !(0..=length).contains(&at) => fail!(
            Index,
            "argument `{}`: {at} is out of range for {length} items",
            place.name
        ),
        _ => Ok(()),
    }
}

pub fn has_a_first([list]: [Given<'_>; 1]) -> Result<()> {
    match list.arg {
        Arg::List([]) | Arg::Ints([]) => list.refuse("is empty"),
        _ => Ok(()),
    }
}

/// Checks that `source` has an element for each position that `mask` selects in `target`.
pub fn enough_for_mask([target, mask, source]: [Given<'_>; 3]) -> Result<()> {
    let (Some(target), Some(mask), Some(values)) =
        (target.tensor(), mask.tensor(), source.tensor())
    else {
        return Ok(());
    };
    if values.numel() >= target.numel() || mask.check_on_host().is_err() {
        return Ok(());
    }
    let picked: Tensor = op!("aten::count_nonzero", &mask.expand(target.shape())?)?;
    let picked = picked.item()?.to_i64().unwrap_or(0);
    if picked > values.numel() {
        return source.refuse(format_args!(
            "has {} elements, but the mask picks {picked}",
            values.numel()
        ));
    }
    Ok(())
}
