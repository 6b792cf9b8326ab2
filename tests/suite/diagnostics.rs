//! A snapshot of every diagnostic, as the user sees it.

use crate::support::{Table, tight};
use svmfp::{Form, Method, Model, Settings, Solver};

const HEADER: &str = "data x: features\ndata xs: features\ndata y: labels\nparam C = 1\nvar w in space(x), ws in space(xs), b, t, xi[i] >= 0\nlet f[i] = dot(w, x[i]) + b\n";

/// The message for each of some endings of a model, with ` ; ` for a line break.
fn messages(endings: &[&str]) -> String {
    let message = |ending: &&str| match Model::parse("model.fp", &format!("{HEADER}{}\n", ending.replace(" ; ", "\n")))
    {
        Ok(_) => panic!("`{ending}` is accepted"),
        Err(error) => format!("{error}\n\n"),
    };
    endings.iter().map(message).collect()
}

#[test]
fn syntax() {
    insta::assert_snapshot!(messages(&[
        "minimize sqnorm(w",
        "minimize sqnorm(w))",
        "minimize 2 C",
        "minimize b **2",
        "minimze b",
        "minimize b ; b = 1",
        "minimize b ; b",
        "minimize sum(xi[i])",
        "minimize x[i, j]",
        "minimize w[1]",
        "minimize 1e999 * b",
        "data z features",
        "param",
        "var v in x",
        "minimize b $",
        "minimize b ;   * t",
        "minimize b ; b >= y[i] for all i",
        "minimize b ; s.t. b >= 0",
        "minimize ||w||^2",
        "minimize sum(i where y[i] = 1, b)",
        "minimize sum(i where y[i] == 0, b)",
    ]));
}

#[test]
fn declarations() {
    insta::assert_snapshot!(messages(&[
        "",
        "minimize b ; maximize b",
        "var b",
        "var n",
        "data z: feature",
        "kernel y = rbf",
        "kernel x = gaussian",
        "kernel x = rbf(degree = 2)",
        "kernel x = rbf ; kernel x = poly",
        "param D = C",
        "param D = -1",
        "param D in (2, 1)",
        "var v[i] in space(x)",
        "var u >= b",
        "let g = f[i]",
        "minimize b ; predict xi[i]",
        "minimize b ; predict b",
        "minimize b ; predict f[i] ; predict f[i]",
    ]));
}

#[test]
fn names_and_shapes() {
    insta::assert_snapshot!(messages(&[
        "minimize c * b",
        "minimize unheard",
        "minimize sqnrm(w)",
        "minimize hinge(b)",
        "minimize sum(i, sign(f[i]))",
        "minimize pos(b, t)",
        "minimize max(b)",
        "minimize xi",
        "minimize xi[i]",
        "minimize b[i]",
        "minimize sum(b, xi[b])",
        "minimize w",
        "minimize norm(b)",
        "minimize sqnorm(w + b)",
        "minimize dot(w, ws)",
        "minimize w * w",
        "minimize b / 0",
        "minimize (-1)^0.5 * b",
        "minimize sum(i, sum(k, y[i] * xi[k]))",
        "minimize sum(k, xi[i])",
        "minimize sum(i, x[i][i])",
        "minimize sum(j, w[j] + ws[j])",
        "minimize sum(i where f[i] > 0, xi[i])",
        "minimize huber(b, t)",
        "minimize t^C",
        "param p in (1, 3) ; minimize t^p",
        "minimize b ; dot(w, sum(i, x[i][j] * x[i])) <= 1",
        "minimize dim(w)",
        "minimize sum(i, pos(f[i]) as a[k])",
        "minimize b ; a: b >= 0 ; a >= 1",
        "minimize b ; a[i]: b >= 0",
        "minimize b ; x[i][j] <= w[j]",
        "minimize b ; w >= 0",
        "minimize b ; b != 0",
    ]));
}

#[test]
fn convexity() {
    insta::assert_snapshot!(messages(&[
        "maximize sqnorm(w)",
        "minimize sqnorm(w) - C * sum(i, pos(f[i]))",
        "minimize sqnorm(w) + b * t",
        "minimize sum(i, log(1 + exp(-y[i] * f[i])))",
        "minimize t * log(t)",
        "maximize 1 / norm(w)",
        "minimize sum(i, min(1, pos(1 - f[i])))",
        "minimize sum(i, y[i] * pos(f[i]))",
        "minimize (norm(w) - 1)^2",
        "minimize sqrt(norm(w))",
        "let loss[i] = f[i] * xi[i] ; minimize sum(i, loss[i])",
        "minimize b ; norm(w) == 1",
        "minimize b ; norm(w) >= 1",
        "minimize b ; sqnorm(x[i] - w) <= t^2",
        "minimize b ; b / t <= 1",
        "maximize sqnorm(w) / norm1(w)",
    ]));
}

#[test]
fn limits_are_refused_at_once() {
    let doubling: String = (1..60).map(|k| format!("let e{k} = pos(e{0}) + abs(e{0} - 1)\n", k - 1)).collect();
    let powers: String = (1..60).map(|k| format!("let e{k} = e{}^64\n", k - 1)).collect();
    for (ending, words) in [
        (format!("minimize {}b{}", "(".repeat(70), ")".repeat(70)), "nest 64 deep"),
        (format!("minimize b{}", "^2".repeat(50_000)), "nest 64 deep"),
        (format!("let e0 = b\n{doubling}"), "more than 10000 symbols"),
        (format!("let e0 = 3\n{powers}"), "not a finite"),
        (format!("minimize b{}", " * (b + t + C + 1)".repeat(200)), "more than 10000 symbols"),
        ("#".repeat(300_000), "256 KiB"),
    ] {
        let message = Model::parse("model.fp", &format!("{HEADER}{ending}\n")).err().unwrap().to_string();
        assert!(message.contains(words), "{words}: {}", &message[..message.len().min(300)]);
    }
}

#[test]
fn a_model_saved_on_windows_with_greek_names_is_the_same_model() {
    let model = Model::load("svm_plus").unwrap();
    let other = Model::parse(
        "windows",
        &format!("\u{feff}{}", model.source().replace('\n', "\r\n").replace("Delta", "Δ").replace(">=", "≥")),
    )
    .unwrap();
    let table = Table::new(1, 30, 2);
    let [first, second] =
        [model, other].map(|model| table.fit(&model, &tight("Delta=0.3")).unwrap().report().objective);
    assert!((first - second).abs() <= 1e-9 * first);
}

#[test]
fn settings() {
    let with = |change: fn(&mut Settings)| {
        let mut settings = Settings::default();
        change(&mut settings);
        settings
    };
    let cases = [
        ("c_svm", tight("c=1")),
        ("c_svm", tight("gamma=1")),
        ("c_svm", tight("C=-1")),
        ("c_svm", tight("C=nan")),
        ("c_svm", tight("C=1 nu=0.5")),
        ("c_svm", tight("mu=1 nu=0.5")),
        ("c_svm", tight("z.gamma=1")),
        ("c_svm", tight("x.kernel=sigmoid")),
        ("c_svm", tight("x.degree=2")),
        ("c_svm", tight("x.kernel=linear x.gamma=2")),
        ("c_svm", tight("x.kernel=poly x.degree=1.5")),
        ("c_svm", tight("x.gamma=-1")),
        ("lasso", tight("x.kernel=rbf")),
        ("logistic", tight("nu=0.5")),
        ("c_svm", with(|own| own.form = Some(Form::Mu))),
        ("c_svm", with(|own| own.over = Some("D".into()))),
        ("c_svm", with(|own| own.tolerance = 0.0)),
        ("c_svm", with(|own| own.solver = Solver::Linear)),
        ("l1_svm", with(|own| own.solver = Solver::Smo)),
        ("c_svm", with(|own| own.method = Some(Method::Parametric))),
        ("c_svm", with(|own| (own.solver, own.memory) = (Solver::Clarabel, Some(1000)))),
    ];
    let table = Table::new(1, 20, 2);
    let message = |(name, settings): &(&str, Settings)| {
        let error = table.fit(&Model::load(name).unwrap(), settings).err().unwrap();
        assert_eq!(error.exit_status(), 2, "{error}");
        format!("{error}\n")
    };
    insta::assert_snapshot!(cases.iter().map(message).collect::<String>());
}

#[test]
fn models_without_a_solution() {
    let endings = [
        "minimize sqnorm(w) ; margin[i]: y[i] * f[i] >= 1",
        "minimize sqnorm(w) + b ; b <= t",
        "minimize sqnorm(w) + sum(i, xi[i]) ; y[i] * f[i] >= 1 - xi[i] ; b >= 2 ; cap: b <= 1",
        "minimize sum(i, xi[i]) - t ; y[i] * f[i] >= t - xi[i] ; b + dot(w, sum(i, y[i] * x[i])) <= 0 ; t <= b",
        "data z: values ; minimize sum(i, z[i] * pos(f[i]))",
        "data z: values ; minimize sum(i, (f[i] - log(z[i]))^2)",
    ];
    let table = Table::new(1, 40, 2);
    let message = |ending: &str| {
        let model = Model::parse("model.fp", &format!("{HEADER}{}\n", ending.replace(" ; ", "\n"))).unwrap();
        table
            .fit(&model, &Settings::default())
            .map(|fitted| format!("optimal {:.3}\n", fitted.report().objective))
            .unwrap_or_else(|error| format!("{}: {error}\n", error.exit_status()))
    };
    insta::assert_snapshot!(endings.map(message).concat());
}

#[test]
fn a_dual_without_unknowns_is_no_form() {
    let model = Model::parse("model.fp", "data x: features\nvar w in space(x), b\nmaximize b\n").unwrap();
    assert!(model.derive(Form::Dual, None).err().unwrap().to_string().contains("its dual has no unknowns"));
    assert_eq!(Table::new(1, 10, 2).fit(&model, &Settings::default()).err().unwrap().exit_status(), 3);
}

#[test]
fn extreme_constants_print_as_a_model_that_reads_back() {
    for ending in [
        "minimize sqnorm(1e200 * w) + C * sum(i, pos(1 - y[i] * f[i]))",
        "minimize sqnorm(w) / 2^64 / 2^64 / 2^64 / 2^64 / 2^64 / 2^64 + C * sum(i, pos(1 - y[i] * f[i]))",
        "param q = 1/3 in (-1e300 * 10, 1e300 * 1e300 + 1)\nminimize sqnorm(w) + sum(i, pos(q - y[i] * f[i]))",
        "minimize sqnorm(w) + sum(i, pos(1 - y[i] * f[i])) + t^2 - geomean(t, b, 0) - geomean(t, b, 1)",
    ] {
        let model = Model::parse("model.fp", &format!("{HEADER}{ending}\n")).unwrap();
        for form in [Form::Primal, Form::Dual] {
            let read = crate::support::reprinted(&model, form, None).unwrap();
            assert_eq!(read.problem().parameters, model.problem().parameters);
        }
    }
    let error = Model::parse("model.fp", &format!("{HEADER}minimize b^2 + sqrt(-C) * b\n")).err().unwrap();
    assert!(error.to_string().contains("not a finite real number"));
}

#[test]
fn a_form_that_would_be_infinite_or_not_convex_is_refused() {
    for (ending, form, reason) in [
        ("minimize -sqrt(t)\nf[i] >= 1", Form::Dual, "infinite everywhere"),
        ("minimize -sqrt(t)\nt == dot(w, sum(k, x[k]))\ny[i] * f[i] >= -1", Form::Mu, "not be convex"),
        ("param q = 0 in (-inf, inf)\nminimize -sqrt(b) - entropy(b + q)", Form::Normalized, "not be convex"),
    ] {
        let model = Model::parse("model.fp", &format!("{HEADER}{ending}\n")).unwrap();
        let refusal = model.derive(form, None).err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|own| own.contains(reason)), "{ending}: {refusal:?}");
    }
}
