//! Runs the other programs that a build needs: cargo and Python.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::folders::{env_path, root, target_dir};

/// The Python that the user builds with.
pub fn python() -> PathBuf {
    env_path("PYTHON").unwrap_or("python3".into())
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
