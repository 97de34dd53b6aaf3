//! Chooses the libtorch that an install records.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tensorx_loader::BACKEND_COMMAND;

use crate::folders::env_path;
use crate::libtorch;
use crate::tools::python;
use crate::versions::{self, Torch};

/// The libtorch to record: `TENSORX_LIBTORCH`, or else one that has a backend here, from the user's
/// Python or from the cache.
pub fn choose_libtorch() -> Result<Option<PathBuf>> {
    let installed = versions::to_install()?;
    let lacks_backend = |folder: &Path| {
        let own = Torch::Headers(folder.join("include"));
        own.version().is_ok() && !installed.iter().any(|torch| torch.serves(&own))
    };
    let advise = |folder: &Path| {
        let folder = folder.display();
        eprintln!(
            "This install has no backend for {folder}; PREFIX/bin/{BACKEND_COMMAND} builds one"
        );
    };
    if let Some(named) = env_path("TENSORX_LIBTORCH") {
        ensure!(
            libtorch::is_one(&named),
            "TENSORX_LIBTORCH is {}, which does not hold lib/libtorch_cpu.so",
            named.display()
        );
        if lacks_backend(&named) {
            advise(&named);
        }
        return Ok(Some(std::path::absolute(named)?));
    }
    match libtorch::of_python(&python()) {
        Some(folder) if lacks_backend(&folder) => advise(&folder),
        Some(folder) => return Ok(Some(folder)),
        None => {}
    }
    Ok(installed.iter().find_map(|torch| match torch {
        Torch::Release(version) => libtorch::in_cache(version),
        Torch::Headers(_) => None,
    }))
}
