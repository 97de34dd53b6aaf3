//! Limits on the size of gradients. Neither waits for a device.

use std::borrow::Borrow;
use std::collections::HashSet;

use tensorx_backend_abi::Form;

use super::parameter::{is_sparse, strided};
use crate::autocast::Modes;
use crate::call::{check_writable, tensor_list};
use crate::composed::op;
use crate::error::{fail, named};
use crate::tensor::LibtorchDevice;
use crate::{Device, Result, Tensor};

/// The gradients that are not empty, grouped by device and dtype. Each must be writable.
pub(super) fn gradient_batches(
    params: &[impl Borrow<Tensor>],
) -> Result<Vec<(Device, Vec<Tensor>)>> {
    let (mut batches, mut seen) = (Vec::<(Device, Vec<Tensor>)>::new(), HashSet::new());
    for (index, param) in params.iter().enumerate() {
        let param = param.borrow();
        let Some(mut grad) = param.grad()?.filter(|grad| grad.numel() > 0) else {
            continue;
        };
        // A backward pass through `conj` leaves a lazy gradient, which kernels on lists cannot write.
        if grad.node().form == Form::Lazy {
            grad = grad.copy()?;
            param.set_grad(&grad)?;
        }
        if !seen.insert(grad.native()?) {
            fail!(
                InvalidArgument,
                "parameter {index} repeats an earlier one; give each once"
            );
        }
        check_writable(&grad)
            .map_err(|e| e.about(format_args!("the gradient of parameter {index}")))?;
        let device = grad.device().for_libtorch()?;
        let suits = |batch: &&mut (Device, Vec<Tensor>)| {
            batch.0 == device && batch.1[0].dtype() == grad.dtype()
        };
        match batches.iter_mut().find(suits) {
            Some(batch) => batch.1.push(grad),
            None => batches.push((device, vec![grad])),
        }
    }
    Ok(batches)
}

fn check_limit(name: &str, limit: f64) -> Result<()> {
    if limit.is_nan() || limit < 0.0 {
        fail!(
            InvalidArgument,
            "argument `{name}` must be at least 0, not {limit}"
        );
    }
    Ok(())
}

/// Scales the gradients of `params` so that their joint norm of order `norm_type` is at most
/// `max_norm`, and gives the norm before. A parameter with no gradient is skipped.
///
/// With `error_if_nonfinite` it waits for the norm, and refuses one that is NaN or infinite.
pub fn clip_grad_norm_(
    params: &[impl Borrow<Tensor>],
    max_norm: f64,
    norm_type: f64,
    error_if_nonfinite: bool,
) -> Result<Tensor> {
    named("clip_grad_norm_", || {
        check_limit("max_norm", max_norm)?;
        if norm_type.is_nan() {
            fail!(InvalidArgument, "argument `norm_type` is NaN");
        }
        let batches = gradient_batches(params)?;
        let Some((home, _)) = batches.first() else {
            return Tensor::from_f32(&[0.0], &[], Device::CPU);
        };
        let _plain = Modes::PLAIN.enter()?;
        let mut norms = Vec::new();
        for (_, grads) in &batches {
            let grads = grads.iter().map(strided).collect::<Result<Vec<_>>>()?;
            let each: Vec<Tensor> = op!(
                "aten::_foreach_norm.Scalar",
                &tensor_list(&grads)[..],
                norm_type
            )?;
            norms.push(Tensor::stack(&each, 0)?.to_device(*home)?);
        }
        let total: Tensor = op!(
            "aten::linalg_vector_norm",
            &Tensor::cat_many(&norms, 0)?,
            norm_type
        )?;
        if error_if_nonfinite && !total.all_finite()? {
            fail!(
                InvalidArgument,
                "the gradients' norm is {}, so they cannot be clipped",
                total.item()?.to_f64()
            );
        }
        let factor = Tensor::scalar_div(max_norm, &total.add_scalar(1e-6)?)?.clamp_max(1.0)?;
        for (device, grads) in &batches {
            let factor = factor.to_device(*device)?;
            let () = op!(
                "aten::_foreach_mul_.Tensor",
                &tensor_list(grads)[..],
                &factor
            )?;
        }
        Ok(total)
    })
}

/// Clamps each element of the gradients of `params` to `-clip_value..=clip_value`.
pub fn clip_grad_value_(params: &[impl Borrow<Tensor>], clip_value: f64) -> Result<()> {
    named("clip_grad_value_", || {
        check_limit("clip_value", clip_value)?;
        let batches = gradient_batches(params)?;
        let mut all = batches.iter().flat_map(|batch| &batch.1);
        if all.any(|grad| is_sparse(grad) || grad.dtype().is_complex()) {
            fail!(
                Unsupported,
                "a sparse or complex gradient cannot be clamped; clip by norm"
            );
        }
        let _plain = Modes::PLAIN.enter()?;
        for (_, grads) in &batches {
            let largest = match grads[0].dtype() {
                crate::DType::F16 => half::f16::MAX.to_f64(),
                crate::DType::BF16 => half::bf16::MAX.to_f64(),
                crate::DType::F32 => f32::MAX.into(),
                _ => f64::MAX,
            };
            // libtorch refuses a finite bound that the dtype cannot hold.
            let bound = if clip_value.is_finite() {
                clip_value.min(largest)
            } else {
                clip_value
            };
            let grads = tensor_list(grads);
            let () = op!("aten::_foreach_clamp_min_.Scalar", &grads[..], -bound)?;
            let () = op!("aten::_foreach_clamp_max_.Scalar", &grads[..], bound)?;
        }
        Ok(())
    })
}
