//! CUDA graph captures. Many of the driver's calls would make a capture that is under way fail.

use std::ffi::c_int;
use std::marker::PhantomData;

use crate::driver::Driver;
use crate::{Device, Result, Stream, ffi};

/// While it lives, this thread may wait for events and free memory during a capture. In the
/// driver's default mode either would make the capture fail, even if it is another thread's.
pub struct RelaxedCapture {
    driver: &'static Driver,
    /// The mode to go back to, if it was changed.
    before: Option<c_int>,
    _of_this_thread: PhantomData<*const ()>,
}

impl RelaxedCapture {
    /// Puts the calling thread in the relaxed mode.
    pub fn new() -> Result<Self> {
        Driver::get().map(Self::of)
    }

    pub(crate) fn of(driver: &'static Driver) -> Self {
        let mut mode = ffi::STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the argument is a local.
        let status = unsafe { (driver.functions.cuThreadExchangeStreamCaptureMode)(&mut mode) };
        Self {
            driver,
            before: (status == ffi::SUCCESS).then_some(mode),
            _of_this_thread: PhantomData,
        }
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.before {
            // SAFETY: the argument is a field. A failure means that the driver is gone.
            unsafe { (self.driver.functions.cuThreadExchangeStreamCaptureMode)(mode) };
        }
    }
}

impl Device {
    /// Whether one of `streams` is in a capture, spoiled or not. The legacy stream stands for every
    /// blocking one, since it cannot be used while one of those captures. Asking disturbs nothing.
    pub fn is_capturing(self, streams: impl IntoIterator<Item = Stream>) -> Result<bool> {
        self.in_context(|driver| {
            for stream in streams {
                let mut state = ffi::STREAM_CAPTURE_STATUS_NONE;
                // SAFETY: a `Stream` is live, and the output is a local.
                match unsafe { (driver.functions.cuStreamIsCapturing)(stream.as_raw(), &mut state) }
                {
                    ffi::ERROR_STREAM_CAPTURE_IMPLICIT => return Ok(true),
                    status => driver.check("cuStreamIsCapturing", status)?,
                }
                if state != ffi::STREAM_CAPTURE_STATUS_NONE {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}
