//! libtorch reads the numbers in its schemas with `strtod`, which follows the locale.

use std::ptr;

/// Puts this thread, and no other, in the "C" locale until it is dropped.
pub(crate) struct CLocale {
    ours: libc::locale_t,
    before: libc::locale_t,
}

impl CLocale {
    pub fn new() -> Self {
        // SAFETY: the name is a C string. "C" is built in, so there is always such a locale.
        unsafe {
            let ours = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut());
            let before = libc::uselocale(ours);
            Self { ours, before }
        }
    }
}

impl Drop for CLocale {
    fn drop(&mut self) {
        // SAFETY: both come from `new` on this thread, and ours is out of use when it is freed.
        unsafe {
            libc::uselocale(self.before);
            libc::freelocale(self.ours);
        }
    }
}
