//! Layers that change the extents of an image, where PyTorch's function works out the new ones.

use super::{op, typed};
use crate::error::fail;
use crate::{Arg, Resampling, Result, Tensor, TensorOptions, call};

/// One value for each of `axes` axes.
fn per_axis<T: Copy>(name: &str, values: &[T], axes: usize) -> Result<Vec<T>> {
    match values {
        [all] => Ok(vec![*all; axes]),
        _ if values.len() == axes => Ok(values.to_vec()),
        _ => fail!(
            InvalidArgument,
            "argument `{name}` must hold 1 or {axes} values, not {}",
            values.len()
        ),
    }
}

/// The last `axes` extents of a tensor that also has channels, and may have a batch.
fn image_extents(t: &Tensor, axes: usize) -> Result<&[i64]> {
    if !(axes + 1..=axes + 2).contains(&t.ndim()) {
        fail!(
            InvalidArgument,
            "the tensor must have {} or {} dimensions, not {}",
            axes + 1,
            axes + 2,
            t.ndim()
        );
    }
    Ok(&t.shape()[t.ndim() - axes..])
}

fn scaled(extents: &[i64], factors: &[f64]) -> Vec<i64> {
    let pairs = extents.iter().zip(factors);
    pairs
        .map(|(extent, factor)| (*extent as f64 * factor) as i64)
        .collect()
}

fn fractional_max_pool(
    t: &Tensor,
    axes: usize,
    kernel_size: &[i64],
    output: (Option<&[i64]>, Option<&[f64]>),
    return_indices: bool,
    random_samples: Option<&Tensor>,
) -> Result<(Tensor, Option<Tensor>)> {
    let extents = image_extents(t, axes)?;
    let kernel = per_axis("kernel_size", kernel_size, axes)?;
    let size = match output {
        (Some(size), _) => per_axis("output_size", size, axes)?,
        (None, Some(ratio)) => scaled(extents, &per_axis("output_ratio", ratio, axes)?),
        (None, None) => fail!(InvalidArgument, "give `output_size` or `output_ratio`"),
    };
    let fits = |at: usize| {
        kernel[at] >= 1 && (1..=extents[at].saturating_sub(kernel[at]) + 1).contains(&size[at])
    };
    if !(0..axes).all(fits) {
        fail!(
            InvalidArgument,
            "windows of {kernel:?} in {extents:?} cannot give the size {size:?}"
        );
    }
    let batch = if t.ndim() == axes + 2 {
        t.shape()[0]
    } else {
        1
    };
    let shape = [batch, t.shape()[t.ndim() - axes - 1], axes as i64];
    let (dtype, device) = (t.dtype(), t.device());
    let samples = match random_samples {
        None => Tensor::rand(&shape, TensorOptions { dtype, device })?,
        // The kernel places its windows by these samples, and does not check them. During a CUDA
        // graph capture we cannot read them, so we force them into range.
        Some(given) if crate::cuda::is_captured(given.device()) => given.clamp(0.0, 1.0)?.frac()?,
        Some(given)
            if given
                .greater_equal_scalar(0)?
                .logical_and(&given.less_scalar(1)?)?
                .all()?
                .item()?
                .is_nonzero() =>
        {
            given.clone()
        }
        Some(_) => fail!(
            InvalidArgument,
            "argument `random_samples` must lie in [0, 1)"
        ),
    };
    let (output, indices) = match axes {
        2 => op!(
            "aten::fractional_max_pool2d",
            t,
            &kernel[..],
            &size[..],
            &samples
        )?,
        _ => op!(
            "aten::fractional_max_pool3d",
            t,
            &kernel[..],
            &size[..],
            &samples
        )?,
    };
    Ok((output, return_indices.then_some(indices)))
}

pub fn fractional_max_pool2d(
    t: &Tensor,
    kernel_size: &[i64],
    output_size: Option<&[i64]>,
    output_ratio: Option<&[f64]>,
    return_indices: bool,
    samples: Option<&Tensor>,
) -> Result<(Tensor, Option<Tensor>)> {
    fractional_max_pool(
        t,
        2,
        kernel_size,
        (output_size, output_ratio),
        return_indices,
        samples,
    )
}

pub fn fractional_max_pool3d(
    t: &Tensor,
    kernel_size: &[i64],
    output_size: Option<&[i64]>,
    output_ratio: Option<&[f64]>,
    return_indices: bool,
    samples: Option<&Tensor>,
) -> Result<(Tensor, Option<Tensor>)> {
    fractional_max_pool(
        t,
        3,
        kernel_size,
        (output_size, output_ratio),
        return_indices,
        samples,
    )
}

/// Returns the extents of the image that was pooled to give `t`, then the stride and the padding.
fn unpooled(
    t: &Tensor,
    axes: usize,
    kernel_size: &[i64],
    stride: Option<&[i64]>,
    padding: &[i64],
    output_size: Option<&[i64]>,
) -> Result<[Vec<i64>; 3]> {
    let extents = image_extents(t, axes)?;
    let kernel = per_axis("kernel_size", kernel_size, axes)?;
    let stride = per_axis("stride", stride.unwrap_or(kernel_size), axes)?;
    let padding = per_axis("padding", padding, axes)?;
    let least = |at: usize| {
        let [extent, stride, kernel, padding] =
            [extents[at], stride[at], kernel[at], padding[at]].map(i128::from);
        (extent - 1) * stride + kernel - 2 * padding
    };
    let size = match output_size {
        Some(whole) if whole.len() == axes + 2 => whole[2..].to_vec(),
        Some(size) => per_axis("output_size", size, axes)?,
        None => (0..axes).map(|at| least(at) as i64).collect(),
    };
    let fits =
        |at: usize| size[at] >= 0 && (i128::from(size[at]) - least(at)).abs() < stride[at].into();
    if !(0..axes).all(fits) {
        fail!(
            InvalidArgument,
            "pooling the size {size:?} with these windows does not give {extents:?}"
        );
    }
    Ok([size, stride, padding])
}

pub fn max_unpool2d(
    t: &Tensor,
    indices: &Tensor,
    kernel_size: &[i64],
    stride: Option<&[i64]>,
    padding: &[i64],
    output_size: Option<&[i64]>,
) -> Result<Tensor> {
    let [size, ..] = unpooled(t, 2, kernel_size, stride, padding, output_size)?;
    op!("aten::max_unpool2d", t, indices, &size[..])
}

pub fn max_unpool3d(
    t: &Tensor,
    indices: &Tensor,
    kernel_size: &[i64],
    stride: Option<&[i64]>,
    padding: &[i64],
    output_size: Option<&[i64]>,
) -> Result<Tensor> {
    let [size, stride, padding] = unpooled(t, 3, kernel_size, stride, padding, output_size)?;
    op!(
        "aten::max_unpool3d",
        t,
        indices,
        &size[..],
        &stride[..],
        &padding[..]
    )
}

pub fn interpolate(
    t: &Tensor,
    size: Option<&[i64]>,
    scale_factor: Option<&[f64]>,
    mode: Resampling,
    align_corners: Option<bool>,
    recompute_scale_factor: Option<bool>,
    antialias: bool,
) -> Result<Tensor> {
    use Resampling::*;
    let extents = t.shape().get(2..).unwrap_or_default();
    let axes = extents.len();
    let (name, has_corners) = match (mode, axes, antialias) {
        (Nearest, 1..=3, false) => (format!("upsample_nearest{axes}d.vec"), false),
        (NearestExact, 1..=3, false) => (format!("_upsample_nearest_exact{axes}d.vec"), false),
        (Area, 1..=3, false) => (format!("adaptive_avg_pool{axes}d"), false),
        (Linear, 1, false) => ("upsample_linear1d.vec".into(), true),
        (Bilinear, 2, false) => ("upsample_bilinear2d.vec".into(), true),
        (Bilinear, 2, true) => ("_upsample_bilinear2d_aa.vec".into(), true),
        (Bicubic, 2, false) => ("upsample_bicubic2d.vec".into(), true),
        (Bicubic, 2, true) => ("_upsample_bicubic2d_aa.vec".into(), true),
        (Trilinear, 3, false) => ("upsample_trilinear3d.vec".into(), true),
        _ => fail!(
            InvalidArgument,
            "the mode {mode:?}{} does not suit a tensor of {} dimensions",
            if antialias { " with `antialias`" } else { "" },
            t.ndim()
        ),
    };
    if align_corners.is_some() && !has_corners {
        fail!(
            InvalidArgument,
            "the mode {mode:?} takes no `align_corners`"
        );
    }
    let factors = scale_factor.map(|factors| per_axis("scale_factor", factors, axes));
    let (size, factors) = match (
        size,
        factors.transpose()?,
        recompute_scale_factor == Some(true),
    ) {
        (Some(size), None, false) => (Some(per_axis("size", size, axes)?), None),
        (None, Some(factors), again) if again || mode == Area => {
            (Some(scaled(extents, &factors)), None)
        }
        (None, Some(factors), _) => (None, Some(typed::list(&factors))),
        _ => fail!(
            InvalidArgument,
            "give either `size`, or `scale_factor` with any `recompute_scale_factor`"
        ),
    };
    let mut args = vec![Arg::from(t), size.as_deref().into()];
    args.extend(has_corners.then_some(Arg::from(align_corners == Some(true))));
    args.extend((mode != Area).then_some(Arg::from(factors.as_deref())));
    // SAFETY: these are the arguments that PyTorch's own `interpolate` passes.
    let result = unsafe { call(&name, &args, &[])? }.pop();
    match result.and_then(crate::Value::into_tensor) {
        Some(tensor) => Ok(tensor),
        None => fail!(Internal, "{name} gave no tensor"),
    }
}

pub fn affine_grid(t: &Tensor, size: &[i64], align_corners: bool) -> Result<Tensor> {
    let axes = size.len() as i64 - 2;
    if !matches!(axes, 2 | 3) || size.iter().any(|extent| *extent < 1) {
        fail!(
            InvalidArgument,
            "argument `size` must hold 4 or 5 extents above 0, not {size:?}"
        );
    }
    let matrices = [size[0], axes, axes + 1];
    if t.shape() != matrices {
        fail!(
            InvalidArgument,
            "the size {size:?} needs matrices of shape {matrices:?}, not {:?}",
            t.shape()
        );
    }
    if !t.dtype().is_floating() {
        fail!(DType, "the matrices must hold floats, not {}", t.dtype());
    }
    op!("aten::affine_grid_generator", t, size, align_corners)
}
