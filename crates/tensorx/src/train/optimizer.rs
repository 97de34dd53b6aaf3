//! An optimizer: groups of parameters, each with its options, and the state between steps.

use std::borrow::Borrow;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

use super::lbfgs::{self, History};
use super::options::{OptimizerKind, Options};
use super::parameter::{Parameter, check_apart};
use super::{fused, state};
use crate::autocast::Modes;
use crate::error::{fail, named};
use crate::guest::gate;
use crate::guest::lock::{Held, hold};
use crate::{NoGrad, Result, Tensor, Weights};

/// Updates parameters in place from their gradients. It follows `torch.optim` step for step.
///
/// An option is a name and a number, and a flag is 0 or 1; [`OptimizerKind`] lists them. A call that
/// is refused leaves the parameters and the state as they were.
///
/// ```
/// use tensorx::{Device, Optimizer, OptimizerKind, Tensor};
///
/// let x = Tensor::from_f64(&[3.0], &[1], Device::CPU)?.set_requires_grad(true)?;
/// let optimizer = Optimizer::new(OptimizerKind::Sgd, &[&x], &[("lr", 0.25)])?;
/// x.mul(&x)?.backward()?;
/// optimizer.step()?;
/// assert_eq!(x.to_f64_vec()?, [1.5]);
/// # Ok::<(), tensorx::TensorError>(())
/// ```
pub struct Optimizer {
    /// Unique in the process.
    pub(super) id: u64,
    defaults: Options,
    /// Never held while a closure runs, since that may read options and clear gradients.
    contents: Mutex<Contents>,
    is_stepping: AtomicBool,
}

#[derive(Default)]
pub(super) struct Contents {
    pub groups: Vec<Group>,
    /// L-BFGS has one after its first iteration.
    pub history: Option<History>,
}

pub(super) struct Group {
    pub options: Options,
    pub parameters: Vec<Parameter>,
    /// For a capturable group, `lr` on each device that it has stepped on.
    pub rates: Vec<Tensor>,
}

impl Group {
    pub fn set_options(&mut self, options: Options) -> Result<()> {
        for rate in self.rates.iter().filter(|_| options.is("capturable")) {
            rate.fill_(options.get("lr"))?;
        }
        self.options = options;
        Ok(())
    }
}

impl Contents {
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.groups.iter().flat_map(|group| &group.parameters)
    }

    fn tensors(&self) -> Vec<Tensor> {
        self.parameters().map(|each| each.tensor.clone()).collect()
    }

    fn group(&mut self, index: usize) -> Result<&mut Group> {
        let count = self.groups.len();
        match self.groups.get_mut(index) {
            Some(group) => Ok(group),
            None => fail!(Index, "there is no group {index} among the {count}"),
        }
    }
}

/// Keeps other steps and loads out until it is dropped.
struct Turn<'a>(&'a AtomicBool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl Optimizer {
    /// An optimizer whose first group is `params`, unless that is empty. Later groups start from the
    /// same `options`.
    ///
    /// Each parameter must be a writable leaf, floating or complex, that shares no element with
    /// another. It may be foreign memory with any strides that are not negative.
    pub fn new(
        kind: OptimizerKind,
        params: &[impl Borrow<Tensor>],
        options: &[(&str, f64)],
    ) -> Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        named("optimizer_new", || {
            let optimizer = Self {
                id: MADE.fetch_add(1, Relaxed),
                defaults: Options::defaults(kind).for_new_group(options)?,
                contents: Mutex::default(),
                is_stepping: AtomicBool::new(false),
            };
            if !params.is_empty() {
                optimizer.add_group(params, &[])?;
            }
            Ok(optimizer)
        })
    }

    fn lock(&self) -> Result<Held<'_, Contents>> {
        hold(&self.contents)
    }

    /// Locks the contents for a call that cannot return an error.
    fn read<T>(&self, read: impl FnOnce(&Contents) -> T) -> T {
        let _inside = gate::enter();
        read(&self.contents.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn take_turn(&self) -> Result<Turn<'_>> {
        if self.is_stepping.swap(true, Acquire) {
            fail!(
                InvalidArgument,
                "the optimizer is in the middle of a step, on another thread or around this closure"
            );
        }
        Ok(Turn(&self.is_stepping))
    }

    /// Which update it makes.
    pub fn kind(&self) -> OptimizerKind {
        self.defaults.kind
    }

    /// Adds a group of parameters with `options` of its own. L-BFGS takes only one group.
    pub fn add_group(&self, params: &[impl Borrow<Tensor>], options: &[(&str, f64)]) -> Result<()> {
        named("optimizer_add_group", || {
            let _turn = self.take_turn()?;
            let options = self.defaults.for_new_group(options)?;
            let mut contents = self.lock()?;
            if self.kind() == OptimizerKind::Lbfgs && !contents.groups.is_empty() {
                fail!(InvalidArgument, "L-BFGS takes only one group");
            }
            let mut all = Vec::from_iter(contents.parameters().map(|known| &known.tensor));
            let first_new = all.len();
            let mut parameters = Vec::new();
            for tensor in params.iter().map(Borrow::borrow) {
                let made = Parameter::new(tensor);
                parameters
                    .push(made.map_err(|e| e.about(format_args!("parameter {}", all.len())))?);
                all.push(tensor);
            }
            check_apart(&all, first_new)?;
            contents.groups.push(Group {
                options,
                parameters,
                rates: Vec::new(),
            });
            Ok(())
        })
    }

    /// The number of groups.
    pub fn group_count(&self) -> usize {
        self.read(|contents| contents.groups.len())
    }

    /// The parameters of every group, in order.
    pub fn parameters(&self) -> Vec<Tensor> {
        self.read(Contents::tensors)
    }

    /// The value of one of a group's options.
    pub fn option(&self, group: usize, name: &str) -> Result<f64> {
        named("optimizer_option", || {
            self.lock()?.group(group)?.options.find(name)
        })
    }

    /// Changes some of a group's options, for the steps from now on.
    pub fn set_options(&self, group: usize, options: &[(&str, f64)]) -> Result<()> {
        named("optimizer_set_options", || {
            let mut contents = self.lock()?;
            let group = contents.group(group)?;
            group.set_options(group.options.with(options)?)
        })
    }

    /// Sets the learning rate of every group.
    pub fn set_lr(&self, lr: f64) -> Result<()> {
        named("optimizer_set_lr", || {
            let change = [("lr", lr)];
            self.defaults.with(&change)?;
            let groups = &mut self.lock()?.groups;
            let changed = groups.iter().map(|group| group.options.with(&change));
            let changed = changed.collect::<Result<Vec<_>>>()?;
            let mut pairs = groups.iter_mut().zip(changed);
            pairs.try_for_each(|(group, options)| group.set_options(options))
        })
    }

    /// Drops every parameter's gradient, or fills it with zeros in place.
    pub fn zero_grad(&self, set_to_none: bool) -> Result<()> {
        let clear = if set_to_none {
            Tensor::zero_grad_set_to_none
        } else {
            Tensor::zero_grad
        };
        named("optimizer_zero_grad", || {
            let tensors = self.lock()?.tensors();
            tensors.iter().try_for_each(clear)
        })
    }

    /// Updates each parameter that has a gradient. L-BFGS needs [`step_with`](Self::step_with).
    pub fn step(&self) -> Result<()> {
        named("optimizer_step", || self.step_unless(None))
    }

    /// A step that does nothing if `overflowed`, a float32 with no dims, is 1.
    pub(super) fn step_unless(&self, overflowed: Option<&Tensor>) -> Result<()> {
        if self.kind() == OptimizerKind::Lbfgs {
            fail!(
                InvalidArgument,
                "L-BFGS needs a closure that computes the loss and its gradients"
            );
        }
        // Enter the gate first, so that no fork happens while the turn is held. The child could
        // never take a step otherwise.
        let _inside = gate::enter()?;
        let _turn = self.take_turn()?;
        self.update(overflowed)
    }

    fn update(&self, overflowed: Option<&Tensor>) -> Result<()> {
        let _no_grad = NoGrad::new()?;
        let mut contents = self.lock()?;
        check_not_empty(&contents)?;
        fused::step(&mut contents.groups, overflowed)
    }

    /// A step with a closure, which clears the gradients, computes them anew and gives the loss. It
    /// runs with recording on: once, or several times for L-BFGS. Gives the first loss.
    pub fn step_with(&self, mut closure: impl FnMut() -> Result<f64>) -> Result<f64> {
        named("optimizer_step", || {
            let _turn = self.take_turn()?;
            check_not_empty(&*self.lock()?)?;
            let modes = Modes::recording()?;
            let mut evaluate = || modes.enter().and_then(|_modes| closure());
            if self.kind() != OptimizerKind::Lbfgs {
                let loss = evaluate()?;
                return self.update(None).map(|()| loss);
            }
            let (options, mut history) = {
                let contents = self.lock()?;
                (contents.groups[0].options.clone(), contents.history.clone())
            };
            let loss = lbfgs::step(&self.parameters(), &options, &mut history, &mut evaluate)?;
            self.lock()?.history = history;
            Ok(loss)
        })
    }

    /// All that a later [`load_state_dict`](Self::load_state_dict) needs, options included, as
    /// tensors by name. The moments and step counts are the optimizer's own memory, which the next
    /// step changes.
    pub fn state_dict(&self) -> Result<Weights> {
        named("optimizer_state_dict", || {
            state::save(self.kind(), &*self.lock()?)
        })
    }

    /// Restores the optimizer from a copy of `state`. That must come from an optimizer of this
    /// kind, whose groups had parameters of the same shapes in the same order.
    pub fn load_state_dict(&self, state: &[(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<()> {
        named("optimizer_load_state_dict", || {
            let _turn = self.take_turn()?;
            let _no_grad = NoGrad::new()?;
            state::load(
                self.kind(),
                &mut *self.lock()?,
                super::entries::Entries::new(state)?,
            )
        })
    }
}

fn check_not_empty(contents: &Contents) -> Result<()> {
    if contents.parameters().next().is_none() {
        fail!(InvalidArgument, "the optimizer has no parameters");
    }
    Ok(())
}

impl fmt::Debug for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Optimizer")
            .field("kind", &self.kind())
            .field("groups", &self.group_count())
            .finish()
    }
}
