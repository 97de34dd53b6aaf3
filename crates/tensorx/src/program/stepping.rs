//! The strides by which a package's code steps through memory.
//!
//! Before PyTorch 2.13 a package states only those strides of an input that are numbers, which can
//! leave the order of its dims open. The code shows it: a dim lies inside another if some stride is
//! a multiple of the first one's size, and not of the second's.

use std::collections::{BTreeSet, HashMap};

use super::cpp_text::{between, items, last_word, split_outside_brackets, until_closed};

/// Each stride as a number, with a large prime for each size that may vary.
#[derive(Default)]
pub(super) struct Strides<'a> {
    /// Those that are applied to the tensor with this name.
    by_tensor: HashMap<&'a str, BTreeSet<i64>>,
    /// Those of all tensors.
    all: BTreeSet<i64>,
    /// The shape and strides of each tensor that the code allocates.
    buffers: Vec<(Vec<i64>, Vec<i64>)>,
}

/// A dim's size in the same terms.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub dim: usize,
    pub value: i64,
    pub varies: bool,
}

/// The value of some C++ in the wrapper's symbols.
pub(super) type Evaluate<'a> = &'a dyn Fn(&str) -> Option<i64>;

impl<'a> Strides<'a> {
    /// `body` is the wrapper's function that runs the model, and `kernels` the source of its loops.
    pub fn read(body: &'a str, kernels: &str, evaluate: Evaluate<'_>) -> Self {
        let functions = kernels.split("extern \"C\"").filter_map(|function| {
            let (start, rest) = function.split_once('(')?;
            Some((last_word(start), rest))
        });
        let mut functions: HashMap<&str, &str> = functions.collect();
        let (mut strides, mut arrays) = (Self::default(), HashMap::new());
        for line in body.lines().map(str::trim) {
            if let Some((start, rest)) = line.split_once("[] = {") {
                arrays.insert(last_word(start), rest.trim_end_matches([';', '}']));
            } else if let Some((name, arguments)) = line.split_once('(')
                && let Some(function) = functions.remove(name)
            {
                strides.add_kernel(function, until_closed(arguments), evaluate);
            }
            for (maker, place) in [("reinterpret_tensor_wrapper(", 3), ("empty_strided(", 2)] {
                for call in line.split(maker).skip(1) {
                    let arguments: Vec<&str> = items(until_closed(call)).collect();
                    let array = |place: usize| -> Vec<i64> {
                        let text = arguments.get(place).and_then(|name| arrays.get(name));
                        items(text.unwrap_or(&"")).filter_map(evaluate).collect()
                    };
                    for stride in array(place) {
                        strides.add(arguments[0], stride);
                    }
                    if maker == "empty_strided(" {
                        strides.buffers.push((array(place - 1), array(place)));
                    }
                }
            }
        }
        strides
    }

    fn add(&mut self, tensor: &'a str, stride: i64) {
        self.by_tensor.entry(tensor).or_default().insert(stride);
        self.all.insert(stride);
    }

    /// `function` starts with its parameters. An index in it is a sum such as `x2 + 4L*ks0*x1`.
    fn add_kernel(&mut self, function: &str, arguments: &'a str, evaluate: Evaluate<'_>) {
        let parameters = items(until_closed(function)).map(last_word);
        let given: HashMap<&str, &str> = parameters.zip(items(arguments)).collect();
        let known = |factor: &str| evaluate(given.get(factor).unwrap_or(&factor));
        const CAST: &str = "static_cast<int64_t>(";
        for (at, _) in function.match_indices(CAST) {
            let before = &function[..at];
            let pointer = before.strip_suffix(" + ").or(before.strip_suffix('['));
            let tensor = pointer.and_then(|pointer| given.get(last_word(pointer)));
            let Some(tensor) = tensor.and_then(|it| between(it, ")(", ".data_ptr")) else {
                continue;
            };
            for term in split_outside_brackets(until_closed(&function[at + CAST.len()..]), '+') {
                let factors: Vec<_> = split_outside_brackets(term, '*').map(known).collect();
                let mut numbers = factors.iter().flatten();
                let stride = numbers.try_fold(1i64, |product, it| product.checked_mul(*it));
                // A term with no loop variable is an offset.
                if let Some(stride) = stride.filter(|_| factors.contains(&None)) {
                    self.add(tensor, stride);
                }
            }
        }
    }

    /// Whether the dim `inner` of `tensor` has a smaller stride than `outer`, if the code shows it.
    /// `unit` is the smaller of their two strides, assuming that no other dim lies further in.
    /// `twins` are the strides of the buffers that might have the same layout as `tensor`.
    pub fn is_inside(
        &self,
        tensor: &str,
        twins: &[&[i64]],
        inner: Size,
        outer: Size,
        unit: i64,
    ) -> Option<bool> {
        let verdict = |strides: &BTreeSet<i64>| {
            let is_inside = |inner: Size, outer: Size| {
                if inner.varies && outer.varies {
                    let spans = |stride: &i64, dim: Size| stride % dim.value == 0;
                    let mut all = strides.iter().filter(|stride| **stride != 0);
                    return all.any(|stride| spans(stride, inner) && !spans(stride, outer));
                }
                // A small fixed size divides too many numbers by chance, so look for the exact
                // strides.
                let wanted = [unit, unit.saturating_mul(inner.value)];
                wanted.iter().all(|stride| strides.contains(stride))
            };
            agreed([
                is_inside(inner, outer).then_some(true),
                is_inside(outer, inner).then_some(false),
            ])
        };
        // Code that reads the tensor as one flat run passes its order on to those that it writes.
        let own = self.by_tensor.get(tensor);
        let passed_on = || {
            let is_one_run = own.is_some_and(|strides| strides.iter().all(|it| *it <= unit));
            let of_twins = agreed(twins.iter().map(|it| Some(it[inner.dim] < it[outer.dim])));
            let of_all = verdict(&self.all).filter(|_| inner.varies && outer.varies);
            // Other tensors can suggest another order, but do not prove the present one.
            let suggested = of_all.filter(|is_inside| !is_inside);
            of_twins.filter(|_| is_one_run).or(suggested)
        };
        own.and_then(verdict).or_else(passed_on)
    }

    /// The strides of each tensor of this shape that the code allocates.
    pub fn of_buffers(&self, shape: &[i64]) -> impl Iterator<Item = &[i64]> {
        let fits = move |it: &&(Vec<i64>, Vec<i64>)| it.0 == shape && it.1.len() == shape.len();
        self.buffers.iter().filter(fits).map(|it| &it.1[..])
    }
}

/// The one answer that all give who give any.
fn agreed(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut answers = answers.into_iter().flatten();
    answers
        .next()
        .filter(|first| answers.all(|it| it == *first))
}

/// Whether the code reads the tensor's memory directly, and so depends on its layout. Passing the
/// tensor to one of libtorch's operators does not count, since those accept any strides.
pub(super) fn reads_memory_of(body: &str, tensor: &str) -> bool {
    let on_a_gpu = |line: &str| {
        line.trim_start().starts_with("call_") && line.split([',', '(', ' ']).any(|it| it == tensor)
    };
    // A tensor that gets another name is out of sight.
    let uses = [
        format!("({tensor}.data_ptr()"),
        format!("reinterpret_tensor_wrapper({tensor},"),
        format!(" = {tensor};"),
        format!(" = std::move({tensor});"),
    ];
    uses.iter().any(|it| body.contains(it)) || body.lines().any(on_a_gpu)
}
