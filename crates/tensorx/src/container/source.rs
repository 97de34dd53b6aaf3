//! Opens a model's file, and says what it is when it is not what its name promises.

use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use memmap2::{MmapOptions, MmapRaw};

use crate::error::fail;
use crate::{Device, ErrorKind, Result, TensorError, usage};

/// A regular file that is not empty.
pub(crate) struct Source {
    pub file: File,
    pub len: u64,
}

/// What a file's first bytes show it to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Zip,
    Pickle,
    Gguf,
    WebPage,
    Json,
    Safetensors,
    Unknown,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        // Without the flag, opening a named pipe waits for a writer.
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)
            .map_err(io_error)?;
        Self::of_file(file)
    }

    /// A file in memory that holds a copy of `bytes`.
    pub fn of_bytes(bytes: &[u8]) -> Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"tensorx".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io_error(io::Error::last_os_error()));
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.write_all_at(bytes, 0).map_err(io_error)?;
        Self::of_file(file)
    }

    fn of_file(file: File) -> Result<Self> {
        let status = file.metadata().map_err(io_error)?;
        if !status.is_file() {
            fail!(Io, "it is not a regular file");
        }
        let source = Self {
            file,
            len: status.len(),
        };
        if source.len == 0 {
            fail!(Format, "the file is empty");
        }
        if source.start()?.starts_with(b"version https://git-lfs") {
            fail!(
                Format,
                "it is a Git LFS pointer, not the file itself; run `git lfs pull`"
            );
        }
        Ok(source)
    }

    /// Some runtimes ignore DLPack's read-only flag. On private pages their writes neither crash the
    /// process nor reach the file. A system that refuses to overcommit gets read-only pages.
    pub fn map(&self) -> Result<MmapRaw> {
        let mut options = MmapOptions::new();
        options.len(self.len as usize).no_reserve_swap();
        // SAFETY: each public function that maps a file states the rule on truncation.
        unsafe { options.map_copy(&self.file) }
            .map(MmapRaw::from)
            .or_else(|_| options.map_raw_read_only(&self.file))
            .map_err(io_error)
    }

    /// `len` bytes from `offset`, which the file must have.
    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = zeroed(len)?;
        self.file
            .read_exact_at(&mut bytes, offset)
            .map_err(io_error)?;
        Ok(bytes)
    }

    fn start(&self) -> Result<Vec<u8>> {
        self.read(0, self.len.min(32) as usize)
    }

    pub fn kind(&self) -> Result<Kind> {
        Ok(match self.start()?.as_slice() {
            // Its length comes first, and can begin like any of the others.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Kind::Safetensors,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Kind::Zip,
            [0x80, 2..=5, next, ..] if *next != 0 => Kind::Pickle,
            [b'G', b'G', b'U', b'F', ..] => Kind::Gguf,
            [b'<', b'!' | b'h' | b'H' | b'?', next, ..] if *next != 0 => Kind::WebPage,
            [b'{', b'"' | b'\n' | b'\r' | b' ', next, ..] if *next != 0 => Kind::Json,
            _ => Kind::Unknown,
        })
    }
}

/// `len` zeros, or an error where `vec!` would abort.
pub(crate) fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !usage::reserve(&mut bytes, len) {
        fail!(OutOfMemory, "cannot allocate {len} bytes of host memory");
    }
    bytes.resize(len, 0);
    Ok(bytes)
}

pub(crate) fn io_error(error: io::Error) -> TensorError {
    let kind = match error.kind() {
        io::ErrorKind::OutOfMemory => {
            usage::ran_out(Device::CPU);
            ErrorKind::OutOfMemory
        }
        _ => ErrorKind::Io,
    };
    TensorError::new(kind, error)
}

/// Says which file an error is about.
pub(crate) fn at(path: &Path, error: TensorError) -> TensorError {
    error.about(path.display())
}
