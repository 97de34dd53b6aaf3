//! `tensorx-backend`: builds the backend for the user's own libtorch, and installs it.

mod destination;
mod trial;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Error, Result};
use destination::Draft;
use tempfile::TempDir;
use tensorx_backend_builder::{BRIDGE, Compiler, SOURCE_FOLDER, headers, in_parallel};
use tensorx_loader::{Hints, Libtorch, Search, absolute};

const USAGE: &str = "\
usage: tensorx-backend [LIBTORCH]

Builds tensorx's backend for a libtorch, checks it, installs it and prints its path.
LIBTORCH is the folder that holds lib/libtorch_cpu.so; the default is the one that the library
would use. It needs a C++20 compiler, and reads CXX, CXXFLAGS and LDFLAGS. If the install is
read-only, the backend goes to TENSORX_BACKEND_DIR, or else to ~/.local/lib.";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let outcome = match &arguments[..] {
        [] => build(None),
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        [folder] if !matches!(folder.as_encoded_bytes(), [] | [b'-', ..]) => {
            build(Some(folder.as_ref()))
        }
        [flag, backend, folder @ ..] if flag == trial::FLAG => {
            let libtorch = find_libtorch(folder.first().map(Path::new));
            libtorch.and_then(|libtorch| trial::try_here(backend.as_ref(), &libtorch))
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tensorx-backend: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The `lib` folder of the install that this program is in.
fn own_lib() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let bin = program.parent().context("the program has no folder")?;
    Ok(bin.with_file_name("lib"))
}

fn find_libtorch(named: Option<&Path>) -> Result<Libtorch> {
    let hints = Hints {
        libtorch_dir: named.map(absolute),
        backend_dir: None,
        own_dir: Some(own_lib()?),
    };
    Libtorch::find(&hints, &mut Search::new()).map_err(Error::msg)
}

fn build(named: Option<&Path>) -> Result<()> {
    let libtorch = find_libtorch(named)?;
    let include = headers::of(&libtorch)?;
    let version = headers::dotted(libtorch.version);
    eprintln!("[1/4] Found PyTorch {version}: {}", libtorch.path.display());
    let compiler = Compiler::from_env()?;
    compiler.check()?;
    let lib = own_lib()?;
    let folder = destination::choose(&lib)?;

    eprintln!(
        "[2/4] Compiling with {}; this takes a minute or two",
        compiler.name()
    );
    let (source, scratch) = (lib.join(SOURCE_FOLDER), TempDir::with_prefix("tensorx-")?);
    let start = Instant::now();
    let objects = in_parallel(|unit| {
        let object = scratch.path().join(format!("{}.o", unit.name));
        compiler.compile(unit, &source, &include, &object)?;
        eprintln!(
            "      compiled the {} in {} s",
            unit.name,
            start.elapsed().as_secs()
        );
        Ok(object)
    })?;

    eprintln!("[3/4] Linking");
    let draft = Draft::new(&folder)?;
    compiler.link(&objects, &source.join(BRIDGE), &draft.path())?;

    eprintln!("[4/4] Checking that libtorch is as the backend assumes");
    let count = trial::try_in_a_child(&draft.path(), named)?;
    eprintln!("      all {count} assumptions hold");
    println!("{}", draft.publish(&libtorch.own_backend_name())?.display());
    Ok(())
}
