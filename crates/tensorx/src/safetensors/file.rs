//! Maps one safetensors file, and makes tensors of its parts.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::MmapRaw;
use safetensors::tensor::TensorInfo;
use tensorx_dlpack::{MAX_RANK, check_layout};

use super::header::Header;
use super::{Safetensors, dtype};
use crate::container::Source;
use crate::error::{fail, quoted};
use crate::memory::{Memory, Owner};
use crate::{DType, RawTensor, Result, Tensor};

/// One tensor of a mapped file. `bytes` is in the mapping, and is exactly the tensor's size.
#[derive(Clone, Debug)]
pub(super) struct Stored {
    mapping: Arc<MmapRaw>,
    bytes: Range<usize>,
    shape: Vec<i64>,
    dtype: DType,
}

pub(super) fn open(path: &Path) -> Result<Safetensors> {
    read(&Source::open(path)?)
}

pub(super) fn read(source: &Source) -> Result<Safetensors> {
    let (header, start) = Header::read(source)?;
    let mapping = Arc::new(source.map()?);
    let tensors = header.tensors.into_iter().map(|(name, info)| {
        match Stored::new(&mapping, start as usize, &info) {
            Ok(stored) => Ok((name, stored)),
            Err(error) => Err(error.about(format_args!("tensor {}", quoted(&name)))),
        }
    });
    Ok(Safetensors {
        tensors: tensors.collect::<Result<_>>()?,
        metadata: header.metadata,
    })
}

impl Stored {
    fn new(mapping: &Arc<MmapRaw>, start: usize, info: &TensorInfo) -> Result<Self> {
        let dtype = dtype::from_file(info.dtype)?;
        let rank = info.shape.len();
        if rank > MAX_RANK {
            fail!(
                Format,
                "it has {rank} dimensions, past the limit of {MAX_RANK}"
            );
        }
        // An extent past `i64` turns negative, which the check refuses.
        let shape: Vec<i64> = info.shape.iter().map(|&extent| extent as i64).collect();
        if check_layout(dtype, &shape, None, 0).is_err() {
            fail!(Format, "its shape {:?} is too large", info.shape);
        }
        Ok(Self {
            mapping: mapping.clone(),
            bytes: start + info.data_offsets.0..start + info.data_offsets.1,
            shape,
            dtype,
        })
    }

    fn first_byte(&self) -> *mut u8 {
        self.mapping.as_mut_ptr().wrapping_add(self.bytes.start)
    }

    pub fn view(&self) -> Result<Tensor> {
        let mut raw = RawTensor::new(self.first_byte().cast(), &self.shape, self.dtype);
        raw.read_only = true;
        // SAFETY: the elements are in the mapping, which the tensor keeps.
        let view = unsafe { Tensor::wrap(raw, self.mapping.clone()) }?;
        if !view.needs_snapshot() {
            return Ok(view);
        }
        // Older writers did not align the data, and a file's elements never change.
        let memory = Memory {
            lasting_snapshot: Some(Box::default()),
            ..Memory::new(
                Owner::from_value(self.mapping.clone()),
                view.device(),
                view.node().flags(),
            )
        };
        Ok(Tensor::on_memory(view.geometry().clone(), memory))
    }

    /// Copies bytes, not elements, so that it also serves the dtypes narrower than a byte.
    pub fn copy(&self) -> Result<Tensor> {
        let copy = Tensor::host_zeros(&self.shape, self.dtype)?;
        if !self.bytes.is_empty() {
            let to = copy.data_ptr()?.cast::<u8>();
            // SAFETY: both are dense with one shape and dtype, and the copy is new.
            unsafe { to.copy_from_nonoverlapping(self.first_byte(), self.bytes.len()) };
        }
        Ok(copy)
    }
}
