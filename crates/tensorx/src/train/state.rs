//! An optimizer's state as a stored format. docs/training.md lists its names.

use super::entries::{Entries, Writer};
use super::fused::{moment_names, number_on};
use super::lbfgs::{History, Pair, restored, vector_of};
use super::optimizer::{Contents, Group};
use super::options::{OptimizerKind, Options, Range};
use super::parameter::Parameter;
use crate::error::fail;
use crate::{DType, Device, Result, Tensor, TensorOptions, Weights};

pub(super) fn save(kind: OptimizerKind, contents: &Contents) -> Result<Weights> {
    let mut out = Writer::new()?;
    out.int("kind", kind as i64)?;
    out.int("group_count", contents.groups.len() as i64)?;
    for (index, group) in contents.groups.iter().enumerate() {
        out.int(
            format!("param_groups.{index}.size"),
            group.parameters.len() as i64,
        )?;
        for (name, value) in group.options.pairs() {
            out.real(format!("param_groups.{index}.{name}"), value)?;
        }
    }
    for (index, parameter) in contents.parameters().enumerate() {
        let shape = parameter.tensor.shape();
        let shape = Tensor::from_i64(shape, &[shape.len() as i64], Device::CPU)?;
        out.tensor(format!("state.{index}.shape"), &shape)?;
        if let Some(step) = &parameter.step {
            out.tensor(format!("state.{index}.step"), step)?;
        }
        for (name, moment) in moment_names(kind).iter().zip(&parameter.moments) {
            out.tensor(format!("state.{index}.{name}"), moment)?;
        }
    }
    if let Some(history) = &contents.history {
        out.tensor("history.grad", &history.grad)?;
        out.tensor("history.direction", &history.direction)?;
        out.real("history.length", history.length)?;
        out.real("history.scale", history.scale)?;
        out.int("history.pair_count", history.pairs.len() as i64)?;
        for (index, pair) in history.pairs.iter().enumerate() {
            out.tensor(format!("history.{index}.s"), &pair.moved)?;
            out.tensor(format!("history.{index}.y"), &pair.grad_change)?;
            out.real(format!("history.{index}.rho"), pair.inverse_curvature)?;
        }
    }
    Ok(out.finish())
}

/// Everything is read and copied before anything is replaced.
pub(super) fn load(
    kind: OptimizerKind,
    contents: &mut Contents,
    mut entries: Entries<'_>,
) -> Result<()> {
    let saved_kind = OptimizerKind::try_from(entries.int("kind")?)?;
    if saved_kind != kind {
        fail!(
            InvalidArgument,
            "the state is from {saved_kind}, but this optimizer is {kind}"
        );
    }
    let (saved_groups, own_groups) = (entries.int("group_count")?, contents.groups.len());
    if saved_groups != own_groups as i64 {
        fail!(
            InvalidArgument,
            "the state has {saved_groups} groups, but this optimizer has {own_groups}"
        );
    }
    let (mut options, mut states) = (Vec::new(), Vec::new());
    for (index, group) in contents.groups.iter().enumerate() {
        options.push(read_options(&mut entries, index, group)?);
    }
    for (index, parameter) in contents.parameters().enumerate() {
        states.push(read_parameter(&mut entries, kind, index, parameter)?);
    }
    let has_history = kind == OptimizerKind::Lbfgs && entries.has("history.pair_count");
    let history = has_history.then(|| read_history(&mut entries, contents));
    let history = history.transpose()?;
    entries.finish()?;

    for (group, options) in contents.groups.iter_mut().zip(options) {
        group.set_options(options)?;
    }
    let parameters = contents
        .groups
        .iter_mut()
        .flat_map(|group| &mut group.parameters);
    for (parameter, state) in parameters.zip(states) {
        (parameter.step, parameter.moments) = state;
    }
    contents.history = history;
    Ok(())
}

/// It requires every option. One that a later release adds must be optional here, since older
/// states lack it.
fn read_options(entries: &mut Entries<'_>, index: usize, group: &Group) -> Result<Options> {
    let saved_size = entries.int(&format!("param_groups.{index}.size"))?;
    if saved_size != group.parameters.len() as i64 {
        fail!(
            InvalidArgument,
            "the state's group {index} has {saved_size} parameters, but this optimizer's has {}",
            group.parameters.len()
        );
    }
    let mut saved = Vec::new();
    for (name, _) in group.options.pairs() {
        saved.push((name, entries.real(&format!("param_groups.{index}.{name}"))?));
    }
    let options = group.options.with(&saved);
    options.map_err(|error| error.about(format_args!("the state's group {index}")))
}

/// Its step count and its moments.
fn read_parameter(
    entries: &mut Entries<'_>,
    kind: OptimizerKind,
    index: usize,
    parameter: &Parameter,
) -> Result<(Option<Tensor>, Vec<Tensor>)> {
    let key = |name: &str| format!("state.{index}.{name}");
    let (shape, dtype) = (parameter.tensor.shape(), parameter.tensor.dtype());
    let saved = entries.take(&key("shape"))?;
    if saved.dtype() != DType::I64 || saved.numel() > tensorx_dlpack::MAX_RANK as i64 {
        fail!(
            InvalidArgument,
            "the state's {:?} is not a shape",
            key("shape")
        );
    }
    let saved_shape = saved.to_i64_vec()?;
    if saved_shape != shape {
        fail!(
            InvalidArgument,
            "parameter {index} has shape {shape:?}, but the state is for one of shape {saved_shape:?}"
        );
    }

    let names = moment_names(kind);
    let count = names.iter().rposition(|name| entries.has(&key(name)));
    let (mut count, mut step) = (count.map_or(0, |last| last + 1), None);
    let is_adam = matches!(kind, OptimizerKind::Adam | OptimizerKind::AdamW);
    if is_adam && (count > 0 || entries.has(&key("step"))) {
        let steps = entries.real(&key("step"))?;
        Range::NotNegative.check(&key("step"), steps)?;
        (count, step) = (count.max(2), Some(number_on(parameter.device, steps)?));
    }
    let moment =
        |name: &&str| parameter.ordered_copy(entries.fitting(&key(name), shape, dtype)?, dtype);
    Ok((
        step,
        names[..count].iter().map(moment).collect::<Result<_>>()?,
    ))
}

fn read_history(entries: &mut Entries<'_>, contents: &Contents) -> Result<History> {
    let (length, dtype) = vector_of(contents.parameters().map(|each| &each.tensor));
    let device = contents
        .parameters()
        .next()
        .map_or(Device::CPU, |first| first.device);
    let vector = |entries: &mut Entries<'_>, name: &str| {
        restored(
            entries.fitting(name, &[length], dtype)?,
            TensorOptions { dtype, device },
        )
    };
    let pair_count = entries.int("history.pair_count")?;
    let pair = |index| {
        Ok(Pair {
            moved: vector(entries, &format!("history.{index}.s"))?,
            grad_change: vector(entries, &format!("history.{index}.y"))?,
            inverse_curvature: entries.real(&format!("history.{index}.rho"))?,
        })
    };
    let pairs = (0..pair_count).map(pair).collect::<Result<_>>()?;
    Ok(History {
        grad: vector(entries, "history.grad")?,
        direction: vector(entries, "history.direction")?,
        length: entries.real("history.length")?,
        scale: entries.real("history.scale")?,
        pairs,
    })
}
