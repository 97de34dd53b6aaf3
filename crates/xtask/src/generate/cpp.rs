//! The C++ binding's typed operators: methods of `tx::Tensor`, and functions in `tx`.

use anyhow::{Result, bail};

use super::{File, NOTICE, joined, wrapped};
use crate::table::{Entry, Enum, Literal, Output, Param, Repr, Table, Type};

const PRELUDE: &str = "#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tensorx/generator.hpp>
#include <tensorx/tensor.hpp>
#include <tuple>
#include <vector>

namespace tx {
";

/// Makes an overload a template, so that an older function of the same name wins a tie.
const YIELDING: &str = "template <int = 0>\n";

pub fn files(table: &Table) -> Result<Vec<File>> {
    let mut methods = format!("// {NOTICE}\n// Included in the body of `tx::Tensor`.\n");
    let mut definitions = format!("// {NOTICE}\n{PRELUDE}");
    for entry in &table.entries {
        let (name, result, body) = (&entry.name, result_type(entry)?, body(entry)?);
        let documented = parameters(entry, 0);
        if entry.is_method() {
            let (doc, attribute) = (wrapped("  ///", &entry.full_doc()), attribute(entry));
            methods +=
                &format!("\n{doc}  {attribute}inline {result} {name}({documented}) const;\n");
            let bare = parameters(entry, usize::MAX);
            definitions +=
                &format!("\ninline {result} Tensor::{name}({bare}) const {{\n{body}}}\n");
        } else {
            let doc = wrapped("///", &entry.full_doc());
            definitions += &format!("\n{doc}inline {result} {name}({documented}) {{\n{body}}}\n");
        }
    }
    for offer in &table.offers {
        for form in offer.forms.iter().filter(|form| form.name != offer.name) {
            // A call that fits a shorter form must not fit this one too.
            let shorter = offer.forms.iter().filter(|other| {
                let mut pairs = other.params.iter().zip(&form.params);
                other.params.len() < form.params.len()
                    && pairs.all(|(a, b)| input(a).0 == input(b).0)
            });
            let required = shorter.map(|other| other.params.len() + 1).max();
            let passed = form.params.iter().filter(|param| !param.is_receiver());
            let call = format!("{}({})", form.name, joined(passed, |p| p.name.clone()));
            let (result, params) = (result_type(form)?, parameters(form, required.unwrap_or(0)));
            let head = format!("{}{result} {}({params})", attribute(form), offer.name);
            if form.is_method() {
                methods += &format!("\n  {YIELDING}  {head} const {{\n    return {call};\n  }}\n");
            } else {
                definitions += &format!("\n{YIELDING}{head} {{\n  return {call};\n}}\n");
            }
        }
    }
    let own = table.enums.iter().filter(|e| !e.cpp_given && !e.cpp_number);
    let enums: String = own.map(|choices| enumeration(choices)).collect();
    Ok(vec![
        File {
            path: "bindings/cpp/include/tensorx/generated/enums.hpp",
            text: format!(
                "// {NOTICE}\n#pragma once\n\n#include <cstdint>\n\nnamespace tx {{\n{enums}\n}}  // namespace tx\n"
            ),
        },
        File {
            path: "bindings/cpp/include/tensorx/generated/methods.inc",
            text: methods,
        },
        File {
            path: "bindings/cpp/include/tensorx/generated/operators.hpp",
            text: definitions + "\n}  // namespace tx\n",
        },
    ])
}

fn enumeration(choices: &Enum) -> String {
    let variants = joined(&choices.variants, |v| format!("{} = {}", v.name, v.code));
    let (doc, name) = (wrapped("///", &choices.doc), choices.type_name());
    format!("\n{doc}enum class {name} : int64_t {{ {variants} }};\n")
}

/// `t.set_requires_grad();` reads as if it changed `t`, so a dropped view draws a warning.
fn attribute(entry: &Entry) -> &'static str {
    match &entry.results[..] {
        [result] if result.ty == Type::View => "[[nodiscard]] ",
        _ => "",
    }
}

fn result_type(entry: &Entry) -> Result<String> {
    let types = entry.results.iter().map(output_type);
    Ok(match &types.collect::<Result<Vec<_>>>()?[..] {
        [] if entry.chains() => "const Tensor&".into(),
        [] => "void".into(),
        [only] => (*only).into(),
        several => format!("std::tuple<{}>", several.join(", ")),
    })
}

fn output_type(result: &Output) -> Result<&'static str> {
    Ok(match result.ty.repr() {
        Repr::Tensor if result.optional => "std::optional<Tensor>",
        Repr::Tensor => "Tensor",
        Repr::Tensors => "std::vector<Tensor>",
        Repr::Int => "int64_t",
        Repr::Float => "double",
        Repr::Bool => "bool",
        Repr::Scalar => "Scalar",
        Repr::String => "std::string",
        _ => bail!("`{}` cannot be a result in C++", result.ty.name()),
    })
}

/// The parameter list, in which the first `required`, counting a receiver, have no default.
fn parameters(entry: &Entry, required: usize) -> String {
    let params = entry.params.iter().enumerate();
    joined(
        params.filter(|(_, param)| !param.is_receiver()),
        |(at, param)| {
            let default = default_of(param).filter(|_| at >= required);
            let default = default.map_or(String::new(), |value| format!(" = {value}"));
            format!("{} {}{default}", input(param).0, param.name)
        },
    )
}

fn default_of(param: &Param) -> Option<String> {
    Some(match (param.ty, param.default.as_ref()?) {
        (Type::Options, _) => "{}".into(),
        (Type::Generator, _) => "nullptr".into(),
        (_, Literal::Absent) => "std::nullopt".into(),
        (Type::Enum(choices), Literal::Name(name)) if choices.cpp_number => {
            choices.constant(choices.variant(name)?)
        }
        (Type::Enum(choices), name) => format!("{}::{name}", choices.type_name()),
        (Type::Device, _) => "Device::cpu()".into(),
        (_, value) => value.to_string().replace('[', "{").replace(']', "}"),
    })
}

/// A parameter's C++ type, and the C arguments that it becomes.
fn input(param: &Param) -> (String, String) {
    let name = &param.name;
    let list = |ty: &str| (ty.into(), format!("{name}.data(), {name}.size()"));
    let value = |ty: &str| match param.optional {
        true => (
            format!("std::optional<{ty}>"),
            format!("detail::address({name})"),
        ),
        false => (ty.into(), name.clone()),
    };
    match param.ty.repr() {
        Repr::Tensor if param.is_receiver() => (String::new(), "checked()".into()),
        Repr::Tensor if param.optional => ("OptionalTensor".into(), format!("{name}.get()")),
        Repr::Tensor => ("const Tensor&".into(), format!("detail::handle_of({name})")),
        Repr::Tensors if param.ty == Type::IndexTensors => (
            "Span<OptionalTensor>".into(),
            format!("detail::handles_of({name}), {name}.size()"),
        ),
        Repr::Tensors => list("TensorList"),
        Repr::Ints if param.optional => list("OptionalInts"),
        Repr::Ints => list("Ints"),
        Repr::Floats if param.optional => list("OptionalSpan<double>"),
        Repr::Floats => list("Span<double>"),
        Repr::Int => match param.ty {
            Type::Enum(choices) if !choices.cpp_number => (
                value(&choices.type_name()).0,
                match param.optional {
                    true => format!("detail::code_address({name})"),
                    false => format!("static_cast<int64_t>({name})"),
                },
            ),
            _ => value("int64_t"),
        },
        Repr::Seed => value("uint64_t"),
        Repr::Float => value("double"),
        Repr::Bool => value("bool"),
        Repr::Scalar => value("Scalar"),
        Repr::DType => value("DType"),
        Repr::Device => value("Device"),
        Repr::String => (
            "const std::string&".into(),
            format!("detail::c_string({name})"),
        ),
        Repr::Generator if param.optional => {
            ("Generator*".into(), format!("detail::handle_of({name})"))
        }
        Repr::Generator => ("Generator&".into(), format!("{name}.get()")),
        Repr::Options => {
            let dtype = param.default.as_ref().expect("options have a default");
            (
                "Options".into(),
                format!("{name}.dtype.value_or({dtype}), {name}.device"),
            )
        }
    }
}

fn body(entry: &Entry) -> Result<String> {
    let function = format!("tx_{}", entry.name);
    let mut args: Vec<_> = entry.params.iter().map(|param| input(param).1).collect();
    let mut lines = Vec::new();
    if !entry.is_method() {
        lines.push("detail::check_abi();".to_owned());
    }
    match entry.results.first().map(|result| result.ty.repr()) {
        Some(Repr::String) => {
            args.insert(0, function);
            lines.push(format!("return detail::text_of({});", args.join(", ")));
        }
        Some(Repr::Tensors) => {
            args.push("nullptr, TX_KEEP_LIST, &count_".into());
            lines.push("size_t count_ = 0;".into());
            lines.push(format!("check({function}({}));", args.join(", ")));
            lines.push("return detail::kept_list(count_);".into());
        }
        _ => {
            for result in &entry.results {
                lines.push(format!("{} {}_{{}};", c_type(result)?, result.name));
                args.push(format!("&{}_", result.name));
            }
            lines.push(format!("check({function}({}));", args.join(", ")));
            match &entry.results[..] {
                [] if entry.chains() => lines.push("return *this;".into()),
                [] => {}
                [only] => lines.push(format!("return {};", received(only))),
                several => lines.push(format!("return {{{}}};", joined(several, received))),
            }
        }
    }
    Ok(format!("  {}\n", lines.join("\n  ")))
}

fn c_type(result: &Output) -> Result<&'static str> {
    Ok(match result.ty.repr() {
        Repr::Tensor => "tx_tensor*",
        Repr::Scalar => "tx_scalar",
        _ => output_type(result)?,
    })
}

/// The expression that takes over a C output.
fn received(result: &Output) -> String {
    let name = format!("{}_", result.name);
    match result.ty.repr() {
        Repr::Tensor if result.optional => {
            format!("{name} != nullptr ? std::optional(Tensor::adopt({name})) : std::nullopt")
        }
        Repr::Tensor => format!("Tensor::adopt({name})"),
        _ => name,
    }
}
