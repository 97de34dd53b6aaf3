//! Finds the tensors in the pickle of a `torch.save` file.

use std::collections::{HashMap, HashSet};

use super::pickle::{Call, Id, Object, Pickle};
pub(crate) use super::saved::Saved;
use super::saved::{Unreadable, is_rebuilder, is_storage, rebuilt, storage};
use crate::container::{MAX_NESTING, corrupt};
use crate::error::{fail, quoted, shortened};
use crate::{ErrorKind, Result, TensorError};

/// A pickle can refer to one object many times, so a small file could describe any number of
/// tensors. These bound the work.
const MAX_TENSORS: usize = 1_000_000;
const MAX_STEPS: usize = 100_000_000;

/// What keeping one error costs, in steps: about its length in bytes.
const ERROR_STEPS: usize = 500;

const SAVE_THE_STATE: &str = "save its state_dict() instead, or the model with torch.export.save";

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
        Object::Global(module, name) => is_rebuilder(module, name),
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
        if is_rebuilder(module, name) {
            return self.add_tensor(call);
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
                "is a pickled {}.{}, which only Python can rebuild; save its tensors in a dict",
                shortened(module),
                shortened(name)
            );
            return self.set_aside(id, cause);
        }
        // Only the items of a dict or list get names, so its attributes would be left out.
        if let Some(state) = call.state.filter(|id| self.leads_to_tensor[*id as usize]) {
            let cause = "has a tensor as an attribute, beside its items; save that in a dict";
            self.set_aside(state, cause)?;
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

    fn add_tensor(&mut self, call: &Call) -> Result<()> {
        let saved = match rebuilt(self.pickle, call.callee, call.arguments, 0) {
            Ok(saved) => saved,
            Err(Unreadable::Malformed) => {
                return Err(corrupt(
                    self.here(ErrorKind::Format, "is not a valid tensor"),
                ));
            }
            Err(Unreadable::Unsupported(cause)) => {
                return Err(self.here(ErrorKind::Unsupported, cause));
            }
        };
        let name = self.path.join(".");
        self.spend(name.len() + 16 * saved.view.shape.len())?;
        self.tensors.push(Saved { name, ..saved });
        Ok(())
    }
}
