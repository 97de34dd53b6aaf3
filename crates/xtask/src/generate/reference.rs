//! The operator reference page.

use super::{File, NOTICE, joined};
use crate::table::{Body, Entry, Output, Param, Table};

const INTRODUCTION: &str = "\
# Operators

Each operator below is a method or function in Rust, C++, Python and Julia. In C and Fortran, put
`tx_` before its name. The arguments come in the order shown, and `t` is the tensor that a method is
called on. C needs every argument, and the other languages have the defaults. You can
[call any other operator by name](call.md).

| Name | Meaning |
|---|---|
| `NAME_` | works in place; `NAME!` in Julia |
| `NAME_scalar`, `scalar_NAME` | takes a number on the right, or on the left |
| `NAME_full` | has the parameters of PyTorch's function that `NAME` lacks |

In Python and C++, plain `NAME` also takes the arguments of the `_scalar`, `scalar_` and `_full` forms.
In Julia it also takes those of the `_full` form.

| Type | Meaning |
|---|---|
| `?` | may be absent. In C it is a pointer, which is then NULL |
| `*` | what follows is given by keyword in Python and Julia |
| `mut` | the operator writes its elements |
| `view`, `views` | a result that shares the argument's memory, and is read-only if the argument is |
| `dim`, `position` | counted from 0 (from 1 in Julia); a negative one counts from the end |
| `end` | the position after the last one wanted |
| `indices`, `labels` | a tensor of such positions, or of classes |
| `label` | one such class |
| `shape`, `ints`, `dims`, `positions`, `floats`, `tensors` | a list: a pointer and a count in C |
| `index_tensors` | a list with positions, a mask or nothing for each dimension |
| `scalar` | a bool, a 64-bit integer, a double or a complex number, kept exact |
| `options` | a dtype and a device, by default the CPU |

## Choices

A choice is a string in Python, a symbol in Julia, an enum in C++ and Rust (`FftNorm`), and a
constant in C (`TX_FFT_NORM_ORTHO`). There are three exceptions, where you pass the number that
the table gives: `reduction` in Rust, and `sampling` and `border` in both Rust and C++.

| Type | Values | |
|---|---|---|
";

pub fn file(table: &Table) -> File {
    let mut text = format!("<!-- {NOTICE} -->\n\n{INTRODUCTION}");
    for choices in &table.enums {
        let values = joined(&choices.variants, |v| format!("`{}` {}", v.text(), v.code));
        text += &format!("| `{}` | {values} | {} |\n", choices.name, choices.doc);
    }
    for group in table.entries.chunk_by(|a, b| a.group == b.group) {
        text += &format!(
            "\n## {}\n\n| Operator | Gives | |\n|---|---|---|\n",
            group[0].group
        );
        text.extend(group.iter().map(row));
    }
    File {
        path: "docs/operators.md",
        text,
    }
}

fn row(entry: &Entry) -> String {
    let mut params: Vec<_> = entry.params.iter().map(param).collect();
    if let Some(first) = entry.params.iter().position(|param| param.keyword_only) {
        params.insert(first, "*".into());
    }
    let mut doc = entry.doc.replace('|', "\\|");
    if let Body::Calls { calls, .. } = &entry.body
        && let Some(version) = calls.iter().find_map(|call| call.since.as_ref())
    {
        let lacked = entry.params.iter().filter(|p| !calls[0].passes(p));
        doc += &match joined(lacked, |param| format!("`{}`", param.name)).as_str() {
            "" => format!(" It needs PyTorch {version}."),
            names => format!(" {names} needs PyTorch {version}."),
        };
    }
    let (name, results) = (&entry.name, joined(&entry.results, result));
    format!("| `{name}({})` | {results} | {doc} |\n", params.join(", "))
}

fn param(param: &Param) -> String {
    let written = if param.written { "mut " } else { "" };
    if param.is_receiver() {
        return format!("{written}t");
    }
    let optional = if param.optional { "?" } else { "" };
    let default = param
        .default
        .as_ref()
        .map(|value| format!(" = {value}"))
        .unwrap_or_default();
    format!(
        "{}: {written}{}{optional}{default}",
        param.name,
        param.ty.name()
    )
}

fn result(result: &Output) -> String {
    let name = if result.name == "out" {
        result.ty.name()
    } else {
        &result.name
    };
    format!("{name}{}", if result.optional { "?" } else { "" })
}
