//! Finds libtorch and reads its version.

use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY};

use crate::library;
use crate::places::{self, Hints};
use crate::trail::{Place, Search};

/// Major, minor and patch.
pub type Version = [u8; 3];

/// The oldest PyTorch that a backend can be built for.
pub const OLDEST: Version = [2, 7, 0];

const NAME: &str = "libtorch_cpu.so";
const VARIABLE: &str = "TENSORX_LIBTORCH";
const ADVICE: &str = "Install PyTorch: in Python, pip install 'libtensorx[torch]'; elsewhere, pip install \
    torch and activate that environment, or set TENSORX_LIBTORCH to the folder that holds lib/libtorch_cpu.so";

/// An open libtorch. Dropping it closes it, so that another can be tried.
pub struct Libtorch {
    library: Library,
    /// Its `libtorch_cpu.so`.
    pub path: PathBuf,
    /// The version that it reports.
    pub version: Version,
}

impl Libtorch {
    /// Tries each place in order. `search` comes with the previous attempt's steps, and leaves
    /// with this one's.
    pub fn find(hints: &Hints, search: &mut Search) -> Result<Self, String> {
        let previous = std::mem::replace(search, Search::new());
        if let Ok(library) = library::open(NAME.as_ref(), RTLD_LAZY | libc::RTLD_NOLOAD) {
            let found = search.step(Place::Process, Self::identify(library, NAME.into()));
            // A real libtorch cannot be closed. If we opened this one, that is why it is here.
            if previous.found().is_some() && previous.found() == search.found() {
                *search = previous;
            }
            return found.map_err(|why| unusable(Place::Process, &why));
        }
        search.miss(Place::Process, "none is loaded");

        for (place, folder) in [
            (Place::Given, hints.libtorch_dir.clone()),
            (Place::Variable(VARIABLE), places::from_env(VARIABLE)),
        ] {
            match folder {
                Some(folder) => return Self::settle_on(&folder, place, search),
                None => search.miss(place, "not set"),
            }
        }

        let recorded = places::recorded_libtorches(hints);
        if recorded.is_empty() {
            search.miss(Place::Recorded, "none");
        }
        for folder in recorded {
            if let Ok(found) = search.step(Place::Recorded, Self::open_in(&folder)) {
                return Ok(found);
            }
        }

        let system = library::open(NAME.as_ref(), RTLD_LAZY);
        let system = system.and_then(|found| Self::identify(found, NAME.into()));
        if let Ok(found) = search.step(Place::Loader, system) {
            return Ok(found);
        }

        for (place, environment) in places::environments(hints) {
            let Some(environment) = environment else {
                search.miss(place, "not set");
                continue;
            };
            let mut folders = places::libtorch_folders_of(&environment);
            match folders.find(|folder| folder.join("lib").join(NAME).is_file()) {
                Some(folder) => return Self::settle_on(&folder, place, search),
                None => search.miss(place, format_args!("{} has none", environment.display())),
            }
        }

        let steps = search.steps().iter();
        let tried: Vec<_> = steps
            .map(|(place, why)| format!("{place} ({why})"))
            .collect();
        Err(format!(
            "found no libtorch. Looked in {}. {ADVICE}",
            tried.join(", ")
        ))
    }

    /// Opens the libtorch in `folder`. The search ends here, even if that fails.
    fn settle_on(folder: &Path, place: Place, search: &mut Search) -> Result<Self, String> {
        let found = search.step(place, Self::open_in(folder));
        found.map_err(|why| unusable(place, &why))
    }

    fn open_in(folder: &Path) -> Result<Self, String> {
        let path = folder.join("lib").join(NAME);
        if path.is_file() {
            library::check_whole(&path.with_file_name("libc10.so"))?;
            // A library looks for its dependencies beside the path that it was opened by. In a tree
            // of symbolic links they are beside the link. In conda's `torch` package they are
            // beside the link's target.
            let real = path.canonicalize().unwrap_or(path.clone());
            let library = library::open(&path, RTLD_LAZY)
                .or_else(|_| library::open(&real, RTLD_LAZY))
                .map_err(|why| explain(why, &real))?;
            Self::identify(library, path)
        } else if folder.join(NAME).is_file() {
            Err(format!(
                "{} is the `lib` folder itself; name its parent",
                folder.display()
            ))
        } else {
            Err(format!("{} does not exist", path.display()))
        }
    }

    fn identify(library: Library, name: PathBuf) -> Result<Self, String> {
        let [oldest_major, oldest_minor, _] = OLDEST;
        let needed = format!("tensorx needs PyTorch {oldest_major}.{oldest_minor} or later");
        // SAFETY: this is the symbol's type in every libtorch that has it.
        let Ok(report) =
            (unsafe { library.get::<extern "C" fn() -> u64>(c"aoti_torch_abi_version") })
        else {
            return Err(format!(
                "{} does not tell its version, so it is too old or not libtorch at all; {needed}",
                name.display()
            ));
        };
        let [major, minor, patch, ..] = report().to_be_bytes();
        let version = [major, minor, patch];
        let path = places::file_holding(*report as *const ()).unwrap_or(name);
        if version < OLDEST {
            return Err(format!(
                "{} is PyTorch {major}.{minor}.{patch}, which is too old; {needed}",
                path.display()
            ));
        }
        // `at::show_config` returns a string, which libstdc++'s C++11 ABI marks in its symbol.
        // SAFETY: the symbol is not used.
        if unsafe { library.get::<*const ()>(c"_ZN2at11show_configEv") }.is_ok() {
            return Err(format!(
                "{} has another C++ ABI (the one before C++11, or libc++'s); use PyTorch's own \
                 build, or build it for libstdc++ with _GLIBCXX_USE_CXX11_ABI=1",
                path.display()
            ));
        }
        Ok(Self {
            library,
            path,
            version,
        })
    }

    /// The folder that names it in `TENSORX_LIBTORCH`. One in `/usr/lib/x86_64-linux-gnu` has none.
    pub fn folder(&self) -> Option<&Path> {
        self.path
            .parent()
            .filter(|lib| lib.ends_with("lib"))?
            .parent()
    }

    /// Leaves it open for good.
    pub fn keep(self) {
        self.library.into_raw();
    }
}

impl AsRef<Path> for Libtorch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

fn unusable(place: Place, why: &str) -> String {
    format!("found no usable libtorch in {place}: {why}. {ADVICE}")
}

/// Adds the cause and the way out to the system loader's reason for not opening `path`.
fn explain(why: String, path: &Path) -> String {
    if why.contains("version `GLIBCXX_") || why.contains("version `CXXABI_") {
        let own = Some(path.with_file_name("libstdc++.so.6")).filter(|file| file.exists());
        let folder = own.as_deref().and_then(Path::parent);
        format!(
            "it needs a newer libstdc++ than the one that this process has loaded ({why}); start \
             the program with LD_LIBRARY_PATH set to {}",
            folder.map_or("a folder that holds one".into(), Path::to_string_lossy)
        )
    } else if why.contains("cannot open shared object file") {
        format!(
            "it is incomplete, since a library that it needs is missing ({why}); install it again"
        )
    } else {
        why
    }
}
