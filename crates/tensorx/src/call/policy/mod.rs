//! What we know about an operator beyond its schema. The facts are the rows of [`table`], and an
//! operator's [`Policy`] is resolved from them once, when it is looked up.

mod given;
mod table;

use smallvec::SmallVec;
use tensorx_backend_abi::{Kind, WRITTEN};

pub(super) use self::given::Given;
use self::table::TABLE;
use super::operator::Param;
use super::{Arg, Operator, operator_names};
use crate::error::fail;
use crate::{Result, Tensor, Value};

struct Row {
    operators: Operators,
    rule: Rule,
    reason: &'static str,
}

/// Which of ATen's operators a row is about.
enum Operators {
    /// Names, separated by white space. `add` means every overload, `add.Tensor` one of them, and
    /// `add.default` the one with no name. A name that ends in `?` is missing from some supported
    /// version of PyTorch.
    Named(&'static str),
    /// Every operator that has a parameter of this name, whose type is an integer or a list of
    /// them.
    WithInts(&'static str),
    /// Every operator for which the backend sets this flag, unless it [touches no
    /// element](Rule::TouchesNoElement).
    Flagged(i64),
}

/// The names of the parameters that a rule reads. `a|b` is whichever the operator has. One that
/// ends in `?` may be missing; any other that is missing makes the operator unusable.
type Params = &'static [&'static str];

type Judge = fn(&Call<'_>) -> Result<Verdict>;

#[derive(Clone, Copy)]
enum Rule {
    /// Runs before the operator, and may refuse the call or change it.
    Guard(Params, Judge),
    /// Runs after the operator has failed, and may give a better error.
    Explain(Params, Judge),
    /// It updates running statistics. The first parameter is the flag that turns this on, if the
    /// operator has one, and the others are the statistics. The kernel writes to copies, which are
    /// copied back once it has succeeded.
    KeepsStatistics(Params),
    /// Its schema declares a write, but no element changes.
    TouchesNoElement,
    /// It writes one value everywhere, so the target may be a broadcast view.
    Fills,
    /// It neither writes to its inputs nor gives a view of one, so it may be shown read-only
    /// memory as writable.
    OnlyReads,
    /// A second run after a failed one gives what one run would.
    Repeatable,
    /// Its in-place form, whose name ends in `_`, gives the same bits when the first argument is
    /// floating.
    SameInPlace,
    /// Its results never share memory with an argument. That is also true of the operators of
    /// [`OnlyReads`](Self::OnlyReads) and [`SameInPlace`](Self::SameInPlace), which need no row.
    GivesNewMemory,
    /// It gives its first argument back unless the parameter `train` is set.
    IdleUnlessTraining,
    /// It has no result, and does nothing but fail if its arguments break a condition.
    OnlyChecks,
}

/// What a guard makes of a call that it does not refuse.
pub(super) enum Verdict {
    Proceed,
    /// Proceed with these values for the arguments at these positions.
    With(Vec<(usize, Value)>),
    /// This is the result, and the operator must not run.
    Gives(Tensor),
}

impl From<()> for Verdict {
    fn from((): ()) -> Self {
        Self::Proceed
    }
}

/// Where each of a rule's parameters is in one operator's schema.
type Positions = SmallVec<[Option<usize>; 6]>;

/// A call as one rule sees it.
struct Call<'a> {
    params: &'a [Param],
    args: &'a [Arg<'a>],
    positions: &'a [Option<usize>],
}

impl<'a> Call<'a> {
    fn given<const N: usize>(&self) -> [Given<'a>; N] {
        std::array::from_fn(|at| Given::new(self.params, self.args, self.positions[at]))
    }
}

/// Every fact about one operator.
#[derive(Default)]
pub(super) struct Policy {
    guards: Vec<(Positions, Judge)>,
    explainers: Vec<(Positions, Judge)>,
    statistics: Option<Positions>,
    /// The parameters whose defaults libtorch may have misread.
    doubtful_defaults: Vec<usize>,
    pub touches_no_element: bool,
    pub fills: bool,
    pub only_reads: bool,
    pub repeatable: bool,
    pub same_in_place: bool,
    pub gives_new_memory: bool,
    pub idle_unless_training: bool,
    pub only_checks: bool,
}

/// Whether `pattern`, a word of [`Operators::Named`], covers `name`, which has no namespace.
fn covers(pattern: &str, name: &str) -> bool {
    let pattern = pattern.trim_end_matches('?');
    match pattern.strip_suffix(".default") {
        Some(base) => base == name,
        None => name
            .strip_prefix(pattern)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
    }
}

impl Row {
    fn positions(&self, wanted: Params, params: &[Param]) -> Result<Positions> {
        let find = |wanted: &&str| {
            let names = wanted.trim_end_matches('?').split('|');
            let is_it = |param: &Param| names.clone().any(|name| name == param.name);
            match params.iter().position(is_it) {
                None if !wanted.ends_with('?') => fail!(
                    Unsupported,
                    "in this libtorch it has no parameter `{wanted}`, which tensorx must know about ({})",
                    self.reason
                ),
                position => Ok(position),
            }
        };
        wanted.iter().map(find).collect()
    }
}

impl Policy {
    pub fn resolve(name: &str, flags: i64, params: &[Param]) -> Result<Self> {
        let mut policy = Self::default();
        let Some(name) = name.strip_prefix("aten::") else {
            return Ok(policy);
        };
        for row in TABLE {
            let applies = match row.operators {
                Operators::Named(names) => names
                    .split_ascii_whitespace()
                    .any(|pattern| covers(pattern, name)),
                Operators::WithInts(wanted) => params
                    .iter()
                    .any(|param| param.name == wanted && param.kind == Kind::Int),
                Operators::Flagged(flag) => flags & flag != 0 && !policy.touches_no_element,
            };
            if !applies {
                continue;
            }
            let positions = |wanted| row.positions(wanted, params);
            match row.rule {
                Rule::Guard(wanted, judge) => policy.guards.push((positions(wanted)?, judge)),
                Rule::Explain(wanted, judge) => policy.explainers.push((positions(wanted)?, judge)),
                Rule::KeepsStatistics(wanted) => policy.statistics = Some(positions(wanted)?),
                Rule::TouchesNoElement => policy.touches_no_element = true,
                Rule::Fills => policy.fills = true,
                Rule::OnlyReads => policy.only_reads = true,
                Rule::Repeatable => policy.repeatable = true,
                Rule::SameInPlace => policy.same_in_place = true,
                Rule::GivesNewMemory => policy.gives_new_memory = true,
                Rule::IdleUnlessTraining => policy.idle_unless_training = true,
                Rule::OnlyChecks => policy.only_checks = true,
            }
        }
        policy.gives_new_memory |= policy.only_reads || policy.same_in_place;
        Ok(policy)
    }

    /// Marks the defaults that libtorch may have misread. Under a locale with a decimal comma it
    /// drops their fractions, so any floating default that is now a whole number is in doubt.
    pub fn doubt_defaults(&mut self, schema: &str, params: &[Param]) {
        let is_whole = |param: &Param| {
            let (_, rest) = schema.split_once(&format!(" {}=", param.name))?;
            rest.split([',', ')']).next()?.strip_suffix('.')
        };
        let positions = 0..params.len();
        self.doubtful_defaults = positions
            .filter(|at| is_whole(&params[*at]).is_some())
            .collect();
    }

    /// Whether a call needs anything of [`judge`](Self::judge) or [`is_statistic`](Self::is_statistic).
    pub fn looks_at_calls(&self) -> bool {
        !self.guards.is_empty() || self.statistics.is_some() || !self.doubtful_defaults.is_empty()
    }

    pub fn keeps_statistics(&self) -> bool {
        self.statistics.is_some()
    }

    /// Runs the guards. Each sees the arguments as the caller gave them.
    pub fn judge(&self, params: &[Param], args: &[Arg<'_>]) -> Result<Verdict> {
        for at in &self.doubtful_defaults {
            if matches!(args.get(*at), None | Some(Arg::Default)) {
                fail!(
                    Unsupported,
                    "libtorch was loaded under a locale with a decimal comma, and may have misread the default of `{}`; pass it, or set the locale after loading PyTorch",
                    params[*at].name
                );
            }
        }
        judge_all(&self.guards, params, args)
    }

    /// Called after libtorch has failed. Returns a clearer error, if a rule can give one.
    pub fn explain(&self, params: &[Param], args: &[Arg<'_>]) -> Result<()> {
        judge_all(&self.explainers, params, args).map(drop)
    }

    /// Whether the parameter at `position` is a running statistic that this call updates.
    pub fn is_statistic(&self, position: usize, args: &[Arg<'_>]) -> bool {
        let Some([switch, statistics @ ..]) = self.statistics.as_deref() else {
            return false;
        };
        statistics.contains(&Some(position))
            && switch.is_none_or(|at| args.get(at).and_then(Arg::as_int) != Some(0))
    }

    /// Whether it may write to the parameter in place, as its schema declares.
    pub fn writes_in_place(&self, position: usize, param: &Param) -> bool {
        let is_statistic = |at: &Positions| at[1..].contains(&Some(position));
        param.is(WRITTEN) && !self.statistics.as_ref().is_some_and(is_statistic)
    }
}

fn judge_all(rules: &[(Positions, Judge)], params: &[Param], args: &[Arg<'_>]) -> Result<Verdict> {
    let mut outcome = Verdict::Proceed;
    for (positions, judge) in rules {
        let verdict = judge(&Call {
            params,
            args,
            positions,
        })?;
        match (&mut outcome, verdict) {
            (_, Verdict::Proceed) => {}
            (Verdict::With(earlier), Verdict::With(more)) => earlier.extend(more),
            (_, verdict) => outcome = verdict,
        }
    }
    Ok(outcome)
}

/// Resolves every row on the libtorch in use. Gives the number of operators that the rows name, and
/// a line for each name or parameter that is not there.
pub(crate) fn check_policies() -> Result<(usize, Vec<String>)> {
    let names = operator_names()?;
    let names: Vec<&str> = names
        .iter()
        .filter_map(|name| name.strip_prefix("aten::"))
        .collect();
    let (mut named, mut faults) = (Vec::new(), Vec::new());
    for row in TABLE {
        let Operators::Named(patterns) = row.operators else {
            continue;
        };
        for pattern in patterns.split_ascii_whitespace() {
            let base = pattern.split(['.', '?']).next().unwrap_or(pattern);
            let from = &names[names.partition_point(|name| *name < base)..];
            let near = from.iter().take_while(|name| name.starts_with(base));
            let before = named.len();
            named.extend(near.copied().filter(|name| covers(pattern, name)));
            if named.len() == before && !pattern.ends_with('?') {
                faults.push(format!("there is no operator {pattern}"));
            }
        }
    }
    named.sort_unstable();
    named.dedup();
    let mut found = Vec::new();
    for name in &named {
        match Operator::find(name) {
            Ok(operator) => found.push(operator),
            Err(error) => faults.push(error.to_string()),
        }
    }
    // A parameter that may be missing would hide a misspelling, so some operator must have it.
    for row in TABLE {
        let (Rule::Guard(wanted, _) | Rule::Explain(wanted, _) | Rule::KeepsStatistics(wanted)) =
            row.rule
        else {
            continue;
        };
        let selector = match row.operators {
            Operators::Named(names) if names.split_ascii_whitespace().all(|n| n.ends_with('?')) => {
                continue;
            }
            Operators::WithInts(name) => Some(name),
            _ => None,
        };
        let spellings = wanted
            .iter()
            .flat_map(|name| name.trim_end_matches('?').split('|'));
        for name in spellings.chain(selector) {
            let mut params = found.iter().flat_map(|operator| &operator.params);
            if !params.any(|param| param.name == name) {
                faults.push(format!("no operator has a parameter `{name}`"));
            }
        }
    }
    Ok((named.len(), faults))
}
