//! How the pickle of a `torch.save` file describes one tensor and its storage.

use tensorx_dlpack::MAX_RANK;

use super::pickle::{Id, Object, Pickle};
use crate::DType;
use crate::container::View;

/// A tensor as the pickle describes it.
#[derive(Clone, Debug)]
pub(crate) struct Saved {
    /// The keys and positions that lead to it, joined by dots.
    pub name: String,
    /// The key of its storage.
    pub storage: String,
    pub view: View,
    pub is_parameter: bool,
    /// Whether its values are the conjugates of the storage's.
    pub conjugated: bool,
    /// Whether its values are the negatives of the storage's.
    pub negated: bool,
}

/// Why a call does not describe a tensor that can be read.
pub(super) enum Unreadable {
    Malformed,
    /// The rest of a sentence about the tensor.
    Unsupported(&'static str),
}

/// Whether this names one of the functions with which PyTorch rebuilds a tensor.
pub(super) fn is_rebuilder(module: &str, name: &str) -> bool {
    module.starts_with("torch") && name.starts_with("_rebuild")
}

/// The old layout refers to the source of a module's class in the same way as to a storage.
pub(super) fn is_storage(pickle: &Pickle<'_>, id: Id) -> bool {
    let Object::Persistent(reference) = pickle.get(id) else {
        return false;
    };
    let kind = pickle.sequence(*reference).and_then(<[_]>::first);
    kind.and_then(|kind| pickle.text(*kind)) != Some("module")
}

/// The key of the storage that `id` refers to, and its dtype if tensorx has it.
pub(super) fn storage<'a>(pickle: &Pickle<'a>, id: Id) -> Option<(&'a str, Option<DType>)> {
    let Object::Persistent(reference) = pickle.get(id) else {
        return None;
    };
    let (class, key) = match *pickle.sequence(*reference)? {
        [_, class, key, _, _] => (class, key),
        // The sixth item, which only PyTorch 0.4 and older set, made a storage a part of another.
        [_, class, key, _, _, part] if matches!(pickle.get(part), Object::None) => (class, key),
        _ => return None,
    };
    let dtype = match pickle.global(class)?.1.strip_suffix("Storage")? {
        "Bool" => Some(DType::BOOL),
        "Byte" | "Untyped" => Some(DType::U8),
        "Char" => Some(DType::I8),
        "Short" => Some(DType::I16),
        "Int" => Some(DType::I32),
        "Long" => Some(DType::I64),
        "Half" => Some(DType::F16),
        "BFloat16" => Some(DType::BF16),
        "Float" => Some(DType::F32),
        "Double" => Some(DType::F64),
        "ComplexFloat" => Some(DType::C64),
        "ComplexDouble" => Some(DType::C128),
        _ => None,
    };
    Some((pickle.text(key).filter(|key| key.len() <= 255)?, dtype))
}

/// The tensor that a [rebuilder](is_rebuilder) would make of `arguments`, with no name yet. `depth`
/// counts the rebuilders around this one.
pub(super) fn rebuilt(
    pickle: &Pickle<'_>,
    function: Id,
    arguments: Id,
    depth: usize,
) -> Result<Saved, Unreadable> {
    use Unreadable::{Malformed, Unsupported};
    let (Some((_, name)), Some(arguments), ..8) =
        (pickle.global(function), pickle.sequence(arguments), depth)
    else {
        return Err(Malformed);
    };
    let ([stored, offset, shape, strides], dtype, flags) = match (name, arguments) {
        ("_rebuild_parameter" | "_rebuild_parameter_with_state", [data, ..]) => {
            let Object::Call(call) = pickle.get(*data) else {
                return Err(Malformed);
            };
            return Ok(Saved {
                is_parameter: true,
                ..rebuilt(pickle, call.callee, call.arguments, depth + 1)?
            });
        }
        ("_rebuild_from_type" | "_rebuild_from_type_v2", [function, _, arguments, _]) => {
            return rebuilt(pickle, *function, *arguments, depth + 1);
        }
        ("_rebuild_tensor" | "_rebuild_tensor_v2", [a, b, c, d, rest @ ..]) => {
            ([*a, *b, *c, *d], None, rest.get(2))
        }
        ("_rebuild_tensor_v3", [a, b, c, d, _, _, dtype, rest @ ..]) => {
            ([*a, *b, *c, *d], Some(*dtype), rest.first())
        }
        ("_rebuild_sparse_tensor", _) => return Err(Unsupported("is sparse; save it dense")),
        ("_rebuild_qtensor", _) => return Err(Unsupported("is quantized; save it dequantized")),
        ("_rebuild_meta_tensor_no_storage", _) => {
            return Err(Unsupported(
                "was saved on the meta device, so it has no values",
            ));
        }
        _ => return Err(Unsupported("is not a plain tensor; save it as one")),
    };
    let (key, storage_dtype) = storage(pickle, stored).ok_or(Malformed)?;
    let dtype = match dtype {
        Some(dtype) => pickle.global(dtype).and_then(|(_, name)| name.parse().ok()),
        None => storage_dtype,
    };
    let Some(dtype) = dtype.filter(|dtype: &DType| dtype.item_size().is_some()) else {
        return Err(Unsupported("has a dtype that tensorx lacks"));
    };
    let ints = |id| -> Option<Vec<i64>> {
        let items = pickle
            .sequence(id)
            .filter(|items| items.len() <= MAX_RANK)?;
        items.iter().map(|item| pickle.int(*item)).collect()
    };
    let flag = |name| {
        let small = |id: &&Id| matches!(pickle.get(**id), Object::Dict(all) if all.len() < 16);
        let value = flags.filter(small).and_then(|id| pickle.entry(*id, name));
        value.is_some_and(|value| matches!(pickle.get(value), Object::Bool(true)))
    };
    Ok(Saved {
        name: String::new(),
        storage: key.to_owned(),
        view: View {
            dtype,
            offset: pickle.int(offset).ok_or(Malformed)?,
            shape: ints(shape).ok_or(Malformed)?,
            strides: ints(strides).ok_or(Malformed)?,
        },
        is_parameter: false,
        conjugated: flag("conj"),
        negated: flag("neg"),
    })
}
