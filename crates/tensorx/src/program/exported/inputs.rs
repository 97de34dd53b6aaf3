//! What an exported model assumes of its inputs. Its graph is right only for inputs that keep to it.

use std::collections::HashMap;

use smallvec::{SmallVec, smallvec};

use super::formula::{Formula, Reference};
use super::lower::Context;
use super::schema::{self, Argument, Document, Size, TensorMeta};
use crate::container::corrupt;
use crate::error::{fail, shortened};
use crate::program::interface::{Port, PortDim, TENSOR};
use crate::program::layout::{has_strides, restrided, shifted, storage_offset};
use crate::program::tree::{describe, is_same};
use crate::tensor::LibtorchDevice;
use crate::warning::warn;
use crate::{Device, Layout, Result, Scalar, Tensor, Value};

/// One size among the inputs: a dim of a tensor, or an integer.
#[derive(Clone, Copy, Debug)]
struct Place {
    input: usize,
    dim: Option<usize>,
}

/// The place that gives a symbol its value, where the size is `scale * symbol + shift`.
#[derive(Clone, Copy, Debug)]
struct Source {
    place: Place,
    symbol: usize,
    scale: i64,
    shift: i64,
}

#[derive(Debug)]
struct Expected {
    device: Device,
    /// The dims from the innermost out, as the example had them. Absent if it was not strided.
    order: Option<Vec<usize>>,
    /// Set if the graph may have the example input's strides and offset built in, as arguments of
    /// `as_strided`.
    spacing: Option<Spacing>,
}

/// The strides and offset of an example input. One that was not a fixed number is 0.
#[derive(Debug)]
struct Spacing {
    strides: Vec<i64>,
    offset: i64,
}

impl Spacing {
    fn of(meta: &TensorMeta) -> Self {
        let fixed = |size: Option<&Size>| match size {
            Some(Size::AsInt(int)) => (*int).max(0),
            _ => 0,
        };
        let strides = (0..meta.sizes.len()).map(|dim| match meta.sizes[dim] {
            Size::AsInt(1) => 0,
            _ => fixed(meta.strides.get(dim)),
        });
        Self {
            strides: strides.collect(),
            offset: fixed(Some(&meta.storage_offset)),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Rules {
    /// For each input that is a tensor.
    tensors: Vec<Option<Expected>>,
    symbols: usize,
    sources: Vec<Source>,
    bounds: Vec<(Place, PortDim)>,
    /// Sizes that follow from the symbols.
    followers: Vec<(Place, Formula)>,
    /// What else the export assumed, with its text. Its variables are the places in `read`.
    guards: Vec<(Formula, String)>,
    read: Vec<Place>,
}

/// Describes the values of a graph, and names the symbols in their sizes.
pub(super) struct Describer<'a> {
    document: &'a Document,
    names: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl<'a> Describer<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            names: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    fn formula(&mut self, size: &Size) -> Option<Formula> {
        let text = match size {
            Size::AsInt(int) => return Some(Formula::Number(Scalar::Int(*int))),
            Size::AsExpr { expr_str, .. } => expr_str,
        };
        Formula::parse(text, &mut |reference| {
            let Reference::Symbol(name) = reference else {
                return None;
            };
            Some(*self.numbers.entry(name.to_owned()).or_insert_with(|| {
                self.names.push(name.to_owned());
                self.names.len() - 1
            }))
        })
    }

    fn dim(&mut self, size: &Size) -> PortDim {
        let formula = self.formula(size);
        if let Some(fixed) = formula.as_ref().and_then(|formula| formula.int(&|_| None)) {
            return PortDim::fixed(fixed);
        }
        let spell = |formula: &Formula| formula.spell(&|symbol| self.names[symbol].clone());
        let mut dim = PortDim {
            min: 0,
            max: None,
            symbol: Some(formula.as_ref().and_then(spell).unwrap_or("?".into())),
        };
        if let Some((symbol, scale, shift)) = formula.and_then(|formula| formula.linear()) {
            let range = self.document.range_constraints.get(&self.names[symbol]);
            let range = range.copied().unwrap_or_default();
            let size = |value: i64| value.checked_mul(scale)?.checked_add(shift);
            // The exporter records a minimum of 2 for every dim that varies, but PyTorch also
            // accepts the sizes 0 and 1.
            let least = range.min_val.map(|min| if min == 2 { 0 } else { min });
            dim.min = least.and_then(size).unwrap_or(0).max(0);
            dim.max = range.max_val.and_then(size);
        }
        dim
    }

    fn meta(&self, name: &str) -> Result<&'a TensorMeta> {
        let meta = self.document.graph_module.graph.tensor_values.get(name);
        meta.ok_or_else(|| corrupt("it does not describe an input or output"))
    }

    pub fn port(&mut self, name: String, argument: &Argument) -> Result<Port> {
        let scalar = |number: Scalar| Value::Scalar(number);
        let constant = match argument {
            Argument::AsTensor(tensor) => {
                let meta = self.meta(&tensor.name)?;
                return Ok(Port {
                    dtype: Some(schema::dtype(meta.dtype)?),
                    dims: Some(meta.sizes.iter().map(|size| self.dim(size)).collect()),
                    ..Port::new(name, TENSOR)
                });
            }
            Argument::AsSymInt(_) => return Ok(Port::new(name, "int")),
            Argument::AsSymFloat(_) => return Ok(Port::new(name, "float")),
            Argument::AsSymBool(_) => return Ok(Port::new(name, "bool")),
            Argument::AsNone(_) => Value::None,
            Argument::AsBool(flag) => scalar((*flag).into()),
            Argument::AsInt(int) => scalar((*int).into()),
            Argument::AsFloat(real) => scalar(real.0.into()),
            Argument::AsComplex { real, imag } => scalar(Scalar::Complex(real.0, imag.0)),
            Argument::AsString(text) => Value::Str(text.clone()),
            _ => fail!(Unsupported, "`{name}` is a value that only Python can hold"),
        };
        Ok(Port::constant(name, constant))
    }

    /// `inputs` are the graph's for `ports`.
    pub fn rules(
        &mut self,
        inputs: &[&Argument],
        ports: &[Port],
        context: &Context<'_>,
    ) -> Result<Rules> {
        let mut rules = Rules::default();
        let mut sizes: Vec<(Place, &Size)> = Vec::new();
        for (input, argument) in inputs.iter().enumerate() {
            let mut expected = None;
            if let Argument::AsTensor(tensor) = argument {
                let meta = self.meta(&tensor.name)?;
                let dims = meta.sizes.iter().enumerate();
                sizes.extend(dims.map(|(dim, size)| {
                    (
                        Place {
                            input,
                            dim: Some(dim),
                        },
                        size,
                    )
                }));
                let is_strided = schema::layout(meta.layout)? == Layout::Strided;
                expected = Some(Expected {
                    device: context.placement.device(&meta.device.kind),
                    order: is_strided.then(|| order_of(meta)),
                    spacing: context.addresses_storage.then(|| Spacing::of(meta)),
                });
            } else if let Some(name) = argument.name() {
                let size = self.document.graph_module.graph.sym_int_values.get(name);
                sizes.extend(size.map(|size| (Place { input, dim: None }, size)));
            }
            rules.tensors.push(expected);
        }
        let mut varying = Vec::new();
        for (place, size) in sizes {
            rules.bounds.push((place, self.dim(size)));
            if matches!(size, Size::AsExpr { .. }) {
                varying.extend(self.formula(size).map(|formula| (place, formula)));
            }
        }
        rules.symbols = self.names.len();
        // A symbol comes from a size that is just that symbol, if there is one.
        varying.sort_by_key(|(_, formula)| !matches!(formula, Formula::Variable(_)));
        let mut has_source = vec![false; rules.symbols];
        for (place, formula) in varying {
            match formula.linear() {
                Some((symbol, scale, shift)) if !has_source[symbol] => {
                    has_source[symbol] = true;
                    rules.sources.push(Source {
                        place,
                        symbol,
                        scale,
                        shift,
                    });
                }
                _ => rules.followers.push((place, formula)),
            }
        }
        let is_known = |formula: &Formula| formula.variables().iter().all(|it| has_source[*it]);
        rules.followers.retain(|(_, formula)| is_known(formula));
        rules.add_guards(&self.document.guards_code, ports);
        Ok(rules)
    }
}

/// The dims by their example's strides, from the innermost out. Row-major unless those say otherwise.
fn order_of(meta: &TensorMeta) -> Vec<usize> {
    let mut order: Vec<usize> = (0..meta.sizes.len()).rev().collect();
    let stride = |dim: usize| meta.strides.get(dim).and_then(Size::example).unwrap_or(0);
    let matters = |dim: &usize| meta.sizes[*dim].example() != Some(1) && stride(*dim) != 0;
    let mut sorted: Vec<usize> = order.iter().copied().filter(matters).collect();
    sorted.sort_by_key(|dim| stride(*dim));
    for (place, dim) in order.iter_mut().filter(|dim| matters(dim)).zip(sorted) {
        *place = dim;
    }
    order
}

impl Place {
    /// The kinds and ranks of `leaves` have been checked.
    fn size(self, leaves: &[Value]) -> Option<i64> {
        match (&leaves[self.input], self.dim) {
            (Value::Tensor(tensor), Some(dim)) => tensor.shape().get(dim).copied(),
            (Value::Scalar(number), None) => number.to_i64(),
            _ => None,
        }
    }

    fn refuse<T>(
        self,
        leaves: &[Value],
        ports: &[Port],
        rule: impl std::fmt::Display,
    ) -> Result<T> {
        let name = &ports[self.input].name;
        match (&leaves[self.input], self.dim) {
            (Value::Tensor(tensor), Some(dim)) => fail!(
                InvalidArgument,
                "input `{name}` has shape {:?}, but its dim {dim} must be {rule}",
                tensor.shape()
            ),
            (other, _) => fail!(
                InvalidArgument,
                "input `{name}` is {}, but must be {rule}",
                describe(other)
            ),
        }
    }

    fn name(self, ports: &[Port]) -> String {
        let name = &ports[self.input].name;
        self.dim
            .map_or(format!("`{name}`"), |dim| format!("dim {dim} of `{name}`"))
    }
}

impl Rules {
    fn add_guards(&mut self, guards: &[String], ports: &[Port]) {
        // A guard names an item of `*args` as `args.0`, while its port is named `args_0`.
        let key = |name: &str| name.replace('.', "_");
        let mut inputs: HashMap<String, usize> = HashMap::new();
        for (place, port) in ports.iter().enumerate() {
            inputs.insert(format!("flat_args.{place}"), place);
            inputs.entry(key(&port.name)).or_insert(place);
            inputs.insert(port.name.clone(), place);
        }
        // Guards on strides and offsets are skipped: each input is given the example's layout
        // before the graph sees it.
        let is_of_layout =
            |text: &&String| text.contains(".stride()") || text.contains(".storage_offset()");
        for text in guards.iter().filter(|text| !is_of_layout(text)) {
            let formula = Formula::parse(text, &mut |reference| {
                let Reference::Input(name, dim) = reference else {
                    return None;
                };
                let unpacked = || inputs.get(name.split_once('.')?.1);
                let input = inputs.get(name).or_else(|| inputs.get(&key(name)));
                let input = *input.or_else(unpacked)?;
                self.read.push(Place { input, dim });
                Some(self.read.len() - 1)
            });
            let text = shortened(text);
            match formula {
                Some(formula) => self.guards.push((formula, text)),
                None => warn(&format!(
                    "this condition on the model's inputs is not checked: {text}"
                )),
            }
        }
    }

    /// Refuses inputs that the graph was not exported for.
    pub fn check(&self, leaves: &[Value], ports: &[Port]) -> Result<()> {
        for ((leaf, port), expected) in leaves.iter().zip(ports).zip(&self.tensors) {
            check_kind(leaf, port, expected.as_ref())?;
        }
        for (place, dim) in &self.bounds {
            let size = place.size(leaves).unwrap_or_default();
            let refuse = |rule: String| place.refuse(leaves, ports, rule);
            match dim.max {
                Some(max) if max == dim.min && size != max => {
                    return refuse(format!(
                        "{max}, a size that the export fixed (see `dynamic_shapes`)"
                    ));
                }
                Some(max) if size > max => return refuse(format!("at most {max}")),
                _ if size < dim.min => return refuse(format!("at least {}", dim.min)),
                _ => {}
            }
        }
        let mut symbols: SmallVec<[Option<i64>; 8]> = smallvec![None; self.symbols];
        for &Source {
            place,
            symbol,
            scale,
            shift,
        } in &self.sources
        {
            let scaled = place.size(leaves).unwrap_or_default().saturating_sub(shift);
            if scaled % scale != 0 {
                return match shift.rem_euclid(scale) {
                    0 => place.refuse(leaves, ports, format_args!("a multiple of {scale}")),
                    rest => place.refuse(
                        leaves,
                        ports,
                        format_args!("{rest} more than a multiple of {scale}"),
                    ),
                };
            }
            symbols[symbol] = Some(scaled / scale);
        }
        for (place, formula) in &self.followers {
            let wanted = formula.int(&|symbol| symbols[symbol]);
            if wanted != place.size(leaves) {
                let used = formula.variables();
                let sources = self.sources.iter().filter(|it| used.contains(&it.symbol));
                let names: Vec<String> = sources.map(|it| it.place.name(ports)).collect();
                let wanted = wanted.map_or("another".into(), |size| size.to_string());
                let rule = format_args!("{wanted}, to match {}", names.join(" and "));
                return place.refuse(leaves, ports, rule);
            }
        }
        for (guard, text) in &self.guards {
            let holds = guard.value(&|variable| self.read[variable].size(leaves));
            if !holds.is_some_and(Scalar::is_nonzero) {
                let places = guard.variables().into_iter().map(|it| self.read[it]);
                let size = |it: Place| {
                    format!(
                        "{} is {}",
                        it.name(ports),
                        it.size(leaves).unwrap_or_default()
                    )
                };
                let mut sizes: Vec<String> = places.map(size).collect();
                sizes.sort_unstable();
                sizes.dedup();
                fail!(
                    InvalidArgument,
                    "the model was exported for inputs with {text}, but {}",
                    sizes.join(" and ")
                );
            }
        }
        Ok(())
    }

    /// Copies input number `input` to the layout of the example that the model was exported with,
    /// unless it has that layout already. The graph contains only the copies that the example
    /// needed, so with another layout a view could fail or pick the wrong elements.
    pub fn relaid(&self, input: usize, tensor: &Tensor) -> Result<Option<Tensor>> {
        let Some(Expected {
            order: Some(order),
            spacing,
            ..
        }) = &self.tensors[input]
        else {
            return Ok(None);
        };
        let mut strides: SmallVec<[i64; 6]> = smallvec![0; order.len()];
        let mut next: i64 = 1;
        for &dim in order {
            strides[dim] = next.max(spacing.as_ref().map_or(0, |it| it.strides[dim]));
            next = strides[dim].saturating_mul(tensor.shape()[dim].max(1));
        }
        let fits = has_strides(tensor, &strides) && !tensor.needs_snapshot();
        match spacing {
            None if fits => Ok(None),
            None => restrided(tensor, &strides).map(Some),
            Some(it) if fits && storage_offset(tensor)? == it.offset => Ok(None),
            Some(it) => shifted(tensor, &strides, it.offset, next).map(Some),
        }
    }
}

fn check_kind(leaf: &Value, port: &Port, expected: Option<&Expected>) -> Result<()> {
    let name = &port.name;
    let (tensor, expected) = match (leaf, expected, &port.constant) {
        (Value::Tensor(tensor), Some(expected), _) => (tensor, expected),
        (_, Some(_), _) => fail!(
            DType,
            "input `{name}` must be a tensor, not {}",
            describe(leaf)
        ),
        (_, _, Some(constant)) if is_same(leaf, constant) => return Ok(()),
        (_, _, Some(constant)) => fail!(
            InvalidArgument,
            "input `{name}` must be {}, as when the model was exported, not {}",
            describe(constant),
            describe(leaf)
        ),
        (Value::Scalar(Scalar::Int(_) | Scalar::Bool(_)), ..) => return Ok(()),
        _ => fail!(
            DType,
            "input `{name}` must be an integer, not {}",
            describe(leaf)
        ),
    };
    if let Some(dtype) = port.dtype.filter(|dtype| *dtype != tensor.dtype()) {
        fail!(
            DType,
            "input `{name}` must be {dtype}, not {}",
            tensor.dtype()
        );
    }
    let (device, rank) = (expected.device, port.dims.as_ref().map_or(0, Vec::len));
    if tensor.device() != device && tensor.device().for_libtorch().ok() != Some(device) {
        fail!(
            Device,
            "input `{name}` must be on {device}, not {}",
            tensor.device()
        );
    }
    if tensor.ndim() != rank {
        fail!(
            InvalidArgument,
            "input `{name}` has shape {:?}, but must have {rank} dimensions",
            tensor.shape()
        );
    }
    let is_strided = tensor.node().form != tensorx_backend_abi::Form::Opaque;
    if is_strided != expected.order.is_some() {
        let wanted = if is_strided { "sparse" } else { "dense" };
        fail!(InvalidArgument, "input `{name}` must be {wanted}");
    }
    Ok(())
}
