//! PyTorch's headers: where a libtorch has them, and which version they belong to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tensorx_loader::{Libtorch, Version};

/// Where releases have defined their version, newest first.
const VERSION_HEADERS: [&str; 2] = [
    "torch/headeronly/version.h",
    "torch/csrc/api/include/torch/version.h",
];

/// A version as PyTorch writes it, such as `2.16.0`.
pub fn dotted([major, minor, patch]: Version) -> String {
    format!("{major}.{minor}.{patch}")
}

/// The version that the headers in `include` belong to.
pub fn version_in(include: &Path) -> Result<Version> {
    let defined_by = |header: &&str| {
        let text = fs::read_to_string(include.join(header)).ok()?;
        let number = |part| {
            let prefix = format!("#define TORCH_VERSION_{part} ");
            let rest = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
            rest.trim().parse().ok()
        };
        Some([number("MAJOR")?, number("MINOR")?, number("PATCH")?])
    };
    VERSION_HEADERS
        .iter()
        .find_map(defined_by)
        .with_context(|| {
            format!(
                "{} does not hold PyTorch's headers: no {} in it defines a version",
                include.display(),
                VERSION_HEADERS.join(" or ")
            )
        })
}

/// The `include` folder that belongs to `libtorch`.
pub fn of(libtorch: &Libtorch) -> Result<PathBuf> {
    // A distribution keeps its libraries one folder deeper, in `lib/x86_64-linux-gnu`.
    let prefix = libtorch.folder().or(libtorch.path.ancestors().nth(3));
    let include = prefix.context("libtorch has no folder")?.join("include");
    let version = version_in(&include).context(
        "this libtorch has no headers; install its development package, or use PyTorch's wheel or \
         libtorch archive, which have them",
    )?;
    ensure!(
        version == libtorch.version,
        "the headers in {} are PyTorch {}'s, but the library beside them is {}; install it again",
        include.display(),
        dotted(version),
        dotted(libtorch.version)
    );
    Ok(include)
}
