//! Ratios written by the user, by both methods.

use crate::support::{Table, is_close, tight};
use svmfp::{Method, Model, Settings};

fn solve(body: &str, method: Method) -> svmfp::Result<f64> {
    let model = Model::parse("ratio", &format!("data x: features\nvar a, b\n{}\n", body.replace(" ; ", "\n")))?;
    Ok(Table::new(1, 5, 2).fit(&model, &Settings { method: Some(method), ..tight("") })?.report().objective)
}

#[test]
fn both_methods_reach_the_known_optimum() {
    for (body, optimum) in [
        ("maximize (2 * a + b) / (a + b + 1) ; 0 <= a <= 3 ; 0 <= b <= 2", 1.5),
        ("minimize (a - 4) / (b + 1) + 10 ; 0 <= a <= 3 ; 0 <= b <= 2", 6.0),
        ("minimize (a + 1) / (-b - 1) ; 0 <= a <= 3 ; 1 <= b <= 2", -2.0),
        ("minimize (a + 2) / (a + b) ; a >= 0 ; b >= 0 ; 1 <= a + b <= 4", 0.5),
        ("maximize (a + b) / sqrt(a^2 + b^2 + 2) ; a + b <= 2", 1.0),
        ("minimize -a / (1 + a^2) ; b == 0", -0.5),
        ("maximize log(a) / a ; a >= 1 ; b == 0 ; a <= 10", (-1.0_f64).exp()),
        ("maximize sqrt(a) / (1 + a^2) ; b == 0", 0.75 / 3.0_f64.powf(0.25)),
        ("minimize (a + 1) / sqrt(a) ; b == 0 ; 0.1 <= a <= 9", 2.0),
        ("minimize 1e10 * (1 + abs(a)) / (2e10 + 1e10 * b) ; -1 <= b <= 1", 1.0 / 3.0),
        ("minimize exp(a) / a ; a > 0 ; b == 0", 1.0_f64.exp()),
    ] {
        for method in Method::ALL {
            let found = solve(body, method).unwrap_or_else(|error| panic!("{body} by {method:?}: {error}"));
            assert!(is_close(found, optimum, 1e-5), "{body} by {method:?}: {found}");
        }
    }
}

#[test]
fn both_methods_agree_on_the_sharpe_ratio() {
    let (model, table) = (Model::load("sharpe").unwrap(), Table::new(5, 60, 4));
    let [first, second] = Method::ALL
        .map(|method| table.fit(&model, &Settings { method: Some(method), ..tight("") }).unwrap().report().objective);
    assert!(is_close(first, second, 1e-6) && first > 0.0, "{first} and {second}");
}

#[test]
fn a_failed_assumption_is_named() {
    for (body, status, words) in [
        ("minimize a / b ; -1 <= b <= 1 ; 1 <= a <= 2", 2, "can change sign"),
        ("minimize a / sqrt(b) ; -1 <= a <= 1 ; 1 <= b <= 2", 2, "not negative"),
        ("maximize a / sqrt(a^2 + 1) ; a <= -1 ; b == 0", 3, "no feasible point makes it so"),
        ("maximize a / (b + 1) ; b >= 0 ; a >= 0", 3, "without end"),
        ("maximize a / (a + 1) ; a >= 0 ; b == 0", 3, "approaches 1"),
        ("maximize a / (b + 1) ; b >= 0 ; 2 <= a <= 1", 3, "infeasible"),
    ] {
        let error = solve(body, Method::Transform).unwrap_err();
        assert!(error.exit_status() == status && error.to_string().contains(words), "{body}: {error}");
    }
}
