//! A program's parameters and buffers. Their tensors stay the same for its life, and change in place.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};

use super::tree::listed;
use crate::call::{Site, check_writable};
use crate::error::{fail, quoted};
use crate::{NoGrad, Result, Tensor, TensorError, Weights};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Parameter,
    Buffer,
    /// A buffer that a state dict leaves out.
    TransientBuffer,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub name: String,
    pub role: Role,
    /// Tied members have the same one.
    pub tensor: Tensor,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State(pub Vec<Member>);

/// Equal for two handles on one of libtorch's tensors.
fn identity(tensor: &Tensor) -> usize {
    tensor
        .node()
        .native()
        .map_or(0, |native| native.addr().get())
}

impl State {
    /// A tied tensor comes once, under its first name, as in PyTorch's `named_parameters`.
    fn distinct(&self, wanted: impl Fn(Role) -> bool) -> Vec<(String, Tensor)> {
        let mut seen = HashSet::new();
        let members = self.0.iter();
        let first = members.filter(|one| wanted(one.role) && seen.insert(identity(&one.tensor)));
        let named = first.map(|one| (one.name.clone(), one.tensor.clone()));
        named.collect()
    }

    /// Sorted by name. An optimizer's state goes by position, and this is the only order that a
    /// binding's dictionary can also give.
    pub fn parameters(&self) -> Weights {
        let mut named = self.distinct(|role| role == Role::Parameter);
        named.sort_by(|a, b| a.0.cmp(&b.0));
        Weights::new(named)
    }

    pub fn buffers(&self) -> Weights {
        Weights::new(self.distinct(|role| role != Role::Parameter))
    }

    fn persistent(&self) -> impl Iterator<Item = &Member> {
        self.0
            .iter()
            .filter(|one| one.role != Role::TransientBuffer)
    }

    pub fn to_dict(&self) -> Result<Weights> {
        let detached = |one: &Member| Ok((one.name.clone(), one.tensor.detach()?));
        let named = self.persistent().map(detached);
        named.collect::<Result<_>>().map(Weights::new)
    }

    pub fn set_requires_grad(&self, flag: bool) -> Result<()> {
        static SET: Site = Site::new("", "aten::requires_grad_");
        let parameters = self.parameters();
        let can = |tensor: &&Tensor| tensor.dtype().is_floating() || tensor.dtype().is_complex();
        let mut tensors = parameters.tensors().filter(can);
        tensors.try_for_each(|tensor| SET.call([tensor.into(), flag.into()]))
    }

    /// Nothing is written until every tensor has been checked.
    pub fn load(&self, given: &[(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<()> {
        let members: HashMap<&str, &Tensor> = self
            .persistent()
            .map(|one| (one.name.as_str(), &one.tensor))
            .collect();
        let _no_grad = NoGrad::new()?;
        let (mut unknown, mut copies) = (Vec::new(), HashMap::<usize, Copy<'_>>::new());
        for (name, source) in given {
            let (name, source) = (name.as_ref(), source.borrow());
            let Some(&target) = members.get(name) else {
                unknown.push(quoted(name));
                continue;
            };
            let about = |error: TensorError| error.about(format_args!("tensor {}", quoted(name)));
            check_fit(source, target).map_err(about)?;
            let copy = Copy {
                name,
                target,
                source: source.clone(),
            };
            if let Some(other) = copies.insert(identity(target), copy)
                && !agree(source, &other.source)?
            {
                fail!(
                    InvalidArgument,
                    "{} and {} are one tensor in the model, but their values differ",
                    quoted(other.name),
                    quoted(name)
                );
            }
        }
        let lacking = self.persistent();
        let lacking = lacking.filter(|one| !copies.contains_key(&identity(&one.tensor)));
        let lacking: Vec<String> = lacking.map(|one| quoted(&one.name)).collect();
        if !unknown.is_empty() || !lacking.is_empty() {
            fail!(
                InvalidArgument,
                "the state does not fit the model: missing {}, unexpected {}",
                listed(lacking),
                listed(unknown)
            );
        }
        let mut copies: Vec<Copy<'_>> = copies.into_values().collect();
        set_aside_overlapping(&mut copies)?;
        copies
            .iter()
            .try_for_each(|copy| copy.target.copy_(&copy.source))
    }
}

struct Copy<'a> {
    name: &'a str,
    target: &'a Tensor,
    source: Tensor,
}

fn check_fit(source: &Tensor, target: &Tensor) -> Result<()> {
    if source.shape() != target.shape() {
        fail!(
            InvalidArgument,
            "its shape must be {:?}, not {:?}",
            target.shape(),
            source.shape()
        );
    }
    let (from, to) = (source.dtype(), target.dtype());
    let both = |test: fn(crate::DType) -> bool| test(from) && test(to);
    if from != to && !both(crate::DType::is_floating) && !both(crate::DType::is_complex) {
        fail!(DType, "it must be {to}, not {from}");
    }
    source.check_operable()?;
    if source.node().form == tensorx_backend_abi::Form::Opaque {
        fail!(Unsupported, "it must be dense");
    }
    if target.geometry().overlaps_itself() {
        fail!(
            InvalidArgument,
            "the model's is expanded, so it cannot be written; export the model with its clone()"
        );
    }
    check_writable(target)
}

fn agree(a: &Tensor, b: &Tensor) -> Result<bool> {
    Ok(a.geometry().same_elements(b.geometry()) || (a.dtype() == b.dtype() && a.same_bytes(b)?))
}

/// Copies each source that lies in the model's own memory, since an earlier write could change it.
fn set_aside_overlapping(copies: &mut [Copy<'_>]) -> Result<()> {
    let spans = copies.iter().map(|copy| copy.target.geometry().span());
    let mut spans: Vec<_> = spans.collect();
    spans.sort_unstable_by_key(|span| span.start);
    // Raise each span's end to the highest so far. Then a single span shows whether any earlier one
    // overlaps.
    for index in 1..spans.len() {
        spans[index].end = spans[index].end.max(spans[index - 1].end);
    }
    for copy in copies {
        let own = copy.source.geometry().span();
        let before = &spans[..spans.partition_point(|span| span.start < own.end)];
        if before.last().is_some_and(|span| span.end > own.start) {
            copy.source = copy.source.copy()?;
        }
    }
    Ok(())
}
