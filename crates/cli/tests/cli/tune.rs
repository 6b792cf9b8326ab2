//! `tune`.

use crate::{Folder, clouds};
use serde_json::{Value, json};

fn trials(result: &Value) -> &[Value] {
    result["trials"].as_array().unwrap()
}

fn score(trial: &Value) -> f64 {
    trial["score"].as_f64().unwrap()
}

#[test]
fn scores_are_those_of_solving_and_predicting_each_fold_by_hand() {
    let folder = Folder::new();
    let line = |(at, (_, u, v)): (usize, (&str, f64, f64))| {
        format!("{},{},{u},{}\n", at % 2, u * v, v * (1 + 9 * (at % 2)) as f64)
    };
    let lines: Vec<_> = clouds(&["a", "b", "c"], 120, 1).into_iter().enumerate().map(line).collect();
    let write = |name, from, step| {
        folder
            .write(name, lines.iter().skip(from).step_by(step).fold("site,y,x1,x2\n".to_string(), |all, own| all + own))
    };
    write("all.csv", 0, 1);
    write("0.csv", 0, 2);
    write("1.csv", 1, 2);
    let options = "--scale standard --tol 1e-7";
    let result =
        folder.json(&format!("tune svr all.csv --grid C=0.1,1,10 --groups site --folds 2 --metric mae {options}"));
    for trial in trials(&result) {
        let error = |train: usize| {
            folder.run(&format!("solve svr {train}.csv --set C={} {options} -o fitted", trial["parameters"]["C"]));
            let csv = folder.run(&format!("predict fitted {}.csv --keep y", 1 - train));
            let pairs = csv.lines().skip(1).map(|line| crate::numbers(&line.replace(',', " ")));
            pairs.map(|pair| (pair[0] - pair[1]).abs()).sum::<f64>() / 60.0
        };
        assert!((score(trial) - error(0).midpoint(error(1))).abs() < 1e-4, "{trial}");
    }
    assert!(trials(&result).is_sorted_by_key(score));
}

#[test]
fn the_file_is_the_best_setting_fitted_on_all_rows() {
    let folder = Folder::new();
    let result = folder
        .json("tune c_svm data/wdbc.train.csv --grid C=log:0.01..100:5 --grid x.gamma=0.01,0.1 -o tuned --probability");
    let best = &result["best"]["parameters"];
    assert!(
        result["fits"] == 50
            && score(&result["best"]) > 0.93
            && trials(&result).is_sorted_by_key(|own| -score(own) as f32)
    );
    folder.run(&format!(
        "solve c_svm data/wdbc.train.csv --set C={} --set x.gamma={} -o solved --probability",
        best["C"], best["x.gamma"]
    ));
    let predictions = |name: &str| folder.run(&format!("predict {name} data/wdbc.test.csv --decision --probability"));
    assert_eq!(predictions("tuned"), predictions("solved"));
}

#[test]
fn results_follow_the_seed_and_not_the_threads() {
    let folder = Folder::new();
    folder.table("train.csv", &["a", "b", "c"], 600, 1);
    let file = |options: &str| {
        folder.run(&format!("tune c_svm train.csv --metric auc --budget 100 --probability -o fitted {options}"));
        std::fs::read(folder.path("fitted")).unwrap()
    };
    let alone = file("--threads 1");
    assert!(alone == file("--threads 3") && alone != file("--threads 1 --seed 1"));
}

#[test]
fn without_a_grid_it_searches_nu_and_the_rest_within_the_budget() {
    let folder = Folder::new();
    let result = folder.json("tune svm_plus data/wdbc.train.csv --budget 150 --folds 3 --set xs.gamma=0.1");
    let names: Vec<_> = result["best"]["parameters"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["nu", "gamma", "x.gamma"]);
    assert!(result["fits"].as_u64().unwrap() <= 150 && score(&result["best"]) > 0.93);
    assert_eq!(folder.json("tune c_svm data/wdbc.train.csv --budget 5")["fits"], 5);
    let quantile = folder.json("tune quantile data/diabetes.train.csv --budget 30");
    assert_eq!(quantile["refit"]["parameters"]["tau"], 0.5);
}

#[test]
fn the_search_walks_to_a_width_far_from_the_default() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let rows = (0..400).map(|_| 24.0 * random.f64()).map(|x| format!("{},{x}\n", x as u32 % 2));
    folder.write("stripes.csv", "y,x1\n".to_string() + &rows.collect::<String>());
    assert!(score(&folder.json("tune c_svm stripes.csv --grid C=1,100")["best"]) < 0.7);
    assert!(score(&folder.json("tune c_svm stripes.csv")["best"]) > 0.9);
}

#[test]
fn validation_does_not_see_privileged_data() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let rows = (0..200).map(|row| format!("{0},{1},{0}\n", row % 2, random.f64()));
    folder.write("leak.csv", "y,x1,xs1\n".to_string() + &rows.collect::<String>());
    assert!(score(&folder.json("tune c_svm_plus leak.csv --grid C=0.1,1")["best"]) < 0.65);
}

#[test]
fn points_without_a_solution_are_shown_as_such() {
    let folder = Folder::new();
    let result = folder.json("tune c_svm data/wdbc.train.csv --grid nu=0.9,0.3");
    assert_eq!([&trials(&result)[1]["status"], &trials(&result)[1]["score"]], [&json!("infeasible"), &Value::Null]);
    assert!(
        folder.run("tune c_svm data/wdbc.train.csv --grid nu=0.9,0.3").contains("no solution: ν = 0.9 is infeasible")
    );
    folder.fails("tune c_svm data/wdbc.train.csv --grid nu=0.9,1", 3, "none of the settings");
}

#[test]
fn one_grid_compares_kernels() {
    let result = Folder::new()
        .json("tune c_svm data/wdbc.train.csv --grid x.kernel=linear,rbf --grid x.gamma=0.01,0.1 --metric f1");
    assert_eq!(trials(&result).len(), 3);
    assert!(trials(&result).iter().any(|trial| trial["parameters"] == json!({ "x.kernel": "linear" })));
}

#[test]
fn bad_searches_are_refused_before_any_work() {
    let folder = Folder::new();
    for (options, cause) in [
        ("--grid C=log:0..1:3", "no grid"),
        ("--grid C=1,,2", "no grid"),
        ("--grid C=1,-1", "must be in"),
        ("--grid D=1,2", "no parameter `D`"),
        ("--grid C=1,2 --set C=3", "given twice"),
        ("--grid x.kernel=linear --grid x.gamma=1,2", "not used"),
        ("--grid C=log:1..2:1000 --grid x.gamma=log:1..2:1000", "100000"),
        ("--grid C=1,2 --budget 9", "10 fits"),
        ("--set C=1 --set x.gamma=1", "no setting left"),
        ("--folds 1", "from 2"),
        ("--folds 401", "has 400"),
        ("--groups y --folds 2", "two groups"),
        ("--metric rmse", "accuracy"),
    ] {
        folder.fails(&format!("tune c_svm data/wdbc.train.csv {options}"), 2, cause);
    }
    folder.fails("tune one_class data/wdbc.train.csv", 2, "cannot be tuned");
}
