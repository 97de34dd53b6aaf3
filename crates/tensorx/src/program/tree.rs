//! How a program's inputs or outputs are nested. The values at the ends are its *leaves*.

use std::fmt;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::container::{MAX_NESTING, corrupt};
use crate::error::{fail, quoted, shortened};
use crate::{Result, Scalar, Value};

#[derive(Clone, Debug)]
pub(super) enum Tree {
    Leaf,
    Tuple(Vec<Tree>),
    List(Vec<Tree>),
    /// Also a dataclass, whose fields that were `None` at export are no leaves.
    Dict {
        entries: Vec<(Value, Tree)>,
        absent: Vec<Value>,
    },
}

/// One node of PyTorch's `TreeSpec`.
#[derive(Deserialize)]
struct Spec {
    #[serde(rename = "type")]
    class: Option<String>,
    context: Json,
    children_spec: Vec<Spec>,
}

impl Tree {
    /// Reads what PyTorch's `treespec_dumps` wrote.
    pub fn parse(text: &str) -> Result<Self> {
        match serde_json::from_str::<(u32, Spec)>(text) {
            Ok((1, spec)) => Self::from_spec(spec, 0),
            Ok((version, _)) => fail!(
                Unsupported,
                "it describes its arguments in version {version} of PyTorch's notation, not 1; update tensorx"
            ),
            Err(error) if error.to_string().starts_with("recursion limit") => too_deep(),
            Err(error) => Err(corrupt(error)),
        }
    }

    fn from_spec(spec: Spec, depth: usize) -> Result<Self> {
        let Some(class) = spec.class else {
            return Ok(Self::Leaf);
        };
        // Two levels only gather the arguments.
        if depth >= MAX_NESTING + 2 {
            return too_deep();
        }
        let children = spec.children_spec.into_iter();
        let children = children.map(|child| Self::from_spec(child, depth + 1));
        let children: Vec<Self> = children.collect::<Result<_>>()?;
        let context = match spec.context {
            Json::String(text) => serde_json::from_str(&text).unwrap_or_default(),
            mut other => other
                .get_mut("dict_context")
                .map(Json::take)
                .unwrap_or_default(),
        };
        // A class that its library has registered is a dict if its context names each child.
        let (present, absent) = match context.as_array().map(Vec::as_slice) {
            Some([Json::Array(present), Json::Array(absent)]) => (keys(present), keys(absent)),
            Some(present) => (keys(present), None),
            None => (None, None),
        };
        Ok(match present.filter(|keys| keys.len() == children.len()) {
            Some(keys) => Self::Dict {
                entries: keys.into_iter().zip(children).collect(),
                absent: absent.unwrap_or_default(),
            },
            None if class.to_lowercase().ends_with("dict") => fail!(
                Unsupported,
                "it takes or gives a dict whose keys are not strings or numbers"
            ),
            None if class.ends_with("list") || class.ends_with("deque") => Self::List(children),
            None => Self::Tuple(children),
        })
    }

    /// The nesting of `value`, whose leaves are added to `leaves`.
    pub fn of(value: Value, leaves: &mut Vec<Value>) -> Self {
        let mut of = |item| Self::of(item, leaves);
        match value {
            Value::Tuple(items) => Self::Tuple(items.into_iter().map(of).collect()),
            Value::List(items) => Self::List(items.into_iter().map(of).collect()),
            Value::Dict(pairs) => Self::Dict {
                entries: pairs
                    .into_iter()
                    .map(|(key, item)| (key, of(item)))
                    .collect(),
                absent: Vec::new(),
            },
            leaf => {
                leaves.push(leaf);
                Self::Leaf
            }
        }
    }

    /// Adds each leaf's name: `root`, then the keys and positions that lead to it.
    pub fn name_leaves(&self, root: &Path<'_>, names: &mut Vec<String>) {
        match self {
            Self::Leaf => names.push(shortened(&root.to_string())),
            Self::Tuple(items) | Self::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    item.name_leaves(&Path::Item(root, index), names);
                }
            }
            Self::Dict { entries, .. } => {
                for (key, item) in entries {
                    item.name_leaves(&Path::Entry(root, key), names);
                }
            }
        }
    }

    /// Adds the leaves of `value`, which must be nested in this way. Lists and tuples stand for
    /// each other, and a dict may be in any order.
    pub fn flatten(&self, value: &Value, path: &Path<'_>, leaves: &mut Vec<Value>) -> Result<()> {
        match (self, value) {
            (Self::Leaf, _) => leaves.push(value.clone()),
            (Self::Tuple(trees) | Self::List(trees), Value::Tuple(items) | Value::List(items)) => {
                if items.len() != trees.len() {
                    fail!(
                        InvalidArgument,
                        "input `{path}` must have {} items, not {}",
                        trees.len(),
                        items.len()
                    );
                }
                for (index, (tree, item)) in trees.iter().zip(items).enumerate() {
                    tree.flatten(item, &Path::Item(path, index), leaves)?;
                }
            }
            (Self::Tuple(trees) | Self::List(trees), _) => fail!(
                DType,
                "input `{path}` must be a tuple or list of {} items, not {}",
                trees.len(),
                describe(value)
            ),
            (Self::Dict { entries, absent }, Value::Dict(pairs)) => {
                let is_absent = |(key, item): &&(Value, Value)| {
                    matches!(item, Value::None) && absent.iter().any(|other| is_same(key, other))
                };
                let given: Vec<_> = pairs.iter().filter(|pair| !is_absent(pair)).collect();
                for (place, (key, tree)) in entries.iter().enumerate() {
                    let mut in_order_first = given.get(place).into_iter().chain(&given);
                    let found = in_order_first.find(|pair| is_same(&pair.0, key));
                    let Some((_, item)) = found.filter(|_| given.len() == entries.len()) else {
                        fail!(
                            InvalidArgument,
                            "input `{path}` must have the keys {}, not {}",
                            listed(entries.iter().map(|entry| describe(&entry.0))),
                            listed(given.iter().map(|pair| describe(&pair.0)))
                        );
                    };
                    tree.flatten(item, &Path::Entry(path, key), leaves)?;
                }
                if entries.is_empty() && !given.is_empty() {
                    fail!(InvalidArgument, "input `{path}` must be empty");
                }
            }
            (Self::Dict { entries, .. }, _) => fail!(
                DType,
                "input `{path}` must be a dict with the keys {}, not {}",
                listed(entries.iter().map(|entry| describe(&entry.0))),
                describe(value)
            ),
        }
        Ok(())
    }

    /// Nests the next of `leaves` in this way.
    pub fn fill(&self, leaves: &mut impl Iterator<Item = Value>) -> Value {
        let mut fill = |tree: &Self| tree.fill(leaves);
        match self {
            Self::Leaf => leaves.next().unwrap_or(Value::None),
            Self::Tuple(trees) => Value::Tuple(trees.iter().map(fill).collect()),
            Self::List(trees) => Value::List(trees.iter().map(fill).collect()),
            Self::Dict { entries, absent } => {
                let present = entries.iter().map(|(key, tree)| (key.clone(), fill(tree)));
                let absent = absent.iter().map(|key| (key.clone(), Value::None));
                Value::Dict(present.chain(absent).collect())
            }
        }
    }
}

pub(super) fn too_deep<T>() -> Result<T> {
    fail!(
        InvalidArgument,
        "values are nested deeper than the limit of {MAX_NESTING}"
    )
}

fn keys(all: &[Json]) -> Option<Vec<Value>> {
    let key = |key: &Json| {
        Some(match key {
            Json::String(text) => Value::Str(text.clone()),
            Json::Null => Value::None,
            Json::Bool(flag) => Value::Scalar((*flag).into()),
            _ if key.is_i64() => Value::Scalar(key.as_i64()?.into()),
            _ => Value::Scalar(key.as_f64()?.into()),
        })
    };
    all.iter().map(key).collect()
}

/// The way to a value, which is spelled out only for a name or an error.
pub(super) enum Path<'a> {
    Root(&'a str),
    Item(&'a Path<'a>, usize),
    Entry(&'a Path<'a>, &'a Value),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(name) => f.write_str(&shortened(name)),
            Self::Item(parent, index) => write!(f, "{parent}.{index}"),
            Self::Entry(parent, Value::Str(key)) => write!(f, "{parent}.{}", shortened(key)),
            Self::Entry(parent, key) => write!(f, "{parent}.{}", describe(key)),
        }
    }
}

/// Whether two keys or constants are equal, as Python sees it, but with NaN equal to itself.
pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::None, Value::None) => true,
        (Value::Str(a), Value::Str(b)) => a == b,
        (Value::Scalar(Scalar::Float(a)), Value::Scalar(Scalar::Float(b))) => {
            a == b || (a.is_nan() && b.is_nan())
        }
        (Value::Scalar(a), Value::Scalar(b)) => {
            a == b || a.to_i64().is_some_and(|a| Some(a) == b.to_i64())
        }
        _ => false,
    }
}

/// A constant as Python writes it, or else the kind of value.
pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::None => "None".into(),
        Value::Scalar(Scalar::Bool(flag)) => if *flag { "True" } else { "False" }.into(),
        Value::Scalar(Scalar::Int(int)) => int.to_string(),
        Value::Scalar(Scalar::UInt(int)) => int.to_string(),
        Value::Scalar(Scalar::Float(real)) => format!("{real:?}"),
        Value::Scalar(Scalar::Complex(real, imag)) => format!("({real}{imag:+}j)"),
        Value::Str(text) => quoted(text),
        Value::Tensor(_) => "a tensor".into(),
        Value::Tuple(_) => "a tuple".into(),
        Value::List(_) => "a list".into(),
        Value::Dict(_) => "a dict".into(),
        _ => "a value of another kind".into(),
    }
}

/// The first few of many things, for a message.
pub(super) fn listed(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items
        .by_ref()
        .take(20)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => format!("[{}]", first.join(", ")),
        more => format!("[{}, and {more} more]", first.join(", ")),
    }
}
