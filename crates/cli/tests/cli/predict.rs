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

#[test]
fn unseen_and_missing_targets_are_reported() {
    let folder = Folder::new();
    folder.write("train.csv", "y,x1\nsetosa,0\nsetosa,1\nvirginica,3\nvirginica,4\n");
    folder.run("solve c_svm train.csv -o fitted");
    let warning = |rows: &str| {
        folder.write("test.csv", format!("y,x1\n{rows}"));
        text(&folder.ending("predict fitted test.csv --quiet", 0).stderr)
    };
    assert!(
        warning("Setosa,0\nSetosa,1\nvirginica,4\n").contains("never saw count as errors in 2 of 3 rows: `Setosa`;")
    );
    assert!(
        warning("setosa,0\n,1\nvirginica,4\n").contains("no scores: the target is missing or unreadable in 1 of 3")
    );
    assert_eq!(warning("setosa,0\nvirginica,4\n") + &warning(",0\n,4\n"), "");
}
