//! Kernels that ask for a writable pointer to what they only read, which read-only memory refuses.

use super::writes::{self, Use};
use super::{Arg, Operator, Site};
use crate::{Result, Tensor};

pub(super) fn any_read_only(args: &[Arg<'_>]) -> bool {
    args.iter().flat_map(Arg::tensors).any(Tensor::is_read_only)
}

/// Gives each read-only tensor a writable stand-in: the same memory for an operator that is known
/// only to read, and a copy for any other. Returns each original with its copy.
pub(super) fn stand_in(operator: &Operator, uses: &mut [Use<'_>]) -> Result<Vec<[Tensor; 2]>> {
    static UNGUARDED: Site = Site::new("", "tensorx::unguarded");
    let mut copies = Vec::new();
    for used in uses.iter_mut().filter(|used| used.passed().is_read_only()) {
        let original = used.passed();
        used.stand_in = Some(
            if operator.policy.only_reads && !original.requires_grad()? {
                UNGUARDED.call([original.into()])?
            } else {
                let copy = original.copy()?;
                copies.push([original.clone(), copy.clone()]);
                copy
            },
        );
    }
    Ok(copies)
}

/// Refuses a call after all if it has written to a copy.
pub(super) fn check_unchanged(copies: &[[Tensor; 2]]) -> Result<()> {
    for [original, copy] in copies {
        if !original.same_bytes(copy)? {
            writes::check_writable(original)?;
        }
    }
    Ok(())
}
