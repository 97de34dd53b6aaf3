//! What the files of models and weights have in common: opening one, runs of bytes, zip archives
//! of them, and tensors that are views on them.

mod block;
mod region;
mod source;
mod view;
mod zip;

pub(crate) use self::block::Block;
pub(crate) use self::region::{Region, failure_to_read};
pub(crate) use self::source::{Kind, Source, at, io_error, zeroed};
pub(crate) use self::view::View;
pub(crate) use self::zip::Zip;
use crate::error::shortened;
use crate::{ErrorKind, TensorError};

/// How deep the lists, tuples and dicts of a checkpoint, or of a program's inputs and outputs, may
/// be nested.
#[doc(hidden)]
pub const MAX_NESTING: usize = 32;

pub(crate) fn corrupt(cause: impl std::fmt::Display) -> TensorError {
    let cause = shortened(&cause.to_string());
    TensorError::new(
        ErrorKind::Format,
        format_args!("the file is truncated or corrupt: {cause}"),
    )
}
