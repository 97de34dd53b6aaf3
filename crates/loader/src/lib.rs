//! Finds and opens libtorch, and the backend for it. The core and `tensorx-backend` share it, so
//! that both find the same files. Each error is a message for the user. The crate is private to
//! tensorx, and may change in any release.

mod backend;
pub mod conformance;
mod cuda;
mod library;
mod libtorch;
mod places;
mod trail;

pub use backend::{BACKEND_COMMAND, find_backend, open_backend, release_backend_name};
pub use library::reason;
pub use libtorch::{Libtorch, OLDEST, Version};
pub use places::{Hints, RECORD, absolute, fallback_backend_folder, own_file};
pub use trail::{Place, Search};
