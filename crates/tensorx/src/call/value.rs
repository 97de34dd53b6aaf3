//! Arguments and results of any type that a schema has.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::str::FromStr;

use smallvec::SmallVec;
use tensorx_backend_abi::{self as abi, Callback, Tag};

use crate::backend::Object;
use crate::error::fail;
use crate::{DType, Device, Generator, Result, Scalar, Tensor, TensorError};

/// An argument of [`call`](crate::call). Most are made with `into()`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    /// The schema's default.
    Default,
    /// An optional argument, left out.
    None,
    /// A number. It may stand for a tensor beside another one, or for a whole `int[2]`.
    Scalar(Scalar),
    /// A tensor.
    Tensor(&'a Tensor),
    /// A string, or PyTorch's name for a dtype, device, layout or memory format.
    Str(&'a str),
    /// A list of integers.
    Ints(&'a [i64]),
    /// A list of anything but lists.
    List(&'a [Arg<'a>]),
    /// A dtype.
    DType(DType),
    /// A device.
    Device(Device),
    /// A layout.
    Layout(Layout),
    /// A memory format.
    MemoryFormat(MemoryFormat),
    /// A generator.
    Generator(&'a Generator),
    #[doc(hidden)]
    Private(Private<'a>),
}

/// An argument that only builtins take, and that only this crate can make.
#[derive(Clone, Copy, Debug)]
pub struct Private<'a>(pub(super) abi::Value, PhantomData<&'a ()>);

impl<'a> Arg<'a> {
    fn private<T>(tag: Tag, pointer: *const T) -> Self {
        Self::Private(Private(
            abi::Value {
                tag,
                first: pointer as u64,
                second: 0,
            },
            PhantomData,
        ))
    }

    pub(crate) fn object(object: &'a Object) -> Self {
        Self::private(Tag::Object, object.as_ptr())
    }

    pub(crate) fn callback(callback: &'a Callback) -> Self {
        Self::private(Tag::Callback, callback)
    }

    /// The argument, or the items of a list.
    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn tensors(&self) -> impl Iterator<Item = &'a Tensor> {
        self.items().iter().filter_map(|item| {
            if let Self::Tensor(tensor) = item {
                Some(*tensor)
            } else {
                None
            }
        })
    }

    /// The integer, or those of a list of either kind.
    pub(super) fn ints(&self) -> impl Iterator<Item = i64> {
        let ints = if let Self::Ints(ints) = self {
            *ints
        } else {
            &[]
        };
        ints.iter()
            .copied()
            .chain(self.items().iter().filter_map(Self::as_int))
    }

    pub(super) fn as_int(&self) -> Option<i64> {
        if let Self::Scalar(scalar) = self {
            scalar.to_i64()
        } else {
            None
        }
    }
}

macro_rules! arg_from {
    ($($source:ty => $variant:ident),+ $(,)?) => {$(
        impl<'a> From<$source> for Arg<'a> {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

arg_from! {
    Scalar => Scalar, bool => Scalar, i32 => Scalar, i64 => Scalar, u64 => Scalar, f64 => Scalar,
    &'a Tensor => Tensor, &'a str => Str, &'a [i64] => Ints, &'a [Arg<'a>] => List, DType => DType,
    Device => Device, Layout => Layout, MemoryFormat => MemoryFormat, &'a Generator => Generator,
}

impl<'a, T: Into<Arg<'a>>> From<Option<T>> for Arg<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

/// The items of an [`Arg::List`] of tensors.
pub(crate) fn tensor_list(tensors: &[impl Borrow<Tensor>]) -> SmallVec<[Arg<'_>; 8]> {
    tensors
        .iter()
        .map(|tensor| Arg::Tensor(tensor.borrow()))
        .collect()
}

/// A result of [`call`](crate::call).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// An optional result that is absent.
    None,
    /// A number.
    Scalar(Scalar),
    /// A tensor.
    Tensor(Tensor),
    /// A string.
    Str(String),
    /// A list.
    List(Vec<Value>),
    /// A dtype.
    DType(DType),
    /// A device.
    Device(Device),
    /// A generator.
    Generator(Generator),
    /// A tuple. Only a [`Program`](crate::Program) takes and gives one.
    Tuple(Vec<Value>),
    /// Keys and their values, in order. Only a [`Program`](crate::Program) takes and gives one.
    Dict(Vec<(Value, Value)>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),+ $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

value_from! {
    Scalar => Scalar, bool => Scalar, i32 => Scalar, i64 => Scalar, f64 => Scalar, Tensor => Tensor,
    &str => Str,
}

impl From<&Tensor> for Value {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl Value {
    /// The value under a string `key`, if it is a dict that has one.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(pairs) = self else { return None };
        let found = pairs.iter().find(|pair| pair.0.as_str() == Some(key));
        found.map(|pair| &pair.1)
    }

    /// It as an argument. A list, tuple or dict gives none.
    #[inline]
    pub(crate) fn as_arg(&self) -> Arg<'_> {
        match self {
            Self::Tensor(tensor) => Arg::Tensor(tensor),
            Self::Scalar(number) => Arg::Scalar(*number),
            Self::Str(text) => Arg::Str(text),
            Self::DType(dtype) => Arg::DType(*dtype),
            Self::Device(device) => Arg::Device(*device),
            Self::Generator(generator) => Arg::Generator(generator),
            Self::None | Self::List(_) | Self::Tuple(_) | Self::Dict(_) => Arg::None,
        }
    }

    /// The tensor, if it is one.
    #[inline]
    pub fn into_tensor(self) -> Option<Tensor> {
        if let Self::Tensor(tensor) = self {
            Some(tensor)
        } else {
            None
        }
    }

    /// The items, if it is a list.
    pub fn into_list(self) -> Option<Vec<Self>> {
        if let Self::List(items) = self {
            Some(items)
        } else {
            None
        }
    }

    /// The number, if it is one.
    pub fn as_scalar(&self) -> Option<Scalar> {
        if let Self::Scalar(scalar) = self {
            Some(*scalar)
        } else {
            None
        }
    }

    /// The string, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self {
            Some(text)
        } else {
            None
        }
    }
}

/// An enum with libtorch's numbers and PyTorch's names.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident, $what:literal: $($variant:ident = $code:literal $text:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("PyTorch's `torch.", $text, "`.")] $variant = $code),+
        }

        impl TryFrom<i64> for $name {
            type Error = TensorError;

            fn try_from(code: i64) -> Result<Self> {
                match code {
                    $($code => Ok(Self::$variant),)+
                    _ => fail!(InvalidArgument, "there is no {} {code}", $what),
                }
            }
        }

        impl FromStr for $name {
            type Err = TensorError;

            fn from_str(text: &str) -> Result<Self> {
                match text.strip_prefix("torch.").unwrap_or(text) {
                    $($text => Ok(Self::$variant),)+
                    _ => fail!(InvalidArgument, "there is no {} {text:?}; use one of {}", $what, [$($text),+].join(", ")),
                }
            }
        }
    };
}

named! {
    /// How libtorch stores a tensor.
    Layout, "layout": Strided = 0 "strided", SparseCoo = 1 "sparse_coo", SparseCsr = 2 "sparse_csr",
    Mkldnn = 3 "_mkldnn", SparseCsc = 4 "sparse_csc", SparseBsr = 5 "sparse_bsr", SparseBsc = 6 "sparse_bsc"
}

named! {
    /// The order of a new tensor's elements in memory.
    MemoryFormat, "memory format": Contiguous = 0 "contiguous_format", Preserve = 1 "preserve_format",
    ChannelsLast = 2 "channels_last", ChannelsLast3d = 3 "channels_last_3d"
}
