//! Closures that see a tensor's gradient during a backward pass.

use std::panic::AssertUnwindSafe;

use super::callback::with_callback;
use super::custom::checked_hook;
use crate::backend::Object;
use crate::call::Site;
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::usage::Registered;
use crate::{Arg, Result, Tensor};

/// The handle that [`Tensor::register_hook`] and
/// [`register_memory_hook`](crate::register_memory_hook) return. Dropping it leaves the hook in
/// place.
#[derive(Debug)]
pub struct Hook(Hooked);

#[derive(Debug)]
enum Hooked {
    Gradient(Object),
    Memory(AssertUnwindSafe<Registered>),
}

impl Hook {
    pub(crate) fn on_memory(registered: Registered) -> Self {
        Self(Hooked::Memory(AssertUnwindSafe(registered)))
    }

    /// Removes the hook, and drops its closure. A second call does nothing.
    pub fn remove(&self) -> Result<()> {
        static SITE: Site = Site::new("hook_remove", "tensorx::remove_hook");
        match &self.0 {
            Hooked::Gradient(object) => SITE.call([Arg::object(object)]),
            Hooked::Memory(registered) => {
                registered.remove();
                Ok(())
            }
        }
    }
}

impl Tensor {
    /// Runs `hook` on the tensor's gradient whenever a backward pass has computed it. The hook must
    /// not write to the gradient, but may give another to use in its place.
    ///
    /// Hooks run in the order of their registration, on any thread, and their errors come out of
    /// the backward pass. One that holds its own tensor keeps it alive until it is removed.
    pub fn register_hook(
        &self,
        hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
    ) -> Result<Hook> {
        static SITE: Site = Site::new("register_hook", "tensorx::add_hook");
        let fitting = move |grad: &Tensor| {
            let writes_before = grad.write_count()?;
            let replacement = hook(grad)?;
            if grad.write_count()? != writes_before {
                fail!(
                    InvalidArgument,
                    "a hook wrote to its gradient, which other tensors may share; give a new tensor in its place"
                );
            }
            if let Some(replacement) = &replacement {
                check_fits(replacement, grad)?;
            }
            Ok(replacement)
        };
        with_callback(checked_hook(fitting), |callback| {
            Ok(Hook(Hooked::Gradient(SITE.call([self.into(), callback])?)))
        })
    }
}

fn check_fits(replacement: &Tensor, grad: &Tensor) -> Result<()> {
    if (replacement.shape(), replacement.dtype()) != (grad.shape(), grad.dtype())
        || replacement.device().for_libtorch()? != grad.device().for_libtorch()?
    {
        let told = |t: &Tensor| format!("{} {:?} on {}", t.dtype(), t.shape(), t.device());
        fail!(
            InvalidArgument,
            "a hook gave {} for a gradient that is {}",
            told(replacement),
            told(grad)
        );
    }
    Ok(())
}
