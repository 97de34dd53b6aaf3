//! Loads libtorch and the backend for its version, once, at the first operator.

mod libtorch;
mod places;
mod sink;
#[cfg(test)]
mod tests;
mod trail;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
pub(crate) use libtorch::reason;
pub(crate) use places::own_file;
pub(crate) use sink::{Object, Reply, Results, collect};
use tensorx_backend_abi::{ENTRY, Table, VERSION};
pub(crate) use trail::{Search, Trail};

use crate::Result;
use crate::error::fail;
use crate::guest::{CLocale, gate};
use libtorch::Libtorch;

static TABLE: OnceLock<&'static Table> = OnceLock::new();

/// Held while loading, so that one thread does it.
static LOADER: Mutex<Loader> = Mutex::new(Loader {
    libtorch_dir: None,
    backend_dir: None,
    trail: Trail::new(),
});

/// The folders that the program has given, and how the latest attempt to load went.
struct Loader {
    libtorch_dir: Option<PathBuf>,
    backend_dir: Option<PathBuf>,
    trail: Trail,
}

fn loader() -> MutexGuard<'static, Loader> {
    LOADER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names the folder that holds `lib/libtorch_cpu.so`, such as the `torch` package of a Python
/// environment; `None` takes the name back. It has no effect once a libtorch is in the process.
///
/// The search order is: a libtorch already in the process, this folder, `TENSORX_LIBTORCH`, the
/// place recorded at install, the system loader. A folder named here or in the variable must
/// hold one: the search does not go on past it.
pub fn set_libtorch_dir(folder: Option<&Path>) {
    loader().libtorch_dir = folder.map(places::absolute);
}

/// Names the folder that holds `libtensorx_torch_*.so`; `None` takes the name back. It has no
/// effect once a backend is loaded.
///
/// The search order is: this folder, `TENSORX_BACKEND_DIR`, beside this library, an installed
/// `libtensorx` wheel or prefix.
pub fn set_backend_dir(folder: Option<&Path>) {
    loader().backend_dir = folder.map(places::absolute);
}

/// The backend, if it has been loaded.
#[inline]
pub(crate) fn loaded() -> Option<&'static Table> {
    TABLE.get().copied()
}

/// The backend. A failure is not remembered, so a later call can succeed.
#[inline]
pub(crate) fn table() -> Result<&'static Table> {
    loaded().map_or_else(load, Ok)
}

#[cold]
fn load() -> Result<&'static Table> {
    let _inside = gate::enter()?;
    loader().load()
}

/// Loads the backend unless that is done, and tells how the attempt that counts went.
pub(crate) fn trace() -> (Result<()>, Trail) {
    let _inside = match gate::enter() {
        Ok(inside) => inside,
        Err(error) => return (Err(error), Trail::new()),
    };
    let mut loader = loader();
    (loader.load().map(drop), loader.trail.clone())
}

impl Loader {
    fn load(&mut self) -> Result<&'static Table> {
        if let Some(table) = loaded() {
            return Ok(table);
        }
        let _locale = CLocale::new();
        let backend_dir = self.backend_dir.as_deref();
        self.trail.backend = Search::new();
        self.trail.cuda_fault = None;
        let libtorch = Libtorch::find(
            self.libtorch_dir.as_deref(),
            backend_dir,
            &mut self.trail.libtorch,
        );
        self.trail.torch_version = libtorch.as_ref().ok().map(|found| found.version);
        let libtorch = libtorch?;
        let path = find_backend(&libtorch, backend_dir, &mut self.trail.backend)?;
        self.trail.cuda_fault = libtorch.load_cuda().err();
        let table = open(&path)?;
        libtorch.keep();
        gate::close_before_libtorch_ends();
        Ok(TABLE.get_or_init(|| table))
    }
}

fn find_backend(libtorch: &Libtorch, given: Option<&Path>, search: &mut Search) -> Result<PathBuf> {
    let [major, minor, _] = libtorch.version;
    let name = format!("{}{major}_{minor}.so", places::BACKEND_PREFIX);
    let mut folders = Vec::new();
    for (place, folder) in places::backend_folders(given, &libtorch.path) {
        let Some(folder) = folder else {
            search.miss(place, "not set");
            continue;
        };
        let path = folder.join(&name);
        if path.is_file() {
            search.hit(place, &path);
            return Ok(path);
        }
        search.miss(place, format_args!("{} does not exist", path.display()));
        folders.push(folder);
    }
    let versions = places::backend_versions(&folders);
    let folders: Vec<_> = folders
        .iter()
        .map(|folder| folder.display().to_string())
        .collect();
    fail!(
        NoBackend,
        "there is no backend for PyTorch {major}.{minor} ({}); {}. Looked for {name} in {}. Build \
         one in a tensorx checkout with `cargo xtask backend {major}.{minor}.0 --into FOLDER`, \
         where FOLDER is one of those or is named in TENSORX_BACKEND_DIR",
        libtorch.path.display(),
        if versions.is_empty() {
            "none is installed".into()
        } else {
            format!("there are backends for {}", versions.join(", "))
        },
        folders.join(", "),
    )
}

fn open(path: &Path) -> Result<&'static Table> {
    // SAFETY: a file with a backend's name, in a folder that the user or the install chose, is
    // trusted to be one. Its table is static, and the library is never closed.
    let table = unsafe {
        Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).and_then(|library| {
            let table = library.get::<extern "C" fn() -> *const Table>(ENTRY)?();
            library.into_raw();
            Ok(table)
        })
    };
    let table = match table {
        Ok(table) => table,
        Err(error) => fail!(
            NoBackend,
            "the backend {} does not load: {}",
            path.display(),
            reason(&error)
        ),
    };
    // SAFETY: the version comes first in a table of any version.
    let version = unsafe { table.cast::<u32>().read() };
    if version != VERSION {
        fail!(
            NoBackend,
            "the backend {} is from another release of tensorx (interface {version}, not {VERSION}); install both from one",
            path.display()
        );
    }
    // SAFETY: the version matches.
    Ok(unsafe { &*table })
}
