//! For a caller that settles an operator's arguments once, and then enters [`Operator::invoke`] with
//! them many times.

use tensorx_backend_abi::{Kind, WRITTEN};

use super::{Arg, Operator, bind};
use crate::Result;
use crate::error::fail;

/// What such a caller needs to know of a parameter.
pub(crate) struct Parameter<'a> {
    pub name: &'a str,
    pub is_written: bool,
    pub is_device: bool,
}

impl Operator {
    /// The dispatcher's operator with exactly this name. A builtin is not one.
    pub(crate) fn find_if_present(name: &str) -> Result<Option<&'static Self>> {
        Ok(Self::lookup(name)?.filter(|operator| !operator.is_builtin()))
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        self.params.iter().map(|param| Parameter {
            name: &param.name,
            is_written: param.is(WRITTEN),
            is_device: param.kind == Kind::Device,
        })
    }

    /// Whether its results may be taken as an `Option<Tensor>`.
    #[inline]
    pub(crate) fn gives_one_tensor(&self) -> bool {
        self.gives_one_tensor
    }

    /// Fails unless `args`, and so any others of the same kinds, suit the schema as they are.
    pub(crate) fn check_bound(&self, args: &[Arg<'_>]) -> Result<()> {
        let mut bound = bind::Bound::new();
        let bound = bind::bind(self, args, &[], &mut bound)?;
        let kind = std::mem::discriminant::<Arg<'_>>;
        let mut all = self.params.iter().zip(args.iter().zip(bound));
        match all.find(|(_, (given, bound))| kind(given) != kind(bound)) {
            Some((param, _)) => fail!(DType, "argument `{}` must be {}", param.name, param.ty),
            None => Ok(()),
        }
    }
}
