//! The operator table, resolved into the one model that every generator prints.
//!
//! docs/table.md explains the notation.

mod derive;
mod parse;
mod types;

use std::fs;

use anyhow::{Context, Result, ensure};
pub use types::{Enum, Literal, Passed, Repr, Type};

use crate::folders::{files_in, root};

/// The file with the entries of the first release.
const FIRST_RELEASE: &str = "operators.table";
/// Ends the name of an entry that adds PyTorch's remaining parameters to a released one.
const FULL: &str = "_full";

pub struct Table {
    pub enums: Vec<&'static Enum>,
    /// Every operator, written or derived, grouped by section.
    pub entries: Vec<Entry>,
    /// Every name that a language with overloads offers.
    pub offers: Vec<Offer>,
}

impl Table {
    pub fn read() -> Result<Self> {
        let mut paths = vec![root().join(FIRST_RELEASE)];
        paths.extend(files_in(&root().join("operators"))?);
        let mut files = Vec::new();
        for path in paths {
            let name = path.strip_prefix(root())?.display().to_string();
            let text = fs::read_to_string(&path).with_context(|| format!("reading {name}"))?;
            files.push((name, text));
        }
        Self::of(&files)
    }

    /// The table that these files, each a name and a text, make up.
    fn of(files: &[(String, String)]) -> Result<Self> {
        let (enums, written) = parse::parse(files)?;
        let (entries, offers) = derive::resolve(written)?;
        let table = Self {
            enums,
            entries,
            offers,
        };
        for entry in &table.entries {
            ensure!(
                !entry.tags.python_inplace || table.in_place_form_of(entry).is_some(),
                "`python_inplace` needs `{}_`, with the same parameters",
                entry.name
            );
        }
        Ok(table)
    }

    /// The entry that adds the remaining parameters to `entry`.
    pub fn full_form_of(&self, entry: &Entry) -> Option<&Entry> {
        let name = format!("{}{FULL}", entry.name);
        self.entries.iter().find(|other| other.name == name)
    }

    /// The entry that does in place what `entry` does, with the same parameters.
    pub fn in_place_form_of(&self, entry: &Entry) -> Option<&Entry> {
        let name = format!("{}_", entry.name);
        let types = |entry: &Entry| Vec::from_iter(entry.params.iter().map(|param| param.ty));
        (self.entries.iter()).find(|other| other.name == name && types(other) == types(entry))
    }
}

/// One name, and the entries that a call to it may mean, in the order to try them.
pub struct Offer {
    pub name: String,
    pub forms: Vec<Entry>,
}

impl Offer {
    /// The entry of this very name, if there is one.
    pub fn own(&self) -> Option<&Entry> {
        self.forms.iter().find(|form| form.name == self.name)
    }
}

/// One typed operator.
#[derive(Clone, Debug)]
pub struct Entry {
    pub group: String,
    pub name: String,
    pub doc: String,
    /// The receiver, if there is one, is the first and is named `self`.
    pub params: Vec<Param>,
    pub results: Vec<Output>,
    pub body: Body,
    pub tags: Tags,
    /// Whether release 1.0 had it. Its form in each language is then the one of that release.
    pub is_first_release: bool,
}

/// The facts after an entry's `;`. docs/table.md has the meaning of each.
#[derive(Clone, Debug, Default)]
pub struct Tags {
    pub pointwise: bool,
    pub broadcasts: bool,
    pub in_place: bool,
    pub reflected: bool,
    pub slow: bool,
    pub spread: bool,
    pub creates: bool,
    pub attribute: bool,
    pub row_major: bool,
    pub no_axis: bool,
    pub python_inplace: bool,
    pub python_extents: bool,
    pub python_by_hand: bool,
    pub julia_by_hand: bool,
    pub unexported: bool,
    /// `as NAME`
    pub offered_as: Vec<String>,
    /// `python NAME`
    pub python_names: Vec<String>,
    /// `rust NAME`
    pub rust_name: Option<String>,
}

impl Entry {
    pub fn is_method(&self) -> bool {
        self.params.first().is_some_and(Param::is_receiver)
    }

    /// Whether it neither takes nor gives a tensor.
    pub fn is_process_wide(&self) -> bool {
        !self.params.iter().any(|param| param.ty.holds_tensors())
            && !self.results.iter().any(|result| result.ty.holds_tensors())
    }

    /// Whether it works in place, so that a language may give its receiver back.
    pub fn chains(&self) -> bool {
        self.is_method() && self.name.ends_with('_') && self.results.is_empty()
    }

    pub fn has(&self, ty: Type) -> bool {
        self.params.iter().any(|param| param.ty == ty)
    }

    pub fn param(&self, name: &str) -> Option<&Param> {
        self.params.iter().find(|param| param.name == name)
    }

    /// Whether it makes a new tensor of a dtype and on a device that the caller chooses.
    pub fn creates(&self) -> bool {
        self.tags.creates || self.has(Type::Options)
    }

    /// The doc, with what the result's type adds to it.
    pub fn full_doc(&self) -> String {
        match self.results.first().map(|result| result.ty) {
            Some(Type::View) => format!("{} The result is a view.", self.doc),
            Some(Type::Views) => format!("{} The results are views.", self.doc),
            _ => self.doc.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    /// `?`: it may be absent.
    pub optional: bool,
    /// `mut`: the operator writes its elements.
    pub written: bool,
    /// It comes after `*`.
    pub keyword_only: bool,
    /// For options, the name of a dtype.
    pub default: Option<Literal>,
}

impl Param {
    pub fn is_receiver(&self) -> bool {
        self.name == "self"
    }

    /// Its name where `self` is not one.
    pub fn local(&self) -> &str {
        if self.is_receiver() { "t" } else { &self.name }
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    /// `out` for a lone result.
    pub name: String,
    pub ty: Type,
    pub optional: bool,
    /// The flag without which it is absent.
    pub condition: Option<String>,
}

/// How the core computes an operator. No binding looks at this.
#[derive(Clone, Debug)]
pub enum Body {
    /// By the function of the same name in the core's `composed` module.
    Rust,
    /// By the first of these that passes on every optional argument that is present.
    Calls {
        calls: Vec<Call>,
        /// Whether the bool result becomes a floating mask.
        mask: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With its namespace, and without its overload.
    pub base: String,
    /// For a tensor operand, for a number, and for a number on the left. A resolved entry has one.
    pub overloads: Vec<String>,
    pub args: Vec<Argument>,
    /// The first PyTorch that has it, if the oldest supported one does not.
    pub since: Option<String>,
}

impl Call {
    /// The name that the dispatcher knows.
    pub fn operator(&self) -> String {
        match self.overloads[0].as_str() {
            "" => self.base.clone(),
            overload => format!("{}.{overload}", self.base),
        }
    }

    pub fn passes(&self, param: &Param) -> bool {
        self.args.iter().any(|arg| arg.mentions(&param.name))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Param(String),
    /// `*name`: a list whose lone item stands for every item.
    Repeated(String),
    Literal(Literal),
    Text(String),
    List(Vec<Argument>),
    /// `_`: the schema's default.
    Default,
}

impl Argument {
    fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Param(own) | Self::Repeated(own) => own == name,
            Self::List(items) => items.iter().any(|item| item.mentions(name)),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests;
