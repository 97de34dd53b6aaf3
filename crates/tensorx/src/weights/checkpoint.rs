//! Finds the tensors in the pickle of a `torch.save` file.

use std::collections::{HashMap, HashSet};

use tensorx_dlpack::MAX_RANK;

use super::pickle::{Call, Id, Object, Pickle};
use crate::container::{MAX_NESTING, View, corrupt};
use crate::error::fail;
use crate::safetensors::source::{quoted, shortened};
use crate::{DType, ErrorKind, Result, TensorError};

/// A pickle can refer to one object many times, so a small file could describe any number of
/// tensors. These bound the work.
const MAX_TENSORS: usize = 1_000_000;
const MAX_STEPS: usize = 100_000_000;

/// About the bytes of an error that is kept.
const ERROR_STEPS: usize = 500;

const SAVE_THE_STATE: &str = "save its state_dict() instead, or the model with torch.export.save";

/// A tensor as the pickle describes it.
#[derive(Clone, Debug)]
pub(crate) struct Saved {
    /// The keys and positions that lead to it, joined by dots.
    pub name: String,
    /// The key of its storage.
    pub storage: String,
    pub view: View,
    pub is_parameter: bool,
    /// Whether its values are the conjugates of the storage's.
    pub conjugated: bool,
    /// Whether its values are the negatives of the storage's.
    pub negated: bool,
}

pub(crate) struct Checkpoint {
    pub tensors: Vec<Saved>,
    /// The bytes of one element of each storage, by its key.
    pub item_sizes: HashMap<String, usize>,
}

impl Checkpoint {
    /// Reads the pickle that `input` starts with, and moves `input` past it.
    pub fn read(input: &mut &[u8]) -> Result<Self> {
        let pickle = Pickle::read(input)?;
        refuse_commands(&pickle)?;
        let mut walk = Walk {
            leads_to_tensor: leads_to_tensor(&pickle),
            pickle: &pickle,
            path: Vec::new(),
            steps: 0,
            tensors: Vec::new(),
            foreign: Vec::new(),
        };
        walk.visit(pickle.root)?;
        walk.refuse_what_would_be_lost()?;
        let mut names = HashSet::new();
        if let Some(twice) = walk.tensors.iter().find(|saved| !names.insert(&saved.name)) {
            fail!(
                Format,
                "two of its tensors would both be named {}",
                quoted(&twice.name)
            );
        }
        let storages = (0..pickle.objects.len()).filter_map(|id| storage(&pickle, id as Id));
        let sizes = storages.filter_map(|(key, dtype)| Some((key.to_owned(), dtype?.item_size()?)));
        Ok(Self {
            item_sizes: sizes.collect(),
            tensors: walk.tensors,
        })
    }
}

/// Refuses a pickle that names a function for running commands. We would never run it. But such a
/// file is an attack, and its owner should be told before loading it in Python.
fn refuse_commands(pickle: &Pickle<'_>) -> Result<()> {
    for object in &pickle.objects {
        if let Object::Global(module, name) = *object
            && matches!(
                (module, name),
                ("os" | "posix" | "nt" | "subprocess" | "runpy" | "shutil", _)
                    | ("io" | "_io", "open")
                    | (
                        "builtins" | "__builtin__",
                        "eval" | "exec" | "open" | "__import__"
                    )
            )
        {
            fail!(
                Format,
                "its pickle would make Python run {module}.{}; nothing has run, but do not trust the file",
                shortened(name)
            );
        }
    }
    Ok(())
}

/// For each object, whether a tensor or a storage can be reached from it.
fn leads_to_tensor(pickle: &Pickle<'_>) -> Vec<bool> {
    let ids = 0..pickle.objects.len() as Id;
    let edges_from = |id| pickle.parts(id).into_iter().map(move |part| (part, id));
    let mut edges: Vec<(Id, Id)> = ids.clone().flat_map(edges_from).collect();
    edges.sort_unstable();
    let is_source = |id: &Id| match pickle.get(*id) {
        Object::Global(module, name) => module.starts_with("torch") && name.starts_with("_rebuild"),
        object => matches!(object, Object::Persistent(_)),
    };
    let mut pending: Vec<Id> = ids.filter(is_source).collect();
    let mut leads = vec![false; pickle.objects.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut leads[id as usize], true) {
            let first = edges.partition_point(|edge| edge.0 < id);
            let holders = edges[first..].iter().take_while(|edge| edge.0 == id);
            pending.extend(holders.map(|edge| edge.1));
        }
    }
    leads
}

/// The old layout refers to the source of a module's class in the same way as to a storage.
fn is_storage(pickle: &Pickle<'_>, id: Id) -> bool {
    let Object::Persistent(reference) = pickle.get(id) else {
        return false;
    };
    let kind = pickle.sequence(*reference).and_then(<[_]>::first);
    kind.and_then(|kind| pickle.text(*kind)) != Some("module")
}

/// The key of the storage that `id` refers to, and its dtype if tensorx has it.
fn storage<'a>(pickle: &Pickle<'a>, id: Id) -> Option<(&'a str, Option<DType>)> {
    let Object::Persistent(reference) = pickle.get(id) else {
        return None;
    };
    // The sixth item, which only PyTorch 0.4 and older set, made a storage a part of another.
    let (&[_, class, key, _, _], part) = pickle.sequence(*reference)?.split_at_checked(5)? else {
        return None;
    };
    if !part
        .iter()
        .all(|id| matches!(pickle.get(*id), Object::None))
    {
        return None;
    }
    let dtype = match pickle.global(class)?.1.strip_suffix("Storage")? {
        "Bool" => Some(DType::BOOL),
        "Byte" | "Untyped" => Some(DType::U8),
        "Char" => Some(DType::I8),
        "Short" => Some(DType::I16),
        "Int" => Some(DType::I32),
        "Long" => Some(DType::I64),
        "Half" => Some(DType::F16),
        "BFloat16" => Some(DType::BF16),
        "Float" => Some(DType::F32),
        "Double" => Some(DType::F64),
        "ComplexFloat" => Some(DType::C64),
        "ComplexDouble" => Some(DType::C128),
        _ => None,
    };
    Some((pickle.text(key).filter(|key| key.len() <= 255)?, dtype))
}

struct Walk<'a> {
    pickle: &'a Pickle<'a>,
    leads_to_tensor: Vec<bool>,
    path: Vec<String>,
    /// Each item that is looked at and each byte of a name counts as one.
    steps: usize,
    tensors: Vec<Saved>,
    /// The objects that only Python can rebuild, each with the error that says so.
    foreign: Vec<(Id, TensorError)>,
}

impl Walk<'_> {
    /// Fails if skipping the objects that only Python can rebuild would lose a tensor. Skipping one
    /// is fine if all its storages also appear under other names. That is common: trainers save a
    /// module among the settings, or a scheduler with its optimizer, beside the state dicts.
    fn refuse_what_would_be_lost(&mut self) -> Result<()> {
        let given: HashSet<&str> = self.tensors.iter().map(|it| it.storage.as_str()).collect();
        let mut is_unseen = std::mem::take(&mut self.leads_to_tensor);
        for (object, error) in std::mem::take(&mut self.foreign) {
            let mut pending = vec![object];
            while let Some(id) = pending.pop() {
                if !std::mem::take(&mut is_unseen[id as usize]) {
                    continue;
                }
                let is_lost = is_storage(self.pickle, id)
                    && !storage(self.pickle, id).is_some_and(|(key, _)| given.contains(key));
                if is_lost || given.is_empty() {
                    return Err(error);
                }
                pending.extend(self.pickle.parts(id));
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, id: Id, cause: impl std::fmt::Display) -> Result<()> {
        self.spend(ERROR_STEPS + self.path.iter().map(String::len).sum::<usize>())?;
        self.foreign.push((id, self.here(ErrorKind::Format, cause)));
        Ok(())
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS || self.tensors.len() >= MAX_TENSORS {
            fail!(
                Format,
                "it is past the limit of {MAX_TENSORS} tensors, or of {MAX_STEPS} items and bytes of names"
            );
        }
        Ok(())
    }

    /// An error about the object that is being visited.
    fn here(&self, kind: ErrorKind, cause: impl std::fmt::Display) -> TensorError {
        let subject = match self.path.as_slice() {
            [] => "it".to_owned(),
            path => quoted(&path.join(".")),
        };
        TensorError::new(kind, format_args!("{subject} {cause}"))
    }

    fn enter(&mut self, key: impl FnOnce() -> Option<String>, id: Id) -> Result<()> {
        self.spend(1)?;
        if !self.leads_to_tensor[id as usize] {
            return Ok(());
        }
        if self.path.len() == MAX_NESTING {
            fail!(
                Format,
                "its contents are nested deeper than the limit of {MAX_NESTING}"
            );
        }
        let Some(key) = key() else {
            let cause = "has a tensor under a key that is neither a string nor an integer";
            return Err(self.here(ErrorKind::Unsupported, cause));
        };
        self.spend(key.len())?;
        self.path.push(key);
        self.visit(id)?;
        self.path.pop();
        Ok(())
    }

    fn visit_items(&mut self, items: &[Id]) -> Result<()> {
        let mut numbered = items.iter().enumerate();
        numbered.try_for_each(|(index, item)| self.enter(|| Some(index.to_string()), *item))
    }

    fn visit_entries(&mut self, entries: &[Id]) -> Result<()> {
        let pickle = self.pickle;
        entries.chunks_exact(2).try_for_each(|pair| {
            let key = || match pickle.get(pair[0]) {
                Object::Text(text) => Some((*text).to_owned()),
                Object::Int(int) => Some(int.to_string()),
                // Older versions of Lightning keep each callback's state under its class.
                Object::Global(_, name) => Some((*name).to_owned()),
                _ => None,
            };
            self.enter(key, pair[1])
        })
    }

    fn visit(&mut self, id: Id) -> Result<()> {
        match self.pickle.get(id) {
            Object::Sequence(items) => self.visit_items(items),
            Object::Dict(entries) => self.visit_entries(entries),
            Object::Call(call) => self.visit_call(id, call),
            _ => Err(self.here(
                ErrorKind::Format,
                "is not a tensor, or a dict or list of tensors",
            )),
        }
    }

    fn visit_call(&mut self, id: Id, call: &Call) -> Result<()> {
        let pickle = self.pickle;
        let attribute = |name| pickle.entry(call.state?, name);
        let (module, name) = pickle.global(call.callee).unwrap_or(("?", "?"));
        let class = || shortened(&format!("{module}.{name}"));
        if module.starts_with("torch") && name.starts_with("_rebuild") {
            let saved = self.tensor(call.callee, call.arguments, 0)?;
            self.spend(saved.name.len() + 16 * saved.view.shape.len())?;
            self.tensors.push(saved);
            return Ok(());
        }
        if module.starts_with("__torch__") {
            let cause = "is a TorchScript module; load it as a program, and take its state dict";
            return Err(self.here(ErrorKind::Format, cause));
        }
        if let Some(Object::Dict(attributes)) = call.state.map(|state| pickle.get(state)) {
            self.spend(attributes.len())?;
        }
        if attribute("_parameters").is_some() {
            let cause = format_args!(
                "is a whole pickled module, which only Python can rebuild; {SAVE_THE_STATE}"
            );
            return self.set_aside(id, cause);
        }
        let is_dict = (module, name) == ("collections", "OrderedDict");
        if !is_dict && call.entries.is_empty() && call.items.is_empty() {
            let cause = format!(
                "is a pickled {}, which only Python can rebuild; save its tensors in a dict",
                class()
            );
            return self.set_aside(id, cause);
        }
        // Python 2 passed an ordered dict's entries to its class, as a list of pairs.
        if is_dict && let Some(&[pairs]) = pickle.sequence(call.arguments) {
            for pair in pickle.sequence(pairs).unwrap_or_default() {
                self.spend(1)?;
                self.visit_entries(pickle.sequence(*pair).unwrap_or_default())?;
            }
        }
        self.visit_entries(&call.entries)?;
        self.visit_items(&call.items)
    }

    /// What one of PyTorch's `_rebuild` functions would make. `depth` counts those around it.
    fn tensor(&self, function: Id, arguments: Id, depth: usize) -> Result<Saved> {
        let pickle = self.pickle;
        let malformed = || corrupt(self.here(ErrorKind::Format, "is not a valid tensor"));
        let refuse = |what| Err(self.here(ErrorKind::Unsupported, what));
        let (Some((_, name)), Some(arguments), ..8) =
            (pickle.global(function), pickle.sequence(arguments), depth)
        else {
            return Err(malformed());
        };
        let inner = |id: &Id| match pickle.get(*id) {
            Object::Call(call) => self.tensor(call.callee, call.arguments, depth + 1),
            _ => Err(malformed()),
        };
        let (layout, dtype, flags) = match (name, arguments) {
            ("_rebuild_parameter" | "_rebuild_parameter_with_state", [data, ..]) => {
                let is_parameter = true;
                return inner(data).map(|saved| Saved {
                    is_parameter,
                    ..saved
                });
            }
            ("_rebuild_from_type" | "_rebuild_from_type_v2", [function, _, arguments, _]) => {
                return self.tensor(*function, *arguments, depth + 1);
            }
            ("_rebuild_tensor" | "_rebuild_tensor_v2", [a, b, c, d, rest @ ..]) => {
                ([*a, *b, *c, *d], None, rest.get(2))
            }
            ("_rebuild_tensor_v3", [a, b, c, d, _, _, dtype, rest @ ..]) => {
                ([*a, *b, *c, *d], Some(*dtype), rest.first())
            }
            ("_rebuild_sparse_tensor", _) => return refuse("is sparse; save it dense"),
            ("_rebuild_qtensor", _) => return refuse("is quantized; save it dequantized"),
            ("_rebuild_meta_tensor_no_storage", _) => {
                return refuse("was saved on the meta device, so it has no values");
            }
            _ => return refuse("is not a plain tensor; save it as one"),
        };
        let (key, storage_dtype) = storage(pickle, layout[0]).ok_or_else(malformed)?;
        let dtype = match dtype {
            Some(dtype) => pickle.global(dtype).and_then(|(_, name)| name.parse().ok()),
            None => storage_dtype,
        };
        let Some(dtype) = dtype.filter(|dtype: &DType| dtype.item_size().is_some()) else {
            return refuse("has a dtype that tensorx lacks");
        };
        let ints = |id| -> Option<Vec<i64>> {
            let items = pickle
                .sequence(id)
                .filter(|items| items.len() <= MAX_RANK)?;
            items.iter().map(|item| pickle.int(*item)).collect()
        };
        let flag = |name| {
            let small = |id: &&Id| matches!(pickle.get(**id), Object::Dict(all) if all.len() < 16);
            let value = flags.filter(small).and_then(|id| pickle.entry(*id, name));
            value.is_some_and(|value| matches!(pickle.get(value), Object::Bool(true)))
        };
        Ok(Saved {
            name: self.path.join("."),
            storage: key.to_owned(),
            view: View {
                dtype,
                offset: pickle.int(layout[1]).ok_or_else(malformed)?,
                shape: ints(layout[2]).ok_or_else(malformed)?,
                strides: ints(layout[3]).ok_or_else(malformed)?,
            },
            is_parameter: false,
            conjugated: flag("conj"),
            negated: flag("neg"),
        })
    }
}
