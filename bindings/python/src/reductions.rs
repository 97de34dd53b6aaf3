//! The variance and its like, which take `unbiased` as well as `correction`.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "PyO3's generated code sets this lint off when it is inside one of our macros"
)]

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::argument::{At, Ints, Object};
use crate::ffi::tx_scalar;
use crate::tensor::Tensor;
use crate::{calls, output, scalar};

type Given<'a, 'py> = Option<&'a Object<'py>>;

/// Reads the dims, the correction and `keepdim`. Each has two spellings, of which one may be given.
fn options(
    name: &str,
    given: [[Given<'_, '_>; 2]; 3],
) -> PyResult<(Option<Ints>, Option<tx_scalar>, bool)> {
    let [
        [mut dim, axis],
        [mut unbiased, correction],
        [keepdim, keepdims],
    ] = given;
    // As in PyTorch, a bool alone is `unbiased`.
    if unbiased.is_none() && dim.is_some_and(|flag| flag.is_instance_of::<PyBool>()) {
        unbiased = dim.take();
    }
    let pairs = [
        ("`dim` or `axis`", dim, axis),
        ("`unbiased` or `correction`", unbiased, correction),
        ("`keepdim` or `keepdims`", keepdim, keepdims),
    ];
    if let Some((names, ..)) = pairs.iter().find(|pair| pair.1.and(pair.2).is_some()) {
        return Err(PyTypeError::new_err(format!(
            "{name}: give {names}, not both"
        )));
    }
    let correction = match unbiased {
        Some(flag) => Some(scalar::int(At(name, "unbiased").flag(flag)?.into())),
        None => correction
            .map(|number| At(name, "correction").scalar(number))
            .transpose()?,
    };
    let dims = dim
        .or(axis)
        .map(|dim| At(name, "dim").ints(dim))
        .transpose()?;
    Ok((
        dims,
        correction,
        At(name, "keepdim").switch(keepdim.or(keepdims))?,
    ))
}

fn with_mean<'py>(
    py: Python<'py>,
    class: &str,
    field: &str,
    pair: (Tensor, Tensor),
) -> PyResult<Object<'py>> {
    output::named_tuple(py, class, &[field, "mean"], vec![pair.0, pair.1])
}

macro_rules! spreads {
    ($($(#[doc = $doc:tt])+ $name:ident: $operator:path, $finish:expr;)+) => {
        #[pymethods]
        impl Tensor {$(
            $(#[doc = $doc])+
            #[pyo3(
                signature = (dim=None, unbiased=None, keepdim=None, *, correction=None, axis=None, keepdims=None),
                text_signature = "($self, dim=None, unbiased=True, keepdim=False, *, correction=None)"
            )]
            #[allow(clippy::too_many_arguments)]
            fn $name<'py>(
                &self,
                py: Python<'py>,
                dim: Option<&Object<'py>>,
                unbiased: Option<&Object<'py>>,
                keepdim: Option<&Object<'py>>,
                correction: Option<&Object<'py>>,
                axis: Option<&Object<'py>>,
                keepdims: Option<&Object<'py>>,
            ) -> PyResult<Object<'py>> {
                let given = [[dim, axis], [unbiased, correction], [keepdim, keepdims]];
                let (dims, correction, keepdim) = options(stringify!($name), given)?;
                ($finish)(py, $operator(py, self, dims.as_deref(), correction, keepdim)?)
            }
        )+}
    };
}

spreads! {
    /// The variance of all elements, or along `dim`. The sum of squares is divided by
    /// n - `correction`, where `correction` is 1 by default, and 0 with `unbiased=False`.
    var: calls::var_full, output::object;
    /// The standard deviation. The arguments are as for `var`.
    std: calls::std_full, output::object;
    /// The variance and the mean. The arguments are as for `var`.
    var_mean: calls::var_mean, |py, pair| with_mean(py, "_VarAndMean", "var", pair);
    /// The standard deviation and the mean. The arguments are as for `var`.
    std_mean: calls::std_mean, |py, pair| with_mean(py, "_StdAndMean", "std", pair);
}
