//! Prepared data, as a model sees it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Labels;

/// What an input holds for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A vector.
    Features,
    /// A class.
    Labels,
    /// A real number.
    Values,
}

/// A `data` line of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its name in the model.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// Compressed sparse rows with sorted column indices.
pub type SparseRows = sprs::CsMatI<f64, u32, usize>;

/// One feature vector for each sample.
#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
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

/// The data of one input.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// A vector for each row.
    Features(Matrix),
    /// A class for each row.
    Labels(Labels),
    /// A number for each row.
    Values(Vec<f64>),
}

/// The prepared data of a model's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The number of rows.
    pub rows: usize,
    /// The data, by input name.
    pub columns: BTreeMap<String, Column>,
    /// For training, sample weights times class weights, all positive. Otherwise the sample weights alone.
    pub weights: Option<Vec<f64>>,
    /// Each row's position in the source.
    pub origin: Vec<usize>,
}

impl Matrix {
    /// The number of samples.
    pub fn rows(&self) -> usize {
        match self {
            Self::Dense { rows, .. } => *rows,
            Self::Sparse(matrix) => matrix.rows(),
        }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { width, .. } => *width,
            Self::Sparse(matrix) => matrix.cols(),
        }
    }

    /// All stored values.
    pub(crate) fn stored(&self) -> &[f64] {
        match self {
            Self::Dense { values, .. } => values,
            Self::Sparse(matrix) => matrix.data(),
        }
    }

    /// The stored entries of a row, as column and value.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (indices, values) = match self {
            Self::Dense { width, values, .. } => (None, &values[row * width..][..*width]),
            Self::Sparse(matrix) => {
                let range = matrix.indptr().outer_inds_sz(row);
                (Some(&matrix.indices()[range.clone()]), &matrix.data()[range])
            }
        };
        values.iter().enumerate().map(move |(at, &value)| (indices.map_or(at, |indices| indices[at] as usize), value))
    }

    /// A copy of the given rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Dense { width, values, .. } => {
                let mut selected = Vec::with_capacity(rows.len() * width);
                rows.iter().for_each(|row| selected.extend_from_slice(&values[row * width..][..*width]));
                Self::Dense { rows: rows.len(), width: *width, values: selected }
            }
            Self::Sparse(matrix) => Self::sparse(matrix.cols(), rows.iter().map(|&row| self.row(row))),
        }
    }

    /// A sparse matrix of the non-zero entries, which come in column order.
    pub(crate) fn sparse(width: usize, rows: impl Iterator<Item = impl Iterator<Item = (usize, f64)>>) -> Self {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in rows {
            for (column, value) in row.filter(|entry| entry.1 != 0.0) {
                indices.push(column as u32);
                values.push(value);
            }
            starts.push(values.len());
        }
        Self::Sparse(SparseRows::new((starts.len() - 1, width), starts, indices, values))
    }

    /// The same entries with every zero stored, in at least the present width.
    pub(crate) fn into_dense(self, width: usize) -> Self {
        if matches!(self, Self::Dense { width: present, .. } if present == width) {
            return self;
        }
        let mut values = vec![0.0; self.rows() * width];
        for row in 0..self.rows() {
            self.row(row).for_each(|(column, value)| values[row * width + column] = value);
        }
        Self::Dense { rows: self.rows(), width, values }
    }
}

impl Column {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Features(matrix) => matrix.rows(),
            Self::Labels(labels) => labels.codes.len(),
            Self::Values(values) => values.len(),
        }
    }

    /// What the column holds.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Features(_) => Kind::Features,
            Self::Labels(_) => Kind::Labels,
            Self::Values(_) => Kind::Values,
        }
    }

    /// A copy of the given rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Features(matrix) => Self::Features(matrix.select(rows)),
            Self::Labels(labels) => Self::Labels(labels.select(rows)),
            Self::Values(values) => Self::Values(gather(values, rows)),
        }
    }
}

/// The items at the given positions.
pub(crate) fn gather<T: Copy>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position]).collect()
}
