//! The fields of XLA's foreign function interface, version 0.3, that a handler needs.

use std::ffi::{c_char, c_void};

use crate::DType;

pub const MINOR_VERSION: i32 = 3;
pub const METADATA_EXTENSION: i32 = 1;
pub const EXECUTE_STAGE: i32 = 3;
pub const ARRAY_ATTRIBUTE: i32 = 1;
pub const SCALAR_ATTRIBUTE: i32 = 3;
pub const STRING_ATTRIBUTE: i32 = 4;
pub const UNKNOWN_ERROR: i32 = 2;

/// Each dtype that both sides have, with XLA's number for it.
pub const DTYPES: [(i32, DType); 20] = [
    (1, DType::BOOL),
    (2, DType::I8),
    (3, DType::I16),
    (4, DType::I32),
    (5, DType::I64),
    (6, DType::U8),
    (7, DType::U16),
    (8, DType::U32),
    (9, DType::U64),
    (10, DType::F16),
    (11, DType::F32),
    (12, DType::F64),
    (15, DType::C64),
    (16, DType::BF16),
    (18, DType::C128),
    (19, DType::F8_E5M2),
    (20, DType::F8_E4M3FN),
    (24, DType::F8_E5M2FNUZ),
    (25, DType::F8_E4M3FNUZ),
    (33, DType::F8_E8M0FNU),
];

/// The start of most structs.
#[repr(C)]
pub struct Head {
    pub size: usize,
    pub extension: *mut Extension,
}

impl Head {
    pub fn of<T>() -> Self {
        Self {
            size: size_of::<T>(),
            extension: std::ptr::null_mut(),
        }
    }
}

#[repr(C)]
pub struct Extension {
    _size: usize,
    pub kind: i32,
    _next: *mut Extension,
    /// Only in an extension of the kind [`METADATA_EXTENSION`].
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Version {
    pub head: Head,
    pub major: i32,
    pub minor: i32,
}

#[repr(C)]
pub struct Metadata {
    _size: usize,
    pub version: Version,
    pub traits: u32,
}

#[repr(C)]
pub struct NewError {
    pub head: Head,
    pub message: *const c_char,
    pub code: i32,
}

/// A question about the running call.
#[repr(C)]
pub struct Query<T> {
    pub head: Head,
    pub context: *mut c_void,
    pub answer: T,
}

/// Gives null or an error.
pub type Function<T> = unsafe extern "C" fn(*mut T) -> *mut c_void;

#[repr(C)]
pub struct Api {
    pub head: Head,
    pub version: Version,
    _internal: *const c_void,
    pub new_error: Function<NewError>,
    _before_stream: [*const c_void; 3],
    pub stream: Function<Query<*mut c_void>>,
    _before_device: [*const c_void; 12],
    pub device: Function<Query<i32>>,
}

#[repr(C)]
pub struct Buffer {
    _head: Head,
    pub dtype: i32,
    pub data: *mut c_void,
    pub rank: usize,
    pub shape: *const i64,
}

#[repr(C)]
pub struct Buffers {
    _head: Head,
    pub count: usize,
    _kinds: *const i32,
    pub items: *const *const Buffer,
}

#[repr(C)]
pub struct Bytes {
    pub start: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct Number {
    pub dtype: i32,
    pub value: *const c_void,
}

#[repr(C)]
pub struct Numbers {
    pub dtype: i32,
    pub count: usize,
    pub values: *const c_void,
}

#[repr(C)]
pub struct Attributes {
    _head: Head,
    pub count: usize,
    pub kinds: *const i32,
    pub names: *const *const Bytes,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct Frame {
    pub head: Head,
    pub api: *const Api,
    pub context: *mut c_void,
    pub stage: i32,
    pub operands: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
}
