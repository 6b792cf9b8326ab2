//! The search for the far end of the path, at large C.

use super::family::{Family, Stage};
use crate::Solver;
use crate::engine::{Engine, Failure, Rest};
use crate::plan::{Readings, Route};
use svmfp_lang::Relation;

/// The factor between one weight and the next on the way up.
const STRIDE: f64 = 4.0;

/// The far end of the path.
#[derive(Clone)]
pub(super) struct Limit {
    /// The solution at C_max, or the last one reached.
    pub(super) stage: Stage,
    /// The least loss s₀, or an upper bound on it.
    pub(super) loss: f64,
    pub(super) is_reached: bool,
}

impl Family {
    /// The least weight at which the line through two stages is feasible, and whether it stays so to its far end.
    fn departure(&self, near: &Stage, far: &Stage) -> (f64, bool) {
        let (problem, instance) = (&self.route.derived.problem, &self.context.instance);
        let (mut weight, mut stays) = (0.0_f64, true);
        for constraint in problem.constraints[1..].iter().filter(|own| own.relation != Relation::Equal) {
            let body = constraint.body(problem.sense) * &constraint.mask;
            let [first, second] = [near, far].map(|stage| instance.with(&stage.values).numbers(&body));
            let end = first.zip(&second, |a, b| (far.weight * b - near.weight * a) / (far.weight - near.weight));
            let size = if body.constant().is_zero() { first.largest() } else { first.largest().min(end.largest()) };
            stays &= end.values().iter().all(|end| *end >= -1e-3 * size);
            weight = first
                .zip(&end, |a, end| if end > 1e-3 * size { near.weight * (end - a) / end } else { 0.0 })
                .values()
                .iter()
                .fold(weight, |most, own| own.max(most));
        }
        (weight, stays)
    }

    pub(super) fn limit(&mut self) -> Result<Limit, Failure> {
        if self.limit.is_none() {
            self.limit =
                Some(self.separable_limit().or_else(|| self.unbounded_limit()).map_or_else(|| self.climb(), Ok)?);
        }
        self.limit.clone().ok_or(Failure::Stopped)
    }

    /// On separable data, a definite second kernel leaves the far end where the plain model has it, whatever its weight.
    fn separable_limit(&self) -> Option<Limit> {
        let (plain, correction, space) = self.route.derived.without_correction()?;
        self.context.instance.spaces[&space].kernel.is_radial().then_some(())?;
        let family = Family::new(&self.plan, &self.context, &self.parameters, self.tolerance).ok()?;
        let mut limit = Family { route: Route::new(plain), tolerance: self.tolerance, effort: self.effort, ..family }
            .climb()
            .ok()?;
        limit.stage.values.assign(&self.context.instance, &correction.target, &correction.value);
        (limit.is_reached && limit.loss == 0.0).then_some(limit)
    }

    /// Where the loss can be zero, the far end is the solution without the bounds, scaled until it meets one. Clarabel
    /// has no warm start, so for it this one problem replaces the climb.
    fn unbounded_limit(&mut self) -> Option<Limit> {
        let mut released = self.route.derived.released(&self.weight).filter(|_| self.route.readings.boxed.is_err())?;
        released.constraints.retain(|own| own.body(released.sense).constant().is_zero());
        let bounded = std::mem::replace(
            &mut self.engines,
            Engine::all(&Readings::new(released), Solver::Clarabel, &self.context),
        );
        let stages = [1.0, STRIDE].map(|weight| self.stage(weight, self.tolerance).ok().map(|stage| stage.0));
        self.engines = bounded;
        let [near, far] = [stages[0].as_ref()?, stages[1].as_ref()?];
        let weight = Some(self.departure(near, far).0).filter(|weight| weight.is_normal())?;
        Some(Limit { stage: self.first_flat(weight, far.length()).ok()?, loss: 0.0, is_reached: true })
    }

    /// Raises the weight until ‖W‖ stops growing: roughly while it still grows fast, then exactly.
    fn climb(&mut self) -> Result<Limit, Failure> {
        let reach = self.context.instance.spaces.values().map(|space| space.reach()).fold(0.0, f64::max);
        let mut tolerance = 1e-2;
        let mut near = self.stage(if reach.is_normal() { reach.recip() } else { 1.0 }, tolerance)?.0;
        let mut flat: Option<(Stage, u32)> = None;
        for _ in 0..60 {
            let (far, rest) = self.stage(near.weight * STRIDE, tolerance)?;
            let growth =
                if far.loss() >= (1.0 - 1e-9) * far.total { 0.0 } else { (far.length() / near.length() - 1.0).abs() };
            if rest == Rest::Paused || rest == Rest::Stalled && flat.is_none() && growth > 1e-3 {
                break;
            } else if growth <= 30.0 * tolerance && tolerance > self.tolerance {
                tolerance = (tolerance / 100.0).max(self.tolerance);
                near = self.stage(near.weight, tolerance)?.0;
                continue;
            } else if growth > 30.0 * tolerance {
                (near, flat) = (far, None);
                continue;
            }
            let (first, count) = flat.take().map_or((near.clone(), 1), |(first, count)| (first, count + 1));
            let (departure, stays) = self.departure(&near, &far);
            if stays || count >= 4 || rest == Rest::Stalled {
                let loss = (far.weight * far.total - near.weight * near.total) / (far.weight - near.weight);
                let loss = if loss <= 100.0 * tolerance * near.total { 0.0 } else { loss };
                let guess = if stays && departure > 0.0 { departure.min(first.weight) } else { first.weight };
                return Ok(Limit { stage: self.first_flat(guess, far.length())?, loss, is_reached: true });
            }
            (near, flat) = (far, Some((first, count)));
        }
        Ok(Limit { loss: near.loss(), stage: near, is_reached: false })
    }

    /// The least weight at which ‖W‖ is at its limit. `guess` is that weight unless the multipliers are not unique.
    fn first_flat(&mut self, guess: f64, length: f64) -> Result<Stage, Failure> {
        let (mut high, mut low, mut trial) = (self.stage(guess, self.tolerance)?.0, 0.0, 0.98 * guess);
        for round in 0..if length > 1e-9 * (high.weight * high.total).sqrt() { 24 } else { 0 } {
            let (stage, rest) = self.stage(trial, self.tolerance)?;
            let is_flat = stage.length() >= length * (1.0 - self.tolerance) && rest == Rest::Converged;
            if is_flat {
                high = stage
            } else {
                low = trial
            }
            if round == 0 && !is_flat || low > 0.9999 * high.weight || rest != Rest::Converged {
                break;
            }
            trial = if low == 0.0 { high.weight / 2.0 } else { (low * high.weight).sqrt() };
        }
        Ok(high)
    }
}
