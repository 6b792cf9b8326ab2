//! The search for the far end of the path, at large C.

use super::family::{Family, Stage};
use super::onset::Onset;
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
        let flat = self.stage(weight, self.tolerance).ok()?.0;
        Some(Limit { stage: self.first_flat(flat, Some(weight), &[], far.length()).ok()?, loss: 0.0, is_reached: true })
    }

    /// The stage after `near`, started on the line from the one before if ‖W‖ was `level` between them.
    fn next(&mut self, level: Option<&Stage>, near: &Stage, tolerance: f64) -> Result<(Stage, Rest), Failure> {
        let weight = near.weight * STRIDE;
        match level {
            Some(earlier) => self.start_on_line([earlier, near], weight),
            None if near.loss() < near.total / 2.0 => self.start_on_ray(near, weight),
            None => {}
        }
        self.stage(weight, tolerance)
    }

    /// Raises the weight until ‖W‖ stops growing: roughly while it still grows fast, then exactly. A solve at another
    /// weight costs far more than further digits at the same, so it steps back only where rounding may soon hide those.
    fn climb(&mut self) -> Result<Limit, Failure> {
        let reach = self.context.instance.spaces.values().map(|space| space.reach()).fold(0.0, f64::max);
        let mut tolerance = 1e-2;
        let mut near = self.stage(if reach.is_normal() { reach.recip() } else { 1.0 }, tolerance)?.0;
        let (mut flat, mut level, mut rising) = (None::<(Stage, u32)>, None, Vec::new());
        for _ in 0..60 {
            let (far, rest) = self.next(level.as_ref(), &near, tolerance)?;
            let growth =
                if far.loss() >= (1.0 - 1e-9) * far.total { 0.0 } else { (far.length() / near.length() - 1.0).abs() };
            level = (growth <= tolerance.max(1e-3)).then(|| near.clone());
            rising.extend((growth > 3.0 * tolerance).then(|| (near.weight, near.length())));
            if rest == Rest::Paused || rest == Rest::Stalled && flat.is_none() && growth > 1e-3 {
                break;
            } else if growth > 30.0 * tolerance {
                (near, flat) = (far, None);
                continue;
            } else if tolerance > self.tolerance {
                tolerance = if growth <= tolerance { self.tolerance } else { (tolerance / 100.0).max(self.tolerance) };
                let is_blurring = f64::EPSILON * STRIDE.powi(2) * far.weight * far.total * reach > self.tolerance;
                level = level.filter(|_| !is_blurring);
                near = self.stage(if is_blurring { near.weight } else { far.weight }, tolerance)?.0;
                continue;
            }
            let (first, count) = flat.take().map_or((near.clone(), 1), |(first, count)| (first, count + 1));
            let (departure, stays) = self.departure(&near, &far);
            if stays || count >= 4 || rest == Rest::Stalled {
                let loss = (far.weight * far.total - near.weight * near.total) / (far.weight - near.weight);
                let loss = if loss <= 100.0 * tolerance * near.total { 0.0 } else { loss };
                let guess = Some(departure).filter(|guess| stays && 0.0 < *guess && *guess <= first.weight);
                guess.inspect(|guess| self.start_on_line([&near, &far], *guess));
                return Ok(Limit {
                    stage: self.first_flat(first, guess, &rising, far.length())?,
                    loss,
                    is_reached: true,
                });
            }
            (near, flat) = (far, Some((first, count)));
        }
        Ok(Limit { loss: near.loss(), stage: near, is_reached: false })
    }

    /// The stage of least weight at which ‖W‖ has its limit, `length`, as it has in `flat`. `guess` is that weight unless
    /// the multipliers are not unique, and `rising` holds ‖W‖ at some weights below it.
    fn first_flat(
        &mut self,
        mut flat: Stage,
        guess: Option<f64>,
        rising: &[(f64, f64)],
        length: f64,
    ) -> Result<Stage, Failure> {
        if let Some(guess) = guess.filter(|guess| *guess < flat.weight) {
            flat = self.stage(guess, self.tolerance)?.0;
        }
        if length <= 1e-9 * (flat.weight * flat.total).sqrt() {
            return Ok(flat);
        }
        let error = 2.0 * self.tolerance;
        // Between changes of the active set, ‖W‖² is linear in the squared weight.
        let shortfall = |own: f64| (1.0 - (own / length).powi(2)) / error;
        let short =
            rising.iter().map(|&(weight, own)| (weight, shortfall(own))).filter(|own| own.0 < flat.weight).collect();
        let onset = Onset { short, high: flat.weight, is_predicted: guess.is_some() };
        let mut flats = vec![flat];
        let weight = onset.find(|weight| {
            let (stage, rest) = self.stage(weight, self.tolerance)?;
            let size = (rest == Rest::Converged).then(|| shortfall(stage.length()));
            flats.extend(size.filter(|size| *size <= 1.0).map(|_| stage));
            Ok(size)
        })?;
        flats.into_iter().find(|stage| stage.weight == weight).ok_or(Failure::Stopped)
    }
}
