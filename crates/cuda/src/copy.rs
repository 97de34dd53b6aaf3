//! Copies from a device to the host.
//!
//! Whether the driver's own copy blocks depends on the kind of host memory, so this always waits.

use std::ffi::c_void;

use crate::driver::call;
use crate::{Device, Result, Stream};

impl Device {
    /// Copies `bytes` bytes to the host after the work queued on `stream`, and waits for it.
    ///
    /// # Safety
    ///
    /// `to` must be writable host memory and `from` this device's memory, both that long, and
    /// nothing else may write either or read `to` meanwhile.
    pub unsafe fn copy_to_host(
        self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let (from, stream) = (from.expose_provenance(), stream.as_raw());
        // SAFETY: the caller vouches for the memory until we return, and a `Stream` is live.
        self.in_context(|driver| unsafe {
            call!(driver, cuMemcpyDtoHAsync_v2(to, from, bytes, stream))?;
            call!(driver, cuStreamSynchronize(stream))
        })
    }
}
