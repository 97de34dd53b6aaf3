//! Archives from `torch.export.save`, which run here as calls of the dispatcher's operators.
//!
//! Loading reads the [`archive`], parses its [`schema`], and [`lower`]s the graph to a form that a
//! run only walks. Since each step is an ordinary call, autograd records it as it would any other.

mod archive;
mod control;
mod fitted;
mod fold;
mod formula;
mod graph;
mod inputs;
mod lower;
mod number;
mod operand;
mod placement;
mod rewrite;
mod save;
mod schema;
mod vmap;
mod wrappers;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

pub(super) use self::archive::models;
use self::archive::{Archive, Files, Group};
use self::fitted::Graphs;
use self::inputs::{Describer, Rules};
use self::lower::Context;
use self::placement::Placement;
use self::schema::{Argument, Document, InputSpec, OutputSpec};
use super::interface::{Nesting, Ports};
use super::layout::Copied;
use super::state::{Member, Role, State};
use crate::call::check_writable;
use crate::container::{Zip, corrupt};
use crate::error::{fail, quoted};
use crate::{Device, NoGrad, Result, Tensor, TensorError, Value};

#[derive(Debug)]
pub(super) struct Exported {
    pub nesting: Nesting,
    pub ports: Ports,
    pub state: State,
    rules: Rules,
    /// Its inputs are the caller's tensors and numbers, then `updated_state`. All other state is
    /// built into it as constants.
    graph: Graphs,
    /// The inputs that the model is known to write.
    written: Vec<usize>,
    updated_state: Vec<Tensor>,
    /// What becomes of each of the graph's outputs.
    uses: Vec<Use>,
    files: Files,
    storages: Vec<Tensor>,
    is_one_of_several: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    Returned,
    /// After `run_decompositions` a graph writes nothing, and gives the new value of this input.
    Updates(usize),
    Dropped,
}

/// Where the inputs of an archive's graph come from.
#[derive(Default)]
struct Sources<'a> {
    /// For each input, its value if that is the same on every run.
    fixed: Vec<Option<Value>>,
    from_caller: Vec<&'a Argument>,
    /// State that the graph gives new values for, by name.
    updated: Vec<(&'a str, Tensor)>,
    /// For each input that is not fixed, whether it is the caller's.
    is_callers: Vec<bool>,
    state: State,
}

impl<'a> Sources<'a> {
    fn new(
        document: &'a Document,
        archive: &mut Archive<'_>,
        placement: &Placement,
    ) -> Result<Self> {
        let (graph, signature) = (
            &document.graph_module.graph,
            &document.graph_module.signature,
        );
        if (graph.inputs.len(), graph.outputs.len())
            != (signature.input_specs.len(), signature.output_specs.len())
        {
            return Err(corrupt("its signature does not fit its graph"));
        }
        let updated = signature.output_specs.iter().filter_map(|spec| match spec {
            OutputSpec::BufferMutation { buffer_name } => Some(buffer_name.as_str()),
            _ => None,
        });
        let updated: BTreeSet<&str> = updated.collect();
        let mut sources = Self::default();
        for (spec, input) in signature.input_specs.iter().zip(&graph.inputs) {
            let (name, group, role) = match spec {
                InputSpec::UserInput(_) => {
                    sources.from_caller.push(input);
                    sources.is_callers.push(true);
                    sources.fixed.push(None);
                    continue;
                }
                InputSpec::Token(_) => {
                    sources.fixed.push(Some(Value::None));
                    continue;
                }
                InputSpec::CustomObj { custom_obj_name } => fail!(
                    Unsupported,
                    "{} is an object of a custom class, which only Python can rebuild",
                    quoted(custom_obj_name)
                ),
                InputSpec::Parameter { parameter_name } => {
                    (parameter_name, Group::Weights, Some(Role::Parameter))
                }
                InputSpec::Buffer {
                    buffer_name,
                    persistent: true,
                } => (buffer_name, Group::Weights, Some(Role::Buffer)),
                InputSpec::Buffer { buffer_name, .. } => {
                    (buffer_name, Group::Constants, Some(Role::TransientBuffer))
                }
                InputSpec::TensorConstant {
                    tensor_constant_name,
                } => (tensor_constant_name, Group::Constants, None),
            };
            let meta = input.name().and_then(|name| graph.tensor_values.get(name));
            let meta = meta.ok_or_else(|| corrupt("it does not describe a weight"))?;
            let tensor = archive.tensor(group, name, placement.device(&meta.device.kind))?;
            sources.state.0.extend(role.map(|role| Member {
                name: name.clone(),
                role,
                tensor: tensor.clone(),
            }));
            if updated.contains(name.as_str()) {
                sources.updated.push((name, tensor));
                sources.is_callers.push(false);
                sources.fixed.push(None);
            } else {
                sources.fixed.push(Some(Value::Tensor(tensor)));
            }
        }
        sources.complete_state(archive, placement)?;
        Ok(sources)
    }

    /// Adds the weights that the graph does not name. A strict export leaves unused weights out of
    /// the graph, and gives tied ones the same name.
    fn complete_state(&mut self, archive: &mut Archive<'_>, placement: &Placement) -> Result<()> {
        let (members, mut names) = (&mut self.state.0, HashSet::new());
        members.retain(|member| names.insert(member.name.clone()));
        let state_dict = std::mem::take(&mut archive.state_dict);
        for (name, is_parameter) in state_dict.iter().filter(|it| !names.contains(&it.0)) {
            members.push(Member {
                name: name.clone(),
                role: if *is_parameter {
                    Role::Parameter
                } else {
                    Role::Buffer
                },
                tensor: archive.tensor(Group::Weights, name, placement.target)?,
            });
        }
        if archive.is_in_order {
            let places: HashMap<&String, usize> =
                state_dict.iter().map(|it| &it.0).zip(0..).collect();
            members
                .sort_by_cached_key(|member| places.get(&member.name).map_or(usize::MAX, |it| *it));
        }
        Ok(())
    }

    /// `all` has an item for each input that is not fixed. Moves the items of the caller's inputs
    /// to the front.
    fn callers_first<T>(&self, all: Vec<T>) -> Vec<T> {
        let mut marked: Vec<(&bool, T)> = self.is_callers.iter().zip(all).collect();
        marked.sort_by_key(|(is_callers, _)| !**is_callers);
        marked.into_iter().map(|pair| pair.1).collect()
    }

    fn uses(&self, outputs: &[OutputSpec]) -> Result<Vec<Use>> {
        let callers = self
            .from_caller
            .iter()
            .map(|input| (true, input.name().unwrap_or("")));
        let state = self.updated.iter().map(|(name, _)| (false, *name));
        let places: HashMap<(bool, &str), usize> = callers.chain(state).zip(0..).collect();
        let use_of = |spec: &OutputSpec| {
            let key = match spec {
                OutputSpec::UserOutput(_) => return Ok(Use::Returned),
                OutputSpec::Token(_) => return Ok(Use::Dropped),
                OutputSpec::LossOutput(_) => fail!(
                    Unsupported,
                    "it holds its own backward pass; export the model itself, and autograd differentiates it"
                ),
                OutputSpec::UserInputMutation { user_input_name } => {
                    (true, user_input_name.as_str())
                }
                OutputSpec::BufferMutation { buffer_name } => (false, buffer_name.as_str()),
            };
            let place = places.get(&key).copied().map(Use::Updates);
            place.ok_or_else(|| corrupt("it updates an input that it lacks"))
        };
        outputs.iter().map(use_of).collect()
    }
}

fn refuse_missing(missing: &BTreeSet<String>) -> Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = missing.iter().map(String::as_str).collect();
    let advice = if names.iter().any(|name| !name.contains("::")) {
        "export it after run_decompositions(), which replaces most Python functions"
    } else {
        "load the library of a custom operator, or define it, before the model; for PyTorch's own, use a newer libtorch or export after run_decompositions()"
    };
    fail!(
        Unsupported,
        "it needs operators that this libtorch lacks: {}; {advice}",
        names.join(", ")
    )
}

impl Exported {
    pub fn load(zip: &mut Zip<'_>, model: Option<&str>, device: Device) -> Result<Self> {
        let is_one_of_several = archive::holds_several(zip);
        let (mut archive, document) = Archive::open(zip, model)?;
        let module = &document.graph_module;
        let call = module.module_call_graph.first();
        let call = call.and_then(|entry| entry.signature.as_ref());
        let call = call.ok_or_else(|| corrupt("it does not say how the model is called"))?;
        let names = call.forward_arg_names.as_deref().unwrap_or_default();
        let nesting = Nesting::parse(&call.in_spec, &call.out_spec, names)?;

        let placement = Placement::new(&module.graph, device);
        let sources = Sources::new(&document, &mut archive, &placement)?;
        let mut context = Context::new(&placement)?;
        let (mut graph, writes) = lower::lower(&module.graph, &sources.fixed, &mut context)?;
        refuse_missing(&context.missing)?;
        graph.inputs = sources.callers_first(graph.inputs);
        let mut writes = sources.callers_first(writes);
        let uses = sources.uses(&module.signature.output_specs)?;
        for one in &uses {
            if let Use::Updates(input) = one {
                writes[*input] = true;
            }
        }

        let outputs = module.graph.outputs.iter().zip(&uses);
        let returned: Vec<_> = outputs.filter(|pair| *pair.1 == Use::Returned).collect();
        let (input_names, output_names) = (nesting.input_names(), nesting.output_names());
        if (input_names.len(), output_names.len(), uses.len())
            != (
                sources.from_caller.len(),
                returned.len(),
                graph.outputs.len(),
            )
        {
            return Err(corrupt("its arguments do not fit its graph"));
        }
        let mut describer = Describer::new(&document);
        let inputs = input_names.into_iter().zip(&sources.from_caller);
        let inputs = inputs.map(|(name, input)| describer.port(name, input));
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let rules = describer.rules(&sources.from_caller, &inputs, &context)?;
        let outputs = output_names.into_iter().zip(returned);
        let outputs = outputs.map(|(name, (output, _))| describer.port(name, output));
        let (files, storages) = archive.finish()?;
        Ok(Self {
            written: (0..inputs.len()).filter(|input| writes[*input]).collect(),
            ports: Ports::new(inputs, outputs.collect::<Result<_>>()?),
            updated_state: sources.updated.into_iter().map(|pair| pair.1).collect(),
            state: sources.state,
            nesting,
            rules,
            graph: Graphs::new(graph),
            uses,
            files,
            storages,
            is_one_of_several,
        })
    }

    /// Takes and gives a leaf for each of its ports.
    pub fn run(&self, mut leaves: Vec<Value>) -> Result<Vec<Value>> {
        let ports = &self.ports.inputs;
        let written = |input: usize| {
            move |error: TensorError| {
                error.about(format_args!(
                    "the model writes to input `{}`",
                    ports[input].name
                ))
            }
        };
        self.rules.check(&leaves, ports)?;
        for &input in &self.written {
            if let Value::Tensor(tensor) = &leaves[input] {
                check_writable(tensor).map_err(written(input))?;
            }
        }
        let mut copied = Vec::new();
        for (input, leaf) in leaves.iter_mut().enumerate() {
            if let Value::Tensor(tensor) = leaf
                && let Some(copy) = self.rules.relaid(input, tensor)?
            {
                let original = std::mem::replace(tensor, copy.clone());
                copied.push((input, original, Copied::new(copy)?));
            }
        }
        leaves.extend(self.updated_state.iter().cloned().map(Value::Tensor));
        let outputs = if self.uses.iter().all(|one| *one == Use::Returned) {
            self.graph.run(leaves)?
        } else {
            self.run_and_update(leaves)?
        };
        for (input, original, copy) in copied {
            copy.write_back(&original).map_err(written(input))?;
        }
        Ok(outputs)
    }

    fn run_and_update(&self, mut inputs: Vec<Value>) -> Result<Vec<Value>> {
        let originals = inputs.clone();
        // Autograd may save an input for the backward pass, which the update must not overwrite.
        if crate::is_grad_enabled()? {
            for one in &self.uses {
                if let Use::Updates(input) = *one
                    && let Value::Tensor(tensor) = &mut inputs[input]
                {
                    *tensor = super::layout::restrided(tensor, tensor.strides())?;
                }
            }
        }
        let mut returned = Vec::new();
        for (one, output) in self.uses.iter().zip(self.graph.run(inputs)?) {
            match (*one, output) {
                (Use::Returned, output) => returned.push(output),
                (Use::Updates(input), Value::Tensor(new)) => {
                    // State stays outside the graph, which would otherwise grow with every run.
                    let is_state = input >= self.ports.inputs.len();
                    let _no_grad = is_state.then(NoGrad::new).transpose()?;
                    if let Value::Tensor(old) = &originals[input] {
                        old.copy_(&new)?;
                    }
                }
                _ => {}
            }
        }
        Ok(returned)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        if self.is_one_of_several {
            save::refuse_to_replace_several(path)?;
        }
        save::save(path, &self.files, &self.storages)
    }
}
