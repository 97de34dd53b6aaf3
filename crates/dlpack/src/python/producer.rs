//! What is known about each producer type, worked out once.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use pyo3::ffi::PyTypeObject;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};

use super::DLPACK_EXCHANGE_API_CAPSULE_NAME;
use crate::{DLPackExchangeAPI, DLPackExchangeAPIHeader, DLPackVersion};

/// The cache keeps its types alive so that no address is reused, so it must not grow for ever.
const CACHED_TYPES: usize = 64;
/// Ends the walk along a chain of older tables that loops.
const LONGEST_CHAIN: usize = 64;

/// The commonest producer, known without the cache's lock. It is kept alive for good.
static NDARRAY: AtomicPtr<PyTypeObject> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Clone, Copy)]
pub(super) struct Producer {
    pub(super) table: Option<&'static DLPackExchangeAPI>,
    /// `torch.Tensor` or a subclass, whose state DLPack cannot wholly describe.
    pub(super) is_torch: bool,
    /// Exactly `numpy.ndarray`, which takes no stream, so its device need not be asked first.
    pub(super) is_numpy: bool,
}

impl Producer {
    const NUMPY: Self = Self {
        table: None,
        is_torch: false,
        is_numpy: true,
    };

    #[inline]
    pub(super) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if object.get_type_ptr() == NDARRAY.load(Relaxed) {
            return Ok(Self::NUMPY);
        }
        Self::of_other(object)
    }

    fn of_other(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        static CACHE: Mutex<Vec<(Py<PyType>, Producer)>> = Mutex::new(Vec::new());
        // No Python code runs under this lock, so it cannot deadlock with the interpreter's.
        let lock = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);

        let address = object.get_type_ptr().cast();
        if let Some((_, known)) = lock().iter().find(|(class, _)| class.as_ptr() == address) {
            return Ok(*known);
        }
        let class = object.get_type();
        let producer = Self::inspect(&class)?;
        if producer.is_numpy && producer.table.is_none() {
            NDARRAY.store(class.into_ptr().cast(), Relaxed);
            return Ok(producer);
        }
        let mut cache = lock();
        let evicted = (cache.len() == CACHED_TYPES).then(|| cache.remove(0));
        cache.push((class.unbind(), producer));
        drop(cache);
        drop(evicted);
        Ok(producer)
    }

    #[cold]
    fn inspect(class: &Bound<'_, PyType>) -> PyResult<Self> {
        let is_named = |class: &Bound<'_, PyAny>, name: &str| {
            class.cast::<PyType>().is_ok_and(|class| {
                class
                    .fully_qualified_name()
                    .is_ok_and(|found| found == name)
            })
        };
        Ok(Self {
            table: published_table(class)?,
            is_torch: class
                .mro()
                .iter()
                .any(|base| is_named(&base, "torch.Tensor")),
            is_numpy: is_named(class, "numpy.ndarray"),
        })
    }
}

/// The exchange table that `object`'s type publishes for our major version, if there is one.
///
/// The answer is cached for each type. A subclass that overrides `__dlpack__` does not inherit a
/// table, which would bypass the override.
pub fn exchange_table(object: &Bound<'_, PyAny>) -> PyResult<Option<&'static DLPackExchangeAPI>> {
    Ok(Producer::of(object)?.table)
}

fn published_table(class: &Bound<'_, PyType>) -> PyResult<Option<&'static DLPackExchangeAPI>> {
    let py = class.py();
    let attribute = intern!(py, "__dlpack_c_exchange_api__");
    for base in class.mro() {
        let members = base.getattr(intern!(py, "__dict__"))?;
        if members.contains(attribute)? {
            return Ok(base.getattr(attribute)?.cast().ok().and_then(table_in));
        }
        if members.contains(intern!(py, "__dlpack__"))? {
            break;
        }
    }
    Ok(None)
}

fn table_in(capsule: &Bound<'_, PyCapsule>) -> Option<&'static DLPackExchangeAPI> {
    let newest = capsule
        .pointer_checked(Some(DLPACK_EXCHANGE_API_CAPSULE_NAME))
        .ok()?;
    let mut header = newest.cast::<DLPackExchangeAPIHeader>().as_ptr();
    for _ in 0..LONGEST_CHAIN {
        // SAFETY: every table starts with a header, and the standard has it outlive the process.
        let DLPackExchangeAPIHeader { version, prev_api } = unsafe { header.as_ref() }?;
        if version.major == DLPackVersion::CURRENT.major {
            // SAFETY: the major version is ours, so the layout is too.
            return unsafe { header.cast::<DLPackExchangeAPI>().as_ref() };
        }
        header = *prev_api;
    }
    None
}
