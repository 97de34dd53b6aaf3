//! Activations that libtorch has no operator for.

use crate::{DType, MemoryFormat, Result, Tensor};

pub fn tanhshrink(t: &Tensor) -> Result<Tensor> {
    t.sub(&t.tanh()?)
}

pub fn softsign(t: &Tensor) -> Result<Tensor> {
    t.div(&t.abs()?.add_scalar(1)?)
}

pub fn softmin(t: &Tensor, dim: i64, dtype: Option<DType>) -> Result<Tensor> {
    t.neg()?.softmax_full(dim, dtype)
}

pub fn gumbel_softmax(t: &Tensor, tau: f64, hard: bool, dim: i64) -> Result<Tensor> {
    let zeros = || t.zeros_like_full(None, None, None, None, MemoryFormat::Contiguous);
    let waits = zeros()?.exponential(None, None)?;
    let soft = t.sub(&waits.log()?)?.div_scalar(tau)?.softmax(dim)?;
    if !hard {
        return Ok(soft);
    }
    let one_hot = zeros()?.scatter_scalar(dim, &soft.argmax_full(dim, true)?, 1, None)?;
    one_hot.sub(&soft.detach()?)?.add(&soft)
}
