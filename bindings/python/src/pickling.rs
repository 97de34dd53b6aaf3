//! `pickle` and `copy`. Each gives a new leaf tensor with its own copy of the elements.

use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::argument::{At, Object};
use crate::create::as_leaf;
use crate::gil::{self, Work};
use crate::tensor::Tensor;
use crate::{calls, device, dtype, ffi, nested, output};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.setattr("_rebuild", wrap_pyfunction!(_rebuild, module)?)
}

/// Stored pickles name this function, so its name and its arguments must stay.
#[pyfunction]
#[pyo3(signature = (data, shape, dtype, device, requires_grad, /))]
fn _rebuild(
    data: &[u8],
    shape: &Object<'_>,
    dtype: &Object<'_>,
    device: &Object<'_>,
    requires_grad: bool,
) -> PyResult<Tensor> {
    let (py, at) = (shape.py(), |name| At("unpickling", name));
    let shape = at("shape").ints(shape)?;
    let (dtype, device) = (at("dtype").dtype(dtype)?, at("device").device(device)?);
    let count = data.len() / dtype::size(dtype).max(1);
    if count * dtype::size(dtype) != data.len() {
        return Err(PyValueError::new_err(
            "unpickling: the data is not a whole number of elements",
        ));
    }
    let work = Work::NONE.and_shape(&shape).and_device(device);
    let tensor = output::tensor(|out| {
        // SAFETY: the data holds that many elements, and `bytes` never changes.
        gil::run(py, work, || unsafe {
            ffi::tx_from_data(
                data.as_ptr().cast(),
                count,
                shape.as_ptr(),
                shape.len(),
                dtype,
                device,
                out,
            )
        })
    })?;
    as_leaf(py, tensor, requires_grad)
}

#[pymethods]
impl Tensor {
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let dtype = self.dtype();
        let size = (self.numel() as isize).checked_mul(dtype::size(dtype) as isize);
        let size =
            size.ok_or_else(|| PyMemoryError::new_err("the tensor is too large to pickle"))?;
        let data = PyBytes::new_with(py, size as usize, |bytes| {
            // SAFETY: the buffer has the size of the elements.
            unsafe { nested::copy_out(py, self, dtype, bytes.as_mut_ptr().cast()) }
        })?;
        let args = (
            data,
            self.shape(),
            dtype::to_python(py, dtype)?,
            device::to_python(py, self.device())?,
            calls::requires_grad(py, self)?,
        );
        output::object(
            py,
            (py.import("tensorx._native")?.getattr("_rebuild")?, args),
        )
    }

    fn __copy__(&self, py: Python<'_>) -> PyResult<Tensor> {
        let copy = calls::copy(py, &calls::detach(py, self)?)?;
        as_leaf(py, copy, calls::requires_grad(py, self)?)
    }

    #[pyo3(signature = (memo, /))]
    fn __deepcopy__(&self, memo: &Object<'_>) -> PyResult<Tensor> {
        let py = memo.py();
        let copy = self.__copy__(py)?;
        if calls::is_leaf(py, self)?
            && let Some(grad) = calls::grad(py, self)?
        {
            calls::set_grad(py, &copy, &grad.__copy__(py)?)?;
        }
        Ok(copy)
    }
}
