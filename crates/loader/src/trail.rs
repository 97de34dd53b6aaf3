//! The record of where a load looked and what it saw, for its error and for the doctor.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// The places tried for one file, in order.
#[derive(Clone, Default)]
pub struct Search {
    steps: Vec<(Place, String)>,
    found: Option<PathBuf>,
}

impl Search {
    /// One that has tried nothing.
    pub const fn new() -> Self {
        Self {
            steps: Vec::new(),
            found: None,
        }
    }

    /// Each place, and what was there.
    pub fn steps(&self) -> &[(Place, String)] {
        &self.steps
    }

    /// The file that the last step found.
    pub fn found(&self) -> Option<&Path> {
        self.found.as_deref()
    }

    pub(crate) fn miss(&mut self, place: Place, why: impl Display) {
        self.steps.push((place, why.to_string()));
    }

    pub(crate) fn hit(&mut self, place: Place, file: &Path) {
        self.steps.push((place, "found".into()));
        self.found = Some(file.to_owned());
    }

    /// Notes `outcome`, and passes it on.
    pub(crate) fn step<T: AsRef<Path>>(
        &mut self,
        place: Place,
        outcome: Result<T, String>,
    ) -> Result<T, String> {
        match &outcome {
            Ok(found) => self.hit(place, found.as_ref()),
            Err(why) => self.miss(place, why),
        }
        outcome
    }
}

/// Why a folder or file is tried. Its text follows "in".
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Place {
    Process,
    Given,
    Variable(&'static str),
    Recorded,
    Loader,
    Beside,
    Wheel,
    Prefix,
    OwnPrefix,
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process => "the process",
            Self::Given => "the folder that the program gave",
            Self::Variable(name) => name,
            Self::Recorded => "the place recorded at install",
            Self::Loader => "the system loader's path",
            Self::Beside => "this library's folder",
            Self::Wheel => "an installed wheel",
            Self::Prefix => "an installed prefix",
            Self::OwnPrefix => "this library's prefix",
        })
    }
}
