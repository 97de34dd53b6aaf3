//! Tensors that are shared with PyTorch, graph and all.

use std::ffi::c_void;

use tensorx::Tensor;

use crate::inputs::{borrow, non_null};
use crate::outputs::{HandleOut, Out};
use crate::status::{guard, tx_status};
use crate::types::tx_tensor;

/// The tensor whose `c10::TensorImpl`, of the libtorch in this process, is at `address`; in Python
/// that is `tensor._cdata`. Its graph, gradient and version counter are shared. Its layout is fixed
/// from now on, for PyTorch too. A fake, meta or subclass tensor is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_from_torch_impl(
    address: *mut c_void,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("from_torch", || unsafe {
        let out = HandleOut::new(out, "out")?;
        out.put(Tensor::from_torch_impl(non_null(address, "address")?)?)
    })
}

/// A handle, and the address of its `c10::TensorImpl`, which is valid as long as that handle. It is
/// `t` itself, unless that is read-only: PyTorch has no such tensors, so it gets a copy, through
/// which gradients flow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_to_torch_impl(
    t: *const tx_tensor,
    out: *mut *mut tx_tensor,
    address: *mut *mut c_void,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("to_torch", || unsafe {
        let (out, address) = (HandleOut::new(out, "out")?, Out::new(address, "address")?);
        let (holder, own) = borrow(t, "t")?.to_torch_impl()?;
        address.put(own.as_ptr())?;
        out.put(holder)
    })
}
