//! Status codes, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use tensorx::{ErrorKind, Result, TensorError};

use crate::types::{Context, tx_deleter};

/// `TX_OK`, or one of the `TX_ERR_` codes. Later releases may add codes.
pub type tx_status = i32;

/// Success.
pub const TX_OK: tx_status = 0;
/// An argument's value, shape or count does not suit, or a pointer is NULL.
pub const TX_ERR_INVALID_ARGUMENT: tx_status = 1;
/// A dimension, position or device index is out of range.
pub const TX_ERR_INDEX: tx_status = 2;
/// An element type, or the type of an argument, does not suit.
pub const TX_ERR_DTYPE: tx_status = 3;
/// It would write to read-only memory.
pub const TX_ERR_READ_ONLY: tx_status = 4;
/// Valid, but not possible for this tensor, device or libtorch.
pub const TX_ERR_UNSUPPORTED: tx_status = 5;
/// Host or device memory ran out.
pub const TX_ERR_OUT_OF_MEMORY: tx_status = 6;
/// libtorch, or the backend for its version, could not be loaded.
pub const TX_ERR_NO_BACKEND: tx_status = 7;
/// A device failed, or the tensors are on different ones.
pub const TX_ERR_DEVICE: tx_status = 8;
/// A file could not be read or written.
pub const TX_ERR_IO: tx_status = 9;
/// A fault in tensorx itself.
pub const TX_ERR_INTERNAL: tx_status = 10;
/// A callback failed with an error of its own.
pub const TX_ERR_CALLBACK: tx_status = 11;
/// The buffer is too small; `*count` tells what it must hold.
pub const TX_ERR_CAPACITY: tx_status = 12;
/// A DLPack tensor is malformed, or a tensor cannot be described as one.
pub const TX_ERR_EXCHANGE: tx_status = 13;
/// It needs a copy, and the caller ruled one out.
pub const TX_ERR_COPY_NEEDED: tx_status = 14;
/// A file's contents are not what they should be.
pub const TX_ERR_FORMAT: tx_status = 15;
/// There is no CUDA driver, or it finds no GPU.
pub const TX_ERR_NO_DRIVER: tx_status = 16;
/// The CUDA driver is too old.
pub const TX_ERR_OLD_DRIVER: tx_status = 17;
/// This libtorch was built without CUDA.
pub const TX_ERR_NO_CUDA_BUILD: tx_status = 18;
/// This libtorch has no kernels for this GPU.
pub const TX_ERR_NO_KERNEL: tx_status = 19;

const _: () = assert!(TX_ERR_NO_KERNEL == ErrorKind::NoKernel as i32);

/// A callback's own error, on its way through the core.
struct Payload {
    message: String,
    context: Context,
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Payload {}

thread_local! {
    static MESSAGE: Cell<Option<CString>> = const { Cell::new(None) };
    static PAYLOAD: Cell<Option<Box<Payload>>> = const { Cell::new(None) };
    /// The number of failures so far, which tells whether a callback left a message.
    static FAILURES: Cell<u64> = const { Cell::new(0) };
}

fn take_payload() -> Option<Box<Payload>> {
    PAYLOAD.try_with(Cell::take).ok().flatten()
}

#[cold]
fn record(error: TensorError) -> tx_status {
    // First, since its deleter may call back in and fail.
    drop(take_payload());
    let (status, message) = (
        error.kind() as tx_status,
        error.to_string().replace('\0', "\\0"),
    );
    let payload = error
        .into_source()
        .and_then(|source| source.downcast().ok());
    // A thread that is ending has nowhere to keep them, and still gets the status.
    let _ = PAYLOAD.try_with(|slot| slot.set(payload));
    let _ = MESSAGE.try_with(|slot| slot.set(CString::new(message).ok()));
    FAILURES.set(FAILURES.get() + 1);
    status
}

/// Runs the body of the function `tx_` + `name`. The message is recorded after all that the body
/// owned has been dropped, so no deleter can replace it.
#[inline(always)]
pub(crate) fn guard(name: &str, body: impl FnOnce() -> Result<()>) -> tx_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => TX_OK,
        Ok(Err(error)) => record(if name.is_empty() {
            error
        } else {
            error.within(name)
        }),
        Err(_) => record(
            TensorError::new(ErrorKind::Internal, "tensorx panicked; please report it")
                .within(name),
        ),
    }
}

/// [`guard`], compiled once for the many functions that share it.
#[inline(never)]
pub(crate) fn shared_guard(name: &str, body: &dyn Fn() -> Result<()>) -> tx_status {
    guard(name, body)
}

/// Runs a callback, and makes an error of its status and of the message that it left.
pub(crate) fn from_callback(callback: impl FnOnce() -> tx_status) -> Result<()> {
    let failures = FAILURES.get();
    let status = callback();
    if status == TX_OK {
        return Ok(());
    }
    let kind = ErrorKind::from_code(status).unwrap_or(ErrorKind::Callback);
    if FAILURES.get() == failures {
        return Err(TensorError::new(
            kind,
            format_args!("a callback returned status {status}"),
        ));
    }
    Err(match take_payload() {
        Some(payload) => TensorError::callback(*payload),
        // SAFETY: the message is a C string, and nothing changes it before it has been copied.
        None => TensorError::new(
            kind,
            unsafe { CStr::from_ptr(tx_last_error()) }.to_string_lossy(),
        ),
    })
}

/// The UTF-8 message of the calling thread's last failure, or "" if there was none. Never NULL.
/// It stays valid until the thread's next failure, so you may clean up before reading it.
#[unsafe(no_mangle)]
pub extern "C" fn tx_last_error() -> *const c_char {
    let address = |slot: &Cell<Option<CString>>| {
        let message = slot.take();
        let address = message.as_deref().map(CStr::as_ptr);
        slot.set(message);
        address
    };
    MESSAGE
        .try_with(address)
        .ok()
        .flatten()
        .unwrap_or(c"".as_ptr())
}

/// For a callback to fail with: `return tx_callback_error("why", NULL, NULL);`. It gives
/// `TX_ERR_CALLBACK`, and so does the function that ran the callback, with this message.
///
/// It takes over `payload_or_null`, such as an exception object, which goes with the error to the
/// thread that called that function; see `tx_take_error_payload`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_callback_error(
    message_or_null: *const c_char,
    payload_or_null: *mut c_void,
    deleter_or_null: tx_deleter,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    let (context, message) = unsafe {
        (
            Context::new(payload_or_null, deleter_or_null),
            (!message_or_null.is_null()).then(|| CStr::from_ptr(message_or_null)),
        )
    };
    let message = message
        .unwrap_or(c"a callback failed")
        .to_string_lossy()
        .into_owned();
    record(TensorError::callback(Payload { message, context }))
}

/// Gives you the payload of the calling thread's last failure, if it was given with this
/// `deleter`; else NULL. One that is not taken is deleted at the thread's next failure or end.
#[unsafe(no_mangle)]
pub extern "C" fn tx_take_error_payload(deleter: tx_deleter) -> *mut c_void {
    match take_payload() {
        Some(payload) if payload.context.has_deleter(deleter) => payload.context.into_raw(),
        other => {
            let _ = PAYLOAD.try_with(|slot| slot.set(other));
            ptr::null_mut()
        }
    }
}
