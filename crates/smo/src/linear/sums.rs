//! Sums whose rounding does not depend on the number of threads: the work alone decides how they are divided.

use std::ops::Range;

use rayon::prelude::*;

/// The processor cycles that make a part worth its own task.
const PART: f64 = 1e5;
const MOST_PARTS: usize = 8;

/// The number of items in each part, when all take `cycles` and a part's result takes `overhead` to add.
pub fn part_size(items: usize, cycles: f64, overhead: usize) -> usize {
    let parts = ((cycles / (PART + 32.0 * overhead as f64)) as usize).clamp(1, MOST_PARTS);
    items.div_ceil(1 << parts.ilog2()).max(1)
}

/// The results of `work` on consecutive ranges of `size` items.
pub fn parts<T: Send>(items: usize, size: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    let part = |index: usize| work(index * size..items.min((index + 1) * size));
    if items <= size { vec![part(0)] } else { (0..items.div_ceil(size)).into_par_iter().map(part).collect() }
}

/// The results of `work` on consecutive chunks, each item taking about `cycles`, with the chunk's start.
pub fn parts_mut<I: Send, T: Send>(items: &mut [I], cycles: f64, work: impl Fn(usize, &mut [I]) -> T + Sync) -> Vec<T> {
    let size = part_size(items.len(), cycles * items.len() as f64, 0);
    if items.len() <= size {
        return vec![work(0, items)];
    }
    items.par_chunks_mut(size).enumerate().map(|(index, chunk)| work(index * size, chunk)).collect()
}

/// The vector to which `add` adds each item, in about `cycles` each.
pub fn vector<I: Sync>(items: &[I], cycles: f64, length: usize, add: impl Fn(&I, &mut [f64]) + Sync) -> Vec<f64> {
    let size = part_size(items.len(), cycles * items.len() as f64, length);
    let sums = parts(items.len(), size, |range| {
        let mut sum = vec![0.0; length];
        items[range].iter().for_each(|item| add(item, &mut sum));
        sum
    });
    let total = sums.into_iter().reduce(|mut total, sum| {
        add_scaled(&mut total, 1.0, &sum);
        total
    });
    total.unwrap_or_default()
}

/// The sums of the parts' results.
pub fn total<const N: usize>(parts: Vec<[f64; N]>) -> [f64; N] {
    std::array::from_fn(|k| parts.iter().map(|part| part[k]).sum())
}

#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

#[inline(always)]
pub fn sparse_dot(indices: &[u32], values: &[f64], w: &[f64]) -> f64 {
    // The processor overlaps short rows by itself, and would mispredict the end of a second loop.
    if indices.len() < 48 {
        return indices.iter().zip(values).map(|(&j, value)| value * w[j as usize]).sum();
    }
    let ((index_chunks, index_rest), (value_chunks, value_rest)) = (indices.as_chunks::<4>(), values.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (indices, values) in index_chunks.iter().zip(value_chunks) {
        (0..4).for_each(|k| sums[k] += values[k] * w[indices[k] as usize]);
    }
    let rest: f64 = index_rest.iter().zip(value_rest).map(|(&j, value)| value * w[j as usize]).sum();
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest
}
