//! Closures that the backend runs inside a backward pass.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{ptr, slice};

use tensorx_backend_abi::{Callback, Description};

use crate::guest::catching;
use crate::{Arg, Result, Tensor, TensorError};

/// libtorch must already know each of them.
pub(super) type Gradients = Vec<Option<Tensor>>;

struct Function(Box<dyn Fn(Vec<Tensor>) -> Result<Gradients> + Send + Sync>);

/// Wraps the closure as an operator's argument, and passes that to `call`. The backend may keep the
/// closure after `call` has returned.
pub(super) fn with_callback<R>(
    closure: impl Fn(Vec<Tensor>) -> Result<Gradients> + Send + Sync + 'static,
    call: impl FnOnce(Arg<'_>) -> R,
) -> R {
    let function = Arc::new(Function(Box::new(closure)));
    call(Arg::callback(&Callback {
        context: Arc::as_ptr(&function).cast_mut().cast(),
        invoke,
        retain,
        release,
        release_error,
    }))
}

unsafe extern "C" fn invoke(
    context: *mut c_void,
    tensors: *const Description,
    count: usize,
    gradients: *mut c_void,
    give: unsafe extern "C" fn(*mut c_void, *mut c_void),
) -> *mut c_void {
    // SAFETY: the context is a function that the backend has retained, and the tensors are ours.
    let (function, tensors) = unsafe {
        (
            &*context.cast::<Function>(),
            slice::from_raw_parts(tensors, count)
                .iter()
                .map(|tensor| Tensor::adopt(tensor))
                .collect(),
        )
    };
    match catching("a custom function", || (function.0)(tensors)) {
        Ok(results) => {
            for result in results {
                let native = result.as_ref().and_then(|result| result.node().native());
                // SAFETY: the backend's own function and list, with a tensor that is alive.
                unsafe {
                    give(
                        gradients,
                        native.map_or(ptr::null_mut(), |native| native.as_ptr()),
                    )
                };
            }
            ptr::null_mut()
        }
        Err(error) => Box::into_raw(Box::new(error)).cast(),
    }
}

unsafe extern "C" fn retain(context: *mut c_void) {
    // SAFETY: the context is the pointer of an `Arc` that is alive.
    unsafe { Arc::increment_strong_count(context.cast::<Function>()) }
}

unsafe extern "C" fn release(context: *mut c_void) {
    // SAFETY: the reference that `retain` added.
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe {
        Arc::decrement_strong_count(context.cast::<Function>())
    }));
}

pub(crate) unsafe extern "C" fn release_error(error: *mut c_void) {
    // SAFETY: the box that `invoke` returned.
    let error = unsafe { Box::from_raw(error.cast::<TensorError>()) };
    let _ = catch_unwind(AssertUnwindSafe(|| drop(error)));
}
