//! Reads the table's notation, and refuses an entry that contradicts itself.

use anyhow::{Context, Result, bail, ensure};

use super::types::Variant;
use super::{
    Argument, Body, Call, Entry, Enum, FIRST_RELEASE, Literal, Output, Param, Passed, Repr, Tags,
    Type,
};

type Enums = Vec<&'static Enum>;

/// A line that declares something, with what stands above it.
struct Line<'a> {
    file: &'a str,
    number: usize,
    group: &'a str,
    doc: Option<&'a str>,
    text: &'a str,
    tags: &'a str,
}

impl Line<'_> {
    fn read<T>(&self, reader: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let doc = self
            .doc
            .context("it needs a doc line that starts with `| `");
        doc.and_then(reader)
            .with_context(|| format!("{}, line {}", self.file, self.number))
    }
}

fn lines<'a>(file: &'a str, text: &'a str) -> Vec<Line<'a>> {
    let (mut group, mut doc, mut found) = ("", None, Vec::new());
    for (index, line) in text.lines().enumerate() {
        if let Some(title) = line.strip_prefix("# ") {
            group = title;
        } else if let Some(sentence) = line.strip_prefix("| ") {
            doc = Some(sentence);
        } else if !line.is_empty() && !line.starts_with("//") {
            let (text, tags) = line.split_once(" ; ").unwrap_or((line, ""));
            found.push(Line {
                file,
                number: index + 1,
                group,
                doc: doc.take(),
                text,
                tags,
            });
        }
    }
    found
}

/// The enums and the entries of these files, as written.
pub fn parse(files: &[(String, String)]) -> Result<(Enums, Vec<Entry>)> {
    let all = files.iter().flat_map(|(name, text)| lines(name, text));
    let (declared, written): (Vec<_>, Vec<_>) = all.partition(|l| l.text.starts_with("enum "));
    let enums = (declared.iter())
        .map(|line| line.read(|doc| choices(line, doc)))
        .collect::<Result<Enums>>()?;
    let mut entries: Vec<Entry> = Vec::new();
    for line in &written {
        entries.push(line.read(|doc| {
            let entry = entry(line, doc, &enums)?;
            let is_new = entries.iter().all(|other| other.name != entry.name);
            ensure!(is_new, "{} is there twice", entry.name);
            Ok(entry)
        })?);
    }
    Ok((enums, entries))
}

fn choices(line: &Line<'_>, doc: &str) -> Result<&'static Enum> {
    let (name, variants, _) = parenthesized(&line.text["enum ".len()..])?;
    let mut choices = Enum {
        name: name.into(),
        doc: doc.into(),
        ..Enum::default()
    };
    for (position, variant) in (0..).zip(items(variants)) {
        let (name, value) = variant.split_once(" = ").unwrap_or((variant, variant));
        let (code, passed) = match value.parse() {
            Ok(code) => (code, Passed::Code),
            Err(_) => (position, Passed::Text(value.trim_matches('"').into())),
        };
        let name = name.into();
        choices.variants.push(Variant { name, code, passed });
    }
    for tag in items(line.tags) {
        *match tag {
            "given" => &mut choices.given,
            "cpp_given" => &mut choices.cpp_given,
            "rust_number" => &mut choices.rust_number,
            "cpp_number" => &mut choices.cpp_number,
            _ => bail!("there is no tag `{tag}` for an enum"),
        } = true;
    }
    Ok(Box::leak(Box::new(choices)))
}

fn entry(line: &Line<'_>, doc: &str, enums: &Enums) -> Result<Entry> {
    let (name, declared, rest) = parenthesized(line.text)?;
    let (results, body) = rest.split_once(" = ").unwrap_or((rest, name));
    let results: Vec<_> = match results.trim().strip_prefix("-> ") {
        None if results.trim().is_empty() => Vec::new(),
        None => bail!("expected `-> ` before {results}"),
        Some(results) => items(results.trim_matches(['(', ')']))
            .map(output)
            .collect::<Result<_>>()?,
    };
    let (mut params, mut keyword_only) = (Vec::new(), false);
    for text in items(declared) {
        match text {
            "*" => keyword_only = true,
            _ => params.push(param(text, keyword_only, enums)?),
        }
    }
    let entry = Entry {
        group: line.group.into(),
        name: name.into(),
        doc: doc.into(),
        body: body_of(body, name, &params)?,
        params,
        results,
        tags: tags(line.tags)?,
        is_first_release: line.file == FIRST_RELEASE,
    };
    check(&entry)?;
    Ok(entry)
}

fn check(entry: &Entry) -> Result<()> {
    for result in &entry.results {
        let is_own = entry.param(&result.name).is_none();
        ensure!(
            is_own,
            "a parameter and a result are both `{}`",
            result.name
        );
        if let Some(flag) = &result.condition {
            let is_flag = entry.param(flag).is_some_and(|flag| flag.ty == Type::Bool);
            ensure!(is_flag, "there is no flag `{flag}`");
        }
        let is_fit = entry.results.len() == 1 || result.ty.repr() == Repr::Tensor;
        ensure!(is_fit, "each of several results must be one tensor");
    }
    if let Body::Calls { calls, .. } = &entry.body {
        for param in &entry.params {
            let is_condition = |result: &Output| result.condition.as_ref() == Some(&param.name);
            let passing = calls.iter().filter(|call| call.passes(param)).count();
            let is_used = passing == calls.len() || (param.optional && passing > 0);
            ensure!(
                is_used || entry.results.iter().any(is_condition),
                "the body would ignore `{}`",
                param.name
            );
        }
    }
    Ok(())
}

/// What stands before, in and after the first parentheses.
fn parenthesized(text: &str) -> Result<(&str, &str, &str)> {
    let (name, rest) = text.split_once('(').context("expected `name(`")?;
    let (inside, rest) = rest.split_once(')').context("expected `)`")?;
    Ok((name, inside, rest))
}

/// Splits at the commas that are outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let at_comma = move |c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    list.split(at_comma)
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn bracketed(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

fn type_of(text: &str, enums: &Enums) -> Result<(Type, bool)> {
    let name = text.trim_end_matches('?');
    let choices = enums.iter().find(|choices| choices.name == name);
    let ty = Type::named(name).or(choices.map(|choices| Type::Enum(choices)));
    let ty = ty.with_context(|| format!("there is no type `{name}`"))?;
    let is_needed = matches!(
        ty.repr(),
        Repr::Tensors | Repr::Seed | Repr::String | Repr::Options
    );
    let optional = name != text;
    ensure!(!(optional && is_needed), "`{name}` cannot be optional");
    Ok((ty, optional))
}

fn literal(text: &str) -> Option<Literal> {
    if let Some(list) = bracketed(text) {
        let ints = items(list).map(|item| item.parse().ok());
        return ints.collect::<Option<_>>().map(Literal::List);
    }
    (text == "none")
        .then_some(Literal::Absent)
        .or(text.parse().ok().map(Literal::Bool))
        .or(text.parse().ok().map(Literal::Int))
        .or((text.parse::<f64>().is_ok_and(f64::is_finite)).then(|| Literal::Float(text.into())))
}

fn default_of(text: &str, ty: Type, optional: bool) -> Option<Literal> {
    if optional {
        return (text == "none").then_some(Literal::Absent);
    }
    let name = Some(Literal::Name(text.into()));
    match ty {
        Type::Enum(choices) => choices.variant(text).and(name),
        Type::Device => name.filter(|_| text == "cpu"),
        Type::DType | Type::Options => name.filter(|_| matches!(text, "float32" | "int64")),
        _ => literal(text).filter(|value| match (value, ty.repr()) {
            (Literal::List(items), Repr::Tensors) => items.is_empty(),
            (Literal::Bool(_), Repr::Bool)
            | (Literal::Int(_), Repr::Int | Repr::Scalar)
            | (Literal::Float(_), Repr::Float | Repr::Scalar)
            | (Literal::List(_), Repr::Ints) => true,
            _ => false,
        }),
    }
}

fn param(text: &str, keyword_only: bool, enums: &Enums) -> Result<Param> {
    let (text, default) = match text.split_once(" = ") {
        Some((text, default)) => (text, Some(default)),
        None if text.ends_with(": options") => (text, Some("float32")),
        None => (text, None),
    };
    let (name, ty) = match text {
        "self" => ("self", "tensor"),
        "mut self" => ("self", "mut tensor"),
        _ => text
            .split_once(": ")
            .with_context(|| format!("`{text}` has no type"))?,
    };
    let written = ty.starts_with("mut ");
    let (ty, optional) = type_of(ty.trim_start_matches("mut "), enums)?;
    let default = default.map(|value| {
        default_of(value, ty, optional)
            .with_context(|| format!("`{value}` cannot be the default of `{text}`"))
    });
    Ok(Param {
        name: name.into(),
        ty,
        optional,
        written,
        keyword_only,
        default: default.transpose()?,
    })
}

fn output(text: &str) -> Result<Output> {
    let (text, condition) = match text.split_once(" if ") {
        Some((text, flag)) => (text, Some(flag.to_owned())),
        None => (text, None),
    };
    let (name, ty) = text.split_once(": ").unwrap_or(("out", text));
    let (ty, optional) = type_of(ty, &Vec::new())?;
    Ok(Output {
        name: name.into(),
        ty,
        optional: optional || condition.is_some(),
        condition,
    })
}

fn tags(text: &str) -> Result<Tags> {
    let mut tags = Tags::default();
    for tag in items(text) {
        match tag.split_once(' ') {
            Some(("as", name)) => tags.offered_as.push(name.into()),
            Some(("python", name)) => tags.python_names.push(name.into()),
            Some(("rust", name)) => tags.rust_name = Some(name.into()),
            _ => *flag(&mut tags, tag).with_context(|| format!("there is no tag `{tag}`"))? = true,
        }
    }
    Ok(tags)
}

fn flag<'a>(tags: &'a mut Tags, name: &str) -> Option<&'a mut bool> {
    Some(match name {
        "pointwise" => &mut tags.pointwise,
        "broadcasts" => &mut tags.broadcasts,
        "in_place" => &mut tags.in_place,
        "reflected" => &mut tags.reflected,
        "slow" => &mut tags.slow,
        "spread" => &mut tags.spread,
        "creates" => &mut tags.creates,
        "attribute" => &mut tags.attribute,
        "row_major" => &mut tags.row_major,
        "no_axis" => &mut tags.no_axis,
        "python_inplace" => &mut tags.python_inplace,
        "python_extents" => &mut tags.python_extents,
        "python_by_hand" => &mut tags.python_by_hand,
        "julia_by_hand" => &mut tags.julia_by_hand,
        "unexported" => &mut tags.unexported,
        _ => return None,
    })
}

fn body_of(text: &str, entry: &str, params: &[Param]) -> Result<Body> {
    if text == "rust" {
        return Ok(Body::Rust);
    }
    let calls = text.trim_start_matches("mask ");
    Ok(Body::Calls {
        mask: calls != text,
        calls: (calls.split(" | "))
            .map(|text| call(text, entry, params))
            .collect::<Result<_>>()?,
    })
}

fn call(text: &str, entry: &str, params: &[Param]) -> Result<Call> {
    let (text, since) = match text.split_once(" since ") {
        Some((text, version)) => (text, Some(version.to_owned())),
        None => (text, None),
    };
    let (name, args) = if text.contains('(') {
        let (name, args, _) = parenthesized(text)?;
        let args = items(args).map(|arg| argument(arg, params));
        (name, args.collect::<Result<_>>()?)
    } else {
        let all = params.iter().map(|p| Argument::Param(p.name.clone()));
        (text, all.collect())
    };
    let (base, overloads) = name.split_at(name.find(['.', '/']).unwrap_or(name.len()));
    let base = match base.strip_prefix('@') {
        Some(builtin) => format!("tensorx::{builtin}"),
        None if base.is_empty() => format!("aten::{entry}"),
        None => format!("aten::{base}"),
    };
    let overloads = overloads.trim_start_matches('.').split('/');
    Ok(Call {
        base,
        overloads: overloads.map(String::from).collect(),
        args,
        since,
    })
}

fn argument(text: &str, params: &[Param]) -> Result<Argument> {
    let name = text.trim_start_matches('*');
    Ok(if let Some(list) = bracketed(text) {
        let items = items(list).map(|item| argument(item, params));
        Argument::List(items.collect::<Result<_>>()?)
    } else if params.iter().any(|param| param.name == name) {
        match name == text {
            true => Argument::Param(name.into()),
            false => Argument::Repeated(name.into()),
        }
    } else if text == "_" {
        Argument::Default
    } else if text.starts_with('"') {
        Argument::Text(text.trim_matches('"').into())
    } else {
        Argument::Literal(literal(text).with_context(|| format!("there is no parameter `{text}`"))?)
    })
}
