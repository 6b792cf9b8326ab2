//! The decomposition solver.
//!
//! It works at three scales. `block` takes steps in a few variables on the dense Hessian of a working set. `rounds`
//! chooses working sets, and nests `layer`s of the variables that still matter, so that the others are brought up to
//! date seldom and in one product. This file drives the top layer and answers for the precision: kernel values are
//! `f32` for as long as `rounding` shows that to be enough. Where small steps crawl, `newton` takes over.

mod block;
mod layer;
mod model;
mod newton;
mod rounding;
mod rounds;
mod select;

use self::layer::Layer;
use self::model::Model;
use self::rounding::Rounding;
use self::rounds::{Account, Rounds};
use crate::{Accuracy, BoxProblem, Options, Progress, Status, TooManyClasses};

/// Up to this many variables, `f32` saves less than checking it costs, and threads less than waking them.
const SMALL: usize = 200;
/// The rounds in a row that may improve neither the violation nor the objective.
const PATIENCE: u32 = 30;

/// The error of a violation, in units of the estimated error of one gradient entry, which is already generous.
const PAIR: f64 = 1.5;

enum Engine {
    Idle,
    Single(Rounds<f32>),
    Double(Rounds<f64>),
}

macro_rules! with_rounds {
    ($engine:expr, $rounds:ident => $body:expr, $idle:expr) => {
        match $engine {
            Engine::Single($rounds) => $body,
            Engine::Double($rounds) => $body,
            Engine::Idle => $idle,
        }
    };
}

/// Solves a [`BoxProblem`], and again from the last solution whenever it changes.
pub struct Solver {
    model: Model,
    top: Layer,
    engine: Engine,
    rounding: Rounding,
    account: Account,
    /// The problem's own variables. Between solves a caller may have moved them away from the model's.
    point: Vec<f64>,
}

/// The best that a solve has seen.
struct Record {
    violation: f64,
    objective: f64,
    idle_rounds: u32,
    /// The violation when the margins were last exact.
    refreshed_at: f64,
}

impl Solver {
    /// Prepares a solve, with no kernel work yet.
    pub fn new(problem: BoxProblem, options: Options) -> Result<Solver, TooManyClasses> {
        let point = problem.origin();
        let model = Model::new(problem)?;
        let progress = Progress { steps: 0, violation: f64::INFINITY };
        let account = Account { options, progress, step_limit: 0, cycles: 0.0, crawl: 0.0 };
        Ok(Solver {
            top: Layer::top(&model),
            engine: Engine::Idle,
            rounding: Rounding::new(&model),
            model,
            account,
            point,
        })
    }

    /// The problem as it now stands.
    pub fn problem(&self) -> &BoxProblem {
        &self.model.problem
    }

    /// Changes weights, costs, curves, bounds or right sides, but no shape or coefficient. The next solve starts
    /// from the current point, with the margins and the stored kernel values.
    pub fn update(&mut self, change: impl FnOnce(&mut BoxProblem)) {
        change(&mut self.model.problem);
        self.model.read_bounds();
        self.top.rebuild(&self.model);
    }

    /// Starts the next solve from `z`, which need not be feasible. That costs least if most of `z` is one multiple
    /// of the current point.
    pub fn move_to(&mut self, z: &[f64]) {
        self.point.iter_mut().zip(z).filter(|(_, z)| z.is_finite()).for_each(|(point, z)| *point = *z);
    }

    /// Solves to the given accuracy, in at most `step_limit` further steps.
    pub fn solve(&mut self, accuracy: Accuracy, step_limit: u64) -> Status {
        self.account.step_limit = self.steps().saturating_add(step_limit);
        self.account.crawl = 0.0;
        let small = self.model.len() <= SMALL;
        let mut solve = || {
            if !self.start() {
                return Status::Infeasible;
            }
            let status = self.converge(accuracy);
            self.export();
            status
        };
        // From inside the pool, sharing work does not put this thread to sleep.
        if small { solve() } else { rayon::scope(|_| solve()) }
    }

    /// The solution. A variable at a bound is exactly there, unless its curve's slope is infinite at that bound.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// `K B z` of one term for every sample, without the term's weight.
    pub fn margins(&self, term: usize) -> &[f64] {
        &self.top.margins[term]
    }

    /// A conservative estimate of the largest error in a gradient entry that comes from rounded kernel values.
    pub fn margin_error(&mut self) -> f64 {
        self.error() + self.rounding.floor(&self.model, &self.top).0
    }

    /// The multipliers `y` with `gradient + E'y = 0` on free variables. They minimise the worst violation, and
    /// lie at the centre, or the finite end, of any interval that leaves.
    pub fn multipliers(&self) -> Vec<f64> {
        self.model.classes.multipliers(&self.top.extremes())
    }

    /// The interval of valid values of one multiplier.
    pub fn multiplier_range(&self, row: usize) -> (f64, f64) {
        self.model.classes.multiplier_range(&self.top.extremes(), row)
    }

    /// Twice the worst violation of an optimality condition; for the C-SVM, the gap of the most violating pair.
    pub fn violation(&self) -> f64 {
        self.model.classes.violation(&self.top.extremes())
    }

    /// The steps of all solves so far.
    pub fn steps(&self) -> u64 {
        self.account.progress.steps
    }

    fn export(&mut self) {
        for (id, &v) in self.model.order.iter().enumerate() {
            self.point[v as usize] = self.model.unscaled(id, self.model.z[id]);
        }
    }

    /// Makes the point feasible and moves the model there, or says that there is no such point.
    fn start(&mut self) -> bool {
        let (model, mut gradient) = (&self.model, vec![0.0; self.model.len()]);
        for (id, &v) in model.order.iter().enumerate() {
            gradient[v as usize] = self.top.gradient[id] * model.scale[id];
        }
        if !model.classes.restore(&model.problem, &mut self.point, &gradient) {
            return false;
        }
        if matches!(self.engine, Engine::Idle) {
            let single = (model.len() > SMALL).then(|| Rounds::new(model, self.account.options.memory)).flatten();
            match single {
                Some(rounds) => self.engine = Engine::Single(rounds),
                None => self.use_double(),
            }
        }
        self.follow();
        true
    }

    /// Moves the model to the point: by the commonest ratio between the two, then in the variables that differ.
    fn follow(&mut self) {
        let model = &mut self.model;
        let new: Vec<f64> =
            model.order.iter().zip(&model.scale).map(|(&v, scale)| self.point[v as usize] * scale).collect();
        let mut ratios: Vec<f64> =
            new.iter().zip(&model.z).filter(|(_, old)| **old != 0.0).map(|(new, old)| new / old).collect();
        let middle = ratios.len() / 2;
        let ratio = if ratios.is_empty() { 1.0 } else { *ratios.select_nth_unstable_by(middle, f64::total_cmp).1 };
        let differs = |&(id, old): &(u32, f64)| (new[id as usize] - old).abs() > 2.0 * f64::EPSILON * old.abs();
        let changes: Vec<_> = (0..).zip(model.z.iter().map(|z| ratio * z)).filter(differs).collect();
        if new != model.z {
            model.z = new;
            self.rounding.rescale(&mut self.top, ratio);
            with_rounds!(&mut self.engine, rounds => drop(rounds.apply(model, &mut self.top, changes)), ());
            self.top.rebuild(model);
        }
    }

    fn use_double(&mut self) {
        // The old stored values must go before the new ones come.
        self.engine = Engine::Idle;
        self.engine = Rounds::new(&self.model, self.account.options.memory).map_or(Engine::Idle, Engine::Double);
    }

    fn error(&self) -> f64 {
        let precision = with_rounds!(&self.engine, rounds => rounds.precision(), return 0.0);
        self.rounding.estimate(&self.model, &self.top, &precision)
    }

    fn converge(&mut self, accuracy: Accuracy) -> Status {
        let mut record = Record {
            violation: f64::INFINITY,
            objective: f64::INFINITY,
            idle_rounds: 0,
            refreshed_at: self.violation(),
        };

        loop {
            let extremes = self.top.extremes();
            let violation = self.model.classes.violation(&extremes);
            self.account.progress.violation = violation;
            let tolerance = match accuracy {
                Accuracy::Absolute(tolerance) => tolerance,
                Accuracy::OfMultiplier { row, tolerance } => {
                    tolerance * self.model.classes.multipliers(&extremes)[row].abs()
                }
            };
            let (floor, objective, noise) = self.rounding.floor(&self.model, &self.top);
            let Some(error) = self.trusted_error(violation, tolerance, floor, &mut record) else { continue };
            if violation + PAIR * (error + floor) <= tolerance {
                return Status::Converged;
            }
            let improved = violation < 0.99 * record.violation || objective < record.objective - noise;
            record.idle_rounds = if improved { 0 } else { record.idle_rounds + 1 };
            (record.violation, record.objective) = (violation.min(record.violation), objective.min(record.objective));
            let target = (tolerance - PAIR * (error + floor)).max(tolerance / 8.0).max(floor);
            let allowance = self.account.cycles + 2000.0 * self.model.len() as f64;
            let result = match &mut self.engine {
                _ if violation <= target.max(4.0 * floor)
                    || record.idle_rounds > PATIENCE
                    || !objective.is_finite() =>
                {
                    Err(Status::Stalled)
                }
                engine => {
                    with_rounds!(engine, rounds => rounds.run(&mut self.model, &mut self.account, &mut self.top, target, allowance), Err(Status::Stalled))
                }
            };
            match result {
                Err(Status::Stalled | Status::Unbounded) if matches!(self.engine, Engine::Single(_)) => {
                    self.use_double();
                    self.refresh();
                    record = Record { violation: f64::INFINITY, objective: f64::INFINITY, idle_rounds: 0, ..record };
                }
                Err(status) => return status,
                Ok(()) => {}
            }
        }
    }

    /// The error of the margins if it is small enough to go on. Otherwise makes them exact, and if `f32` has not
    /// earned its keep since they last were, gives it up.
    fn trusted_error(&mut self, violation: f64, tolerance: f64, floor: f64, record: &mut Record) -> Option<f64> {
        let allowed = (violation.max(tolerance) / 2.0).max(2.0 * floor);
        if self.error() > allowed / 4.0 && self.top.travelled.iter().any(|&travelled| travelled > 0.0) {
            self.export();
            self.rounding.measure(&self.model, &mut self.top, &self.point);
        }
        let error = self.error();
        if error <= allowed || error.is_nan() {
            return Some(error);
        }
        if matches!(self.engine, Engine::Single(_)) && error > 0.005 * record.refreshed_at {
            self.use_double();
        }
        self.refresh();
        (record.refreshed_at, record.objective) = (self.violation(), f64::INFINITY);
        None
    }

    fn refresh(&mut self) {
        self.export();
        self.rounding.refresh(&self.model, &mut self.top, &self.point);
    }
}
