//! What a call may write, and what it must read from a copy.

use smallvec::SmallVec;
use tensorx_backend_abi::Form;
use triomphe::Arc;

use super::{Arg, Operator};
use crate::error::fail;
use crate::{ErrorKind, NoGrad, Result, Tensor, TensorError};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Read,
    Written,
    /// The kernel writes a copy, which [`commit`] puts in place.
    WrittenLater,
}

/// One tensor among a call's arguments.
pub(super) struct Use<'a> {
    tensor: &'a Tensor,
    role: Role,
    /// What libtorch gets in its place.
    pub stand_in: Option<Tensor>,
}

impl Use<'_> {
    pub fn passed(&self) -> &Tensor {
        self.stand_in.as_ref().unwrap_or(self.tensor)
    }
}

/// Whether an operator that writes only its first argument certainly needs no [`plan`].
pub(super) fn is_simple(args: &[Arg<'_>]) -> bool {
    let [Arg::Tensor(output), inputs @ ..] = args else {
        return false;
    };
    let is_apart = |arg: &Arg<'_>| !matches!(arg, Arg::Tensor(input) if overlapping(input, output));
    !output.is_read_only() && output.is_contiguous() && inputs.iter().all(is_apart)
}

/// The call's tensors in order, after refusing what must not be written. Nothing has changed if
/// this fails.
pub(super) fn plan<'a>(operator: &Operator, args: &[Arg<'a>]) -> Result<SmallVec<[Use<'a>; 4]>> {
    let mut uses = SmallVec::<[Use<'a>; 4]>::new();
    let policy = &operator.policy;
    for (position, (param, arg)) in operator.params.iter().zip(args).enumerate() {
        let role = if !operator.writes {
            Role::Read
        } else if policy.is_statistic(position, args) {
            Role::WrittenLater
        } else if policy.writes_in_place(position, param) {
            Role::Written
        } else {
            Role::Read
        };
        for tensor in arg.tensors() {
            let named = |error: TensorError| match param.name.as_str() {
                "self" => error,
                name => error.about(format_args!("argument `{name}`")),
            };
            match role {
                // On a snapshot, the mark would be lost.
                _ if policy.touches_no_element => tensor.native().map(drop),
                Role::Read => tensor.check_operable(),
                // libtorch writes correctly to a lazily conjugated or negated tensor only if that
                // is an in-place operator's first argument.
                Role::Written
                    if tensor.node().form == Form::Lazy && !operator.counts_its_writes =>
                {
                    Err(TensorError::new(
                        ErrorKind::Unsupported,
                        "the tensor is lazily conjugated or negated; write to a copy",
                    ))
                }
                _ if policy.fills => check_fillable(tensor),
                _ => check_writable(tensor),
            }
            .map_err(named)?;
            let stand_in = match role {
                Role::WrittenLater => Some(tensor.copy()?),
                _ if tensor.needs_snapshot() => Some(tensor.snapshot()?),
                _ => None,
            };
            uses.push(Use {
                tensor,
                role,
                stand_in,
            });
        }
    }
    if operator.writes && uses.len() > 1 {
        copy_overlapping_inputs(operator, &mut uses)?;
    }
    Ok(uses)
}

/// Tells autograd of the writes that libtorch will not report. This must come before the call,
/// because the call may save the written tensor for the backward pass.
pub(super) fn announce(operator: &Operator, uses: &[Use<'_>]) -> Result<()> {
    if operator.writes && !operator.counts_its_writes {
        for used in uses.iter().filter(|used| used.role == Role::Written) {
            used.tensor.count_a_write()?;
        }
    }
    Ok(())
}

/// After a call has succeeded, puts in place what it wrote to copies.
pub(super) fn commit(uses: &[Use<'_>]) -> Result<()> {
    let mut pending = uses.iter().filter(|used| used.role == Role::WrittenLater);
    if pending.clone().next().is_none() {
        return Ok(());
    }
    let _no_grad = NoGrad::new()?;
    pending.try_for_each(|used| used.tensor.copy_(used.passed()))
}

/// Fails unless an operator may write the tensor's elements.
pub(crate) fn check_writable(tensor: &Tensor) -> Result<()> {
    check_fillable(tensor)?;
    check_distinct(tensor)
}

/// Fails if two positions share an element.
pub(crate) fn check_distinct(tensor: &Tensor) -> Result<()> {
    let geometry = tensor.geometry();
    if tensor.node().form != Form::Opaque && !geometry.is_contiguous() && geometry.overlaps_itself()
    {
        fail!(
            InvalidArgument,
            "the tensor's strides make several positions share one element, so a write has no one result; write to a copy"
        );
    }
    Ok(())
}

/// As [`check_writable`] for one value in every element, which positions may then share.
fn check_fillable(tensor: &Tensor) -> Result<()> {
    tensor.check_operable()?;
    if tensor
        .node()
        .memory()
        .is_some_and(|memory| memory.is_snapshot)
    {
        fail!(
            ReadOnly,
            "the tensor is a read-only snapshot of memory with negative strides or misaligned elements; write to a copy"
        );
    }
    if tensor.is_read_only() {
        fail!(
            ReadOnly,
            "the tensor is read-only (imported that way); write to a copy"
        );
    }
    if tensor.needs_snapshot() {
        let obstacle = tensor.geometry().obstacle().unwrap_or_default();
        fail!(
            Unsupported,
            "the tensor {obstacle}, so an operator cannot write to it; write to a copy, or import a forward, aligned view"
        );
    }
    Ok(())
}

/// Whether the two may have memory in common.
pub(crate) fn overlapping(a: &Tensor, b: &Tensor) -> bool {
    let (a, b) = (a.geometry().span(), b.geometry().span());
    !a.is_empty() && !b.is_empty() && a.start < b.end && b.start < a.end
}

/// Gives an input that shares memory with an output the values that it had before the call, as
/// NumPy does. libtorch misses such overlap between separate imports, and refuses it otherwise.
fn copy_overlapping_inputs(operator: &Operator, uses: &mut [Use<'_>]) -> Result<()> {
    let has_memory = |used: &Use<'_>| {
        used.tensor.node().form != Form::Opaque && !used.tensor.geometry().data.is_null()
    };
    let mut outputs: SmallVec<[(usize, usize, &Tensor); 2]> = SmallVec::new();
    for used in uses
        .iter()
        .filter(|used| used.role == Role::Written && has_memory(used))
    {
        let span = used.tensor.geometry().span();
        outputs.push((span.start, span.end, used.tensor));
    }
    // With each end raised to the highest so far, a search can stop at the first that is too low.
    outputs.sort_unstable_by_key(|output| output.0);
    for i in 1..outputs.len() {
        outputs[i].1 = outputs[i].1.max(outputs[i - 1].1);
    }
    for input in uses
        .iter_mut()
        .filter(|used| used.role == Role::Read && used.stand_in.is_none() && has_memory(used))
    {
        let span = input.tensor.geometry().span();
        let before = &outputs[..outputs.partition_point(|output| output.0 < span.end)];
        let clashes = before
            .iter()
            .rev()
            .take_while(|output| output.1 > span.start)
            .any(|(_, _, output)| {
                let in_step = operator.pointwise
                    && input.tensor.node().form == output.node().form
                    && input.tensor.geometry().same_elements(output.geometry());
                !in_step && overlapping(input.tensor, output)
            });
        // In `x.mul_(x)`, x would save itself: a graph that cannot run, and is never freed.
        let saves_itself = before
            .iter()
            .rev()
            .take_while(|output| output.1 > span.start)
            .any(|output| Arc::ptr_eq(output.2.node(), input.tensor.node()))
            && input.tensor.requires_grad()?;
        if clashes || saves_itself {
            input.stand_in = Some(input.tensor.copy()?);
        }
    }
    Ok(())
}
