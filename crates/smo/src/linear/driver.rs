//! Chooses a method from the problem's shape, and runs it until the measured answer is accurate enough.

use super::features::Features;
use super::newton::{self, Pace};
use super::run::Run;
use super::settle::{Measurement, settle};
use super::{coordinate, start, system};
use crate::Status;

/// The answers in a row that may fail to halve the violation.
const PATIENCE: u32 = 3;

pub struct Driver<'a, 'r> {
    pub run: &'a mut Run<'r>,
    pub pace: &'a mut Option<Pace>,
    pub measurement: &'a mut Measurement,
}

impl Driver<'_, '_> {
    pub fn solve(mut self, features: &[Features], is_warm: bool) -> Status {
        if is_warm && settle(self.run, self.measurement) {
            return Status::Converged;
        }
        let budget = if self.pace.is_some() { 0.0 } else { coordinate_budget(self.run) };
        if self.pace.is_none() && budget == 0.0 {
            match if is_warm { Ok(Pace::resumed(self.run)) } else { start::from_sample(self.run, features) } {
                Ok(pace) => *self.pace = Some(pace),
                Err(status) => return if settle(self.run, self.measurement) { Status::Converged } else { status },
            }
        }
        let radius = if is_warm { self.run.progress.violation } else { f64::INFINITY };
        self.converge(budget, radius)
    }

    fn return_to(&mut self, z: &[f64], u: &[f64]) {
        self.run.z.copy_from_slice(z);
        self.run.u.copy_from_slice(u);
        settle(self.run, self.measurement);
    }

    /// Each answer that falls short halves the methods' target. A solve that stalls ends at its best answer.
    fn converge(&mut self, mut budget: f64, mut radius: f64) -> Status {
        let (mut best, mut idle, mut kept) = (f64::INFINITY, 0, None);
        loop {
            let outcome = match if budget > 0.0 { coordinate::solve(self.run, &mut budget, radius) } else { Ok(false) }
            {
                Ok(false) => newton::solve(self.run, self.pace.get_or_insert_with(|| Pace::first(self.run)), 0.0),
                outcome => outcome.map(drop),
            };
            if settle(self.run, self.measurement) {
                return Status::Converged;
            } else if let Err(status) = outcome {
                return status;
            }
            let violation = self.run.progress.violation;
            idle += 1;
            if violation < best / 2.0 {
                (best, idle, kept) = (violation, 0, Some((self.run.z.to_vec(), self.run.u.to_vec())));
            }
            if idle >= PATIENCE && budget > 0.0 {
                (budget, best, idle) = (0.0, f64::INFINITY, 0);
            } else if idle >= PATIENCE || (idle > 0 && self.run.target() <= self.run.floor()) {
                kept.iter().for_each(|(z, u)| self.return_to(z, u));
                return Status::Stalled;
            }
            (self.run.share, radius) = (self.run.share / 2.0, violation);
        }
    }
}

/// The coordinate steps to try before Newton's method: as many as that would cost. There are none if it costs little,
/// or if a few features dwarf the others, which coordinate descent cannot bear.
fn coordinate_budget(run: &Run) -> f64 {
    const NEWTON_STEPS: f64 = 60.0;
    const USUAL_SWEEPS: f64 = 30.0;
    const MOST_SWEEPS: f64 = 300.0;
    const INSTANT_CYCLES: f64 = 1e7;
    let (design, variables) = (run.design, run.z.len() as f64);
    let newton = match system::is_direct(design, run.options.memory) {
        true => NEWTON_STEPS * system::factor_cycles(design) + 2.0 * variables * system::outer_cycles(design).0,
        false => f64::INFINITY,
    };
    let sweeps = newton / (3.0 * design.cycles() * variables);
    let is_balanced = run.scales.norm <= 100.0 * run.scales.usual_norm;
    if sweeps > USUAL_SWEEPS && newton > INSTANT_CYCLES && is_balanced {
        sweeps.min(MOST_SWEEPS) * variables
    } else {
        0.0
    }
}
