//! Newton steps on the free variables, for problems so ill-conditioned that small steps crawl.
//!
//! The Hessian, with a ridge at the level of rounding and a multiple of `E'E`, is factored once. Each step goes to
//! the minimum or to the first bound; a variable that reaches its bound leaves the factor by plane rotations. Along
//! a flat direction the ridge makes the step huge, so it ends at a bound, as in the simplex method.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{Mat, Par};
use fearless_simd::dispatch;
use svmfp_kernel::simd::level;

use super::layer::Layer;
use super::model::{Member, Model};
use super::rounds::Outcome;

/// Roughly the processor cycles of factoring for so many variables.
pub fn cost(size: usize) -> f64 {
    let size = size as f64;
    2e4 + size * size * (20.0 + size / 50.0)
}

/// The Cholesky factor `L` of the matrix, over rows that hold `L⁻¹` times the gradient and each equality.
struct Factor {
    matrix: Mat<f64>,
    /// The variables still in it.
    live: Vec<usize>,
    ridge: Vec<f64>,
}

/// Minimises over the variables at the sorted `places`, for about `budget` cycles beyond the factoring.
pub fn minimise(model: &mut Model, layer: &Layer, places: &[u32], levels: &[f64], budget: f64) -> Outcome {
    let ids: Vec<usize> = places.iter().map(|&place| layer.id(place)).collect();
    let class = |id: usize| model.classes.of[model.order[id] as usize] as usize;
    let gradient: Vec<f64> =
        places.iter().zip(&ids).map(|(&k, &id)| layer.gradient[k as usize] - levels[class(id)]).collect();
    let equalities = Mat::from_fn(ids.len(), model.classes.units.len(), |k, r| model.classes.columns[class(ids[k])][r]);
    let hessian = hessian(model, &ids);
    let mut outcome = Outcome { steps: 0, ray: false, cycles: cost(ids.len()) };
    let Some(mut factor) = Factor::new(model, &ids, &hessian, &gradient, &equalities) else { return outcome };
    let start: Vec<f64> = ids.iter().map(|&id| model.z[id]).collect();
    dispatch!(level(), _simd => descend(model, &ids, &mut factor, budget, &mut outcome));
    if model.problem.curve.is_some() && !outcome.ray {
        // The steps followed a quadratic model of the curves, so only their sum's direction can be trusted.
        let change = faer::Col::from_fn(ids.len(), |k| model.z[ids[k]] - start[k]);
        ids.iter().zip(&start).for_each(|(&id, &z)| model.z[id] = z);
        let members: Vec<Member> =
            ids.iter().copied().zip(change.iter().copied()).filter(|member| member.1 != 0.0).collect();
        let column = |k: usize| change[k] * dot(hessian.col_as_slice(k), change.iter().copied());
        let curvature = (0..ids.len()).map(column).sum::<f64>().max(0.0);
        let length = model.line_search(&members, dot(&gradient, change.iter().copied()), curvature, 1.0);
        members.iter().for_each(|&member| model.z[member.0] = model.after(member, length));
    }
    outcome
}

fn dot(a: &[f64], b: impl IntoIterator<Item = f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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

#[inline(always)]
fn descend(model: &mut Model, ids: &[usize], factor: &mut Factor, budget: f64, outcome: &mut Outcome) {
    // A curve's model holds only nearby, so such a variable stops well short of its bound.
    let limit = |id: usize, bound: f64| match model.curve(id, model.z[id])[2] > 0.0
        && model.problem.bounds(model.order[id] as usize)
            != (model.problem.lower[model.order[id] as usize], model.problem.upper[model.order[id] as usize])
        && bound.is_finite()
    {
        true => bound + 0.05 * (model.z[id] - bound),
        false => bound,
    };
    let limits: Vec<[f64; 2]> =
        ids.iter().map(|&id| [limit(id, model.lower[id]), limit(id, model.upper[id])]).collect();
    let budget = outcome.cycles + budget;
    while !factor.live.is_empty() && outcome.cycles < budget {
        let (direction, descent) = factor.direction();
        let end = |k: usize| limits[k][usize::from(direction[k] > 0.0)];
        let room =
            |k: usize| if direction[k] == 0.0 { f64::INFINITY } else { (end(k) - model.z[ids[k]]) / direction[k] };
        let length = factor.live.iter().map(|&k| room(k)).fold(1.0, f64::min);
        let blocked: Vec<usize> =
            factor.live.iter().copied().filter(|&k| room(k) <= length * (1.0 + 4.0 * f64::EPSILON)).collect();
        if !descent.is_normal() {
            return;
        }
        if blocked.is_empty() {
            let largest = direction.iter().fold(0.0, |largest, x| x.abs().max(largest));
            let flat = dot(&factor.ridge, direction.iter().map(|x| x * x)) > 0.5 * descent;
            outcome.ray =
                flat && factor.live.iter().all(|&k| end(k).is_infinite() || direction[k].abs() < 1e-8 * largest);
        }
        factor.live.iter().for_each(|&k| {
            model.z[ids[k]] = (model.z[ids[k]] + length * direction[k]).clamp(limits[k][0], limits[k][1])
        });
        blocked.iter().for_each(|&k| model.z[ids[k]] = end(k));
        outcome.steps += 1;
        if blocked.is_empty() {
            return;
        }
        outcome.cycles += 0.25 * ((1 + blocked.len()) * ids.len() * (factor.live.len() + 100)) as f64;
        factor.scale_gradient(1.0 - length);
        for &k in blocked.iter().rev() {
            factor.remove(k);
        }
    }
}

impl Factor {
    fn new(model: &Model, ids: &[usize], hessian: &Mat<f64>, gradient: &[f64], equalities: &Mat<f64>) -> Option<Self> {
        let (n, rows) = (ids.len(), equalities.ncols());
        let curves: Vec<[f64; 3]> = ids.iter().map(|&id| model.curve(id, model.z[id])).collect();
        let mut positive: Vec<f64> = (0..n).map(|k| hessian[(k, k)]).filter(|&entry| entry > 0.0).collect();
        positive.sort_by(f64::total_cmp);
        let penalty = positive.get(positive.len() / 4).copied().unwrap_or(1.0);
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
        let mut matrix = Mat::zeros(n + 1 + rows, n);
        for share in [4.0, 4e2, 4e4, 4e7].map(|share| share * f64::EPSILON * (n as f64).sqrt()) {
            let ridge: Vec<f64> = (0..n).map(|k| share * (hessian[(k, k)] + penalty)).collect();
            let (mut square, mut right) = matrix.as_mut().split_at_row_mut(n);
            square.copy_from_triangular_lower(hessian);
            faer::linalg::matmul::matmul(
                square.as_mut(),
                faer::Accum::Add,
                equalities,
                equalities.transpose(),
                penalty,
                Par::Seq,
            );
            (0..n).for_each(|k| square[(k, k)] += ridge[k] + curves[k][2].min(1e150));
            if cholesky_in_place(
                square.as_mut(),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut scratch),
                Default::default(),
            )
            .is_ok()
            {
                right.copy_from(Mat::from_fn(1 + rows, n, |r, k| {
                    if r < rows { equalities[(k, r)] } else { gradient[k] + curves[k][1] }
                }));
                faer::linalg::triangular_solve::solve_lower_triangular_in_place(
                    square.as_ref(),
                    right.transpose_mut(),
                    Par::Seq,
                );
                return Some(Factor { matrix, live: (0..n).collect(), ridge });
            }
        }
        None
    }

    /// The step to the minimum that keeps the equalities, and the fall of the objective's tangent along it.
    #[inline(always)]
    fn direction(&mut self) -> (Vec<f64>, f64) {
        let (n, last) = (self.matrix.ncols(), self.matrix.nrows() - 1);
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for row in n..=last {
            let mut vector: Vec<f64> = self.live.iter().map(|&k| self.matrix[(row, k)]).collect();
            let before = inner(&vector, &vector);
            for unit in basis.iter().chain(&basis) {
                let along = inner(unit, &vector);
                vector.iter_mut().zip(unit).for_each(|(x, unit)| *x -= along * unit);
            }
            let after = inner(&vector, &vector);
            if row == last {
                // What is left of a gradient that the equalities absorb is noise, in no feasible direction.
                vector.iter_mut().filter(|_| after <= 1e-26 * before).for_each(|x| *x = 0.0);
                basis.push(vector);
            } else if after > 1e-20 * before {
                basis.push(vector.iter().map(|x| x / after.sqrt()).collect());
            }
        }
        let (projected, mut direction) = (&basis[basis.len() - 1], vec![0.0; n]);
        for (&k, &value) in self.live.iter().zip(projected).rev() {
            let column = self.matrix.col_as_slice_mut(k);
            column[last] = value;
            direction[k] = -(value + inner(&column[k + 1..n], &direction[k + 1..])) / column[k];
        }
        (direction, inner(projected, projected))
    }

    fn scale_gradient(&mut self, factor: f64) {
        let last = self.matrix.nrows() - 1;
        self.live.iter().for_each(|&k| self.matrix[(last, k)] *= factor);
    }

    /// Takes a variable out, by rotating its column into the later ones.
    #[inline(always)]
    fn remove(&mut self, variable: usize) {
        self.live.retain(|&k| k != variable);
        let mut spare = self.matrix.col_as_slice(variable).to_vec();
        for &k in self.live.iter().filter(|&&k| k > variable) {
            let column = self.matrix.col_as_slice_mut(k);
            let length = (column[k] * column[k] + spare[k] * spare[k]).sqrt();
            let (cos, sin) = (column[k] / length, spare[k] / length);
            for (x, y) in column[k..].iter_mut().zip(&mut spare[k..]) {
                (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x);
            }
        }
    }
}

/// An inner product, summed in an order that the compiler can vectorise.
#[inline(always)]
fn inner(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|k| sums[k] += a[k] * b[k]);
    }
    sums.iter().sum::<f64>() + dot(a_rest, b_rest.iter().copied())
}
