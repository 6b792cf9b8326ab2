//! The things that a term multiplies together.

use super::{Axis, Expr, Name, Rational, Role, Shape, Symbol};
use crate::atoms::Atom;
use num_traits::Signed;

/// One factor of a term.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Factor {
    /// An expression kept whole under an exponent, such as the 1 + γ of 1/(1 + γ).
    Group(Expr),
    /// A parameter, a variable or a column of data.
    Symbol(Symbol),
    /// 1 where the condition holds, else 0.
    Indicator(Condition),
    /// `x[i]`, a sample in the named feature space.
    Point(Name),
    /// `x[i][j]`.
    Entry(Name),
    /// The inner product of two vectors, each a single factor.
    Dot(Expr, Expr),
    /// The sum of one product, every factor of which changes along the axis. `n` is the sum of 1.
    Sum(Axis, Expr),
    /// An atom applied to arguments.
    Call(Call),
}

/// An atom applied to arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// The function.
    pub atom: &'static Atom,
    /// Its arguments.
    pub args: Vec<Expr>,
    /// The name that `as` gave to its multiplier.
    pub label: Option<Name>,
}

/// How a condition compares its two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    /// Whether it holds between two numbers.
    pub fn holds<T: PartialOrd>(self, left: &T, right: &T) -> bool {
        match self {
            Comparison::Less => left < right,
            Comparison::AtMost => left <= right,
            Comparison::Equal => left == right,
            Comparison::Unequal => left != right,
            Comparison::AtLeast => left >= right,
            Comparison::Greater => left > right,
        }
    }
}

/// A comparison of data and parameters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    /// The left side.
    pub left: Expr,
    /// The operator.
    pub comparison: Comparison,
    /// The right side.
    pub right: Expr,
}

impl Condition {
    /// Whether the two evidently never hold together: they put one quantity in disjoint sets.
    pub fn excludes(&self, other: &Condition) -> bool {
        let Some(shift) = ((&self.left - &self.right) - (&other.left - &other.right)).as_number() else { return false };
        // With t the difference of `other`'s sides, each condition changes at one point: probe on and around both.
        let (zero, two) = (Rational::default(), Rational::from_integer(2.into()));
        let far = shift.abs() + &two;
        let probes = [zero.clone(), -&shift, -&shift / two, -&far, far];
        !probes.iter().any(|t| other.comparison.holds(t, &zero) && self.comparison.holds(&(t + &shift), &zero))
    }
}

impl Factor {
    /// The expressions directly inside it.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Factor::Symbol(_) | Factor::Point(_) | Factor::Entry(_) => vec![],
            Factor::Group(inner) | Factor::Sum(_, inner) => vec![inner],
            Factor::Indicator(condition) => vec![&condition.left, &condition.right],
            Factor::Dot(left, right) => vec![left, right],
            Factor::Call(call) => call.args.iter().collect(),
        }
    }

    /// The same factor around changed children, brought back to normal form.
    pub fn map(&self, change: &mut dyn FnMut(&Expr) -> Expr) -> Expr {
        match self {
            Factor::Symbol(_) | Factor::Point(_) | Factor::Entry(_) => self.clone().into(),
            Factor::Group(inner) => change(inner),
            Factor::Sum(axis, inner) => change(inner).sum(axis),
            Factor::Indicator(test) => Expr::indicator(change(&test.left), test.comparison, change(&test.right)),
            Factor::Dot(left, right) => change(left).dot(&change(right)),
            Factor::Call(call) => call.atom.labelled(call.args.iter().map(change).collect(), call.label.clone()),
        }
    }

    /// Its free indices and space.
    pub fn shape(&self) -> Shape {
        let joined = || self.children().iter().fold(Shape::default(), |all, child| all.join(child.shape()));
        match self {
            Factor::Symbol(symbol) => symbol.shape.clone(),
            Factor::Point(space) => Shape { sample: true, ..Shape::vector(space) },
            Factor::Entry(space) => Shape { sample: true, coordinate: Some(space.clone()), vector: None },
            Factor::Sum(axis, inner) => inner.shape().without(axis),
            Factor::Group(inner) => inner.shape().clone(),
            Factor::Call(call) if *call.atom == crate::atoms::NORM_INF => {
                Shape { sample: joined().sample, ..Shape::default() }
            }
            Factor::Indicator(_) | Factor::Dot(..) | Factor::Call(_) => joined().scalars(),
        }
    }

    /// Whether it depends on an unknown.
    pub fn is_variable(&self) -> bool {
        match self {
            Factor::Symbol(symbol) => symbol.role == Role::Variable,
            _ => self.children().iter().any(|child| child.is_variable()),
        }
    }

    /// Whether this is `n`, the number of samples.
    pub fn is_count(&self) -> bool {
        matches!(self, Factor::Sum(Axis::Sample, inner) if inner.is_one())
    }

    /// Whether this is a column of labels.
    pub fn is_label(&self) -> bool {
        matches!(self, Factor::Symbol(Symbol { role: Role::Labels, .. }))
    }

    /// Whether its form alone shows it to be a constant above zero.
    pub fn is_positive(&self) -> bool {
        match self {
            Factor::Symbol(symbol) => symbol.role == Role::Positive,
            Factor::Group(inner) => inner.is_positive(),
            Factor::Sum(_, inner) => inner.is_one(),
            _ => false,
        }
    }
}
