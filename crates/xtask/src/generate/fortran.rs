//! The generated part of the Fortran binding.

mod abi;
mod arithmetic;
mod kinds;
mod operators;

use anyhow::Result;
use serde_json::Value;

use super::{File, NOTICE};
use crate::table::Table;

const COLUMNS: usize = 100;

/// `api` is the text of api.json.
pub fn files(table: &Table, api: &str) -> Result<Vec<File>> {
    let api: Value = serde_json::from_str(api)?;
    macro_rules! files {
        ($($name:literal => $code:expr,)*) => {
            vec![$(file(concat!("bindings/fortran/src/generated/", $name), &$code)),*]
        };
    }
    Ok(files! {
        "constants.f90" => abi::constants(&api)?,
        "c.f90" => abi::interfaces(&api)?,
        "operators.f90" => operators::code(table)?,
        "arithmetic.f90" => arithmetic::code(),
        "array_generics.inc" => kinds::array_generics(),
        "array_kinds.inc" => kinds::array_procedures(),
        "tensor_bindings.inc" => kinds::tensor_bindings(),
        "tensor_generics.inc" => kinds::tensor_generics(),
        "tensor_kinds.inc" => kinds::tensor_procedures(),
        "program_bindings.inc" => kinds::program_bindings(),
        "program_kinds.inc" => kinds::program_procedures(),
    })
}

fn file(path: &'static str, code: &str) -> File {
    let lines: String = code.trim_end().lines().map(continued).collect();
    File {
        path,
        text: format!("! {NOTICE}\n\n{lines}"),
    }
}

/// `line`, broken at spaces where it is too long. No string in it may hold a space.
fn continued(line: &str) -> String {
    let indent = line.len() - line.trim_start().len() + 4;
    let (mut done, mut rest) = (String::new(), line.to_owned());
    while rest.len() > COLUMNS {
        let room = &rest[..COLUMNS - 2];
        let space = room.rfind(", ").map(|at| at + 1).or(room.rfind(' '));
        let (head, tail) = rest.split_at(space.expect("a long line has a space"));
        done += &format!("{head} &\n");
        rest = format!("{:indent$}{}", "", tail.trim_start());
    }
    done + &rest + "\n"
}

/// Each line with `depth` levels of indentation.
fn indented(depth: usize, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let line = |line: &str| format!("{}{line}\n", "  ".repeat(depth));
    lines.into_iter().map(|each| line(each.as_ref())).collect()
}

/// The last two arguments of everything that can fail.
const STAT: [&str; 2] = [
    "integer, intent(out), optional :: stat",
    "character(*), intent(inout), optional :: errmsg",
];

/// A module procedure. `head` is its name and arguments. With a `result` it is a function.
fn procedure(head: &str, result: Option<&str>, lines: &[impl AsRef<str>]) -> String {
    let name = head.split('(').next().unwrap_or_default();
    let (kind, suffix) = match result {
        Some(result) => ("function", format!(" result({result})")),
        None => ("subroutine", String::new()),
    };
    let body = indented(2, lines);
    format!("  recursive {kind} {head}{suffix}\n{body}  end {kind} {name}\n\n")
}

/// A generic interface.
fn generic(name: &str, specifics: impl IntoIterator<Item = String>) -> String {
    let specifics = Vec::from_iter(specifics).join(", ");
    format!("  interface {name}\n    module procedure {specifics}\n  end interface {name}\n\n")
}
