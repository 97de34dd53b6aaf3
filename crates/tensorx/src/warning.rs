//! Where warnings go. Nothing is ever printed.

use std::cell::RefCell;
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

thread_local! {
    /// The warnings that wait for the end of this thread's [`Postponement`], if it has one.
    static POSTPONED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Holds this thread's warnings back until it is dropped. The handler may call back in, so it must
/// not run under a lock of ours.
pub(crate) struct Postponement {
    is_outermost: bool,
}

impl Postponement {
    pub fn begin() -> Self {
        let is_first = POSTPONED.try_with(|waiting| {
            let mut waiting = waiting.borrow_mut();
            let is_first = waiting.is_none();
            waiting.get_or_insert_default();
            is_first
        });
        Self {
            is_outermost: is_first == Ok(true),
        }
    }
}

impl Drop for Postponement {
    fn drop(&mut self) {
        if self.is_outermost {
            POSTPONED
                .take()
                .iter()
                .flatten()
                .for_each(|text| warn(text));
        }
    }
}

pub(crate) fn warn(text: &str) {
    let postponed = POSTPONED.try_with(|waiting| {
        let mut waiting = waiting.borrow_mut();
        waiting.as_mut().map(|texts| texts.push(text.to_owned()))
    });
    if postponed == Ok(Some(())) {
        return;
    }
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
