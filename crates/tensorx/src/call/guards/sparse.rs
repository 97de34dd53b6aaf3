//! Guards for the parts of a sparse tensor. libtorch's constructors do not check the indices, and
//! every later operator trusts them.

use super::indices::check_within;
use super::ranges::check_offsets;
use super::{Given, host_ints};
use crate::composed::op;
use crate::error::fail;
use crate::{Arg, Layout, Result};

pub fn coordinates([indices, values, size]: [Given<'_>; 3]) -> Result<()> {
    let is_on_host = |tensor: &crate::Tensor| tensor.device().is_host_accessible();
    if matches!(size.arg, Arg::Default) || !indices.tensor().is_some_and(is_on_host) {
        return Ok(());
    }
    op!(
        "aten::_validate_sparse_coo_tensor_args",
        *indices.arg,
        *values.arg,
        *size.arg
    )
}

pub fn any_layout([offsets, indices, values, size, layout]: [Given<'_>; 5]) -> Result<()> {
    let parts = [offsets, indices, values, size];
    match layout.arg {
        Arg::Layout(Layout::SparseCsr) => compressed::<0, false>(parts),
        Arg::Layout(Layout::SparseCsc) => compressed::<1, false>(parts),
        Arg::Layout(Layout::SparseBsr) => compressed::<0, true>(parts),
        Arg::Layout(Layout::SparseBsc) => compressed::<1, true>(parts),
        _ => Ok(()),
    }
}

/// Checks a compressed sparse tensor. `AXIS` says which of a matrix's two axes is compressed. The
/// indices within a row may come in any order.
pub fn compressed<const AXIS: usize, const IN_BLOCKS: bool>(
    [offsets, indices, values, size]: [Given<'_>; 4],
) -> Result<()> {
    let (Some(starts), Some(places), Some(values)) =
        (offsets.tensor(), indices.tensor(), values.tensor())
    else {
        return Ok(());
    };
    let size: Option<Vec<i64>> =
        (!matches!(size.arg, Arg::Default)).then(|| size.arg.ints().collect());
    // For each matrix: the number of offsets, the number of stored values, and the bound on an
    // index.
    let counts = || {
        let (&lines, batch) = starts.shape().split_last().filter(|last| *last.0 > 0)?;
        let &[stored] = places.shape().strip_prefix(batch)? else {
            return None;
        };
        let rest = values.shape().strip_prefix(places.shape())?;
        let (block, dense) = if IN_BLOCKS {
            rest.split_first_chunk::<2>()?
        } else {
            (&[1, 1], rest)
        };
        let Some(size) = &size else {
            return (!block.contains(&0)).then_some((lines, stored, i64::from(i32::MAX)));
        };
        let matrix = size.strip_prefix(batch)?.strip_suffix(dense)?;
        let blocks = |axis: usize| {
            let extent = *matrix.get(axis).filter(|_| matrix.len() == 2)?;
            (extent.checked_rem(block[axis])? == 0).then(|| extent / block[axis])
        };
        (blocks(AXIS)? == lines - 1).then_some((lines, stored, blocks(1 - AXIS)?))
    };
    let Some((lines, stored, limit)) = counts() else {
        fail!(
            InvalidArgument,
            "offsets of shape {:?}, indices of {:?} and values of {:?} do not make a sparse tensor{}",
            starts.shape(),
            places.shape(),
            values.shape(),
            size.map_or(String::new(), |size| format!(" of shape {size:?}"))
        );
    };
    if starts.dtype() != places.dtype()
        || !matches!(starts.dtype(), crate::DType::I32 | crate::DType::I64)
    {
        fail!(DType, "the offsets and indices must both be int32 or int64");
    }
    if !starts.is_contiguous() || !places.is_contiguous() {
        fail!(Unsupported, "the offsets and indices must be contiguous");
    }
    for row in host_ints(starts)?
        .unwrap_or_default()
        .chunks(lines as usize)
    {
        check_offsets(offsets, row, stored)?;
        if (row.first(), row.last()) != (Some(&0), Some(&stored)) {
            return offsets.refuse(format_args!("must run from 0 to {stored}"));
        }
    }
    check_within(indices.name, places, 0..limit)
}
