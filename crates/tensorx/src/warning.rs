//! Where warnings go. Nothing is ever printed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};

use crate::guest::gate;

/// Takes a warning's text, on the thread whose call caused it.
pub type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;

static HANDLER: Mutex<Option<WarningHandler>> = Mutex::new(None);

/// Sets the process's handler for libtorch's warnings and ours, and returns the one before.
/// Without one, warnings are dropped.
pub fn set_warning_handler(handler: Option<WarningHandler>) -> Option<WarningHandler> {
    std::mem::replace(
        &mut HANDLER.lock().unwrap_or_else(PoisonError::into_inner),
        handler,
    )
}

pub(crate) fn warn(text: &str) {
    let handler = {
        // No fork may come while the lock is held.
        let _inside = gate::enter();
        HANDLER
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    };
    if let Some(handler) = handler {
        // There may be C++ frames above, and a warning must not fail its call.
        let _ = catch_unwind(AssertUnwindSafe(|| gate::outside(|| handler(text))));
    }
}
