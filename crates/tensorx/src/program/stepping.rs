//! The strides by which a package's code steps through memory.
//!
//! Before PyTorch 2.13 a package states only those strides of an input that are numbers, which can
//! leave the order of its dims open. The code shows it: a dim lies inside another if some stride is
//! a multiple of the first one's size, and not of the second's.

use std::collections::{BTreeSet, HashMap};

use super::signature::{between, items, split_outside_brackets};

/// Each stride as a number, with a large prime for each size that may vary.
#[derive(Default)]
pub(super) struct Strides<'a> {
    /// Those that are applied to the tensor with this name.
    by_tensor: HashMap<&'a str, BTreeSet<i64>>,
    /// Those of all tensors.
    all: BTreeSet<i64>,
}

/// A dim's size in the same terms.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub value: i64,
    pub varies: bool,
}

/// The value of some C++ in the wrapper's symbols.
pub(super) type Evaluate<'a> = &'a dyn Fn(&str) -> Option<i64>;

/// What `text` has before the bracket that closes one opened just before it.
fn until_closed(text: &str) -> &str {
    let mut depth = 1;
    let is_end = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    text.split(is_end).next().unwrap_or_default()
}

fn last_word(text: &str) -> &str {
    let mut words = text.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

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
                    let array = arguments.get(place).and_then(|name| arrays.get(name));
                    for stride in items(array.unwrap_or(&"")).filter_map(evaluate) {
                        strides.add(arguments[0], stride);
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

    /// Whether the dim of size `first` lies inside the later one of size `second`, against row-major
    /// order. `unit` is the stride of whichever is inside, if no other dim lies further in.
    pub fn show_reversed(&self, tensor: &str, first: Size, second: Size, unit: i64) -> bool {
        let verdict = |strides: &BTreeSet<i64>| {
            let is_inside = |inner: Size, outer: Size| {
                let spans = |stride: &i64, dim: Size| dim.varies && stride % dim.value == 0;
                let mut all = strides.iter().filter(|stride| **stride != 0);
                match inner.varies {
                    true => all.any(|stride| spans(stride, inner) && !spans(stride, outer)),
                    // A small size divides too many numbers, so only the very strides count.
                    false => [unit, unit.saturating_mul(inner.value)]
                        .iter()
                        .all(|stride| strides.contains(stride)),
                }
            };
            let (reversed, usual) = (is_inside(first, second), is_inside(second, first));
            (reversed || usual).then_some(!usual)
        };
        // Code that reads the tensor as one flat run passes its order on to those that it writes.
        let passed_on = || verdict(&self.all).filter(|_| first.varies && second.varies);
        let own = self.by_tensor.get(tensor).and_then(verdict);
        own.or_else(passed_on).unwrap_or(false)
    }
}
