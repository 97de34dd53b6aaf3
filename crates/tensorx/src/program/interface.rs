//! What a program takes and gives, and the two forms of it: nested values, and flat lists of tensors.

use smallvec::SmallVec;

use super::tree::{Path, Tree, listed};
use crate::container::corrupt;
use crate::error::fail;
use crate::{DType, Result, Scalar, Tensor, TensorOptions, Value};

/// One input or output of a [`Program`](crate::Program): a value that is not a tuple, list or dict.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// The argument's name, or `output`, then the keys and positions that lead to it, joined by dots.
    pub name: String,
    /// Its type as Python writes it: `Tensor`, `int`, `float`, `bool`, `str` or `None`. TorchScript
    /// has others too, such as `List[Tensor]`.
    pub type_name: String,
    /// A tensor's dtype, if the file states it.
    pub dtype: Option<DType>,
    /// A tensor's dims, if the file states them.
    pub dims: Option<Vec<PortDim>>,
    /// Its value, if the export fixed it.
    pub constant: Option<Value>,
}

/// The sizes that one dim of a [`Port`] may have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortDim {
    /// The least.
    pub min: i64,
    /// The greatest, if there is one.
    pub max: Option<i64>,
    /// For a dim that may vary, its size in PyTorch's symbols, such as `2*s0`. Dims with one symbol
    /// vary together. It is `?` where the file does not tell.
    pub symbol: Option<String>,
}

impl PortDim {
    pub(super) fn fixed(size: i64) -> Self {
        Self {
            min: size,
            max: Some(size),
            symbol: None,
        }
    }
}

pub(super) const TENSOR: &str = "Tensor";

impl Port {
    pub(super) fn new(name: String, type_name: &str) -> Self {
        Self {
            name,
            type_name: type_name.into(),
            dtype: None,
            dims: None,
            constant: None,
        }
    }

    pub(super) fn constant(name: String, value: Value) -> Self {
        let type_name = match value {
            Value::Scalar(Scalar::Bool(_)) => "bool",
            Value::Scalar(Scalar::Int(_) | Scalar::UInt(_)) => "int",
            Value::Scalar(Scalar::Float(_)) => "float",
            Value::Scalar(Scalar::Complex(..)) => "complex",
            Value::Str(_) => "str",
            _ => "None",
        };
        Self {
            constant: Some(value),
            ..Self::new(name, type_name)
        }
    }

    fn is_number(&self) -> bool {
        matches!(&*self.type_name, "bool" | "int" | "float" | "complex")
    }

    /// It as a dict, for the languages that reach it through the C ABI.
    #[doc(hidden)]
    pub fn to_value(&self) -> Value {
        let or_none = |value: Option<Value>| value.unwrap_or(Value::None);
        let int = |int: i64| Value::Scalar(int.into());
        let per_dim = |field: &dyn Fn(&PortDim) -> Value| {
            let dims = self.dims.as_ref();
            or_none(dims.map(|dims| Value::List(dims.iter().map(field).collect())))
        };
        let size = |dim: &PortDim| dim.symbol.clone().map_or(int(dim.min), Value::Str);
        let fields = [
            ("name", Value::Str(self.name.clone())),
            ("type", Value::Str(self.type_name.clone())),
            ("dtype", or_none(self.dtype.map(Value::DType))),
            ("shape", per_dim(&size)),
            ("min", per_dim(&|dim| int(dim.min))),
            ("max", per_dim(&|dim| or_none(dim.max.map(int)))),
            ("value", or_none(self.constant.clone())),
        ];
        let pairs = fields.map(|(key, value)| (Value::Str(key.into()), value));
        Value::Dict(pairs.into())
    }
}

/// How a program's leaves are nested in its arguments and its result.
#[derive(Debug)]
pub(super) struct Nesting {
    /// The positional arguments, then the keywords.
    pub arguments: Vec<(String, Tree)>,
    pub positional: usize,
    pub result: Tree,
}

impl Nesting {
    /// From PyTorch's two `TreeSpec`s, and the names of the arguments if the file has them.
    pub fn parse(inputs: &str, outputs: &str, names: &[String]) -> Result<Self> {
        let Tree::Tuple(both) = Tree::parse(inputs)? else {
            return Err(corrupt("its arguments are not a tuple"));
        };
        let Ok([Tree::Tuple(positional), Tree::Dict { entries, .. }]) = <[_; 2]>::try_from(both)
        else {
            return Err(corrupt("its arguments are not a tuple and a dict"));
        };
        let count = positional.len();
        let name = |index: usize| names.get(index).cloned().unwrap_or(index.to_string());
        let keyword = |(key, tree): (Value, Tree)| (key.as_str().unwrap_or("").to_owned(), tree);
        let named = (0..count).map(name).zip(positional);
        Ok(Self {
            arguments: named.chain(entries.into_iter().map(keyword)).collect(),
            positional: count,
            result: Tree::parse(outputs)?,
        })
    }

    pub fn input_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, tree) in &self.arguments {
            tree.name_leaves(&Path::Root(name), &mut names);
        }
        names
    }

    pub fn output_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.result.name_leaves(&Path::Root("output"), &mut names);
        names
    }

    /// The leaves of a call's arguments. One that was exported by position may be given by name.
    pub fn flatten(&self, args: &[Value], keywords: &[(&str, Value)]) -> Result<Vec<Value>> {
        let takes = || {
            let (positional, keywords) = self.arguments.split_at(self.positional);
            let names = |all: &[(String, Tree)]| listed(all.iter().map(|argument| &argument.0));
            match keywords {
                [] => format!("it takes {}", names(positional)),
                _ => format!(
                    "it takes {}, and the keywords {}",
                    names(positional),
                    names(keywords)
                ),
            }
        };
        if args.len() > self.positional {
            fail!(
                InvalidArgument,
                "the model got {} positional arguments; {}",
                args.len(),
                takes()
            );
        }
        let mut given: SmallVec<[Option<&Value>; 8]> = args.iter().map(Some).collect();
        given.resize(self.arguments.len(), None);
        for (name, value) in keywords {
            match self.arguments.iter().position(|known| known.0 == *name) {
                Some(place) if given[place].is_none() => given[place] = Some(value),
                Some(_) => fail!(InvalidArgument, "input `{name}` is given twice"),
                None => fail!(
                    InvalidArgument,
                    "the model has no input `{name}`; {}",
                    takes()
                ),
            }
        }
        let mut leaves = Vec::with_capacity(given.len());
        for ((name, tree), value) in self.arguments.iter().zip(given) {
            let Some(value) = value else {
                fail!(InvalidArgument, "input `{name}` is missing; {}", takes());
            };
            tree.flatten(value, &Path::Root(name), &mut leaves)?;
        }
        Ok(leaves)
    }
}

/// A program's leaves. In a flat list a number is a tensor with no dims. `None`, strings and
/// constant inputs are left out of it.
#[derive(Debug)]
pub(super) struct Ports {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub flat_inputs: usize,
    pub flat_outputs: usize,
    /// What keeps the program from having a flat form, if anything does.
    obstacle: Option<String>,
}

impl Ports {
    pub fn new(inputs: Vec<Port>, outputs: Vec<Port>) -> Self {
        let is_flat = |port: &&Port| port.type_name == TENSOR || port.is_number();
        let variable = || inputs.iter().filter(|port| port.constant.is_none());
        let given = outputs.iter();
        let given = given.filter(|port| !matches!(&*port.type_name, "None" | "str"));
        let obstacle = variable().chain(given).find(|port| !is_flat(port));
        Self {
            flat_inputs: variable().filter(is_flat).count(),
            flat_outputs: outputs.iter().filter(is_flat).count(),
            obstacle: obstacle.map(|port| format!("`{}` is a {}", port.name, port.type_name)),
            inputs,
            outputs,
        }
    }

    /// The leaves that a flat list stands for.
    pub fn leaves(&self, tensors: &[&Tensor]) -> Result<Vec<Value>> {
        if let Some(obstacle) = &self.obstacle {
            fail!(
                Unsupported,
                "the model's {obstacle}, which a flat list of tensors cannot hold; call it with nested values"
            );
        }
        if tensors.len() != self.flat_inputs {
            let variable = self.inputs.iter().filter(|port| port.constant.is_none());
            fail!(
                InvalidArgument,
                "the model takes {} inputs, but got {}; they are {}",
                self.flat_inputs,
                tensors.len(),
                listed(variable.map(|port| &port.name))
            );
        }
        let mut next = 0;
        let leaf = |port: &Port| {
            if let Some(constant) = &port.constant {
                return Ok(constant.clone());
            }
            next += 1;
            let tensor = tensors[next - 1];
            if port.type_name == TENSOR {
                return Ok(Value::Tensor(tensor.clone()));
            }
            let about = |error: crate::TensorError| {
                error.about(format_args!("input `{}` is one number", port.name))
            };
            tensor.item().map(Value::Scalar).map_err(about)
        };
        self.inputs.iter().map(leaf).collect()
    }

    /// The flat list of a run's leaves.
    pub fn flat(&self, leaves: Vec<Value>) -> Result<Vec<Tensor>> {
        let mut tensors = Vec::with_capacity(self.flat_outputs);
        for leaf in leaves {
            match leaf {
                Value::Tensor(tensor) => tensors.push(tensor),
                Value::Scalar(number) => {
                    let dtype = match number {
                        Scalar::Bool(_) => DType::BOOL,
                        Scalar::Int(_) => DType::I64,
                        Scalar::UInt(_) => DType::U64,
                        Scalar::Float(_) => DType::F64,
                        Scalar::Complex(..) => DType::C128,
                    };
                    tensors.push(Tensor::full(&[], number, TensorOptions::from(dtype))?);
                }
                _ => {}
            }
        }
        if tensors.len() != self.flat_outputs {
            fail!(
                Unsupported,
                "the model gave {} outputs where its file states {}; call it with nested values",
                tensors.len(),
                self.flat_outputs
            );
        }
        Ok(tensors)
    }
}
