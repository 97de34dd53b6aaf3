//! The inputs that a compiled model takes.
//!
//! The code trusts its inputs, and reads or writes out of bounds when they are wrong. A package has
//! no schema, but it has the code's source, with checks that only a debug setting turns on. Those
//! are read here, and made on every run.

use std::collections::HashMap;

use tensorx_dlpack::MAX_RANK;

use super::expression::{Expression, Operation};
use super::stepping::{Size, Strides, reads_memory_of};
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::warning::warn;
use crate::{DType, Device, PortDim, Result, Tensor};

#[derive(Debug)]
pub(super) struct Signature {
    inputs: Vec<Input>,
    pub output_count: usize,
    /// Whether it has weights that its library does not hold.
    pub lacks_weights: bool,
    /// Whether the source says which inputs stay on the CPU when the model runs on a GPU.
    pub states_devices: bool,
}

#[derive(Debug)]
struct Input {
    dtype: DType,
    /// A model on a GPU may still take some inputs on the CPU.
    on_cpu: bool,
    dims: Vec<Dim>,
    /// The dims whose stride the source does not give, from the innermost out.
    unstated: Vec<usize>,
    /// Whether the order of `unstated` is a guess: the results depend on it, and the code does not
    /// show it.
    is_guessed: bool,
}

#[derive(Clone, Debug, Default)]
struct Dim {
    extent: Option<Expression>,
    stride: Option<Expression>,
    min: Option<i64>,
    max: Option<i64>,
    /// The gap between the sizes that it may have. It is set when the size is a multiple of a
    /// symbol that no other dim gives.
    step: Option<i64>,
}

/// Each input's place, by its name in the source.
type Names<'a> = HashMap<&'a str, usize>;
type Symbols<'a> = HashMap<&'a str, Expression>;

pub(super) fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

/// The items of a C++ list, which may have commas inside their brackets.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    split_outside_brackets(list, ',')
}

pub(super) fn split_outside_brackets(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0i64;
    let is_separator = move |c| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        c == separator && depth == 0
    };
    let items = list.split(is_separator).map(str::trim);
    items.filter(|item| !item.is_empty())
}

/// For each input, the source of its checks, from its name on. PyTorch 2.7 has them all in one
/// function, and later versions have a function for each input.
fn checks_of_each_input(source: &str) -> impl Iterator<Item = &str> {
    let is_check = |function: &&str| {
        function.starts_with("check_input_") || function.starts_with("__check_inputs_outputs(")
    };
    let functions = source.split("static void ").skip(1).filter(is_check);
    let bodies = functions.filter_map(|function| Some(function.split_once("\n}")?.0));
    bodies.flat_map(|body| body.split(" ConstantHandle ").skip(1))
}

impl Input {
    /// Reads the checks of one input.
    fn read(checks: &str) -> Option<Self> {
        let mut input = Self {
            dtype: between(checks, "= aoti_torch_dtype_", "(")?.parse().ok()?,
            on_cpu: checks.contains("(cpu)"),
            dims: Vec::new(),
            unstated: Vec::new(),
            is_guessed: false,
        };
        for line in checks.lines() {
            let Some(test) = between(line, "if (", ") {") else {
                continue;
            };
            let words: Vec<_> = test.split(' ').collect();
            let (number, relation, subject) = match words[..] {
                [number, "!=", subject] if subject.ends_with(']') => (number, "==", subject),
                [subject, relation @ ("<" | ">"), number] => (number, relation, subject),
                _ => continue,
            };
            let number: i64 = number.parse().ok()?;
            let dim = input.dim(between(subject, "[", "]")?.parse().ok()?)?;
            match relation {
                "<" => dim.min = Some(number),
                ">" => dim.max = Some(number),
                _ if subject.contains("_stride[") => dim.stride = Some(Expression::Number(number)),
                _ => dim.extent = Some(Expression::Number(number)),
            }
        }
        Some(input)
    }

    fn dim(&mut self, index: usize) -> Option<&mut Dim> {
        if (self.dims.len()..MAX_RANK).contains(&index) {
            self.dims.resize(index + 1, Dim::default());
        }
        self.dims.get_mut(index)
    }

    /// Where the source does not give a stride, the dim lies outside those for which it does. That is
    /// so for every dense layout that libtorch makes.
    fn strides(&self, shape: &[i64], shapes: &[&[i64]]) -> Vec<i64> {
        let stated = |dim: &Dim| dim.stride.as_ref()?.value(shapes);
        let reach = |stride: i64, extent: i64| stride.saturating_mul(extent.max(1));
        let mut strides: Vec<i64> = self.dims.iter().map(|it| stated(it).unwrap_or(0)).collect();
        let reaches = strides.iter().zip(shape).map(|(it, n)| reach(*it, *n));
        let mut next = reaches.fold(1, i64::max);
        for &dim in &self.unstated {
            strides[dim] = next;
            next = reach(next, shape[dim]);
        }
        strides
    }
}

impl Signature {
    /// From the source of the package's wrapper, and that of its kernels.
    pub fn read(source: &str, kernels: &str) -> Result<Self> {
        match Self::parse(source, kernels) {
            Some(signature) => Ok(signature),
            None => fail!(
                Unsupported,
                "its inputs cannot be read from it, so it was built for another PyTorch, or takes a dtype that tensorx lacks; export it again with the version that runs it"
            ),
        }
    }

    fn parse(source: &str, kernels: &str) -> Option<Self> {
        let header: Vec<_> = items(between(source, ": AOTInductorModelBase(", ") {")?).collect();
        let count = |index: usize| header.get(index)?.parse::<usize>().ok();
        let (mut inputs, mut names) = (Vec::new(), HashMap::new());
        for checks in checks_of_each_input(source) {
            names.insert(checks.split_once(" =")?.0, inputs.len());
            inputs.push(Input::read(checks)?);
        }
        let mut signature = Self {
            inputs,
            output_count: count(1)?,
            lacks_weights: count(2)? > 0 && header.last() == Some(&"false"),
            states_devices: source.contains("_expected_device_type"),
        };
        let body = source.split_once("::run_impl(")?.1;
        let symbols = signature.relate_dims(body, &names)?;
        signature.order_dims(body, kernels, &names, &symbols);
        (signature.inputs.len() == count(0)?).then_some(signature)
    }

    /// The code names each free size after the first dim that has it. PyTorch 2.16 then also states
    /// each input's whole layout in those names.
    fn relate_dims<'a>(&mut self, body: &'a str, names: &Names<'_>) -> Option<Symbols<'a>> {
        let mut symbols = Symbols::new();
        for line in body.lines().map(str::trim) {
            let resolve = |word: &str| match word.split_once("_size[") {
                Some((name, dim)) => Some(Expression::Extent {
                    input: *names.get(name)?,
                    dim: dim.strip_suffix(']')?.parse().ok()?,
                }),
                None => symbols.get(word).cloned(),
            };
            let definition = line.strip_prefix("int64_t ");
            if let Some((name, text)) = definition.and_then(|rest| rest.split_once(" = ")) {
                let text = text.trim_end_matches(';');
                let value = Expression::parse(text, &resolve);
                let Some(value) = value.or_else(|| self.fraction_of_dim(text, &resolve)) else {
                    continue;
                };
                if let Expression::Extent { input, dim } = value {
                    let extent = &mut self.inputs[input].dim(dim)?.extent;
                    extent.get_or_insert_with(|| value.clone());
                }
                symbols.insert(name, value);
            } else if let Some(call) = between(line, "assert_size_stride(", "}, \"input\"")
                && let Some((name, layout)) = call.split_once(", {")
                && let Some(&input) = names.get(name)
            {
                let (extents, strides) = layout.split_once("}, {")?;
                for (index, (extent, stride)) in items(extents).zip(items(strides)).enumerate() {
                    let dim = self.inputs[input].dim(index)?;
                    dim.extent = Expression::parse(extent, &resolve).or(dim.extent.take());
                    dim.stride = Expression::parse(stride, &resolve).or(dim.stride.take());
                }
            }
        }
        Some(symbols)
    }

    /// Older versions compute a symbol from a dim as `(1.0/2.0)*size`, perhaps with a shift. This
    /// records the divisor as that dim's step, and returns the quotient.
    fn fraction_of_dim(
        &mut self,
        text: &str,
        resolve: &dyn Fn(&str) -> Option<Expression>,
    ) -> Option<Expression> {
        let (fraction, size) = text.rsplit_once(".0)*")?;
        let step: i64 = fraction.rsplit_once("(1.0/")?.1.parse().ok()?;
        let size @ Expression::Extent { input, dim } = resolve(size)? else {
            return None;
        };
        self.inputs[input].dim(dim)?.step = Some(step).filter(|step| *step > 0);
        let sides = Box::new([size, Expression::Number(step)]);
        Some(Expression::Binary(Operation::FloorDivide, sides))
    }

    /// Example shapes in which each free size is a different large prime, times its step. They
    /// follow the rules between sizes, but may exceed the bounds.
    fn prime_shapes(&self) -> Vec<Vec<i64>> {
        let is_prime = |n: &i64| (2..).take_while(|k| k * k <= *n).all(|k| n % k != 0);
        let mut primes = (1000..).filter(is_prime);
        let mut any = |dim: &Dim| primes.next().unwrap_or(1).saturating_mul(dim.step());
        let inputs = || self.inputs.iter().map(|input| input.dims.iter());
        let free: Vec<Vec<i64>> = inputs().map(|dims| dims.map(&mut any).collect()).collect();
        let shapes: Vec<&[i64]> = free.iter().map(Vec::as_slice).collect();
        let size = |(dim, own): (&Dim, &i64)| {
            let stated = dim.extent.as_ref().and_then(|it| it.value(&shapes));
            let followed = || inputs().flatten().find_map(|it| dim.follow(it, &shapes));
            stated.or_else(followed).unwrap_or(*own).max(1)
        };
        let pairs = inputs().zip(&free);
        pairs
            .map(|(dims, own)| dims.zip(own).map(size).collect())
            .collect()
    }

    /// Puts the dims with no stated stride in row-major order, unless the code shows another.
    fn order_dims(&mut self, body: &str, kernels: &str, names: &Names<'_>, symbols: &Symbols<'_>) {
        for input in &mut self.inputs {
            let dims = (0..input.dims.len()).rev();
            input.unstated = dims.filter(|it| input.dims[*it].stride.is_none()).collect();
        }
        if self.inputs.iter().all(|input| input.unstated.len() < 2) {
            return;
        }
        let shapes = self.prime_shapes();
        let shapes: Vec<&[i64]> = shapes.iter().map(Vec::as_slice).collect();
        let resolve = |name: &str| symbols.get(name).cloned();
        let evaluate = |text: &str| Expression::parse(text, &resolve)?.value(&shapes);
        let code = Strides::read(body, kernels, &evaluate);
        for (name, &index) in names {
            let (input, shape) = (&mut self.inputs[index], shapes[index]);
            let is_read = reads_memory_of(body, name);
            let is_twin = |strides: &&[i64]| {
                let stated = |dim: &Dim| dim.stride.as_ref()?.value(&shapes);
                let mut dims = input.dims.iter().zip(*strides);
                is_read && dims.all(|(dim, stride)| stated(dim).is_none_or(|it| it == *stride))
            };
            let twins: Vec<&[i64]> = code.of_buffers(shape).filter(is_twin).collect();
            // Whether the unstated dim at `place` lies inside the next one.
            let is_in_order = |input: &Input, place: usize| {
                let (inner, outer) = (input.unstated[place], input.unstated[place + 1]);
                let size = |dim: usize| Size {
                    dim,
                    value: shape[dim],
                    varies: !matches!(input.dims[dim].extent, Some(Expression::Number(_))),
                };
                // A dim of size 1 fits anywhere. Count it as the outer one, so that it does not
                // keep other dims from moving inwards.
                if shape[inner] == 1 || shape[outer] == 1 {
                    return Some(shape[outer] == 1);
                }
                let unit = input.strides(shape, &shapes)[inner];
                code.is_inside(name, &twins, size(inner), size(outer), unit)
            };
            let mut pairs = 0..input.unstated.len().saturating_sub(1);
            for next in pairs.clone() {
                for place in (0..=next).rev() {
                    if is_in_order(input, place) != Some(false) {
                        break;
                    }
                    input.unstated.swap(place, place + 1);
                }
            }
            // Any order but row-major remains a guess, because a view of a row-major input can
            // produce the same code.
            let dims = input.unstated.iter().rev().filter(|dim| shape[**dim] != 1);
            let is_row_major =
                dims.is_sorted() && pairs.all(|place| is_in_order(input, place) == Some(true));
            input.is_guessed = is_read && !is_row_major;
        }
    }

    /// Warns of each input whose order of dims the code does not settle.
    pub fn warn_of_guesses(&self) {
        let guessed = self.inputs.iter().enumerate().filter(|it| it.1.is_guessed);
        for (index, input) in guessed {
            let dims: Vec<_> = input.unstated.iter().rev().collect();
            warn(&format!(
                "the package does not state the strides of input {index}, so its dims are taken to lie in the order {dims:?}, outermost first; if the example's did not, the results are wrong; PyTorch 2.13 and later state them"
            ));
        }
    }

    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn dtype(&self, input: usize) -> DType {
        self.inputs[input].dtype
    }

    /// The source does not name its symbols.
    pub fn dims(&self, input: usize) -> Vec<PortDim> {
        let describe = |dim: &Dim| match dim.extent {
            Some(Expression::Number(size)) => PortDim::fixed(size),
            _ => PortDim {
                min: dim.least(),
                max: dim.max,
                symbol: Some("?".into()),
            },
        };
        self.inputs[input].dims.iter().map(describe).collect()
    }

    /// Checks the inputs of a model on `device`, and gives the strides that each must have.
    pub fn check(&self, tensors: &[&Tensor], device: Device) -> Result<Vec<Vec<i64>>> {
        if tensors.len() != self.inputs.len() {
            fail!(
                InvalidArgument,
                "the model takes {} inputs, but got {}",
                self.inputs.len(),
                tensors.len()
            );
        }
        for (index, (input, tensor)) in self.inputs.iter().zip(tensors).enumerate() {
            let (dtype, rank) = (input.dtype, input.dims.len());
            let device = if input.on_cpu { Device::CPU } else { device };
            if tensor.dtype() != dtype {
                fail!(
                    DType,
                    "input {index} must be {dtype}, not {}",
                    tensor.dtype()
                );
            }
            if tensor.device().for_libtorch().ok() != Some(device) {
                fail!(
                    Device,
                    "input {index} must be on {device}, not {}",
                    tensor.device()
                );
            }
            if tensor.ndim() != rank {
                fail!(
                    InvalidArgument,
                    "input {index} has shape {:?}, but must have {rank} dimensions",
                    tensor.shape()
                );
            }
        }
        let shapes: Vec<&[i64]> = tensors.iter().map(|tensor| tensor.shape()).collect();
        let mut strides = Vec::with_capacity(shapes.len());
        for (index, (input, shape)) in self.inputs.iter().zip(&shapes).enumerate() {
            for dim in 0..shape.len() {
                if let Some(rule) = self.broken_rule(index, dim, &shapes) {
                    fail!(
                        InvalidArgument,
                        "input {index} has shape {shape:?}, but its dim {dim} must be {rule}"
                    );
                }
            }
            strides.push(input.strides(shape, &shapes));
        }
        Ok(strides)
    }

    fn broken_rule(&self, input: usize, index: usize, shapes: &[&[i64]]) -> Option<String> {
        let (dim, actual) = (&self.inputs[input].dims[index], shapes[input][index]);
        let itself = Expression::Extent { input, dim: index };
        match dim.extent.as_ref().filter(|extent| **extent != itself) {
            Some(Expression::Number(fixed)) => (actual != *fixed).then(|| fixed.to_string()),
            Some(extent) => match extent.value(shapes) {
                Some(wanted) if wanted == actual => None,
                Some(wanted) => Some(format!("{wanted}, to match the other dims")),
                None => Some("smaller".to_owned()),
            },
            None => {
                let dims = self.inputs.iter().flat_map(|input| &input.dims);
                let choices: Vec<i64> = dims.filter_map(|free| dim.follow(free, shapes)).collect();
                match choices.first() {
                    None => dim.broken_bound(actual),
                    Some(_) if choices.contains(&actual) => None,
                    Some(first) => Some(format!("{first}, to match the other dims")),
                }
            }
        }
    }
}

impl Dim {
    /// A dim that is neither free nor stated is `a * free + b`, which the two ranges give away.
    /// This is its extent if it can follow `free`.
    fn follow(&self, free: &Self, shapes: &[&[i64]]) -> Option<i64> {
        let (None, Some(root @ Expression::Extent { .. })) = (&self.extent, &free.extent) else {
            return None;
        };
        let root = root.value(shapes)?;
        if (self.min, self.max) == (free.min, free.max) {
            return Some(root);
        }
        let width = |dim: &Self| dim.max?.checked_sub(dim.min?);
        let (own, other) = (width(self)?, width(free)? / free.step());
        let factor = (own.checked_rem(other)? == 0).then(|| own / other)?;
        let past_min = root.checked_sub(free.min?)? / free.step();
        past_min.checked_mul(factor)?.checked_add(self.min?)
    }

    fn step(&self) -> i64 {
        self.step.unwrap_or(1)
    }

    /// The compiler assumes 2 or more of every dynamic size, and PyTorch runs its code on 1.
    fn least(&self) -> i64 {
        self.min.map_or(0, |min| if min == 2 { 1 } else { min })
    }

    fn broken_bound(&self, actual: i64) -> Option<String> {
        let min = self.least();
        if actual < min {
            return Some(format!("at least {min}"));
        }
        let (step, rest) = (self.step(), self.min.unwrap_or(0).rem_euclid(self.step()));
        if actual % step != rest {
            return Some(match rest {
                0 => format!("a multiple of {step}"),
                _ => format!("{rest} more than a multiple of {step}"),
            });
        }
        let max = self.max.filter(|max| actual > *max)?;
        Some(format!("at most {max}"))
    }
}
