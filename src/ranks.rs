//! Training in several processes, over the caller's own collectives.

use std::ffi::c_void;

use tensorx::{Collective, Result, Tensor};

use crate::inputs::{bad_argument, borrow_all};
use crate::status::{from_callback, guard, tx_status};
use crate::types::tx_tensor;

/// Each `int64_t` becomes the largest of the ranks'.
pub const TX_COLLECTIVE_MAX_INT64: i32 = 1;
/// Each `float` becomes the sum of the ranks'.
pub const TX_COLLECTIVE_SUM_FLOAT32: i32 = 2;
/// Each `double` becomes the sum of the ranks'.
pub const TX_COLLECTIVE_SUM_FLOAT64: i32 = 3;
/// The bytes become those of rank `root`.
pub const TX_COLLECTIVE_BROADCAST: i32 = 4;

/// Does a `TX_COLLECTIVE_` operation together with the other ranks, in place, on `count` items in
/// host memory. `count` fits an `int`. It runs on the calling thread, and fails as a `tx_forward_fn`
/// does. No release will add an operation. `<tensorx/mpi.h>` has such a function for MPI.
pub type tx_collective_fn = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        operation: i32,
        root: i32,
        data: *mut c_void,
        count: usize,
    ) -> tx_status,
>;

type Exchange<'a> = &'a mut dyn FnMut(Collective<'_>) -> Result<()>;

/// Runs `work`. If `params` cannot be read, it tells the other ranks, which would otherwise wait.
unsafe fn together(
    (params, params_count): (*const *mut tx_tensor, usize),
    (collective, context): (tx_collective_fn, *mut c_void),
    work: impl FnOnce(&[Tensor], Exchange<'_>) -> Result<()>,
) -> Result<()> {
    fn parts<T>(operation: i32, root: i32, items: &mut [T]) -> (i32, i32, *mut c_void, usize) {
        (operation, root, items.as_mut_ptr().cast(), items.len())
    }
    let collective = collective.ok_or_else(|| bad_argument("collective", "is NULL"))?;
    let mut exchange = |asked: Collective<'_>| {
        let (operation, root, data, count) = match asked {
            Collective::MaxI64(items) => parts(TX_COLLECTIVE_MAX_INT64, 0, items),
            Collective::SumF32(items) => parts(TX_COLLECTIVE_SUM_FLOAT32, 0, items),
            Collective::SumF64(items) => parts(TX_COLLECTIVE_SUM_FLOAT64, 0, items),
            Collective::Broadcast(root, items) => parts(TX_COLLECTIVE_BROADCAST, root, items),
        };
        // SAFETY: the callback and its context go together, and the memory has that length.
        from_callback(|| unsafe { collective(context, operation, root, data, count) })
    };
    // SAFETY: the header's pointer conventions.
    match unsafe { borrow_all(params, params_count, "params") } {
        Ok(params) => work(params, &mut exchange),
        Err(error) => Err(tensorx::withdraw_from_ranks(error, exchange)),
    }
}

/// Overwrites every rank's `params`, in place, with the values of rank `root`'s. They may have any
/// dtype, layout and device, and are sent in buckets of about `bucket_bytes`.
///
/// Every rank must call it. If they disagree on a shape, a dtype or a setting, or one cannot write a
/// tensor, all of them fail and nothing changes. `context` stays yours, and is not used after the
/// call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_broadcast_parameters(
    params: *const *mut tx_tensor,
    params_count: usize,
    root: i32,
    bucket_bytes: usize,
    collective: tx_collective_fn,
    context: *mut c_void,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("broadcast_parameters", || unsafe {
        together(
            (params, params_count),
            (collective, context),
            |params, exchange| tensorx::broadcast_parameters(params, root, bucket_bytes, exchange),
        )
    })
}

/// Replaces the gradients of `params` by their mean over the ranks, in which this rank counts
/// `weight` times: 1, or the size of its batch. A gradient that only some ranks have is zero on the
/// others, and one that none has stays absent. The rest is as for `tx_broadcast_parameters`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_average_gradients(
    params: *const *mut tx_tensor,
    params_count: usize,
    weight: f64,
    bucket_bytes: usize,
    collective: tx_collective_fn,
    context: *mut c_void,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("average_gradients", || unsafe {
        together(
            (params, params_count),
            (collective, context),
            |params, exchange| tensorx::average_gradients(params, weight, bucket_bytes, exchange),
        )
    })
}
