//! Random number generators of one's own, and the state of the process's.

use std::sync::Arc;

use crate::backend::Object;
use crate::call::Site;
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{Device, Result, Tensor, Value};

/// A seeded stream of random numbers, apart from the process's own. `clone` gives a second handle
/// on the same stream. It draws the numbers that a `torch.Generator` with its seed draws.
#[derive(Clone, Debug)]
pub struct Generator(Arc<Object>);

impl Generator {
    /// A generator for tensors on `device`.
    pub fn new(seed: u64, device: Device) -> Result<Self> {
        static SITE: Site = Site::new("generator_new", "tensorx::new_generator");
        match SITE.call([device.into(), seed.cast_signed().into()])? {
            Value::Generator(generator) => Ok(generator),
            _ => fail!(Internal, "libtorch gave no generator"),
        }
    }

    /// Starts the stream again from `seed`.
    pub fn manual_seed(&self, seed: u64) -> Result<()> {
        static SITE: Site = Site::new("generator_manual_seed", "tensorx::seed_generator");
        SITE.call([self.into(), seed.cast_signed().into()])
    }

    /// The place that the stream has reached, as bytes for [`set_state`](Self::set_state).
    pub fn state(&self) -> Result<Tensor> {
        static SITE: Site = Site::new("generator_state", "tensorx::generator_state");
        SITE.call([self.into()])
    }

    /// Goes on from a place that [`state`](Self::state) gave.
    pub fn set_state(&self, state: &Tensor) -> Result<()> {
        static SITE: Site = Site::new("generator_set_state", "tensorx::set_generator_state");
        // Copy the state to align it: libtorch reads it as a struct, and bytes from a mapped file
        // may have any address.
        let aligned = || state.detach()?.to_device(Device::CPU)?.copy();
        let state = aligned().map_err(|error| error.within("generator_set_state"))?;
        SITE.call([self.into(), (&state).into()])
    }

    /// The process's own generator for `device`.
    fn default_for(device: Device) -> Result<Self> {
        static SITE: Site = Site::new("", "tensorx::default_generator");
        match SITE.call([device.for_libtorch()?.into()])? {
            Value::Generator(generator) => Ok(generator),
            _ => fail!(Internal, "libtorch gave no generator"),
        }
    }

    pub(crate) fn new_from(object: Object) -> Self {
        Self(Arc::new(object))
    }

    pub(crate) fn object(&self) -> &Object {
        &self.0
    }
}

/// The state of the default random number generator for `device`, as a tensor of bytes.
pub fn get_rng_state(device: Device) -> Result<Tensor> {
    let state = Generator::default_for(device).and_then(|generator| generator.state());
    state.map_err(|error| error.within("get_rng_state"))
}

/// Restores the default random number generator for `device` to a state from [`get_rng_state`].
pub fn set_rng_state(state: &Tensor, device: Device) -> Result<()> {
    let outcome = Generator::default_for(device).and_then(|generator| generator.set_state(state));
    outcome.map_err(|error| error.within("set_rng_state"))
}
