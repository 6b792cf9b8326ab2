//! Legal models that take an unusual way through the compiler.

use crate::support::{Table, is_close, tight, using};
use svmfp::{Form, Format, Model, Solver};

fn model(targets: &str, body: &str) -> Model {
    let header = format!(
        "data x: features\ndata y: {targets}\ndata g: values\nparam C = 1\nvar w in space(x), b\nlet f[i] = dot(w, x[i]) + b\n"
    );
    Model::parse("corner", &format!("{header}{}\n", body.replace(" ; ", "\n")))
        .unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn each_pair_of_spellings_has_one_optimum_on_every_route() {
    let table = Table::new(2, 24, 2);
    for (targets, odd, plain) in [
        ("values", "sum(i, (1 - g[i]) * abs(y[i] - f[i]))", "sum(i where g[i] == 0, abs(y[i] - f[i]))"),
        ("values", "sum(i, (1 - g[i]) * (y[i] - f[i])^2)", "sum(i where g[i] == 0, (y[i] - f[i])^2)"),
        ("values", "sum(i, g[i] * huber(y[i] - f[i], 1))", "sum(i where g[i] == 1, huber(y[i] - f[i], 1))"),
        (
            "values",
            "sqrt(sum(i, (2 - g[i]) * (y[i] - f[i])^2))",
            "sqrt(sum(i, (y[i] - f[i])^2) + sum(i where g[i] == 0, (y[i] - f[i])^2))",
        ),
        (
            "labels",
            "sum(i, (3 - y[i]) / 2 * pos(1 - y[i] * f[i]))",
            "sum(i where y[i] > 0, pos(1 - f[i])) + 2 * sum(i where y[i] < 0, pos(1 + f[i]))",
        ),
        (
            "values",
            "sum(i, (y[i] - f[i])^2) ; log(f[i]) >= 0 where g[i] == 1",
            "sum(i, (y[i] - f[i])^2) ; f[i] >= 1 where g[i] == 1",
        ),
    ] {
        let [odd, plain] = [odd, plain].map(|loss| model(targets, &format!("minimize sqnorm(w) / 2 + {loss}")));
        let dual = Model::parse("dual", &odd.compile(Form::Dual, None, Format::Fp, false).unwrap()).unwrap();
        let (settings, wanted) =
            (tight("x.kernel=rbf"), table.fit(&plain, &tight("x.kernel=rbf")).unwrap().report().objective);
        for (model, settings) in [
            (&odd, settings.clone()),
            (&odd, using(&settings, Form::Dual, Solver::Clarabel)),
            (&dual, settings.clone()),
            (&dual, using(&settings, Form::Primal, Solver::Clarabel)),
        ] {
            let found = table
                .fit(model, &settings)
                .unwrap_or_else(|error| panic!("{}: {error}", model.source()))
                .report()
                .objective;
            assert!(is_close(found, wanted, 1e-5), "{}: {found} and {wanted}", model.source());
        }
    }
}

#[test]
fn a_power_of_the_absolute_error_has_a_box_dual() {
    let (table, settings) = (Table::new(2, 40, 2), tight("x.kernel=rbf"));
    for loss in ["abs(y[i] - f[i])^1.5", "(y[i] - f[i])^4", "pos(abs(y[i] - f[i]) - 0.1)^p"] {
        let model = model("values", &format!("param p = 3 in (1, inf) ; minimize sqnorm(w) / 2 + C * sum(i, {loss})"));
        let fit = |form, solver| table.fit(&model, &using(&settings, form, solver)).unwrap().report().objective;
        assert!(is_close(fit(Form::Dual, Solver::Smo), fit(Form::Primal, Solver::Clarabel), 1e-5), "{loss}");
    }
}

#[test]
fn tables_that_clarabel_factorises_in_blocks_keep_their_optimum() {
    let model = Model::load("c_svm").unwrap();
    for (table, kernel) in [(Table::new(3, 150, 90), "x.kernel=linear"), (Table::new(3, 200, 4), "x.kernel=rbf")] {
        let fit = |form, solver| table.fit(&model, &using(&tight(kernel), form, solver)).unwrap().report().objective;
        let wanted = fit(Form::Dual, Solver::Smo);
        for form in [Form::Primal, Form::Dual] {
            assert!(is_close(fit(form, Solver::Clarabel), wanted, 1e-5), "{kernel}");
        }
    }
}

#[test]
fn a_wide_table_is_found_infeasible_where_the_first_solve_gets_stuck() {
    let model = model("labels", "minimize C * norm1(w) ; subject to ; y[i] * f[i] >= 1 ; norm(w) <= 0.00001");
    let settings = using(&tight("C=1"), Form::Primal, Solver::Clarabel);
    for seed in 0..8 {
        let error = Table::new(seed, 100, 200).fit(&model, &settings).err().unwrap().to_string();
        assert!(error.contains("cannot hold together"), "{seed}: {error}");
    }
}

#[test]
fn a_penalty_without_weight_is_solved_in_the_dual_or_refused_with_the_reason() {
    let body = "param lambda = 0 in [0, inf) ; minimize lambda * sqnorm(w) + sum(i, pos(1 - y[i] * f[i]))";
    let (model, table) = (model("labels", body), Table::new(2, 60, 2));
    for settings in ["x.kernel=linear", "x.kernel=poly x.degree=2"].map(tight) {
        let fit = |form, solver| table.fit(&model, &using(&settings, form, solver)).map(|own| own.report().objective);
        let wanted = fit(Form::Primal, Solver::Clarabel).unwrap();
        for solver in [Solver::Auto, Solver::Clarabel] {
            assert!(wanted > 1.0 && is_close(fit(Form::Dual, solver).unwrap(), wanted, 1e-5));
        }
        let error = fit(Form::Dual, Solver::Smo).unwrap_err();
        assert!(error.exit_status() == 2 && error.to_string().contains("has no weight"), "{error}");
    }
}

#[test]
fn a_prediction_is_plain_arithmetic() {
    let table = Table::new(2, 24, 2);
    let decisions = |prediction: &str| {
        let model = model("values", &format!("minimize sqnorm(w) + sum(i, (y[i] - f[i])^2) ; predict {prediction}"));
        let fitted = table.fit(&model, &tight("")).unwrap();
        (
            table.decisions(&model, &fitted),
            fitted.report().variables["b"],
            fitted.machines()[0].vectors["w"].entries.clone(),
        )
    };
    let (plain, b, w) = decisions("f[i]");
    let distance = |row: usize| w.iter().map(|&(j, w)| (table.x[row][j as usize] - w).abs()).fold(0.0, f64::max);
    let cases: [(&str, &dyn Fn(usize) -> f64); 5] = [
        ("(f[i] - 9)^3", &|row| (plain[row] - 9.0).powi(3)),
        ("1 / (f[i] - 9)", &|row| 1.0 / (plain[row] - 9.0)),
        ("f[i]^2 / (b - 9)", &|row| plain[row].powi(2) / (b - 9.0)),
        ("norminf(x[i] - w)", &distance),
        ("sum(j, abs(w[j] - 9 * g[i]))", &|row| {
            w.iter().map(|own| (own.1 - 9.0 * f64::from(table.xs[row][1] > 0.3)).abs()).sum()
        }),
    ];
    for (prediction, wanted) in cases {
        assert!(
            decisions(prediction).0.iter().enumerate().all(|(row, found)| is_close(*found, wanted(row), 1e-4)),
            "{prediction}"
        );
    }
}

#[test]
fn ranges_do_not_depend_on_the_sign_of_a_residual() {
    let table = Table::new(2, 24, 2);
    let [first, second] = ["y[i] - f[i]", "f[i] - y[i]"].map(|residual| {
        let model = model("values", &format!("minimize sqnorm(w) / 2 + C * sum(i, abs({residual}))"));
        model.job(&tight("")).unwrap().prepare(table.source(&model)).unwrap().bounds().unwrap().parameters["C"]
    });
    assert!(
        is_close(first.min.unwrap(), second.min.unwrap(), 1e-3)
            && is_close(first.max.unwrap(), second.max.unwrap(), 1e-3),
        "{first:?} {second:?}"
    );
}

#[test]
fn a_total_that_is_no_share_of_the_rows_has_no_range() {
    for body in [
        "var z[i] >= 1 ; minimize sqnorm(w) / 2 + C * sum(i, z[i] - y[i] * f[i]) ; z[i] >= y[i] * f[i]",
        "minimize sqnorm(w) ; sum(i, pos(1 - y[i] * f[i])) <= 20 * C",
    ] {
        let (model, table) = (model("labels", body), Table::new(2, 24, 2));
        assert!(!table.fit(&model, &tight("")).unwrap().report().parameters.get("nu").is_some_and(|nu| *nu < 0.0));
        assert_eq!(
            model.job(&tight("")).unwrap().prepare(table.source(&model)).unwrap().bounds().unwrap_err().exit_status(),
            2
        );
    }
}

#[test]
fn a_model_without_a_dual_is_solved_as_written() {
    let (model, table) = (model("values", "minimize sum(i, norm(x[i] - w))"), Table::new(2, 5, 1));
    let mut line: Vec<_> = table.x.iter().map(|row| row[0]).collect();
    line.sort_by(f64::total_cmp);
    assert!(model.derive(Form::Dual, None).unwrap_err().to_string().contains("a vector for each sample"));
    assert!(is_close(
        table.fit(&model, &tight("")).unwrap().report().objective,
        line[4] + line[3] - line[1] - line[0],
        1e-5
    ));
}
