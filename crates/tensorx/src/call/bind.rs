//! Matches the arguments of a call by name to the operator's schema.

use smallvec::SmallVec;
use tensorx_backend_abi::{HAS_DEFAULT, Kind, LIST, OPTIONAL, OPTIONAL_ITEMS, REPEATS, WRITTEN};

use super::operator::Param;
use super::{Arg, Operator};
use crate::error::{fail, invalid};
use crate::{ErrorKind, Result, Scalar, TensorError};

pub(super) type Bound<'a> = SmallVec<[Arg<'a>; 8]>;

/// The arguments in the schema's order, each of a type that the backend converts to its
/// parameter's. They are `args` themselves if those need no change, else they are put in `bound`.
#[inline(always)]
pub(super) fn bind<'a, 'b>(
    operator: &Operator,
    args: &'b [Arg<'a>],
    keywords: &[(&str, Arg<'a>)],
    bound: &'b mut Bound<'a>,
) -> Result<&'b [Arg<'a>]> {
    if keywords.is_empty()
        && operator.takes_shortcuts
        && let Some((given, rest)) = operator.params.split_at_checked(args.len())
        && given
            .iter()
            .zip(args)
            .all(|(param, arg)| !param.is(LIST) && is_exactly(param.kind, arg))
        && rest.iter().all(|param| param.is(HAS_DEFAULT))
    {
        return Ok(args);
    }
    bind_in_full(operator, args, keywords, bound)?;
    Ok(bound)
}

#[inline(never)]
fn bind_in_full<'a>(
    operator: &Operator,
    args: &[Arg<'a>],
    keywords: &[(&str, Arg<'a>)],
    bound: &mut Bound<'a>,
) -> Result<()> {
    let (params, schema) = (&operator.params, operator.schema());
    if args.len() > params.len() {
        fail!(
            InvalidArgument,
            "it takes at most {} arguments but got {}; its schema is {schema}",
            params.len(),
            args.len()
        );
    }
    bound.extend_from_slice(args);
    bound.resize(params.len(), Arg::Default);
    for (at, (name, arg)) in keywords.iter().enumerate() {
        let Some(index) = params.iter().position(|param| param.name == *name) else {
            fail!(
                InvalidArgument,
                "it has no argument `{name}`; its schema is {schema}"
            );
        };
        if index < args.len() || keywords[..at].iter().any(|earlier| earlier.0 == *name) {
            fail!(InvalidArgument, "argument `{name}` is given twice");
        }
        bound[index] = *arg;
    }
    let beside_a_tensor = bound.iter().any(|arg| arg.tensors().next().is_some());
    for (param, arg) in params.iter().zip(bound) {
        if matches!(arg, Arg::Default) && !param.is(HAS_DEFAULT) {
            fail!(
                InvalidArgument,
                "argument `{}` is missing; its schema is {schema}",
                param.name
            );
        }
        *arg = convert(param, *arg, beside_a_tensor)
            .map_err(|error| error.about(format_args!("argument `{}`", param.name)))?;
    }
    Ok(())
}

#[inline(always)]
fn is_exactly(kind: Kind, arg: &Arg<'_>) -> bool {
    matches!(
        (kind, arg),
        (Kind::Tensor, Arg::Tensor(_))
            | (Kind::Scalar | Kind::Complex, Arg::Scalar(_))
            | (Kind::Int, Arg::Scalar(Scalar::Int(_)))
            | (
                Kind::Float,
                Arg::Scalar(Scalar::Float(_) | Scalar::Int(_) | Scalar::UInt(_) | Scalar::Bool(_))
            )
            | (
                Kind::Bool,
                Arg::Scalar(Scalar::Bool(_) | Scalar::Int(0 | 1))
            )
            | (
                Kind::Int,
                Arg::Scalar(Scalar::Bool(_) | Scalar::UInt(..=0x7fff_ffff_ffff_ffff))
            )
            | (Kind::Str, Arg::Str(_))
            | (Kind::DType, Arg::DType(_))
            | (Kind::Device, Arg::Device(_))
            | (Kind::Layout, Arg::Layout(_))
            | (Kind::MemoryFormat, Arg::MemoryFormat(_))
            | (Kind::Generator, Arg::Generator(_))
    )
}

fn convert<'a>(param: &Param, arg: Arg<'a>, beside_a_tensor: bool) -> Result<Arg<'a>> {
    let fits = |item: &Arg<'_>| {
        is_exactly(param.kind, item) || (matches!(item, Arg::None) && param.is(OPTIONAL_ITEMS))
    };
    let misfit = match (param.kind, arg) {
        (_, Arg::Default) => None,
        (_, Arg::None) => (!param.is(OPTIONAL)).then_some(arg),
        // Newer collectives take their group and their reduction as an object or by name.
        (Kind::Other, Arg::Str(_)) if param.ty == "Any" => None,
        (Kind::Other, _) => fail!(Unsupported, "its type, {}, has no meaning in C", param.ty),
        (_, Arg::List(items)) if param.is(LIST) => items.iter().copied().find(|item| !fits(item)),
        (_, Arg::Ints(ints)) if param.is(LIST) => ints
            .iter()
            .map(|int| Arg::from(*int))
            .find(|item| !fits(item)),
        _ if param.is(LIST) => (!(param.is(REPEATS) && fits(&arg))).then_some(arg),
        (Kind::Tensor, Arg::Scalar(_)) if beside_a_tensor && !param.is(WRITTEN) => None,
        (Kind::DType, Arg::Str(name)) => return name.parse().map(Arg::DType).map_err(invalid),
        (Kind::Device, Arg::Str(name)) => return name.parse().map(Arg::Device).map_err(invalid),
        (Kind::Layout, Arg::Str(name)) => return name.parse().map(Arg::Layout),
        (Kind::MemoryFormat, Arg::Str(name)) => return name.parse().map(Arg::MemoryFormat),
        _ => (!fits(&arg)).then_some(arg),
    };
    match misfit {
        None => Ok(arg),
        Some(misfit) => {
            let inside = if param.is(LIST) && matches!(arg, Arg::List(_) | Arg::Ints(_)) {
                "a list with "
            } else {
                ""
            };
            Err(TensorError::new(
                ErrorKind::DType,
                format_args!("expected {}, got {inside}{}", param.ty, describe(&misfit)),
            ))
        }
    }
}

fn describe(arg: &Arg<'_>) -> &'static str {
    match arg {
        Arg::Default | Arg::None | Arg::Private(_) => "none",
        Arg::Scalar(Scalar::Bool(_)) => "a bool",
        Arg::Scalar(Scalar::Int(_)) => "an integer",
        Arg::Scalar(Scalar::UInt(_)) => "an unsigned integer",
        Arg::Scalar(Scalar::Float(_)) => "a float",
        Arg::Scalar(Scalar::Complex(..)) => "a complex number",
        Arg::Tensor(_) => "a tensor",
        Arg::Str(_) => "a string",
        Arg::Ints(_) | Arg::List(_) => "a list",
        Arg::DType(_) => "a dtype",
        Arg::Device(_) => "a device",
        Arg::Layout(_) => "a layout",
        Arg::MemoryFormat(_) => "a memory format",
        Arg::Generator(_) => "a generator",
    }
}
