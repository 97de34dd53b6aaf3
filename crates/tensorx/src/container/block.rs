//! Bytes in memory that tensors can keep alive: part of a mapped file, or an allocation.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::View;
use super::source::Source;
use crate::memory::{Memory, Owner};
use crate::{RawTensor, Result, Tensor};

#[derive(Clone)]
pub(crate) struct Block {
    owner: Arc<Owner>,
    data: *mut u8,
    len: usize,
}

// SAFETY: the bytes never change once the block is made.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub fn map(source: &Source) -> Result<Self> {
        let mapping = source.map()?;
        Ok(Self {
            data: mapping.as_mut_ptr(),
            len: mapping.len(),
            owner: Arc::new(Owner::from_value(mapping)),
        })
    }

    /// New memory, aligned for any dtype, which `fill` gets as zeros.
    pub fn filled(len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let (owner, data) = Owner::allocate(len)?;
        // SAFETY: the allocation has `len` initialized bytes, and nothing else refers to it.
        fill(unsafe { slice::from_raw_parts_mut(data.as_ptr(), len) })?;
        Ok(Self {
            owner: Arc::new(owner),
            data: data.as_ptr(),
            len,
        })
    }

    /// A copy in which `change` has rewritten each run of `width` bytes.
    pub fn changed(&self, width: usize, change: impl FnMut(&mut [u8])) -> Result<Self> {
        Self::filled(self.len, |bytes| {
            bytes.copy_from_slice(self.bytes());
            bytes.chunks_exact_mut(width).for_each(change);
            Ok(())
        })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the owner keeps them, and those who map a file state the rule on truncation.
        unsafe { slice::from_raw_parts(self.data, self.len) }
    }

    /// # Panics
    /// If `range` is not within the block.
    pub fn part(&self, range: Range<usize>) -> Self {
        Self {
            len: self.bytes()[range.clone()].len(),
            data: self.data.wrapping_add(range.start),
            owner: self.owner.clone(),
        }
    }

    /// A read-only tensor on these bytes.
    pub fn tensor(&self, view: &View) -> Result<Tensor> {
        let start = view.first_byte(self.len as u64)?;
        let data = self.data.wrapping_add(start).cast();
        let mut raw = RawTensor::new(data, &view.shape, view.dtype);
        raw.strides = Some(&view.strides);
        raw.read_only = true;
        // SAFETY: `first_byte` has checked that the elements are in the block, which the tensor keeps.
        let tensor = unsafe { Tensor::wrap(raw, self.owner.clone()) }?;
        if !tensor.needs_snapshot() {
            return Ok(tensor);
        }
        // Not every format aligns its data. One aligned copy serves all operators.
        let owner = Owner::from_value(self.owner.clone());
        let memory = Memory {
            lasting_snapshot: Some(Box::default()),
            ..Memory::new(owner, tensor.device(), tensor.node().flags())
        };
        Ok(Tensor::on_memory(tensor.geometry().clone(), memory))
    }
}
