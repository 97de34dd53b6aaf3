//! Writes a file so that its path names either all of the old one or all of the new.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Result;
use crate::container::io_error;
use crate::error::fail;

/// The old file's contents are never touched, so its mappings stay valid. A link at `path` is
/// replaced, not followed: its target may be a blob that a cache shares.
pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        fail!(Io, "it exists and is not a regular file");
    }
    let folder = match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    let draft = tempfile::Builder::new()
        .prefix(".tensorx-")
        .suffix(".tmp")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(io_error)?;
    if let Some(old) = old {
        // Some file systems have no permissions to set.
        let _ = draft.as_file().set_permissions(old.permissions());
    }
    let mut writer = BufWriter::new(draft.as_file());
    fill(&mut writer)?;
    writer.flush().map_err(io_error)?;
    drop(writer);
    draft.as_file().sync_all().map_err(io_error)?;
    draft
        .persist(path)
        .map_err(|failure| io_error(failure.error))?;
    // The new file is in place, so a folder that cannot be synced is no reason to report failure.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
