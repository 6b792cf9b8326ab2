//! The range in which a parameter changes the solution.
//!
//! Every end is found on the ν-form with its total s set free: minimise ½ C g² − s. Below C_min the total is as large
//! as the bounds allow. Above C_max the vector C·x(C) expands to stays the same, and x(C) = x∞ + v/C runs in a straight
//! line to a point with g = 0; C_max is where that line leaves the feasible set.

use crate::Solver;
use crate::engine::{BoxEngine, Context, Engine, Failure, Reading, Rest};
use crate::plan::{Plan, Readings, Route};
use crate::solve::run;
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use svmfp_instance::Values;
use svmfp_kernel::Kernel;
use svmfp_lang::{Relation, Symbol};

/// The factor between one weight and the next on the way up.
const STRIDE: f64 = 4.0;

/// Up to this many rows, an end that only Clarabel can find is looked for although the model has a faster solver.
const SMALL: usize = 2000;

/// The range of one parameter; `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Extent {
    /// For ν only: the value up to which w = 0, or an upper bound on it if the ranges are not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero: Option<f64>,
    /// The lower end.
    pub min: Option<f64>,
    /// The upper end.
    pub max: Option<f64>,
}

/// The ranges of ν and of the parameters that are equivalent to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Bounds {
    /// Each parameter's range.
    #[serde(flatten)]
    pub parameters: BTreeMap<String, Extent>,
    /// Whether the end of the path was reached. If not, the solution still changes at the ends given for large C.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub complete: bool,
}

impl Bounds {
    /// The range that several class pairs share.
    pub(crate) fn meet(mut self, other: Bounds) -> Bounds {
        let pick = |a: Option<f64>, b: Option<f64>, pick: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(pick);
        for (own, theirs) in
            self.parameters.iter_mut().filter_map(|(name, own)| Some((own, other.parameters.get(name)?)))
        {
            *own = Extent {
                zero: pick(own.zero, theirs.zero, f64::max),
                min: pick(own.min, theirs.min, f64::max),
                max: pick(own.max, theirs.max, f64::min),
            };
        }
        Bounds { complete: self.complete && other.complete, ..self }
    }
}

/// A solution of the released problem.
#[derive(Clone)]
struct Stage {
    weight: f64,
    total: f64,
    /// g².
    squares: f64,
    values: Values,
}

impl Stage {
    /// ‖W‖ = C g.
    fn length(&self) -> f64 {
        self.weight * self.squares.sqrt()
    }

    /// The loss s − C g².
    fn loss(&self) -> f64 {
        (self.total - self.weight * self.squares).max(0.0)
    }
}

/// The far end of the path.
#[derive(Clone)]
struct Limit {
    /// The solution at C_max, or the last one reached.
    stage: Stage,
    /// The least loss s₀, or an upper bound on it.
    loss: f64,
    is_reached: bool,
}

/// The solutions of one instance for all values of the traded parameter.
pub struct Family {
    plan: Arc<Plan>,
    route: Arc<Route>,
    context: Context,
    parameters: Values,
    tolerance: f64,
    weight: Symbol,
    /// The engines of the released problem, once it has been needed.
    engines: Vec<Engine>,
    limit: Option<Limit>,
    /// The steps that the search for the far end may take.
    effort: u64,
}

impl Family {
    pub fn new(plan: &Arc<Plan>, context: &Context, parameters: &Values, tolerance: f64) -> Result<Family, Failure> {
        let reason = || {
            Failure::Refused(plan.compiler.form(svmfp_forms::Form::Nu).err().map_or(
                "its ν-form does not set a sum over the rows against squared norms, so ν has no computed range".into(),
                |reason| reason.0,
            ))
        };
        let route = plan.family().ok_or_else(reason)?.clone();
        let (weight, effort) = (Symbol::positive("#cost"), 1000 * context.instance.rows as u64 + 2_000_000);
        Ok(Family {
            plan: plan.clone(),
            route,
            context: context.clone(),
            parameters: parameters.clone(),
            tolerance: tolerance.min(1e-6),
            weight,
            engines: vec![],
            limit: None,
            effort,
        })
    }

    /// Works to a looser tolerance, and gives up on the far end after so many steps.
    pub fn roughen(&mut self, tolerance: f64, steps: u64) {
        self.tolerance = tolerance;
        self.limit_steps(steps);
    }

    /// Gives up on the far end after so many steps.
    pub fn limit_steps(&mut self, steps: u64) {
        self.effort = steps + 20_000;
    }

    fn total(&self) -> &svmfp_lang::Constraint {
        self.route.derived.total().expect("a ν-form has a total")
    }

    /// The total at ν = 1.
    fn unit(&self) -> f64 {
        self.context.instance.with(&self.at_share(1.0)).number(&self.total().right)
    }

    pub fn share_name(&self) -> svmfp_lang::Name {
        let own = || Some(self.plan.compiler.normalized().ok()?.share.as_ref()?.1.name.clone());
        self.route.derived.trade.as_ref().map(|trade| trade.1.clone()).or_else(own).unwrap_or_default()
    }

    fn at_share(&self, share: f64) -> Values {
        let mut values = self.parameters.clone();
        values.set_numbers(&self.share_name(), share);
        values
    }

    /// The largest ν, if the bounds alone tell it.
    pub fn reachable(&self) -> Option<f64> {
        self.route.readings.boxed.as_ref().ok()?;
        let (low, high) = BoxEngine::new(self.route.readings.clone(), Solver::Smo, self.context.clone())
            .range_of_total(&self.at_share(1.0))?;
        Some(if self.total().relation == Relation::AtMost { -low } else { high } / self.unit())
    }

    /// The largest ν.
    pub fn max(&mut self) -> Option<f64> {
        self.reachable()
            .or_else(|| Some(self.stage(0.0, self.tolerance).ok()?.0.total / self.unit()))
            .filter(|max| max.is_finite())
    }

    /// The ν up to which w = 0; or, if the end of the path is out of reach, the least ν that could be solved.
    pub fn zero(&mut self) -> Option<Result<f64, f64>> {
        let limit = self.route.can_vanish.then(|| self.limit().ok())??;
        Some(if limit.is_reached { Ok(limit.loss / self.unit()) } else { Err(limit.stage.total / self.unit()) })
    }

    /// The values of θ that some parameter gives.
    pub fn theta_range(&mut self) -> Option<(f64, f64)> {
        let split = self.plan.compiler.normalized().ok()?.split.as_ref().ok()?.clone();
        let (zero, max) = (self.zero()?.ok()? * self.unit(), self.max()? * self.unit());
        Some((split.gain_at(zero)?, split.gain_at(max)?))
    }

    fn solve_with(
        engines: &mut Vec<Engine>,
        values: &Values,
        tolerance: f64,
        steps: u64,
    ) -> Result<(Values, Rest), Failure> {
        loop {
            match engines[0].solve(values, tolerance, steps) {
                Err(Failure::Refused(_)) if engines.len() > 1 => drop(engines.remove(0)),
                rest => {
                    let (rest, point) = (rest?, engines[0].point(Reading::Plain).ok_or(Failure::Stopped)?);
                    // Clarabel may end far out on a ray without calling the problem unbounded.
                    let is_lost = engines[0].solver() == Solver::Clarabel
                        && !(point.optimality <= 1e-4 && point.bound.abs() < 1e30);
                    return if is_lost { Err(Failure::Unbounded(Vec::new())) } else { Ok((point.values, rest)) };
                }
            }
        }
    }

    fn engines_for(&self, readings: &Arc<Readings>) -> Vec<Engine> {
        let engines = Engine::all(readings, self.plan.request.solver, &self.context);
        if engines.is_empty() { Engine::all(readings, Solver::Auto, &self.context) } else { engines }
    }

    fn stage(&mut self, weight: f64, tolerance: f64) -> Result<(Stage, Rest), Failure> {
        if let Some(released) = self.engines.is_empty().then(|| self.route.derived.released(&self.weight)).flatten() {
            self.engines = self.engines_for(&Readings::new(released));
        }
        let (mut values, steps) = (self.at_share(1.0), self.effort.saturating_sub(self.engines[0].work()));
        values.set_numbers(&self.weight.name, weight);
        let (values, rest) = Family::solve_with(&mut self.engines, &values, tolerance, steps)?;
        let evaluator = self.context.instance.with(&values);
        let (total, squares) =
            (evaluator.number(&self.total().left), 2.0 * evaluator.number(&self.route.derived.problem.objective));
        Ok((Stage { weight, total, squares, values }, rest))
    }

    /// The ν-form's solution at a share, as a stage: its weight is the inverse of the total's multiplier.
    fn stage_at(&mut self, share: f64) -> Result<Stage, Failure> {
        let (values, _) = Family::solve_with(
            &mut self.engines_for(&self.route.readings),
            &self.at_share(share),
            self.tolerance,
            self.effort,
        )?;
        let evaluator = self.context.instance.with(&values);
        let (multiplier, squares) = (
            evaluator.number(&(&self.total().multiplier()).into()),
            2.0 * evaluator.number(&self.route.derived.problem.objective),
        );
        Ok(Stage { weight: multiplier.recip(), total: share * self.unit(), squares, values })
    }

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

    fn limit(&mut self) -> Result<Limit, Failure> {
        if self.limit.is_none() {
            self.limit =
                Some(self.separable_limit().or_else(|| self.unbounded_limit()).map_or_else(|| self.climb(), Ok)?);
        }
        self.limit.clone().ok_or(Failure::Stopped)
    }

    /// On separable data, a definite second kernel leaves the far end where the plain model has it, whatever its weight.
    fn separable_limit(&self) -> Option<Limit> {
        let (plain, correction, space) = self.route.derived.without_correction()?;
        matches!(self.context.instance.spaces[&space].kernel, Kernel::Rbf { .. } | Kernel::Laplacian { .. })
            .then_some(())?;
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

    /// The value of each parameter that gives the same solution as a stage.
    fn equivalents(&self, stage: &Stage) -> BTreeMap<String, f64> {
        let (instance, derived, mut values) = (&self.context.instance, &self.route.derived, stage.values.clone());
        let share = stage.total / self.unit();
        values.set_numbers(&self.share_name(), share);
        values.set_numbers(&self.total().name, stage.weight.recip());
        derived.to_dual.iter().for_each(|way_back| run(way_back, instance, &mut values));
        let is_new = |name: &str| self.plan.compiler.model().parameter(name).is_none() && derived.trade.is_some();
        let mut found: BTreeMap<_, _> = self
            .plan
            .equivalents
            .iter()
            .filter(|own| is_new(own.0))
            .map(|(name, expr)| (name.to_string(), instance.with(&values).number(expr)))
            .collect();
        found.extend(derived.trade.iter().filter_map(|(old, _)| Some((old.to_string(), values.number(old)?))));
        found.insert(self.share_name().to_string(), share);
        found
    }

    /// The ranges of ν and of every equivalent parameter.
    pub fn bounds(&mut self) -> Result<Bounds, Failure> {
        let (name, top) = (self.share_name().to_string(), self.max());
        let declared =
            self.route.derived.problem.parameter(&name).map_or(f64::INFINITY, |own| own.range.closure().high);
        let (ends, zero, complete) = if self.route.can_vanish {
            let limit = self.limit()?;
            let has_range = top.filter(|top| limit.loss < top * self.unit() * (1.0 - 1e-6));
            let is_affordable = !self.route.has_weighted_total
                || self.route.readings.boxed.is_err()
                || self.context.instance.rows <= SMALL;
            let full = has_range.filter(|_| is_affordable).map(|top| self.stage_at(top * (1.0 - 1e-7))).transpose()?;
            let vanished = BTreeMap::from([(name.clone(), top.unwrap_or(f64::NAN))]);
            let ends = if top == has_range {
                [self.equivalents(&limit.stage), full.map(|full| self.equivalents(&full)).unwrap_or_default()]
            } else {
                [vanished.clone(), vanished]
            };
            (ends, limit.loss / self.unit(), limit.is_reached)
        } else if let Some((old, _)) = self.route.derived.trade.clone() {
            // The total is what the parameter charges for: it vanishes at the largest useful value, and is largest at 0.
            let (least, free) = (self.stage_at(1e-7)?, self.unpriced()?);
            let mut ends = [self.equivalents(&least), BTreeMap::from([(old.to_string(), 0.0), (name.clone(), free)])];
            ends[0].retain(|own, _| **own == *old);
            ends[0].insert(name.clone(), 0.0);
            (ends, 0.0, true)
        } else {
            (
                [0.0, top.unwrap_or(declared).min(declared)].map(|share| BTreeMap::from([(name.clone(), share)])),
                0.0,
                true,
            )
        };
        let extent = |key: &String| {
            let [first, second] =
                [&ends[0], &ends[1]].map(|end| end.get(key).copied().filter(|value| value.is_finite()));
            let rises = first
                .zip(second)
                .map_or(*key == name || key == "Delta" || key == "theta", |(first, second)| first <= second);
            (
                key.clone(),
                if rises {
                    Extent { zero: None, min: first, max: second }
                } else {
                    Extent { zero: None, min: second, max: first }
                },
            )
        };
        let mut parameters: BTreeMap<_, _> = ends[0].keys().map(extent).collect();
        let own = parameters.entry(name).or_default();
        (own.zero, own.max) =
            (Some(zero), if self.route.can_vanish { top.map(|top| top.min(declared)) } else { own.max });
        Ok(Bounds { parameters, complete })
    }

    /// The ν of the solution in which the total costs next to nothing.
    fn unpriced(&mut self) -> Result<f64, Failure> {
        let least = self.stage_at(1e-7)?.weight.abs();
        let mut released = self.route.derived.released(&self.weight).ok_or(Failure::Stopped)?;
        released.objective = released.objective + &self.total().left * 2;
        let mut values = self.at_share(1.0);
        values.set_numbers(&self.weight.name, 1e5 * least);
        let (values, _) =
            Family::solve_with(&mut self.engines_for(&Readings::new(released)), &values, self.tolerance, self.effort)?;
        Ok(self.context.instance.with(&values).number(&self.total().left) / self.unit())
    }
}
