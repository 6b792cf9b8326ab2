//! The rules of disciplined convex programming, with signs taken from bounds and ranges.

use crate::atoms::Monotone;
use crate::{Call, Expr, Factor, Interval, Name, Rational, Role, Symbol};
use num_traits::{Signed, ToPrimitive};
use std::collections::BTreeMap;

/// Which way a function bends. An affine function is both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Curvature {
    Convex,
    Concave,
}

impl Curvature {
    /// The curvature after multiplying by 1 or −1.
    pub fn times(self, sign: i64) -> Curvature {
        if (self == Curvature::Convex) == (sign > 0) { Curvature::Convex } else { Curvature::Concave }
    }

    /// 1 for convex and −1 for concave.
    pub fn sign(self) -> i64 {
        if self == Curvature::Convex { 1 } else { -1 }
    }

    /// The adjective.
    pub fn word(self) -> &'static str {
        if self == Curvature::Convex { "convex" } else { "concave" }
    }
}

/// What is known of the values of parameters and variables.
#[derive(Clone, Debug, Default)]
pub struct Ranges(pub(crate) BTreeMap<Name, Interval>);

/// A coefficient as a float. One that is too small for that still keeps its sign.
fn rounded(number: &Rational) -> f64 {
    let size = number.to_f64().unwrap_or(f64::NAN).abs().max(f64::MIN_POSITIVE);
    if number.is_negative() { -size } else { size }
}

impl Ranges {
    /// Takes note of `body ≥ 0` if it bounds one variable by a constant.
    pub fn learn(&mut self, body: &Expr) {
        let Some((variable, sign, bound)) = self.bound(body) else { return };
        let Interval { low, high } = self.of(&bound);
        let side = if sign > 0 { Interval { low, ..Interval::ALL } } else { Interval { high, ..Interval::ALL } };
        let known = self.0.entry(variable.name).or_insert(Interval::ALL);
        *known = known.meet(side);
    }

    /// Reads `body ≥ 0` as a constant bound on one variable: a lower one with the sign 1, an upper one with −1.
    pub fn bound(&self, body: &Expr) -> Option<(Symbol, i64, Expr)> {
        let variable = Some(body.variables()).filter(|all| all.len() == 1)?.pop_first()?;
        let (coefficient, rest) = body.linear_in(&variable)?;
        let sign = self.of(&coefficient).sign().filter(|_| coefficient.is_invertible() && !rest.is_variable())?;
        Some((variable, sign, -rest / coefficient))
    }

    /// An interval that holds every value of an expression.
    pub fn of(&self, expr: &Expr) -> Interval {
        let plain = |expr: &Expr| {
            let terms = expr.terms().map(|(monomial, number)| {
                let powers =
                    monomial.iter().map(|(factor, p)| self.of_factor(factor).pow(p.to_f64().unwrap_or(f64::NAN)));
                powers.fold(Interval::point(rounded(number)), |all, power| all * power)
            });
            terms.fold(Interval::point(0.0), |all, term| all + term)
        };
        let parts = expr.parts().into_iter().map(|(part, coefficient)| {
            let (content, rest) = coefficient.factored();
            plain(&part) * plain(&content) * plain(&rest)
        });
        parts.fold(Interval::point(0.0), |all, part| all + part)
    }

    fn of_factor(&self, factor: &Factor) -> Interval {
        match factor {
            Factor::Symbol(symbol) => match (self.0.get(&symbol.name), symbol.role) {
                _ if symbol.shape.vector.is_some() => Interval::ALL,
                (Some(known), _) => *known,
                (None, Role::Positive) => Interval::NONNEGATIVE,
                (None, Role::Labels) => Interval::spanning([-1.0, 1.0]),
                (None, _) => Interval::ALL,
            },
            Factor::Group(inner) => self.of(inner),
            Factor::Indicator(_) => Interval::spanning([0.0, 1.0]),
            Factor::Dot(u, v) if u == v => Interval::NONNEGATIVE,
            Factor::Dot(..) | Factor::Point(_) | Factor::Entry(_) => Interval::ALL,
            Factor::Sum(_, inner) => self.of(inner) * Interval::NONNEGATIVE,
            Factor::Call(call) => (call.atom.range)(&call.args.iter().map(|arg| self.of(arg)).collect::<Vec<_>>()),
        }
    }

    /// 1 if an atom rises with argument `k` wherever that argument can be, −1 if it falls.
    pub fn direction(&self, call: &Call, k: usize) -> Option<i64> {
        match call.atom.monotone_in(k) {
            Monotone::Rising => Some(1),
            Monotone::Falling => Some(-1),
            Monotone::WithSign => self.of(&call.args[k]).sign(),
            Monotone::Neither | Monotone::Fixed(..) => None,
        }
    }

    /// Whether the rules show an expression to have a curvature.
    pub fn is(&self, expr: &Expr, curvature: Curvature) -> bool {
        self.prove(expr, curvature, &Expr::one(), &mut Vec::new())
    }

    /// The curvature of an expression that is not affine. If data decides it, costs are taken to be positive.
    pub fn bend(&self, expr: &Expr) -> Option<Curvature> {
        let doubts = |curvature| {
            let mut assumed = Vec::new();
            let holds = self.prove(expr, curvature, &Expr::one(), &mut assumed);
            holds.then(|| (assumed.iter().filter(|constant| constant.leads_with_minus()).count(), curvature))
        };
        [Curvature::Convex, Curvature::Concave]
            .into_iter()
            .filter_map(doubts)
            .min_by_key(|doubt| doubt.0)
            .map(|doubt| doubt.1)
    }

    /// As [`Ranges::is`], for the rows where `mask` is 1. A cost whose sign only data can tell is given the sign that
    /// the proof needs, and added to `assumed` as a constant that must not be negative.
    pub fn prove(&self, expr: &Expr, curvature: Curvature, mask: &Expr, assumed: &mut Vec<Expr>) -> bool {
        expr.parts().into_iter().filter(|(part, _)| !part.is_affine()).all(|(part, coefficient)| {
            let own_mask = mask * coefficient.unmasked().0;
            if let Some(sign) = self.of(&coefficient).sign() {
                return self.prove_part(&part, curvature.times(sign), &own_mask, assumed);
            }
            let takes_both_signs = coefficient.as_term().is_some_and(|(monomial, _)| {
                let is_free =
                    |factor: &Factor| matches!(factor, Factor::Symbol(symbol) if symbol.role == Role::Parameter);
                let rest = self.of(&coefficient.keep(|factor| !factor.is_label() && !is_free(factor)));
                rest.sign().is_some() && !monomial.keys().any(|factor| matches!(factor, Factor::Indicator(_)))
            });
            let mut attempt = |sign: &i64| self.prove_part(&part, curvature.times(*sign), &own_mask, assumed);
            let sign = [1, -1].into_iter().filter(|_| !takes_both_signs).find(&mut attempt);
            sign.inspect(|&sign| assumed.push(mask * &coefficient * sign)).is_some()
        })
    }

    fn prove_part(&self, part: &Expr, curvature: Curvature, mask: &Expr, assumed: &mut Vec<Expr>) -> bool {
        match part.as_factor() {
            Some(Factor::Sum(axis, inner)) if part.shape().vector.is_none() => {
                self.prove(inner, curvature, &mask.keep(|factor| !factor.shape().has(axis)), assumed)
            }
            Some(Factor::Call(call)) if call.atom.curvature == Some(curvature) => {
                call.args.iter().enumerate().filter(|(_, arg)| !arg.is_affine()).all(|(k, arg)| {
                    self.direction(call, k).is_some_and(|sign| self.prove(arg, curvature.times(sign), mask, assumed))
                })
            }
            _ => false,
        }
    }

    /// 1 if an expression never falls as a variable grows, −1 if it never rises, and 0 if it does not depend on it.
    pub fn trend(&self, expr: &Expr, variable: &str) -> Option<i64> {
        let mut trends = Vec::new();
        for (part, coefficient) in
            expr.mentioning(variable).parts().into_iter().filter(|(part, _)| part.mentions(variable))
        {
            let sign = self.of(&coefficient).sign()?;
            match part.as_factor()? {
                Factor::Symbol(symbol) if symbol.shape.vector.is_none() => trends.push(sign),
                Factor::Sum(_, inner) => trends.push(sign * self.trend(inner, variable)?),
                Factor::Call(call) => {
                    for (k, arg) in call.args.iter().enumerate().filter(|(_, arg)| arg.mentions(variable)) {
                        trends.push(sign * self.direction(call, k)? * self.trend(arg, variable)?);
                    }
                }
                _ => return None,
            }
        }
        trends.dedup();
        (trends.len() <= 1).then(|| trends.pop().unwrap_or(0))
    }
}
