//! Lowers `torch.vmap`. A graph that was not decomposed holds it as calls of Python functions, which
//! start and end a stretch of nodes that see one row of each batch. That stretch becomes a loop.

use std::collections::{BTreeSet, HashSet};

use super::control::Control;
use super::graph::{Action, Target};
use super::lower::{Lowering, number};
use super::operand::Operand;
use super::schema::{Argument, Node};
use crate::Result;
use crate::container::corrupt;
use crate::error::fail;

const START: &str = "_vmap_increment_nesting";
const END: &str = "_vmap_decrement_nesting";

fn function(node: &Node) -> Option<&str> {
    node.target.strip_prefix("torch._functorch.predispatch.")
}

pub(super) fn starts_vmap(node: &Node) -> bool {
    function(node) == Some(START)
}

/// Whether the node only prepares Python for a `vmap`.
pub(super) fn prepares_vmap(node: &Node) -> bool {
    function(node) == Some("lazy_load_decompositions")
}

/// A tensor that enters or leaves a `vmap`. `dim` holds the batch, and `becomes` is the tensor's
/// name on the other side.
struct Crossing<'a> {
    tensor: &'a Argument,
    dim: i64,
    becomes: &'a Argument,
}

impl<'a> Crossing<'a> {
    fn of(node: &'a Node, dim_place: usize) -> Result<Self> {
        let dim = node.inputs.get(dim_place).map(|input| &input.arg);
        let (Some(&Argument::AsInt(dim)), [becomes]) = (dim, &node.outputs[..]) else {
            return Err(corrupt("a vmap has no dim for a tensor"));
        };
        Ok(Self {
            tensor: &node.inputs[0].arg,
            dim,
            becomes,
        })
    }
}

#[derive(Default)]
struct Stretch<'a> {
    /// How many nodes it has, with its start and end.
    len: usize,
    inputs: Vec<Crossing<'a>>,
    outputs: Vec<Crossing<'a>>,
    /// The nodes that no batch reaches. They run once, and later nodes may use their results.
    before: Vec<&'a Node>,
    body: Vec<&'a Node>,
    /// The values that differ from row to row.
    of_a_row: HashSet<&'a str>,
}

fn needs_decomposing<T>(what: &str) -> Result<T> {
    fail!(
        Unsupported,
        "it is a vmap that {what}; export it after run_decompositions()"
    )
}

impl<'a> Stretch<'a> {
    fn new(nodes: &[&'a Node]) -> Result<Self> {
        let randomness = nodes[0].inputs.get(1).map(|input| &input.arg);
        if !matches!(randomness, Some(Argument::AsString(kind)) if kind == "error") {
            return needs_decomposing("draws random numbers");
        }
        let (mut stretch, mut depth) = (Self::default(), 0);
        for (place, &node) in nodes.iter().enumerate().skip(1) {
            depth += usize::from(starts_vmap(node));
            let mut read = node.inputs.iter().flat_map(|input| input.arg.names());
            let is_per_row = depth > 0 || read.any(|name| stretch.of_a_row.contains(name));
            match (depth, function(node)) {
                (0, Some(END)) => {
                    stretch.len = place + 1;
                    return Ok(stretch);
                }
                (0, Some("_remove_batch_dim")) => {
                    stretch.outputs.push(Crossing::of(node, 3)?);
                    continue;
                }
                (0, Some("_add_batch_dim")) => stretch.inputs.push(Crossing::of(node, 1)?),
                _ if is_per_row => stretch.body.push(node),
                // A write may not move ahead of the nodes that read what it overwrites.
                _ if node.target.contains("_.") && !stretch.body.is_empty() => {
                    return needs_decomposing("writes to a tensor outside its batch");
                }
                _ => {
                    stretch.before.push(node);
                    continue;
                }
            }
            depth -= usize::from(function(node) == Some(END));
            let names = node.outputs.iter().flat_map(Argument::names);
            stretch.of_a_row.extend(names);
        }
        Err(corrupt("a vmap does not end"))
    }

    /// The values from outside that each row needs.
    fn shared(&self) -> BTreeSet<&'a str> {
        let read = self.body.iter().flat_map(|node| &node.inputs);
        let given = self.outputs.iter().map(|output| output.tensor);
        let arguments = read.map(|input| &input.arg).chain(given);
        let names = arguments.flat_map(Argument::names);
        names.filter(|name| !self.of_a_row.contains(name)).collect()
    }
}

impl Lowering<'_, '_> {
    /// Lowers the `vmap` that `nodes` start with, and gives the number of its nodes.
    pub fn vmap(&mut self, nodes: &[&Node]) -> Result<usize> {
        let stretch = Stretch::new(nodes)?;
        self.nodes(&stretch.before)?;
        self.enter(nodes[0]);
        let mut operands = Vec::new();
        for input in &stretch.inputs {
            let moved = vec![self.operand(input.tensor)?, number(input.dim), number(0)];
            operands.push(self.derived("aten::movedim.int", moved)?);
        }
        let shared = stretch.shared().into_iter();
        let shared = shared.map(|name| Ok((name, self.known(name)?)));
        let shared: Vec<(&str, Operand)> = shared.collect::<Result<_>>()?;

        let mut inner = self.inner()?;
        for input in &stretch.inputs {
            inner.add_input(input.becomes);
        }
        for (name, operand) in shared {
            inner.add_input_like(name, &operand);
            operands.push(operand);
        }
        inner.nodes(&stretch.body)?;
        let (body, _) = inner.finish(stretch.outputs.iter().map(|output| output.tensor))?;

        let control = Control::Scan {
            body,
            carried: 0,
            sliced: stretch.inputs.len(),
        };
        let stacks: Vec<_> = stretch.outputs.iter().map(|_| self.new_slot()).collect();
        let targets = stacks.iter().copied().map(Target::Slot).collect();
        self.push(Action::Control(control.into()), operands, targets);
        for (output, stack) in stretch.outputs.iter().zip(stacks) {
            let moved = vec![Operand::Tensor(stack), number(0), number(output.dim)];
            let moved = self.derived("aten::movedim.int", moved)?;
            self.bind(output.becomes, moved);
        }
        Ok(stretch.len)
    }
}
