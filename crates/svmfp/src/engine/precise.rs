//! A small kernel matrix in twice the precision of f64.

use qd::Quad;
use svmfp_kernel::{Gram, Kernel};

/// The most multiplications that a matrix may take, and those of one exponential.
const MOST: usize = 40_000_000;
const EXPONENTIAL: usize = 40;

/// The lower triangle, row by row.
pub struct PreciseGram(Vec<Vec<Quad>>);

fn sum(terms: impl Iterator<Item = Quad>) -> Quad {
    terms.fold(Quad::from(0.0), Quad::add_accurate)
}

/// `X' c`, rounded only at the end.
pub fn direction(gram: &Gram, coefficients: &[f64]) -> Vec<f64> {
    let points = gram.points();
    let coordinate =
        |j| sum(coefficients.iter().enumerate().map(|(i, &own)| Quad::from(own) * Quad::from(points.row(i).get(j)))).0;
    (0..points.width()).map(coordinate).collect()
}

impl PreciseGram {
    /// The matrix, if it is small and its kernel is linear or RBF, whose eigenvalues fall far below rounding.
    pub fn new(gram: &Gram) -> Option<PreciseGram> {
        let points = gram.points();
        let gamma = match gram.kernel() {
            _ if gram.len().pow(2).saturating_mul(points.width() + EXPONENTIAL) > MOST => return None,
            Kernel::Linear => None,
            Kernel::Rbf { gamma } => Some(Quad::from(gamma)),
            _ => return None,
        };
        let value = |i: usize, k: usize| {
            let total = |term: fn(Quad, Quad) -> Quad| {
                let add = |sum: Quad, a: f64, b: f64| sum.add_accurate(term(a.into(), b.into()));
                points.row(i).fold_pairs(points.row(k), Quad::from(0.0), add)
            };
            let Some(gamma) = gamma else { return total(|a, b| a * b) };
            (-gamma * total(|a, b| a.sub_accurate(b) * a.sub_accurate(b))).exp()
        };
        Some(PreciseGram((0..gram.len()).map(|i| (0..=i).map(|k| value(i, k)).collect()).collect()))
    }

    /// `K c`, rounded only at the end.
    pub fn product(&self, coefficients: &[f64]) -> Vec<f64> {
        let used = || coefficients.iter().enumerate().filter(|own| *own.1 != 0.0);
        (0..self.0.len()).map(|i| sum(used().map(|(k, &own)| self.0[i.max(k)][i.min(k)] * Quad::from(own))).0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;
    use svmfp_kernel::Points;

    /// The fourth difference of exp(−t²) at 0 is 12h⁴ − 20h⁶ + …, which f64 loses whole.
    #[test]
    fn a_product_keeps_what_is_left_when_twenty_digits_cancel() {
        let step = 2_f64.powi(-17);
        let points = Points::Dense { rows: 5, width: 1, values: (0..5).map(|k| 1e3 + step * f64::from(k)).collect() };
        let gram = Gram::new(Arc::new(points), Kernel::Rbf { gamma: 1.0 }).unwrap();
        let found = PreciseGram::new(&gram).unwrap().product(&[1.0, -4.0, 6.0, -4.0, 1.0])[2];
        assert!((found / (12.0 * step.powi(4)) - 1.0).abs() < 1e-8, "{found}");
    }
}
