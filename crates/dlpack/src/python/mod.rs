//! The pieces of Python's DLPack protocol, for a library with its own tensor class.
//!
//! An extension that only takes and returns tensors needs none of them: see
//! [`PyTensor`](crate::PyTensor) and [`IntoDLPack`](crate::IntoDLPack).

mod call;
pub(crate) mod capsule;
mod errors;
mod export;
mod guarded;
mod host_copy;
pub(crate) mod into_dlpack;
mod keeper;
mod producer;
mod receive;
mod stream;
pub(crate) mod tensor;
mod torch;

pub use call::device_of;
pub use capsule::{DLPACK_EXCHANGE_API_CAPSULE_NAME, Received, into_capsule, take_capsule};
#[doc(hidden)]
pub use errors::{copy_required, preserving_error};
#[doc(hidden)]
pub use guarded::Guarded;
#[doc(hidden)]
pub use producer::exchange_table;
#[doc(hidden)]
pub use receive::receive_knowing;
pub use receive::{Request, receive, receive_with};
