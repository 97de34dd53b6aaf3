//! `api.json`: the whole C ABI as data, for generators outside this project. docs/table.md has
//! its format.

mod roles;

use anyhow::{Context, Result, bail};
use cbindgen::Bindings;
use cbindgen::ir::{self, Documentation, Function, ItemContainer};
use serde_json::{Value, json};

use self::roles::{Signature, is_release, pointee};
use super::{File, NOTICE};
use crate::table::{Argument, Body, Entry, Literal, Param, Passed, Repr, Table, Type};

/// Raised only if a field changes its meaning.
const FORMAT: u32 = 1;

pub fn file(table: &Table, abi: &Bindings) -> Result<File> {
    let mut constants = macros(abi.config.after_includes.as_deref().unwrap_or_default());
    for constant in &abi.constants {
        constants.push(json!({
            "name": constant.export_name, "type": type_of(&constant.ty),
            "value": number(&constant.value)?, "doc": doc(&constant.documentation),
        }));
    }
    let enums = table.enums.iter().map(|choices| {
        let values = choices.variants.iter().map(|variant| {
            let by_name = matches!(variant.passed, Passed::Text(_));
            json!({"name": variant.name, "value": variant.code, "pytorch": variant.text(), "passed_by_name": by_name})
        });
        json!({"name": choices.name, "doc": choices.doc, "values": Vec::from_iter(values)})
    });
    let types = abi.items.iter().map(|item| declared(item, abi));
    let functions = abi.functions.iter().map(|each| function(each, abi));
    let sections = [
        ("constants", constants),
        ("types", types.collect::<Result<_>>()?),
        ("enums", enums.collect()),
        ("functions", functions.collect::<Result<_>>()?),
        ("operators", table.entries.iter().map(operator).collect()),
    ];
    // One item to a line, so that a change is a short diff.
    let sections = sections.map(|(name, items)| {
        let lines: Vec<_> = items.iter().map(Value::to_string).collect();
        format!("{name:?}: [\n{}\n]", lines.join(",\n"))
    });
    let header = abi.config.header.as_deref().unwrap_or_default();
    let conventions: Vec<_> = (header.lines())
        .map(|line| line.trim_start_matches(['/', ' ', '*']))
        .filter(|line| !line.is_empty())
        .collect();
    Ok(File {
        path: "api.json",
        text: format!(
            "{{\n\"notice\": {NOTICE:?},\n\"format\": {FORMAT},\n\"conventions\": {},\n{}\n}}\n",
            json!(conventions.join("\n")),
            sections.join(",\n")
        ),
    })
}

/// The constants that the header defines by hand: numbers, dtypes and devices.
fn macros(text: &str) -> Vec<Value> {
    let mut found: Vec<Value> = Vec::new();
    let mut comment = "";
    for line in text.lines() {
        if let Some(text) = line.strip_prefix("/* ") {
            comment = text.trim_end_matches(" */");
        }
        let definition = line
            .strip_prefix("#define ")
            .and_then(|l| l.split_once(' '));
        let Some((name, value)) = definition.filter(|(name, _)| !name.contains('(')) else {
            continue;
        };
        let known = |text: &str| match found.iter().find(|other| other["name"] == text) {
            Some(other) => other["value"].clone(),
            None => json!(text.parse::<i64>().ok()),
        };
        let literal = value.strip_prefix("TX_PRIVATE_");
        let (ty, value) = match literal.and_then(|call| call.split_once('(')) {
            Some((ty, fields)) => {
                let fields = fields.trim_end_matches(')').split(", ");
                (
                    format!("tx_{}", ty.to_lowercase()),
                    fields.map(known).collect(),
                )
            }
            None => ("int32_t".into(), known(value)),
        };
        found.push(json!({"name": name, "type": {"name": ty}, "value": value, "doc": comment}));
    }
    found
}

fn number(value: &ir::Literal) -> Result<i64> {
    Ok(match value {
        ir::Literal::Expr(text) => (text.trim_end_matches(['u', 'l', 'U', 'L']).parse())
            .with_context(|| format!("the constant {text} is not an integer"))?,
        ir::Literal::Cast { value, .. } => number(value)?,
        ir::Literal::PostfixUnaryOp { op: "-", value } => -number(value)?,
        ir::Literal::BinOp {
            left,
            op: "<<",
            right,
        } => number(left)? << number(right)?,
        _ => bail!("a constant of the C ABI must be a plain number, not {value:?}"),
    })
}

fn doc(documentation: &Documentation) -> String {
    let lines: Vec<_> = documentation.doc_comment.iter().map(|l| l.trim()).collect();
    lines.join("\n")
}

fn type_of(ty: &ir::Type) -> Value {
    match ty {
        ir::Type::Ptr { ty, is_const, .. } => json!({"pointer": type_of(ty), "const": is_const}),
        ir::Type::Array(item, length) => {
            json!({"array": type_of(item), "length": length.as_str().parse::<u64>().ok()})
        }
        ir::Type::FuncPtr { ret, args, .. } => {
            let args = args
                .iter()
                .map(|(name, ty)| json!({"name": name, "type": type_of(ty)}));
            json!({"callback": Vec::from_iter(args), "returns": type_of(ret)})
        }
        named => json!({"name": name_of(named)}),
    }
}

/// C's name for a type, or nothing for a pointer, an array or a callback.
fn name_of(ty: &ir::Type) -> String {
    let rust = match ty {
        ir::Type::Path(path) => return path.export_name().trim_start_matches("struct ").into(),
        ir::Type::Primitive(primitive) => primitive.to_repr_rust(),
        _ => "",
    };
    match (rust, rust.split_at_checked(1)) {
        ("f32", _) => "float".into(),
        ("f64", _) => "double".into(),
        ("usize", _) => "size_t".into(),
        ("isize", _) => "ptrdiff_t".into(),
        (_, Some(("i", bits))) => format!("int{bits}_t"),
        (_, Some(("u", bits))) => format!("uint{bits}_t"),
        _ => rust.trim_start_matches("c_").into(),
    }
}

fn declared(item: &ItemContainer, abi: &Bindings) -> Result<Value> {
    Ok(match item {
        ItemContainer::OpaqueItem(item) => {
            let names = abi.functions.iter().filter(|function| {
                let subject = function.args.first().and_then(|arg| pointee(&arg.ty));
                is_release(function.path.name())
                    && subject.is_some_and(|(ty, _)| name_of(ty) == item.export_name)
            });
            let release = names.map(|function| function.path.name()).next();
            json!({"name": item.export_name, "kind": "handle", "release": release, "doc": doc(&item.documentation)})
        }
        ItemContainer::Typedef(item) => {
            let mut aliased = type_of(&item.aliased);
            if let ir::Type::FuncPtr { args, .. } = &item.aliased {
                let args = args.iter().map(|(name, ty)| (name, ty));
                let signature = Signature::new(&item.export_name, args, &item.annotations, abi);
                aliased["callback"] = signature.described()?.into();
            }
            json!({"name": item.export_name, "kind": "alias", "type": aliased, "doc": doc(&item.documentation)})
        }
        ItemContainer::Struct(item) => {
            let fields = item.fields.iter().map(|field| {
                json!({"name": field.name, "type": type_of(&field.ty), "doc": doc(&field.documentation)})
            });
            let grows = item
                .fields
                .first()
                .is_some_and(|field| field.name == "size");
            json!({
                "name": item.export_name, "kind": "struct", "fields": Vec::from_iter(fields),
                "grows": grows, "doc": doc(&item.documentation),
            })
        }
        _ => bail!("the C ABI may hold no enum, union or static"),
    })
}

fn function(function: &Function, abi: &Bindings) -> Result<Value> {
    let name = function.path.name();
    let args = function.args.iter().map(|arg| (&arg.name, &arg.ty));
    let parameters = Signature::new(name, args, &function.annotations, abi).described()?;
    Ok(json!({
        "name": name, "doc": doc(&function.documentation), "parameters": parameters,
        "returns": type_of(&function.ret),
    }))
}

fn operator(entry: &Entry) -> Value {
    let results = entry.results.iter().map(|result| {
        let mut described = json!({"name": result.name, "type": result.ty.name()});
        mark(&mut described, [("optional", result.optional)]);
        if let Some(flag) = &result.condition {
            described["if"] = json!(flag);
        }
        described
    });
    let mut described = json!({
        "name": entry.name, "function": format!("tx_{}", entry.name), "group": entry.group,
        "doc": entry.doc, "parameters": Vec::from_iter(entry.params.iter().map(parameter)),
        "results": Vec::from_iter(results), "also_named": entry.tags.offered_as,
    });
    let facts = [
        ("pointwise", entry.tags.pointwise),
        ("broadcasts", entry.tags.broadcasts),
        (
            "row_major",
            entry.tags.row_major || entry.tags.julia_by_hand,
        ),
        ("first_release", entry.is_first_release),
    ];
    mark(&mut described, facts);
    if let Body::Calls { calls, .. } = &entry.body {
        let calls = calls.iter().map(|call| {
            let args = Vec::from_iter(call.args.iter().map(argument));
            json!({"operator": call.operator(), "arguments": args, "since": call.since})
        });
        described["calls"] = calls.collect();
    }
    described
}

/// Sets each fact that holds, and leaves the others out.
fn mark<const N: usize>(object: &mut Value, facts: [(&str, bool); N]) {
    for (name, _) in facts.into_iter().filter(|fact| fact.1) {
        object[name] = json!(true);
    }
}

fn parameter(param: &Param) -> Value {
    let name = format!(
        "{}{}",
        param.local(),
        if param.optional { "_or_null" } else { "" }
    );
    let in_c = match param.ty.repr() {
        Repr::Options => vec!["dtype".into(), "device".into()],
        Repr::Tensors | Repr::Ints | Repr::Floats => vec![name, format!("{}_count", param.name)],
        _ => vec![name],
    };
    let mut described = json!({"name": param.name, "type": param.ty.name(), "c": in_c});
    let facts = [
        ("optional", param.optional),
        ("written", param.written),
        ("keyword_only", param.keyword_only),
        ("enum", matches!(param.ty, Type::Enum(_))),
    ];
    mark(&mut described, facts);
    if let Some(default) = &param.default {
        described["default"] = literal(default);
    }
    described
}

fn literal(value: &Literal) -> Value {
    match value {
        Literal::Absent => Value::Null,
        Literal::Bool(flag) => json!(flag),
        Literal::Int(int) => json!(int),
        Literal::Float(text) => json!(text.parse::<f64>().ok()),
        Literal::List(items) => json!(items),
        Literal::Name(name) => json!(name),
    }
}

fn argument(arg: &Argument) -> Value {
    match arg {
        Argument::Param(name) | Argument::Repeated(name) => json!({"parameter": name}),
        Argument::Literal(value) => json!({"value": literal(value)}),
        Argument::Text(text) => json!({"value": text}),
        Argument::List(items) => json!({"list": Vec::from_iter(items.iter().map(argument))}),
        Argument::Default => json!({}),
    }
}
