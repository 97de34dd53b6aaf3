//! Takes memory from other runtimes and gives it to them, with no copy.

mod export;
mod import;
mod shared;

pub use export::{CopyMode, ExportOptions};
pub use import::RawTensor;
