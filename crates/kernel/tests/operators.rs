//! Every operator against the kernel's definition, for every layout of the samples.

use std::sync::Arc;

use fastrand::Rng;
use svmfp_kernel::simd::Real;
use svmfp_kernel::{Cache, Error, Expansion, Gram, Kernel, PANEL, Points, SparseRows, scale_gamma};

fn dense(rows: &[Vec<f64>]) -> Points {
    Points::Dense { rows: rows.len(), width: rows[0].len(), values: rows.concat() }
}

/// The same rows, with feature `j` at index `j * spacing`.
fn sparse(rows: &[Vec<f64>], spacing: usize) -> Points {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        for (j, &x) in row.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            indices.push((j * spacing) as u32);
            values.push(x);
        }
        starts.push(values.len());
    }
    Points::Sparse(SparseRows::new((rows.len(), rows[0].len() * spacing), starts, indices, values))
}

fn random(seed: u64, rows: usize, width: usize, density: f64, offset: f64) -> Vec<Vec<f64>> {
    let mut rng = Rng::with_seed(seed);
    let mut value = || if rng.f64() < density { offset + rng.f64() - 0.5 } else { 0.0 };
    (0..rows).map(|_| (0..width).map(|_| value()).collect()).collect()
}

fn definition(kernel: Kernel, a: &[f64], b: &[f64]) -> f64 {
    let at = |x: &[f64], k: usize| x.get(k).copied().unwrap_or(0.0);
    let sum = |term: fn(f64, f64) -> f64| (0..a.len().max(b.len())).map(|k| term(at(a, k), at(b, k))).sum::<f64>();
    match kernel {
        Kernel::Rbf { gamma } => (-gamma * sum(|x, y| (x - y) * (x - y))).exp(),
        Kernel::Laplacian { gamma } => (-gamma * sum(|x, y| (x - y).abs())).exp(),
        Kernel::Poly { gamma, degree, coef0 } => (gamma * sum(|x, y| x * y) + coef0).powi(degree as i32),
        _ => sum(|x, y| x * y),
    }
}

fn sums(kernel: Kernel, rows: &[Vec<f64>], support: &[Vec<f64>], terms: &[(u32, f64)]) -> Vec<f64> {
    rows.iter().map(|x| terms.iter().map(|&(j, c)| c * definition(kernel, x, &support[j as usize])).sum()).collect()
}

fn terms(rows: usize, step: usize) -> Vec<(u32, f64)> {
    (0..rows as u32).step_by(step).map(|j| (j, f64::from(j).cos())).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let scale = expected.iter().fold(1.0, |largest, x| x.abs().max(largest));
    found.iter().zip(expected).for_each(|(a, b)| assert!((a - b).abs() <= tolerance * scale, "{a} is not {b}"));
}

/// Runs `check` on each kernel and shape, with the rows and a function that stores them.
fn for_each_case(check: impl Fn(Kernel, &[Vec<f64>], &dyn Fn(&[Vec<f64>]) -> Points)) {
    let poly = Kernel::Poly { gamma: 0.3, degree: 3, coef0: 1.0 };
    for kernel in [Kernel::Rbf { gamma: 0.4 }, Kernel::Laplacian { gamma: 0.2 }, poly, Kernel::Linear] {
        let far = if matches!(kernel, Kernel::Poly { .. } | Kernel::Linear) { 1.0 } else { 1e9 };
        for (width, density, offset) in [(3, 1.0, 0.0), (130, 1.0, 0.0), (60, 0.1, 0.0), (7, 1.0, far), (20, 0.1, far)]
        {
            let rows = random(1, 150, width, density, offset);
            check(kernel, &rows, &dense);
            check(kernel, &rows, &|rows| sparse(rows, 1));
            check(kernel, &rows, &|rows| sparse(rows, 30_000_000));
        }
        // Indicators, signs and bytes, which are packed.
        for (width, levels, origin, step) in [(70, 1.0, 0.0, 0.25), (70, 1.0, -0.125, 0.25), (401, 255.0, 0.0, 1e-3)] {
            let mut rows = random(2, 150, width, 0.7, 0.5);
            rows.iter_mut().flatten().for_each(|x| *x = origin + step * (*x * levels).round());
            check(kernel, &rows, &dense);
            check(kernel, &rows, &|rows| sparse(rows, 1000));
        }
    }
}

#[test]
fn exact_operations_follow_the_definition() {
    for_each_case(|kernel, rows, store| {
        let gram = Gram::new(Arc::new(store(rows)), kernel).unwrap();
        let mut coefficients = vec![0.0; rows.len()];
        terms(rows.len(), 2).iter().for_each(|&(j, c)| coefficients[j as usize] = c);
        let expected = sums(kernel, rows, rows, &terms(rows.len(), 2));
        assert_close(&gram.product(&coefficients), &expected, 1e-13);
        assert_close(&gram.product_at(&[77, 3], &coefficients), &[expected[77], expected[3]], 1e-12);
        let (matrix, factor) = (gram.dense(), gram.factor());
        assert_close(matrix.col_as_slice(149), &sums(kernel, rows, rows, &[(149, 1.0)]), 1e-13);
        assert_close(gram.diagonal(), &(0..rows.len()).map(|i| matrix[(i, i)]).collect::<Vec<_>>(), 1e-13);
        assert!((&factor.l * factor.l.transpose() - &matrix).norm_max() < 1e-11 * matrix.norm_max());
        let v = factor.l.transpose() * faer::ColRef::from_slice(&coefficients);
        assert_close(&gram.product(&factor.expand(&v.iter().copied().collect::<Vec<_>>())), &expected, 1e-7);
    });
}

#[test]
fn the_factor_reveals_the_rank() {
    let gram = Gram::new(Arc::new(dense(&random(2, 300, 5, 1.0, 0.0))), Kernel::Linear).unwrap();
    let factor = gram.factor();
    assert_eq!(factor.l.ncols(), 5);
    assert!((0..5).all(|p| (p + 1..5).all(|k| factor.l[(factor.pivots[p], k)] == 0.0)));
}

fn check_cache<T: Real>(gram: &Gram, rows: &[Vec<f64>], memory: usize, tolerance: f64) {
    let Some(mut cache) = Cache::<T>::new(gram) else { return assert_eq!(size_of::<T>(), 4) };
    assert!(cache.reserve(memory) <= memory);
    let mut current = rows.to_vec();
    for step in [3, 2] {
        let terms = terms(current.len(), step);
        assert_close(&cache.product(&terms), &sums(gram.kernel(), &current, &current, &terms), tolerance);
        let subset: Vec<u32> = (0..current.len() as u32).filter(|i| i % 4 != 1 && (step == 3 || i % 3 == 0)).collect();
        let narrowed: Vec<_> = subset.iter().map(|&i| current[i as usize].clone()).collect();
        let mut block = vec![[[T::of(1.0); PANEL]; 2]; subset.len()];
        cache.block(&subset, &[[T::of(2.0); PANEL]; 2], false, block.iter_mut().map(|column| &mut column[..]));
        for j in [0, 1, 20] {
            let column: Vec<f64> =
                block[j].as_flattened()[..subset.len()].iter().map(|&x| (x.into() - 1.0) / 4.0).collect();
            assert_close(&column, &sums(gram.kernel(), &narrowed, &narrowed, &[(j as u32, 1.0)]), tolerance);
        }
        if cache.push(&subset) {
            current = narrowed;
        }
    }
    (0..2).for_each(|_| cache.pop());
    assert_close(&cache.product(&terms(150, 1)), &sums(gram.kernel(), rows, rows, &terms(150, 1)), tolerance);
}

#[test]
fn caches_agree_whatever_they_store() {
    for_each_case(|kernel, rows, store| {
        let gram = Gram::new(Arc::new(store(rows)), kernel).unwrap();
        for memory in [0, 30_000, 1 << 30] {
            check_cache::<f32>(&gram, rows, memory, 1e-5);
            check_cache::<f64>(&gram, rows, memory, 1e-13);
        }
    });
}

#[test]
fn predictions_meet_their_accuracy_at_any_width() {
    for_each_case(|kernel, rows, store| {
        let outputs = vec![terms(150, 1), Vec::new(), terms(150, 7)];
        let expansion = Expansion::new(Arc::new(store(rows)), kernel, outputs.clone());
        for width in [rows[0].len() - 1, rows[0].len(), rows[0].len() + 2] {
            let resized = |row: &Vec<f64>| (0..width).map(|k| row.get(k).map_or(0.3, |x| x + x.min(0.1))).collect();
            let mut test: Vec<Vec<f64>> = rows[..70].iter().map(resized).collect();
            test[..60]
                .iter_mut()
                .zip(rows)
                .for_each(|(test, row)| *test = row.iter().cycle().take(width).copied().collect());
            for accuracy in [1e-4, 1e-11] {
                let found = expansion.apply(&store(&test), accuracy);
                for (values, terms) in found.iter().zip(&outputs) {
                    assert_close(values, &sums(kernel, &test, rows, terms), accuracy);
                }
                assert_eq!(expansion.apply(&store(&test[69..]), accuracy)[0], [found[0][69]]);
            }
        }
    });
}

#[test]
fn supplied_matrices_are_repaired_or_refused() {
    let gram = |rows: &[Vec<f64>]| Gram::new(Arc::new(dense(rows)), Kernel::Precomputed);
    let repaired = gram(&[vec![1.0, 1.0002], vec![1.0, 1.0]]).unwrap();
    assert_close(&repaired.product(&[1.0, -1.0]), &[0.0, 0.0], 1e-14);
    assert!(gram(&[vec![1.0, 2.0], vec![2.0, 1.0]]).unwrap_err().to_string().contains("not positive semidefinite"));
    assert_eq!(gram(&[vec![1.0, 2.0]]).unwrap_err(), Error::NotSquare { rows: 1, columns: 2 });
    let expansion = Expansion::new(repaired.points().clone(), Kernel::Precomputed, vec![vec![(2, 2.0)]]);
    assert_eq!(expansion.apply(&dense(&[vec![1.0, 2.0, 3.0]]), 0.0), [[6.0]]);
}

#[test]
fn bad_kernels_are_refused() {
    let error = |kernel| Gram::new(Arc::new(dense(&[vec![1e30]])), kernel).unwrap_err();
    assert_eq!(error(Kernel::Poly { gamma: 1.0, degree: 9, coef0: 0.0 }), Error::Overflow);
    assert_eq!(error(Kernel::Poly { gamma: 1.0, degree: 2, coef0: -1.0 }), Error::NegativeConstant(-1.0));
    assert_eq!(error(Kernel::Rbf { gamma: 0.0 }), Error::Gamma(0.0));
}

#[test]
fn the_default_gamma_counts_weights_as_repeats() {
    let (a, b) = (vec![1.0, 0.0], vec![0.0, 5.0]);
    let repeated = scale_gamma(&dense(&[a.clone(), a.clone(), b.clone()]), None);
    assert_close(&[repeated], &[1.0 / (2.0 * (27.0 / 6.0 - 49.0 / 36.0))], 1e-15);
    assert_close(&[scale_gamma(&sparse(&[a, b], 1), Some(&[2.0, 1.0]))], &[repeated], 1e-15);
    assert_eq!(scale_gamma(&dense(&[vec![0.1; 7]]), None), 1.0);
}
