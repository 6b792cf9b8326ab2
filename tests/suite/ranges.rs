//! Parameter maps, ranges, their ends and what lies beyond them, and paths.

use crate::support::{Table, is_close, tight, using};
use svmfp::{Bounds, Form, Model, Report, Settings, Solver};

fn bounds(name: &str, table: &Table, settings: &Settings) -> Bounds {
    let model = Model::load(name).unwrap();
    model.job(settings).unwrap().prepare(table.source(&model)).unwrap().bounds().unwrap()
}

fn solve(name: &str, table: &Table, words: &str) -> svmfp::Result<Report> {
    Ok(table.fit(&Model::load(name).unwrap(), &tight(words))?.report().clone())
}

#[test]
fn the_solution_changes_inside_the_range_of_c_and_not_beyond() {
    for (seed, kernel) in [
        (1, "x.gamma=1"),
        (2, "x.gamma=3"),
        (3, "x.kernel=linear"),
        (4, "x.kernel=linear"),
        (5, "x.kernel=poly x.degree=2 x.coef0=1"),
    ] {
        let table = Table::new(seed, 40, 2);
        let found = bounds("c_svm", &table, &tight(kernel)).parameters;
        let at = |c: f64| {
            table
                .fit(&Model::load("c_svm").unwrap(), &Settings { tolerance: 1e-9, ..tight(&format!("{kernel} C={c}")) })
                .unwrap()
                .report()
                .parameters
                .clone()
        };
        let (low, high) = (found["C"].min.unwrap(), found["C"].max.unwrap());
        assert!(
            is_close(at(high * 1.01)["Delta"], at(high * 50.0)["Delta"], 1e-5)
                && !is_close(at(high * 0.95)["Delta"], at(high)["Delta"], 1e-5),
            "{kernel}: {found:?}"
        );
        assert!(is_close(at(low * 0.99)["nu"], 0.8, 1e-7) && at(low * 1.02)["nu"] < 0.8 - 1e-7, "{kernel}: {found:?}");
        assert!(
            is_close(found["nu"].max.unwrap(), 0.8, 1e-9)
                && is_close(found["nu"].min.unwrap(), at(high)["nu"], 1e-4)
                && is_close(found["Delta"].min.unwrap(), at(high)["Delta"], 1e-4)
        );
        let least_loss = solve("a_svm", &table, &format!("{kernel} Delta=1e-4")).unwrap().objective;
        assert!(
            (found["nu"].zero.unwrap() * 40.0 - least_loss).abs() <= 1e-3,
            "{kernel}: {found:?} and the loss {least_loss}"
        );
    }
}

#[test]
fn svm_plus_has_the_svms_lower_end_for_every_gamma() {
    let table = Table::new(1, 40, 2);
    let plain = bounds("c_svm", &table, &tight("x.gamma=2")).parameters["nu"];
    for gamma in [0.1, 10.0] {
        let plus = bounds("svm_plus", &table, &tight(&format!("x.gamma=2 xs.gamma=2 gamma={gamma}"))).parameters["nu"];
        assert!(
            is_close(plus.min.unwrap(), plain.min.unwrap(), 1e-3) && is_close(plus.max.unwrap(), 1.0, 1e-9),
            "{plus:?} and {plain:?}"
        );
    }
}

/// Repeated rows leave the multipliers open, so that the first solution found need not show the end.
#[test]
fn a_ball_is_the_hard_one_up_to_the_lower_end_of_nu() {
    let plain = Table::new(4, 40, 2);
    let repeated = plain.select(&(0..100).map(|row| row % 40).collect::<Vec<_>>());
    for (table, kernel) in [&plain, &repeated].into_iter().flat_map(|table| [(table, "rbf"), (table, "linear")]) {
        let found = bounds("svdd", table, &tight(&format!("x.kernel={kernel}"))).parameters["nu"];
        let at = |nu: f64| {
            let settings = Settings { tolerance: 1e-10, ..tight(&format!("x.kernel={kernel} nu={nu}")) };
            table.fit(&Model::load("svdd").unwrap(), &settings).unwrap().report().objective
        };
        let (low, hard) = (found.min.unwrap(), at(1e-6));
        assert!(is_close(at(0.999 * low), hard, 1e-8) && at(1.02 * low) < hard * (1.0 - 1e-7), "{kernel}: {found:?}");
        assert_eq!(found.max, Some(1.0));
    }
    assert_eq!(bounds("nu_svr", &plain, &tight("")).parameters["nu"].min, Some(0.0));
}

/// Under RBF the two are one model, and their ends are found in different ways. In a narrow kernel every row is on the ball.
#[test]
fn a_ball_has_the_one_class_svms_lower_end() {
    for seed in 0..12 {
        let mut table = Table::new(seed, 40, 2);
        table.x.iter_mut().flatten().for_each(|own| *own = own.round());
        let [ball, plane] =
            ["svdd", "one_class"].map(|name| bounds(name, &table, &tight("x.gamma=2")).parameters["nu"]);
        assert!(is_close(ball.min.unwrap(), plane.min.unwrap(), 2e-3), "{seed}: {ball:?} and {plane:?}");
    }
}

#[test]
fn the_far_end_is_found_where_repeated_rows_leave_the_multipliers_open() {
    let mut table = Table::new(1, 40, 2).select(&(0..100).map(|row| row % 40).collect::<Vec<_>>());
    [3, 50, 97].into_iter().for_each(|row| table.positive[row] ^= true);
    let high = bounds("c_svm", &table, &tight("x.gamma=3")).parameters["C"].max.unwrap();
    let at = |c: f64| {
        let settings = Settings { tolerance: 1e-9, ..tight(&format!("x.gamma=3 C={c}")) };
        table.fit(&Model::load("c_svm").unwrap(), &settings).unwrap().report().parameters["Delta"]
    };
    assert!(is_close(at(1.001 * high), at(50.0 * high), 1e-5) && !is_close(at(0.97 * high), at(high), 1e-5), "{high}");
}

#[test]
fn the_lassos_largest_useful_lambda_is_the_largest_correlation() {
    let table = Table::new(2, 400, 4);
    let mean = table.target.iter().sum::<f64>() / 400.0;
    let correlation =
        |j: usize| table.x.iter().zip(&table.target).map(|(row, target)| row[j] * (target - mean)).sum::<f64>().abs();
    let found = bounds("lasso", &table, &Settings::default()).parameters["lambda"];
    assert!(
        found.min.is_none() && is_close(found.max.unwrap(), (0..4).map(correlation).fold(0.0, f64::max), 1e-4),
        "{found:?}"
    );
}

#[test]
fn the_widest_useful_tube_holds_every_target() {
    let table = Table::new(2, 30, 2);
    let (low, high) = table.target.iter().fold((f64::MAX, f64::MIN), |(low, high), &own| (low.min(own), high.max(own)));
    let found = bounds("svr", &table, &Settings { over: Some("epsilon".into()), ..tight("") }).parameters;
    assert!(
        is_close(found["epsilon"].max.unwrap(), (high - low) / 2.0, 1e-3) && found["nu"].max.unwrap() <= 1.0 + 1e-6,
        "{found:?}"
    );
}

#[test]
fn a_parameter_outside_its_range_gets_the_range() {
    let table = Table::new(3, 40, 2);
    let zero = bounds("c_svm", &table, &tight("x.kernel=linear")).parameters["nu"].zero.unwrap();
    let range = format!("({}, 0.8]", svmfp::significant(zero, 4));
    for (name, solver) in [
        ("c_svm", Solver::Auto),
        ("c_svm", Solver::Smo),
        ("c_svm", Solver::Clarabel),
        ("a_svm", Solver::Auto),
        ("nu_svm", Solver::Auto),
        ("nu_svm", Solver::Clarabel),
        ("max_margin", Solver::Auto),
    ] {
        for nu in [0.01, zero * 0.98, 0.81] {
            let error = table
                .fit(
                    &Model::load(name).unwrap(),
                    &Settings { solver, ..Settings::default().with("x.kernel", "linear").with("nu", nu) },
                )
                .err();
            assert!(
                error.as_ref().is_some_and(|error| error.exit_status() == 3 && error.to_string().contains(&range)),
                "{name} {solver:?} at {nu}: {error:?}"
            );
        }
        for nu in [zero * 1.01, 0.8] {
            table
                .fit(&Model::load(name).unwrap(), &Settings { solver, ..tight(&format!("x.kernel=linear nu={nu}")) })
                .unwrap_or_else(|error| panic!("{name} {solver:?} at {nu}: {error}"));
        }
    }
    for (words, form) in [
        ("theta=1", Form::Fractional),
        ("theta=33", Form::Fractional),
        ("theta=1", Form::Transformed),
        ("theta=33", Form::Transformed),
        ("mu=0.01", Form::Mu),
        ("mu=5", Form::Mu),
    ] {
        for name in ["c_svm", "a_svm"] {
            let error = table
                .fit(
                    &Model::load(name).unwrap(),
                    &using(&tight(&format!("x.kernel=linear {words}")), form, Solver::Auto),
                )
                .err();
            assert!(
                error
                    .as_ref()
                    .is_some_and(|error| error.exit_status() == 3 && error.to_string().contains("usable range")),
                "{name} {words} {form:?}: {error:?}"
            );
        }
    }
}

#[test]
fn a_ball_that_is_too_large_gives_the_least_loss() {
    let table = Table::new(1, 30, 2);
    for (name, solver) in
        [("a_svm", Solver::Smo), ("a_svm", Solver::Clarabel), ("svm_plus", Solver::Smo), ("svm_plus", Solver::Clarabel)]
    {
        let model = Model::load(name).unwrap();
        let fitted = table
            .fit(&model, &Settings { solver, ..tight("x.gamma=3 Delta=1e-3") })
            .unwrap_or_else(|error| panic!("{name} {solver:?}: {error}"));
        assert!(
            fitted.report().objective.abs() <= 1e-8 && fitted.training_errors() == Some(0),
            "{name} {solver:?}: {:?}",
            fitted.report()
        );
    }
}

#[test]
fn a_small_nu_on_separable_data_is_the_hard_margin() {
    let table = Table::new(4, 50, 2);
    let least = bounds("c_svm", &table, &tight("")).parameters;
    for (name, share) in [("a_svm", 1.0), ("a_svm", 0.1), ("svm_plus", 1.0), ("svm_plus", 0.5)] {
        let settings = Settings {
            solver: Solver::Smo,
            tolerance: 1e-4,
            ..tight(&format!("nu={}", share * least["nu"].min.unwrap()))
        };
        let report = table
            .fit(&Model::load(name).unwrap(), &settings)
            .unwrap_or_else(|error| panic!("{name} {share}: {error}"))
            .report()
            .clone();
        assert!(
            is_close(report.parameters["Delta"], least["Delta"].min.unwrap(), 1e-3) && report.objective <= 1e-3,
            "{name} {share}: {report:?}"
        );
    }
}

#[test]
fn a_hard_margin_is_the_closest_points_of_the_hulls() {
    let mut table = Table::new(1, 5, 2);
    table.x = vec![vec![3.0, 0.0], vec![3.0, 4.0], vec![1.0, 1.0], vec![0.0, 0.0], vec![-1.0, 3.0]];
    let report = solve("hard_margin", &table, "").unwrap();
    let points = report.closest_points.unwrap();
    assert!(
        is_close(points.distance, 2.0, 1e-6)
            && is_close(report.objective, 1.0, 1e-6)
            && points.negative.rows == [(3, 1.0)],
        "{points:?}"
    );
    assert!(
        points.positive.coordinates.unwrap().iter().zip([3.0, 1.0]).all(|(got, wanted)| is_close(*got, wanted, 1e-5))
    );

    let (model, overlapping) = (Model::load("hard_margin").unwrap(), Table::new(1, 40, 2));
    for (form, solver) in [
        (Form::Mu, Solver::Auto),
        (Form::Mu, Solver::Clarabel),
        (Form::Dual, Solver::Smo),
        (Form::Dual, Solver::Clarabel),
        (Form::Primal, Solver::Clarabel),
    ] {
        let error = overlapping.fit(&model, &using(&Settings::default(), form, solver)).err();
        assert!(error.as_ref().is_some_and(|error| error.exit_status() == 3), "{form:?} {solver:?}: {error:?}");
    }
}

#[test]
fn every_point_of_a_path_is_the_solve_at_its_value() {
    let table = Table::new(4, 50, 2);
    for (name, over) in [
        ("svm_plus", None),
        ("c_svm", Some("C")),
        ("a_svm", Some("Delta")),
        ("nu_svm", None),
        ("lasso", Some("lambda")),
        ("logistic", None),
        ("svr", None),
        ("svr", Some("epsilon")),
        ("quantile", Some("tau")),
    ] {
        let model = Model::load(name).unwrap();
        let path = model.job(&tight("")).unwrap().prepare(table.source(&model)).unwrap().path(over, 5).unwrap();
        for point in path.points {
            let alone = solve(name, &table, &format!("{}={}", path.over, point.value))
                .unwrap_or_else(|error| panic!("{name} at {}: {error}", point.value));
            let is_end = path.over == "nu" && point.value >= 0.8 - 1e-9;
            assert!(
                point.report.message.is_none()
                    && (is_end
                        || (point.report.objective - alone.objective).abs() <= 1e-3 * alone.objective.abs() + 1e-4),
                "{name}: {point:?} and {alone:?}"
            );
        }
    }
}

#[test]
fn the_correcting_function_is_available_from_a_fitted_svm_plus() {
    let (model, table) = (Model::load("svm_plus").unwrap(), Table::new(1, 40, 2));
    let fitted = svmfp::Fitted::from_bytes(&table.fit(&model, &tight("")).unwrap().to_bytes()).unwrap();
    let data = fitted.recipe().apply_owned(table.source(&model)).unwrap();
    let loss: f64 = fitted.evaluate(Some("phi"), data).unwrap()[0].iter().map(|phi| phi.max(0.0)).sum();
    assert!(is_close(loss, fitted.report().objective, 1e-6) && fitted.report().variables.contains_key("bs"));
    assert_eq!((fitted.needs(None).unwrap(), fitted.needs(Some("phi")).unwrap()), (vec!["x"], vec!["xs"]));
}

const HEAD: &str = "data x: features\ndata y: labels\nvar w in space(x), b, t\nlet f[i] = dot(w, x[i]) + b\n";

#[test]
fn a_total_with_a_negative_term_has_the_range_that_solves_confirm() {
    let loss =
        "minimize sqnorm(w) / 2 + C * sum(i where y[i] > 0, pos(1 - f[i]))\nsum(i where y[i] < 0, pos(1 + f[i])) <= 8";
    let model = Model::parse("limited", &format!("param C = 1\n{HEAD}{loss}")).unwrap();
    let (table, settings) = (Table::new(3, 50, 3), Settings::default());
    let found = model.job(&settings).unwrap().prepare(table.source(&model)).unwrap().bounds().unwrap().parameters["nu"];
    let at = |c: f64| table.fit(&model, &tight(&format!("C={c}"))).unwrap().report().parameters["nu"];
    assert!(is_close(found.zero.unwrap(), at(1e3), 1e-2) && is_close(found.max.unwrap(), at(1e-4), 1e-2), "{found:?}");
}

#[test]
fn the_lasso_has_its_range_at_any_scale_of_the_targets() {
    for (seed, scale) in [(1, 1.0), (2, 100.0), (3, 1e4), (4, 1e-3)] {
        let mut table = Table::new(seed, 100, 5);
        table.target.iter_mut().for_each(|own| *own *= scale);
        let mean = table.target.iter().sum::<f64>() / 100.0;
        let pull = |j: usize| table.x.iter().zip(&table.target).map(|(row, y)| row[j] * (y - mean)).sum::<f64>().abs();
        let found = bounds("lasso", &table, &Settings::default()).parameters["lambda"].max.unwrap();
        assert!(
            is_close(found, (0..5).map(pull).fold(0.0, f64::max), 1e-4),
            "{scale}: {found}, {:?}",
            (0..5).map(pull).collect::<Vec<_>>()
        );
    }
}

#[test]
fn the_names_of_parameters_do_not_decide_the_nu_form() {
    let trade = |source: &str| Model::parse("renamed", source).unwrap().derive(Form::Nu, None).unwrap().trade;
    assert_eq!(trade(&Model::load("nu_svr").unwrap().source().replace("nu", "k")), None);
    let tail = "minimize sqnorm(w) / 2 + C * (n * t + sum(i, pos(pos(1 - y[i] * f[i]) - t)) / q)";
    for (name, new) in [("q", "nu"), ("nu", "nu_2")] {
        let source = format!("param C = 1\nparam q = 0.5\n{HEAD}{tail}").replace(" q", &format!(" {name}"));
        assert_eq!(trade(&source), Some(("C".into(), new.into())));
        let fitted =
            Table::new(3, 50, 3).fit(&Model::parse("tail", &source).unwrap(), &Settings::default().with(new, 0.45));
        assert_eq!(fitted.unwrap().report().form, "nu");
    }
}
