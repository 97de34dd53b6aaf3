//! A mutex that is held across calls into libtorch.
//!
//! A fork stops other threads between two calls, so the child would inherit such a mutex locked. Its
//! holder therefore counts as inside libtorch, and the fork waits until it lets go.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::gate::{self, Inside};
use crate::Result;
use crate::warning::Postponement;

pub(crate) struct Held<'a, T> {
    /// Declared first, so that the mutex is unlocked before the thread leaves the gate, and before
    /// any warning reaches the handler.
    guard: MutexGuard<'a, T>,
    _inside: Inside,
    _warnings: Postponement,
}

/// Locks `mutex`. In a child that was forked while another thread was still inside the gate, it
/// fails instead, since the mutex may never be unlocked.
pub(crate) fn hold<T>(mutex: &Mutex<T>) -> Result<Held<'_, T>> {
    let inside = gate::enter()?;
    Ok(Held {
        guard: mutex.lock().unwrap_or_else(PoisonError::into_inner),
        _inside: inside,
        _warnings: Postponement::begin(),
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::warning::{set_warning_handler, warn};

    #[test]
    fn a_warning_reaches_the_handler_once_every_lock_is_free() -> Result<()> {
        static LOCKS: [Mutex<()>; 2] = [const { Mutex::new(()) }; 2];
        static WERE_FREE: Mutex<Vec<bool>> = Mutex::new(Vec::new());
        set_warning_handler(Some(Arc::new(|text| {
            if text == "under two locks" {
                let are_free = LOCKS.iter().all(|lock| lock.try_lock().is_ok());
                WERE_FREE.lock().unwrap().push(are_free);
            }
        })));
        {
            let (_outer, inner) = (hold(&LOCKS[0])?, hold(&LOCKS[1])?);
            warn("under two locks");
            drop(inner);
        }
        assert_eq!(*WERE_FREE.lock().unwrap(), [true]);
        Ok(())
    }
}
