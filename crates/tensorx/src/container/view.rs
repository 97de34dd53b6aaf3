//! Where a file says that a tensor lies in a storage.

use tensorx_dlpack::check_layout;

use crate::error::fail;
use crate::{DType, Result};

/// The strides and the offset count elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub dtype: DType,
    pub shape: Vec<i64>,
    pub strides: Vec<i64>,
    pub offset: i64,
}

impl View {
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The bytes of one element.
    pub fn item_size(&self) -> usize {
        self.dtype.item_size().unwrap_or(1)
    }

    /// The bytes of one real number in an element, which is the unit of its byte order.
    pub fn part_size(&self) -> usize {
        self.item_size() / if self.dtype.is_complex() { 2 } else { 1 }
    }

    /// Where the first element is, after checking that all lie within a storage of `len` bytes.
    pub fn first_byte(&self, len: u64) -> Result<usize> {
        let extent = match check_layout(self.dtype, &self.shape, Some(&self.strides), 0) {
            Ok(extent) => extent,
            Err(error) => fail!(Format, "its layout is not valid: {error}"),
        };
        if extent.numel == 0 {
            return Ok(0);
        }
        let start = i128::from(self.offset) * self.item_size() as i128;
        let end = start + i128::from(extent.high);
        if start < 0 || extent.low < 0 || end > i128::from(len) {
            fail!(
                Format,
                "the file is truncated or corrupt: shape {:?} with strides {:?} and offset {} does not lie within the {len} bytes of its data",
                self.shape,
                self.strides,
                self.offset
            );
        }
        Ok(start as usize)
    }
}
