//! The solutions of one instance for all values of the traded parameter.

use super::limit::Limit;
use crate::Solver;
use crate::engine::{BoxEngine, Context, Engine, Failure, Reading, Rest};
use crate::plan::{Plan, Readings, Route};
use std::sync::Arc;
use svmfp_instance::Values;
use svmfp_lang::{Relation, Symbol};

/// A solution of the released problem.
#[derive(Clone)]
pub(super) struct Stage {
    pub(super) weight: f64,
    pub(super) total: f64,
    /// g².
    pub(super) squares: f64,
    pub(super) values: Values,
    /// A box solver's own variables.
    z: Vec<f64>,
}

impl Stage {
    /// ‖W‖ = C g.
    pub(super) fn length(&self) -> f64 {
        self.weight * self.squares.sqrt()
    }

    /// The loss s − C g².
    pub(super) fn loss(&self) -> f64 {
        (self.total - self.weight * self.squares).max(0.0)
    }
}

/// The solutions of one instance for all values of the traded parameter.
pub struct Family {
    pub(super) plan: Arc<Plan>,
    pub(super) route: Arc<Route>,
    pub(super) context: Context,
    pub(super) parameters: Values,
    pub(super) tolerance: f64,
    pub(super) weight: Symbol,
    /// The engines of the released problem, once it has been needed.
    pub(super) engines: Vec<Engine>,
    pub(super) limit: Option<Limit>,
    /// The steps that the search for the far end may take.
    pub(super) effort: u64,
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

    pub(super) fn total(&self) -> svmfp_lang::Constraint {
        self.route.derived.total().expect("a ν-form has a total")
    }

    /// The total at ν = 1.
    pub(super) fn unit(&self) -> f64 {
        self.context.instance.with(&self.at_share(1.0)).number(&self.total().right)
    }

    pub fn share_name(&self) -> svmfp_lang::Name {
        let own = || Some(self.plan.compiler.normalized().ok()?.share.as_ref()?.1.name.clone());
        self.route.derived.trade.as_ref().map(|trade| trade.1.clone()).or_else(own).unwrap_or_default()
    }

    pub(super) fn at_share(&self, share: f64) -> Values {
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

    pub(super) fn solve_with(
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
                    let is_lost = matches!(&engines[0], Engine::Conic(engine) if !engine.vouches_for(&point));
                    match (is_lost, rest) {
                        // Its next solve is rescaled.
                        (true, Rest::Converged) => {}
                        (true, _) => return Err(Failure::Unbounded(Vec::new())),
                        (false, _) => return Ok((point.values, rest)),
                    }
                }
            }
        }
    }

    pub(super) fn engines_for(&self, readings: &Arc<Readings>) -> Vec<Engine> {
        let engines = Engine::all(readings, self.plan.request.solver, &self.context);
        if engines.is_empty() { Engine::all(readings, Solver::Auto, &self.context) } else { engines }
    }

    pub(super) fn stage(&mut self, weight: f64, tolerance: f64) -> Result<(Stage, Rest), Failure> {
        if let Some(released) = self.engines.is_empty().then(|| self.route.derived.released(&self.weight)).flatten() {
            self.engines = self.engines_for(&Readings::new(released));
        }
        let (mut values, steps) = (self.at_share(1.0), self.effort.saturating_sub(self.engines[0].work()));
        values.set_numbers(&self.weight.name, weight);
        let (values, rest) = Family::solve_with(&mut self.engines, &values, tolerance, steps)?;
        let evaluator = self.context.instance.with(&values);
        let (total, squares) =
            (evaluator.number(&self.total().left), 2.0 * evaluator.number(&self.route.derived.problem.objective));
        let z = if let Engine::Boxed(engine) = &self.engines[0] { engine.z().to_vec() } else { Vec::new() };
        Ok((Stage { weight, total, squares, values, z }, rest))
    }

    /// Starts the next stage at the multiple of one that is best for `weight`, short of the bounds. That is its
    /// solution where the loss is zero.
    pub(super) fn start_on_ray(&mut self, stage: &Stage, weight: f64) {
        let factor = (stage.total / (weight * stage.squares)).min(1.0);
        self.start_at(stage.z.iter().map(|z| factor * z));
    }

    /// Starts the next stage on the line x∞ + v/C through two. That is its solution if all three are past C_max.
    pub(super) fn start_on_line(&mut self, [near, far]: [&Stage; 2], weight: f64) {
        let ratio = (weight.recip() - far.weight.recip()) / (far.weight.recip() - near.weight.recip());
        self.start_at(far.z.iter().zip(&near.z).map(|(far, near)| far + ratio * (far - near)));
    }

    fn start_at(&mut self, z: impl Iterator<Item = f64>) {
        if let Some(Engine::Boxed(engine)) = self.engines.first_mut() {
            engine.start = Some(z.collect());
        }
    }

    /// The ν-form's solution at a share, as a stage: its weight is the inverse of the total's multiplier.
    pub(super) fn stage_at(&mut self, share: f64) -> Result<Stage, Failure> {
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
        Ok(Stage { weight: multiplier.recip(), total: share * self.unit(), squares, values, z: Vec::new() })
    }
}
