//! How far rounding has taken the margins from those of the exact kernel.

use super::layer::Layer;
use super::model::Model;

/// The rows whose margins are recomputed to measure the error.
const SAMPLED: usize = 64;
/// The largest error over all rows is taken to be this many times the largest found.
const SAFETY: f64 = 2.5;

/// Estimates of the error of a gradient entry.
pub struct Rounding {
    /// For each term, the error of its margins when last measured.
    measured: Vec<f64>,
    /// For each term, the largest magnitude of a coefficient, and of one times the root of its kernel diagonal.
    reach: Vec<(f64, f64)>,
}

impl Rounding {
    pub fn new(model: &Model) -> Self {
        let reach = model.terms.iter().map(|term| {
            let diagonal = model.grams[term.gram].diagonal();
            let (plain, squared) =
                term.coefficients.iter().enumerate().fold((0.0, 0.0), |(plain, squared), (id, c)| {
                    (c.abs().max(plain), (c * c * diagonal[model.sample(id)]).max(squared))
                });
            (plain, f64::sqrt(squared))
        });
        Rounding { measured: vec![0.0; model.terms.len()], reach: reach.collect() }
    }

    /// The measured error, plus a generous allowance for changes since, made with kernel values of this precision.
    pub fn estimate(&self, model: &Model, top: &Layer, precision: &[f64]) -> f64 {
        let term = |(t, &(plain, rooted)): (usize, &(f64, f64))| {
            model.weight(t)
                * (plain * self.measured[t] + precision[model.terms[t].gram] * rooted * top.travelled[t].sqrt())
        };
        self.reach.iter().enumerate().map(term).sum()
    }

    /// The error that even exact margins have in `f64`, and the objective at the current point with its own error.
    pub fn floor(&self, model: &Model, top: &Layer) -> (f64, f64, f64) {
        let (mut sizes, mut largest, mut objective, mut terms) = (vec![0.0; model.terms.len()], 0.0_f64, 0.0, 0.0);
        for (id, &z) in model.z.iter().enumerate().filter(|(_, z)| **z != 0.0) {
            let (linear, sample) = (model.linear(id), model.sample(id));
            for (size, term) in sizes.iter_mut().zip(&model.terms) {
                *size += (term.coefficients[id] * z).powi(2) * model.grams[term.gram].diagonal()[sample];
            }
            let value = z * (top.gradient[id] + linear) / 2.0 + model.curve(id, z)[0];
            (objective, terms) = (objective + value, terms + value.abs());
            largest = largest.max(if model.is_free(id) { linear.abs().max(top.gradient[id].abs()) } else { 0.0 });
        }
        let kernels: f64 =
            sizes.iter().enumerate().map(|(t, size)| model.weight(t) * self.reach[t].1 * size.sqrt()).sum();
        (f64::EPSILON * (kernels + 2.0 * largest), objective, 4.0 * f64::EPSILON * terms)
    }

    /// Measures the error on a sample of the rows. Free variables matter most, and lie where margins cancel most.
    pub fn measure(&mut self, model: &Model, top: &mut Layer, point: &[f64]) {
        for (t, term) in model.terms.iter().enumerate() {
            let gram = &model.grams[term.gram];
            let free: Vec<usize> =
                (0..model.len()).filter(|&id| model.is_free(id)).map(|id| model.sample(id)).collect();
            let mut rows: Vec<usize> = free.iter().copied().step_by(free.len().div_ceil(SAMPLED / 2).max(1)).collect();
            rows.extend((0..gram.len()).max_by(|&i, &j| gram.diagonal()[i].total_cmp(&gram.diagonal()[j])));
            rows.extend((0..gram.len()).step_by(gram.len().div_ceil(SAMPLED - rows.len()).max(1)));
            let exact = gram.product_at(&rows, &model.problem.expansion(t, point));
            let errors = rows.iter().zip(exact).map(|(&i, exact)| (top.margins[t][i] - exact).abs());
            (self.measured[t], top.travelled[t]) = (SAFETY * errors.max_by(f64::total_cmp).unwrap_or(0.0), 0.0);
        }
    }

    /// Recomputes the margins exactly.
    pub fn refresh(&mut self, model: &Model, top: &mut Layer, point: &[f64]) {
        for (t, term) in model.terms.iter().enumerate() {
            top.margins[t] = model.grams[term.gram].product(&model.problem.expansion(t, point));
            (self.measured[t], top.travelled[t]) = (0.0, 0.0);
        }
        top.rebuild(model);
    }

    /// Multiplies the margins, and so their errors, by `factor`.
    pub fn rescale(&mut self, top: &mut Layer, factor: f64) {
        top.margins.iter_mut().flatten().for_each(|margin| *margin *= factor);
        top.travelled.iter_mut().for_each(|travelled| *travelled *= factor * factor);
        self.measured.iter_mut().for_each(|error| *error *= factor.abs());
    }
}
