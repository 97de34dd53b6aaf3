//! Keeps, for each of the first few sizes of the inputs, a graph that is *fitted* to them: one in
//! which the steps that depend on nothing but sizes and weights have already been run.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::fold::{Folded, fold};
use super::graph::{Action, Graph};
use super::operand::Operand;
use crate::{Result, Value, backend};

/// How many fitted graphs a program keeps. Later sizes run the general graph.
const MOST: usize = 8;

#[derive(Debug)]
pub(super) struct Graphs {
    general: Graph,
    /// The inputs whose sizes the graph asks for.
    measured: Vec<usize>,
    /// False if no step could ever be run ahead.
    may_fit: bool,
    /// Each is null, or a box that stays until this is dropped. So a run takes no lock, and writes
    /// to nothing that another thread reads.
    fitted: [AtomicPtr<Fitted>; MOST],
    /// How many of those places have been claimed.
    claimed: AtomicUsize,
}

#[derive(Debug)]
struct Fitted {
    /// The shapes of the measured inputs, end to end.
    sizes: Vec<i64>,
    folded: Folded,
}

impl Graphs {
    pub fn new(general: Graph) -> Self {
        let mut is_measured = vec![false; general.slots];
        let mut may_fit = false;
        for step in &general.steps {
            let mut slots = step.operands.iter().flat_map(Operand::slots);
            match step.action {
                Action::Measure(_) => slots.for_each(|slot| is_measured[slot] = true),
                _ => may_fit |= slots.next().is_none(),
            }
        }
        let inputs = general.inputs.iter().enumerate();
        let measured = inputs.filter(|(_, slot)| slot.is_some_and(|slot| is_measured[slot]));
        let measured: Vec<usize> = measured.map(|(input, _)| input).collect();
        Self {
            may_fit: may_fit || !measured.is_empty(),
            measured,
            general,
            fitted: Default::default(),
            claimed: AtomicUsize::new(0),
        }
    }

    /// The ranks of `inputs` have been checked.
    #[inline]
    pub fn run(&self, inputs: Vec<Value>) -> Result<Vec<Value>> {
        // A value that was computed ahead has the dtype that it gets in the usual modes.
        if !self.may_fit || (backend::table()?.changes_dtypes)() {
            return self.general.run(inputs);
        }
        self.graph_for(&inputs)?.run(inputs)
    }

    fn graph_for(&self, inputs: &[Value]) -> Result<&Graph> {
        let sizes = self
            .measured
            .iter()
            .flat_map(|input| match inputs.get(*input) {
                Some(Value::Tensor(tensor)) => tensor.shape(),
                _ => &[],
            });
        // SAFETY: the field's contract.
        let kept = self
            .fitted
            .iter()
            .filter_map(|it| unsafe { it.load(Acquire).as_ref() });
        let mut weights_have_changed = false;
        for fitted in kept.filter(|fitted| sizes.clone().eq(&fitted.sizes)) {
            if fitted.folded.is_current() {
                return Ok(&fitted.folded.graph);
            }
            weights_have_changed = true;
        }
        let claim = |count: usize| (count < MOST).then_some(count + 1);
        let Ok(place) = self.claimed.fetch_update(Relaxed, Relaxed, claim) else {
            return Ok(&self.general);
        };
        // Weights that have changed once are likely to change again, so the second graph for these
        // sizes takes nothing from them.
        let fitted = Box::into_raw(Box::new(Fitted {
            sizes: sizes.copied().collect(),
            folded: fold(&self.general, inputs, !weights_have_changed)?,
        }));
        self.fitted[place].store(fitted, Release);
        // SAFETY: the field's contract.
        Ok(unsafe { &(*fitted).folded.graph })
    }
}

impl Drop for Graphs {
    fn drop(&mut self) {
        let kept = self.fitted.iter_mut().map(|fitted| *fitted.get_mut());
        for fitted in kept.filter(|fitted| !fitted.is_null()) {
            // SAFETY: the field's contract.
            drop(unsafe { Box::from_raw(fitted) });
        }
    }
}
