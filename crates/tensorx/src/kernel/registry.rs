//! The definitions that have been checked, by name.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Arc, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::json;

use super::schema::{Schema, pieces};
use super::signature::Signature;
use super::{KernelOrder, OperatorDefinition, dispatcher};
use crate::error::fail;
use crate::tensor::LibtorchDType;
use crate::{DType, Device, Result, TensorError};

pub(super) struct Defined {
    pub given: OperatorDefinition,
    pub schema: Schema,
    /// Absent if a function gives the shapes.
    pub signature: Option<Signature>,
    /// For each tensor argument, and then for each result.
    pub dtypes: Vec<Option<DType>>,
    pub result_devices: Vec<Option<Device>>,
    pub backward_operator: Option<Arc<Defined>>,
    /// How libtorch took it, once it has been offered.
    pub offered: OnceLock<Result<()>>,
}

type Definitions = BTreeMap<String, Arc<Defined>>;

static DEFINED: RwLock<Definitions> = RwLock::new(BTreeMap::new());

pub(super) fn all() -> RwLockReadGuard<'static, Definitions> {
    DEFINED.read().unwrap_or_else(PoisonError::into_inner)
}

fn all_mut() -> RwLockWriteGuard<'static, Definitions> {
    DEFINED.write().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn find(name: &str) -> Result<Arc<Defined>> {
    match all().get(name.strip_suffix(".default").unwrap_or(name)) {
        Some(defined) => Ok(defined.clone()),
        None => fail!(
            InvalidArgument,
            "no operator {name} has been defined; load the extension that defines it first"
        ),
    }
}

/// Parses `count` names that are separated by commas. A `*` becomes `None`.
fn choices<T: FromStr<Err: Display>>(list: &str, count: usize) -> Result<Vec<Option<T>>> {
    let names = pieces(list);
    if names.len() != count {
        fail!(
            InvalidArgument,
            "{list:?} has {} names for {count} tensors",
            names.len()
        );
    }
    let parse = |name: &str| match name.parse() {
        _ if name == "*" => Ok(None),
        Ok(choice) => Ok(Some(choice)),
        Err(error) => fail!(InvalidArgument, "{error}"),
    };
    names.into_iter().map(parse).collect()
}

fn dtypes_of(text: &str, schema: &Schema) -> Result<Vec<Option<DType>>> {
    let (taken, given) = (schema.tensors().count(), schema.result_count);
    let dtypes: Vec<Option<DType>> = match text.split_once("->") {
        Some((inputs, results)) => [choices(inputs, taken)?, choices(results, given)?].concat(),
        None => choices(text, 1)?.repeat(taken + given),
    };
    for dtype in dtypes.iter().flatten() {
        dtype.check_for_libtorch()?;
    }
    Ok(dtypes)
}

fn backward_of(name: &str, schema: &Schema) -> Result<Arc<Defined>> {
    let backward = find(name)?;
    let taken = backward.schema.parameters.iter().map(|each| each.ty);
    if !taken.eq(schema.backward_types()) {
        fail!(
            InvalidArgument,
            "{name} must take the arguments and then a gradient for each result: ({})",
            schema.backward_types().collect::<Vec<_>>().join(", ")
        );
    }
    if backward.schema.result_count > schema.tensors().count() {
        fail!(
            InvalidArgument,
            "{name} gives more gradients than there are tensor arguments"
        );
    }
    Ok(backward)
}

impl Defined {
    fn new(given: OperatorDefinition) -> Result<Self> {
        let about = |part: &'static str| move |error: TensorError| error.about(part);
        let schema = Schema::parse(&given.schema)?;
        if given.forward.is_empty() {
            fail!(InvalidArgument, "{} has no kernel", schema.name);
        }
        if given.signature.is_some() == given.shape_fn.is_some() {
            fail!(
                InvalidArgument,
                "{} needs its shapes once: as a signature such as (n),(n)->(n), or as a function",
                schema.name
            );
        }
        if given.backward_operator.is_some() && !given.backward.is_empty() {
            fail!(
                InvalidArgument,
                "the backward of {} is both a kernel and an operator",
                schema.name
            );
        }
        let signature = (given.signature.as_ref()).map(|text| Signature::parse(text, &schema));
        let backward = (given.backward_operator.as_ref()).map(|name| backward_of(name, &schema));
        let dtypes = dtypes_of(given.dtypes.as_deref().unwrap_or("*"), &schema);
        Ok(Self {
            signature: signature.transpose()?,
            dtypes: dtypes.map_err(about("the dtypes"))?,
            result_devices: match &given.result_devices {
                Some(list) => choices(list, schema.result_count).map_err(about("the devices"))?,
                None => vec![None; schema.result_count],
            },
            backward_operator: backward.transpose().map_err(about("the backward"))?,
            offered: OnceLock::new(),
            given,
            schema,
        })
    }

    /// The operator that its backward pass calls.
    pub fn backward_name(&self) -> Option<String> {
        match &self.backward_operator {
            Some(other) => Some(other.schema.name.clone()),
            None => (!self.given.backward.is_empty()).then(|| self.schema.backward_name()),
        }
    }
}

pub(super) fn define(definition: OperatorDefinition) -> Result<()> {
    let defined = Arc::new(Defined::new(definition)?);
    let name = &defined.schema.name;
    let first = (all_mut().entry(name.clone()).or_insert(defined.clone())).clone();
    if !Arc::ptr_eq(&first, &defined) {
        fail!(
            InvalidArgument,
            "{name} is already defined, and a definition lasts as long as the process; choose another name"
        );
    }
    if let Err(error) = dispatcher::announce(&defined) {
        all_mut().remove(name);
        return Err(error);
    }
    keep_library_loaded(define as *const c_void);
    Ok(())
}

/// Keeps the library that holds this code in the process, whoever unloads it.
#[doc(hidden)]
pub fn keep_library_loaded(code: *const c_void) {
    // SAFETY: all zeros is a valid `Dl_info`, any address may be asked about, and nothing is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(code.cast(), &mut info) != 0 && !info.dli_fname.is_null() {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(info.dli_fname, flags).is_null() {
                // The code is in the executable, which is never unloaded. Clear the error so that
                // the host does not see it.
                libc::dlerror();
            }
        }
    }
}

/// What a binding needs to know of a defined operator, as JSON.
#[doc(hidden)]
pub fn describe_defined_operator(name: &str) -> Result<String> {
    let defined = find(name)?;
    let parameters = defined.schema.parameters.iter().map(|each| {
        json!({"name": each.name, "type": each.ty, "default": each.default, "keyword_only": each.keyword_only})
    });
    let description = json!({
        "name": defined.schema.name,
        "parameters": Vec::from_iter(parameters),
        "results": defined.schema.result_count,
        "shapes": defined.given.signature,
        "column_major": defined.given.order == KernelOrder::ColumnMajor,
        "backward": defined.backward_name(),
        "backward_is_kernel": !defined.given.backward.is_empty(),
    });
    Ok(description.to_string())
}
