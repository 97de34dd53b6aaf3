//! Runs ahead the steps of a graph that depend only on constants, on the inputs' sizes and on the
//! weights, and builds their results into a copy of it.
//!
//! Many runs and threads then share such a result, so it must be [only read](Graph::only_read). A
//! view of a weight follows that weight by itself. For anything computed from a weight, a copy of
//! the weight is kept and compared before each run: no counter sees a write made through NumPy.

use std::ops::Range;

use tensorx_backend_abi::Form;

use super::graph::{Action, Graph, Measure, Step};
use super::operand::Operand;
use crate::tensor::census::Uncounted;
use crate::{Device, Operator, Result, Tensor, Value};

/// The most bytes that one folded graph holds, in results and in copies of weights.
const MOST_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Folded {
    pub graph: Graph,
    /// Each weight that a folded step has read.
    weights: Vec<Tensor>,
    /// The weights, or views of them, from which something was computed, with their bytes then.
    copies: Vec<(Tensor, Box<[u8]>)>,
    _handles: Uncounted,
}

impl Folded {
    /// Whether the graph still gives what the general one would.
    pub fn is_current(&self) -> bool {
        let is_same = |(tensor, copy): &(Tensor, Box<[u8]>)| bytes_of(tensor) == &copy[..];
        self.weights.iter().all(is_fixed) && self.copies.iter().all(is_same)
    }
}

/// Whether a step on this plain weight may be folded. Autograd must see every use of a weight that wants
/// a gradient, and PyTorch can give new memory to one that it shares.
fn is_fixed(weight: &Tensor) -> bool {
    let node = weight.node();
    !node.requires_grad() && !node.is_anchored() && !node.has_moved()
}

fn is_plain(tensor: &Tensor) -> bool {
    tensor.device() == Device::CPU && tensor.node().form == Form::Strided
}

fn names_another_device(operand: &Operand) -> bool {
    matches!(operand, Operand::Constant(Value::Device(device)) if *device != Device::CPU)
}

fn span(tensor: &Tensor) -> Range<usize> {
    tensor.geometry().span()
}

/// The memory of a [plain](is_plain) tensor whose strides are not negative.
fn bytes_of(tensor: &Tensor) -> &[u8] {
    match span(tensor).len() {
        0 => &[],
        // SAFETY: the tensor keeps that memory alive, and no weight may change during a run.
        len => unsafe { std::slice::from_raw_parts(tensor.geometry().data.cast(), len) },
    }
}

/// What is known about a slot before a run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    /// Only the shape of its tensor.
    Shape,
    /// Its value, which is in the frame.
    Value,
    /// Its value, which lies in a weight's memory.
    WeightView,
}

struct Folder {
    frame: Vec<Value>,
    known: Vec<Known>,
    only_read: Vec<bool>,
    may_view_weights: bool,
    may_compute_from_weights: bool,
    /// Whether a step has failed. A run ends at that step, so the later ones must not run ahead.
    has_failed: bool,
    room: usize,
    weights: Vec<Tensor>,
    copies: Vec<(Tensor, Box<[u8]>)>,
}

/// Folds `general` for inputs with the shapes of `inputs`.
pub(super) fn fold(general: &Graph, inputs: &[Value], may_use_weights: bool) -> Result<Folded> {
    let may_write = |step: &Step| match step.action {
        Action::Operator(operator) => operator.may_write(),
        Action::Control(_) => true,
        Action::Number(_) | Action::Measure(_) => false,
    };
    let mut folder = Folder {
        frame: vec![Value::None; general.slots],
        known: vec![Known::Nothing; general.slots],
        only_read: general.only_read(),
        may_view_weights: may_use_weights,
        // A weight that the graph itself changes would be compared too early.
        may_compute_from_weights: !general.steps.iter().any(may_write),
        has_failed: false,
        room: MOST_BYTES,
        weights: Vec::new(),
        copies: Vec::new(),
    };
    for (slot, input) in general.inputs.iter().zip(inputs) {
        if let (Some(slot), Value::Tensor(_)) = (*slot, input) {
            (folder.frame[slot], folder.known[slot]) = (input.clone(), Known::Shape);
        }
    }
    let mut graph = Graph {
        inputs: general.inputs.clone(),
        steps: Vec::new(),
        outputs: general.outputs.clone(),
        slots: general.slots,
    };
    for step in &general.steps {
        if !folder.try_step(step) {
            let mut step = step.clone();
            folder.build_in(&mut step.operands);
            graph.steps.push(step);
        }
    }
    folder.build_in(&mut graph.outputs);
    graph.prepare_steps()?;

    let Folder {
        weights, copies, ..
    } = folder;
    let operands = graph.steps.iter().flat_map(|step| &step.operands);
    let built_in = operands
        .chain(&graph.outputs)
        .flat_map(Operand::constant_tensors);
    Ok(Folded {
        _handles: Uncounted::new(built_in.count() + weights.len() + copies.len()),
        graph,
        weights,
        copies,
    })
}

impl Folder {
    fn has_value(&self, slot: usize) -> bool {
        matches!(self.known[slot], Known::Value | Known::WeightView)
    }

    fn build_in(&self, operands: &mut [Operand]) {
        let value = |slot| {
            self.has_value(slot)
                .then(|| Operand::Constant(self.frame[slot].clone()))
        };
        operands
            .iter_mut()
            .for_each(|operand| operand.substitute(&value));
    }

    fn run(&mut self, step: &Step) -> Option<()> {
        self.has_failed = self.has_failed || step.run_any(&mut self.frame).is_err();
        (!self.has_failed).then_some(())
    }

    /// Runs the step now if later runs can share its results, and tells whether it did. One that
    /// fails stays in the graph, so that the run reports it.
    fn try_step(&mut self, step: &Step) -> bool {
        let mut slots = step.operands.iter().flat_map(Operand::slots);
        let found = match step.action {
            Action::Measure(Measure::Size | Measure::Count) => {
                let is_known = slots.all(|slot| self.known[slot] != Known::Nothing);
                (is_known && self.run(step).is_some()).then_some(Known::Value)
            }
            _ if !slots.all(|slot| self.has_value(slot)) => None,
            Action::Number(_) => self.run(step).map(|()| Known::Value),
            Action::Operator(operator) if operator.is_foldable() => self.try_call(operator, step),
            _ => None,
        };
        for slot in step.result_slots() {
            match found {
                Some(known) => self.known[slot] = known,
                None => self.frame[slot] = Value::None,
            }
        }
        found.is_some()
    }

    /// The step's operands that are weights or views of them.
    fn weights_in(&self, step: &Step) -> Vec<Tensor> {
        let slots = step.operands.iter().flat_map(Operand::slots);
        let views = slots.filter(|slot| self.known[*slot] == Known::WeightView);
        let views = views.filter_map(|slot| self.frame[slot].clone().into_tensor());
        let weights = step.operands.iter().flat_map(Operand::constant_tensors);
        weights.cloned().chain(views).collect()
    }

    fn try_call(&mut self, operator: &Operator, step: &Step) -> Option<Known> {
        let (slots, weights) = (step.result_slots(), self.weights_in(step));
        let is_usable = |it: &Tensor| self.may_view_weights && is_plain(it) && is_fixed(it);
        let read: usize = weights.iter().map(|weight| span(weight).len()).sum();
        let may_compute =
            weights.is_empty() || (self.may_compute_from_weights && read <= self.room);
        if !slots.iter().all(|slot| self.only_read[*slot])
            || !weights.iter().all(is_usable)
            || step.operands.iter().any(names_another_device)
            || !(may_compute || operator.declares_a_view())
        {
            return None;
        }
        // A backward pass may save a view of a weight, and must then notice a write to the weight.
        let tracked = Step {
            action: Action::Operator(operator.tracked_form().ok()?),
            ..step.clone()
        };
        self.run(&tracked)?;

        let mut results = Vec::new();
        for slot in slots {
            match &self.frame[slot] {
                Value::Tensor(tensor) if is_plain(tensor) => results.push(Some(span(tensor))),
                Value::Scalar(_) => results.push(None),
                _ => return None,
            }
        }
        let lies_in = |weight: &Tensor, result: &Option<Range<usize>>| {
            let (outer, inner) = (span(weight), result.clone().unwrap_or_default());
            !inner.is_empty() && outer.start <= inner.start && inner.end <= outer.end
        };
        // A step with no result, such as a check, has read the weight's elements.
        let only_views =
            |weight| !results.is_empty() && results.iter().all(|it| lies_in(weight, it));
        let known = match &weights[..] {
            [weight] if only_views(weight) => Known::WeightView,
            _ if !may_compute => return None,
            _ => {
                let made: usize = results.iter().flatten().map(Range::len).sum();
                self.room = self.room.checked_sub(read.saturating_add(made))?;
                let copy = |weight: &Tensor| (weight.clone(), bytes_of(weight).into());
                self.copies.extend(weights.iter().map(copy));
                Known::Value
            }
        };
        let read_directly = step.operands.iter().flat_map(Operand::constant_tensors);
        self.weights.extend(read_directly.cloned());
        Some(known)
    }
}
