//! `inspect`.

use crate::{Folder, numbers};

#[test]
fn a_linear_model_shows_its_weights_by_name() {
    let folder = Folder::new();
    folder.write("train.csv", "y,height,noise\n0,1,5\n0,0,5\n1,3,5\n1,4,5\n");
    folder.run("solve c_svm train.csv --set x.kernel=linear --set C=10 --tol 1e-9 -o fitted");
    let object = folder.json("inspect fitted");
    assert!((object["vectors"][0]["weights"]["height"].as_f64().unwrap() - 1.0).abs() < 1e-6);
    assert_eq!((&object["settings"]["C"], &object["status"]), (&"10".into(), &"optimal".into()));
    assert!(folder.run("inspect fitted").contains("\nheight   1\n"));
}

#[test]
fn the_rows_of_svm_plus_satisfy_its_constraints_and_match_predict() {
    let folder = Folder::new();
    folder.run("solve svm_plus data/wdbc.train.csv --set nu=0.4 -o fitted");
    let (csv, phi) =
        (folder.run("inspect fitted --rows"), numbers(&folder.run("predict fitted data/wdbc.train.csv --let phi")));
    assert!(csv.starts_with("row,support,alpha,delta,f,phi\n1,"), "{}", &csv[..60]);
    let rows: Vec<_> = csv.lines().skip(1).map(|line| numbers(&line.replace(',', " "))).collect();
    assert!((rows.iter().map(|row| row[2]).sum::<f64>() - 0.4 * 400.0).abs() < 1.0);
    assert!(rows.iter().zip(phi).all(|(row, phi)| (row[1] == 1.0) == (row[2] != 0.0) && (row[5] - phi).abs() < 1e-3));
}

#[test]
fn with_more_classes_each_row_comes_once_for_each_of_its_pairs() {
    let folder = Folder::new();
    folder.table("train.csv", &["=a", "b", "c"], 30, 1);
    folder.run("solve c_svm train.csv -o fitted");
    let csv = folder.run("inspect fitted --rows");
    assert!(csv.starts_with("negative,positive,row,support,") && csv.contains("\n'=a,b,1,"));
    assert_eq!(csv.lines().count(), 1 + 2 * 30);
}
