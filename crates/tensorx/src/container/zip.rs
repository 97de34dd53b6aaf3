//! The files of a zip archive, each as a region.

use std::collections::HashMap;
use std::io::Read;

use zip::read::{ArchiveOffset, Config};
use zip::{CompressionMethod, ZipArchive};

use super::region::{Reader, failure_to_read};
use super::{Block, Region, corrupt};
use crate::Result;
use crate::error::{fail, quoted};

pub(crate) struct Zip<'a> {
    archive: ZipArchive<Reader<'a>>,
    region: Region<'a>,
    /// In the archive's order, with no folders.
    names: Vec<String>,
    places: HashMap<String, usize>,
}

impl<'a> Zip<'a> {
    pub fn open(region: Region<'a>) -> Result<Self> {
        // The archive must start at the first byte. Otherwise a truncated archive could be mistaken
        // for another that is stored inside it.
        let from_the_start = Config {
            archive_offset: ArchiveOffset::Known(0),
        };
        let archive = ZipArchive::with_config(from_the_start, region.reader()).map_err(corrupt)?;
        let (mut names, mut places, mut total) = (Vec::new(), HashMap::new(), 0u64);
        for place in 0..archive.len() {
            let entry = archive.by_index_data(place).map_err(corrupt)?;
            total = total.saturating_add(entry.size());
            if !entry.is_dir() {
                let name = entry.name().map_err(corrupt)?.into_owned();
                places.insert(name.clone(), place);
                names.push(name);
            }
        }
        if total > region.allowance {
            fail!(
                Format,
                "it would unpack to {total} bytes, past the limit of {} for a file of its size, as a zip bomb does; if it is genuine, save it without compression",
                region.allowance
            );
        }
        Ok(Self {
            archive,
            region,
            names,
            places,
        })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn has(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    /// PyTorch puts an archive's files in a folder of any name. This is the outermost folder that
    /// holds `marker`, with its slash.
    pub fn folder_of(&self, marker: &str) -> Option<String> {
        let folders = self.names.iter().filter_map(|name| {
            name.strip_suffix(marker)
                .filter(|folder| folder.is_empty() || folder.ends_with('/'))
        });
        folders.min_by_key(|folder| folder.len()).map(String::from)
    }

    /// The contents of a file: its bytes within the archive, or unpacked ones if it is compressed.
    pub fn get(&mut self, name: &str) -> Result<Region<'a>> {
        let Some(&place) = self.places.get(name) else {
            return Err(corrupt(format_args!("it lacks {}", quoted(name))));
        };
        let mut file = self.archive.by_index(place).map_err(corrupt)?;
        if let (CompressionMethod::Stored, Some(start)) = (file.compression(), file.data_start()) {
            // PyTorch writes 0 when it has been told not to compute checksums.
            let checksum = Some(file.crc32()).filter(|sum| *sum != 0);
            return self.region.part(start, file.size(), checksum);
        }
        let block = Block::filled(file.size() as usize, |bytes| {
            file.read_exact(bytes).map_err(failure_to_read)?;
            // The reader checks the sum when it meets the end.
            match file.read(&mut [0]).map_err(failure_to_read)? {
                0 => Ok(()),
                _ => Err(corrupt("a file in it is longer than it says")),
            }
        })?;
        let mut unpacked = Region::of_block(block);
        unpacked.allowance = self.region.allowance;
        Ok(unpacked)
    }

    /// Whether a file of PyTorch's in `folder` holds big-endian data.
    pub fn is_big_endian(&mut self, folder: &str) -> Result<bool> {
        let name = format!("{folder}byteorder");
        Ok(self.has(&name) && self.get(&name)?.to_vec()? == b"big")
    }
}
