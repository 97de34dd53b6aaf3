//! The crate's one error type.

use std::error::Error;
use std::fmt::{self, Debug, Display, Formatter};

use tensorx_backend_abi::Fault;

/// A result with a [`TensorError`].
pub type Result<T, E = TensorError> = std::result::Result<T, E>;

/// What went wrong, for a program to act on. The numbers are the C status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ErrorKind {
    /// An argument's value, shape or count does not suit.
    InvalidArgument = 1,
    /// A dimension, position or device index is out of range.
    Index = 2,
    /// An element type, or the type of an argument, does not suit.
    DType = 3,
    /// It would write to read-only memory.
    ReadOnly = 4,
    /// Valid, but not possible for this tensor, device or libtorch.
    Unsupported = 5,
    /// Host or device memory ran out.
    OutOfMemory = 6,
    /// libtorch, or the backend for its version, could not be loaded.
    NoBackend = 7,
    /// A device failed, or the tensors are on different ones.
    Device = 8,
    /// A file could not be read or written.
    Io = 9,
    /// A fault in tensorx itself.
    Internal = 10,
    /// A callback failed with an error of its own.
    Callback = 11,
    /// The caller's buffer is too small.
    Capacity = 12,
    /// A DLPack tensor is malformed, or a tensor cannot be described as one.
    Exchange = 13,
    /// It needs a copy, and the caller ruled one out.
    CopyNeeded = 14,
    /// A file's contents are not what they should be.
    Format = 15,
    /// There is no CUDA driver, or it finds no GPU.
    NoDriver = 16,
    /// The CUDA driver is too old.
    OldDriver = 17,
    /// This libtorch was built without CUDA.
    NoCudaBuild = 18,
    /// This libtorch has no kernels for this GPU.
    NoKernel = 19,
}

impl ErrorKind {
    /// The kind with this C status code.
    #[doc(hidden)]
    pub fn from_code(code: i32) -> Option<Self> {
        use ErrorKind::*;
        #[rustfmt::skip]
        let all = [
            InvalidArgument, Index, DType, ReadOnly, Unsupported, OutOfMemory, NoBackend, Device,
            Io, Internal, Callback, Capacity, Exchange, CopyNeeded, Format, NoDriver, OldDriver,
            NoCudaBuild, NoKernel,
        ];
        all.into_iter().find(|kind| *kind as i32 == code)
    }
}

impl From<Fault> for ErrorKind {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Argument => Self::InvalidArgument,
            Fault::Index => Self::Index,
            Fault::DType => Self::DType,
            Fault::ReadOnly => Self::ReadOnly,
            Fault::Unsupported => Self::Unsupported,
            Fault::OutOfMemory => Self::OutOfMemory,
            Fault::Device => Self::Device,
            Fault::Io => Self::Io,
            Fault::Internal => Self::Internal,
            Fault::NoKernel => Self::NoKernel,
        }
    }
}

/// A failure: its kind, and a message that names the operation, the cause and any way out.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct TensorError(Box<Details>);

/// The message and then the kind. This is what `unwrap` prints, and a `main` that returns the error.
impl Debug for TensorError {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self} ({:?})", self.kind())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}{}{cause}", operation, if operation.is_empty() { "" } else { ": " })]
struct Details {
    kind: ErrorKind,
    operation: String,
    cause: String,
    source: Option<Box<dyn Error + Send + Sync>>,
}

impl TensorError {
    /// An error with this kind and cause.
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            operation: String::new(),
            cause: cause.to_string(),
            source: None,
        }))
    }

    /// Wraps a callback's own error, which [`into_source`](Self::into_source) gives back.
    pub fn callback(source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source = source.into();
        let mut error = Self::new(ErrorKind::Callback, &source);
        error.0.source = Some(source);
        error
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The error that [`callback`](Self::callback) wrapped, if it did.
    pub fn into_source(self) -> Option<Box<dyn Error + Send + Sync>> {
        self.0.source
    }

    /// Names the operation that failed, in place of any inner one.
    #[cold]
    #[must_use]
    #[doc(hidden)]
    pub fn within(mut self, operation: &str) -> Self {
        operation.clone_into(&mut self.0.operation);
        self
    }

    /// The message without the operation's name.
    pub(crate) fn cause_text(&self) -> &str {
        &self.0.cause
    }

    /// Says which argument or part the cause is about.
    #[cold]
    pub(crate) fn about(mut self, subject: impl Display) -> Self {
        self.0.cause = format!("{subject}: {}", self.0.cause);
        self
    }
}

/// Returns an error of the given kind, with a formatted cause.
macro_rules! fail {
    ($kind:ident, $($cause:tt)+) => {
        return Err($crate::TensorError::new($crate::ErrorKind::$kind, format_args!($($cause)+)))
    };
}
pub(crate) use fail;

/// Runs `body`, and names the operation in its error.
pub(crate) fn named<T>(operation: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.within(operation))
}

/// Text from a file, cut to a length that suits a message.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(400) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A name from a file, [`shortened`] and in quotes.
pub(crate) fn quoted(name: &str) -> String {
    format!("{:?}", shortened(name))
}

/// For a dtype, device or layout that the caller gave directly.
pub(crate) fn invalid(error: tensorx_dlpack::Error) -> TensorError {
    use tensorx_dlpack::Error::*;
    let kind = match error {
        UnknownTypeCode { .. } | InvalidWidth { .. } | ZeroLanes | UnknownTypeName { .. } => {
            ErrorKind::DType
        }
        _ => ErrorKind::InvalidArgument,
    };
    TensorError::new(kind, error)
}
