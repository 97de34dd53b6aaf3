//! How the ranks find out together whether all of them can go on.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Collective;
use super::bucket::Bucket;
use crate::error::fail;
use crate::{Result, Tensor};

/// What a rank tells the others of one list of tensors and the settings for it.
pub(super) struct Terms {
    settings: i64,
    tensors: Vec<i64>,
    /// For each tensor, whether this rank has values to give.
    offers: Vec<bool>,
}

impl Terms {
    pub fn new(params: &[&Tensor], settings: impl Hash, offers: Vec<bool>) -> Self {
        let describe = |param: &&Tensor| digest((param.dtype(), param.shape()));
        Self {
            settings: digest(settings),
            tensors: params.iter().map(describe).collect(),
            offers,
        }
    }
}

fn digest(value: impl Hash) -> i64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().cast_signed()
}

/// The caller's function for collectives.
pub(super) struct Ranks<'a>(pub &'a mut dyn FnMut(Collective<'_>) -> Result<()>);

impl Ranks<'_> {
    /// Fails on every rank if `own` has failed on any. Otherwise it gives `own`'s value, and tells for
    /// each of the two `values` whether all ranks gave the same.
    pub fn meet<T>(&mut self, own: Result<T>, values: [i64; 2]) -> Result<(T, [bool; 2])> {
        // The maximum of `!x` is `!` of the minimum of `x`, so one collective finds both extremes.
        let mut all = [
            own.is_err().into(),
            values[0],
            !values[0],
            values[1],
            !values[1],
        ];
        (self.0)(Collective::MaxI64(&mut all))?;
        let own = own?;
        if all[0] != 0 {
            fail!(
                InvalidArgument,
                "another rank has failed; its own error tells why"
            );
        }
        Ok((own, [all[1] == !all[2], all[3] == !all[4]]))
    }

    /// Fails on every rank unless all have the same terms. Gives back the bucket, and for each tensor
    /// whether any rank offers values.
    pub fn agree(
        &mut self,
        params: &[&Tensor],
        own: Result<(Terms, Bucket)>,
    ) -> Result<(Bucket, Vec<bool>)> {
        let settings = own.as_ref().map_or(0, |own| own.0.settings);
        let ((terms, bucket), [same_count, same_settings]) =
            self.meet(own, [params.len() as i64, settings])?;
        if !same_settings {
            fail!(
                InvalidArgument,
                "the ranks disagree on the operation, its root or its bucket size"
            );
        }
        if !same_count {
            fail!(
                InvalidArgument,
                "the ranks disagree on the number of parameters; this one has {}",
                params.len()
            );
        }
        let facts = terms.tensors.iter().zip(&terms.offers);
        let mut all =
            Vec::from_iter(facts.flat_map(|(own, offers)| [*own, !*own, (*offers).into()]));
        (self.0)(Collective::MaxI64(&mut all))?;
        if let Some(index) = all.chunks(3).position(|facts| facts[0] != !facts[1]) {
            fail!(
                InvalidArgument,
                "the ranks disagree on parameter {index}; here it is {} of shape {:?}",
                params[index].dtype(),
                params[index].shape()
            );
        }
        Ok((bucket, all.chunks(3).map(|facts| facts[2] != 0).collect()))
    }
}
