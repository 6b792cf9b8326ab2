//! Sums, products and powers that keep the normal form.

use super::{Axis, Expr, Factor, Monomial, Rational};
use num_bigint::BigInt;
use num_traits::{One, Signed, ToPrimitive, Zero};
use std::collections::BTreeMap;
use std::ops::{Add, Div, Mul, Neg, Sub};

impl std::iter::Sum for Expr {
    fn sum<I: Iterator<Item = Expr>>(parts: I) -> Expr {
        let mut parts = parts.filter(|part| !part.is_zero()).peekable();
        let first = parts.next().unwrap_or_default();
        if parts.peek().is_none() {
            return first;
        }
        let mut terms: BTreeMap<Monomial, Rational> = first.0.terms.clone();
        for part in parts {
            for (monomial, coefficient) in part.terms() {
                terms
                    .entry(monomial.clone())
                    .and_modify(|sum| *sum += coefficient)
                    .or_insert_with(|| coefficient.clone());
            }
        }
        Expr::from_terms(terms)
    }
}

impl std::iter::Product for Expr {
    fn product<I: Iterator<Item = Expr>>(parts: I) -> Expr {
        parts.fold(Expr::one(), |all, part| all * part)
    }
}

/// One term in normal form: y² = 1, conditions are idempotent, and a group under the exponent 1 opens.
fn normal_term(product: Monomial, mut coefficient: Rational) -> Expr {
    let (mut kept, mut opened) = (Monomial::new(), Vec::new());
    for (factor, mut exponent) in product {
        match &factor {
            Factor::Indicator(new) if exponent.is_positive() => {
                if kept.keys().any(|old| matches!(old, Factor::Indicator(old) if old.excludes(new))) {
                    return Expr::zero();
                }
                exponent = Rational::one();
            }
            Factor::Group(inner) if exponent.is_one() => {
                opened.push(inner.clone());
                continue;
            }
            Factor::Group(inner) => {
                if let Some((number, whole)) =
                    inner.as_number().filter(Signed::is_positive).zip(exponent.floor().to_i32())
                {
                    coefficient *= number.pow(whole);
                    exponent = exponent.clone() - exponent.floor();
                }
            }
            _ if factor.is_label() && exponent.is_integer() => {
                exponent = exponent.abs() % Rational::from_integer(2.into())
            }
            _ => {}
        }
        if !exponent.is_zero() {
            kept.insert(factor, exponent);
        }
    }
    opened.into_iter().fold(Expr::term(kept, coefficient), |all, inner| all * inner)
}

fn multiply(left: &Expr, right: &Expr) -> Expr {
    let pairs = left.terms().flat_map(|first| right.terms().map(move |second| (first, second)));
    pairs
        .map(|((first, a), (second, b))| {
            let mut product = first.clone();
            for (factor, exponent) in second {
                product.entry(factor.clone()).and_modify(|sum| *sum += exponent).or_insert_with(|| exponent.clone());
            }
            // A product of fractions costs three greatest common divisors, and most coefficients are 1.
            normal_term(
                product,
                if a.is_one() {
                    b.clone()
                } else if b.is_one() {
                    a.clone()
                } else {
                    a * b
                },
            )
        })
        .sum()
}

fn divide(top: &Expr, bottom: &Expr) -> Expr {
    match bottom.as_term() {
        // The inverse stays out of normal form, so that a group in it cancels before it could open.
        Some((monomial, number)) => {
            top * Expr::term(monomial.iter().map(|(factor, p)| (factor.clone(), -p)).collect(), number.recip())
        }
        None => top.multiple_of(bottom).unwrap_or_else(|| top * bottom.powi(-1)),
    }
}

/// A positive number to a power, as powers of its small primes, so that √2 · √8 is 4.
fn number_power(number: &Rational, exponent: &Rational) -> Expr {
    let mut powers = Monomial::new();
    for (whole, exponent) in [(number.numer(), exponent.clone()), (number.denom(), -exponent)] {
        let mut add =
            |base: BigInt| *powers.entry(Factor::Group(Rational::from(base).into())).or_default() += &exponent;
        let mut rest = whole.clone();
        for prime in 2..100_u32 {
            while (&rest % prime).is_zero() {
                rest /= prime;
                add(prime.into());
            }
        }
        if !rest.is_one() {
            add(rest);
        }
    }
    normal_term(powers, Rational::one())
}

impl Expr {
    /// An algebraic power. Convexity rules see only atoms, so models take powers of variables through those.
    pub fn pow(&self, exponent: &Rational) -> Expr {
        let whole =
            |base: Expr| normal_term(Monomial::from([(Factor::Group(base), exponent.clone())]), Rational::one());
        let raised =
            |monomial: &Monomial| monomial.iter().map(|(factor, own)| (factor.clone(), own * exponent)).collect();
        match (self.as_term(), exponent.to_i32().filter(|_| exponent.is_integer())) {
            _ if self.is_zero() && exponent.is_positive() => Expr::zero(),
            (Some((monomial, number)), Some(power)) => normal_term(raised(monomial), number.pow(power)),
            (Some((monomial, number)), None) => {
                let (positive, rest) = monomial.clone().into_iter().partition(|(factor, _)| {
                    factor.is_positive() || matches!(factor, Factor::Call(call) if *call.atom == crate::atoms::NORM)
                });
                let rest = Expr::term(rest, number.signum());
                let rest = if rest.is_one() { rest } else { whole(rest) };
                normal_term(raised(&positive), Rational::one()) * number_power(&number.abs(), exponent) * rest
            }
            (None, _) => {
                let content = self.content().keep(Factor::is_positive);
                let content = if content.leads_with_minus() { -content } else { content };
                if content.is_one() { whole(self.clone()) } else { content.pow(exponent) * whole(self / content) }
            }
        }
    }

    /// A whole algebraic power.
    pub fn powi(&self, exponent: i64) -> Expr {
        self.pow(&Rational::from_integer(exponent.into()))
    }

    /// The algebraic square root.
    pub fn root(&self) -> Expr {
        self.pow(&Rational::new(1.into(), 2.into()))
    }

    /// The sum along an axis. Whatever does not change along it moves outside.
    pub fn sum(&self, axis: &Axis) -> Expr {
        self.terms()
            .map(|(monomial, coefficient)| {
                let (inside, outside) = monomial.clone().into_iter().partition(|(factor, _)| factor.shape().has(axis));
                let total = Factor::Sum(axis.clone(), Expr::term(inside, Rational::one()));
                Expr::term(outside, coefficient.clone()) * Expr::from(total)
            })
            .sum()
    }

    /// The inner product of two vectors, multiplied out.
    pub fn dot(&self, other: &Expr) -> Expr {
        let directions = |vector: &Expr| vector.collect(|factor| factor.shape().vector.is_some());
        let (left, right) = (directions(self), directions(other));
        let pairs = left.iter().flat_map(|first| right.iter().map(move |second| (first, second)));
        pairs.map(|((u, a), (v, b))| a * b * Expr::from(Factor::Dot(u.min(v).clone(), u.max(v).clone()))).sum()
    }

    /// The inner product if both are vectors, else the product.
    pub fn pair(&self, other: &Expr) -> Expr {
        if self.shape().vector.is_some() && other.shape().vector.is_some() { self.dot(other) } else { self * other }
    }

    /// The constant term that all variable terms share (all terms, in a constant), carrying the first one's number.
    pub fn content(&self) -> Expr {
        let mut terms =
            self.terms().filter(|(monomial, _)| !self.is_variable() || monomial.keys().any(Factor::is_variable));
        let Some((first, number)) = terms.next() else { return Expr::one() };
        let mut common = first.clone();
        common.retain(|factor, _| !factor.is_variable() && factor.shape().vector.is_none());
        for (monomial, _) in terms {
            common.retain(|factor, exponent| {
                let own = monomial.get(factor).filter(|own| own.is_positive() == exponent.is_positive());
                own.inspect(|own| *exponent = std::cmp::min_by_key(exponent.clone(), (*own).clone(), Signed::abs))
                    .is_some()
            });
        }
        Expr::term(common, number.clone())
    }

    /// The content, and what it multiplies. A factor that may be zero counts only if it cancels exactly.
    pub fn factored(&self) -> (Expr, Expr) {
        let in_all = |factor: &Factor| self.terms().all(|(monomial, _)| monomial.contains_key(factor));
        let content = self.content().keep(|factor| factor.is_positive() || factor.is_label() || in_all(factor));
        let rest = self / &content;
        (content, rest)
    }

    /// The constant term `c` with `self = c * other`, if there is one.
    pub fn multiple_of(&self, other: &Expr) -> Option<Expr> {
        let (first, _) = other.summands().next().zip((self.terms().len() == other.terms().len()).then_some(()))?;
        let is_number = |ratio: &Expr| !ratio.is_variable() && ratio.shape().vector.is_none();
        self.summands().take(8).map(|term| term / &first).find(|ratio| is_number(ratio) && ratio * other == *self)
    }
}

impl Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        Expr::from_terms(self.terms().map(|(monomial, number)| (monomial.clone(), -number)).collect())
    }
}

impl Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -&self
    }
}

/// Implements an operator for every mix of owned and borrowed operands, and for an integer on the right.
macro_rules! operator {
    ($trait:ident, $method:ident, $body:expr) => {
        operator!($trait, $method, $body, Expr);
        operator!($trait, $method, $body, &Expr);
    };
    ($trait:ident, $method:ident, $body:expr, $left:ty) => {
        impl<T: std::borrow::Borrow<Expr>> $trait<T> for $left {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                let apply: fn(&Expr, &Expr) -> Expr = $body;
                apply(&self, other.borrow())
            }
        }
        impl $trait<i64> for $left {
            type Output = Expr;
            fn $method(self, other: i64) -> Expr {
                self.$method(Expr::from(other))
            }
        }
    };
}

operator!(Add, add, |left, right| [left.clone(), right.clone()].into_iter().sum());
operator!(Sub, sub, |left, right| [left.clone(), -right].into_iter().sum());
operator!(Mul, mul, multiply);
operator!(Div, div, divide);
