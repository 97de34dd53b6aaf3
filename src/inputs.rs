//! Checks and borrows what C passes in. Each function requires the header's pointer conventions.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use tensorx::{ErrorKind, Result, Tensor, TensorError};

use crate::types::tx_tensor;

/// The longest list that a function takes. It turns a wild count into an error before anything is
/// read through it.
pub const TX_MAX_LIST_LENGTH: usize = 16777216;

#[cold]
pub fn bad_argument(name: &str, fault: impl std::fmt::Display) -> TensorError {
    TensorError::new(
        ErrorKind::InvalidArgument,
        format_args!("argument `{name}` {fault}"),
    )
}

#[inline]
pub fn non_null<T>(pointer: *const T, name: &str) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| bad_argument(name, "is NULL"))
}

#[inline]
pub unsafe fn borrow_optional(handle: *const tx_tensor) -> Option<ManuallyDrop<Tensor>> {
    // SAFETY: a handle comes from `into_raw`, and this one is never dropped.
    NonNull::new(handle.cast_mut())
        .map(|raw| ManuallyDrop::new(unsafe { Tensor::from_raw(raw.cast()) }))
}

#[inline]
pub unsafe fn borrow(handle: *const tx_tensor, name: &str) -> Result<ManuallyDrop<Tensor>> {
    // SAFETY: the caller's promise.
    unsafe { borrow_optional(handle) }.ok_or_else(|| bad_argument(name, "is NULL"))
}

/// Takes over a handle that C has given up.
pub unsafe fn take(handle: *mut tx_tensor) -> Option<Tensor> {
    // SAFETY: the caller's promise.
    unsafe { borrow_optional(handle) }.map(ManuallyDrop::into_inner)
}

pub unsafe fn borrow_all<'a>(
    handles: *const *mut tx_tensor,
    count: usize,
    name: &str,
) -> Result<&'a [Tensor]> {
    // SAFETY: the caller's promise.
    let handles = unsafe { slice(handles, count, name)? };
    if let Some(index) = handles.iter().position(|handle| handle.is_null()) {
        return Err(bad_argument(
            name,
            format_args!("holds NULL at position {index}"),
        ));
    }
    // SAFETY: a `Tensor` is the pointer that `into_raw` gives, and none of these is null.
    Ok(unsafe { std::slice::from_raw_parts(handles.as_ptr().cast(), count) })
}

#[inline]
pub unsafe fn slice<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if count > TX_MAX_LIST_LENGTH {
        return Err(bad_argument(
            name,
            format_args!("has length {count}, above the limit of {TX_MAX_LIST_LENGTH}"),
        ));
    }
    if !non_null(items, name)?.is_aligned() {
        return Err(bad_argument(name, "is misaligned"));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// A file's contents. The bound turns a wild size into an error.
pub unsafe fn contents<'a>(bytes: *const c_void, size: usize) -> Result<&'a [u8]> {
    const LARGEST: usize = 1 << 46;
    match size {
        0 => Ok(&[]),
        // SAFETY: the caller's promise.
        1..LARGEST => Ok(unsafe {
            std::slice::from_raw_parts(non_null(bytes, "bytes")?.as_ptr().cast(), size)
        }),
        _ => Err(bad_argument(
            "size",
            format_args!("is {size}, more than memory holds"),
        )),
    }
}

pub unsafe fn optional<T: Copy>(pointer: *const T) -> Option<T> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
}

/// A caller's `bool` may be any byte.
pub unsafe fn optional_flag(pointer: *const bool) -> Option<bool> {
    // SAFETY: the caller's promise.
    unsafe { optional(pointer.cast::<u8>()) }.map(|byte| byte != 0)
}

/// A list that NULL leaves out.
pub unsafe fn optional_slice<'a, T>(
    items: *const T,
    count: usize,
    name: &str,
) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's promise.
    let list = unsafe { slice(items, count, name)? };
    Ok((!items.is_null()).then_some(list))
}

/// A list of handles in which NULL leaves one out.
pub unsafe fn borrow_all_optional<'a>(
    handles: *const *mut tx_tensor,
    count: usize,
    name: &str,
) -> Result<Vec<Option<&'a Tensor>>> {
    // SAFETY: the caller's promise. A `Tensor` is the pointer that `into_raw` gives.
    unsafe {
        let as_tensor = |handle: &'a *mut tx_tensor| {
            (!handle.is_null()).then(|| &*std::ptr::from_ref(handle).cast())
        };
        Ok(slice(handles, count, name)?.iter().map(as_tensor).collect())
    }
}

/// The variant with this number.
pub fn choice<T: TryFrom<i64, Error = TensorError>>(code: i64, name: &str) -> Result<T> {
    T::try_from(code).map_err(|error| bad_argument(name, format_args!("is wrong: {error}")))
}

pub unsafe fn string<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(non_null(text, name)?.as_ptr()) };
    text.to_str()
        .map_err(|_| bad_argument(name, "is not UTF-8"))
}

pub unsafe fn path<'a>(text: *const c_char, name: &str) -> Result<&'a Path> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(non_null(text, name)?.as_ptr()) };
    Ok(OsStr::from_bytes(text.to_bytes()).as_ref())
}

/// A struct that starts with its size, as this release has it. Fields that the caller's release
/// lacks are zero; fields that only it has must be.
pub unsafe fn sized<T: Default>(pointer: *const T, name: &str) -> Result<T> {
    const LARGEST: usize = 4096;
    let mut own = T::default();
    // SAFETY: the struct starts with its size.
    let Some(size) = (unsafe { optional(pointer.cast::<usize>()) }) else {
        return Ok(own);
    };
    if !(size_of::<usize>()..=LARGEST).contains(&size) {
        return Err(bad_argument(
            name,
            format_args!("has size {size}; set its first field to its sizeof"),
        ));
    }
    // SAFETY: the caller's struct has `size` bytes.
    let bytes = unsafe { std::slice::from_raw_parts(pointer.cast::<u8>(), size) };
    let (known, unknown) = bytes.split_at(size.min(size_of::<T>()));
    if unknown.iter().any(|byte| *byte != 0) {
        return Err(TensorError::new(
            ErrorKind::Unsupported,
            format_args!("argument `{name}` sets a field from a later release"),
        ));
    }
    // SAFETY: such structs hold only integers and pointers, so any bytes are valid.
    unsafe { std::ptr::copy_nonoverlapping(known.as_ptr(), (&raw mut own).cast(), known.len()) };
    Ok(own)
}
