//! The backend's translation units. Each includes many sources, since parsing ATen's headers once
//! for all of them is what keeps a build short.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};

/// The sources of some folders, compiled together.
pub struct Unit {
    /// What it holds, for a progress report.
    pub name: &'static str,
    folders: &'static [&'static str],
    pub(crate) optimization: &'static str,
}

/// All of them. Every call runs through the first; the second spends its time inside libtorch.
pub const UNITS: [Unit; 2] = [
    Unit {
        name: "calls",
        folders: &[""],
        optimization: "-O2",
    },
    Unit {
        name: "builtins",
        folders: &["assumed", "builtins"],
        optimization: "-O1",
    },
];

impl Unit {
    /// Its sources in a fixed order, relative to `source`, the folder of the backend's C++.
    pub fn sources(&self, source: &Path) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in self.folders {
            let entries = source.join(folder).read_dir().with_context(|| {
                format!(
                    "the backend's source is not in {}; install tensorx again",
                    source.display()
                )
            })?;
            for entry in entries {
                files.push(Path::new(folder).join(entry?.file_name()));
            }
        }
        files.retain(|file| file.extension().is_some_and(|ending| ending == "cpp"));
        files.sort();
        Ok(files)
    }
}

/// Runs `job` for all units at once, and gives the results in their order.
pub fn in_parallel<T: Send>(job: impl Fn(&Unit) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let running = UNITS.each_ref().map(|unit| scope.spawn(|| job(unit)));
        let results = running.map(|thread| thread.join().expect("a job does not panic"));
        results.into_iter().collect()
    })
}
