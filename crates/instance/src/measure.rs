//! How far a point is from satisfying a problem's constraints, each on its own scale.

use crate::evaluate::rounded;
use crate::{Array, Evaluator};
use svmfp_kernel::lanes;
use svmfp_lang::{Constraint, Expr, Factor, Monomial, Problem, Rational, Relation, Role, Symbol};

/// A constraint whose own terms vanish is measured against this share of the scale around it.
const FLOOR: f64 = 1e-4;

/// A constraint with the expressions that measure it.
struct Check {
    constraint: Constraint,
    body: Expr,
    /// The body and its constant part, on the rows where it counts.
    masked: Expr,
    constant: Expr,
    /// Whether the constant part holds `values` data.
    has_targets: bool,
}

/// A problem's cost, and its constraints together with the domains of its atoms, ready to be measured many times.
pub struct Gauge {
    /// The objective to minimise.
    pub cost: Expr,
    checks: Vec<Check>,
    unknowns: Vec<Symbol>,
}

impl Gauge {
    /// Prepares a problem.
    pub fn new(problem: &Problem) -> Gauge {
        let mut constraints = problem.constraints.clone();
        domains(&problem.objective, &Expr::one(), &mut constraints);
        problem.constraints.iter().for_each(|own| domains(&own.body(problem.sense), &own.mask, &mut constraints));
        let check = |constraint: Constraint| {
            let body = constraint.body(problem.sense);
            let masked = &body * &constraint.mask;
            let constant = if body.shape().vector.is_some() { Expr::zero() } else { masked.constant() };
            let has_targets =
                body.constant().any(|own| matches!(own, Factor::Symbol(symbol) if symbol.role == Role::Values));
            Check { constraint, body, masked, constant, has_targets }
        };
        Gauge {
            cost: problem.cost(),
            unknowns: problem.variables.clone(),
            checks: constraints.into_iter().map(check).collect(),
        }
    }
}

/// The larger of two violations, where an undefined one is infinite.
fn worse(most: f64, own: f64) -> f64 {
    if own.is_nan() { f64::INFINITY } else { most.max(own) }
}

/// The spread of some values, or their size if they are all alike.
fn variation(values: &Array) -> f64 {
    Some(values.spread()).filter(|spread| *spread > 1e-12 * values.largest()).unwrap_or(values.largest())
}

impl Evaluator<'_> {
    /// The sum of the absolute values of everything that an expression adds up: the scale of its rounding error.
    pub fn magnitude(&self, expr: &Expr) -> Array {
        let size = |(monomial, number): (&Monomial, &Rational)| {
            let total = monomial.iter().find_map(|(factor, power)| match factor {
                Factor::Sum(axis, inner)
                    if inner.is_variable() && inner.shape().axes().count() == 1 && rounded(power) == 1.0 =>
                {
                    Some((factor, axis, inner))
                }
                _ => None,
            });
            let rest = self
                .product(monomial.iter().filter(|own| total.is_none_or(|total| total.0 != own.0)), rounded(number))
                .map(f64::abs);
            total.map_or(rest.clone(), |(_, axis, inner)| rest.times(&self.add_along(axis, &self.magnitude(inner))))
        };
        expr.terms().map(size).fold(0.0.into(), |all: Array, own| all.plus(&own))
    }

    /// The scale that the constants of a constraint give it: the margin 1, the spread of the targets, or a limit.
    fn stated_scale(&self, check: &Check) -> f64 {
        let values = self.numbers(&check.constant);
        if check.has_targets { variation(&values) } else { values.largest() }
    }

    /// The worst violation of a constraint or of an atom's domain, each over its own scale.
    pub fn violation(&self, Gauge { checks, unknowns, .. }: &Gauge) -> f64 {
        let stated: Vec<_> = checks.iter().map(|check| self.stated_scale(check)).collect();
        let per_sample = checks.iter().zip(&stated).filter(|(check, _)| check.masked.shape().sample);
        let margin = per_sample.fold(0.0, |most, (_, &scale)| scale.max(most));
        // No floor may hide a limit that the model states, however small that is beside its margins.
        let limits = checks.iter().zip(&stated).filter(|(check, scale)| !check.masked.shape().sample && **scale > 0.0);
        let least_limit = limits.fold(f64::INFINITY, |least, (_, &scale)| scale.min(least));
        let size = |(check, &stated): (&Check, &f64)| match self.excess(check) {
            0.0 => 0.0,
            excess if stated > 0.0 && excess <= 1e-13 * stated => excess / stated,
            excess if stated > 0.0 => excess / stated.max(1e-9 * self.magnitude(&check.body).typical()),
            excess if check.masked.shape().sample && margin > 0.0 => excess / margin,
            excess => match self.own_scale(&check.constraint, &check.body).max(least_limit.min(FLOOR * margin)) {
                scale if excess <= 1e-9 * scale => excess / scale,
                scale => excess / scale.max(least_limit.min(self.hidden_scale(check, unknowns))),
            },
        };
        checks.iter().zip(&stated).map(size).fold(0.0, worse)
    }

    fn excess(&self, Check { constraint, masked, .. }: &Check) -> f64 {
        if masked.shape().vector.is_some() {
            return self.number(&svmfp_lang::atoms::square(masked)).sqrt();
        }
        let values = self.numbers(masked);
        let excesses =
            if constraint.relation == Relation::Equal { values } else { values.map(|x| if x > 0.0 { 0.0 } else { x }) };
        if lanes::all_finite(excesses.values()) { excesses.largest() } else { f64::INFINITY }
    }

    /// The floor that the inside of its atoms and sums gives a constraint whose two sides both vanish. For one per
    /// sample it is the constants there, as in `pos(1 − m) ≤ t`; otherwise it is the effect of a small change in
    /// the terms that cancel, as in `‖Σ α x‖ ≤ t`, and in the unknowns that are zero beside the problem's others.
    fn hidden_scale(&self, Check { masked, .. }: &Check, unknowns: &[Symbol]) -> f64 {
        let (mut values, shape) = (self.values.clone(), masked.shape());
        values.pinned = None;
        let scale = if shape.vector.is_some() {
            0.0
        } else if shape.sample {
            masked.variables().iter().for_each(|own| values.assign(self.instance, own, &Expr::zero()));
            FLOOR * variation(&self.instance.with(&values).numbers(masked))
        } else {
            // The Thue–Morse signs follow no period that the rows might have.
            let sign = |row: usize| if row.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
            let signs = Array::column((0..self.instance.rows).map(sign).collect());
            let size = |own: &Symbol| self.values.numbers(&own.name).map(Array::typical);
            let whole = unknowns.iter().filter_map(size).fold(0.0, f64::max);
            for (own, size) in masked.variables().iter().filter_map(|own| Some((own, size(own)?))) {
                let numbers = self.numbers(&own.into());
                if size <= 1e-6 * whole {
                    values.set_numbers(&own.name, numbers.map(|value| value + FLOOR * whole.min(1.0)));
                } else if own.shape.sample {
                    values.set_numbers(&own.name, numbers.zip(&signs, |value, sign| value * (1.0 + FLOOR * sign)));
                }
            }
            self.instance.with(&values).numbers(masked).zip(&self.numbers(masked), |a, b| a - b).largest()
        };
        if scale.is_finite() { scale } else { 0.0 }
    }

    /// The scale of a constraint without constants: that of its smaller side, or of the terms that cancel in it.
    fn own_scale(&self, constraint: &Constraint, body: &Expr) -> f64 {
        if let Some(space) = &body.shape().vector {
            let length = |term: Expr| self.number(&svmfp_lang::atoms::square(&term)).sqrt();
            let reach = Array::column(self.space(space).diagonal()).typical().sqrt();
            let spread = |term: Expr| {
                self.vector(&term, space)
                    .coefficients
                    .as_ref()
                    .map_or(0.0, |own| own.typical() * own.values().len() as f64 * reach)
            };
            return body.summands().map(|term| length(term.clone()).max(spread(term))).sum();
        }
        let sides = [&constraint.left, &constraint.right].map(|side| self.numbers(side).typical());
        let whole = self.magnitude(body).typical();
        let smaller = sides[0].min(sides[1]);
        if constraint.shape().sample && smaller > 1e-6 * whole { smaller } else { whole }
    }
}

/// Adds the constraints that the atoms of an expression put on their arguments.
fn domains(expr: &Expr, mask: &Expr, found: &mut Vec<Constraint>) {
    for (part, coefficient) in expr.parts() {
        let mask = mask * coefficient.unmasked().0;
        match part.as_factor() {
            Some(Factor::Sum(_, inner)) => domains(inner, &Expr::one(), found),
            Some(Factor::Call(call)) => {
                let limited = call.atom.domain.iter().map(|&k| &call.args[k]).filter(|arg| arg.is_variable());
                found.extend(limited.map(|arg| Constraint {
                    mask: mask.clone(),
                    ..Constraint::new("#", arg.clone(), Relation::AtLeast, Expr::zero())
                }));
                call.args.iter().for_each(|arg| domains(arg, &mask, found));
            }
            _ => {}
        }
    }
}
