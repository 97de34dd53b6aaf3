//! An operator that has been looked up.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, PoisonError, RwLock};

use tensorx_backend_abi::{self as abi, Kind, Table};

use super::policy::Policy;
use super::{Arg, Value, bind, catalog};
use crate::backend::{self, Object, Reply, collect};
use crate::error::fail;
use crate::guest::gate;
use crate::{Result, Tensor, TensorError};

#[derive(Debug)]
pub(super) struct Param {
    pub name: String,
    /// As the schema spells it.
    pub ty: String,
    pub kind: Kind,
    flags: i64,
}

impl Param {
    #[inline]
    pub fn is(&self, flag: i64) -> bool {
        self.flags & flag != 0
    }
}

/// One overload of an operator in libtorch's dispatcher. Look it up once and call it many times.
pub struct Operator {
    name: String,
    schema: String,
    pub(super) params: Vec<Param>,
    results: Vec<Kind>,
    pub(super) gives_one_tensor: bool,
    pub(super) pointwise: bool,
    pub(super) policy: Policy,
    /// Whether it may write an element of an argument, whatever its schema says.
    pub(super) writes: bool,
    /// Whether libtorch tells autograd of each of those writes.
    pub(super) counts_its_writes: bool,
    /// False if `TENSORX_PLAIN_CALLS` has turned every faster route off.
    pub(crate) takes_shortcuts: bool,
    /// Whether a call with ordinary arguments needs nothing but the backend.
    pub(super) may_go_direct: bool,
    /// Whether it is safe to run again after running out of memory, because a failed run changes
    /// nothing.
    pub(super) may_retry: bool,
    /// Whether it is one of ATen's, changes no tensor, and only gives results or an error. It may
    /// still draw random numbers.
    pub(super) is_pure: bool,
    /// Whether it may draw random numbers.
    pub(super) is_random: bool,
    /// Whether its schema says that a result may share an argument's memory.
    pub(super) declares_a_view: bool,
    /// Whether read-only arguments get stand-ins from the start.
    pub(super) asks_to_write: AtomicBool,
    pub(super) table: &'static Table,
    pub(super) handle: Handle,
}

pub(super) struct Handle {
    pub raw: *const c_void,
    _holder: Object,
}

// SAFETY: the backend's operator is immutable, and its holder keeps it alive.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The namespace of what the backend offers outside libtorch's dispatcher.
const BUILTIN: &str = "tensorx::";

/// What the backend tells of an operator.
struct Described {
    holder: Object,
    schema: String,
    flags: i64,
    params: Vec<Param>,
    results: Vec<Kind>,
}

impl Described {
    fn from_reply(mut reply: Reply) -> Option<Self> {
        let int = |value: &Value| value.as_scalar()?.to_i64();
        let param = |value: Value| {
            let [name, ty, kind, flags] = &value.into_list()?[..] else {
                return None;
            };
            Some(Param {
                name: name.as_str()?.into(),
                ty: ty.as_str()?.into(),
                kind: Kind::from_code(int(kind)?),
                flags: int(flags)?,
            })
        };
        let mut values = reply.values.into_iter();
        Some(Self {
            holder: reply.objects.pop()?,
            schema: values.next()?.as_str()?.to_owned(),
            flags: int(&values.next()?)?,
            results: (values.next()?.into_list()?.iter())
                .map(|kind| int(kind).map(Kind::from_code))
                .collect::<Option<_>>()?,
            params: values.map(param).collect::<Option<_>>()?,
        })
    }
}

/// Whether the host loaded libtorch under a locale with a decimal comma, which makes it drop the
/// fractions of its default values. We find out from one default that is known to be 0.01. `name`
/// and `schema` belong to the operator that is being looked up.
fn has_misread_defaults(name: &str, schema: &str) -> Result<bool> {
    const WITNESS: &str = "aten::leaky_relu";
    let is_cut = |schema: &str| schema.contains("negative_slope=0.)");
    if name == WITNESS {
        return Ok(is_cut(schema));
    }
    Ok(Operator::lookup(WITNESS)?.is_some_and(|witness| is_cut(&witness.schema)))
}

type Found = RwLock<HashMap<String, &'static Operator>>;

/// The ordinary operators, and then the untracked ones. They live as long as the process, so that a
/// caller never has one to free.
static FOUND: LazyLock<[Found; 2]> = LazyLock::new(Default::default);

impl Operator {
    /// Looks up `namespace::name.overload`. The namespace is `aten` if there is none, and the
    /// overload with no name may also be called `default`.
    pub fn find(name: &str) -> Result<&'static Self> {
        let name = name.strip_suffix(".default").unwrap_or(name);
        if !name.contains("::") {
            return Self::find(&format!("aten::{name}"));
        }
        let found = if name.starts_with(BUILTIN) {
            None
        } else {
            Self::lookup(name)?
        };
        found.ok_or_else(|| catalog::not_found(name))
    }

    /// As [`find`](Self::find), for an exact name that may be a builtin's.
    pub(super) fn lookup(name: &str) -> Result<Option<&'static Self>> {
        Self::lookup_form(name, false)
    }

    /// As [`lookup`](Self::lookup), with the choice that [`Table::find`] offers.
    pub(super) fn lookup_form(name: &str, is_untracked: bool) -> Result<Option<&'static Self>> {
        let _inside = gate::enter()?;
        let all = &FOUND[usize::from(is_untracked)];
        let known = all
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(name)
            .copied();
        // Only ATen's operators cannot be unregistered and defined anew.
        if known.is_some() && name.starts_with("aten::") {
            return Ok(known);
        }
        let table = backend::table()?;
        crate::kernel::offer_to_libtorch(name)?;
        // SAFETY: the name is valid for its length.
        let reply: Reply =
            collect(|sink| unsafe { (table.find)(name.as_ptr(), name.len(), is_untracked, sink) })?;
        if reply.objects.is_empty() {
            return Ok(None);
        }
        let Some(described) = Described::from_reply(reply) else {
            fail!(Internal, "the backend described {name} wrongly");
        };
        let operator = Self::new(name, table, described).map_err(|error| error.about(name))?;
        if known.is_some_and(|known| known.schema == operator.schema) {
            return Ok(known);
        }
        let mut found = all.write().unwrap_or_else(PoisonError::into_inner);
        if found
            .get(name)
            .is_none_or(|other| other.schema != operator.schema)
        {
            found.insert(name.into(), Box::leak(Box::new(operator)));
        }
        Ok(found.get(name).copied())
    }

    fn new(name: &str, table: &'static Table, described: Described) -> Result<Self> {
        let Described {
            holder,
            schema,
            flags,
            params,
            results,
        } = described;
        let (is_aten, is_builtin) = (name.starts_with("aten::"), name.starts_with(BUILTIN));
        let mut policy = Policy::resolve(name, flags, &params)?;
        if !is_builtin && has_misread_defaults(name, &schema)? {
            policy.doubt_defaults(&schema, &params);
        }
        let written: Vec<usize> = (0..params.len())
            .filter(|at| !policy.touches_no_element && policy.writes_in_place(*at, &params[*at]))
            .collect();
        let returned = schema.rsplit_once("->").map_or("", |(_, tail)| tail);
        // libtorch reliably tells autograd of a write only for an in-place operator's first
        // argument, which is also its result.
        let counts_its_writes =
            is_aten && (written.is_empty() || (written == [0] && returned.contains('!')));
        let pointwise = flags & abi::POINTWISE != 0;
        // A second run can be wrong: a kernel may already have written its output when it fails to
        // get a writable pointer to a read-only input.
        let may_run_twice =
            written.is_empty() || is_builtin || (is_aten && (pointwise || policy.repeatable));
        let takes_shortcuts = flags & abi::PLAIN == 0;
        // One with no result, such as `_backward`, is run for an effect that its schema hides.
        let is_pure =
            is_aten && written.is_empty() && returned != " ()" && !policy.keeps_statistics();
        let is_random = flags & abi::RANDOM != 0;
        let declares_a_view = returned.contains("(a");
        Ok(Self {
            name: name.into(),
            gives_one_tensor: takes_shortcuts && [" Tensor", " Tensor(a)"].contains(&returned),
            schema,
            results,
            pointwise,
            writes: !written.is_empty() || policy.keeps_statistics(),
            counts_its_writes,
            takes_shortcuts,
            may_go_direct: takes_shortcuts
                && !policy.looks_at_calls()
                && (written.is_empty() || counts_its_writes),
            may_retry: is_pure && (!is_random || policy.repeatable),
            is_pure: (is_pure && !policy.touches_no_element) || policy.only_checks,
            is_random,
            declares_a_view,
            asks_to_write: AtomicBool::new(!may_run_twice),
            policy,
            params,
            table,
            handle: Handle {
                // SAFETY: the object comes from `find`.
                raw: unsafe { (table.operator_of)(holder.as_ptr()) },
                _holder: holder,
            },
        })
    }

    pub(super) fn is_builtin(&self) -> bool {
        self.name.starts_with(BUILTIN)
    }

    /// Its full name, such as `aten::add.Tensor`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its parameters and results, in PyTorch's notation.
    pub fn schema(&self) -> &str {
        &self.schema
    }

    /// The number of values that a call gives.
    pub fn result_count(&self) -> usize {
        self.results.len()
    }

    /// Calls it. Parameters that neither `args` nor `keywords` give take their defaults.
    ///
    /// # Safety
    /// Read-only memory and fixed layouts are enforced, and results are checked against their
    /// memory. But a few of libtorch's operators, mostly those whose names start with `_` or end in
    /// `backward`, trust the sizes and indices that they are given, and a custom one may do
    /// anything. The arguments must be ones that PyTorch itself could pass.
    #[inline]
    pub unsafe fn call(
        &self,
        args: &[Arg<'_>],
        keywords: &[(&str, Arg<'_>)],
    ) -> Result<Vec<Value>> {
        let mut results = Vec::with_capacity(self.results.len());
        // SAFETY: the caller's promise.
        unsafe { self.call_each(args, keywords, |value| results.push(value))? };
        Ok(results)
    }

    /// As [`call`](Self::call), but hands each result to `take` and so allocates nothing for them.
    /// After a failure `take` has not run.
    ///
    /// # Safety
    /// As for [`call`](Self::call).
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn call_each(
        &self,
        args: &[Arg<'_>],
        keywords: &[(&str, Arg<'_>)],
        mut take: impl FnMut(Value),
    ) -> Result<()> {
        let mut bound = bind::Bound::new();
        let named = |error: TensorError| error.within(&self.name);
        let args = bind::bind(self, args, keywords, &mut bound).map_err(named)?;
        if !self.gives_one_tensor {
            self.invoke_for_values(args)
                .map_err(named)?
                .values
                .into_iter()
                .for_each(take);
        } else if let Some(tensor) = self.invoke::<Option<Tensor>, 4>(args).map_err(named)? {
            take(Value::Tensor(tensor));
        } else {
            take(Value::None);
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn invoke_for_values(&self, args: &[Arg<'_>]) -> Result<Reply> {
        if self.results.contains(&Kind::Other) {
            fail!(Unsupported, "its result has no meaning in C");
        }
        self.invoke::<Reply, 4>(args)
    }
}

impl std::fmt::Debug for Operator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Operator").field(&self.schema).finish()
    }
}
