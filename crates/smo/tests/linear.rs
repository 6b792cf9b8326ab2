//! The linear solver against the optimality conditions, recomputed densely from the samples.

mod support;

use std::sync::Arc;

use fastrand::Rng;
use support::{Data, update};
use svmfp_kernel::{Gram, Kernel, Points, SparseRows};
use svmfp_smo::{Accuracy, BoxProblem, BoxSolver, Equality, LinearSolver, Options, Status};

const STEPS: u64 = 20_000;
const NAMES: &str =
    "c_svm nu_svm svm_plus strict_plus nu_plus one_class svdd svr nu_svr svr_plus l2 ls logistic dwd no_bias";

fn family(name: &str, data: &Data, c: f64) -> BoxProblem {
    match name {
        "c_svm" => data.c_svm(c),
        "nu_svm" => data.nu_form(data.c_svm(c), 0.6),
        "svm_plus" => data.svm_plus(c, 1.0, false),
        "strict_plus" => data.svm_plus(c, 0.01, true),
        "nu_plus" => data.nu_form(data.svm_plus(c, 1.0, false), 0.9),
        "one_class" => BoxProblem { linear: vec![0.0; data.labels.len()], ..data.svdd(0.3) },
        "svdd" => data.svdd(0.2),
        "svr" => data.svr(c, 0.1),
        "nu_svr" => data.nu_svr(c, 0.4),
        "svr_plus" => data.svr_plus(c, 1.0),
        "l2" => data.squared(c, 0.0),
        "ls" => data.squared(c, f64::NEG_INFINITY),
        "logistic" => data.logistic(c),
        "dwd" => data.dwd(c),
        _ => BoxProblem { equalities: Vec::new(), ..data.c_svm(c) },
    }
}

fn gram(points: Points) -> Arc<Gram> {
    Arc::new(Gram::new(Arc::new(points), Kernel::Linear).unwrap())
}

/// Overlapping classes of equal size, in which some rows repeat the one before under the opposite label. Beyond 20
/// features the samples are sparse. `map` changes each value, given its feature.
fn data(seed: u64, rows: usize, width: usize, map: impl Fn(usize, f64) -> f64) -> Data {
    let mut rng = Rng::with_seed(seed);
    let labels: Vec<f64> = (0..rows).map(|i| if i % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    let (mut teacher, mut targets) = (Vec::new(), Vec::new());
    for (i, label) in labels.iter().enumerate() {
        let [signal, noise] = [0.8 * label + 3.0 * rng.f64() - 1.5, rng.f64() - 0.5];
        if i % 23 == 22 {
            indices.extend_from_within(starts[i - 1]..);
            values.extend_from_within(starts[i - 1]..);
        } else {
            let others = (0..width.min(20)).map(|k| if width <= 20 || k < 2 { k } else { rng.usize(2..width) });
            for j in others.collect::<std::collections::BTreeSet<_>>() {
                indices.push(j as u32);
                values.push(map(j, rng.f64() - 0.3 + if j < 2 { signal } else { 0.0 }));
            }
        }
        starts.push(values.len());
        teacher.extend([noise, signal * label]);
        targets.push(signal + noise);
    }
    let x = match width {
        ..=20 => Points::Dense { rows, width, values },
        _ => Points::Sparse(SparseRows::new((rows, width), starts, indices, values)),
    };
    Data { x: gram(x), teacher: gram(Points::Dense { rows, width: 2, values: teacher }), labels, targets }
}

fn plain(seed: u64, rows: usize, width: usize) -> Data {
    data(seed, rows, width, |_, x| x)
}

/// The sum `X' B z` of one term, with the magnitude of each feature's terms.
fn expansion(problem: &BoxProblem, term: usize, z: &[f64]) -> Vec<(f64, f64)> {
    let (points, coefficients) = (problem.terms[term].gram.points(), &problem.terms[term].coefficients);
    let mut sums = vec![(0.0, 0.0); points.width()];
    for (v, &sample) in problem.sample.iter().enumerate() {
        for (j, x) in points.row(sample as usize).entries() {
            let part = coefficients[v] * z[v] * x;
            sums[j] = (sums[j].0 + part, sums[j].1 + part.abs());
        }
    }
    sums
}

/// Asserts that the point is feasible, that each `w` is its sum as far as rounding or the duality gap can tell, and that under these `w` and the
/// solver's multipliers no variable can descend by more than half the tolerance.
#[track_caller]
fn check(name: &str, solver: &LinearSolver, tolerance: f64) {
    let (problem, z) = (solver.problem(), solver.point());
    let mut parts: Vec<Vec<f64>> = (0..z.len()).map(|v| vec![problem.linear[v], problem.quadratic[v] * z[v]]).collect();
    for (t, term) in problem.terms.iter().enumerate() {
        let w = solver.direction(t).unwrap();
        let strays = w.iter().zip(expansion(problem, t, z)).map(|(w, (sum, size))| (w - sum).abs() - 1e-13 * size);
        let gap = term.weight * strays.map(|stray| stray.max(0.0).powi(2)).sum::<f64>();
        assert!(gap <= 1e-4 * tolerance * z.iter().map(|z| z.abs()).sum::<f64>(), "{name}: w strays by {gap}");
        for (v, parts) in parts.iter_mut().enumerate() {
            let (sample, factor) = (problem.sample[v] as usize, term.weight * term.coefficients[v]);
            let products: Vec<f64> = term.gram.points().row(sample).entries().map(|(j, x)| x * w[j]).collect();
            assert!(excess(&[&products[..], &[-solver.margins(t)[sample]]].concat()) == 0.0, "{name}: margin {sample}");
            parts.extend(products.iter().map(|product| factor * product));
        }
    }
    for (row, multiplier) in problem.equalities.iter().zip(solver.multipliers()) {
        let terms: Vec<f64> = row.coefficients.iter().zip(z).map(|(a, z)| a * z).chain([-row.value]).collect();
        let (residual, size): (f64, f64) = (terms.iter().sum(), terms.iter().map(|term| term.abs()).sum());
        assert!(residual.abs() <= 1e-12 * size, "{name}: an equality is off by {residual}");
        parts.iter_mut().zip(&row.coefficients).for_each(|(parts, a)| parts.push(multiplier * a));
    }
    for (v, parts) in parts.iter().enumerate() {
        assert!((problem.lower[v]..=problem.upper[v]).contains(&z[v]), "{name}: variable {v} is out of bounds");
        for (sign, bound) in [(1.0, problem.upper[v]), (-1.0, problem.lower[v])] {
            // A curve's slope counts a little further on, since it may be too steep for `z` to resolve.
            let next = z[v] + if problem.curve.is_some() { sign * (1e-15 * z[v] + 2e-20) } else { 0.0 };
            if sign * (bound - next) > 0.0 {
                let curve = problem.curve.as_ref().map_or(0.0, |curve| curve.at(v, next)[1]);
                let slope = sign * excess(&[&parts[..], &[curve]].concat());
                assert!(slope >= -0.5 * tolerance, "{name}: variable {v} at {} has the slope {slope}", z[v]);
            }
        }
    }
}

/// How far some of the weighted margins are from `K B z`, with `K` taken from the kernel's definition.
fn margin_error(solver: &LinearSolver) -> f64 {
    let problem = solver.problem();
    let errors = problem.terms.iter().enumerate().flat_map(|(t, term)| {
        let (points, c) = (term.gram.points(), problem.expansion(t, solver.point()));
        (0..c.len()).step_by(1 + c.len() / 20).map(move |i| {
            let products = (0..c.len()).map(|j| c[j] * Kernel::Linear.value(points.row(i), points, j));
            term.weight * excess(&products.chain([-solver.margins(t)[i]]).collect::<Vec<_>>()).abs()
        })
    });
    errors.fold(0.0, f64::max)
}

/// A sum, less what rounding may have added.
fn excess(terms: &[f64]) -> f64 {
    let (sum, size): (f64, f64) = (terms.iter().sum(), terms.iter().map(|term| term.abs()).sum());
    (sum.abs() - 1e-14 * size).max(0.0).copysign(sum)
}

fn new(problem: BoxProblem) -> LinearSolver {
    LinearSolver::new(problem, Options::default()).unwrap()
}

#[track_caller]
fn solve(name: &str, solver: &mut LinearSolver, tolerance: f64) {
    let status = solver.solve(Accuracy::Absolute(tolerance), STEPS);
    assert_eq!(status, Status::Converged, "{name}: violation {} after {} steps", solver.violation(), solver.steps());
    check(name, solver, tolerance);
}

/// The objective of a C-SVM as written, with its `w` and bias.
fn primal(data: &Data, c: f64, tolerance: f64) -> (f64, Vec<f64>, f64) {
    let mut solver = new(data.c_svm(c));
    solve("primal", &mut solver, tolerance);
    let (w, bias): (Vec<f64>, f64) =
        (solver.direction(0).unwrap().iter().map(|w| c * w).collect(), solver.multipliers()[0]);
    let loss: f64 = solver.margins(0).iter().zip(&data.labels).map(|(m, y)| (1.0 - y * (c * m + bias)).max(0.0)).sum();
    (w.iter().map(|w| w * w / 2.0).sum::<f64>() + c * loss, w, bias)
}

fn line(values: &[f64], labels: &[f64]) -> Data {
    let x = gram(Points::Dense { rows: labels.len(), width: values.len() / labels.len(), values: values.into() });
    Data { teacher: x.clone(), x, labels: labels.into(), targets: labels.into() }
}

#[test]
fn every_family_converges_on_every_shape_and_resumes_to_a_tight_tolerance() {
    for (rows, width) in [(2, 1), (14, 3), (600, 8), (10, 20), (500, 60), (120, 900), (400, 50_000)] {
        let data = plain(rows as u64, rows, width);
        for name in NAMES.split(' ') {
            let mut solver = new(family(name, &data, 2.0));
            for tolerance in [1e-3, 1e-10] {
                solve(&format!("{name}, {rows} by {width}, to {tolerance}"), &mut solver, tolerance);
                assert!(
                    margin_error(&solver) <= tolerance / 4.0,
                    "{name}, {rows} by {width}: {}",
                    margin_error(&solver)
                );
            }
        }
    }
}

#[test]
fn extreme_weights_and_features_finish() {
    type Map = fn(usize, f64) -> f64;
    let same: Map = |_, x| x;
    let cases: [(&str, f64, Map); 8] = [
        ("tiny C", 1e-8, same),
        ("large C", 1e4, same),
        ("huge C", 1e10, same),
        ("one large feature", 100.0, |j, x| if j == 0 { 1e4 * x } else { x }),
        ("one huge feature", 1.0, |j, x| if j == 0 { 1e9 * x } else { x }),
        ("huge features", 1.0, |_, x| 1e6 * x),
        ("tiny features", 1.0, |_, x| 1e-9 * x),
        ("shifted features", 1.0, |j, x| if j < 2 { 1e9 + x } else { x }),
    ];
    for (case, c, map) in cases {
        for (rows, width) in [(40, 2), (700, 6), (300, 40), (150, 8000)] {
            let data = data(3, rows, width, map);
            // Without a bias to take it up, the features' scale is the gradient's, and no absolute tolerance fits.
            for name in
                NAMES.split(' ').filter(|name| !["one_class", "svdd", "no_bias", "nu_svm", "nu_plus"].contains(name))
            {
                solve(&format!("{name}, {case}, {rows} by {width}"), &mut new(family(name, &data, c)), 1e-3);
            }
        }
    }
}

#[test]
fn known_optima_are_found() {
    let labels = [-1.0, -1.0, -1.0, 1.0, 1.0, 1.0];
    for shift in [0.0, 100.0, 1e5, 1e9] {
        let data = line(&[1.0, 2.0, 3.0, 5.0, 6.0, 7.0].map(|x| x + shift), &labels);
        let (objective, w, bias) = primal(&data, 1.0, 1e-10);
        assert!((objective - 0.5).abs() < 1e-6 && (w[0] - 1.0).abs() < 1e-9, "{objective}, {w:?}");
        assert!((bias / (shift + 4.0) + 1.0).abs() < 1e-9, "{bias}");
        let mut solver = new(data.c_svm(1.0));
        solve("support", &mut solver, 1e-3);
        assert_eq!(solver.point().iter().map(|&z| u8::from(z > 0.0)).collect::<Vec<_>>(), [0, 0, 1, 1, 0, 0]);
    }
    let unscaled = [
        31000.0, 0.2, 42000.0, 0.9, 58000.0, 0.4, 36000.0, 0.3, 47000.0, 0.7, 64000.0, 0.8, 39000.0, 0.1, 52000.0, 0.6,
    ];
    assert!(
        (primal(&line(&unscaled, &[-1.0, 1.0, -1.0, 1.0, -1.0, 1.0, -1.0, 1.0]), 100.0, 1e-10).0 - 457.48698).abs()
            < 1e-5
    );
    let opposed = line(&[1.0, 1.0, 3.0, 3.0, 5.0, -1.0], &[1.0, -1.0, 1.0, -1.0, 1.0, -1.0]);
    assert!((primal(&opposed, 1.0, 1e-10).0 - 4.0555556).abs() < 1e-7);
    let (objective, w, bias) = primal(&line(&[5.0; 4], &[1.0, -1.0, 1.0, -1.0]), 3.0, 1e-10);
    assert_eq!((objective, w, bias), (12.0, vec![0.0], 0.0));
}

#[test]
fn the_nu_form_recovers_c_on_any_scale() {
    for (width, stretch, shift) in [(5, 1.0, 0.0), (5, 1e6, 0.0), (5, 1.0, 1e9), (3000, 1.0, 0.0)] {
        let data = data(4, 400, width, |j, x| if j == 0 { stretch * x + shift } else { x });
        let mut solver = new(data.c_svm(0.01));
        solve("C-form", &mut solver, 1e-9);
        let (nu, w) = (solver.point().iter().sum::<f64>() / 400.0, solver.direction(0).unwrap());
        let mut solver = new(data.nu_form(data.c_svm(1.0), nu));
        assert_eq!(solver.solve(Accuracy::OfMultiplier { row: 1, tolerance: 1e-8 }, STEPS), Status::Converged);
        let multiplier = solver.multipliers()[1];
        assert!((multiplier + 100.0).abs() < 1e-3, "{width}, {stretch}, {shift}: {multiplier}");
        assert!(solver.direction(0).unwrap().iter().zip(w).all(|(a, b)| (a - b).abs() < 1e-4));
    }
}

#[test]
fn a_start_from_a_sample_serves_every_family() {
    let data = plain(11, 13_000, 4);
    NAMES.split(' ').for_each(|name| solve(name, &mut new(family(name, &data, 0.5)), 1e-6));
}

#[test]
fn a_working_set_smaller_than_the_features_does_not_lead_astray() {
    (3..8).for_each(|seed| solve("svr_plus", &mut new(plain(seed, 700, 6).svr_plus(2.0, 1.0)), 1e-10));
}

#[test]
fn the_ends_of_nu_are_told_apart() {
    let data = plain(5, 300, 3);
    let mut solver = new(data.nu_form(data.c_svm(1.0), 1.0));
    solve("at the limit", &mut solver, 1e-9);
    update(&mut solver, |problem| problem.equalities[1].value = 300.001);
    assert_eq!(solver.solve(Accuracy::Absolute(1e-3), STEPS), Status::Infeasible);
    update(&mut solver, |problem| problem.equalities[1].value = 3.0);
    assert_eq!(solver.solve(Accuracy::OfMultiplier { row: 1, tolerance: 1e-3 }, STEPS), Status::Stalled);
    assert!(
        solver.direction(0).unwrap().iter().all(|w| w.abs() < 1e-10) && solver.steps() < 1000,
        "{}",
        solver.steps()
    );
}

#[test]
fn a_hard_margin_is_solved_or_unbounded() {
    let hard = |data: &Data| BoxProblem { upper: vec![f64::INFINITY; data.labels.len()], ..data.c_svm(1.0) };
    for (rows, width) in [(30, 2), (800, 10), (200, 9000)] {
        assert_eq!(new(hard(&plain(6, rows, width))).solve(Accuracy::Absolute(1e-3), STEPS), Status::Unbounded);
    }
    solve("wide", &mut new(hard(&plain(6, 20, 500))), 1e-9);
    let narrow = line(&[-1.0, -1e-6, 1e-6, 2.0], &[-1.0, -1.0, 1.0, 1.0]);
    solve("narrow", &mut new(hard(&narrow)), 1e-6);
}

#[test]
fn weights_dependent_rows_fixed_variables_and_idle_terms_are_handled() {
    for width in [4, 4000] {
        let (data, mut rng) = (plain(7, 200, width), Rng::with_seed(7));
        let mut problem = data.svm_plus(1.0, 1.0, false);
        problem.upper[200..].iter_mut().for_each(|upper| *upper = 1e6_f64.powf(rng.f64() - 0.5));
        (problem.lower[0], problem.upper[0]) = (0.25, 0.25);
        let coefficients = problem.equalities[0].coefficients.iter().map(|a| 3.0 * a).collect();
        problem.equalities.push(Equality { coefficients, value: 0.0 });
        let mut solver = new(problem);
        solve("weighted", &mut solver, 1e-8);
        update(&mut solver, |problem| problem.terms[0].weight = 0.0);
        solve("idle term", &mut solver, 1e-8);
    }
}

#[test]
fn warm_starts_follow_changes_and_save_steps() {
    for width in [10, 5000] {
        let data = plain(8, 1000, width);
        let mut solver = new(data.c_svm(1.0));
        solve("cold", &mut solver, 1e-3);
        let cold = solver.steps();
        update(&mut solver, |_| ());
        solve("unchanged", &mut solver, 1e-3);
        assert_eq!(solver.steps(), cold);
        update(&mut solver, |problem| problem.terms[0].weight = 1.01);
        solve("nudged", &mut solver, 1e-3);
        assert!(solver.steps() < 2 * cold, "{} after {cold}", solver.steps());
        let mut fresh = new(solver.problem().clone());
        fresh.move_to(solver.point());
        solve("moved", &mut fresh, 1e-3);
        assert_eq!(fresh.steps(), 0);
        update(&mut solver, |problem| (problem.terms[0].weight, problem.upper) = (30.0, vec![0.5; 1000]));
        solver.move_to(&[7.0; 1000]);
        solve("infeasible start", &mut solver, 1e-6);
    }
}

#[test]
fn limits_end_a_solve_at_a_feasible_point() {
    for width in [5, 6000] {
        let problem = plain(9, 500, width).c_svm(1.0);
        let mut solver = new(problem.clone());
        assert_eq!((solver.solve(Accuracy::Absolute(1e-3), 2), solver.steps()), (Status::StepLimit, 2));
        check("interrupted", &solver, 1.001 * solver.violation());
        assert_eq!(solver.solve(Accuracy::Absolute(0.0), STEPS), Status::Stalled);
        check("stalled", &solver, 1e-11);
        let options = Options { monitor: Some(Arc::new(|progress| progress.steps < 3)), ..Options::default() };
        assert_eq!(
            LinearSolver::new(problem, options).unwrap().solve(Accuracy::Absolute(1e-3), STEPS),
            Status::Stopped
        );
    }
}

#[test]
fn results_do_not_depend_on_the_threads() {
    for (rows, width, c) in [(30_000, 12, 1.0), (8000, 80, 1.0), (2000, 6000, 5.0)] {
        let problem = plain(10, rows, width).c_svm(c);
        let [one, three] = [1, 3].map(|threads| {
            let mut solver = new(problem.clone());
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| solve("threads", &mut solver, 1e-3));
            (solver.point().to_vec(), solver.direction(0).unwrap())
        });
        assert!(one == three);
    }
}
