//! Keeps libtorch safe from what the host's process does: its locale, its forks and its exit.

mod callback;
pub(crate) mod gate;
mod locale;
pub(crate) mod lock;

pub(crate) use callback::catching;
pub(crate) use locale::CLocale;
