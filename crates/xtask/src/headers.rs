//! Fetches PyTorch's headers, which are all that a backend's build needs of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::folders::{cache_dir, files_in};
use crate::libtorch;
use crate::tools::{dist_target, python, run};
use crate::versions::Torch;

const UNPACK: &str = "\
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [n for n in wheel.namelist() if n.startswith('torch/include/')])";

/// The `include` folder of `torch`. A release's is downloaded with pip unless the cache has it.
pub fn of(torch: &Torch) -> Result<PathBuf> {
    static ONE_DOWNLOAD: Mutex<()> = Mutex::new(());
    let version = match torch {
        Torch::Headers(include) => return Ok(include.clone()),
        Torch::Release(version) => version,
    };
    let _downloading = ONE_DOWNLOAD.lock();
    // Some headers say how the library was built, which differs between processors.
    let foreign = dist_target().and_then(|target| Some(target.split_once('-')?.0.to_owned()));
    let foreign = foreign.filter(|processor| processor != std::env::consts::ARCH);
    let folder = cache_dir()?.join("headers");
    let folder = folder
        .join(foreign.as_deref().unwrap_or_default())
        .join(version);
    if folder.exists() {
        return Ok(folder);
    }
    if let Some(installed) = libtorch::in_cache(version).filter(|_| foreign.is_none()) {
        return Ok(installed.join("include"));
    }
    download(version, foreign.as_deref(), &folder).with_context(|| {
        format!(
            "could not fetch the headers of PyTorch {version}; `cargo xtask backend FOLDER` uses \
             those of a libtorch that you have"
        )
    })?;
    Ok(folder)
}

/// Puts a release's headers in `folder`: those for `processor`, or else for this machine's.
fn download(version: &str, processor: Option<&str>, folder: &Path) -> Result<()> {
    let parent = folder.parent().context("the cache is a folder")?;
    fs::create_dir_all(parent)?;
    let scratch = TempDir::with_prefix_in("partial-", parent)?;
    let scratch = scratch.path();
    eprintln!("Fetching the headers of PyTorch {version}");
    run(Command::new(python())
        .args(["-m", "pip", "download", "--quiet"])
        .args(["--no-deps", "--no-cache-dir"])
        .args(processor.map(|name| format!("--platform=manylinux_2_28_{name}")))
        .args(["--only-binary=:all:", "--python-version=3.12", "--dest"])
        .arg(scratch)
        .arg(format!("torch=={version}")))?;
    let wheel = files_in(scratch)?.pop().context("pip saved no wheel")?;
    run(Command::new(python())
        .args(["-c", UNPACK])
        .args([&wheel, scratch]))?;
    match fs::rename(scratch.join("torch/include"), folder) {
        // Another build got there first, which is as good.
        Err(_) if folder.exists() => Ok(()),
        renamed => Ok(renamed?),
    }
}
