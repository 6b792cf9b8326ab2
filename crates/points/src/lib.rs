//! Samples as dense or sparse rows of features: what the readers give, the kernels compare and a fitted file stores.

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
    #[inline]
    pub fn values(self) -> &'a [f64] {
        match self {
            Row::Dense(values) | Row::Sparse(_, values) => values,
        }
    }

    /// The stored values with their feature indices, in order.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.values().iter().enumerate().map(move |(k, &value)| match self {
            Row::Dense(_) => (k, value),
            Row::Sparse(indices, _) => (indices[k] as usize, value),
        })
    }

    /// One feature, which is zero if absent.
    #[inline]
    pub fn get(self, feature: usize) -> f64 {
        match self {
            Row::Dense(values) => values.get(feature).copied().unwrap_or(0.0),
            Row::Sparse(indices, values) => {
                indices.binary_search_by(|&j| (j as usize).cmp(&feature)).map_or(0.0, |k| values[k])
            }
        }
    }

    /// The inner product with `w`, whose missing entries are zero.
    #[inline]
    pub fn dot(self, w: &[f64]) -> f64 {
        self.entries().map_while(|(j, value)| Some(value * w.get(j)?)).sum()
    }

    /// Sums `term` over the features that either row stores.
    #[inline]
    pub fn merge(self, other: Row, term: impl Fn(f64, f64) -> f64) -> f64 {
        self.fold_pairs(other, 0.0, |sum, a, b| sum + term(a, b))
    }

    /// Folds over the two values of each feature that either row stores, in order.
    #[inline]
    pub fn fold_pairs<T>(self, other: Row, mut total: T, add: impl Fn(T, f64, f64) -> T) -> T {
        let mut others = other.entries().peekable();
        for (j, a) in self.entries() {
            while let Some((_, b)) = others.next_if(|entry| entry.0 < j) {
                total = add(total, 0.0, b);
            }
            total = add(total, a, others.next_if(|entry| entry.0 == j).map_or(0.0, |entry| entry.1));
        }
        others.fold(total, |total, (_, b)| add(total, 0.0, b))
    }
}

impl Points {
    /// Sparse samples of the entries that are not zero, which come in the order of their features.
    pub fn sparse(width: usize, rows: impl Iterator<Item = impl Iterator<Item = (usize, f64)>>) -> Points {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in rows {
            for (feature, value) in row.filter(|entry| entry.1 != 0.0) {
                indices.push(feature as u32);
                values.push(value);
            }
            starts.push(values.len());
        }
        Points::Sparse(SparseRows::new((starts.len() - 1, width), starts, indices, values))
    }

    /// The same samples with every zero stored, in at least the present width.
    pub fn into_dense(self, width: usize) -> Points {
        if matches!(self, Points::Dense { width: present, .. } if present == width) {
            return self;
        }
        let mut values = vec![0.0; self.rows() * width];
        for i in 0..self.rows() {
            self.row(i).entries().for_each(|(j, value)| values[i * width + j] = value);
        }
        Points::Dense { rows: self.rows(), width, values }
    }

    /// The number of samples.
    #[inline]
    pub fn rows(&self) -> usize {
        match self {
            Points::Dense { rows, .. } => *rows,
            Points::Sparse(matrix) => matrix.rows(),
        }
    }

    /// The number of features.
    #[inline]
    pub fn width(&self) -> usize {
        match self {
            Points::Dense { width, .. } => *width,
            Points::Sparse(matrix) => matrix.cols(),
        }
    }

    /// Every stored value, row after row.
    #[inline]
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

    /// Subtracts a vector from every sample. Sparse samples must all store the features in which it is not zero.
    pub fn subtract(&mut self, shift: &[f64]) {
        match self {
            Points::Dense { values, .. } => values.iter_mut().zip(shift.iter().cycle()).for_each(|(x, by)| *x -= by),
            Points::Sparse(matrix) => {
                matrix.outer_iterator_mut().for_each(|mut row| row.iter_mut().for_each(|(j, x)| *x -= shift[j]));
            }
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
        /// The fewest values that are worth waking a thread for.
        const TASK: usize = 100_000;
        let grain = TASK.saturating_mul(self.rows()) / self.values().len().max(1);
        (0..self.rows()).into_par_iter().with_min_len(grain).map(|i| value(self.row(i))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_and_sparse_samples_agree() {
        let mut dense = Points::Dense { rows: 3, width: 3, values: vec![9.0, 0.0, 1.0, 8.0, 2.0, 0.0, 7.0, 0.0, 0.0] };
        let mut sparse = Points::sparse(3, (0..3).map(|i| dense.row(i).entries()));
        assert_eq!(sparse.values(), [9.0, 1.0, 8.0, 2.0, 7.0]);
        for points in [&mut dense, &mut sparse] {
            points.subtract(&[9.0, 0.0, 0.0]);
            assert_eq!(points.project(&[1.0, 10.0]), [0.0, 19.0, -2.0]);
            assert_eq!(points.select(&[2, 0]).into_dense(4).values(), [-2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
        }
    }
}
