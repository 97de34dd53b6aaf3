//! What PyTorch's Python functions do for a loss before they call its operator.

use super::{Given, Verdict};
use crate::call::tensor_list;
use crate::composed::op;
use crate::{Result, Tensor};

pub fn broadcast([input, target]: [Given<'_>; 2]) -> Result<Verdict> {
    let (Some(a), Some(b)) = (input.tensor(), target.tensor()) else {
        return Ok(Verdict::Proceed);
    };
    if a.shape() == b.shape() {
        return Ok(Verdict::Proceed);
    }
    let both: Vec<Tensor> = op!("aten::broadcast_tensors", &tensor_list(&[a, b])[..])?;
    let pairs = [input, target].into_iter().zip(both);
    Ok(Verdict::With(
        pairs
            .map(|(given, expanded)| given.replaced_by(expanded))
            .collect(),
    ))
}

/// Checks a loss that is called with `out=`. libtorch gets that right only when there is no
/// reduction and `out` has the input's shape.
pub fn unreduced([input, reduction, out]: [Given<'_>; 3]) -> Result<()> {
    let [input, result] = [input, out].map(|given| given.tensor().map(Tensor::shape));
    if reduction.int() != Some(0) || input != result {
        return out.refuse("needs the input's shape and no reduction; use the form without it");
    }
    Ok(())
}

/// Gives the reduced loss of an empty batch: 0 for a sum, and NaN for a mean.
pub fn no_samples([input, target, reduction]: [Given<'_>; 3]) -> Result<Verdict> {
    match (input.tensor(), target.tensor(), reduction.int()) {
        (Some(x), Some(y), code)
            if matches!(x.shape(), [0, classes] if *classes > 0) && x.shape() == y.shape() =>
        {
            match code {
                Some(0) => Ok(Verdict::Proceed),
                Some(2) => x.sum().map(Verdict::Gives),
                _ => x.mean().map(Verdict::Gives),
            }
        }
        _ => Ok(Verdict::Proceed),
    }
}

pub fn has_samples([input]: [Given<'_>; 1]) -> Result<()> {
    match input.tensor() {
        Some(x) if x.numel() == 0 => input.refuse("has no element"),
        _ => Ok(()),
    }
}

pub fn same_shape([input, target]: [Given<'_>; 2]) -> Result<()> {
    match (input.tensor(), target.tensor()) {
        (Some(a), Some(b)) if a.shape() != b.shape() => target.refuse(format_args!(
            "has shape {:?}, not the input's {:?}",
            b.shape(),
            a.shape()
        )),
        _ => Ok(()),
    }
}
