//! PyTorch's own tensors, with their graph, for a PyO3 extension. It needs the feature `pyo3`.

use std::ffi::c_void;
use std::ptr::NonNull;

use pyo3::exceptions::{PyIndexError, PyNotImplementedError, PyRuntimeError};
use pyo3::exceptions::{PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::{ErrorKind, Tensor, TensorError};

/// As a parameter or a result of a `#[pyfunction]`, it is a `torch.Tensor` itself, as with
/// [`Tensor::from_torch_impl`] and [`Tensor::to_torch_impl`]. One backward pass runs through
/// Python's operators and the extension's. Start one inside `Python::detach`.
#[derive(Clone, Debug)]
pub struct AutogradTensor(pub Tensor);

impl From<TensorError> for PyErr {
    fn from(error: TensorError) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::ReadOnly => PyValueError::new_err(message),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::DType => PyTypeError::new_err(message),
            ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}

impl FromPyObject<'_, '_> for AutogradTensor {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (torch, class) = (object.py().import("torch")?, object.get_type());
        let parameter = torch.getattr("nn")?.getattr("Parameter")?;
        if !class.is(torch.getattr("Tensor")?) && !class.is(parameter) {
            return Err(PyTypeError::new_err(format!(
                "from_torch: expected a torch.Tensor or Parameter, and no subclass; got {}",
                class.name()?
            )));
        }
        // From the base class, since an instance's own attribute could be anything.
        let field = (torch.getattr("_C")?.getattr("TensorBase")?).getattr("_cdata")?;
        let address: usize = field.call_method1("__get__", (object,))?.extract()?;
        let address = NonNull::new(address as *mut c_void)
            .ok_or_else(|| PyValueError::new_err("from_torch: the tensor is undefined"))?;
        // SAFETY: `object` keeps that tensor alive.
        Ok(Self(unsafe { Tensor::from_torch_impl(address)? }))
    }
}

impl<'py> IntoPyObject<'py> for AutogradTensor {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let module = py.import("torch._C")?;
        let (_holder, address) = self.0.to_torch_impl()?;
        // SAFETY: a new reference or null. The capsule is used only while `_holder` lives.
        let capsule = unsafe {
            let capsule = pyo3::ffi::PyCapsule_New(address.as_ptr(), std::ptr::null(), None);
            Bound::from_owned_ptr_or_err(py, capsule)?
        };
        module.call_method1("_wrap_tensor_impl", (capsule,))
    }
}
