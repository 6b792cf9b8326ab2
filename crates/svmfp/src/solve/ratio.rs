//! Ratios written by the user, by the variable transformation or by Dinkelbach's iteration.

use super::certificate::{Bound, Candidate, run};
use super::{Answer, Session, Stop, better};
use crate::engine::{Engine, Failure, Point, Reading, Rest};
use crate::plan::Readings;
use crate::{Method, Solver, Status, significant};
use svmfp_forms::{Ratio, RatioRule};
use svmfp_instance::Values;
use svmfp_lang::{Curvature, Expr, Problem, Role, Symbol};

/// The most convex problems that Dinkelbach's iteration solves.
const ITERATIONS: usize = 60;

impl Session {
    fn clarabel(&self, problem: Problem) -> Engine {
        Engine::all(&Readings::new(problem), Solver::Clarabel, &self.context).remove(0)
    }

    fn run_once(&mut self, engine: &mut Engine, parameters: &Values) -> Result<(Point, Rest), Failure> {
        let before = engine.steps();
        let rest = engine.solve(parameters, self.tolerance.min(1e-6), 0);
        self.ran.1 += engine.steps() - before;
        Ok((rest.clone().and_then(|_| engine.point(Reading::Exact).ok_or(Failure::Stopped))?, rest?))
    }

    /// The least value of a convex expression over the model's set, and the size of its terms there.
    fn least(&mut self, ratio: &Ratio, cost: &Expr, parameters: &Values) -> Result<(f64, f64), Stop> {
        match self.run_once(&mut self.clarabel(ratio.with_cost(cost.clone())), parameters) {
            Ok((point, _)) => {
                Ok((point.bound, self.context.instance.with(&point.values).magnitude(cost).scalar().max(1e-2)))
            }
            Err(Failure::Unbounded(_)) => Ok((f64::NEG_INFINITY, 0.0)),
            Err(failure) => Err(self.explain(&self.plan.primal, failure)),
        }
    }

    fn is_never_negative(&mut self, ratio: &Ratio, expr: &Expr, parameters: &Values) -> Result<bool, Stop> {
        let model = self.plan.compiler.model();
        let is_stated = model
            .constraints
            .iter()
            .any(|own| own.body(model.sense).multiple_of(expr).is_some_and(|factor| factor.is_positive()));
        if is_stated || model.ranges().of(expr).low >= 0.0 {
            return Ok(true);
        }
        let is_convex = model.ranges().is(expr, Curvature::Convex);
        Ok(is_convex && self.least(ratio, expr, parameters).map(|(least, size)| least >= -1e-7 * size)?)
    }

    /// The ratio with a denominator that is never negative, if it meets the assumptions of a convex fractional program.
    fn checked(&mut self, mut ratio: Ratio, parameters: &Values) -> Result<Ratio, Stop> {
        let refuse = |message: String| Err(Stop::Failed(Failure::Refused(message)));
        if !self.is_never_negative(&ratio, &ratio.bottom.clone(), parameters)? {
            match ratio.negated() {
                Some(negated) if self.is_never_negative(&negated, &negated.bottom, parameters)? => ratio = negated,
                _ => {
                    return refuse(format!(
                        "the denominator `{0}` can change sign; add a constraint that keeps it on one side, such as `{0} >= 0`",
                        ratio.bottom
                    ));
                }
            }
        }
        match ratio.bend {
            Some(Curvature::Convex)
                if self.least(&ratio, &ratio.top, parameters).is_ok_and(|(least, size)| least > -1e-9 * size) =>
            {
                Err(Stop::verdict(
                    Status::Infeasible,
                    format!(
                        "with a convex denominator the ratio is convex only where `{}` is positive, and no feasible point makes it so",
                        -&ratio.top
                    ),
                ))
            }
            Some(Curvature::Concave) if !self.is_never_negative(&ratio, &ratio.top, parameters)? => refuse(format!(
                "with a concave denominator the ratio is convex only while `{}` is not negative, and it can be",
                ratio.top
            )),
            _ => Ok(ratio),
        }
    }

    fn measure(&self, values: Values, point: &Point, least: f64) -> Candidate {
        let (model, instance) = (self.plan.compiler.model(), &self.context.instance);
        let cost = least + instance.with(&values).number(&model.cost().constant());
        Candidate::new(&self.plan, instance, values, point, Bound { cost, violation: 0.0 })
    }

    pub(super) fn solve_ratio(&mut self, ratio: Ratio, parameters: &Values) -> Result<Answer, Stop> {
        let ratio = self.checked(ratio, parameters)?;
        let result = if self.plan.request.method == Some(Method::Parametric) {
            self.iterate(&ratio, parameters)
        } else {
            self.transform(&ratio, parameters)
        };
        match result {
            Ok(candidate) => Ok(Answer { candidate, own: Values::default() }),
            Err(Stop::Failed(Failure::Unbounded(_))) => {
                Err(Stop::verdict(Status::Unbounded, "the ratio has no optimum: it improves without end"))
            }
            Err(Stop::Failed(failure)) => Err(self.explain(&self.plan.primal, failure)),
            Err(stop) => Err(stop),
        }
    }

    fn transform(&mut self, ratio: &Ratio, parameters: &Values) -> Result<Candidate, Stop> {
        let (pass, instance, mut best) = (ratio.transformed(), self.context.instance.clone(), None);
        let mut engine = self.clarabel(pass.problem.clone());
        loop {
            let (point, rest) = self.run_once(&mut engine, parameters)?;
            let (mut values, least) = (point.values.clone(), ratio.least(point.bound));
            let t = pass.problem.variables.get(self.plan.compiler.model().variables.len());
            let runs_away = t.and_then(|t| values.number(&t.name)).is_some_and(|t| t.abs() <= 1e-9);
            run(&pass.way_back, &instance, &mut values);
            let candidate = self.measure(values, &point, least);
            if ratio.rule() == RatioRule::FixNumerator && point.bound.abs() <= 1e-9 {
                return Err(Failure::Unbounded(Vec::new()).into());
            } else if runs_away {
                self.least(ratio, &Expr::zero(), parameters)?;
                let value = significant(candidate.bound.cost * self.plan.compiler.model().sense.sign() as f64, 6);
                return Err(Stop::verdict(
                    Status::Unbounded,
                    format!(
                        "the ratio approaches {value} as the variables grow without end, and never reaches it; bound them"
                    ),
                ));
            } else if candidate.error() <= self.tolerance {
                return Ok(candidate);
            }
            best = better(best, Some(Box::new(candidate)));
            if rest == Rest::Stalled {
                return Err(Stop::Short(best));
            }
        }
    }

    /// Minimises `top − level · bottom` and moves the level to the ratio there. A level at which that minimum is not
    /// negative bounds the least ratio from below, so each trial aims a little past the best point so far.
    fn iterate(&mut self, ratio: &Ratio, parameters: &Values) -> Result<Candidate, Stop> {
        let (level, instance) =
            (Symbol { role: Role::Parameter, ..Symbol::positive("#level") }, self.context.instance.clone());
        let mut engine = self.clarabel(ratio.with_cost(&ratio.top - Expr::from(&level) * &ratio.bottom));
        let (mut values, mut trial, mut best) = (parameters.clone(), 0.0, None::<(f64, Point)>);
        for _ in 0..ITERATIONS {
            values.set_numbers(&level.name, trial);
            let point = match self.run_once(&mut engine, &values) {
                // The level is above the least ratio, which a ray approaches: go further down.
                Err(Failure::Unbounded(_)) => {
                    trial = 2.0 * trial - 1.0;
                    continue;
                }
                result => result?.0,
            };
            let evaluator = instance.with(&point.values);
            let (reached, is_bound) =
                (evaluator.number(&ratio.top) / evaluator.number(&ratio.bottom), point.bound >= 0.0);
            if reached.is_finite() && best.as_ref().is_none_or(|best| reached < best.0) {
                best = Some((reached, point));
            }
            let Some((least, point)) = &best else {
                trial += 4.0 * trial.abs() + 1.0;
                continue;
            };
            let candidate = self.measure(point.values.clone(), point, trial);
            if is_bound && candidate.error() <= self.tolerance || *least == 0.0 {
                return Ok(candidate);
            }
            // A point with next to no denominator has a huge ratio, so the level rises only step by step.
            trial = (least - self.tolerance / 2.0 * candidate.cost.abs()).min(trial + 4.0 * trial.abs() + 1.0);
        }
        Err(Stop::Short(None))
    }
}
