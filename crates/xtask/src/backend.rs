//! Builds `crates/torch` for one PyTorch version.
//!
//! Compiling against ATen takes a minute or two, so each result is kept in the cache under a digest
//! of all that went into it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tensorx_backend_builder::{BRIDGE, Compiler, headers::dotted, in_parallel};
use tensorx_loader::release_backend_name;

use crate::folders::{cache_dir, files_in, root};
use crate::headers;
use crate::prefix::Prefix;
use crate::tools::cargo_build;
use crate::versions::Torch;

/// What the backends of all versions share.
pub struct Builder {
    compiler: Compiler,
    /// The backend's C++.
    pub source: PathBuf,
    /// Its Rust half.
    pub bridge: PathBuf,
}

/// The file `name` with this digest in the cache. If it is not there, `make` writes it.
fn cached(
    digest: impl Hash,
    name: &str,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    digest.hash(&mut hasher);
    let folder = cache_dir()?.join(format!("backends/{:016x}", hasher.finish()));
    let file = folder.join(name);
    if !file.exists() {
        fs::create_dir_all(&folder)?;
        let scratch = TempDir::new_in(&folder)?;
        make(&scratch.path().join(name))?;
        fs::rename(scratch.path().join(name), &file)?;
    }
    Ok(file)
}

/// A digest of these files' contents.
fn digest_of(files: impl IntoIterator<Item = PathBuf>) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}

/// A digest of the code that holds the compiler's flags.
fn recipe() -> Result<u64> {
    let folder = root().join("crates/backend-builder/src");
    digest_of(["compiler.rs", "unit.rs"].map(|name| folder.join(name)))
}

impl Builder {
    pub fn new() -> Result<Self> {
        let compiler = Compiler::from_env()?;
        let archive = cargo_build("tensorx-torch")?.join("libtensorx_torch.a");
        let inputs = (digest_of([archive.clone()])?, recipe()?, compiler.name());
        let bridge = cached(inputs, BRIDGE, |object| compiler.prelink(&archive, object))?;
        Ok(Self {
            compiler,
            source: root().join("crates/torch/cpp"),
            bridge,
        })
    }

    /// Builds the backend for `torch` and returns its path.
    pub fn build(&self, torch: &Torch) -> Result<PathBuf> {
        let version = torch.supported_version()?;
        // Nightlies and source builds differ under one version number. A prefix such as conda's has
        // many other headers beside PyTorch's.
        let own_headers = match torch {
            Torch::Release(_) => None,
            Torch::Headers(include) => {
                let folders = ["ATen", "c10", "torch"].map(|name| files_in(&include.join(name)));
                Some(digest_of(folders.into_iter().flatten().flatten())?)
            }
        };
        let mut our_headers = files_in(&self.source)?;
        our_headers.retain(|file| file.extension().is_some_and(|ending| ending == "h"));
        let common = (
            version,
            own_headers,
            digest_of(our_headers)?,
            recipe()?,
            &self.compiler,
        );
        let objects = in_parallel(|unit| {
            let sources = unit.sources(&self.source)?.into_iter();
            let inputs = (
                common,
                digest_of(sources.map(|file| self.source.join(file)))?,
            );
            cached(inputs, &format!("{}.o", unit.name), |object| {
                let include = headers::of(torch)?;
                self.compiler.check()?;
                eprintln!(
                    "Compiling the backend's {} for PyTorch {}",
                    unit.name,
                    dotted(version)
                );
                self.compiler.compile(unit, &self.source, &include, object)
            })
        })?;
        cached(
            (&objects, &self.bridge),
            &release_backend_name(version),
            |backend| self.compiler.link(&objects, &self.bridge, backend),
        )
    }
}

/// Builds the backend for `subject` (see [`Torch::named`]) and returns its path in the cache.
pub fn build(subject: &str) -> Result<PathBuf> {
    let torch = Torch::named(subject)?;
    // Refuses a wrong name before cargo starts.
    torch.supported_version()?;
    Builder::new()?.build(&torch)
}

/// The same, and puts it in `folder`.
pub fn build_into(subject: &str, folder: &Path) -> Result<PathBuf> {
    let built = build(subject)?;
    let name = built.file_name().context("a backend has a name")?;
    Prefix::new(folder).copy(&built, name)?;
    Ok(folder.join(name))
}
