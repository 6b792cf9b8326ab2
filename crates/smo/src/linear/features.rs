//! One term's features as the solver works on them: without unused columns, and near the origin.

use std::sync::Arc;

use nalgebra::DVector;
use svmfp_kernel::{Points, lanes};

use crate::BoxProblem;
use crate::circuits::representations;
use crate::classes::Classes;

/// A feature is centred if all its values are within this share of the first.
const CLUSTERED: f64 = 1.0 / 8.0;

/// The samples are copied only if they have to change.
pub struct Features {
    pub points: Arc<Points>,
    /// The original number of each feature, if any were left out.
    pub numbers: Option<Vec<u32>>,
    pub centre: Option<Centre>,
}

/// What was subtracted from every sample. That is possible when the term's coefficients are a combination of the
/// equalities: their sum over `B z` is then a constant, and the multipliers absorb the shift of the margins.
pub struct Centre {
    pub shift: Vec<f64>,
    /// That combination, as rows with weights.
    pub rows: Vec<(usize, f64)>,
    /// The squared norm of each sample after the shift.
    pub norms: Vec<f64>,
}

impl Features {
    pub fn new(problem: &BoxProblem, classes: &Classes, term: usize) -> Self {
        let points = problem.terms[term].gram.points();
        let (compacted, numbers) = points.compacted(0.25).unzip();
        let mut features =
            Features { points: compacted.map_or_else(|| points.clone(), Arc::new), numbers, centre: None };
        if let Some(shift) = clustered(&features.points)
            && let Some(rows) = combination(problem, classes, term)
        {
            Arc::make_mut(&mut features.points).subtract(&shift);
            let norms = svmfp_kernel::Kernel::Linear.diagonal(&features.points);
            features.centre = Some(Centre { shift, rows, norms });
        }
        features
    }

    /// The shift's inner product with `w`.
    pub fn offset(&self, w: &[f64]) -> f64 {
        self.centre.as_ref().map_or(0.0, |centre| lanes::dot(&centre.shift, w))
    }
}

/// The first sample in the features that stay close to it, and zero in the others. Subtracting it is exact.
fn clustered(points: &Points) -> Option<Vec<f64>> {
    let mut candidates: Vec<(usize, f64)> = points.row(0).entries().filter(|entry| entry.1 != 0.0).collect();
    for row in (1..points.rows()).map(|i| points.row(i)) {
        candidates.retain(|&(j, first)| (row.get(j) - first).abs() <= CLUSTERED * first.abs());
        candidates.first()?;
    }
    let mut shift = vec![0.0; points.width()];
    candidates.into_iter().for_each(|(j, first)| shift[j] = first);
    Some(shift)
}

/// The fewest equalities that combine to a term's coefficients.
fn combination(problem: &BoxProblem, classes: &Classes, term: usize) -> Option<Vec<(usize, f64)>> {
    let mut ratios = vec![None; classes.len()];
    for (v, coefficient) in problem.terms[term].coefficients.iter().enumerate() {
        let ratio = coefficient / classes.scale[v];
        let first = *ratios[classes.of[v] as usize].get_or_insert(ratio);
        ((ratio - first).abs() <= 8.0 * f64::EPSILON * first.abs()).then_some(())?;
    }
    let target = DVector::from_iterator(classes.len(), ratios.into_iter().flatten());
    representations(&class_rows(classes), &target).into_iter().min_by_key(Vec::len)
}

/// The equalities, with one entry for each class.
pub fn class_rows(classes: &Classes) -> Vec<DVector<f64>> {
    let row = |(r, unit): (usize, &f64)| DVector::from_fn(classes.len(), |class, _| classes.columns[class][r] * unit);
    classes.units.iter().enumerate().map(row).collect()
}
