//! Finds one compiled model in a `.pt2` archive, and unpacks it.
//!
//! libtorch's own reader runs a compiler on a package that has only sources, and leaves its files
//! behind when it fails.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::TempDir;
use zip::ZipArchive;

use crate::Result;
use crate::container::{Kind, Source, corrupt, failure_to_read, io_error};
use crate::error::{fail, quoted};

const MODELS: &str = "data/aotinductor/";
const CONSTANTS: &str = "data/constants/";
/// The longest source or description that is read into memory.
const MAX_TEXT_BYTES: u64 = 100_000_000;
const HOW_TO_EXPORT: &str = "export the model with torch.export.export, then save that with torch.export.save or compile it with torch._inductor.aoti_compile_and_package";

pub(super) struct Package {
    archive: ZipArchive<File>,
    /// The place in the archive of each file of the model, by the name that it is unpacked to.
    files: BTreeMap<String, usize>,
}

/// A model's files on disk, until it is dropped.
pub(super) struct Unpacked {
    pub folder: TempDir,
    pub library: String,
    pub weights: Option<String>,
}

impl Package {
    pub fn open(source: Source, model: Option<&str>) -> Result<Self> {
        let what = match source.kind()? {
            Kind::Zip => None,
            Kind::Pickle => Some("a pickle, not"),
            Kind::Safetensors => Some("a safetensors file, not"),
            Kind::WebPage => Some("a web page, not"),
            _ => Some("not"),
        };
        if let Some(what) = what {
            fail!(Format, "it is {what} a .pt2 package; {HOW_TO_EXPORT}");
        }
        let archive = ZipArchive::new(source.file).map_err(corrupt)?;
        let names = archive.file_names().map(|name| name.map(String::from));
        let names: Vec<String> = names.collect::<Result<_, _>>().map_err(corrupt)?;
        let mut package = Self {
            files: files_of(&names, choose(&names, model)?),
            archive,
        };
        if let Some(place) = names
            .iter()
            .position(|name| name.ends_with("/archive_version"))
        {
            let version = package.text(place)?;
            if version.trim() != "0" {
                fail!(
                    Unsupported,
                    "it was built for another PyTorch: its archive version is {}, not 0",
                    quoted(&version)
                );
            }
        }
        if package.find(".so").is_none() {
            fail!(
                Format,
                "it holds sources but no compiled model; export it without package_cpp_only"
            );
        }
        Ok(package)
    }

    fn find(&self, ending: &str) -> Option<&str> {
        let mut names = self.files.keys();
        names
            .find(|name| name.ends_with(ending))
            .map(|name| &**name)
    }

    fn text(&mut self, place: usize) -> Result<String> {
        let file = self.archive.by_index(place).map_err(corrupt)?;
        if file.size() > MAX_TEXT_BYTES {
            fail!(
                Format,
                "it holds a text past the limit of {MAX_TEXT_BYTES} bytes"
            );
        }
        let mut text = String::new();
        let read = file.take(MAX_TEXT_BYTES).read_to_string(&mut text);
        read.map(|_| text).map_err(failure_to_read)
    }

    fn text_ending(&mut self, ending: &str) -> Result<String> {
        match self.find(ending).map(|name| self.files[name]) {
            Some(place) => self.text(place),
            None => fail!(
                Unsupported,
                "it has no *{ending}, so it was built for another PyTorch, or edited; export it again"
            ),
        }
    }

    /// What the compiler noted about its target.
    pub fn metadata(&mut self) -> Result<BTreeMap<String, serde_json::Value>> {
        serde_json::from_str(&self.text_ending(".wrapper_metadata.json")?).map_err(corrupt)
    }

    /// The C++ that takes the inputs and calls the kernels.
    pub fn wrapper_source(&mut self) -> Result<String> {
        self.text_ending(".wrapper.cpp")
    }

    /// The C++ of the loops that run on the CPU. It is empty if there are none.
    pub fn kernel_source(&mut self) -> Result<String> {
        match self.find(".kernel.cpp") {
            Some(_) => self.text_ending(".kernel.cpp"),
            None => Ok(String::new()),
        }
    }

    /// The start of each file of GPU kernels: an ELF file's header, or a fat binary's.
    pub fn kernel_headers(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut headers = Vec::new();
        for (name, &place) in &self.files {
            if name.ends_with(".cubin") || name.ends_with(".fatbin") {
                let (file, mut header) =
                    (self.archive.by_index(place).map_err(corrupt)?, Vec::new());
                file.take(64)
                    .read_to_end(&mut header)
                    .map_err(failure_to_read)?;
                headers.push(header);
            }
        }
        Ok(headers)
    }

    pub fn has_weights_file(&self) -> bool {
        self.find(".blob").is_some()
    }

    /// Reading each file to its end checks its CRC, so damaged code is never run.
    pub fn unpack(&mut self) -> Result<Unpacked> {
        let unwritable = |error| io_error(error).about("cannot unpack it into TMPDIR");
        let folder = TempDir::with_prefix("tensorx-").map_err(unwritable)?;
        for (name, &place) in &self.files {
            if !name.ends_with(".cpp") {
                let mut from = self.archive.by_index(place).map_err(corrupt)?;
                let mut to = File::create(folder.path().join(name)).map_err(unwritable)?;
                io::copy(&mut from, &mut to).map_err(|error| match error.kind() {
                    io::ErrorKind::StorageFull => unwritable(error),
                    _ => failure_to_read(error),
                })?;
            }
        }
        let Some(path) = folder.path().to_str() else {
            fail!(Io, "cannot unpack it into TMPDIR, whose name is not UTF-8");
        };
        let path_of = |ending| self.find(ending).map(|name| format!("{path}/{name}"));
        Ok(Unpacked {
            library: path_of(".wrapper.so")
                .or_else(|| path_of(".so"))
                .unwrap_or_default(),
            weights: path_of(".blob"),
            folder,
        })
    }
}

/// The model that a file of the archive belongs to.
fn model_of(name: &str) -> Option<&str> {
    Some(name.split_once(MODELS)?.1.split_once('/')?.0)
}

fn choose<'a>(names: &'a [String], wanted: Option<&str>) -> Result<&'a str> {
    let models: BTreeSet<&str> = names.iter().filter_map(|name| model_of(name)).collect();
    let holds = |ending| names.iter().any(|name| name.ends_with(ending));
    let Some(&first) = models.first() else {
        if holds("/data.pkl") {
            fail!(
                Format,
                "it is a pickle from torch.save, not a .pt2 package; {HOW_TO_EXPORT}"
            );
        }
        fail!(
            Format,
            "it is a zip archive that holds no model; {HOW_TO_EXPORT}"
        );
    };
    let name = wanted.unwrap_or(if models.len() == 1 { first } else { "model" });
    match models.get(name) {
        Some(model) => Ok(model),
        None => fail!(
            InvalidArgument,
            "it has no model {}; name one of {:?}",
            quoted(name),
            models.iter().take(20).collect::<Vec<_>>()
        ),
    }
}

/// The compiled code looks for all its files in one folder. Only the last part of a name is used,
/// so none leads out of it.
fn files_of(names: &[String], model: &str) -> BTreeMap<String, usize> {
    let wanted =
        |(_, name): &(usize, &String)| model_of(name) == Some(model) || name.contains(CONSTANTS);
    let flat = |(place, name): (usize, &String)| {
        let last = Path::new(name)
            .file_name()
            .filter(|_| !name.ends_with('/'))?;
        Some((last.to_str()?.to_owned(), place))
    };
    names
        .iter()
        .enumerate()
        .filter(wanted)
        .filter_map(flat)
        .collect()
}
