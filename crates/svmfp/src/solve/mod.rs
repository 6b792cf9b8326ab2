//! Solves one two-class or class-free instance until its answer is certified.
//!
//! A solver's own word counts for nothing. After each run the point is carried back to the model and measured there;
//! if it falls short, the solve goes on: another reading of the same point, a tighter tolerance, the next solver, and
//! last Clarabel on the model as written.

mod certificate;
mod diagnose;
mod fractional;
mod ratio;
mod summary;

pub use certificate::{Candidate, run};

use crate::engine::{Context, Engine, Failure, Point, Reading, Rest};
use crate::plan::{Plan, Route};
use crate::{Method, Solver, Status};

use std::sync::Arc;
use svmfp_forms::Form;
use svmfp_instance::Values;

/// Twice the precision gains at most this factor, since the solution itself stays in f64.
const REFINABLE: f64 = 100.0;
/// A point with this error shows that w is more than rounding, although a tighter tolerance is out of reach.
const USABLE: f64 = 1e-3;

/// Why an attempt ends without a certified answer.
pub enum Stop {
    /// There is a verdict.
    Verdict(Status, String),
    /// An engine has no point.
    Failed(Failure),
    /// An engine's best point is not good enough.
    Short(Option<Box<Candidate>>),
}

impl Stop {
    fn verdict(status: Status, message: impl Into<String>) -> Stop {
        Stop::Verdict(status, message.into())
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Stop {
        Stop::Failed(failure)
    }
}

/// A certified answer.
pub struct Answer {
    pub candidate: Candidate,
    /// The solution of the form that was solved.
    pub own: Values,
}

/// One instance with its solvers, which start from their last solutions.
pub struct Session {
    pub plan: Arc<Plan>,
    pub context: Context,
    pub tolerance: f64,
    engines: Vec<Engine>,
    /// Whether w was next to zero in the last solve.
    has_vanished: bool,
    /// Whether it was so near that rounding moves the margins in their third or fourth digit.
    is_blurred: bool,
    /// Whether rounding stopped a box solver in it.
    has_stalled: bool,
    /// The usable range of ν, with the other parameters that it was computed for.
    usable: Option<(Values, diagnose::Usable)>,
    /// The solver that ran last, and the steps of the last solve.
    pub ran: (Solver, u64),
}

fn better(old: Option<Box<Candidate>>, new: Option<Box<Candidate>>) -> Option<Box<Candidate>> {
    old.into_iter().chain(new).min_by(|a, b| a.error().total_cmp(&b.error()))
}

impl Session {
    pub fn new(plan: Arc<Plan>, context: Context, tolerance: f64) -> Session {
        let engines = match plan.ratio {
            Some(_) => Vec::new(),
            None => Engine::all(&plan.solved().readings, plan.request.solver, &context),
        };
        Session {
            plan,
            context,
            tolerance,
            engines,
            has_vanished: false,
            is_blurred: false,
            has_stalled: false,
            usable: None,
            ran: (Solver::Clarabel, 0),
        }
    }

    pub fn solve(&mut self, parameters: &Values) -> Result<Answer, Stop> {
        (self.ran.1, self.has_vanished, self.is_blurred, self.has_stalled) = (0, false, false, false);
        if let Some(ratio) = self.plan.ratio.clone() {
            return self.solve_ratio(ratio, parameters);
        }
        self.check_range(parameters)?;
        let (mut engines, mut best, mut failure) = (std::mem::take(&mut self.engines), None, None);
        let mut found = None;
        for engine in &mut engines {
            match self.attempt(engine, parameters) {
                Err(Stop::Short(candidate)) => best = better(best, candidate),
                Err(Stop::Failed(Failure::Refused(reason))) => drop(failure.get_or_insert(Failure::Refused(reason))),
                Err(Stop::Failed(verdict @ (Failure::Infeasible(_) | Failure::Unbounded(_)))) => {
                    failure = Some(verdict);
                    break;
                }
                done => found = Some(done),
            }
            if found.is_some() {
                break;
            }
        }
        self.engines = engines;
        found.unwrap_or_else(|| self.last_resort(parameters, best, failure))
    }

    /// Runs one engine, and notes that it ran.
    fn attempt(&mut self, engine: &mut Engine, parameters: &Values) -> Result<Answer, Stop> {
        let (plan, before) = (self.plan.clone(), engine.steps());
        let result = match (&plan.fractional, engine.solver(), plan.request.method) {
            (None, ..) => self.converge(&plan.route, engine, parameters),
            (Some([_, transformed]), _, Some(Method::Transform)) => self.converge(transformed, engine, parameters),
            (Some([_, transformed]), Solver::Clarabel, None) => {
                self.with_clarabel(transformed, |session, engine| session.converge(transformed, engine, parameters))
            }
            (Some([normalized, _]), ..) => self.search_theta(normalized, engine, parameters),
        };
        if !matches!(result, Err(Stop::Failed(Failure::Refused(_)))) {
            self.ran = (engine.solver(), self.ran.1 + engine.steps() - before);
        }
        result
    }

    /// Does something with a Clarabel engine of its own, and counts its iterations.
    fn with_clarabel<T>(&mut self, route: &Route, work: impl FnOnce(&mut Session, &mut Engine) -> T) -> T {
        let mut engine = Engine::all(&route.readings, Solver::Clarabel, &self.context).remove(0);
        let result = work(self, &mut engine);
        self.ran.1 += engine.steps();
        result
    }

    /// The steps after which a solver is looked in on, and those after which it is given up.
    pub fn step_limits(&self) -> (u64, u64) {
        let rows = self.context.instance.rows as u64;
        let can_hand_over = self.plan.request.solver == Solver::Auto && rows <= 2000;
        (200 * rows + 20_000, if can_hand_over { 5000 * rows + 500_000 } else { 20_000 * rows + 20_000_000 })
    }

    /// Solves a route more and more tightly until the certificate holds.
    fn converge(&mut self, route: &Route, engine: &mut Engine, parameters: &Values) -> Result<Answer, Stop> {
        let ((mut steps, limit), start) = (self.step_limits(), engine.work());
        if route.can_vanish {
            // Where w = 0 no accuracy is ever reached, and only a look at the point shows that.
            steps /= 10;
        }
        let (mut tolerance, mut best) = (self.tolerance, None);
        loop {
            let rest = engine.solve(parameters, tolerance, steps)?;
            let Some(point) = engine.point(Reading::Plain) else { return Err(Stop::Short(best)) };
            if route.can_vanish {
                self.check_margin(route, &point, (rest, engine.work() - start), parameters)?;
            }
            let candidate = self.certify(route, engine, &point, rest);
            let candidate = if rest == Rest::Stalled { candidate.at_rounding_floor() } else { candidate };
            let error = candidate.error();
            if error <= self.tolerance {
                return Ok(Answer { candidate, own: point.values });
            }
            best = better(best, Some(Box::new(candidate)));
            self.has_stalled |= rest == Rest::Stalled && engine.solver() != Solver::Clarabel;
            match rest {
                Rest::Paused if engine.work() - start < limit => steps *= 2,
                Rest::Converged if tolerance > 1e-14 => {
                    tolerance = tolerance.min(point.optimality.max(tolerance / 10.0))
                        * (0.7 * self.tolerance / error).clamp(0.01, 0.7)
                }
                Rest::Stalled if point.optimality <= REFINABLE * self.tolerance.max(USABLE) && engine.refine() => {
                    tolerance = self.tolerance
                }
                _ => return Err(Stop::Short(best)),
            }
        }
    }

    /// The best candidate that the engine's state gives.
    fn certify(&self, route: &Route, engine: &Engine, point: &Point, rest: Rest) -> Candidate {
        let (plan, instance) = (&*self.plan, &*self.context.instance);
        let mut best = Candidate::recover(plan, route, instance, point).or_zero_loss(plan, instance, self.tolerance);
        // A gap that is nearly closed is closed more cheaply by solving on, if the solver can.
        let (first, wide) = (best.clone(), self.tolerance * if rest == Rest::Stalled { 1.0 } else { 2.0 });
        for reading in [Reading::Sampled, Reading::Lifted, Reading::Exact] {
            let is_useful = match reading {
                Reading::Lifted => best.gap() > wide && route.derived.to_dual.is_some(),
                _ => best.is_held_back_by_rounding(self.tolerance) || engine.solver() == Solver::Clarabel,
            };
            let Some(other) = (best.error() > self.tolerance && is_useful).then(|| engine.point(reading)).flatten()
            else {
                continue;
            };
            let (point, mut other) = (&other, Candidate::recover(plan, route, instance, &other));
            if reading == Reading::Lifted {
                other = other.with_multipliers_of(&first, plan, instance, point);
            }
            let other = other.or_with(first.bound).or_zero_loss(plan, instance, self.tolerance);
            best = std::cmp::min_by(best, other, |a, b| a.error().total_cmp(&b.error()));
        }
        // Tidying is for what solving on will not mend: an interior point's fuzz, rounding, or a gap that stays wide.
        let is_final = engine.solver() == Solver::Clarabel || rest == Rest::Stalled;
        if best.error() <= self.tolerance || !is_final && best.gap() <= wide {
            return best;
        }
        let others = Some(&first).filter(|_| is_final && first.cost != best.cost);
        let tidied =
            [&best].into_iter().chain(others).flat_map(|own| own.tidied(plan, instance, point, self.tolerance));
        let certified = tidied
            .map(|own| own.or_zero_loss(plan, instance, self.tolerance))
            .find(|own| own.error() <= self.tolerance);
        certified.unwrap_or(best)
    }

    /// Runs Clarabel on the model itself, unless that has been done or `values` lack one of its parameters.
    fn solve_as_written(&mut self, values: &Values) -> Result<Answer, Stop> {
        let plan = self.plan.clone();
        let parameters = &plan.compiler.model().parameters;
        let given = values.only(parameters.iter().map(|own| &own.name));
        let is_complete =
            parameters.iter().all(|own| given.number(&own.name).is_some_and(|value| own.range.contains(value)));
        let is_tried = plan.route.derived.form == Form::Primal && self.ran.0 == Solver::Clarabel;
        match is_complete && !is_tried {
            true => self.with_clarabel(&plan.primal, |session, engine| session.converge(&plan.primal, engine, &given)),
            false => Err(Stop::Short(None)),
        }
    }

    /// The answer from the model as written, at parameters that the `best` point of the dual gave. A traded parameter and
    /// the equivalent ones stand only if that point is optimal too.
    fn vouch(&mut self, mut answer: Answer, best: Option<Box<Candidate>>) -> Result<Answer, Stop> {
        let optimum = answer.candidate.cost;
        let agrees = |best: &Candidate| (best.bound.cost - optimum).abs() <= self.tolerance * optimum.abs() + 1e-9;
        answer.candidate.equivalents = match best {
            Some(best) if agrees(&best) => best.equivalents,
            best if self.plan.route.derived.trade.is_some() => return Err(Stop::Short(best)),
            _ => Vec::new(),
        };
        self.ran.0 = Solver::Clarabel;
        Ok(Answer { own: Values::default(), ..answer })
    }

    /// Clarabel on the model as written: it polishes a point whose way back was ill-conditioned, and it has the last
    /// word on a problem without a solution, in the user's own constraints.
    fn last_resort(
        &mut self,
        parameters: &Values,
        best: Option<Box<Candidate>>,
        failure: Option<Failure>,
    ) -> Result<Answer, Stop> {
        let plan = self.plan.clone();
        let is_forced = plan.request.form.is_some() || plan.request.solver != Solver::Auto;
        if let (Some(refused @ Failure::Refused(_)), None, true) = (&failure, &best, is_forced) {
            return Err(Stop::Failed(refused.clone()));
        }
        if best.as_ref().is_some_and(|best| best.error() <= USABLE) {
            (self.has_vanished, self.is_blurred) = (false, false);
        }
        self.check_solvable(parameters)?;
        let may_polish =
            matches!(plan.request.solver, Solver::Auto | Solver::Clarabel) && plan.route.derived.form != Form::Primal;
        let polished = match &best {
            Some(best) if may_polish => self.solve_as_written(&best.values),
            Some(_) => Err(Stop::Short(None)),
            None => self.solve_as_written(parameters),
        };
        // A point that is feasible on both sides refutes any verdict.
        let is_refuted = best.as_ref().is_some_and(|best| best.worst_violation() <= 1e-2 && best.gap().is_finite());
        match (polished, failure) {
            (Err(Stop::Failed(Failure::Infeasible(_) | Failure::Unbounded(_)) | Stop::Short(None)), _)
                if is_refuted =>
            {
                Err(Stop::Short(best))
            }
            (Ok(answer), _) if may_polish => self.vouch(answer, best),
            (Err(Stop::Failed(verdict @ (Failure::Infeasible(_) | Failure::Unbounded(_)))), _) => {
                Err(self.explain(&plan.primal, verdict))
            }
            (Err(Stop::Failed(Failure::Stopped)), _) => Err(Stop::Failed(Failure::Stopped)),
            (Err(_), Some(verdict @ (Failure::Infeasible(_) | Failure::Unbounded(_)))) => {
                Err(self.explain(&plan.route, verdict))
            }
            (Err(Stop::Short(other)), _) if best.is_some() || other.is_some() => Err(Stop::Short(better(best, other))),
            (Err(Stop::Failed(refused)), first) if best.is_none() => Err(Stop::Failed(first.unwrap_or(refused))),
            (_, Some(refused @ Failure::Refused(_))) if best.is_none() => Err(Stop::Failed(refused)),
            _ => Err(Stop::Short(best)),
        }
    }
}
