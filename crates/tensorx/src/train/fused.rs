//! The steps of SGD and Adam, on libtorch's fused kernels.
//!
//! Those kernels walk the memory of a parameter, its gradient and its moments side by side, whatever
//! the strides. A tensor that does not lie in the moments' order goes through a copy that does.
//!
//! Once every parameter has its state, nothing here reads from a device or copies to one, so a CUDA
//! graph can capture the step.

use super::optimizer::Group;
use super::options::{OptimizerKind, Options};
use super::parameter::{Parameter, as_real};
use crate::call::{Site, overlapping, tensor_list};
use crate::composed::op;
use crate::cuda::is_captured;
use crate::warning::warn;
use crate::{Arg, DType, Device, Result, Tensor, TensorOptions};

/// The names of a kind's moments, in the order of a [`Parameter`]'s.
pub(super) fn moment_names(kind: OptimizerKind) -> &'static [&'static str] {
    match kind {
        OptimizerKind::Sgd => &["momentum_buffer"],
        OptimizerKind::Adam | OptimizerKind::AdamW => &["exp_avg", "exp_avg_sq", "max_exp_avg_sq"],
        OptimizerKind::Lbfgs => &[],
    }
}

fn moment_count(options: &Options) -> usize {
    match options.kind {
        OptimizerKind::Sgd => options.is("momentum").into(),
        _ => 2 + usize::from(options.is("amsgrad")),
    }
}

/// A float32 with no dims.
pub(super) fn number_on(device: Device, value: f64) -> Result<Tensor> {
    let dtype = DType::F32;
    Tensor::full(&[], value, TensorOptions { dtype, device })
}

/// What one call of a kernel must have in common.
#[derive(Clone, Copy, PartialEq)]
struct Key {
    group: usize,
    device: Device,
    dtype: DType,
    /// SGD's momentum starts as the gradient itself.
    starts_momentum: bool,
}

/// The arguments of one call.
#[derive(Default)]
struct Batch {
    params: Vec<Tensor>,
    grads: Vec<Tensor>,
    moments: [Vec<Tensor>; 3],
    steps: Vec<Tensor>,
    /// Each tensor that the kernel writes a copy of, and that copy.
    copies: Vec<(Tensor, Tensor)>,
}

/// A parameter's state, including the parts that this step has had to create.
struct Grown {
    group: usize,
    place: usize,
    step: Option<Tensor>,
    moments: Vec<Tensor>,
}

/// Everything is allocated before anything is written. If `overflowed` holds 1, the step is
/// skipped.
pub(super) fn step(groups: &mut [Group], overflowed: Option<&Tensor>) -> Result<()> {
    let mut batches: Vec<(Key, Batch)> = Vec::new();
    let (mut grown, mut needs_the_flag) = (Vec::new(), false);
    for (
        group,
        Group {
            options,
            parameters,
            ..
        },
    ) in groups.iter().enumerate()
    {
        let (is_sgd, wanted) = (options.kind == OptimizerKind::Sgd, moment_count(options));
        let first_batch = batches.len();
        for (place, parameter) in parameters.iter().enumerate() {
            let grad = parameter.tensor.grad()?;
            let Some(grad) = grad.filter(|grad| grad.numel() > 0) else {
                continue;
            };
            let lacks_state = parameter.moments.len() < wanted;
            if lacks_state {
                let (mut step, mut moments) = (parameter.step.clone(), parameter.moments.clone());
                while moments.len() < wanted {
                    moments.push(parameter.new_moment()?);
                }
                if !is_sgd && step.is_none() {
                    step = Some(number_on(parameter.device, 0.0)?);
                }
                grown.push(Grown {
                    group,
                    place,
                    step,
                    moments,
                });
            }
            let (step, moments) = match grown.last().filter(|_| lacks_state) {
                Some(new) => (&new.step, &new.moments),
                None => (&parameter.step, &parameter.moments),
            };
            let own_dtype = parameter.tensor.dtype();
            // On the CPU, some versions' SGD leaves most of a 16-bit parameter unchanged.
            let widens = is_sgd && own_dtype.bits == 16 && parameter.device == Device::CPU;
            // State that is all zeros acts like no state. So it can be created without waiting for
            // the GPU to say whether this step is skipped.
            let may_start_at_zero = overflowed.is_some()
                && parameter.device != Device::CPU
                && (!is_sgd || options.get("dampening") == 0.0);
            let key = Key {
                group,
                device: parameter.device,
                dtype: if widens { DType::F32 } else { own_dtype },
                starts_momentum: is_sgd && lacks_state && !may_start_at_zero,
            };
            needs_the_flag |= lacks_state && !may_start_at_zero;
            let known = (first_batch..batches.len()).find(|at| batches[*at].0 == key);
            let at = known.unwrap_or_else(|| {
                batches.push((key, Batch::default()));
                batches.len() - 1
            });
            let batch = &mut batches[at].1;
            batch.add(parameter, grad, &moments[..wanted], key.dtype)?;
            batch.steps.extend(step.clone());
        }
    }
    let mut all = groups.iter().flat_map(|group| &group.parameters);
    if batches.is_empty() && !all.any(|it| it.tensor.node().requires_grad()) {
        warn(
            "the optimizer's step changed nothing, because none of its parameters requires a gradient; call `set_requires_grad` on the model, or `requires_grad_` on each parameter",
        );
    }
    let starts = |new: &Grown| is_captured(groups[new.group].parameters[new.place].device);
    if grown.iter().any(starts) {
        warn(
            "the graph that is being captured makes the optimizer's state, so each replay will start it anew; take a step before the capture",
        );
    }
    // A kernel that skips the step would leave a new momentum unset, so in that case the flag must
    // be read here.
    if let Some(overflowed) = overflowed.filter(|_| needs_the_flag)
        && overflowed.item()?.is_nonzero()
    {
        return Ok(());
    }
    for Grown {
        group,
        place,
        step,
        moments,
    } in grown
    {
        let parameter = &mut groups[group].parameters[place];
        (parameter.step, parameter.moments) = (step, moments);
    }
    for (key, batch) in &batches {
        batch.run(*key, &mut groups[key.group], overflowed)?;
    }
    Ok(())
}

impl Batch {
    fn add(
        &mut self,
        parameter: &Parameter,
        grad: Tensor,
        moments: &[Tensor],
        dtype: DType,
    ) -> Result<()> {
        let suits = |tensor: &Tensor| tensor.dtype() == dtype && parameter.is_in_order(tensor);
        let mut written = |tensor: &Tensor| {
            if suits(tensor) {
                return as_real(tensor.clone());
            }
            let copy = parameter.ordered_copy(tensor, dtype)?;
            self.copies.push((tensor.clone(), copy.clone()));
            as_real(copy)
        };
        self.params.push(written(&parameter.tensor)?);
        for (list, moment) in self.moments.iter_mut().zip(moments) {
            list.push(written(moment)?);
        }
        // The kernels' schemas say that they write the gradients too.
        let is_usable = grad.data_ptr().is_ok()
            && suits(&grad)
            && !grad.is_read_only()
            && !overlapping(&grad, &parameter.tensor);
        self.grads.push(as_real(if is_usable {
            grad
        } else {
            parameter.ordered_copy(&grad, dtype)?
        })?);
        Ok(())
    }

    fn run(&self, key: Key, group: &mut Group, overflowed: Option<&Tensor>) -> Result<()> {
        // Each kernel has two overloads: one takes the rate as a number, and one as a tensor.
        macro_rules! overloads {
            ($name:literal) => {
                [
                    Site::new("", $name),
                    Site::new("", concat!($name, ".tensor_lr")),
                ]
            };
        }
        static SGD: [Site; 2] = overloads!("aten::_fused_sgd_");
        static ADAM: [Site; 2] = overloads!("aten::_fused_adam_");
        static ADAMW: [Site; 2] = overloads!("aten::_fused_adamw_");

        let rate = rate_on(key.device, group)?;
        let overload = usize::from(rate.is_some());
        let options = &group.options;
        let number = |name| Arg::from(options.get(name));
        let flag = |name| Arg::from(options.is(name));
        let lr = rate.as_ref().map_or(number("lr"), Arg::from);
        let overflowed = overflowed
            .map(|flag| flag.to_device(key.device))
            .transpose()?;
        let (params, grads) = (tensor_list(&self.params), tensor_list(&self.grads));
        let [first, second, third] = self.moments.each_ref().map(|list| tensor_list(list));
        let (params, grads) = (Arg::List(&params), Arg::List(&grads));

        if options.kind == OptimizerKind::Sgd {
            let () = SGD[overload].call([
                params,
                grads,
                Arg::List(&first),
                number("weight_decay"),
                number("momentum"),
                lr,
                number("dampening"),
                flag("nesterov"),
                flag("maximize"),
                key.starts_momentum.into(),
                Arg::None,
                overflowed.as_ref().into(),
            ])?;
        } else {
            let steps = tensor_list(&self.steps);
            let advance = number_on(key.device, 1.0)?;
            if let Some(overflowed) = &overflowed {
                advance.sub_(overflowed)?;
            }
            let () = op!("aten::_foreach_add_.Tensor", &steps[..], &advance)?;
            let is_decoupled =
                options.kind == OptimizerKind::AdamW || options.is("decoupled_weight_decay");
            let kernel = if is_decoupled { &ADAMW } else { &ADAM };
            let () = kernel[overload].call([
                params,
                grads,
                Arg::List(&first),
                Arg::List(&second),
                Arg::List(&third),
                Arg::List(&steps),
                lr,
                number("beta1"),
                number("beta2"),
                number("weight_decay"),
                number("eps"),
                flag("amsgrad"),
                flag("maximize"),
                Arg::None,
                overflowed.as_ref().into(),
            ])?;
        }
        self.copies
            .iter()
            .try_for_each(|(own, copy)| own.copy_(copy))
    }
}

/// The tensor from which a capturable group's kernels read the rate, so that a replay sees a new one.
fn rate_on(device: Device, group: &mut Group) -> Result<Option<Tensor>> {
    if !group.options.is("capturable") {
        return Ok(None);
    }
    if !group.rates.iter().any(|rate| rate.device() == device) {
        if is_captured(device) {
            warn(
                "the graph that is being captured sets the optimizer's rate, so no replay will see a new one; take a step before the capture",
            );
        }
        group
            .rates
            .push(number_on(device, group.options.get("lr"))?);
    }
    Ok(group
        .rates
        .iter()
        .find(|rate| rate.device() == device)
        .cloned())
}
