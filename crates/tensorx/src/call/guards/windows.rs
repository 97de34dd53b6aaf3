//! The windows of pools and convolutions.

use super::{Given, is_recorded};
use crate::error::fail;
use crate::{Arg, Result};

const MOST_BEYOND_THE_INPUT: u64 = 1 << 24;

/// The input, then any number of lists of sizes.
pub fn sizes<const N: usize>(given: [Given<'_>; N]) -> Result<()> {
    let extents = given[0].tensor().map_or(&[][..], |input| input.shape());
    let largest = extents.iter().max().map_or(0, |extent| *extent as u64);
    let limit = largest.saturating_add(MOST_BEYOND_THE_INPUT);
    for sizes in &given[1..] {
        if let Some(size) = sizes.arg.ints().find(|size| size.unsigned_abs() > limit) {
            return sizes.refuse(format_args!(
                "holds {size}, beyond the limit of {limit} for this input"
            ));
        }
    }
    Ok(())
}

/// Checks that each list holds `LENGTH` sizes, or a single one that applies to every axis.
pub fn lengths<const LENGTH: usize, const N: usize>(lists: [Given<'_>; N]) -> Result<()> {
    for list in lists {
        let length = list.arg.ints().count();
        if matches!(list.arg, Arg::List(_) | Arg::Ints(_)) && length != LENGTH {
            return list.refuse(format_args!("must hold {LENGTH} sizes, not {length}"));
        }
    }
    Ok(())
}

/// Checks that the input is a batch of volumes, and that each list has a size for each axis.
pub fn volumes([input, lists @ ..]: [Given<'_>; 4]) -> Result<()> {
    if input.tensor().is_some_and(|tensor| tensor.ndim() != 5) {
        return input.refuse("must have 5 dimensions");
    }
    lengths::<3, 3>(lists)
}

/// The entry of a list of sizes for one axis. A single one serves every axis.
fn on_axis(sizes: Given<'_>, axis: usize) -> Option<i128> {
    let mut sizes = sizes.arg.ints();
    let first = sizes.next();
    let own = axis.checked_sub(1).and_then(|rest| sizes.nth(rest));
    own.or(first).map(i128::from)
}

/// Refuses to record a max pool over `RANK` axes if a dilated window misses the input altogether.
pub fn reach_the_input<const RANK: usize>(
    [input, kernel, stride, padding, dilation, ceil_mode]: [Given<'_>; 6],
) -> Result<()> {
    let Some((input, extents)) = input
        .tensor()
        .and_then(|input| Some((input, input.shape().last_chunk::<RANK>()?)))
    else {
        return Ok(());
    };
    for (axis, extent) in extents.iter().map(|extent| i128::from(*extent)).enumerate() {
        let taps = on_axis(kernel, axis).unwrap_or(0);
        let stride = on_axis(stride, axis).unwrap_or(taps);
        let padding = on_axis(padding, axis).unwrap_or(0);
        let dilation = on_axis(dilation, axis).unwrap_or(1);
        if dilation <= extent.max(1) || stride < 1 || taps < 1 {
            continue;
        }
        let overhang = if ceil_mode.is_true() { stride - 1 } else { 0 };
        let last_start = extent + padding - dilation * (taps - 1) - 1 + overhang;
        // Only a window that starts before the input can miss it.
        let mut start = -padding;
        while start < 0 && start <= last_start {
            if start.rem_euclid(dilation) >= extent {
                if !is_recorded(&[input])? {
                    return Ok(());
                }
                fail!(
                    InvalidArgument,
                    "with dilation {dilation} and padding {padding}, a window misses all {extent} elements of its dimension, and so has no gradient"
                );
            }
            start += stride;
        }
    }
    Ok(())
}

/// Refuses empty operands, which `convolution` itself never passes to these kernels. An empty batch
/// is harmless. It also checks that `kernel` matches the weight's shape.
pub fn has_elements([input, weight, kernel]: [Given<'_>; 3]) -> Result<()> {
    let (Some(x), Some(w)) = (input.tensor(), weight.tensor()) else {
        return Ok(());
    };
    if w.numel() == 0 || x.shape().iter().skip(1).any(|extent| *extent == 0) {
        fail!(
            InvalidArgument,
            "the input has shape {:?} and the weight {:?}, but only the batch may be empty",
            x.shape(),
            w.shape()
        );
    }
    let window = w.shape().iter().skip(2).enumerate();
    for (axis, extent) in window {
        if on_axis(kernel, axis).is_some_and(|stated| stated != i128::from(*extent)) {
            return kernel.refuse(format_args!("is not that of the weight, {:?}", w.shape()));
        }
    }
    Ok(())
}
