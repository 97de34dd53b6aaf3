//! Named tensors from any of the usual files. It needs no libtorch.

pub(crate) mod checkpoint;
mod numpy;
mod pickle;
mod saved;
mod shards;
mod torch;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::container::{Block, Kind, Region, Source, Zip, at};
use crate::error::{fail, quoted};
use crate::safetensors::index::is_index;
use crate::{Device, Result, Safetensors, Tensor};

type Named = Vec<(String, Tensor)>;

/// Tensors by name, in a fixed order: those of a file, or those of a [`Program`](crate::Program).
#[derive(Clone, Debug, Default)]
pub struct Weights {
    tensors: Named,
    places: HashMap<String, usize>,
}

impl Weights {
    /// Opens whatever [`Safetensors::open`] does, a file from `torch.save`, or NumPy's `.npy` or
    /// `.npz`. The contents tell which it is, and a pickle never runs code.
    ///
    /// A nested checkpoint gives its tensors, with their keys and positions joined by dots. A file
    /// that is one tensor gives it the empty name. The tensors are read-only and, where the format
    /// allows it, mapped, so the rule of [`Safetensors`] on truncation holds for them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let safetensors = || Self::of_safetensors(&Safetensors::open(path)?);
        let open = || {
            if path.is_dir() {
                return shards::model_in(path).map_or_else(safetensors, Self::open);
            }
            let read = Source::open(path).and_then(|source| match read(&source)? {
                None if is_index(path)? => shards::read_index(path),
                weights => Ok(weights),
            });
            read.map_err(|error| at(path, error))?
                .map_or_else(safetensors, Ok)
        };
        open().map_err(|error| error.within("weights_open"))
    }

    /// As [`open`](Self::open), from a file's contents, which are copied once.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let open = || {
            let source = Source::of_bytes(bytes)?;
            let safetensors = || Self::of_safetensors(&Safetensors::of_source(&source)?);
            read(&source)?.map_or_else(safetensors, Ok)
        };
        open().map_err(|error| error.within("weights_from_bytes"))
    }

    fn of_safetensors(file: &Safetensors) -> Result<Self> {
        let named = |name: &str| Ok((name.to_owned(), file.get(name)?));
        file.names()
            .map(named)
            .collect::<Result<_>>()
            .map(Self::new)
    }

    /// The names must differ.
    pub(crate) fn new(tensors: Named) -> Self {
        let names = tensors.iter().map(|(name, _)| name.clone());
        Self {
            places: names.zip(0..).collect(),
            tensors,
        }
    }

    /// Each name with its tensor.
    pub fn entries(&self) -> &[(String, Tensor)] {
        &self.tensors
    }

    /// The names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tensors.iter().map(|(name, _)| name.as_str())
    }

    /// The tensors, in the same order as [`names`](Self::names).
    pub fn tensors(&self) -> impl ExactSizeIterator<Item = &Tensor> {
        self.tensors.iter().map(|(_, tensor)| tensor)
    }

    /// The tensor with this name.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        let found = self.find(name).cloned();
        found.map_err(|error| error.within("weights_get"))
    }

    /// A writable, row-major copy on `device`, outside any graph.
    pub fn copy(&self, name: &str, device: Device) -> Result<Tensor> {
        let copy = || copy_of(self.find(name)?)?.to_device(device);
        copy().map_err(|error| error.within("weights_copy"))
    }

    fn find(&self, name: &str) -> Result<&Tensor> {
        match self.places.get(name) {
            Some(place) => Ok(&self.tensors[*place].1),
            None => fail!(
                InvalidArgument,
                "there is no tensor {} among the {}",
                quoted(name),
                self.tensors.len()
            ),
        }
    }
}

fn copy_of(tensor: &Tensor) -> Result<Tensor> {
    if tensor.dtype().item_size().is_some() {
        return tensor.detach()?.copy();
    }
    // Elements narrower than a byte come only from safetensors, where they are dense and fill bytes.
    let copy = Tensor::host_zeros(tensor.shape(), tensor.dtype())?;
    let bits = tensor.numel() as usize * usize::from(tensor.dtype().bits);
    let (from, to) = (
        tensor.data_ptr()?.cast::<u8>(),
        copy.data_ptr()?.cast::<u8>(),
    );
    // SAFETY: both are dense in host memory with one shape and dtype, and the copy is new.
    unsafe { to.copy_from_nonoverlapping(from, bits / 8) };
    Ok(copy)
}

/// Returns `None` for any other kind of file, which [`Safetensors`] then reads or refuses with a
/// reason.
fn read(source: &Source) -> Result<Option<Weights>> {
    let file = Block::map(source)?;
    let tensors = match source.kind()? {
        Kind::Zip => read_zip(Zip::open(Region::of_block(file))?)?,
        Kind::Pickle => torch::read_legacy(&file)?,
        Kind::Unknown if file.bytes().starts_with(numpy::MAGIC) => {
            vec![(String::new(), numpy::read_npy(&file)?)]
        }
        _ => return Ok(None),
    };
    Ok(Some(Weights::new(tensors)))
}

fn read_zip(mut zip: Zip<'_>) -> Result<Named> {
    let programs = ["archive_format", "serialized_exported_program.json"];
    if programs.iter().any(|name| zip.folder_of(name).is_some()) {
        fail!(
            Format,
            "it is a .pt2 archive; load it as a program, and take its state dict"
        );
    }
    if let Some(folder) = zip.folder_of("data.pkl") {
        return torch::read_zip(&mut zip, &folder);
    }
    let names = zip.names();
    if !names.is_empty() && !names.iter().any(|name| name.ends_with(".npy")) {
        fail!(
            Format,
            "it is a zip archive that neither torch.save nor NumPy wrote; unpack it first"
        );
    }
    numpy::read_npz(&mut zip)
}

/// Every tensor of [`Weights::open`] by name: read-only, or as writable copies on `device` if there
/// is one.
pub fn load_weights(
    path: impl AsRef<Path>,
    device: Option<Device>,
) -> Result<BTreeMap<String, Tensor>> {
    let load = || {
        let file = Weights::open(path)?;
        let tensor = |name| device.map_or_else(|| file.get(name), |to| file.copy(name, to));
        file.names()
            .map(|name| Ok((name.to_owned(), tensor(name)?)))
            .collect::<Result<_>>()
    };
    load().map_err(|error| error.within("load_weights"))
}
