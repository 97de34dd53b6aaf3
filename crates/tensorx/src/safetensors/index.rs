//! The JSON file that says which shard holds each tensor.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::header::MAX_BYTES;
use super::{Safetensors, file};
use crate::Result;
use crate::container::{Kind, Source};
use crate::error::{fail, quoted, shortened};

pub(super) const MAX_SHARDS: usize = 10_000;
pub(super) const ENDING: &str = ".safetensors.index.json";

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// Whether `path` names an index. A whole model may have been saved under `.JSON`, but not `.json`.
pub(crate) fn is_index(path: &Path) -> Result<bool> {
    let ending = path.extension().unwrap_or_default();
    Ok(ending == "json"
        || (ending.eq_ignore_ascii_case("json")
            && Source::open(path)?.kind()? != Kind::Safetensors))
}

/// The text without the byte order mark that editors on Windows put before it.
fn unmarked(text: &[u8]) -> Result<&[u8]> {
    match text {
        [0xef, 0xbb, 0xbf, rest @ ..] => Ok(rest),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] => {
            fail!(Format, "the index is in UTF-16; save it as UTF-8")
        }
        _ => Ok(text),
    }
}

/// The names of each shard's tensors, by the shard's path from the index's folder.
pub(crate) fn shards(path: &Path) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let source = Source::open(path)?;
    if source.len > MAX_BYTES {
        fail!(
            Format,
            "the index has {} bytes, past the limit of {MAX_BYTES}",
            source.len
        );
    }
    let text = source.read(0, source.len as usize)?;
    let index: Index = match serde_json::from_slice(unmarked(&text)?) {
        Ok(index) => index,
        Err(error) => fail!(
            Format,
            "it is not a safetensors index: {}",
            shortened(&error.to_string())
        ),
    };
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (tensor, shard) in index.weight_map {
        shards.entry(inside(&shard)?).or_default().push(tensor);
        if shards.len() > MAX_SHARDS {
            fail!(
                Format,
                "it names more shards than the limit of {MAX_SHARDS}"
            );
        }
    }
    Ok(shards)
}

/// Judges the name alone. A shard may be a link to anywhere, as it is in the Hugging Face cache.
fn inside(shard: &str) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for component in Path::new(shard).components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::CurDir => {}
            _ => fail!(
                Format,
                "the shard name {} leads out of the index's folder",
                quoted(shard)
            ),
        }
    }
    if path.as_os_str().is_empty() {
        fail!(Format, "the shard name {} names no file", quoted(shard));
    }
    Ok(path)
}

/// Gives every tensor of the shards, as Hugging Face's loader does. The index settles which shard
/// counts for a name that is in several.
pub(super) fn open(path: &Path) -> Result<Safetensors> {
    let (mut model, mut unlisted) = (Safetensors::default(), Vec::new());
    for (shard, names) in shards(path)? {
        let subject = format!("shard {}", quoted(&shard.to_string_lossy()));
        let mut part =
            file::open(&path.with_file_name(&shard)).map_err(|error| error.about(&subject))?;
        for name in names {
            let Some(stored) = part.tensors.remove(&name) else {
                fail!(
                    Format,
                    "{subject} lacks the tensor {} that the index puts there",
                    quoted(&name)
                );
            };
            model.tensors.insert(name, stored);
        }
        unlisted.extend(part.tensors);
        model.metadata.extend(part.metadata);
    }
    unlisted.retain(|(name, _)| !model.tensors.contains_key(name));
    for (name, stored) in unlisted {
        if model.tensors.insert(name.clone(), stored).is_some() {
            fail!(
                Format,
                "the tensor {} is in several shards, and the index does not say which counts",
                quoted(&name)
            );
        }
    }
    Ok(model)
}

/// The index that Hugging Face's libraries read.
pub(super) fn to_json(weight_map: &BTreeMap<&str, &str>, total_size: usize) -> String {
    let index = serde_json::json!({
        "metadata": { "total_size": total_size },
        "weight_map": weight_map,
    });
    format!("{index:#}\n")
}
