//! Shares a tensor itself, graph and all, with another user of the same libtorch.

use std::ffi::c_void;
use std::ptr::NonNull;

use tensorx_backend_abi::Form;
use tensorx_dlpack::{DLManagedTensorVersioned, DLPackVersion};

use crate::call::Site;
use crate::{Device, Result, Tensor, backend, cuda};

impl Tensor {
    /// The C layer's `tx_is_plain_torch_dlpack`.
    ///
    /// # Safety
    /// `source` must be a live struct, of any major version.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn is_plain_torch_dlpack(source: NonNull<DLManagedTensorVersioned>) -> bool {
        let source = source.as_ptr();
        // SAFETY: the caller's promise. Only the version is read of another major version's struct.
        unsafe {
            (*source).version.major == DLPackVersion::CURRENT.major
                && backend::loaded()
                    .zip((*source).deleter)
                    .is_some_and(|(table, deleter)| {
                        (table.is_plain_export)(deleter as *const c_void, (*source).manager_ctx)
                    })
        }
    }

    /// The tensor whose `c10::TensorImpl` is at `address`, which in Python is `tensor._cdata`. Its
    /// graph, gradient and version counter are shared. Its layout is fixed from now on, for PyTorch
    /// too. A fake, meta or subclass tensor is refused.
    ///
    /// # Safety
    /// `address` must be that of a live tensor of the libtorch in this process.
    pub unsafe fn from_torch_impl(address: NonNull<c_void>) -> Result<Self> {
        static SITE: Site = Site::new("from_torch", "tensorx::shared_tensor");
        let tensor: Self = SITE.call([(address.as_ptr() as i64).into()])?;
        tensor.anchor_memory()?;
        if tensor.device() != Device::CPU {
            // This may be our first use of CUDA, and later failures can be explained only once it
            // has been checked.
            let _ = cuda::check_usable(tensor.device().device_id);
        }
        Ok(tensor)
    }

    /// A handle, and the address of its `c10::TensorImpl`, which is valid as long as that handle.
    /// It is this very tensor, unless that is read-only: PyTorch has no such tensors, so it gets a
    /// copy, through which gradients flow.
    pub fn to_torch_impl(&self) -> Result<(Self, NonNull<c_void>)> {
        static NOTE: Site = Site::new("", "tensorx::note_shared_tensor");
        let share = || {
            let is_read_only = self.is_read_only();
            let tensor = if is_read_only {
                self.copy()?
            } else {
                self.clone()
            };
            let address = tensor.native()?;
            tensor.anchor_memory()?;
            let () = NOTE.call([])?;
            Ok((tensor, address))
        };
        share().map_err(|error: crate::TensorError| error.within("to_torch"))
    }

    /// Keeps this handle's memory alive whatever PyTorch does to the tensor that it shares with us.
    /// After `tensor.data = other`, libtorch's tensor no longer holds that memory, so the node
    /// keeps a second tensor that does: its *anchor*. `share_memory_()` would free the memory under
    /// both, so the backend also makes it last as long as the storage.
    pub(crate) fn anchor_memory(&self) -> Result<()> {
        static DETACH: Site = Site::new("", "aten::detach");
        static MAKE_LAST: Site = Site::new("", "tensorx::make_memory_last");
        if self.node().form != Form::Opaque && !self.node().is_anchored() {
            if self.node().memory().is_none() {
                let () = MAKE_LAST.call([self.into()])?;
            }
            let twin: Self = DETACH.call([self.into()])?;
            self.node().anchor_to(twin.node());
        }
        Ok(())
    }
}
