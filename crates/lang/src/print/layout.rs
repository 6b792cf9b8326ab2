//! Arranges a normal form as a person would write it: sums merged, common factors outside, positive terms first.

use crate::atoms::{self, Atom};
use crate::{Axis, Call, Comparison, Expr, Factor, Name, Rational, Symbol};
use num_traits::{One, Signed};
use std::collections::BTreeMap;

/// An expression, arranged.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Number(Rational),
    Symbol(Symbol),
    Point(Name),
    Entry(Name),
    Count,
    Dimension(Name),
    /// Each term with whether it is subtracted.
    Sum(Vec<(bool, Node)>),
    /// `top · rest / bottom`, where `top` holds the constant scalars.
    Product {
        top: Vec<Node>,
        rest: Vec<Node>,
        bottom: Vec<Node>,
    },
    Power(Box<Node>, Box<Node>),
    Quotient(Box<Node>, Box<Node>),
    Total(Axis, Vec<Node>, Box<Node>),
    Function(&'static str, Vec<Node>, Option<Symbol>),
    Compare(Box<Node>, Comparison, Box<Node>),
}

/// A term of a sum, before the terms are put in order.
struct Term {
    negative: bool,
    rank: (u8, usize),
    node: Node,
}

/// Arranges an expression.
pub fn layout(expr: &Expr) -> Node {
    let mut terms = Vec::new();
    let rest = merge_sums(expr, &mut terms);
    let rest = gather_squares(&rest, &mut terms);
    gather(rest, &mut terms);
    terms.sort_by_key(|term| (term.negative, term.rank));
    match &terms[..] {
        [] => Node::Number(Rational::default()),
        [only] if !only.negative => only.node.clone(),
        _ => Node::Sum(terms.into_iter().map(|term| (term.negative, term.node)).collect()),
    }
}

/// Where a term stands among those of its sign: penalties, inner products, losses, sums, variables, constants.
fn rank(expr: &Expr) -> (u8, usize) {
    let own = |factor: &Factor| match factor {
        _ if !factor.is_variable() => 5,
        Factor::Call(call) if [&atoms::SQUARE, &atoms::NORM, &atoms::OVER].contains(&call.atom) => 0,
        Factor::Dot(..) => 1,
        Factor::Call(_) => 2,
        Factor::Sum(..) => 3,
        _ => 4,
    };
    let kind = expr.terms().flat_map(|(monomial, _)| monomial.keys().map(own)).min().unwrap_or(6);
    (kind, if kind == 0 { expr.size() } else { 0 })
}

fn is_norm(factor: &Factor) -> bool {
    matches!(factor, Factor::Call(call) if *call.atom == atoms::NORM)
}

/// `coefficient · last`, where the coefficient is one term and `whole` is what the two stand for.
fn term(coefficient: &Expr, last: Vec<Node>, whole: &Expr) -> Term {
    let (mut top, mut rest, mut bottom) = (Vec::new(), Vec::new(), Vec::new());
    let (monomial, number) = coefficient.as_term().expect("a coefficient is one term");
    let (numerator, denominator) = (Rational::from(number.numer().abs()), Rational::from(number.denom().clone()));
    if denominator > Rational::from_integer(9.into()) && !super::decimal(number).contains('/') {
        top.push(Node::Number(number.abs()));
    } else {
        top.extend((!numerator.is_one()).then_some(Node::Number(numerator)));
        bottom.extend((!denominator.is_one()).then_some(Node::Number(denominator)));
    }
    let mut factors: Vec<_> = monomial.iter().collect();
    factors.sort_by_key(|(factor, _)| {
        (
            factor.shape().vector.is_some(),
            factor.is_count(),
            factor.is_variable() && !matches!(factor, Factor::Symbol(_)),
        )
    });
    let mut vectors = Vec::new();
    let is_whole = bottom.is_empty()
        && monomial.values().all(Signed::is_positive)
        && monomial.keys().filter(|own| own.is_variable()).count() == 1
        && last.is_empty();
    for (factor, exponent) in factors {
        let node = match exponent.abs() {
            power if power.is_one() => single(factor),
            power if power == Rational::from_integer(2.into()) && is_norm(factor) => layout(factor.children()[0]),
            power if power == Rational::new(1.into(), 2.into()) => Node::Function("sqrt", vec![single(factor)], None),
            power => Node::Power(Box::new(single(factor)), Box::new(layout(&power.into()))),
        };
        let is_coefficient = factor.shape().is_scalar() && (!factor.is_variable() || exponent.is_negative());
        match factor.shape().vector {
            None if let Node::Quotient(one, below) = &node
                && **one == Node::Number(Rational::one())
                && is_whole =>
            {
                bottom.push((**below).clone())
            }
            _ if exponent.is_negative() => bottom.push(node),
            None if is_coefficient => top.push(node),
            None => rest.push(node),
            Some(_) => vectors.push(node),
        }
    }
    let flat = |node| match node {
        Node::Product { top, rest, bottom } if top.is_empty() && bottom.is_empty() => rest,
        node => vec![node],
    };
    rest.extend(last.into_iter().flat_map(flat).chain(vectors));
    let node = match (top.len() + rest.len(), bottom.is_empty()) {
        (0, true) => Node::Number(Rational::one()),
        (1, true) => top.pop().or(rest.pop()).expect("one factor"),
        _ => Node::Product { top, rest, bottom },
    };
    Term { negative: number.is_negative(), rank: rank(whole), node }
}

/// The sum in a term that can share its sign with like sums.
fn open_sum(term: &Expr) -> Option<Factor> {
    let is_open = |(factor, exponent): &(&Factor, &Rational)| {
        matches!(factor, Factor::Sum(..))
            && exponent.is_one()
            && (factor.is_variable() || factor.shape().vector.is_some())
    };
    let (sum @ Factor::Sum(axis, _), _) = term.as_term()?.0.iter().rev().find(is_open)? else { return None };
    let outside = term.keep(|own| own != sum);
    (!outside.shape().has(axis) && outside.shape().vector.is_none()).then(|| sum.clone())
}

/// Writes like sums under one sign, and returns the other terms. Sums of numbers are alike if they have the same data
/// and the same coefficient up to sign; sums of vectors need only the same data.
fn merge_sums(expr: &Expr, terms: &mut Vec<Term>) -> Expr {
    let mut coefficients: BTreeMap<Factor, Expr> = BTreeMap::new();
    for (whole, sum) in expr.summands().filter_map(|term| Some((term.clone(), open_sum(&term)?))) {
        let total = coefficients.entry(sum.clone()).or_default();
        *total = &*total + whole.keep(|own| *own != sum);
    }
    let mut groups: BTreeMap<_, Vec<Expr>> = BTreeMap::new();
    for (sum, coefficient) in coefficients {
        let Factor::Sum(axis, inner) = sum else { continue };
        let size = if coefficient.leads_with_minus() { -&coefficient } else { coefficient.clone() };
        let (outside, inside) = if inner.shape().vector.is_some() {
            (Expr::one(), coefficient)
        } else {
            (size.clone(), Expr::from(if size == coefficient { 1 } else { -1 }))
        };
        groups
            .entry((axis, inner.keep(|factor| !factor.is_variable()), inner.is_affine(), outside))
            .or_default()
            .push(inner * inside);
    }
    for ((axis, _, _, outside), members) in groups {
        let body: Expr = members.into_iter().sum();
        let shared = |factor: &Factor| {
            !factor.shape().has(&axis) && body.terms().all(|(monomial, _)| monomial.contains_key(factor))
        };
        let unknowns =
            body.summands().next().unwrap_or_else(Expr::one).keep(|factor| factor.is_variable() && shared(factor));
        let common = &unknowns / unknowns.content() * body.content().keep(shared);
        let (whole, (mask, body)) = (body.sum(&axis), (&body / &common).unmasked());
        let sum = total(&axis, mask.terms().flat_map(|(monomial, _)| monomial.keys().map(single)).collect(), &body);
        terms.push(match outside.as_term() {
            Some(_) => term(&(outside * common), vec![sum], &whole),
            None => term(&common, vec![layout(&outside), sum], &whole),
        });
    }
    expr.filter(|term| open_sum(term).is_none())
}

fn total(axis: &Axis, conditions: Vec<Node>, body: &Expr) -> Node {
    let entry = body
        .as_call()
        .filter(|call| *call.atom == atoms::ABS && call.label.is_none())
        .and_then(|call| call.args[0].as_symbol());
    match entry.filter(|entry| *axis != Axis::Sample && conditions.is_empty() && !entry.shape.sample) {
        Some(entry) => Node::Function("norm1", vec![Node::Symbol(entry.declared())], None),
        None => Node::Total(axis.clone(), conditions, Box::new(layout(body))),
    }
}

/// Brackets several squared norms of one sign behind their common coefficient, and returns the other terms.
fn gather_squares(expr: &Expr, terms: &mut Vec<Term>) -> Expr {
    let is_norm = |part: &Expr| {
        part.as_call().is_some_and(|call| *call.atom == atoms::SQUARE && call.args[0].shape().vector.is_some())
    };
    let squares = expr.filter(|term| term.parts().keys().all(is_norm));
    let (content, rest) = squares.factored();
    if squares.parts().len() < 2 || content.is_one() || rest.summands().any(|term| term.leads_with_minus()) {
        return expr.clone();
    }
    terms.push(term(&content, vec![layout(&rest)], &squares));
    expr - squares
}

/// Takes common constants out of the remaining terms.
fn gather(mut expr: Expr, terms: &mut Vec<Term>) {
    while let Some((common, members)) = common_sum(&expr).or_else(|| common_factor(&expr)) {
        let scale = members.content().keep(|_| false);
        let inner = &members / &scale;
        let whole = &common * &members;
        terms.push(match (common.as_term(), inner.as_term()) {
            (Some(_), _) => term(&(common * scale), vec![layout(&inner)], &whole),
            (None, Some(_)) => term(&members, vec![layout(&common)], &whole).leading(),
            (None, None) => term(&scale, vec![layout(&common), layout(&inner)], &whole),
        });
        expr = expr - whole;
    }
    terms.extend(expr.summands().map(|own| term(&own, Vec::new(), &own)));
}

impl Term {
    /// Moves a bracketed coefficient in front of the unknowns that it multiplies.
    fn leading(mut self) -> Term {
        if let Node::Product { rest, .. } = &mut self.node {
            rest.sort_by_key(|node| !matches!(node, Node::Sum(_)));
        }
        self
    }
}

/// A constant sum, such as 1 − τ, that multiplies an unknown; with all that it multiplies.
fn common_sum(expr: &Expr) -> Option<(Expr, Expr)> {
    let parts = expr.parts();
    let is_sum = |own: &Expr| own.terms().len() > 1 && own.shape().vector.is_none();
    let common = parts.iter().find(|(part, own)| part.is_variable() && is_sum(own))?.1.factored().1;
    let plain =
        |ratio: &Expr| ratio.terms().flat_map(|term| term.0).all(|(factor, p)| p.is_positive() || factor.is_positive());
    let members: Expr =
        parts.iter().filter_map(|(part, own)| Some(own.multiple_of(&common).filter(plain)? * part)).sum();
    (!members.is_zero()).then_some((common, members))
}

/// The constant factor that the most terms share, if one of them has an unknown; with what it multiplies.
fn common_factor(expr: &Expr) -> Option<(Expr, Expr)> {
    let mut sharers: BTreeMap<_, Vec<Expr>> = BTreeMap::new();
    for (monomial, number) in expr.terms() {
        for (factor, exponent) in monomial.iter().filter(|(factor, _)| !factor.is_variable()) {
            let mut rest = monomial.clone();
            rest.remove(factor);
            sharers.entry((factor, exponent)).or_default().push(Expr::term(rest, number.clone()));
        }
    }
    let shared = sharers.into_iter().filter(|(_, members)| members.len() > 1 && members.iter().any(Expr::is_variable));
    let ((factor, exponent), members) = shared.max_by_key(|(_, members)| members.len())?;
    Some((Expr::term([(factor.clone(), exponent.clone())].into(), Rational::one()), members.into_iter().sum()))
}

fn single(factor: &Factor) -> Node {
    let boxed = |expr: &Expr| Box::new(layout(expr));
    match factor {
        Factor::Group(inner) => layout(inner),
        Factor::Symbol(symbol) => Node::Symbol(symbol.clone()),
        Factor::Indicator(test) => Node::Compare(boxed(&test.left), test.comparison, boxed(&test.right)),
        Factor::Point(space) => Node::Point(space.clone()),
        Factor::Entry(space) => Node::Entry(space.clone()),
        Factor::Dot(u, v) if !u.is_variable() && v.is_variable() => {
            Node::Function("dot", vec![layout(v), layout(u)], None)
        }
        Factor::Dot(u, v) => Node::Function("dot", vec![layout(u), layout(v)], None),
        Factor::Sum(Axis::Sample, inner) if inner.is_one() => Node::Count,
        Factor::Sum(Axis::Coordinate(space), inner) if inner.is_one() => Node::Dimension(space.clone()),
        Factor::Sum(axis, inner) => {
            let (mask, body) = inner.unmasked();
            total(axis, mask.terms().flat_map(|(monomial, _)| monomial.keys().map(single)).collect(), &body)
        }
        Factor::Call(call) => function(call),
    }
}

fn function(call: &Call) -> Node {
    let args: Vec<_> = call.args.iter().map(layout).collect();
    let label = call.label.clone().map(|name| Symbol::variable(name, Factor::Call(call.clone()).shape()));
    let (is, boxed) = (|atom: &Atom| call.atom == atom, |k: usize| Box::new(args[k].clone()));
    let exponent = call.args.get(1).filter(|_| {
        [&atoms::CONSTANT_POWER, &atoms::CONVEX_POWER, &atoms::CONCAVE_POWER, &atoms::NEGATIVE_POWER]
            .contains(&call.atom)
    });
    match &args[0] {
        whole if is(&atoms::BRACKET) => whole.clone(),
        _ if is(&atoms::SQUARE) && call.args[0].shape().vector.is_some() => Node::Function("sqnorm", args, label),
        _ if is(&atoms::SQUARE) => Node::Power(boxed(0), Box::new(layout(&2.into()))),
        Node::Function("sqnorm", vector, None) if is(&atoms::NORM) => Node::Function("norm", vector.clone(), label),
        _ if is(&atoms::NORM) || exponent == Some(&Expr::fraction(1, 2)) => {
            Node::Function("sqrt", args[..1].to_vec(), label)
        }
        _ if is(&atoms::OVER) || is(&atoms::RATIO) => Node::Quotient(boxed(0), boxed(1)),
        _ if exponent == Some(&Expr::from(-1)) => Node::Quotient(Box::new(Node::Number(Rational::one())), boxed(0)),
        _ if exponent.is_some() => Node::Power(boxed(0), boxed(1)),
        _ => Node::Function(call.atom.name, args, label),
    }
}
