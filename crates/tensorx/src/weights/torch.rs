//! The two layouts of a `torch.save` file.
//!
//! Since PyTorch 1.6 it is a zip archive with a pickle, `data.pkl`, and a file for each storage in
//! `data/`. Before that, five pickles were followed by the storages, each after its length.

use std::collections::HashMap;

use super::Named;
use super::checkpoint::{Checkpoint, Saved};
use super::pickle::Pickle;
use crate::container::{Block, Zip, corrupt};
use crate::error::{fail, quoted};
use crate::{Result, Tensor};

/// The number that the first pickle of the old layout holds.
const MAGIC: [u8; 10] = *b"\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

pub(super) fn read_zip(zip: &mut Zip<'_>, folder: &str) -> Result<Named> {
    let pickle = zip.get(&format!("{folder}data.pkl"))?.to_vec()?;
    let checkpoint = Checkpoint::read(&mut &pickle[..])?;
    let is_big_endian = zip.is_big_endian(folder)?;
    tensors(checkpoint.tensors, is_big_endian, |key| {
        zip.get(&format!("{folder}data/{key}"))?.to_block()
    })
}

pub(super) fn read_legacy(file: &Block) -> Result<Named> {
    let mut rest = file.bytes();
    if !rest[..rest.len().min(32)]
        .windows(10)
        .any(|run| run == MAGIC)
    {
        fail!(
            Format,
            "it is a pickle that torch.save did not write; save the tensors with torch.save or as safetensors"
        );
    }
    // Skip three pickles: the magic number, a version, and a description of the writer's system.
    // The data is little-endian on every system.
    for _ in 0..3 {
        Pickle::read(&mut rest)?;
    }
    let checkpoint = Checkpoint::read(&mut rest)?;
    let keys = Pickle::read(&mut rest)?;
    let mut storages = HashMap::new();
    for key in keys.sequence(keys.root).unwrap_or_default() {
        let mut next = || {
            let (key, item_size) = checkpoint.item_sizes.get_key_value(keys.text(*key)?)?;
            let count = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
            let start = file.bytes().len() - rest.len();
            let data = rest.split_off(..(count as usize).checked_mul(*item_size)?)?;
            Some((key.as_str(), file.part(start..start + data.len())))
        };
        let (key, block) = next().ok_or_else(|| corrupt("a storage is cut short"))?;
        storages.insert(key, block);
    }
    tensors(checkpoint.tensors, false, |key| {
        let missing = || corrupt(format_args!("it lacks the storage {}", quoted(key)));
        storages.get(key).cloned().ok_or_else(missing)
    })
}

fn tensors(
    all: Vec<Saved>,
    is_big_endian: bool,
    mut read: impl FnMut(&str) -> Result<Block>,
) -> Result<Named> {
    // Tensors that share a storage share its memory, even where that is a converted copy.
    let (mut raw, mut converted) = (HashMap::<String, Block>::new(), HashMap::new());
    let mut tensor = |saved: &Saved| -> Result<Tensor> {
        if !raw.contains_key(&saved.storage) {
            raw.insert(saved.storage.clone(), read(&saved.storage)?);
        }
        let block = &raw[&saved.storage];
        if !is_big_endian && !saved.conjugated && !saved.negated {
            return block.tensor(&saved.view);
        }
        let (dtype, signs) = (saved.view.dtype, (saved.conjugated, saved.negated));
        let key = (saved.storage.clone(), dtype, signs);
        if !converted.contains_key(&key) {
            converted.insert(key.clone(), convert(block, saved, is_big_endian)?);
        }
        converted[&key].tensor(&saved.view)
    };
    let named = all.iter().map(|saved| match tensor(saved) {
        Ok(tensor) => Ok((saved.name.clone(), tensor)),
        Err(error) => Err(error.about(format_args!("tensor {}", quoted(&saved.name)))),
    });
    named.collect()
}

/// A copy of a storage that holds the tensor's values themselves.
fn convert(block: &Block, saved: &Saved, is_big_endian: bool) -> Result<Block> {
    let (dtype, part_size) = (saved.view.dtype, saved.view.part_size());
    if saved.negated && (part_size == 1 || !(dtype.is_floating() || dtype.is_complex())) {
        fail!(Unsupported, "it is lazily negated; save its resolve_neg()");
    }
    block.changed(saved.view.item_size(), |element| {
        for (index, part) in element.chunks_exact_mut(part_size).enumerate() {
            if is_big_endian {
                part.reverse();
            }
            if saved.negated != (saved.conjugated && index == 1) {
                part[part_size - 1] ^= 0x80;
            }
        }
    })
}
