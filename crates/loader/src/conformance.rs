//! Runs a backend's trials of what it assumes of libtorch.

use std::ffi::{CStr, c_void};
use std::{ptr, slice};

use tensorx_backend_abi::{Fault, Sink, Table, Value};

/// One thing that a backend assumes.
pub struct Assumption {
    /// What it claims of libtorch.
    pub claim: String,
    table: &'static Table,
    index: usize,
}

/// Every assumption of the backend with this table.
pub fn assumptions(table: &'static Table) -> impl Iterator<Item = Assumption> {
    (0..).map_while(move |index| {
        // SAFETY: the table's contract: a claim is null or a static C string.
        let claim = unsafe { CStr::from_ptr((table.assumption)(index).as_ref()?) };
        Some(Assumption {
            claim: claim.to_string_lossy().into_owned(),
            table,
            index,
        })
    })
}

impl Assumption {
    /// Tries it on the libtorch that is loaded. A failure says what happened instead.
    pub fn check(&self) -> Result<(), String> {
        unsafe extern "C" fn ignore(_: *mut c_void, _: *const Value) {}
        unsafe extern "C" fn fail(outcome: *mut c_void, _: Fault, text: *const u8, len: usize) {
            // SAFETY: the context is the outcome below, and the text is the backend's.
            unsafe {
                let text = String::from_utf8_lossy(slice::from_raw_parts(text, len));
                *outcome.cast::<Result<(), String>>() = Err(text.trim_end().to_owned());
            }
        }
        let mut outcome: Result<(), String> = Ok(());
        let sink = Sink {
            context: ptr::from_mut(&mut outcome).cast(),
            emit: ignore,
            fail,
            wants_results: false,
        };
        // SAFETY: the index is one that has a claim, and the sink outlives the call.
        unsafe { (self.table.try_assumption)(self.index, &sink) };
        outcome
    }
}
