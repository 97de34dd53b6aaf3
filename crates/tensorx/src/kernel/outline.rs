//! Checks a call's arguments and works out its results, without reading an element.

use smallvec::SmallVec;

use super::run::Pass;
use super::signature::{Equate, Shape, shown};
use super::{Defined, registry};
use crate::dlpack::MAX_RANK;
use crate::error::fail;
use crate::guest::catching;
use crate::{DType, Device, Result, Scalar};

/// An argument as a function of shapes sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ShapeArg<'a> {
    /// A tensor's shape and dtype.
    Tensor(&'a [i64], DType),
    /// A number or a bool.
    Scalar(Scalar),
    /// A string.
    Str(&'a str),
}

/// A result that is still to be allocated.
pub(super) struct Outline {
    pub shape: Shape,
    pub dtype: DType,
    /// Absent for that of the arguments.
    pub device: Option<Device>,
}

pub(super) type Outlines = SmallVec<[Outline; 2]>;

pub(super) fn takes_gradient(dtype: DType) -> bool {
    dtype.is_floating() || dtype.is_complex()
}

/// The [`Equate`] of extents that are numbers.
pub(super) fn refuse(_: i64, _: i64, message: String) -> Result<()> {
    fail!(InvalidArgument, "{message}")
}

fn tensors_of<'a>(args: &[ShapeArg<'a>]) -> impl Iterator<Item = (&'a [i64], DType)> {
    args.iter().filter_map(|arg| match *arg {
        ShapeArg::Tensor(shape, dtype) => Some((shape, dtype)),
        _ => None,
    })
}

impl Defined {
    /// Describes the results of a forward or backward pass in `results`, which must be empty. A
    /// backward pass has one result for each tensor argument, and that result is empty if the
    /// argument takes no gradient.
    pub(super) fn outline(
        &self,
        pass: Pass,
        args: &[ShapeArg<'_>],
        equate: &mut Equate<'_>,
        results: &mut Outlines,
    ) -> Result<()> {
        let (args, gradients) = args.split_at(self.schema.parameters.len());
        self.results(args, equate, results)?;
        if pass == Pass::Forward {
            return Ok(());
        }
        // Check the gradients too. The backward kernel trusts their sizes, and anyone can call it
        // by name.
        for (index, (result, (shape, dtype))) in
            results.iter().zip(tensors_of(gradients)).enumerate()
        {
            let misfit = || {
                let (given, wanted) = (shown(shape), shown(&result.shape));
                format!(
                    "the gradient of result {index} is {dtype} {given}, but the result is {} {wanted}",
                    result.dtype
                )
            };
            if (shape.len(), dtype) != (result.shape.len(), result.dtype) {
                fail!(InvalidArgument, "{}", misfit());
            }
            for (a, b) in shape.iter().zip(&result.shape).filter(|(a, b)| a != b) {
                equate(*a, *b, misfit())?;
            }
        }
        let gradient_of = |(shape, dtype)| Outline {
            shape: Shape::from_slice(if takes_gradient(dtype) { shape } else { &[0] }),
            dtype,
            device: None,
        };
        *results = tensors_of(args).map(gradient_of).collect();
        Ok(())
    }

    fn results(
        &self,
        args: &[ShapeArg<'_>],
        equate: &mut Equate<'_>,
        results: &mut Outlines,
    ) -> Result<()> {
        let (mut shapes, mut first_dtype) = (SmallVec::<[&[i64]; 8]>::new(), None);
        for (parameter, (shape, dtype)) in self.schema.tensors().zip(tensors_of(args)) {
            if let Some(wanted) = self.dtypes[shapes.len()].filter(|wanted| *wanted != dtype) {
                fail!(
                    DType,
                    "argument `{}` is {dtype}, but the kernel takes {wanted}; cast it first",
                    parameter.name
                );
            }
            first_dtype.get_or_insert(dtype);
            shapes.push(shape);
        }
        for (dtype, device) in self.dtypes[shapes.len()..].iter().zip(&self.result_devices) {
            results.push(Outline {
                shape: Shape::new(),
                dtype: dtype.or(first_dtype).expect("a schema has a tensor"),
                device: *device,
            });
        }
        if let Some(signature) = &self.signature {
            signature.apply(&shapes, equate, results)?;
        }
        if let Some(shape_of) = &self.given.shape_fn {
            for (index, result) in results.iter_mut().enumerate() {
                result.shape = checked(index, catching("it", || shape_of(args, index))?)?;
            }
        }
        Ok(())
    }

    /// Fails unless `args` are the schema's in number and in kind.
    pub(super) fn check_kinds(&self, pass: Pass, args: &[ShapeArg<'_>]) -> Result<()> {
        let schema = &self.schema;
        let gradients = usize::from(pass == Pass::Backward) * schema.result_count;
        let suits = |(ty, arg): (&str, &ShapeArg<'_>)| match arg {
            ShapeArg::Tensor(shape, _) => ty == "Tensor" && shape.iter().all(|size| *size >= 0),
            ShapeArg::Str(_) => ty == "str",
            ShapeArg::Scalar(_) => ty != "Tensor" && ty != "str",
        };
        if args.len() != schema.parameters.len() + gradients
            || !schema.backward_types().zip(args).all(suits)
        {
            fail!(InvalidArgument, "the arguments do not fit {}", schema.text);
        }
        Ok(())
    }

    /// A tracer knows only the device of the arguments.
    pub(super) fn check_traceable(&self) -> Result<()> {
        if self.result_devices.iter().any(Option::is_some) {
            fail!(
                Unsupported,
                "it cannot be traced or compiled, since its definition names a device for a result"
            );
        }
        Ok(())
    }
}

fn checked(index: usize, shape: Vec<i64>) -> Result<Shape> {
    if shape.len() > MAX_RANK || shape.iter().any(|extent| *extent < 0) {
        fail!(
            InvalidArgument,
            "its function of shapes gave {shape:?} for result {index}, which is no shape"
        );
    }
    Ok(shape.into())
}

/// The shape and dtype of each result of a defined operator, for a tracer.
#[doc(hidden)]
pub fn defined_operator_results(
    name: &str,
    args: &[ShapeArg<'_>],
) -> Result<Vec<(Vec<i64>, DType)>> {
    let defined = registry::find(name)?;
    let mut results = Outlines::new();
    (defined.check_traceable())
        .and_then(|()| defined.check_kinds(Pass::Forward, args))
        .and_then(|()| defined.results(args, &mut refuse, &mut results))
        .map_err(|error| error.within(name))?;
    let pair = |result: Outline| (result.shape.into_vec(), result.dtype);
    Ok(results.into_iter().map(pair).collect())
}
