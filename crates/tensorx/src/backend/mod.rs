//! Loads libtorch and the backend for its version, once, at the first operator.

mod sink;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) use sink::{Object, Reply, Results, collect};
use tensorx_backend_abi::Table;
pub(crate) use tensorx_loader::reason;
use tensorx_loader::{Hints, Libtorch, Search, absolute, find_backend, open_backend};

use crate::guest::{CLocale, gate};
use crate::{ErrorKind, Result, TensorError};

static TABLE: OnceLock<&'static Table> = OnceLock::new();

/// Held while loading, so that one thread does it.
static LOADER: Mutex<Loader> = Mutex::new(Loader {
    hints: Hints {
        libtorch_dir: None,
        backend_dir: None,
        own_dir: None,
    },
    trail: Trail::new(),
});

/// The folders that the program has given, and how the latest attempt to load went.
struct Loader {
    hints: Hints,
    trail: Trail,
}

/// One attempt to load.
#[derive(Clone)]
pub(crate) struct Trail {
    pub libtorch: Search,
    /// Major, minor and patch of the libtorch that was found.
    pub torch_version: Option<[u8; 3]>,
    /// The places that were searched for a backend. It is empty if no libtorch was found.
    pub backend: Search,
    /// Why `libtorch_cuda.so` failed to load, if the file and a CUDA driver are both present.
    pub cuda_fault: Option<String>,
}

impl Trail {
    pub const fn new() -> Self {
        Self {
            libtorch: Search::new(),
            torch_version: None,
            backend: Search::new(),
            cuda_fault: None,
        }
    }
}

fn loader() -> MutexGuard<'static, Loader> {
    LOADER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names the folder that holds `lib/libtorch_cpu.so`, such as the `torch` package of a Python
/// environment; `None` takes the name back. It has no effect once a libtorch is in the process.
///
/// The search order is: a libtorch already in the process, this folder, `TENSORX_LIBTORCH`, the
/// place recorded at install, the system loader, the active `VIRTUAL_ENV` or `CONDA_PREFIX`. A
/// folder named here or in the variable must hold one: the search does not go on past it.
pub fn set_libtorch_dir(folder: Option<&Path>) {
    loader().hints.libtorch_dir = folder.map(absolute);
}

/// Names the folder that holds `libtensorx_torch_*.so`; `None` takes the name back. It has no
/// effect once a backend is loaded.
///
/// The search order is: this folder, `TENSORX_BACKEND_DIR`, beside this library, an installed
/// `libtensorx` wheel or prefix.
pub fn set_backend_dir(folder: Option<&Path>) {
    loader().hints.backend_dir = folder.map(absolute);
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
pub(crate) fn trace() -> (Result<&'static Table>, Trail) {
    let _inside = match gate::enter() {
        Ok(inside) => inside,
        Err(error) => return (Err(error), Trail::new()),
    };
    let mut loader = loader();
    (loader.load(), loader.trail.clone())
}

impl Loader {
    fn load(&mut self) -> Result<&'static Table> {
        if let Some(table) = loaded() {
            return Ok(table);
        }
        let _locale = CLocale::new();
        let table = self
            .open()
            .map_err(|why| TensorError::new(ErrorKind::NoBackend, why))?;
        gate::close_before_libtorch_ends();
        Ok(TABLE.get_or_init(|| table))
    }

    fn open(&mut self) -> Result<&'static Table, String> {
        self.trail.backend = Search::new();
        self.trail.cuda_fault = None;
        let libtorch = Libtorch::find(&self.hints, &mut self.trail.libtorch);
        self.trail.torch_version = libtorch.as_ref().ok().map(|found| found.version);
        let libtorch = libtorch?;
        let path = find_backend(&libtorch, &self.hints, &mut self.trail.backend)?;
        // With no driver, libtorch's CUDA half would only cost time and memory.
        if tensorx_cuda::driver_version().is_ok() {
            self.trail.cuda_fault = libtorch.load_cuda().err();
        }
        let table = open_backend(&path, &libtorch)?;
        libtorch.keep();
        Ok(table)
    }
}
