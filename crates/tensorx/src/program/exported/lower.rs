//! Turns a graph of the schema into one that is ready to run.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::graph::{Action, Graph, Measure, Step, Target};
use super::number::Function;
use super::operand::{Frame, Operand, Slot, with_arguments};
use super::placement::Placement;
use super::schema::{self, Argument, MAX_GRAPH_DEPTH, Node};
use super::vmap::{prepares_vmap, starts_vmap};
use crate::container::corrupt;
use crate::error::{fail, quoted, shortened};
use crate::{Arg, DType, Operator, Result, Scalar, Tensor, Value};

/// What the graphs of one program share while they are lowered.
pub(super) struct Context<'a> {
    pub placement: &'a Placement,
    /// Each operator, or argument of one, that cannot be had here.
    pub missing: BTreeSet<String>,
    /// Whether an operator takes elements by their place in a storage.
    pub addresses_storage: bool,
    placeholders: Placeholders,
}

impl<'a> Context<'a> {
    pub fn new(placement: &'a Placement) -> Result<Self> {
        Ok(Self {
            placement,
            missing: BTreeSet::new(),
            addresses_storage: false,
            placeholders: Placeholders(Tensor::host_zeros(&[], DType::F32)?),
        })
    }
}

/// A frame of dummy values, used to check the types of arguments before any run.
struct Placeholders(Tensor);

impl Frame for Placeholders {
    fn tensor(&self, _: Slot) -> Result<&Tensor> {
        Ok(&self.0)
    }

    /// An integer serves for every number: a parameter that accepts one accepts any number, which
    /// the backend converts.
    fn number(&self, _: Slot) -> Result<Scalar> {
        Ok(Scalar::Int(0))
    }
}

/// An operand with the name of its parameter, or an empty name if it goes by position.
pub(super) type NamedOperand<'a> = (&'a str, Operand);

pub(super) struct Lowering<'a, 'b> {
    pub context: &'a mut Context<'b>,
    depth: usize,
    names: HashMap<String, Operand>,
    graph: Graph,
    /// The slots that an operator is given to write.
    written: HashSet<Slot>,
    /// Of the node that is being lowered.
    origin: String,
}

/// A graph, and for each of its inputs whether a node writes to it directly.
pub(super) type Lowered = (Graph, Vec<bool>);

/// Lowers a graph. An input that has a value in `fixed` becomes a constant.
pub(super) fn lower(
    source: &schema::Graph,
    fixed: &[Option<Value>],
    context: &mut Context<'_>,
) -> Result<Lowered> {
    Lowering::new(context, 0).whole(source, fixed)
}

/// The operand, or the items of a list of any kind.
pub(super) fn spread(operand: Operand) -> Vec<Operand> {
    match operand {
        Operand::Sizes(items) | Operand::List(items) => items,
        Operand::Ints(ints) => ints.into_iter().map(number).collect(),
        single => vec![single],
    }
}

pub(super) fn number(number: impl Into<Scalar>) -> Operand {
    Operand::Constant(Value::Scalar(number.into()))
}

/// A node's name and operator, and the innermost line of its stack that is not PyTorch's own.
fn origin(node: &Node) -> String {
    let name = node.name.as_deref();
    let name = name.or_else(|| node.outputs.first()?.name()).unwrap_or("");
    let operator = node.target.trim_start_matches("torch.ops.");
    let stack = node.metadata.stack_trace.as_deref().unwrap_or("");
    let mut frames = stack
        .rsplit("File \"")
        .filter(|frame| frame.contains("\", line "));
    let is_own = |frame: &&str| !frame.lines().next().unwrap_or("").contains("/torch/");
    let frame = frames.clone().find(is_own).or_else(|| frames.next());
    let place = frame.and_then(|frame| {
        let (file, rest) = frame.split_once("\", line ")?;
        let line = rest.split([',', '\n']).next()?;
        let code = rest.lines().nth(1).unwrap_or("").trim();
        Some(format!(", from {file} line {line} (`{code}`)"))
    });
    let node = shortened(&format!("node `{name}` ({operator})"));
    node + &shortened(&place.unwrap_or_default())
}

/// Pairs of an operator that changes a tensor's layout in place, which tensorx forbids, and one
/// that returns the same thing as a view. The view will do, because later nodes use the result.
const AS_VIEWS: [(&str, &str); 9] = [
    ("aten::as_strided_", "aten::as_strided"),
    ("aten::resize_", "aten::resize"),
    ("aten::resize_as_", "aten::resize_as"),
    ("aten::squeeze_", "aten::squeeze"),
    ("aten::swapaxes_", "aten::swapaxes"),
    ("aten::swapdims_", "aten::swapdims"),
    ("aten::t_", "aten::t"),
    ("aten::transpose_", "aten::transpose.int"),
    ("aten::unsqueeze_", "aten::unsqueeze"),
];

/// The dispatcher's name for `torch.ops.namespace.name.overload`.
pub(super) fn operator_name(target: &str) -> Option<String> {
    let (namespace, rest) = target.strip_prefix("torch.ops.")?.split_once('.')?;
    let rest = rest.strip_suffix(".default").unwrap_or(rest);
    Some(format!("{namespace}::{rest}"))
}

impl<'a, 'b> Lowering<'a, 'b> {
    fn new(context: &'a mut Context<'b>, depth: usize) -> Self {
        Self {
            context,
            depth,
            names: HashMap::new(),
            graph: Graph::default(),
            written: HashSet::new(),
            origin: String::new(),
        }
    }

    /// The lowering of a graph that lies within this one.
    pub fn inner(&mut self) -> Result<Lowering<'_, 'b>> {
        if self.depth == MAX_GRAPH_DEPTH {
            return schema::graphs_too_deep();
        }
        Ok(Lowering::new(self.context, self.depth + 1))
    }

    fn whole(mut self, source: &schema::Graph, fixed: &[Option<Value>]) -> Result<Lowered> {
        for (place, input) in source.inputs.iter().enumerate() {
            match fixed.get(place) {
                Some(Some(value)) => self.bind(input, Operand::Constant(value.clone())),
                _ => self.add_input(input),
            }
        }
        self.nodes(&source.nodes.iter().collect::<Vec<_>>())?;
        self.finish(&source.outputs)
    }

    pub fn add_input(&mut self, input: &Argument) {
        let slot = self.define_one(input);
        self.graph.inputs.push(slot);
    }

    /// Adds an input that will be given the value of `outer`, an operand of the graph around.
    pub fn add_input_like(&mut self, name: &str, outer: &Operand) {
        let slot = self.new_slot();
        let operand = match outer {
            Operand::Tensor(_) => Operand::Tensor(slot),
            Operand::Number(_) => Operand::Number(slot),
            constant => constant.clone(),
        };
        self.names.insert(name.to_owned(), operand);
        self.graph.inputs.push(Some(slot));
    }

    pub fn finish<'n>(self, outputs: impl IntoIterator<Item = &'n Argument>) -> Result<Lowered> {
        let outputs = outputs.into_iter().map(|output| self.operand(output));
        let outputs: Vec<Operand> = outputs.collect::<Result<_>>()?;
        let (mut graph, written) = (self.graph, self.written);
        graph.outputs = outputs.into_iter().flat_map(spread).collect();
        let is_written = |slot: &Option<Slot>| slot.is_some_and(|slot| written.contains(&slot));
        let writes = graph.inputs.iter().map(is_written).collect();
        graph.rewrite()?;
        Ok((graph, writes))
    }

    /// The steps that are added from now on come from `node`.
    pub fn enter(&mut self, node: &Node) {
        self.origin = origin(node);
    }

    pub fn nodes(&mut self, mut nodes: &[&Node]) -> Result<()> {
        while let Some(node) = nodes.first() {
            self.enter(node);
            let count = if starts_vmap(node) {
                self.vmap(nodes)
            } else if prepares_vmap(node) {
                Ok(1)
            } else {
                self.node(node).map(|()| 1)
            };
            nodes = &nodes[count.map_err(|error| error.about(origin(node)))?..];
        }
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let Some(name) = operator_name(&node.target) else {
            return self.python_function(node);
        };
        if let Some(wrapper) = name.strip_prefix("higher_order::") {
            return self.wrapper(wrapper, node);
        }
        if self.has_foreign_argument(&name, node) {
            return Ok(());
        }
        let measure = match name.as_str() {
            // The checks of the inputs already ensure this, except for the device, which loading
            // may have changed on purpose.
            "aten::_assert_tensor_metadata" => return Ok(()),
            "aten::from_file" => fail!(Unsupported, "a program may not open files"),
            "aten::sym_size.int" | "aten::size.int" => Some(Measure::Size),
            "aten::sym_stride.int" | "aten::stride.int" => Some(Measure::Stride),
            "aten::sym_numel" | "aten::numel" => Some(Measure::Count),
            _ => None,
        };
        let operands = self.named_operands(&node.inputs)?;
        let targets = self.define_all(&node.outputs);
        if let Some(measure) = measure {
            let operands = operands.into_iter().map(|named| named.1).collect();
            self.push(Action::Measure(measure), operands, targets);
            return Ok(());
        }
        let base = name.split('.').next().unwrap_or(&name);
        let Some((_, view)) = AS_VIEWS.iter().find(|pair| pair.0 == base) else {
            return self.call(&name, operands, targets);
        };
        if let (Some(changed), [Target::Slot(result)]) = (node.inputs.first(), &targets[..]) {
            self.bind(&changed.arg, Operand::Tensor(*result));
        }
        self.call(&name.replacen(base, view, 1), operands, targets)
    }

    fn python_function(&mut self, node: &Node) -> Result<()> {
        let is_known = ["_operator.", "math.", "torch.", "builtins."];
        let is_known = is_known
            .iter()
            .any(|module| node.target.starts_with(module));
        let Some(function) = Function::named(&node.target).filter(|_| is_known) else {
            self.skip(&node.target, node);
            return Ok(());
        };
        let operands = self.named_operands(&node.inputs)?;
        let operands = operands.into_iter().flat_map(|named| spread(named.1));
        let targets = self.define_all(&node.outputs);
        self.push(Action::Number(function), operands.collect(), targets);
        Ok(())
    }

    /// Records what is missing, and carries on as if the node had been lowered, so that one error
    /// can list everything that is missing.
    pub fn skip(&mut self, missing: &str, node: &Node) {
        self.context.missing.insert(shortened(missing));
        self.define_all(&node.outputs);
    }

    pub fn has_foreign_argument(&mut self, name: &str, node: &Node) -> bool {
        let mut inputs = node.inputs.iter();
        let foreign = inputs.find(|input| matches!(input.arg, Argument::Foreign(_)));
        if let Some(input) = foreign {
            let missing = format!("{name} (its argument `{}` needs Python)", input.name);
            self.skip(&missing, node);
        }
        foreign.is_some()
    }

    pub fn find(&mut self, name: &str) -> Result<Option<&'static Operator>> {
        let found = Operator::find_if_present(name)?;
        if found.is_none() {
            self.context.missing.insert(shortened(name));
        }
        Ok(found)
    }

    /// Adds a call of the dispatcher's operator `name`.
    pub fn call(
        &mut self,
        name: &str,
        given: Vec<NamedOperand<'_>>,
        targets: Vec<Target>,
    ) -> Result<()> {
        let Some(operator) = self.find(name)? else {
            return Ok(());
        };
        let parameters: Vec<_> = operator.parameters().collect();
        self.context.addresses_storage |= operator.addresses_storage();
        let mut operands = vec![Operand::Default; parameters.len()];
        for (position, (key, operand)) in given.into_iter().enumerate() {
            let place = match key {
                "" => Some(position).filter(|position| *position < parameters.len()),
                key => parameters.iter().position(|known| known.name == key),
            };
            let Some(place) = place else {
                let missing = format!("{name} with an argument `{key}`");
                self.context.missing.insert(shortened(&missing));
                return Ok(());
            };
            if parameters[place].is_written {
                self.written.extend(operand.slots());
            }
            operands[place] = match operand {
                Operand::Constant(Value::Str(text)) if parameters[place].is_device => {
                    let kind = text.split(':').next().unwrap_or_default();
                    Operand::Constant(Value::Device(self.context.placement.device(kind)))
                }
                operand => operand,
            };
        }
        let check = |args: &[Arg<'_>]| operator.check_bound(args);
        with_arguments(&operands, &self.context.placeholders, check)?;
        while let Some(Operand::Default) = operands.last() {
            operands.pop();
        }
        // The archive lists no output if none is used, and one output if the operator has no
        // results. Either way, make the count match.
        let targets = match operator.result_count() {
            count if targets.iter().all(|it| matches!(it, Target::Nowhere)) => {
                vec![Target::Nowhere; count]
            }
            _ => targets,
        };
        self.push(Action::Operator(operator), operands, targets);
        Ok(())
    }

    pub fn push(&mut self, action: Action, operands: Vec<Operand>, targets: Vec<Target>) {
        self.graph.steps.push(Step {
            action,
            short: None,
            operands,
            targets,
            last_uses: Vec::new(),
            origin: self.origin.as_str().into(),
        });
    }

    pub fn subgraph(&mut self, argument: &Argument) -> Result<Graph> {
        let Argument::AsGraph(inner) = argument else {
            return Err(corrupt("an operand is not a graph"));
        };
        Ok(self.inner()?.whole(&inner.graph, &[])?.0)
    }

    pub fn new_slot(&mut self) -> Slot {
        self.graph.slots += 1;
        self.graph.slots - 1
    }

    /// From now on, the name in `argument` means `operand`.
    pub fn bind(&mut self, argument: &Argument, operand: Operand) {
        if let Some(name) = argument.name() {
            self.names.insert(name.to_owned(), operand);
        }
    }

    fn define_one(&mut self, argument: &Argument) -> Option<Slot> {
        let slot = argument.name().map(|_| self.new_slot())?;
        let is_tensor = matches!(argument.inner(), Argument::AsTensor(_));
        let kind = if is_tensor {
            Operand::Tensor
        } else {
            Operand::Number
        };
        self.bind(argument, kind(slot));
        Some(slot)
    }

    /// Gives each name among a node's outputs a new slot.
    pub fn define_all(&mut self, outputs: &[Argument]) -> Vec<Target> {
        let define = |output: &Argument| match output {
            Argument::AsTensors(tensors) => {
                let define = |tensor: &schema::Named| {
                    let slot = self.new_slot();
                    self.names
                        .insert(tensor.name.clone(), Operand::Tensor(slot));
                    Target::Slot(slot)
                };
                Target::List(tensors.iter().map(define).collect())
            }
            Argument::Several(items) | Argument::AsSymInts(items) => {
                Target::List(self.define_all(items))
            }
            single => self
                .define_one(single)
                .map_or(Target::Nowhere, Target::Slot),
        };
        outputs.iter().map(define).collect()
    }

    pub fn known(&self, name: &str) -> Result<Operand> {
        let unknown = || corrupt(format_args!("no earlier node gives {}", quoted(name)));
        self.names.get(name).cloned().ok_or_else(unknown)
    }

    pub fn named_operands<'n>(
        &self,
        inputs: &'n [schema::NamedArgument],
    ) -> Result<Vec<NamedOperand<'n>>> {
        let named =
            |input: &'n schema::NamedArgument| Ok((&*input.name, self.operand(&input.arg)?));
        inputs.iter().map(named).collect()
    }

    pub fn operand(&self, argument: &Argument) -> Result<Operand> {
        let text = |text: &String| Operand::Constant(Value::Str(text.clone()));
        Ok(match argument {
            Argument::AsNone(_) => Operand::Constant(Value::None),
            Argument::AsBool(flag) => number(*flag),
            Argument::AsInt(int) => number(*int),
            Argument::AsFloat(real) => number(real.0),
            Argument::AsComplex { real, imag } => number(Scalar::Complex(real.0, imag.0)),
            Argument::AsString(string) => text(string),
            Argument::AsTensor(schema::Named { name }) | Argument::AsName(name) => {
                self.known(name)?
            }
            Argument::AsSymInt(inner)
            | Argument::AsSymFloat(inner)
            | Argument::AsSymBool(inner)
            | Argument::AsOptionalTensor(inner) => self.operand(inner)?,
            Argument::AsInts(ints) => Operand::Ints(ints.clone()),
            Argument::AsBools(all) => Operand::List(all.iter().copied().map(number).collect()),
            Argument::AsFloats(all) => Operand::List(all.iter().map(|it| number(it.0)).collect()),
            Argument::AsStrings(all) => Operand::List(all.iter().map(text).collect()),
            Argument::AsTensors(all) => {
                let items = all.iter().map(|tensor| self.known(&tensor.name));
                Operand::List(items.collect::<Result<_>>()?)
            }
            Argument::AsSymInts(all) => Operand::Sizes(self.items(all)?),
            Argument::Several(all) => Operand::List(self.items(all)?),
            Argument::AsScalarType(code) => Operand::Constant(Value::DType(schema::dtype(*code)?)),
            Argument::AsMemoryFormat(code) => Operand::MemoryFormat(schema::memory_format(*code)?),
            Argument::AsLayout(code) => Operand::Layout(schema::layout(*code)?),
            Argument::AsDevice(device) => {
                Operand::Constant(Value::Device(self.context.placement.device(&device.kind)))
            }
            Argument::AsGraph(_) | Argument::AsOperator(_) | Argument::Foreign(_) => {
                fail!(Unsupported, "it has an operand that only Python can hold")
            }
        })
    }

    fn items(&self, list: &[Argument]) -> Result<Vec<Operand>> {
        let item = |argument| match self.operand(argument)? {
            Operand::Ints(_) | Operand::Sizes(_) | Operand::List(_) => {
                Err(corrupt("a list holds a list"))
            }
            item => Ok(item),
        };
        list.iter().map(item).collect()
    }
}
