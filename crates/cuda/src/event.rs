//! Events: points in a stream that the host or another stream can wait for.

use std::ptr;
use std::sync::atomic::Ordering;

use crate::driver::{Driver, call};
use crate::{Device, Error, Result, Stream, ffi};

/// The work that was queued on a stream when [`Device::record`] was called.
///
/// It may outlive that stream. Dropping it never blocks, and is harmless in a forked child and
/// during process exit.
#[derive(Debug)]
pub struct Event {
    handle: ffi::CUevent,
    device: Device,
}

// SAFETY: the driver's functions are thread-safe, and each call brings its own context.
unsafe impl Send for Event {}
// SAFETY: as above; an event is recorded once, before it can be shared.
unsafe impl Sync for Event {}

impl Device {
    /// Captures the work now queued on `stream`, which must be of this device's primary context.
    pub fn record(self, stream: Stream) -> Result<Event> {
        self.in_context(|driver| {
            let event = self.new_event(driver)?;
            // SAFETY: the event is new, and a `Stream` is live.
            unsafe { call!(driver, cuEventRecord(event.handle, stream.as_raw())) }?;
            Ok(event)
        })
    }

    /// Captures the work now queued on every stream of this device's primary context. `None` if
    /// the driver is older than CUDA 12.5, which leaves [`synchronize`](Self::synchronize).
    ///
    /// Both fail while a stream of the context captures a graph, and spoil that capture.
    pub fn record_all(self) -> Result<Option<Event>> {
        self.in_context(|driver| {
            let Some(functions) = &driver.context_events else {
                return Ok(None);
            };
            let context = self.slot()?.1.context.load(Ordering::Acquire);
            let event = self.new_event(driver)?;
            // SAFETY: the event is new, and the context is retained for good.
            let status = unsafe { (functions.cuCtxRecordEvent)(context, event.handle) };
            driver.check("cuCtxRecordEvent", status)?;
            Ok(Some(event))
        })
    }

    /// This device's context must be current.
    pub(crate) fn new_event(self, driver: &Driver) -> Result<Event> {
        // A thread that waits for it sleeps rather than spins.
        let flags = ffi::EVENT_DISABLE_TIMING | ffi::EVENT_BLOCKING_SYNC;
        let mut handle = ptr::null_mut();
        // SAFETY: the output is a local.
        unsafe { call!(driver, cuEventCreate(&mut handle, flags)) }?;
        Ok(Event {
            handle,
            device: self,
        })
    }

    /// Makes future work on `waiter` wait for `event`, without blocking the host. The event may be
    /// another device's.
    pub fn wait_for(self, waiter: Stream, event: &Event) -> Result<()> {
        // SAFETY: an `Event` and a `Stream` are live.
        self.in_context(|driver| unsafe {
            call!(driver, cuStreamWaitEvent(waiter.as_raw(), event.handle, 0))
        })
    }
}

impl Event {
    /// Whether its work has finished. True once the driver has shut down, as nothing runs then.
    pub fn is_complete(&self) -> Result<bool> {
        let outcome = self.device.in_context(|driver| {
            // SAFETY: an `Event` is live.
            match unsafe { (driver.functions.cuEventQuery)(self.handle) } {
                ffi::ERROR_NOT_READY => Ok(false),
                status => driver.check("cuEventQuery", status).map(|()| true),
            }
        });
        if outcome == Err(Error::ShutDown) {
            Ok(true)
        } else {
            outcome
        }
    }

    /// Blocks until [`is_complete`](Self::is_complete) would be true.
    pub fn synchronize(&self) -> Result<()> {
        let outcome = self.device.in_context(|driver| {
            // SAFETY: an `Event` is live.
            unsafe { call!(driver, cuEventSynchronize(self.handle)) }
        });
        if outcome == Err(Error::ShutDown) {
            Ok(())
        } else {
            outcome
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // A failure means that the driver or the context is gone, and the event with it.
        let _ = self.device.in_context(|driver| {
            // SAFETY: this is the handle's last use.
            unsafe { call!(driver, cuEventDestroy_v2(self.handle)) }
        });
    }
}
