//! Which operators there are.

use std::path::Path;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::Site;
use crate::error::fail;
use crate::guest::{CLocale, gate};
use crate::{ErrorKind, Result, TensorError, Value, backend};

/// The full name of every operator in libtorch's dispatcher, sorted.
pub fn operator_names() -> Result<Vec<String>> {
    static SITE: Site = Site::new("operator_names", "tensorx::operator_names");
    let names = SITE.call::<Value, 0>([])?.into_list().unwrap_or_default();
    let mut names: Vec<String> = names
        .iter()
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    names.sort_unstable();
    Ok(names)
}

/// Loads a library of custom operators, which [`call`](crate::call) can then reach. It stays
/// loaded.
///
/// # Safety
/// The library runs code as it loads, and must have been built for the libtorch in use.
pub unsafe fn load_library(path: impl AsRef<Path>) -> Result<()> {
    backend::table()?;
    // A bare name would make the loader search its own path instead.
    let path = Path::new(".").join(path);
    let (_inside, _locale) = (gate::enter()?, CLocale::new());
    // SAFETY: the caller's promise.
    match unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) } {
        Ok(library) => std::mem::forget(library),
        Err(error) => fail!(Io, "{}", backend::reason(&error)),
    }
    Ok(())
}

/// The error for a name that the dispatcher does not have, with the nearest that it does.
pub(super) fn not_found(name: &str) -> TensorError {
    const LONGEST: usize = 200;
    let name: String = name.chars().take(LONGEST).collect();
    let base = |name: &str| name.split('.').next().unwrap_or_default().to_lowercase();
    let wanted = base(&name);
    let names = operator_names().unwrap_or_default();
    // The same name in another namespace counts as an exact match.
    let unqualified = |name: &str| name.rsplit("::").next().unwrap_or_default().to_owned();
    let distance = |other: String| match unqualified(&other) == unqualified(&wanted) {
        true => 0,
        false => strsim::osa_distance(&other, &wanted),
    };
    let mut ranked: Vec<_> = names
        .iter()
        .map(|other| (distance(base(other)), other))
        .filter(|(distance, _)| *distance <= 3)
        .map(|(distance, other)| (distance, strsim::osa_distance(other, &name), other.as_str()))
        .collect();
    ranked.sort_unstable();
    let has_overloads = ranked.first().is_some_and(|best| best.0 == 0);
    ranked.retain(|candidate| !has_overloads || candidate.0 == 0);
    let near: Vec<&str> = ranked
        .iter()
        .take(if has_overloads { 12 } else { 6 })
        .map(|candidate| candidate.2)
        .collect();
    let advice = if near.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", near.join(", "))
    };
    TensorError::new(
        ErrorKind::InvalidArgument,
        format_args!("there is no operator {name}{advice}"),
    )
}
