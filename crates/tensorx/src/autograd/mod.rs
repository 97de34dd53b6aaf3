//! The parts of autograd that are not operators.

mod callback;
mod checkpoint;
mod custom;
mod escape;
mod hook;

use std::marker::PhantomData;

pub(crate) use callback::release_error;
pub use checkpoint::checkpoint;
pub use custom::Backward;
pub use hook::Hook;

use crate::backend::Object;
use crate::call::Site;
use crate::{Result, Tensor};

/// Turns recording on or off on this thread, and tells whether it was on.
#[inline]
pub(crate) fn swap_grad_enabled(flag: bool) -> Result<bool> {
    let was_enabled = crate::composed::is_grad_enabled()?;
    crate::composed::set_grad_enabled(flag)?;
    Ok(was_enabled)
}

/// Turns the recording of operators off on this thread until it is dropped.
#[must_use = "recording comes back when this is dropped"]
#[derive(Debug)]
pub struct NoGrad {
    was_enabled: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl NoGrad {
    /// Turns recording off.
    pub fn new() -> Result<Self> {
        Ok(Self {
            was_enabled: swap_grad_enabled(false).map_err(|error| error.within("no_grad"))?,
            on_this_thread: PhantomData,
        })
    }
}

impl Drop for NoGrad {
    fn drop(&mut self) {
        // The backend is loaded, so this cannot fail.
        let _ = crate::set_grad_enabled(self.was_enabled);
    }
}

/// Keeps alive the graph node that adds to a leaf's gradient. libtorch otherwise makes a new one
/// for each graph, bound to the CUDA stream that is current then.
#[derive(Debug)]
pub struct GradAccumulatorHandle {
    _node: Object,
}

impl Tensor {
    /// The accumulator of a leaf that requires a gradient.
    pub fn grad_accumulator(&self) -> Result<GradAccumulatorHandle> {
        static SITE: Site = Site::new("grad_accumulator", "tensorx::grad_accumulator");
        Ok(GradAccumulatorHandle {
            _node: SITE.call([self.into()])?,
        })
    }
}
