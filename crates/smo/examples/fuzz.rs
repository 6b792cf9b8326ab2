#![allow(warnings)]
#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::Arc;

use fastrand::Rng;
use support::Data;
use svmfp_kernel::{Gram, Kernel, Points};
use svmfp_smo::{Accuracy, BoxProblem, Equality, Options, Solver, Status};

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


fn main() {
    std::panic::set_hook(Box::new(|i| println!("  PANIC {}", i.to_string().replace("\n", " "))));
    let a: Vec<u64> = std::env::args().skip(1).map(|s| s.parse().unwrap()).collect();
    let mut counts = std::collections::BTreeMap::new();
    for seed in a[0]..a[1] {
        let mut rng = Rng::with_seed(seed * 7919);
        let rows = [1, 2, 3, 5, 20, 60, 150, 300, 700, 1500][rng.usize(..10)];
        let gamma = [1e-8, 1e-4, 1e-2, 0.5, 0.5, 20.0, 1e8][rng.usize(..7)];
        let kernel = [Kernel::Rbf { gamma }, Kernel::Rbf { gamma }, Kernel::Laplacian { gamma }, Kernel::Linear, Kernel::Poly { gamma: 0.5, degree: 3, coef0: 1.0 }][rng.usize(..5)];
        let stretch = if matches!(kernel, Kernel::Poly {..}) { [1.0, 10.0][rng.usize(..2)] } else if kernel == Kernel::Linear { [1.0, 1e2, 1e4][rng.usize(..3)] } else { [1.0, 1.0, 1e3, 1e9, 0.0][rng.usize(..5)] };
        let c = [1e-8, 1e-3, 1.0, 1.0, 100.0, 1e4, 1e7, 1e10][rng.usize(..8)];
        let d = data(seed, rows, kernel, stretch);
        let (name, problem) = families(&d, c).swap_remove(rng.usize(..14));
        let tol = [1e-3, 1e-3, 1e-7][rng.usize(..3)];
        let t = std::time::Instant::now();
        let mut s = Solver::new(problem, Options { monitor: Some(Arc::new(move |_| t.elapsed().as_secs_f64() < std::env::var("SECS").map_or(2.0, |s| s.parse().unwrap()))), ..Options::default() }).unwrap();
        let status = s.solve(Accuracy::Absolute(tol), u64::MAX);
        let el = t.elapsed().as_secs_f64();
        let err = s.margin_error();
        let desc = format!("{seed} {name} n={rows} {kernel:?} x{stretch:e} C={c:e} tol={tol:e}: {status:?} {el:.2}s vio {:.1e} err {err:.1e} steps {}", s.violation(), s.steps());
        let excusable = status == Status::Stalled && err > tol / 4.0 && s.violation() < 10.0 * err;
        *counts.entry(format!("{status:?}{}", if excusable { " (floor)" } else { "" })).or_insert(0) += 1;
        if status == Status::Converged && rows <= 700 { std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| assert_optimal(&desc, &mut s, tol))); }
        if el > 0.7 || !(excusable || status == Status::Converged || status == Status::Infeasible && rows < 70 && name.starts_with("nu")) { println!("{desc}"); }
    }
    println!("{counts:?}");
}
