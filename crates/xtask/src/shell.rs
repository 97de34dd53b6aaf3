//! Where things are, and running other programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The checkout.
pub fn root() -> PathBuf {
    let manifest = env::var_os("CARGO_MANIFEST_DIR").expect("xtask is run by `cargo xtask`");
    let root = Path::new(&manifest).ancestors().nth(2);
    root.expect("xtask lives two folders below the root")
        .to_owned()
}

/// The variable's value, unless it is unset or empty.
pub fn env_path(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The Python that the user builds with.
pub fn python() -> PathBuf {
    env_path("PYTHON").unwrap_or("python3".into())
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    env_path("CARGO_TARGET_DIR")
        .and_then(|folder| std::path::absolute(folder).ok())
        .unwrap_or_else(|| root().join("target"))
}

/// Where downloads are kept between checkouts.
pub fn cache_dir() -> Result<PathBuf> {
    env_path("TENSORX_CACHE")
        .or_else(|| Some(env_path("XDG_CACHE_HOME")?.join("tensorx")))
        .or_else(|| Some(env_path("HOME")?.join(".cache/tensorx")))
        .and_then(|folder| std::path::absolute(folder).ok())
        .context("there is no folder for downloads; set TENSORX_CACHE")
}

/// The target triple of `make dist`, which also names a file of cargo's settings for it in
/// `TENSORX_DIST_CARGO_CONFIG`. Cargo's own variables would apply to the build of xtask too.
pub fn dist_target() -> Option<String> {
    env::var("TENSORX_DIST_TARGET").ok()
}

/// Makes a release build of `package`, and returns the folder that it is in.
pub fn cargo_build(package: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .current_dir(root())
        .args(["build", "--release", "--package", package]);
    cargo.arg("--target-dir").arg(target_dir());
    // An abi3 module is the same for every interpreter, so PyO3 need not ask one. If it did, each
    // of pip's build environments would make cargo start over.
    cargo
        .env("PYO3_NO_PYTHON", "1")
        .env("PYO3_BUILD_EXTENSION_MODULE", "1");
    // They are meant for the backend's C++. A change would only make cargo build its glue again.
    cargo.env_remove("CXXFLAGS");
    if let Some((target, config)) = dist_target().zip(env_path("TENSORX_DIST_CARGO_CONFIG")) {
        cargo.args(["--target", &target, "--config"]).arg(config);
    }
    run(&mut cargo)?;
    Ok(target_dir()
        .join(dist_target().unwrap_or_default())
        .join("release"))
}

/// Runs `command` and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command
        .status()
        .with_context(|| format!("could not run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

/// Every file below `folder`, in a fixed order.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder
        .read_dir()
        .with_context(|| format!("reading {}", folder.display()))?
    {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_in(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
