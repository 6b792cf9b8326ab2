//! The value of an expression.

use crate::{Array, Instance, Space, Value, Values, Vector};
use num_traits::ToPrimitive;
use std::sync::Arc;
use svmfp_lang::{Axis, Call, Expr, Factor, Jet, Name, Rational, Symbol, atoms};

/// Evaluates expressions on one instance at one point.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub(crate) instance: &'a Instance,
    pub(crate) values: &'a Values,
}

pub(crate) fn rounded(number: &Rational) -> f64 {
    if number.is_integer() { number.numer().to_f64() } else { number.to_f64() }.unwrap_or(f64::NAN)
}

impl Evaluator<'_> {
    /// The value of an expression without free indices.
    pub fn number(&self, expr: &Expr) -> f64 {
        self.numbers(expr).scalar()
    }

    /// The values of an expression that is not a vector.
    pub fn numbers(&self, expr: &Expr) -> Array {
        let term =
            |(monomial, number): (&svmfp_lang::Monomial, &Rational)| self.product(monomial.iter(), rounded(number));
        expr.terms().map(term).fold(0.0.into(), |all: Array, term| all.plus(&term))
    }

    /// The value of an expression as one of the target's shape.
    pub fn shaped(&self, target: &Symbol, expr: &Expr) -> Value {
        match (&target.shape.vector, &target.shape.coordinate) {
            (Some(space), _) => Value::Vector(self.vector(expr, space)),
            (_, Some(space)) => {
                let values = self.numbers(expr);
                Value::Vector(Arc::new(Vector::explicit(
                    (0..self.space(space).points.width()).map(|j| values.at(0, j)).collect(),
                )))
            }
            _ => Value::Numbers(self.numbers(expr)),
        }
    }

    /// The value of a vector without free indices.
    pub fn vector(&self, expr: &Expr, space: &Name) -> Arc<Vector> {
        let (mut parts, mut coefficients, mut size) = (Vec::new(), None::<Array>, 0.0);
        for (monomial, number) in expr.terms() {
            let is_number = |(factor, _): &(&Factor, &Rational)| factor.shape().vector.is_none();
            let factor = self.product(monomial.iter().filter(is_number), rounded(number)).scalar();
            match monomial.iter().find(|own| !is_number(own)) {
                Some((Factor::Sum(_, inner), _)) => {
                    let own =
                        self.weighted(&self.product(inner.terms().flat_map(|term| term.0).filter(is_number), factor));
                    size += own.largest();
                    coefficients = Some(coefficients.map_or(own.clone(), |all| all.plus(&own)));
                }
                Some((Factor::Symbol(symbol), _)) => parts.extend(self.stored(symbol).map(|vector| (factor, vector))),
                _ => {}
            }
        }
        if coefficients.is_some() || parts.is_empty() {
            parts.push(self.expansion(coefficients.unwrap_or(0.0.into()).to_column(self.instance.rows), size, space));
        }
        match &parts[..] {
            [(1.0, only)] => only.clone(),
            _ => Arc::new(Vector::combine(&parts)),
        }
    }

    /// A combination of samples, as a multiple of a known one where it is that.
    fn expansion(&self, coefficients: Vec<f64>, size: f64, space: &Name) -> (f64, Arc<Vector>) {
        let mut known = self.values.known.iter().filter(|(own, _)| own == space);
        let multiple = known.find_map(|(_, vector)| Some((vector.factor_to(&coefficients, size)?, vector.clone())));
        multiple.unwrap_or_else(|| (1.0, Arc::new(Vector::expansion(coefficients, self.space(space)))))
    }

    fn stored(&self, symbol: &Symbol) -> Option<Arc<Vector>> {
        match self.values.get(&symbol.name)? {
            Value::Vector(vector) => Some(vector.clone()),
            Value::Numbers(_) => None,
        }
    }

    pub(crate) fn space(&self, name: &Name) -> &Space {
        &self.instance.spaces[name]
    }

    pub(crate) fn weighted(&self, values: &Array) -> Array {
        self.instance.weights.as_ref().map_or_else(|| values.clone(), |weights| values.times(weights))
    }

    pub(crate) fn product<'m>(&self, factors: impl Iterator<Item = (&'m Factor, &'m Rational)>, number: f64) -> Array {
        let power = |(factor, exponent): (&Factor, &Rational)| match (self.factor(factor), rounded(exponent)) {
            (values, 1.0) => values,
            (values, -1.0) => values.map(f64::recip),
            (values, exponent) => values.map(|value| value.powf(exponent)),
        };
        let mut arrays: Vec<_> = factors.map(power).collect();
        arrays.sort_by_key(|array| array.values().len());
        arrays.iter().fold(number.into(), |all: Array, array| all.times(array))
    }

    fn factor(&self, factor: &Factor) -> Array {
        match factor {
            _ if let Some((pinned, value)) = &self.values.pinned
                && pinned == factor =>
            {
                (*value).into()
            }
            Factor::Group(inner) => self.numbers(inner),
            Factor::Symbol(symbol) => self.symbol(symbol).unwrap_or(0.0.into()),
            Factor::Indicator(test) => self
                .numbers(&test.left)
                .zip(&self.numbers(&test.right), |a, b| f64::from(test.comparison.holds(&a, &b))),
            Factor::Point(_) => f64::NAN.into(),
            Factor::Entry(space) => {
                let points = &self.space(space).points;
                Array::from_fn(points.rows(), points.width(), |i, j| points.row(i).get(j))
            }
            Factor::Dot(u, v) => self.dot(u, v),
            Factor::Sum(axis, inner) => self.sum(axis, inner),
            Factor::Call(call) => self.call(call),
        }
    }

    fn symbol(&self, symbol: &Symbol) -> Option<Array> {
        match (self.instance.columns.get(&symbol.name), self.values.get(&symbol.name)) {
            (Some(column), _) | (_, Some(Value::Numbers(column))) => Some(column.clone()),
            (_, Some(Value::Vector(vector))) => vector.coordinates.clone(),
            _ => None,
        }
    }

    fn dot(&self, u: &Expr, v: &Expr) -> Array {
        let Some(name) = &u.shape().vector else { return 0.0.into() };
        let space = self.space(name);
        match (u.shape().sample, v.shape().sample) {
            (true, true) => Array::column(space.diagonal()),
            (true, false) => self.vector(v, name).margins(space).clone(),
            (false, true) => self.vector(u, name).margins(space).clone(),
            (false, false) => self.vector(u, name).dot(&self.vector(v, name), space).into(),
        }
    }

    pub(crate) fn sum(&self, axis: &Axis, inner: &Expr) -> Array {
        if inner.shape().axes().count() < 2 {
            return self.add_along(axis, &self.numbers(inner));
        }
        let is_table = |factor: &Factor| factor.shape().axes().count() == 2;
        let (table, rest) = (inner.keep(is_table), inner.keep(|factor| !is_table(factor)));
        match (axis, table.as_factor()) {
            (Axis::Sample, Some(Factor::Entry(space))) => Array::row(
                self.space(space).points.combine(&self.weighted(&self.numbers(&rest)).to_column(self.instance.rows)),
            ),
            (_, Some(Factor::Entry(space))) => {
                let (points, factors) = (&self.space(space).points, self.numbers(&rest));
                Array::column(points.project(&(0..points.width()).map(|j| factors.at(0, j)).collect::<Vec<_>>()))
            }
            _ => self.add_along(axis, &self.numbers(inner)),
        }
    }

    pub(crate) fn add_along(&self, axis: &Axis, values: &Array) -> Array {
        match axis {
            Axis::Sample => self.weighted(values).add_samples(self.instance.rows),
            Axis::Coordinate(space) => values.fold_coordinates(self.space(space).points.width(), |a, b| a + b),
        }
    }

    fn call(&self, call: &Call) -> Array {
        let first = &call.args[0];
        match &first.shape().vector {
            _ if let Some(space) = first.shape().space().filter(|_| *call.atom == atoms::NORM_INF) => self
                .numbers(&first.coordinate())
                .fold_coordinates(self.space(space).points.width(), |most, value| most.max(value.abs())),
            Some(_) if first.shape().axes().next().is_some() => self.numbers(&first.dot(first)).map(at_least_zero),
            Some(space) => {
                let vector = self.vector(first, space);
                at_least_zero(vector.dot(&vector, self.space(space))).into()
            }
            None => {
                let args: Vec<_> = call.args.iter().map(|arg| self.numbers(arg)).collect();
                let ((rows, width), mut point) = (Array::extent(&args), vec![Jet::default(); args.len()]);
                Array::from_fn(rows, width, |i, j| {
                    point.iter_mut().zip(&args).for_each(|(jet, arg)| jet.0 = arg.at(i, j));
                    (call.atom.value)(&point).0
                })
            }
        }
    }
}

/// A squared norm without the sign of its rounding error.
fn at_least_zero(value: f64) -> f64 {
    if value < 0.0 { 0.0 } else { value }
}
