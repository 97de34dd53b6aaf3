//! The models that Hugging Face's libraries saved with `torch.save`: a folder with one file, or with
//! shards and an index like that of safetensors.

use std::path::{Path, PathBuf};

use super::{Weights, read};
use crate::Result;
use crate::container::Source;
use crate::error::{fail, quoted};
use crate::safetensors::{folder, index};

const WHOLE: &str = "pytorch_model.bin";
const INDEX: &str = "pytorch_model.bin.index.json";

/// The folder's file or index, unless it holds a model in safetensors.
pub(super) fn model_in(folder: &Path) -> Option<PathBuf> {
    let mut present = [WHOLE, INDEX].into_iter().map(|name| folder.join(name));
    let path = present.find(|path| path.symlink_metadata().is_ok())?;
    folder::model_in(folder).is_err().then_some(path)
}

/// The tensors that an index lists. Absent if its shards are not files from `torch.save`.
pub(super) fn read_index(path: &Path) -> Result<Option<Weights>> {
    let mut tensors = Vec::new();
    for (shard, names) in index::shards(path)? {
        let subject = format!("shard {}", quoted(&shard.to_string_lossy()));
        let part = Source::open(&path.with_file_name(&shard)).and_then(|file| read(&file));
        let Some(part) = part.map_err(|error| error.about(&subject))? else {
            return Ok(None);
        };
        for name in names {
            let Ok(tensor) = part.find(&name) else {
                fail!(
                    Format,
                    "{subject} lacks the tensor {} that the index puts there",
                    quoted(&name)
                );
            };
            tensors.push((name, tensor.clone()));
        }
    }
    Ok(Some(Weights::new(tensors)))
}
