//! The C layer's typed operators.

use anyhow::{Result, bail};

use super::{File, joined, rust, wrapped};
use crate::table::{Entry, Enum, Literal, Output, Param, Repr, Table, Type};

const PRELUDE: &str = "
#![allow(dead_code, non_snake_case, clippy::too_many_arguments)]

use std::ffi::c_char;

use tensorx::{Tensor, TensorOptions};

use crate::generator::{borrow_generator, tx_generator};
use crate::inputs::{
    borrow, borrow_all, borrow_all_optional, borrow_optional, choice, optional, optional_flag,
    optional_slice, slice, string,
};
use crate::lists::Tensors;
use crate::outputs::{HandleOut, Out, Text};
use crate::scalar::tx_scalar;
use crate::status::{guard, shared_guard, tx_status};
use crate::types::{tx_device, tx_dtype, tx_tensor};
";

pub fn file(table: &Table) -> Result<File> {
    let own = table.enums.iter().filter(|choices| !choices.given);
    let constants: String = own.map(|choices| constants(choices)).collect();
    let functions = table.entries.iter().map(function);
    let functions = functions.collect::<Result<String>>()?;
    File::rust(
        "src/generated/operators.rs",
        &format!("{PRELUDE}\n{constants}\n{functions}"),
    )
}

fn constants(choices: &Enum) -> String {
    let each = choices.variants.iter().map(|variant| {
        let doc = wrapped("///", &format!("`{}`. {}", variant.text(), choices.doc));
        let name = choices.constant(variant);
        format!("{doc}pub const {name}: i64 = {};\n", variant.code)
    });
    each.collect()
}

/// The doc, with what C's types do not tell: the defaults, and which constants a number takes.
fn doc(entry: &Entry) -> String {
    let mut doc = entry.full_doc();
    for param in &entry.params {
        if let Type::Enum(choices) = param.ty {
            let prefix = choices.name.to_uppercase();
            doc += &format!(" `{}` is one of the `TX_{prefix}_` values.", param.name);
        }
    }
    let defaults = entry.params.iter().filter_map(|param| {
        let value = param.default.as_ref()?;
        (*value != Literal::Absent && param.ty != Type::Options).then_some((&param.name, value))
    });
    match joined(defaults, |(name, value)| format!("`{name} = {value}`")) {
        defaults if defaults.is_empty() => doc,
        defaults => format!("{doc} Other languages default to {defaults}."),
    }
}

fn function(entry: &Entry) -> Result<String> {
    let name = &entry.name;
    let (mut declarations, mut args): (Vec<_>, Vec<_>) =
        entry.params.iter().map(|param| input(entry, param)).unzip();
    let mut outs = Vec::new();
    for result in &entry.results {
        let (declaration, out) = output(result)?;
        declarations.push(declaration);
        outs.push(out);
    }
    let callee = if entry.is_method() {
        format!("{}.", args.remove(0))
    } else if entry.is_process_wide() {
        "tensorx::".into()
    } else {
        "Tensor::".into()
    };
    let call = format!("{callee}{}({})", rust::name_of(entry), args.join(", "));
    let body = match &outs[..] {
        [] => call,
        [out] => format!("{out}?.put({call}?)"),
        // Every output is cleared before any is checked, so all are NULL after a failure.
        _ => {
            let names = joined(&entry.results, |result| result.name.clone());
            let checked = joined(&entry.results, |result| format!("{}?", result.name));
            let puts = entry
                .results
                .iter()
                .enumerate()
                .map(|(i, r)| format!("{}.put(results.{i})", r.name));
            format!(
                "let ({names}) = ({});\nlet ({names}) = ({checked});\nlet results = {call}?;\n{}",
                outs.join(", "),
                puts.collect::<Vec<_>>().join("?;\n")
            )
        }
    };
    let safety = "// SAFETY: the header's pointer conventions.\n";
    let (safety, qualifier) = if declarations.iter().any(|text| text.contains('*')) {
        (safety, "unsafe")
    } else {
        ("", "")
    };
    let body = if qualifier.is_empty() {
        body
    } else {
        format!("unsafe {{ {body} }}")
    };
    // The first release's operators are the commonest, so each gets its own inlined copy of
    // `guard`.
    let guard = match entry.is_first_release {
        true => format!("guard({name:?}, || {body})"),
        false => format!("shared_guard({name:?}, &|| {body})"),
    };
    Ok(format!(
        "{}#[unsafe(no_mangle)]\npub {qualifier} extern \"C\" fn tx_{name}({}) -> tx_status {{\n\
         {safety}{guard}\n}}\n\n",
        wrapped("///", &doc(entry)),
        declarations.join(", ")
    ))
}

/// A parameter's C declaration, and the expression that makes the core's argument of it.
fn input(entry: &Entry, param: &Param) -> (String, String) {
    let own = param.local();
    let name = &format!("{own}{}", if param.optional { "_or_null" } else { "" });
    let constness = if param.written { "mut" } else { "const" };
    let list = |item: &str, convert: &str| {
        (
            format!("{name}: *const {item}, {own}_count: usize"),
            format!("{convert}({name}, {own}_count, {own:?})?"),
        )
    };
    let slice = ["slice", "optional_slice"][usize::from(param.optional)];
    // `convert` makes a `Result` of `value`, or is empty if that needs no change.
    let value = |ty: &str, convert: &str| match (param.optional, convert) {
        (false, "") => (format!("{name}: {ty}"), name.clone()),
        (false, _) => (
            format!("{name}: {ty}"),
            convert.replace("VALUE", name) + "?",
        ),
        (true, "") => (format!("{name}: *const {ty}"), format!("optional({name})")),
        (true, _) => (
            format!("{name}: *const {ty}"),
            format!(
                "optional({name}).map(|value| {}).transpose()?",
                convert.replace("VALUE", "value")
            ),
        ),
    };
    let converted = |ty: &str, core: &str| match param.optional {
        true => (
            value(ty, "").0,
            format!("optional({name}).map({core}::from)"),
        ),
        false => (value(ty, "").0, format!("{core}::from({name})")),
    };
    let (declaration, expression) = match param.ty.repr() {
        Repr::Tensor => (
            format!("{name}: *{constness} tx_tensor"),
            match (param.optional, param.is_receiver()) {
                (true, _) => format!("borrow_optional({name}).as_deref()"),
                (_, true) => format!("borrow({name}, {name:?})?"),
                _ => format!("&*borrow({name}, {name:?})?"),
            },
        ),
        // `tx_tensor *const *`, which is what an array of handles becomes in C with no cast.
        Repr::Tensors if param.ty == Type::IndexTensors => {
            list("*mut tx_tensor", "&borrow_all_optional")
        }
        Repr::Tensors => list("*mut tx_tensor", "borrow_all"),
        Repr::Ints => list("i64", slice),
        Repr::Floats => list("f64", slice),
        Repr::Int => match param.ty {
            Type::Enum(choices) if !choices.rust_number => value(
                "i64",
                &format!("choice::<tensorx::{}>(VALUE, {own:?})", choices.type_name()),
            ),
            _ => value("i64", ""),
        },
        Repr::Seed => value("u64", ""),
        Repr::Float => value("f64", ""),
        Repr::Bool if param.optional => (value("bool", "").0, format!("optional_flag({name})")),
        Repr::Bool => value("bool", ""),
        Repr::Scalar => value("tx_scalar", &format!("VALUE.get({own:?})")),
        Repr::String => value("*const c_char", &format!("string(VALUE, {own:?})")),
        Repr::DType => converted("tx_dtype", "tensorx::DType"),
        Repr::Device => converted("tx_device", "tensorx::Device"),
        Repr::Options => (
            "dtype: tx_dtype, device: tx_device".into(),
            "TensorOptions { dtype: dtype.into(), device: device.into() }".into(),
        ),
        Repr::Generator => (
            format!("{name}: *mut tx_generator"),
            match param.optional {
                true => {
                    format!("(!{name}.is_null()).then(|| borrow_generator({name})).transpose()?")
                }
                false => format!("borrow_generator({name})?"),
            },
        ),
    };
    match rust::takes_default(entry, param) {
        true => (declaration, format!("Some({expression})")),
        false => (declaration, expression),
    }
}

/// A result's C declaration, and the expression that checks it.
fn output(result: &Output) -> Result<(String, String)> {
    let name = &result.name;
    let single = |ty: &str, wrapper: &str| {
        (
            format!("{name}: *mut {ty}"),
            format!("{wrapper}::new({name}, {name:?})"),
        )
    };
    let buffer = |ty: &str, wrapper: &str| {
        (
            format!("buffer: *mut {ty}, capacity: usize, count: *mut usize"),
            format!("{wrapper}::new(buffer, capacity, count)"),
        )
    };
    Ok(match result.ty.repr() {
        Repr::Tensor => single("*mut tx_tensor", "HandleOut"),
        Repr::Int => single("i64", "Out"),
        Repr::Float => single("f64", "Out"),
        Repr::Bool => single("bool", "Out"),
        Repr::Scalar => single("tx_scalar", "Out"),
        Repr::Tensors => buffer("*mut tx_tensor", "Tensors"),
        Repr::String => buffer("c_char", "Text"),
        _ => bail!("`{}` cannot be a result", result.ty.name()),
    })
}
