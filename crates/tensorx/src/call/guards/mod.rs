//! Checks that libtorch leaves out, where it would crash or silently do something else. The policy
//! table says which operators each one guards, and why.
//!
//! A guard ignores arguments that libtorch refuses by itself. It reads a tensor's values only if
//! they are in host memory, because reading a GPU's would make every call wait for that GPU.

pub(super) mod choices;
pub(super) mod graph;
pub(super) mod indices;
pub(super) mod layers;
pub(super) mod layouts;
pub(super) mod losses;
pub(super) mod matrices;
pub(super) mod numbers;
pub(super) mod pieces;
pub(super) mod ranges;
pub(super) mod recurrent;
pub(super) mod sparse;
pub(super) mod windows;

use tensorx_dlpack::DLDataTypeCode as Code;

use super::policy::{Given, Verdict};
use crate::{DType, Result, Tensor};

/// The size of `tensor` along `dim`, or `None` where libtorch will refuse that dim.
fn size_along(tensor: Given<'_>, dim: Given<'_>) -> Option<i64> {
    let shape = match tensor.tensor()?.shape() {
        [] => &[1],
        shape => shape,
    };
    let (dim, rank) = (dim.int().unwrap_or(0), shape.len() as i64);
    (-rank..rank)
        .contains(&dim)
        .then(|| shape[dim.rem_euclid(rank) as usize])
}

/// Whether autograd will record a call on these.
fn is_recorded(tensors: &[&Tensor]) -> Result<bool> {
    for tensor in tensors {
        if tensor.requires_grad()? {
            return crate::is_grad_enabled();
        }
    }
    Ok(false)
}

fn is_integral(dtype: DType) -> bool {
    matches!(dtype.code, Code::INT | Code::UINT | Code::BOOL)
}

/// The elements of a tensor of integers, if it is one and is on the host.
fn host_ints(tensor: &Tensor) -> Result<Option<Vec<i64>>> {
    let is_readable = is_integral(tensor.dtype()) && tensor.device().is_host_accessible();
    is_readable.then(|| tensor.to_i64_vec()).transpose()
}
