//! Integers that stand for one of a few choices.

use super::Given;
use crate::Result;
use crate::error::fail;

fn one_of_three(code: Given<'_>, label: &str, choices: &str) -> Result<()> {
    match code.int() {
        None | Some(0..=2) => Ok(()),
        Some(other) => fail!(
            InvalidArgument,
            "argument `{label}` must be {choices}, not {other}"
        ),
    }
}

pub fn reduction([code]: [Given<'_>; 1]) -> Result<()> {
    one_of_three(code, code.name, "0 (none), 1 (mean) or 2 (sum)")
}

pub fn bag_mode([code]: [Given<'_>; 1]) -> Result<()> {
    one_of_three(code, code.name, "0 (sum), 1 (mean) or 2 (max)")
}

pub fn sampling([mode, padding]: [Given<'_>; 2]) -> Result<()> {
    one_of_three(mode, "mode", "0 (bilinear), 1 (nearest) or 2 (bicubic)")?;
    one_of_three(
        padding,
        padding.name,
        "0 (zeros), 1 (border) or 2 (reflection)",
    )
}
