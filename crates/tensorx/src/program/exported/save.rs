//! Writes an archive back as it was read, with the present values of its tensors.

use std::io::{self, Write};
use std::path::Path;
use std::slice;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::archive::{Content, Files, holds_several};
use crate::container::{Region, Source, Zip, io_error};
use crate::error::fail;
use crate::safetensors::replace;
use crate::{Device, ErrorKind, Result, Tensor, TensorError};

/// Where PyTorch puts each file's data, so that it can be mapped.
const ALIGNMENT: u16 = 64;

pub(super) fn save(path: &Path, files: &Files, storages: &[Tensor]) -> Result<()> {
    replace(path, |out| {
        let mut out = Patient { out, error: None };
        write_archive(&mut out, files, storages)?;
        out.error.map_or(Ok(()), |error| Err(io_error(error)))
    })
}

/// A save writes one model, so saving it back in place would lose the others.
pub(super) fn refuse_to_replace_several(path: &Path) -> Result<()> {
    if let Ok(file) = Source::open(path)
        && Zip::open(Region::of_file(&file)).is_ok_and(|zip| holds_several(&zip))
    {
        fail!(
            InvalidArgument,
            "it holds other models too, which this would erase; save to another path"
        );
    }
    Ok(())
}

/// A writer that stores its first error and ignores all later writes. If the zip crate saw a second
/// error, it would print it to stderr.
struct Patient<'a> {
    out: &'a mut dyn Write,
    error: Option<io::Error>,
}

impl Write for Patient<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_none() {
            self.error = self.out.write_all(bytes).err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// No less than the bytes that it takes.
fn size(content: &Content, storages: &[Tensor]) -> u64 {
    match content {
        Content::Bytes(bytes) => bytes.len() as u64,
        Content::Storage(place) => storages[*place].numel() as u64,
        Content::Archive(files) => {
            let with_headers =
                |file: &(String, _)| 512 + 2 * file.0.len() as u64 + size(&file.1, storages);
            files.iter().map(with_headers).sum()
        }
    }
}

fn write_archive(out: &mut dyn Write, files: &Files, storages: &[Tensor]) -> Result<()> {
    let refused = |error| TensorError::new(ErrorKind::Format, error);
    let mut zip = ZipWriter::new_stream(out);
    for (name, content) in files {
        let options = SimpleFileOptions::DEFAULT
            .compression_method(CompressionMethod::Stored)
            .with_alignment(ALIGNMENT)
            .large_file(size(content, storages) >= u64::from(u32::MAX));
        zip.start_file(name, options).map_err(refused)?;
        match content {
            Content::Bytes(bytes) => zip.write_all(bytes).map_err(io_error)?,
            Content::Archive(inner) => write_archive(&mut zip, inner, storages)?,
            Content::Storage(place) if storages[*place].numel() == 0 => {}
            Content::Storage(place) => {
                let here = storages[*place].to_device(Device::CPU)?;
                let (data, len) = (here.data_ptr()?.cast(), here.numel() as usize);
                // SAFETY: a storage is dense bytes, here on the CPU, which outlive the write.
                let bytes = unsafe { slice::from_raw_parts(data, len) };
                zip.write_all(bytes).map_err(io_error)?;
            }
        }
    }
    zip.finish().map(drop).map_err(refused)
}
