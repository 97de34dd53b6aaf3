//! The checkout, the build folder and the cache.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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
