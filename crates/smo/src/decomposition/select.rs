//! Choosing the variables to work on.

use super::layer::Layer;

/// The variables that are free, violate their class's level, or come within `margin` of doing so.
pub fn active(layer: &Layer, levels: &[f64], margin: f64) -> Vec<u32> {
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
            let hash = (place as u32).wrapping_mul(0x9E37_79B9) >> 22;
            self.keys.push(u64::from((score as f32).to_bits() & !0x3FF | hash) << 32 | place as u64);
            if self.keys.len() >= 3 * self.wanted {
                self.prune();
            }
        }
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
pub fn working_set(layer: &Layer, levels: &[f64], violation: f64, size: usize, kept: &[u32]) -> Vec<u32> {
    let mut places = kept.to_vec();
    let classes = layer.classes().filter(|range| !range.is_empty()).count();
    for (range, level) in layer.classes().zip(levels) {
        let share = (0.25 / classes as f64 + 0.75 * range.len() as f64 / layer.len() as f64) / 2.0;
        let mut leaders = [0, 1].map(|_| Leaders::new((share * (size - kept.len()) as f64) as usize));
        for k in range {
            let distance = layer.gradient[k] - level;
            leaders[0].offer(1.0 - (distance + layer.rise[k]) / violation, k);
            leaders[1].offer(1.0 + (distance + layer.fall[k]) / violation, k);
        }
        for mut leaders in leaders {
            leaders.prune();
            places.extend(leaders.keys.iter().map(|&key| key as u32));
        }
    }
    places.sort_unstable();
    places.dedup();
    places
}
