//! Shapes in the notation of NumPy's generalized ufuncs, such as `(n,m),(m)->(n)`.

use smallvec::SmallVec;

use super::outline::Outline;
use super::schema::{Schema, inside, is_name, pieces};
use crate::Result;
use crate::dlpack::MAX_RANK;
use crate::error::fail;

/// A negative extent is a symbol of a tracer's.
pub(super) type Shape = SmallVec<[i64; 5]>;

/// Insists that two extents which are not the same number or symbol are equal. The third argument
/// is the message for when they are not.
pub(super) type Equate<'a> = dyn FnMut(i64, i64, String) -> Result<()> + 'a;

#[derive(Clone, Copy)]
enum Extent {
    Fixed(i64),
    /// An index into the signature's names.
    Named(usize),
}

struct Pattern {
    /// Whether it starts with `...`, which stands for the same dimensions wherever it appears.
    has_batch: bool,
    extents: Vec<Extent>,
    text: String,
}

pub(super) struct Signature {
    text: String,
    names: Vec<String>,
    /// Each with its argument's name.
    inputs: Vec<(String, Pattern)>,
    results: Vec<Pattern>,
}

/// A shape as Python prints it, with `?` for a symbol.
pub(super) fn shown(shape: &[i64]) -> String {
    let show = |extent: &i64| match extent {
        0.. => extent.to_string(),
        _ => "?".into(),
    };
    let extents: Vec<_> = shape.iter().map(show).collect();
    let comma = if shape.len() == 1 { "," } else { "" };
    format!("({}{comma})", extents.join(", "))
}

fn pattern_of(text: &str, names: &mut Vec<String>, may_name: bool) -> Result<Pattern> {
    let Some(items) = inside(text).map(pieces) else {
        fail!(InvalidArgument, "{text:?} is not a shape in parentheses");
    };
    if items.len() > MAX_RANK {
        fail!(InvalidArgument, "a shape has over {MAX_RANK} dimensions");
    }
    let has_batch = items.first() == Some(&"...");
    let mut extents = Vec::new();
    for item in &items[usize::from(has_batch)..] {
        let known = names.iter().position(|name| name == item);
        extents.push(match (item.parse(), known) {
            (Ok(extent @ 0..), _) => Extent::Fixed(extent),
            (_, Some(index)) => Extent::Named(index),
            _ if !is_name(item) => fail!(InvalidArgument, "{item:?} is neither a name nor a size"),
            _ if !may_name => fail!(
                InvalidArgument,
                "no argument has the dimension {item}; give a function for such a shape"
            ),
            _ => {
                names.push((*item).into());
                Extent::Named(names.len() - 1)
            }
        });
    }
    Ok(Pattern {
        has_batch,
        extents,
        text: text.into(),
    })
}

impl Signature {
    pub fn parse(text: &str, schema: &Schema) -> Result<Self> {
        Self::read(text, schema)
            .map_err(|error| error.about(format_args!("the signature {text:?}")))
    }

    fn read(text: &str, schema: &Schema) -> Result<Self> {
        let Some((inputs, results)) = text.split_once("->") else {
            fail!(InvalidArgument, "it is not of the form (n,m),(m)->(n)");
        };
        let (inputs, results) = (pieces(inputs), pieces(results));
        let (taken, given) = (schema.tensors().count(), schema.result_count);
        if (inputs.len(), results.len()) != (taken, given) {
            fail!(
                InvalidArgument,
                "it has shapes for {} arguments and {} results, but the schema takes {taken} tensors and gives {given}",
                inputs.len(),
                results.len()
            );
        }
        let mut names = Vec::new();
        let inputs: Vec<_> = (schema.tensors().zip(inputs))
            .map(|(tensor, text)| Ok((tensor.name.clone(), pattern_of(text, &mut names, true)?)))
            .collect::<Result<_>>()?;
        let results: Vec<_> = (results.into_iter())
            .map(|text| pattern_of(text, &mut names, false))
            .collect::<Result<_>>()?;
        if results.iter().any(|result| result.has_batch)
            && !inputs.iter().any(|input| input.1.has_batch)
        {
            fail!(InvalidArgument, "a result has `...`, but no argument has");
        }
        Ok(Self {
            text: text.into(),
            names,
            inputs,
            results,
        })
    }

    /// Checks the `shapes` of the tensor arguments, and fills the empty ones of the `results`.
    pub fn apply(
        &self,
        shapes: &[&[i64]],
        equate: &mut Equate<'_>,
        results: &mut [Outline],
    ) -> Result<()> {
        let misfit = |at: usize, earlier: usize| {
            let ((name, pattern), shape) = (&self.inputs[at], shown(shapes[at]));
            let mut message = format!(
                "argument `{name}` has shape {shape}, which does not fit {} in the signature {}",
                pattern.text, self.text
            );
            if earlier != at {
                let (name, shape) = (&self.inputs[earlier].0, shown(shapes[earlier]));
                message += &format!(", since `{name}` has shape {shape}");
            }
            message
        };
        // What each name and `...` stand for, and which argument settled that.
        let mut named = SmallVec::<[_; 8]>::new();
        self.names.iter().for_each(|_| named.push(None));
        let mut batch = None;
        for (at, ((_, pattern), shape)) in self.inputs.iter().zip(shapes).enumerate() {
            let spare = shape.len().checked_sub(pattern.extents.len());
            let Some(spare) = spare.filter(|spare| pattern.has_batch || *spare == 0) else {
                fail!(InvalidArgument, "{}", misfit(at, at));
            };
            let mut compare = |extent: i64, (wanted, earlier): (i64, usize)| {
                if extent == wanted {
                    return Ok(());
                }
                equate(extent, wanted, misfit(at, earlier))
            };
            let (leading, trailing) = shape.split_at(spare);
            if pattern.has_batch {
                let (wanted, earlier) = *batch.get_or_insert((leading, at));
                if wanted.len() != leading.len() {
                    fail!(InvalidArgument, "{}", misfit(at, earlier));
                }
                for (extent, wanted) in leading.iter().zip(wanted) {
                    compare(*extent, (*wanted, earlier))?;
                }
            }
            for (&extent, wanted) in trailing.iter().zip(&pattern.extents) {
                let wanted = match *wanted {
                    Extent::Fixed(fixed) => (fixed, at),
                    Extent::Named(index) => *named[index].get_or_insert((extent, at)),
                };
                compare(extent, wanted)?;
            }
        }
        for (pattern, result) in self.results.iter().zip(results) {
            if let Some((leading, _)) = batch.filter(|_| pattern.has_batch) {
                result.shape.extend_from_slice(leading);
            }
            for extent in &pattern.extents {
                result.shape.push(match *extent {
                    Extent::Fixed(fixed) => fixed,
                    Extent::Named(index) => named[index].expect("an argument has each name").0,
                });
            }
        }
        Ok(())
    }
}
