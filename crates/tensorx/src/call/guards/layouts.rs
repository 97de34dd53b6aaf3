//! Layouts that a tensor must not get.

use super::Given;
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
