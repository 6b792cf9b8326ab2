//! The command line, from the outside.

#![cfg(unix)]

mod basics;
mod docs;
mod export;
mod inspect;
mod limits;
mod manners;
mod outputs;
mod predict;
mod report;
mod tune;

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const PROGRAM: &str = env!("CARGO_BIN_EXE_svmfp-model");

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A program on the PATH. If there is none, says so, past the test harness's capture.
fn installed(names: &[&str]) -> Option<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let found =
        names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).find(|own| own.is_file());
    if found.is_none() {
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "skipped: this test needs {} on the PATH", names[0]);
    }
    found
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

/// Overlapping clouds in the plane, one for each label in turn: the label and two features of each row.
fn clouds<'a>(labels: &[&'a str], rows: usize, seed: u64) -> Vec<(&'a str, f64, f64)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let row = |at: usize| {
        let angle = std::f64::consts::TAU * (at % labels.len()) as f64 / labels.len() as f64 + 0.5;
        let [u, v] = [angle.cos(), angle.sin()].map(|centre| centre + (0..4).map(|_| random.f64()).sum::<f64>() - 2.0);
        (labels[at % labels.len()], u, v)
    };
    (0..rows).map(row).collect()
}

/// An empty folder to work in, with the example data in `data`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(root().join("models/data"), folder.path("data")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        text(&std::fs::read(self.path(name)).unwrap())
    }

    /// Writes [`clouds`] as a table of `y`, `x1` and `x2`.
    fn table(&self, name: &str, labels: &[&str], rows: usize, seed: u64) {
        let lines = clouds(labels, rows, seed).into_iter().map(|(label, u, v)| format!("{label},{u},{v}\n"));
        self.write(name, "y,x1,x2\n".to_string() + &lines.collect::<String>());
    }

    /// The program with some arguments, which have spaces between them.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Runs a line of shell in which `svmfp` is the program.
    fn shell(&self, line: &str) -> Output {
        let script = format!("svmfp() {{ '{PROGRAM}' \"$@\"; }}; {line}");
        Command::new("sh").args(["-c", &script]).current_dir(self.0.path()).output().unwrap()
    }

    fn ending(&self, line: &str, status: i32) -> Output {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}\n{}", text(&output.stderr));
        output
    }

    /// The standard output of a command that must succeed.
    fn run(&self, line: &str) -> String {
        text(&self.ending(line, 0).stdout)
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Checks that a command fails with this status, names the cause, and prints no result.
    fn fails(&self, line: &str, status: i32, cause: &str) {
        let output = self.ending(line, status);
        assert!(text(&output.stderr).contains(cause), "{line}\n{}", text(&output.stderr));
        assert_eq!(text(&output.stdout), "", "{line}");
    }
}
