//! The steps that run other graphs: branches, loops, and regions with a mode of their own.

use super::graph::Graph;
use crate::autograd::swap_grad_enabled;
use crate::call::Site;
use crate::error::fail;
use crate::{DType, Result, Tensor, TensorOptions, Value};

/// Each takes its operands as one flat list. Those past the ones named here go to every run of its
/// graphs unchanged.
#[derive(Debug)]
pub(super) enum Control {
    /// The first operand chooses.
    Branch {
        yes: Graph,
        no: Graph,
    },
    /// The first `carried` operands are replaced by the body's results for as long as the test holds.
    Loop {
        test: Graph,
        body: Graph,
        carried: usize,
    },
    /// The body gets the `carried` values and one row of each of the next `sliced`. It gives the new
    /// carried values, then rows to stack. PyTorch's `map` is this with nothing carried.
    Scan {
        body: Graph,
        carried: usize,
        sliced: usize,
    },
    /// The running combinations of the rows of the first `sliced` operands.
    Accumulate {
        combine: Graph,
        sliced: usize,
    },
    Region {
        body: Graph,
        mode: Mode,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mode {
    Unchanged,
    Grad(bool),
    /// For CUDA, or else the CPU. No dtype turns it off.
    Autocast {
        is_cuda: bool,
        dtype: Option<DType>,
    },
}

impl Mode {
    /// Puts this thread in the mode, and gives the one that undoes that.
    fn set(self) -> Result<Self> {
        static AUTOCAST: Site = Site::new("", "tensorx::set_autocast");
        Ok(match self {
            Self::Unchanged => self,
            Self::Grad(flag) => Self::Grad(swap_grad_enabled(flag)?),
            Self::Autocast { is_cuda, dtype } => {
                let dtype = match AUTOCAST.call([is_cuda.into(), dtype.into()])? {
                    Value::DType(before) => Some(before),
                    _ => None,
                };
                Self::Autocast { is_cuda, dtype }
            }
        })
    }

    fn around<R>(self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        struct Restore(Mode);
        impl Drop for Restore {
            fn drop(&mut self) {
                // The same call has just succeeded.
                let _ = self.0.set();
            }
        }
        let _restore = Restore(self.set()?);
        work()
    }
}

impl Control {
    /// The lowering has made sure that there are as many operands as the counts say.
    pub fn run(&self, mut operands: Vec<Value>) -> Result<Vec<Value>> {
        match self {
            Self::Branch { yes, no } => {
                let rest = operands.split_off(1);
                if holds(&operands)? { yes } else { no }.run(rest)
            }
            Self::Loop {
                test,
                body,
                carried,
            } => {
                let rest = operands.split_off(*carried);
                let all = |state: &[Value]| [state, &rest].concat();
                if !holds(&test.run(all(&operands))?)? {
                    // The loop never ran. Return copies, because the outer graph may write to a
                    // result and that must not change an operand.
                    return operands.iter().map(copy).collect();
                }
                loop {
                    operands = body.run(all(&operands))?;
                    if !holds(&test.run(all(&operands))?)? {
                        return Ok(operands);
                    }
                }
            }
            Self::Scan {
                body,
                carried,
                sliced,
            } => {
                let rest = operands.split_off(carried + sliced);
                let sliced = operands.split_off(*carried);
                scan(body, operands, &sliced, &rest)
            }
            Self::Accumulate { combine, sliced } => {
                let rest = operands.split_off(*sliced);
                let mut totals: Vec<Vec<Value>> = Vec::new();
                for row in rows(&operands)? {
                    totals.push(match totals.last() {
                        Some(total) => combine.run([total, &row, &rest[..]].concat())?,
                        None => row,
                    });
                }
                if totals.is_empty() {
                    return operands.iter().map(copy).collect();
                }
                stack(&totals)
            }
            Self::Region { body, mode } => mode.around(|| body.run(operands)),
        }
    }
}

fn holds(condition: &[Value]) -> Result<bool> {
    match condition {
        [Value::Scalar(number)] => Ok(number.is_nonzero()),
        [Value::Tensor(tensor)] => Ok(tensor.item()?.is_nonzero()),
        _ => fail!(Format, "its condition is not one truth value"),
    }
}

fn copy(value: &Value) -> Result<Value> {
    match value {
        Value::Tensor(tensor) => tensor.copy().map(Value::Tensor),
        other => Ok(other.clone()),
    }
}

fn tensor(value: &Value) -> Result<&Tensor> {
    match value {
        Value::Tensor(tensor) if tensor.ndim() > 0 => Ok(tensor),
        _ => fail!(Format, "an operand has no rows"),
    }
}

/// For each position along the first dim, the row of each of `values`.
fn rows(values: &[Value]) -> Result<Vec<Vec<Value>>> {
    // One node in autograd's graph for all rows, where `select` would make a whole gradient for each.
    static UNBIND: Site = Site::new("", "aten::unbind.int");
    let mut rows: Vec<Vec<Value>> = Vec::new();
    for (place, value) in values.iter().enumerate() {
        let pieces: Vec<Tensor> = UNBIND.call([tensor(value)?.into(), 0.into()])?;
        if place == 0 {
            rows.resize(pieces.len(), Vec::new());
        } else if pieces.len() != rows.len() {
            fail!(InvalidArgument, "its operands differ in their first dim");
        }
        for (row, piece) in rows.iter_mut().zip(pieces) {
            row.push(Value::Tensor(piece));
        }
    }
    Ok(rows)
}

/// The inverse of [`rows`], for at least one row. What is not a tensor becomes `None`.
fn stack(rows: &[Vec<Value>]) -> Result<Vec<Value>> {
    let column = |place: usize| {
        let pieces = rows.iter().map(|row| row.get(place)?.clone().into_tensor());
        match pieces.collect::<Option<Vec<Tensor>>>() {
            Some(pieces) => Tensor::stack(&pieces, 0).map(Value::Tensor),
            None => Ok(Value::None),
        }
    };
    (0..rows[0].len()).map(column).collect()
}

fn scan(body: &Graph, first: Vec<Value>, sliced: &[Value], rest: &[Value]) -> Result<Vec<Value>> {
    let step = |state: &[Value], row: &[Value]| {
        let mut next = body.run([state, row, rest].concat())?;
        let row = next.split_off(state.len().min(next.len()));
        Result::Ok((next, row))
    };
    let (mut state, mut results) = (first, Vec::new());
    for row in rows(sliced)? {
        let result;
        (state, result) = step(&state, &row)?;
        results.push(result);
    }
    if !results.is_empty() {
        state.extend(stack(&results)?);
        return Ok(state);
    }
    // With no rows, a run on zeros tells the shapes of the empty results.
    let zeros = |value: &Value| {
        let whole = tensor(value)?;
        let (dtype, device) = (whole.dtype(), whole.device());
        Tensor::zeros(&whole.shape()[1..], TensorOptions { dtype, device }).map(Value::Tensor)
    };
    let row: Vec<Value> = sliced.iter().map(zeros).collect::<Result<_>>()?;
    let mut all: Vec<Value> = state.iter().map(copy).collect::<Result<_>>()?;
    for result in stack(&[step(&state, &row)?.1])? {
        all.push(match result {
            Value::Tensor(one_row) => Value::Tensor(one_row.narrow(0, 0, 0)?),
            other => other,
        });
    }
    Ok(all)
}
