//! NumPy's `.npy` files, and `.npz` archives of them.
//!
//! A file is a magic string, a version, a Python dict that describes the array, and the elements.

use tensorx_dlpack::{DLDataTypeCode as Code, check_layout, contiguous_strides};

use super::Named;
use crate::container::{Block, View, Zip, corrupt};
use crate::error::{fail, quoted};
use crate::warning::warn;
use crate::{DType, ErrorKind, Result, Tensor};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn read_npz(zip: &mut Zip<'_>) -> Result<Named> {
    let mut tensors = Vec::new();
    for file in zip.names().to_vec() {
        // Archivers on macOS add files of their own, under the arrays' names.
        let name = file.strip_suffix(".npy");
        let Some(name) = name.filter(|_| !file.starts_with("__MACOSX/")) else {
            continue;
        };
        let about = |error: crate::TensorError| error.about(format_args!("array {}", quoted(name)));
        match read_npy(&zip.get(&file)?.to_block()?).map_err(about) {
            Ok(tensor) => tensors.push((name.to_owned(), tensor)),
            // Skip such an array with a warning: archives often hold labels and settings beside the
            // numbers.
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                warn(&format!("left out {error}"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(tensors)
}

pub(super) fn read_npy(file: &Block) -> Result<Tensor> {
    let malformed = || corrupt("its header is not that of a .npy file");
    let (header, start) = split(file.bytes()).ok_or_else(malformed)?;
    let header = String::from_utf8_lossy(header).replace('"', "'");
    let field = |key: &str| {
        let rest = header.split_once(&format!("'{key}'"))?.1.trim_start();
        Some(rest.strip_prefix(':')?.trim_start())
    };
    let (dtype, is_big_endian) = dtype(field("descr").ok_or_else(malformed)?)?;
    let mut shape = field("shape").and_then(tuple).ok_or_else(malformed)?;
    let is_column_major = match field("fortran_order") {
        Some(value) if value.starts_with("True") => true,
        Some(value) if value.starts_with("False") => false,
        _ => return Err(malformed()),
    };
    check_layout(dtype, &shape, None, 0).map_err(corrupt)?;
    let mut strides = vec![0; shape.len()];
    if is_column_major {
        shape.reverse();
    }
    contiguous_strides(&shape, &mut strides);
    if is_column_major {
        shape.reverse();
        strides.reverse();
    }
    let view = View {
        dtype,
        shape,
        strides,
        offset: 0,
    };
    let data = file.part(start..file.bytes().len());
    if is_big_endian {
        data.changed(view.part_size(), <[u8]>::reverse)?
            .tensor(&view)
    } else {
        data.tensor(&view)
    }
}

/// The header's text, and where the elements start.
fn split(bytes: &[u8]) -> Option<(&[u8], usize)> {
    let (start, len) = match *bytes.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return None,
    };
    let end = start + len as usize;
    Some((bytes.get(start..end)?, end))
}

/// The tuple of integers that `text` starts with. Python 2 wrote an `L` after each.
fn tuple(text: &str) -> Option<Vec<i64>> {
    let items = text.strip_prefix('(')?.split_once(')')?.0.split(',');
    let items = items.map(str::trim).filter(|item| !item.is_empty());
    let numbers = items.map(|item| item.trim_end_matches('L').parse().ok());
    numbers.collect()
}

/// The dtype whose description `text` starts with, and whether it is big-endian.
fn dtype(text: &str) -> Result<(DType, bool)> {
    let Some((name, _)) = text
        .strip_prefix('\'')
        .and_then(|rest| rest.split_once('\''))
    else {
        fail!(
            Unsupported,
            "it is a structured array; save each field as an array of its own"
        );
    };
    let (code, bits) = match name.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
        b"b1" => (Code::BOOL, 8),
        [b'i', size @ (b'1' | b'2' | b'4' | b'8')] => (Code::INT, (size - b'0') * 8),
        [b'u', size @ (b'1' | b'2' | b'4' | b'8')] => (Code::UINT, (size - b'0') * 8),
        [b'f', size @ (b'2' | b'4' | b'8')] => (Code::FLOAT, (size - b'0') * 8),
        b"c8" => (Code::COMPLEX, 64),
        b"c16" => (Code::COMPLEX, 128),
        b"O" => fail!(
            Unsupported,
            "it holds pickled Python objects, which are never loaded"
        ),
        _ => fail!(
            Unsupported,
            "its dtype, {}, is not one that a tensor can have",
            quoted(name)
        ),
    };
    Ok((DType::new(code, bits), name.starts_with('>')))
}
