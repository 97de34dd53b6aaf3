//! The generated part of the Python binding: the C declarations, the signature of each typed
//! operator as data, safe functions for the hand-written part, and the stub.

mod calls;
mod declarations;
mod form;
mod signatures;
mod stub;

use anyhow::Result;

use super::File;
use crate::table::Table;

pub fn files(table: &Table, abi: &cbindgen::Bindings) -> Result<Vec<File>> {
    let functions = form::functions(table);
    let mut files = vec![
        declarations::file(abi)?,
        calls::file(table)?,
        signatures::file(table, &functions),
        stub::file(&functions)?,
    ];
    files.extend(stub::namespaces(&functions));
    Ok(files)
}
