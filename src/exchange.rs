//! Memory in and out, with no copy and no libtorch.

use std::ffi::c_void;
use std::ptr::NonNull;

use tensorx::dlpack::{DLManagedTensor, DLManagedTensorVersioned, Managed, ManagedBox};
use tensorx::{CopyMode, CudaStream, ExportOptions, RawTensor, Result, Tensor};

use crate::cuda::streams::tx_stream;
use crate::inputs::{bad_argument, borrow, non_null, sized, slice};
use crate::outputs::{Handle, HandleOut, Out};
use crate::status::{guard, tx_status};
use crate::types::{Context, tx_deleter, tx_device, tx_dtype, tx_tensor};

/// Copy only where sharing would give wrong values or lose the read-only flag.
pub const TX_COPY_IF_NEEDED: i64 = 0;
/// Fail with `TX_ERR_COPY_NEEDED` instead.
pub const TX_COPY_NEVER: i64 = 1;
/// Always copy.
pub const TX_COPY_ALWAYS: i64 = 2;

/// What the consumer of an export asks for. Zero in a field is its default.
#[repr(C)]
#[derive(Default)]
pub struct tx_export_options {
    /// `sizeof(tx_export_options)`.
    pub size: usize,
    /// Where the memory must be; by default where it is.
    pub device: tx_device,
    /// One of the `TX_COPY_` values.
    pub copy: i64,
    /// The CUDA stream that the consumer will use; by default the legacy default stream.
    pub stream: tx_stream,
}

impl<M: Managed> Handle<M> for ManagedBox<M> {
    #[inline]
    fn into_handle(self) -> *mut M {
        self.into_raw().as_ptr()
    }
}

unsafe fn export_options(options: *const tx_export_options) -> Result<ExportOptions> {
    // SAFETY: the header's pointer conventions.
    let given = unsafe { sized(options, "options")? };
    let mut options = ExportOptions::default();
    options.device = (given.device.device_type != 0).then(|| given.device.into());
    // SAFETY: the header's pointer conventions.
    options.stream = unsafe { CudaStream::from_raw(given.stream)? };
    options.copy = match given.copy {
        TX_COPY_IF_NEEDED => CopyMode::IfNeeded,
        TX_COPY_NEVER => CopyMode::Never,
        TX_COPY_ALWAYS => CopyMode::Always,
        _ => {
            return Err(bad_argument(
                "options",
                format_args!("has the unknown copy mode {}", given.copy),
            ));
        }
    };
    Ok(options)
}

/// Owns `src` before anything can fail.
#[inline(always)]
unsafe fn import<M: Managed>(
    src: *mut M,
    out: *mut *mut tx_tensor,
    take: impl FnOnce(ManagedBox<M>) -> Result<Tensor>,
) -> Result<()> {
    // SAFETY: the header's pointer conventions.
    let (src, out) = unsafe {
        (
            NonNull::new(src).map(|src| ManagedBox::from_raw(src)),
            HandleOut::new(out, "out"),
        )
    };
    out?.put(take(src.ok_or_else(|| bad_argument("src", "is NULL"))?)?)
}

/// Takes over the memory at `data`, whose first element that is. `deleter_or_null(context)` runs
/// when nothing uses the memory any more. Without strides it is row-major.
///
/// CUDA memory is taken to be ready on the legacy default stream; see `tx_wait_for_stream`.
/// cbindgen:data-ownership=kept
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_wrap(
    data: *mut c_void,
    shape: *const i64,
    strides_or_null: *const i64,
    ndim: usize,
    dtype: tx_dtype,
    device: tx_device,
    read_only: bool,
    deleter_or_null: tx_deleter,
    context: *mut c_void,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("wrap", || unsafe {
        let owner = Context::new(context, deleter_or_null);
        let out = HandleOut::new(out, "out")?;
        let mut raw = RawTensor::new(data, slice(shape, ndim, "shape")?, dtype.into());
        raw.strides = (!strides_or_null.is_null())
            .then(|| slice(strides_or_null, ndim, "strides"))
            .transpose()?;
        (raw.device, raw.read_only) = (device.into(), read_only);
        out.put(match deleter_or_null {
            Some(_) => Tensor::wrap(raw, owner)?,
            None => Tensor::wrap(raw, ())?,
        })
    })
}

/// A read-only tensor on the same memory, outside the graph. `t` itself stays as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_read_only(
    t: *const tx_tensor,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_read_only", || unsafe {
        HandleOut::new(out, "out")?.put(borrow(t, "t")?.to_read_only()?)
    })
}

/// Takes over a DLPack tensor. A malformed one is `TX_ERR_EXCHANGE`. CUDA memory is taken to be
/// ready on the legacy default stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_from_dlpack(
    src: *mut DLManagedTensorVersioned,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("from_dlpack", || unsafe {
        import(src, out, Tensor::from_dlpack)
    })
}

/// Whether `src`, which stays the caller's, is known to be PyTorch's export of a plain tensor: one
/// that needs no gradient and is not lazily negated, conjugated or zeroed. DLPack can say none of
/// that, so a binding must otherwise ask PyTorch, which is slower. The answer is false, for "not
/// known", until an operator has loaded libtorch, and before PyTorch 2.11.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_is_plain_torch_dlpack(
    src: *const DLManagedTensorVersioned,
    out: *mut bool,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("is_plain_torch_dlpack", || unsafe {
        Out::new(out, "out")?.put(Tensor::is_plain_torch_dlpack(non_null(src, "src")?))
    })
}

/// Takes over a tensor from before DLPack 1.0. That has no read-only flag, so the result is
/// writable; see `tx_to_read_only`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_from_dlpack_legacy(
    src: *mut DLManagedTensor,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("from_dlpack_legacy", || unsafe {
        import(src, out, Tensor::from_dlpack_legacy)
    })
}

/// As `tx_from_dlpack` for memory whose producer queued its work on `stream`, which
/// `tx_wait_for_stream` then waits for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_from_dlpack_on(
    src: *mut DLManagedTensorVersioned,
    stream: tx_stream,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("from_dlpack", || unsafe {
        import(src, out, |src| {
            Tensor::from_dlpack_on(src, CudaStream::from_raw(stream)?)
        })
    })
}

/// As `tx_from_dlpack_on` for the struct from before DLPack 1.0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_from_dlpack_legacy_on(
    src: *mut DLManagedTensor,
    stream: tx_stream,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("from_dlpack_legacy", || unsafe {
        import(src, out, |src| {
            Tensor::from_dlpack_legacy_on(src, CudaStream::from_raw(stream)?)
        })
    })
}

/// An export of the same memory, yours to pass on or to delete. It stays valid whatever happens to
/// `t`, and carries no graph. Only a lazily negated, conjugated or zero tensor is copied. CUDA
/// memory is made ready on the legacy default stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack(
    t: *const tx_tensor,
    out: *mut *mut DLManagedTensorVersioned,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack", || unsafe {
        HandleOut::new(out, "out")?.put(borrow(t, "t")?.to_dlpack()?)
    })
}

/// As `tx_to_dlpack` for a consumer that will use `stream`. That stream waits for the work queued
/// on the current one, and the host does not. It is ignored unless `t` is on a CUDA device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack_on(
    t: *const tx_tensor,
    stream: tx_stream,
    out: *mut *mut DLManagedTensorVersioned,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack", || unsafe {
        HandleOut::new(out, "out")?
            .put(borrow(t, "t")?.to_dlpack_on(CudaStream::from_raw(stream)?)?)
    })
}

/// As `tx_to_dlpack`. A copy is marked as one in the flags.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack_with(
    t: *const tx_tensor,
    options_or_null: *const tx_export_options,
    out: *mut *mut DLManagedTensorVersioned,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack", || unsafe {
        HandleOut::new(out, "out")?
            .put(borrow(t, "t")?.to_dlpack_with(export_options(options_or_null)?)?)
    })
}

/// As `tx_to_dlpack` for the struct from before DLPack 1.0. That has no read-only flag, so a
/// read-only tensor is `TX_ERR_READ_ONLY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack_legacy(
    t: *const tx_tensor,
    out: *mut *mut DLManagedTensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack_legacy", || unsafe {
        HandleOut::new(out, "out")?.put(borrow(t, "t")?.to_dlpack_legacy()?)
    })
}

/// As `tx_to_dlpack_on` for the struct from before DLPack 1.0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack_legacy_on(
    t: *const tx_tensor,
    stream: tx_stream,
    out: *mut *mut DLManagedTensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack_legacy", || unsafe {
        HandleOut::new(out, "out")?
            .put(borrow(t, "t")?.to_dlpack_legacy_on(CudaStream::from_raw(stream)?)?)
    })
}

/// As `tx_to_dlpack_legacy`, but a read-only tensor is copied if the options allow it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_dlpack_legacy_with(
    t: *const tx_tensor,
    options_or_null: *const tx_export_options,
    out: *mut *mut DLManagedTensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_dlpack_legacy", || unsafe {
        HandleOut::new(out, "out")?
            .put(borrow(t, "t")?.to_dlpack_legacy_with(export_options(options_or_null)?)?)
    })
}
