//! The part of PyTorch's schemas that a defined operator may have. It is read here so that defining
//! needs no libtorch.

use std::fmt::Write;

use crate::Result;
use crate::error::fail;

/// PyTorch's own limit on an operator's arguments.
const MOST_VALUES: usize = 64;
const LONGEST: usize = 1 << 14;
/// The suffix that names the operator for a backward kernel.
const BACKWARD: &str = "__backward";
const TYPES: [&str; 8] = [
    "Tensor", "int", "SymInt", "float", "complex", "Scalar", "bool", "str",
];
/// libtorch's parser takes these for something other than a name.
const KEYWORDS: &str = "False None True and as assert break class continue def del elif else for \
    global if import in is not or pass raise return while with Ellipsis NoneType";

#[derive(Clone)]
pub(super) struct Parameter {
    pub name: String,
    /// One of [`TYPES`].
    pub ty: &'static str,
    pub default: Option<serde_json::Value>,
    pub keyword_only: bool,
}

impl Parameter {
    pub fn is_tensor(&self) -> bool {
        self.ty == "Tensor"
    }
}

pub(super) struct Schema {
    /// With its namespace and any overload.
    pub name: String,
    pub text: String,
    pub parameters: Vec<Parameter>,
    pub result_count: usize,
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_name(text: &str, what: &str) -> Result<()> {
    if !is_name(text) || KEYWORDS.split(' ').any(|keyword| keyword == text) {
        fail!(InvalidArgument, "{text:?} cannot be the name of {what}");
    }
    Ok(())
}

/// The pieces between the commas that are outside quotes and brackets.
pub(super) fn pieces(list: &str) -> Vec<&str> {
    let (mut quote, mut depth) = (None, 0_i32);
    let is_separator = |c: char| {
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        c == ',' && quote.is_none() && depth == 0
    };
    if list.trim().is_empty() {
        return Vec::new();
    }
    list.split(is_separator).map(str::trim).collect()
}

/// What is between the parentheses that `text` starts and ends with.
pub(super) fn inside(text: &str) -> Option<&str> {
    text.trim().strip_prefix('(')?.strip_suffix(')')
}

fn default_of(ty: &str, text: &str) -> Option<serde_json::Value> {
    let is_number = !text.starts_with('+') && text.contains(|c: char| c.is_ascii_digit());
    let int = text.parse::<i64>().ok().filter(|_| is_number);
    let real = text.parse::<f64>().ok();
    let real = real.filter(|real| is_number && real.is_finite());
    match ty {
        "int" | "SymInt" => int.map(Into::into),
        "float" => real.map(Into::into),
        "Scalar" => int.map(Into::into).or(real.map(Into::into)),
        "bool" if matches!(text, "True" | "False") => Some((text == "True").into()),
        "str" => ['"', '\''].into_iter().find_map(|quote| {
            let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
            let is_plain = !inner.contains(|c: char| c == quote || c == '\\' || c.is_control());
            is_plain.then(|| inner.into())
        }),
        _ => None,
    }
}

fn parameter_of(text: &str, keyword_only: bool) -> Result<Parameter> {
    let (declared, default) = match text.split_once('=') {
        Some((declared, default)) => (declared.trim(), Some(default.trim())),
        None => (text, None),
    };
    let Some((ty, name)) = declared.rsplit_once(char::is_whitespace) else {
        fail!(InvalidArgument, "{text:?} is not a type and a name");
    };
    let Some(ty) = TYPES.into_iter().find(|known| *known == ty.trim()) else {
        fail!(
            InvalidArgument,
            "argument `{name}` has the type {ty}; use one of {}, with no list, option or alias",
            TYPES.join(", ")
        );
    };
    check_name(name, "an argument")?;
    let value = default.and_then(|default| default_of(ty, default));
    if let (Some(default), None) = (default, &value) {
        fail!(
            InvalidArgument,
            "{default} cannot be the default of {ty} {name}"
        );
    }
    Ok(Parameter {
        name: name.into(),
        ty,
        default: value,
        keyword_only,
    })
}

fn parameters_of(list: &[&str]) -> Result<Vec<Parameter>> {
    let (mut parameters, mut keyword_only) = (Vec::<Parameter>::new(), false);
    for piece in list {
        if *piece == "*" && !keyword_only {
            keyword_only = true;
            continue;
        }
        let new = parameter_of(piece, keyword_only)?;
        let name = &new.name;
        if parameters.iter().any(|old| old.name == *name) {
            fail!(InvalidArgument, "two arguments are named `{name}`");
        }
        let follows_a_default = parameters.iter().any(|old| old.default.is_some());
        if follows_a_default && new.default.is_none() && !keyword_only {
            fail!(
                InvalidArgument,
                "argument `{name}` has no default, but follows one that has"
            );
        }
        parameters.push(new);
    }
    if !parameters.iter().any(Parameter::is_tensor) {
        fail!(InvalidArgument, "it must take at least one Tensor");
    }
    Ok(parameters)
}

fn check_operator_name(name: &str) -> Result<()> {
    let Some((space, own)) = name.split_once("::") else {
        fail!(
            InvalidArgument,
            "the name needs a namespace, as in lab::step"
        );
    };
    check_name(space, "a namespace")?;
    if ["aten", "prim", "prims", "tensorx", "_"].contains(&space) {
        fail!(InvalidArgument, "the namespace {space} is reserved");
    }
    let (own, overload) = own.split_once('.').unwrap_or((own, "none"));
    if own.ends_with(BACKWARD) || overload == "default" || overload.starts_with("__") {
        fail!(InvalidArgument, "the name {name} is reserved");
    }
    check_name(own, "an operator")?;
    check_name(overload, "an overload")
}

impl Schema {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST {
            fail!(InvalidArgument, "the schema is over {LONGEST} bytes long");
        }
        Self::read(text.trim()).map_err(|error| error.about(format_args!("the schema {text:?}")))
    }

    fn read(text: &str) -> Result<Self> {
        let parts = text.rsplit_once("->").and_then(|(head, results)| {
            let (name, list) = head.split_at(head.find('(')?);
            Some((name.trim(), pieces(inside(list)?), results.trim()))
        });
        let Some((name, list, results)) = parts else {
            fail!(
                InvalidArgument,
                "it is not of the form lab::step(Tensor u, float dt) -> Tensor"
            );
        };
        check_operator_name(name)?;
        let results = inside(results).map_or(vec![results], pieces);
        if list.len() + results.len() > MOST_VALUES {
            fail!(
                InvalidArgument,
                "it has more than {MOST_VALUES} arguments and results"
            );
        }
        for result in &results {
            match result.split_whitespace().collect::<Vec<_>>()[..] {
                ["Tensor"] => {}
                ["Tensor", label] => check_name(label, "a result")?,
                _ => fail!(InvalidArgument, "the result {result:?} is not a Tensor"),
            }
        }
        if results.is_empty() {
            fail!(InvalidArgument, "it must give at least one Tensor");
        }
        Ok(Self {
            name: name.into(),
            text: text.into(),
            parameters: parameters_of(&list)?,
            result_count: results.len(),
        })
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|each| each.is_tensor())
    }

    /// The name of the operator that holds the backward kernel.
    pub fn backward_name(&self) -> String {
        let (own, overload) = (self.name).split_at(self.name.find('.').unwrap_or(self.name.len()));
        format!("{own}{BACKWARD}{overload}")
    }

    /// The types that a backward takes: those of the arguments, then a gradient for each result.
    pub fn backward_types(&self) -> impl Iterator<Item = &'static str> {
        let own = self.parameters.iter().map(|parameter| parameter.ty);
        own.chain(std::iter::repeat_n("Tensor", self.result_count))
    }

    /// The backward operator's schema. It has a result for each tensor argument, which is empty if
    /// that argument is not floating.
    pub fn backward_text(&self) -> String {
        let mut text = self.backward_name();
        for (index, ty) in self.backward_types().enumerate() {
            let before = if index == 0 { "(" } else { ", " };
            let _ = write!(text, "{before}{ty} value{index}");
        }
        let results = vec!["Tensor"; self.tensors().count()].join(", ");
        format!("{text}) -> ({results})")
    }
}
