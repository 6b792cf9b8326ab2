//! The solver for box problems whose kernels are all linear.
//!
//! It keeps each term's `w` and never forms a kernel value. `design` presents the problem as one tall matrix, of
//! `features` that are centred where that helps. The `driver` gives a problem with few features to `newton`. With
//! many, `coordinate` descent goes first, and hands over if it crawls. `settle` makes the answer exact and measures it.

mod coordinate;
mod design;
mod driver;
mod features;
mod newton;
mod ray;
mod run;
mod search;
mod settle;
mod start;
mod sums;
mod system;
mod variable;
mod working;

use svmfp_kernel::{Kernel, lanes};

use self::design::Design;
use self::driver::Driver;
use self::features::Features;
use self::newton::Pace;
use self::run::{Run, Scales};
use self::settle::Measurement;
use self::variable::Variable;
use crate::classes::Classes;
use crate::{Accuracy, BoxProblem, BoxSolver, Options, Progress, Status, TooManyClasses};

/// Up to this many entries, threads save less than waking them costs.
const SMALL: f64 = 5e4;

/// The [`BoxSolver`] for linear kernels. Its step is one of Newton's method, or one sweep of coordinate descent.
pub struct LinearSolver {
    problem: BoxProblem,
    classes: Classes,
    features: Vec<Features>,
    options: Options,
    point: Vec<f64>,
    /// See [`Design`]. It is empty before the first solve.
    u: Vec<f64>,
    /// Whether a caller has chosen the point.
    is_moved: bool,
    /// Where Newton's method stopped, unless the problem has changed since.
    pace: Option<Pace>,
    measurement: Measurement,
    progress: Progress,
}

impl LinearSolver {
    /// Prepares a solve.
    ///
    /// # Panics
    /// If a kernel is not linear.
    pub fn new(problem: BoxProblem, options: Options) -> Result<LinearSolver, TooManyClasses> {
        assert!(
            problem.terms.iter().all(|term| term.gram.kernel() == Kernel::Linear),
            "the linear solver needs linear kernels"
        );
        let classes = Classes::new(&problem)?;
        let features: Vec<_> = (0..problem.terms.len()).map(|term| Features::new(&problem, &classes, term)).collect();
        let measurement = Measurement::blank(&Design::new(&problem, &classes, &features));
        let (point, progress) = (problem.origin(), Progress { steps: 0, violation: f64::INFINITY });
        let (u, is_moved, pace) = (Vec::new(), false, None);
        Ok(LinearSolver { problem, classes, features, options, point, u, is_moved, pace, measurement, progress })
    }
}

impl BoxSolver for LinearSolver {
    fn problem(&self) -> &BoxProblem {
        &self.problem
    }

    fn replace(&mut self, problem: BoxProblem) {
        let before: Vec<f64> = self.problem.terms.iter().map(|term| term.weight).collect();
        self.problem = problem;
        self.pace = None;
        let design = Design::new(&self.problem, &self.classes, &self.features);
        if self.u.is_empty() {
            return;
        }
        let mut same_w = self.u.clone();
        for ((block, weight), w) in design.blocks.iter().zip(before).zip(&self.measurement.directions) {
            same_w[block.range.clone()].iter_mut().zip(w).for_each(|(u, w)| *u = block.gain * w);
            // The gradient, and not `w`, is what changes least with a weight.
            let factor = if block.gain > 0.0 { weight.sqrt() / block.gain } else { 0.0 };
            self.u[block.range.clone()].iter_mut().for_each(|u| *u *= factor);
        }
        self.measurement.update(&design, &self.point, &same_w);
    }

    fn move_to(&mut self, z: &[f64]) {
        self.point.iter_mut().zip(z).filter(|(_, z)| z.is_finite()).for_each(|(point, z)| *point = *z);
        (self.is_moved, self.pace) = (true, None);
    }

    fn solve(&mut self, accuracy: Accuracy, step_limit: u64) -> Status {
        let design = Design::new(&self.problem, &self.classes, &self.features);
        for (v, z) in self.point.iter_mut().enumerate() {
            let Variable { lower, upper, .. } = Variable::new(&self.problem, v, *z, 1.0);
            *z = z.max(lower).min(upper);
        }
        if !self.classes.restore(&self.problem, &mut self.point.clone(), &self.problem.linear) {
            return Status::Infeasible;
        }
        let is_warm = self.is_moved || !self.u.is_empty();
        if self.u.is_empty() {
            self.u = if self.is_moved { design.image(&self.point) } else { vec![0.0; design.width] };
            self.u[design.features..].fill(0.0);
        }
        let (scales, step_limit) = (Scales::new(&design), self.progress.steps.saturating_add(step_limit));
        let (z, u, options, progress) = (&mut self.point[..], &mut self.u[..], &self.options, &mut self.progress);
        let mut run = Run { design: &design, scales, z, u, accuracy, share: 0.9, options, progress, step_limit };
        let mut solve = || {
            let driver = Driver { run: &mut run, pace: &mut self.pace, measurement: &mut self.measurement };
            driver.solve(&self.features, is_warm)
        };
        // From inside the pool, sharing work does not put this thread to sleep.
        if design.entries * self.problem.len() as f64 <= SMALL { solve() } else { rayon::scope(|_| solve()) }
    }

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn direction(&self, term: usize) -> Option<Vec<f64>> {
        let (mut w, numbers) =
            (vec![0.0; self.problem.terms[term].gram.points().width()], self.features[term].numbers.as_ref());
        for (j, &value) in self.measurement.directions[term].iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            w[numbers.map_or(j, |numbers| numbers[j] as usize)] = value;
        }
        Some(w)
    }

    fn margins(&self, term: usize) -> &[f64] {
        &self.measurement.margins[term]
    }

    fn margin_error(&self) -> f64 {
        let slight = 1e-3 * self.violation();
        let term = |(t, term): (usize, &crate::Term)| {
            let (w, Features { points, centre, .. }) = (&self.measurement.directions[t], &self.features[t]);
            let factor = 2.0 * f64::EPSILON * term.weight * lanes::largest(&term.coefficients);
            // The norms bound every sum, which spares a pass over the data unless the features differ much in scale.
            let rough = factor * (lanes::largest(term.gram.diagonal()) * lanes::dot(w, w)).sqrt();
            if rough <= slight && centre.is_none() {
                return rough;
            }
            let shift: f64 = centre.iter().flat_map(|centre| &centre.shift).zip(w).map(|(x, w)| (x * w).abs()).sum();
            factor
                * (shift + lanes::largest(&points.map_rows(|row| row.entries().map(|(j, x)| (x * w[j]).abs()).sum())))
        };
        self.problem.terms.iter().enumerate().map(term).sum()
    }

    fn multipliers(&self) -> Vec<f64> {
        let Measurement { survey, corrections, .. } = &self.measurement;
        self.classes.multipliers(&survey.0).iter().zip(corrections).map(|(y, correction)| y + correction).collect()
    }

    fn violation(&self) -> f64 {
        if self.u.is_empty() { f64::INFINITY } else { self.classes.violation(&self.measurement.survey.0) }
    }

    fn steps(&self) -> u64 {
        self.progress.steps
    }
}
