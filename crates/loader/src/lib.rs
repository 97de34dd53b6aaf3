//! Finds and opens libtorch, and the backend for it. The core and `tensorx-backend` share it, so
//! that both find the same files. A failure is a message for the user. It is not a promise to users.

mod backend;
pub mod conformance;
mod library;
mod libtorch;
mod places;
mod trail;

pub use backend::{find_backend, open_backend, release_backend_name};
pub use library::reason;
pub use libtorch::{Libtorch, OLDEST, Version};
pub use places::{Hints, absolute, fallback_backend_folder, own_file};
pub use trail::{Place, Search};
