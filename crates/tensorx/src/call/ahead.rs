//! Support for a caller that prepares an operator's arguments once, and then calls
//! [`Operator::invoke`] with them many times, as an exported program does.

use tensorx_backend_abi::{Kind, WRITTEN};

use super::{Arg, Operator, bind};
use crate::error::fail;
use crate::tensor::Backing;
use crate::{Result, Scalar};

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

    /// Whether it is one of ATen's, changes no tensor, and only gives results or an error.
    pub(crate) fn is_pure(&self) -> bool {
        self.is_pure
    }

    /// Whether it takes elements by their place in a storage, and so can reach past its argument.
    pub(crate) fn addresses_storage(&self) -> bool {
        self.params.iter().any(|it| it.name == "storage_offset")
    }

    /// Whether it is pure, and arguments with equal elements give equal results.
    pub(crate) fn is_foldable(&self) -> bool {
        self.is_pure && !self.is_random && !self.addresses_storage() && self.takes_shortcuts
    }

    /// Whether it may change an argument, or anything else.
    pub(crate) fn may_write(&self) -> bool {
        self.writes || !self.name().starts_with("aten::")
    }

    /// Whether it is pure, and no result shares memory with an argument.
    pub(crate) fn gives_new_memory(&self) -> bool {
        self.is_pure && self.policy.gives_new_memory
    }

    /// Whether its schema says that a result may share an argument's memory.
    pub(crate) fn declares_a_view(&self) -> bool {
        self.declares_a_view
    }

    /// The position of a flag without which it only gives its first argument back.
    pub(crate) fn idle_without(&self) -> Option<usize> {
        let is_idle = self.policy.idle_unless_training && self.takes_shortcuts;
        self.params
            .iter()
            .position(|param| is_idle && param.name == "train")
    }

    /// The same operator, but faster while autograd is off: it does not tie a view to its base. No
    /// result that shares an argument's memory may be written, or reach the user.
    pub(crate) fn untracked_form(&'static self) -> Result<&'static Self> {
        Ok(Self::lookup_form(self.name(), true)?.unwrap_or(self))
    }

    /// The inverse of [`untracked_form`](Self::untracked_form).
    pub(crate) fn tracked_form(&self) -> Result<&'static Self> {
        Self::find(self.name())
    }

    /// The in-place version of this operator, if it has one that computes the same result. It is
    /// untracked, since nothing else may hold what it overwrites.
    pub(crate) fn in_place_form(&self) -> Result<Option<&'static Self>> {
        if !self.policy.same_in_place || !self.takes_shortcuts || self.policy.looks_at_calls() {
            return Ok(None);
        }
        let name = match self.name().split_once('.') {
            Some((base, overload)) => format!("{base}_.{overload}"),
            None => format!("{}_", self.name()),
        };
        Self::lookup_form(&name, true)
    }

    /// Whether this [in-place form](Self::in_place_form) may be called on `args` instead of the
    /// ordinary operator. The caller must have no further use for the first argument.
    #[inline]
    pub(crate) fn may_overwrite(&self, args: &[Arg<'_>]) -> bool {
        let [Arg::Tensor(target), rest @ ..] = args else {
            return false;
        };
        let node = target.node();
        let is_own =
            node.is_unique() && matches!(node.backing, Backing::Libtorch) && !node.is_anchored();
        let Some(native) = node.native().filter(|_| is_own) else {
            return false;
        };
        // The policy table names no operator with a third tensor.
        let other = match rest.first() {
            Some(Arg::Tensor(other)) => match other.node().native() {
                Some(native) => native.as_ptr(),
                None => return false,
            },
            Some(Arg::Scalar(Scalar::Complex(..))) => return false,
            _ => std::ptr::null_mut(),
        };
        // SAFETY: the handles keep both alive.
        unsafe { (self.table.may_overwrite)(native.as_ptr(), other) }
    }

    /// Checks that `args` match the schema with no conversion. If they do, so will any later
    /// arguments of the same kinds.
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
