//! Tensors in safetensors files.

use std::ffi::{CString, c_char};

use tensorx::{ErrorKind, Result, Safetensors, Tensor, TensorError};

use crate::inputs::{self, bad_argument, borrow_all, non_null, slice, string};
use crate::outputs::{Buffer, Handle, HandleOut, Text};
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_tensor};

/// An open safetensors file or sharded model.
pub struct tx_safetensors {
    file: Safetensors,
    names: Strings,
    metadata_keys: Strings,
}

/// Absent if one of them holds a NUL.
pub(crate) struct Strings(Option<Vec<CString>>);

impl Strings {
    pub fn new<'a>(strings: impl Iterator<Item = &'a str>) -> Self {
        Self(strings.map(|text| CString::new(text).ok()).collect())
    }

    pub fn put(&self, out: &Buffer<*const c_char>) -> Result<()> {
        let Some(strings) = &self.0 else {
            return Err(TensorError::new(
                ErrorKind::Format,
                "a name in the file holds a NUL, which a C string cannot",
            ));
        };
        if let Some(items) = out.reserve(strings.len(), 0)? {
            for (index, text) in strings.iter().enumerate() {
                // SAFETY: `reserve` has checked the capacity.
                unsafe { items.add(index).write_unaligned(text.as_ptr()) };
            }
        }
        Ok(())
    }
}

impl Handle<tx_safetensors> for Safetensors {
    fn into_handle(self) -> *mut tx_safetensors {
        Box::into_raw(Box::new(tx_safetensors {
            names: Strings::new(self.names()),
            metadata_keys: Strings::new(self.metadata().keys().map(String::as_str)),
            file: self,
        }))
    }
}

unsafe fn opened<'a>(file: *const tx_safetensors) -> Result<&'a tx_safetensors> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { non_null(file, "file")?.as_ref() })
}

/// Opens a safetensors file; an index, whose name ends in `.json`; or a folder that holds
/// `model.safetensors` or `model.safetensors.index.json`. It needs no libtorch.
///
/// It maps the files and reads only their headers. No other program may truncate or rewrite one in
/// place while it or a tensor on it is in use; deleting or replacing it is safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_open(
    path: *const c_char,
    out: *mut *mut tx_safetensors,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_open", || unsafe {
        HandleOut::new(out, "out")?.put(Safetensors::open(inputs::path(path, "path")?)?)
    })
}

/// Releases a file; NULL is fine. Its tensors stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_release(file: *mut tx_safetensors) {
    if !file.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(file) });
    }
}

/// The tensors' names, sorted. The strings live as long as `file`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_names(
    file: *const tx_safetensors,
    buffer: *mut *const c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_names", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        opened(file)?.names.put(&out)
    })
}

/// A read-only tensor on the mapped file, with no copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_get(
    file: *const tx_safetensors,
    name: *const c_char,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_get", || unsafe {
        HandleOut::new(out, "out")?.put(opened(file)?.file.get(string(name, "name")?)?)
    })
}

/// A writable copy of a tensor on `device`, which does not depend on the file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_copy(
    file: *const tx_safetensors,
    name: *const c_char,
    device: tx_device,
    out: *mut *mut tx_tensor,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_copy", || unsafe {
        let out = HandleOut::new(out, "out")?;
        let name = string(name, "name")?;
        out.put(opened(file)?.file.copy(name, device.into())?)
    })
}

/// The keys of the file's metadata, sorted. The strings live as long as `file`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_metadata_keys(
    file: *const tx_safetensors,
    buffer: *mut *const c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_metadata_keys", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        opened(file)?.metadata_keys.put(&out)
    })
}

/// The text that the file's metadata has for `key`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_safetensors_metadata(
    file: *const tx_safetensors,
    key: *const c_char,
    buffer: *mut c_char,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("safetensors_metadata", || unsafe {
        let out = Text::new(buffer, capacity, count)?;
        let key = string(key, "key")?;
        let value = opened(file)?.file.metadata().get(key);
        out.put(value.ok_or_else(|| {
            bad_argument("key", format_args!("is {key:?}, which the metadata lacks"))
        })?)
    })
}

unsafe fn strings<'a>(
    texts: *const *const c_char,
    count: usize,
    name: &str,
) -> Result<Vec<&'a str>> {
    // SAFETY: the header's pointer conventions.
    unsafe {
        let texts = slice(texts, count, name)?;
        texts.iter().map(|text| string(*text, name)).collect()
    }
}

pub(crate) unsafe fn named_tensors<'a>(
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    count: usize,
) -> Result<Vec<(&'a str, &'a Tensor)>> {
    // SAFETY: the header's pointer conventions.
    unsafe {
        let names = strings(names, count, "names")?.into_iter();
        Ok(names.zip(borrow_all(tensors, count, "tensors")?).collect())
    }
}

unsafe fn metadata<'a>(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
) -> Result<Vec<(&'a str, &'a str)>> {
    // SAFETY: the header's pointer conventions.
    unsafe {
        let keys = strings(keys, count, "metadata_keys")?.into_iter();
        let values = strings(values, count, "metadata_values")?;
        Ok(keys.zip(values).collect())
    }
}

/// Saves `tensors`, of any layout and device, under as many `names`, with pairs of text about them.
///
/// It is atomic: after a failure or a kill, `path` is the old file, whole. Tensors that were loaded
/// from the old file keep their values, and may be among those saved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_save_safetensors(
    path: *const c_char,
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    tensors_count: usize,
    metadata_keys: *const *const c_char,
    metadata_values: *const *const c_char,
    metadata_count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("save_safetensors", || unsafe {
        tensorx::save_safetensors(
            inputs::path(path, "path")?,
            &named_tensors(names, tensors, tensors_count)?,
            &metadata(metadata_keys, metadata_values, metadata_count)?,
        )
    })
}

/// As `tx_save_safetensors`, to shards beside an index whose name ends in
/// `.safetensors.index.json`. Tensors fill the shards in order, up to `max_shard_bytes` each; a
/// larger one gets its own. The old index's shards are removed once the new index is in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_save_safetensors_sharded(
    index_path: *const c_char,
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    tensors_count: usize,
    metadata_keys: *const *const c_char,
    metadata_values: *const *const c_char,
    metadata_count: usize,
    max_shard_bytes: u64,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("save_safetensors_sharded", || unsafe {
        tensorx::save_safetensors_sharded(
            inputs::path(index_path, "index_path")?,
            &named_tensors(names, tensors, tensors_count)?,
            &metadata(metadata_keys, metadata_values, metadata_count)?,
            max_shard_bytes,
        )
    })
}
