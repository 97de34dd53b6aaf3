//! The step of L-BFGS, which sees all parameters as one real vector.

use std::collections::VecDeque;

use super::line_search::{self, Point};
use super::options::Options;
use super::parameter::{as_real, strided};
use crate::autocast::Modes;
use crate::composed::op;
use crate::{DType, Result, Tensor, TensorOptions};

/// A step whose curvature is below this is not added to the history.
const LEAST_CURVATURE: f64 = 1e-10;

/// What earlier iterations have left. Its tensors are never written, so a clone is as good as a copy.
#[derive(Clone)]
pub(super) struct History {
    /// The last iteration started where the gradient was `grad`, and went `length` times `direction`.
    pub grad: Tensor,
    pub direction: Tensor,
    pub length: f64,
    /// The multiple of the identity that the inverse Hessian's estimate starts from.
    pub scale: f64,
    /// Oldest first.
    pub pairs: VecDeque<Pair>,
}

/// One move, and how it changed the gradient.
#[derive(Clone)]
pub(super) struct Pair {
    pub moved: Tensor,
    pub grad_change: Tensor,
    pub inverse_curvature: f64,
}

/// The length and the dtype of the vector.
pub(super) fn vector_of<'a>(parameters: impl Iterator<Item = &'a Tensor>) -> (i64, DType) {
    let (mut length, mut common) = (0, None);
    for parameter in parameters {
        let dtype = parameter.dtype();
        length += parameter.numel() * if dtype.is_complex() { 2 } else { 1 };
        let real = match (dtype.is_complex(), dtype.bits) {
            (true, 64) => DType::F32,
            (true, _) => DType::F64,
            _ => dtype,
        };
        common = Some(match common {
            Some(DType::F64) => DType::F64,
            Some(other) if other != real && real != DType::F64 => DType::F32,
            _ => real,
        });
    }
    (length, common.unwrap_or(DType::F32))
}

fn dot(a: &Tensor, b: &Tensor) -> Result<f64> {
    Ok(a.dot(b)?.item()?.to_f64())
}

/// The largest magnitude.
fn reach(vector: &Tensor) -> Result<f64> {
    if vector.numel() == 0 {
        return Ok(0.0);
    }
    Ok(vector.abs()?.max()?.item()?.to_f64())
}

fn add_multiple(target: &Tensor, factor: f64, other: &Tensor) -> Result<()> {
    op!("aten::add_.Tensor", target, other, factor)
}

/// A copy of the parameters' values. Dropping it restores them, unless it has been discarded.
struct Backup<'a> {
    parameters: &'a [Tensor],
    values: Vec<Tensor>,
}

impl<'a> Backup<'a> {
    fn of(parameters: &'a [Tensor]) -> Result<Self> {
        let values = parameters.iter().map(Tensor::copy).collect::<Result<_>>()?;
        Ok(Self { parameters, values })
    }

    fn restore(&self) -> Result<()> {
        let mut pairs = self.parameters.iter().zip(&self.values);
        pairs.try_for_each(|(parameter, values)| parameter.copy_(values))
    }

    fn discard(mut self) {
        self.values.clear();
    }
}

impl Drop for Backup<'_> {
    fn drop(&mut self) {
        // This cannot run out of memory: a copy between tensors of one shape allocates nothing.
        let _ = self.restore();
    }
}

/// The function to minimize.
struct Objective<'a> {
    parameters: &'a [Tensor],
    dtype: DType,
    is_negated: bool,
    closure: &'a mut dyn FnMut() -> Result<f64>,
    evaluations: usize,
}

impl Objective<'_> {
    /// The loss and the gradient where the parameters are. A missing gradient counts as zeros.
    fn evaluate(&mut self) -> Result<(f64, Tensor)> {
        let loss = (self.closure)()?;
        self.evaluations += 1;
        let piece = |parameter: &Tensor| {
            let grad = match parameter.grad()? {
                Some(grad) => strided(&grad)?.resolve_conj()?,
                None => parameter.zeros_like()?,
            };
            let grad = as_real(grad)?;
            grad.reshape(&[grad.numel()])?.to_dtype(self.dtype)
        };
        let pieces = self.parameters.iter().map(piece);
        let grad = Tensor::cat_many(&pieces.collect::<Result<Vec<_>>>()?, 0)?;
        Ok(if self.is_negated {
            (-loss, grad.neg()?)
        } else {
            (loss, grad)
        })
    }

    fn advance(&self, length: f64, direction: &Tensor) -> Result<()> {
        let mut start = 0;
        for parameter in self.parameters {
            let target = as_real(parameter.clone())?;
            let piece = direction.narrow(0, start, target.numel())?;
            add_multiple(&target, length, &piece.reshape(target.shape())?)?;
            start += target.numel();
        }
        Ok(())
    }

    /// The point along `direction` that the strong Wolfe search finds. The parameters end where
    /// they began.
    fn search(
        &mut self,
        start: Point<Tensor>,
        last: &History,
        limits: line_search::Limits,
    ) -> Result<Point<Tensor>> {
        let origin = Backup::of(self.parameters)?;
        let found = line_search::strong_wolfe(start, last.length, limits, |length| {
            self.advance(length, &last.direction)?;
            let (loss, grad) = self.evaluate()?;
            origin.restore()?;
            let slope = dot(&grad, &last.direction)?;
            Ok(Point {
                length,
                loss,
                slope,
                grad,
            })
        });
        origin.discard();
        found
    }
}

impl History {
    fn first(grad: &Tensor, lr: f64) -> Result<Self> {
        let size = grad.abs()?.sum()?.item()?.to_f64();
        Ok(Self {
            grad: grad.clone(),
            direction: grad.neg()?,
            length: size.recip().min(1.0) * lr,
            scale: 1.0,
            pairs: VecDeque::new(),
        })
    }

    /// Learns from the last move, which led to `grad`, and chooses the next by the two-loop recursion.
    fn next(mut self, grad: &Tensor, lr: f64, most_pairs: usize) -> Result<Self> {
        let (grad_change, moved) = (
            grad.sub(&self.grad)?,
            self.direction.mul_scalar(self.length)?,
        );
        let curvature = dot(&grad_change, &moved)?;
        if curvature > LEAST_CURVATURE {
            self.scale = curvature / dot(&grad_change, &grad_change)?;
            self.pairs.push_back(Pair {
                moved,
                grad_change,
                inverse_curvature: curvature.recip(),
            });
        }
        self.pairs
            .drain(..self.pairs.len().saturating_sub(most_pairs));

        let (direction, mut shares) = (grad.neg()?, Vec::new());
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.moved, &direction)? * pair.inverse_curvature;
            add_multiple(&direction, -share, &pair.grad_change)?;
            shares.push(share);
        }
        direction.mul_scalar_(self.scale)?;
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let returned = dot(&pair.grad_change, &direction)? * pair.inverse_curvature;
            add_multiple(&direction, share - returned, &pair.moved)?;
        }
        Ok(Self {
            grad: grad.clone(),
            direction,
            length: lr,
            ..self
        })
    }
}

/// Gives the closure's first loss. After a failure the parameters are as they were, and `history`
/// is of no use.
pub(super) fn step(
    parameters: &[Tensor],
    options: &Options,
    history: &mut Option<History>,
    closure: &mut dyn FnMut() -> Result<f64>,
) -> Result<f64> {
    let _plain = Modes::PLAIN.enter()?;
    let before = Backup::of(parameters)?;
    let mut objective = Objective {
        parameters,
        dtype: vector_of(parameters.iter()).1,
        is_negated: options.is("maximize"),
        closure,
        evaluations: 0,
    };
    let (loss, grad) = objective.evaluate()?;
    iterate(&mut objective, options, history, loss, grad)?;
    before.discard();
    Ok(if objective.is_negated { -loss } else { loss })
}

fn iterate(
    objective: &mut Objective<'_>,
    options: &Options,
    history: &mut Option<History>,
    mut loss: f64,
    mut grad: Tensor,
) -> Result<()> {
    let count = |name| options.get(name) as usize;
    let (lr, tolerance) = (options.get("lr"), options.get("tolerance_change"));
    for iteration in 1..=count("max_iter") {
        if reach(&grad)? <= options.get("tolerance_grad") {
            break;
        }
        let planned = match history.take() {
            None => History::first(&grad, lr)?,
            Some(earlier) => earlier.next(&grad, lr, count("history_size"))?,
        };
        let last = history.insert(planned);
        let slope = dot(&grad, &last.direction)?;
        if slope > -tolerance {
            break;
        }

        let (loss_before, direction_reach) = (loss, reach(&last.direction)?);
        if options.is("strong_wolfe") {
            let limits = line_search::Limits {
                retries: count("max_eval").saturating_sub(objective.evaluations),
                direction_reach,
            };
            let start = Point {
                length: 0.0,
                loss,
                slope,
                grad,
            };
            let found = objective.search(start, last, limits)?;
            (last.length, loss, grad) = (found.length, found.loss, found.grad);
            objective.advance(last.length, &last.direction)?;
        } else {
            objective.advance(last.length, &last.direction)?;
            if iteration == count("max_iter") {
                break;
            }
            (loss, grad) = objective.evaluate()?;
        }
        if objective.evaluations >= count("max_eval")
            || direction_reach * last.length.abs() <= tolerance
            || (loss - loss_before).abs() < tolerance
        {
            break;
        }
    }
    Ok(())
}

/// A copy of a saved vector, as a step on these parameters needs it.
pub(super) fn restored(saved: &Tensor, like: TensorOptions) -> Result<Tensor> {
    let vector = Tensor::zeros(saved.shape(), like)?;
    vector.copy_(saved).map(|()| vector)
}
