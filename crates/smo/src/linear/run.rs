//! What the methods share during one solve.

use svmfp_kernel::lanes;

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
    /// The mean, with no feature counting for far more than the median one of its term.
    pub usual_norm: f64,
    /// The mean magnitude of a cost.
    pub cost: f64,
    /// The mean width of a finite range over the mean magnitude of a cost; infinite if either is lacking.
    pub range_per_cost: f64,
    /// The mean magnitude of a variable that the equalities call for.
    size: f64,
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
        let size = problem
            .equalities
            .iter()
            .zip(&design.classes.units)
            .map(|(row, unit)| (row.value / unit).abs())
            .sum::<f64>()
            / count;
        let (norm, cost) = (or(norms / count, 1.0), costs / count);
        Scales {
            norm,
            largest_norm: or(largest, 1.0),
            usual_norm: or(usual_norm(design), norm),
            cost,
            range_per_cost,
            size,
            is_open,
        }
    }
}

/// See [`Scales::usual_norm`]; from a sample of the variables.
fn usual_norm(design: &Design) -> f64 {
    let sample = (0..design.problem.len()).step_by((design.problem.len() / 64) | 1);
    let mut squares = vec![(0.0, 0.0); design.width];
    for v in sample.clone() {
        design.visit(v, |j, x| squares[j] = (squares[j].0 + x * x, squares[j].1 + f64::from(x != 0.0)));
    }
    let capped = |squares: &[(f64, f64)]| {
        let mut means: Vec<f64> = squares.iter().filter(|pair| pair.0 > 0.0).map(|(sum, count)| sum / count).collect();
        let middle = means.len().checked_sub(1)? / 2;
        let median = *means.select_nth_unstable_by(middle, f64::total_cmp).1;
        Some(squares.iter().map(|(sum, count)| sum.min(100.0 * median * count)).sum::<f64>())
    };
    design.blocks.iter().filter_map(|block| capped(&squares[block.range.clone()])).sum::<f64>() / sample.count() as f64
}

impl Run<'_> {
    /// The accuracy asked for, under these multipliers of the centred problem.
    pub fn tolerance(&self, multipliers: &[f64]) -> f64 {
        self.accuracy.violation(|row| multipliers[row] + self.design.corrections(self.u)[row])
    }

    /// The violation at which a method should stop.
    pub fn target(&self) -> f64 {
        (self.share * self.tolerance(&self.u[self.design.features..])).max(self.floor())
    }

    /// The sum of the variables' magnitudes.
    pub fn mass(&self) -> f64 {
        lanes::sum_of(self.z, f64::abs)
    }

    /// A duality gap that is of no account beside the one that the target allows.
    pub fn negligible_gap(&self) -> f64 {
        1e-4 * self.target() * self.mass()
    }

    /// The rounding of a gradient's parts.
    pub fn floor(&self) -> f64 {
        let multipliers = self.u[self.design.features..].iter().zip(&self.design.classes.units);
        // Without costs, all parts vanish when the best `w` is zero.
        let own =
            if self.scales.cost > 0.0 { self.scales.cost } else { 16.0 * self.scales.usual_norm * self.scales.size };
        4.0 * f64::EPSILON * (own + multipliers.map(|(y, unit)| (y * unit).abs()).sum::<f64>())
    }

    /// Counts a step, if another may be taken.
    pub fn step(&mut self) -> Result<(), Status> {
        self.options.allow(*self.progress, self.step_limit)?;
        self.progress.steps += 1;
        Ok(())
    }
}
