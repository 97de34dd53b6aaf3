//! What PyTorch's Python functions do for a loss before they call its operator.

use super::{Given, Verdict, aten};
use crate::call::tensor_list;
use crate::{Result, Tensor};

pub fn broadcast([input, target]: [Given<'_>; 2]) -> Result<Verdict> {
    let (Some(a), Some(b)) = (input.tensor(), target.tensor()) else {
        return Ok(Verdict::Proceed);
    };
    if a.shape() == b.shape() {
        return Ok(Verdict::Proceed);
    }
    let both: Vec<Tensor> = aten!("broadcast_tensors", &tensor_list(&[a, b])[..])?;
    let pairs = [input, target].into_iter().zip(both);
    Ok(Verdict::With(
        pairs
            .map(|(given, expanded)| given.replaced_by(expanded))
            .collect(),
    ))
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
