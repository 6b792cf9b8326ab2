//! Prepared data, as a model sees it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Labels, Points};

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

/// The data of one input.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// A vector for each row.
    Features(Points),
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
