//! Small inputs on which other SVM tools go wrong, with the right values, at default settings.

use crate::support::{is_close, path, tight};
use svmfp::data::Options;
use svmfp::{Fitted, Model, Settings, Solver};

fn fit(name: &str, file: &str, words: &str, solver: Solver) -> svmfp::Result<Fitted> {
    let options = Options { weights: file.contains("weight").then(|| "weight".into()), ..Options::default() };
    let job = Model::load(name)?.job(&Settings { tolerance: 1e-3, solver, ..tight(words) })?;
    job.fit(job.read(Some(&path("tests/inputs").join(file)), &options)?)
}

fn predict(fitted: &Fitted, file: &str) -> svmfp::Predictions {
    let source = fitted.read(Some(&path("tests/inputs").join(file)), &Options::default()).unwrap();
    fitted.predict(fitted.recipe().apply_owned(source).unwrap()).unwrap()
}

const LINEAR: &str = "x.kernel=linear";

#[test]
fn optima() {
    for (name, file, words, optimum) in [
        ("c_svm", "poly_unscaled.csv", "x.kernel=poly x.degree=2 x.gamma=1", 4.3166006),
        ("c_svm", "linear_unscaled.csv", "x.kernel=linear C=100", 457.48698),
        ("c_svm", "duplicates.csv", LINEAR, 4.0555556),
        ("c_svm", "offset.csv", LINEAR, 0.5),
        ("c_svm", "qid.svm", LINEAR, 0.125),
        ("c_svm", "comment_colon.svm", LINEAR, 0.125),
        ("c_svm", "bom.svm", LINEAR, 0.125),
        ("c_svm", "fractional_labels.svm", LINEAR, 0.125),
        ("c_svm", "gram_rounded.csv", "x.kernel=precomputed C=10", 39.917),
        ("nu_svr", "svr.csv", "x.kernel=linear C=2 nu=0.5", 2.65031),
    ] {
        for solver in [Solver::Auto, Solver::Smo, Solver::Clarabel] {
            let found = fit(name, file, words, solver)
                .unwrap_or_else(|error| panic!("{file} {solver:?}: {error}"))
                .report()
                .objective;
            assert!(is_close(found, optimum, 2e-3), "{file} {solver:?}: {found}");
        }
    }
}

#[test]
fn decisions() {
    for (train, test, words, wanted) in [
        ("offset.csv", "offset.csv", LINEAR, &[-3.0, -2.0, -1.0, 1.0, 2.0, 3.0][..]),
        ("shifted.csv", "shifted.csv", LINEAR, &[-3.0, -2.0, -1.0, 1.0, 2.0, 3.0]),
        ("zero_weight_rows.csv", "zero_weight_rows.csv", LINEAR, &[-11.0, 7.0, -2.0, -1.0, 1.0, 2.0]),
        ("order_b.svm", "order_b.svm", LINEAR, &[1.0, 2.0, -2.0, -1.0]),
        ("width_train.svm", "width_fewer.svm", "x.gamma=0.5", &[1.0]),
        ("base0_train.svm", "base0_test.svm", LINEAR, &[-1.0, -1.5]),
    ] {
        let got = predict(&fit("c_svm", train, words, Solver::Auto).unwrap(), test).decisions.remove(0);
        assert!(
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(got, wanted)| is_close(*got, *wanted, 5e-3)),
            "{train}: {got:?}"
        );
    }
}

#[test]
fn refusals() {
    for (file, words, status, says) in [
        ("imbalanced.csv", "x.kernel=linear nu=0.5", 3, "0.4]"),
        ("overlap.csv", "x.kernel=linear nu=0.1", 3, "(0.4167, 1]"),
        ("nan.svm", LINEAR, 2, "nan"),
        ("no_colon.svm", LINEAR, 2, "no_colon.svm"),
        ("gram_indefinite.csv", "x.kernel=precomputed", 2, "semidefinite"),
    ] {
        let error = fit("c_svm", file, words, Solver::Auto).err().unwrap();
        assert!(error.exit_status() == status && error.to_string().contains(says), "{file}: {error}");
    }
    fit("c_svm", "imbalanced.csv", "x.kernel=linear nu=0.4", Solver::Auto).unwrap();
}

#[test]
fn clarabel_leaves_no_fuzz_and_the_same_bias() {
    for form in [None, Some(svmfp::Form::Primal), Some(svmfp::Form::Dual)] {
        let job =
            Model::load("c_svm").unwrap().job(&Settings { form, solver: Solver::Clarabel, ..tight(LINEAR) }).unwrap();
        let report = job
            .fit(job.read(Some(&path("tests/inputs/shifted.csv")), &Options::default()).unwrap())
            .unwrap()
            .report()
            .clone();
        assert!(report.support_vectors == 2 && is_close(report.variables["b"], -104.0, 1e-5), "{report:?}");
    }
}

#[test]
fn tied_votes_go_to_the_more_confident_class() {
    let fitted = fit("c_svm", "tie.csv", "x.kernel=linear C=100", Solver::Auto).unwrap();
    let point = svmfp::data::Column::Features(svmfp::data::Matrix::Dense { rows: 1, width: 2, values: vec![3.9, 2.0] });
    let data = fitted.recipe().apply_owned(fitted.recipe().source([("x".into(), point)].into()).unwrap()).unwrap();
    let predictions = fitted.predict(data).unwrap();
    assert_eq!(predictions.classes[predictions.codes.unwrap()[0] as usize], "2");
    assert!(
        predictions.decisions.iter().all(|scores| scores[0].round() == 1.0 && scores[0] <= predictions.decisions[1][0])
    );
}
