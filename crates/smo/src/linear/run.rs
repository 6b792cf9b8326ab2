//! What the methods share during one solve.

use super::design::Design;
use crate::{Accuracy, Options, Progress, Status};

/// One solve in progress.
pub struct Run<'a> {
    pub design: &'a Design<'a>,
    pub scales: Scales,
    pub z: &'a mut [f64],
    pub u: &'a mut [f64],
    pub accuracy: Accuracy,
    /// The share of the accuracy that a method aims for.
    pub share: f64,
    pub options: &'a Options,
    pub progress: &'a mut Progress,
    pub step_limit: u64,
}

/// Typical sizes in a problem.
#[derive(Clone, Copy)]
pub struct Scales {
    /// The mean and the largest squared norm of a variable's features; 1 if there are none.
    pub norm: f64,
    pub largest_norm: f64,
    /// The mean width of a finite range over the mean magnitude of a cost; infinite if either is lacking.
    pub range_per_cost: f64,
    /// Whether some variable can go to infinity at a constant cost.
    pub is_open: bool,
}

impl Scales {
    pub fn new(design: &Design) -> Self {
        let problem = design.problem;
        let (mut norms, mut largest, mut widths, mut bounded, mut costs, mut is_open) =
            (0.0, 0.0, 0.0, 0.0, 0.0, false);
        for v in 0..problem.len() {
            let (norm, width) = (design.norm(v), problem.upper[v] - problem.lower[v]);
            (norms, largest, costs) =
                (norms + norm, if norm > largest { norm } else { largest }, costs + problem.linear[v].abs());
            if width.is_finite() {
                (widths, bounded) = (widths + width, bounded + 1.0);
            } else {
                is_open |= problem.quadratic[v] == 0.0;
            }
        }
        let count = problem.len() as f64;
        let or = |value: f64, otherwise: f64| if value.is_normal() { value } else { otherwise };
        let range_per_cost = or(widths / bounded * count / costs, f64::INFINITY);
        Scales { norm: or(norms / count, 1.0), largest_norm: or(largest, 1.0), range_per_cost, is_open }
    }
}

impl Run<'_> {
    /// The accuracy asked for, under these multipliers of the centred problem.
    pub fn tolerance(&self, multipliers: &[f64]) -> f64 {
        match self.accuracy {
            Accuracy::Absolute(tolerance) => tolerance,
            Accuracy::OfMultiplier { row, tolerance } => {
                tolerance * (multipliers[row] + self.design.corrections(self.u)[row]).abs()
            }
        }
    }

    /// The violation at which a method should stop.
    pub fn target(&self) -> f64 {
        self.share * self.tolerance(&self.u[self.design.features..])
    }

    /// Counts a step, if another may be taken.
    pub fn step(&mut self) -> Result<(), Status> {
        if self.progress.steps >= self.step_limit {
            return Err(Status::StepLimit);
        } else if self.options.monitor.as_ref().is_some_and(|monitor| !monitor(*self.progress)) {
            return Err(Status::Stopped);
        }
        self.progress.steps += 1;
        Ok(())
    }
}
