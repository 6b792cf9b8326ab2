//! Says why a problem has no solution, in the user's own parameters, constraints and variables.

use super::{Session, Stop};
use crate::bounds::Family;
use crate::engine::{Engine, Failure, Point, Reading, Rest};
use crate::plan::Route;
use crate::{Solver, Status, significant};
use svmfp_forms::Form;
use svmfp_instance::Values;
use svmfp_lang::{Constraint, Name, Relation, names, print};

/// Up to this many rows, the lower end of ν's range is worth computing just for a message.
const SMALL: usize = 3000;

/// With more rows, the steps for each that a search for that end may take.
const EFFORT: u64 = 150;

/// Below this relative squared length, a vector is rounding noise.
const VANISHED: f64 = 1e-14;
/// Below this one, it stands for a C so large that a solve may not end.
const FAINT: f64 = 1e-10;

const BLURRED: &str = "gives w = 0 to within rounding, and so no classifier";
const OVERLAP: &str = "the classes overlap in this kernel's feature space, or come closer than rounding can tell, so no \
                       hyperplane separates them; allow slack, as `max_margin` and `c_svm` do";

/// The lower end of ν's usable range, exactly or as the least value that could be solved, and its upper end.
pub type Usable = (Result<f64, f64>, f64);

fn quoted(items: Vec<String>) -> String {
    let mut shown: Vec<_> = items.iter().take(4).map(|item| format!("`{item}`")).collect();
    let last = shown.pop().unwrap_or_default();
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

impl Session {
    fn family(&self, parameters: &Values) -> Option<Family> {
        Family::new(&self.plan, &self.context, parameters, self.tolerance).ok()
    }

    /// The ν that the settings stand for, if they fix the total.
    fn share(&self, parameters: &Values) -> Option<f64> {
        let (derived, count) = (&self.plan.route.derived, self.context.instance.count());
        let total = self.context.instance.with(parameters).number(&derived.total()?.right);
        match (derived.form, &derived.trade) {
            (Form::Nu, _) => Some(total / count),
            (Form::Mu, Some((_, mu))) => Some(total / parameters.number(mu)? / count),
            _ => None,
        }
    }

    /// The verdict on a ν or μ outside its usable range, which runs from above `zero` to `max` in ν.
    fn outside(&self, share: f64, cause: &str, zero: Option<f64>, max: f64) -> Stop {
        let (count, digits) = (self.context.instance.count(), |value| significant(value, 4));
        let range = match zero {
            Some(zero) if zero >= max * (1.0 - 1e-6) => "no value is usable: on this data w = 0 for all of them".into(),
            Some(zero) if self.plan.route.derived.form == Form::Mu => {
                format!("its usable range is [{}, {})", digits(2.0 / max / count), digits(2.0 / zero / count))
            }
            Some(zero) => format!("its usable range is ({}, {}]", digits(zero), digits(max)),
            None if self.plan.route.derived.form == Form::Mu => {
                format!("it must be at least {}", digits(2.0 / max / count))
            }
            None => format!("it can be at most {}", digits(max)),
        };
        let given = if self.plan.route.derived.form == Form::Mu {
            format!("μ = {}", digits(2.0 / share / count))
        } else {
            format!("ν = {}", significant(share, 8))
        };
        Stop::verdict(Status::Infeasible, format!("{given} {cause}; {range}"))
    }

    /// Refuses, before any kernel value is computed, a total that the bounds cannot reach.
    pub(super) fn check_range(&mut self, parameters: &Values) -> Result<(), Stop> {
        let is_limit = self.plan.route.derived.total().is_some_and(|total| total.relation == Relation::AtMost);
        if self.plan.route.derived.form == Form::Dual && self.plan.is_cone() {
            return self.check_solvable(parameters);
        }
        let Some((share, mut family)) =
            self.share(parameters).filter(|_| !is_limit).and_then(|share| Some((share, self.family(parameters)?)))
        else {
            return Ok(());
        };
        match family.reachable() {
            Some(max) if share > max * (1.0 + 1e-9) => {
                let zero = (self.context.instance.rows <= SMALL && self.plan.route.can_vanish)
                    .then(|| family.zero()?.ok())
                    .flatten();
                Err(self.outside(share, "is infeasible", zero, max))
            }
            _ => Ok(()),
        }
    }

    /// How long a solution's vectors are, squared, against how long they could be with these multipliers: in the
    /// narrowest of their spaces, and in the widest, whose rounding hides the others.
    fn relative_lengths(&self, route: &Route, point: &Point) -> [f64; 2] {
        let evaluator = self.context.instance.with(&point.values);
        let Ok(form) = &route.readings.boxed else { return [1.0; 2] };
        let total = route.derived.total().map_or(1.0, |total| evaluator.number(&total.right));
        let reach = |term: &svmfp_forms::KernelTerm| {
            self.context.instance.spaces[&term.space].reach() * evaluator.number(&term.weight)
        };
        let reaches = form.kernels.iter().map(reach);
        let ends = [reaches.clone().fold(f64::INFINITY, f64::min), reaches.fold(0.0, f64::max)];
        ends.map(|reach| evaluator.number(&route.derived.problem.objective) / (total * total * reach))
    }

    /// Ends the solve of a form with a fixed total if w = 0 at its optimum.
    pub(super) fn check_margin(
        &mut self,
        route: &Route,
        point: &Point,
        (rest, work): (Rest, u64),
        parameters: &Values,
    ) -> Result<(), Stop> {
        let [length, in_widest] = self.relative_lengths(route, point);
        self.has_vanished |= rest == Rest::Stalled && in_widest <= VANISHED;
        let is_long = work >= self.step_limits().0;
        let suspect = match rest {
            Rest::Converged => 1e-8,
            Rest::Paused if !is_long => FAINT,
            Rest::Paused | Rest::Stalled => 1e-7,
        };
        if length.is_finite() && length > suspect {
            return Ok(());
        }
        self.is_blurred |= length <= 1e3 * VANISHED;
        self.has_vanished |= self.is_blurred || rest == Rest::Stalled;
        if self.plan.is_cone() {
            let touches = length <= VANISHED || length.is_nan() || rest == Rest::Stalled && point.optimality > 1.0;
            return if touches { Err(Stop::verdict(Status::Infeasible, OVERLAP)) } else { Ok(()) };
        }
        self.check_share(parameters, length <= VANISHED && rest == Rest::Paused)?;
        let is_hopeless = is_long && length <= FAINT && rest == Rest::Paused && self.context.instance.rows > SMALL;
        match (self.share(parameters), &self.usable) {
            (Some(share), Some((_, (Err(least), _)))) if is_hopeless && share <= *least => {
                let [share, least] = [share, *least].map(|value| significant(value, 4));
                let cause = "leaves w so near to 0 that the solve cannot reach the tolerance";
                Err(Stop::verdict(Status::NotConverged, format!("ν = {share} {cause}; the least ν solved was {least}")))
            }
            _ => Ok(()),
        }
    }

    fn check_share(&mut self, parameters: &Values, has_vanished: bool) -> Result<(), Stop> {
        let Some(share) = self.share(parameters) else { return Ok(()) };
        let Some((zero, max)) = self.usable(parameters) else { return Ok(()) };
        let is_below = |zero: &f64| share <= zero * (1.0 + 1e-6);
        match (zero, max) {
            _ if share > max * (1.0 + 1e-7) => Err(self.outside(share, "is infeasible", zero.ok(), max)),
            (Ok(zero), _) if is_below(&zero) => {
                Err(self.outside(share, "gives w = 0, and so no classifier", Some(zero), max))
            }
            (Err(least), _) if has_vanished && is_below(&least) => Err(self.outside(share, BLURRED, Some(least), max)),
            _ => Ok(()),
        }
    }

    /// The ν up to which w = 0, or else the least ν that could be solved, and the largest ν. They are kept for as long
    /// as only ν changes.
    fn usable(&mut self, parameters: &Values) -> Option<Usable> {
        let (derived, mut family) = (&self.plan.route.derived, self.family(parameters)?);
        let others = parameters
            .only(derived.problem.parameters.iter().map(|own| &own.name).filter(|name| **name != family.share_name()));
        if self.context.instance.rows > SMALL {
            family.limit_steps(EFFORT * self.context.instance.rows as u64);
        }
        if self.usable.as_ref().is_none_or(|known| !known.0.has_numbers_of(&others)) {
            self.usable = Some((others, (family.zero()?, family.max().unwrap_or(f64::INFINITY))));
        }
        self.usable.as_ref().map(|known| known.1)
    }

    /// After a failure: whether the parameters are outside their range, or the classes inseparable.
    pub(super) fn check_solvable(&mut self, parameters: &Values) -> Result<(), Stop> {
        let plan = self.plan.clone();
        if plan.is_cone() && self.has_vanished {
            return Err(Stop::verdict(Status::Infeasible, OVERLAP));
        } else if let Some(route) = plan.closest_points() {
            let mut engine = Engine::all(&route.readings, Solver::Auto, &self.context).remove(0);
            let solved = engine.solve(parameters, 1e-2, self.step_limits().1).ok().zip(engine.point(Reading::Plain));
            return solved
                .map_or(Ok(()), |(rest, point)| self.check_margin(route, &point, (rest, engine.work()), parameters));
        }
        let theta = plan
            .route
            .derived
            .trade
            .as_ref()
            .filter(|_| matches!(plan.route.derived.form, Form::Fractional | Form::Transformed));
        let Some((theta, mut family)) = theta
            .and_then(|(_, theta)| parameters.number(theta))
            .and_then(|theta| Some((theta, self.family(parameters)?)))
        else {
            self.check_share(parameters, self.has_vanished)?;
            let share = self.share(parameters).filter(|_| self.is_blurred && self.has_stalled);
            return share.map_or(Ok(()), |share| {
                Err(Stop::verdict(Status::Infeasible, format!("ν = {} {BLURRED}; raise it", significant(share, 8))))
            });
        };
        match family.theta_range() {
            Some((low, high)) if theta <= low + 1e-6 * low.abs() || theta >= high - 1e-6 * high.abs() => {
                Err(Stop::verdict(
                    Status::Infeasible,
                    format!(
                        "no parameter gives the value θ = {}; its usable range is ({}, {})",
                        significant(theta, 8),
                        significant(low, 4),
                        significant(high, 4)
                    ),
                ))
            }
            _ => Ok(()),
        }
    }

    /// An engine's verdict on one form, as a verdict on the model.
    pub(super) fn explain(&self, route: &Route, failure: Failure) -> Stop {
        let model = self.plan.compiler.model();
        let (is_infeasible, culprits) = match (failure, route.derived.to_dual.is_some()) {
            (Failure::Infeasible(names), is_dual) => (!is_dual, names),
            (Failure::Unbounded(names), is_dual) => (is_dual, names),
            (other, _) => return Stop::Failed(other),
        };
        let statement = |name: &Name| {
            let constraint = model.constraints.iter().find(|own| own.name == *name)?;
            Some(print::statement(&Constraint {
                name: if names::is_hidden(name) { "#".into() } else { name.clone() },
                ..constraint.clone()
            }))
        };
        let constraints: Vec<_> = culprits.iter().filter_map(statement).collect();
        let variables: Vec<_> = culprits
            .iter()
            .filter(|name| model.variables.iter().any(|own| own.name == **name))
            .map(Name::to_string)
            .collect();
        match (is_infeasible, constraints.len(), variables.len()) {
            (true, 0, _) => Stop::verdict(
                Status::Infeasible,
                "the model is infeasible: no point satisfies all its constraints on this data",
            ),
            (true, count, _) => {
                let how = if count == 1 { "cannot hold" } else { "cannot hold together" };
                Stop::verdict(
                    Status::Infeasible,
                    format!("the model is infeasible: {} {how} on this data", quoted(constraints)),
                )
            }
            (false, _, 0) => {
                Stop::verdict(Status::Unbounded, "the model is unbounded: its objective improves without end")
            }
            (false, ..) => Stop::verdict(
                Status::Unbounded,
                format!(
                    "the model is unbounded: its objective improves without end along {}; add a bound or a penalty",
                    quoted(variables)
                ),
            ),
        }
    }
}
