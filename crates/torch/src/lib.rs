//! The Rust half of a backend: the table that a core loads, over the C++ in `cpp/`. It knows
//! nothing of libtorch, so one build of it is linked into the backend for every version.
//!
//! Each function here has the contract of its field in [`Table`]. `cxx` turns a C++ exception
//! into an `Err`, which goes to the caller's sink, so none reaches a core.

use std::ffi::{c_char, c_void};
use std::slice;

use tensorx_backend_abi::{DIGEST, Description, Fault, Sink, Table, Value, builtin_schema};

#[allow(clippy::missing_safety_doc)]
#[cxx::bridge(namespace = "tensorx")]
mod ffi {
    unsafe extern "C++" {
        include!("bridge.h");

        type Description;
        type Object;
        type Opaque;
        type Operator;
        type Native;
        type Sink;
        type Value;

        fn initialize();
        unsafe fn find(
            name: *const c_char,
            name_length: usize,
            schema: *const c_char,
            schema_length: usize,
            is_untracked: bool,
            sink: *const Sink,
        ) -> Result<()>;
        unsafe fn operator_of(object: *const Object) -> *const Operator;
        unsafe fn call(
            op: *const Operator,
            args: *const Value,
            count: usize,
            sink: *const Sink,
        ) -> Result<()>;
        unsafe fn wrap(
            tensor: *const Description,
            bytes: usize,
            read_only: bool,
            sink: *const Sink,
        ) -> Result<()>;
        unsafe fn may_overwrite(target: *const Native, other: *const Native) -> bool;
        unsafe fn requires_grad(tensor: *const Native) -> bool;
        unsafe fn data_of(tensor: *const Native) -> *const Opaque;
        fn is_grad_enabled() -> bool;
        fn set_grad_enabled(flag: bool);
        fn changes_dtypes() -> bool;
        unsafe fn release_tensor(native: *mut Native);
        unsafe fn release_object(object: *mut Object);
        unsafe fn is_plain_export(deleter: *const Opaque, context: *const Opaque) -> bool;
        fn assumption(index: usize) -> *const c_char;
        fn try_assumption(index: usize) -> Result<()>;
    }
}

/// Passes a failure to `sink`. `bridge.h` puts the fault's code before the message.
///
/// # Safety
/// `sink` must be valid.
#[inline]
unsafe fn report(outcome: Result<(), cxx::Exception>, sink: *const Sink) {
    if let Err(exception) = outcome {
        let (code, text) = exception
            .what()
            .as_bytes()
            .split_first()
            .unwrap_or((&0, &[]));
        // SAFETY: the caller's promise.
        unsafe {
            ((*sink).fail)(
                (*sink).context,
                Fault::from_code(*code),
                text.as_ptr(),
                text.len(),
            )
        }
    }
}

unsafe extern "C" fn find(name: *const u8, len: usize, is_untracked: bool, sink: *const Sink) {
    // SAFETY: the table's contract.
    unsafe {
        let schema = builtin_schema(slice::from_raw_parts(name, len)).unwrap_or_default();
        report(
            ffi::find(
                name.cast(),
                len,
                schema.as_ptr().cast(),
                schema.len(),
                is_untracked,
                sink.cast(),
            ),
            sink,
        )
    }
}

unsafe extern "C" fn operator_of(object: *const c_void) -> *const c_void {
    // SAFETY: the table's contract.
    unsafe { ffi::operator_of(object.cast()).cast() }
}

unsafe extern "C" fn call(op: *const c_void, args: *const Value, count: usize, sink: *const Sink) {
    // SAFETY: the table's contract.
    unsafe { report(ffi::call(op.cast(), args.cast(), count, sink.cast()), sink) }
}

unsafe extern "C" fn wrap(
    tensor: *const Description,
    bytes: usize,
    read_only: bool,
    sink: *const Sink,
) {
    // SAFETY: the table's contract.
    unsafe {
        report(
            ffi::wrap(tensor.cast(), bytes, read_only, sink.cast()),
            sink,
        )
    }
}

unsafe extern "C" fn may_overwrite(target: *const c_void, other: *const c_void) -> bool {
    // SAFETY: the table's contract.
    unsafe { ffi::may_overwrite(target.cast(), other.cast()) }
}

unsafe extern "C" fn requires_grad(tensor: *const c_void) -> bool {
    // SAFETY: the table's contract.
    unsafe { ffi::requires_grad(tensor.cast()) }
}

unsafe extern "C" fn data_of(tensor: *const c_void) -> *const c_void {
    // SAFETY: the table's contract.
    unsafe { ffi::data_of(tensor.cast()).cast() }
}

extern "C" fn is_grad_enabled() -> bool {
    ffi::is_grad_enabled()
}

extern "C" fn set_grad_enabled(flag: bool) {
    ffi::set_grad_enabled(flag);
}

extern "C" fn changes_dtypes() -> bool {
    ffi::changes_dtypes()
}

unsafe extern "C" fn release_tensor(native: *mut c_void) {
    // SAFETY: the table's contract.
    unsafe { ffi::release_tensor(native.cast()) }
}

unsafe extern "C" fn release_object(object: *mut c_void) {
    // SAFETY: the table's contract.
    unsafe { ffi::release_object(object.cast()) }
}

unsafe extern "C" fn is_plain_export(deleter: *const c_void, context: *const c_void) -> bool {
    // SAFETY: the table's contract.
    unsafe { ffi::is_plain_export(deleter.cast(), context.cast()) }
}

extern "C" fn assumption(index: usize) -> *const c_char {
    ffi::assumption(index)
}

unsafe extern "C" fn try_assumption(index: usize, sink: *const Sink) {
    // SAFETY: the table's contract.
    unsafe { report(ffi::try_assumption(index), sink) }
}

/// The backend's one export.
#[unsafe(no_mangle)]
pub extern "C" fn tensorx_backend() -> *const Table {
    static TABLE: Table = Table {
        digest: DIGEST,
        find,
        call,
        operator_of,
        wrap,
        may_overwrite,
        requires_grad,
        data_of,
        is_grad_enabled,
        set_grad_enabled,
        changes_dtypes,
        release_tensor,
        release_object,
        is_plain_export,
        assumption,
        try_assumption,
    };
    ffi::initialize();
    &TABLE
}
