//! What autograd must hear of.

use super::Given;
use crate::Result;

pub fn note_escape([source]: [Given<'_>; 1]) -> Result<()> {
    if let Some(source) = source.tensor() {
        source.note_escape();
    }
    Ok(())
}
