//! Tensors from nested lists of numbers, and back.

use std::ffi::c_void;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyList};

use crate::argument::{At, Ints, Object, is_sequence};
use crate::ffi::{self, tx_dtype, tx_scalar};
use crate::gil::{self, Work};
use crate::tensor::Tensor;
use crate::{calls, device, dtype, output, scalar};

/// The numbers in nested lists, in row-major order.
pub struct Nest {
    shape: Ints,
    /// The depth at which the numbers lie, once that is known.
    rank: Option<usize>,
    numbers: Vec<tx_scalar>,
    /// Whether some came as doubles from NumPy or a tensor, and so must not be narrowed.
    has_doubles: bool,
}

impl Nest {
    pub fn read(at: At<'_>, data: &Object<'_>) -> PyResult<Self> {
        let mut nest = Self {
            shape: Ints::new(),
            rank: None,
            numbers: Vec::new(),
            has_doubles: false,
        };
        nest.visit(data, 0)
            .map_err(|error| at.blame(data.py(), error))?;
        Ok(nest)
    }

    fn visit(&mut self, item: &Object<'_>, depth: usize) -> PyResult<()> {
        if is_sequence(item) {
            return self.visit_list(item, depth);
        }
        let is_builtin = item.is_exact_instance_of::<PyFloat>() || item.is_instance_of::<PyInt>();
        if !is_builtin && let Some(given) = item.getattr_opt("dtype")? {
            self.has_doubles |= dtype::from_python(&given)?.is_some_and(|given| {
                !dtype::is_integer(given)
                    && given.bits >= 64
                    && given.bits == dtype::widest(given).bits
            });
            let plain = item.call_method0("tolist")?;
            if !plain.hasattr("dtype")? {
                return self.visit(&plain, depth);
            }
        }
        let Some(number) = scalar::from_python(item)? else {
            let class = item.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "expected numbers or lists of them, got {class}"
            )));
        };
        if *self.rank.get_or_insert(depth) != depth {
            return Err(ragged(depth));
        }
        self.numbers
            .try_reserve(1)
            .map_err(|_| pyo3::exceptions::PyMemoryError::new_err(()))?;
        self.numbers.push(number);
        Ok(())
    }

    fn visit_list(&mut self, list: &Object<'_>, depth: usize) -> PyResult<()> {
        let length = list.len()?;
        if self.rank.is_none() {
            if depth == ffi::TX_MAX_RANK {
                return Err(PyValueError::new_err(format!(
                    "the lists are nested more than {depth} deep"
                )));
            }
            self.shape.push(length as i64);
            self.rank = (length == 0).then_some(depth + 1);
        }
        if self.shape.get(depth) != Some(&(length as i64)) {
            return Err(ragged(depth));
        }
        // By position, so that a list which changes meanwhile cannot give another count.
        (0..length).try_for_each(|index| self.visit(&list.get_item(index)?, depth + 1))
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The dtype that PyTorch would choose.
    pub fn natural_dtype(&self) -> tx_dtype {
        match self.numbers.iter().map(|number| number.kind).max() {
            Some(ffi::TX_KIND_BOOL) => dtype::BOOL,
            Some(ffi::TX_KIND_INT) => dtype::INT64,
            Some(ffi::TX_KIND_UINT) => dtype::UINT64,
            Some(ffi::TX_KIND_COMPLEX) if self.has_doubles => dtype::COMPLEX128,
            Some(ffi::TX_KIND_COMPLEX) => dtype::COMPLEX64,
            _ if self.has_doubles => dtype::FLOAT64,
            _ => dtype::FLOAT32,
        }
    }

    /// A new tensor on the CPU.
    pub fn to_tensor(&self, py: Python<'_>, at: At<'_>, dtype: tx_dtype) -> PyResult<Tensor> {
        let (wide, words) = self.words(py, dtype).map_err(|error| at.blame(py, error))?;
        let tensor = calls::zeros(py, &self.shape, dtype, device::CPU)?;
        if !self.is_empty() {
            // SAFETY: a live handle, and that many elements of that dtype.
            gil::run(py, Work::NONE.and(&tensor), || unsafe {
                ffi::tx_copy_from_data(
                    tensor.as_ptr(),
                    wide,
                    words.as_ptr().cast(),
                    self.numbers.len(),
                )
            })?;
        }
        Ok(tensor)
    }

    /// The numbers as 64-bit words, and the dtype of those. It is wide enough that only the final
    /// cast to `dtype` rounds.
    fn words(&self, py: Python<'_>, dtype: tx_dtype) -> PyResult<(tx_dtype, Vec<u64>)> {
        let is_complex = dtype::is_complex(dtype);
        let mut words = output::reserved(self.numbers.len() * (1 + usize::from(is_complex)))?;
        for number in &self.numbers {
            if is_complex {
                words.extend([number.real.to_bits(), number.imag.to_bits()]);
            } else if number.kind == ffi::TX_KIND_COMPLEX {
                let name = dtype::to_python(py, dtype)?;
                return Err(PyTypeError::new_err(format!(
                    "a complex number does not fit in {name}"
                )));
            } else if !dtype::is_integer(dtype) {
                words.push(number.real.to_bits());
            } else if let Some(integer) = fitted(*number, dtype) {
                words.push(integer as u64);
            } else {
                let (number, name) = (
                    scalar::to_python(py, *number)?,
                    dtype::to_python(py, dtype)?,
                );
                return Err(PyOverflowError::new_err(format!(
                    "{number} does not fit in {name}"
                )));
            }
        }
        Ok((
            if dtype::is_bool(dtype) {
                dtype::FLOAT64
            } else {
                dtype::widest(dtype)
            },
            words,
        ))
    }
}

fn ragged(depth: usize) -> PyErr {
    PyValueError::new_err(format!(
        "the lists differ in length or depth at dimension {depth}"
    ))
}

/// The number without its fraction, if the integer type `dtype` holds that.
fn fitted(number: tx_scalar, dtype: tx_dtype) -> Option<i128> {
    let integer = match number.kind {
        ffi::TX_KIND_FLOAT if number.real.is_nan() => return None,
        ffi::TX_KIND_FLOAT => number.real as i128,
        ffi::TX_KIND_UINT => (number.integer as u64).into(),
        _ => number.integer.into(),
    };
    let count = 1i128 << dtype.bits.min(64);
    let least = if dtype.code == dtype::INT64.code {
        -count / 2
    } else {
        0
    };
    (least..least + count).contains(&integer).then_some(integer)
}

/// Copies all elements to `data`, cast to `dtype`.
///
/// # Safety
/// `data` must have room for them.
pub unsafe fn copy_out(
    py: Python<'_>,
    t: &Tensor,
    dtype: tx_dtype,
    data: *mut c_void,
) -> PyResult<()> {
    let count = t.numel() as usize;
    // SAFETY: the caller's promise.
    gil::run(py, Work::NONE.and(t), || unsafe {
        ffi::tx_copy_to_data(t.as_ptr(), dtype, data, count)
    })
}

/// The elements as nested lists. `T` is the layout of `dtype`, and any bytes make one.
fn lists_of<'py, T: Copy>(
    py: Python<'py>,
    t: &Tensor,
    dtype: tx_dtype,
    convert: fn(Python<'py>, T) -> PyResult<Object<'py>>,
) -> PyResult<Object<'py>> {
    assert_eq!(size_of::<T>(), dtype::size(dtype));
    let mut elements = output::reserved::<T>(t.numel() as usize)?;
    // SAFETY: the vector has room for every element, and the copy writes them all or fails.
    unsafe {
        copy_out(py, t, dtype, elements.as_mut_ptr().cast())?;
        elements.set_len(t.numel() as usize);
    }
    build(
        py,
        t.shape(),
        &mut elements.into_iter().map(|element| convert(py, element)),
    )
}

fn build<'py>(
    py: Python<'py>,
    shape: &[i64],
    numbers: &mut dyn Iterator<Item = PyResult<Object<'py>>>,
) -> PyResult<Object<'py>> {
    let Some((length, rest)) = shape.split_first() else {
        return numbers.next().expect("there is a number for each position");
    };
    // Python makes the list, so that one too long for memory is a `MemoryError`.
    let list = PyList::new(py, [py.None()])?
        .as_sequence()
        .repeat(*length as usize)?;
    for index in 0..*length as usize {
        list.set_item(index, build(py, rest, numbers)?)?;
    }
    Ok(list.into_any())
}

#[pymethods]
impl Tensor {
    /// The elements as nested lists of Python numbers; one number if there are no dimensions.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let wide = dtype::widest(self.dtype());
        if dtype::is_bool(wide) {
            lists_of(py, self, wide, |py, byte: u8| output::object(py, byte != 0))
        } else if dtype::is_complex(wide) {
            lists_of(py, self, wide, |py, [real, imag]: [f64; 2]| {
                Ok(PyComplex::from_doubles(py, real, imag).into_any())
            })
        } else if wide.code == dtype::INT64.code {
            lists_of::<i64>(py, self, wide, output::object)
        } else if wide.code == dtype::UINT64.code {
            lists_of::<u64>(py, self, wide, output::object)
        } else {
            lists_of::<f64>(py, self, wide, output::object)
        }
    }
}
