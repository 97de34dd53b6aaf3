//! Loss scaling, which keeps small gradients from vanishing in float16.

use std::borrow::Borrow;
use std::sync::Mutex;

use super::clip::gradient_batches;
use super::entries::{Entries, Writer};
use super::fused::number_on;
use super::parameter::{as_real, is_sparse};
use super::{Optimizer, OptimizerKind};
use crate::call::tensor_list;
use crate::composed::op;
use crate::error::{fail, named};
use crate::guest::lock::{Held, hold};
use crate::tensor::LibtorchDevice;
use crate::{DType, Device, NoGrad, Result, Tensor, Weights};

/// Scales a loss up and its gradients back down, and leaves out a step whose gradients overflowed,
/// as `torch.amp.GradScaler` does.
///
/// Each iteration is a backward pass from [`scale`](Self::scale), a [`step`](Self::step) for each
/// optimizer, and one [`update`](Self::update). After the first, none of them waits for a device.
#[derive(Debug)]
pub struct GradScaler(Mutex<Scaling>);

#[derive(Debug)]
struct Scaling {
    /// A float32 that moves to the GPU of the first loss that is on one.
    scale: Tensor,
    /// An int32 beside it: the iterations since the scale last changed.
    streak: Tensor,
    growth_factor: f64,
    backoff_factor: f64,
    growth_interval: i64,
    /// The optimizers of this iteration.
    unscaled: Vec<Unscaled>,
}

#[derive(Debug)]
struct Unscaled {
    optimizer: u64,
    /// 1 if a gradient was not finite, and else 0.
    overflowed: Tensor,
    has_stepped: bool,
}

impl Scaling {
    fn new(
        scale: f64,
        growth_factor: f64,
        backoff_factor: f64,
        growth_interval: i64,
        streak: i64,
    ) -> Result<Self> {
        let most = i64::from(i32::MAX);
        let rules = [
            (
                scale as f32 > 0.0 && (scale as f32).is_finite(),
                "the scale",
                scale,
                "above 0, and fit float32",
            ),
            (
                growth_factor > 1.0 && growth_factor.is_finite(),
                "`growth_factor`",
                growth_factor,
                "finite and above 1",
            ),
            (
                backoff_factor > 0.0 && backoff_factor < 1.0,
                "`backoff_factor`",
                backoff_factor,
                "between 0 and 1",
            ),
            (
                (1..=most).contains(&growth_interval),
                "`growth_interval`",
                growth_interval as f64,
                "from 1 to 2147483647",
            ),
            (
                (0..growth_interval).contains(&streak),
                "`growth_tracker`",
                streak as f64,
                "below the interval",
            ),
        ];
        if let Some((_, name, value, wanted)) = rules.into_iter().find(|rule| !rule.0) {
            fail!(InvalidArgument, "{name} must be {wanted}, not {value}");
        }
        Ok(Self {
            scale: Tensor::from_f32(&[scale as f32], &[], Device::CPU)?,
            streak: Tensor::from_slice(&[streak as i32], &[], Device::CPU)?,
            growth_factor,
            backoff_factor,
            growth_interval,
            unscaled: Vec::new(),
        })
    }

    fn place_of(&self, optimizer: &Optimizer) -> Option<usize> {
        self.unscaled
            .iter()
            .position(|each| each.optimizer == optimizer.id)
    }

    /// Gives the optimizer's place among the unscaled.
    fn unscale(&mut self, optimizer: &Optimizer) -> Result<usize> {
        if optimizer.kind() == OptimizerKind::Lbfgs {
            fail!(
                Unsupported,
                "L-BFGS computes gradients within its step, so they cannot be unscaled"
            );
        }
        let _no_grad = NoGrad::new()?;
        let mut batches = gradient_batches(&optimizer.parameters())?;
        for grad in batches.iter_mut().flat_map(|batch| &mut batch.1) {
            if grad.dtype() == DType::F16 {
                fail!(
                    DType,
                    "a float16 gradient would vanish when it is unscaled; keep the parameters in float32, and use autocast"
                );
            }
            if is_sparse(grad) {
                *grad = op!("aten::_values", &*grad)?;
            }
            *grad = as_real(grad.clone())?;
        }
        let home = self.scale.device();
        let inverse = self
            .scale
            .to_dtype(DType::F64)?
            .reciprocal()?
            .to_dtype(DType::F32)?;
        let mut overflowed = number_on(home, 0.0)?;
        for (device, grads) in &batches {
            let (found, inverse) = (number_on(*device, 0.0)?, inverse.to_device(*device)?);
            let grads = tensor_list(grads);
            let () = op!(
                "aten::_amp_foreach_non_finite_check_and_unscale_",
                &grads[..],
                &found,
                &inverse
            )?;
            overflowed = overflowed.maximum(&found.to_device(home)?)?;
        }
        self.unscaled.push(Unscaled {
            optimizer: optimizer.id,
            overflowed,
            has_stepped: false,
        });
        Ok(self.unscaled.len() - 1)
    }
}

impl GradScaler {
    /// The scale grows by `growth_factor` after `growth_interval` iterations with no overflow, and
    /// shrinks by `backoff_factor` at each overflow. PyTorch's defaults are 65536, 2, 0.5 and 2000.
    pub fn new(
        init_scale: f64,
        growth_factor: f64,
        backoff_factor: f64,
        growth_interval: i64,
    ) -> Result<Self> {
        named("grad_scaler_new", || {
            let scaling = Scaling::new(
                init_scale,
                growth_factor,
                backoff_factor,
                growth_interval,
                0,
            )?;
            Ok(Self(Mutex::new(scaling)))
        })
    }

    fn lock(&self) -> Result<Held<'_, Scaling>> {
        hold(&self.0)
    }

    /// The loss times the scale, to start the backward pass from.
    pub fn scale(&self, loss: &Tensor) -> Result<Tensor> {
        named("grad_scaler_scale", || {
            let (mut own, device) = (self.lock()?, loss.device().for_libtorch()?);
            if own.scale.device() == Device::CPU {
                (own.scale, own.streak) =
                    (own.scale.to_device(device)?, own.streak.to_device(device)?);
            }
            loss.mul(&own.scale.to_device(device)?)
        })
    }

    /// Divides the optimizer's gradients by the scale now, so that they can be clipped before its step.
    pub fn unscale(&self, optimizer: &Optimizer) -> Result<()> {
        named("grad_scaler_unscale", || {
            let mut own = self.lock()?;
            if own.place_of(optimizer).is_some() {
                fail!(
                    InvalidArgument,
                    "this optimizer's gradients have been unscaled since the last update"
                );
            }
            own.unscale(optimizer).map(drop)
        })
    }

    /// Unscales the gradients if that has not been done, and takes the optimizer's step unless one of
    /// them is NaN or infinite.
    pub fn step(&self, optimizer: &Optimizer) -> Result<()> {
        named("grad_scaler_step", || {
            let mut own = self.lock()?;
            let place = match own.place_of(optimizer) {
                Some(place) => place,
                None => own.unscale(optimizer)?,
            };
            let unscaled = &mut own.unscaled[place];
            if unscaled.has_stepped {
                fail!(
                    InvalidArgument,
                    "this optimizer has stepped since the last update"
                );
            }
            optimizer.step_unless(Some(&unscaled.overflowed))?;
            unscaled.has_stepped = true;
            Ok(())
        })
    }

    /// Ends the iteration, and chooses the next one's scale.
    pub fn update(&self) -> Result<()> {
        named("grad_scaler_update", || {
            let mut own = self.lock()?;
            if own.unscaled.is_empty() {
                fail!(
                    InvalidArgument,
                    "no optimizer has stepped since the last update"
                );
            }
            let home = own.scale.device();
            let mut overflowed = number_on(home, 0.0)?;
            for each in &own.unscaled {
                overflowed = overflowed.maximum(&each.overflowed.to_device(home)?)?;
            }
            let () = op!(
                "aten::_amp_update_scale_",
                &own.scale,
                &own.streak,
                &overflowed,
                own.growth_factor,
                own.backoff_factor,
                own.growth_interval
            )?;
            own.unscaled.clear();
            Ok(())
        })
    }

    /// The scale. It waits for the device that holds it.
    pub fn get_scale(&self) -> Result<f64> {
        named("grad_scaler_get_scale", || {
            Ok(self.lock()?.scale.item()?.to_f64())
        })
    }

    /// Its settings and its progress, as tensors by name.
    pub fn state_dict(&self) -> Result<Weights> {
        named("grad_scaler_state_dict", || {
            let (own, mut out) = (self.lock()?, Writer::new()?);
            out.real("scale", own.scale.item()?.to_f64())?;
            out.real("growth_factor", own.growth_factor)?;
            out.real("backoff_factor", own.backoff_factor)?;
            out.int("growth_interval", own.growth_interval)?;
            out.int("growth_tracker", own.streak.to_i64_vec()?[0])?;
            Ok(out.finish())
        })
    }

    /// Restores the scaler from a [`state_dict`](Self::state_dict), at the start of an iteration.
    pub fn load_state_dict(&self, state: &[(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<()> {
        named("grad_scaler_load_state_dict", || {
            let mut entries = Entries::new(state)?;
            let loaded = Scaling::new(
                entries.real("scale")?,
                entries.real("growth_factor")?,
                entries.real("backoff_factor")?,
                entries.int("growth_interval")?,
                entries.int("growth_tracker")?,
            )?;
            entries.finish()?;
            *self.lock()? = loaded;
            Ok(())
        })
    }
}
