//! Reductions over slices, in a fixed order that the compiler can vectorise.

const LANES: usize = 8;

/// Folds the terms of matching entries lane by lane, and then the lanes.
#[inline(always)]
fn fold<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        (0..LANES).for_each(|k| lanes[k] = join(lanes[k], term(a[k], b[k])));
    }
    let halves: [f64; 4] = std::array::from_fn(|k| join(lanes[k], lanes[k + 4]));
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |all, (&a, &b)| join(all, term(a, b)));
    join(join(join(halves[0], halves[2]), join(halves[1], halves[3])), rest)
}

/// The sum of `term` over `values`.
#[inline(always)]
pub fn sum_of<T: Copy>(values: &[T], term: impl Fn(T) -> f64) -> f64 {
    fold(values, values, |x, _| term(x), |sum, x| sum + x)
}

/// The inner product of `a` with the start of `b`.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    fold(a, b, |a, b| a * b, |sum, x| sum + x)
}

/// The largest magnitude, or zero if there is none. It passes over NaN.
#[inline(always)]
pub fn largest(values: &[f64]) -> f64 {
    fold(values, values, |x, _| x.abs(), |most, x| if x > most { x } else { most })
}

/// Whether `test` holds for all matching entries.
#[inline(always)]
pub fn all(a: &[f64], b: &[f64], test: impl Fn(f64, f64) -> bool) -> bool {
    fold(a, b, |a, b| if test(a, b) { 0.0 } else { 1.0 }, |sum, x| sum + x) == 0.0
}

/// Whether no value is infinite or NaN.
#[inline]
pub fn all_finite(values: &[f64]) -> bool {
    sum_of(values, |x| x * 0.0) == 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_agrees_with_a_plain_loop() {
        for length in 0..40 {
            let values: Vec<f64> = (0..length).map(|k| f64::from(k * 7 % 11 - 8)).collect();
            assert_eq!(sum_of(&values, |x| x + 1.0), values.iter().map(|x| x + 1.0).sum::<f64>());
            assert_eq!(dot(&values, &values), values.iter().map(|x| x * x).sum::<f64>());
            assert_eq!(largest(&values), values.iter().fold(0.0, |most, x| x.abs().max(most)));
            assert!(all_finite(&values) && all(&values, &values, |a, b| a == b));
            for (at, odd) in (0..values.len()).flat_map(|at| [(at, f64::NAN), (at, f64::NEG_INFINITY)]) {
                let mut changed = values.clone();
                changed[at] = odd;
                assert!(!all_finite(&changed) && !all(&values, &changed, |a, b| a == b));
                assert!(!largest(&changed).is_nan());
            }
        }
    }
}
