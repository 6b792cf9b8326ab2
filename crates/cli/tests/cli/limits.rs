//! Input past a limit is refused with advice, and input below it is taken, both under a cap on memory and time.

use crate::{Folder, text};

const MODEL: &str = "data x: features\ndata y: labels\nvar w in space(x), b\nlet f[i] = dot(w, x[i]) + b\n";
const OBJECTIVE: &str = "minimize sqnorm(w) + sum(i, pos(1 - y[i] * f[i]))";

/// Checks the exit status and the output of a command that gets 3 GB and 60 s of processor time.
fn capped(folder: &Folder, line: &str, status: i32, words: &str) {
    let output = folder.shell(&format!("ulimit -v 3000000; ulimit -t 60; svmfp {line} --threads 1"));
    let said = text(&output.stdout) + &text(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(words), "{line}: {}\n{said:.600}", output.status);
}

fn repeated(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn large_models() {
    let folder = Folder::new();
    let parameters = |count| repeated(count, |k| format!("param p{k} = 1\n"));
    let long = parameters(1900) + "let e = b" + &repeated(1900, |k| format!(" + p{k} * b")) + "\n";
    for (before, after, status, words) in [
        (String::new(), format!(" +{}b^2", "\n".repeat(250_000)), 0, "smo"),
        (parameters(1995), String::new(), 0, "smo"),
        (parameters(1996), String::new(), 2, "may declare 2000 names"),
        (long.clone(), repeated(6, |k| format!("\ne<={k}")), 0, "too many terms"),
        (long.clone(), "\ne-e+b<=1".repeat(19_000), 2, "more than 50000 symbols"),
        (long, repeated(19_000, |k| format!("\ne<={k}")), 2, "more than 50000 symbols"),
        (String::new(), repeated(20_000, |k| format!("\nb<={k}")), 2, "more than 50000 symbols"),
        (String::new(), repeated(2000, |k| format!("\nb<={k}")), 0, "too many terms"),
        (String::new(), repeated(100, |k| format!("\nb<={k}")), 0, "smo"),
        (parameters(200), repeated(200, |k| format!(" + p{k} * abs(b - {k})")), 0, "too many terms"),
    ] {
        folder.write("model.fp", format!("{MODEL}{before}{OBJECTIVE}{after}\n"));
        capped(&folder, "check model.fp", status, words);
    }
}

#[test]
fn endless_files() {
    let folder = Folder::new();
    capped(&folder, "check /dev/zero", 2, "256 KiB");
    capped(&folder, "inspect /dev/zero", 2, "not a fitted file");
    capped(&folder, "solve c_svm /dev/zero", 2, "longer than the limit of 128 MiB");
    folder.write("array", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    capped(&folder, "solve c_svm array", 2, "a header of more than 64 KiB");
}

#[test]
fn wide_data() {
    let folder = Folder::new();
    for (name, index) in [("narrow", 3), ("widest", u32::MAX - 2), ("beyond", u32::MAX - 1)] {
        folder.write(name, format!("1 1:1 {index}:1\n-1 1:2\n1 2:1\n-1 3:1\n"));
    }
    capped(&folder, "solve c_svm beyond", 2, "above the limit of 4294967293");
    capped(&folder, "solve c_svm widest --scale standard --set x.kernel=linear -o fitted", 0, "optimal");
    capped(&folder, "predict fitted widest", 0, "accuracy");
    capped(&folder, "solve l1_svm widest", 2, "memory budget");

    folder.write("model.fp", format!("{MODEL}{OBJECTIVE}\npredict sign(sum(j, w[j] * x[i][j]))\n"));
    capped(&folder, "solve model.fp narrow -o fitted", 0, "optimal");
    capped(&folder, "predict fitted widest", 2, "renumber the features");

    folder.write("table", "1,".repeat(1 << 21) + "1\n");
    capped(&folder, "solve c_svm table", 2, "use the LIBSVM format");
}

#[test]
fn many_classes() {
    let folder = Folder::new();
    for (classes, rows, status) in [(30, 30, 0), (31, 61, 2), (31, 62, 0), (1001, 5000, 2)] {
        folder.write("table", "y,x1\n".to_string() + &repeated(rows, |row| format!("{0},{0}\n", row % classes)));
        capped(&folder, "solve c_svm table", status, if status == 0 { "optimal" } else { "use a regression model" });
    }
}

#[test]
fn a_dense_conic_form() {
    let folder = Folder::new();
    folder.table("table", &["a", "b"], 20_000, 1);
    for line in ["solve c_svm table --solver clarabel", "compile c_svm table --form conic --format cbf"] {
        capped(&folder, &format!("{line} --memory 1G"), 2, "the memory budget is 1024 MB");
    }
}
