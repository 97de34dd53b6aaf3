//! The table's operators in Julia, counting from 1.

use anyhow::{Result, bail};

use super::identifier;
use crate::generate::{joined, wrapped};
use crate::table::{Entry, Enum, Literal, Output, Param, Repr, Table, Type};

pub fn code(table: &Table) -> Result<String> {
    let functions = table.entries.iter().map(|entry| function(entry, table));
    let functions = functions.collect::<Result<String>>()?;
    let enums: String = table.enums.iter().map(|e| enumeration(e)).collect();
    let listed = |chosen: fn(&Entry) -> bool| {
        let entries = table.entries.iter().filter(|entry| chosen(entry));
        wrapped("   ", &joined(entries, name_of))
    };
    Ok(format!(
        "export\n{}\npublic {}\n{enums}\n{functions}const ELEMENT_WISE = (\n{})\n\nconst LATER_OPERATORS = (\n{})\n",
        listed(is_exported),
        listed(|entry| !is_exported(entry)).trim_start(),
        listed(|entry| entry.tags.pointwise && !entry.results.is_empty()),
        listed(|entry| !entry.is_first_release),
    ))
}

/// A new export could clash with another package's in a program that uses both.
fn is_exported(entry: &Entry) -> bool {
    entry.is_first_release && !entry.tags.unexported
}

fn name_of(entry: &Entry) -> String {
    match entry.name.strip_suffix('_') {
        Some(stem) => format!("{stem}!"),
        None => entry.name.clone(),
    }
}

fn constant_of(choices: &Enum) -> String {
    format!("{}_CODES", choices.name.to_uppercase())
}

fn enumeration(choices: &Enum) -> String {
    let codes = joined(&choices.variants, |v| format!("{}={}", v.name, v.code));
    format!("const {} = ({codes})\n", constant_of(choices))
}

/// A parameter of the Julia function.
struct Argument {
    name: String,
    ty: String,
    default: Option<String>,
    keyword_only: bool,
}

fn arguments_of(entry: &Entry) -> Vec<Argument> {
    entry.params.iter().flat_map(arguments).collect()
}

fn function(entry: &Entry, table: &Table) -> Result<String> {
    // `shapes.jl` builds the function that Julia expects on `row_major_NAME`.
    let by_hand = entry.tags.julia_by_hand;
    let name = format!(
        "{}{}",
        if by_hand { "row_major_" } else { "" },
        name_of(entry)
    );
    let args = arguments_of(entry);
    let doc = if by_hand {
        String::new()
    } else {
        docstring(entry, &name, &args)
    };
    let (mut lines, mut more, mut others) = (body(entry)?, "", String::new());
    if let Some(full) = table.full_form_of(entry).filter(|_| entry.is_method()) {
        others = format!(
            "{name}(t::{}, rest...; more...) = {}(t, rest...; more...)\n",
            args[0].ty, full.name
        );
        // Keywords play no part in dispatch, so a method that has some must pass the others on.
        let (optional, required): (Vec<_>, Vec<_>) = args.iter().partition(|a| a.default.is_some());
        if !optional.is_empty() && optional.iter().all(|arg| full.param(&arg.name).is_some()) {
            let [required, optional] = [required, optional].map(|a| joined(a, |a| a.name.clone()));
            let call = format!("{}({required}; {optional}, more...)", full.name);
            lines.insert(0, format!("isempty(more) || return {call}"));
            more = ", more...";
        }
    }
    let types: Vec<_> = entry.params.iter().map(|param| param.ty).collect();
    if types == [Type::Shape, Type::Options] {
        others = format!(
            "{name}(shape::Vararg{{Integer}}; options...) = {name}(shape; options...)\n\
             {name}(T::Type, shape::Vararg{{Integer}}; options...) = {name}(shape, T; options...)\n\
             {name}(T::Type, shape::Tuple; options...) = {name}(shape, T; options...)\n"
        );
    }
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    Ok(format!(
        "{doc}function {name}({}{more})\n{body}end\n{others}\n",
        signature(&args)
    ))
}

/// A parameter with a default may be given by position or by keyword.
fn signature(args: &[Argument]) -> String {
    let positional = args.iter().filter(|arg| !arg.keyword_only);
    let positional = joined(
        positional,
        |Argument {
             name, ty, default, ..
         }| match default {
            Some(default) => format!("_{name}::{ty}={default}"),
            None => format!("{name}::{ty}"),
        },
    );
    let keywords = args
        .iter()
        .filter(|arg| arg.keyword_only || arg.default.is_some());
    let keywords = joined(keywords, |arg| {
        let Argument { name, ty, .. } = arg;
        match &arg.default {
            None => format!("{name}::{ty}"),
            Some(default) if arg.keyword_only => format!("{name}::{ty}={default}"),
            Some(_) => format!("{name}::{ty}=_{name}"),
        }
    });
    match keywords.as_str() {
        "" => positional,
        _ => format!("{positional};\n        {keywords}"),
    }
}

fn docstring(entry: &Entry, name: &str, args: &[Argument]) -> String {
    let shown = |keyword_only: bool| {
        let chosen = args.iter().filter(|arg| arg.keyword_only == keyword_only);
        joined(chosen, |arg| match &arg.default {
            Some(default) => format!("{}={}", arg.name, default.replace("CPU", "\"cpu\"")),
            None => arg.name.clone(),
        })
    };
    let usage = format!("{}; {}", shown(false), shown(true));
    let results = entry.results.iter().map(|result| result.ty);
    let mut types = entry.params.iter().map(|param| param.ty).chain(results);
    let notes = [
        (
            types.any(Type::is_counted),
            " Dimensions, positions and classes count from 1.",
        ),
        (entry.has(Type::End), " `stop` is included."),
        (
            operands(entry).len() > 1,
            " Broadcasting aligns the leading dimensions.",
        ),
        (
            entry.tags.row_major,
            " Where the order of the elements matters, it is row-major.",
        ),
    ];
    let mut doc = entry.full_doc().replace("`end`", "`stop`");
    doc.extend(notes.iter().filter(|note| note.0).map(|note| note.1));
    let doc = wrapped("", &doc.replace('\\', "\\\\").replace('$', "\\$"));
    let doc: Vec<_> = doc.lines().map(str::trim_start).collect();
    format!(
        "\"\"\"\n    {name}({})\n\n{}\n\"\"\"\n",
        usage.trim_end_matches("; "),
        doc.join("\n")
    )
}

fn arguments(param: &Param) -> Vec<Argument> {
    let argument = |name: &str, ty: &str, default| Argument {
        name: identifier(name).into(),
        ty: if param.optional {
            format!("Maybe{{{ty}}}")
        } else {
            ty.into()
        },
        default,
        keyword_only: param.keyword_only,
    };
    let default = param
        .default
        .as_ref()
        .map(|value| default_of(param.ty, value));
    let ty = match param.ty.repr() {
        Repr::Options => {
            return vec![
                argument("dtype", "DTypeLike", default),
                argument("device", "DeviceLike", Some("CPU".into())),
            ];
        }
        Repr::Tensor if param.written || (param.is_receiver() && param.ty == Type::Tensor) => {
            "Tensor"
        }
        Repr::Tensor => "TensorLike",
        Repr::Tensors | Repr::Floats => "List",
        Repr::Int if matches!(param.ty, Type::Enum(_)) => "Choice",
        Repr::Int | Repr::Seed => "Integer",
        // A lone integer for a shape goes to the method that takes each extent.
        Repr::Ints if param.ty == Type::Shape && param.name == "shape" => "List",
        Repr::Ints => "Union{Integer,List}",
        Repr::Float => "Real",
        Repr::Bool => "Bool",
        Repr::Scalar => "Number",
        Repr::String => "AbstractString",
        Repr::DType => "DTypeLike",
        Repr::Device => "DeviceLike",
        Repr::Generator => "Generator",
    };
    vec![argument(&param.name, ty, default)]
}

fn default_of(ty: Type, value: &Literal) -> String {
    let counted = |n: &i64| (n + i64::from(ty.is_counted() && *n >= 0)).to_string();
    match (ty, value) {
        (_, Literal::Absent) => "nothing".into(),
        (_, Literal::Int(n)) => counted(n),
        (_, Literal::List(items)) if items.len() == 1 => counted(&items[0]),
        (_, Literal::List(items)) => format!("({})", joined(items, counted)),
        (Type::Enum(_), name) => format!(":{name}"),
        (Type::Device, _) => "CPU".into(),
        (_, Literal::Name(dtype)) => dtype[..1].to_uppercase() + &dtype[1..],
        (_, plain) => plain.to_string(),
    }
}

/// The tensors that must be brought to one rank.
fn operands(entry: &Entry) -> Vec<&str> {
    let tensors = entry.params.iter().filter(|param| param.ty == Type::Tensor);
    let names = tensors.map(|param| identifier(&param.name));
    names
        .filter(|_| entry.tags.pointwise || entry.tags.broadcasts)
        .collect()
}

fn body(entry: &Entry) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    match &operands(entry)[..] {
        [] | [_] => {}
        [_, others @ ..] if entry.params[0].written => {
            lines.extend(
                others
                    .iter()
                    .map(|name| format!("{name} = aligned_to(t, {name})")),
            );
        }
        names => lines.push(format!("{0} = aligned({0})", names.join(", "))),
    }
    let mut args: Vec<_> = entry.params.iter().map(c_argument).collect();
    let call = |args: &[String]| format!("C.tx_{}({})", entry.name, args.join(", "));

    match entry
        .results
        .first()
        .map(|result| (result.ty, result.ty.repr()))
    {
        Some((_, Repr::String)) => {
            args.push("buffer...".into());
            lines.push(format!(
                "return received_text((buffer...) -> {})",
                call(&args)
            ));
            return Ok(lines);
        }
        Some((ty, Repr::Tensors)) => {
            let adopt = match ty {
                Type::IndexTensors => "indices_from_1 ∘ adopt",
                _ => "adopt",
            };
            args.push("C_NULL, C.TX_KEEP_LIST, count_".into());
            lines.push("count_ = Ref{Csize_t}()".into());
            lines.push(format!("check({})", call(&args)));
            lines.push(format!("return kept_list({adopt}, count_[])"));
            return Ok(lines);
        }
        _ => {}
    }

    let mut values = Vec::new();
    for result in &entry.results {
        let (ty, value) = received(result)?;
        lines.push(format!("{}_ = Ref{{{ty}}}()", result.name));
        args.push(format!("{}_", result.name));
        values.push(value);
    }
    lines.push(format!("check({})", call(&args)));
    let writes_receiver = entry.is_method() && entry.params[0].written;
    lines.push(match &values[..] {
        [] if writes_receiver || entry.chains() => "return t".into(),
        [] => "return nothing".into(),
        [value] => format!("return {value}"),
        _ => {
            let fields = entry.results.iter().zip(&values);
            let fields = joined(fields, |(result, value)| format!("{}={value}", result.name));
            match entry.results.iter().any(|result| result.optional) {
                true => format!("return present(({fields}))"),
                false => format!("return ({fields})"),
            }
        }
    });
    Ok(lines)
}

fn c_argument(param: &Param) -> String {
    let name = identifier(&param.name);
    let (converted, c_type) = match (param.ty, param.ty.repr()) {
        (Type::Indices | Type::Labels, _) => (format!("indices_from_0({name})"), "Handle"),
        (Type::IndexTensors, _) => (format!("index_list({name})"), ""),
        // A class label. It is lowered by one, like the classes that it is compared with.
        (Type::Label, _) => (format!("{name} - 1"), "Int64"),
        (Type::Dim | Type::Position, _) => (format!("from_0({name}, :{name})"), "Int64"),
        (Type::Dims | Type::Positions, _) => (format!("dims_from_0({name})"), "Int64"),
        (Type::End, _) => (format!("past({name})"), "Int64"),
        (Type::Enum(e), _) => (
            format!("code_of({name}, {}, :{name})", constant_of(e)),
            "Int64",
        ),
        (_, Repr::Tensor) if !param.is_receiver() => (format!("as_tensor({name})"), "Handle"),
        (_, Repr::Tensors) => (format!("HandleList({name})"), ""),
        (_, Repr::Ints) => (format!("c_ints({name})"), "Int64"),
        (_, Repr::Floats) => (format!("c_floats({name})"), "Float64"),
        (_, Repr::Scalar) => (format!("c_scalar({name})"), "C.tx_scalar"),
        (_, Repr::DType) => (format!("c_dtype({name})"), "C.tx_dtype"),
        (_, Repr::Device) => (format!("c_device({name})"), "C.tx_device"),
        (_, Repr::Options) => ("c_dtype(dtype), c_device(device)".into(), ""),
        (_, Repr::Float) => (name.into(), "Float64"),
        (_, Repr::Bool) => (name.into(), "Bool"),
        _ => (name.into(), "Int64"),
    };
    let if_present = |value: &str, absent: &str| match param.optional {
        true => format!("({name} === nothing ? {absent} : {value})"),
        false => value.into(),
    };
    match param.ty.repr() {
        Repr::Tensors | Repr::Ints | Repr::Floats => format!(
            "{}, {}",
            if_present(&converted, "C_NULL"),
            if_present(&format!("length({name})"), "0")
        ),
        Repr::Tensor | Repr::Generator => if_present(&converted, "C_NULL"),
        _ if param.optional => if_present(&format!("Ref{{{c_type}}}({converted})"), "C_NULL"),
        _ => converted,
    }
}

/// A result's C type, and the expression that makes Julia's value of it.
fn received(result: &Output) -> Result<(&'static str, String)> {
    let value = format!("{}_[]", result.name);
    let adopt = if result.optional {
        "adopt_if_any"
    } else {
        "adopt"
    };
    Ok(match (result.ty, result.ty.repr()) {
        (Type::Indices, _) => ("Handle", format!("indices_from_1({adopt}({value}))")),
        (_, Repr::Tensor) => ("Handle", format!("{adopt}({value})")),
        (_, Repr::Int) => ("Int64", value),
        (_, Repr::Float) => ("Float64", value),
        (_, Repr::Bool) => ("Bool", value),
        (_, Repr::Scalar) => ("C.tx_scalar", format!("number_of({value})")),
        _ => bail!("`{}` cannot be a result", result.ty.name()),
    })
}
