//! The table's entries whose body is `rust`: each is the function of its name here.

#![allow(clippy::too_many_arguments)]

mod activations;
mod autograd;
mod embeddings;
mod layers;
mod losses;
mod masks;
mod numbers;
mod placement;
mod process;
mod resizing;
mod shapes;
mod sparse;
mod training;
pub(crate) mod typed;

pub(crate) use self::{
    activations::*, autograd::*, embeddings::*, layers::*, losses::*, masks::*, numbers::*,
    placement::*, process::*, resizing::*, shapes::*, sparse::*, training::*,
};

/// Calls the operator or builtin with this full name. Its error names no operation: the public
/// function that was called adds its own name.
macro_rules! op {
    ($name:literal $(, $arg:expr)* $(,)?) => {{
        static SITE: $crate::call::Site = $crate::call::Site::new("", $name);
        SITE.call([$($arg.into()),*])
    }};
}
pub(crate) use op;
