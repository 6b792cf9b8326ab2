//! Coordinate descent in random order, with an augmented Lagrangian for the equalities.
//!
//! A step costs two passes over one sample and no matrix, so this is the method for many features. It crawls on
//! ill-conditioned problems, and is therefore given a budget.

use svmfp_kernel::lanes;

use super::run::Run;
use super::sums;
use super::variable::{Survey, Variable};
use crate::Status;

/// The curvature that an equality's penalty gives a variable, as a share of that of its features.
const PENALTY: f64 = 0.03;
/// Steps go this many times as far as the minimum, which speeds up the slowest directions.
const OVERSHOOT: f64 = 1.3;
/// A variable is dropped when its slack is this many times the usual change in a gradient.
const RADIUS: f64 = 2.0;
/// The dropped variables are looked at again each time the violation has fallen to this share.
const RECHECK: f64 = 0.01;
/// The sweeps in a row that may fail to halve the violation.
const PATIENCE: u32 = 40;

struct Descent<'a, 'r> {
    run: &'a mut Run<'r>,
    /// The weight of each equality's squared residual.
    penalties: Vec<f64>,
    /// `E z − e`.
    residuals: Vec<f64>,
    random: fastrand::Rng,
}

/// Sweeps until the violation among the moving variables meets the target, and says whether it did so within the
/// budget of steps, which is spent otherwise. Variables at a bound with more slack than `radius` are left out.
pub fn solve(run: &mut Run, budget: &mut f64, mut radius: f64) -> Result<bool, Status> {
    let mut descent = Descent::new(run);
    let (mut active, mut checked_at) = (descent.select(radius), None);
    let (mut best, mut idle) = (f64::INFINITY, 0);
    while *budget > 0.0 && idle < PATIENCE {
        descent.run.step()?;
        *budget -= active.len() as f64;
        descent.move_multipliers();
        let (violation, urges) = descent.sweep(&mut active, radius);
        descent.run.progress.violation = violation;

        if violation <= descent.run.target() {
            return Ok(true);
        }
        (best, idle) = if violation < best / 2.0 { (violation, 0) } else { (best, idle + 1) };
        radius = RADIUS * (lanes::dot(&urges, &urges) / urges.len() as f64).sqrt();
        descent.revisit(&active, urges);
        if violation < RECHECK * *checked_at.get_or_insert(violation) && violation > 8.0 * descent.run.target() {
            (active, checked_at) = (descent.select(radius), Some(violation));
        }
    }
    *budget = 0.0;
    Ok(false)
}

impl<'a, 'r> Descent<'a, 'r> {
    fn new(run: &'a mut Run<'r>) -> Self {
        let design = run.design;
        let penalty = |unit: &f64| (PENALTY * run.scales.norm / (unit * unit)).min(f64::MAX);
        let penalties = design.classes.units.iter().map(penalty).collect();
        let mut image = design.image(run.z);
        let residuals = image.split_off(design.features);
        run.u[..design.features].copy_from_slice(&image);
        Descent { penalties, residuals, random: fastrand::Rng::with_seed(run.progress.steps), run }
    }

    fn variable(&self, v: usize) -> Variable {
        let design = self.run.design;
        let penalty: f64 = design.equalities(v).zip(&self.penalties).map(|(a, penalty)| penalty * a * a).sum();
        let stiffness = (design.norm(v) + penalty + design.problem.quadratic[v]) / OVERSHOOT;
        Variable::new(design.problem, v, self.run.z[v], stiffness.max(1e-9 * self.run.scales.norm))
    }

    /// The variables with no more slack than `radius`.
    fn select(&self, radius: f64) -> Vec<Variable> {
        let (design, count) = (self.run.design, self.run.z.len());
        let is_near = |variable: &Variable| {
            let gradient = || variable.with_curve(design.problem, design.force(variable.v(), variable.z, self.run.u)).0;
            radius == f64::INFINITY || variable.slack(gradient()) <= radius
        };
        let size = sums::part_size(count, design.cycles() * count as f64, 0);
        sums::parts(count, size, |range| range.map(|v| self.variable(v)).filter(is_near).collect::<Vec<_>>()).concat()
    }

    /// Gives a few more steps to the variables that moved most. Nearly equal samples trade their weight slowly, and
    /// would alone keep the sweeps going.
    fn revisit(&mut self, variables: &[Variable], urges: Vec<f64>) {
        let (mut order, count): (Vec<usize>, _) = ((0..urges.len()).collect(), urges.len() / 50);
        if count > 1 {
            order.select_nth_unstable_by(count, |&a, &b| urges[b].total_cmp(&urges[a]));
            let mut worst = order[..count].iter().map(|&at| variables[at]).collect();
            (0..6).for_each(|_| drop(self.sweep(&mut worst, f64::INFINITY)));
        }
    }

    /// The multipliers in `u` include the penalties' pull. Adding it once more makes it their own.
    fn move_multipliers(&mut self) {
        let pulls = self.penalties.iter().zip(&self.residuals).map(|(penalty, residual)| penalty * residual);
        self.run.u[self.run.design.features..].iter_mut().zip(pulls).for_each(|(y, pull)| *y += pull);
    }

    /// Steps in each variable, and drops those with more slack than `radius`. Gives the violation that it met, and
    /// how far each variable that is left was from its own optimum, in the units of the gradient.
    fn sweep(&mut self, variables: &mut Vec<Variable>, radius: f64) -> (f64, Vec<f64>) {
        let (design, problem) = (self.run.design, self.run.design.problem);
        let (mut survey, mut urges) = (Survey::new(design.classes), Vec::with_capacity(variables.len()));
        self.random.shuffle(variables);
        for at in 0..variables.len() {
            variables.get(at + 2).inspect(|ahead| design.prefetch(ahead.v()));
            let mut variable = variables[at];
            variable.z = self.run.z[variable.v()];
            variable.anchor = variable.z;
            let force = design.force(variable.v(), variable.z, self.run.u);
            let gradient = variable.with_curve(problem, force);
            if variable.slack(gradient.0) <= radius {
                survey.add(design.classes, &variable, gradient);
                let z = variable.respond(problem, force).0;
                self.set(variable.v(), z);
                variables[urges.len()] = variable;
                urges.push((z - variable.z).abs() / variable.give);
            }
        }
        variables.truncate(urges.len());
        (design.classes.violation(&survey.0), urges)
    }

    #[inline]
    fn set(&mut self, v: usize, z: f64) {
        let (design, change) = (self.run.design, z - std::mem::replace(&mut self.run.z[v], z));
        if change != 0.0 {
            design.add_features(v, change, self.run.u);
            for (r, a) in design.equalities(v).enumerate() {
                self.residuals[r] += a * change;
                self.run.u[design.features + r] += self.penalties[r] * a * change;
            }
        }
    }
}
