//! A lock that can be taken and released by separate calls, as a fork's handlers need. Only short
//! look-ups run under it.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;

#[repr(align(128))]
pub(super) struct Spin<T> {
    is_locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the thread that holds the lock reaches the value.
unsafe impl<T: Send> Sync for Spin<T> {}

impl<T> Spin<T> {
    pub const fn new(value: T) -> Self {
        Self {
            is_locked: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    pub fn lock(&self) {
        while self.is_locked.swap(true, Acquire) {
            thread::yield_now();
        }
    }

    /// # Safety
    /// This thread must hold the lock.
    pub unsafe fn unlock(&self) {
        self.is_locked.store(false, Release);
    }

    /// `change` must not panic, nor run anyone else's code.
    pub fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        self.lock();
        // SAFETY: this thread holds the lock.
        unsafe {
            let result = change(&mut *self.value.get());
            self.unlock();
            result
        }
    }
}
