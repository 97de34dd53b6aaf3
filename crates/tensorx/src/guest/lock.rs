//! A mutex that is held across calls into libtorch.
//!
//! A fork stops other threads between two calls, so the child would inherit such a mutex locked. Its
//! holder therefore counts as inside libtorch, and the fork waits until it lets go.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::gate::{self, Inside};
use crate::Result;

pub(crate) struct Held<'a, T> {
    /// Declared first, so that the mutex is unlocked before the thread leaves the gate.
    guard: MutexGuard<'a, T>,
    _inside: Inside,
}

/// Locks `mutex`. In a child that was forked while another thread was still inside the gate, it
/// fails instead, since the mutex may never be unlocked.
pub(crate) fn hold<T>(mutex: &Mutex<T>) -> Result<Held<'_, T>> {
    let inside = gate::enter()?;
    Ok(Held {
        guard: mutex.lock().unwrap_or_else(PoisonError::into_inner),
        _inside: inside,
    })
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Held<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
