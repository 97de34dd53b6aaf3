//! Lowers PyTorch's higher-order operators, which take a graph or another operator. They exist only
//! in Python, so each is rebuilt here from steps of our own.

use std::collections::HashMap;

use super::control::{Control, Mode};
use super::graph::{Action, Target};
use super::lower::{Lowering, NamedOperand, number, operator_name, spread};
use super::operand::Operand;
use super::schema::{Argument, NamedArgument, Node};
use crate::container::corrupt;
use crate::{Result, Value};

/// Every slot among `targets`, whatever lists they are in.
fn flat(targets: Vec<Target>) -> Vec<Target> {
    let items = |target| match target {
        Target::List(items) => flat(items),
        single => vec![single],
    };
    targets.into_iter().flat_map(items).collect()
}

fn misshapen() -> crate::TensorError {
    corrupt("its operands are not those of that operator")
}

impl Lowering<'_, '_> {
    pub fn wrapper(&mut self, name: &str, node: &Node) -> Result<()> {
        use Argument::{AsBool, AsOperator, AsString};
        // Only positional arguments are read here. Keywords are hints for a compiler, unless they
        // belong to a wrapped operator.
        let positional = node.inputs.iter().filter(|input| input.name.is_empty());
        let given: Vec<&Argument> = positional.map(|input| &input.arg).collect();
        let (control, operands) = match (name, given.as_slice()) {
            ("cond", [test, yes, no, rest]) => {
                let (yes, no) = (self.subgraph(yes)?, self.subgraph(no)?);
                if self.count(test)? != 1 {
                    return Err(misshapen());
                }
                (Control::Branch { yes, no }, vec![*test, *rest])
            }
            ("while_loop", [test, body, state, rest]) => {
                let control = Control::Loop {
                    test: self.subgraph(test)?,
                    body: self.subgraph(body)?,
                    carried: self.count(state)?,
                };
                (control, vec![*state, *rest])
            }
            ("scan", [body, state, rows, rest]) => {
                let control = Control::Scan {
                    body: self.subgraph(body)?,
                    carried: self.count(state)?,
                    sliced: self.count(rows)?,
                };
                (control, vec![*state, *rows, *rest])
            }
            ("map_impl", [body, rows, rest]) => {
                let control = Control::Scan {
                    body: self.subgraph(body)?,
                    carried: 0,
                    sliced: self.count(rows)?,
                };
                (control, vec![*rows, *rest])
            }
            ("associative_scan", [combine, rows, rest]) => {
                let (combine, sliced) = (self.subgraph(combine)?, self.count(rows)?);
                (Control::Accumulate { combine, sliced }, vec![*rows, *rest])
            }
            ("wrap_with_set_grad_enabled", [AsBool(flag), body, rest @ ..]) => {
                (self.region(body, Mode::Grad(*flag))?, rest.to_vec())
            }
            ("wrap_with_autocast", [AsString(kind), dtype, AsBool(is_on), _, body, rest @ ..]) => {
                let dtype = match self.operand(dtype)? {
                    Operand::Constant(Value::DType(dtype)) => Some(dtype),
                    _ => None,
                };
                let mode = self.context.placement.autocast(kind, dtype, *is_on);
                (self.region(body, mode)?, rest.to_vec())
            }
            ("invoke_subgraph", [body, _, rest @ ..])
            | ("wrap" | "strict_mode" | "tag_activation_checkpoint", [body, rest @ ..]) => {
                (self.region(body, Mode::Unchanged)?, rest.to_vec())
            }
            ("hints_wrapper", [body, rest, _]) => {
                (self.region(body, Mode::Unchanged)?, vec![*rest])
            }
            ("with_effects", [_, AsOperator(inner), ..])
            | ("auto_functionalized" | "auto_functionalized_v2", [AsOperator(inner)]) => {
                let inner = operator_name(inner).ok_or_else(misshapen)?;
                return match name {
                    _ if self.has_foreign_argument(&inner, node) => Ok(()),
                    "with_effects" => self.with_effects(&inner, node),
                    _ => self.on_copies(&inner, node, name.ends_with("_v2")),
                };
            }
            _ => {
                self.skip(&format!("higher_order::{name}"), node);
                return Ok(());
            }
        };
        let operands = operands.into_iter().map(|it| self.operand(it).map(spread));
        let operands = operands.collect::<Result<Vec<_>>>()?.concat();
        let mut targets = flat(self.define_all(&node.outputs));
        // A region with no results still names one.
        if let Control::Region { body, .. } = &control {
            targets.resize(body.outputs.len(), Target::Nowhere);
        }
        self.push(Action::Control(control.into()), operands, targets);
        Ok(())
    }

    fn count(&self, list: &Argument) -> Result<usize> {
        Ok(spread(self.operand(list)?).len())
    }

    fn region(&mut self, body: &Argument, mode: Mode) -> Result<Control> {
        let body = self.subgraph(body)?;
        Ok(Control::Region { body, mode })
    }

    /// The first operand and the first result are tokens, which only keep a compiler from moving
    /// the call. Steps run in order here.
    fn with_effects(&mut self, name: &str, node: &Node) -> Result<()> {
        let operands = self.named_operands(&node.inputs[2..])?;
        let (token, results) = node.outputs.split_first().ok_or_else(misshapen)?;
        self.bind(token, Operand::Constant(Value::None));
        let targets = self.define_all(results);
        self.call(name, operands, targets)
    }

    /// Adds a call of an operator that gives one tensor, and gives that.
    pub fn derived(&mut self, name: &str, operands: Vec<Operand>) -> Result<Operand> {
        let slot = self.new_slot();
        let operands = operands.into_iter().map(|operand| ("", operand));
        self.call(name, operands.collect(), vec![Target::Slot(slot)])?;
        Ok(Operand::Tensor(slot))
    }

    fn copy_of(&mut self, operand: Operand) -> Result<Operand> {
        match operand {
            Operand::List(items) => {
                let copies = items.into_iter().map(|item| self.copy_of(item));
                Ok(Operand::List(copies.collect::<Result<_>>()?))
            }
            Operand::Constant(Value::None) => Ok(operand),
            tensor => self.derived("aten::clone", vec![tensor]),
        }
    }

    /// Lowers a call of an operator that writes to its arguments, by running it on copies. The
    /// outputs are the operator's own results, then those copies. With `has_bases`, whole tensors
    /// are copied, and each written argument is a view of one of them.
    fn on_copies(&mut self, name: &str, node: &Node, has_bases: bool) -> Result<()> {
        let Some(operator) = self.find(name)? else {
            self.define_all(&node.outputs);
            return Ok(());
        };
        let keywords: &[NamedArgument] = &node.inputs[1..];
        let mut given: HashMap<&str, Operand> =
            self.named_operands(keywords)?.into_iter().collect();
        let mut copies = match given.remove("_all_bases") {
            Some(bases) => spread(self.copy_of(bases)?),
            None => Vec::new(),
        };
        let mut operands: Vec<NamedOperand<'_>> = Vec::new();
        for parameter in operator.parameters() {
            let operand = match given.remove(parameter.name) {
                None if parameter.is_written && has_bases => {
                    self.views(&format!("_{}", parameter.name), &given, &copies)?
                }
                Some(original) if parameter.is_written => {
                    let copy = self.copy_of(original)?;
                    copies.push(copy.clone());
                    copy
                }
                Some(operand) => operand,
                None => continue,
            };
            operands.push((parameter.name, operand));
        }
        // An operator with no results counts as giving `None`.
        let split = node
            .outputs
            .split_at_checked(operator.result_count().max(1));
        let (results, written) = split.ok_or_else(misshapen)?;
        let targets = self.define_all(results);
        self.call(name, operands, targets)?;
        for (output, copy) in written.iter().zip(copies) {
            match output {
                Argument::AsTensors(tensors) => {
                    for (tensor, copy) in tensors.iter().zip(spread(copy)) {
                        self.bind(&Argument::AsName(tensor.name.clone()), copy);
                    }
                }
                single => self.bind(single, copy),
            }
        }
        Ok(())
    }

    /// The view, or list of views, of `bases` that the operands starting with `prefix` describe.
    fn views(
        &mut self,
        prefix: &str,
        given: &HashMap<&str, Operand>,
        bases: &[Operand],
    ) -> Result<Operand> {
        let field = |name: &str| given.get(&*format!("{prefix}_{name}")).cloned();
        let index = |name| match field(name)? {
            Operand::Constant(value) => usize::try_from(value.as_scalar()?.to_i64()?).ok(),
            _ => None,
        };
        if let Some(length) = index("length") {
            if length > given.len() {
                return Err(misshapen());
            }
            let items =
                (0..length).map(|item| self.views(&format!("{prefix}_{item}"), given, bases));
            return Ok(Operand::List(items.collect::<Result<_>>()?));
        }
        let Some(base) = index("base_index") else {
            return Ok(Operand::Constant(Value::None));
        };
        let base = bases.get(base).cloned().ok_or_else(misshapen)?;
        let strided = ["size", "stride", "storage_offset"].map(field);
        let sliced = ["slice_dim", "slice_start", "slice_end"].map(field);
        match (strided, sliced) {
            ([Some(size), Some(stride), Some(offset)], _) => {
                self.derived("aten::as_strided", vec![base, size, stride, offset])
            }
            (_, [Some(dim), Some(start), Some(end)]) => {
                self.derived("aten::slice.Tensor", vec![base, dim, start, end, number(1)])
            }
            _ => Ok(base),
        }
    }
}
