//! Works out the order in memory of the dims whose strides a package does not state.

use super::reading::{Names, Symbols};
use super::{Dim, Input, Signature};
use crate::program::expression::Expression;
use crate::program::stepping::{Size, Strides, reads_memory_of};
use crate::warning::warn;

impl Signature {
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
    pub(super) fn order_dims(
        &mut self,
        body: &str,
        kernels: &str,
        names: &Names<'_>,
        symbols: &Symbols<'_>,
    ) {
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
}
