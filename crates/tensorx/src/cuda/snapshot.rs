//! Copies device memory that libtorch cannot address, without leaving the device.

use smallvec::SmallVec;
use tensorx_dlpack::{DLDataTypeCode, FLAG_READ_ONLY};

use crate::composed::op;
use crate::memory::{Memory, Owner};
use crate::tensor::{Dims, Geometry};
use crate::{DType, Result, Tensor};

impl Tensor {
    /// A read-only tensor with this layout, on memory that `self` keeps alive.
    fn relabelled(&self, geometry: Geometry, is_snapshot: bool) -> Self {
        let owner = Owner::from_value(self.node().clone());
        let memory = Memory::new(owner, geometry.device, FLAG_READ_ONLY);
        Self::on_memory(
            geometry,
            Memory {
                is_snapshot,
                is_borrowed: true,
                ..memory
            },
        )
    }

    /// As [`snapshot`](Self::snapshot), by libtorch's kernels. They read each element as a row of
    /// aligned integers, with every dimension running forward, and then flip what ran backward.
    pub(crate) fn snapshot_on_device(&self) -> Result<Self> {
        self.hold_for_work(None)?;
        let source = self.geometry();
        let size = source.item_size();
        let unit = 1 << (source.data.addr() | size | 8).trailing_zeros();
        let row = (size / unit) as i64;
        let forward = |(extent, stride): (i64, i64)| (extent, stride.abs() * row);
        let (shape, strides): (SmallVec<[i64; 8]>, SmallVec<[i64; 8]>) =
            source.axes().map(forward).chain([(row, 1)]).unzip();
        let backward: SmallVec<[i64; 8]> = (0..)
            .zip(source.axes())
            .filter_map(|(dim, (_, stride))| (stride < 0).then_some(dim))
            .collect();
        let units = Geometry {
            data: source.data.with_addr(source.span().start),
            dims: Dims::new(&shape, Some(&strides)),
            numel: source.numel * row,
            dtype: DType::new(DLDataTypeCode::INT, 8 * unit as u8),
            device: source.device,
        };
        let units = self.relabelled(units, false);
        let copy = if backward.is_empty() {
            op!("aten::clone", &units, crate::MemoryFormat::Contiguous)
        } else {
            op!("aten::flip", &units, &backward[..])
        };
        let copy = Self::contiguous(&copy?)?;
        let dense = Geometry {
            data: copy.geometry().data,
            dims: Dims::new(source.shape(), None),
            ..source.clone()
        };
        Ok(copy.relabelled(dense, true))
    }
}

/// The steps are the same on any device, and on the CPU their values can be checked anywhere.
#[cfg(test)]
mod tests {
    use crate::{DType, RawTensor, Tensor};

    #[test]
    fn a_snapshot_holds_the_elements_that_the_strides_name() {
        let layouts: [(&[i64], &[i64], i64); 6] = [
            (&[6], &[-1], 5),
            (&[6], &[1], 0),
            (&[2, 3], &[-1, 2], 1),
            (&[2, 1, 3], &[-7, -99, -2], 11),
            (&[3, 2], &[0, -1], 1),
            (&[], &[], 3),
        ];
        for dtype in [DType::U8, DType::F16, DType::F32, DType::F64, DType::C128] {
            let size = usize::from(dtype.bits / 8);
            for (shape, strides, first) in layouts {
                for skew in [0, 1, 2, 4, 8] {
                    let mut bytes: Vec<u8> = (0..=255).collect();
                    let mut offsets = vec![first];
                    for (&extent, &stride) in shape.iter().zip(strides) {
                        let along =
                            |at: &i64| (0..extent).map(|i| at + i * stride).collect::<Vec<_>>();
                        offsets = offsets.iter().flat_map(along).collect();
                    }
                    let element = |at: &i64| bytes[skew + *at as usize * size..][..size].to_vec();
                    let expected: Vec<u8> = offsets.iter().flat_map(element).collect();

                    let data = bytes
                        .as_mut_ptr()
                        .wrapping_add(skew + first as usize * size);
                    let mut raw = RawTensor::new(data.cast(), shape, dtype);
                    raw.strides = Some(strides);
                    // SAFETY: every element lies in `bytes`, as the indexing above has shown.
                    let tensor = unsafe { Tensor::wrap(raw, bytes) }.unwrap();
                    let snapshot = tensor.snapshot_on_device().unwrap();

                    assert!(snapshot.is_read_only() && snapshot.geometry().obstacle().is_none());
                    let data = snapshot.data_ptr().unwrap().cast::<u8>();
                    // SAFETY: the snapshot is dense host memory with this many bytes.
                    let found = unsafe { std::slice::from_raw_parts(data, expected.len()) };
                    assert_eq!(found, expected, "{dtype} {shape:?} {strides:?} +{skew}");
                }
            }
        }
    }
}
