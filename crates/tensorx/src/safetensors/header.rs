//! Reads and checks the JSON that starts a safetensors file.

use std::collections::BTreeMap;
use std::fmt;

use safetensors::tensor::{Metadata, TensorInfo};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use crate::Result;
use crate::container::{Kind, Source};
use crate::error::{fail, quoted, shortened};

/// The format's own limit on a header, which we also put on an index.
pub(super) const MAX_BYTES: u64 = 100_000_000;
pub(super) const METADATA_KEY: &str = "__metadata__";
/// The header's length comes before it.
pub(super) const PREFIX_BYTES: u64 = 8;

/// The crate's own parser builds the whole JSON tree first, at many times the header's size, and
/// lets a repeated name hide a tensor.
#[derive(Default)]
pub(super) struct Header {
    pub tensors: BTreeMap<String, TensorInfo>,
    pub metadata: BTreeMap<String, String>,
}

impl<'de> Deserialize<'de> for Header {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Header {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA_KEY {
                self.metadata = map.next_value::<Option<_>>()?.unwrap_or_default();
                continue;
            }
            let about = |cause: &dyn fmt::Display| {
                A::Error::custom(format_args!("tensor {}: {cause}", quoted(&name)))
            };
            if self.tensors.contains_key(&name) {
                return Err(about(&"it appears twice"));
            }
            let info = map.next_value().map_err(|error| about(&error))?;
            self.tensors.insert(name, info);
        }
        Ok(self)
    }
}

impl Header {
    /// The header, and where the data starts. Its tensors cover the rest of the file exactly.
    pub fn read(source: &Source) -> Result<(Self, u64)> {
        let len = length(source)?;
        let header: Self = match serde_json::from_slice(&source.read(PREFIX_BYTES, len as usize)?) {
            Ok(header) => header,
            Err(error) => fail!(
                Format,
                "its header is corrupt: {}",
                shortened(&error.to_string())
            ),
        };
        let start = PREFIX_BYTES + len;
        let (needed, present) = (header.data_bytes()?, source.len - start);
        if needed > present {
            fail!(
                Format,
                "the file is truncated: its tensors take {needed} bytes, but it holds {present}"
            );
        }
        if needed < present {
            fail!(
                Format,
                "the file is corrupt: {} bytes follow its last tensor",
                present - needed
            );
        }
        Ok((header, start))
    }

    fn data_bytes(&self) -> Result<u64> {
        let mut tensors: Vec<_> = self.tensors.clone().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        match Metadata::new(None, tensors) {
            Ok(checked) => Ok(checked.data_len() as u64),
            Err(error) => fail!(
                Format,
                "its header is corrupt: {}",
                shortened(&error.to_string())
            ),
        }
    }
}

fn length(source: &Source) -> Result<u64> {
    let present = source.len.saturating_sub(PREFIX_BYTES);
    let len = match source
        .read(0, source.len.min(PREFIX_BYTES) as usize)?
        .try_into()
    {
        Ok(prefix) => u64::from_le_bytes(prefix),
        Err(_) => u64::MAX,
    };
    if len <= present.min(MAX_BYTES) {
        return Ok(len);
    }
    const CONVERT: &str = "load it in Python and write it with safetensors.torch.save_file";
    match source.kind()? {
        Kind::Pickle => fail!(Format, "it is a pickle, not safetensors; {CONVERT}"),
        Kind::Zip => fail!(
            Format,
            "it is a zip archive, such as the pickle that torch.save writes, not safetensors; {CONVERT}"
        ),
        Kind::Gguf => fail!(Format, "it is a GGUF file, not safetensors"),
        Kind::WebPage => fail!(
            Format,
            "it is a web page, not safetensors; download the file itself"
        ),
        Kind::Json => fail!(
            Format,
            "it is JSON, not safetensors; the name of an index must end in .json"
        ),
        _ if len > MAX_BYTES && source.len >= PREFIX_BYTES => fail!(
            Format,
            "it claims a header of {len} bytes, past the limit of {MAX_BYTES}; it is corrupt, or not safetensors"
        ),
        _ => fail!(
            Format,
            "the file is truncated: it ends inside its header, after {} bytes",
            source.len
        ),
    }
}
