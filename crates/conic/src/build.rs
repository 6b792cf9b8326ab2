//! Assembles the objective and the cones.

use crate::affine::{Columns, Row};
use crate::{Error, Place, StandardForm};
use clarabel::solver::SupportedConeT::{
    self, ExponentialConeT, NonnegativeConeT, PowerConeT, SecondOrderConeT, ZeroConeT,
};
use sprs::{CsMat, TriMat};
use std::collections::BTreeSet;
use std::sync::Arc;
use svmfp_instance::{Instance, Space, Values};
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::atoms::{self, Square, Squares};
use svmfp_lang::{Axis, Constraint, Expr, Factor, Name, Problem, Relation, Shape};

/// The bytes that one stored entry costs, over all the copies and factors that a solve makes of it.
const BYTES_PER_ENTRY: f64 = 180.0;

/// A sample and a coordinate.
type Index = (usize, usize);

/// Turns the affine part of `affine + curved ≥ 0` into cones, at one index.
type ConeMaker = dyn FnMut(&mut Columns, Row, Index) -> Vec<(SupportedConeT<f64>, Vec<Row>)>;

struct Builder<'a> {
    columns: Columns<'a>,
    p: Vec<(usize, usize, f64)>,
    cost: Row,
    zero: Vec<(Place, Row)>,
    nonnegative: Vec<(Place, Row)>,
    cones: Vec<(SupportedConeT<f64>, Place, Vec<Row>)>,
}

/// `(weight, space, c)` of a term `weight · ‖Σ c[i] x[i]‖²` that goes into P with the kernel matrix itself. An
/// infinite weight, the dual's for a penalty that costs nothing, holds the vector at zero, and that takes coordinates.
fn kernel_square(term: &Expr, instance: &Instance, parameters: &Values) -> Option<(Expr, Name, Expr)> {
    let (part, weight) = term.parts().pop_first()?;
    let vector = &part.as_call().filter(|call| *call.atom == atoms::SQUARE)?.args[0];
    let space = vector.shape().vector.clone().filter(|space| !instance.spaces[space].is_linear())?;
    let is_plain = vector.variables().iter().all(|own| own.shape.space().is_none());
    let is_finite = instance.with(parameters).number(&weight).is_finite();
    Some((weight, space, vector.expansion().filter(|_| is_plain && is_finite)?))
}

/// The instance with a factor of the kernel matrix as the samples of each of `spaces`.
fn explicit(instance: &Instance, spaces: &BTreeSet<Name>) -> Instance {
    let mut explicit = instance.clone();
    for (_, space) in explicit.spaces.iter_mut().filter(|(name, space)| spaces.contains(*name) && !space.is_linear()) {
        let factor = &space.gram().factor().l;
        let (rows, width) = factor.shape();
        let values = (0..rows * width).map(|at| factor[(at / width, at % width)]).collect();
        *space = Space::for_evaluation(Arc::new(Points::Dense { rows, width, values }), Kernel::Linear);
    }
    explicit
}

/// Refuses a problem whose dense parts alone exceed the budget.
fn check_memory(problem: &Problem, instance: &Instance, budget: usize) -> Result<(), Error> {
    let rows = instance.rows as f64;
    let entries = |(name, space): (&Name, &Space)| {
        let width = if space.is_linear() { space.points.width() as f64 } else { rows };
        let vectors = problem.variables.iter().filter(|own| own.shape.space() == Some(name));
        let is_table = |arg: &Expr| arg.shape().sample && arg.shape().space() == Some(name) && arg.is_variable();
        let has_table = |own: &Factor| matches!(own, Factor::Call(call) if call.args.iter().any(is_table));
        let tables = problem.expressions().any(|expr| expr.any(has_table));
        let stored = if space.is_linear() && !tables {
            crate::links::with_links(space.points.values().len() as f64, rows) + width.min(rows).powi(2) / 10.0
        } else {
            rows * width / 2.0
        };
        let is_used = problem.expressions().any(|expr| expr.mentions(name));
        f64::from(is_used) * stored * vectors.clone().count().max(1) as f64
            + 4.0 * width * (vectors.count() + usize::from(is_used)) as f64
    };
    let needed = BYTES_PER_ENTRY
        * (instance.spaces.iter().map(entries).sum::<f64>() + 4.0 * rows * problem.constraints.len() as f64);
    if needed > budget as f64 { Err(Error::TooLarge { rows: instance.rows, needed, budget }) } else { Ok(()) }
}

pub fn build(
    problem: &Problem,
    instance: &Instance,
    parameters: &Values,
    memory: usize,
) -> Result<StandardForm, Error> {
    check_memory(problem, instance, memory)?;
    let kernels: Vec<_> =
        problem.objective.summands().filter_map(|term| kernel_square(&term, instance, parameters)).collect();
    let rest = Problem {
        objective: problem.objective.filter(|term| kernel_square(term, instance, parameters).is_none()),
        ..problem.clone()
    };
    let spelled = rest.map(|expr| expr.in_coordinates(&|_| true));
    let explicit = explicit(instance, &spelled.coordinate_spaces());

    let mut columns = Columns::new(&explicit, parameters);
    spelled.expressions().for_each(|expr| {
        expr.walk(&mut |factor| {
            if matches!(factor, Factor::Sum(..)) {
                *columns.uses.entry(factor.clone()).or_default() += 1;
            }
        })
    });
    let mut all = Builder {
        columns,
        p: Vec::new(),
        cost: Row::default(),
        zero: Vec::new(),
        nonnegative: Vec::new(),
        cones: Vec::new(),
    };
    kernels.iter().for_each(|(weight, space, expansion)| {
        all.add_kernel(weight, &instance.spaces[space], &expansion.in_coordinates(&|_| true))
    });
    all.add_objective(&spelled.objective);
    problem.constraints.iter().zip(&spelled.constraints).for_each(|(given, own)| all.add_constraint(given, own));
    all.finish([instance.clone(), explicit.clone()])
}

impl Builder<'_> {
    /// `(factor, column)` with the row equal to the factor times that column, or `None` if the row is zero.
    fn as_column(&mut self, row: Row, place: Place) -> Option<(f64, usize)> {
        match (&row.entries[..], row.constant) {
            ([], 0.0) => None,
            (&[(column, factor)], 0.0) => Some((factor, column)),
            _ => Some((1.0, self.columns.define(place, |_| row))),
        }
    }

    fn add_kernel(&mut self, weight: &Expr, space: &Space, expansion: &Expr) {
        let (shape, weight) = (Shape::along(&Axis::Sample), 2.0 * self.columns.numbers(weight).scalar());
        let (affine, helper) = (self.columns.compile(expansion, &shape), self.columns.helper(expansion, shape.clone()));
        let mut used = Vec::new();
        for (i, _) in self.columns.indices(&shape) {
            let row = self.columns.row(&affine, i, 0);
            let column = self.as_column(row, self.columns.place(helper, i, 0));
            used.extend(column.map(|(factor, column)| (i, factor * self.columns.instance.weight(i), column)));
        }
        let gram = space.gram().dense();
        for &(k, b, second) in &used {
            let upper = used.iter().filter(|first| first.2 <= second);
            self.p.extend(upper.map(|&(i, a, first)| (first, second, weight * a * b * gram[(i, k)])));
        }
    }

    /// The entries of a sum of squares, at one index of the atom that holds it: each with its weight and its indices.
    fn square_rows(
        &mut self,
        square: &Square,
        context: &Shape,
    ) -> impl FnMut(&mut Columns, Index) -> Vec<(f64, Row, Index)> + use<> {
        let (base, weights) =
            (self.columns.compile(&square.base, &context.join(&square.summed)), self.columns.numbers(&square.weight));
        let summed = square.summed.clone();
        move |columns, (i, j)| {
            let indices = columns
                .indices(&summed)
                .map(|(k, m)| (if summed.sample { k } else { i }, if summed.coordinate.is_some() { m } else { j }));
            let weighted = indices.map(|(i, j)| {
                (weights.at(i, j) * if summed.sample { columns.instance.weight(i) } else { 1.0 }, (i, j))
            });
            let used: Vec<_> = weighted.filter(|own| own.0 != 0.0).collect();
            used.into_iter().map(|(weight, (i, j))| (weight, columns.row(&base, i, j), (i, j))).collect()
        }
    }

    fn add_objective(&mut self, objective: &Expr) {
        let linear = self.columns.compile(&objective.filter(Expr::is_affine), &Shape::default());
        self.cost = self.columns.row(&linear, 0, 0);
        for square in Squares::any_sign(&objective.filter(|term| !term.is_affine())) {
            let helper = self.columns.helper(&square.base, square.summed.clone());
            for (weight, row, (i, j)) in self.square_rows(&square, &Shape::default())(&mut self.columns, (0, 0)) {
                let place = self.columns.place(helper, i, j);
                // The dual of a loss that costs nothing divides by zero, which leaves its multiplier no room at all.
                if weight == f64::INFINITY {
                    self.zero.push((place, row));
                } else if let Some((factor, column)) = self.as_column(row, place) {
                    self.p.push((column, column, 2.0 * weight * factor * factor));
                }
            }
        }
    }

    fn add_constraint(&mut self, given: &Constraint, spelled: &Constraint) {
        let (shape, body) = (given.shape(), &spelled.left);
        let context = Shape { coordinate: shape.space().cloned(), ..shape.scalars() };
        let (symbol, mask) = (self.columns.symbol(&given.multiplier()), self.columns.numbers(&spelled.mask));
        let (linear, curved) =
            (self.columns.compile(&body.filter(Expr::is_affine), &context), body.filter(|term| !term.is_affine()));
        let mut cone = (!curved.is_zero()).then(|| self.cone(&curved, &context));
        for (i, j) in self.columns.indices(&context).filter(|&(i, j)| mask.at(i, j) != 0.0) {
            let (place, row) = (self.columns.place(symbol, i, j), self.columns.row(&linear, i, j));
            match (&mut cone, given.relation) {
                (Some(cone), _) => self
                    .cones
                    .extend(cone(&mut self.columns, row, (i, j)).into_iter().map(|(kind, rows)| (kind, place, rows))),
                (None, _)
                    if row.entries.is_empty()
                        && (row.constant == 0.0 || row.constant > 0.0 && given.relation != Relation::Equal) => {}
                (None, Relation::Equal) => self.zero.push((place, row)),
                (None, _) => self.nonnegative.push((place, row)),
            }
        }
    }

    fn cone(&mut self, curved: &Expr, context: &Shape) -> Box<ConeMaker> {
        let (part, coefficient) = curved.parts().pop_first().unwrap_or_default();
        let call = part.as_call().filter(|call| *call.atom != atoms::SQUARE).cloned();
        let size = self.columns.numbers(&if call.is_some() { coefficient } else { Expr::one() }).map(f64::abs);
        let (atom, mut args) = call.map_or((&atoms::OVER, vec![-curved, Expr::one()]), |call| (call.atom, call.args));
        let squares =
            if [&atoms::NORM, &atoms::OVER].contains(&atom) { Squares::any_sign(&args.remove(0)) } else { Vec::new() };
        let mut squares: Vec<_> = squares.iter().map(|square| self.square_rows(square, context)).collect();
        let args: Vec<_> = args.iter().map(|arg| self.columns.compile(arg, context)).collect();
        Box::new(move |columns, bound, (i, j)| {
            if size.at(i, j) == 0.0 {
                return vec![(NonnegativeConeT(1), vec![bound])];
            }
            let (bound, args): (_, Vec<_>) =
                (bound.times(1.0 / size.at(i, j)), args.iter().map(|arg| columns.row(arg, i, j)).collect());
            let entries: Vec<_> = squares
                .iter_mut()
                .flat_map(|rows| rows(columns, (i, j)))
                .map(|(weight, row, _)| row.times(weight.sqrt()))
                .collect();
            let second_order = |rows: Vec<Row>| vec![(SecondOrderConeT(rows.len()), rows)];
            let rotated = |a: &Row, b: &Row, rest: Vec<Row>| {
                second_order(
                    [a.plus(1.0, b), a.plus(-1.0, b)]
                        .into_iter()
                        .chain(rest.into_iter().map(|row| row.times(2.0)))
                        .collect(),
                )
            };
            match &args[..] {
                [] => second_order([bound].into_iter().chain(entries).collect()),
                [bottom] => rotated(&bound, bottom, entries),
                [a, b] => vec![(ExponentialConeT(), vec![bound.times(-1.0), a.clone(), b.clone()])],
                [a, b, p, ..] => match p.constant {
                    0.5 => rotated(a, b, vec![bound]),
                    0.0 | 1.0 => vec![(
                        NonnegativeConeT(3),
                        vec![bound.plus(p.constant, a).plus(1.0 - p.constant, b), a.clone(), b.clone()],
                    )],
                    p => vec![(PowerConeT(p), vec![a.clone(), b.clone(), bound])],
                },
            }
        })
    }

    fn finish(mut self, instances: [Instance; 2]) -> Result<StandardForm, Error> {
        self.zero.append(&mut self.columns.definitions);
        let mut cones = vec![ZeroConeT(self.zero.len()), NonnegativeConeT(self.nonnegative.len())];
        let mut rows = self.zero;
        rows.extend(self.nonnegative);
        for (cone, place, members) in self.cones {
            cones.push(cone);
            rows.extend(members.into_iter().map(|row| (place, row)));
        }
        let width = self.columns.places.len();
        let (mut p, mut q) = (TriMat::new((width, width)), vec![0.0; width]);
        let append = |a: CsMat<f64>, (_, row): &mut (Place, Row)| a.append_outer_csvec(row.take_negated(width).view());
        let a = rows.iter_mut().fold(CsMat::zero((0, width)), append);
        self.p.into_iter().for_each(|(first, second, value)| p.add_triplet(first, second, value));
        self.cost.entries.iter().for_each(|&(column, value)| q[column] += value);
        let (places, b): (Vec<_>, Vec<_>) = rows.into_iter().map(|(place, row)| (place, row.constant)).unzip();
        if ![a.data(), p.data(), &q, &b].iter().all(|values| values.iter().all(|value| value.is_finite())) {
            return Err(Error::NotFinite);
        }
        let Columns { symbols, places: columns, .. } = self.columns;
        Ok(StandardForm {
            p: p.to_csc(),
            q,
            constant: self.cost.constant,
            a: a.to_csc(),
            b,
            cones,
            symbols,
            columns,
            rows: places,
            instances,
            shifts: Vec::new(),
        })
    }
}
