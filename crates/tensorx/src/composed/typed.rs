//! What the generated operators share, so that each is a line or two to compile.

use smallvec::SmallVec;

use crate::backend::{Reply, Results};
use crate::call::Site;
use crate::error::fail;
use crate::{Arg, ErrorKind, Operator, Result, Tensor, TensorError, Value};

/// [`Site::call`], compiled once for each count of arguments.
#[inline(never)]
pub fn call<R: Results, const N: usize>(site: &Site, args: [Arg<'_>; N]) -> Result<R> {
    site.call(args)
}

/// Fails if libtorch is older than `version`, the first that has `operator`.
pub fn require(label: &str, operator: &str, version: &str) -> Result<()> {
    match Operator::find(operator) {
        Err(error) if error.kind() == ErrorKind::InvalidArgument => {
            let cause = format_args!("this libtorch has no {operator}; PyTorch {version} has it");
            Err(TensorError::new(ErrorKind::Unsupported, cause).within(label))
        }
        found => found.map(drop),
    }
}

#[cold]
pub fn not_together(label: &str, names: &[&str]) -> TensorError {
    let cause = format_args!(
        "these arguments cannot all be given: `{}`",
        names.join("`, `")
    );
    TensorError::new(ErrorKind::InvalidArgument, cause).within(label)
}

/// The items of an [`Arg::List`].
pub fn list<'a, T: Copy + Into<Arg<'a>>>(items: &[T]) -> SmallVec<[Arg<'a>; 8]> {
    items.iter().map(|item| (*item).into()).collect()
}

/// A list for an `int[3]` or the like, where one item stands for all.
pub fn repeated(items: &[i64]) -> Arg<'_> {
    match items {
        [all] => (*all).into(),
        _ => items.into(),
    }
}

/// The tensors that a call gave, in order.
pub struct Several(smallvec::IntoIter<[Value; 2]>);

impl Several {
    pub fn of(reply: Reply) -> Self {
        Self(reply.values.into_iter())
    }

    pub fn next(&mut self) -> Result<Tensor> {
        match self.0.next().and_then(Value::into_tensor) {
            Some(tensor) => Ok(tensor),
            None => fail!(Internal, "libtorch gave other results than expected"),
        }
    }

    /// Skips a result that is not wanted, which libtorch may have left undefined.
    pub fn next_if(&mut self, wanted: bool) -> Result<Option<Tensor>> {
        if wanted {
            return self.next().map(Some);
        }
        self.0.next();
        Ok(None)
    }
}

/// An enum of the table. Each variant has C's number, PyTorch's name, and what libtorch is given.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident: $($variant:ident = $code:literal, $text:literal, $passed:literal;)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("PyTorch's `", $text, "`.")] $variant = $code),+
        }

        impl TryFrom<i64> for $name {
            type Error = $crate::TensorError;

            fn try_from(code: i64) -> $crate::Result<Self> {
                match code {
                    $($code => Ok(Self::$variant),)+
                    _ => $crate::error::fail!(
                        InvalidArgument,
                        "{code} is none of {}",
                        [$(concat!($code, " (", $text, ")")),+].join(", ")
                    ),
                }
            }
        }

        impl From<$name> for $crate::Arg<'_> {
            fn from(choice: $name) -> Self {
                match choice {
                    $($name::$variant => $passed.into()),+
                }
            }
        }
    };
}
pub(crate) use choices;
