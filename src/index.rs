//! NumPy's indexing.

use smallvec::SmallVec;
use tensorx::{Result, Subscript, Tensor};

use crate::inputs::{bad_argument, borrow, non_null, slice};
use crate::outputs::HandleOut;
use crate::scalar::tx_scalar;
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;

/// One position, in `start`, which removes its dimension.
pub const TX_SUBSCRIPT_AT: i32 = 1;
/// Every `step`-th position from `start` up to `stop`.
pub const TX_SUBSCRIPT_SLICE: i32 = 2;
/// A new dimension of size 1.
pub const TX_SUBSCRIPT_NEW_AXIS: i32 = 3;
/// Every dimension that the other subscripts leave.
pub const TX_SUBSCRIPT_ELLIPSIS: i32 = 4;
/// A bool, in `start`. It adds a dimension of size 1, or of size 0 if `start` is 0.
pub const TX_SUBSCRIPT_FLAG: i32 = 5;
/// Positions of any integer dtype, or a bool mask over as many dimensions as it has.
pub const TX_SUBSCRIPT_TENSOR: i32 = 6;

/// One item of an index, such as `{TX_SUBSCRIPT_AT, -1}`, `{TX_SUBSCRIPT_SLICE, 1, INT64_MAX, 2}`
/// or `{TX_SUBSCRIPT_TENSOR, .tensor = mask}`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tx_subscript {
    /// One of the `TX_SUBSCRIPT_` values, which says which fields are read.
    pub kind: i32,
    /// A position, or the start of a slice. A negative one counts from the end.
    pub start: i64,
    /// The position after a slice. It is clipped, as `start` is, so `INT64_MAX` is the end.
    pub stop: i64,
    /// The step of a slice: at least 1.
    pub step: i64,
    /// Positions or a mask, borrowed.
    pub tensor: *const tx_tensor,
}

unsafe fn borrow_subscripts<'a>(
    items: *const tx_subscript,
    count: usize,
) -> Result<SmallVec<[Subscript<'a>; 4]>> {
    let each = |item: &'a tx_subscript| {
        let tx_subscript {
            start, stop, step, ..
        } = *item;
        Ok(match item.kind {
            TX_SUBSCRIPT_AT => Subscript::At(start),
            TX_SUBSCRIPT_SLICE => Subscript::Slice { start, stop, step },
            TX_SUBSCRIPT_NEW_AXIS => Subscript::NewAxis,
            TX_SUBSCRIPT_ELLIPSIS => Subscript::Ellipsis,
            TX_SUBSCRIPT_FLAG => Subscript::Flag(start != 0),
            TX_SUBSCRIPT_TENSOR => {
                non_null(item.tensor, "tensor")?;
                // SAFETY: a `Tensor` is the pointer that `into_raw` gives, and this is not null.
                Subscript::Tensor(unsafe { &*(&raw const item.tensor).cast::<Tensor>() })
            }
            kind => {
                return Err(bad_argument(
                    "subscripts",
                    format_args!("holds the unknown kind {kind}"),
                ));
            }
        })
    };
    // SAFETY: the caller's promise.
    unsafe { slice(items, count, "subscripts")? }
        .iter()
        .map(each)
        .collect()
}

/// What `t[subscripts]` gives in Python: a view, unless a subscript is a flag, a mask, or a tensor
/// with dimensions.
///
/// The rules are NumPy's, with PyTorch's one change: a position is applied before any tensor, so it
/// never moves a tensor's dimensions to the front.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_index(
    t: *const tx_tensor,
    subscripts: *const tx_subscript,
    subscripts_count: usize,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("index", || unsafe {
        HandleOut::new(out, "out")?
            .put(borrow(t, "t")?.index(&borrow_subscripts(subscripts, subscripts_count)?)?)
    })
}

/// Writes `value` to the elements that `tx_index` names. It is broadcast, cast and moved as needed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_index_assign(
    t: *mut tx_tensor,
    subscripts: *const tx_subscript,
    subscripts_count: usize,
    value: *const tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("index_assign", || unsafe {
        let subscripts = borrow_subscripts(subscripts, subscripts_count)?;
        borrow(t, "t")?.index_assign(&subscripts, &*borrow(value, "value")?)
    })
}

/// Sets each element that `tx_index` names to `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_index_assign_scalar(
    t: *mut tx_tensor,
    subscripts: *const tx_subscript,
    subscripts_count: usize,
    value: tx_scalar,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("index_assign_scalar", || unsafe {
        let subscripts = borrow_subscripts(subscripts, subscripts_count)?;
        borrow(t, "t")?.index_assign_scalar(&subscripts, value.get("value")?)
    })
}
