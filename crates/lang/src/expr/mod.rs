//! Expressions in normal form: sorted sums of exact rational multiples of products of factors.
//!
//! Equal expressions are structurally equal, up to the atoms and groups that are kept whole.

mod arithmetic;
mod factor;
mod linear;
mod rewrite;
mod symbol;

pub use factor::{Call, Comparison, Condition, Factor};
pub use linear::Leaf;
pub use symbol::{Axis, Name, Role, Shape, Symbol};

use num_traits::{One, Signed, ToPrimitive, Zero};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An exact number.
pub type Rational = num_rational::BigRational;

/// A product of factors, each with a non-zero exponent.
pub type Monomial = BTreeMap<Factor, Rational>;

/// A scalar or vector expression. Cloning is cheap.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expr(Arc<Terms>);

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Terms {
    terms: BTreeMap<Monomial, Rational>,
    shape: Shape,
    variable: bool,
    size: usize,
    depth: usize,
}

impl Expr {
    fn from_terms(mut terms: BTreeMap<Monomial, Rational>) -> Expr {
        terms.retain(|_, coefficient| !coefficient.is_zero());
        let words = |number: &Rational| 1 + (number.numer().bits() + number.denom().bits()) as usize / 8;
        let mut all = Terms { size: terms.values().map(words).sum(), ..Terms::default() };
        for (factor, exponent) in terms.keys().flatten() {
            all.shape = all.shape.join(&factor.shape());
            all.variable |= factor.is_variable();
            all.size += words(exponent);
            for child in factor.children() {
                all.size = all.size.saturating_add(child.size());
                all.depth = all.depth.max(child.depth() + 1);
            }
        }
        Expr(Arc::new(Terms { terms, ..all }))
    }

    /// One term. The monomial must come from another expression's, whole or in part.
    pub fn term(monomial: Monomial, coefficient: Rational) -> Expr {
        // Collecting into a map would first sort a vector.
        let mut terms = BTreeMap::new();
        terms.insert(monomial, coefficient);
        Expr::from_terms(terms)
    }

    /// Zero, which is also the zero vector of every space.
    pub fn zero() -> Expr {
        Expr::default()
    }

    /// One.
    pub fn one() -> Expr {
        Expr::from(1)
    }

    /// The fraction `top / bottom`.
    pub fn fraction(top: i64, bottom: i64) -> Expr {
        Rational::new(top.into(), bottom.into()).into()
    }

    /// `n`, the number of samples.
    pub fn count() -> Expr {
        Expr::one().sum(&Axis::Sample)
    }

    /// 1 where the comparison holds, else 0.
    pub fn indicator(left: Expr, comparison: Comparison, right: Expr) -> Expr {
        match (&left - &right).as_number() {
            Some(difference) => Expr::from(i64::from(comparison.holds(&difference, &Rational::zero()))),
            None => Factor::Indicator(Condition { left, comparison, right }).into(),
        }
    }

    /// The terms, as products with their coefficients.
    pub fn terms(&self) -> impl ExactSizeIterator<Item = (&Monomial, &Rational)> + Clone {
        self.0.terms.iter()
    }

    /// The terms, each as an expression.
    pub fn summands(&self) -> impl Iterator<Item = Expr> {
        self.terms().map(|(monomial, coefficient)| Expr::term(monomial.clone(), coefficient.clone()))
    }

    /// Its free indices and space.
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// Whether it depends on an unknown.
    pub fn is_variable(&self) -> bool {
        self.0.variable
    }

    /// Roughly the number of symbols needed to write it out.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// How deeply factors nest in it.
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// Whether it is zero.
    pub fn is_zero(&self) -> bool {
        self.0.terms.is_empty()
    }

    /// Whether it is one.
    pub fn is_one(&self) -> bool {
        self.as_number().is_some_and(|number| number.is_one())
    }

    /// Whether its form alone shows it to be a constant above zero.
    pub fn is_positive(&self) -> bool {
        let positive = |(monomial, number): (&Monomial, &Rational)| {
            number.is_positive() && monomial.keys().all(Factor::is_positive)
        };
        !self.is_zero() && self.terms().all(positive)
    }

    /// Whether its form alone shows it to be a constant that is never zero.
    pub fn is_invertible(&self) -> bool {
        let unsigned = self.keep(|factor| !factor.is_label());
        (self.terms().len() == 1 || *self == unsigned) && (unsigned.is_positive() || (-unsigned).is_positive())
    }

    /// Whether its first term is written with a minus sign.
    pub fn leads_with_minus(&self) -> bool {
        self.terms().next().is_some_and(|(_, coefficient)| coefficient.is_negative())
    }

    /// Its only term.
    pub fn as_term(&self) -> Option<(&Monomial, &Rational)> {
        self.terms().next().filter(|_| self.terms().len() == 1)
    }

    /// The number that it is.
    pub fn as_number(&self) -> Option<Rational> {
        match self.as_term() {
            Some((monomial, number)) => monomial.is_empty().then(|| number.clone()),
            None => self.is_zero().then(Rational::zero),
        }
    }

    /// The number that it is, rounded.
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number()?.to_f64()
    }

    /// The single factor that it is.
    pub fn as_factor(&self) -> Option<&Factor> {
        let (monomial, coefficient) = self.as_term()?;
        let (factor, exponent) = monomial.first_key_value()?;
        (monomial.len() == 1 && coefficient.is_one() && exponent.is_one()).then_some(factor)
    }

    /// The symbol that it is.
    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.as_factor()? {
            Factor::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The atom that it is.
    pub fn as_call(&self) -> Option<&Call> {
        match self.as_factor()? {
            Factor::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl From<Rational> for Expr {
    fn from(number: Rational) -> Expr {
        Expr::term(Monomial::new(), number)
    }
}

impl From<i64> for Expr {
    fn from(number: i64) -> Expr {
        Rational::from_integer(number.into()).into()
    }
}

impl From<Factor> for Expr {
    fn from(factor: Factor) -> Expr {
        Expr::term(Monomial::from([(factor, Rational::one())]), Rational::one())
    }
}

impl From<&Symbol> for Expr {
    fn from(symbol: &Symbol) -> Expr {
        Factor::Symbol(symbol.clone()).into()
    }
}

impl std::fmt::Display for Expr {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&crate::print::source(self))
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}
