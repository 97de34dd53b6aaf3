//! A state as tensors by name: writing one, and reading one strictly.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use crate::error::{fail, quoted};
use crate::{DType, Device, Result, Tensor, Weights};

/// The format's version. Raise it only when an entry changes its meaning, and keep reading every
/// earlier version.
const VERSION: i64 = 1;

pub(super) struct Writer(Vec<(String, Tensor)>);

impl Writer {
    pub fn new() -> Result<Self> {
        let mut writer = Self(Vec::new());
        writer.int("version", VERSION)?;
        Ok(writer)
    }

    pub fn tensor(&mut self, name: impl Into<String>, tensor: &Tensor) -> Result<()> {
        self.0.push((name.into(), tensor.detach()?));
        Ok(())
    }

    pub fn int(&mut self, name: impl Into<String>, value: i64) -> Result<()> {
        self.tensor(name, &Tensor::from_i64(&[value], &[], Device::CPU)?)
    }

    pub fn real(&mut self, name: impl Into<String>, value: f64) -> Result<()> {
        self.tensor(name, &Tensor::from_f64(&[value], &[], Device::CPU)?)
    }

    pub fn finish(self) -> Weights {
        Weights::new(self.0)
    }
}

/// The entries that have not been read yet.
pub(super) struct Entries<'a>(BTreeMap<&'a str, &'a Tensor>);

impl<'a> Entries<'a> {
    pub fn new(state: &'a [(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<Self> {
        let mut entries = Self(BTreeMap::new());
        for (name, tensor) in state {
            let name = name.as_ref();
            if entries.0.insert(name, tensor.borrow()).is_some() {
                fail!(InvalidArgument, "the state has {} twice", quoted(name));
            }
        }
        if !entries.has("version") {
            fail!(
                InvalidArgument,
                "the state has no \"version\", so tensorx's state_dict did not make it, or its names have been changed"
            );
        }
        match entries.int("version")? {
            1..=VERSION => Ok(entries),
            other => fail!(
                Unsupported,
                "the state has version {other}, but this tensorx reads up to {VERSION}"
            ),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn take(&mut self, name: &str) -> Result<&'a Tensor> {
        match self.0.remove(name) {
            Some(tensor) => Ok(tensor),
            None => fail!(InvalidArgument, "the state lacks {name:?}"),
        }
    }

    /// An entry of this shape, whose dtype is of the same kind as `like`.
    pub fn fitting(&mut self, name: &str, shape: &[i64], like: DType) -> Result<&'a Tensor> {
        let tensor = self.take(name)?;
        if tensor.shape() != shape {
            fail!(
                InvalidArgument,
                "the state's {name:?} has shape {:?}, not {shape:?}",
                tensor.shape()
            );
        }
        let kind = |dtype: DType| (dtype.is_floating(), dtype.is_complex());
        if kind(tensor.dtype()) != kind(like) {
            fail!(
                DType,
                "the state's {name:?} is {}, not {like}",
                tensor.dtype()
            );
        }
        Ok(tensor)
    }

    pub fn int(&mut self, name: &str) -> Result<i64> {
        Ok(self.fitting(name, &[], DType::I64)?.to_i64_vec()?[0])
    }

    pub fn real(&mut self, name: &str) -> Result<f64> {
        Ok(self.fitting(name, &[], DType::F64)?.to_f64_vec()?[0])
    }

    /// Fails if an entry has not been read.
    pub fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => fail!(
                InvalidArgument,
                "the state's {} has no place here; pass only the entries that state_dict gave",
                quoted(name)
            ),
            None => Ok(()),
        }
    }
}
