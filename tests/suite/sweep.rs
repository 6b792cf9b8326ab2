//! Extreme parameters and degenerate data. Every case ends certified, or with a status that names the cause.
//!
//! `SVMFP_SEEDS="0..10"` chooses other data.

use crate::support::{Table, is_close, seeds, tight};
use rayon::prelude::*;
use svmfp::{Fitted, Kernel, Model, Settings};

/// A case whose objective, on most data, moves by more than the tolerance with the last bit of one coefficient.
const BEYOND_F64: (&str, &str, &str) = ("zero and huge weights", "c_svm_plus", "x.kernel=linear C=10000000000");

fn tables(seed: u64) -> Vec<(&'static str, Table)> {
    let base = Table::new(seed, 60, 3);
    let changed = |change: &dyn Fn(&mut Table)| {
        let mut table = base.clone();
        change(&mut table);
        table
    };
    let features = |change: &dyn Fn(usize, &mut f64)| {
        changed(&|table| {
            table.x.iter_mut().for_each(|row| row.iter_mut().enumerate().for_each(|(j, value)| change(j, value)))
        })
    };
    vec![
        ("plain", base.clone()),
        (
            "separable",
            changed(&|table| {
                table.x.iter_mut().zip(&table.positive).for_each(|(row, &own)| row[0] += 9.0 * f64::from(own))
            }),
        ),
        ("scaled up", features(&|_, value| *value *= 1e9)),
        ("scaled down", features(&|_, value| *value *= 1e-9)),
        ("one column scaled", features(&|j, value| *value *= if j == 1 { 1e9 } else { 1.0 })),
        ("shifted", features(&|_, value| *value += 1e9)),
        ("constant column", features(&|j, value| *value = if j == 1 { 5.0 } else { *value })),
        ("all rows equal", features(&|_, value| *value = 1.0)),
        ("equal rows", changed(&|table| (0..30).for_each(|row| table.x[row + 30] = table.x[(row + 1) % 30].clone()))),
        ("two rows", base.select(&[0, 2])),
        ("one row in a class", changed(&|table| table.positive = (0..60).map(|row| row == 0).collect())),
        (
            "zero and huge weights",
            changed(&|table| {
                table.weights = Some((0..60).map(|row| [1.0, 0.0, 1e6, 1.0, 1e-6, 1.0, 1.0][row % 7]).collect())
            }),
        ),
        ("huge targets", changed(&|table| table.target.iter_mut().for_each(|own| *own = 1e6 * *own + 1e9))),
    ]
}

fn cases() -> Vec<(&'static str, String)> {
    let mut cases = Vec::new();
    for kernel in ["x.kernel=linear", "x.kernel=rbf"] {
        for name in ["c_svm", "c_svm_plus", "svr", "l2_svm", "logistic", "max_margin", "dwd"] {
            cases.extend([1e-8, 1e-3, 1.0, 1e4, 1e10].map(|c| (name, format!("{kernel} C={c}"))));
        }
        for name in ["c_svm", "nu_svm", "svm_plus", "one_class", "nu_svr"] {
            cases.extend([1e-6, 0.05, 0.6, 0.799999, 0.8, 1.0].map(|nu| (name, format!("{kernel} nu={nu}"))));
        }
        for name in ["a_svm", "svm_plus"] {
            cases.extend([1e-4, 0.2, 1e4].map(|delta| (name, format!("{kernel} Delta={delta}"))));
        }
        cases.push(("hard_margin", kernel.into()));
    }
    for name in ["c_svm", "svm_plus", "svr", "svdd"] {
        cases.extend([1e-8, 1e-3, 1e3, 1e8].map(|gamma| (name, format!("x.gamma={gamma}"))));
    }
    cases.extend(["lasso", "l1_svm"].map(|name| (name, String::new())));
    cases
}

/// The C-SVM's primal and dual objective, from nothing but the saved vectors, multipliers and bias.
fn recomputed(fitted: &Fitted, table: &Table) -> (f64, f64) {
    let fitted = Fitted::from_bytes(&fitted.to_bytes()).unwrap();
    let (machine, space) = (&fitted.machines()[0], &fitted.spaces()["x"]);
    let entries = &machine.vectors["w"].entries;
    let support =
        |row: u32| (0..space.support.width()).map(|j| space.support.row(row as usize).get(j)).collect::<Vec<_>>();
    let product = |point: &[f64]| match space.kernel {
        Kernel::Rbf { gamma } => entries
            .iter()
            .map(|&(row, c)| {
                c * (-gamma * support(row).iter().zip(point).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp()
            })
            .sum(),
        _ => entries.iter().map(|&(j, w)| w * point[j as usize]).sum::<f64>(),
    };
    let squared: f64 =
        entries.iter().map(|&(at, c)| c * if space.kernel == Kernel::Linear { c } else { product(&support(at)) }).sum();
    let hinge = |row: usize| {
        (1.0 - (2.0 * f64::from(table.positive[row]) - 1.0) * (product(&table.x[row]) + machine.numbers["b"])).max(0.0)
    };
    let total: f64 = machine.columns[0].1.iter().sum();
    let primal = squared / 2.0
        + machine.numbers["C"]
            * (0..table.x.len())
                .map(|row| hinge(row) * table.weights.as_ref().map_or(1.0, |own| own[row]))
                .sum::<f64>();
    (primal, total - squared / 2.0)
}

fn names_rounding(error: &svmfp::Error) -> bool {
    error.exit_status() == 4 && error.to_string().contains("rounding in f64")
}

fn fit_case(seed: u64, (kind, name, words): (&str, &str, &str)) -> svmfp::Result<Fitted> {
    let table = tables(seed).into_iter().find(|own| own.0 == kind).unwrap().1;
    table.fit(&Model::load(name).unwrap(), &Settings { tolerance: 1e-3, ..tight(words) })
}

/// The margins are 10⁻¹² of the terms that cancel in them. The optima come from an active-set method in 40 digits.
#[test]
fn a_solution_that_f64_can_hold_is_found_where_f64_sums_hide_it() {
    for (seed, optimum) in [(11, 1_177_375.5), (2, 1_095_580.2), (6, 1_135_324.3)] {
        let fitted = fit_case(seed, ("one column scaled", "max_margin", "x.kernel=rbf C=1e10")).unwrap();
        let report = fitted.report();
        assert!(
            is_close(report.objective, optimum, 1e-3) && report.dual_objective <= optimum * (1.0 + 1e-5),
            "{report:?}"
        );
    }
    for (seed, name) in [(11, "c_svm"), (2, "nu_svm"), (9, "svm_plus")] {
        assert!(fit_case(seed, ("constant column", name, "x.kernel=rbf nu=1e-6")).is_ok(), "{name}");
    }
}

#[test]
fn a_solution_that_f64_cannot_hold_is_refused_with_that_cause() {
    assert!(fit_case(0, BEYOND_F64).is_err_and(|error| names_rounding(&error)));
    let error = fit_case(2, ("constant column", "c_svm", "x.kernel=rbf nu=1e-6")).map(drop).unwrap_err();
    assert!(error.to_string().contains("w = 0 to within rounding"), "{error}");
}

#[test]
fn a_tolerance_out_of_reach_does_not_make_a_solved_case_infeasible() {
    let (model, mut solved) = (Model::load("c_svm").unwrap(), 0);
    for (seed, nu) in (0..12).flat_map(|seed| [0.05, 0.3, 0.5].map(|nu| (seed, nu))) {
        let (table, settings) = (Table::new(seed, 30, 2), tight(&format!("x.gamma=1e-4 nu={nu}")));
        let fit = |tolerance| table.fit(&model, &Settings { tolerance, ..settings.clone() }).map(drop);
        if fit(1e-3).is_ok() {
            solved += 1;
            assert!(fit(1e-9).err().is_none_or(|error| error.exit_status() == 4), "{seed} {nu}: {:?}", fit(1e-9));
        }
    }
    assert!(solved > 0);
}

#[test]
fn no_case_gets_a_wrong_certificate_or_a_wrong_verdict() {
    let failures: Vec<_> = seeds("11").into_iter().flat_map(sweep).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn sweep(seed: u64) -> Vec<String> {
    let (tables, cases) = (tables(seed), cases());
    let all: Vec<_> = tables.iter().flat_map(|table| cases.iter().map(move |case| (table, case))).collect();
    let run = |((kind, table), (name, words)): &(&(&str, Table), &(&str, String))| {
        let result = table.fit(&Model::load(name).unwrap(), &Settings { tolerance: 1e-3, ..tight(words) });
        match result {
            Ok(fitted)
                if *name == "c_svm"
                    && (recomputed(&fitted, table).0 / fitted.report().dual_objective - 1.0).abs() > 1.01e-3 =>
            {
                Err(format!(
                    "{kind}: {name} {words}: the saved model has the objective {}, against {:?}",
                    recomputed(&fitted, table).0,
                    (fitted.report().objective, fitted.report().dual_objective)
                ))
            }
            Ok(_) => Ok(0),
            Err(error) if error.exit_status() == 3 && (words.contains("nu=") || *name == "hard_margin") => Ok(3),
            Err(error) if names_rounding(&error) && (*kind, *name, &**words) == BEYOND_F64 => Ok(4),
            Err(error) => Err(format!("{kind}: {name} {words}: {error}")),
        }
    };
    let results: Vec<_> = all.par_iter().map(run).collect();
    let count = |wanted| results.iter().filter(|result| **result == Ok(wanted)).count();
    println!("seed {seed}: {} optimal, {} without a solution, {} not converged", count(0), count(3), count(4));
    results.into_iter().filter_map(|result| Some(format!("seed {seed}: {}", result.err()?))).collect()
}

#[test]
fn the_certificate_holds_for_the_saved_model_where_kernel_values_are_rounded() {
    let (model, table) = (Model::load("c_svm").unwrap(), Table::new(5, 3000, 8));
    for c in [1.0, 300.0] {
        let fitted = table.fit(&model, &Settings::default().with("C", c)).unwrap();
        let (report, (primal, dual)) = (fitted.report(), recomputed(&fitted, &table));
        assert!((primal - report.objective).abs() <= 1e-4 * primal, "{primal} against {report:?}");
        assert!(primal - dual <= report.gap * primal && report.gap <= 1e-3, "{primal} and {dual} against {report:?}");
    }
}

/// Near the optimum the curve's slope cancels the rest of the gradient in more digits than f32 has.
#[test]
fn a_curved_loss_reaches_a_tight_tolerance_in_few_more_steps() {
    let (model, table) = (Model::load("logistic").unwrap(), Table::new(5, 4000, 8));
    let settings = |tolerance| Settings { tolerance, ..tight("x.kernel=rbf C=100") };
    let steps = |tolerance| table.fit(&model, &settings(tolerance)).unwrap().report().iterations;
    assert!(steps(1e-8) < 5 * steps(1e-3));
}

/// Under the linear kernel, the huge column is as good as free of its penalty, and so at any scale past 1e4. Under RBF
/// it alone decides the distances, which leaves a kernel matrix of low rank.
#[test]
fn one_huge_column_is_no_obstacle_on_too_many_rows_for_clarabel() {
    let scaled = |scale: f64| {
        let mut table = Table::new(3, 20_000, 3);
        table.x.iter_mut().for_each(|row| row[1] *= scale);
        table
    };
    let (huge, large) = (scaled(1e9), scaled(1e4));
    let cases = [("c_svm", ""), ("logistic", ""), ("l2_svm", ""), ("svr", ""), ("c_svm_plus", "xs.gamma=0.01")];
    for (kernel, (name, words)) in ["linear", "rbf"].into_iter().flat_map(|kernel| cases.map(|case| (kernel, case))) {
        let settings = Settings { tolerance: 1e-3, ..tight(words).with("x.kernel", kernel) };
        let [huge, large] = [&huge, &large].map(|table| {
            let fitted = table.fit(&Model::load(name).unwrap(), &settings);
            fitted.unwrap_or_else(|error| panic!("{name} {words} {kernel}: {error}")).report().clone()
        });
        assert_ne!(huge.solver, "clarabel");
        assert!(is_close(huge.objective, large.objective, 2e-3), "{name} {words} {kernel}: {huge:?} and {large:?}");
    }
}

/// Targets and costs far from 1, in a model that goes to Clarabel. With so small a cost, w = 0 and the bias is −k.
#[test]
fn a_model_solved_as_written_is_not_certified_short_of_its_optimum() {
    let source = |more: &str| {
        let head =
            "data x: features\ndata y: labels\nparam C = 1\nparam k = 1\nvar w in space(x), b, xi[i] >= 0, s, t\n";
        let body = "minimize sqnorm(w) / 2 + norm(w) + C * sum(i, xi[i])\ny[i] * (dot(w, x[i]) + b) >= k - xi[i]\n";
        Model::parse("written", &format!("{head}{body}{more}")).unwrap()
    };
    let (table, model) = (Table::new(2, 200, 5), source(""));
    let settings = |k: f64, c: f64| Settings::default().with("k", k).with("C", c);
    for (k, c) in [(100.0, 1e-7), (1e6, 1e-5), (1.0, 1e-12), (1e6, 1e-9)] {
        let objective = table.fit(&model, &settings(k, c)).unwrap().report().objective;
        assert!((objective / (2.0 * 80.0 * k * c) - 1.0).abs() <= 1e-3, "k = {k}, C = {c}: {objective}");
    }
    for (k, limit) in [(1e3, 1e-6), (1e6, 1e-2), (1e9, 1e-2), (1e9, 1e-6)] {
        for (clash, named) in [
            (format!("s >= {limit}\ns <= t\nt <= 0\n"), "`t <= 0`"),
            (format!("norm(w) <= {limit}\nsum(i, dot(w, x[i])) / n >= 9 * {limit}\n"), "`norm(w) <= "),
        ] {
            let error = table.fit(&source(&clash), &settings(k, 1.0)).map(drop).unwrap_err().to_string();
            assert!(error.contains("infeasible") && error.contains(named) && !error.contains("xi"), "{clash}: {error}");
        }
    }
    for far in ["log(s) >= 30\nt >= 0\n", "s >= 1e-7\n1e-20 * t >= 1e-10\n"] {
        let model = source(&format!("{far}norm(w) + abs(s) + abs(t) <= 1e6 * k\n"));
        let result = table.fit(&model, &settings(1e9, 1.0)).map(drop);
        assert!(result.as_ref().err().is_none_or(|error| error.exit_status() == 4), "{far}: {result:?}");
    }
}
