//! Which PyTorch versions an install gets backends for.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use tensorx_backend_builder::headers;
use tensorx_loader::{OLDEST, Version};

use crate::folders::{env_path, root};
use crate::libtorch;
use crate::tools::python;

/// What a backend is built against.
pub enum Torch {
    /// PyTorch's own release with this number.
    Release(String),
    /// The `include` folder of a libtorch on this machine.
    Headers(PathBuf),
}

impl Torch {
    /// What a user named: a version, a libtorch folder, or its `include`.
    pub fn named(subject: &str) -> Result<Self> {
        let Some(folder) = fs::canonicalize(subject).ok().filter(|path| path.is_dir()) else {
            // A local version such as `2.16.0+cu130` has the headers of its release.
            return Ok(Self::Release(
                subject.split('+').next().unwrap_or(subject).into(),
            ));
        };
        let include = Some(folder.join("include")).filter(|include| include.is_dir());
        Ok(Self::Headers(include.unwrap_or(folder)))
    }

    pub fn version(&self) -> Result<Version> {
        let number = match self {
            Self::Headers(include) => return headers::version_in(include),
            Self::Release(number) => number,
        };
        let parts: Result<Vec<u8>, _> = number.split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor]) => Ok([major, minor, 0]),
            Ok(&[major, minor, patch]) => Ok([major, minor, patch]),
            _ => bail!("{number} is neither a folder nor a PyTorch version such as 2.16.0"),
        }
    }

    /// Its version, unless that is too old for a backend.
    pub fn supported_version(&self) -> Result<Version> {
        let version = self.version()?;
        ensure!(
            version >= OLDEST,
            "PyTorch {} is too old; tensorx needs {} or later",
            headers::dotted(version),
            headers::dotted(OLDEST)
        );
        Ok(version)
    }

    /// Whether its backend serves `other` too.
    pub fn serves(&self, other: &Self) -> bool {
        matches!((self.version(), other.version()), (Ok(a), Ok(b)) if a[..2] == b[..2])
    }
}

/// The lines of `torch-versions.txt`, and whether each is marked `source`.
fn listed() -> Result<Vec<(Torch, bool)>> {
    let text = fs::read_to_string(root().join("torch-versions.txt"))?;
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        let number = words.next().filter(|word| !word.starts_with('#'))?;
        Some((
            Torch::Release(number.into()),
            words.next() == Some("source"),
        ))
    };
    Ok(text.lines().filter_map(entry).collect())
}

/// The words of `TENSORX_TORCH_VERSIONS`; or else the versions marked `source`, and the user's own
/// if it is listed.
pub fn to_install() -> Result<Vec<Torch>> {
    if let Ok(words) = env::var("TENSORX_TORCH_VERSIONS") {
        return Ok(words
            .split_whitespace()
            .map(|word| Torch::Release(word.into()))
            .collect());
    }
    let own = env_path("TENSORX_LIBTORCH").or_else(|| libtorch::of_python(&python()));
    let own = own.map(|folder| Torch::Headers(folder.join("include")));
    let (marked, others): (Vec<_>, Vec<_>) = listed()?.into_iter().partition(|entry| entry.1);
    let own = own.filter(|own| others.iter().any(|(torch, _)| torch.serves(own)));
    Ok(marked
        .into_iter()
        .map(|(torch, _)| torch)
        .chain(own)
        .collect())
}
