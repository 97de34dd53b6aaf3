//! The core's typed operators, and their enums.

use anyhow::Result;
use heck::ToUpperCamelCase;

use super::{File, joined, wrapped};
use crate::table::{
    Argument, Body, Call, Entry, Enum, Literal, Output, Param, Passed, Repr, Table, Type,
};

const PRELUDE: &str = "
#![allow(non_snake_case, clippy::too_many_arguments, clippy::wrong_self_convention)]

use std::borrow::Borrow;

use crate::call::{Arg, Site, tensor_list};
use crate::composed::typed::{self, Several};
use crate::{
    DType, Device, Generator, Layout, MemoryFormat, Result, Scalar, Tensor, TensorOptions, composed,
};
";

pub fn file(table: &Table) -> Result<File> {
    let own = table.enums.iter().filter(|e| !e.given && !e.rust_number);
    let enums: String = own.map(|choices| enumeration(choices)).collect();
    let (functions, methods): (Vec<_>, Vec<_>) =
        (table.entries.iter()).partition(|entry| entry.is_process_wide());
    let [functions, methods] =
        [functions, methods].map(|entries| entries.into_iter().map(function).collect::<String>());
    let code = format!("{PRELUDE}\n{enums}impl Tensor {{\n{methods}}}\n\n{functions}");
    File::rust("crates/tensorx/src/generated/operators.rs", &code)
}

fn enumeration(choices: &Enum) -> String {
    let variants = choices.variants.iter().map(|variant| {
        let passed = match &variant.passed {
            Passed::Code => format!("{}_i64", variant.code),
            Passed::Text(text) => format!("{text:?}"),
        };
        let (name, code) = (variant.name.to_upper_camel_case(), variant.code);
        format!("    {name} = {code}, {:?}, {passed};\n", variant.text())
    });
    format!(
        "typed::choices! {{\n{}    {}:\n{}}}\n\n",
        wrapped("    ///", &choices.doc),
        choices.type_name(),
        variants.collect::<String>()
    )
}

/// The name of the method or function.
pub fn name_of(entry: &Entry) -> String {
    match entry.tags.rust_name.as_ref().unwrap_or(&entry.name) {
        keyword if keyword == "where" => format!("r#{keyword}"),
        name => name.clone(),
    }
}

/// Whether `None` stands for the parameter's default. Release 1.0 had no such parameters.
pub fn takes_default(entry: &Entry, param: &Param) -> bool {
    !entry.is_first_release && !param.optional && param.default.is_some()
}

/// Whether the parameter is an `Into<Option<_>>`, so that a plain value needs no `Some`.
fn is_into_option(entry: &Entry, param: &Param) -> bool {
    use Repr::{Bool, DType, Device, Float, Int};
    !entry.is_first_release
        && (param.optional || param.default.is_some())
        && matches!(param.ty.repr(), Int | Float | Bool | DType | Device)
}

fn function(entry: &Entry) -> String {
    let name = &entry.name;
    let bindings: String = entry.params.iter().map(|p| binding(entry, p)).collect();
    let body = match &entry.body {
        Body::Rust => {
            let args = joined(&entry.params, |param| param.name.clone());
            format!("composed::{name}({args}).map_err(|error| error.within({name:?}))")
        }
        Body::Calls { calls, mask } => {
            let outcome = alternatives(entry, calls);
            if *mask {
                format!("composed::mask(&{{ {outcome} }}?, self)")
            } else if entry.results.len() > 1 && !entry.is_first_release {
                let results = joined(&entry.results, |result| match &result.condition {
                    Some(flag) => format!("results.next_if({flag})?"),
                    None => "results.next()?".into(),
                });
                format!("let mut results = Several::of({{ {outcome} }}?);\nOk(({results}))")
            } else {
                outcome
            }
        }
    };
    let results = match joined(&entry.results, result_type) {
        only if entry.results.len() == 1 => only,
        several => format!("({several})"),
    };
    let defaults = entry.params.iter().filter(|p| takes_default(entry, p));
    let defaults = joined(defaults, |param| {
        format!("`{} = {}`", param.name, param.default.as_ref().unwrap())
    });
    let doc = match defaults.as_str() {
        "" => entry.full_doc(),
        _ => format!("{} `None` gives {defaults}.", entry.full_doc()),
    };
    format!(
        "{}#[inline]\npub fn {}({}) -> Result<{results}> {{\n{bindings}{body}\n}}\n\n",
        wrapped("///", &doc),
        name_of(entry),
        joined(&entry.params, |param| declaration(entry, param)),
    )
}

/// The statement, if any, that gives a parameter its plain type and its default.
fn binding(entry: &Entry, param: &Param) -> String {
    let (name, ty) = (&param.name, plain_type(param.ty));
    match (is_into_option(entry, param), takes_default(entry, param)) {
        (true, true) => format!(
            "let {name} = {name}.into().unwrap_or({});\n",
            default_of(param)
        ),
        (true, false) => format!("let {name}: Option<{ty}> = {name}.into();\n"),
        (false, true) => format!("let {name} = {name}.unwrap_or({});\n", default_of(param)),
        (false, false) if param.ty == Type::Scalar && !param.optional => {
            format!("let {name}: Scalar = {name}.into();\n")
        }
        (false, false) => String::new(),
    }
}

fn default_of(param: &Param) -> String {
    match (param.ty, param.default.as_ref().expect("it has a default")) {
        (Type::Enum(choices), Literal::Name(name)) if choices.rust_number => choices
            .variant(name)
            .expect("it was checked")
            .code
            .to_string(),
        (Type::Enum(choices), Literal::Name(name)) => {
            format!("{}::{}", choices.type_name(), name.to_upper_camel_case())
        }
        (Type::DType, Literal::Name(name)) => {
            format!("DType::{}", name.replace("float", "F").replace("int", "I"))
        }
        (Type::Device, _) => "Device::CPU".into(),
        (Type::Scalar, Literal::Int(int)) => format!("Scalar::Int({int})"),
        (Type::Scalar, real) => format!("Scalar::Float({real})"),
        (_, list @ Literal::List(_)) => format!("&{list}"),
        (_, plain) => plain.to_string(),
    }
}

/// The first call that passes on every argument that is present.
fn alternatives(entry: &Entry, calls: &[Call]) -> String {
    let (mut code, mut left_out) = (String::new(), Vec::new());
    for call in calls {
        let absent = entry
            .params
            .iter()
            .filter(|p| p.optional && !call.passes(p));
        let absent: Vec<_> = absent.map(|param| param.name.as_str()).collect();
        if absent.is_empty() {
            let last = site(entry, call);
            return if code.is_empty() {
                last
            } else {
                format!("{code}{{\n{last}\n}}")
            };
        }
        let tests: Vec<_> = absent
            .iter()
            .map(|name| format!("{name}.is_none()"))
            .collect();
        code += &format!(
            "if {} {{\n{}\n}} else ",
            tests.join(" && "),
            site(entry, call)
        );
        left_out.extend(absent);
    }
    left_out.sort_unstable();
    left_out.dedup();
    format!(
        "{code}{{\nErr(typed::not_together({:?}, &{left_out:?}))\n}}",
        entry.name
    )
}

fn site(entry: &Entry, call: &Call) -> String {
    let (name, operator) = (&entry.name, call.operator());
    let args = joined(&call.args, |arg| argument(entry, arg));
    let check = call.since.as_ref().map_or(String::new(), |version| {
        format!("typed::require({name:?}, {operator:?}, {version:?})?;\n")
    });
    // The first release's operators are the commonest, and are worth inlining.
    let call = match entry.is_first_release {
        true => format!("SITE.call([{args}])"),
        false => format!("typed::call(&SITE, [{args}])"),
    };
    format!("static SITE: Site = Site::new({name:?}, {operator:?});\n{check}{call}")
}

fn declaration(entry: &Entry, param: &Param) -> String {
    let (name, ty) = (&param.name, plain_type(param.ty));
    if param.is_receiver() {
        "&self".into()
    } else if is_into_option(entry, param) {
        format!("{name}: impl Into<Option<{ty}>>")
    } else if param.optional || takes_default(entry, param) {
        format!("{name}: Option<{ty}>")
    } else if param.ty == Type::Scalar {
        format!("{name}: impl Into<Scalar>")
    } else {
        format!("{name}: {ty}")
    }
}

fn result_type(result: &Output) -> String {
    let ty = match result.ty.repr() {
        Repr::Tensor => "Tensor".into(),
        Repr::Tensors => "Vec<Tensor>".into(),
        Repr::String => "String".into(),
        _ => plain_type(result.ty),
    };
    if result.optional {
        format!("Option<{ty}>")
    } else {
        ty
    }
}

/// The type of a parameter that is present.
fn plain_type(ty: Type) -> String {
    match (ty, ty.repr()) {
        (Type::Enum(choices), _) if !choices.rust_number => return choices.type_name(),
        (Type::IndexTensors, _) => "&[Option<&Tensor>]",
        (_, Repr::Tensor) => "&Tensor",
        (_, Repr::Tensors) => "&[impl Borrow<Tensor>]",
        (_, Repr::Int) => "i64",
        (_, Repr::Ints) => "&[i64]",
        (_, Repr::Seed) => "u64",
        (_, Repr::Float) => "f64",
        (_, Repr::Floats) => "&[f64]",
        (_, Repr::Bool) => "bool",
        (_, Repr::Scalar) => "Scalar",
        (_, Repr::String) => "&str",
        (_, Repr::DType) => "DType",
        (_, Repr::Device) => "Device",
        (_, Repr::Options) => "TensorOptions",
        (_, Repr::Generator) => "&Generator",
    }
    .into()
}

/// The `Arg` expression for one argument of a body's call; options give three.
fn argument(entry: &Entry, arg: &Argument) -> String {
    let name = match arg {
        Argument::Param(name) => name,
        Argument::Repeated(name) => return format!("typed::repeated({name})"),
        Argument::Default => return "Arg::Default".into(),
        Argument::Literal(Literal::Absent) => return "Arg::None".into(),
        Argument::Literal(value) => return format!("{value}.into()"),
        Argument::Text(text) => return format!("{text:?}.into()"),
        Argument::List(items) => {
            return format!(
                "Arg::List(&[{}])",
                joined(items, |item| argument(entry, item))
            );
        }
    };
    let param = entry.param(name).expect("it was checked");
    match param.ty.repr() {
        _ if param.ty == Type::IndexTensors => format!("Arg::List(&typed::list({name}))"),
        Repr::Tensors => format!("Arg::List(&tensor_list({name}))"),
        Repr::Floats if param.optional => format!("{name}.map(typed::list).as_deref().into()"),
        Repr::Floats => format!("Arg::List(&typed::list({name}))"),
        Repr::Seed => format!("{name}.cast_signed().into()"),
        Repr::Options => format!("{name}.dtype.into(), Arg::Default, {name}.device.into()"),
        _ => format!("{name}.into()"),
    }
}
