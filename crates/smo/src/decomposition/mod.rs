//! The decomposition solver.
//!
//! It works at three scales. `steps` moves a few variables at a time on the dense `block` of a working set. `rounds`
//! chooses working sets, and nests `layer`s of the variables that still matter, so that the others are brought up to
//! date seldom and in one product. `converge` drives the top layer and answers for the precision: kernel values are
//! `f32` for as long as `rounding` shows that to be enough. Where small steps crawl, `newton` takes over, and
//! where they go on crawling because the kernels have low rank, a linear `surrogate` shows the way.

mod account;
mod block;
mod cholesky;
mod converge;
mod engine;
mod layer;
mod model;
mod newton;
mod pace;
mod rounding;
mod rounds;
mod select;
mod start;
mod steps;
mod surrogate;

use self::account::Account;
use self::engine::Engine;
use self::layer::Layer;
use self::model::Model;
use self::rounding::Rounding;
use self::surrogate::Surrogate;
use crate::{Accuracy, BoxProblem, BoxSolver, Options, Status, TooManyClasses};

/// Up to this many variables, `f32` saves less than checking it costs, and threads less than waking them.
const SMALL: usize = 200;

/// The [`BoxSolver`] for any kernels.
pub struct Solver {
    model: Model,
    top: Layer,
    engine: Option<Box<dyn Engine>>,
    rounding: Rounding,
    /// Whether every variable that is near to violating has a sharp margin.
    covered: bool,
    account: Account,
    surrogate: Surrogate,
    /// The violation from which `f32` had brought a solve whose steps ran out. It still counts when the solve goes on.
    paused: Option<f64>,
    /// The problem's own variables. Between solves a caller may have moved them away from the model's.
    point: Vec<f64>,
}

impl Solver {
    /// Prepares a solve, with no kernel work yet.
    pub fn new(problem: BoxProblem, options: Options) -> Result<Solver, TooManyClasses> {
        let point = problem.origin();
        let model = Model::new(problem)?;
        let account = Account::new(options);
        Ok(Solver {
            top: Layer::top(&model),
            engine: None,
            covered: false,
            rounding: Rounding::new(&model),
            model,
            account,
            surrogate: Surrogate::default(),
            paused: None,
            point,
        })
    }

    fn export(&mut self) {
        for (id, &v) in self.model.order.iter().enumerate() {
            self.point[v as usize] = self.model.unscaled(id, self.model.z[id]);
        }
    }
}

impl BoxSolver for Solver {
    fn problem(&self) -> &BoxProblem {
        &self.model.problem
    }

    fn replace(&mut self, problem: BoxProblem) {
        self.model.problem = problem;
        self.model.read_problem();
        self.covered = false;
        self.top.rebuild(&self.model);
    }

    fn move_to(&mut self, z: &[f64]) {
        self.point.iter_mut().zip(z).filter(|(_, z)| z.is_finite()).for_each(|(point, z)| *point = *z);
    }

    fn solve(&mut self, accuracy: Accuracy, step_limit: u64) -> Status {
        self.account.open(step_limit);
        self.surrogate.waiting_since = Some(self.account.cycles);
        let small = self.model.len() <= SMALL;
        let mut solve = || {
            if !self.start() {
                return Status::Infeasible;
            }
            let mut status = self.converge(accuracy);
            self.export();
            // Long Newton steps can leave the equalities off by more than rounding.
            if status != Status::Unbounded && self.repair() && status == Status::Converged {
                status = self.converge(accuracy);
                self.export();
            }
            status
        };
        // From inside the pool, sharing work does not put this thread to sleep.
        if small { solve() } else { rayon::scope(|_| solve()) }
    }

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn margins(&self, term: usize) -> &[f64] {
        &self.top.margins[term]
    }

    fn margin_error(&self) -> f64 {
        let (model, top, rounding) = (&self.model, &self.top, &self.rounding);
        rounding.estimate(model, top)
            + rounding.floor(model, top).of_gradient
            + if self.covered { 0.0 } else { rounding.stale(model) }
    }

    fn multipliers(&self) -> Vec<f64> {
        self.model.classes.multipliers(&self.top.extremes())
    }

    fn violation(&self) -> f64 {
        self.model.classes.violation(&self.top.extremes())
    }

    fn steps(&self) -> u64 {
        self.account.progress.steps
    }
}
