//! Finds the one model in a folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::index;
use crate::Result;
use crate::container::io_error;
use crate::error::{fail, shortened};

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// The name of the model's file or index.
pub(crate) fn model_in(folder: &Path) -> Result<String> {
    let holds = |name| folder.join(name).symlink_metadata().is_ok();
    match (holds(WHOLE), holds(INDEX)) {
        (true, true) => fail!(
            InvalidArgument,
            "it holds both {WHOLE} and {INDEX}, and one may be stale; name the file"
        ),
        (true, false) => Ok(WHOLE.into()),
        (false, true) => Ok(INDEX.into()),
        (false, false) => only_model_in(folder),
    }
}

fn only_model_in(folder: &Path) -> Result<String> {
    let (mut models, mut indexed) = (BTreeSet::new(), BTreeSet::new());
    for entry in fs::read_dir(folder).map_err(io_error)? {
        let path = entry.map_err(io_error)?.path();
        // A hidden file is some tool's own, such as the `._NAME` that macOS puts beside a copy.
        let name = path.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|name| !name.starts_with('.') && !path.is_dir()) else {
            continue;
        };
        let lowered = name.to_ascii_lowercase();
        if lowered.ends_with(index::ENDING) {
            indexed.extend(index::shards(&path).unwrap_or_default().into_keys());
        } else if !lowered.ends_with(".safetensors") {
            continue;
        }
        models.insert(name.to_owned());
    }
    models.retain(|name| !indexed.contains(Path::new(name)));
    let (strays, mut models): (Vec<_>, Vec<_>) = models.into_iter().partition(|name| is_part(name));
    match (models.len(), strays.first()) {
        (1, None) => Ok(models.remove(0)),
        (1, Some(_)) if !indexed.is_empty() => Ok(models.remove(0)),
        (0, None) => fail!(
            Io,
            "it is a folder with neither {WHOLE} nor {INDEX}, and no other safetensors file"
        ),
        (0, Some(shard)) => fail!(
            Io,
            "it holds the shard {shard}, but no index that lists the others"
        ),
        _ => fail!(
            InvalidArgument,
            "it holds several models, so name one: {}",
            shortened(&[models, strays].concat().join(", "))
        ),
    }
}

/// Whether a name says that the file is one of several shards, as `x-00001-of-00002.safetensors` does.
fn is_part(name: &str) -> bool {
    name.rsplit_once("-of-").is_some_and(|(before, after)| {
        let count = after.split(|c: char| !c.is_ascii_digit()).next();
        before.ends_with(|c: char| c.is_ascii_digit())
            && count.is_some_and(|count| count.parse().is_ok_and(|count: u64| count > 1))
    })
}
