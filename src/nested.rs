//! The tuples and dicts that a program takes and gives.

use std::ffi::{CStr, c_char};
use std::ptr;

use tensorx::{Arg, Result, Value};

use crate::inputs::{bad_argument, slice};
use crate::value::{TX_KIND_INTS, TX_KIND_LIST, TX_KIND_STRING, tx_value};

/// A tuple: `count` values. Only for `tx_program_call`.
pub const TX_KIND_TUPLE: i32 = 16;
/// A dict: `count` values, which are its keys and values in turn. Only for `tx_program_call`.
pub const TX_KIND_DICT: i32 = 17;

/// A tuple for `tx_program_call`. There the items of a tuple, list or dict may be nested further.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_tuple(items: *const tx_value, count: usize) -> tx_value {
    tx_value::pointing(TX_KIND_TUPLE, items, count)
}

/// A dict for `tx_program_call`. `items` are its keys and values in turn, so `count` is even.
#[unsafe(no_mangle)]
pub extern "C" fn tx_value_dict(items: *const tx_value, count: usize) -> tx_value {
    tx_value::pointing(TX_KIND_DICT, items, count)
}

/// The value under a string key, borrowed from the dict. It is NULL if there is none, or if
/// `dict_or_null` is not a dict, so calls can be chained.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_value_find(
    dict_or_null: *const tx_value,
    key_or_null: *const c_char,
) -> *const tx_value {
    // SAFETY: the header's pointer conventions.
    unsafe {
        let dict = dict_or_null.as_ref();
        let Some(dict) = dict.filter(|it| it.kind == TX_KIND_DICT && !key_or_null.is_null()) else {
            return ptr::null();
        };
        let is_wanted = |key: &tx_value| {
            key.kind == TX_KIND_STRING
                && !key.pointer.is_null()
                && CStr::from_ptr(key.pointer.cast()) == CStr::from_ptr(key_or_null)
        };
        let items: &[tx_value] = slice(dict.pointer.cast(), dict.count, "dict").unwrap_or_default();
        let found = items.chunks_exact(2).find(|pair| is_wanted(&pair[0]));
        found.map_or(ptr::null(), |pair| &pair[1])
    }
}

impl tx_value {
    /// An argument that lies within `depth` others, with handles of its own.
    pub(crate) unsafe fn to_nested(self, depth: usize) -> Result<Value> {
        if !matches!(self.kind, TX_KIND_LIST | TX_KIND_TUPLE | TX_KIND_DICT) {
            // SAFETY: the header's pointer conventions.
            return Ok(match unsafe { self.as_arg()? } {
                Arg::None => Value::None,
                Arg::Tensor(tensor) => tensor.into(),
                Arg::Scalar(number) => number.into(),
                Arg::Str(text) => text.into(),
                Arg::DType(dtype) => Value::DType(dtype),
                Arg::Device(device) => Value::Device(device),
                Arg::Ints(ints) if self.kind == TX_KIND_INTS => {
                    Value::List(ints.iter().map(|int| Value::from(*int)).collect())
                }
                _ => return Err(bad_argument("args", "holds a value that no model takes")),
            });
        }
        if depth == tensorx::MAX_NESTING {
            let fault = format_args!("is nested deeper than the limit of {depth}");
            return Err(bad_argument("args", fault));
        }
        // SAFETY: the header's pointer conventions.
        let items: Vec<Value> = unsafe {
            let items: &[tx_value] = slice(self.pointer.cast(), self.count, "list")?;
            let nested = items.iter().map(|item| item.to_nested(depth + 1));
            nested.collect::<Result<_>>()?
        };
        Ok(match self.kind {
            TX_KIND_LIST => Value::List(items),
            TX_KIND_TUPLE => Value::Tuple(items),
            _ if !items.len().is_multiple_of(2) => {
                return Err(bad_argument("args", "holds a dict with an odd count"));
            }
            _ => {
                let mut items = items.into_iter();
                Value::Dict(std::iter::from_fn(|| items.next().zip(items.next())).collect())
            }
        })
    }
}
