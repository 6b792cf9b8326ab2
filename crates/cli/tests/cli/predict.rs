//! `predict`, with probabilities and kept columns.

use crate::{Folder, numbers, text};

#[test]
fn probabilities_are_calibrated_and_agree_with_the_labels() {
    for labels in [&["a", "b"][..], &["a", "b", "c", "d"], &["a", "a", "a", "a", "b"]] {
        let folder = Folder::new();
        folder.table("train.csv", labels, 400, 1);
        folder.table("test.csv", labels, 2000, 2);
        folder.run("solve c_svm train.csv --class-weight balanced --probability -o fitted");
        let (csv, plain) =
            (folder.run("predict fitted test.csv --probability --keep y"), folder.run("predict fitted test.csv"));
        assert!(csv.starts_with("y,prediction,p_a,p_b"));
        let (mut expected, mut right) = (0.0, 0.0);
        for (line, label) in csv.lines().skip(1).zip(plain.lines()) {
            let (chances, code) = (numbers(&line[4..].replace(',', " ")), usize::from(label.as_bytes()[0] - b'a'));
            assert!(&line[2..3] == label && (chances.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            assert!(
                chances.iter().enumerate().all(|(class, own)| *own >= 0.0 && (class == code || *own < chances[code]))
            );
            (expected, right) = (expected + chances[code], right + f64::from(line.starts_with(label)));
        }
        assert!((expected - right).abs() < 0.08 * 2000.0, "{labels:?}: {expected} expected, {right} right");
    }
}

#[test]
fn calibrating_changes_no_decision_and_is_needed_for_probabilities() {
    let folder = Folder::new();
    folder.run("solve svm_plus data/wdbc.train.csv -o plain");
    folder.run("solve svm_plus data/wdbc.train.csv -o calibrated --probability --seed 3");
    let decisions = |name: &str| folder.run(&format!("predict {name} data/wdbc.test.csv --decision"));
    assert_eq!(decisions("plain"), decisions("calibrated"));
    folder.fails("predict plain data/wdbc.test.csv --probability", 2, "fit it with `--probability`");
}

#[test]
fn kept_cells_and_labels_are_quoted_and_never_formulas() {
    let folder = Folder::new();
    folder.write("train.csv", "y,x1\n\"no, thanks\",0\n\"no, thanks\",1\n=yes(),3\n=yes(),4\n");
    folder.write("test.csv", "@note,x1\n\"say \"\"hi\"\"\",0\n+1+cmd,4\n-2.5,4\n\"two\nlines\",0\n");
    folder.run("solve c_svm train.csv -o fitted");
    assert_eq!(
        folder.run("predict fitted test.csv --keep 1"),
        "'@note,prediction\n\"say \"\"hi\"\"\",\"no, thanks\"\n'+1+cmd,'=yes()\n-2.5,'=yes()\n\"two\nlines\",\"no, thanks\"\n"
    );
    assert_eq!(folder.run("predict fitted test.csv"), "no, thanks\n=yes()\n=yes()\nno, thanks\n");
    folder.fails("predict fitted test.csv --keep absent", 2, "absent");
}

#[test]
fn a_row_that_is_left_out_keeps_its_line() {
    let folder = Folder::new();
    folder.write("train.csv", "y,x1\na,0\na,1\nb,\nb,3\nb,4\n");
    folder.write("test.csv", "id,x1\nfirst,0\nsecond,\nthird,4\n");
    folder.write("void.csv", "id,x1\nonly,NA\n");
    folder.run("solve c_svm train.csv --missing drop -o fitted");
    let output = folder.ending("predict fitted test.csv --quiet", 0);
    assert_eq!(text(&output.stdout), "a\nNA\nb\n");
    assert!(text(&output.stderr).contains("1 of 3"));
    assert_eq!(folder.run("predict fitted test.csv --keep id"), "id,prediction\nfirst,a\nsecond,NA\nthird,b\n");
    assert_eq!(folder.run("predict fitted test.csv --let f").lines().nth(1), Some("NA"));
    assert_eq!(folder.run("predict fitted void.csv"), "NA\n");
}

#[test]
fn rows_can_come_from_standard_input() {
    let folder = Folder::new();
    folder.run("solve svr data/diabetes.train.csv -o fitted");
    let input = std::fs::File::open(folder.path("data/diabetes.test.csv")).unwrap();
    let output = folder.command("predict fitted -").stdin(input).output().unwrap();
    assert_eq!(numbers(&text(&output.stdout)).len(), 142);
    assert!(text(&output.stderr).starts_with("RMSE"));
}

/// The warnings of `predict` on `test.csv`. `report` must give the same, also on its page.
fn warnings(folder: &Folder, rows: &str) -> String {
    folder.write("test.csv", rows);
    let [predict, report] = ["predict fitted test.csv", "report fitted test.csv -o page"]
        .map(|line| text(&folder.ending(&format!("{line} --quiet"), 0).stderr));
    assert_eq!(predict, report);
    assert!(report.lines().all(|line| folder.read("page").contains(line)));
    predict
}

#[test]
fn unseen_and_missing_targets_are_reported() {
    let folder = Folder::new();
    folder.write("train.csv", "y,x1\nsetosa,0\nsetosa,1\nvirginica,3\nvirginica,4\n");
    folder.run("solve c_svm train.csv -o fitted");
    let warning = |rows: &str| warnings(&folder, &format!("y,x1\n{rows}"));
    assert!(
        warning("setoza,0\nsetoza,1\nvirginica,4\n").contains("never saw count as errors in 2 of 3 rows: `setoza`;")
    );
    assert!(
        warning("setosa,0\n,1\nvirginica,4\n").contains("no scores: the target is missing or unreadable in 1 of 3")
    );
    assert_eq!(warning("Setosa,0\nvirginica,4\n") + &warning(",0\n,4\n"), "");
}

#[test]
fn an_unseen_label_joins_the_merged_class_with_a_warning() {
    let folder = Folder::new();
    folder.write("train.csv", "y,x1\nsetosa,0\nsetosa,1\nversicolor,3\nvirginica,4\n");
    folder.run("solve c_svm train.csv --positive setosa -o fitted");
    assert_eq!(
        warnings(&folder, "y,x1\nsetoza,0\nvirginica,4\n"),
        "labels that training never saw count as `not setosa` in 1 of 2 rows: `setoza`; it saw `setosa`, `versicolor`, `virginica`\n"
    );
    assert_eq!(warnings(&folder, "y,x1\nSetosa,0\nvirginica,4\nnot setosa,3\n"), "");
    assert!(text(&folder.ending("predict fitted test.csv", 0).stderr).starts_with("accuracy 100"));
}

#[test]
fn a_level_in_another_case_is_that_level_and_an_unseen_one_is_reported() {
    let folder = Folder::new();
    folder.write("train.csv", "y,size,colour\n1,0,red\n1,1,red\n-1,0,blue\n-1,1,blue\n");
    folder.run("solve c_svm train.csv --one-hot colour -o fitted");
    assert_eq!(warnings(&folder, "size,colour\n0,red\n0,RED\n0,red.\n"), "");
    let decisions = numbers(&folder.run("predict fitted test.csv --decision"));
    assert!(decisions[0] > 0.1 && decisions == [decisions[0]; 3]);
    assert!(
        warnings(&folder, "size,colour\n0,red\n0,rde\n")
            .contains("`colour` that training never saw are all zeros in 1 of 2")
    );
}

#[test]
fn an_empty_last_column_without_a_header_is_never_guessed() {
    let folder = Folder::new();
    let predict = |rows: &str, options: &str| {
        folder.write("test.csv", rows);
        folder.run(&format!("predict fitted test.csv --decision {options}"))
    };
    folder.write("train.csv", "1,5,0\n1,6,1\n-1,1,3\n-1,0,4\n");
    folder.run("solve c_svm train.csv --bind y=1 --missing mean -o fitted");
    let (complete, filled) = (predict("1,5\n", ""), predict("5,2\n", ""));
    assert_eq!(predict("1,5,\n", "--bind x=1-2"), complete);
    assert_eq!([predict("1,5,\n", "--bind x=2-3"), predict("5,\n", ""), predict("1,5,2,\n", "")], [&*filled; 3]);
    folder.write("test.csv", "1,5,\n");
    folder.fails("predict fitted test.csv", 2, "the rows are empty after column 2");

    // With the target last, both readings give the same features.
    folder.write("train.csv", "5,0,1\n6,1,1\n1,3,-1\n0,4,-1\n");
    folder.run("solve c_svm train.csv --bind y=last -o fitted");
    assert_eq!(predict("1,5,\n", ""), complete);
}

/// The sign of the first of three features is the class, in a LIBSVM file that counts from `first`.
fn counted_from(first: u32) -> String {
    let line = |(y, a, b)| format!("{y} {first}:{a} {}:{b} {}:1\n", first + 1, first + 2);
    [(1, 2, -5), (1, 3, 5), (-1, -2, 5), (-1, -3, -5)].map(line).concat()
}

#[test]
fn a_file_that_fits_only_if_it_counts_differently_is_refused_until_that_is_stated() {
    let folder = Folder::new();
    for (trained, other) in [(0, 1), (1, 0)] {
        folder.write("train", counted_from(trained));
        folder.write("other", counted_from(other));
        folder.run("solve c_svm train -o fitted");
        let (right, cause) = (folder.run("predict fitted train --decision"), "whether it counts from 0 or from 1");
        for line in ["predict fitted other", "predict fitted other --let f", "report fitted other -o page"] {
            folder.fails(line, 2, cause);
        }
        let stated = |first| folder.ending(&format!("predict fitted other --decision -q --first-index {first}"), 0);
        assert_eq!([stated(other).stdout, stated(other).stderr].map(|own| text(&own)), [&*right, ""]);
        assert_ne!(text(&stated(trained).stdout), right);
        folder.run(&format!("report fitted other -o page --first-index {other}"));
        assert_eq!(warnings(&folder, &counted_from(trained)), "");
        // Either count is possible for these, so their indices stand.
        let doubtful = ["1 1:2\n", "1 0:1 1:2 3:1\n"][trained as usize];
        assert!(warnings(&folder, doubtful).contains(&format!("taken to be index {trained}")));
    }
    folder.fails("predict fitted other --first-index 2", 2, "0 or 1");
    folder.write("table", "1,2,3\n");
    folder.fails("predict fitted table --first-index 0", 2, "has no effect");
}

#[test]
fn a_sparse_file_that_would_also_fit_if_shifted_is_read_literally() {
    let folder = Folder::new();
    // The index that training never saw is in half of the rows, or in all of a few.
    for (trained, stray) in [(0, "3:7"), (1, "0:7")] {
        folder.write("train", counted_from(trained));
        folder.run("solve c_svm train --set x.kernel=linear -o fitted");
        for (with, without) in [(4, 4), (3, 0)] {
            let rows = |stray| format!("1 1:2 2:1 {stray}\n").repeat(with) + &"-1 1:-1\n".repeat(without);
            folder.write("known", rows(""));
            assert!(warnings(&folder, &rows(stray)).contains(&format!("taken to be index {trained}")));
            assert_eq!(folder.run("predict fitted test.csv --decision"), folder.run("predict fitted known --decision"));
        }
    }
}

#[test]
fn a_model_of_a_table_takes_a_libsvm_file_that_counts_either_way() {
    let folder = Folder::new();
    folder.write("train", "y,a,b,c\n1,2,-5,1\n1,3,5,1\n-1,-2,5,1\n-1,-3,-5,1\n");
    folder.run("solve c_svm train --set x.kernel=linear -o fitted");
    for first in [0, 1] {
        assert_eq!(warnings(&folder, &counted_from(first)), "");
        assert_eq!(folder.run("predict fitted test.csv --decision"), folder.run("predict fitted train --decision"));
    }
    assert!(warnings(&folder, "1 1:2 2:1\n").contains("taken to be index 1"));
    folder.write("wide", "1 0:1 3:1\n");
    folder.fails("predict fitted wide", 2, "training had 3 columns");
}

#[test]
fn a_column_that_is_absent_or_text_is_named() {
    let folder = Folder::new();
    folder.write("train.csv", "y,t,T\n1,0,5\n1,1,6\n-1,3,1\n-1,4,0\n");
    folder.run("solve c_svm train.csv -o fitted");
    folder.write("test.csv", "y,t\n1,0\n");
    folder.fails("predict fitted test.csv", 2, "no column matches `T`");
    folder.write("test.csv", "t,T\n0,$5\n1,$6\n");
    folder.fails("predict fitted test.csv", 2, "line 2, column `T`: `$5` is not a number\n");
}
