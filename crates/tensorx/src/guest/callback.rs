//! Runs a user's closure from inside a call.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::gate;
use crate::Result;
use crate::error::fail;

/// Runs `code` outside the gate. Its caller may be C++, which a panic cannot pass through, so a
/// panic becomes an error that starts with `subject`.
pub(crate) fn catching<T>(subject: &str, code: impl FnOnce() -> Result<T>) -> Result<T> {
    gate::outside(|| catch_unwind(AssertUnwindSafe(code))).unwrap_or_else(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let text = owned.or(panic.downcast_ref::<&str>().copied());
        fail!(
            Callback,
            "{subject} panicked: {}",
            text.unwrap_or("no message")
        )
    })
}
