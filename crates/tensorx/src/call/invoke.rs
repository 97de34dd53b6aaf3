//! The one pipeline of a call, from bound arguments to results.
//!
//! The steps are: run the policy's guards, plan the writes, replace read-only tensors by writable
//! *stand-ins*, call the backend, and try to recover if it fails. When the first three have nothing
//! to do, [`Operator::invoke`] goes straight to the backend. No other code makes that decision.

use std::sync::atomic::Ordering::Relaxed;

use super::bind::Bound;
use super::lower::{DEFAULT, lower_plain};
use super::policy::Verdict;
use super::readers::{self, any_read_only};
use super::{Arg, Operator, Site, writes};
use crate::backend::Results;
use crate::{Device, ErrorKind, Result, TensorError, usage};

/// The device that a call names, or else that of its first tensor.
fn device_in(args: &[Arg<'_>]) -> Option<Device> {
    let named = args.iter().find_map(|arg| match arg {
        Arg::Device(device) => Some(*device),
        _ => None,
    });
    named.or_else(|| {
        args.iter().find_map(|arg| match arg {
            Arg::Tensor(tensor) => Some(tensor.device()),
            Arg::List(items) => device_in(items),
            _ => None,
        })
    })
}

/// An operator with nothing to do returns its own argument. If that tensor is shared with PyTorch,
/// the new handle must keep its memory alive too: see [`Tensor::anchor_memory`].
fn anchor_results(args: &[Arg<'_>], results: &impl Results) -> Result<()> {
    for arg in args {
        match arg {
            Arg::List(items) => anchor_results(items, results)?,
            Arg::Tensor(given) if given.node().is_anchored() => {
                for result in results.tensors() {
                    if result.node().native() == given.node().native() {
                        result.anchor_memory()?;
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

impl Operator {
    /// Runs it on `args`, which are in the schema's order and of its types. Parameters past them
    /// take their defaults. The error does not name the operator.
    ///
    /// Only a call of at most `ROOM` arguments can take the direct route. This is inlined so that
    /// each argument's kind is known where it is lowered.
    #[inline(always)]
    pub(crate) fn invoke<R: Results, const ROOM: usize>(&self, args: &[Arg<'_>]) -> Result<R> {
        let mut values = [DEFAULT; ROOM];
        if args.len() <= ROOM
            && lower_plain(args, &mut values)
            && self.may_go_direct
            && !self.needs_stand_ins(args)
            && (!self.writes || writes::is_simple(args))
        {
            let outcome = self.send(&values[..args.len()]);
            return outcome.or_else(|error| self.recover(args, error));
        }
        self.invoke_in_full(args)
    }

    #[inline(never)]
    fn invoke_in_full<R: Results>(&self, args: &[Arg<'_>]) -> Result<R> {
        static ALIAS: Site = Site::new("", "aten::alias");
        let results = match self.policy.judge(&self.params, args)? {
            Verdict::Proceed => self.invoke_judged(args),
            Verdict::With(replacements) => {
                let mut args = Bound::from_slice(args);
                for (position, value) in &replacements {
                    args.resize(args.len().max(position + 1), Arg::Default);
                    args[*position] = value.as_arg();
                }
                self.invoke_judged(&args)
            }
            Verdict::Gives(result) => ALIAS.call([(&result).into()]),
        }?;
        anchor_results(args, &results)?;
        Ok(results)
    }

    fn invoke_judged<R: Results>(&self, args: &[Arg<'_>]) -> Result<R> {
        if self.needs_stand_ins(args) {
            let outcome = self.attempt(args, true);
            return outcome.or_else(|error| self.retry_or_explain(args, true, error));
        }
        let outcome = self.attempt(args, false);
        outcome.or_else(|error| self.recover(args, error))
    }

    #[inline(never)]
    fn attempt<R: Results>(&self, args: &[Arg<'_>], with_stand_ins: bool) -> Result<R> {
        let mut uses = writes::plan(self, args)?;
        let mut copies = Vec::new();
        if with_stand_ins {
            copies = readers::stand_in(self, &mut uses)?;
        }
        writes::announce(self, &uses)?;
        let results = self.send_with(args, &uses)?;
        readers::check_unchanged(self, &copies)?;
        writes::commit(&uses)?;
        Ok(results)
    }

    /// Whether to use stand-ins from the start, because running on the read-only tensors themselves
    /// is known to fail, or would not be safe to repeat.
    #[inline]
    fn needs_stand_ins(&self, args: &[Arg<'_>]) -> bool {
        self.asks_to_write.load(Relaxed) && any_read_only(args)
    }

    /// Handles the failure of a run that had no stand-ins. If read-only memory was the cause, it
    /// runs the operator again with them. That is safe: an operator that must not run twice gets
    /// stand-ins on its first run, and so never arrives here with read-only memory.
    #[cold]
    fn recover<R: Results>(&self, args: &[Arg<'_>], error: TensorError) -> Result<R> {
        let has_remedy = || any_read_only(args) || readers::may_copy_sparse(self, args);
        if error.kind() != ErrorKind::ReadOnly || self.is_builtin() || !has_remedy() {
            return self.retry_or_explain(args, false, error);
        }
        if self.policy.only_reads {
            self.asks_to_write.store(true, Relaxed);
        }
        let outcome = self.attempt(args, true);
        outcome.or_else(|error| self.retry_or_explain(args, true, error))
    }

    /// If memory ran out, runs the memory hooks and, where it is safe, tries once more. A failure
    /// that remains is passed to `explain`.
    #[cold]
    fn retry_or_explain<R: Results>(
        &self,
        args: &[Arg<'_>],
        with_stand_ins: bool,
        error: TensorError,
    ) -> Result<R> {
        let was_heard = error.kind() == ErrorKind::OutOfMemory
            && usage::ran_out(device_in(args).unwrap_or(Device::CPU));
        let outcome = match was_heard && self.may_retry {
            true => self.attempt(args, with_stand_ins),
            false => Err(error),
        };
        outcome.map_err(|error| self.explain(args, error))
    }

    #[cold]
    fn explain(&self, args: &[Arg<'_>], error: TensorError) -> TensorError {
        if !matches!(error.kind(), ErrorKind::Index | ErrorKind::InvalidArgument) {
            return error;
        }
        let text = error.cause_text();
        if text.contains("leaf Variable that requires grad is being") {
            return TensorError::new(
                error.kind(),
                format_args!(
                    "{}; write to it with gradients disabled, or write to a copy",
                    text.trim_end_matches('.')
                ),
            );
        }
        match self.policy.explain(&self.params, args) {
            Ok(()) => self.name_the_dim(args, error),
            Err(better) => better,
        }
    }

    /// libtorch says which number is out of range, but not which argument held it.
    fn name_the_dim(&self, args: &[Arg<'_>], error: TensorError) -> TensorError {
        let text = error.cause_text();
        let number = text.strip_prefix("Dimension ").and_then(|text| {
            let (_, tail) = text
                .split_once("but got ")
                .or_else(|| text.split_once("specified as "))?;
            tail.split([')', ' ']).next()?.parse::<i64>().ok()
        });
        let holds = |arg: &Arg<'_>| arg.ints().any(|int| Some(int) == number);
        let is_dim =
            |name: &str| name != "keepdim" && (name.contains("dim") || name.contains("axis"));
        match self
            .params
            .iter()
            .zip(args)
            .find(|(param, arg)| is_dim(&param.name) && holds(arg))
        {
            Some((param, _)) => error.about(format_args!("argument `{}`", param.name)),
            None => error,
        }
    }
}
