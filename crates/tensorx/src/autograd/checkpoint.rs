//! Functions that run a second time in the backward pass, so that the graph need not keep what they
//! computed on the way.

use std::borrow::Borrow;
use std::sync::Arc;

use super::callback::{Gradients, with_callback};
use crate::autocast::Modes;
use crate::call::tensor_list;
use crate::composed::op;
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{Device, Result, Tensor, Value, get_rng_state, set_rng_state};

type Function = dyn Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync;

/// Computes `function(inputs)` without keeping its intermediate results. The backward pass runs
/// `function` again to get them. Gradients also reach the tensors that `function` captures, such as
/// weights.
///
/// The second run uses the same autocast setting as the first. With `preserve_rng_state` it also
/// draws the same numbers from the process's generators, for the CPU and for the inputs' devices.
/// `function` must do the same work each time, and must not write to its inputs. It may run on
/// another thread.
pub fn checkpoint(
    inputs: &[impl Borrow<Tensor>],
    preserve_rng_state: bool,
    function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
) -> Result<Vec<Tensor>> {
    let inputs = inputs.iter().map(|input| input.borrow().clone());
    run(inputs.collect(), preserve_rng_state, Arc::new(function))
}

fn run(
    inputs: Vec<Tensor>,
    preserve_rng_state: bool,
    function: Arc<Function>,
) -> Result<Vec<Tensor>> {
    if !crate::is_grad_enabled()? {
        return function(&inputs);
    }
    let mut devices = Vec::new();
    if preserve_rng_state {
        devices.push(Device::CPU);
        for input in &inputs {
            let device = input.device().for_libtorch()?;
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
    }
    let (random, modes) = (RandomStates::of(devices)?, Modes::recording()?);
    let writes_before = write_counts(&inputs)?;
    let mark: i64 = op!("tensorx::graph_mark")?;
    let mut outputs = function(&inputs)?;
    if write_counts(&inputs)? != writes_before {
        fail!(
            InvalidArgument,
            "a checkpointed function wrote to an input, which it needs for its second run; write to a copy"
        );
    }

    let (places, recorded) = recorded_among(&outputs)?;
    if recorded.is_empty() {
        return Ok(outputs);
    }
    let sources: Vec<Tensor> = op!("tensorx::graph_sources", &tensor_list(&recorded)[..], mark)?;
    let again = SecondRun {
        function,
        random,
        modes,
        input_count: inputs.len(),
        places: places.clone(),
    };
    let saved = [inputs, sources].concat();
    let (saved, recorded) = (tensor_list(&saved), tensor_list(&recorded));
    let attached: Vec<Tensor> = with_callback(
        move |tensors| again.gradients(&tensors),
        |callback| {
            op!(
                "tensorx::attach_recomputation",
                &saved[..],
                &recorded[..],
                callback
            )
        },
    )?;
    for (place, output) in places.into_iter().zip(attached) {
        outputs[place] = output;
    }
    Ok(outputs)
}

fn write_counts(tensors: &[Tensor]) -> Result<Vec<i64>> {
    tensors.iter().map(Tensor::write_count).collect()
}

/// Finds the outputs that require a gradient, and returns their positions and a view of each.
/// Taking a view gives each one a node inside the function's part of the graph, even if the
/// function returned a tensor from outside.
fn recorded_among(outputs: &[Tensor]) -> Result<(Vec<usize>, Vec<Tensor>)> {
    let (mut places, mut views) = (Vec::new(), Vec::new());
    for (place, output) in outputs.iter().enumerate() {
        if output.requires_grad()? {
            places.push(place);
            views.push(output.alias()?);
        }
    }
    Ok((places, views))
}

struct SecondRun {
    function: Arc<Function>,
    random: RandomStates,
    modes: Modes,
    input_count: usize,
    /// The positions of the outputs that required a gradient in the first run.
    places: Vec<usize>,
}

impl SecondRun {
    /// Runs the function again and differentiates it. `tensors` holds, in order: the inputs; the
    /// *sources*, which are the tensors from outside that the function depends on; the gradients of
    /// the outputs that were used; and one tensor with those outputs' indices. An input that takes
    /// a gradient is also among the sources, and its gradient is returned in that position.
    fn gradients(&self, tensors: &[Tensor]) -> Result<Gradients> {
        let (tensors, used) = tensors.split_at(tensors.len() - 1);
        let used = used[0].to_i64_vec()?;
        if used.is_empty() {
            return Ok(vec![None; tensors.len()]);
        }
        let (inputs, rest) = tensors.split_at(self.input_count);
        let (sources, grad_outputs) = rest.split_at(rest.len() - used.len());
        let create_graph = crate::is_grad_enabled()?;
        let (places, outputs) = {
            let _modes = self.modes.enter()?;
            let _later = Rewound(RandomStates::of(self.random.0.iter().map(|pair| pair.0))?);
            self.random.set()?;
            recorded_among(&(self.function)(inputs)?)?
        };
        let mut outputs = Vec::from_iter((0..).zip(outputs));
        outputs.sort_by_key(|(index, _)| used.binary_search(index).is_err());
        let outputs = Vec::from_iter(outputs.into_iter().map(|(_, output)| output));
        let fits = |(output, grad): (&Tensor, &Tensor)| output.shape() == grad.shape();
        if places != self.places || !outputs.iter().zip(grad_outputs).all(fits) {
            fail!(
                InvalidArgument,
                "a checkpointed function gave other outputs when it ran again; it must do the same work each time"
            );
        }
        let found: Value = op!(
            "tensorx::gradients_at_sources",
            &tensor_list(&outputs)[..],
            &tensor_list(sources)[..],
            &tensor_list(grad_outputs)[..],
            create_graph
        )?;
        let found = found.into_list().unwrap_or_default().into_iter();
        let none_for_inputs = inputs.iter().map(|_| None);
        Ok(none_for_inputs
            .chain(found.map(Value::into_tensor))
            .collect())
    }
}

/// Those of the process's own generators.
struct RandomStates(Vec<(Device, Tensor)>);

impl RandomStates {
    fn of(devices: impl IntoIterator<Item = Device>) -> Result<Self> {
        let state = |device| Ok((device, get_rng_state(device)?));
        devices
            .into_iter()
            .map(state)
            .collect::<Result<_>>()
            .map(Self)
    }

    fn set(&self) -> Result<()> {
        let mut states = self.0.iter();
        states.try_for_each(|(device, state)| set_rng_state(state, *device))
    }
}

/// Sets the states when it is dropped.
struct Rewound(RandomStates);

impl Drop for Rewound {
    fn drop(&mut self) {
        // This cannot fail: the states were just read from these same generators.
        let _ = self.0.set();
    }
}
