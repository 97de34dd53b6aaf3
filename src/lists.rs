//! Lists of tensors whose length is known only once the operator has run.

use std::cell::Cell;

use tensorx::{Result, Tensor};

use crate::outputs::Buffer;
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;

/// Pass this as the capacity, with a NULL buffer, to an operator that gives a list of tensors. The
/// operator sets `*count` and keeps the list for `tx_take_list`. So it runs only once, however long
/// the list is.
pub const TX_KEEP_LIST: usize = 2147483647;

thread_local! {
    static KEPT: Cell<Vec<Tensor>> = const { Cell::new(Vec::new()) };
}

fn exchange_kept(tensors: Vec<Tensor>) -> Vec<Tensor> {
    KEPT.try_with(|kept| kept.replace(tensors))
        .unwrap_or_default()
}

/// An operator's list of tensors. As for the other outputs, `new` comes before the work.
pub(crate) struct Tensors {
    buffer: Buffer<*mut tx_tensor>,
    keeps: bool,
}

impl Tensors {
    pub(crate) unsafe fn new(
        items: *mut *mut tx_tensor,
        capacity: usize,
        count: *mut usize,
    ) -> Result<Self> {
        let keeps = items.is_null() && capacity == TX_KEEP_LIST;
        // SAFETY: the caller's promise.
        let buffer = unsafe { Buffer::new(items, if keeps { 0 } else { capacity }, count)? };
        Ok(Self { buffer, keeps })
    }

    pub(crate) fn put(self, tensors: Vec<Tensor>) -> Result<()> {
        if !self.keeps {
            return self.buffer.put(tensors);
        }
        self.buffer.reserve(tensors.len(), 0)?;
        // First drop any list that was never taken, since its deleters may call back in.
        drop(exchange_kept(Vec::new()));
        exchange_kept(tensors);
        Ok(())
    }
}

/// Hands over the list that this thread's last operator with `TX_KEEP_LIST` kept, or an empty list
/// if it has been taken already. The list is not kept after this call, even if the call fails. A
/// list that is never taken is released at the thread's next such operator, or when the thread
/// ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_take_list(
    buffer: *mut *mut tx_tensor,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("take_list", || unsafe {
        let kept = exchange_kept(Vec::new());
        Buffer::new(buffer, capacity, count)?.put(kept)
    })
}
