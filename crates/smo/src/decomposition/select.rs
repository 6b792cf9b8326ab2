//! Choosing the variables to work on.

use std::hint::select_unpredictable;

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
    let mut leaders = Leaders::new(count);
    changes.iter().for_each(|&(place, change)| leaders.offer(change.abs(), place as usize));
    let mut places: Vec<u32> = leaders.places().collect();
    places.sort_unstable();
    places
}

/// The `count` free variables of greatest `similarity`.
pub fn nearest(layer: &Layer, similarity: impl Fn(usize) -> f64, count: usize) -> impl Iterator<Item = u32> {
    let mut leaders = Leaders::new(count);
    (0..layer.len()).for_each(|k| leaders.offer(select_unpredictable(layer.is_free(k), similarity(k), -1.0), k));
    leaders.places()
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

/// The places with the greatest scores seen so far.
struct Leaders {
    wanted: usize,
    /// Scores below this cannot get in.
    threshold: f64,
    /// A score's leading bits, a hash that spreads ties over the data, and the place.
    keys: Vec<u64>,
}

impl Leaders {
    fn new(wanted: usize) -> Self {
        Leaders { wanted: wanted.max(1), threshold: 0.0, keys: Vec::with_capacity(3 * wanted) }
    }

    #[inline]
    fn offer(&mut self, score: f64, place: usize) {
        if score >= self.threshold {
            self.keys
                .push(u64::from((score as f32).to_bits() & !0x3FF | hash(place as u32) >> 22) << 32 | place as u64);
            if self.keys.len() >= 3 * self.wanted {
                self.prune();
            }
        }
    }

    fn places(mut self) -> impl Iterator<Item = u32> {
        self.prune();
        self.keys.into_iter().map(|key| key as u32)
    }

    fn prune(&mut self) {
        if self.keys.len() > self.wanted {
            let (_, last, _) = self.keys.select_nth_unstable_by(self.wanted - 1, |a, b| b.cmp(a));
            self.threshold = f32::from_bits((*last >> 32) as u32 & !0x3FF).into();
            self.keys.truncate(self.wanted);
        }
    }
}

/// The sorted places of about `size` variables: those `kept`, and the most violating of each class in each direction.
pub fn violators(layer: &Layer, survey: &Survey, size: usize, kept: &[u32]) -> Vec<u32> {
    let (mut places, inverse) = (kept.to_vec(), survey.violation.recip());
    let classes = layer.classes().filter(|range| !range.is_empty()).count();
    for (range, level) in layer.classes().zip(&survey.levels) {
        let share = (0.25 / classes as f64 + 0.75 * range.len() as f64 / layer.len() as f64) / 2.0;
        let mut leaders = [0, 1].map(|_| Leaders::new((share * size.saturating_sub(kept.len()) as f64) as usize));
        for k in range {
            let distance = layer.gradient[k] - level;
            leaders[0].offer(1.0 - (distance + layer.rise[k]) * inverse, k);
            leaders[1].offer(1.0 + (distance + layer.fall[k]) * inverse, k);
        }
        places.extend(leaders.into_iter().flat_map(Leaders::places));
    }
    places.sort_unstable();
    places.dedup();
    places
}
