//! Random number generators of one's own, and the state of the process's.

use tensorx::{Generator, Result};

use crate::inputs::{borrow, non_null};
use crate::outputs::{Handle, HandleOut};
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_tensor};

/// A seeded stream of random numbers, apart from the process's own.
pub struct tx_generator(Generator);

impl Handle<tx_generator> for Generator {
    fn into_handle(self) -> *mut tx_generator {
        Box::into_raw(Box::new(tx_generator(self)))
    }
}

pub unsafe fn borrow_generator<'a>(generator: *const tx_generator) -> Result<&'a Generator> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { &non_null(generator, "generator")?.as_ref().0 })
}

/// A generator for tensors on `device`. It draws what a `torch.Generator` with this seed draws.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_generator_new(
    seed: u64,
    device: tx_device,
    out: *mut *mut tx_generator,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("generator_new", || unsafe {
        HandleOut::new(out, "out")?.put(Generator::new(seed, device.into())?)
    })
}

/// Releases a generator; NULL is fine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_generator_release(generator: *mut tx_generator) {
    if !generator.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(generator) });
    }
}

/// Starts the stream again from `seed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_generator_manual_seed(
    generator: *mut tx_generator,
    seed: u64,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("generator_manual_seed", || unsafe {
        borrow_generator(generator)?.manual_seed(seed)
    })
}

/// The place that the stream has reached, as a tensor of bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_generator_state(
    generator: *const tx_generator,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("generator_state", || unsafe {
        HandleOut::new(out, "out")?.put(borrow_generator(generator)?.state()?)
    })
}

/// Goes on from a place that `tx_generator_state` gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_generator_set_state(
    generator: *mut tx_generator,
    state: *const tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("generator_set_state", || unsafe {
        borrow_generator(generator)?.set_state(&*borrow(state, "state")?)
    })
}

/// The state of the default random number generator for `device`, as a tensor of bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_get_rng_state(
    device: tx_device,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("get_rng_state", || unsafe {
        HandleOut::new(out, "out")?.put(tensorx::get_rng_state(device.into())?)
    })
}

/// Restores the default random number generator for `device` to a state from `tx_get_rng_state`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_set_rng_state(state: *const tx_tensor, device: tx_device) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("set_rng_state", || unsafe {
        tensorx::set_rng_state(&*borrow(state, "state")?, device.into())
    })
}
