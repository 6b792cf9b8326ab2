//! No failure to write loses a file, or leaves another behind.

use crate::{Folder, text};

const WRITERS: [&str; 4] =
    ["solve c_svm train.csv", "tune c_svm train.csv --grid C=1,2", "report fitted train.csv", "export fitted"];

fn prepared() -> Folder {
    let folder = Folder::new();
    folder.table("train.csv", &["1", "2"], 200, 1);
    folder.run("solve c_svm train.csv -o fitted");
    folder.write("out", "earlier");
    folder
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file_alone() {
    let folder = prepared();
    for line in WRITERS {
        // Past the limit on a file's size a write fails, as on a full disk, or else a signal kills the process.
        let failed = folder.shell(&format!("ulimit -f 1; trap '' XFSZ; svmfp {line} -o out"));
        assert!(failed.status.code() == Some(2) && text(&failed.stderr).contains("out: cannot be written"), "{line}");
        assert!(!folder.shell(&format!("ulimit -f 1; ulimit -c 0; svmfp {line} -o out")).status.success());
        assert_eq!(folder.read("out"), "earlier");
        assert!(!cfg!(target_os = "linux") || folder.0.path().read_dir().unwrap().count() == 4, "{line}");
    }
}

#[test]
fn a_full_disk_is_noticed_before_the_solve() {
    // The solve would end with status 3.
    let output =
        prepared().shell("ulimit -f 0; trap '' XFSZ; svmfp solve hard_margin train.csv --set x.kernel=linear -o out");
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("out: cannot be written"));
}

#[test]
fn an_output_is_never_an_input_under_any_name() {
    let folder = prepared();
    folder.write("own.fp", folder.run("models c_svm"));
    folder.write("weights", "1\n".repeat(200));
    let cases = [
        ("solve own.fp train.csv --weights @weights", &["own.fp", "train.csv", "weights"][..]),
        ("tune own.fp train.csv", &["own.fp", "train.csv"]),
        ("solve c_svm - < train.csv", &["train.csv"]),
        ("solve - train.csv < own.fp", &["own.fp"]),
        ("report fitted train.csv", &["fitted", "train.csv"]),
        ("export fitted", &["fitted"]),
    ];
    for (line, input) in cases.iter().flat_map(|(line, inputs)| inputs.iter().map(move |input| (line, input))) {
        let before = folder.read(input);
        for link in ["ln -f", "ln -sf"] {
            for name in [input, "link"] {
                let output = folder.shell(&format!("rm -f link; {link} {input} link; svmfp {line} -o ./{name}"));
                assert!(text(&output.stderr).contains("this is an input"), "{line} {input}");
                assert_eq!((output.status.code(), folder.read(input)), (Some(2), before.clone()));
            }
        }
    }
}

#[test]
fn a_file_is_replaced_behind_its_link_and_keeps_its_permissions() {
    let folder = prepared();
    let output = folder.shell("chmod 600 out; ln -s out link; svmfp export fitted -o link; test -L link && ls -l out");
    assert!(text(&output.stdout).starts_with("-rw-------") && folder.read("out").starts_with("svm_type"));
    assert!(folder.shell("ln -s new ahead; svmfp export fitted -o ahead && test -L ahead").status.success());
    assert_eq!(folder.read("new"), folder.read("out"));
}

#[test]
fn a_name_that_cannot_be_written_is_noticed_before_the_solve() {
    let folder = prepared();
    folder.shell("ln -s loop loop");
    for name in ["absent/", "loop", "train.csv/fitted", &"a".repeat(255)] {
        folder.fails(&format!("solve c_svm train.csv --time-limit 0 -o {name}"), 2, name);
    }
}
