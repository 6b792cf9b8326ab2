//! A subset of the variables whose gradient is kept up to date.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use svmfp_kernel::Cache;
use svmfp_kernel::simd::{Real, level, load};

use super::model::Model;
use crate::classes::Extremes;

/// A variable's place in a layer, with its old value or with its change.
pub type Change = (u32, f64);

/// Some variables in the model's order, with what the rounds read about them side by side in memory.
pub struct Layer {
    pub ids: Vec<u32>,
    /// Where each class starts, and where the last ends.
    pub starts: Vec<usize>,
    /// The gradient without the curves.
    pub gradient: Vec<f64>,
    /// See [`Model::barriers`].
    pub rise: Vec<f64>,
    pub fall: Vec<f64>,
    /// For each kernel matrix, each variable's row among the cache's current rows.
    pub rows: Vec<Vec<u32>>,
    /// For each term, each variable's coefficient.
    pub coefficients: Vec<Vec<f64>>,
    /// For each term, `K B z` for every sample. Only the layer of all variables has them.
    pub margins: Vec<Vec<f64>>,
    /// For each term, the sum of the squared changes of `B z`, each times its diagonal entry of `K`.
    pub travelled: Vec<f64>,
    /// The number of variables between their bounds.
    pub free: usize,
    /// Whether no round has yet said anything about which variables matter.
    pub untouched: bool,
    /// Free variables to carry from the last working set into the next.
    pub recent: Vec<u32>,
}

/// A layer's state of optimality.
pub struct Survey {
    /// Each class's level under the best multipliers.
    pub levels: Vec<f64>,
    pub violation: f64,
}

fn pick<T: Copy>(values: &[T], places: &[u32]) -> Vec<T> {
    places.iter().map(|&k| values[k as usize]).collect()
}

impl Layer {
    /// All variables of a model at the point zero.
    pub fn top(model: &Model) -> Self {
        let samples = (0..model.len()).map(|id| model.sample(id) as u32).collect();
        let mut layer = Layer {
            ids: (0..model.len() as u32).collect(),
            starts: model.starts.clone(),
            gradient: Vec::new(),
            rise: Vec::new(),
            fall: Vec::new(),
            rows: vec![samples; model.grams.len()],
            coefficients: model.terms.iter().map(|term| term.coefficients.clone()).collect(),
            margins: model.terms.iter().map(|term| vec![0.0; model.grams[term.gram].len()]).collect(),
            travelled: vec![0.0; model.terms.len()],
            free: 0,
            untouched: true,
            recent: Vec::new(),
        };
        layer.rebuild(model);
        layer
    }

    /// Derives the top layer's gradient from its margins.
    pub fn rebuild(&mut self, model: &Model) {
        self.gradient = (0..model.len()).map(|id| model.linear(id) + model.quadratic(id) * model.z[id]).collect();
        (self.rise, self.fall) = (0..model.len()).map(|id| model.barriers(id)).unzip();
        self.free = (0..self.len()).filter(|&k| self.is_free(k)).count();
        let margins = std::mem::take(&mut self.margins);
        margins.iter().enumerate().for_each(|(term, margins)| self.add(model, term, margins));
        self.margins = margins;
    }

    /// The layer of the variables at the sorted `places`. Narrows each cache to the rows that they need.
    pub fn narrow<T: Real>(&self, model: &Model, places: &[u32], caches: &mut [Cache<T>]) -> Layer {
        let coefficients: Vec<_> = self.coefficients.iter().map(|values| pick(values, places)).collect();
        let narrow_rows = |(gram, cache): (usize, &mut Cache<T>)| {
            let (rows, mut numbers) = (pick(&self.rows[gram], places), vec![0; cache.rows()]);
            for (_, coefficients) in model.terms.iter().zip(&coefficients).filter(|(term, _)| term.gram == gram) {
                rows.iter().zip(coefficients).for_each(|(&row, &c)| numbers[row as usize] |= u32::from(c != 0.0));
            }
            let mut needed: Vec<u32> = (0..numbers.len() as u32).filter(|&row| numbers[row as usize] != 0).collect();
            needed.resize(needed.len().max(1), 0);
            (0..).zip(&needed).for_each(|(number, &row)| numbers[row as usize] = number);
            if cache.push(&needed) { pick(&numbers, &rows) } else { rows }
        };
        Layer {
            ids: pick(&self.ids, places),
            starts: self.starts.iter().map(|&start| places.partition_point(|&k| (k as usize) < start)).collect(),
            gradient: pick(&self.gradient, places),
            rise: pick(&self.rise, places),
            fall: pick(&self.fall, places),
            rows: caches.iter_mut().enumerate().map(narrow_rows).collect(),
            coefficients,
            margins: Vec::new(),
            travelled: Vec::new(),
            free: places.iter().filter(|&&k| self.is_free(k as usize)).count(),
            untouched: self.untouched,
            recent: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// The places of each class.
    pub fn classes(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub fn is_free(&self, place: usize) -> bool {
        self.rise[place].is_finite() & self.fall[place].is_finite()
    }

    /// The term that involves the most variables, as far as a survey of some shows.
    pub fn widest_term(&self) -> Option<usize> {
        let involved =
            |&t: &usize| self.coefficients[t].iter().step_by(self.len() / 64 + 1).filter(|&&c| c != 0.0).count();
        (0..self.coefficients.len()).max_by_key(involved)
    }

    /// The objective's slope in a variable, with its curve.
    pub fn slope(&self, model: &Model, place: u32) -> f64 {
        self.gradient[place as usize] + model.curve(self.id(place), model.z[self.id(place)])[1]
    }

    pub fn id(&self, place: u32) -> usize {
        self.ids[place as usize] as usize
    }

    /// Brings the gradient up to date from the old values given, in one product a term, and returns the changes.
    pub fn apply<T: Real>(&mut self, model: &Model, mut changes: Vec<Change>, caches: &mut [Cache<T>]) -> Vec<Change> {
        self.untouched = false;
        changes.retain_mut(|(place, value)| {
            let (id, k) = (self.id(*place), *place as usize);
            *value = model.z[id] - *value;
            if *value != 0.0 {
                self.gradient[k] += model.quadratic(id) * *value;
                self.free -= usize::from(self.is_free(k));
                (self.rise[k], self.fall[k]) = model.barriers(id);
                self.free += usize::from(self.is_free(k));
            }
            *value != 0.0
        });
        for (t, term) in model.terms.iter().enumerate() {
            let column =
                |&(k, change): &Change| (self.rows[term.gram][k as usize], self.coefficients[t][k as usize] * change);
            let columns = coalesce(changes.iter().map(column).collect());
            if columns.is_empty() {
                continue;
            }
            let product = caches[term.gram].product(&columns);
            self.add(model, t, &product);
            if let Some(margins) = self.margins.get_mut(t) {
                margins.iter_mut().zip(&product).for_each(|(margin, change)| *margin += change);
                let diagonal = model.grams[term.gram].diagonal();
                self.travelled[t] +=
                    columns.iter().map(|&(i, change)| change * change * diagonal[i as usize]).sum::<f64>();
            }
        }
        changes
    }

    /// Adds a term's share of the gradient, given its margins at the cache's rows.
    fn add(&mut self, model: &Model, term: usize, margins: &[f64]) {
        let (weight, rows) = (model.weight(term), &self.rows[model.terms[term].gram]);
        for ((gradient, c), &row) in self.gradient.iter_mut().zip(&self.coefficients[term]).zip(rows) {
            *gradient += weight * c * margins[row as usize];
        }
    }

    pub fn survey(&self, model: &Model) -> Survey {
        let extremes = self.extremes();
        Survey { levels: model.classes.levels(&extremes), violation: model.classes.violation(&extremes) }
    }

    /// The mean gradient of the free variables among some places.
    pub fn free_mean(&self, range: Range<usize>) -> Option<f64> {
        let (gradient, rise, fall) = (&self.gradient[range.clone()], &self.rise[range.clone()], &self.fall[range]);
        let (count, sum) = dispatch!(level(), simd => free_total(simd, gradient, rise, fall));
        (count > 0.0).then(|| sum / count)
    }

    pub fn extremes(&self) -> Vec<Extremes> {
        let of = |range: Range<usize>| {
            let (gradient, rise, fall) = (&self.gradient[range.clone()], &self.rise[range.clone()], &self.fall[range]);
            dispatch!(level(), simd => extremes(simd, gradient, rise, fall))
        };
        self.classes().map(of).collect()
    }
}

/// Sums the values of equal rows, and drops zeros.
fn coalesce(mut columns: Vec<(u32, f64)>) -> Vec<(u32, f64)> {
    columns.retain(|column| column.1 != 0.0);
    columns.sort_by_key(|column| column.0);
    columns.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
        next.0 == kept.0
    });
    columns.retain(|column| column.1 != 0.0);
    columns
}

#[inline(always)]
fn extremes<S: Simd>(simd: S, gradient: &[f64], rise: &[f64], fall: &[f64]) -> Extremes {
    let (mut least, mut greatest) = (S::f64s::splat(simd, f64::INFINITY), S::f64s::splat(simd, f64::NEG_INFINITY));
    let whole = gradient.len() - gradient.len() % S::f64s::LEN;
    for at in (0..whole).step_by(S::f64s::LEN) {
        least = least.min(load(simd, gradient, at) + load(simd, rise, at));
        greatest = greatest.max(load(simd, gradient, at) + load(simd, fall, at));
    }
    Extremes {
        rising: (whole..gradient.len()).map(|k| gradient[k] + rise[k]).fold(least.reduce_min(), f64::min),
        falling: (whole..gradient.len()).map(|k| gradient[k] + fall[k]).fold(greatest.reduce_max(), f64::max),
    }
}

/// The number of free variables, and the sum of their gradients.
#[inline(always)]
fn free_total<S: Simd>(simd: S, gradient: &[f64], rise: &[f64], fall: &[f64]) -> (f64, f64) {
    let [zero, one] = [S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0)];
    let (mut counts, mut sums, whole) = (zero, zero, gradient.len() - gradient.len() % S::f64s::LEN);
    for at in (0..whole).step_by(S::f64s::LEN) {
        let value = load(simd, gradient, at) + (load(simd, rise, at) + load(simd, fall, at)) * 0.5;
        let free = value.abs().simd_lt(f64::INFINITY);
        (counts, sums) = (counts + free.select(one, zero), sums + free.select(value, zero));
    }
    let rest = (whole..gradient.len()).map(|k| gradient[k] + 0.5 * (rise[k] + fall[k])).filter(|x| x.is_finite());
    rest.fold((counts.reduce_sum(), sums.reduce_sum()), |(count, sum), value| (count + 1.0, sum + value))
}
