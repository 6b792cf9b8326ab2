//! Affine expressions as sparse rows. Every vector is spelled out in coordinates, so each entry is a number.

use crate::Place;
use sprs::CsVec;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use svmfp_instance::{Array, Instance, Values};
use svmfp_lang::{Axis, Expr, Factor, Name, Shape, Symbol};

/// `constant + Σ coefficient · x[column]`.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub entries: Vec<(usize, f64)>,
    pub constant: f64,
}

impl Row {
    pub fn constant(constant: f64) -> Row {
        Row { entries: Vec::new(), constant }
    }

    pub fn column(column: usize) -> Row {
        Row { entries: vec![(column, 1.0)], constant: 0.0 }
    }

    pub fn times(mut self, factor: f64) -> Row {
        self.entries.iter_mut().for_each(|entry| entry.1 *= factor);
        Row { constant: self.constant * factor, ..self }
    }

    pub fn plus(&self, factor: f64, other: &Row) -> Row {
        let other = other.clone().times(factor);
        Row { entries: [&self.entries[..], &other.entries].concat(), constant: self.constant + other.constant }
    }

    /// Gives up its entries as a row of A: negated, and with those of one column added.
    pub fn take_negated(&mut self, width: usize) -> CsVec<f64> {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by_key(|entry| entry.0);
        let sum = |same: &[(usize, f64)]| (same[0].0, -same.iter().map(|entry| entry.1).sum::<f64>());
        let (columns, values) = entries.chunk_by(|a, b| a.0 == b.0).map(sum).unzip();
        CsVec::new(width, columns, values)
    }
}

/// An affine expression with its constants evaluated.
pub struct Affine {
    constant: Array,
    terms: Vec<Term>,
}

struct Term {
    coefficient: Array,
    /// The space whose `x[i][j]` also multiplies it, which is kept sparse.
    entry: Option<Name>,
    target: Target,
}

enum Target {
    Variable(usize),
    Sum(Axis, Rc<Affine>),
    /// A sum that many rows use, which gets columns of its own.
    Shared(usize, Axis, Rc<Affine>),
}

/// For each coordinate, the samples in which it is not zero.
type Transposed = Rc<Vec<Vec<(usize, f64)>>>;

/// Hands out columns, on first use, and turns expressions into rows.
pub struct Columns<'a> {
    pub instance: &'a Instance,
    pub parameters: &'a Values,
    pub symbols: Vec<Symbol>,
    pub places: Vec<Place>,
    /// The rows that tie the columns of shared sums to their meaning.
    pub definitions: Vec<(Place, Row)>,
    /// How often each sum occurs in the problem.
    pub uses: BTreeMap<Factor, usize>,
    shared: BTreeMap<Factor, usize>,
    numbers: HashMap<(usize, usize, usize), usize>,
    transposed: BTreeMap<Name, Transposed>,
}

impl<'a> Columns<'a> {
    pub fn new(instance: &'a Instance, parameters: &'a Values) -> Columns<'a> {
        let (symbols, places, definitions, uses, shared, numbers, transposed) = Default::default();
        Columns { instance, parameters, symbols, places, definitions, uses, shared, numbers, transposed }
    }

    /// The position of a symbol, which is added if it is new.
    pub fn symbol(&mut self, symbol: &Symbol) -> usize {
        self.symbols.iter().position(|own| own.name == symbol.name).unwrap_or_else(|| {
            self.symbols.push(symbol.clone());
            self.symbols.len() - 1
        })
    }

    /// A new symbol for a helper column or row.
    pub fn helper(&mut self, meaning: &Expr, shape: Shape) -> usize {
        self.symbols.push(Symbol::variable(format!("({meaning})"), shape));
        self.symbols.len() - 1
    }

    pub fn place(&self, symbol: usize, i: usize, j: usize) -> Place {
        let shape = &self.symbols[symbol].shape;
        Place {
            symbol,
            sample: if shape.sample { i } else { 0 },
            coordinate: if shape.space().is_some() { j } else { 0 },
        }
    }

    /// The column of a place, and whether it is new.
    fn column(&mut self, place: Place) -> (usize, bool) {
        let next = self.places.len();
        let column = *self.numbers.entry((place.symbol, place.sample, place.coordinate)).or_insert(next);
        self.places.extend((column == next).then_some(place));
        (column, column == next)
    }

    /// A column that equals a row.
    pub fn define(&mut self, place: Place, row: impl FnOnce(&mut Self) -> Row) -> usize {
        let (column, is_new) = self.column(place);
        if is_new {
            let row = row(self).plus(-1.0, &Row::column(column));
            self.definitions.push((place, row));
        }
        column
    }

    /// Every sample and coordinate of a shape.
    pub fn indices(&self, shape: &Shape) -> impl Iterator<Item = (usize, usize)> + use<> {
        let rows = if shape.sample { self.instance.rows } else { 1 };
        let width = shape.space().map_or(1, |space| self.instance.spaces[space].points.width());
        (0..rows).flat_map(move |i| (0..width).map(move |j| (i, j)))
    }

    pub fn numbers(&self, constant: &Expr) -> Array {
        self.instance.with(self.parameters).numbers(constant)
    }

    /// Prepares an expression that will be asked for at every index of `context`.
    pub fn compile(&mut self, expr: &Expr, context: &Shape) -> Affine {
        let term = |term: Expr| {
            let (part, coefficient) = term.parts().pop_first()?;
            let entry = coefficient.as_term()?.0.iter().find_map(|(factor, exponent)| match factor {
                Factor::Entry(space) if Expr::from(exponent.clone()).is_one() => Some(space.clone()),
                _ => None,
            });
            let coefficient =
                self.numbers(&coefficient.keep(|factor| entry.is_none() || !matches!(factor, Factor::Entry(_))));
            let target = match part.as_factor()? {
                Factor::Symbol(symbol) => Target::Variable(self.symbol(symbol)),
                whole @ Factor::Sum(axis, inner) => self.compile_sum(whole, axis, inner, context),
                _ => return None,
            };
            Some(Term { coefficient, entry, target })
        };
        let terms = expr.summands().filter(Expr::is_variable).filter_map(term).collect();
        Affine { constant: self.numbers(&expr.constant()), terms }
    }

    fn compile_sum(&mut self, whole: &Factor, axis: &Axis, inner: &Expr, context: &Shape) -> Target {
        let shape = whole.shape();
        let inner = Rc::new(self.compile(inner, &shape.join(&Shape::along(axis))));
        let is_dense = shape.axes().next().is_some() && self.uses.get(whole).is_some_and(|&uses| uses > 1);
        if !is_dense && context.axes().all(|axis| shape.has(&axis)) {
            return Target::Sum(axis.clone(), inner);
        }
        let symbol = self.shared.get(whole).copied().unwrap_or_else(|| self.helper(&whole.clone().into(), shape));
        self.shared.insert(whole.clone(), symbol);
        Target::Shared(symbol, axis.clone(), inner)
    }

    /// The row of an expression at one sample and coordinate.
    pub fn row(&mut self, affine: &Affine, i: usize, j: usize) -> Row {
        let mut row = Row::constant(affine.constant.at(i, j));
        affine.terms.iter().for_each(|term| self.add(term, (i, j), None, 1.0, &mut row));
        row
    }

    fn add(&mut self, term: &Term, (i, j): (usize, usize), entry: Option<f64>, scale: f64, row: &mut Row) {
        let entry = entry.or_else(|| term.entry.as_ref().map(|space| self.instance.spaces[space].points.row(i).get(j)));
        let factor = scale * term.coefficient.at(i, j) * entry.unwrap_or(1.0);
        match &term.target {
            _ if factor == 0.0 => {}
            Target::Variable(symbol) => row.entries.push((self.column(self.place(*symbol, i, j)).0, factor)),
            Target::Sum(axis, inner) => self.add_sum(axis, inner, (i, j), factor, row),
            Target::Shared(symbol, axis, inner) => {
                let column = self.define(self.place(*symbol, i, j), |all| {
                    let mut sum = Row::default();
                    all.add_sum(axis, inner, (i, j), 1.0, &mut sum);
                    sum
                });
                row.entries.push((column, factor));
            }
        }
    }

    fn add_sum(&mut self, axis: &Axis, inner: &Affine, (i, j): (usize, usize), scale: f64, row: &mut Row) {
        let instance = self.instance;
        for term in &inner.terms {
            match (axis, &term.entry) {
                (Axis::Sample, Some(space)) => {
                    self.transposed(space)[j]
                        .iter()
                        .for_each(|&(i, entry)| self.add(term, (i, j), Some(entry), scale * instance.weight(i), row));
                }
                (Axis::Sample, None) => {
                    (0..instance.rows).for_each(|i| self.add(term, (i, j), None, scale * instance.weight(i), row))
                }
                (_, Some(space)) => instance.spaces[space]
                    .points
                    .row(i)
                    .entries()
                    .for_each(|(j, entry)| self.add(term, (i, j), Some(entry), scale, row)),
                (_, None) => {
                    self.indices(&Shape::along(axis)).for_each(|(_, j)| self.add(term, (i, j), None, scale, row))
                }
            }
        }
    }

    fn transposed(&mut self, space: &Name) -> Transposed {
        let points = &self.instance.spaces[space].points;
        let transpose = || {
            let mut columns = vec![Vec::new(); points.width()];
            (0..points.rows()).for_each(|i| {
                points.row(i).entries().filter(|own| own.1 != 0.0).for_each(|(j, value)| columns[j].push((i, value)))
            });
            Rc::new(columns)
        };
        self.transposed.entry(space.clone()).or_insert_with(transpose).clone()
    }
}
