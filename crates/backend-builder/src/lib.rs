//! Compiles the backend's C++ against PyTorch's headers, and links it with its prebuilt Rust half.
//! It needs no libtorch to link against. `cargo xtask` and `tensorx-backend` both build with it.

mod compiler;
pub mod headers;
mod unit;

pub use compiler::Compiler;
pub use unit::{UNITS, Unit, in_parallel};

/// Below an install's `lib`, the folder with the backend's C++ and [`BRIDGE`].
pub const SOURCE_FOLDER: &str = "tensorx/backend";

/// The backend's Rust half with the glue that `cxx` generates, as one object file.
pub const BRIDGE: &str = "bridge.o";
