//! The optimizer's steps, in the same order of operations as `torch.optim`, so that they round
//! alike. Everything is checked before anything is written.

use std::borrow::Borrow;

use super::op;
use crate::call::{check_writable, overlapping};
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{DType, NoGrad, Result, Tensor};

#[derive(Clone, Copy)]
struct Adam {
    beta1: f64,
    beta2: f64,
    eps: f64,
    weight_decay: f64,
    step: i64,
}

/// One parameter with its gradient, moments and rate.
struct Update<'a> {
    param: &'a Tensor,
    grad: &'a Tensor,
    m: &'a Tensor,
    v: &'a Tensor,
    lr: f64,
}

fn check_range(name: &str, value: f64, below: f64) -> Result<()> {
    if !(0.0..below).contains(&value) {
        fail!(
            InvalidArgument,
            "argument `{name}` must be at least 0 and below {below}, not {value}"
        );
    }
    Ok(())
}

/// Fails unless each element of the tensor can be written on its own.
fn check_updatable(tensor: &Tensor) -> Result<()> {
    check_writable(tensor)?;
    tensor.data_ptr().map(drop)
}

impl Update<'_> {
    fn check(&self, adam: Adam) -> Result<()> {
        let param = self.param;
        check_range("lr", self.lr, f64::INFINITY)?;
        if !matches!(
            param.dtype(),
            DType::F16 | DType::BF16 | DType::F32 | DType::F64
        ) {
            fail!(
                DType,
                "the parameter must be floating, not {}",
                param.dtype()
            );
        }
        // The kernels refuse a number that is too large for their dtype, but by then earlier
        // kernels would have run. So check them all first.
        let largest = match param.dtype() {
            DType::F64 => f64::MAX,
            _ => f32::MAX.into(),
        };
        for (what, number) in [
            (
                "`lr` over its bias correction",
                self.lr / adam.correction(adam.beta1),
            ),
            ("`lr` times `weight_decay`", self.lr * adam.weight_decay),
            ("`eps`", adam.eps),
        ] {
            if number > largest {
                fail!(
                    InvalidArgument,
                    "{what} is {number:e}, which overflows {}",
                    param.dtype()
                );
            }
        }
        check_updatable(param)?;
        for (name, other) in [("grad", self.grad), ("m", self.m), ("v", self.v)] {
            if other.shape() != param.shape() {
                fail!(
                    InvalidArgument,
                    "argument `{name}` has shape {:?}, not the parameter's {:?}",
                    other.shape(),
                    param.shape()
                );
            }
            if other.dtype() != param.dtype() {
                fail!(
                    DType,
                    "argument `{name}` is {}, not the parameter's {}",
                    other.dtype(),
                    param.dtype()
                );
            }
            if other.device().for_libtorch()? != param.device().for_libtorch()? {
                fail!(
                    Device,
                    "argument `{name}` is on {}, not the parameter's {}",
                    other.device(),
                    param.device()
                );
            }
            let usable = if name == "grad" {
                other.data_ptr().map(drop)
            } else {
                check_updatable(other)
            };
            usable.map_err(|error| error.about(format_args!("argument `{name}`")))?;
        }
        let shared = |a: &Tensor, b: &Tensor| {
            overlapping(a, b)
                && (a.geometry().data == b.geometry().data
                    || (a.is_contiguous() && b.is_contiguous()))
        };
        if shared(self.m, self.v) || shared(param, self.m) || shared(param, self.v) {
            fail!(
                InvalidArgument,
                "the parameter, `m` and `v` must each have memory of their own"
            );
        }
        Ok(())
    }

    fn apply(&self, adam: Adam) -> Result<()> {
        let Self {
            param, m, v, lr, ..
        } = *self;
        let clashes = [param, m, v]
            .into_iter()
            .any(|written| overlapping(written, self.grad));
        let grad = &if clashes {
            self.grad.copy()?
        } else {
            self.grad.clone()
        };
        if adam.weight_decay > 0.0 {
            param.mul_scalar_(1.0 - lr * adam.weight_decay)?;
        }
        let () = op!("aten::lerp_.Scalar", m, grad, 1.0 - adam.beta1)?;
        v.mul_scalar_(adam.beta2)?;
        let () = op!("aten::addcmul_", v, grad, grad, 1.0 - adam.beta2)?;
        let denominator = v.sqrt()?.div_scalar(adam.correction(adam.beta2).sqrt())?;
        denominator.add_scalar_(adam.eps)?;
        op!(
            "aten::addcdiv_",
            param,
            m,
            &denominator,
            -lr / adam.correction(adam.beta1)
        )
    }
}

impl Adam {
    fn correction(self, beta: f64) -> f64 {
        1.0 - beta.powf(self.step as f64)
    }

    fn run(self, updates: &[Update<'_>]) -> Result<()> {
        check_range("beta1", self.beta1, 1.0)?;
        check_range("beta2", self.beta2, 1.0)?;
        check_range("eps", self.eps, f64::INFINITY)?;
        check_range("weight_decay", self.weight_decay, f64::INFINITY)?;
        if self.step < 1 {
            fail!(
                InvalidArgument,
                "argument `step` starts at 1, but is {}",
                self.step
            );
        }
        for (index, update) in updates.iter().enumerate() {
            let several = updates.len() > 1;
            update.check(self).map_err(|error| {
                if several {
                    error.about(format_args!("parameter {index}"))
                } else {
                    error
                }
            })?;
        }
        let _no_grad = NoGrad::new()?;
        updates.iter().try_for_each(|update| update.apply(self))
    }
}

pub fn adam_step(
    param: &Tensor,
    grad: &Tensor,
    m: &Tensor,
    v: &Tensor,
    lr: f64,
    beta1: f64,
    beta2: f64,
    eps: f64,
    weight_decay: f64,
    step: i64,
) -> Result<()> {
    Adam {
        beta1,
        beta2,
        eps,
        weight_decay,
        step,
    }
    .run(&[Update {
        param,
        grad,
        m,
        v,
        lr,
    }])
}

pub fn adam_step_batched(
    params: &[impl Borrow<Tensor>],
    grads: &[impl Borrow<Tensor>],
    ms: &[impl Borrow<Tensor>],
    vs: &[impl Borrow<Tensor>],
    lrs: &[f64],
    beta1: f64,
    beta2: f64,
    eps: f64,
    weight_decay: f64,
    step: i64,
) -> Result<()> {
    for (name, count) in [
        ("grads", grads.len()),
        ("ms", ms.len()),
        ("vs", vs.len()),
        ("lrs", lrs.len()),
    ] {
        if count != params.len() {
            fail!(
                InvalidArgument,
                "argument `{name}` has length {count}, but `params` has {}",
                params.len()
            );
        }
    }
    let update = |i: usize| Update {
        param: params[i].borrow(),
        grad: grads[i].borrow(),
        m: ms[i].borrow(),
        v: vs[i].borrow(),
        lr: lrs[i],
    };
    Adam {
        beta1,
        beta2,
        eps,
        weight_decay,
        step,
    }
    .run(&(0..params.len()).map(update).collect::<Vec<_>>())
}

pub fn clip_grad_norm_fused(params: &[impl Borrow<Tensor>], max_norm: f64) -> Result<f64> {
    if max_norm.is_nan() || max_norm < 0.0 {
        fail!(
            InvalidArgument,
            "argument `max_norm` must be at least 0, not {max_norm}"
        );
    }
    let grads = params
        .iter()
        .filter_map(|param| param.borrow().grad().transpose())
        .collect::<Result<Vec<_>>>()?;
    let Some(first) = grads.first() else {
        return Ok(0.0);
    };
    let _no_grad = NoGrad::new()?;
    let first = first.norm()?;
    let norms = grads[1..]
        .iter()
        .map(|grad| grad.norm()?.to_device_of(&first));
    let norms = [Ok(first.clone())]
        .into_iter()
        .chain(norms)
        .collect::<Result<Vec<_>>>()?;
    let total = Tensor::stack(&norms, 0)?.norm()?.item()?.to_f64();
    let factor = max_norm / (total + 1e-6);
    if factor < 1.0 || factor.is_nan() {
        grads.iter().try_for_each(check_updatable)?;
        grads.iter().try_for_each(|grad| grad.mul_scalar_(factor))?;
    }
    Ok(total)
}
