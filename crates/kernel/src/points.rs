//! The samples that a kernel compares.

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
