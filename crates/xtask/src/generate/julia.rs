//! The generated part of the Julia binding.

mod abi;
mod operators;

use anyhow::Result;

use super::{File, NOTICE};
use crate::table::Table;

pub fn files(table: &Table, abi: &cbindgen::Bindings) -> Result<Vec<File>> {
    let file = |path, code: String| File {
        path,
        text: format!("# {NOTICE}\n\n{}\n", code.trim_end()),
    };
    Ok(vec![
        file("bindings/julia/src/generated/abi.jl", abi::code(abi)?),
        file(
            "bindings/julia/src/generated/operators.jl",
            operators::code(table)?,
        ),
    ])
}

/// `name`, unless Julia keeps that word for itself.
fn identifier(name: &str) -> &str {
    match name {
        "self" => "t",
        "end" => "stop",
        "begin" => "start",
        "function" => "callback",
        _ => name,
    }
}
