//! Layouts that a tensor must not get.

use super::{Given, Verdict};
use crate::call::readers::is_read_only;
use crate::error::fail;
use crate::{Arg, Result};

pub fn refuse_change([]: [Given<'_>; 0]) -> Result<()> {
    fail!(
        Unsupported,
        "it would change the shape, strides or memory of a tensor, and those are fixed for its life; use the form that returns a new one"
    )
}

/// Without a dtype, the view is complex.
pub fn wider_view([source, dtype]: [Given<'_>; 2]) -> Result<()> {
    let source = source.tensor();
    let Some(source) = source.filter(|source| source.numel() != 0 && !source.needs_snapshot())
    else {
        return Ok(());
    };
    let geometry = source.geometry();
    let size = match dtype.arg {
        Arg::DType(dtype) => dtype.item_size().unwrap_or(1).max(1),
        _ => 2 * geometry.item_size(),
    };
    if !geometry.data.addr().is_multiple_of(size) {
        fail!(
            Unsupported,
            "the tensor's address is not a multiple of {size}, so the view would have misaligned elements; view a copy"
        );
    }
    Ok(())
}

/// Gives the kernel a contiguous copy of its own.
pub fn private_copy([given]: [Given<'_>; 1]) -> Result<Verdict> {
    let Some(tensor) = given.tensor() else {
        return Ok(Verdict::Proceed);
    };
    let copy = tensor.copy()?.contiguous()?;
    Ok(Verdict::With(vec![given.replaced_by(copy)]))
}

/// Gives the kernel a [`private_copy`] if the tensor's last dimension has one element.
pub fn private_if_single([given]: [Given<'_>; 1]) -> Result<Verdict> {
    match given.tensor().and_then(|tensor| tensor.shape().last()) {
        None | Some(1) => private_copy([given]),
        Some(_) => Ok(Verdict::Proceed),
    }
}

pub fn contiguous([given]: [Given<'_>; 1]) -> Result<Verdict> {
    Ok(
        match given.tensor().filter(|tensor| !tensor.is_contiguous()) {
            Some(tensor) => Verdict::With(vec![given.replaced_by(tensor.contiguous()?)]),
            None => Verdict::Proceed,
        },
    )
}

/// Gives the kernel a copy of a tensor whose positions share elements.
pub fn unexpanded([given]: [Given<'_>; 1]) -> Result<Verdict> {
    match given.tensor().map(|tensor| tensor.geometry().strides()) {
        Some(strides) if strides.contains(&0) => contiguous([given]),
        _ => Ok(Verdict::Proceed),
    }
}

/// Gives the kernel a copy of each tensor that it could not have a writable pointer to.
pub fn writable<const N: usize>(given: [Given<'_>; N]) -> Result<Verdict> {
    let mut copies = Vec::new();
    for each in given {
        if let Some(tensor) = each.tensor().filter(|tensor| is_read_only(tensor)) {
            copies.push(each.replaced_by(tensor.copy()?));
        }
    }
    Ok(Verdict::With(copies))
}

pub fn extents([shape]: [Given<'_>; 1]) -> Result<()> {
    match shape.arg.ints().find(|extent| *extent < 0) {
        Some(extent) => shape.refuse(format_args!("holds {extent}, and an extent is at least 0")),
        None => Ok(()),
    }
}
