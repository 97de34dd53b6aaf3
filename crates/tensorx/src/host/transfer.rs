//! Copies all of a tensor's elements to or from a row-major buffer.

use std::mem::MaybeUninit;
use std::slice;

use tensorx_backend_abi::Form;

use super::cast::{Cast, item_size};
use super::create::bytes_of;
use super::walk::beside_dense;
use crate::call::{Site, check_distinct};
use crate::error::fail;
use crate::tensor::Node;
use crate::{DType, Device, Element, NoGrad, Result, Tensor, usage};

impl Tensor {
    /// The same values where the host can read them: the tensor itself, or else a copy.
    pub(super) fn readable(&self) -> Result<Self> {
        let readable = match self.node().form {
            Form::Lazy => return self.detach()?.copy()?.readable(),
            Form::Strided if !self.device().is_host_accessible() => {
                self.detach()?.to_device(Device::CPU)?
            }
            _ => self.clone(),
        };
        readable.check_on_host().map(|()| readable)
    }

    /// Checks a buffer's size, and tells whether it lies in the tensor's own memory.
    fn check_buffer(&self, dtype: DType, start: *const u8, bytes: usize) -> Result<bool> {
        let (size, _) = (item_size(dtype)?, item_size(self.dtype())?);
        if (self.numel() as usize).checked_mul(size) != Some(bytes) {
            fail!(
                InvalidArgument,
                "the tensor has {} elements, but the buffer has {} of {dtype}",
                self.numel(),
                bytes / size
            );
        }
        let span = self.geometry().span();
        Ok(start.addr() < span.end && span.start < start.addr() + bytes)
    }

    /// Fills `buffer` with the elements in row-major order, cast to `dtype`. They are fetched from
    /// a GPU if need be. A float outside an integer type's range becomes its nearest end.
    pub fn copy_to_bytes(&self, dtype: DType, buffer: &mut [MaybeUninit<u8>]) -> Result<()> {
        let start = buffer.as_mut_ptr().cast::<u8>();
        let overlaps = self.check_buffer(dtype, start, buffer.len())?;
        let Some(cast) = Cast::between(self.dtype(), dtype)? else {
            return self.detach()?.to_dtype(dtype)?.copy_to_bytes(dtype, buffer);
        };
        let source = if overlaps { self.copy()? } else { self.clone() }.readable()?;
        // SAFETY: the source is in host memory, and the buffer is as long as it and apart from it.
        beside_dense(
            source.geometry(),
            start,
            item_size(dtype)?,
            |from, to| unsafe { cast.run(from, to) },
        );
        Ok(())
    }

    /// Overwrites the elements with `bytes`, which are row-major elements of `dtype`, cast to the
    /// tensor's. Autograd does not record it, but notices if the tensor is saved for a backward pass.
    pub fn copy_from_bytes(&self, dtype: DType, bytes: &[u8]) -> Result<()> {
        let overlaps = self.check_buffer(dtype, bytes.as_ptr(), bytes.len())?;
        let cast = Cast::between(dtype, self.dtype())?;
        let Some(cast) = cast.filter(|_| self.check_on_host().is_ok()) else {
            let _no_grad = NoGrad::new()?;
            return self.copy_(&Self::from_bytes(bytes, self.shape(), dtype.into())?);
        };
        check_distinct(self)?;
        self.begin_host_write()?;
        let apart = overlaps.then(|| bytes.to_vec());
        let start = apart.as_deref().unwrap_or(bytes).as_ptr().cast_mut();
        // SAFETY: the tensor is writable host memory, and the buffer is as long as it and apart.
        beside_dense(
            self.geometry(),
            start,
            item_size(dtype)?,
            |to, from| unsafe { cast.run(from, to) },
        );
        Ok(())
    }

    /// Fails if the tensor is read-only; else tells autograd that it is about to change.
    pub(super) fn begin_host_write(&self) -> Result<()> {
        if self.is_read_only() {
            fail!(
                ReadOnly,
                "the tensor is read-only (imported that way); write to a copy"
            );
        }
        self.count_a_write()
    }

    /// Makes a backward pass fail if it has saved these elements.
    pub(crate) fn count_a_write(&self) -> Result<()> {
        static BUMP: Site = Site::new("", "tensorx::bump_version");
        match Node::original(self.node()).native() {
            Some(_) => BUMP.call([self.into()]),
            None => Ok(()),
        }
    }

    /// How often libtorch has seen the tensor, or a view of it, written.
    pub(crate) fn write_count(&self) -> Result<i64> {
        static VERSION: Site = Site::new("", "aten::_version");
        VERSION.call([self.into()])
    }

    /// [`copy_from_bytes`](Self::copy_from_bytes) for a slice of elements.
    pub fn copy_from_slice<T: Element>(&self, data: &[T]) -> Result<()> {
        self.copy_from_bytes(T::DTYPE, bytes_of(data))
    }

    /// The elements in row-major order, cast as [`copy_to_bytes`](Self::copy_to_bytes) does.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let (mut elements, count) = (Vec::<T>::new(), self.numel() as usize);
        if !usage::reserve(&mut elements, count) {
            fail!(
                OutOfMemory,
                "cannot allocate {count} elements of {}",
                T::DTYPE
            );
        }
        // SAFETY: the vector has this capacity, and the copy fills all of it or fails.
        unsafe {
            self.copy_to_bytes(
                T::DTYPE,
                slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), count * size_of::<T>()),
            )?;
            elements.set_len(count);
        }
        Ok(elements)
    }

    /// [`to_vec`](Self::to_vec) for float32.
    pub fn to_f32_vec(&self) -> Result<Vec<f32>> {
        self.to_vec()
    }

    /// [`to_vec`](Self::to_vec) for float64.
    pub fn to_f64_vec(&self) -> Result<Vec<f64>> {
        self.to_vec()
    }

    /// [`to_vec`](Self::to_vec) for int64.
    pub fn to_i64_vec(&self) -> Result<Vec<i64>> {
        self.to_vec()
    }

    /// Whether two tensors of one shape and dtype hold the same bits.
    pub(crate) fn same_bytes(&self, other: &Self) -> Result<bool> {
        let dense = |tensor: &Self| tensor.readable()?.copy_without_libtorch();
        let (a, b) = (dense(self)?, dense(other)?);
        let bytes = |tensor: &Self| {
            // SAFETY: both are new, dense and in host memory, and outlive the comparison.
            unsafe {
                slice::from_raw_parts(
                    tensor.geometry().data.cast::<u8>(),
                    tensor.geometry().span().len(),
                )
            }
        };
        Ok(bytes(&a) == bytes(&b))
    }
}
