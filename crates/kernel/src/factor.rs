//! The rank-revealing Cholesky factor of a kernel matrix, built from only the columns it needs.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Accum, Mat, Par};

use crate::Gram;
use crate::panels::Panels;

/// The candidate pivots whose columns are computed together.
const BATCH: usize = 48;
/// A candidate becomes a pivot only while its residual is at least this share of the largest.
const THRESHOLD: f64 = 0.1;

/// `K = L L'` up to rounding.
#[derive(Clone, Debug)]
pub struct Factor {
    /// A row for each sample and a column for each pivot. The row of pivot `k` is zero after column `k`.
    pub l: Mat<f64>,
    /// The samples that span the feature space, in the order chosen.
    pub pivots: Vec<usize>,
}

/// The sample with the largest residual, and others above `least`. The next largest would be its neighbours, which it
/// explains too, so the others are spread evenly.
fn candidates(residual: &[f64], least: f64) -> Vec<usize> {
    let mut eligible: Vec<usize> = (0..residual.len()).filter(|&i| residual[i] > least).collect();
    eligible.sort_by(|&i, &j| residual[j].total_cmp(&residual[i]));
    eligible.iter().copied().step_by(eligible.len().div_ceil(BATCH).max(1)).collect()
}

impl Factor {
    /// The factor for some samples that leaves at most the share `enough` of each diagonal entry, or only rounding. It
    /// is given up once it has more than `most` columns, or `go_on` says so.
    pub(crate) fn new(
        gram: &Gram,
        samples: &[usize],
        (enough, most): (f64, usize),
        go_on: &dyn Fn() -> bool,
    ) -> Option<Factor> {
        let (n, diagonal): (_, Vec<f64>) = (samples.len(), samples.iter().map(|&i| gram.diagonal()[i]).collect());
        let panels = Panels::all(gram.encoding.encode(gram.points(), samples));
        let mut factor = Factor { l: Mat::zeros(n, 0), pivots: Vec::new() };
        // The share of each diagonal entry that the factor does not explain yet.
        let mut residual: Vec<f64> = diagonal.iter().map(|&value| f64::from(value > 0.0)).collect();
        while factor.pivots.len() <= most && go_on() {
            let rank = factor.pivots.len();
            let floor = enough.max(8.0 * (rank + 16) as f64 * f64::EPSILON);
            let least = |residual: &[f64]| floor.max(THRESHOLD * residual.iter().copied().fold(0.0, f64::max));
            let candidates = candidates(&residual, least(&residual));
            if candidates.is_empty() {
                return Some(factor);
            }
            let mut columns = gram.columns_of(&panels, n, &candidates.iter().map(|&i| samples[i]).collect::<Vec<_>>());
            let known = Mat::from_fn(rank, candidates.len(), |k, c| factor.l[(candidates[c], k)]);
            matmul(&mut columns, Accum::Add, &factor.l, &known, -1.0, Par::Seq);
            factor.l.reserve(n, (rank + BATCH).next_power_of_two().min(n));
            loop {
                let best =
                    (0..candidates.len()).max_by(|&a, &b| residual[candidates[a]].total_cmp(&residual[candidates[b]]));
                let Some(c) = best.filter(|&c| residual[candidates[c]] > least(&residual)) else { break };
                factor.push(candidates[c], columns.col_as_slice_mut(c), rank, &diagonal, &mut residual);
            }
        }
        None
    }

    /// Adds a pivot, given its column of `K` less the part that the first `known` columns of `L` explain.
    fn push(&mut self, pivot: usize, column: &mut [f64], known: usize, diagonal: &[f64], residual: &mut [f64]) {
        let rank = self.pivots.len();
        for k in known..rank {
            let weight = self.l[(pivot, k)];
            column.iter_mut().zip(self.l.col_as_slice(k)).for_each(|(value, l)| *value -= weight * l);
        }
        let root = (residual[pivot] * diagonal[pivot]).sqrt();
        column.iter_mut().for_each(|value| *value /= root);
        self.pivots.iter().for_each(|&i| column[i] = 0.0);
        column[pivot] = root;
        for i in (0..column.len()).filter(|&i| diagonal[i] > 0.0) {
            residual[i] -= column[i] * column[i] / diagonal[i];
        }
        residual[pivot] = 0.0;
        self.pivots.push(pivot);
        self.l.resize_with(column.len(), rank + 1, |i, _| column[i]);
    }

    /// Coefficients `c` over the samples with `L'c = v`. Only pivots get one that is not zero.
    pub fn expand(&self, v: &[f64]) -> Vec<f64> {
        let rank = self.pivots.len();
        let triangle = Mat::from_fn(rank, rank, |k, p| self.l[(self.pivots[p], k)]);
        let mut solution = Mat::from_fn(rank, 1, |k, _| v[k]);
        solve_upper_triangular_in_place(triangle.as_ref(), solution.as_mut(), Par::Seq);
        let mut coefficients = vec![0.0; self.l.nrows()];
        self.pivots.iter().zip(solution.col_as_slice(0)).for_each(|(&i, &value)| coefficients[i] = value);
        coefficients
    }
}
