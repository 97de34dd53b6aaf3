//! How many tensors a call may cut from one.

use super::{Given, size_along};
use crate::Result;
use crate::error::fail;

const MOST_PIECES: i64 = 1 << 24;

pub fn count([whole, dim, chunks, sections, each]: [Given<'_>; 5]) -> Result<()> {
    let Some(size) = size_along(whole, dim) else {
        return Ok(());
    };
    let count = match (chunks.int(), sections.int(), each.int()) {
        (Some(chunks), ..) if size == 0 => chunks,
        (Some(chunks), ..) => chunks.min(size),
        (_, Some(sections), _) => sections,
        (.., Some(each)) if each < 1 => 0,
        (.., Some(each)) => (size - 1) / each + 1,
        _ => size,
    };
    if count > MOST_PIECES {
        fail!(
            InvalidArgument,
            "it would give {count} tensors, above the limit of {MOST_PIECES}"
        );
    }
    Ok(())
}
