//! A tensor that an optimizer updates, with what the optimizer remembers about it.

use std::collections::HashMap;

use tensorx_dlpack::contiguous_strides;

use crate::call::check_writable;
use crate::composed::op;
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{Arg, DType, Device, Result, Tensor};

pub(super) struct Parameter {
    pub tensor: Tensor,
    /// As libtorch sees it.
    pub device: Device,
    /// The strides of its moments: the tensor's own if it has no gaps, and otherwise row-major.
    strides: Vec<i64>,
    /// Adam's count, in float32 on the parameter's device, where a CUDA graph can raise it.
    pub step: Option<Tensor>,
    /// The running averages, which are made at the first step that needs them.
    pub moments: Vec<Tensor>,
}

impl Parameter {
    pub fn new(tensor: &Tensor) -> Result<Self> {
        let dtype = tensor.dtype();
        let is_real = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        let is_complex = dtype.is_complex() && dtype.bits >= 64;
        if !is_real && !is_complex {
            fail!(
                DType,
                "it is {dtype}, but must be float16, bfloat16, float32, float64, complex64 or complex128"
            );
        }
        check_writable(tensor)?;
        tensor.data_ptr()?;
        tensor.native()?;
        if !tensor.is_leaf()? {
            fail!(
                InvalidArgument,
                "it is the result of an operator, so no gradient would reach it; give the leaf"
            );
        }
        let mut strides = tensor.strides().to_vec();
        let geometry = tensor.geometry();
        let has_gaps = geometry.span().len() != tensor.numel() as usize * geometry.item_size();
        let is_odd = |stride: &i64| !(0..=tensor.numel()).contains(stride);
        if has_gaps || strides.iter().any(is_odd) {
            contiguous_strides(tensor.shape(), &mut strides);
        }
        Ok(Self {
            tensor: tensor.clone(),
            device: tensor.device().for_libtorch()?,
            strides,
            step: None,
            moments: Vec::new(),
        })
    }

    /// Whether `other`, which has this parameter's shape, has its elements in the moments' order.
    pub fn is_in_order(&self, other: &Tensor) -> bool {
        let mut dims = other.shape().iter().zip(other.strides()).zip(&self.strides);
        dims.all(|((extent, stride), own)| *extent == 1 || stride == own)
    }

    fn allocate(&self, dtype: DType) -> Result<Tensor> {
        let (shape, strides) = (self.tensor.shape(), &self.strides[..]);
        op!(
            "aten::empty_strided",
            shape,
            strides,
            dtype,
            Arg::None,
            self.device
        )
    }

    pub fn new_moment(&self) -> Result<Tensor> {
        let moment = self.allocate(self.tensor.dtype())?;
        moment.zero_().map(|()| moment)
    }

    /// A copy of `values` in `dtype`, laid out as a moment.
    pub fn ordered_copy(&self, values: &Tensor, dtype: DType) -> Result<Tensor> {
        let copy = self.allocate(dtype)?;
        copy.copy_(&strided(values)?).map(|()| copy)
    }
}

/// The tensor, or a strided one with a sparse one's values.
pub(super) fn strided(tensor: &Tensor) -> Result<Tensor> {
    if is_sparse(tensor) {
        op!("aten::to_dense", tensor)
    } else {
        Ok(tensor.clone())
    }
}

pub(super) fn is_sparse(tensor: &Tensor) -> bool {
    tensor.node().form == tensorx_backend_abi::Form::Opaque
}

/// The tensor, or a complex one's memory as pairs of real numbers.
pub(super) fn as_real(tensor: Tensor) -> Result<Tensor> {
    if tensor.dtype().is_complex() {
        tensor.view_as_real()
    } else {
        Ok(tensor)
    }
}

/// Fails if two of `tensors` are one, or have an element in common. Those before `first_new` have
/// passed this check before. Tensors that interleave, such as two blocks of one matrix, are fine.
pub(super) fn check_apart(tensors: &[&Tensor], first_new: usize) -> Result<()> {
    let mut seen = HashMap::new();
    for (index, tensor) in tensors.iter().enumerate() {
        if let Some(earlier) = seen.insert(tensor.native()?, index) {
            fail!(
                InvalidArgument,
                "parameter {index} repeats parameter {earlier}; give each once"
            );
        }
    }
    let spans = Vec::from_iter(tensors.iter().map(|tensor| tensor.geometry().span()));
    let mut order = Vec::from_iter((0..spans.len()).filter(|index| !spans[*index].is_empty()));
    order.sort_unstable_by_key(|index| spans[*index].start);
    let mut rest = &mut order[..];
    while let Some(&first) = rest.first() {
        let (mut all, mut count) = (spans[first].clone(), 1);
        while let Some(&next) = rest.get(count).filter(|next| spans[**next].start < all.end) {
            all.end = all.end.max(spans[next].end);
            count += 1;
        }
        let neighbours;
        (neighbours, rest) = rest.split_at_mut(count);
        if count == 1 || neighbours.iter().all(|index| *index < first_new) {
            continue;
        }
        neighbours.sort_unstable();
        let mut taken = vec![0u64; all.len().div_ceil(64 * GRAIN)];
        for &index in &*neighbours {
            if !claim(tensors[index], all.start, &mut taken) {
                fail!(
                    InvalidArgument,
                    "parameter {index} repeats elements of an earlier parameter; give each piece of memory once"
                );
            }
        }
    }
    Ok(())
}

/// Every parameter's elements are aligned to this many bytes, and fill whole multiples of it.
const GRAIN: usize = 2;

/// Sets a bit for each grain of the tensor's memory, counted from `base`. False if one was set.
fn claim(tensor: &Tensor, base: usize, taken: &mut [u64]) -> bool {
    fn visit(at: usize, axes: &[(usize, usize)], taken: &mut [u64]) -> bool {
        let Some((&(extent, stride), inner)) = axes.split_first() else {
            let (word, bit) = (&mut taken[at / 64], 1 << (at % 64));
            let is_free = *word & bit == 0;
            *word |= bit;
            return is_free;
        };
        (0..extent).all(|i| visit(at + i * stride, inner, taken))
    }
    let geometry = tensor.geometry();
    let grains = geometry.item_size() / GRAIN;
    let in_grains = |(extent, stride): (i64, i64)| (extent as usize, stride as usize * grains);
    let axes = Vec::from_iter(geometry.axes().map(in_grains).chain([(grains, 1)]));
    visit((geometry.data.addr() - base) / GRAIN, &axes, taken)
}
