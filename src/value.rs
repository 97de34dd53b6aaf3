//! Tagged values of any type that a schema has.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use tensorx::{Arg, Layout, MemoryFormat, Result, Tensor, Value};

use crate::generator::{borrow_generator, tx_generator, tx_generator_release};
use crate::inputs::{bad_argument, non_null, slice, string, take};
use crate::nested::{TX_KIND_DICT, TX_KIND_TUPLE};
use crate::outputs::Handle;
use crate::scalar::tx_scalar;
use crate::types::{tx_device, tx_dtype, tx_tensor};

/// An optional value that is absent.
pub const TX_KIND_NONE: i32 = 0;
/// A truth value.
pub const TX_KIND_BOOL: i32 = 1;
/// A signed integer.
pub const TX_KIND_INT: i32 = 2;
/// An unsigned integer.
pub const TX_KIND_UINT: i32 = 3;
/// A real number.
pub const TX_KIND_FLOAT: i32 = 4;
/// A complex number.
pub const TX_KIND_COMPLEX: i32 = 5;
/// A tensor.
pub const TX_KIND_TENSOR: i32 = 6;
/// A string; as an argument also PyTorch's name for a dtype, device, layout or memory format.
pub const TX_KIND_STRING: i32 = 7;
/// A list of integers. Only an argument.
pub const TX_KIND_INTS: i32 = 8;
/// A list of values that are not lists.
pub const TX_KIND_LIST: i32 = 9;
/// A dtype.
pub const TX_KIND_DTYPE: i32 = 10;
/// A device.
pub const TX_KIND_DEVICE: i32 = 11;
/// One of the `TX_LAYOUT_` values. Only an argument.
pub const TX_KIND_LAYOUT: i32 = 12;
/// One of the `TX_MEMORY_FORMAT_` values. Only an argument.
pub const TX_KIND_MEMORY_FORMAT: i32 = 13;
/// A generator.
pub const TX_KIND_GENERATOR: i32 = 14;
/// The schema's default. Only an argument.
pub const TX_KIND_DEFAULT: i32 = 15;

/// `torch.strided`.
pub const TX_LAYOUT_STRIDED: i64 = 0;
/// `torch.sparse_coo`.
pub const TX_LAYOUT_SPARSE_COO: i64 = 1;
/// `torch.sparse_csr`.
pub const TX_LAYOUT_SPARSE_CSR: i64 = 2;
/// `torch.sparse_csc`.
pub const TX_LAYOUT_SPARSE_CSC: i64 = 4;
/// `torch.sparse_bsr`.
pub const TX_LAYOUT_SPARSE_BSR: i64 = 5;
/// `torch.sparse_bsc`.
pub const TX_LAYOUT_SPARSE_BSC: i64 = 6;

/// `torch.contiguous_format`.
pub const TX_MEMORY_FORMAT_CONTIGUOUS: i64 = 0;
/// `torch.preserve_format`.
pub const TX_MEMORY_FORMAT_PRESERVE: i64 = 1;
/// `torch.channels_last`.
pub const TX_MEMORY_FORMAT_CHANNELS_LAST: i64 = 2;
/// `torch.channels_last_3d`.
pub const TX_MEMORY_FORMAT_CHANNELS_LAST_3D: i64 = 3;

/// An argument or a result of `tx_call`. Make one with the `tx_value_` functions. An argument
/// borrows what it points to; a result owns it until `tx_value_release`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tx_value {
    /// One of the `TX_KIND_` values, which says which field holds the value.
    pub kind: i32,
    /// A dtype.
    pub dtype: tx_dtype,
    /// The name of a keyword argument, else NULL.
    pub keyword: *const c_char,
    /// A tensor. To keep a result's, copy this and set it to NULL.
    pub tensor: *mut tx_tensor,
    /// A string's chars, a list's `int64_t` or `tx_value` items, or a `tx_generator`.
    pub pointer: *const c_void,
    /// The number of a list's items.
    pub count: usize,
    /// A bool, an integer (an unsigned one is cast), a layout or a memory format.
    pub integer: i64,
    /// A float, or the real part.
    pub real: f64,
    /// The imaginary part.
    pub imag: f64,
    /// A device.
    pub device: tx_device,
}

impl tx_value {
    #[inline]
    pub(crate) fn of_kind(kind: i32) -> Self {
        Self {
            kind,
            dtype: tx_dtype::default(),
            keyword: ptr::null(),
            tensor: ptr::null_mut(),
            pointer: ptr::null(),
            count: 0,
            integer: 0,
            real: 0.0,
            imag: 0.0,
            device: tx_device::default(),
        }
    }

    pub(crate) fn pointing<T>(kind: i32, pointer: *const T, count: usize) -> Self {
        Self {
            pointer: pointer.cast(),
            count,
            ..Self::of_kind(kind)
        }
    }

    /// The items, if it is a list of values.
    #[inline]
    pub(crate) unsafe fn items(&self) -> Result<Option<&[tx_value]>> {
        // SAFETY: the header's pointer conventions.
        (self.kind == TX_KIND_LIST)
            .then(|| unsafe { slice(self.pointer.cast(), self.count, "list") })
            .transpose()
    }

    /// The argument, if it is not a list of values.
    #[inline(always)]
    pub(crate) unsafe fn as_arg(&self) -> Result<Arg<'_>> {
        let Self {
            kind,
            integer,
            real,
            imag,
            pointer,
            ..
        } = *self;
        // SAFETY: the header's pointer conventions. A `Tensor` is the pointer that `into_raw` gives.
        Ok(unsafe {
            match kind {
                TX_KIND_TENSOR => {
                    non_null(self.tensor, "tensor")?;
                    Arg::Tensor(&*(&raw const self.tensor).cast::<Tensor>())
                }
                TX_KIND_BOOL..=TX_KIND_COMPLEX => Arg::Scalar(
                    tx_scalar {
                        kind,
                        integer,
                        real,
                        imag,
                    }
                    .get("value")?,
                ),
                TX_KIND_NONE => Arg::None,
                TX_KIND_DEFAULT => Arg::Default,
                TX_KIND_STRING => Arg::Str(string(pointer.cast(), "string")?),
                TX_KIND_INTS => Arg::Ints(slice(pointer.cast(), self.count, "list")?),
                TX_KIND_DTYPE => Arg::DType(self.dtype.into()),
                TX_KIND_DEVICE => Arg::Device(self.device.into()),
                TX_KIND_LAYOUT => Layout::try_from(integer)?.into(),
                TX_KIND_MEMORY_FORMAT => MemoryFormat::try_from(integer)?.into(),
                TX_KIND_GENERATOR => borrow_generator(pointer.cast())?.into(),
                TX_KIND_LIST => return Err(bad_argument("list", "holds a list")),
                _ => {
                    return Err(bad_argument(
                        "value",
                        format_args!("has the unknown kind {kind}"),
                    ));
                }
            }
        })
    }
}

impl From<Value> for tx_value {
    #[inline(always)]
    fn from(value: Value) -> Self {
        match value {
            Value::Tensor(tensor) => Self {
                tensor: tensor.into_handle(),
                ..Self::of_kind(TX_KIND_TENSOR)
            },
            other => Self::of_other(other),
        }
    }
}

impl tx_value {
    /// A result that is not a tensor.
    #[inline(never)]
    fn of_other(value: Value) -> Self {
        match value {
            Value::Scalar(scalar) => tx_value_scalar(scalar.into()),
            Value::DType(dtype) => tx_value_dtype(dtype.into()),
            Value::Device(device) => tx_value_device(device.into()),
            Value::Generator(generator) => tx_value_generator(generator.into_handle()),
            Value::Str(text) => tx_value_string(
                CString::new(text.replace('\0', "\\0"))
                    .unwrap_or_default()
                    .into_raw(),
            ),
            Value::List(items) => Self::owning(TX_KIND_LIST, items),
            Value::Tuple(items) => Self::owning(TX_KIND_TUPLE, items),
            Value::Dict(pairs) => {
                let items = pairs.into_iter().flat_map(|(key, value)| [key, value]);
                Self::owning(TX_KIND_DICT, items.collect())
            }
            _ => tx_value_none(),
        }
    }

    fn owning(kind: i32, items: Vec<Value>) -> Self {
        let items = Box::into_raw(items.into_iter().map(Self::from).collect::<Box<[Self]>>());
        Self::pointing(kind, items.cast::<Self>(), items.len())
    }
}

/// Frees all that a result of `tx_call` or of a program owns, and makes it none; NULL is fine. Never
/// pass it an argument that you made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_value_release(value: *mut tx_value) {
    if value.is_null() {
        return;
    }
    // SAFETY: a result's pointers are those that `from` made, each released once.
    unsafe {
        let tx_value {
            kind,
            tensor,
            pointer,
            count,
            ..
        } = value.replace(tx_value_none());
        match kind {
            TX_KIND_TENSOR => drop(take(tensor)),
            _ if pointer.is_null() => {}
            TX_KIND_STRING => drop(CString::from_raw(pointer.cast_mut().cast())),
            TX_KIND_GENERATOR => tx_generator_release(pointer.cast_mut().cast()),
            TX_KIND_LIST | TX_KIND_TUPLE | TX_KIND_DICT => {
                let mut items = Box::from_raw(ptr::slice_from_raw_parts_mut(
                    pointer.cast_mut().cast::<tx_value>(),
                    count,
                ));
                items.iter_mut().for_each(|item| tx_value_release(item));
            }
            _ => {}
        }
    }
}

/// An optional argument, left out.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_none() -> tx_value {
    tx_value::of_kind(TX_KIND_NONE)
}

/// The schema's default, to skip a parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_default() -> tx_value {
    tx_value::of_kind(TX_KIND_DEFAULT)
}

/// A tensor, or none for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_tensor(t_or_null: *const tx_tensor) -> tx_value {
    let kind = if t_or_null.is_null() {
        TX_KIND_NONE
    } else {
        TX_KIND_TENSOR
    };
    tx_value {
        tensor: t_or_null.cast_mut(),
        ..tx_value::of_kind(kind)
    }
}

/// A number. It may stand for a tensor beside another one, or for a whole `int[2]`.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_scalar(scalar: tx_scalar) -> tx_value {
    let tx_scalar {
        kind,
        integer,
        real,
        imag,
    } = scalar;
    tx_value {
        integer,
        real,
        imag,
        ..tx_value::of_kind(kind)
    }
}

/// A UTF-8 string.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_string(text: *const c_char) -> tx_value {
    tx_value::pointing(TX_KIND_STRING, text, 0)
}

/// A list of integers.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_ints(items: *const i64, count: usize) -> tx_value {
    tx_value::pointing(TX_KIND_INTS, items, count)
}

/// A list of values that are not lists.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_list(items: *const tx_value, count: usize) -> tx_value {
    tx_value::pointing(TX_KIND_LIST, items, count)
}

/// A dtype.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_dtype(dtype: tx_dtype) -> tx_value {
    tx_value {
        dtype,
        ..tx_value::of_kind(TX_KIND_DTYPE)
    }
}

/// A device.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_device(device: tx_device) -> tx_value {
    tx_value {
        device,
        ..tx_value::of_kind(TX_KIND_DEVICE)
    }
}

/// One of the `TX_LAYOUT_` values.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_layout(layout: i64) -> tx_value {
    tx_value {
        integer: layout,
        ..tx_value::of_kind(TX_KIND_LAYOUT)
    }
}

/// One of the `TX_MEMORY_FORMAT_` values.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_memory_format(format: i64) -> tx_value {
    tx_value {
        integer: format,
        ..tx_value::of_kind(TX_KIND_MEMORY_FORMAT)
    }
}

/// A generator.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_generator(generator: *mut tx_generator) -> tx_value {
    tx_value::pointing(TX_KIND_GENERATOR, generator, 0)
}

/// `value` as the argument with this name.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_keyword(keyword: *const c_char, value: tx_value) -> tx_value {
    tx_value { keyword, ..value }
}
