//! Sparse tensors from their parts, and back. The kernels trust the indices, so those are checked
//! on the way in and are read-only on the way out.

use tensorx_backend_abi::Form;

use super::op;
use crate::error::fail;
use crate::{Layout, Result, Tensor};

pub fn sparse_coo_tensor(
    indices: &Tensor,
    values: &Tensor,
    size: &[i64],
    is_coalesced: Option<bool>,
) -> Result<Tensor> {
    check_together(values, &[indices])?;
    let (): () = op!(
        "aten::_validate_sparse_coo_tensor_args",
        indices,
        values,
        size,
        is_coalesced
    )?;
    let (dtype, device) = (values.dtype(), values.device());
    op!(
        "aten::_sparse_coo_tensor_unsafe",
        indices,
        values,
        size,
        dtype,
        Layout::SparseCoo,
        device,
        false,
        is_coalesced
    )
}

pub fn sparse_csr_tensor(
    crow_indices: &Tensor,
    col_indices: &Tensor,
    values: &Tensor,
    size: &[i64],
) -> Result<Tensor> {
    check_together(values, &[crow_indices, col_indices])?;
    let (): () = op!(
        "aten::_validate_sparse_csr_tensor_args",
        crow_indices,
        col_indices,
        values,
        size
    )?;
    let (dtype, device) = (values.dtype(), values.device());
    let (rows, columns) = (crow_indices, col_indices);
    if !values.requires_grad()? {
        return op!(
            "aten::_sparse_csr_tensor_unsafe",
            rows,
            columns,
            values,
            size,
            dtype,
            Layout::SparseCsr,
            device,
            false
        );
    }
    op!(
        "aten::sparse_compressed_tensor.comp_plain_value_size",
        rows,
        columns,
        values,
        size,
        dtype,
        Layout::SparseCsr,
        device,
        false
    )
}

fn check_together(values: &Tensor, indices: &[&Tensor]) -> Result<()> {
    match indices.iter().find(|part| part.device() != values.device()) {
        Some(part) => fail!(
            Device,
            "the values are on {}, but the indices are on {}",
            values.device(),
            part.device()
        ),
        None => Ok(()),
    }
}

pub fn indices(t: &Tensor) -> Result<Tensor> {
    op!("aten::indices", t).and_then(|part: Tensor| part.to_read_only())
}

pub fn crow_indices(t: &Tensor) -> Result<Tensor> {
    op!("aten::crow_indices", t).and_then(|part: Tensor| part.to_read_only())
}

pub fn col_indices(t: &Tensor) -> Result<Tensor> {
    op!("aten::col_indices", t).and_then(|part: Tensor| part.to_read_only())
}

/// No operator reports a tensor's layout. But `is_coalesced` succeeds only for a sparse tensor in
/// coordinate form.
pub fn is_sparse(t: &Tensor) -> Result<bool> {
    Ok(t.node().form == Form::Opaque && t.is_coalesced().is_ok())
}
