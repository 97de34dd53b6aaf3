//! Drops what may need the interpreter, from any thread and at any point in its life.

use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, offset_of, take};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use pyo3::ffi;
use pyo3::prelude::*;

use super::{Received, preserving_error};
use crate::{DLManagedTensorVersioned, DLPackVersion, DLTensor, Error, ManagedBox};

/// A value whose drop may run Python code or take the GIL. Dropping the guard is safe anywhere:
///
/// - A thread that Python knows drops the value at once, attached, and keeps a pending exception.
/// - Any other thread leaves it to the interpreter's next chance. It must not wait for the GIL,
///   whose holder may be waiting for it.
/// - Once the interpreter has begun to end, the value is leaked: what its drop needs may be gone.
pub struct Guarded<T: Send + 'static>(ManuallyDrop<T>);

impl<T: Send + 'static> Guarded<T> {
    /// Takes over `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T: Send + 'static> Drop for Guarded<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this may be called at any time.
        if unsafe { ffi::Py_IsInitialized() } == 0 {
            return;
        }
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        // SAFETY: this may be called without being attached.
        if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
            return postpone(Box::new(value));
        }
        // PyO3's own record will not do: code that it called may have released the GIL since.
        // SAFETY: the interpreter is running, and the thread is attached between the two calls.
        unsafe {
            let state = ffi::PyGILState_Ensure();
            preserving_error(Python::assume_attached(), || {
                drop(value);
                // The interpreter's chance never comes while its main thread is blocked.
                if ANY_POSTPONED.load(Ordering::Relaxed) {
                    drop_postponed(null_mut());
                }
            });
            ffi::PyGILState_Release(state);
        }
    }
}

static POSTPONED: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
static ANY_POSTPONED: AtomicBool = AtomicBool::new(false);

#[cold]
fn postpone(value: Box<dyn Send>) {
    let mut queue = POSTPONED.lock().unwrap_or_else(PoisonError::into_inner);
    queue.push(value);
    ANY_POSTPONED.store(true, Ordering::Relaxed);
    // Asking at each doubling makes up for a refusal, yet cannot fill the interpreter's short queue.
    let ask = queue.len().is_power_of_two();
    drop(queue);
    if ask {
        // SAFETY: this needs neither the GIL nor a thread state.
        unsafe { ffi::Py_AddPendingCall(Some(drop_postponed), null_mut()) };
    }
}

/// Runs attached, with no exception pending.
#[cold]
extern "C" fn drop_postponed(_: *mut c_void) -> c_int {
    let mut queue = POSTPONED.lock().unwrap_or_else(PoisonError::into_inner);
    ANY_POSTPONED.store(false, Ordering::Relaxed);
    let values = take(&mut *queue);
    drop(queue);
    drop(values);
    0
}

/// A copy of a producer's struct, which keeps the original.
#[repr(C)]
struct Relay {
    managed: DLManagedTensorVersioned,
    _source: Guarded<Received>,
}

const _: () = assert!(offset_of!(Relay, managed) == 0);

impl Received {
    /// The same tensor in a versioned struct whose deleter is [`Guarded`], to pass to code that
    /// knows nothing of Python. A legacy struct becomes a read-only one. Only the major version
    /// is checked here.
    #[inline(always)]
    pub fn into_guarded(self) -> Result<ManagedBox, Error> {
        let flags = self.flags();
        self.into_guarded_with(flags)
    }

    /// The same, with flags that the caller knows better.
    #[inline(always)]
    pub(super) fn into_guarded_with(self, flags: u64) -> Result<ManagedBox, Error> {
        unsafe extern "C" fn release(relay: *mut DLManagedTensorVersioned) {
            // SAFETY: the struct begins the box from below, and is deleted once.
            drop(unsafe { Box::from_raw(relay.cast::<Relay>()) });
        }
        let dl_tensor: DLTensor = match &self {
            Self::Versioned(managed) => *managed.tensor()?,
            Self::Legacy(managed) => *managed.tensor()?,
        };
        let relay = Box::new(Relay {
            managed: DLManagedTensorVersioned {
                version: DLPackVersion::CURRENT,
                manager_ctx: null_mut(),
                deleter: Some(release),
                flags,
                dl_tensor,
            },
            _source: Guarded::new(self),
        });
        // SAFETY: it describes what the original does, and keeps that alive until it is deleted.
        Ok(unsafe { ManagedBox::from_raw(NonNull::from(Box::leak(relay)).cast()) })
    }
}
