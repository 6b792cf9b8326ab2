//! `models`, `check`, `compile`, `solve`, `bounds` and `path`.

use crate::{Folder, text};

#[test]
fn a_catalogue_model_can_be_copied_checked_and_compiled() {
    let folder = Folder::new();
    assert!(folder.run("models").lines().any(|line| line.starts_with("svm_plus ")));
    folder.write("mine.fp", folder.run("models svm_plus"));
    assert!(folder.run("check mine.fp").starts_with("mine is well formed"));
    assert!(folder.run("compile mine.fp --form nu").contains("eᵀα = νn"));
    assert!(folder.run("compile mine.fp --format latex").contains("\\begin{aligned}"));
    assert!(folder.run("compile l1_svm data/wdbc.train.csv --form conic --format cbf").contains("OBJSENSE"));
}

#[test]
fn the_ends_of_a_path_are_the_bounds() {
    let folder = Folder::new();
    let (bounds, path) =
        (folder.json("bounds c_svm data/wdbc.train.csv"), folder.json("path c_svm data/wdbc.train.csv --steps 3"));
    assert_eq!(bounds["nu"]["max"], path["points"][2]["value"]);
    let csv = folder.run("path c_svm data/wdbc.train.csv --steps 3 --format csv");
    assert!(csv.starts_with("nu,C,") && csv.lines().skip(1).filter(|line| line.ends_with(",optimal")).count() == 3);
}

#[test]
fn bad_usage_ends_with_status_2_and_names_the_cause() {
    let folder = Folder::new();
    folder.write("broken.fp", "data x: features\nminimize sqnorm(w)\n");
    for (line, cause) in [
        ("", "Usage"),
        ("slove c_svm", "solve"),
        ("models c_svn", "`c_svm`"),
        ("check broken.fp", "broken.fp:2"),
        ("compile l1_svm --format cbf", "needs the data"),
        ("solve c_svm absent.csv", "absent.csv"),
        ("solve c_svm data/wdbc.train.csv --set gamma=1", "`x.gamma`"),
        ("solve c_svm data/wdbc.train.csv --set C", "NAME=VALUE"),
        ("solve c_svm data/wdbc.train.csv --seed 1", "--probability"),
        ("solve c_svm data/wdbc.train.csv -o absent/fitted", "the folder `absent` does not exist"),
        ("solve data/wdbc.train.csv", "The model comes first, then the data"),
        ("solve data/wdbc.train.csv c_svm", "The model comes first, then the data"),
        ("solve svm data/wdbc.train.csv", "the catalogue has `c_svm`"),
        ("solve c_svm data/wdbc.train.csv --C 10", "use '--set C=10'"),
        ("solve c_svm data/wdbc.train.csv --scal range", "'--scale'"),
        ("predict fitted data/wdbc.test.csv -o p.csv", "save it with '> p.csv'"),
        ("solve svr data/diabetes.train.csv --probability", "need a classifier"),
        ("path c_svm data/wdbc.train.csv --steps 1", "from 2"),
        ("predict broken.fp data/wdbc.test.csv", "not a fitted file"),
        ("inspect absent", "there is no such file"),
        ("report absent", "--output"),
        ("export absent --format onnx", "libsvm"),
        ("completions csh", "bash"),
    ] {
        folder.fails(line, 2, cause);
    }
}

#[test]
fn a_run_that_fails_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.write("fitted", "earlier");
    folder.fails("solve c_svm data/wdbc.train.csv --set nu=0.9 -o fitted", 3, "0.775");
    folder.fails("tune c_svm data/wdbc.train.csv --time-limit 0 -o fitted", 4, "stopped");
    assert_eq!(folder.read("fitted"), "earlier");
    let report = folder.ending("solve c_svm data/wdbc.train.csv --set nu=0.9 --json", 3).stdout;
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&report).unwrap()["status"], "infeasible");
}

#[test]
fn a_damaged_or_newer_fitted_file_is_refused() {
    let folder = Folder::new();
    folder.run("solve c_svm data/wdbc.train.csv -o fitted");
    let mut bytes = std::fs::read(folder.path("fitted")).unwrap();
    folder.write("short", &bytes[..bytes.len() - 1]);
    folder.fails("inspect short", 2, "damaged");
    folder.write("as-text", [&bytes[..6], &bytes[7..]].concat());
    folder.fails("inspect as-text", 2, "damaged");
    bytes[8] += 1;
    folder.write("newer", &bytes);
    folder.fails("inspect newer", 2, "newer release");
}

#[test]
fn bounds_say_what_they_are() {
    let folder = Folder::new();
    folder.table("three.csv", &["a", "b", "c"], 30, 1);
    assert!(text(&folder.ending("bounds c_svm three.csv", 0).stderr).contains("shared by all pairs"));
    let complete = folder.ending("bounds c_svm data/wdbc.train.csv --set x.kernel=linear", 0);
    assert!(text(&complete.stdout).contains("w = 0 up to") && complete.stderr.is_empty());
    let partial = folder.ending("bounds svm_plus data/wdbc.train.csv --set x.gamma=1e-5", 0);
    assert!(text(&partial.stderr).contains("still changes") && !text(&partial.stdout).contains("w = 0"));
}

#[test]
fn only_a_model_with_a_vector_has_support_vectors() {
    let folder = Folder::new();
    folder.write("dual.fp", folder.run("compile c_svm --format fp"));
    assert!(!folder.run("solve dual.fp data/wdbc.train.csv").contains("\nsupport"));
    for model in ["c_svm", "l1_svm", "svdd"] {
        assert!(folder.run(&format!("solve {model} data/wdbc.train.csv")).contains("\nsupport"), "{model}");
    }
}

#[test]
fn trading_epsilon_is_nu_svr() {
    let folder = Folder::new();
    let solve = |model: &str| folder.json(&format!("solve {model} data/diabetes.train.csv --set nu=0.3"));
    let (traded, own) = (solve("svr --over epsilon"), solve("nu_svr"));
    let widths = [&traded["parameters"], &own["variables"]].map(|values| values["epsilon"].as_f64().unwrap());
    assert!((widths[0] - widths[1]).abs() < 0.01, "{widths:?}");
}
