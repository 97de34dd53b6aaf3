//! Tensors in the safetensors format: one file, or shards and their index. It needs no libtorch.

mod dtype;
mod file;
pub(crate) mod folder;
mod header;
pub(crate) mod index;
mod replace;
mod save;

use std::collections::BTreeMap;
use std::path::Path;

use file::Stored;
pub(crate) use replace::replace;
pub use save::{save_safetensors, save_safetensors_sharded};

use crate::container::{Source, at};
use crate::error::{fail, quoted};
use crate::{Device, Result, Tensor};

/// An open safetensors file or sharded model.
///
/// The files are mapped, so opening reads only their headers. No other program may truncate or
/// rewrite one in place while it or any of its tensors is in use: a read past the new end kills
/// the process with `SIGBUS`. Deleting it, or replacing it as [`save_safetensors`] does, is safe.
///
/// A header or index may have 100,000,000 bytes, and a model 10,000 shards.
#[derive(Clone, Debug, Default)]
pub struct Safetensors {
    tensors: BTreeMap<String, Stored>,
    metadata: BTreeMap<String, String>,
}

impl Safetensors {
    /// Opens a safetensors file; an index, whose name ends in `.json`; or a folder that holds
    /// `model.safetensors`, `model.safetensors.index.json`, or else only one model of any name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let opened = if path.is_dir() {
            folder::model_in(path).and_then(|name| {
                Self::open_file(&path.join(&name)).map_err(|error| error.about(name))
            })
        } else {
            Self::open_file(path)
        };
        opened.map_err(|error| at(path, error).within("safetensors_open"))
    }

    fn open_file(path: &Path) -> Result<Self> {
        if index::is_index(path)? {
            index::open(path)
        } else {
            file::open(path)
        }
    }

    pub(crate) fn of_source(source: &Source) -> Result<Self> {
        file::read(source)
    }

    /// The tensors' names, sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// The file's metadata, or that of all the shards.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// A read-only tensor on the mapped file. It keeps the mapping alive.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        self.find(name)
            .and_then(Stored::view)
            .map_err(|error| error.within("safetensors_get"))
    }

    /// A writable copy on `device`, which does not depend on the file.
    pub fn copy(&self, name: &str, device: Device) -> Result<Tensor> {
        self.find(name)
            .and_then(|stored| stored.copy()?.to_device(device))
            .map_err(|error| error.within("safetensors_copy"))
    }

    fn find(&self, name: &str) -> Result<&Stored> {
        match self.tensors.get(name) {
            Some(stored) => Ok(stored),
            None => fail!(
                InvalidArgument,
                "there is no tensor {} among the {} in the file",
                quoted(name),
                self.tensors.len()
            ),
        }
    }
}

/// Every tensor of [`Safetensors::open`] by name: read-only and mapped, or as writable copies on
/// `device` if there is one.
pub fn load_safetensors(
    path: impl AsRef<Path>,
    device: Option<Device>,
) -> Result<BTreeMap<String, Tensor>> {
    let load = || {
        let file = Safetensors::open(path)?;
        let tensor = |name| device.map_or_else(|| file.get(name), |to| file.copy(name, to));
        file.names()
            .map(|name| Ok((name.to_owned(), tensor(name)?)))
            .collect::<Result<_>>()
    };
    load().map_err(|error| error.within("load_safetensors"))
}
