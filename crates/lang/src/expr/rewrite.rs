//! Searching, splitting and rewriting expressions.

use super::{Axis, Expr, Factor, Monomial, Name, Rational, Role, Shape, Symbol};
use crate::atoms;
use num_traits::One;
use std::collections::{BTreeMap, BTreeSet};

fn occurs(name: &str, monomial: &Monomial) -> bool {
    monomial.keys().any(|factor| match factor {
        Factor::Symbol(Symbol { name: own, .. }) | Factor::Point(own) | Factor::Entry(own) => **own == *name,
        Factor::Sum(Axis::Coordinate(own), _) if **own == *name => true,
        _ => factor.children().iter().any(|child| child.mentions(name)),
    })
}

impl Expr {
    /// Groups terms by their chosen factors: each key is a product of those, each value what multiplies it.
    pub fn collect(&self, chosen: impl Fn(&Factor) -> bool) -> BTreeMap<Expr, Expr> {
        let mut groups: BTreeMap<Expr, Vec<Expr>> = BTreeMap::new();
        for (monomial, number) in self.terms() {
            let (key, rest): (Monomial, Monomial) =
                monomial.clone().into_iter().partition(|(factor, _)| chosen(factor));
            groups.entry(Expr::term(key, Rational::one())).or_default().push(Expr::term(rest, number.clone()));
        }
        groups.into_iter().map(|(key, parts)| (key, parts.into_iter().sum())).collect()
    }

    /// Each variable part with its constant coefficient. The constant term comes under the key 1.
    pub fn parts(&self) -> BTreeMap<Expr, Expr> {
        self.collect(Factor::is_variable)
    }

    /// The terms that pass a test.
    pub fn filter(&self, test: impl Fn(&Expr) -> bool) -> Expr {
        self.terms_where(|monomial, number| test(&Expr::term(monomial.clone(), number.clone())))
    }

    fn terms_where(&self, test: impl Fn(&Monomial, &Rational) -> bool) -> Expr {
        let chosen = self.terms().filter(|(monomial, number)| test(monomial, number));
        Expr::from_terms(chosen.map(|(monomial, number)| (monomial.clone(), number.clone())).collect())
    }

    /// The terms in which a name occurs.
    pub fn mentioning(&self, name: &str) -> Expr {
        self.terms_where(|monomial, _| occurs(name, monomial))
    }

    /// The terms without unknowns.
    pub fn constant(&self) -> Expr {
        self.terms_where(|monomial, _| !monomial.keys().any(Factor::is_variable))
    }

    /// The expression with only the chosen factors left in each term.
    pub fn keep(&self, chosen: impl Fn(&Factor) -> bool) -> Expr {
        self.collect(|factor| !chosen(factor)).into_values().sum()
    }

    /// The conditions that every term is under, and what they multiply.
    pub fn unmasked(&self) -> (Expr, Expr) {
        let shared = |factor: &Factor| {
            matches!(factor, Factor::Indicator(_)) && self.terms().all(|(monomial, _)| monomial.contains_key(factor))
        };
        self.collect(shared).pop_first().unwrap_or_else(|| (Expr::one(), Expr::zero()))
    }

    /// Calls `visit` on every factor, outer ones first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Factor)) {
        for factor in self.terms().flat_map(|(monomial, _)| monomial.keys()) {
            visit(factor);
            factor.children().into_iter().for_each(|child| child.walk(visit));
        }
    }

    /// Whether any factor, at any depth, passes a test.
    pub fn any(&self, test: impl Fn(&Factor) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |factor| found |= test(factor));
        found
    }

    /// Whether a name occurs in it.
    pub fn mentions(&self, name: &str) -> bool {
        self.terms().any(|(monomial, _)| occurs(name, monomial))
    }

    /// The unknowns in it.
    pub fn variables(&self) -> BTreeSet<Symbol> {
        let mut found = BTreeSet::new();
        self.walk(&mut |factor| match factor {
            Factor::Symbol(symbol) if symbol.role == Role::Variable => drop(found.insert(symbol.clone())),
            _ => {}
        });
        found
    }

    /// A per-sample variable under the free index, which a new row would have no value for.
    pub fn training_variable(&self) -> Option<&Symbol> {
        let factors = self.terms().flat_map(|(monomial, _)| monomial.keys());
        factors.filter(|factor| factor.shape().sample).find_map(|factor| match factor {
            Factor::Symbol(symbol) => Some(symbol).filter(|symbol| symbol.role == Role::Variable),
            _ => factor.children().into_iter().find_map(Expr::training_variable),
        })
    }

    /// Replaces each outermost factor for which `rule` has an answer.
    pub fn rewrite(&self, rule: &mut dyn FnMut(&Factor) -> Option<Expr>) -> Expr {
        let mut term = |(monomial, number): (&Monomial, &Rational)| {
            let factors = monomial.iter().map(|(factor, exponent)| {
                let new = rule(factor).unwrap_or_else(|| factor.map(&mut |child| child.rewrite(rule)));
                if exponent.is_one() { new } else { new.pow(exponent) }
            });
            factors.product::<Expr>() * Expr::from(number.clone())
        };
        self.terms().map(&mut term).sum()
    }

    /// Puts a value in the place of a symbol, and its coordinates in the place of the symbol's.
    pub fn substitute(&self, symbol: &Symbol, value: &Expr) -> Expr {
        if !self.mentions(&symbol.name) {
            return self.clone();
        }
        let changed = self.mentioning(&symbol.name).rewrite(&mut |factor| match factor {
            Factor::Symbol(own) if own.name == symbol.name && own.shape == symbol.shape => Some(value.clone()),
            Factor::Symbol(own) if own.name == symbol.name && own.shape.coordinate.is_some() => {
                Some(value.coordinate())
            }
            _ => None,
        });
        changed + self.terms_where(|monomial, _| !occurs(&symbol.name, monomial))
    }

    /// The same expression without the names that `as` gave.
    pub fn unlabelled(&self) -> Expr {
        self.rewrite(&mut |factor| match factor {
            Factor::Call(call) => Some(call.atom.labelled(call.args.iter().map(Expr::unlabelled).collect(), None)),
            _ => None,
        })
    }

    /// The same expression with plain powers and quotients, which have a value outside the atoms' convex domains.
    pub fn algebraic(&self) -> Expr {
        self.rewrite(&mut |factor| {
            let Factor::Call(call) = factor else { return None };
            let is_power = [&atoms::CONVEX_POWER, &atoms::CONCAVE_POWER, &atoms::NEGATIVE_POWER].contains(&call.atom);
            let atom =
                if is_power { &atoms::CONSTANT_POWER } else { (*call.atom == atoms::OVER).then_some(&atoms::RATIO)? };
            Some(atom.labelled(call.args.iter().map(Expr::algebraic).collect(), None))
        })
    }

    /// `v[j]` of a vector `v`. A number stays as it is.
    pub fn coordinate(&self) -> Expr {
        self.rewrite(&mut |factor| match (factor, factor.shape().vector) {
            (_, None) => Some(factor.clone().into()),
            (Factor::Point(space), _) => Some(Factor::Entry(space.clone()).into()),
            (Factor::Symbol(symbol), space) => {
                let shape = Shape { coordinate: space, ..symbol.shape.scalars() };
                Some(Expr::from(&Symbol { shape, ..symbol.clone() }))
            }
            _ => None,
        })
    }

    /// The same expression with the variable vectors of the chosen spaces spelled out in coordinates.
    pub fn in_coordinates(&self, chosen: &dyn Fn(&Name) -> bool) -> Expr {
        let axis = |vector: &Expr| vector.shape().vector.clone().filter(chosen).map(Axis::Coordinate);
        let spelled = if axis(self).is_some() { self.coordinate() } else { self.clone() };
        spelled.rewrite(&mut |factor| match factor {
            _ if !factor.is_variable() => Some(factor.clone().into()),
            Factor::Dot(u, v) => axis(u).map(|axis| (u.in_coordinates(chosen) * v.in_coordinates(chosen)).sum(&axis)),
            Factor::Call(call) if *call.atom == atoms::SQUARE => {
                axis(&call.args[0]).map(|axis| atoms::square(&call.args[0].in_coordinates(chosen)).sum(&axis))
            }
            Factor::Call(call) if *call.atom == atoms::NORM_INF => {
                Some(call.atom.labelled(vec![call.args[0].in_coordinates(chosen)], call.label.clone()))
            }
            _ => None,
        })
    }
}
