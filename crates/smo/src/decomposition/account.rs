//! What a solve has used and may use.

use super::pace::Pace;
use crate::{Options, Progress, Status};

/// The limits of a solve, and its steps and costs so far.
pub struct Account {
    pub options: Options,
    pub progress: Progress,
    step_limit: u64,
    /// Estimated processor cycles, which unlike a clock give the same decisions on every run.
    pub cycles: f64,
    pub pace: Pace,
}

/// What the steps on a working set came to.
pub struct Outcome {
    pub steps: u64,
    pub cycles: f64,
    /// Whether they met a descending ray with no curvature that their precision can see.
    pub ray: bool,
}

impl Account {
    pub fn new(options: Options) -> Self {
        let progress = Progress { steps: 0, violation: f64::INFINITY };
        Account { pace: Pace::new(0), options, progress, step_limit: 0, cycles: 0.0 }
    }

    /// Starts a solve of at most so many steps.
    pub fn open(&mut self, steps: u64) {
        self.step_limit = self.progress.steps.saturating_add(steps);
        self.pace = Pace::new(self.newton_memory());
    }

    /// The bytes for Newton steps and factors.
    pub fn newton_memory(&self) -> usize {
        self.options.memory - self.cache_memory()
    }

    /// The bytes for stored kernel values.
    pub fn cache_memory(&self) -> usize {
        self.options.memory / 5 * 4
    }

    pub fn steps_left(&self) -> u64 {
        self.step_limit.saturating_sub(self.progress.steps)
    }

    /// Whether another round may start.
    pub fn check(&self) -> Result<(), Status> {
        self.options.allow(self.progress, self.step_limit)
    }

    pub fn record(&mut self, outcome: Outcome) -> Result<(), Status> {
        self.progress.steps += outcome.steps;
        self.cycles += outcome.cycles;
        if outcome.ray { Err(Status::Unbounded) } else { Ok(()) }
    }
}
