//! Opens a shared library, and says why one does not open.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL};

/// Opens the library at `path`, or the one that the system loader finds for a bare name.
pub(crate) fn open(path: &Path, flags: i32) -> Result<Library, String> {
    if path.is_absolute() {
        check_whole(path)?;
    }
    // SAFETY: the library that the user, the install or the system names is trusted to be it.
    unsafe { Library::open(Some(path), RTLD_LOCAL | flags) }.map_err(|error| reason(&error))
}

/// Refuses a truncated library. The system loader maps a file without checking its length, and the
/// process would end with SIGBUS. A linker puts the table of sections last, so the file is whole if
/// that table is.
pub(crate) fn check_whole(path: &Path) -> Result<(), String> {
    let lengths = || {
        let (mut file, mut header) = (File::open(path).ok()?, [0; 64]);
        file.read_exact(&mut header).ok()?;
        header.starts_with(b"\x7fELF\x02\x01").then_some(())?;
        let half = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let start = u64::from_le_bytes(*header[0x28..].first_chunk()?);
        let end = start.saturating_add(half(0x3a) * half(0x3c));
        Some((file.metadata().ok()?.len(), end))
    };
    match lengths() {
        Some((length, end)) if length < end => Err(format!(
            "{} is cut short: it has {length} bytes of at least {end}; install it again",
            path.display()
        )),
        _ => Ok(()),
    }
}

/// The loader's own words.
pub fn reason(error: &libloading::Error) -> String {
    error.source().unwrap_or(error).to_string()
}
