//! Iterative refinement, for a solution whose margins are what is left when huge terms cancel.
//!
//! Rounding then stops the decomposition short. But with the gradient known in twice the precision, the way from its
//! point to the solution solves a box problem of its own, whose variables, and so whose rounding, are small.

use super::precise::{PreciseGram, direction};
use std::sync::Arc;
use svmfp_kernel::Kernel;
use svmfp_kernel::lanes::largest;
use svmfp_smo::{Accuracy, BoxProblem, BoxSolver, Curve, Options, Solver, Status, Term};

/// The most corrections of one solve.
const ROUNDS: usize = 8;
/// Rounding each coefficient of an expansion moves the gradient by less than this share of the [`noise`].
const GRAIN: f64 = 1.0 / 8.0;

/// The error of a gradient entry whose margins are summed in f64, at about two standard deviations.
pub fn noise(problem: &BoxProblem, z: &[f64]) -> f64 {
    let of_term = |(k, term): (usize, &Term)| {
        let (expansion, diagonal) = (problem.expansion(k, z), term.gram.diagonal());
        let squares: f64 = expansion.iter().zip(diagonal).map(|(own, size)| own * own * size).sum();
        term.weight * largest(&term.coefficients) * (squares * largest(diagonal)).sqrt()
    };
    f64::EPSILON * problem.terms.iter().enumerate().map(of_term).sum::<f64>()
}

/// Curves about another origin.
struct Moved(Arc<dyn Curve>, Vec<f64>);

impl Curve for Moved {
    fn applies(&self, v: usize) -> bool {
        self.0.applies(v)
    }

    fn at(&self, v: usize, z: f64) -> [f64; 3] {
        self.0.at(v, self.1[v] + z)
    }
}

/// A solver that goes on from another's feasible point. Its problem may change only in its cost.
pub struct Refiner {
    problem: BoxProblem,
    options: Options,
    grams: Vec<PreciseGram>,
    point: Vec<f64>,
    margins: Vec<Vec<f64>>,
    multipliers: Vec<f64>,
    violation: f64,
    steps: u64,
}

impl Refiner {
    /// `None` if a kernel matrix has no [precise form](PreciseGram::new).
    pub fn new(rough: &dyn BoxSolver, options: Options) -> Option<Refiner> {
        let problem = rough.problem().clone();
        Some(Refiner {
            grams: problem.terms.iter().map(|term| PreciseGram::new(&term.gram)).collect::<Option<_>>()?,
            margins: (0..problem.terms.len()).map(|k| rough.margins(k).to_vec()).collect(),
            point: rough.point().to_vec(),
            multipliers: rough.multipliers(),
            violation: rough.violation(),
            steps: rough.steps(),
            problem,
            options,
        })
    }

    /// The problem in the change from the current point.
    fn correction(&self) -> BoxProblem {
        let mut own = self.problem.clone();
        for (v, &z) in self.point.iter().enumerate() {
            let terms = own.terms.iter().zip(&self.margins);
            let pull =
                terms.map(|(term, margins)| term.weight * term.coefficients[v] * margins[own.sample[v] as usize]);
            own.linear[v] += own.quadratic[v] * z + pull.sum::<f64>();
            (own.lower[v], own.upper[v]) = (own.lower[v] - z, own.upper[v] - z);
        }
        own.equalities.iter_mut().for_each(|row| row.value = 0.0);
        own.curve = own.curve.map(|curve| Arc::new(Moved(curve, self.point.clone())) as _);
        own
    }

    /// Measures the current point, and gives the solver of its correction.
    fn measure(&mut self) -> Option<Solver> {
        let product = |(k, gram): (usize, &PreciseGram)| gram.product(&self.problem.expansion(k, &self.point));
        self.margins = self.grams.iter().enumerate().map(product).collect();
        let solver = Solver::new(self.correction(), self.options.clone()).ok()?;
        (self.multipliers, self.violation) = (solver.multipliers(), solver.violation());
        Some(solver)
    }

    fn apply(&mut self, correction: &Solver) {
        let (own, BoxProblem { lower, upper, .. }) = (correction.problem(), &self.problem);
        for (v, (z, &change)) in self.point.iter_mut().zip(correction.point()).enumerate() {
            *z = match change {
                _ if change == own.lower[v] => lower[v],
                _ if change == own.upper[v] => upper[v],
                _ => (*z + change).clamp(lower[v], upper[v]),
            };
        }
        self.steps += correction.steps();
    }
}

impl BoxSolver for Refiner {
    fn problem(&self) -> &BoxProblem {
        &self.problem
    }

    fn replace(&mut self, problem: BoxProblem) {
        self.problem = problem;
    }

    /// It could not make another point feasible, so it stays at its own.
    fn move_to(&mut self, _: &[f64]) {}

    fn solve(&mut self, accuracy: Accuracy, step_limit: u64) -> Status {
        let (limit, mut status, mut round) = (self.steps.saturating_add(step_limit), Status::Converged, 0);
        while let Some(mut correction) = self.measure() {
            let (error, tolerance) = match accuracy {
                Accuracy::Absolute(tolerance) => (self.margin_error(), tolerance),
                Accuracy::OfMultiplier { row, tolerance } => {
                    (self.margin_error(), tolerance * self.multipliers[row].abs())
                }
            };
            match status {
                _ if self.violation + 2.0 * error <= tolerance => return Status::Converged,
                Status::StepLimit | Status::Stopped => return status,
                Status::Converged | Status::Stalled if self.violation > error / 2.0 && round < ROUNDS => round += 1,
                _ => break,
            }
            status = correction.solve(
                Accuracy::Absolute((tolerance / 2.0 - error).max(error / 8.0)),
                limit.saturating_sub(self.steps),
            );
            self.apply(&correction);
        }
        Status::Stalled
    }

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn margins(&self, term: usize) -> &[f64] {
        &self.margins[term]
    }

    fn direction(&self, term: usize) -> Option<Vec<f64>> {
        let gram = Some(&self.problem.terms[term].gram).filter(|gram| gram.kernel() == Kernel::Linear)?;
        Some(direction(gram, &self.problem.expansion(term, &self.point)))
    }

    /// The margins are exact, but the way back scales an expansion and so rounds its coefficients once more.
    fn margin_error(&self) -> f64 {
        GRAIN * noise(&self.problem, &self.point)
    }

    fn multipliers(&self) -> Vec<f64> {
        self.multipliers.clone()
    }

    fn violation(&self) -> f64 {
        self.violation
    }

    fn steps(&self) -> u64 {
        self.steps
    }
}
