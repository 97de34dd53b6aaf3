//! Each optimizer's options, with `torch.optim`'s names and defaults.

use std::fmt;

use crate::error::fail;
use crate::{Result, TensorError};

/// Which update an [`Optimizer`](super::Optimizer) makes, as the class of `torch.optim` does. The
/// numbers are those of C and of a saved state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum OptimizerKind {
    /// Options: `lr`, `momentum`, `dampening`, `weight_decay`, `nesterov`, `maximize`, `capturable`.
    Sgd = 1,
    /// Options: `lr`, `beta1`, `beta2`, `eps`, `weight_decay`, `amsgrad`, `maximize`, `capturable`,
    /// `decoupled_weight_decay`.
    Adam = 2,
    /// Adam's options without the last. Its weight decay is decoupled, and 0.01 by default.
    AdamW = 3,
    /// Options: `lr`, `max_iter`, `max_eval`, `tolerance_grad`, `tolerance_change`, `history_size`,
    /// `strong_wolfe`, `maximize`.
    Lbfgs = 4,
}

impl TryFrom<i64> for OptimizerKind {
    type Error = TensorError;

    fn try_from(code: i64) -> Result<Self> {
        let all = [Self::Sgd, Self::Adam, Self::AdamW, Self::Lbfgs];
        match all.into_iter().find(|kind| *kind as i64 == code) {
            Some(kind) => Ok(kind),
            None => fail!(InvalidArgument, "there is no optimizer {code}"),
        }
    }
}

impl fmt::Display for OptimizerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sgd => "SGD",
            Self::Adam => "Adam",
            Self::AdamW => "AdamW",
            Self::Lbfgs => "L-BFGS",
        })
    }
}

/// The values that an option may have.
#[derive(Clone, Copy)]
pub(super) enum Range {
    Finite,
    NotNegative,
    BelowOne,
    Flag,
    Count,
}

impl Range {
    pub fn check(self, name: &str, value: f64) -> Result<()> {
        let (holds, wanted) = match self {
            Self::Finite => (value.is_finite(), "finite"),
            Self::NotNegative => (
                (0.0..f64::INFINITY).contains(&value),
                "finite and at least 0",
            ),
            Self::BelowOne => ((0.0..1.0).contains(&value), "at least 0 and below 1"),
            Self::Flag => (value == 0.0 || value == 1.0, "0 or 1"),
            Self::Count => (
                value >= 1.0 && value.fract() == 0.0,
                "a whole number from 1 up",
            ),
        };
        if !holds {
            fail!(InvalidArgument, "`{name}` must be {wanted}, not {value}");
        }
        Ok(())
    }
}

type Row = (&'static str, f64, Range);

/// Each option's name, default and range.
fn rows(kind: OptimizerKind) -> Vec<Row> {
    use Range::*;
    let adam = |weight_decay| {
        vec![
            ("lr", 1e-3, NotNegative),
            ("beta1", 0.9, BelowOne),
            ("beta2", 0.999, BelowOne),
            ("eps", 1e-8, NotNegative),
            ("weight_decay", weight_decay, NotNegative),
            ("amsgrad", 0.0, Flag),
            ("maximize", 0.0, Flag),
            ("capturable", 0.0, Flag),
        ]
    };
    match kind {
        OptimizerKind::Sgd => vec![
            ("lr", 1e-3, NotNegative),
            ("momentum", 0.0, NotNegative),
            ("dampening", 0.0, Finite),
            ("weight_decay", 0.0, NotNegative),
            ("nesterov", 0.0, Flag),
            ("maximize", 0.0, Flag),
            ("capturable", 0.0, Flag),
        ],
        OptimizerKind::Adam => [adam(0.0), vec![("decoupled_weight_decay", 0.0, Flag)]].concat(),
        OptimizerKind::AdamW => adam(0.01),
        OptimizerKind::Lbfgs => vec![
            ("lr", 1.0, NotNegative),
            ("max_iter", 20.0, Count),
            ("max_eval", 25.0, Count),
            ("tolerance_grad", 1e-7, Finite),
            ("tolerance_change", 1e-9, Finite),
            ("history_size", 100.0, Count),
            ("strong_wolfe", 0.0, Flag),
            ("maximize", 0.0, Flag),
        ],
    }
}

/// A value for each of one kind's options, all within their ranges.
#[derive(Clone)]
pub(super) struct Options {
    pub kind: OptimizerKind,
    rows: Vec<Row>,
}

impl Options {
    pub fn defaults(kind: OptimizerKind) -> Self {
        Self {
            kind,
            rows: rows(kind),
        }
    }

    /// These options with `changes`.
    pub fn with(&self, changes: &[(&str, f64)]) -> Result<Self> {
        let mut changed = self.clone();
        for &(name, value) in changes {
            let row = &mut changed.rows[self.place(name)?];
            row.2.check(name, value)?;
            row.1 = value;
        }
        if changed.is("nesterov") && (!changed.is("momentum") || changed.is("dampening")) {
            fail!(
                InvalidArgument,
                "`nesterov` needs a `momentum` above 0, and no `dampening`"
            );
        }
        if changed.is("capturable") && changed.get("lr") > f32::MAX.into() {
            fail!(
                InvalidArgument,
                "with `capturable`, `lr` must fit float32, and {:e} does not",
                changed.get("lr")
            );
        }
        Ok(changed)
    }

    /// As [`with`](Self::with) for a new group, in which `max_eval` follows `max_iter` unless it is
    /// given too.
    pub fn for_new_group(&self, changes: &[(&str, f64)]) -> Result<Self> {
        let changed = self.with(changes)?;
        let is_given = |name| changes.iter().any(|change| change.0 == name);
        if is_given("max_iter") && !is_given("max_eval") {
            return changed.with(&[("max_eval", (changed.get("max_iter") * 1.25).floor())]);
        }
        Ok(changed)
    }

    fn place(&self, name: &str) -> Result<usize> {
        match self.rows.iter().position(|row| row.0 == name) {
            Some(place) => Ok(place),
            None => fail!(
                InvalidArgument,
                "{} has no option {name:?}; it has {}",
                self.kind,
                Vec::from_iter(self.pairs().map(|pair| pair.0)).join(", ")
            ),
        }
    }

    /// The value of an option that the caller named.
    pub fn find(&self, name: &str) -> Result<f64> {
        self.place(name).map(|place| self.rows[place].1)
    }

    /// The value, or 0 if this kind has no such option.
    pub fn get(&self, name: &str) -> f64 {
        let row = self.rows.iter().find(|row| row.0 == name);
        row.map_or(0.0, |row| row.1)
    }

    pub fn is(&self, name: &str) -> bool {
        self.get(name) != 0.0
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.rows.iter().map(|row| (row.0, row.1))
    }
}
