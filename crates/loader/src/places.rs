//! The folders where libtorch and a backend may be. None is the working directory by accident:
//! an empty variable counts as unset, and a library's own folder is taken from the kernel.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::trail::Place;

pub(crate) const BACKEND_PREFIX: &str = "libtensorx_torch_";
const BACKEND_VARIABLE: &str = "TENSORX_BACKEND_DIR";
/// The file below an install's `lib` that names a libtorch folder, absolutely or from that `lib`.
pub const RECORD: &str = "tensorx/libtorch-path";
/// A wheel's `lib`, from `site-packages`.
const WHEEL_LIB: &str = "tensorx/lib";

/// What a program knows that bears on the search.
#[derive(Default)]
pub struct Hints {
    /// The libtorch folder that it has named.
    pub libtorch_dir: Option<PathBuf>,
    /// The folder of backends that it has named.
    pub backend_dir: Option<PathBuf>,
    /// The `lib` folder of its install, if that is not the folder that this code is in.
    pub own_dir: Option<PathBuf>,
}

impl Hints {
    fn own_dir(&self) -> Option<PathBuf> {
        let beside = || Some(own_file()?.parent()?.to_owned());
        self.own_dir.clone().or_else(beside)
    }
}

/// `path`, in a form that a later change of the working directory does not affect.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| Path::new("/").join(path))
}

pub(crate) fn from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| absolute(value.as_ref()))
}

/// The mapped file that `address` lies in. `dladdr` would give the name that it was opened by,
/// which may be relative to a working directory that has changed since.
pub(crate) fn file_holding(address: *const ()) -> Option<PathBuf> {
    fs::read("/proc/self/maps")
        .ok()?
        .split(|byte| *byte == b'\n')
        .find_map(|line| {
            let range = str::from_utf8(line.split(|byte| *byte == b' ').next()?).ok()?;
            let bound = |text| usize::from_str_radix(text, 16).ok();
            let (start, end) = range.split_once('-')?;
            let path = &line[line.iter().position(|byte| *byte == b'/')?..];
            let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
            (bound(start)?..bound(end)?)
                .contains(&address.addr())
                .then(|| unescaped(path))
        })
}

/// The kernel lists a newline in a mapped file's path as `\012`, and escapes nothing else.
fn unescaped(listed: &[u8]) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(listed));
    match path.to_str() {
        Some(text) if !path.exists() => text.replace("\\012", "\n").into(),
        _ => path.into(),
    }
}

/// The library or program that this code is in.
pub fn own_file() -> Option<PathBuf> {
    file_holding(own_file as *const ())
}

/// The folders that belong to this program: those named for it, and its library's.
fn near_folders(hints: &Hints) -> [(Place, Option<PathBuf>); 3] {
    [
        (Place::Given, hints.backend_dir.clone()),
        (
            Place::Variable(BACKEND_VARIABLE),
            from_env(BACKEND_VARIABLE),
        ),
        (Place::Beside, hints.own_dir()),
    ]
}

/// Where a backend goes that cannot go into its install. Both places are searched.
pub fn fallback_backend_folder() -> Option<PathBuf> {
    from_env(BACKEND_VARIABLE).or_else(|| Some(from_env("HOME")?.join(".local/lib")))
}

/// The active environments, and the one that the library is installed in.
pub(crate) fn environments(hints: &Hints) -> Vec<(Place, Option<PathBuf>)> {
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| (Place::Variable(name), from_env(name)));
    let own = hints.own_dir().filter(|folder| folder.ends_with("lib"));
    let own = own.map(|lib| (Place::OwnPrefix, lib.parent().map(Path::to_owned)));
    active.into_iter().chain(own).collect()
}

/// Where an environment may have a libtorch: conda puts its own right in the prefix.
pub(crate) fn libtorch_folders_of(environment: &Path) -> impl Iterator<Item = PathBuf> {
    let packages = site_packages(&environment.join("lib")).into_iter();
    std::iter::once(environment.to_owned()).chain(packages.map(|folder| folder.join("torch")))
}

fn site_packages(lib: &Path) -> Vec<PathBuf> {
    let pythons = names_in(lib)
        .into_iter()
        .filter(|name| name.starts_with("python3"));
    pythons
        .map(|python| lib.join(python).join("site-packages"))
        .collect()
}

/// The `lib` folders of the wheels and prefixes that an install commonly goes to.
fn installed_folders() -> Vec<(Place, PathBuf)> {
    let home = from_env("HOME").map(|home| home.join(".local"));
    let prefixes = [
        from_env("VIRTUAL_ENV"),
        from_env("CONDA_PREFIX"),
        home,
        Some("/usr/local".into()),
        Some("/usr".into()),
    ];
    let mut folders = Vec::new();
    for lib in prefixes
        .into_iter()
        .flatten()
        .map(|prefix| prefix.join("lib"))
    {
        let wheels = site_packages(&lib)
            .into_iter()
            .map(|packages| packages.join(WHEEL_LIB))
            .filter(|wheel| wheel.is_dir());
        folders.extend(wheels.map(|wheel| (Place::Wheel, wheel)));
        folders.push((Place::Prefix, lib));
    }
    folders
}

/// The libtorch folders that were recorded at install time. A program with backends near it has its
/// own install, and ignores what other installs recorded.
pub(crate) fn recorded_libtorches(hints: &Hints) -> Vec<PathBuf> {
    let near = near_folders(hints).into_iter();
    let mut folders: Vec<_> = near.filter_map(|(_, folder)| folder).collect();
    if backend_versions(&folders).is_empty() {
        folders.extend(installed_folders().into_iter().map(|(_, folder)| folder));
    }
    let read = |folder: &PathBuf| {
        let text = fs::read(folder.join(RECORD)).ok()?;
        let text = text.trim_ascii_end();
        (!text.is_empty()).then(|| folder.join(OsStr::from_bytes(text)))
    };
    let mut recorded: Vec<_> = folders.iter().filter_map(read).collect();
    recorded.dedup();
    recorded
}

/// Where to look for a backend, in order. A place that nobody has set has no folder.
pub(crate) fn backend_folders(hints: &Hints, libtorch: &Path) -> Vec<(Place, Option<PathBuf>)> {
    // In a Python environment, libtorch is `site-packages/torch/lib/libtorch_cpu.so`.
    let wheel = libtorch
        .ancestors()
        .nth(3)
        .filter(|packages| packages.is_absolute())
        .map(|packages| (Place::Wheel, packages.join(WHEEL_LIB)));
    let mut folders = Vec::from(near_folders(hints));
    for (place, folder) in wheel.into_iter().chain(installed_folders()) {
        if !folders
            .iter()
            .any(|(_, seen)| seen.as_ref() == Some(&folder))
        {
            folders.push((place, Some(folder)));
        }
    }
    folders
}

/// The PyTorch versions that `folders` have backends for, oldest first.
pub(crate) fn backend_versions(folders: &[PathBuf]) -> Vec<String> {
    let version = |name: String| -> Option<(u8, u8)> {
        let numbers = name.strip_prefix(BACKEND_PREFIX)?.strip_suffix(".so")?;
        let (major, minor) = numbers.split_once('_')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    };
    let names = folders.iter().flat_map(|folder| names_in(folder));
    let versions: BTreeSet<_> = names.filter_map(version).collect();
    versions
        .iter()
        .map(|(major, minor)| format!("{major}.{minor}"))
        .collect()
}

/// Empty for a folder that cannot be read.
fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}
