//! Operators whose kernels are the caller's.
//!
//! A definition is checked and kept here, with no libtorch. `dispatcher` offers it to libtorch and
//! `xla` to JAX; both get its results' shapes from `outline`, and run it through [`Defined::run`].

mod definition;
mod dispatcher;
mod outline;
mod registry;
mod run;
mod schema;
mod signature;
mod xla;

pub use definition::{KernelOrder, OperatorDefinition};
pub(crate) use dispatcher::offer_to_libtorch;
pub use outline::{ShapeArg, defined_operator_results};
use registry::Defined;
pub use registry::{describe_defined_operator, keep_library_loaded};
pub use run::{KernelArgs, kernel_stream};
pub use xla::xla_handler;
