//! What handles and exports share.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

use tensorx_backend_abi::{Description, Form};
use tensorx_dlpack::{DLDataTypeCode, DLDeviceType};
use triomphe::Arc;

use super::{Dims, Geometry};
use crate::memory::Memory;
use crate::usage::{self, Charge};
use crate::{DType, Device, Tensor, backend};

/// What keeps a tensor's memory alive.
pub(crate) enum Backing {
    /// libtorch allocated it, and the node's native tensor holds it.
    Libtorch,
    Memory(Arc<Memory>),
    /// Another tensor with the same elements, never itself a twin. The two share libtorch's count
    /// of writes, so a write through either is caught if the other is saved for a backward pass.
    Twin(Arc<Node>),
}

pub(crate) struct Node {
    pub geometry: Geometry,
    pub form: Form,
    pub backing: Backing,
    pub(super) charge: Charge,
    /// libtorch's tensor for the same elements, or null until an operator needs one.
    pub(super) native: AtomicPtr<c_void>,
    /// A second tensor of libtorch's that holds the memory, once PyTorch shares the first. Or null.
    anchor: AtomicPtr<c_void>,
}

impl Node {
    #[inline]
    pub fn native(&self) -> Option<NonNull<c_void>> {
        NonNull::new(self.native.load(Ordering::Acquire))
    }

    #[inline]
    pub fn is_anchored(&self) -> bool {
        !self.anchor.load(Ordering::Acquire).is_null()
    }

    #[inline]
    pub fn requires_grad(&self) -> bool {
        let both = self.native().zip(backend::loaded());
        // SAFETY: the node keeps its native tensor alive.
        both.is_some_and(|(native, table)| unsafe { (table.requires_grad)(native.as_ptr()) })
    }

    /// Whether PyTorch has moved the elements of this strided node, as `share_memory_()` on any view
    /// of them does. Operators then use the new memory, and `geometry` still points to the old.
    pub fn has_moved(&self) -> bool {
        let both = self.native().zip(backend::loaded());
        // SAFETY: the node keeps its native tensor alive.
        let now = both.map(|(native, table)| unsafe { (table.data_of)(native.as_ptr()) });
        now.is_some_and(|now| now != self.geometry.data)
    }

    /// Makes the native tensor of `twin`, which nothing else uses, this node's anchor. It does
    /// nothing if another thread has set an anchor first.
    pub fn anchor_to(&self, twin: &Self) {
        let (null, native) = (std::ptr::null_mut(), twin.native.load(Ordering::Acquire));
        let moved =
            (self.anchor).compare_exchange(null, native, Ordering::AcqRel, Ordering::Acquire);
        if moved.is_ok() {
            twin.native.store(null, Ordering::Release);
        }
    }

    /// This node, or the one that it is a twin of.
    #[inline]
    pub fn original(node: &Arc<Self>) -> &Arc<Self> {
        match &node.backing {
            Backing::Twin(original) => original,
            _ => node,
        }
    }

    #[inline]
    pub fn memory(&self) -> Option<&Memory> {
        match &self.backing {
            Backing::Libtorch => None,
            Backing::Memory(memory) => Some(memory),
            Backing::Twin(original) => original.memory(),
        }
    }

    /// The memory's DLPack flags.
    #[inline]
    pub fn flags(&self) -> u64 {
        self.memory().map_or(0, |memory| memory.flags)
    }
}

impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        self.charge.end();
        let native = *self.native.get_mut();
        if !native.is_null()
            && let Some(table) = backend::loaded()
        {
            let anchor = *self.anchor.get_mut();
            // SAFETY: the node owns one reference to each.
            unsafe {
                (table.release_tensor)(native);
                if !anchor.is_null() {
                    (table.release_tensor)(anchor);
                }
            }
        }
    }
}

impl Tensor {
    /// A tensor on memory that `memory` keeps alive.
    #[inline(always)]
    pub(crate) fn on_memory(geometry: Geometry, memory: Memory) -> Self {
        Self::on_memory_with(|| geometry, memory)
    }

    /// Takes a closure so that the geometry is written where it will stay.
    #[inline(always)]
    pub(crate) fn on_memory_with(geometry: impl FnOnce() -> Geometry, memory: Memory) -> Self {
        let memory = Arc::new(memory);
        Self::without_native(geometry, Backing::Memory(memory))
    }

    /// A new tensor with the elements of the strided `node`, and no part in its graph.
    #[inline]
    pub(crate) fn twin_of(node: &Arc<Node>) -> Self {
        Self::without_native(
            || node.geometry.clone(),
            Backing::Twin(Node::original(node).clone()),
        )
    }

    #[inline(always)]
    fn without_native(geometry: impl FnOnce() -> Geometry, backing: Backing) -> Self {
        Self::with_new_node(
            #[inline(always)]
            || Node {
                geometry: geometry(),
                form: Form::Strided,
                backing,
                charge: Charge::None,
                native: AtomicPtr::default(),
                anchor: AtomicPtr::default(),
            },
            #[inline(always)]
            |node, tally| {
                let is_owned = matches!(&node.backing, Backing::Memory(own) if own.is_owned());
                let block = if is_owned { node.geometry.span() } else { 0..0 };
                (node.charge).begin(tally, node.geometry.device, block.start, block.len());
                usage::answer_any_alarm(tally);
            },
        )
    }

    /// Takes over a result of the backend's.
    ///
    /// # Safety
    /// `tensor` must come from the backend, and not have been adopted before.
    #[inline(always)]
    pub(crate) unsafe fn adopt(tensor: &Description) -> Self {
        // SAFETY: the backend describes a live tensor, with arrays that are not null.
        let (memory, shape, strides) = unsafe {
            (
                Memory::behind(tensor),
                slice::from_raw_parts(tensor.shape, tensor.rank),
                slice::from_raw_parts(tensor.strides, tensor.rank),
            )
        };
        let device = Device::new(DLDeviceType(tensor.device_type), tensor.device_id);
        Self::with_new_node(
            #[inline(always)]
            || Node {
                charge: Charge::None,
                geometry: Geometry {
                    data: tensor.data,
                    dims: Dims::new(shape, Some(strides)),
                    numel: tensor.numel,
                    dtype: DType::new(DLDataTypeCode(tensor.code), tensor.bits),
                    device: memory.as_ref().map_or(device, |memory| memory.device),
                },
                form: tensor.form,
                backing: memory.map_or(Backing::Libtorch, Backing::Memory),
                native: tensor.native.into(),
                anchor: AtomicPtr::default(),
            },
            #[inline(always)]
            |node, tally| {
                let bytes = match &node.backing {
                    Backing::Memory(memory) if !memory.is_owned() => 0,
                    _ => tensor.storage_bytes,
                };
                (node.charge).begin(tally, node.geometry.device, tensor.storage.addr(), bytes);
            },
        )
    }
}
