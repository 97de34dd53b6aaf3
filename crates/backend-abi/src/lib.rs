//! The private interface between the core and a backend.
//!
//! It is not a promise to users: a core loads only a backend with its own [`DIGEST`].
//! Whatever libtorch offers outside its dispatcher (autograd, seeds, devices) is a *builtin*: an
//! operator named `tensorx::…` that [`Table::find`] finds like any other.

mod identity;

use std::ffi::{c_char, c_void};

pub use identity::{DIGEST, builtin_schema, digest};

/// What a [`Value`] holds, and what its two words mean.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// The schema's default.
    Default,
    /// Absent.
    None,
    /// 0 or 1.
    Bool,
    /// An `i64`.
    Int,
    /// A `u64`.
    UInt,
    /// An `f64`'s bits.
    Double,
    /// The bits of the real part, then of the imaginary one.
    Complex,
    /// To the backend, a borrowed `TensorImpl`. From it, a [`Description`].
    Tensor,
    /// UTF-8 bytes and their count.
    Str,
    /// `i64`s and their count. Only to the backend.
    Ints,
    /// To the backend, values and their count. From it only the count: the items follow.
    List,
    /// DLPack's code, then its bits.
    DType,
    /// DLPack's device type, then the index.
    Device,
    /// A boxed `IValue`: borrowed by the backend, or given by it. From the backend, the second
    /// word is 1 for a generator.
    Object,
    /// A borrowed [`Callback`], which the backend retains if it keeps it.
    Callback,
    /// From the backend: a warning's bytes and their count.
    Warning,
    /// From the backend: the error that a [`Callback`] returned, given back.
    Raised,
}

/// A tagged argument or result.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// What the words mean.
    pub tag: Tag,
    /// The first word.
    pub first: u64,
    /// The second word.
    pub second: u64,
}

/// Why a backend call failed.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Anything that libtorch refused and that has no kind below.
    Argument = 1,
    /// A dim or an index out of range.
    Index,
    /// An element type that does not suit.
    DType,
    /// A kernel asked for a writable pointer to read-only memory.
    ReadOnly,
    /// Not possible on this device, layout or libtorch.
    Unsupported,
    /// An allocation failed.
    OutOfMemory,
    /// The accelerator reported an error, or the tensors' devices differ.
    Device,
    /// A file could not be used.
    Io,
    /// A broken assertion.
    Internal,
    /// This libtorch has no kernels for the GPU.
    NoKernel,
}

impl Fault {
    /// The fault with this discriminant; [`Fault::Internal`] if there is none.
    pub fn from_code(code: u8) -> Self {
        use Fault::*;
        [
            Argument,
            Index,
            DType,
            ReadOnly,
            Unsupported,
            OutOfMemory,
            Device,
            Io,
            NoKernel,
        ]
        .into_iter()
        .find(|fault| *fault as u8 == code)
        .unwrap_or(Internal)
    }
}

/// The type of a parameter or result, or of its items if it is a list.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    /// A type with no meaning in C, such as a storage or a TorchScript class.
    Other,
    Tensor,
    Bool,
    Int,
    Float,
    Complex,
    Scalar,
    Str,
    DType,
    Device,
    Layout,
    MemoryFormat,
    Generator,
}

impl Kind {
    /// The kind with this discriminant; [`Kind::Other`] if there is none.
    pub fn from_code(code: i64) -> Self {
        use Kind::*;
        [
            Tensor,
            Bool,
            Int,
            Float,
            Complex,
            Scalar,
            Str,
            DType,
            Device,
            Layout,
            MemoryFormat,
            Generator,
        ]
        .into_iter()
        .find(|kind| *kind as i64 == code)
        .unwrap_or(Other)
    }
}

/// Parameter flag: may be absent.
pub const OPTIONAL: i64 = 1;
/// Parameter flag: a list.
pub const LIST: i64 = 2;
/// Parameter flag: the list's items may be absent.
pub const OPTIONAL_ITEMS: i64 = 4;
/// Parameter flag: one item stands for a whole list, as in `int[2]`.
pub const REPEATS: i64 = 8;
/// Parameter flag: has a default.
pub const HAS_DEFAULT: i64 = 16;
/// Parameter flag: the operator writes to it.
pub const WRITTEN: i64 = 32;

/// Operator flag: each element of the result depends on the same element of each argument only.
pub const POINTWISE: i64 = 1;
/// Operator flag: libtorch tags it as changing a tensor's layout in place.
pub const CHANGES_LAYOUT: i64 = 2;
/// Operator flag: `TENSORX_PLAIN_CALLS` has turned the backend's shortcuts off, and so the core's.
pub const PLAIN: i64 = 4;
/// Operator flag: it may draw random numbers.
pub const RANDOM: i64 = 8;

/// How a tensor's elements relate to the memory at its address.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// They are that memory.
    Strided,
    /// They are its negation or conjugate, or all zero with no memory at all.
    Lazy,
    /// Strides do not describe them: sparse, quantized and the like.
    Opaque,
}

/// Frees what a context stands for.
pub type Release = unsafe extern "C" fn(context: *mut c_void);

/// A strided tensor, as one side tells it to the other.
#[repr(C)]
pub struct Description {
    /// From the backend: a `TensorImpl` reference that the core now owns.
    pub native: *mut c_void,
    /// The first element.
    pub data: *mut c_void,
    /// `rank` extents.
    pub shape: *const i64,
    /// `rank` strides, in elements.
    pub strides: *const i64,
    /// The number of dimensions.
    pub rank: usize,
    /// The number of elements.
    pub numel: i64,
    /// DLPack's type code.
    pub code: u8,
    /// DLPack's width.
    pub bits: u8,
    /// How the elements relate to `data`.
    pub form: Form,
    /// DLPack's device type.
    pub device_type: i32,
    /// The device's index.
    pub device_id: i32,
    /// The storage's deleter. A core knows its own memory by this address.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    /// That deleter's argument.
    pub context: *mut c_void,
    /// From the backend: where the whole storage begins.
    pub storage: *const c_void,
    /// From the backend: its size, or 0 if there is none.
    pub storage_bytes: usize,
}

/// Where a call's results go, in order.
#[repr(C)]
pub struct Sink {
    /// The first argument of both functions.
    pub context: *mut c_void,
    /// Takes one value.
    pub emit: unsafe extern "C" fn(context: *mut c_void, value: *const Value),
    /// Takes the reason of a failure.
    pub fail: unsafe extern "C" fn(context: *mut c_void, fault: Fault, text: *const u8, len: usize),
    /// False if the caller has no use for the results.
    pub wants_results: bool,
}

/// The backward pass of a custom function.
#[repr(C)]
pub struct Callback {
    /// The first argument of `invoke`.
    pub context: *mut c_void,
    /// Takes over `count` described tensors: inputs, outputs, then the outputs' gradients. Calls
    /// `give(gradients, native)` once for each input, with a borrowed `TensorImpl` or null.
    /// Returns null, or an error that comes back as [`Tag::Raised`] or goes to `release_error`.
    pub invoke: unsafe extern "C" fn(
        context: *mut c_void,
        tensors: *const Description,
        count: usize,
        gradients: *mut c_void,
        give: unsafe extern "C" fn(gradients: *mut c_void, native: *mut c_void),
    ) -> *mut c_void,
    /// Adds a reference to `context`.
    pub retain: Release,
    /// Drops a reference to `context`.
    pub release: Release,
    /// Frees an error that nobody will see.
    pub release_error: Release,
}

/// One question to a [`Kernel`], and where its answers go.
#[repr(C)]
pub struct KernelCall {
    /// The values. A tensor is a [`Description`] with no `native`.
    pub args: *const Value,
    /// Their number.
    pub count: usize,
    /// The CUDA stream to queue the work on.
    pub stream: *mut c_void,
    /// The first argument of the functions below.
    pub context: *mut c_void,
    /// Takes the shape and dtype of the next result, and its device unless the type is 0.
    pub result: unsafe extern "C" fn(context: *mut c_void, tensor: *const Description),
    /// Takes two extents that must be equal, and the message for when they are not.
    pub equal:
        unsafe extern "C" fn(context: *mut c_void, a: i64, b: i64, text: *const u8, len: usize),
    /// Says that the kernel has kept the tensor at `index`, whose memory must now never move.
    pub kept: unsafe extern "C" fn(context: *mut c_void, index: usize),
    /// Takes an error, which comes back as [`Tag::Raised`] or goes to `release_error`, and its
    /// message.
    pub fail:
        unsafe extern "C" fn(context: *mut c_void, error: *mut c_void, text: *const u8, len: usize),
}

/// An operator that a user has defined. Its context lives as long as the process.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Kernel {
    /// The first argument of `outline` and `run`.
    pub context: *const c_void,
    /// Checks the arguments, and tells the results. It reads no memory. A negative extent stands for
    /// a symbol of the backend's, and device type 0 for a tensor that is only being traced.
    pub outline: unsafe extern "C" fn(context: *const c_void, call: *const KernelCall),
    /// Runs on the arguments, which the results follow. Takes over each tensor's `context`.
    pub run: unsafe extern "C" fn(context: *const c_void, call: *const KernelCall),
    /// Frees an error that nobody will see.
    pub release_error: Release,
    /// Whether `outline` needs a number in place of each symbol.
    pub needs_numbers: bool,
    /// Whether `run` needs row-major arguments.
    pub row_major: bool,
    /// Whether it needs column-major arguments and results. Results are row-major otherwise.
    pub column_major: bool,
}

/// What a backend exports, from the function named [`ENTRY`].
#[repr(C)]
pub struct Table {
    /// The backend's [`DIGEST`]. It comes first in every table.
    pub digest: u64,
    /// Looks up `namespace::name[.overload]`. Emits nothing if there is no such operator. Else
    /// emits its handle as an object, its schema, its flags, a list with the kind of each result,
    /// and then for each parameter a list of name, type, kind and flags.
    ///
    /// While autograd is off, an *untracked* operator does not tie a view to its base, so a write
    /// through one would not count as a write to the other.
    pub find:
        unsafe extern "C" fn(name: *const u8, len: usize, is_untracked: bool, sink: *const Sink),
    /// Calls the operator that `op` (see [`Table::operator_of`]) points to. Parameters past
    /// `count` take their defaults.
    pub call: unsafe extern "C" fn(
        op: *const c_void,
        args: *const Value,
        count: usize,
        sink: *const Sink,
    ),
    /// The operator inside an object from `find`, valid as long as that object.
    pub operator_of: unsafe extern "C" fn(object: *const c_void) -> *const c_void,
    /// Emits a tensor over `bytes` bytes at `tensor.data`. Always takes over `tensor.context`.
    pub wrap: unsafe extern "C" fn(
        tensor: *const Description,
        bytes: usize,
        read_only: bool,
        sink: *const Sink,
    ),
    /// Whether only the caller's reference leads to the elements of `target`, and a pointwise
    /// operator on it and `other`, which may be null, would give an unrecorded result just like it.
    pub may_overwrite: unsafe extern "C" fn(target: *const c_void, other: *const c_void) -> bool,
    /// Whether a `TensorImpl` requires a gradient.
    pub requires_grad: unsafe extern "C" fn(tensor: *const c_void) -> bool,
    /// Where the first element of a strided `TensorImpl` is now, or null if it has no memory.
    pub data_of: unsafe extern "C" fn(tensor: *const c_void) -> *const c_void,
    /// Whether autograd records on this thread.
    pub is_grad_enabled: extern "C" fn() -> bool,
    /// Sets that.
    pub set_grad_enabled: extern "C" fn(flag: bool),
    /// Whether a result may now have another dtype than usual: under autocast, or because PyTorch
    /// has set a default dtype other than float32.
    pub changes_dtypes: extern "C" fn() -> bool,
    /// Drops a `TensorImpl` reference.
    pub release_tensor: Release,
    /// Frees a boxed `IValue`.
    pub release_object: Release,
    /// Whether a live DLPack struct with this deleter and context is libtorch's own, of a tensor
    /// that is not lazy and needs no gradient.
    pub is_plain_export:
        unsafe extern "C" fn(deleter: *const c_void, context: *const c_void) -> bool,
    /// What assumption number `index` claims of libtorch, or null past the last one.
    pub assumption: unsafe extern "C" fn(index: usize) -> *const c_char,
    /// Tries that assumption on the libtorch that is loaded, and fails unless it holds.
    pub try_assumption: unsafe extern "C" fn(index: usize, sink: *const Sink),
}

/// The name of a backend's one exported function, `extern "C" fn() -> *const Table`.
pub const ENTRY: &std::ffi::CStr = c"tensorx_backend";
