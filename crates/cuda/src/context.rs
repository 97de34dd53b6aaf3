//! Makes a device's primary context current for a while.

use std::ptr;
use std::sync::atomic::Ordering;

use crate::driver::{Driver, call};
use crate::{Device, RelaxedCapture, Result};

impl Device {
    /// Runs `work` in this device's primary context, then restores the thread's own. It runs in
    /// the relaxed mode, since no graph depends on a call of this crate's being replayed.
    pub(crate) fn in_context<T>(self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        let (driver, slot) = self.slot()?;
        let _relaxed = RelaxedCapture::of(driver);
        let mut context = slot.context.load(Ordering::Acquire);
        if context.is_null() {
            // Never released: the last release destroys the context and all memory in it, and
            // making it again is slow. So threads that race here merely retain it twice.
            // SAFETY: the output is a local.
            unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut context, slot.handle)) }?;
            slot.context.store(context, Ordering::Release);
        }
        // SAFETY: the context is retained for good.
        unsafe { call!(driver, cuCtxPushCurrent_v2(context)) }?;
        let _pushed = Pushed(driver);
        work(driver)
    }

    /// Fails with [`Broken`](crate::Error::Broken) if a kernel has ended the device's primary
    /// context. It waits for nothing, creates no context and disturbs no graph capture.
    pub fn check_health(self) -> Result<()> {
        let (driver, slot) = self.slot()?;
        let (mut flags, mut is_active) = (0, 0);
        // SAFETY: the outputs are locals.
        unsafe {
            call!(
                driver,
                cuDevicePrimaryCtxGetState(slot.handle, &mut flags, &mut is_active)
            )
        }?;
        if is_active != 0 {
            self.in_context(|driver| self.new_event(driver))?
                .is_complete()?;
        }
        Ok(())
    }
}

struct Pushed<'a>(&'a Driver);

impl Drop for Pushed<'_> {
    fn drop(&mut self) {
        let mut context = ptr::null_mut();
        // SAFETY: the output is a local. A failure means that the driver or the context is gone,
        // which leaves nothing to restore.
        unsafe { (self.0.functions.cuCtxPopCurrent_v2)(&mut context) };
    }
}
