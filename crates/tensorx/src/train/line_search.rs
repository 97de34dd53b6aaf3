//! The search along a line for a point that meets the strong Wolfe conditions: widen an interval
//! until it holds one, then narrow it. Its constants and its choices are those of `torch.optim`, so
//! that the two visit the same points.

use crate::Result;

/// The loss must fall by at least this fraction of what the starting slope predicts.
const DECREASE: f64 = 1e-4;
/// The slope's magnitude must shrink to this fraction of the starting slope's.
const FLATNESS: f64 = 0.9;
/// An interval that moves no parameter by this much is not narrowed further.
const NARROWEST: f64 = 1e-9;

/// A place on the line, with the gradient there.
#[derive(Clone)]
pub(super) struct Point<G> {
    pub length: f64,
    pub loss: f64,
    pub slope: f64,
    pub grad: G,
}

pub(super) struct Limits {
    /// How many points it may try after the first.
    pub retries: usize,
    /// The largest magnitude in the line's direction.
    pub direction_reach: f64,
}

/// Where the cubic that fits both points' losses and slopes is least, kept within `from..=to`. The
/// middle of those if the cubic has no minimum.
fn cubic_minimum<G>(a: &Point<G>, b: &Point<G>, from: f64, to: f64) -> f64 {
    let bend = a.slope + b.slope - 3.0 * (a.loss - b.loss) / (a.length - b.length);
    let root = (bend * bend - a.slope * b.slope).sqrt();
    if root.is_nan() {
        return (from + to) / 2.0;
    }
    let (near, far) = if a.length <= b.length { (a, b) } else { (b, a) };
    let back = (far.slope + root - bend) / (far.slope - near.slope + 2.0 * root);
    (far.length - (far.length - near.length) * back)
        .max(from)
        .min(to)
}

/// Searches from `start`, whose length is 0, with `guess` as the first length to try.
pub(super) fn strong_wolfe<G: Clone>(
    start: Point<G>,
    guess: f64,
    limits: Limits,
    mut visit: impl FnMut(f64) -> Result<Point<G>>,
) -> Result<Point<G>> {
    let is_too_high =
        |point: &Point<G>| point.loss > start.loss + DECREASE * point.length * start.slope;
    let is_flat = |point: &Point<G>| point.slope.abs() <= -FLATNESS * start.slope;

    let (mut earlier, mut latest, mut retries) = (start.clone(), visit(guess)?, 0);
    loop {
        if retries == limits.retries {
            return Ok(if start.loss <= latest.loss {
                start
            } else {
                latest
            });
        }
        if is_too_high(&latest) || (retries > 1 && latest.loss >= earlier.loss) {
            break;
        }
        if is_flat(&latest) {
            return Ok(latest);
        }
        if latest.slope >= 0.0 {
            break;
        }
        let least = latest.length + 0.01 * (latest.length - earlier.length);
        let next = visit(cubic_minimum(
            &earlier,
            &latest,
            least,
            10.0 * latest.length,
        ))?;
        earlier = std::mem::replace(&mut latest, next);
        retries += 1;
    }

    let mut ends = [earlier, latest];
    let lower_of = |ends: &[Point<G>; 2]| if ends[0].loss <= ends[1].loss { 0 } else { 1 };
    let (mut best, mut has_crept) = (lower_of(&ends), false);
    while retries < limits.retries {
        let from = ends[0].length.min(ends[1].length);
        let to = ends[0].length.max(ends[1].length);
        if (to - from) * limits.direction_reach < NARROWEST {
            break;
        }
        let mut length = cubic_minimum(&ends[0], &ends[1], from, to);
        // A point next to an end gains little. One is allowed, but not two in a row.
        let margin = 0.1 * (to - from);
        let creeps = (to - length).min(length - from) < margin;
        let is_pushed = creeps && (has_crept || length >= to || length <= from);
        if is_pushed {
            length = if to - length < length - from {
                to - margin
            } else {
                from + margin
            };
        }
        has_crept = creeps && !is_pushed;

        let (point, other) = (visit(length)?, 1 - best);
        retries += 1;
        if is_too_high(&point) || point.loss >= ends[best].loss {
            ends[other] = point;
            best = lower_of(&ends);
        } else if is_flat(&point) {
            return Ok(point);
        } else {
            if point.slope * (ends[other].length - ends[best].length) >= 0.0 {
                ends.swap(0, 1);
            }
            ends[best] = point;
        }
    }
    Ok(ends[best].clone())
}
