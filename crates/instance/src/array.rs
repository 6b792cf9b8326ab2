//! Numbers along the samples, the coordinates, both or neither.

use std::sync::Arc;
use svmfp_kernel::lanes;

/// A table that repeats along any axis where it has one entry. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    rows: usize,
    width: usize,
    values: Arc<Vec<f64>>,
}

impl From<f64> for Array {
    fn from(value: f64) -> Array {
        Array { rows: 1, width: 1, values: Arc::new(vec![value]) }
    }
}

impl Array {
    /// One number for each sample.
    pub fn column(values: Vec<f64>) -> Array {
        Array { rows: values.len(), width: 1, values: Arc::new(values) }
    }

    /// One number for each coordinate.
    pub fn row(values: Vec<f64>) -> Array {
        Array { rows: 1, width: values.len(), values: Arc::new(values) }
    }

    /// A table from its entries.
    pub fn from_fn(rows: usize, width: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Array {
        let values = match width {
            1 => (0..rows).map(|i| entry(i, 0)).collect(),
            _ => (0..rows * width).map(|at| entry(at / width, at % width)).collect(),
        };
        Array { rows, width, values: Arc::new(values) }
    }

    /// The numbers of rows and columns that several arrays cover together.
    pub fn extent<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> (usize, usize) {
        let wider = |a: usize, b: usize| if a == 1 { b } else { a };
        arrays.into_iter().fold((1, 1), |(rows, width), array| (wider(rows, array.rows), wider(width, array.width)))
    }

    /// The entry for a sample and a coordinate.
    #[inline]
    pub fn at(&self, i: usize, j: usize) -> f64 {
        self.values[if self.rows == 1 { 0 } else { i * self.width } + if self.width == 1 { 0 } else { j }]
    }

    /// The first entry, which is the only one of a scalar.
    pub fn scalar(&self) -> f64 {
        self.values.first().copied().unwrap_or_default()
    }

    /// The stored entries, row after row.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// One entry for each of `rows` samples.
    pub fn to_column(&self, rows: usize) -> Vec<f64> {
        match (self.rows, self.width) {
            (1, _) => vec![self.scalar(); rows],
            (_, 1) => self.values[..rows].to_vec(),
            _ => (0..rows).map(|i| self.at(i, 0)).collect(),
        }
    }

    /// The standard deviation of the entries.
    pub fn spread(&self) -> f64 {
        let centre = self.mean_of(|value| value);
        self.mean_of(|value| (value - centre).powi(2)).sqrt()
    }

    /// The mean absolute entry.
    pub fn typical(&self) -> f64 {
        self.mean_of(f64::abs)
    }

    fn mean_of(&self, term: impl Fn(f64) -> f64) -> f64 {
        lanes::sum_of(&self.values, term) / self.values.len().max(1) as f64
    }

    /// The largest absolute entry.
    pub fn largest(&self) -> f64 {
        lanes::largest(&self.values)
    }

    /// A function of each entry.
    pub fn map(&self, function: impl Fn(f64) -> f64) -> Array {
        Array { values: Arc::new(self.values.iter().map(|&value| function(value)).collect()), ..*self }
    }

    /// A function of the matching entries of two arrays.
    pub fn zip(&self, other: &Array, function: impl Fn(f64, f64) -> f64) -> Array {
        match (&self.values[..], &other.values[..]) {
            (_, &[only]) => self.map(|value| function(value, only)),
            (&[only], _) => other.map(|value| function(only, value)),
            (first, second) if (self.rows, self.width) == (other.rows, other.width) => {
                Array { values: Arc::new(first.iter().zip(second).map(|(&a, &b)| function(a, b)).collect()), ..*self }
            }
            _ => {
                let (rows, width) = Array::extent([self, other]);
                Array::from_fn(rows, width, |i, j| function(self.at(i, j), other.at(i, j)))
            }
        }
    }

    /// The product. Zero wins over anything, so that a masked row counts for nothing whatever its value.
    pub fn times(&self, other: &Array) -> Array {
        match (&self.values[..], &other.values[..]) {
            (_, [1.0]) => self.clone(),
            ([1.0], _) => other.clone(),
            _ => self.zip(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        }
    }

    /// The sum.
    pub fn plus(&self, other: &Array) -> Array {
        if self.values[..] == [0.0] { other.clone() } else { self.zip(other, |a, b| a + b) }
    }

    /// The sum over `rows` samples, for each coordinate.
    pub(crate) fn add_samples(&self, rows: usize) -> Array {
        match (self.rows, self.width) {
            (1, _) => self.map(|value| value * rows as f64),
            (_, 1) => lanes::sum_of(&self.values, |value| value).into(),
            _ => Array::from_fn(1, self.width, |_, j| (0..rows).map(|i| self.at(i, j)).sum()),
        }
    }

    /// Folds the entries of `width` coordinates into one, for each sample.
    pub(crate) fn fold_coordinates(&self, width: usize, step: impl Fn(f64, f64) -> f64) -> Array {
        Array::from_fn(self.rows, 1, |i, _| (0..width).fold(0.0, |all, j| step(all, self.at(i, j))))
    }
}
