//! The type stub of `tensorx._native`: the typed operators, among the parts written by hand.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};

use super::form::{Function, Place, tuple_name};
use crate::folders::root;
use crate::generate::{File, NOTICE};

/// In the body of `Tensor`, the methods after this line are not functions of the module.
const METHODS_ONLY: &str = "    # Methods only.";
/// Each is `tensorx.NAME`, with the operators whose names start with `NAME_`.
const NAMESPACES: [(&str, &str); 3] = [
    ("fft", "bindings/python/tensorx/_fft.py"),
    ("linalg", "bindings/python/tensorx/_linalg.py"),
    ("special", "bindings/python/tensorx/_special.py"),
];

pub fn file(functions: &[Function<'_>]) -> Result<File> {
    let definitions = |in_class: bool| -> String {
        let each = functions
            .iter()
            .map(|function| match (function.place, in_class) {
                (Place::Method, true) => definition(function, function.name),
                (Place::Method, false) | (Place::Function, true) => String::new(),
                (Place::Attribute, true) => {
                    let result = &function.signatures()[0].result;
                    format!("@property\ndef {}(self) -> {result}: ...\n", function.name)
                }
                // The baseline records the function of a method's name as a value.
                (Place::Function, false)
                    if function.forms.len() > 1 && function.forms.iter().any(|f| f.is_method()) =>
                {
                    let name = function.name;
                    definition(function, &format!("_{name}")) + &format!("{name} = _{name}\n")
                }
                (_, false) => definition(function, function.name),
            });
        each.collect()
    };
    let mut text = String::new();
    for line in read("native.pyi.in")?.lines() {
        let Some((indent, part)) = line.split_once("#include ") else {
            text += &format!("{line}\n");
            continue;
        };
        let part = match part {
            "methods" => definitions(true),
            "functions" => definitions(false),
            "tuples" => tuples(functions),
            file => read(file)?,
        };
        text.extend(
            part.lines()
                .map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n"),
        );
    }
    text += &aliases(&text);
    let mut names: Vec<_> = text.lines().filter_map(public_name).collect();
    names.sort_unstable();
    names.dedup();
    let names: String = names
        .iter()
        .map(|name| format!("    {name:?},\n"))
        .collect();
    Ok(File {
        path: "bindings/python/tensorx/_native/__init__.pyi",
        text: format!(
            "# {NOTICE}\n# ruff: noqa: E501\n# mypy: disable-error-code=\"overload-overlap,overload-cannot-match\"\n# fmt: off\n\n{text}\n__all__ = [\n{names}]\n"
        ),
    })
}

fn read(name: &str) -> Result<String> {
    let path = root().join("bindings/python/src").join(name);
    fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))
}

/// The name that a line defines at the top level, unless it is private.
fn public_name(line: &str) -> Option<&str> {
    let name = match line.strip_prefix("def ").or(line.strip_prefix("class ")) {
        Some(rest) => rest.split(['(', ':']).next()?,
        None => line.split_once(" = Tensor.").or(line.split_once(" = _"))?.0,
    };
    (name.starts_with(char::is_alphabetic) && !name.contains(' ')).then_some(name)
}

/// Each public method of `Tensor` as a function, unless there is one of that name.
fn aliases(text: &str) -> String {
    let class = text
        .lines()
        .skip_while(|line| *line != "class Tensor:")
        .skip(1);
    let body: Vec<_> = class
        .take_while(|line| line.is_empty() || (line.starts_with(' ') && *line != METHODS_ONLY))
        .collect();
    let mut methods: Vec<_> = body
        .windows(2)
        .filter(|pair| pair[0].trim() != "@property")
        .filter_map(|pair| public_name(pair[1].strip_prefix("    ")?))
        .filter(|name| !text.contains(&format!("\ndef {name}(")))
        .filter(|name| !text.contains(&format!("\ndef _{name}(")))
        .collect();
    methods.dedup();
    methods
        .iter()
        .map(|name| format!("{name} = Tensor.{name}\n"))
        .collect()
}

fn definition(function: &Function<'_>, name: &str) -> String {
    let signatures = function.signatures();
    let decorator = if signatures.len() > 1 {
        "@overload\n"
    } else {
        ""
    };
    let each = signatures.iter().map(|signature| {
        let mut parts = signature.parts(true);
        if function.place == Place::Method {
            parts.insert(0, "self".into());
        }
        let (params, result, doc) = (parts.join(", "), &signature.result, function.doc());
        format!("{decorator}def {name}({params}) -> {result}:\n    \"\"\"{doc}\"\"\"\n")
    });
    each.collect()
}

/// The named tuples that hold several results.
fn tuples(functions: &[Function<'_>]) -> String {
    let forms = functions.iter().flat_map(|function| &function.forms);
    let several = forms.filter(|form| form.results.len() > 1);
    let classes: BTreeSet<_> = several
        .map(|form| {
            let fields = form
                .results
                .iter()
                .map(|r| format!("    {}: Tensor\n", r.name));
            let (name, fields) = (tuple_name(form), fields.collect::<String>());
            format!("@type_check_only\nclass {name}(NamedTuple):\n{fields}\n")
        })
        .collect();
    classes.into_iter().collect()
}

/// The modules that give PyTorch's dotted names, such as `linalg.norm`.
pub fn namespaces(functions: &[Function<'_>]) -> [File; 3] {
    NAMESPACES.map(|(space, path)| {
        let prefix = format!("{space}_");
        // PyTorch has no name for one form of another function, such as `linalg_norm_named`.
        let is_a_form = |function: &Function<'_>| {
            let first = function.forms[0];
            first.name == function.name && !first.tags.offered_as.is_empty()
        };
        let whole = functions.iter().filter(|function| !is_a_form(function));
        let names: BTreeSet<_> = whole.filter_map(|f| f.name.strip_prefix(&prefix)).collect();
        let lines = names.iter().map(|name| format!("{name} = _native.{prefix}{name}\n"));
        File {
            path,
            text: format!(
                "# {NOTICE}\n\"\"\"`tensorx.{space}`: the operators of `torch.{space}`.\"\"\"\n\nfrom . import _native\n\n{}",
                lines.collect::<String>()
            ),
        }
    })
}
