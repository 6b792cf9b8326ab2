//! Driving the top layer to the accuracy asked for, in the least precision that can vouch for it.

use super::rounding::Floor;
use super::rounds::Goal;
use super::{Solver, engine, select};
use crate::{Accuracy, BoxSolver, Status};

/// The checks in a row at which neither the violation nor the objective need improve: near the rounding floor, and
/// elsewhere, where only a long wait tells a stall from slow progress that the objective is too coarse to show.
const PATIENCE: [u32; 2] = [20, 1000];
/// A violation compares two gradient entries, and so has twice their error.
const PAIR: f64 = 2.0;
/// The error of a gradient entry may be this share of the violation or the tolerance, which leaves an eighth.
const ALLOWED: f64 = 0.875 / PAIR;
/// The cycles for each variable between two checks, which makes the checks cheap beside the rounds.
const BETWEEN_CHECKS: f64 = 2000.0;

/// The best that a solve has seen.
struct Record {
    violation: f64,
    objective: f64,
    idle_checks: u32,
    /// The violation when the margins were last exact.
    refreshed_at: f64,
}

impl Record {
    fn new(violation: f64) -> Self {
        Record { violation: f64::INFINITY, objective: f64::INFINITY, idle_checks: 0, refreshed_at: violation }
    }

    /// Notes a check, and says whether there is still hope of progress.
    fn note(&mut self, violation: f64, error: f64, floor: &Floor) -> bool {
        let improved = violation < 0.9 * self.violation || floor.objective < self.objective - floor.of_objective;
        if improved {
            (self.violation, self.objective) = (violation.min(self.violation), floor.objective.min(self.objective));
        }
        self.idle_checks = if improved { 0 } else { self.idle_checks + 1 };
        let patience = PATIENCE[usize::from(self.violation > 30.0 * (error + floor.of_gradient))];
        self.idle_checks <= patience && floor.objective.is_finite() && violation > 4.0 * floor.of_gradient
    }
}

impl Solver {
    pub(super) fn converge(&mut self, accuracy: Accuracy) -> Status {
        let mut record = Record::new(self.paused.take().unwrap_or(0.0).max(self.violation()));
        loop {
            let violation = self.violation();
            self.account.progress.violation = violation;
            let tolerance = accuracy.violation(|row| self.multipliers()[row]);
            let floor = self.rounding.floor(&self.model, &self.top);
            let Some(error) = self.trusted_error(violation, tolerance, floor.of_gradient, &mut record) else {
                continue;
            };
            let needed = tolerance - PAIR * (error + floor.of_gradient);
            if violation <= needed {
                return Status::Converged;
            }
            if self.leap(accuracy, tolerance) {
                record = Record::new(violation);
                continue;
            }
            // An error that is too large will be corrected on the way, so it need not be allowed for.
            let target = if error > ALLOWED * tolerance { tolerance } else { needed.max(tolerance / 8.0) };
            let hopeful = record.note(violation, error, &floor) && violation > target;
            let result = if hopeful { self.advance(target.max(floor.of_gradient)) } else { Err(Status::Stalled) };
            match result {
                Err(Status::Stalled | Status::Unbounded) if self.is_single() => {
                    self.set_precision(false);
                    record = self.refresh();
                }
                Err(status) => {
                    self.paused = (status == Status::StepLimit).then_some(record.refreshed_at);
                    return status;
                }
                Ok(()) => {}
            }
        }
    }

    fn advance(&mut self, target: f64) -> Result<(), Status> {
        let goal = Goal { violation: target, cycles: self.account.cycles + BETWEEN_CHECKS * self.model.len() as f64 };
        self.covered = false;
        let engine = self.engine.as_mut().ok_or(Status::Stalled)?;
        engine.run(&mut self.model, &mut self.account, &mut self.top, goal)
    }

    /// The error of the gradient if it is small enough to go on. Otherwise corrects it; and if `f32` has not earned
    /// its keep since the margins were last exact, gives it up.
    fn trusted_error(&mut self, violation: f64, tolerance: f64, floor: f64, record: &mut Record) -> Option<f64> {
        let allowed = (ALLOWED * violation.max(tolerance)).max(2.0 * floor);
        let (model, top, rounding) = (&self.model, &mut self.top, &mut self.rounding);
        if rounding.unmeasured(model, top) > allowed / 8.0 {
            rounding.measure(model, top);
        }
        let recent = rounding.estimate(model, top);
        let error = recent + rounding.stale(model);
        if error <= allowed || error.is_nan() {
            return Some(error);
        }
        // An error near the tolerance can matter only to the variables that are about as near to violating.

        let critical = select::within(top, &top.survey(model).levels, error + violation);
        if error <= 3.0 * tolerance && 2 * critical.len() < model.len() {
            if recent > allowed / 4.0 {
                rounding.set_aside(model, top);
            }
            self.covered = !rounding.sharpen(model, top, &critical);
            return self.covered.then(|| rounding.estimate(model, top));
        }
        if self.is_single() && error > 0.005 * record.refreshed_at && error > 3.0 * tolerance {
            self.set_precision(false);
        }
        *record = Record { objective: f64::INFINITY, refreshed_at: self.refresh().refreshed_at, ..*record };
        None
    }

    fn refresh(&mut self) -> Record {
        self.rounding.refresh(&self.model, &mut self.top);
        Record::new(self.violation())
    }

    fn is_single(&self) -> bool {
        self.engine.as_ref().is_some_and(|engine| engine.is_single())
    }

    /// Takes kernel values in `f32` if that is wanted and they fit it, or else in `f64`.
    pub(super) fn set_precision(&mut self, single: bool) {
        let (model, memory) = (&self.model, self.account.cache_memory());
        // The old stored values must go before the new ones come.
        self.engine = None;
        self.engine =
            single.then(|| engine::new::<f32>(model, memory)).flatten().or_else(|| engine::new::<f64>(model, memory));
        self.rounding.precision = self.engine.iter().flat_map(|engine| engine.precision()).collect();
    }
}
