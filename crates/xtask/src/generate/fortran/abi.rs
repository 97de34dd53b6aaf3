//! The C ABI in Fortran: each constant, struct and function of api.json.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::indented;
use crate::generate::joined;

/// The structs that constants have as their type.
const OF_CONSTANTS: [&str; 2] = ["tx_dtype", "tx_device"];
const KINDS: &str = "c_bool, c_char, c_double, c_float, c_funptr, c_int, c_int8_t, c_int16_t, \
                     c_int32_t, c_int64_t, c_intptr_t, c_ptr, c_size_t";

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

pub fn constants(api: &Value) -> Result<String> {
    let (mut names, mut lines) = (OF_CONSTANTS.map(String::from).to_vec(), Vec::new());
    for constant in items(&api["constants"]) {
        let (ty, value) = (&constant["type"], &constant["value"]);
        let (ty, value) = match (value.as_array(), type_of(api, ty)?.as_str()) {
            (Some(fields), record) => {
                let fields = joined(fields, |field| integer(field, name(ty)));
                (record.into(), format!("{}({fields})", name(ty)))
            }
            // No pointer but NULL can be a constant.
            (None, "type(c_ptr)") => ("integer(c_intptr_t)".into(), value.to_string()),
            (None, _) => ("integer".to_owned(), value.to_string()),
        };
        lines.push(format!("{ty}, parameter :: {} = {value}", name(constant)));
        names.push(name(constant).into());
    }
    let public = names
        .chunks(64)
        .map(|some| format!("public :: {}", some.join(", ")));
    Ok(format!(
        "!> The constants of the C header.
module tensorx_constants
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_int16_t, c_int32_t, c_intptr_t
  implicit none (type, external)
  private
{}
{}{}end module tensorx_constants\n",
        indented(1, public),
        structs(api, true)?,
        indented(1, lines)
    ))
}

/// A field of a constant. Fortran has no unsigned byte, so 128 bits are written as -128.
fn integer(field: &Value, record: &str) -> String {
    match (field.as_i64(), record) {
        (Some(128), "tx_dtype") => "ibset(0_c_int8_t, 7)".into(),
        _ => field.to_string(),
    }
}

fn structs(api: &Value, of_constants: bool) -> Result<String> {
    let mut code = String::new();
    for item in items(&api["types"]) {
        if item["kind"] != "struct" || OF_CONSTANTS.contains(&name(item)) != of_constants {
            continue;
        }
        code += &format!("  type, bind(c) :: {}\n", name(item));
        for field in items(&item["fields"]) {
            let (ty, extent) = match field["type"].get("array") {
                Some(element) => (element, format!("({})", field["type"]["length"])),
                None => (&field["type"], String::new()),
            };
            code += &format!("    {} :: {}{extent}\n", type_of(api, ty)?, name(field));
        }
        code += &format!("  end type {}\n\n", name(item));
    }
    Ok(code)
}

pub fn interfaces(api: &Value) -> Result<String> {
    let functions = items(&api["functions"]);
    let bodies = functions.iter().map(|each| interface(api, each));
    let records = items(&api["types"])
        .iter()
        .filter(|item| item["kind"] == "struct");
    let names = records.map(|item| name(item).to_owned());
    let names: Vec<_> = names
        .chain(functions.iter().map(|each| format!("c_{}", name(each))))
        .collect();
    let public = names
        .chunks(64)
        .map(|some| format!("public :: {}", some.join(", ")));
    Ok(format!(
        "!> The structs of the C header, and each function `tx_NAME` as `c_tx_NAME`.
module tensorx_c
  use, intrinsic :: iso_c_binding, only: {KINDS}
  use tensorx_constants, only: {}
  implicit none (type, external)
  private
{}
{}  interface\n{}  end interface\nend module tensorx_c\n",
        OF_CONSTANTS.join(", "),
        indented(1, public),
        structs(api, false)?,
        bodies.collect::<Result<String>>()?
    ))
}

fn interface(api: &Value, function: &Value) -> Result<String> {
    let (label, params) = (name(function), items(&function["parameters"]));
    let declarations = params.iter().map(|param| declaration(api, param));
    let mut lines = declarations.collect::<Result<Vec<_>>>()?;
    let mut kind = "subroutine";
    if name(&function["returns"]) != "void" {
        kind = "function";
        lines.push(format!(
            "{} :: c_{label}",
            type_of(api, &function["returns"])?
        ));
    }
    Ok(format!(
        "    {kind} c_{label}({}) bind(c, name=\"{label}\")
      import
      implicit none (type, external)
{}    end {kind} c_{label}\n",
        joined(params, |param| name(param).into()),
        indented(3, lines)
    ))
}

/// A string or a lone output that cannot be NULL has its type. Any other pointer is a `c_ptr`.
fn declaration(api: &Value, param: &Value) -> Result<String> {
    let (ty, own) = (&param["type"], name(param));
    let is_one = param.get("nullable").is_none() && param.get("length").is_none();
    Ok(match ty.get("pointer").filter(|_| is_one) {
        Some(target) if name(target) == "char" && ty["const"] == true => {
            format!("character(kind=c_char), intent(in) :: {own}(*)")
        }
        Some(target) if param["role"] == "output" => {
            format!("{}, intent(inout) :: {own}", type_of(api, target)?)
        }
        _ => format!("{}, value :: {own}", type_of(api, ty)?),
    })
}

fn type_of(api: &Value, ty: &Value) -> Result<String> {
    if ty.get("pointer").is_some() {
        return Ok("type(c_ptr)".into());
    }
    if ty.get("callback").is_some() {
        return Ok("type(c_funptr)".into());
    }
    Ok(match name(ty) {
        "bool" => "logical(c_bool)".into(),
        "char" => "character(kind=c_char)".into(),
        "ptrdiff_t" => "integer(c_intptr_t)".into(),
        real @ ("float" | "double") => format!("real(c_{real})"),
        own if own.starts_with("tx_") => {
            let declared = items(&api["types"]).iter().find(|item| name(item) == own);
            match declared.context("api.json has every type")?.get("type") {
                Some(aliased) => type_of(api, aliased)?,
                None => format!("type({own})"),
            }
        }
        whole if whole == "int" || whole.ends_with("_t") => {
            format!("integer(c_{})", whole.trim_start_matches('u'))
        }
        other => bail!("no Fortran form for the type {other}"),
    })
}
