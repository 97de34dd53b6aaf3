//! Packs tensors side by side in host memory, so that few collectives carry them all.

use crate::error::fail;
use crate::{DType, Result, Tensor, usage};

/// The most bytes in one collective, since MPI counts them in an `int`.
const LONGEST: usize = 1 << 30;

/// A tensor on its way through a bucket, as row-major elements of `dtype`.
pub(super) struct Cargo<'a> {
    pub index: usize,
    pub param: &'a Tensor,
    pub dtype: DType,
    bytes: usize,
}

impl<'a> Cargo<'a> {
    pub fn new(index: usize, param: &'a Tensor, dtype: DType) -> Self {
        let bytes = (param.numel() as usize).saturating_mul(dtype.item_size().unwrap_or(0));
        Self {
            index,
            param,
            dtype,
            bytes,
        }
    }
}

/// Host memory for several tensors side by side, which any one of them fits in.
pub(super) struct Bucket {
    words: Vec<f64>,
    limit: usize,
    /// The first failure to load or unload it.
    pub outcome: Result<()>,
}

impl Bucket {
    pub fn new(cargo: &[Cargo<'_>], limit: usize) -> Result<Self> {
        let sizes = cargo.iter().map(|each| each.bytes);
        let total = sizes.clone().fold(0, usize::saturating_add);
        let bytes = sizes.fold(total.min(limit), usize::max);
        let mut words = Vec::new();
        if !usage::reserve(&mut words, bytes.div_ceil(8)) {
            fail!(OutOfMemory, "cannot allocate a bucket of {bytes} bytes");
        }
        words.resize(bytes.div_ceil(8), 0.0);
        Ok(Self {
            words,
            limit,
            outcome: Ok(()),
        })
    }

    /// Takes `cargo` through `exchange`, as much at a time as the limit allows. After a failure to
    /// load or unload, it still makes every exchange, so that no other rank is left waiting.
    pub fn carry(
        &mut self,
        mut cargo: &[Cargo<'_>],
        load: impl Fn(&Cargo<'_>, &mut [u8]) -> Result<()>,
        mut exchange: impl FnMut(&mut [u8]) -> Result<()>,
        unload: impl Fn(&Cargo<'_>, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the same initialized memory, and any bytes are a valid `f64`.
        let (_, memory, _) = unsafe { self.words.align_to_mut::<u8>() };
        while let Some(first) = cargo.first() {
            let (mut count, mut bytes) = (1, first.bytes);
            while let Some(next) = cargo
                .get(count)
                .filter(|next| bytes + next.bytes <= self.limit)
            {
                (count, bytes) = (count + 1, bytes + next.bytes);
            }
            let now;
            (now, cargo) = cargo.split_at(count);
            let mut for_each =
                |memory: &mut [u8], work: &dyn Fn(&Cargo<'_>, &mut [u8]) -> Result<()>| {
                    let mut start = 0;
                    for each in now {
                        if self.outcome.is_ok() {
                            let outcome = work(each, &mut memory[start..start + each.bytes]);
                            self.outcome = outcome
                                .map_err(|e| e.about(format_args!("parameter {}", each.index)));
                        }
                        start += each.bytes;
                    }
                };
            for_each(memory, &load);
            memory[..bytes]
                .chunks_mut(LONGEST)
                .try_for_each(&mut exchange)?;
            for_each(memory, &unload);
        }
        Ok(())
    }
}
