//! Lays out an install: the library, its backends, the headers and the package files.
//!
//! No file names the prefix, so an install can be staged elsewhere or moved.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tensorx_backend_builder::{BRIDGE, SOURCE_FOLDER};

use crate::backend::Builder;
use crate::libtorch;
use crate::prefix::Prefix;
use crate::shell::{cargo_build, env_path, files_in, python, root};
use crate::versions::{self, Torch};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SONAME: &str = concat!("libtensorx.so.", env!("CARGO_PKG_VERSION_MAJOR"));
const COMMAND: &str = "tensorx-backend";
/// Names a libtorch folder, absolutely or from `lib`. The core reads it.
const RECORD: &str = "lib/tensorx/libtorch-path";

/// Builds everything and installs it below `folder`, with `libtorch` recorded as a place to look.
pub fn install(folder: &Path, libtorch: Option<&Path>) -> Result<()> {
    let mut prefix = Prefix::new(folder);
    let real_name = format!("libtensorx.so.{VERSION}");
    lay_out(&mut prefix, &real_name)?;
    prefix.link(format!("lib/{SONAME}"), &real_name)?;
    prefix.link("lib/libtensorx.so", SONAME)?;
    if let Some(libtorch) = libtorch {
        prefix.write(RECORD, libtorch.as_os_str().as_encoded_bytes())?;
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
    prefix.write(RECORD, b"../../torch")
}

/// All that does not depend on the kind of install. Nothing is written unless everything builds.
fn lay_out(prefix: &mut Prefix, library_name: &str) -> Result<()> {
    let library = cargo_build("tensorx-capi")?.join("libtensorx.so");
    let command = cargo_build("tensorx-backend-builder")?.join(COMMAND);
    let builder = Builder::new()?;
    let backends: Vec<_> = versions::to_install()?
        .iter()
        .map(|torch| builder.build(torch))
        .collect::<Result<_>>()?;

    let lib = Path::new("lib");
    prefix.copy(&library, lib.join(library_name))?;
    prefix.copy(&command, Path::new("bin").join(COMMAND))?;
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

/// Builds the backend for `subject` (see [`Torch::named`]) and returns its path in the cache.
pub fn build_backend(subject: &str) -> Result<PathBuf> {
    let torch = Torch::named(subject)?;
    torch.version()?;
    Builder::new()?.build(&torch)
}

/// The same, and puts it in `folder`.
pub fn add_backend(subject: &str, folder: &Path) -> Result<PathBuf> {
    let built = build_backend(subject)?;
    let name = built.file_name().context("a backend has a name")?;
    Prefix::new(folder).copy(&built, name)?;
    Ok(folder.join(name))
}

/// The libtorch to record: `TENSORX_LIBTORCH`, or else one that has a backend here, from the user's
/// Python or from the cache.
pub fn choose_libtorch() -> Result<Option<PathBuf>> {
    let installed = versions::to_install()?;
    let lacks_backend = |folder: &Path| {
        let own = Torch::Headers(folder.join("include"));
        own.version().is_ok() && !installed.iter().any(|torch| torch.serves(&own))
    };
    let advise = |folder: &Path| {
        let folder = folder.display();
        eprintln!("This install has no backend for {folder}; PREFIX/bin/{COMMAND} builds one");
    };
    if let Some(named) = env_path("TENSORX_LIBTORCH") {
        ensure!(
            libtorch::is_one(&named),
            "TENSORX_LIBTORCH is {}, which does not hold lib/libtorch_cpu.so",
            named.display()
        );
        if lacks_backend(&named) {
            advise(&named);
        }
        return Ok(Some(std::path::absolute(named)?));
    }
    match libtorch::of_python(&python()) {
        Some(folder) if lacks_backend(&folder) => advise(&folder),
        Some(folder) => return Ok(Some(folder)),
        None => {}
    }
    Ok(installed.iter().find_map(|torch| match torch {
        Torch::Release(version) => libtorch::in_cache(version),
        Torch::Headers(_) => None,
    }))
}
