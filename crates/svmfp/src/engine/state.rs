//! A box solver's state, read as the named values of its problem.

use super::assemble::{Block, Layout, Limits};
use super::frame::Frame;
use super::{Point, Reading};
use crate::plan::Readings;
use std::hint::select_unpredictable;
use std::sync::{Arc, OnceLock};
use svmfp_forms::BoxForm;
use svmfp_instance::{Array, Instance, Values, Vector};
use svmfp_lang::Expr;
use svmfp_smo::{Accuracy, BoxProblem, BoxSolver};

/// The margins that are recomputed to measure the typical rounding error.
const SAMPLED: usize = 64;
/// Margins that take fewer operations than this are computed afresh in f64 for the certificate.
const CHEAP: usize = 2_000_000;

/// Which solver a state is of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Decomposition,
    Linear,
    Refined,
}

pub struct State {
    pub core: Box<dyn BoxSolver>,
    pub kind: Kind,
    pub layout: Layout,
    /// The space that the solver sees for each kernel term.
    pub frames: Vec<Frame>,
    pub parameters: Values,
    /// The scale of the gradient, which is that of the model's margins.
    pub unit: f64,
    /// The equality whose multiplier is that scale, if one is.
    pub total: Option<usize>,
}

impl State {
    /// Whether its solver can go on with another problem.
    pub fn can_take(&self, new: &BoxProblem) -> bool {
        let (old, rows) = (self.problem(), || self.problem().equalities.iter().zip(&new.equalities));
        let has_same_set =
            || old.lower == new.lower && old.upper == new.upper && rows().all(|(old, new)| old.value == new.value);
        old.terms.iter().zip(&new.terms).all(|(old, new)| old.coefficients == new.coefficients)
            && rows().all(|(old, new)| old.coefficients == new.coefficients)
            && (self.kind != Kind::Refined || has_same_set())
    }

    /// The solver's state as named values.
    pub fn point(&self, readings: &Readings, instance: &Instance, reading: Reading) -> Option<Point> {
        let (form, exact) = (readings.boxed.as_ref().ok()?, self.recomputes(reading)?);
        let (violation, rounding) = (self.core.violation(), self.core.margin_error());
        // Refined margins are exact, but the objective must also hold for a saved model, whose margins are summed in f64.
        let noise = (self.kind == Kind::Refined).then(|| super::refine::noise(self.problem(), self.z()));
        let doubt = noise.map_or(4.0 * rounding, |noise| 2.0 * noise);
        let room = if reading == Reading::Lifted { violation + doubt + 1e-14 * self.unit } else { 0.0 };
        let (lift, multipliers) = self.lifted(room);
        let mut values = self.variables(form, lift, exact);
        let (slopes, drift) = self.reduced_gradient(&values, &multipliers, lift);
        self.set_multipliers(form, instance.rows, &slopes, &multipliers, &mut values);
        self.frames
            .iter()
            .zip(&self.problem().terms)
            .enumerate()
            .for_each(|(k, (frame, term))| frame.restore(k, term.weight, form, &mut values));
        let rounding = if exact && self.kind == Kind::Decomposition { 0.0 } else { rounding }
            + if exact { 2.0 * drift } else { 0.0 };
        let error = noise.unwrap_or(rounding);
        let near = error + if room > 0.0 { 0.0 } else { violation };
        let allowance = self.allowance(&slopes, near, error, reading);
        let bound = instance.with(&values).number(&readings.cost) - self.shortfall(&slopes);
        if let Some(root) = &form.root {
            let agreed = instance.with(&values).number(&(&root.coefficient / Expr::from(&root.weight)));
            values.pinned = root.norm.as_factor().map(|norm| (norm.clone(), agreed));
        }
        Some(Point { values, optimality: (violation + 2.0 * rounding) / self.unit, bound, allowance })
    }

    /// Whether a reading computes the margins afresh from the exact kernels; `None` if it would repeat the plain one.
    fn recomputes(&self, reading: Reading) -> Option<bool> {
        let is_extra = matches!(reading, Reading::Sampled | Reading::Exact);
        if self.kind != Kind::Decomposition {
            let has_factor = self.kind == Kind::Linear && self.frames.iter().any(|frame| !frame.space.is_linear());
            return (!is_extra).then_some(has_factor);
        }
        let column = self.problem().terms.iter().map(|term| term.gram.points().values().len() + 10 * term.gram.len());
        let is_cheap = column.sum::<usize>() * self.z().iter().filter(|z| **z != 0.0).count() <= CHEAP;
        (!is_extra || !is_cheap).then_some(is_cheap || reading == Reading::Exact)
    }

    /// How much an error of `rounding` in the margins may move the gap. It does so only where the reduced gradient is
    /// `near` zero, and there by the variable's range.
    fn allowance(&self, slopes: &[f64], near: f64, rounding: f64, reading: Reading) -> f64 {
        let exposed: Vec<_> = (0..slopes.len()).filter(|&v| slopes[v].abs() <= near).collect();
        let typical = match (self.kind, reading) {
            // The exact gap is known, and only the errors of one sign add to it.
            (Kind::Refined, _) => rounding.min(self.mean_error(&exposed)),
            (_, Reading::Sampled) => rounding.min(2.0 * self.mean_error(&exposed)),
            _ => rounding,
        };
        typical * exposed.iter().map(|&v| self.span(v)).sum::<f64>()
    }

    pub fn problem(&self) -> &BoxProblem {
        self.core.problem()
    }

    pub fn z(&self) -> &[f64] {
        self.core.point()
    }

    pub fn linear_size(&self) -> f64 {
        self.problem().linear.iter().zip(self.z()).map(|(cost, z)| (cost * z).abs()).sum()
    }

    /// The accuracy that makes the violation `tolerance` relative to the model's margins, whose scale it also notes:
    /// the linear cost or its spread, else the slope of the curves, else the multiplier of a total.
    pub fn accuracy(&mut self, tolerance: f64) -> Accuracy {
        let (problem, z) = (self.problem(), self.z());
        let per_sample = self.layout.blocks.iter().filter(|block| block.range.len() > 1);
        let of_cost = |block: &Block| {
            let costs = Array::column(problem.linear[block.range.clone()].to_vec());
            Some(costs.spread()).filter(|spread| *spread > 1e-9 * costs.largest()).unwrap_or(costs.largest())
        };
        let slope =
            |v: usize| problem.curve.as_ref().filter(|curve| curve.applies(v)).map(|curve| curve.at(v, z[v])[1].abs());
        let mut unit = per_sample.clone().map(of_cost).fold(0.0, f64::max);
        let mut slopes: Vec<_> =
            per_sample.filter(|_| unit == 0.0).flat_map(|block| block.range.clone().filter_map(slope)).collect();
        if let Some(middle) = slopes.len().checked_sub(1).map(|last| last / 2) {
            unit = slopes
                .select_nth_unstable_by(middle, f64::total_cmp)
                .1
                .max(1e-3 * Array::column(problem.linear.clone()).largest())
                .max(1e-6);
        }
        let has_scalar = |row: &svmfp_smo::Equality| {
            self.layout.blocks.iter().any(|block| block.range.len() == 1 && row.coefficients[block.range.start] != 0.0)
        };
        match problem.equalities.iter().position(|row| row.value != 0.0 || has_scalar(row)).filter(|_| unit == 0.0) {
            Some(row) => {
                self.total = Some(row);
                self.unit = self.core.multipliers()[row].abs().max(f64::MIN_POSITIVE);
                Accuracy::OfMultiplier { row, tolerance }
            }
            None => {
                self.unit = if unit > 0.0 { unit } else { 1.0 };
                Accuracy::Absolute(tolerance * self.unit)
            }
        }
    }

    /// A factor for the variables, and the equalities' multipliers, that raise every reduced gradient near zero by at
    /// least `room`. On separable data that makes the model's loss exactly zero, where a margin that is short by
    /// rounding alone would be paid for at the full cost.
    fn lifted(&self, room: f64) -> (f64, Vec<f64>) {
        let (problem, mut multipliers) = (self.problem(), self.core.multipliers());
        let is_free_of_cost = |v: usize| {
            problem.linear[v] == 0.0 && self.total.is_none_or(|row| problem.equalities[row].coefficients[v] == 0.0)
        };
        // A capped block without a cost, as SVM+'s δ, has nothing to outgrow, so its own equality gives it room.
        let capped = self
            .layout
            .blocks
            .iter()
            .map(|block| block.range.start)
            .filter(|&v| is_free_of_cost(v) && problem.upper[v].is_finite());
        let rows: Vec<_> = capped
            .filter_map(|v| {
                problem.equalities.iter().map(|row| row.coefficients[v]).enumerate().find(|own| own.1 != 0.0)
            })
            .collect();
        let lift = 1.0 + room / self.unit * (1 + rows.len()) as f64;
        multipliers.iter_mut().enumerate().filter(|own| Some(own.0) != self.total).for_each(|own| *own.1 *= lift);
        rows.into_iter().for_each(|(row, coefficient)| multipliers[row] += room / coefficient);
        (lift, multipliers)
    }

    /// The parameters and the variables, scaled by `lift`, with each kernel term's expansion as a known vector.
    pub fn variables(&self, form: &BoxForm, lift: f64, exact: bool) -> Values {
        let (mut values, z) = (self.parameters.clone(), Array::column(self.z().to_vec()).times(&lift.into()));
        for (block, symbol) in self.layout.blocks.iter().zip(&form.variables) {
            let own = Array::column(z.values()[block.range.clone()].to_vec());
            values.set_numbers(&symbol.name, own.zip(&block.copies, |z, copies| z / copies).plus(&block.shift));
        }
        values.known.clear();
        for (k, term) in form.kernels.iter().enumerate() {
            let (space, scaled) = (&self.frames[k].space, |array: Array| array.times(&lift.into()));
            let coefficients = self.problem().expansion(k, z.values());
            let (mut vector, keeps_margins) = match self.core.direction(k).filter(|_| space.is_linear()) {
                Some(direction) => {
                    let coordinates = Some(scaled(Array::row(direction)));
                    (Vector { coefficients: Some(Array::column(coefficients)), coordinates, ..Vector::default() }, true)
                }
                _ => (Vector::expansion(coefficients, space), !exact),
            };
            if keeps_margins {
                vector.margins = OnceLock::from(scaled(Array::column(self.core.margins(k).to_vec())));
            }
            vector.margins(space);
            values.known.push((term.space.clone(), Arc::new(vector)));
        }
        values
    }

    /// The gradient of the Lagrangian without the bounds, and how far the known margins move it from the solver's own.
    fn reduced_gradient(&self, values: &Values, multipliers: &[f64], lift: f64) -> (Vec<f64>, f64) {
        let (problem, z) = (self.problem(), self.z());
        let curve = |v: usize| {
            problem.curve.as_ref().filter(|curve| curve.applies(v)).map_or(0.0, |curve| curve.at(v, z[v])[1])
        };
        let mut slopes: Vec<_> =
            (0..z.len()).map(|v| problem.linear[v] + lift * problem.quadratic[v] * z[v] + curve(v)).collect();
        for (row, y) in problem.equalities.iter().zip(multipliers) {
            slopes.iter_mut().zip(&row.coefficients).for_each(|(slope, own)| *slope += y * own);
        }
        let mut drift = 0.0;
        for (k, (term, (_, vector))) in problem.terms.iter().zip(&values.known).enumerate() {
            let (margins, own, mut most) =
                (vector.margins(&self.frames[k].space).values(), self.core.margins(k), 0.0_f64);
            for ((slope, &i), coefficient) in slopes.iter_mut().zip(&problem.sample).zip(&term.coefficients) {
                *slope += term.weight * coefficient * margins[i as usize];
                most = most.max((term.weight * coefficient * (margins[i as usize] - lift * own[i as usize])).abs());
            }
            drift += most;
        }
        (slopes, drift)
    }

    /// A bound's multiplier is the part of the gradient that pushes against it, so the model's slacks come out feasible.
    fn set_multipliers(&self, form: &BoxForm, rows: usize, slopes: &[f64], multipliers: &[f64], values: &mut Values) {
        let (problem, mut taken) = (self.problem(), vec![false; slopes.len()]);
        for (row, y) in form.rows.iter().zip(multipliers) {
            values.set_numbers(&row.multiplier.name, if row.equal { -y } else { (-y).max(0.0) });
        }
        for (bound, limits) in form.bounds.iter().zip(&self.layout.limits) {
            let mut prices = vec![0.0; if bound.multiplier.shape.sample { rows } else { 1 }];
            for (i, v, coefficient, value) in limits.iter().flat_map(Limits::each) {
                let price = slopes[v] / coefficient;
                let binds = value == select_unpredictable(slopes[v] > 0.0, problem.lower[v], problem.upper[v]);
                let takes = binds & (price > 0.0 || bound.equal) & !taken[v];
                (prices[i], taken[v]) = (select_unpredictable(takes, price, 0.0), taken[v] | takes);
            }
            values.set_numbers(&bound.multiplier.name, Array::column(prices));
        }
    }

    /// How much the cost could still fall, to first order.
    fn shortfall(&self, slopes: &[f64]) -> f64 {
        let (problem, z) = (self.problem(), self.z());
        let fall = |v: usize| {
            let room = select_unpredictable(slopes[v] > 0.0, z[v] - problem.lower[v], problem.upper[v] - z[v]);
            slopes[v].abs() * if room.is_finite() { room } else { z[v].abs() }
        };
        (0..z.len()).map(fall).sum()
    }

    /// The width of a variable's box, or its own size if that is infinite.
    fn span(&self, v: usize) -> f64 {
        Some(self.problem().upper[v] - self.problem().lower[v])
            .filter(|width| width.is_finite())
            .unwrap_or(self.z()[v].abs())
    }

    /// The mean error in the gradient of some variables, from exact products for a sample of them.
    fn mean_error(&self, variables: &[usize]) -> f64 {
        let problem = self.problem();
        let chosen: Vec<_> = variables.iter().copied().step_by(variables.len().div_ceil(SAMPLED).max(1)).collect();
        let rows: Vec<_> = chosen.iter().map(|&v| problem.sample[v] as usize).collect();
        let of_term = |(k, term): (usize, &svmfp_smo::Term)| {
            let (exact, own) = (term.gram.product_at(&rows, &problem.expansion(k, self.z())), self.core.margins(k));
            let errors = chosen
                .iter()
                .zip(&rows)
                .zip(exact)
                .map(|((&v, &i), exact)| term.weight * term.coefficients[v] * (own[i] - exact));
            Array::column(errors.collect()).typical()
        };
        problem.terms.iter().enumerate().map(of_term).sum()
    }
}
