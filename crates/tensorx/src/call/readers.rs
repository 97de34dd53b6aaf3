//! Kernels that ask for a writable pointer to what they only read, which read-only memory refuses.

use std::sync::atomic::Ordering::Relaxed;

use tensorx_backend_abi::Form;

use super::writes::{self, Use};
use super::{Arg, Operator, Site};
use crate::{Device, Result, Tensor, cuda};

/// Whether libtorch gets read-only memory for it.
pub(super) fn is_read_only(tensor: &Tensor) -> bool {
    tensor.is_read_only() || tensor.needs_snapshot()
}

pub(super) fn any_read_only(args: &[Arg<'_>]) -> bool {
    args.iter().flat_map(Arg::tensors).any(is_read_only)
}

/// Whether to run again on copies of the sparse arguments. The tensors that a sparse one is built
/// from may be read-only, even though it is not marked so itself.
pub(super) fn may_copy_sparse(operator: &Operator, args: &[Arg<'_>]) -> bool {
    let may_run_twice = operator.policy.only_reads || !operator.asks_to_write.load(Relaxed);
    may_run_twice && !operator.writes && args.iter().flat_map(Arg::tensors).any(is_in_parts)
}

fn is_in_parts(tensor: &Tensor) -> bool {
    tensor.node().form == Form::Opaque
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
    for used in uses
        .iter_mut()
        .filter(|used| !operator.writes && is_in_parts(used.passed()))
    {
        used.stand_in = Some(used.passed().clone_elements(None)?);
    }
    Ok(copies)
}

/// Fails if the kernel has written to its copy of a read-only tensor.
///
/// Comparing a copy on a GPU means waiting for that GPU. So the check is skipped there during a
/// graph capture. It is also skipped there for ATen's own operators, whose undeclared writes are
/// all listed in the policy table.
pub(super) fn check_unchanged(operator: &Operator, copies: &[[Tensor; 2]]) -> Result<()> {
    let may_read = |device: Device| {
        device.is_host_accessible()
            || !(operator.name().starts_with("aten::") || cuda::is_captured(device))
    };
    for [original, copy] in copies {
        if may_read(original.device()) && !original.same_bytes(copy)? {
            writes::check_writable(original)?;
        }
    }
    Ok(())
}
