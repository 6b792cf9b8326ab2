//! The samples that a kernel compares, and the numbering of their features.

pub use svmfp_points::{Points, Row, SparseRows};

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
