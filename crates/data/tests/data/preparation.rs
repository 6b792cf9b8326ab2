//! Classes, weights, scaling, one-hot columns and missing cells.

use std::collections::BTreeMap;

use svmfp_data::Labels;

use super::*;

fn with(scale: &str, missing: &str) -> Options {
    Options { scale: scale.parse().ok(), missing: missing.parse().ok(), ..Options::default() }
}

#[track_caller]
fn assert_close(found: Vec<Vec<f64>>, expected: &[f64]) {
    let found = found.concat();
    let close = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12);
    assert!(close, "{found:?} is not {expected:?}");
}

#[test]
fn classes_are_sorted_as_numbers_if_all_are() {
    let numbers = Labels::from_text(["10", "+1", "0.25", "1.0", "9", "-0", "0"]);
    assert_eq!((numbers.classes.join(" "), numbers.codes), ("0 0.25 1 9 10".into(), vec![4, 2, 1, 2, 3, 0, 0]));
    assert_eq!(Labels::from_text(["b", "10", "9"]).classes, ["10", "9", "b"]);
    assert_eq!(Labels::from_text(["9007199254740993", "9007199254740992"]).classes.len(), 2);
    let continuous: String = (0..100).map(|row| format!("{row}.5 1:1\n")).collect();
    assert_starts(refusal(continuous, "x y", &Options::default()), "`y` has 100 different labels in 100 rows");
}

#[test]
fn the_positive_class_is_last() {
    let positive = |label: &str| Options { positive: Some(label.into()), ..Options::default() };
    assert_eq!(labels(&train("y,a\n1,1\n2,2\n", "x y", &positive("+1")).1), (vec!["2", "1"], vec![1, 0]));
    let (recipe, dataset) = train("y,a\nu,1\nv,2\nw,3\n", "x y", &positive("v"));
    assert_eq!(labels(&dataset), (vec!["not v", "v"], vec![0, 1, 0]));
    assert_eq!(labels(&predict(&recipe, "y,a\nw,1\nv,1\n", &Options::default()).unwrap()).1, [0, 1]);
    assert_starts(refusal("y,a\n1,1\n", "x y", &positive("3")), "--positive names `3`, but the classes are 1");
}

#[test]
fn weights_multiply_and_zero_deletes() {
    let table = "y,a,w\nu,1,0\nv,2,1\nv,3,2\nw,4,1\n";
    let weighted =
        |rule: &str| Options { weights: Some("w".into()), class_weight: rule.parse().ok(), ..Options::default() };
    let (_, dataset) = train(table, "x y", &weighted("w=5"));
    assert_eq!((labels(&dataset), &dataset.origin[..]), ((vec!["v", "w"], vec![0, 0, 1]), &[1, 2, 3][..]));
    assert_eq!(dataset.weights, Some(vec![1.0, 2.0, 5.0]));
    assert_close(vec![train(table, "x y", &weighted("balanced")).1.weights.unwrap()], &[2.0 / 3.0, 4.0 / 3.0, 2.0]);
    assert_starts(refusal(table, "x y", &weighted("v=0,w=0")), "no rows are left");
    assert_starts(refusal("y,a,w\n1,1,-2\n", "x y", &weighted("")), "row 1: the weight -2 is not");
}

#[test]
fn scaling_is_the_same_for_dense_sparse_weighted_and_huge_data() {
    let (low, high) = (-(0.5f64.sqrt()), 2f64.sqrt());
    let expected = [low, 0.0, low, 0.0, high, 0.0];
    for content in ["y,a,b\n1,0,7\n1,0,7\n0,3,7\n", "1 2:7\n1 2:7\n0 1:3 2:7\n", "y,a,b\n1,0,7\n1,0,7\n0,3e300,7\n"] {
        assert_close(rows(&train(content, "x y", &with("standard", "")).1, "x"), &expected);
        assert_close(rows(&train(content, "x y", &with("range", "")).1, "x"), &[0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    }
    let options = Options { weights: Some("w".into()), ..with("standard", "") };
    let (recipe, dataset) = train("y,a,b,w\n1,0,7,2\n0,3,7,1\n0,99,9,0\n", "x y", &options);
    assert_close(rows(&dataset, "x"), &expected[2..]);
    assert_close(rows(&predict(&recipe, "1 2:8 3:5\n", &Options::default()).unwrap(), "x"), &[low, 1.0, 5.0]);
    assert!(!recipe.is_identity("x"));
}

#[test]
fn a_fold_is_fitted_on_its_own_rows() {
    let options = Options { one_hot: vec!["colour".into()], ..with("range", "mean") };
    let source = source("y,colour,a\n1,red,0\n0,blue,4\n1,red,NA\n2,green,8\n", "x y", &options).unwrap();
    let (recipe, fold) = source.fit(Some(&[0, 1, 2])).unwrap();
    assert_eq!(recipe.feature_names("x").collect::<Vec<_>>(), ["a", "colour=blue", "colour=red"]);
    assert_eq!(rows(&fold, "x"), [[0.0, 0.0, 1.0], [1.0, 1.0, 0.0], [0.5, 0.0, 1.0]]);
    let held_out = recipe.apply(&source, Some(&[3])).unwrap();
    assert_eq!((rows(&held_out, "x"), labels(&held_out)), (vec![vec![2.0, 0.0, 0.0]], (vec!["0", "1", "2"], vec![2])));
    for (test, options) in [("a,colour\n?,blue\n", bind(&[])), ("c,d\nblue,?\nblue,2\n", bind(&[("x", "1-2")]))] {
        assert_eq!(rows(&predict(&recipe, test, &options).unwrap(), "x")[0], [0.5, 1.0, 0.0]);
    }
}

#[test]
fn missing_targets_are_never_filled() {
    let table = "t,a\n1,2\n,4\n3,\n5,6\n";
    assert_eq!(train(table, "x t", &with("", "drop")).1.origin, [0, 3]);
    let (_, dataset) = train(table, "x t", &with("", "mean"));
    assert_eq!((rows(&dataset, "x").concat(), dataset.origin), (vec![2.0, 4.0, 6.0], vec![0, 2, 3]));
}

#[test]
fn the_summary_remarks_on_unequal_scales() {
    let remarks = |table: &str| train(table, "x", &Options::default()).0.describe().join("\n");
    assert!(remarks("pay,share\n31000,0.2\n58000,0.4\n").contains("`pay` and `share` differ in scale by 5 orders"));
    assert!(!remarks("age,share\n31,2\n58,4\n").contains("scale"));
}

#[test]
fn data_in_memory_is_validated() {
    let columns = |values: &[f64], targets: &[f64]| {
        let x = Column::Features(Points::Dense { rows: 2, width: values.len() / 2, values: values.into() });
        BTreeMap::from([("x".to_owned(), x), ("y".to_owned(), Column::Labels(Labels::from_numbers(targets)))])
    };
    let refuse = |columns| Source::from_columns(columns, None, &Options::default()).unwrap_err().to_string();
    assert_starts(
        refuse(columns(&[1.0, f64::INFINITY], &[0.0, 1.0])),
        "row 2, column `x`: `inf` is not a finite number",
    );
    assert_starts(refuse(columns(&[1.0, 2.0], &[f64::NAN, 1.0])), "row 1, column `y`: the value is missing");
    assert_starts(refuse(columns(&[1.0, 2.0, 3.0], &[0.0, 1.0])), "`x` does not have rows × width values");
    assert_starts(refuse(columns(&[1.0, 2.0], &[0.0])), "`y` has 1 row, but `x` has 2");
    let source = Source::from_columns(columns(&[1.0, f64::NAN], &[0.0, 1.0]), None, &with("", "mean")).unwrap();
    let (recipe, dataset) = source.into_fit().unwrap();
    assert_eq!(rows(&dataset, "x"), [[1.0], [1.0]]);
    let wider = recipe.apply_owned(recipe.source(columns(&[0.0; 4], &[0.0, 1.0])).unwrap());
    assert_starts(wider.unwrap_err().to_string(), "`x` takes 1 column, but gets 2");
}
