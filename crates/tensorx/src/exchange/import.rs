//! Takes over foreign memory.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use tensorx_dlpack::{
    Checked, DLManagedTensor, DLManagedTensorVersioned, DLTensor, Error,
    FLAG_IS_SUBBYTE_TYPE_PADDED, FLAG_READ_ONLY, MAX_RANK, ManagedBox,
};

use super::export::{Exportable, exported_node};
use crate::error::invalid;
use crate::memory::{Memory, Owner};
use crate::tensor::{Dims, Geometry, Node};
use crate::{CudaStream, DType, Device, ErrorKind, Result, Tensor, TensorError};

/// The flags that describe the memory, and so pass from an import to every export.
const LASTING_FLAGS: u64 = FLAG_READ_ONLY | FLAG_IS_SUBBYTE_TYPE_PADDED;

/// Memory for [`Tensor::wrap`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawTensor<'a> {
    /// The first element.
    pub data: *mut c_void,
    /// The extent of each dimension.
    pub shape: &'a [i64],
    /// In elements; row-major if absent.
    pub strides: Option<&'a [i64]>,
    /// The element type.
    pub dtype: DType,
    /// Where the memory is.
    pub device: Device,
    /// Whether writes must be refused.
    pub read_only: bool,
}

impl<'a> RawTensor<'a> {
    /// Writable row-major memory on the CPU.
    pub fn new(data: *mut c_void, shape: &'a [i64], dtype: DType) -> Self {
        Self {
            data,
            shape,
            strides: None,
            dtype,
            device: Device::CPU,
            read_only: false,
        }
    }
}

#[inline(always)]
fn hold(checked: &Checked<'_>, flags: u64, owner: impl FnOnce() -> Owner) -> Tensor {
    let geometry = || Geometry {
        data: checked.data,
        dims: Dims::new(checked.shape, checked.strides),
        numel: checked.extent.numel,
        dtype: checked.dtype,
        device: checked.device,
    };
    let memory = Memory {
        byte_offset: checked.byte_offset,
        ..Memory::new(owner(), checked.device, flags)
    };
    Tensor::on_memory_with(geometry, memory)
}

/// Whether an export still says what we put in it. Its holder may have changed it.
#[inline]
fn is_unchanged(checked: &Checked<'_>, flags: u64, node: &Node) -> bool {
    let geometry = &node.geometry;
    let same = |a: &[i64], b: &[i64]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b);
    (checked.data, checked.dtype, checked.device, flags)
        == (geometry.data, geometry.dtype, geometry.device, node.flags())
        && checked.byte_offset == node.memory().map_or(0, |memory| memory.byte_offset)
        && same(checked.shape, geometry.shape())
        && checked
            .strides
            .is_some_and(|strides| same(strides, geometry.strides()))
}

#[inline]
fn import<M: Exportable>(source: ManagedBox<M>) -> Result<Tensor> {
    unsafe extern "C" fn release<M: Exportable>(raw: *mut c_void) {
        // SAFETY: the struct that `import` gave up, released once.
        drop(unsafe { ManagedBox::<M>::from_raw(NonNull::new_unchecked(raw.cast())) });
    }
    let checked = source
        .check()
        .map_err(|error| TensorError::new(ErrorKind::Exchange, error))?;
    let flags = source.flags() & LASTING_FLAGS;
    // Unwrapping our own exports keeps a tensor that goes round and round from growing a chain.
    if let Some(node) = exported_node(&source).filter(|node| is_unchanged(&checked, flags, node)) {
        return Ok(Tensor::twin_of(node));
    }
    // SAFETY: DLPack lets any thread call the deleter, and `source` is forgotten below.
    let tensor = hold(&checked, flags, || unsafe {
        Owner::from_deleter(Some(release::<M>), source.as_ptr().cast())
    });
    std::mem::forget(source);
    Ok(tensor)
}

impl Tensor {
    /// Takes over a DLPack tensor. Its deleter runs once: when nothing uses the memory any more, or
    /// now if it is malformed. CUDA memory is taken to be ready on the legacy default stream.
    #[inline]
    pub fn from_dlpack(source: ManagedBox<DLManagedTensorVersioned>) -> Result<Self> {
        Self::from_dlpack_on(source, CudaStream::LEGACY)
    }

    /// As [`from_dlpack`](Self::from_dlpack) for memory whose producer queued its work on `stream`,
    /// which [`wait_for_stream`](Self::wait_for_stream) then waits for.
    #[inline]
    pub fn from_dlpack_on(
        source: ManagedBox<DLManagedTensorVersioned>,
        stream: CudaStream,
    ) -> Result<Self> {
        import(source)?.arrived_on(stream)
    }

    /// As [`from_dlpack`](Self::from_dlpack) for the struct from before DLPack 1.0. That has no
    /// read-only flag, so the result is writable; see [`to_read_only`](Self::to_read_only).
    pub fn from_dlpack_legacy(source: ManagedBox<DLManagedTensor>) -> Result<Self> {
        Self::from_dlpack_legacy_on(source, CudaStream::LEGACY)
    }

    /// As [`from_dlpack_on`](Self::from_dlpack_on) for the struct from before DLPack 1.0.
    pub fn from_dlpack_legacy_on(
        source: ManagedBox<DLManagedTensor>,
        stream: CudaStream,
    ) -> Result<Self> {
        import(source)?.arrived_on(stream)
    }

    /// A tensor on memory that `owner` keeps alive. `owner` is dropped, on any thread, when nothing
    /// uses the memory any more, or now if this fails. CUDA memory is taken to be ready on the
    /// legacy default stream; see [`wait_for_stream`](Self::wait_for_stream).
    ///
    /// # Safety
    /// Every element that `raw` describes must be initialized and, unless it is read-only,
    /// writable, until `owner` is dropped.
    pub unsafe fn wrap(raw: RawTensor<'_>, owner: impl Send + 'static) -> Result<Self> {
        let RawTensor {
            data,
            shape,
            strides,
            dtype,
            device,
            read_only,
        } = raw;
        if shape.len() > MAX_RANK {
            return Err(invalid(Error::RankTooLarge { rank: shape.len() }));
        }
        if let Some(strides) = strides.filter(|strides| strides.len() != shape.len()) {
            return Err(invalid(Error::LengthMismatch {
                shape: shape.len(),
                strides: strides.len(),
            }));
        }
        let strides = strides.map_or(ptr::null(), <[i64]>::as_ptr).cast_mut();
        let (ndim, shape) = (shape.len() as i32, shape.as_ptr().cast_mut());
        let tensor = DLTensor {
            data,
            device,
            ndim,
            dtype,
            shape,
            strides,
            byte_offset: 0,
        };
        let flags = if read_only { FLAG_READ_ONLY } else { 0 };
        // SAFETY: the shape and strides are slices of `ndim` entries.
        let checked = unsafe { tensor.check(flags) }.map_err(invalid)?;
        hold(&checked, flags, || Owner::from_value(owner)).arrived_on(CudaStream::LEGACY)
    }

    /// A read-only tensor on the same memory, outside the graph. The tensor itself stays as it is.
    pub fn to_read_only(&self) -> Result<Self> {
        self.data_ptr()?;
        if self.is_read_only() {
            return self.detach();
        }
        let source = self.detach()?;
        let (geometry, node) = (source.geometry().clone(), source.node());
        let byte_offset = node.memory().map_or(0, |memory| memory.byte_offset);
        let memory = Memory::new(
            Owner::none(),
            geometry.device,
            node.flags() | FLAG_READ_ONLY,
        );
        Ok(Self::on_memory(
            geometry,
            Memory {
                byte_offset,
                source: Some(node.clone()),
                is_borrowed: true,
                ..memory
            },
        ))
    }
}
