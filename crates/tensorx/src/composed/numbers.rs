//! Limits, products and norms whose PyTorch function is more than one operator.

use super::op;
use crate::error::fail;
use crate::{DType, MatrixNorm, Result, Scalar, Tensor};

pub fn clamp_full(t: &Tensor, min: Option<Scalar>, max: Option<Scalar>) -> Result<Tensor> {
    if min.is_none() && max.is_none() {
        fail!(InvalidArgument, "give `min`, `max` or both");
    }
    op!("aten::clamp", t, min, max)
}

fn check_range(min_val: Scalar, max_val: Scalar) -> Result<()> {
    if min_val.to_f64() > max_val.to_f64() {
        fail!(InvalidArgument, "argument `min_val` is above `max_val`");
    }
    Ok(())
}

pub fn hardtanh(t: &Tensor, min_val: Scalar, max_val: Scalar) -> Result<Tensor> {
    check_range(min_val, max_val)?;
    op!("aten::hardtanh", t, min_val, max_val)
}

pub fn hardtanh_(t: &Tensor, min_val: Scalar, max_val: Scalar) -> Result<()> {
    check_range(min_val, max_val)?;
    op!("aten::hardtanh_", t, min_val, max_val)
}

pub fn prod_full(
    t: &Tensor,
    dim: Option<i64>,
    keepdim: bool,
    dtype: Option<DType>,
) -> Result<Tensor> {
    if let Some(dim) = dim {
        return op!("aten::prod.dim_int", t, dim, keepdim, dtype);
    }
    let product: Tensor = op!("aten::prod", t, dtype)?;
    match keepdim {
        true => product.reshape(&vec![1; t.ndim()]),
        false => Ok(product),
    }
}

pub fn norm_named(
    t: &Tensor,
    p: MatrixNorm,
    dim: Option<&[i64]>,
    keepdim: bool,
    dtype: Option<DType>,
) -> Result<Tensor> {
    match p {
        MatrixNorm::Fro => t.linalg_vector_norm(None, dim, keepdim, dtype),
        MatrixNorm::Nuc => t.linalg_norm_named(p, dim, keepdim, dtype),
    }
}

pub fn normalize(t: &Tensor, p: f64, dim: &[i64], eps: f64) -> Result<Tensor> {
    let norms = t.linalg_vector_norm(Some(p.into()), Some(dim), true, None)?;
    t.div(&norms.clamp_min(eps)?)
}

pub fn tensordot(t: &Tensor, other: &Tensor, dims: i64) -> Result<Tensor> {
    let most = t.ndim().min(other.ndim()) as i64;
    if !(0..=most).contains(&dims) {
        fail!(
            InvalidArgument,
            "argument `dims` must be from 0 to {most}, not {dims}"
        );
    }
    t.tensordot_dims(other, &Vec::from_iter(-dims..0), &Vec::from_iter(0..dims))
}
