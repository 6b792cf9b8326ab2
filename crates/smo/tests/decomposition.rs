//! The decomposition solver against the optimality conditions, recomputed from the kernel's definition.

mod support;

use std::sync::Arc;

use fastrand::Rng;
use support::{Data, update};
use svmfp_kernel::{Gram, Kernel, Points};
use svmfp_smo::{Accuracy, BoxProblem, BoxSolver, Equality, Options, Solver, Status};

const RBF: Kernel = Kernel::Rbf { gamma: 0.5 };
const STEPS: u64 = 20_000_000;

/// Overlapping classes, about a third positive, with some repeated rows. `stretch` multiplies the first feature.
fn data(seed: u64, rows: usize, kernel: Kernel, stretch: f64) -> Data {
    let mut rng = Rng::with_seed(seed);
    let (mut x, mut teacher, mut targets) = (Vec::<f64>::new(), Vec::new(), Vec::new());
    for i in 0..rows {
        let [a, b, c, noise] = [(); 4].map(|()| 4.0 * rng.f64() - 2.0);
        if i % 17 == 16 {
            x.extend_from_within(..3)
        } else {
            x.extend([stretch * a, b, c])
        }
        teacher.extend([noise, a + b]);
        targets.push((a + b).sin() + 0.3 * noise - 0.4);
    }
    let gram =
        |width, values, kernel| Arc::new(Gram::new(Arc::new(Points::Dense { rows, width, values }), kernel).unwrap());
    Data {
        x: gram(3, x, kernel),
        teacher: gram(2, teacher, RBF),
        labels: targets.iter().map(|t| t.signum()).collect(),
        targets,
    }
}

fn families(data: &Data, c: f64) -> Vec<(&'static str, BoxProblem)> {
    vec![
        ("c_svm", data.c_svm(c)),
        ("nu_svm", data.nu_form(data.c_svm(c), 0.45)),
        ("svm_plus", data.svm_plus(c, 1.0, false)),
        ("strict svm_plus", data.svm_plus(c, 0.01, true)),
        ("nu_svm_plus", data.nu_form(data.svm_plus(c, 1.0, false), 0.45)),
        ("nu_svm_plus above the limit of the SVM", data.nu_form(data.svm_plus(c, 1.0, false), 0.95)),
        ("svdd", data.svdd(0.2)),
        ("svr", data.svr(c, 0.1)),
        ("nu_svr", data.nu_svr(c, 0.4)),
        ("svr_plus", data.svr_plus(c, 1.0)),
        ("l2_svm", data.squared(c, 0.0)),
        ("ls_svm", data.squared(c, f64::NEG_INFINITY)),
        ("logistic", data.logistic(c)),
        ("dwd", data.dwd(c)),
    ]
}

/// Asserts feasibility, and optimality within `tolerance` under the solver's multipliers.
#[track_caller]
fn assert_optimal(name: &str, solver: &mut Solver, tolerance: f64) {
    let error = solver.margin_error();
    let (problem, z, multipliers) = (solver.problem(), solver.point(), solver.multipliers());
    let mut gradient: Vec<f64> = (0..z.len()).map(|v| problem.linear[v] + problem.quadratic[v] * z[v]).collect();
    for (t, term) in problem.terms.iter().enumerate() {
        let (points, c) = (term.gram.points(), problem.expansion(t, z));
        let margin = |i| {
            (0..c.len())
                .filter(|&j| c[j] != 0.0)
                .map(|j| c[j] * term.gram.kernel().value(points.row(i), points, j))
                .sum()
        };
        let margins: Vec<f64> = (0..c.len()).map(margin).collect();
        let worst = margins.iter().zip(solver.margins(t)).map(|(a, b)| term.weight * (a - b).abs()).fold(0.0, f64::max);
        assert!(worst <= error.max(3.0 * tolerance), "{name}: margins are off by {worst}, not {error}");
        (0..z.len())
            .for_each(|v| gradient[v] += term.weight * term.coefficients[v] * margins[problem.sample[v] as usize]);
    }
    for (row, multiplier) in problem.equalities.iter().zip(multipliers) {
        let terms = || row.coefficients.iter().zip(z).map(|(e, z)| e * z);
        let residual = terms().sum::<f64>() - row.value;
        assert!(residual.abs() <= 1e-11 * (1.0 + terms().map(f64::abs).sum::<f64>()), "{name}: residual {residual}");
        gradient.iter_mut().zip(&row.coefficients).for_each(|(gradient, e)| *gradient += multiplier * e);
    }
    for v in 0..z.len() {
        assert!(problem.lower[v] <= z[v] && z[v] <= problem.upper[v], "{name}: variable {v} is out of bounds");
        // A curve's slope counts at the neighbouring numbers, where it may be infinite.
        let nudge = if problem.curve.is_some() { 1e-15 * z[v] + 2e-20 } else { 0.0 };
        let slope = |z: f64| gradient[v] + problem.curve.as_ref().map_or(0.0, |curve| curve.at(v, z)[1]);
        let rise = if z[v] + nudge < problem.upper[v] { -slope(z[v] + nudge) } else { 0.0 };
        let fall = if z[v] - nudge > problem.lower[v] { slope(z[v] - nudge) } else { 0.0 };
        assert!(rise.max(fall) <= 0.6 * tolerance, "{name}: variable {v} at {} violates by {}", z[v], rise.max(fall));
    }
}

fn new(problem: BoxProblem) -> Solver {
    Solver::new(problem, Options::default()).unwrap()
}

#[track_caller]
fn solve(name: &str, solver: &mut Solver, tolerance: f64) {
    let status = solver.solve(Accuracy::Absolute(tolerance), STEPS);
    assert_eq!(status, Status::Converged, "{name}: violation {} after {} steps", solver.violation(), solver.steps());
    assert_optimal(name, solver, tolerance);
}

#[test]
fn every_family_converges_and_resumes_to_a_tight_tolerance() {
    for (seed, rows) in [(1, 12), (2, 90), (3, 700)] {
        for (name, problem) in families(&data(seed, rows, RBF, 1.0), 2.0) {
            let mut solver = new(problem);
            for tolerance in [1e-3, 1e-9] {
                solve(&format!("{name} on {rows} rows to {tolerance}"), &mut solver, tolerance);
            }
        }
    }
}

#[test]
fn kernels_of_low_rank_take_few_steps() {
    let (mut data, rows) = (data(5, 2000, Kernel::Rbf { gamma: 1e-3 }, 1.0), 2000);
    data.teacher = Arc::new(Gram::new(data.teacher.points().clone(), Kernel::Rbf { gamma: 1e-2 }).unwrap());
    for (name, problem) in
        [("c_svm", data.c_svm(1e5)), ("l2_svm", data.squared(1e4, 0.0)), ("svm_plus", data.svm_plus(1e3, 1.0, false))]
    {
        let mut solver = new(problem);
        solve(name, &mut solver, 1e-3);
        assert!(solver.steps() < 100 * rows, "{name}: {} steps", solver.steps());
    }
}

#[test]
fn ill_conditioned_problems_finish() {
    let poly = Kernel::Poly { gamma: 0.5, degree: 3, coef0: 1.0 };
    let cases = [
        (RBF, 1.0, 1e6),
        (Kernel::Rbf { gamma: 1e-4 }, 1.0, 1e5),
        (Kernel::Linear, 1e3, 1.0),
        (poly, 10.0, 10.0),
        (RBF, 1e9, 1.0),
    ];
    for (kernel, stretch, c) in cases {
        for rows in [40, 250] {
            for (name, problem) in families(&data(4, rows, kernel, stretch), c) {
                solve(
                    &format!("{name} on {rows} rows, {kernel:?}, stretch {stretch}, C = {c}"),
                    &mut new(problem),
                    1e-3,
                );
            }
        }
    }
}

#[test]
fn rescaled_variables_dependent_rows_and_slacks_are_handled() {
    let data = data(5, 150, RBF, 1.0);
    let (mut problem, mut rng) = (data.nu_form(data.svm_plus(1.0, 1.0, false), 0.5), Rng::with_seed(5));
    for v in 0..problem.len() {
        let scale = 0.1 + 3.0 * rng.f64();
        problem.terms.iter_mut().for_each(|term| term.coefficients[v] *= scale);
        problem.equalities.iter_mut().for_each(|row| row.coefficients[v] *= scale);
        problem.upper[v] /= scale;
    }
    let (first, last) = (&problem.equalities[0], &problem.equalities[2]);
    let coefficients = first.coefficients.iter().zip(&last.coefficients).map(|(a, b)| 4.0 * a + 2.0 * b).collect();
    problem.equalities.push(Equality { coefficients, value: 2.0 * last.value });

    solve("rescaled", &mut new(problem), 1e-8);

    let mut problem = data.nu_form(data.c_svm(1.0), 0.5);
    (problem.terms[0].coefficients[0], problem.upper[0]) = (0.0, f64::INFINITY);
    (problem.equalities[0].coefficients[0], problem.equalities[1].coefficients[0]) = (0.0, -1.0);
    (problem.lower[1], problem.upper[1]) = (0.3, 0.3);
    solve("slack and fixed variable", &mut new(problem), 1e-8);
    solve("no equality", &mut new(BoxProblem { equalities: Vec::new(), ..data.c_svm(3.0) }), 1e-8);
}

#[test]
fn the_range_of_nu_is_exact_and_its_end_is_feasible() {
    let data = data(6, 300, RBF, 1.0);
    let limit = 2.0 * data.labels.iter().filter(|&&y| y > 0.0).count() as f64;
    assert_eq!(data.nu_form(data.c_svm(1.0), 2.0).range(1), Some((0.0, limit)));
    assert_eq!(data.nu_form(data.svm_plus(1.0, 1.0, false), 0.1).range(2), Some((0.0, 300.0)));
    assert_eq!(data.nu_form(data.squared(1.0, 0.0), 0.1).range(1), Some((0.0, f64::INFINITY)));
    assert_eq!(data.nu_form(data.c_svm(1.0), 2.0).range(0), None);
    let mut solver = new(data.nu_form(data.c_svm(1.0), limit / 300.0 * (1.0 + 1e-15)));
    solve("at the limit", &mut solver, 1e-6);
    assert!(solver.multipliers()[1] < 0.0 && solver.multipliers()[1].is_finite());
    update(&mut solver, |problem| problem.equalities[1].value = limit + 1e-6);
    assert_eq!(solver.solve(Accuracy::Absolute(1e-3), STEPS), Status::Infeasible);
}

#[test]
fn the_nu_form_recovers_c() {
    let data = data(7, 900, RBF, 1.0);
    let mut solver = new(data.svm_plus(3.0, 1.0, false));
    solve("C-form", &mut solver, 1e-7);
    let nu = solver.point()[..900].iter().sum::<f64>() / 900.0;
    let mut solver = new(data.nu_form(data.svm_plus(1.0, 1.0, false), nu));
    assert_eq!(solver.solve(Accuracy::OfMultiplier { row: 2, tolerance: 1e-6 }, STEPS), Status::Converged);
    assert!((solver.multipliers()[2] + 1.0 / 3.0).abs() < 1e-5, "{:?}", solver.multipliers());
}

#[test]
fn warm_starts_follow_changes() {
    let data = data(8, 800, RBF, 1.0);
    let mut solver = new(data.nu_form(data.c_svm(1.0), 0.4));
    solve("cold", &mut solver, 1e-3);
    let cold = solver.steps();
    solve("unchanged", &mut solver, 1e-3);
    assert_eq!(solver.steps(), cold);
    let halved: Vec<f64> = solver.point().iter().map(|z| z / 2.0).collect();
    update(&mut solver, |problem| (problem.upper, problem.equalities[1].value) = (vec![0.5; 800], 160.0));
    solver.move_to(&halved);
    solve("rescaled", &mut solver, 1e-3);
    assert_eq!(solver.steps(), cold);
    for (weight, upper, total) in [(2.0, 0.5, 200.0), (1.0, 0.3, 100.0), (0.1, 2.0, 700.0)] {
        update(&mut solver, |problem| {
            (problem.terms[0].weight, problem.upper, problem.equalities[1].value) = (weight, vec![upper; 800], total)
        });
        solve("changed", &mut solver, 1e-3);
    }
}

#[test]
fn a_hard_margin_between_overlapping_classes_is_unbounded() {
    for (rows, kernel) in [(30, Kernel::Linear), (400, Kernel::Linear), (400, RBF)] {
        let data = data(9, rows, kernel, 1.0);
        let mut solver = new(BoxProblem { upper: vec![f64::INFINITY; rows], ..data.c_svm(1.0) });
        assert_eq!(solver.solve(Accuracy::Absolute(1e-3), STEPS), Status::Unbounded, "{rows} rows, {kernel:?}");
    }
}

#[test]
fn limits_end_a_solve() {
    let problem = data(10, 600, RBF, 1.0).c_svm(10.0);
    let mut solver = new(problem.clone());
    assert_eq!((solver.solve(Accuracy::Absolute(1e-3), 7), solver.steps()), (Status::StepLimit, 7));
    assert_eq!(solver.solve(Accuracy::Absolute(0.0), STEPS), Status::Stalled);
    assert_optimal("stalled", &mut solver, 1e-11);
    let options = Options { monitor: Some(Arc::new(|progress| progress.steps == 0)), ..Options::default() };
    assert_eq!(Solver::new(problem, options).unwrap().solve(Accuracy::Absolute(1e-3), STEPS), Status::Stopped);
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let problem = data(11, 1500, RBF, 1.0).svm_plus(1.0, 1.0, false);
    let point = |threads| {
        let mut solver = new(problem.clone());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| solver.solve(Accuracy::Absolute(1e-3), STEPS)), Status::Converged);
        solver.point().to_vec()
    };
    assert_eq!(point(1), point(3));
}

#[test]
fn nested_layers_and_coarse_margins_give_the_same_optimum() {
    // Enough rows for a pilot and layers, and weights on both sides of what `f32` can vouch for.
    let data = data(12, 4500, RBF, 1.0);
    for (c, memory) in [(1.0, 0), (60.0, 1 << 20), (150.0, 1 << 30)] {
        let mut solver = Solver::new(data.c_svm(c), Options { memory, monitor: None }).unwrap();
        solve(&format!("C = {c}"), &mut solver, 1e-3);
        assert!(solver.violation() + 2.0 * solver.margin_error() <= 1e-3);
    }
}

#[test]
fn problems_without_curvature_or_variables_are_solved() {
    let data = data(13, 700, RBF, 1.0);
    solve("no kernel", &mut new(BoxProblem { terms: Vec::new(), ..data.svr(1.0, 0.1) }), 1e-9);
    solve("no weight", &mut new(data.svr(0.0, 0.1)), 1e-9);
    solve("no variable", &mut new(self::data(13, 0, RBF, 1.0).c_svm(1.0)), 1e-9);
    let mut solver = new(BoxProblem { upper: vec![f64::INFINITY; 700], ..data.c_svm(0.0) });
    assert_eq!(solver.solve(Accuracy::Absolute(1e-3), STEPS), Status::Unbounded);
}
