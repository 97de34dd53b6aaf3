//! Each typed operator's signature as data, which the binding's `dispatch` module reads.

use super::form::{self, Function, Place};
use crate::generate::{File, NOTICE, joined};
use crate::table::{Body, Entry, Literal, Param, Repr, Table, Type};

const PRELUDE: &str = "
#![cfg_attr(rustfmt, rustfmt::skip)]
#![allow(clippy::undocumented_unsafe_blocks, reason = \"the contract of `Form::call`\")]

use crate::dispatch::{Form, Function, Gives, Kind as K, Missing as M, Pace, Param, Place, run};
use crate::{dtype, ffi};

/// The C function through which Python calls the function at `INDEX`.
unsafe extern \"C\" fn entry<const INDEX: usize>(
    receiver: *mut pyo3::ffi::PyObject,
    args: *const *mut pyo3::ffi::PyObject,
    count: isize,
    names: *mut pyo3::ffi::PyObject,
) -> *mut pyo3::ffi::PyObject {
    unsafe { run(&FUNCTIONS[INDEX], receiver, args, count, names) }
}
";

/// Statics that are written once each, however often they are used.
struct Statics {
    prefix: &'static str,
    ty: &'static str,
    values: Vec<String>,
}

impl Statics {
    fn new(prefix: &'static str, ty: &'static str) -> Self {
        let values = Vec::new();
        Self { prefix, ty, values }
    }

    fn name_of(&mut self, value: String) -> String {
        let known = self.values.iter().position(|other| *other == value);
        let index = known.unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        });
        format!("{}{index}", self.prefix)
    }

    fn code(&self) -> String {
        let Self { prefix, ty, values } = self;
        let lines = values.iter().enumerate();
        lines
            .map(|(at, value)| format!("static {prefix}{at}: {ty} = {value};\n"))
            .collect()
    }
}

pub fn file(table: &Table, functions: &[Function<'_>]) -> File {
    let mut lists = Statics::new("P", "&[Param]");
    let mut forms = Statics::new("F", "Form");
    let mut rows = String::new();
    for (index, function) in functions.iter().enumerate() {
        let listed = joined(&function.forms, |entry| {
            let mut reference = |entry: &Entry, in_place: &str| {
                let params = joined(&form::parameters(entry), |each| param(entry, each));
                let params = lists.name_of(format!("&[{params}]"));
                format!("&{}", forms.name_of(form_of(entry, &params, in_place)))
            };
            let in_place = match table.in_place_form_of(entry) {
                Some(other) if entry.tags.python_inplace => {
                    format!("Some({})", reference(other, "None"))
                }
                _ => "None".into(),
            };
            reference(entry, &in_place)
        });
        let place = match function.place {
            Place::Method => "Method",
            Place::Function => "Function",
            Place::Attribute => "Attribute",
        };
        rows += &format!(
            "    Function {{ name: {:?}, doc: c{:?}, place: Place::{place}, spread: {}, takes_axis: {}, forms: &[{listed}], entry: entry::<{index}> }},\n",
            function.name,
            docstring(function),
            function.spread,
            function.takes_axis,
        );
    }
    let enums = table.enums.iter().map(|choices| {
        let pairs = joined(&choices.variants, |v| {
            format!("({:?}, {})", v.text(), v.code)
        });
        format!(
            "pub const {}: &[(&str, i64)] = &[{pairs}];\n",
            choices.name.to_uppercase()
        )
    });
    File {
        path: "bindings/python/src/generated/signatures.rs",
        text: format!(
            "// {NOTICE}\n{PRELUDE}\n{}\n{}\n{}\npub static FUNCTIONS: [Function; {}] = [\n{rows}];\n",
            enums.collect::<String>(),
            lists.code(),
            forms.code(),
            functions.len(),
        ),
    }
}

/// With the signature in front, where `inspect` reads it.
fn docstring(function: &Function<'_>) -> String {
    let (name, signatures) = (function.name, function.signatures());
    let mut doc = function.doc();
    let mut parts = signatures[0].parts(false);
    if signatures.len() > 1 {
        let each = signatures
            .iter()
            .map(|s| format!("\n{name}({})", s.parts(false).join(", ")));
        doc = format!("{doc}\n{}", each.collect::<String>());
        parts = vec!["*args".into(), "**kwargs".into()];
    }
    if function.place == Place::Method {
        parts.insert(0, "$self".into());
    }
    format!("{name}({})\n--\n\n{doc}", parts.join(", "))
}

/// How long a call may take: `Long`, `Brief`, or `Sized` if that depends on its arguments.
pub fn pace(entry: &Entry) -> &'static str {
    let is_view = |ty| matches!(ty, Type::View | Type::Views);
    let has_size = entry.has(Type::Shape) || entry.params.iter().any(|p| p.ty.holds_tensors());
    if entry.tags.slow || (entry.creates() && !has_size) {
        "Long"
    } else if entry.results.iter().any(|result| is_view(result.ty)) {
        "Brief"
    } else {
        "Sized"
    }
}

fn form_of(entry: &Entry, params: &str, in_place: &str) -> String {
    let (gives, outputs) = match &entry.results[..] {
        [] if entry.chains() => ("Receiver".into(), 0),
        [] => ("Nothing".into(), 0),
        [one] => match one.ty.repr() {
            Repr::Tensors => ("Tensors".into(), 3),
            Repr::String => ("Text".into(), 3),
            repr => (format!("{repr:?}"), 1),
        },
        several => {
            let names = joined(several, |result| format!("{:?}", result.name));
            let gives = format!("Several({:?}, &[{names}])", form::tuple_name(entry));
            (gives, several.len())
        }
    };
    let width = |param: &Param| match param.ty.repr() {
        Repr::Tensors | Repr::Ints | Repr::Floats | Repr::Options => 2,
        _ => 1,
    };
    let count = entry.params.iter().map(width).sum::<usize>() + outputs;
    format!(
        "Form {{ params: {params}, list: {:?}, gives: Gives::{gives}, pace: Pace::{}, creates: {}, in_place: {in_place}, needs_libtorch: {}, call: |{}a| {} }}",
        form::first_list(entry),
        pace(entry),
        entry.creates(),
        matches!(entry.body, Body::Calls { .. }),
        if count == 0 { "_" } else { "" },
        format_args!(
            "unsafe {{ ffi::tx_{}({}) }}",
            entry.name,
            joined(0..count, |at| format!("a.at({at})"))
        ),
    )
}

fn param(entry: &Entry, param: &Param) -> String {
    let kind = match param.ty {
        _ if form::keeps_extents(entry, param) => "Extents".into(),
        Type::Enum(choices) => format!("Choice({})", choices.name.to_uppercase()),
        Type::IndexTensors | Type::Shape => format!("{:?}", param.ty),
        _ => format!("{:?}", param.ty.repr()),
    };
    let missing = match (param.ty, &param.default) {
        _ if param.optional => "Null".into(),
        (_, None | Some(Literal::Absent)) => "Error".into(),
        (Type::Enum(choices), Some(Literal::Name(name))) => {
            format!(
                "Int({})",
                choices.variant(name).expect("it was checked").code
            )
        }
        (Type::Device, _) => "Cpu".into(),
        (_, Some(Literal::Name(name))) => format!("DType(dtype::{})", name.to_uppercase()),
        (_, Some(Literal::Bool(flag))) => format!("Bool({flag})"),
        (_, Some(Literal::Int(int))) => format!("Int({int})"),
        (_, Some(Literal::Float(real))) => format!("Float({real})"),
        (_, Some(list)) => format!("List(&{list})"),
    };
    let name = if param.is_receiver() {
        "input"
    } else {
        &param.name
    };
    format!(
        "Param {{ name: {name:?}, kind: K::{kind}, missing: M::{missing}, keyword_only: {} }}",
        param.keyword_only
    )
}
