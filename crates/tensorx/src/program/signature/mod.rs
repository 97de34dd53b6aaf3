//! The inputs that a compiled model takes.
//!
//! The code trusts its inputs, and reads or writes out of bounds when they are wrong. A package has
//! no schema, but it has the code's source, with checks that only a debug setting turns on. Those
//! are read when it loads, and made here on every run.

mod order;
mod reading;

use super::expression::Expression;
use crate::error::fail;
use crate::tensor::LibtorchDevice;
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

impl Input {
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
