//! The library's warnings as Python's. Each waits until its call has returned, so that no Python
//! code runs inside libtorch and a filter can turn it into an exception.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, ptr};

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;

use crate::ffi;

/// The limit of a thread's queue. One that only calls the library from C never empties its queue.
const MOST_KEPT: usize = 64;

/// How many warnings are queued on all threads. While it is 0, no call needs to look at its queue.
static WAITING: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Queue(Vec<CString>);

impl Drop for Queue {
    fn drop(&mut self) {
        WAITING.fetch_sub(self.0.len(), Relaxed);
    }
}

thread_local! {
    static QUEUE: RefCell<Queue> = RefCell::default();
}

pub fn install() {
    // SAFETY: the handler needs no context, and Python never unloads a module.
    unsafe { ffi::tx_set_warning_handler(Some(keep), None, ptr::null_mut()) };
}

unsafe extern "C" fn keep(_context: *mut c_void, message: *const c_char) {
    let _ = QUEUE.try_with(|queue| {
        let queue = &mut queue.borrow_mut().0;
        if queue.len() < MOST_KEPT {
            // SAFETY: the library passes a C string.
            queue.push(unsafe { CStr::from_ptr(message) }.into());
            WAITING.fetch_add(1, Relaxed);
        }
    });
}

#[inline]
pub fn any_waiting() -> bool {
    WAITING.load(Relaxed) != 0
}

/// Issues the calling thread's warnings, on the line of Python that made the call.
pub fn issue(py: Python<'_>) -> PyResult<()> {
    let queue = QUEUE.try_with(|queue| mem::take(&mut *queue.borrow_mut()));
    let category = py.get_type::<PyUserWarning>();
    let mut messages = queue.iter().flat_map(|queue| &queue.0);
    messages.try_for_each(|message| PyErr::warn(py, &category, message, 1))
}
