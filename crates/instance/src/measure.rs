//! How far a point is from satisfying a problem's constraints, each on its own scale.

use crate::{Array, Evaluator};
use svmfp_lang::{Constraint, Expr, Factor, Problem, Relation, Role};

/// The worst relative violation, and where it is.
#[derive(Clone, Debug, Default)]
pub struct Violation {
    /// Its size over the constraint's scale.
    pub size: f64,
    /// The constraint.
    pub constraint: Option<Constraint>,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1);
    values.sum::<f64>() / count as f64
}

impl Array {
    /// The standard deviation of the entries.
    pub fn spread(&self) -> f64 {
        let centre = mean(self.values().iter().copied());
        mean(self.values().iter().map(|value| (value - centre).powi(2))).sqrt()
    }

    /// The mean absolute entry.
    pub fn typical(&self) -> f64 {
        mean(self.values().iter().map(|value| value.abs()))
    }
}

impl Evaluator<'_> {
    /// The sum of the absolute values of everything that an expression adds up: the scale of its rounding error.
    pub fn magnitude(&self, expr: &Expr) -> Array {
        let size = |(part, coefficient): (Expr, Expr)| {
            let own = match part.as_factor() {
                Some(Factor::Sum(axis, inner)) if inner.shape().axes().count() == 1 => {
                    self.add_along(axis, &self.magnitude(inner))
                }
                _ => self.numbers(&part).map(f64::abs),
            };
            own.times(&self.numbers(&coefficient).map(f64::abs))
        };
        expr.parts().into_iter().map(size).fold(0.0.into(), |all: Array, own| all.plus(&own))
    }

    /// The scale that the constants of a constraint give it: the margin 1, the spread of the targets, or a limit.
    fn stated_scale(&self, body: &Expr) -> f64 {
        let constant = body.constant();
        let values = self.numbers(&constant);
        let has_targets =
            constant.any(|factor| matches!(factor, Factor::Symbol(symbol) if symbol.role == Role::Values));
        Some(values.spread())
            .filter(|spread| has_targets && *spread > 1e-12 * values.largest())
            .unwrap_or(values.largest())
    }

    /// The worst violation of a constraint or of an atom's domain.
    pub fn violation(&self, problem: &Problem) -> Violation {
        let mut constraints = problem.constraints.clone();
        problem.expressions().for_each(|expr| domains(expr, &Expr::one(), &mut constraints));
        let is_vector = |own: &Constraint| own.shape().vector.is_some();
        let stated: Vec<_> = constraints
            .iter()
            .map(|own| if is_vector(own) { 0.0 } else { self.stated_scale(&(own.body(problem.sense) * &own.mask)) })
            .collect();
        let per_sample = constraints.iter().zip(&stated).filter(|(own, _)| own.shape().sample);
        let margin = per_sample.fold(0.0, |most, (_, &scale)| scale.max(most));
        let mut worst = Violation::default();
        for (constraint, stated) in constraints.into_iter().zip(stated) {
            let body = constraint.body(problem.sense);
            let excess = self.excess(&constraint, &body);
            let size = match excess {
                0.0 => 0.0,
                _ if stated > 0.0 => excess / stated.max(1e-9 * self.magnitude(&body).typical()),
                _ if constraint.shape().sample && margin > 0.0 => excess / margin,
                _ => excess / self.own_scale(&constraint, &body).max(1e-4 * margin),
            };
            if size > worst.size || size.is_nan() {
                worst =
                    Violation { size: if size.is_nan() { f64::INFINITY } else { size }, constraint: Some(constraint) };
            }
        }
        worst
    }

    fn excess(&self, constraint: &Constraint, body: &Expr) -> f64 {
        if body.shape().vector.is_some() {
            return self.number(&svmfp_lang::atoms::square(body)).sqrt();
        }
        let values = self.numbers(&(body * &constraint.mask));
        let excess = |value: f64| if constraint.relation == Relation::Equal { value.abs() } else { -value };
        values
            .values()
            .iter()
            .fold(0.0, |most: f64, &value| if value.is_nan() { f64::INFINITY } else { most.max(excess(value)) })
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
