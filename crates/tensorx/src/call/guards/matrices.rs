//! What LAPACK and FBGEMM take on trust.

use super::{Given, Verdict, host_ints};
use crate::call::tensor_list;
use crate::composed::op;
use crate::error::fail;
use crate::{Result, Tensor};

/// Checks the pivots of an LDL factorization, and the batch that they are broadcast to.
pub fn ldl_pivots([factor, pivots, sides]: [Given<'_>; 3]) -> Result<Verdict> {
    let (Some(ld), Some(swaps), Some(b)) = (factor.tensor(), pivots.tensor(), sides.tensor())
    else {
        return Ok(Verdict::Proceed);
    };
    let Some((&order, rest)) = ld.shape().split_last() else {
        return Ok(Verdict::Proceed);
    };
    if rest != swaps.shape() || rest.last() != Some(&order) || ld.numel() == 0 || b.ndim() < 2 {
        return Ok(Verdict::Proceed);
    }
    for row in host_ints(swaps)?.unwrap_or_default().chunks(order as usize) {
        let mut row = row.iter();
        while let Some(pivot) = row.next() {
            // A negative pivot marks a 2-by-2 block, and must appear twice in a row.
            if !(1..=order).contains(&pivot.saturating_abs())
                || (*pivot < 0 && row.next() != Some(pivot))
            {
                return pivots.refuse(format_args!(
                    "holds {pivot}, which no factorization of order {order} has there"
                ));
            }
        }
    }
    if b.shape()[..b.ndim() - 2] == rest[..rest.len() - 1] || b.numel() == 0 {
        return Ok(Verdict::Proceed);
    }
    let column: Tensor = op!("aten::narrow", b, -1, 0, 1)?;
    let wide: Vec<Tensor> = op!("aten::broadcast_tensors", &tensor_list(&[ld, &column])[..])?;
    let batch_and_order = &wide[0].shape()[..wide[0].ndim() - 1];
    let swaps = swaps.expand(batch_and_order)?.contiguous()?;
    Ok(Verdict::With(vec![
        factor.replaced_by(wide[0].clone()),
        pivots.replaced_by(swaps),
    ]))
}

/// Checks the shape of an LU factorization's pivots: `min(rows, columns)` for each matrix.
pub fn lu_pivots([factor, pivots, are_used]: [Given<'_>; 3]) -> Result<()> {
    let (Some(lu), Some(swaps)) = (factor.tensor(), pivots.tensor()) else {
        return Ok(());
    };
    match lu.shape().split_last_chunk() {
        Some((batch, &[rows, columns])) if are_used.int() != Some(0) => {
            let needed = [batch, &[rows.min(columns)]].concat();
            if swaps.shape() != needed {
                return pivots.refuse(format_args!(
                    "has shape {:?}, not {needed:?}",
                    swaps.shape()
                ));
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Checks that `matrix` is not empty, and that `columns` and `rows`, if given, multiply to its
/// number of elements.
pub fn filled([matrix, columns, rows]: [Given<'_>; 3]) -> Result<()> {
    let Some(given) = matrix.tensor() else {
        return Ok(());
    };
    match *given.shape() {
        [height, width] if given.numel() != 0 => {
            let stated = columns.int().zip(rows.int());
            if stated.is_some_and(|(k, n)| k < 1 || k.checked_mul(n) != Some(height * width)) {
                fail!(
                    InvalidArgument,
                    "`K` times `N` must be the matrix's {} elements",
                    height * width
                );
            }
            Ok(())
        }
        _ => matrix.refuse(format_args!(
            "must be a matrix with elements, but has shape {:?}",
            given.shape()
        )),
    }
}

/// The arguments are pairs of a weight and its offsets. Checks that there is one offset for each
/// row of the weight.
pub fn row_offsets<const N: usize>(given: [Given<'_>; N]) -> Result<()> {
    for pair in given.chunks(2) {
        if let (Some(weight), Some(offsets)) = (pair[0].tensor(), pair[1].tensor())
            && (weight.shape().first() != Some(&offsets.numel()) || !offsets.is_contiguous())
        {
            return pair[1]
                .refuse("must be contiguous, with an element for each row of its weight");
        }
    }
    Ok(())
}
