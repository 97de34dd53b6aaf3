//! What autograd must hear of, and the calls whose gradient it would get wrong.

use super::{Given, Verdict, aten, is_integral, is_recorded};
use crate::call::tensor_list;
use crate::error::fail;
use crate::{Arg, Result, Tensor};

pub fn note_escape([source]: [Given<'_>; 1]) -> Result<()> {
    if let Some(source) = source.tensor() {
        source.note_escape();
    }
    Ok(())
}

/// Refuses a gradient by `source` that libtorch is known to get wrong.
pub fn no_gradient([source]: [Given<'_>; 1]) -> Result<()> {
    if is_recorded(&source.tensors())? {
        fail!(
            Unsupported,
            "libtorch's gradient by `{}` is wrong; detach it, or write through a view of a copy",
            source.name
        );
    }
    Ok(())
}

/// Casts an integer operand to the dtype of a floating one whose gradient is being recorded.
pub fn floating_operands(operands: [Given<'_>; 2]) -> Result<Verdict> {
    for [real, whole] in [operands, [operands[1], operands[0]]] {
        if let (Some(a), Some(b)) = (real.tensor(), whole.tensor())
            && is_integral(b.dtype())
            && is_recorded(&[a])?
        {
            return Ok(Verdict::With(vec![
                whole.replaced_by(b.to_dtype(a.dtype())?),
            ]));
        }
    }
    Ok(Verdict::Proceed)
}

/// Passes none for an empty list of dims. Both mean every dim.
pub fn every_dim([dims]: [Given<'_>; 1]) -> Result<Verdict> {
    Ok(match dims.arg {
        Arg::Ints([]) | Arg::List([]) => Verdict::With(vec![dims.replaced_by(None)]),
        _ => Verdict::Proceed,
    })
}

/// Gives an empty vector among the blocks of a diagonal the one row that it stands for.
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
    aten!("block_diag", &tensor_list(&blocks)[..]).map(Verdict::Gives)
}

/// The distances between no points are none.
pub fn no_points([points]: [Given<'_>; 1]) -> Result<Verdict> {
    match points.tensor() {
        Some(points) if matches!(points.shape(), [0, _]) && is_recorded(&[points])? => {
            points.reshape(&[0])?.copy().map(Verdict::Gives)
        }
        _ => Ok(Verdict::Proceed),
    }
}
