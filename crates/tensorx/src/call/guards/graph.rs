//! Guards for autograd. They note values that leave the graph, and refuse or adjust the calls whose
//! gradient libtorch would get wrong.

use super::{Given, Verdict, is_integral, is_recorded};
use crate::call::tensor_list;
use crate::composed::op;
use crate::error::fail;
use crate::{Arg, Result, Tensor, Value};

pub fn note_escape([source]: [Given<'_>; 1]) -> Result<()> {
    if let Some(source) = source.tensor() {
        source.note_escape();
    }
    Ok(())
}

/// Refuses to record a call if `source` requires a gradient, because libtorch is known to get that
/// gradient wrong.
pub fn no_gradient([source]: [Given<'_>; 1]) -> Result<()> {
    if is_recorded(&source.tensors())? {
        fail!(
            Unsupported,
            "libtorch's gradient by `{}` is wrong; detach it, or use another form of the operator",
            source.name
        );
    }
    Ok(())
}

/// Passes true for a flag that is left out.
pub fn true_if_absent([flag]: [Given<'_>; 1]) -> Result<Verdict> {
    Ok(match flag.arg {
        Arg::None => Verdict::With(vec![flag.replaced_by(true)]),
        _ => Verdict::Proceed,
    })
}

/// When autograd is recording, zeroes the half of a triangular factor that the operator ignores.
pub fn one_triangle([factor, upper]: [Given<'_>; 2]) -> Result<Verdict> {
    let Some(matrix) = factor.tensor().filter(|matrix| matrix.ndim() >= 2) else {
        return Ok(Verdict::Proceed);
    };
    if !is_recorded(&[matrix])? {
        return Ok(Verdict::Proceed);
    }
    let unused = if upper.is_true() {
        matrix.detach()?.tril(-1)?
    } else {
        matrix.detach()?.triu(1)?
    };
    Ok(Verdict::With(vec![
        factor.replaced_by(matrix.sub(&unused)?),
    ]))
}

/// When autograd is recording, casts the integer operands to the dtype of the widest floating one.
pub fn floating_operands<const N: usize>(operands: [Given<'_>; N]) -> Result<Verdict> {
    let tensors = operands
        .iter()
        .filter_map(|given| Some((given, given.tensor()?)));
    let (whole, real): (Vec<_>, Vec<_>) = tensors.partition(|(_, t)| is_integral(t.dtype()));
    let real: Vec<&Tensor> = real.into_iter().map(|(_, tensor)| tensor).collect();
    // As in promotion, a tensor with no dimension does not widen one with some.
    let widest = real.iter().max_by_key(|t| (t.ndim() > 0, t.dtype().bits));
    match widest {
        Some(widest) if !whole.is_empty() && is_recorded(&real)? => whole
            .into_iter()
            .map(|(given, tensor)| Ok(given.replaced_by(tensor.to_dtype(widest.dtype())?)))
            .collect::<Result<_>>()
            .map(Verdict::With),
        _ => Ok(Verdict::Proceed),
    }
}

/// Replaces an empty list of dims by `None`. Both mean every dim.
pub fn every_dim([dims]: [Given<'_>; 1]) -> Result<Verdict> {
    Ok(match dims.arg {
        Arg::Ints([]) | Arg::List([]) => Verdict::With(vec![dims.replaced_by(Value::None)]),
        _ => Verdict::Proceed,
    })
}

/// Reshapes each empty vector among the blocks of a block diagonal to one row with no columns,
/// which is how the operator counts it.
pub fn empty_blocks([blocks]: [Given<'_>; 1]) -> Result<Verdict> {
    let blocks = blocks.tensors();
    if !blocks.iter().any(|block| block.shape() == [0]) {
        return Ok(Verdict::Proceed);
    }
    let as_row = |block: &Tensor| match block.shape() {
        [0] => block.unsqueeze(0),
        _ => Ok(block.clone()),
    };
    let blocks = blocks.into_iter().map(as_row).collect::<Result<Vec<_>>>()?;
    op!("aten::block_diag", &tensor_list(&blocks)[..]).map(Verdict::Gives)
}

/// When autograd is recording, gives the empty result for a matrix with no rows.
pub fn no_points([points]: [Given<'_>; 1]) -> Result<Verdict> {
    match points.tensor() {
        Some(points) if matches!(points.shape(), [0, _]) && is_recorded(&[points])? => {
            points.reshape(&[0])?.copy().map(Verdict::Gives)
        }
        _ => Ok(Verdict::Proceed),
    }
}
