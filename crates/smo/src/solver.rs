//! What the decomposition solver and the linear solver have in common.

use crate::{Accuracy, BoxProblem, Status};

/// Solves a [`BoxProblem`], and again from the last solution whenever it changes.
pub trait BoxSolver: Send + Sync {
    /// The problem as it now stands.
    fn problem(&self) -> &BoxProblem;

    /// Takes a problem with other weights, costs, curves, bounds or right sides, but the same shape, kernels and
    /// coefficients. The next solve starts from the current point, with all that is known about it.
    fn replace(&mut self, problem: BoxProblem);

    /// Starts the next solve from `z`, which need not be feasible. That costs least if most of `z` is one multiple
    /// of the current point.
    fn move_to(&mut self, z: &[f64]);

    /// Solves to the given accuracy, in at most `step_limit` further steps.
    fn solve(&mut self, accuracy: Accuracy, step_limit: u64) -> Status;

    /// The solution. A variable at a bound is exactly there, unless its curve's slope is infinite at that bound.
    fn point(&self) -> &[f64];

    /// `K B z` of one term for every sample, without the term's weight.
    fn margins(&self, term: usize) -> &[f64];

    /// `w = X' B z` of one term, without the term's weight, from a solver that keeps it. Where that sum cancels, as for
    /// a huge weight or for features that are huge or far from the origin, this is far more accurate than the sum. They
    /// differ by the sum's rounding, or by too little to show in the duality gap.
    fn direction(&self, _term: usize) -> Option<Vec<f64>> {
        None
    }

    /// A conservative estimate of the largest error in a gradient entry that comes from rounding in the margins. It
    /// may leave out variables that are held at a bound by more than their error, as that is no part of any violation
    /// or duality gap; theirs is at most three times the accuracy of the last solve.
    fn margin_error(&self) -> f64;

    /// The multipliers `y` with `gradient + E'y = 0` on free variables. They minimise the worst violation, and
    /// lie at the centre, or the finite end, of any interval that leaves.
    fn multipliers(&self) -> Vec<f64>;

    /// Twice the worst violation of an optimality condition; for the C-SVM, the gap of the most violating pair.
    fn violation(&self) -> f64;

    /// The steps of all solves so far.
    fn steps(&self) -> u64;
}
