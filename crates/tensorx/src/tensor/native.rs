//! Shows a tensor to libtorch, the first time that an operator needs it.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;

use tensorx_backend_abi::{Description, Form};
use tensorx_dlpack::{DLDataTypeCode, DLDeviceType, FLAG_READ_ONLY, contiguous_strides};
use triomphe::Arc;

use super::{Backing, Node};
use crate::backend::{self, collect};
use crate::call::Site;
use crate::error::{fail, invalid};
use crate::memory::Memory;
use crate::{DType, Device, Result, Tensor, cuda};

impl Tensor {
    /// libtorch's tensor for the same memory. Fails if there is an obstacle to that.
    pub(crate) fn native(&self) -> Result<NonNull<c_void>> {
        if let Some(native) = self.0.native() {
            return Ok(native);
        }
        if let Some(obstacle) = self.geometry().obstacle() {
            fail!(
                Unsupported,
                "the tensor {obstacle}, so libtorch cannot use its memory; use a copy"
            );
        }
        let made = match &self.0.backing {
            Backing::Memory(memory) => wrap(&self.0, memory)?,
            Backing::Twin(original) => {
                static DETACH: Site = Site::new("detach", "aten::detach");
                DETACH.call([(&Self::from_node(original.clone())).into()])?
            }
            Backing::Libtorch => unreachable!("libtorch's own tensors are made with a native one"),
        };
        // Move the reference over. If another thread was first, `made` keeps and releases it.
        let native = made.0.native.load(Ordering::Acquire);
        if self
            .0
            .native
            .compare_exchange(ptr::null_mut(), native, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
        {
            made.0.native.store(ptr::null_mut(), Ordering::Release);
        }
        Ok(self.0.native().expect("one thread has set it"))
    }

    /// Whether libtorch knows this tensor. If not, it has no gradient and is in no graph.
    #[inline]
    pub(crate) fn has_native(&self) -> bool {
        self.0.native().is_some()
    }

    /// Whether an operator must read a snapshot in its place.
    #[inline]
    pub(crate) fn needs_snapshot(&self) -> bool {
        !self.has_native() && self.geometry().obstacle().is_some()
    }

    /// Fails unless libtorch has the tensor's dtype and device.
    pub(crate) fn check_operable(&self) -> Result<()> {
        if !self.has_native() {
            self.dtype().check_for_libtorch()?;
            self.device().for_libtorch()?;
        }
        Ok(())
    }
}

fn wrap(node: &Node, memory: &Arc<Memory>) -> Result<Tensor> {
    let geometry = &node.geometry;
    geometry.dtype.check_for_libtorch()?;
    let device = geometry.device.for_libtorch()?;
    let table = backend::table()?;
    if device != Device::CPU && !memory.is_borrowed {
        cuda::watch_for_captures(device.device_id)?;
    }
    // A stride that never matters may be anything, but libtorch refuses a negative one and
    // overflows on a huge one.
    let (mut dims, mut row_major) = (geometry.dims.clone(), geometry.dims.clone());
    contiguous_strides(geometry.shape(), row_major.split_mut().1);
    let (shape, strides) = dims.split_mut();
    for (dim, stride) in strides.iter_mut().enumerate() {
        if geometry.numel == 0 || (shape[dim] == 1 && !(0..=i64::from(i32::MAX)).contains(stride)) {
            *stride = row_major.split().1[dim];
        }
    }
    let bytes = geometry.span().len();
    // Enter the gate before lending the memory. Entering can fail, and only the backend can end the
    // loan.
    let _inside = crate::guest::gate::enter()?;
    let (release, context) = Memory::lend(memory, bytes);
    let description = Description {
        native: ptr::null_mut(),
        data: geometry.data,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        rank: shape.len(),
        numel: geometry.numel,
        code: geometry.dtype.code.0,
        bits: geometry.dtype.bits,
        form: Form::Strided,
        device_type: device.device_type.0,
        device_id: device.device_id,
        release: Some(release),
        context,
        storage: ptr::null(),
        storage_bytes: 0,
    };
    let read_only = memory.flags & FLAG_READ_ONLY != 0;
    // SAFETY: the description is valid, and `wrap` takes over the lent reference.
    let made: Tensor =
        collect(|sink| unsafe { (table.wrap)(&description, bytes, read_only, sink) })?;
    if let Some(source) = &memory.source {
        static SHARE: Site = Site::new("", "tensorx::share_version");
        let () = SHARE.call([(&made).into(), (&Tensor::from_node(source.clone())).into()])?;
    }
    Ok(made)
}

/// The part of DLPack's dtypes that libtorch computes with.
pub(crate) trait LibtorchDType {
    fn check_for_libtorch(self) -> Result<()>;
}

impl LibtorchDType for DType {
    fn check_for_libtorch(self) -> Result<()> {
        use DLDataTypeCode as Code;
        self.validate().map_err(invalid)?;
        let known = match self.code {
            Code::INT | Code::UINT => matches!(self.bits, 8 | 16 | 32 | 64),
            Code::FLOAT => matches!(self.bits, 16 | 32 | 64),
            Code::COMPLEX => matches!(self.bits, 32 | 64 | 128),
            _ => matches!(
                self,
                Self::BOOL
                    | Self::BF16
                    | Self::F8_E4M3FN
                    | Self::F8_E4M3FNUZ
                    | Self::F8_E5M2
                    | Self::F8_E5M2FNUZ
                    | Self::F8_E8M0FNU
            ),
        };
        if !known || self.lanes != 1 {
            fail!(
                Unsupported,
                "dtype {self} is unsupported by operators; it can only be exchanged"
            );
        }
        Ok(())
    }
}

/// The part of DLPack's devices that libtorch computes on.
pub(crate) trait LibtorchDevice {
    /// The device as libtorch sees it. For a GPU, this is where it fails if libtorch cannot use it.
    fn for_libtorch(self) -> Result<Device>;
}

impl LibtorchDevice for Device {
    fn for_libtorch(self) -> Result<Device> {
        self.validate().map_err(invalid)?;
        match self.device_type {
            _ if self.is_host_accessible() => Ok(Device::CPU),
            DLDeviceType::CUDA => cuda::check_usable(self.device_id).map(|()| self),
            _ => fail!(
                Unsupported,
                "device {self} is unsupported by operators; its tensors can only be exchanged"
            ),
        }
    }
}
