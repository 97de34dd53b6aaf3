//! A Python extension whose tensors keep their graph. Build it with the feature `pyo3`.

#![forbid(unsafe_code)]

#[pyo3::pymodule]
mod autograd_extension {
    use pyo3::prelude::*;
    use tensorx::python::AutogradTensor;

    #[pyfunction]
    fn squared(x: AutogradTensor) -> PyResult<AutogradTensor> {
        Ok(AutogradTensor(x.0.mul(&x.0)?))
    }
}
