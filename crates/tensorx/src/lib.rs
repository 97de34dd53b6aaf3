//! Tensors that any runtime can share, with libtorch's operators and autograd.
//!
//! Allocating on the host, wrapping, describing, copying and DLPack exchange need nothing else.
//! The first operator finds and loads libtorch; see [`set_libtorch_dir`] for where it looks.
//!
//! ```
//! use tensorx::{Device, Tensor};
//!
//! let x = Tensor::from_f32(&[1.0, -2.0, 3.0, -4.0], &[2, 2], Device::CPU)?;
//! let y = x.matmul(&x)?.add_scalar(1)?.relu()?;
//! assert_eq!(y.to_f32_vec()?, [0.0, 7.0, 0.0, 11.0]);
//! # Ok::<(), tensorx::TensorError>(())
//! ```
//!
//! # Soundness
//!
//! Handles share memory, so elements are read and written by value, as in a `Cell`. Writing an
//! element while another thread reads or writes it is a data race that the compiler cannot see.
//! It is the caller's to avoid, and the one exception to this crate's soundness.

mod autocast;
mod autograd;
mod backend;
mod call;
mod composed;
mod container;
mod cuda;
mod doctor;
mod error;
mod exchange;
mod generator;
mod guest;
mod host;
mod index;
mod kernel;
mod memory;
mod options;
mod program;
#[cfg(feature = "pyo3")]
pub mod python;
mod rnn;
mod safetensors;
mod scalar;
mod tensor;
mod train;
mod usage;
mod warning;
mod weights;

mod generated {
    pub mod operators;
}

pub use self::safetensors::*;
pub use autocast::{Autocast, autocast_dtype, set_autocast};
pub use autograd::{Backward, GradAccumulatorHandle, Hook, NoGrad, checkpoint};
pub use backend::{set_backend_dir, set_libtorch_dir};
pub use call::{Arg, Layout, MemoryFormat, Operator, Value, call, load_library, operator_names};
pub use container::MAX_NESTING;
pub use cuda::*;
pub use doctor::*;
pub use error::{ErrorKind, Result, TensorError};
pub use exchange::{CopyMode, ExportOptions, RawTensor};
pub use generated::operators::*;
pub use generator::{Generator, get_rng_state, set_rng_state};
pub use index::Subscript;
pub use kernel::{
    KernelArgs, KernelOrder, OperatorDefinition, ShapeArg, defined_operator_results,
    describe_defined_operator, keep_library_loaded, kernel_stream, xla_handler,
};
pub use options::{TensorOptions, reduction};
pub use program::*;
pub use rnn::RnnParams;
pub use scalar::Scalar;
pub use tensor::{Tensor, live_tensor_count};
pub use tensorx_dlpack::{self as dlpack, DLDataType as DType, DLDevice as Device, Element};
pub use train::*;
pub use usage::{Pressure, live_bytes, register_memory_hook};
pub use warning::{WarningHandler, set_warning_handler};
pub use weights::{Weights, load_weights};
