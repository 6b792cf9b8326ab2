//! The samples that a kernel compares.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Compressed sparse rows with sorted column indices.
pub type SparseRows = sprs::CsMatI<f64, u32, usize>;

/// One feature vector for each sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Points {
    /// Row after row.
    Dense {
        /// The number of samples.
        rows: usize,
        /// The number of features.
        width: usize,
        /// `rows * width` values.
        values: Vec<f64>,
    },
    /// Absent entries are zero.
    Sparse(SparseRows),
}

/// One sample's features.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// Every feature.
    Dense(&'a [f64]),
    /// Sorted feature indices and their values.
    Sparse(&'a [u32], &'a [f64]),
}

impl<'a> Row<'a> {
    /// The stored values.
    pub fn values(self) -> &'a [f64] {
        match self {
            Row::Dense(values) | Row::Sparse(_, values) => values,
        }
    }

    /// The stored values with their feature indices, in order.
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.values().iter().enumerate().map(move |(k, &value)| match self {
            Row::Dense(_) => (k, value),
            Row::Sparse(indices, _) => (indices[k] as usize, value),
        })
    }

    /// One feature, which is zero if absent.
    pub fn get(self, feature: usize) -> f64 {
        match self {
            Row::Dense(values) => values.get(feature).copied().unwrap_or(0.0),
            Row::Sparse(indices, values) => {
                indices.binary_search_by(|&j| (j as usize).cmp(&feature)).map_or(0.0, |k| values[k])
            }
        }
    }

    /// The inner product with `w`, whose missing entries are zero.
    pub fn dot(self, w: &[f64]) -> f64 {
        self.entries().map_while(|(j, value)| Some(value * w.get(j)?)).sum()
    }

    /// Sums `term` over the features that either row stores.
    pub(crate) fn merge(self, other: Row, term: impl Fn(f64, f64) -> f64) -> f64 {
        let mut others = other.entries().peekable();
        let mut sum = 0.0;
        for (j, a) in self.entries() {
            while let Some((_, b)) = others.next_if(|entry| entry.0 < j) {
                sum += term(0.0, b);
            }
            sum += term(a, others.next_if(|entry| entry.0 == j).map_or(0.0, |entry| entry.1));
        }
        sum + others.map(|(_, b)| term(0.0, b)).sum::<f64>()
    }
}

impl Points {
    /// The number of samples.
    pub fn rows(&self) -> usize {
        match self {
            Points::Dense { rows, .. } => *rows,
            Points::Sparse(matrix) => matrix.rows(),
        }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        match self {
            Points::Dense { width, .. } => *width,
            Points::Sparse(matrix) => matrix.cols(),
        }
    }

    /// Every stored value, row after row.
    pub fn values(&self) -> &[f64] {
        match self {
            Points::Dense { values, .. } => values,
            Points::Sparse(matrix) => matrix.data(),
        }
    }

    /// The features of sample `i`.
    #[inline]
    pub fn row(&self, i: usize) -> Row<'_> {
        match self {
            Points::Dense { width, values, .. } => Row::Dense(&values[i * width..][..*width]),
            Points::Sparse(matrix) => {
                let range = matrix.indptr().outer_inds_sz(i);
                Row::Sparse(&matrix.indices()[range.clone()], &matrix.data()[range])
            }
        }
    }

    /// The given samples, in the given order.
    pub fn select(&self, rows: &[usize]) -> Points {
        let (mut starts, mut indices) = (vec![0], Vec::new());
        let mut values = Vec::with_capacity(rows.iter().map(|&i| self.row(i).values().len()).sum());
        for row in rows.iter().map(|&i| self.row(i)) {
            values.extend_from_slice(row.values());
            if let Row::Sparse(features, _) = row {
                indices.extend_from_slice(features);
                starts.push(indices.len());
            }
        }
        match self {
            Points::Dense { width, .. } => Points::Dense { rows: rows.len(), width: *width, values },
            Points::Sparse(_) => Points::Sparse(SparseRows::new((rows.len(), self.width()), starts, indices, values)),
        }
    }

    /// The features that some sample stores, if there are more than `spread` features for each stored value.
    pub fn features_in_use(&self, spread: f64) -> Option<Vec<u32>> {
        let Points::Sparse(matrix) = self else { return None };
        (matrix.cols() as f64 > spread * matrix.nnz() as f64).then(|| {
            let mut used = matrix.indices().to_vec();
            used.sort_unstable();
            used.dedup();
            used
        })
    }

    /// The samples in their [features in use](Self::features_in_use) alone, with the original numbers of those.
    pub fn compacted(&self, spread: f64) -> Option<(Points, Vec<u32>)> {
        let (Points::Sparse(matrix), used) = (self, self.features_in_use(spread)?) else { return None };
        let indices = matrix.indices().iter().map(|old| used.partition_point(|other| other < old) as u32).collect();
        let (shape, starts) = ((matrix.rows(), used.len()), matrix.proper_indptr().into_owned());
        Some((Points::Sparse(SparseRows::new(shape, starts, indices, matrix.data().to_vec())), used))
    }

    /// The weighted sum of the samples, `X'c`, with one entry for each of the `width` features.
    pub fn combine(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut w = vec![0.0; self.width()];
        for (i, &c) in coefficients.iter().enumerate().filter(|(_, c)| **c != 0.0) {
            self.row(i).entries().for_each(|(j, value)| w[j] += c * value);
        }
        w
    }

    /// Every sample's inner product with `w`, `Xw`. Missing entries of `w` are zero.
    pub fn project(&self, w: &[f64]) -> Vec<f64> {
        self.map_rows(|row| row.dot(w))
    }

    /// One value for each sample, computed on several threads if the data is large.
    pub fn map_rows(&self, value: impl Fn(Row) -> f64 + Sync) -> Vec<f64> {
        let grain = crate::threads::grain(self.rows(), self.values().len() as f64);
        (0..self.rows()).into_par_iter().with_min_len(grain).map(|i| value(self.row(i))).collect()
    }
}

/// The features that some sample stores, numbered consecutively, so that huge indices cost nothing.
#[derive(Debug)]
pub(crate) enum Numbering {
    /// All features below this width keep their numbers.
    Same(usize),
    /// The features in use, sorted.
    Listed(Vec<u32>),
}

impl Numbering {
    pub fn new(points: &Points) -> Self {
        points.features_in_use(0.25).map_or(Numbering::Same(points.width()), Numbering::Listed)
    }

    pub fn len(&self) -> usize {
        match self {
            Numbering::Same(width) => *width,
            Numbering::Listed(used) => used.len(),
        }
    }

    #[inline]
    pub fn get(&self, feature: usize) -> Option<usize> {
        match self {
            Numbering::Same(width) => (feature < *width).then_some(feature),
            Numbering::Listed(used) => used.binary_search_by(|&j| (j as usize).cmp(&feature)).ok(),
        }
    }

    /// The sum of the given samples times their coefficients, in this numbering.
    pub fn combine(&self, points: &Points, terms: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut w = vec![0.0; self.len()];
        for (i, c) in terms {
            points.row(i).entries().filter_map(|(j, x)| Some((self.get(j)?, x))).for_each(|(k, x)| w[k] += c * x);
        }
        w
    }

    /// Writes `value` of each feature's number and content to `out`, and lists the features that have no number.
    #[inline]
    pub fn scatter<T>(&self, row: Row, out: &mut [T], value: impl Fn(usize, f64) -> T, unseen: &mut Vec<f64>) {
        match (row, self) {
            (Row::Dense(values), Numbering::Same(width)) if values.len() == *width => {
                out.iter_mut().zip(values).enumerate().for_each(|(k, (out, &x))| *out = value(k, x));
            }
            _ => {
                out.iter_mut().enumerate().for_each(|(k, out)| *out = value(k, 0.0));
                row.entries().for_each(|(j, x)| match self.get(j) {
                    Some(k) => out[k] = value(k, x),
                    None => unseen.push(x),
                });
            }
        }
    }

    /// The inner product of a row with a vector in this numbering.
    pub fn dot(&self, row: Row, w: &[f64]) -> f64 {
        row.entries().filter_map(|(j, x)| Some(x * w[self.get(j)?])).sum()
    }
}
