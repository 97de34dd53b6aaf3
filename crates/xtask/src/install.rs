//! Lays out an install: the library, its backends, the headers and the package files.
//!
//! No file names the prefix, so an install can be staged elsewhere or moved.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tensorx_backend_builder::{BRIDGE, SOURCE_FOLDER};
use tensorx_loader::{BACKEND_COMMAND, RECORD};

use crate::backend::Builder;
use crate::folders::{files_in, root};
use crate::prefix::Prefix;
use crate::tools::cargo_build;
use crate::versions;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SONAME: &str = concat!("libtensorx.so.", env!("CARGO_PKG_VERSION_MAJOR"));

/// Builds everything and installs it below `folder`, with `libtorch` recorded as a place to look.
pub fn install(folder: &Path, libtorch: Option<&Path>) -> Result<()> {
    let mut prefix = Prefix::new(folder);
    let real_name = format!("libtensorx.so.{VERSION}");
    lay_out(&mut prefix, &real_name)?;
    prefix.link(format!("lib/{SONAME}"), &real_name)?;
    prefix.link("lib/libtensorx.so", SONAME)?;
    if let Some(libtorch) = libtorch {
        prefix.write(
            Path::new("lib").join(RECORD),
            libtorch.as_os_str().as_encoded_bytes(),
        )?;
    }
    prefix.finish()
}

/// The same in `package`, a Python package that goes into a wheel.
pub fn install_for_wheel(package: &Path) -> Result<()> {
    let module = cargo_build("tensorx-python")?.join("lib_native.so");
    let mut prefix = Prefix::new(package);
    lay_out(&mut prefix, SONAME)?;
    prefix.copy(&module, "_native.abi3.so")?;
    // A wheel holds no links, and a second copy could be loaded beside the first. This is a script
    // that sends the linker to the one.
    prefix.write("lib/libtensorx.so", format!("INPUT({SONAME})\n").as_bytes())?;
    prefix.write(Path::new("lib").join(RECORD), b"../../torch")
}

/// All that does not depend on the kind of install. Nothing is written unless everything builds.
fn lay_out(prefix: &mut Prefix, library_name: &str) -> Result<()> {
    let library = cargo_build("tensorx-capi")?.join("libtensorx.so");
    let command = cargo_build("tensorx-backend-builder")?.join(BACKEND_COMMAND);
    let builder = Builder::new()?;
    let backends: Vec<_> = versions::to_install()?
        .iter()
        .map(|torch| builder.build(torch))
        .collect::<Result<_>>()?;

    let lib = Path::new("lib");
    prefix.copy(&library, lib.join(library_name))?;
    prefix.copy(&command, Path::new("bin").join(BACKEND_COMMAND))?;
    prefix.copy_tree(&builder.source, lib.join(SOURCE_FOLDER))?;
    prefix.copy(&builder.bridge, lib.join(SOURCE_FOLDER).join(BRIDGE))?;
    for built in backends {
        prefix.copy(
            &built,
            lib.join(built.file_name().context("a backend has a name")?),
        )?;
    }
    for headers in ["include", "bindings/cpp/include"] {
        prefix.copy_tree(&root().join(headers), "include")?;
    }
    for file in ["api.json", "conformance.json"] {
        prefix.copy(&root().join(file), Path::new("share/tensorx").join(file))?;
    }
    let fortran = root().join("bindings/fortran/src");
    for name in ["tensorx.f90", "tensorx_mpi.f90"] {
        let source = with_includes(&fortran, name)?;
        prefix.write(Path::new("share/tensorx").join(name), source.as_bytes())?;
    }
    for (folder, destination) in [("cmake", "cmake/tensorx"), ("pkgconfig", "pkgconfig")] {
        for template in files_in(&root().join(folder))? {
            let name = template.file_stem().context("a template has a name")?;
            let text = fs::read_to_string(&template)?.replace("@VERSION@", VERSION);
            prefix.write(lib.join(destination).join(name), text.as_bytes())?;
        }
    }
    Ok(())
}

/// The Fortran file `name` in `folder`, with each file that it includes in its place.
fn with_includes(folder: &Path, name: &str) -> Result<String> {
    let text = fs::read_to_string(folder.join(name)).with_context(|| format!("reading {name}"))?;
    let lines = text.lines().map(|line| {
        let included = line.trim().strip_prefix("include \"");
        match included.and_then(|rest| rest.strip_suffix('"')) {
            Some(included) => with_includes(folder, included),
            None => Ok(format!("{line}\n")),
        }
    });
    lines.collect()
}
