//! The kernel functions, defined as in scikit-learn.

use serde::{Deserialize, Serialize};

use crate::lanes::sum_of;
use crate::{Points, Row};

/// An inner product in a feature space.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    /// `x·y`
    Linear,
    /// `exp(-gamma |x - y|²)`
    Rbf {
        /// The inverse squared width.
        gamma: f64,
    },
    /// `(gamma x·y + coef0)^degree`
    Poly {
        /// The scale of the inner product.
        gamma: f64,
        /// The power.
        degree: u32,
        /// The constant, which may not be negative.
        coef0: f64,
    },
    /// `exp(-gamma |x - y|₁)`
    Laplacian {
        /// The inverse width.
        gamma: f64,
    },
    /// Each sample's features are its kernel values with the training samples.
    Precomputed,
}

impl Kernel {
    /// Each sample's kernel value with itself. Precomputed samples must be the training samples.
    pub fn diagonal(&self, points: &Points) -> Vec<f64> {
        match self {
            Kernel::Rbf { .. } | Kernel::Laplacian { .. } => vec![1.0; points.rows()],
            Kernel::Precomputed => (0..points.rows()).map(|i| points.row(i).get(i)).collect(),
            _ => points.map_rows(|row| self.of_product(sum_of(row.values(), |x| x * x))),
        }
    }

    /// The kernel value of `row` with sample `j` of `points`, straight from the definition.
    pub fn value(&self, row: Row, points: &Points, j: usize) -> f64 {
        match *self {
            Kernel::Rbf { gamma } => (-gamma * row.merge(points.row(j), |a, b| (a - b) * (a - b))).exp(),
            Kernel::Laplacian { gamma } => (-gamma * row.merge(points.row(j), |a, b| (a - b).abs())).exp(),
            Kernel::Precomputed => row.get(j),
            _ => self.of_product(row.merge(points.row(j), |a, b| a * b)),
        }
    }

    /// The value of a linear or polynomial kernel at an inner product.
    pub(crate) fn of_product(&self, product: f64) -> f64 {
        match *self {
            Kernel::Poly { gamma, degree, coef0 } => (gamma * product + coef0).powf(degree.into()),
            _ => product,
        }
    }
}

/// scikit-learn's `gamma="scale"`: one over the number of features times the variance of all values, or 1 if
/// they are all equal. A row of weight `k` counts `k` times.
pub fn scale_gamma(points: &Points, weights: Option<&[f64]>) -> f64 {
    let total = |rows: Vec<f64>| rows.iter().enumerate().map(|(i, x)| x * weights.map_or(1.0, |w| w[i])).sum::<f64>();
    let width = points.width() as f64;
    let rows = total(vec![1.0; points.rows()]);
    let mean = total(points.map_rows(|row| sum_of(row.values(), |x| x))) / (rows * width);
    let spread = total(points.map_rows(|row| {
        let absent = width - row.values().len() as f64;
        sum_of(row.values(), |x| (x - mean).powi(2)) + absent * mean * mean
    })) / rows;
    let rounding = width * (4.0 * f64::EPSILON * mean).powi(2);
    if spread > rounding && spread.is_normal() { 1.0 / spread } else { 1.0 }
}
