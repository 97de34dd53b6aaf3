//! Where a new backend goes, and how it gets there whole or not at all.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tensorx_loader::fallback_backend_folder;

/// The install's own `lib` if it can be written, or else a folder of the user's.
pub fn choose(lib: &Path) -> Result<PathBuf> {
    if Draft::new(lib).is_ok() {
        return Ok(lib.to_owned());
    }
    let refusal = format!(
        "{} is read-only; name a folder of your own in TENSORX_BACKEND_DIR",
        lib.display()
    );
    let folder = fallback_backend_folder().context(refusal.clone())?;
    Draft::new(&folder).context(refusal)?;
    Ok(folder)
}

/// A newly built backend, in a folder where no search looks. That folder is on the destination's
/// file system, because a temporary folder may not allow code to run.
pub struct Draft(TempDir);

impl Draft {
    pub fn new(folder: &Path) -> Result<Self> {
        let made =
            fs::create_dir_all(folder).and_then(|()| TempDir::with_prefix_in(".tensorx-", folder));
        made.map(Self)
            .with_context(|| format!("cannot write to {}", folder.display()))
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("draft")
    }

    /// Renames it into its folder. If two builds run at once, the later one wins, and the file is
    /// never half written.
    pub fn publish(self, name: &str) -> Result<PathBuf> {
        let backend = self.0.path().with_file_name(name);
        fs::set_permissions(self.path(), Permissions::from_mode(0o755))
            .and_then(|()| File::open(self.path())?.sync_all())
            .and_then(|()| fs::rename(self.path(), &backend))
            .with_context(|| format!("cannot write {}", backend.display()))?;
        Ok(backend)
    }
}
