//! Copies of inputs that a model cannot take as they lie.

use crate::call::Site;
use crate::tensor::LibtorchDevice;
use crate::{Arg, Result, Tensor, TensorOptions};

/// A copy of `input` with these strides. Autograd records it.
pub(super) fn restrided(input: &Tensor, strides: &[i64]) -> Result<Tensor> {
    static EMPTY: Site = Site::new("", "aten::empty_strided");
    let copy: Tensor = EMPTY.call([
        input.shape().into(),
        strides.into(),
        input.dtype().into(),
        Arg::Default,
        input.device().for_libtorch()?.into(),
    ])?;
    copy.copy_(input)?;
    Ok(copy)
}

/// As [`restrided`], but `offset` elements into its storage. The strides reach over `span` elements.
pub(super) fn shifted(input: &Tensor, strides: &[i64], offset: i64, span: i64) -> Result<Tensor> {
    static STRIDED: Site = Site::new("", "aten::as_strided");
    let (dtype, device) = (input.dtype(), input.device().for_libtorch()?);
    let storage = Tensor::zeros(
        &[offset.saturating_add(span)],
        TensorOptions { dtype, device },
    )?;
    let copy: Tensor = STRIDED.call([
        (&storage).into(),
        input.shape().into(),
        strides.into(),
        offset.into(),
    ])?;
    copy.copy_(input)?;
    Ok(copy)
}

/// How many elements into its storage the tensor starts, as libtorch sees it.
pub(super) fn storage_offset(tensor: &Tensor) -> Result<i64> {
    static OFFSET: Site = Site::new("", "aten::sym_storage_offset");
    OFFSET.call([tensor.into()])
}

/// Whether `input` steps through memory by `strides` on every dim where that matters.
pub(super) fn has_strides(input: &Tensor, strides: &[i64]) -> bool {
    let mut axes = input.shape().iter().zip(input.strides()).zip(strides);
    input.numel() == 0 || axes.all(|((extent, actual), wanted)| *extent <= 1 || actual == wanted)
}

/// A copy that the model gets in an input's place, and may write to.
pub(super) struct Copied {
    pub tensor: Tensor,
    writes: i64,
}

impl Copied {
    pub fn new(tensor: Tensor) -> Result<Self> {
        let writes = tensor.write_count()?;
        Ok(Self { tensor, writes })
    }

    /// Gives `original` the copy's values, if the model has changed them.
    pub fn write_back(&self, original: &Tensor) -> Result<()> {
        if self.tensor.write_count()? == self.writes {
            return Ok(());
        }
        original.copy_(&self.tensor)
    }
}
