//! Finds the backend for a libtorch, and opens it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::RTLD_NOW;
use tensorx_backend_abi::{DIGEST, ENTRY, Table, digest};

use crate::libtorch::{Libtorch, Version};
use crate::places::{self, BACKEND_PREFIX, Hints};
use crate::trail::Search;
use crate::{library, reason};

/// The program in an install's `bin` that builds a backend.
pub const BACKEND_COMMAND: &str = "tensorx-backend";

/// The file name of the backend for PyTorch's own releases of `version`.
pub fn release_backend_name([major, minor, _]: Version) -> String {
    format!("{BACKEND_PREFIX}{major}_{minor}.so")
}

impl Libtorch {
    /// The file name of a backend that is built for this exact libtorch. A nightly, a source build
    /// and a release may share a version and still differ in their ABI. So the name also depends on
    /// the size of the library's file, which does not change when it is copied or moved. It also
    /// differs between releases of tensorx.
    pub fn own_backend_name(&self) -> String {
        let [major, minor, _] = self.version;
        let length = self.path.metadata().map_or(0, |file| file.len());
        let mark = digest(&[
            &length.to_le_bytes(),
            &DIGEST.to_le_bytes(),
            env!("CARGO_PKG_VERSION").as_bytes(),
        ]);
        format!("{BACKEND_PREFIX}{major}_{minor}-{mark:016x}.so")
    }
}

/// The backend that was built for this very libtorch, wherever it is, or else the first one for
/// its version.
pub fn find_backend(
    libtorch: &Libtorch,
    hints: &Hints,
    search: &mut Search,
) -> Result<PathBuf, String> {
    let places = places::backend_folders(hints, &libtorch.path);
    let folders: Vec<_> = places.iter().flat_map(|(_, at)| at.clone()).collect();
    let name = Some(libtorch.own_backend_name())
        .filter(|own| folders.iter().any(|folder| folder.join(own).is_file()))
        .unwrap_or_else(|| release_backend_name(libtorch.version));
    for (place, folder) in places {
        match folder.map(|folder| folder.join(&name)) {
            None => search.miss(place, "not set"),
            Some(path) if path.is_file() => {
                search.hit(place, &path);
                return Ok(path);
            }
            Some(path) => search.miss(place, format_args!("{} does not exist", path.display())),
        }
    }
    let [major, minor, _] = libtorch.version;
    let versions = places::backend_versions(&folders);
    let looked: Vec<_> = folders.iter().map(|at| at.display().to_string()).collect();
    Err(format!(
        "there is no backend for PyTorch {major}.{minor} ({}); {}. {}. Looked for {name} in {}",
        libtorch.path.display(),
        if versions.is_empty() {
            "none is installed".into()
        } else {
            format!("there are backends for {}", versions.join(", "))
        },
        how_to_build(libtorch, &folders),
        looked.join(", "),
    ))
}

/// Names the command of the first install among these `lib` folders.
fn how_to_build(libtorch: &Libtorch, folders: &[PathBuf]) -> String {
    let mut commands = folders
        .iter()
        .map(|lib| lib.with_file_name("bin").join(BACKEND_COMMAND));
    let command = commands
        .find(|file| file.is_file())
        .unwrap_or(BACKEND_COMMAND.into());
    let words = [Some(command.as_path()), libtorch.folder()]
        .into_iter()
        .flatten();
    let line = shlex::bytes::try_join(words.map(|word| word.as_os_str().as_bytes()));
    format!(
        "Build one for this libtorch with `{}`, or in Python with `python -m tensorx backend`",
        String::from_utf8_lossy(&line.unwrap_or_default())
    )
}

/// Opens the backend at `path` for good, on the `libtorch` that is open.
pub fn open_backend(path: &Path, libtorch: &Libtorch) -> Result<&'static Table, String> {
    let loaded = library::open(path, RTLD_NOW).and_then(|library| {
        // SAFETY: this is the type of a backend's entry in every release.
        let entry = unsafe { library.get::<extern "C" fn() -> *const Table>(ENTRY) };
        let table = entry.map_err(|error| reason(&error))?();
        library.into_raw();
        Ok(table)
    });
    let table = loaded.map_err(|why| {
        let folders = Vec::from_iter(path.parent().map(Path::to_owned));
        let advice = how_to_build(libtorch, &folders);
        format!(
            "the backend {} does not load: {why}. {advice}",
            path.display()
        )
    })?;
    // SAFETY: a table of any release is longer than a digest, and starts with what identifies it.
    if unsafe { table.cast::<u64>().read() } != DIGEST {
        return Err(format!(
            "the backend {} is from another release of tensorx; install both from one",
            path.display()
        ));
    }
    // SAFETY: the digest matches, the table is static, and the library is never closed.
    Ok(unsafe { &*table })
}
