//! A run of bytes, wherever they are.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use super::source::{Source, io_error, zeroed};
use super::{Block, corrupt};
use crate::call::Site;
use crate::{DType, Result, Tensor};

/// A file may unpack to this many times its size, or to `LEAST_ALLOWANCE` bytes if that is more.
const MOST_EXPANSION: u64 = 100;
const LEAST_ALLOWANCE: u64 = 256 << 20;

#[derive(Clone)]
enum Origin<'a> {
    File(&'a File),
    Bytes(&'a [u8]),
    Block(Block),
}

#[derive(Clone)]
pub(crate) struct Region<'a> {
    origin: Origin<'a>,
    start: u64,
    len: u64,
    /// The CRC-32 that a copy of the whole region is checked against.
    checksum: Option<u32>,
    /// The most bytes that an archive in this region may unpack to. A nested archive inherits the
    /// outermost file's limit.
    pub(super) allowance: u64,
}

impl<'a> Region<'a> {
    fn whole(origin: Origin<'a>, len: u64) -> Self {
        Self {
            origin,
            start: 0,
            len,
            checksum: None,
            allowance: len.saturating_mul(MOST_EXPANSION).max(LEAST_ALLOWANCE),
        }
    }

    pub fn of_file(source: &'a Source) -> Self {
        Self::whole(Origin::File(&source.file), source.len)
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self::whole(Origin::Bytes(bytes), bytes.len() as u64)
    }

    pub fn of_block(block: Block) -> Self {
        let len = block.bytes().len() as u64;
        Self::whole(Origin::Block(block), len)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn part(&self, start: u64, len: u64, checksum: Option<u32>) -> Result<Self> {
        if start.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(corrupt("a part of it lies past its end"));
        }
        Ok(Self {
            start: self.start + start,
            len,
            checksum,
            ..self.clone()
        })
    }

    /// Fills `buffer` from `offset` on. The region must have that many bytes.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = self.start + offset;
        let bytes = match &self.origin {
            Origin::File(file) => return file.read_exact_at(buffer, start),
            Origin::Bytes(bytes) => bytes,
            Origin::Block(block) => block.bytes(),
        };
        buffer.copy_from_slice(&bytes[start as usize..][..buffer.len()]);
        Ok(())
    }

    /// Copies all the bytes into `buffer`, which has their length, and checks them.
    pub fn read_into(&self, buffer: &mut [u8]) -> Result<()> {
        // Pieces of this size are still in the cache when they are summed.
        const PIECE: usize = 256 << 10;
        let mut sum = crc32fast::Hasher::new();
        for (index, piece) in buffer.chunks_mut(PIECE).enumerate() {
            self.read_at((index * PIECE) as u64, piece)
                .map_err(failure_to_read)?;
            sum.update(piece);
        }
        if self.checksum.is_some_and(|wanted| wanted != sum.finalize()) {
            return Err(corrupt("a checksum does not match"));
        }
        Ok(())
    }

    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.len as usize)?;
        self.read_into(&mut bytes).map(|()| bytes)
    }

    /// A checked copy, as a tensor of bytes that libtorch has allocated on the CPU.
    pub fn to_tensor(&self) -> Result<Tensor> {
        static EMPTY: Site = Site::new("", "aten::empty.memory_format");
        let tensor: Tensor = EMPTY.call([[self.len as i64][..].into(), DType::U8.into()])?;
        if self.len != 0 {
            let (data, len) = (tensor.data_ptr()?.cast::<u8>(), self.len as usize);
            fault_in(data, len);
            // SAFETY: the tensor has this many bytes, and nothing else refers to them yet. They are
            // only written here.
            self.read_into(unsafe { std::slice::from_raw_parts_mut(data, len) })?;
        }
        Ok(tensor)
    }

    /// The bytes as a block. If they are in one already, they are shared and their checksum is not
    /// verified. Otherwise they are copied.
    pub fn to_block(&self) -> Result<Block> {
        let (start, len) = (self.start as usize, self.len as usize);
        match &self.origin {
            Origin::Block(block) => Ok(block.part(start..start + len)),
            _ => Block::filled(len, |bytes| self.read_into(bytes)),
        }
    }

    pub(super) fn reader(&self) -> Reader<'a> {
        Reader {
            region: self.clone(),
            position: 0,
        }
    }
}

/// Asks the system for the whole pages of a new block in one call, where writing to them would take
/// a fault for each. That is most of the time of loading a model. It is only advice, and may fail.
fn fault_in(data: *mut u8, len: usize) {
    // A multiple of every page size.
    const STEP: usize = 64 << 10;
    let skipped = data.align_offset(STEP);
    let whole = len.saturating_sub(skipped) / STEP * STEP;
    if whole != 0 {
        // SAFETY: these pages lie within the block, and the advice changes none of their bytes.
        unsafe { libc::madvise(data.add(skipped).cast(), whole, libc::MADV_POPULATE_WRITE) };
    }
}

/// An error with no number from the system is the zip reader's, and so is about the file's contents.
pub(crate) fn failure_to_read(error: io::Error) -> crate::TensorError {
    match error.raw_os_error() {
        Some(_) => io_error(error),
        None => corrupt(error),
    }
}

pub(super) struct Reader<'a> {
    region: Region<'a>,
    position: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.region.len.saturating_sub(self.position);
        let count = left.min(buffer.len() as u64);
        if count != 0 {
            self.region
                .read_at(self.position, &mut buffer[..count as usize])?;
        }
        self.position += count;
        Ok(count as usize)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.region.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
