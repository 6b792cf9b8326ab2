//! Reaching a feasible point to start from, at little cost in kernel values.

use std::sync::Arc;

use svmfp_kernel::{Gram, Kernel};

use super::{SMALL, Solver, select};
use crate::{Accuracy, BoxProblem, BoxSolver};

/// A start that takes fewer variables than this off zero is not worth a pilot.
const PILOT_FROM: usize = 300;

impl Solver {
    /// Makes the point feasible and moves the model there, or says that there is no such point.
    pub(super) fn start(&mut self) -> bool {
        let cold = self.engine.is_none() && self.point.iter().all(|&z| z == 0.0);
        if !self.restore(1.0) {
            return false;
        }
        if self.engine.is_none() {
            self.set_precision(self.model.len() > SMALL);
        }
        // Equalities that keep the point away from zero, as in a ν-form, say how many variables must move but not
        // which. The solution for a part of the samples does, and every wrong guess costs two kernel columns.
        if cold
            && self.point.iter().filter(|&&z| z != 0.0).count() >= PILOT_FROM
            && let Some((point, share)) = self.pilot()
        {
            self.point = point;
            self.follow();
            self.restore(share.recip());
        }
        self.follow();
        true
    }

    /// Puts a solution back on the equalities, and says whether it was off them.
    pub(super) fn repair(&mut self) -> bool {
        let before = self.point.clone();
        let moved = self.restore(1.0) && self.point != before;
        if moved {
            self.follow();
        }
        moved
    }

    /// Goes on from another point, and says whether that could be made feasible.
    pub(super) fn restart_at(&mut self, point: Vec<f64>) -> bool {
        self.point = point;
        let is_feasible = self.restore(1.0);
        if is_feasible {
            self.follow();
        }
        is_feasible
    }

    /// Makes the point feasible, guided by the gradient with its kernel terms multiplied by `factor`.
    fn restore(&mut self, factor: f64) -> bool {
        let (model, mut gradient) = (&self.model, vec![0.0; self.model.len()]);
        for (id, &v) in model.order.iter().enumerate() {
            let linear = model.problem.linear[v as usize];
            gradient[v as usize] = linear + factor * (self.top.gradient[id] * model.scale[id] - linear);
        }
        model.classes.restore(&model.problem, &mut self.point, &gradient)
    }

    /// A rough solution for a share of the samples, with zeros for the rest, and that share.
    fn pilot(&mut self) -> Option<(Vec<f64>, f64)> {
        let problem = &self.model.problem;
        let variables: Vec<usize> = (0..problem.len()).filter(|&v| select::in_pilot(problem.sample[v])).collect();
        let share = Some(variables.len() as f64 / problem.len() as f64).filter(|share| (0.1..0.5).contains(share))?;
        let row = problem.equalities.iter().rposition(|row| row.value != 0.0)?;
        let mut solver = Solver::new(miniature(problem, &variables, share)?, self.account.options.clone()).ok()?;
        let steps = (4 * variables.len() as u64).min(self.account.steps_left());
        solver.solve(Accuracy::OfMultiplier { row, tolerance: 0.1 }, steps);
        self.account.progress.steps += solver.steps();
        let mut point = vec![0.0; problem.len()];
        variables.iter().zip(solver.point()).for_each(|(&v, &z)| point[v] = z);
        Some((point, share))
    }

    /// Moves the model to the point: by the commonest ratio between the two, then in the variables that differ.
    fn follow(&mut self) {
        let model = &mut self.model;
        let new: Vec<f64> =
            model.order.iter().zip(&model.scale).map(|(&v, scale)| self.point[v as usize] * scale).collect();
        let Some(engine) = self.engine.as_mut().filter(|_| new != model.z) else { return };
        let mut ratios: Vec<f64> =
            new.iter().zip(&model.z).filter(|(_, old)| **old != 0.0).map(|(new, old)| new / old).collect();
        let middle = ratios.len() / 2;
        let ratio = if ratios.is_empty() { 1.0 } else { *ratios.select_nth_unstable_by(middle, f64::total_cmp).1 };
        let differs = |&(id, old): &(u32, f64)| (new[id as usize] - old).abs() > 2.0 * f64::EPSILON * old.abs();
        let changes: Vec<_> = (0..).zip(model.z.iter().map(|z| ratio * z)).filter(differs).collect();
        (model.z, self.covered) = (new, false);
        self.rounding.rescale(&mut self.top, ratio);
        engine.apply(model, &mut self.top, changes);
        self.top.rebuild(model);
    }
}

/// A [subset](BoxProblem::subset) with kernel matrices of its own samples alone.
fn miniature(problem: &BoxProblem, variables: &[usize], share: f64) -> Option<BoxProblem> {
    let mut samples: Vec<usize> = variables.iter().map(|&v| problem.sample[v] as usize).collect();
    samples.sort_unstable();
    samples.dedup();
    let mut part = problem.subset(variables, share);
    part.sample.iter_mut().for_each(|sample| *sample = samples.partition_point(|&i| i < *sample as usize) as u32);
    for term in &mut part.terms {
        (term.gram.kernel() != Kernel::Precomputed && problem.curve.is_none()).then_some(())?;
        term.gram = Arc::new(Gram::new(Arc::new(term.gram.points().select(&samples)), term.gram.kernel()).ok()?);
    }
    Some(part)
}
