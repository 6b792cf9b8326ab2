//! How far rounding has taken the margins from those of the exact kernel, and how to take them back.

use super::layer::Layer;
use super::model::Model;

/// The rows whose margins are recomputed to measure the error.
const SAMPLED: usize = 64;
/// The largest error over all rows is taken to be this many times the largest found.
const SAFETY: f64 = 2.0;

/// What is known of the error of one term's margins.
struct TermError {
    /// The largest magnitude of a coefficient, and of one times the root of its kernel diagonal.
    largest: (f64, f64),
    /// The error when it was last measured.
    measured: f64,
    /// The further error of the samples that are not sharp.
    stale: f64,
}

/// Estimates of the error of a gradient entry.
pub struct Rounding {
    terms: Vec<TermError>,
    /// For each kernel matrix, see [`svmfp_kernel::Cache::precision`].
    pub precision: Vec<f64>,
    /// The samples whose margins have been recomputed while the others' have not; empty if there is no difference.
    sharp: Vec<bool>,
}

/// The objective, and the errors that it and a gradient entry have in `f64` even with exact margins.
pub struct Floor {
    pub objective: f64,
    pub of_objective: f64,
    pub of_gradient: f64,
}

impl Rounding {
    pub fn new(model: &Model) -> Self {
        let terms = model.terms.iter().map(|term| {
            let diagonal = model.grams[term.gram].diagonal();
            let (plain, squared) =
                term.coefficients.iter().enumerate().fold((0.0, 0.0), |(plain, squared), (id, c)| {
                    (c.abs().max(plain), (c * c * diagonal[model.sample(id)]).max(squared))
                });
            TermError { largest: (plain, f64::sqrt(squared)), measured: 0.0, stale: 0.0 }
        });
        Rounding { terms: terms.collect(), precision: vec![0.0; model.grams.len()], sharp: Vec::new() }
    }

    /// The measured error, plus a generous allowance for the changes since.
    pub fn estimate(&self, model: &Model, top: &Layer) -> f64 {
        (0..self.terms.len()).map(|t| model.weight(t) * self.terms[t].largest.0 * self.of_margins(model, top, t)).sum()
    }

    /// The part of the estimate that a measurement could replace.
    pub fn unmeasured(&self, model: &Model, top: &Layer) -> f64 {
        let measured = self.terms.iter().enumerate().map(|(t, term)| model.weight(t) * term.largest.0 * term.measured);
        self.estimate(model, top) - measured.sum::<f64>()
    }

    fn of_margins(&self, model: &Model, top: &Layer, t: usize) -> f64 {
        let TermError { largest: (plain, rooted), measured, .. } = self.terms[t];
        measured + self.precision[model.terms[t].gram] * top.travelled[t].sqrt() * rooted / plain.max(f64::MIN_POSITIVE)
    }

    /// The further error of the samples that [`Rounding::sharpen`] passed over.
    pub fn stale(&self, model: &Model) -> f64 {
        self.terms.iter().enumerate().map(|(t, term)| model.weight(t) * term.largest.0 * term.stale).sum()
    }

    pub fn floor(&self, model: &Model, top: &Layer) -> Floor {
        let (mut sizes, mut largest, mut objective, mut magnitude) = (vec![0.0; model.terms.len()], 0.0_f64, 0.0, 0.0);
        for (id, &z) in model.z.iter().enumerate().filter(|(_, z)| **z != 0.0) {
            let linear = model.linear(id);
            sizes.iter_mut().enumerate().for_each(|(t, size)| *size += model.stiffness(t, id) * z * z);
            let value = z * (top.gradient[id] + linear) / 2.0 + model.curve(id, z)[0];
            (objective, magnitude) = (objective + value, magnitude + value.abs());
            largest = largest.max(if top.is_free(id) { linear.abs().max(top.gradient[id].abs()) } else { 0.0 });
        }
        let kernels: f64 =
            sizes.iter().enumerate().map(|(t, size)| self.terms[t].largest.1 * (model.weight(t) * size).sqrt()).sum();
        let of_gradient = f64::EPSILON * (kernels + 2.0 * largest);
        let norm = model.z.iter().map(|z| z * z).sum::<f64>().sqrt();
        Floor { objective, of_objective: 4.0 * f64::EPSILON * magnitude + of_gradient * norm, of_gradient }
    }

    /// Measures the error on some samples, half of them those of free variables, which matter most.
    pub fn measure(&mut self, model: &Model, top: &mut Layer) {
        let free: Vec<usize> = (0..model.len()).filter(|&id| top.is_free(id)).map(|id| model.sample(id)).collect();
        for (t, term) in model.terms.iter().enumerate() {
            let gram = &model.grams[term.gram];
            let all: Vec<usize> = (0..gram.len()).filter(|&i| self.is_sharp(i)).collect();
            let mut rows: Vec<usize> = free.iter().copied().step_by(free.len().div_ceil(SAMPLED / 2).max(1)).collect();
            rows.retain(|&i| self.is_sharp(i));
            rows.extend(all.iter().max_by(|&&i, &&j| gram.diagonal()[i].total_cmp(&gram.diagonal()[j])));
            rows.extend(all.iter().step_by(all.len().div_ceil(SAMPLED - rows.len()).max(1)));
            let exact = gram.product_at(&rows, &model.expansion(t));
            let errors = rows.iter().zip(exact).map(|(&i, exact)| (top.margins[t][i] - exact).abs());
            (self.terms[t].measured, top.travelled[t]) = (SAFETY * errors.max_by(f64::total_cmp).unwrap_or(0.0), 0.0);
        }
    }

    fn is_sharp(&self, sample: usize) -> bool {
        self.sharp.get(sample).is_none_or(|&sharp| sharp)
    }

    /// Counts the error so far as that of samples to pass over, with none left sharp.
    pub fn set_aside(&mut self, model: &Model, top: &mut Layer) {
        for t in 0..self.terms.len() {
            self.terms[t].stale += self.of_margins(model, top, t);
            (self.terms[t].measured, top.travelled[t]) = (0.0, 0.0);
        }
        self.sharp = vec![false; model.grams.iter().map(|gram| gram.len()).max().unwrap_or(0)];
    }

    /// Recomputes the margins of the given variables' samples, and says whether any were not sharp yet.
    pub fn sharpen(&mut self, model: &Model, top: &mut Layer, variables: &[u32]) -> bool {
        let samples = variables.iter().map(|&id| model.sample(id as usize));
        let rows: Vec<usize> =
            samples.filter(|&i| self.sharp.get_mut(i).is_some_and(|sharp| !std::mem::replace(sharp, true))).collect();
        if rows.is_empty() {
            return false;
        }
        for (t, term) in model.terms.iter().enumerate() {
            let exact = model.grams[term.gram].product_at(&rows, &model.expansion(t));
            rows.iter().zip(exact).for_each(|(&i, exact)| top.margins[t][i] = exact);
        }
        top.rebuild(model);
        true
    }

    /// Recomputes all margins.
    pub fn refresh(&mut self, model: &Model, top: &mut Layer) {
        for (t, (term, error)) in model.terms.iter().zip(&mut self.terms).enumerate() {
            top.margins[t] = model.grams[term.gram].product(&model.expansion(t));
            (error.measured, error.stale, top.travelled[t]) = (0.0, 0.0, 0.0);
        }
        self.sharp.clear();
        top.rebuild(model);
    }

    /// Multiplies the margins, and so their errors, by `factor`.
    pub fn rescale(&mut self, top: &mut Layer, factor: f64) {
        top.margins.iter_mut().flatten().for_each(|margin| *margin *= factor);
        top.travelled.iter_mut().for_each(|travelled| *travelled *= factor * factor);
        self.terms
            .iter_mut()
            .for_each(|term| (term.measured, term.stale) = (term.measured * factor.abs(), term.stale * factor.abs()));
    }
}
