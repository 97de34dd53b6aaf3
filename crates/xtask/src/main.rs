//! The build steps that cargo alone cannot do. The `Makefile` is their front door.

mod backend;
mod folders;
mod generate;
mod headers;
mod install;
mod libtorch;
mod prefix;
mod record;
mod table;
mod tools;
mod versions;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

const USAGE: &str = "\
usage: cargo xtask COMMAND

  generate [--check]              write the generated files, or fail if one is stale
  backend TORCH [--into FOLDER]   build a backend and print its path; TORCH is a version such
                                  as 2.16.0, a libtorch folder, or that folder's `include`
  install PREFIX [--no-libtorch]  build the library and its backends, install them, and record
                                  where libtorch is
  install PACKAGE --wheel         the same inside a Python package, with no symbolic links
  uninstall PREFIX                remove what `install` put there";

fn main() -> Result<()> {
    let args = std::env::args_os().skip(1).map(OsString::into_string);
    let args: Vec<String> = (args.collect::<Result<_, _>>())
        .map_err(|arg| anyhow!("{arg:?} is not UTF-8; use another name"))?;
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    match args[..] {
        ["generate"] => generate::write()?,
        ["generate", "--check"] => generate::check()?,
        ["help" | "--help" | "-h"] | [_, "--help" | "-h"] => println!("{USAGE}"),
        [_, path, ..] if path.is_empty() || path.starts_with('-') => bail!(USAGE),
        ["backend", torch] => println!("{}", backend::build(torch)?.display()),
        ["backend", torch, "--into", folder] => {
            println!(
                "{}",
                backend::build_into(torch, Path::new(folder))?.display()
            );
        }
        ["install", prefix] => {
            let libtorch = record::choose_libtorch()?;
            install::install(Path::new(prefix), libtorch.as_deref())?;
            match libtorch {
                Some(folder) => eprintln!(
                    "Installed in {prefix}, to use the libtorch in {}",
                    folder.display()
                ),
                None => eprintln!(
                    "Installed in {prefix}. Found no libtorch: for operators, install PyTorch and name \
                     its `torch` folder in TENSORX_LIBTORCH"
                ),
            }
        }
        ["install", prefix, "--no-libtorch"] => install::install(Path::new(prefix), None)?,
        ["install", package, "--wheel"] => install::install_for_wheel(Path::new(package))?,
        ["uninstall", prefix] => prefix::uninstall(Path::new(prefix))?,
        _ => bail!(USAGE),
    }
    Ok(())
}
