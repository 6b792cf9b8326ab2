//! Choosing the variables to work on.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::dispatch;
use svmfp_kernel::simd;

use super::layer::{Change, Layer, Survey};

/// The variables that a quantile is estimated from.
const SURVEYED: usize = 1024;

/// The variables that are free or violate their class's level, and a third as many again of those that come nearest
/// to it. `None` if they would be more than `most`.
pub fn active(layer: &Layer, survey: &Survey, most: usize) -> Option<Vec<u32>> {
    // Far from the optimum the free variables are a steadier guide than the extremes, which outliers decide.
    let levels: Vec<f64> =
        layer.classes().zip(&survey.levels).map(|(range, &level)| layer.free_mean(range).unwrap_or(level)).collect();
    let stride = layer.len().div_ceil(SURVEYED) | 1;
    let slack = |k: usize, level: f64| {
        (layer.gradient[k] - level + layer.rise[k]).min(level - layer.gradient[k] - layer.fall[k])
    };
    let surveyed =
        layer.classes().zip(&levels).flat_map(|(range, &level)| range.step_by(stride).map(move |k| slack(k, level)));
    let mut slacks: Vec<f64> = surveyed.collect();
    let violating = slacks.iter().filter(|&&slack| slack <= 0.0).count();
    let rank = (violating + violating / 3 + slacks.len() / 50).min(slacks.len() - 1);
    let margin = slacks.select_nth_unstable_by(rank, f64::total_cmp).1.min(survey.violation / 2.0).max(0.0);
    let expected = slacks.iter().filter(|&&slack| slack <= margin).count() * stride;
    (expected <= most).then(|| within(layer, &levels, margin)).filter(|places| places.len() <= most)
}

/// The variables that violate their class's level, or would if their gradient changed by `margin`.
pub fn within(layer: &Layer, levels: &[f64], margin: f64) -> Vec<u32> {
    let (mut places, mut count) = (vec![0; layer.len() + 1], 0);
    for (range, level) in layer.classes().zip(levels) {
        for k in range {
            let distance = layer.gradient[k] - level;
            places[count] = k as u32;
            count += usize::from((distance + layer.rise[k] <= margin) | (distance + layer.fall[k] >= -margin));
        }
    }
    places.truncate(count);
    places
}

/// Spreads consecutive numbers evenly over all 32 bits.
fn hash(number: u32) -> u32 {
    number.wrapping_mul(0x9E37_79B9)
}

/// A key that puts numbers in a different order for each seed.
pub fn shuffle(number: u32, seed: u64) -> u32 {
    hash(hash(number ^ seed as u32) >> 8)
}

/// The sorted places of the `count` largest changes.
pub fn largest(changes: &[Change], count: usize) -> Vec<u32> {
    let found = leaders(0..changes.len(), count, |range| changes[range].iter().map(|change| change.1.abs()));
    let mut places: Vec<u32> = found.into_iter().map(|at| changes[at as usize].0).collect();
    places.sort_unstable();
    places
}

/// The `count` free variables of greatest `similarity`.
pub fn nearest(layer: &Layer, similarity: impl Fn(usize) -> f64, count: usize) -> Vec<u32> {
    let score = |k| select_unpredictable(layer.is_free(k), similarity(k), -1.0);
    leaders(0..layer.len(), count, |range| range.map(score))
}

/// The places, with the free variables that share a kernel row with one. Such variables can offset each other in
/// one term, and moving them together is the only way to follow the other terms freely.
pub fn with_siblings(layer: &Layer, rows: &[u32], places: &[u32]) -> Vec<u32> {
    let mut chosen = vec![false; rows.iter().max().map_or(0, |&last| last as usize + 1)];
    places.iter().for_each(|&k| chosen[rows[k as usize] as usize] = true);
    let siblings = (0..layer.len()).filter(|&k| chosen[rows[k] as usize] & layer.is_free(k)).map(|k| k as u32);
    let mut all: Vec<u32> = siblings.filter(|k| places.binary_search(k).is_err()).take(places.len() / 2).collect();
    all.extend(places);
    all.sort();
    all
}

/// Whether a sample is in the quarter that is solved first.
pub fn in_pilot(sample: u32) -> bool {
    hash(sample) < u32::MAX / 4
}

/// The variables of a quarter of the samples.
pub fn pilot(layer: &Layer) -> Vec<u32> {
    let rows = layer.rows.first().unwrap_or(&layer.ids);
    (0..layer.len() as u32).filter(|&k| in_pilot(rows[k as usize])).collect()
}

/// The places of the `count` greatest scores that are not negative. `score` takes a range of places, and gives theirs.
#[inline(always)]
fn leaders<I: Iterator<Item = f64>>(places: Range<usize>, count: usize, score: impl Fn(Range<usize>) -> I) -> Vec<u32> {
    const BATCH: usize = 256;
    // A rank is a score's leading bits, and a hash that spreads ties over the data. A key is a rank and a place.
    let (count, mut least, mut ranks) = (count.max(1), 0, [0; BATCH]);
    let (mut keys, mut len) = (vec![0; 2 * count + BATCH], 0);
    let prune = |keys: &mut [u64]| (*keys.select_nth_unstable_by(count - 1, |a, b| b.cmp(a)).1 >> 32) as i32;
    for start in places.clone().step_by(BATCH) {
        let batch = start..places.end.min(start + BATCH);
        ranks[batch.len()..].fill(-1);
        for ((rank, score), place) in ranks.iter_mut().zip(score(batch)).zip(start as u32..u32::MAX) {
            *rank =
                if score >= 0.0 { ((score as f32).to_bits() & !0x3FF | hash(place) >> 22).cast_signed() } else { -1 };
        }
        for (ranks, start) in ranks.as_chunks::<8>().0.iter().zip((start..).step_by(8)) {
            if ranks.iter().fold(false, |any, &rank| any | (rank >= least)) {
                for (&rank, place) in ranks.iter().zip(start..) {
                    keys[len] = (rank as u64) << 32 | place as u64;
                    len += usize::from(rank >= least);
                }
            }
        }
        if len >= 2 * count {
            (least, len) = (prune(&mut keys[..len]), count);
        }
    }
    if len > count {
        prune(&mut keys[..len]);
    }
    keys[..len.min(count)].iter().map(|&key| key as u32).collect()
}

/// The sorted places of about `size` variables: those `kept`, and the most violating of each class in each direction.
pub fn violators(layer: &Layer, survey: &Survey, size: usize, kept: &[u32]) -> Vec<u32> {
    let (mut places, inverse) = (kept.to_vec(), survey.violation.recip());
    let classes = layer.classes().filter(|range| !range.is_empty()).count();
    for (range, level) in layer.classes().zip(&survey.levels) {
        let share = (0.25 / classes as f64 + 0.75 * range.len() as f64 / layer.len() as f64) / 2.0;
        let count = (share * size.saturating_sub(kept.len()) as f64) as usize;
        for (barriers, factor) in [(&layer.rise, -inverse), (&layer.fall, inverse)] {
            let score = |range: Range<usize>| {
                let pairs = layer.gradient[range.clone()].iter().zip(&barriers[range]);
                pairs.map(move |(gradient, barrier)| 1.0 + (gradient - level + barrier) * factor)
            };
            places.extend(dispatch!(simd::level(), _simd => leaders(range.clone(), count, score)));
        }
    }
    places.sort_unstable();
    places.dedup();
    places
}
