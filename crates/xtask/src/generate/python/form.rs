//! How the table's names look from Python.

use crate::table::{Entry, Literal, Param, Repr, Table, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Method,
    Function,
    /// A function that is also read as an attribute of its one argument.
    Attribute,
}

/// One method, or one function of the module. A method is a function too, unless that has forms
/// of its own.
pub struct Function<'a> {
    pub name: &'a str,
    pub place: Place,
    pub forms: Vec<&'a Entry>,
    /// Whether its list may be spread out, as in `zeros(2, 3)`.
    pub spread: bool,
    /// Whether NumPy's `axis` may stand for `dim`.
    pub takes_axis: bool,
}

pub fn functions(table: &Table) -> Vec<Function<'_>> {
    let mut functions = Vec::new();
    for offer in &table.offers {
        let tags = &offer.own().unwrap_or(&offer.forms[0]).tags;
        let aliases = offer
            .own()
            .into_iter()
            .flat_map(|own| &own.tags.python_names);
        for name in [&offer.name].into_iter().chain(aliases) {
            let mut add = |place, forms| {
                functions.push(Function {
                    name,
                    place,
                    forms,
                    spread: tags.spread,
                    takes_axis: !tags.no_axis,
                });
            };
            let all: Vec<_> = offer.forms.iter().collect();
            let methods: Vec<_> = offer.forms.iter().filter(|f| f.is_method()).collect();
            match (tags.attribute && *name == offer.name, tags.python_by_hand) {
                (true, true) => add(Place::Function, all),
                (true, false) => add(Place::Attribute, all),
                (false, true) => {}
                (false, false) => {
                    if methods.len() < all.len() {
                        add(Place::Function, all);
                    }
                    if !methods.is_empty() {
                        add(Place::Method, methods);
                    }
                }
            }
        }
    }
    functions
}

/// The parameters of `entry`, with its options as two keywords.
pub fn parameters(entry: &Entry) -> Vec<Param> {
    let each = entry.params.iter().flat_map(|param| {
        let keyword = |name: &str, ty, default| Param {
            name: name.into(),
            ty,
            default,
            keyword_only: true,
            ..param.clone()
        };
        match param.ty {
            Type::Options => vec![
                keyword("dtype", Type::DType, param.default.clone()),
                keyword("device", Type::Device, Some(Literal::Name("cpu".into()))),
            ],
            _ => vec![param.clone()],
        }
    });
    each.collect()
}

/// Whether `None` in this list stands for the receiver's own extent.
pub fn keeps_extents(entry: &Entry, param: &Param) -> bool {
    entry.tags.python_extents && param.ty == Type::Ints
}

/// The place of the list that may be spread out.
pub fn first_list(entry: &Entry) -> Option<usize> {
    let is_list = |param: &Param| matches!(param.ty.repr(), Repr::Ints | Repr::Tensors);
    entry.params.iter().position(is_list)
}

#[derive(Clone)]
struct Shown {
    name: String,
    /// The annotation's alternatives.
    types: Vec<&'static str>,
    default: Option<String>,
}

impl Shown {
    fn new(name: &str, ty: &'static str, default: Option<&str>) -> Self {
        Self {
            name: name.into(),
            types: vec![ty],
            default: default.map(String::from),
        }
    }

    fn absorb(&mut self, other: &Self) {
        for ty in &other.types {
            if !self.types.contains(ty) {
                self.types.push(ty);
            }
        }
        self.default = self.default.take().or(other.default.clone());
    }
}

/// What follows a `def`, after a method's receiver.
#[derive(Clone)]
pub struct Signature {
    positional: Vec<Shown>,
    keywords: Vec<Shown>,
    pub result: String,
}

impl Signature {
    /// Its parts, with or without annotations.
    pub fn parts(&self, annotated: bool) -> Vec<String> {
        let part = |Shown {
                        name,
                        types,
                        default,
                    }: &Shown| match (annotated, default) {
            _ if name == "/" => name.clone(),
            (true, Some(default)) => format!("{name}: {} = {default}", types.join(" | ")),
            (true, None) => format!("{name}: {}", types.join(" | ")),
            (false, Some(default)) => format!("{name}={default}"),
            (false, None) => name.clone(),
        };
        let mut parts: Vec<_> = self.positional.iter().map(part).collect();
        if !self.keywords.is_empty() && !parts.iter().any(|part| part.starts_with('*')) {
            parts.push("*".into());
        }
        parts.extend(self.keywords.iter().map(part));
        parts
    }

    /// One signature that takes the calls of both, if one's positions extend the other's.
    fn joined(mut self, other: &Self) -> Option<Self> {
        let mut pairs = self.positional.iter().zip(&other.positional);
        if self.result != other.result || pairs.any(|(a, b)| a.name != b.name) {
            return None;
        }
        let positional = other.positional.iter().map(|shown| (shown, true));
        for (shown, by_position) in positional.chain(other.keywords.iter().map(|s| (s, false))) {
            let mut known = self.positional.iter_mut().chain(&mut self.keywords);
            match known.find(|own| own.name == shown.name) {
                Some(own) => own.absorb(shown),
                None if shown.default.is_none() => return None,
                None if by_position => self.positional.push(shown.clone()),
                None => self.keywords.push(shown.clone()),
            }
        }
        let lacked = self
            .positional
            .get(other.positional.len()..)
            .unwrap_or_default();
        lacked
            .iter()
            .all(|shown| shown.default.is_some())
            .then_some(self)
    }
}

impl Function<'_> {
    /// One for each form, except that forms which fit one signature share it.
    pub fn signatures(&self) -> Vec<Signature> {
        let mut signatures: Vec<Signature> = Vec::new();
        for form in &self.forms {
            let own = self.signature(form);
            let mut earlier = signatures.iter_mut();
            match earlier.find_map(|other| Some((other.clone().joined(&own)?, other))) {
                Some((both, other)) => *other = both,
                None => signatures.push(own),
            }
        }
        signatures
    }

    /// The docs of the forms that were written, each once.
    pub fn doc(&self) -> String {
        let first = self.forms[0];
        let others = self.forms[1..]
            .iter()
            .filter(|form| !form.doc.starts_with('`') && !first.doc.starts_with(&form.doc));
        others.fold(first.full_doc(), |doc, form| {
            format!("{doc} Or: {}", form.doc)
        })
    }

    fn signature(&self, form: &Entry) -> Signature {
        let spread = first_list(form).filter(|_| self.spread);
        let (mut positional, mut keywords) = (Vec::new(), Vec::new());
        for (at, param) in parameters(form).iter().enumerate() {
            let mut shown =
                Shown::new(&param.name, annotation(param.ty), default(param).as_deref());
            if keeps_extents(form, param) {
                shown.types.push("Iterable[SupportsIndex | None]");
            }
            if spread == Some(at) {
                positional.push(Shown::new("*args", shown.types[0], None));
                shown.default = Some("None".into());
            }
            if shown.default.as_deref() == Some("None") {
                shown.types.push("None");
            }
            if param.is_receiver() && self.place == Place::Method {
                continue;
            } else if param.is_receiver() && self.forms.len() == 1 {
                positional.extend(["t", "/"].map(|name| Shown::new(name, "Tensor", None)));
            } else if param.is_receiver() {
                positional.push(Shown::new("input", "Tensor", None));
            } else if param.keyword_only || spread.is_some_and(|list| at >= list) {
                keywords.push(shown);
            } else {
                positional.push(shown);
            }
        }
        if form.tags.python_inplace {
            positional.push(Shown::new("inplace", "bool", Some("False")));
        }
        if form.creates() {
            keywords.push(Shown::new("requires_grad", "bool", Some("False")));
        }
        Signature {
            positional,
            keywords,
            result: result(form),
        }
    }
}

/// The name of the named tuple that holds the results of `entry`.
pub fn tuple_name(entry: &Entry) -> String {
    use heck::ToUpperCamelCase;
    let names = entry.results.iter().map(|r| r.name.to_upper_camel_case());
    format!("_{}", names.collect::<Vec<_>>().join("And"))
}

fn result(entry: &Entry) -> String {
    match &entry.results[..] {
        [] if entry.chains() => "Tensor",
        [] => "None",
        [one] => match one.ty.repr() {
            Repr::Tensor if one.optional => "Tensor | None",
            Repr::Tensor => "Tensor",
            Repr::Tensors => "tuple[Tensor, ...]",
            Repr::Int => "int",
            Repr::Float => "float",
            Repr::Bool => "bool",
            Repr::String => "str",
            _ => "Any",
        },
        several if several.iter().any(|result| result.optional) => "Any",
        _ => return tuple_name(entry),
    }
    .into()
}

fn annotation(ty: Type) -> &'static str {
    match (ty, ty.repr()) {
        (Type::Enum(_), _) => "_Choice",
        (Type::IndexTensors, _) => "Iterable[Tensor | None]",
        (_, Repr::Tensor) => "Tensor",
        (_, Repr::Tensors) => "_Tensors",
        (_, Repr::Int | Repr::Seed) => "SupportsIndex",
        (_, Repr::Ints) => "_Ints",
        (_, Repr::Float) => "SupportsFloat",
        (_, Repr::Floats) => "_Floats",
        (_, Repr::Bool) => "bool",
        (_, Repr::Scalar) => "_Number",
        (_, Repr::String) => "str",
        (_, Repr::DType) => "_DType",
        (_, Repr::Device) => "_Device",
        (_, Repr::Generator) => "Generator",
        (_, Repr::Options) => unreachable!("options are keywords"),
    }
}

fn default(param: &Param) -> Option<String> {
    Some(match (param.ty, param.default.as_ref()?) {
        (Type::DType | Type::Device, _) | (_, Literal::Absent) => "None".into(),
        (Type::Enum(choices), Literal::Name(name)) => match choices.variant(name)? {
            variant if choices.cpp_number => variant.code.to_string(),
            variant => format!("'{}'", variant.text()),
        },
        (_, Literal::Bool(true)) => "True".into(),
        (_, Literal::Bool(false)) => "False".into(),
        (_, Literal::List(items)) if items.len() == 1 => items[0].to_string(),
        (_, Literal::List(_)) => param
            .default
            .as_ref()?
            .to_string()
            .replace('[', "(")
            .replace(']', ")"),
        (_, plain) => plain.to_string(),
    })
}
