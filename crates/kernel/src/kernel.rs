//! The kernel functions, defined as in scikit-learn.

use serde::{Deserialize, Serialize};

use crate::lanes::sum_of;
use crate::link::Link;
use crate::tile::Metric;
use crate::{Points, Row};

/// An inner product in a feature space. Fitted files store a variant by its position, so a new one goes last.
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

/// `link(gamma · Σ metric(x[k], y[k]) + constant)`, which is all that the rest of the crate knows about a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formula {
    pub metric: Metric,
    pub gamma: f64,
    pub constant: f64,
    pub link: Link,
}

impl Formula {
    /// The value at a sum of the metric.
    pub fn at(&self, sum: f64) -> f64 {
        self.link.of(self.gamma * sum + self.constant)
    }
}

impl Kernel {
    /// The kernel of this name, with the values that `setting` gives for `gamma`, `degree` and `coef0`.
    pub fn new(name: &str, setting: impl Fn(&str) -> f64) -> Option<Kernel> {
        Some(match name {
            "linear" => Kernel::Linear,
            "rbf" => Kernel::Rbf { gamma: setting("gamma") },
            "poly" => {
                Kernel::Poly { gamma: setting("gamma"), degree: setting("degree") as u32, coef0: setting("coef0") }
            }
            "laplacian" => Kernel::Laplacian { gamma: setting("gamma") },
            "precomputed" => Kernel::Precomputed,
            _ => return None,
        })
    }

    /// Its name and settings, as [`Kernel::new`] takes them.
    pub fn describe(&self) -> (&'static str, Vec<(&'static str, f64)>) {
        match *self {
            Kernel::Linear => ("linear", vec![]),
            Kernel::Rbf { gamma } => ("rbf", vec![("gamma", gamma)]),
            Kernel::Poly { gamma, degree, coef0 } => {
                ("poly", vec![("gamma", gamma), ("degree", degree.into()), ("coef0", coef0)])
            }
            Kernel::Laplacian { gamma } => ("laplacian", vec![("gamma", gamma)]),
            Kernel::Precomputed => ("precomputed", vec![]),
        }
    }

    /// Precomputed values are looked up, and pass through the linear kernel's formula unchanged.
    pub(crate) fn formula(&self) -> Formula {
        let (metric, gamma, constant, link) = match *self {
            Kernel::Linear | Kernel::Precomputed => (Metric::Product, 1.0, 0.0, Link::Power(1)),
            Kernel::Rbf { gamma } => (Metric::Square, gamma, 0.0, Link::Decay),
            Kernel::Poly { gamma, degree, coef0 } => (Metric::Product, gamma, coef0, Link::Power(degree)),
            Kernel::Laplacian { gamma } => (Metric::Absolute, gamma, 0.0, Link::Decay),
        };
        Formula { metric, gamma, constant, link }
    }

    /// Its `gamma`, if it has one.
    pub fn gamma(&self) -> Option<f64> {
        self.describe().1.into_iter().find(|own| own.0 == "gamma").map(|own| own.1)
    }

    /// Whether it is a falling function of a distance, and so positive definite on distinct samples.
    pub fn is_radial(&self) -> bool {
        self.formula().metric != Metric::Product
    }

    /// Each sample's kernel value with itself. Precomputed samples must be the training samples.
    pub fn diagonal(&self, points: &Points) -> Vec<f64> {
        let formula = self.formula();
        match self {
            Kernel::Precomputed => (0..points.rows()).map(|i| points.row(i).get(i)).collect(),
            _ if self.is_radial() => vec![formula.at(0.0); points.rows()],
            _ => points.map_rows(|row| formula.at(sum_of(row.values(), |x| x * x))),
        }
    }

    /// The kernel value of `row` with sample `j` of `points`, straight from the definition.
    pub fn value(&self, row: Row, points: &Points, j: usize) -> f64 {
        let formula = self.formula();
        match formula.metric {
            _ if *self == Kernel::Precomputed => row.get(j),
            Metric::Square => formula.at(row.merge(points.row(j), |a, b| (a - b) * (a - b))),
            Metric::Absolute => formula.at(row.merge(points.row(j), |a, b| (a - b).abs())),
            _ => formula.at(row.merge(points.row(j), |a, b| a * b)),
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
