//! A leap for problems whose kernel matrices have low numerical rank, as wide kernels on few features do.
//!
//! Small steps crawl on those. But with `K = L L'` the problem is a linear one in the rows of `L`, which Newton's method
//! solves whatever its conditioning. That solution is only a new point: the decomposition measures it with the exact
//! kernel, and goes on from there.

use std::sync::Arc;

use svmfp_kernel::{Gram, lanes};

use super::Solver;
use crate::{Accuracy, BoxSolver, LinearSolver, Options, Status};

/// Small steps get this many times the cycles of a leap first.
const RESTRAINT: f64 = 2.0;
/// A factor that was not found is looked for again after this many times the cycles.
const BACKOFF: f64 = 3.0;
/// The least rank worth looking for, and the rows for each column of a factor.
const LEAST_RANK: usize = 16;
const ROWS_PER_RANK: usize = 6;
/// A factor is made this many times more exact than is needed, since the solution may still grow.
const RESERVE: f64 = 100.0;
const NEWTON_STEPS: u64 = 400;

/// What is known about the low-rank problem.
#[derive(Default)]
pub struct Surrogate {
    factors: Option<Factors>,
    /// The cycles after which to look for factors again.
    next_search: f64,
    /// The cycles at the start of this solve, until it has made its leap.
    pub waiting_since: Option<f64>,
}

struct Factors {
    /// For each kernel matrix, the linear one of its factor's rows.
    grams: Vec<Arc<Gram>>,
    /// The share of each diagonal entry that they may leave unexplained.
    residual: f64,
    solver: Option<LinearSolver>,
}

/// The cycles for each variable of a leap with so many columns, without the product that follows it.
fn cost(rank: usize) -> f64 {
    rank as f64 * (100.0 + rank as f64 / 2.0)
}

impl Solver {
    /// Moves to the low-rank problem's solution if that is due, possible and better, and says whether it did.
    pub(super) fn leap(&mut self, accuracy: Accuracy, tolerance: f64) -> bool {
        let (cycles, variables) = (self.account.cycles, self.model.len() as f64);
        let is_affordable = |rank, since: f64| RESTRAINT * variables * cost(rank) <= cycles - since;
        if !is_affordable(LEAST_RANK, 0.0) {
            return false;
        }
        let needed = self.needed_residual(tolerance);
        let is_exact = |factors: &Factors| factors.residual <= needed;
        if !self.surrogate.factors.as_ref().is_some_and(is_exact) && cycles >= self.surrogate.next_search {
            let most = (LEAST_RANK..).take_while(|&rank| is_affordable(rank, 0.0)).last().unwrap_or(0);
            self.surrogate = Surrogate {
                factors: self.factors(needed / RESERVE, most),
                next_search: BACKOFF * cycles,
                waiting_since: Some(f64::NEG_INFINITY),
            };
        }
        let Surrogate { factors: Some(factors), waiting_since: Some(since), .. } = &self.surrogate else {
            return false;
        };
        let rank = factors.grams.iter().map(|gram| gram.points().width()).sum();
        if !is_exact(factors) || !is_affordable(rank, *since) {
            return false;
        }
        self.surrogate.waiting_since = None;
        self.solve_surrogate(accuracy).is_some_and(|point| self.restart_at(point))
    }

    /// The share of the kernel matrices that may be left out without a gradient entry moving by the tolerance.
    fn needed_residual(&self, tolerance: f64) -> f64 {
        let reach = |(t, term): (usize, &super::model::ScaledTerm)| {
            let (expansion, diagonal) = (self.model.expansion(t), self.model.grams[term.gram].diagonal());
            let size = lanes::largest(&term.coefficients) * lanes::largest(diagonal);
            self.model.weight(t) * size * lanes::dot(&expansion, &expansion).sqrt()
        };
        let reach: f64 = self.model.terms.iter().enumerate().map(reach).sum();
        (tolerance / reach).clamp(RESERVE * f64::EPSILON, 1e-4)
    }

    /// Factors of all kernel matrices, with at most `most` columns together, that fit in the memory.
    fn factors(&self, residual: f64, most: usize) -> Option<Factors> {
        let mut bytes = self.account.newton_memory();
        let mut columns = most;
        let factor = |gram: &Arc<Gram>| {
            let linear = gram
                .low_rank(residual, columns.min(gram.len() / ROWS_PER_RANK), bytes, &|| self.account.check().is_ok())?;
            (columns, bytes) = (columns - linear.points().width(), bytes - size_of_val(linear.points().values()));
            Some(Arc::new(linear))
        };
        let grams = self.model.grams.iter().map(factor).collect::<Option<_>>()?;
        Some(Factors { grams, residual, solver: None })
    }

    /// The low-rank problem's solution, if it is nearer to optimal than the present point.
    fn solve_surrogate(&mut self, accuracy: Accuracy) -> Option<Vec<f64>> {
        let (mut problem, violation) = (self.model.problem.clone(), self.violation());
        let factors = self.surrogate.factors.as_mut()?;
        for (term, scaled) in problem.terms.iter_mut().zip(&self.model.terms) {
            term.gram = factors.grams[scaled.gram].clone();
        }
        match &mut factors.solver {
            Some(solver) => solver.replace(problem),
            None => {
                let (monitor, progress) = (self.account.options.monitor.clone(), self.account.progress);
                let monitor = monitor.map(|monitor| Arc::new(move |_| monitor(progress)) as _);
                factors.solver =
                    LinearSolver::new(problem, Options { memory: self.account.newton_memory() / 2, monitor }).ok();
            }
        }
        let solver = factors.solver.as_mut()?;
        let status = solver.solve(accuracy.times(0.1), NEWTON_STEPS);
        let is_better = !matches!(status, Status::Infeasible | Status::Unbounded) && solver.violation() < violation;
        is_better.then(|| solver.point().to_vec())
    }
}
