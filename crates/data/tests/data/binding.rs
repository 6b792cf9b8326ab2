//! Which columns each input takes, in training and at prediction.

use super::*;

const TABLE: &str = "mean_a,mean_b,worst-a,worst-b,class\n1,2,3,4,no\n5,6,7,8,yes\n";

fn names(recipe: &Recipe, input: &str) -> Vec<String> {
    recipe.feature_names(input).collect()
}

#[test]
fn inputs_take_their_numbered_columns() {
    let (recipe, _) = train("x10,xs1,y,x2,xs_b,other\n1,2,3,4,5,text\n", "x xs y", &Options::default());
    assert_eq!((names(&recipe, "x"), names(&recipe, "xs").len()), (vec!["x2".to_owned(), "x10".to_owned()], 2));
    assert!(recipe.describe().contains(&"ignored: column other".to_owned()));
}

#[test]
fn columns_are_selected_by_name_glob_range_or_position() {
    for selection in ["worst-a,worst-b", "worst*", "WORST-?", "3-4", "3,4", "worst-a..worst-b", "worst-a:4"] {
        let (_, dataset) = train(TABLE, "x xs y", &bind(&[("y", "last"), ("xs", selection)]));
        assert_eq!((&rows(&dataset, "x")[0][..], &rows(&dataset, "xs")[0][..]), (&[1.0, 2.0][..], &[3.0, 4.0][..]));
    }
    let options = Options { drop: vec!["mean_b,3".into()], ..bind(&[("y", "class"), ("xs", "..4")]) };
    assert_starts(refusal(TABLE, "x xs y", &options), "`x` has no column");
    assert_eq!(names(&train(TABLE, "xs y", &options).0, "xs"), ["mean_a", "worst-b"]);
}

#[test]
fn what_is_ambiguous_or_unused_is_refused() {
    let class = || bind(&[("y", "class")]);
    let cases = [
        ("x y", Options::default(), "`y` has no column: choose with --bind y=COLUMNS among mean_a, mean_b, worst-a"),
        ("x xs y", class(), "`x` has no column"),
        ("x y", bind(&[("y", "clas")]), "no column matches `clas` (did you mean `class`?)"),
        ("x y", bind(&[("y", "mean*")]), "`y` takes 1 column, but gets 2"),
        ("x y", bind(&[("z", "1")]), "--bind names `z`, but the inputs to bind are x, y"),
        ("x y", bind(&[("y", "1"), ("y", "2")]), "`y` is bound twice"),
        ("x y", Options { drop: vec!["9".into()], ..class() }, "no column matches `9`"),
        ("x y", Options { one_hot: vec!["class".into()], ..class() }, "--one-hot class has no effect"),
        ("x", Options { positive: Some("yes".into()), ..bind(&[("x", "1")]) }, "--positive has no effect"),
    ];
    for (inputs, options, start) in cases {
        assert_starts(refusal(TABLE, inputs, &options), start);
    }
    assert_starts(refusal("y,a,a\n1,2,3\n", "x y", &Options::default()), "more than one column is named `a`");
    assert_starts(refusal("1 1:2\n", "x xs y", &Options::default()), "a LIBSVM file gives one features input");
}

#[test]
fn a_leftover_identifier_is_refused() {
    let counted: String = (1..=20).map(|row| format!("{row},0.5,1\n")).collect();
    for table in ["Patient ID,a,y\n8423,1,1\n8425,1,0\n", ",a,y\n0,1,1\n1,1,0\n", &format!("case,a,y\n{counted}")] {
        assert!(refusal(table, "x y", &Options::default()).contains("looks like a row identifier"));
        assert_eq!(train(table, "x y", &bind(&[("x", "1-2")])).0.width("x"), Some(2));
    }
}

#[test]
fn an_input_takes_a_whole_file() {
    let files = Files::new();
    for teacher in ["y,a,b\n1,7,0\n-1,0,8\n", "7 0\n0 8\n", "1 1:7\n-1 2:8\n"] {
        let options = Options { weights: Some(files.at("w", "2\n3\n")), ..bind(&[("xs", &files.at("xs", teacher))]) };
        let source = source("1 1:1\n-1 1:2\n", "x xs y", &options).unwrap();
        assert_eq!(source.files().len(), 3);
        let (_, dataset) = source.into_fit().unwrap();
        assert_eq!(rows(&dataset, "xs"), [[7.0, 0.0], [0.0, 8.0]]);
        assert_eq!(dataset.weights, Some(vec![2.0, 3.0]));
    }
    let short = source("1 1:1\n-1 1:2\n", "x xs y", &bind(&[("xs", &files.at("xs", "1\n"))]));
    assert!(short.unwrap_err().to_string().contains("xs has 1 row, but"));
}

#[test]
fn prediction_finds_columns_by_name_and_targets_if_they_are_there() {
    let (recipe, _) = train(TABLE, "x xs y", &bind(&[("y", "class"), ("xs", "worst*")]));
    let none = Options::default();
    let scored = predict(&recipe, "class,mean_b,note,mean_a\nyes,2,a,1\nmaybe,4,b,3\n", &none).unwrap();
    assert_eq!(rows(&scored, "x"), [[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(labels(&scored), (vec!["no", "yes", "maybe"], vec![1, 2]));
    for unscored in ["mean_b,mean_a\n2,1\n", "mean_b,mean_a,class\n2,1,\n", "1,2\n", "1,2,3,4\n"] {
        let dataset = predict(&recipe, unscored, &none).unwrap();
        assert_eq!((rows(&dataset, "x"), dataset.columns.len()), (vec![vec![1.0, 2.0]], 1));
    }
    assert_eq!(labels(&predict(&recipe, "1,2,3,4,no\n", &none).unwrap()).1, [0]);
    assert_eq!(rows(&predict(&recipe, "b,a\n2,1\n", &bind(&[("x", "a,b")])).unwrap(), "x"), [[1.0, 2.0]]);
    assert!(predict(&recipe, "mean_a,b\n1,2\n", &none).unwrap_err().to_string().contains("no column matches `mean_b`"));
    assert!(predict(&recipe, "1,2,3\n", &none).unwrap_err().to_string().contains("this has 3 columns and that had"));
}

#[test]
fn groups_and_kept_columns_are_not_features() {
    let options = Options { groups: Some("site".into()), keep: vec!["name".into()], ..Options::default() };
    let source = source("name,site,a,y\n007,b,1,1\n\"Lee, A\",a,2,0\nc,b,3,1\n", "x y", &options).unwrap();
    assert_eq!(source.groups(), Some(&[1, 0, 1][..]));
    assert_eq!((source.kept()[0].cell(0), source.kept()[0].cell(1)), ("007", "Lee, A"));
    assert_eq!(names(&source.into_fit().unwrap().0, "x"), ["a"]);
}

#[test]
fn a_glob_or_range_leaves_out_targets_weights_and_groups() {
    let table = "a,t,w,g,b\n1,2,3,4,5\n6,7,8,9,0\n";
    let options = |x| Options { weights: Some("w".into()), groups: Some("g".into()), ..bind(&[("x", x)]) };
    for selection in ["*", "1-5", "a..b"] {
        assert_eq!(names(&train(table, "x t", &options(selection)).0, "x"), ["a", "b"]);
    }
    assert_starts(refusal(table, "x t", &options("t*")), "`x` has no column");
    let (recipe, _) = train(table, "x t", &options("*,t,3"));
    assert_eq!(names(&recipe, "x"), ["a", "t", "w", "b"]);
    for note in ["x: column t is the target too", "x: column w is bound to --weights too"] {
        assert!(recipe.describe().contains(&note.to_owned()), "{note}");
    }
    let (recipe, _) = train(table, "x t", &options("*"));
    for (test, selection) in [("c,t,d\n1,2,3\n", "*"), ("1,3,0,0,0\n", "1-2")] {
        assert_eq!(rows(&predict(&recipe, test, &bind(&[("x", selection)])).unwrap(), "x"), [[1.0, 3.0]]);
    }
}

#[test]
fn a_text_identifier_is_told_from_categories_and_slips() {
    let column = |cell: fn(usize) -> String| (0..30).map(|row| format!("1,0.5,{}\n", cell(row))).collect::<String>();
    for (table, is_identifier) in [
        ("Customer ID,a,y\nC-1,1,1\nC-2,2,0\n".to_owned(), true),
        ("Shop ID,a,y\nS-1,1,1\nS-1,2,0\n".to_owned(), false),
        (format!("y,a,who\n{}", column(|row| format!("p{row}"))), true),
        (format!("y,a,b\n{}", column(|row| if row == 3 { "3x".into() } else { row.to_string() })), false),
    ] {
        let message = refusal(table, "x y", &Options::default());
        assert_eq!(message.find("--drop").unwrap() < message.find("--one-hot").unwrap(), is_identifier, "{message}");
    }
}
