//! Drives Clarabel: a first solve, then rescaled and tighter ones if its answer is not good enough.

use super::{Context, Failure, Point, Reading, Rest};
use crate::Progress;
use crate::plan::Readings;
use std::sync::Arc;
use svmfp_conic::{Error, Settings, Solution, StandardForm, Status};
use svmfp_instance::Values;

/// Relative slacks and multipliers below this are taken for zero.
const FUZZ: f64 = 1e-4;

/// From this many entries on, a first solve over curved cones aims just past the tolerance.
const LARGE: usize = 100_000;

/// The solves of one form, each at another scale, after which Clarabel has done what it can.
const ROUNDS: u32 = 3;

struct State {
    form: StandardForm,
    parameters: Values,
    solution: Solution,
    /// The solves of this form so far.
    round: u32,
    /// Whether one of them got stuck.
    was_stuck: bool,
}

pub struct ConicEngine {
    readings: Arc<Readings>,
    context: Context,
    state: Option<State>,
    pub iterations: u64,
}

fn refusal(error: Error) -> Failure {
    Failure::Refused(match error {
        Error::TooLarge { .. } => format!(
            "{error}; use fewer rows or features, a larger `--memory`, or a model whose dual is a box problem (see `check`)"
        ),
        Error::NotFinite => error.to_string(),
    })
}

impl ConicEngine {
    pub fn new(readings: Arc<Readings>, context: Context) -> ConicEngine {
        ConicEngine { readings, context, state: None, iterations: 0 }
    }

    pub fn solve(&mut self, parameters: &Values, tolerance: f64) -> Result<Rest, Failure> {
        let monitor = self.context.monitor.clone();
        let watch = Arc::new(move |steps, gap| monitor(Progress { steps, gap }));
        let mut settings = Settings {
            tolerance: (1e-4 * tolerance).clamp(1e-12, 1e-7),
            unit: 1.0,
            size: 1.0,
            is_rough: false,
            is_cautious: false,
            monitor: watch,
        };
        let (form, round) = match self.state.take().filter(|state| state.parameters.has_numbers_of(parameters)) {
            Some(State { form, solution, round, was_stuck, .. }) => {
                settings.is_cautious = was_stuck;
                let usable = |scale: f64| if scale.is_normal() { scale.clamp(1e-12, 1e12) } else { 1.0 };
                settings.tolerance = (settings.tolerance / if form.entries() > LARGE { 1.0 } else { 100.0 }).max(1e-13);
                settings.unit = usable(form.bound(&solution).0.abs());
                settings.size = if round > 1 { usable(form.size(&solution)) } else { 1.0 };
                (form, round + 1)
            }
            None => {
                let Context { instance, memory, .. } = &self.context;
                let form = StandardForm::new(&self.readings.conic().problem, instance, parameters, *memory);
                let form = form.map_err(refusal)?.centred();
                // Further digits cost little on a small problem, and on a polyhedron they tell which rows are active.
                if form.entries() > LARGE && !form.is_polyhedral() {
                    (settings.tolerance, settings.is_rough) = (tolerance / 10.0, tolerance >= 1e-4);
                }
                (form, 1)
            }
        };
        let mut outcome = form.solve(&settings);
        self.iterations += outcome.iterations;
        // Large costs or bounds give false verdicts. A true one holds at any scale, so it must stand a second solve.
        let verdict = Some(outcome.status)
            .filter(|status| matches!(status, Status::Infeasible | Status::Unbounded) && round == 1);
        if verdict.is_some() {
            ((settings.unit, settings.size), settings.is_rough) = (form.scales(), false);
            outcome = form.solve(&settings);
            self.iterations += outcome.iterations;
        }
        match outcome.status {
            Status::Infeasible if verdict == Some(outcome.status) => Err(Failure::Infeasible(form.culprits(&outcome))),
            Status::Unbounded if verdict == Some(outcome.status) => Err(Failure::Unbounded(form.culprits(&outcome))),
            Status::Stopped => Err(Failure::Stopped),
            _ if round == ROUNDS
                && let Some(culprits) = form.clash(&settings) =>
            {
                Err(Failure::Infeasible(culprits))
            }
            _ => {
                let (was_stuck, solution) = (settings.is_cautious || outcome.status == Status::Stuck, outcome.solution);
                self.state = Some(State { form, parameters: parameters.clone(), solution, round, was_stuck });
                Ok(if round < ROUNDS { Rest::Converged } else { Rest::Stalled })
            }
        }
    }

    /// Whether a point is an optimum. Clarabel may end far out on a ray without calling the problem unbounded.
    pub fn vouches_for(&self, point: &Point) -> bool {
        let cost = self.context.instance.with(&point.values).number(&self.readings.cost);
        point.optimality <= 1e-4 && point.bound.abs() < 1e30 && (cost - point.bound).abs() <= 1e-4 * cost.abs() + 1e-7
    }

    pub fn point(&self, reading: Reading) -> Option<Point> {
        let State { form, parameters, solution, .. } =
            self.state.as_ref().filter(|_| matches!(reading, Reading::Plain | Reading::Exact))?;
        let ((bound, optimality), mut values) = (form.bound(solution), parameters.clone());
        form.read(&form.snapped(solution, if reading == Reading::Plain { FUZZ } else { 0.0 }), &mut values);
        for step in &self.readings.conic().way_back.0 {
            values.assign(&self.context.instance, &step.target, &step.value);
        }
        Some(Point { values, optimality, bound, allowance: 0.0 })
    }
}
