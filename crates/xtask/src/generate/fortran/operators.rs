//! The table's operators in Fortran, counting from 1. `src/passing.f90` converts their arguments.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::{STAT, indented, procedure};
use crate::generate::{joined, wrapped};
use crate::table::{Entry, Literal, Output, Param, Repr, Table, Type};

/// The slots of a frame.
const MAX_ARGUMENTS: usize = 12;
/// The conversions that need no name for a message.
const CANNOT_FAIL: [&str; 6] = ["int", "end", "label", "bool", "dtype", "device"];

pub fn code(table: &Table) -> Result<String> {
    let procedures = table.entries.iter().map(|entry| operator(entry, table));
    let procedures = procedures.collect::<Result<String>>()?;
    let words = procedures.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: BTreeSet<_> = words.collect();
    let used = |prefixes: &[&str]| {
        let has_one = |word: &&&str| prefixes.iter().any(|prefix| word.starts_with(prefix));
        joined(words.iter().filter(has_one), |word| (*word).into())
    };
    let listed = |start: &str, prefix: &str| {
        let line = |some: &[Entry]| joined(some, |entry| format!("{prefix}{}", entry.name));
        let lines = table.entries.chunks(64).map(line);
        indented(1, lines.map(|names| format!("{start} {names}")))
    };
    Ok(format!(
        "!> The typed operators.
module tensorx_operators
  use, intrinsic :: iso_c_binding, only: c_null_char, c_null_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tensorx_constants, only: tx_device, tx_dtype, {}
{}  use tensorx_tensors, only: tx_tensor
  use tensorx_lists, only: tx_list
  use tensorx_random, only: tx_generator
  use tensorx_frames, only: frame, begin, finish
  use tensorx_passing, only: {}
  use tensorx_giving, only: {}
  implicit none (type, external)
  private
{}
contains

{procedures}end module tensorx_operators\n",
        used(&["TX_"]),
        listed("use tensorx_c, only:", "c_tx_"),
        used(&["pass_", "NO_INTEGERS"]),
        used(&["give_", "text_room", "TEXT_ROOM"]),
        listed("public ::", "tx_"),
    ))
}

/// `entry`'s parameters, with options as a dtype and a device.
fn params_of(entry: &Entry) -> Vec<Param> {
    let spread = |param: &Param| match param.ty {
        Type::Options => {
            let part = |name: &str, ty, default| Param {
                name: name.into(),
                ty,
                default,
                ..param.clone()
            };
            let cpu = Some(Literal::Name("cpu".into()));
            vec![
                part("dtype", Type::DType, param.default.clone()),
                part("device", Type::Device, cpu),
            ]
        }
        _ => vec![param.clone()],
    };
    entry.params.iter().flat_map(spread).collect()
}

fn may_be_absent(param: &Param) -> bool {
    param.optional || param.default.is_some()
}

/// The optional parameters that `entry`'s full form adds, if it takes all of `entry`'s calls.
fn added_by(full: &Entry, entry: &Entry) -> Vec<Param> {
    let own = params_of(entry);
    let is_own = |param: &Param| own.iter().any(|other| other.name == param.name);
    let (shared, added): (Vec<_>, Vec<_>) = params_of(full).into_iter().partition(is_own);
    let types = |entry: &Entry| Vec::from_iter(entry.results.iter().map(|result| result.ty.repr()));
    let fits = |(a, b): (&Param, &Param)| a.name == b.name && declared(a).0 == declared(b).0;
    let is_wider = shared.len() == own.len()
        && own.iter().zip(&shared).all(fits)
        && added.iter().all(may_be_absent)
        && types(full) == types(entry);
    if is_wider { added } else { Vec::new() }
}

/// An operator with one result is a function. Several follow the required arguments.
fn operator(entry: &Entry, table: &Table) -> Result<String> {
    let own = params_of(entry);
    if own.len() > MAX_ARGUMENTS {
        bail!("a Fortran frame has too few slots for `{}`", entry.name);
    }
    let full = table.full_form_of(entry);
    let added = full.map_or_else(Vec::new, |full| added_by(full, entry));
    let params: Vec<_> = own.iter().chain(&added).collect();
    let is_function = entry.results.len() == 1;

    let mut args: Vec<_> = params.iter().map(|param| param.local()).collect();
    if !is_function {
        let required = params.iter().rposition(|param| !may_be_absent(param));
        let after = required.map_or(0, |at| at + 1);
        args.splice(after..after, entry.results.iter().map(|r| r.name.as_str()));
    }
    args.extend(["stat", "errmsg"]);

    let mut lines = Vec::new();
    for param in &params {
        let (ty, rank) = declared(param);
        let optional = if may_be_absent(param) {
            ", optional"
        } else {
            ""
        };
        lines.push(format!(
            "{ty}, intent(in){optional} :: {}{rank}",
            param.local()
        ));
    }
    lines.extend(STAT.map(String::from));
    for result in &entry.results {
        let attributes = match (is_function, result.optional) {
            (true, _) => "",
            (false, false) => ", intent(inout)",
            (false, true) => ", intent(inout), optional",
        };
        lines.push(format!(
            "{}{attributes} :: {}",
            received(result)?.0,
            result.name
        ));
    }
    lines.push("type(frame), target :: f".into());

    if !added.is_empty() {
        let any = Vec::from_iter(added.iter().map(|p| format!("present({})", p.name)));
        let call = format!(
            "tx_{}_full({})",
            entry.name,
            joined(&args, |a| format!("{a}={a}"))
        );
        lines.extend([
            format!("if ({}) then", any.join(" .or. ")),
            match is_function {
                true => format!("  {} = {call}", entry.results[0].name),
                false => format!("  call {call}"),
            },
            "  return".into(),
            "end if".into(),
        ]);
    }
    lines.extend(body(entry, &own)?);
    let head = format!("tx_{}({})", entry.name, args.join(", "));
    let result = is_function.then(|| entry.results[0].name.as_str());
    Ok(wrapped("  !>", &entry.full_doc()) + &procedure(&head, result, &lines))
}

/// A parameter's type and rank. A list of numbers may be one number.
fn declared(param: &Param) -> (&'static str, &'static str) {
    match param.ty.repr() {
        Repr::Tensor => ("type(tx_tensor)", ""),
        Repr::Tensors => ("type(tx_list)", ""),
        Repr::Int => ("integer", ""),
        Repr::Ints => ("integer", "(..)"),
        Repr::Floats => ("real(real64)", "(..)"),
        Repr::Seed | Repr::Float | Repr::Scalar => ("class(*)", ""),
        Repr::Bool => ("logical", ""),
        Repr::String => ("character(*)", ""),
        Repr::DType | Repr::Options => ("type(tx_dtype)", ""),
        Repr::Device => ("type(tx_device)", ""),
        Repr::Generator => ("type(tx_generator)", ""),
    }
}

fn body(entry: &Entry, params: &[Param]) -> Result<Vec<String>> {
    let mut lines = vec![format!("call begin(f, \"tx_{}\")", entry.name)];
    let (mut args, mut slot) = (Vec::new(), 0);
    for param in params {
        let name = param.local();
        let Some((pass, field)) = passed(param.ty) else {
            args.push(format!("trim({name}) // c_null_char"));
            continue;
        };
        slot += 1;
        let default = default_of(param).map_or_else(String::new, |value| format!(", {value}"));
        let label = match CANNOT_FAIL.contains(&pass) {
            true => String::new(),
            false => format!("\"{name}\", "),
        };
        lines.push(format!("call pass_{pass}(f, {label}{name}{default})"));
        let field = if param.optional { "at" } else { field };
        args.push(format!("f%slots({slot})%{field}"));
        if matches!(param.ty.repr(), Repr::Tensors | Repr::Ints | Repr::Floats) {
            args.push(format!("f%slots({slot})%count"));
        }
    }
    let mut gives = Vec::new();
    for (at, result) in entry.results.iter().enumerate() {
        let (_, give, place) = received(result)?;
        args.push(place.replace('#', &(at + 1).to_string()));
        gives.push(format!("call give_{give}(f, {})", result.name));
    }
    let call = format!("c_tx_{}({})", entry.name, args.join(", "));
    lines.push(format!("if (f%status == TX_OK) f%status = {call}"));
    lines.extend(gives);
    lines.push("call finish(f, stat, errmsg)".into());
    Ok(lines)
}

/// What converts an argument of this type, and the slot's field that then holds it.
fn passed(ty: Type) -> Option<(&'static str, &'static str)> {
    Some(match (ty, ty.repr()) {
        (Type::Indices | Type::Labels, _) => ("indices", "at"),
        (Type::IndexTensors, _) => ("index_list", "at"),
        (Type::Dim | Type::Position, _) => ("dim", "whole"),
        (Type::Dims | Type::Positions, _) => ("dims", "at"),
        (Type::End, _) => ("end", "whole"),
        (Type::Label, _) => ("label", "whole"),
        (_, Repr::Tensor) => ("tensor", "at"),
        (_, Repr::Tensors) => ("list", "at"),
        (_, Repr::Int) => ("int", "whole"),
        (_, Repr::Ints) => ("ints", "at"),
        (_, Repr::Seed) => ("seed", "whole"),
        (_, Repr::Float) => ("float", "float"),
        (_, Repr::Floats) => ("floats", "at"),
        (_, Repr::Bool) => ("bool", "flag"),
        (_, Repr::Scalar) => ("scalar", "scalar"),
        (_, Repr::DType | Repr::Options) => ("dtype", "dtype"),
        (_, Repr::Device) => ("device", "device"),
        (_, Repr::Generator) => ("generator", "at"),
        (_, Repr::String) => return None,
    })
}

/// What C is given for an argument that is left out, if not NULL.
fn default_of(param: &Param) -> Option<String> {
    Some(match (param.ty, param.default.as_ref()?) {
        (_, Literal::Absent) | (Type::Tensors, _) => return None,
        (_, Literal::List(items)) if items.is_empty() => "NO_INTEGERS".into(),
        (_, Literal::List(items)) => format!("{items:?}"),
        (_, Literal::Bool(flag)) => format!(".{flag}."),
        (_, Literal::Int(int)) => int.to_string(),
        (_, Literal::Float(text)) => format!("{text}_real64"),
        (Type::Enum(choices), Literal::Name(name)) => choices.constant(choices.variant(name)?),
        (_, Literal::Name(name)) => format!("TX_{}", name.to_uppercase()),
    })
}

/// A result's type, what converts it, and C's arguments for it, with `#` for its number.
fn received(result: &Output) -> Result<(&'static str, &'static str, &'static str)> {
    const LIST: &str = "c_null_ptr, int(TX_KEEP_LIST, c_size_t), f%result%count";
    const TEXT: &str = "text_room(f), TEXT_ROOM_BYTES, f%result%count";
    Ok(match (result.ty, result.ty.repr()) {
        (Type::Indices, _) => ("type(tx_tensor)", "indices", "f%tensors(#)"),
        (Type::IndexTensors, _) => ("type(tx_list)", "index_list", LIST),
        (_, Repr::Tensor) => ("type(tx_tensor)", "tensor", "f%tensors(#)"),
        (_, Repr::Tensors) => ("type(tx_list)", "list", LIST),
        (_, Repr::Int) => ("integer(int64)", "int", "f%result%whole"),
        (_, Repr::Float) => ("real(real64)", "float", "f%result%float"),
        (_, Repr::Scalar) => ("real(real64)", "scalar", "f%result%scalar"),
        (_, Repr::Bool) => ("logical", "bool", "f%result%flag"),
        (_, Repr::String) => ("character(:), allocatable", "text", TEXT),
        _ => bail!("`{}` cannot be a result", result.ty.name()),
    })
}
