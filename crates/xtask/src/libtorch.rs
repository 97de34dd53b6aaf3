//! A libtorch on this machine: the `torch` package of a Python environment, or an unpacked archive.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::folders::cache_dir;

/// Prints the folder of `torch` without importing it, which would take seconds. It first takes the
/// working directory off the module path, as `-P` does from Python 3.11 on.
const LOCATE: &str = "\
import sys
sys.path = [folder for folder in sys.path if folder]
import importlib.util, os
sys.stdout.buffer.write(os.fsencode(os.path.dirname(importlib.util.find_spec('torch').origin)))";

/// The `torch` package that `python` would import.
pub fn of_python(python: &Path) -> Option<PathBuf> {
    // During a build, pip hides the user's packages with the two variables.
    let output = Command::new(python)
        .args(["-c", LOCATE])
        .env_remove("PYTHONPATH")
        .env_remove("PYTHONNOUSERSITE")
        .output()
        .ok()?;
    Some(PathBuf::from(OsStr::from_bytes(&output.stdout))).filter(|folder| is_one(folder))
}

/// The `torch` package of the environment that the Makefile sets up for `version`.
pub fn in_cache(version: &str) -> Option<PathBuf> {
    of_python(&cache_dir().ok()?.join(format!("venv-{version}/bin/python")))
}

pub fn is_one(folder: &Path) -> bool {
    folder.join("lib/libtorch_cpu.so").is_file()
}
