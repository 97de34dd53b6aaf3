//! The handle, and what it tells about its tensor.

pub(crate) mod census;
mod geometry;
mod native;
mod node;

use std::ffi::c_void;
use std::mem::{ManuallyDrop, transmute};
use std::ptr::NonNull;

pub use census::live_tensor_count;
pub(crate) use geometry::{Dims, Geometry};
pub(crate) use native::{LibtorchDType, LibtorchDevice};
pub(crate) use node::{Backing, Node};
use tensorx_backend_abi::Form;
use triomphe::{Arc, UniqueArc};

use crate::error::fail;
use crate::usage::{self, Tally};
use crate::{DType, Device, Result};

/// A handle on a tensor. `clone` gives a second handle on the same memory; [`copy`](Self::copy)
/// copies the elements.
///
/// Its shape, strides, dtype, device and address never change.
#[repr(transparent)]
pub struct Tensor(ManuallyDrop<Arc<Node>>);

impl Tensor {
    #[inline]
    pub(crate) fn from_node(node: Arc<Node>) -> Self {
        census::add(1);
        Self(ManuallyDrop::new(node))
    }

    /// Takes a closure so that the node is built at its final address, with no move. `charge` then
    /// accounts for its memory.
    #[inline(always)]
    fn with_new_node(
        make: impl FnOnce() -> Node,
        charge: impl FnOnce(&mut Node, Option<&Tally>),
    ) -> Self {
        let (mut room, tally) = census::add_with_room();
        charge(room.write(make()), tally);
        // SAFETY: it has just been written.
        Self(ManuallyDrop::new(
            unsafe { UniqueArc::assume_init(room) }.shareable(),
        ))
    }

    /// Charges a new leaf for its future gradient as well. libtorch will hold that gradient, and no
    /// handle will account for it.
    pub(crate) fn expecting_gradient(mut self) -> Self {
        if let Some(node) = Arc::get_mut(&mut self.0) {
            let bytes = (node.geometry.numel as usize).saturating_mul(node.geometry.item_size());
            node.charge.expect_gradient(bytes);
        }
        usage::answer_any_alarm(census::own_tally());
        self
    }

    #[inline]
    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.0
    }

    #[inline]
    pub(crate) fn geometry(&self) -> &Geometry {
        &self.0.geometry
    }

    /// The number of dimensions.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The extent of each dimension.
    #[inline]
    pub fn shape(&self) -> &[i64] {
        self.geometry().shape()
    }

    /// The step along each dimension, in elements. They may be zero or negative.
    #[inline]
    pub fn strides(&self) -> &[i64] {
        self.geometry().strides()
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> i64 {
        self.geometry().numel
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.geometry().dtype
    }

    /// Where the memory is.
    #[inline]
    pub fn device(&self) -> Device {
        self.geometry().device
    }

    /// Whether the memory must not be written. Every view and export of it is read-only too.
    #[inline]
    pub fn is_read_only(&self) -> bool {
        self.0.flags() & tensorx_dlpack::FLAG_READ_ONLY != 0
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.0.form != Form::Opaque && self.geometry().is_contiguous()
    }

    /// The address of the first element, which may be null if there is none.
    ///
    /// Fails where memory does not hold the values: for a sparse tensor, or one that libtorch
    /// negates or conjugates lazily. Only [`call`](crate::call) makes those.
    #[inline]
    pub fn data_ptr(&self) -> Result<*mut c_void> {
        self.note_escape();
        match self.0.form {
            Form::Strided => Ok(self.geometry().data),
            Form::Lazy => fail!(
                Unsupported,
                "the tensor is lazily negated, conjugated or zero, so its memory does not hold its values; use a copy"
            ),
            Form::Opaque => fail!(
                Unsupported,
                "the tensor is sparse, quantized or otherwise not strided; convert it first, as with aten::to_dense"
            ),
        }
    }

    /// The handle as a pointer, for code that is not Rust. It still counts as live.
    #[inline]
    pub fn into_raw(self) -> NonNull<c_void> {
        // SAFETY: a `Tensor` is one non-null pointer.
        unsafe { transmute(ManuallyDrop::new(self)) }
    }

    /// The handle that [`into_raw`](Self::into_raw) gave away.
    ///
    /// # Safety
    /// `raw` must come from `into_raw` of this same copy of the library, and the result must not
    /// be dropped more than once in all. Between libraries, pass DLPack instead.
    #[inline]
    pub unsafe fn from_raw(raw: NonNull<c_void>) -> Self {
        // SAFETY: the inverse of `into_raw`.
        unsafe { transmute(raw) }
    }
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        Self::from_node(self.node().clone())
    }
}

impl Drop for Tensor {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        census::release(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tensor")
            .field("shape", &self.shape())
            .field("strides", &self.strides())
            .field("dtype", &format_args!("{}", self.dtype()))
            .field("device", &format_args!("{}", self.device()))
            .field("read_only", &self.is_read_only())
            .finish()
    }
}
