//! Where a tensor's elements are: the core's own, unchanging copy of its layout.

use std::ffi::c_void;
use std::ops::Range;

use smallvec::SmallVec;
use tensorx_dlpack::contiguous_strides;

use crate::{DType, Device};

/// A shape followed by its strides; up to rank 4 without an allocation.
pub(crate) struct Dims(SmallVec<[i64; 8]>);

impl Clone for Dims {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = self.split();
        Self::new(shape, Some(strides))
    }
}

impl Dims {
    /// Row-major if there are no `strides`.
    #[inline(always)]
    pub fn new(shape: &[i64], strides: Option<&[i64]>) -> Self {
        // Spelled out, the common ranks are a few moves, with no loop and no call of memcpy.
        let both = match (shape, strides) {
            ([], _) => [0; 8],
            (&[a], Some(&[s])) => [a, s, 0, 0, 0, 0, 0, 0],
            (&[a, b], Some(&[s, t])) => [a, b, s, t, 0, 0, 0, 0],
            (&[a, b, c], Some(&[s, t, u])) => [a, b, c, s, t, u, 0, 0],
            (&[a, b, c, d], Some(&[s, t, u, v])) => [a, b, c, d, s, t, u, v],
            _ => return Self::of_any_rank(shape, strides),
        };
        Self(SmallVec::from_buf_and_len(both, 2 * shape.len()))
    }

    fn of_any_rank(shape: &[i64], strides: Option<&[i64]>) -> Self {
        let mut both = SmallVec::with_capacity(2 * shape.len());
        both.extend_from_slice(shape);
        both.extend_from_slice(strides.unwrap_or(shape));
        if strides.is_none() {
            contiguous_strides(shape, &mut both[shape.len()..]);
        }
        Self(both)
    }

    #[inline]
    pub fn split(&self) -> (&[i64], &[i64]) {
        self.0.split_at(self.0.len() / 2)
    }

    #[inline]
    pub fn split_mut(&mut self) -> (&mut [i64], &mut [i64]) {
        let rank = self.0.len() / 2;
        self.0.split_at_mut(rank)
    }
}

/// A layout that has been validated, so no arithmetic on it overflows.
#[derive(Clone)]
pub(crate) struct Geometry {
    /// The first element.
    pub data: *mut c_void,
    pub dims: Dims,
    pub numel: i64,
    pub dtype: DType,
    pub device: Device,
}

// SAFETY: the address is only a number here; the crate's docs state the rule for elements.
unsafe impl Send for Geometry {}
// SAFETY: as above.
unsafe impl Sync for Geometry {}

impl Geometry {
    #[inline]
    pub fn shape(&self) -> &[i64] {
        self.dims.split().0
    }

    #[inline]
    pub fn strides(&self) -> &[i64] {
        self.dims.split().1
    }

    /// The extent and stride of each dimension whose stride matters.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> {
        let (shape, strides) = self.dims.split();
        let any = self.numel != 0;
        shape
            .iter()
            .copied()
            .zip(strides.iter().copied())
            .filter(move |(extent, _)| any && *extent > 1)
    }

    /// The bytes of one element, rounded up.
    pub fn item_size(&self) -> usize {
        (usize::from(self.dtype.bits) * usize::from(self.dtype.lanes)).div_ceil(8)
    }

    pub fn is_contiguous(&self) -> bool {
        let dense =
            |expected: i64, (extent, stride)| (stride == expected).then(|| expected * extent);
        self.axes().rev().try_fold(1, dense).is_some()
    }

    /// The addresses from the lowest element to past the highest. Validation does not bound them for
    /// elements narrower than a byte, or on a device whose address is a handle.
    pub fn span(&self) -> Range<usize> {
        let (first, size) = (self.data.addr(), self.item_size());
        let mut span = first..first.saturating_add(if self.numel == 0 { 0 } else { size });
        for (extent, stride) in self.axes() {
            let step = (stride.unsigned_abs() as usize).saturating_mul(size);
            let reach = step.saturating_mul((extent - 1) as usize);
            if stride < 0 {
                span.start = span.start.saturating_sub(reach);
            } else {
                span.end = span.end.saturating_add(reach);
            }
        }
        span
    }

    /// Why libtorch cannot use this memory where it is, if so.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.axes().any(|(_, stride)| stride < 0) {
            Some("has negative strides")
        } else if self.numel != 0 && !self.data.addr().is_multiple_of(self.item_size()) {
            Some("has misaligned elements")
        } else {
            None
        }
    }

    /// Whether both name the same elements in the same order.
    pub fn same_elements(&self, other: &Self) -> bool {
        (self.data, self.dtype, self.shape()) == (other.data, other.dtype, other.shape())
            && self.axes().eq(other.axes())
    }

    /// Whether two positions share an element.
    pub fn overlaps_itself(&self) -> bool {
        let mut axes: SmallVec<[(i64, i64); 8]> = self
            .axes()
            .map(|(extent, stride)| (extent, stride.abs()))
            .collect();
        axes.sort_unstable_by_key(|axis| axis.1);
        let nested = |reach: i64, &(extent, stride): &(i64, i64)| {
            (stride > reach).then(|| reach + (extent - 1) * stride)
        };
        if axes.iter().try_fold(0, nested).is_some() {
            return false;
        }
        if axes[0].1 == 0 {
            return true;
        }
        // The axes interleave, which only a count of the offsets can settle.
        let reach: i64 = axes
            .iter()
            .map(|(extent, stride)| (extent - 1) * stride)
            .sum();
        if axes.iter().map(|axis| axis.0).product::<i64>() > reach + 1 {
            return true;
        }
        let mut offsets = vec![0];
        for (extent, stride) in axes {
            offsets = (0..extent)
                .flat_map(|i| offsets.iter().map(move |offset| offset + i * stride))
                .collect();
        }
        offsets.sort_unstable();
        offsets.windows(2).any(|pair| pair[0] == pair[1])
    }
}
