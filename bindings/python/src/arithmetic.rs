//! Python's arithmetic and comparison operators.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "PyO3's generated code sets this lint off when it is inside one of our macros"
)]

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;

use crate::argument::{At, Object};
use crate::ffi::tx_scalar;
use crate::tensor::Tensor;
use crate::{calls, create, foreign, output, scalar};

/// Applies the operator that suits the type of `other`, or returns `None` if we do not handle that
/// type. Another library's array is imported and handled here. If it were left to that library, the
/// result would silently be outside our autograd graph.
#[inline(always)]
fn apply<'py, R>(
    t: &Tensor,
    other: &Object<'py>,
    for_tensor: impl FnOnce(Python<'py>, &Tensor, &Tensor) -> PyResult<R>,
    for_number: impl FnOnce(Python<'py>, &Tensor, tx_scalar) -> PyResult<R>,
) -> PyResult<Option<R>> {
    let py = other.py();
    let shared;
    let tensor = match other.cast_exact::<Tensor>() {
        Ok(tensor) => Some(tensor),
        Err(_) => {
            if let Some(number) = scalar::from_python(other)? {
                return for_number(py, t, number).map(Some);
            }
            shared = create::shared(other)?;
            shared.as_ref()
        }
    };
    tensor
        .map(|tensor| for_tensor(py, t, tensor.get()))
        .transpose()
}

/// The result, or `NotImplemented` so that the other operand gets its turn.
#[inline(always)]
fn answer(py: Python<'_>, result: Option<Tensor>) -> PyResult<Object<'_>> {
    match result {
        Some(tensor) => output::object(py, tensor),
        None => Ok(py.NotImplemented().into_bound(py)),
    }
}

/// The left operand as a tensor, if it is one or is a NumPy array. Other libraries' arrays are left
/// alone: Python calls `__radd__` for `other += t` too, and our result would then replace `other`
/// instead of being written to it. Only NumPy lets us tell that from `other + t`.
fn shared_on_the_left<'py>(other: &Object<'py>) -> PyResult<Option<Bound<'py, Tensor>>> {
    if other.is_instance_of::<Tensor>() || foreign::is_instance(other, "numpy", "ndarray") {
        create::shared(other)
    } else {
        Ok(None)
    }
}

/// An operator with the tensor on the right.
fn reflected<'py>(
    t: &Tensor,
    other: &Object<'py>,
    for_array: impl FnOnce(Python<'py>, &Tensor, &Tensor) -> PyResult<Tensor>,
    for_number: impl FnOnce(Python<'py>, tx_scalar, &Tensor) -> PyResult<Tensor>,
) -> PyResult<Object<'py>> {
    let py = other.py();
    match scalar::from_python(other)? {
        Some(number) => output::object(py, for_number(py, number, t)?),
        None => with_array(py, shared_on_the_left(other)?, |left| {
            for_array(py, left, t)
        }),
    }
}

fn written(method: &str, other: &Object<'_>, outcome: Option<()>) -> PyResult<()> {
    outcome.ok_or_else(|| At(method, "other").expected("a tensor or a number", other))
}

/// The result of `operator` on `array`, or `NotImplemented` if there is none.
#[inline]
fn with_array<'py>(
    py: Python<'py>,
    array: Option<Bound<'py, Tensor>>,
    operator: impl FnOnce(&Tensor) -> PyResult<Tensor>,
) -> PyResult<Object<'py>> {
    answer(py, array.map(|array| operator(array.get())).transpose()?)
}

fn no_modulo(modulo: Option<&Object<'_>>) -> PyResult<()> {
    match modulo {
        Some(_) => Err(PyTypeError::new_err("pow: a tensor takes no modulus")),
        None => Ok(()),
    }
}

/// Each operator lists the functions to call for a tensor, for a number, and for a number on the
/// left, and then the in-place versions of the first two. They are generated in one block because a
/// method and its reflection share one slot of the Python type.
macro_rules! binary_operators {
    ($(
        $plain:ident $reflected:ident: $tensor:expr, $number:expr, $left:expr;
        $in_place:ident: $tensor_:expr, $number_:expr;
    )+) => {
        #[pymethods]
        impl Tensor {$(
            fn $plain<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                answer(other.py(), apply(self, other, $tensor, $number)?)
            }

            fn $reflected<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
                reflected(self, other, $tensor, $left)
            }

            fn $in_place(&self, other: &Object<'_>) -> PyResult<()> {
                written(stringify!($in_place), other, apply(self, other, $tensor_, $number_)?)
            }
        )+}
    };
}

binary_operators! {
    __add__ __radd__: calls::add, calls::add_scalar, |py, x, t| calls::add_scalar(py, t, x);
    __iadd__: calls::add_, calls::add_scalar_;
    __sub__ __rsub__: calls::sub, calls::sub_scalar, calls::scalar_sub;
    __isub__: calls::sub_, calls::sub_scalar_;
    __mul__ __rmul__: calls::mul, calls::mul_scalar, |py, x, t| calls::mul_scalar(py, t, x);
    __imul__: calls::mul_, calls::mul_scalar_;
    __truediv__ __rtruediv__: calls::div, calls::div_scalar, calls::scalar_div;
    __itruediv__: calls::div_, calls::div_scalar_;
    __floordiv__ __rfloordiv__: calls::floor_divide, calls::floor_divide_scalar, calls::scalar_floor_divide;
    __ifloordiv__: calls::floor_divide_, calls::floor_divide_scalar_;
    __mod__ __rmod__: calls::remainder, calls::remainder_scalar, calls::scalar_remainder;
    __imod__: calls::remainder_, calls::remainder_scalar_;
    __and__ __rand__: calls::bitwise_and, calls::bitwise_and_scalar, |py, x, t| calls::bitwise_and_scalar(py, t, x);
    __iand__: calls::bitwise_and_, calls::bitwise_and_scalar_;
    __or__ __ror__: calls::bitwise_or, calls::bitwise_or_scalar, |py, x, t| calls::bitwise_or_scalar(py, t, x);
    __ior__: calls::bitwise_or_, calls::bitwise_or_scalar_;
    __xor__ __rxor__: calls::bitwise_xor, calls::bitwise_xor_scalar, |py, x, t| calls::bitwise_xor_scalar(py, t, x);
    __ixor__: calls::bitwise_xor_, calls::bitwise_xor_scalar_;
    __lshift__ __rlshift__: calls::bitwise_left_shift, calls::bitwise_left_shift_scalar, calls::scalar_bitwise_left_shift;
    __ilshift__: calls::bitwise_left_shift_, calls::bitwise_left_shift_scalar_;
    __rshift__ __rrshift__: calls::bitwise_right_shift, calls::bitwise_right_shift_scalar, calls::scalar_bitwise_right_shift;
    __irshift__: calls::bitwise_right_shift_, calls::bitwise_right_shift_scalar_;
}

#[pymethods]
impl Tensor {
    fn __pow__<'py>(
        &self,
        other: &Object<'py>,
        modulo: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        no_modulo(modulo)?;
        answer(
            other.py(),
            apply(self, other, calls::pow, calls::pow_scalar)?,
        )
    }

    fn __rpow__<'py>(
        &self,
        other: &Object<'py>,
        modulo: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        no_modulo(modulo)?;
        reflected(self, other, calls::pow, calls::scalar_pow)
    }

    fn __ipow__(&self, other: &Object<'_>, modulo: Option<&Object<'_>>) -> PyResult<()> {
        no_modulo(modulo)?;
        written(
            "__ipow__",
            other,
            apply(self, other, calls::pow_, calls::pow_scalar_)?,
        )
    }

    fn __matmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        let py = other.py();
        with_array(py, create::shared(other)?, |right| {
            calls::matmul(py, self, right)
        })
    }

    fn __rmatmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        let py = other.py();
        with_array(py, shared_on_the_left(other)?, |left| {
            calls::matmul(py, left, self)
        })
    }

    fn __richcmp__<'py>(
        &self,
        other: &Object<'py>,
        comparison: CompareOp,
    ) -> PyResult<Object<'py>> {
        let result = match comparison {
            CompareOp::Lt => apply(self, other, calls::less, calls::less_scalar),
            CompareOp::Le => apply(self, other, calls::less_equal, calls::less_equal_scalar),
            CompareOp::Eq => apply(self, other, calls::equal, calls::equal_scalar),
            CompareOp::Ne => apply(self, other, calls::not_equal, calls::not_equal_scalar),
            CompareOp::Gt => apply(self, other, calls::greater, calls::greater_scalar),
            CompareOp::Ge => apply(
                self,
                other,
                calls::greater_equal,
                calls::greater_equal_scalar,
            ),
        };
        answer(other.py(), result?)
    }

    /// By identity, as in PyTorch, so that a tensor can be the key to its optimizer's state.
    fn __hash__(slf: &Bound<'_, Self>) -> usize {
        slf.as_ptr().addr() >> 4
    }

    fn __neg__(&self, py: Python<'_>) -> PyResult<Tensor> {
        calls::neg(py, self)
    }

    fn __pos__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    fn __abs__(&self, py: Python<'_>) -> PyResult<Tensor> {
        calls::abs(py, self)
    }

    fn __invert__(&self, py: Python<'_>) -> PyResult<Tensor> {
        calls::bitwise_not(py, self)
    }
}
