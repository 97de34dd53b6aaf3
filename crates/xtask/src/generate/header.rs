//! The two headers that cbindgen writes: the public one, and the backend's private one.

use anyhow::{Result, anyhow};
use cbindgen::{Bindings, Builder, Config, Language};

use super::{File, NOTICE};
use crate::folders::root;

/// Every function, struct and constant of the C ABI.
pub fn read_abi() -> Result<Bindings> {
    let config = Config::from_file(root().join("cbindgen.toml")).map_err(|error| anyhow!(error))?;
    Ok(Builder::new()
        .with_config(config)
        .with_src(root().join("src/lib.rs"))
        .generate()?)
}

pub fn public_header(abi: &Bindings) -> Result<File> {
    Ok(File {
        path: "include/tensorx/tensorx.h",
        text: text_of(abi)?,
    })
}

pub fn backend_interface() -> Result<File> {
    let bindings = Builder::new()
        .with_src(root().join("crates/backend-abi/src/lib.rs"))
        .with_language(Language::Cxx)
        .with_namespace("tensorx")
        .with_pragma_once(true)
        .with_documentation(false)
        .with_no_includes()
        .with_sys_include("cstdint")
        .with_trailer(format!(
            "namespace tensorx {{\nconstexpr static const uintptr_t MAX_RANK = {};\n}}",
            tensorx_dlpack::MAX_RANK
        ))
        .include_item("Table")
        .include_item("Callback")
        .include_item("Kernel")
        .include_item("Kind")
        .exclude_item("ENTRY")
        .exclude_item("DIGEST")
        .generate()?;
    Ok(File {
        path: "crates/torch/cpp/generated/interface.h",
        text: text_of(&bindings)?,
    })
}

fn text_of(bindings: &Bindings) -> Result<String> {
    let mut text = format!("/* {NOTICE} */\n\n").into_bytes();
    bindings.write(&mut text);
    Ok(String::from_utf8(text)?)
}
