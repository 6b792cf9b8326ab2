//! The atoms. Each is one table entry, which holds everything that the checker, the compiler and the evaluator
//! know about it.

mod exponential;
mod piecewise;
mod powers;
mod quadratic;
mod squares;

pub use exponential::{ENTROPY, EXP, LOG, LOGISTIC, RELENTROPY};
pub use piecewise::{ABS, HUBER, MAX, MIN, NORM_INF, POS};
pub use powers::{CONCAVE_POWER, CONSTANT_POWER, CONVEX_POWER, GEOMEAN, NEGATIVE_POWER, RATIO};
pub use quadratic::{NORM, OVER, SQUARE, norm, over, separated, square};
pub use squares::{Square, Squares};

use crate::{Call, Curvature, Expr, Factor, Interval, Jet, Name, Rational, Shape};

/// The atoms that a model calls by name.
pub static NAMED: &[&Atom] = &[&POS, &ABS, &MAX, &MIN, &EXP, &LOG, &LOGISTIC, &ENTROPY, &RELENTROPY, &HUBER, &GEOMEAN];

/// How an atom responds to one argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Monotone {
    /// It never falls as the argument grows.
    Rising,
    /// It never rises as the argument grows.
    Falling,
    /// It grows with the argument's distance from zero.
    WithSign,
    /// Neither: the argument must be affine.
    Neither,
    /// The argument must be a constant, between these two.
    Fixed(f64, f64),
}

/// Takes the variables and constraints that stand in for an atom. They run over the atom's own indices.
pub trait Builder {
    /// A new unknown, which also has the indices and the space of `like`.
    fn variable_like(&mut self, like: &Shape) -> Expr;

    /// Requires a concave expression to be at least zero.
    fn require(&mut self, body: Expr);

    /// A new unknown.
    fn variable(&mut self) -> Expr {
        self.variable_like(&Shape::default())
    }

    /// A new unknown that is at least zero.
    fn nonnegative(&mut self) -> Expr {
        let variable = self.variable();
        self.require(variable.clone());
        variable
    }
}

/// Takes the terms of a Lagrangian.
pub trait Lagrangian: Builder {
    /// Adds `slope · argument`, where the slope is linear in the new unknowns.
    fn pair(&mut self, slope: Expr, argument: &Expr);

    /// Adds a concave function of the new unknowns.
    fn add(&mut self, offset: Expr);

    /// Requires an affine expression to be zero.
    fn equate(&mut self, body: Expr);
}

/// Writes `weight · atom(args)`, or its negative for a concave atom, as a maximum over new unknowns of terms linear in
/// the arguments. The weight is at least zero and affine in earlier multipliers.
pub type Conjugate = fn(&mut dyn Lagrangian, &Expr, &[Expr]);

/// Writes the perspective `unit · atom(args / unit)` of affine arguments with simpler atoms and new unknowns.
pub type Graph = fn(&mut dyn Builder, &[Expr], &Expr) -> Expr;

/// A function of the language.
pub struct Atom {
    /// Its name, which no other atom shares.
    pub name: &'static str,
    /// Convex or concave; `None` for a function that is neither.
    pub curvature: Option<Curvature>,
    /// Its response to each argument.
    pub monotone: &'static [Monotone],
    /// Whether more arguments like the last may follow.
    pub variadic: bool,
    /// The arguments that must be at least zero.
    pub domain: &'static [usize],
    /// Its values, given those of its arguments.
    pub range: fn(&[Interval]) -> Interval,
    /// Its degree of homogeneity in the arguments that are not fixed, if it has one.
    pub degree: fn(&[Expr]) -> Option<Rational>,
    /// Its value and derivatives.
    pub value: fn(&[Jet]) -> Jet,
    /// Its partial derivative in one argument; `None` if it has kinks.
    pub slope: Option<fn(&[Expr], usize) -> Expr>,
    /// Its conjugate.
    pub conjugate: Option<Conjugate>,
    /// Its cone form; `None` for the atoms that are cones themselves.
    pub graph: Option<Graph>,
    /// A simpler expression for these arguments, if there is one.
    pub simplify: fn(&[Expr]) -> Option<Expr>,
}

/// The fields that most atoms share. An atom that forgets its range or its value claims none.
const CONVEX: Atom = Atom {
    name: "",
    curvature: Some(Curvature::Convex),
    monotone: &[Monotone::Rising],
    variadic: false,
    domain: &[],
    range: |_| Interval::ALL,
    degree: |_| None,
    value: |_| f64::NAN.into(),
    slope: None,
    conjugate: None,
    graph: None,
    simplify: |_| None,
};

const CONCAVE: Atom = Atom { curvature: Some(Curvature::Concave), ..CONVEX };

/// Keeps an expression from being multiplied out: a constant cost, or part of a formula that is only shown.
pub static BRACKET: Atom =
    Atom { name: "bracket", curvature: None, range: |args| args[0], value: |args| args[0], ..CONVEX };

fn degree_one(_: &[Expr]) -> Option<Rational> {
    Expr::one().as_number()
}

impl Atom {
    /// The atom applied to arguments.
    pub fn of<const N: usize>(&'static self, args: [&Expr; N]) -> Expr {
        self.labelled(args.map(Expr::clone).to_vec(), None)
    }

    /// The atom applied to arguments, with a name for its multiplier.
    pub fn labelled(&'static self, args: Vec<Expr>, label: Option<Name>) -> Expr {
        (self.simplify)(&args).unwrap_or_else(|| Factor::Call(Call { atom: self, args, label }).into())
    }

    /// Its response to argument `k`.
    pub fn monotone_in(&self, k: usize) -> Monotone {
        self.monotone[k.min(self.monotone.len() - 1)]
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Atom) -> bool {
        self.name == other.name
    }
}

impl Eq for Atom {}

impl Ord for Atom {
    fn cmp(&self, other: &Atom) -> std::cmp::Ordering {
        self.name.cmp(other.name)
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Atom) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Debug for Atom {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_named_atom_is_complete_and_within_its_range() {
        for atom in NAMED {
            let is_cone = [&RELENTROPY, &GEOMEAN].contains(atom);
            assert!(atom.conjugate.is_some() && atom.graph.is_some() != is_cone, "{atom:?}");
            assert!(atom.monotone.len() <= 3, "the box solvers take curves of up to three arguments: {atom:?}");
            for x in [0.1, 0.5, 0.9] {
                let count = atom.monotone.len();
                let value = (atom.value)(&vec![x.into(); count]).0;
                let range = (atom.range)(&vec![Interval { low: x, high: x }; count]);
                assert!(range.low <= value && value <= range.high, "{atom:?} at {x}");
            }
        }
    }
}
