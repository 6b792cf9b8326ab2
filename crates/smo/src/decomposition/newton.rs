//! Newton steps on the free variables, for problems so ill-conditioned that small steps crawl.
//!
//! The Hessian, with a ridge at the level of rounding, is factored once. Each step goes to the minimum or to the first
//! bound, whose variable then leaves the factor. Along a flat direction the ridge makes the step huge, so it ends at
//! a bound, as in the simplex method.

use faer::Mat;
use fearless_simd::dispatch;
use svmfp_kernel::lanes::dot;
use svmfp_kernel::simd::level;

use super::account::Outcome;
use super::cholesky::{Factor, Program};
use super::layer::{Layer, Survey};
use super::model::{Member, Model};

/// Roughly the processor cycles of factoring for so many variables.
pub fn cost(size: usize) -> f64 {
    let size = size as f64;
    2e4 + size * size * (20.0 + size / 50.0)
}

/// Minimises over the variables at `places`.
pub fn minimise(model: &mut Model, layer: &Layer, places: &[u32], survey: &Survey) -> Outcome {
    let ids: Vec<usize> = places.iter().map(|&place| layer.id(place)).collect();
    let start: Vec<f64> = ids.iter().map(|&id| model.z[id]).collect();
    let reduced = |&k: &u32| layer.gradient[k as usize] - survey.levels[model.class(layer.id(k))];
    let smooth: Vec<f64> = places.iter().map(reduced).collect();
    let curves = ids.iter().map(|&id| model.curve(id, model.z[id]));
    let (gradient, extra): (Vec<f64>, Vec<f64>) =
        curves.zip(&smooth).map(|([_, slope, bend], g)| (g + slope, bend.min(1e150))).unzip();
    let columns = &model.classes.columns;
    let equalities = Mat::from_fn(ids.len(), model.classes.units.len(), |k, r| columns[model.class(ids[k])][r]);
    let hessian = hessian(model, &ids);
    let mut outcome = Outcome { steps: 0, ray: false, cycles: cost(ids.len()) };
    let program = Program { hessian: &hessian, extra: &extra, gradient: &gradient, equalities: &equalities };
    let Some(mut factor) = Factor::new(&program) else { return outcome };
    dispatch!(level(), _simd => descend(model, &ids, &mut factor, &mut outcome));
    if model.problem.curve.is_some() && !outcome.ray {
        // The steps followed a quadratic model of the curves, so only their sum's direction can be trusted.
        let change: Vec<f64> =
            ids.iter().zip(start).map(|(&id, z)| std::mem::replace(&mut model.z[id], z) - z).collect();
        let members: Vec<Member> =
            ids.iter().copied().zip(change.iter().copied()).filter(|member| member.1 != 0.0).collect();
        let curvature: f64 = (0..ids.len()).map(|k| change[k] * dot(hessian.col_as_slice(k), &change)).sum();
        let length = model.line_search(&members, dot(&smooth, &change), curvature.max(0.0), 1.0);
        members.iter().for_each(|&member| model.z[member.0] = model.after(member, length));
    }
    outcome
}

/// The exact Hessian without the curves.
fn hessian(model: &Model, ids: &[usize]) -> Mat<f64> {
    let mut hessian = Mat::zeros(ids.len(), ids.len());
    for (t, term) in model.terms.iter().enumerate() {
        let coefficients: Vec<f64> = ids.iter().map(|&id| term.coefficients[id]).collect();
        let mut samples: Vec<usize> =
            ids.iter().filter(|&&id| term.coefficients[id] != 0.0).map(|&id| model.sample(id)).collect();
        samples.sort_unstable();
        samples.dedup();
        let rows: Vec<usize> = ids.iter().map(|&id| samples.binary_search(&model.sample(id)).unwrap_or(0)).collect();
        let kernel = model.grams[term.gram].block(&samples, &samples);
        for k in (0..ids.len()).filter(|&k| coefficients[k] != 0.0) {
            let (own, values) = (model.weight(t) * coefficients[k], kernel.col_as_slice(rows[k]));
            let entries = hessian.col_as_slice_mut(k).iter_mut().zip(&coefficients).zip(&rows);
            entries.for_each(|((entry, c), &row)| *entry += own * c * values[row]);
        }
    }
    ids.iter().enumerate().for_each(|(k, &id)| hessian[(k, k)] += model.quadratic(id));
    hessian
}

/// How far down and up a variable may go: to its bounds, but well short of one where its curve soars.
fn limits(model: &Model, id: usize) -> [f64; 2] {
    let (problem, v) = (&model.problem, model.order[id] as usize);
    let soars = problem.bounds(v) != (problem.lower[v], problem.upper[v]);
    let limit = |bound: f64| if soars && bound.is_finite() { bound + 0.05 * (model.z[id] - bound) } else { bound };
    [limit(model.lower[id]), limit(model.upper[id])]
}

#[inline(always)]
fn descend(model: &mut Model, ids: &[usize], factor: &mut Factor, outcome: &mut Outcome) {
    let limits: Vec<[f64; 2]> = ids.iter().map(|&id| limits(model, id)).collect();
    loop {
        let (direction, descent) = factor.direction();
        if !descent.is_normal() {
            return;
        }
        let end = |k: usize| limits[k][usize::from(direction[k] > 0.0)];
        let room =
            |k: usize| if direction[k] == 0.0 { f64::INFINITY } else { (end(k) - model.z[ids[k]]) / direction[k] };
        let length = factor.live.iter().map(|&k| room(k)).fold(1.0, f64::min);
        let blocked: Vec<usize> =
            factor.live.iter().copied().filter(|&k| room(k) <= length * (1.0 + 4.0 * f64::EPSILON)).collect();
        for &k in &factor.live {
            model.z[ids[k]] = (model.z[ids[k]] + length * direction[k]).clamp(limits[k][0], limits[k][1]);
        }
        blocked.iter().for_each(|&k| model.z[ids[k]] = end(k));
        outcome.steps += 1;
        if blocked.is_empty() {
            // It is a ray if only the ridge stopped it, and nothing would have later.
            let flat = factor.ridge.iter().zip(&direction).map(|(ridge, x)| ridge * x * x).sum::<f64>() > 0.5 * descent;
            let negligible = 1e-8 * direction.iter().fold(0.0, |largest, x| x.abs().max(largest));
            let open = |k: usize| end(k).is_infinite() && model.quadratic(ids[k]) == 0.0;
            outcome.ray = flat && factor.live.iter().all(|&k| open(k) || direction[k].abs() < negligible);
            return;
        }
        outcome.cycles += 0.25 * ((1 + blocked.len()) * ids.len() * (factor.live.len() + 100)) as f64;
        factor.advance(length);
        for &k in blocked.iter().rev() {
            factor.remove(k);
        }
    }
}
