//! The files of one exported model, in each layout that `torch.export.save` has had.
//!
//! | PyTorch | Graph | Weights |
//! |---|---|---|
//! | 2.7 | `serialized_exported_program.json` | `serialized_state_dict.pt`, from `torch.save` |
//! | 2.8 | `models/NAME.json` | `data/weights/NAME.pt`, from `torch.save` |
//! | 2.9 on | the same | a file for each storage, listed in `data/weights/NAME_weights_config.json` |
//!
//! Constants are stored as weights are. Each storage is read straight into the memory that the
//! program then uses, so nothing depends on the file afterwards.

use std::collections::{BTreeSet, HashMap};

use super::schema::{Document, Payloads};
use crate::call::Site;
use crate::container::{Region, View, Zip, corrupt};
use crate::error::{fail, quoted};
use crate::program::tree::listed;
use crate::weights::checkpoint::Checkpoint;
use crate::{Device, Result, Tensor, TensorError};

const OLD_GRAPH: &str = "serialized_exported_program.json";
/// The name under which `torch.export.load` looks for a model.
const USUAL_NAME: &str = "model";

/// A file as `save` will write it.
#[derive(Debug)]
pub(super) enum Content {
    Bytes(Vec<u8>),
    /// The present bytes of the storage at this place.
    Storage(usize),
    Archive(Files),
}

pub(super) type Files = Vec<(String, Content)>;

enum Storage<'a> {
    Unread(Region<'a>),
    /// Its bytes, as one tensor.
    Read(Tensor),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Weights,
    Constants,
}

/// Where a tensor's elements are stored. Tensors for which this is equal are tied, and are loaded
/// as one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Stored {
    storage: usize,
    view: View,
    /// A buffer on a parameter's memory is not tied to it, since no gradient flows through it.
    is_parameter: bool,
}

#[derive(Default)]
pub(super) struct Archive<'a> {
    files: Files,
    storages: Vec<Storage<'a>>,
    views: HashMap<(Group, String), Stored>,
    /// The names in the state dict, each with whether it is a parameter's.
    pub state_dict: Vec<(String, bool)>,
    /// Whether those are in PyTorch's order.
    pub is_in_order: bool,
    made: HashMap<Stored, Tensor>,
}

/// The names of the exported models in an archive.
pub(in crate::program) fn models(zip: &Zip<'_>) -> BTreeSet<String> {
    if zip.folder_of(OLD_GRAPH).is_some() {
        return [USUAL_NAME.to_owned()].into();
    }
    let Some(root) = zip.folder_of("archive_format") else {
        return BTreeSet::new();
    };
    let names = zip.names().iter().filter_map(|name| {
        let name = name.strip_prefix(&root)?.strip_prefix("models/")?;
        name.strip_suffix(".json")
    });
    names.map(String::from).collect()
}

/// Whether the archive has more than the one model that a save would write.
pub(super) fn holds_several(zip: &Zip<'_>) -> bool {
    let is_compiled = |name: &String| name.contains("data/aotinductor/");
    models(zip).len() + usize::from(zip.names().iter().any(is_compiled)) > 1
}

fn refuse_big_endian(zip: &mut Zip<'_>, folder: &str) -> Result<()> {
    if zip.is_big_endian(folder)? {
        fail!(
            Unsupported,
            "a big-endian machine wrote it; export it on a little-endian one"
        );
    }
    Ok(())
}

impl<'a> Archive<'a> {
    /// `model` is by default the only one, or the one named `model`.
    pub fn open(zip: &mut Zip<'a>, model: Option<&str>) -> Result<(Self, Document)> {
        let models = models(zip);
        let only = models.first().filter(|_| models.len() == 1);
        let name = model.or(only.map(String::as_str)).unwrap_or(USUAL_NAME);
        if !models.contains(name) {
            fail!(
                InvalidArgument,
                "it has no model {}; name one of {}",
                quoted(name),
                listed(models.iter().map(|name| quoted(name)))
            );
        }
        let mut archive = Self::default();
        let document = match zip.folder_of(OLD_GRAPH) {
            Some(root) => archive.read_old(zip, &root)?,
            None => archive.read(zip, name)?,
        };
        Ok((archive, document))
    }

    fn read_old(&mut self, zip: &mut Zip<'a>, root: &str) -> Result<Document> {
        let json = zip.get(&format!("{root}{OLD_GRAPH}"))?.to_vec()?;
        let document = Document::parse(&json)?;
        self.files.push((OLD_GRAPH.into(), Content::Bytes(json)));
        for file in zip.names().to_vec() {
            let content = match file.strip_prefix(root) {
                None | Some(OLD_GRAPH) => continue,
                Some("serialized_state_dict.pt") => {
                    self.pickled(zip.get(&file)?, Group::Weights)?
                }
                Some("serialized_constants.pt") => {
                    self.pickled(zip.get(&file)?, Group::Constants)?
                }
                Some(_) => Content::Bytes(zip.get(&file)?.to_vec()?),
            };
            self.files.push((file[root.len()..].to_owned(), content));
        }
        Ok(document)
    }

    /// Other models are left out, and so is compiled code, which holds the weights as they were.
    fn read(&mut self, zip: &mut Zip<'a>, name: &str) -> Result<Document> {
        let root = zip.folder_of("archive_format").unwrap_or_default();
        let version = zip.get(&format!("{root}archive_version"))?.to_vec()?;
        if version.trim_ascii() != b"0" {
            fail!(
                Unsupported,
                "its archive version is {}, and this tensorx reads only 0; update tensorx",
                quoted(&String::from_utf8_lossy(&version))
            );
        }
        refuse_big_endian(zip, &root)?;
        let json = zip.get(&format!("{root}models/{name}.json"))?.to_vec()?;
        let document = Document::parse(&json)?;
        let mut files = vec![(format!("models/{USUAL_NAME}.json"), Content::Bytes(json))];
        for (group, word) in [(Group::Weights, "weights"), (Group::Constants, "constants")] {
            let folder = format!("data/{word}/");
            let pickle = format!("{root}{folder}{name}.pt");
            if zip.has(&pickle) {
                let content = self.pickled(zip.get(&pickle)?, group)?;
                files.push((format!("{folder}{USUAL_NAME}.pt"), content));
                continue;
            }
            let list = zip.get(&format!("{root}{folder}{name}_{word}_config.json"))?;
            let list = list.to_vec()?;
            let storages = self.listed(zip, &format!("{root}{folder}"), &list, group)?;
            files.extend(
                storages
                    .into_iter()
                    .map(|(file, it)| (folder.clone() + &file, it)),
            );
            let file = format!("{folder}{USUAL_NAME}_{word}_config.json");
            files.push((file, Content::Bytes(list)));
        }
        let samples = |name| format!("data/sample_inputs/{name}.pt");
        for file in zip.names().to_vec() {
            let kept = match file.strip_prefix(&root) {
                Some(inner) if inner == samples(name) => samples(USUAL_NAME),
                Some(inner) if !inner.starts_with("data/") && !inner.starts_with("models/") => {
                    inner.to_owned()
                }
                _ => continue,
            };
            files.push((kept, Content::Bytes(zip.get(&file)?.to_vec()?)));
        }
        let in_folder = |(file, content)| (format!("{USUAL_NAME}/{file}"), content);
        self.files = files.into_iter().map(in_folder).collect();
        Ok(document)
    }

    fn add_storage(&mut self, region: Region<'a>) -> usize {
        self.storages.push(Storage::Unread(region));
        self.storages.len() - 1
    }

    fn note(&mut self, group: Group, name: String, is_parameter: bool, place: usize, view: View) {
        if group == Group::Weights {
            self.state_dict.push((name.clone(), is_parameter));
        }
        let stored = Stored {
            storage: place,
            view,
            is_parameter,
        };
        self.views.insert((group, name), stored);
    }

    /// Notes the tensors of a JSON list, and gives the files of their storages.
    fn listed(
        &mut self,
        zip: &mut Zip<'a>,
        folder: &str,
        list: &[u8],
        group: Group,
    ) -> Result<Files> {
        let payloads: Payloads = serde_json::from_slice(list).map_err(corrupt)?;
        let mut payloads: Vec<_> = payloads.config.into_iter().collect();
        payloads.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (mut places, mut files) = (HashMap::new(), Vec::new());
        for (name, payload) in payloads {
            let Some(meta) = payload.tensor_meta.filter(|_| !payload.use_pickle) else {
                fail!(
                    Unsupported,
                    "{} is a tensor subclass or another object that only Python can rebuild; export the model with plain tensors",
                    quoted(&name)
                );
            };
            let file = payload.path_name;
            if !places.contains_key(&file) {
                let place = self.add_storage(zip.get(&format!("{folder}{file}"))?);
                places.insert(file.clone(), place);
                files.push((file.clone(), Content::Storage(place)));
            }
            self.note(group, name, payload.is_param, places[&file], meta.view()?);
        }
        Ok(files)
    }

    /// Notes the tensors of a `torch.save` file.
    fn pickled(&mut self, file: Region<'a>, group: Group) -> Result<Content> {
        if file.len() == 0 {
            return Ok(Content::Bytes(Vec::new()));
        }
        let mut zip = Zip::open(file)?;
        let root = zip.folder_of("data.pkl").unwrap_or_default();
        refuse_big_endian(&mut zip, &root)?;
        let pickle = zip.get(&format!("{root}data.pkl"))?.to_vec()?;
        let (data, mut places, mut files) = (format!("{root}data/"), HashMap::new(), Vec::new());
        for name in zip.names().to_vec() {
            let region = zip.get(&name)?;
            let content = match name.strip_prefix(&data) {
                Some(key) => {
                    let place = self.add_storage(region);
                    places.insert(key.to_owned(), place);
                    Content::Storage(place)
                }
                None => Content::Bytes(region.to_vec()?),
            };
            files.push((name, content));
        }
        for saved in Checkpoint::read(&mut &pickle[..])?.tensors {
            let name = quoted(&saved.name);
            if saved.conjugated || saved.negated {
                fail!(
                    Unsupported,
                    "{name} is lazily conjugated or negated; export the model with its resolve_conj() and resolve_neg()"
                );
            }
            let lacking = || corrupt(format_args!("it lacks the data of {name}"));
            let place = *places.get(&saved.storage).ok_or_else(lacking)?;
            self.note(group, saved.name, saved.is_parameter, place, saved.view);
        }
        self.is_in_order = true;
        Ok(Content::Archive(files))
    }

    fn storage(&mut self, place: usize, device: Device) -> Result<Tensor> {
        let tensor = match &self.storages[place] {
            Storage::Unread(region) => region.to_tensor()?.to_device(device)?,
            Storage::Read(tensor) => return Ok(tensor.clone()),
        };
        self.storages[place] = Storage::Read(tensor.clone());
        Ok(tensor)
    }

    /// A leaf that wants no gradient.
    pub fn tensor(&mut self, group: Group, name: &str, device: Device) -> Result<Tensor> {
        let about = |error: TensorError| error.about(format_args!("tensor {}", quoted(name)));
        let Some(key) = self.views.get(&(group, name.to_owned())).cloned() else {
            fail!(
                Format,
                "it has no values for {}; export the model with real weights",
                quoted(name)
            );
        };
        if let Some(tied) = self.made.get(&key).filter(|_| !key.view.is_empty()) {
            return Ok(tied.clone());
        }
        let bytes = self.storage(key.storage, device).map_err(about)?;
        let tensor = view_on(&bytes, &key.view).map_err(about)?;
        self.made.insert(key, tensor.clone());
        Ok(tensor)
    }

    /// What `save` needs: the files, and each storage's bytes.
    pub fn finish(mut self) -> Result<(Files, Vec<Tensor>)> {
        let storages = (0..self.storages.len()).map(|place| self.storage(place, Device::CPU));
        let storages = storages.collect::<Result<_>>()?;
        Ok((self.files, storages))
    }
}

fn view_on(bytes: &Tensor, view: &View) -> Result<Tensor> {
    static RETYPE: Site = Site::new("", "aten::view.dtype");
    static STRIDED: Site = Site::new("", "aten::as_strided");
    if bytes.numel() == 0 && !view.is_empty() {
        fail!(
            Format,
            "it has no values, as when the model is on the meta device; export the model with real weights"
        );
    }
    let size = view.item_size() as i64;
    let offset = view.first_byte(bytes.numel() as u64)? as i64 / size;
    let whole_elements = bytes.narrow(0, 0, bytes.numel() / size * size)?;
    let elements: Tensor = RETYPE.call([(&whole_elements).into(), view.dtype.into()])?;
    let (shape, strides) = (&view.shape[..], &view.strides[..]);
    let tensor: Tensor = STRIDED.call([
        (&elements).into(),
        shape.into(),
        strides.into(),
        offset.into(),
    ])?;
    tensor.detach()
}
