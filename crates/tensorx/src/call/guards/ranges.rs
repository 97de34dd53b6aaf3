//! Guards for the offsets and lengths that cut a tensor into pieces. Kernels use them unchecked.

use super::indices::check_within;
use super::{Given, host_ints, is_recorded, size_along};
use crate::error::fail;
use crate::{Result, Tensor};

/// Fails unless `offsets` never fall, and lie from 0 to `size`.
pub(super) fn check_offsets(given: Given<'_>, offsets: &[i64], size: i64) -> Result<()> {
    if let Some(offset) = offsets.iter().find(|offset| !(0..=size).contains(offset)) {
        fail!(
            Index,
            "argument `{}`: offset {offset} is out of range for size {size}",
            given.name
        );
    }
    match offsets.windows(2).find(|pair| pair[0] > pair[1]) {
        Some(pair) => given.refuse(format_args!("falls from {} to {}", pair[0], pair[1])),
        None => Ok(()),
    }
}

/// The sum of `lengths`, none of which may be negative.
pub(super) fn total(given: Given<'_>, lengths: &[i64]) -> Result<i64> {
    if let Some(length) = lengths.iter().find(|length| **length < 0) {
        return given.refuse(format_args!("holds {length}, and a length is at least 0"));
    }
    Ok(lengths.iter().fold(0, |sum, each| each.saturating_add(sum)))
}

/// Fails unless `times` the sum of `lengths` can be a size.
fn check_total(given: Given<'_>, lengths: &[i64], times: i64) -> Result<()> {
    if total(given, lengths)?.saturating_mul(times) == i64::MAX {
        return given.refuse("adds up to more than any size");
    }
    Ok(())
}

pub fn piece_sizes([sizes]: [Given<'_>; 1]) -> Result<()> {
    check_total(sizes, &sizes.arg.ints().collect::<Vec<_>>(), 1)
}

/// Checks the numbers of repeats. A single count applies to every slice of `input`.
pub fn repeats([counts, input, dim]: [Given<'_>; 3]) -> Result<()> {
    let Some(each) = counts.tensor().map(host_ints).transpose()?.flatten() else {
        return Ok(());
    };
    let slices = match dim.int() {
        Some(_) => size_along(input, dim),
        None => input.tensor().map(Tensor::numel),
    };
    check_total(
        counts,
        &each,
        slices.filter(|_| each.len() == 1).unwrap_or(1),
    )
}

pub fn bags([weight, indices, offsets, ends_with_last]: [Given<'_>; 4]) -> Result<()> {
    let (Some(rows), Some(picks), Some(starts)) =
        (weight.tensor(), indices.tensor(), offsets.tensor())
    else {
        return Ok(());
    };
    if rows.ndim() != 2 || picks.ndim() != 1 {
        fail!(
            InvalidArgument,
            "`weight` must have 2 dimensions and `indices` 1, not {} and {}",
            rows.ndim(),
            picks.ndim()
        );
    }
    if starts.numel() <= i64::from(ends_with_last.is_true()) && picks.numel() != 0 {
        return offsets.refuse("starts no bag, but there are indices to put in one");
    }
    check_within(indices.name, picks, 0..rows.shape()[0])?;
    let starts = host_ints(starts)?.unwrap_or_default();
    check_offsets(offsets, &starts, picks.numel())
}

pub fn segments([data, lengths, offsets]: [Given<'_>; 3]) -> Result<()> {
    let given = if offsets.tensor().is_some() {
        offsets
    } else {
        lengths
    };
    let (Some(data), Some(cuts)) = (data.tensor(), given.tensor()) else {
        return Ok(());
    };
    let fitting = cuts.shape().split_last().and_then(|(&count, outer)| {
        let size = *data.shape().strip_prefix(outer)?.first()?;
        (cuts.numel() != 0).then_some((count, size))
    });
    let Some((count, size)) = fitting else {
        return given.refuse(format_args!(
            "has shape {:?}, which does not cut data of shape {:?}",
            cuts.shape(),
            data.shape()
        ));
    };
    for row in host_ints(cuts)?.unwrap_or_default().chunks(count as usize) {
        if offsets.tensor().is_some() {
            check_offsets(given, row, size)?;
        } else if total(given, row)? > size {
            return given.refuse(format_args!("adds up to more than the size, {size}"));
        }
    }
    Ok(())
}

/// Checks the labels of a CTC loss. The padding after them may hold any value.
pub fn labels([scores, targets, input_lengths, lengths, blank]: [Given<'_>; 5]) -> Result<()> {
    let ints = |given: Given<'_>| match given.tensor() {
        Some(tensor) => host_ints(tensor).map(Option::unwrap_or_default),
        None => Ok(given.arg.ints().collect::<Vec<_>>()),
    };
    let (Some(values), Some(padded)) = (scores.tensor(), targets.tensor()) else {
        return Ok(());
    };
    let Some(&classes) = values.shape().last().filter(|_| values.numel() != 0) else {
        return scores.refuse("must have a class and a time step");
    };
    total(input_lengths, &ints(input_lengths)?)?;
    let counts = ints(lengths)?;
    let count = total(lengths, &counts)?;
    if !padded.device().is_host_accessible() {
        return Ok(());
    }
    // libtorch casts labels of any dtype.
    let all = Tensor::to_i64_vec(&padded.detach()?)?;
    let used: Vec<&[i64]> = match *padded.shape() {
        [rows, _] if rows != counts.len() as i64 && !counts.is_empty() => {
            return targets.refuse(format_args!("has {rows} rows for {} lengths", counts.len()));
        }
        [_, width] => (all.chunks(width.max(1) as usize).zip(&counts))
            .map(|(row, count)| &row[..row.len().min(*count as usize)])
            .collect(),
        _ => vec![&all[..all.len().min(count as usize)]],
    };
    let mut used = used.into_iter().flatten();
    let blank = blank.int().unwrap_or(0);
    if used.clone().any(|label| *label == blank) && is_recorded(&[values])? {
        return targets.refuse(format_args!(
            "holds the blank, {blank}, which has no gradient"
        ));
    }
    if let Some(label) = used.find(|label| !(0..classes).contains(label)) {
        fail!(
            Index,
            "argument `targets`: label {label} is out of range for {classes} classes"
        );
    }
    Ok(())
}
