//! Carries a solver's point back to the model, and measures it there.

use crate::engine::Point;
use crate::plan::{Plan, Route};
use svmfp_forms::WayBack;
use svmfp_instance::{Gauge, Instance, Value, Values};
use svmfp_lang::{Expr, Symbol};

/// A variable of this share of the largest may be only a solver's inaccuracy.
const SLIGHT: f64 = 1e-5;
/// A violation that rounding alone may cause.
const UNSEEN: f64 = 1e-9;

/// A bound on the model's least cost.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub cost: f64,
    /// How far the point that gives it is from being dual feasible.
    pub violation: f64,
}

/// A point of the model as written, with the evidence that it is optimal.
#[derive(Clone)]
pub struct Candidate {
    /// The model's parameters, variables and multipliers.
    pub values: Values,
    /// The equivalent parameters.
    pub equivalents: Vec<(&'static str, f64)>,
    pub cost: f64,
    /// The worst violation of a constraint or an optimality condition.
    pub violation: f64,
    pub bound: Bound,
    /// What rounded kernel values may add to the gap.
    allowance: f64,
    /// The gap that f64 rounding explains.
    rounding: f64,
    /// The size below which a cost is zero for this model.
    negligible: f64,
}

pub fn run(way_back: &WayBack, instance: &Instance, values: &mut Values) {
    way_back.0.iter().for_each(|step| values.assign(instance, &step.target, &step.value));
}

/// The smallest of the objective's terms when its unknowns are of the size of the targets, or 1.
fn smallest_term(plan: &Plan, instance: &Instance, values: &Values) -> f64 {
    let sizes =
        plan.term_sizes.iter().map(|size| instance.with(values).number(size).abs()).filter(|size| size.is_normal());
    let unit = instance.columns.values().map(|column| column.largest()).filter(|size| *size > 0.0).fold(1.0, f64::min);
    unit * unit * sizes.reduce(f64::min).unwrap_or(1.0)
}

impl Bound {
    /// The bound that a point of the dual gives.
    pub fn of(dual: &Gauge, instance: &Instance, values: &Values) -> Bound {
        let evaluator = instance.with(values);
        Bound { cost: -evaluator.number(&dual.cost), violation: evaluator.violation(dual) }
    }
}

impl Candidate {
    /// Measures the model at `values`.
    pub fn new(plan: &Plan, instance: &Instance, values: Values, point: &Point, bound: Bound) -> Candidate {
        let (model, evaluator, cost) = (plan.compiler.model(), instance.with(&values), &plan.gauge.cost);
        let is_finite = model.variables.iter().filter_map(|own| values.get(&own.name)).all(Value::is_finite);
        let in_range =
            model.parameters.iter().all(|own| values.number(&own.name).is_some_and(|value| own.range.contains(value)));
        let violation =
            if is_finite && in_range { evaluator.violation(&plan.gauge).max(point.optimality) } else { f64::INFINITY };
        let (rounding, smallest) = (1e-14 * evaluator.magnitude(cost).scalar(), smallest_term(plan, instance, &values));
        let cost = evaluator.number(cost);
        Candidate {
            values,
            equivalents: Vec::new(),
            cost,
            violation,
            bound,
            allowance: point.allowance,
            rounding,
            negligible: 1e-10 * smallest,
        }
    }

    /// Follows a route's way back from a point of its form.
    pub fn recover(plan: &Plan, route: &Route, instance: &Instance, point: &Point) -> Candidate {
        let (model, mut values) = (plan.compiler.model(), point.values.clone());
        let (Some(to_dual), Some(dual)) = (&route.derived.to_dual, &plan.dual_gauge) else {
            run(&route.derived.to_model, instance, &mut values);
            values.pinned = None;
            return Candidate::new(plan, instance, values, point, Bound { cost: point.bound, violation: 0.0 });
        };
        let own_pull = instance.with(&values).number(&route.pull);
        let stretch = values.pinned.take().map(|(root, value)| value / instance.with(&values).number(&root.into()));
        run(to_dual, instance, &mut values);
        for parameter in &model.parameters {
            let (range, value) = (parameter.range.closure(), values.number(&parameter.name).unwrap_or(f64::NAN));
            values.set_numbers(&parameter.name, value.clamp(range.low, range.high));
        }
        let bound = Bound::of(dual, instance, &values);
        let theta =
            plan.equivalents.iter().find(|own| own.0 == "theta").map(|own| instance.with(&values).number(&own.1));
        if let Some((root, stretch)) = plan.root.as_ref().zip(stretch) {
            let length = stretch * instance.with(&values).number(&root.clone().into());
            values.pinned = Some((
                root.clone(),
                if length.is_finite() { length } else { point.values.pinned.as_ref().map_or(length, |own| own.1) },
            ));
        }
        let equivalent = |(name, expr): &(&'static str, Expr)| {
            (*name, theta.filter(|_| *name == "theta").unwrap_or_else(|| instance.with(&values).number(expr)))
        };
        let equivalents = plan.equivalents.iter().map(equivalent).collect();
        // The allowance is on the scale of the form's own cost, which differs from the dual's as the kernel terms do.
        let scale = instance.with(&values).number(&plan.pull) / own_pull;
        if values.pinned.is_some() {
            let recovered: Vec<_> = route
                .resolved()
                .iter()
                .map(|step| (&step.target.name, instance.with(&values).shaped(&step.target, &step.value)))
                .collect();
            recovered.into_iter().for_each(|(name, value)| values.set(name, value));
            values.pinned = None;
        } else {
            run(&route.derived.to_model, instance, &mut values);
        }
        let point = Point {
            allowance: if scale.is_finite() { point.allowance * scale } else { point.allowance },
            values: Values::default(),
            ..*point
        };
        Candidate { equivalents, ..Candidate::new(plan, instance, values, &point, bound) }
    }

    /// The same candidate from a solver that rounding has stopped: a cost that is nearly zero can then be told from zero
    /// less finely.
    pub fn at_rounding_floor(self) -> Candidate {
        Candidate { negligible: 100.0 * self.negligible, ..self }
    }

    /// The relative gap.
    pub fn gap(&self) -> f64 {
        let (distance, size) = ((self.cost - self.bound.cost).abs(), self.cost.abs().max(self.bound.cost.abs()));
        match (distance + self.allowance - self.rounding).max(0.0) {
            _ if !distance.is_finite() => f64::INFINITY,
            _ if size <= self.negligible => 0.0,
            excess => excess / size,
        }
    }

    /// The worst violation on either side.
    pub fn worst_violation(&self) -> f64 {
        self.violation.max(self.bound.violation)
    }

    /// What must be within the tolerance.
    pub fn error(&self) -> f64 {
        self.gap().max(self.worst_violation())
    }

    /// Whether it would pass if its kernel values were known to be exact.
    pub fn is_held_back_by_rounding(&self, tolerance: f64) -> bool {
        self.allowance > 0.0 && Candidate { allowance: 0.0, ..self.clone() }.error() <= tolerance
    }

    /// This point's variables with everything else from another.
    pub fn with_multipliers_of(self, other: &Candidate, plan: &Plan, instance: &Instance, point: &Point) -> Candidate {
        let mut values = other.values.clone();
        plan.compiler.model().variables.iter().for_each(|own| {
            self.values.get(&own.name).into_iter().for_each(|value| values.set(&own.name, value.clone()))
        });
        let measured = Candidate::new(plan, instance, values, point, other.bound);
        Candidate { equivalents: other.equivalents.clone(), allowance: 0.0, ..measured }
    }

    /// The same point with each variable that is next to nothing put at zero: beside the largest, and then, if the gap
    /// is closed, all of them. Their rounding may be all that a huge cost multiplies, or all that a constraint compares.
    /// No constraint may come off worse, or a slack at a huge cost would be traded for a violation within the tolerance.
    pub fn tidied(
        &self,
        plan: &Plan,
        instance: &Instance,
        point: &Point,
        tolerance: f64,
    ) -> impl Iterator<Item = Candidate> {
        let size = |own: &Symbol| match (self.values.get(&own.name)?, own.shape.space()) {
            (Value::Vector(vector), Some(space)) => Some(vector.margins(&instance.spaces[space]).largest()),
            (Value::Numbers(numbers), _) => Some(numbers.largest()),
            _ => None,
        };
        let sizes: Vec<_> = plan.compiler.model().variables.iter().filter_map(|own| Some((own, size(own)?))).collect();
        let largest = sizes.iter().fold(0.0, |most, own| own.1.max(most));
        let limits = [SLIGHT * largest].into_iter().chain((self.gap() <= tolerance).then_some(largest));
        limits.filter_map(move |limit| {
            let mut slight = sizes.iter().filter(|own| own.1 > 0.0 && own.1 <= limit).peekable();
            slight.peek()?;
            let mut values = self.values.clone();
            slight.for_each(|(own, _)| values.assign(instance, own, &Expr::zero()));
            let violation = |values| instance.with(values).violation(&plan.gauge);
            (violation(&values) <= violation(&self.values).max(UNSEEN)).then_some(())?;
            let measured = Candidate::new(plan, instance, values, point, self.bound);
            Some(Candidate { equivalents: self.equivalents.clone(), allowance: self.allowance, ..measured })
        })
    }

    /// The same point with the bound of the dual's origin, if the gap is wide and that certifies it better. It is the
    /// bound for a loss of zero, and no solver reaches it exactly.
    pub fn or_zero_loss(self, plan: &Plan, instance: &Instance, tolerance: f64) -> Candidate {
        let Some(dual) = plan.dual_gauge.as_ref().filter(|_| self.gap() > tolerance.max(0.1)) else { return self };
        let parameters = self.values.only(plan.compiler.model().parameters.iter().map(|own| &own.name));
        let Some(bound) = Some(Bound::of(dual, instance, &parameters)).filter(|own| own.violation <= tolerance) else {
            return self;
        };
        let mut best = self.or_with(bound);
        best.equivalents.iter_mut().filter(|own| own.0 == "theta").for_each(|own| own.1 = own.1.max(0.0));
        best
    }

    /// The same point with another bound, if that certifies it better.
    pub fn or_with(self, bound: Bound) -> Candidate {
        let other = Candidate { bound, ..self.clone() };
        if other.error() < self.error() { other } else { self }
    }
}
