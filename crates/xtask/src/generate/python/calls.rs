//! A safe Rust function for each typed operator that the binding's hand-written part calls. It
//! also decides whether to release the GIL.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, bail};

use super::signatures::pace;
use crate::folders::{files_in, root};
use crate::generate::{File, joined};
use crate::table::{Body, Entry, Output, Param, Repr, Table, Type};

const PRELUDE: &str = "
#![allow(dead_code, unused_imports, clippy::too_many_arguments)]

use std::ffi::CStr;
use std::ptr::{self, null, null_mut};

use pyo3::prelude::*;

use crate::argument::Tensors;
use crate::ffi::{self, tx_device, tx_dtype, tx_scalar};
use crate::generator::Generator;
use crate::gil::{self, Work};
use crate::tensor::Tensor;
use crate::{output, scalar};
";

pub fn file(table: &Table) -> Result<File> {
    let used = used_names()?;
    let entries = table
        .entries
        .iter()
        .filter(|entry| used.contains(&entry.name));
    let functions = entries.map(function).collect::<Result<String>>()?;
    File::rust(
        "bindings/python/src/generated/calls.rs",
        &format!("{PRELUDE}\n{functions}"),
    )
}

/// Each name that follows `calls::` in the binding's source. The rest would only cost compile time.
fn used_names() -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for path in files_in(&root().join("bindings/python/src"))? {
        let text = fs::read_to_string(path)?;
        let uses = text.split("calls::").skip(1);
        let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
        names.extend(uses.filter_map(|rest| rest.split(ends_name).next().map(String::from)));
    }
    Ok(names)
}

fn function(entry: &Entry) -> Result<String> {
    let name = &entry.name;
    let (declarations, args): (Vec<_>, Vec<_>) = entry.params.iter().map(input).unzip();
    let runner = match entry.body {
        Body::Calls { .. } => "run_in_libtorch",
        Body::Rust => "run",
    };
    let call = |outs: &[String]| {
        format!(
            "gil::{runner}(py, {}, || {{\n\
             // SAFETY: the arguments and outputs outlive the call.\n\
             unsafe {{ ffi::tx_{name}({}) }} }})",
            work(entry),
            [&args[..], outs].concat().join(", ")
        )
    };
    let buffer = ["buffer".into(), "capacity".into(), "count".into()];
    let (ty, body) = match &entry.results[..] {
        [] => ("()".into(), call(&[])),
        [one] if one.ty.repr() == Repr::String => (
            "String".into(),
            format!(
                "output::text(|buffer, capacity, count| {{\n{} }})",
                call(&buffer)
            ),
        ),
        [one] if one.ty.repr() == Repr::Tensors => {
            let call = format!(
                "ffi::tx_{name}({}, buffer, capacity, count)",
                args.join(", ")
            );
            let body = format!(
                "let mut slots = Vec::new();\n\
                 gil::{runner}(py, {}, || output::receive_list(&mut slots, |buffer, capacity, count| {{\n\
                 // SAFETY: the arguments and outputs outlive the call.\n\
                 unsafe {{ {call} }} }}))?;\n\
                 slots.iter_mut().map(output::Slot::take).collect()",
                work(entry)
            );
            ("Vec<Tensor>".into(), body)
        }
        results => {
            let slots = results.iter().map(slot).collect::<Result<Vec<_>>>()?;
            let names: Vec<_> = (0..results.len())
                .map(|index| format!("out{index}"))
                .collect();
            let mut body = String::new();
            for (name, (_, start, _)) in names.iter().zip(&slots) {
                body += &format!("let mut {name} = {start};\n");
            }
            let outs = names.iter().zip(&slots).map(|(name, (ty, ..))| {
                if ty.contains("Tensor") {
                    format!("{name}.as_out()")
                } else {
                    format!("&mut {name}")
                }
            });
            body += &format!("{}?;\n", call(&outs.collect::<Vec<_>>()));
            let values = joined(names.iter().zip(&slots), |(name, (.., end))| {
                format!("{name}{end}")
            });
            let types = joined(&slots, |(ty, ..)| ty.to_string());
            match &slots[..] {
                [(.., ".take()?")] => (types, body + "out0.take()"),
                [_] => (types, format!("{body}Ok({values})")),
                _ => (format!("({types})"), format!("{body}Ok(({values}))")),
            }
        }
    };
    Ok(format!(
        "#[inline]\npub fn {name}(py: Python<'_>, {}) -> PyResult<{ty}> {{\n{body}\n}}\n\n",
        declarations.join(", ")
    ))
}

/// An expression for how long the call may take.
fn work(entry: &Entry) -> String {
    let terms = entry.params.iter().filter_map(|param| {
        let name = param.local();
        match param.ty.repr() {
            Repr::Tensor if param.optional => Some(format!(".and_all({name})")),
            Repr::Tensor => Some(format!(".and({name})")),
            Repr::Tensors => Some(format!(".and_all({name}.iter())")),
            Repr::Options => Some(".and_device(device)".into()),
            _ if param.ty == Type::Shape && !entry.is_method() => {
                Some(format!(".and_shape({name})"))
            }
            _ => None,
        }
    });
    match pace(entry) {
        "Long" => "Work::LONG".into(),
        "Brief" => "Work::NONE".into(),
        _ => format!("Work::NONE{}", terms.collect::<String>()),
    }
}

/// A parameter's declaration, and the C arguments made of it.
fn input(param: &Param) -> (String, String) {
    let name = param.local();
    let list = format!("{name}.as_ptr(), {name}.len()");
    let (ty, args) = match param.ty.repr() {
        Repr::Tensor if param.optional => (
            "Option<&Tensor>",
            format!("{name}.map_or(null_mut(), |t| t.as_ptr())"),
        ),
        Repr::Tensor => ("&Tensor", format!("{name}.as_ptr()")),
        Repr::Tensors => ("&Tensors<'_>", list),
        Repr::Ints if param.optional => (
            "Option<&[i64]>",
            format!("{name}.map_or(null(), <[_]>::as_ptr), {name}.map_or(0, <[_]>::len)"),
        ),
        Repr::Ints => ("&[i64]", list),
        Repr::Floats => ("&[f64]", list),
        Repr::Float => ("f64", name.into()),
        Repr::Int => ("i64", name.into()),
        Repr::Seed => ("u64", name.into()),
        Repr::Bool => ("bool", name.into()),
        Repr::Scalar => ("tx_scalar", name.into()),
        Repr::String => ("&CStr", format!("{name}.as_ptr()")),
        Repr::DType => ("tx_dtype", name.into()),
        Repr::Device => ("tx_device", name.into()),
        Repr::Generator => ("&Generator", format!("{name}.as_ptr()")),
        Repr::Options => {
            return (
                "dtype: tx_dtype, device: tx_device".into(),
                "dtype, device".into(),
            );
        }
    };
    if param.optional && !ty.starts_with("Option") {
        let address = format!("{name}.as_ref().map_or(null(), ptr::from_ref)");
        return (format!("{name}: Option<{ty}>"), address);
    }
    (format!("{name}: {ty}"), args)
}

/// A result's type, what its variable starts as, and what makes the result of that.
fn slot(result: &Output) -> Result<(&'static str, &'static str, &'static str)> {
    Ok(match result.ty.repr() {
        Repr::Tensor if result.optional => {
            ("Option<Tensor>", "output::Slot::new()", ".take_optional()")
        }
        Repr::Tensor => ("Tensor", "output::Slot::new()", ".take()?"),
        Repr::Int => ("i64", "0", ""),
        Repr::Float => ("f64", "0.0", ""),
        Repr::Bool => ("bool", "false", ""),
        Repr::Scalar => ("tx_scalar", "scalar::int(0)", ""),
        _ => bail!("`{}` cannot be one of several results", result.ty.name()),
    })
}
