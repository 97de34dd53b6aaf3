//! Sorts a call's arguments by parameter, and finds the form that they fit.

use std::cell::OnceCell;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString, PyTuple};

use super::{Form, Function, Kind, Missing, Param};
use crate::argument::At;
use crate::generator::Generator;
use crate::object::{Object, is_sequence};
use crate::tensor::Tensor;
use crate::{dtype, foreign};

/// No operator has more parameters than this.
pub const MOST_PARAMS: usize = 14;

/// A keyword that a form may lack, and the parameter that it then stands for.
const SYNONYMS: [(&str, &str); 9] = [
    // NumPy's spelling.
    ("keepdims", "keepdim"),
    // PyTorch's names, for parameters that were released under others.
    ("size", "shape"),
    ("fill_value", "value"),
    // PyTorch names these differently in different forms of `scatter`, `normal`, `dropout` and `split`.
    ("value", "src"),
    ("mean", "input"),
    ("train", "training"),
    ("split_size", "split_sizes"),
    ("split_size_or_sections", "split_size"),
    ("split_size_or_sections", "split_sizes"),
];

pub struct Call<'a, 'py> {
    pub function: &'a Function,
    pub receiver: Option<&'a Object<'py>>,
    pub positional: &'a [Object<'py>],
    pub names: Option<&'a Bound<'py, PyTuple>>,
    /// The value of each keyword in `names`.
    pub values: &'a [Object<'py>],
    /// A tuple of the arguments that stand for one list, as in `zeros(2, 3)`.
    pub gathered: OnceCell<Object<'py>>,
}

/// What was given for each parameter of a form.
#[derive(Default)]
pub struct Given<'a, 'py> {
    pub objects: [Option<&'a Object<'py>>; MOST_PARAMS],
    pub requires_grad: Option<&'a Object<'py>>,
    pub inplace: Option<&'a Object<'py>>,
}

/// Why a call does not fit a form. It holds no message, since the next form may still fit.
enum Misfit {
    TooMany,
    /// The keyword at this place in `Call::names` is no parameter of the form.
    Unknown(usize),
    Twice(&'static str),
    Missing(&'static str),
    /// The argument at this position has the wrong type. It is converted later to get the message,
    /// and that conversion may even succeed.
    Type(usize),
}

impl Misfit {
    /// The higher, the likelier it is that the caller meant this form.
    fn nearness(&self) -> usize {
        match self {
            Self::TooMany | Self::Unknown(_) | Self::Twice(_) => 0,
            Self::Missing(_) => 1,
            Self::Type(at) => 2 + at,
        }
    }
}

impl<'py> Call<'_, 'py> {
    /// The form to call, with its arguments in `given`.
    #[inline]
    pub fn choose<'a>(&'a self, given: &mut Given<'a, 'py>) -> PyResult<&'static Form> {
        let forms = self.function.forms;
        let mut nearest: Option<(&Form, Misfit)> = None;
        for form in forms {
            let misfit = match self.sort(form, given)? {
                None if forms.len() > 1 => first_of_wrong_type(form, given),
                misfit => misfit,
            };
            let Some(misfit) = misfit else {
                return Ok(form);
            };
            // Among forms that are equally near, prefer the one with the most parameters: its error
            // says most.
            let rank = |form: &Form, misfit: &Misfit| (misfit.nearness(), form.params.len());
            if nearest
                .as_ref()
                .is_none_or(|best| rank(form, &misfit) > rank(best.0, &best.1))
            {
                nearest = Some((form, misfit));
            }
            *given = Given::default();
        }
        let (form, _) = nearest.expect("a function has a form");
        match self.sort(form, given)? {
            None => Ok(form),
            Some(misfit) => Err(self.refusal(&misfit)),
        }
    }

    #[cold]
    fn refusal(&self, misfit: &Misfit) -> PyErr {
        let function = self.function.name;
        PyTypeError::new_err(match misfit {
            Misfit::Unknown(at) => {
                let name = self.names.and_then(|names| names.get_item(*at).ok());
                let name = name.map(|name| name.to_string()).unwrap_or_default();
                let advice = match name.as_str() {
                    "out" => "; use an in-place operator, or `out.copy_(result)`",
                    _ => "",
                };
                format!("{function}: it has no argument `{name}`{advice}")
            }
            Misfit::Twice(name) => format!("{} is given twice", At(function, name)),
            Misfit::Missing(name) => format!("{} is missing", At(function, name)),
            _ => format!("{function}: too many arguments are given by position"),
        })
    }

    #[inline]
    fn sort<'a>(&'a self, form: &Form, given: &mut Given<'a, 'py>) -> PyResult<Option<Misfit>> {
        given.objects[0] = self.receiver;
        let first = usize::from(self.receiver.is_some());
        let spread = form.list.filter(|_| self.function.spread);
        for (at, object) in (first..).zip(self.positional) {
            let rest = &self.positional[at - first..];
            if spread == Some(at) && rest.len() > 1 {
                let list = PyTuple::new(object.py(), rest)?.into_any();
                given.objects[at] = Some(self.gathered.get_or_init(|| list));
                break;
            }
            if form.params.get(at).is_none_or(|param| param.keyword_only) {
                if at == form.params.len() && form.in_place.is_some() {
                    given.inplace = Some(object);
                    continue;
                }
                return Ok(Some(Misfit::TooMany));
            }
            given.objects[at] = Some(object);
        }
        if let Some(names) = self.names
            && let Some(misfit) = self.sort_keywords(names, form, given)?
        {
            return Ok(Some(misfit));
        }
        let mut pairs = form.params.iter().zip(&given.objects);
        let lacking = pairs.find(|(param, object)| object.is_none() && is_needed(param));
        Ok(lacking.map(|(param, _)| Misfit::Missing(param.name)))
    }

    fn sort_keywords<'a>(
        &'a self,
        names: &Bound<'py, PyTuple>,
        form: &Form,
        given: &mut Given<'a, 'py>,
    ) -> PyResult<Option<Misfit>> {
        let place = |name: &str| form.params.iter().position(|param| param.name == name);
        for (at, (name, object)) in names.iter_borrowed().zip(self.values).enumerate() {
            let name: &str = name.extract()?;
            let found = place(name).or_else(|| match name {
                "axis" if self.function.takes_axis => place("dim").or_else(|| place("dims")),
                _ => SYNONYMS
                    .iter()
                    .filter(|row| row.0 == name)
                    .find_map(|row| place(row.1)),
            });
            match found {
                Some(found) if given.objects[found].replace(object).is_some() => {
                    return Ok(Some(Misfit::Twice(form.params[found].name)));
                }
                Some(_) => {}
                None if name == "requires_grad" && form.creates => {
                    given.requires_grad = Some(object)
                }
                None if name == "inplace" && form.in_place.is_some() => {
                    if given.inplace.replace(object).is_some() {
                        return Ok(Some(Misfit::Twice("inplace")));
                    }
                }
                None => return Ok(Some(Misfit::Unknown(at))),
            }
        }
        Ok(None)
    }
}

fn is_needed(param: &Param) -> bool {
    matches!(param.missing, Missing::Error)
}

#[inline]
fn first_of_wrong_type(form: &Form, given: &Given<'_, '_>) -> Option<Misfit> {
    let is_wrong = |(param, object): (&Param, &Option<&Object<'_>>)| match object {
        None => false,
        Some(object) if object.is_none() => is_needed(param),
        Some(object) => !looks_like(param.kind, object),
    };
    let mut pairs = form.params.iter().zip(&given.objects);
    pairs.position(is_wrong).map(Misfit::Type)
}

/// Whether `object` may be of this kind. The check is quick and partial: it only has to tell apart
/// two forms of one function.
#[inline]
fn looks_like(kind: Kind, object: &Object<'_>) -> bool {
    if let Ok(tensor) = object.cast_exact::<Tensor>() {
        return match kind {
            Kind::Tensor | Kind::Tensors | Kind::Ints | Kind::Shape => true,
            Kind::Int => tensor.get().ndim() == 0 && dtype::is_integer(tensor.get().dtype()),
            _ => false,
        };
    }
    let is_text = || object.is_instance_of::<PyString>();
    let is_number = || object.is_instance_of::<PyInt>() || object.is_instance_of::<PyFloat>();
    match kind {
        Kind::Tensor => false,
        Kind::Scalar | Kind::Float => is_number() || !(is_text() || is_sequence(object)),
        Kind::Int | Kind::Seed => {
            object.is_instance_of::<PyInt>() || foreign::is_instance(object, "numpy", "integer")
        }
        Kind::Ints | Kind::Shape => {
            is_number() || is_sequence(object) || matches!(dtype::from_python(object), Ok(None))
        }
        Kind::DType => !is_number() && !is_sequence(object),
        Kind::Generator => object.is_instance_of::<Generator>(),
        _ => true,
    }
}
