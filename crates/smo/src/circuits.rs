//! Minimal linear dependencies among a few short vectors.

use nalgebra::{DMatrix, DVector};

/// Relative sizes below this are rounding.
const NEGLIGIBLE: f64 = 1e-10;

/// Indices of vectors, each with a weight that is not zero.
pub type Combination = Vec<(usize, f64)>;

/// Every way to write `target` as a combination of linearly independent `vectors`.
pub fn representations(vectors: &[DVector<f64>], target: &DVector<f64>) -> Vec<Combination> {
    let mut found = Vec::new();
    if target.amax() == 0.0 {
        found.push(Vec::new());
    } else {
        extend(vectors, target, &mut Vec::new(), &mut found);
    }
    found
}

/// Tries each later vector in addition to the independent ones `chosen`, which do not span the target.
fn extend(vectors: &[DVector<f64>], target: &DVector<f64>, chosen: &mut Vec<usize>, found: &mut Vec<Combination>) {
    for next in (chosen.last().map_or(0, |last| last + 1)..vectors.len()).filter(|&k| vectors[k].amax() > 0.0) {
        chosen.push(next);
        let basis =
            DMatrix::from_fn(target.len(), chosen.len(), |r, k| vectors[chosen[k]][r] / vectors[chosen[k]].amax());
        let (q, r) = basis.clone().qr().unpack();
        let independent = chosen.len() <= target.len() && r.diagonal().amin() > NEGLIGIBLE;
        let solve = |right: &DVector<f64>| r.solve_upper_triangular(&q.tr_mul(right));
        if let Some(weights) = independent.then(|| solve(target)).flatten() {
            let residual = target - &basis * &weights;
            // One refinement makes the weights of integer vectors exact.
            let weights = solve(&residual).map_or(weights.clone(), |correction| weights + correction);
            if residual.amax() > NEGLIGIBLE * target.amax() {
                extend(vectors, target, chosen, found);
            } else if weights.amin() > NEGLIGIBLE * target.amax() {
                found.push(chosen.iter().zip(&weights).map(|(&k, weight)| (k, weight / vectors[k].amax())).collect());
            }
        }
        chosen.pop();
    }
}

/// The minimal combinations of `vectors` that make zero, in both orientations, with magnitudes summing to 2.
pub fn circuits(vectors: &[DVector<f64>]) -> Vec<Combination> {
    let mut found = Vec::new();
    for (last, vector) in vectors.iter().enumerate() {
        for mut circuit in representations(&vectors[..last], vector) {
            circuit.push((last, -1.0));
            let half = circuit.iter().map(|member| member.1.abs()).sum::<f64>() / 2.0;
            found.extend([half, -half].map(|scale| circuit.iter().map(|&(k, weight)| (k, weight / scale)).collect()));
        }
    }
    found
}
