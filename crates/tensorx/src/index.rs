//! NumPy's indexing, to read and to write.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use smallvec::SmallVec;

use crate::composed::{op, typed};
use crate::dlpack::DLDataTypeCode;
use crate::error::fail;
use crate::{DType, Result, Scalar, Tensor, TensorOptions};

/// One item of an index: `t[1, 2:5]` has two. Most are made with `into()`, from an integer, a range
/// or a tensor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Subscript<'a> {
    /// One position, which removes its dimension. A negative one counts from the end.
    At(i64),
    /// Every `step`-th position from `start` up to `stop`. Both are clipped to the dimension, and
    /// count from its end if negative.
    Slice {
        /// The first position.
        start: i64,
        /// The position after the last.
        stop: i64,
        /// At least 1.
        step: i64,
    },
    /// A new dimension of size 1.
    NewAxis,
    /// Every dimension that the other subscripts leave.
    Ellipsis,
    /// A bool, which adds a dimension of size 1 if it is true, and of size 0 if it is false.
    Flag(bool),
    /// Positions of any integer dtype, or a bool mask over as many dimensions as it has.
    Tensor(&'a Tensor),
}

macro_rules! subscript_from {
    ($($value:ident: $source:ty => $subscript:expr;)+) => {$(
        impl<'a> From<$source> for Subscript<'a> {
            fn from($value: $source) -> Self {
                $subscript
            }
        }
    )+};
}

subscript_from! {
    position: i64 => Self::At(position);
    tensor: &'a Tensor => Self::Tensor(tensor);
    range: Range<i64> => Self::Slice { start: range.start, stop: range.end, step: 1 };
    range: RangeFrom<i64> => (range.start..i64::MAX).into();
    range: RangeTo<i64> => (0..range.end).into();
    _all: RangeFull => (0..).into();
}

impl Subscript<'_> {
    /// Turns a tensor with no dimensions into the number that it holds. Any other subscript is
    /// unchanged.
    fn plain(self) -> Result<Self> {
        let Self::Tensor(index) = self else {
            return Ok(self);
        };
        let (dtype, integers) = (index.dtype(), [DLDataTypeCode::INT, DLDataTypeCode::UINT]);
        if dtype != DType::BOOL && !integers.contains(&dtype.code) {
            fail!(Index, "an index holds integers or bools, not {dtype}");
        }
        if index.ndim() > 0 {
            return Ok(self);
        }
        match index.item()? {
            Scalar::Bool(flag) => Ok(Self::Flag(flag)),
            Scalar::UInt(large @ 0x8000_0000_0000_0000..) => {
                fail!(Index, "index {large} is out of range")
            }
            number => Ok(Self::At(number.to_i64().unwrap_or(i64::MAX))),
        }
    }

    /// How many of the indexed tensor's dimensions it stands for.
    fn width(&self) -> usize {
        match self {
            Self::Tensor(mask) if mask.dtype() == DType::BOOL => mask.ndim(),
            Self::At(_) | Self::Slice { .. } | Self::Tensor(_) => 1,
            Self::NewAxis | Self::Ellipsis | Self::Flag(_) => 0,
        }
    }
}

/// Converts an index tensor to int64, unless it is a bool mask. libtorch refuses narrow integers,
/// and would take uint8 for a mask.
fn for_libtorch(index: &Tensor) -> Result<Tensor> {
    if matches!(index.dtype(), DType::BOOL | DType::I64) {
        return Ok(index.clone());
    }
    let wide = index.to_dtype(DType::I64)?;
    if index.dtype() == DType::U64 && index.numel() > 0 {
        let least = wide.min()?.item()?.to_i64().unwrap_or_default();
        if least < 0 {
            fail!(Index, "index {} is out of range", least.cast_unsigned());
        }
    }
    Ok(wide)
}

/// An index, applied as far as views can.
struct Selection {
    /// `None` if that is the whole tensor.
    view: Option<Tensor>,
    /// What is left to apply to the view's dimensions. `None` takes one whole.
    indices: Vec<Option<Tensor>>,
}

impl Selection {
    fn new(whole: &Tensor, subscripts: &[Subscript<'_>]) -> Result<Self> {
        let parts = subscripts.iter().map(|part| part.plain());
        let parts = parts.collect::<Result<SmallVec<[_; 4]>>>()?;
        let (rank, given) = (whole.ndim(), parts.iter().map(Subscript::width).sum());
        let Some(spare) = rank.checked_sub(given) else {
            fail!(
                Index,
                "too many indices: {given} for a tensor of {rank} dimensions"
            );
        };
        if parts
            .iter()
            .filter(|part| matches!(part, Subscript::Ellipsis))
            .count()
            > 1
        {
            fail!(Index, "an index may hold only one ...");
        }
        let (mut view, mut indices) = (None, Vec::new());
        // `source` is the next dimension of the whole tensor, and `dim` the next of the view.
        // `covered` counts the view's dimensions that have an index so far.
        let (mut source, mut dim, mut covered) = (0, 0, 0);
        for part in parts {
            let (t, width): (&Tensor, _) = (view.as_ref().unwrap_or(whole), part.width());
            let (next, kept, index) = match part {
                Subscript::At(position) => {
                    let size = whole.shape()[source];
                    if !(-size..size).contains(&position) {
                        fail!(
                            Index,
                            "index {position} is out of range for dimension {source}, of size {size}"
                        );
                    }
                    (Some(t.select(dim as i64, position)?), 0, None)
                }
                Subscript::Slice { start, stop, step } => {
                    (sliced(t, dim, start..stop, step)?, 1, None)
                }
                Subscript::NewAxis => (Some(t.unsqueeze(dim as i64)?), 1, None),
                Subscript::Ellipsis => {
                    source += spare;
                    (None, spare, None)
                }
                Subscript::Flag(flag) => {
                    let zeros = Tensor::zeros(&[flag.into()], DType::I64.into())?;
                    (Some(t.unsqueeze(dim as i64)?), 1, Some(zeros))
                }
                Subscript::Tensor(index) => (None, width, Some(for_libtorch(index)?)),
            };
            if next.is_some() {
                view = next;
            }
            if index.is_some() {
                indices.extend((covered..dim).map(|_| None).chain([index]));
                covered = dim + kept;
            }
            source += width;
            dim += kept;
        }
        Ok(Self { view, indices })
    }

    fn indices(&self) -> SmallVec<[Option<&Tensor>; 4]> {
        self.indices.iter().map(Option::as_ref).collect()
    }

    fn assign(&self, whole: &Tensor, value: &Tensor) -> Result<()> {
        let (target, is_view) = (self.view.as_ref().unwrap_or(whole), self.indices.is_empty());
        // Extra dimensions of size 1 in front are dropped, as in NumPy.
        let (mut value, rank) = (value.clone(), if is_view { target.ndim() } else { 0 });
        while value.ndim() > rank && value.shape()[0] == 1 {
            value = value.squeeze(0)?;
        }
        if is_view {
            return target.copy_(&value);
        }
        let value = value.to_device_of(whole)?.to_dtype(whole.dtype())?;
        target.index_put_(&self.indices(), &value, false)
    }
}

/// A view of `range` along `dim`, or `None` if that is everything.
fn sliced(t: &Tensor, dim: usize, range: Range<i64>, step: i64) -> Result<Option<Tensor>> {
    if step < 1 {
        fail!(
            InvalidArgument,
            "a slice's step must be above zero; flip gives a reversed copy"
        );
    }
    let size = t.shape()[dim];
    let clipped = |bound: i64| (bound + if bound < 0 { size } else { 0 }).clamp(0, size);
    match (
        clipped(range.start),
        clipped(range.end),
        step.min(size.max(1)),
    ) {
        (0, stop, 1) if stop == size => Ok(None),
        (start, stop, step) => t.slice(dim as i64, start, stop, step).map(Some),
    }
}

impl Tensor {
    /// What `t[subscripts]` gives in Python: a view, unless a subscript is a flag, a mask, or a
    /// tensor with dimensions.
    ///
    /// The rules are NumPy's, with PyTorch's one change: a position is applied before any tensor,
    /// so it never moves a tensor's dimensions to the front.
    ///
    /// ```
    /// use tensorx::{DType, Tensor};
    ///
    /// let t = Tensor::arange(0, 6, 1, DType::I64.into())?.reshape(&[2, 3])?;
    /// assert_eq!(t.index(&[(-1).into(), (1..).into()])?.to_i64_vec()?, [4, 5]);
    /// t.index_assign_scalar(&[(&t.greater_scalar(3)?).into()], 0)?;
    /// assert_eq!(t.to_i64_vec()?, [0, 1, 2, 3, 0, 0]);
    /// # Ok::<(), tensorx::TensorError>(())
    /// ```
    pub fn index(&self, subscripts: &[Subscript<'_>]) -> Result<Tensor> {
        let read = |selection: Selection| match (&selection.view, selection.indices.is_empty()) {
            (_, true) => selection.view.map_or_else(|| self.alias(), Ok),
            (view, false) => {
                let indices = typed::list(&selection.indices());
                op!(
                    "aten::index.Tensor",
                    view.as_ref().unwrap_or(self),
                    &indices[..]
                )
            }
        };
        let outcome = Selection::new(self, subscripts).and_then(read);
        outcome.map_err(|error| error.within("index"))
    }

    /// Writes `value` to the elements that [`index`](Self::index) names. It is broadcast, cast and
    /// moved as needed.
    pub fn index_assign(&self, subscripts: &[Subscript<'_>], value: &Tensor) -> Result<()> {
        let outcome = Selection::new(self, subscripts).and_then(|part| part.assign(self, value));
        outcome.map_err(|error| error.within("index_assign"))
    }

    /// Sets each element that [`index`](Self::index) names to `value`.
    pub fn index_assign_scalar(
        &self,
        subscripts: &[Subscript<'_>],
        value: impl Into<Scalar>,
    ) -> Result<()> {
        let (value, dtype, device) = (value.into(), self.dtype(), self.device());
        let write = |part: Selection| match part.indices.is_empty() {
            true => part.view.as_ref().unwrap_or(self).fill_(value),
            false => part.assign(
                self,
                &Tensor::full(&[], value, TensorOptions { dtype, device })?,
            ),
        };
        let outcome = Selection::new(self, subscripts).and_then(write);
        outcome.map_err(|error| error.within("index_assign_scalar"))
    }
}
