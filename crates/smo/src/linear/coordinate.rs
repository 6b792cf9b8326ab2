//! Coordinate descent in random order, with an augmented Lagrangian for the equalities.
//!
//! A step costs two passes over one sample and no matrix, so this is the method for many features. It crawls on
//! ill-conditioned problems, and is therefore given a budget.

use super::run::Run;
use super::variable::{Survey, Variable};
use crate::Status;

/// Sweeps until the violation among the moving variables meets the target, and says whether it did so within the
/// budget of steps. Variables at a bound with more slack than `radius` are left out.
pub fn solve(run: &mut Run, budget: &mut f64, mut radius: f64) -> Result<bool, Status> {
    let (design, problem) = (run.design, run.design.problem);
    let penalties: Vec<f64> =
        design.classes.units.iter().map(|unit| (0.1 * run.scales.norm / (unit * unit)).min(f64::MAX)).collect();
    let stiffness = |v: usize| {
        let penalty: f64 = design.equalities(v).zip(&penalties).map(|(a, penalty)| penalty * a * a).sum();
        (design.norm(v) + penalty + problem.quadratic[v]).max(1e-9 * run.scales.norm)
    };
    let mut active: Vec<Variable> =
        (0..problem.len()).map(|v| Variable::new(problem, v, run.z[v], stiffness(v))).collect();
    let mut residuals = design.image(run.z);
    run.u[..design.features].copy_from_slice(&residuals[..design.features]);
    residuals.drain(..design.features);
    let mut random = fastrand::Rng::with_seed(run.progress.steps);
    while *budget > 0.0 {
        run.step()?;
        *budget -= active.len() as f64;
        random.shuffle(&mut active);
        // Each sweep moves the multipliers by the penalty's pull, which they then carry as the residuals change.
        run.u[design.features..]
            .iter_mut()
            .zip(penalties.iter().zip(&residuals))
            .for_each(|(y, (penalty, r))| *y += penalty * r);
        let mut survey = Survey::new(design.classes);
        let mut kept = 0;
        for at in 0..active.len() {
            if let Some(next) = active.get(at + 2) {
                design.prefetch(next.v());
            }
            let mut variable = active[at];
            let v = variable.v();
            let force = design.dot(v, run.u) + problem.linear[v] + problem.quadratic[v] * variable.z;
            let gradient = variable.with_curve(problem, force);
            if variable.slack(gradient.0) > radius {
                continue;
            }
            survey.add(design.classes, &variable, gradient);
            let z = variable.respond(problem, force).0;
            if z != variable.z {
                design.add(v, z - variable.z, run.u);
                for (r, a) in design.equalities(v).enumerate() {
                    residuals[r] += a * (z - variable.z);
                    run.u[design.features + r] += (penalties[r] - 1.0) * a * (z - variable.z);
                }
                (variable.z, variable.anchor, run.z[v]) = (z, z, z);
            }
            active[kept] = variable;
            kept += 1;
        }
        active.truncate(kept);
        let violation = design.classes.violation(&survey.0);
        run.progress.violation = violation;
        if violation <= run.target() {
            return Ok(true);
        }
        radius = 0.25 * violation;
    }
    Ok(false)
}
