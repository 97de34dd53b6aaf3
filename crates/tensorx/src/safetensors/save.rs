//! Writes tensors to one file, or to shards and their index.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::{fs, slice};

use safetensors::tensor::TensorInfo;
use serde::Serialize;
use tensorx_dlpack::FLAG_IS_SUBBYTE_TYPE_PADDED;

use super::dtype;
use super::header::{MAX_BYTES, METADATA_KEY, PREFIX_BYTES};
use super::index::{self, ENDING as INDEX_ENDING, MAX_SHARDS};
use super::replace::replace;
use crate::container::{at, io_error, zeroed};
use crate::error::{fail, quoted};
use crate::{DType, ErrorKind, Result, Tensor, TensorError};

/// Saves named tensors of any layout and device, and text about them.
///
/// It is atomic: after a failure or a kill, `path` is the old file, whole. Tensors that were loaded
/// from the old file keep their values, and may be among those saved.
pub fn save_safetensors(
    path: impl AsRef<Path>,
    tensors: &[(impl AsRef<str>, impl Borrow<Tensor>)],
    metadata: &[(&str, &str)],
) -> Result<()> {
    let path = path.as_ref();
    let save = || {
        if path.extension().is_some_and(|ending| ending == "json") {
            fail!(
                InvalidArgument,
                "a .json file is read as an index; give a shard size, or another name"
            );
        }
        write_file(path, &entries(tensors)?, &metadata_map(metadata)?)
    };
    save().map_err(|error| at(path, error).within("save_safetensors"))
}

/// As [`save_safetensors`], to shards beside an index whose name ends in `.safetensors.index.json`.
/// Tensors fill the shards in order, up to `max_shard_bytes` each; a larger one gets its own.
///
/// No existing shard is overwritten, so it is atomic too: the new ones take free names, the index
/// is replaced, and only then are the old index's shards removed. So is a whole file of the same
/// stem, such as `model.safetensors`, which other loaders would prefer.
pub fn save_safetensors_sharded(
    index_path: impl AsRef<Path>,
    tensors: &[(impl AsRef<str>, impl Borrow<Tensor>)],
    metadata: &[(&str, &str)],
    max_shard_bytes: u64,
) -> Result<()> {
    let path = index_path.as_ref();
    let save = || {
        let entries = entries(tensors)?;
        let shards = split(&entries, max_shard_bytes)?;
        write_shards(path, &shards, &metadata_map(metadata)?)
    };
    save().map_err(|error| at(path, error).within("save_safetensors_sharded"))
}

/// A tensor as the file will have it.
struct Entry<'a> {
    name: &'a str,
    tensor: &'a Tensor,
    dtype: safetensors::Dtype,
    shape: Vec<usize>,
    bytes: usize,
}

impl<'a> Entry<'a> {
    fn new(name: &'a str, tensor: &'a Tensor) -> Result<Self> {
        let mut shape: Vec<usize> = tensor.shape().iter().map(|&n| n as usize).collect();
        let mut element = tensor.dtype();
        // PyTorch counts 4-bit floats in pairs, and the format counts them singly.
        let pair = DType {
            lanes: 2,
            ..dtype::F4
        };
        if let Some(last) = shape.last_mut().filter(|_| element == pair) {
            (*last, element) = (*last * 2, dtype::F4);
        }
        let dtype = dtype::for_file(element)?;
        let width = u128::from(element.bits) * u128::from(tensor.dtype().lanes);
        let bits = tensor.numel() as u128 * width;
        let is_padded = tensor.node().flags() & FLAG_IS_SUBBYTE_TYPE_PADDED != 0;
        if element.bits < 8 && (is_padded || !bits.is_multiple_of(8)) {
            fail!(
                Unsupported,
                "its {element} elements must be packed, and fill whole bytes"
            );
        }
        let Ok(bytes) = isize::try_from(bits / 8) else {
            fail!(InvalidArgument, "it is too large for a file");
        };
        Ok(Self {
            name,
            tensor,
            dtype,
            shape,
            bytes: bytes.cast_unsigned(),
        })
    }

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let tensor = self.tensor;
        if self.bytes == 0 {
            return Ok(());
        }
        let is_dense_here = tensor.is_contiguous() && tensor.device().is_host_accessible();
        if let Some(data) = tensor.data_ptr().ok().filter(|_| is_dense_here) {
            // SAFETY: a dense tensor in host memory has these bytes, and outlives the write.
            let bytes = unsafe { slice::from_raw_parts(data.cast(), self.bytes) };
            return out.write_all(bytes).map_err(io_error);
        }
        let mut bytes = zeroed(self.bytes)?;
        // SAFETY: the vector's own bytes, which the copy leaves initialized.
        let room = unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) };
        tensor
            .copy_to_bytes(tensor.dtype(), room)
            .map_err(|error| about(self.name, error))?;
        out.write_all(&bytes).map_err(io_error)
    }
}

fn about(name: &str, error: TensorError) -> TensorError {
    error.about(format_args!("tensor {}", quoted(name)))
}

fn entries(tensors: &[(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<Vec<Entry<'_>>> {
    let (mut names, mut entries, mut total) = (HashSet::new(), Vec::new(), 0usize);
    for (name, tensor) in tensors {
        let name = name.as_ref();
        if name == METADATA_KEY {
            fail!(InvalidArgument, "the format reserves the name {name}");
        }
        if !names.insert(name) {
            fail!(InvalidArgument, "two tensors are named {}", quoted(name));
        }
        let entry = Entry::new(name, tensor.borrow()).map_err(|error| about(name, error))?;
        let Some(sum) = total.checked_add(entry.bytes) else {
            fail!(InvalidArgument, "the tensors are too large for a file");
        };
        total = sum;
        entries.push(entry);
    }
    Ok(entries)
}

type Metadata<'a> = BTreeMap<&'a str, &'a str>;

fn metadata_map<'a>(pairs: &[(&'a str, &'a str)]) -> Result<Metadata<'a>> {
    let mut map = Metadata::new();
    for &(key, value) in pairs {
        if map.insert(key, value).is_some() {
            fail!(InvalidArgument, "the metadata has {} twice", quoted(key));
        }
    }
    Ok(map)
}

/// The crate's writer cannot report a tensor that fails to copy, and does not sync.
fn write_file(path: &Path, entries: &[Entry<'_>], metadata: &Metadata<'_>) -> Result<()> {
    // Widest first, so that every tensor is aligned.
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|entry| (Reverse(entry.dtype), entry.name));
    let header = header(&entries, metadata)?;
    replace(path, |out| {
        out.write_all(&(header.len() as u64).to_le_bytes())
            .and_then(|()| out.write_all(&header))
            .map_err(io_error)?;
        entries.iter().try_for_each(|entry| entry.write(out))
    })
}

/// Sorted throughout, so that the same tensors always give the same file.
fn header(entries: &[&Entry<'_>], metadata: &Metadata<'_>) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Item<'a> {
        Metadata(&'a Metadata<'a>),
        Tensor(TensorInfo),
    }
    let mut end = 0;
    let tensors = entries.iter().map(|entry| {
        end += entry.bytes;
        let info = TensorInfo {
            dtype: entry.dtype,
            shape: entry.shape.clone(),
            data_offsets: (end - entry.bytes, end),
        };
        (entry.name, Item::Tensor(info))
    });
    let first = (!metadata.is_empty()).then_some((METADATA_KEY, Item::Metadata(metadata)));
    let mut json = Vec::new();
    serde::Serializer::collect_map(
        &mut serde_json::Serializer::new(&mut json),
        first.into_iter().chain(tensors),
    )
    .map_err(|error| TensorError::new(ErrorKind::Internal, error))?;
    json.resize(json.len().next_multiple_of(PREFIX_BYTES as usize), b' ');
    check_length("header", json.len())?;
    Ok(json)
}

fn check_length(what: &str, len: usize) -> Result<()> {
    if len as u64 > MAX_BYTES {
        fail!(
            InvalidArgument,
            "the {what} would have {len} bytes, past the limit of {MAX_BYTES}"
        );
    }
    Ok(())
}

fn split<'a, 'b>(mut entries: &'a [Entry<'b>], max_bytes: u64) -> Result<Vec<&'a [Entry<'b>]>> {
    if max_bytes == 0 {
        fail!(InvalidArgument, "max_shard_bytes must be above 0");
    }
    let mut shards = Vec::new();
    while !entries.is_empty() {
        let mut size = 0;
        let fitting = entries.iter().take_while(|entry| {
            size += entry.bytes as u64;
            size <= max_bytes
        });
        let (shard, rest) = entries.split_at(fitting.count().max(1));
        shards.push(shard);
        entries = rest;
    }
    if shards.len() > MAX_SHARDS {
        fail!(
            InvalidArgument,
            "it would take {} shards, past the limit of {MAX_SHARDS}; raise max_shard_bytes",
            shards.len()
        );
    }
    Ok(shards)
}

/// Hugging Face's names for `count` shards, with a number added if any of those is taken.
fn free_names(index_path: &Path, stem: &str, count: usize) -> Vec<String> {
    let is_free = |name: &String| index_path.with_file_name(name).symlink_metadata().is_err();
    let names = |mark: String| -> Vec<_> {
        (1..=count)
            .map(|shard| format!("{stem}-{shard:05}-of-{count:05}{mark}.safetensors"))
            .collect()
    };
    std::iter::once(String::new())
        .chain((1u64..).map(|round| format!(".{round}")))
        .map(names)
        .find(|names| names.iter().all(is_free))
        .unwrap_or_default()
}

fn write_shards(path: &Path, shards: &[&[Entry<'_>]], metadata: &Metadata<'_>) -> Result<()> {
    let file_name = path.file_name().and_then(|name| name.to_str());
    let Some(stem) = file_name.and_then(|name| name.strip_suffix(INDEX_ENDING)) else {
        fail!(
            InvalidArgument,
            "the index's name must be UTF-8 and end in {INDEX_ENDING}"
        );
    };
    let names = free_names(path, stem, shards.len());
    let (mut weight_map, mut total) = (BTreeMap::new(), 0);
    for (name, shard) in names.iter().zip(shards) {
        weight_map.extend(shard.iter().map(|entry| (entry.name, name.as_str())));
        total += shard.iter().map(|entry| entry.bytes).sum::<usize>();
    }
    let json = index::to_json(&weight_map, total);
    check_length("index", json.len())?;
    let old_shards = index::shards(path).unwrap_or_default();

    let written = names
        .iter()
        .zip(shards)
        .try_for_each(|(name, shard)| write_file(&path.with_file_name(name), shard, metadata))
        .and_then(|()| replace(path, |out| out.write_all(json.as_bytes()).map_err(io_error)));
    // An index may also name files that are not its own, such as a base model's.
    let is_stale = |shard: &&str| {
        let rest = shard.strip_prefix(stem).unwrap_or_default();
        rest.get(6..10) == Some("-of-") && !names.iter().any(|name| name == shard)
    };
    let unused: Vec<&str> = match written {
        Ok(()) => old_shards
            .keys()
            .filter_map(|shard| shard.to_str())
            .filter(is_stale)
            .collect(),
        Err(_) => names.iter().map(String::as_str).collect(),
    };
    for name in unused {
        let _ = fs::remove_file(path.with_file_name(name));
    }
    written.and_then(|()| remove_whole(&path.with_file_name(format!("{stem}.safetensors"))))
}

fn remove_whole(stale: &Path) -> Result<()> {
    match fs::remove_file(stale) {
        Err(error) if stale.is_file() => fail!(
            Io,
            "the shards are saved, but the older {}, which loaders prefer, cannot be removed: {error}",
            stale.display()
        ),
        _ => Ok(()),
    }
}
