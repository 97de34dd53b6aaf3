//! `libtensorx.so`: checks C's pointers, converts, and calls the core. It has no rule of its own.
//!
//! cbindgen writes the header from this crate, so types have their C names and doc comments speak
//! to C programmers. Every function's safety contract is the conventions at the top of that header
//! (see `cbindgen.toml`), and is not repeated.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

pub mod status;
pub mod types;

mod handle;
mod scalar;

mod copies;
mod exchange;

mod call;
mod custom_function;
mod generator;
mod index;
mod lists;
pub mod nested;
mod process;
pub mod usage;
pub mod value;

pub mod cuda;
pub mod doctor;

pub mod kernel;
mod tracing;

mod torch_impl;

pub mod program;
pub mod safetensors;
pub mod weights;

mod autocast;
mod checkpoint;
mod clip;
pub mod grad_scaler;
pub mod hook;
pub mod optimizer;
pub mod ranks;

mod inputs;
mod outputs;

mod generated {
    pub mod operators;
}
