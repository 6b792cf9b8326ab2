//! `export`, against LIBSVM's own `svm-predict`.

use crate::{Folder, clouds, installed, numbers, text};

fn write_clouds(folder: &Folder, name: &str, labels: &[&str], seed: u64) {
    let line = |(label, u, v): (&str, f64, f64)| format!("{label} 1:{u} 3:{}\n", 3.0 * v + 1.0);
    folder.write(name, clouds(labels, 120, seed).into_iter().map(line).collect::<String>());
}

/// What `svm-predict` writes for the file `test`, from the export of the file `fitted`.
fn theirs(folder: &Folder, flags: &[&str], test: &str) -> Option<String> {
    folder.run("export fitted --format libsvm -o model");
    let mut command = std::process::Command::new(installed(&["svm-predict"])?);
    let output = command.args(flags).args([test, "model", "out"].map(|name| folder.path(name))).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    Some(folder.read("out"))
}

#[test]
fn svm_predict_gives_the_same_predictions() {
    let (two, four) = (&["3", "7"][..], &["5", "-2", "0", "9"][..]);
    for (labels, model) in [
        (two, "c_svm train"),
        (two, "nu_svm train --set x.kernel=poly --set x.coef0=1 --set nu=0.5"),
        (two, "ls_svm train --positive 3"),
        (two, "svm_plus train --bind xs=@teacher --set nu=0.5"),
        (two, "l1_svm train --scale standard"),
        (two, "svr train"),
        (two, "lasso train --scale range"),
        (two, "one_class train"),
        (two, "svdd train"),
        (four, "c_svm train"),
        (four, "ls_svm train"),
        (four, "c_svm train --set x.kernel=linear --scale standard"),
    ] {
        let folder = Folder::new();
        for (name, seed) in [("train", 1), ("test", 2), ("teacher", 3)] {
            write_clouds(&folder, name, labels, seed);
        }
        folder.run(&format!("solve {model} -o fitted"));
        let Some(theirs) = theirs(&folder, &[], "test").as_deref().map(numbers) else { return };
        let (ours, scores) =
            (numbers(&folder.run("predict fitted test")), numbers(&folder.run("predict fitted test --decision")));
        assert_eq!((ours.len(), theirs.len()), (120, 120));
        for (row, scores) in scores.chunks(scores.len() / 120).enumerate() {
            let most = scores.iter().map(|own| own.round()).fold(f64::MIN, f64::max);
            let is_tied = scores.iter().filter(|own| own.round() == most).count() > 1;
            assert!(is_tied || (ours[row] - theirs[row]).abs() < 1e-3, "{model}: row {row}");
        }
    }
}

#[test]
fn a_precomputed_kernel_keeps_its_serial_numbers() {
    let (folder, rows) = (Folder::new(), clouds(&["1", "2", "3"], 30, 1));
    let gram = |lead: &str| -> String {
        let cells = |a: &(&str, f64, f64)| -> String {
            rows.iter().zip(1..).map(|(b, k)| format!(" {k}:{}", (-(a.1 - b.1).hypot(a.2 - b.2)).exp())).collect()
        };
        rows.iter().map(|row| format!("{}{lead}{}\n", row.0, cells(row))).collect()
    };
    folder.write("train", gram(""));
    folder.write("test", gram(" 0:0"));
    folder.run("solve c_svm train --set x.kernel=precomputed -o fitted");
    theirs(&folder, &[], "test").inspect(|theirs| assert_eq!(*theirs, folder.run("predict fitted train")));
}

#[test]
fn a_calibration_is_exported() {
    let folder = Folder::new();
    write_clouds(&folder, "train", &["3", "7"], 1);
    folder.run("solve c_svm train --probability -o fitted");
    let Some(theirs) = theirs(&folder, &["-b", "1"], "train") else { return };
    assert!(theirs.starts_with("labels 7 3"));
    for (ours, theirs) in folder.run("predict fitted train --probability").lines().zip(theirs.lines()).skip(1) {
        let (ours, theirs) = (numbers(&ours.replace(',', " "))[2], numbers(theirs)[1]);
        assert!((ours - theirs).abs() < 0.01 || (ours - 0.5).abs() < 1e-6, "{ours} {theirs}");
    }
}

#[test]
fn text_labels_are_numbered_aloud() {
    let folder = Folder::new();
    folder.run("solve c_svm data/wdbc.train.csv -o fitted");
    let output = folder.ending("export fitted --quiet", 0);
    assert!(
        text(&output.stdout).contains("\nlabel 1 -1\n")
            && text(&output.stderr).contains("-1 is benign, 1 is malignant")
    );
}

#[test]
fn what_the_format_cannot_hold_is_refused() {
    let folder = Folder::new();
    folder.table("whole.csv", &["1", "2"], 40, 1);
    folder.table("parts.csv", &["0.25", "0.75"], 40, 1);
    folder.write("curved.fp", folder.run("models logistic").replace("sign(f[i])", "exp(f[i])"));
    for (model, cause) in [
        ("c_svm whole.csv --set x.kernel=laplacian", "laplacian"),
        ("c_svm whole.csv --scale standard", "--scale"),
        ("c_svm whole.csv --set x.kernel=linear --one-hot x1", "one-hot"),
        ("c_svm parts.csv", "whole numbers"),
        ("svdd whole.csv --set x.kernel=linear", "kernel expansion"),
        ("curved.fp whole.csv", "kernel expansion"),
    ] {
        folder.run(&format!("solve {model} -o fitted"));
        folder.fails("export fitted", 2, cause);
    }
}
