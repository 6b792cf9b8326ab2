//! Help, completions, progress, pipes and interrupts.

use crate::{Folder, PROGRAM, installed, text};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

/// A search that takes far longer than any test waits.
const ENDLESS: &str = "tune c_svm train.csv --grid x.gamma=log:1..100:3000 --folds 200 --threads 1";

pub fn commands(folder: &Folder) -> Vec<String> {
    let help = folder.run("--help");
    let lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    lines.filter(|name| *name != "help").map(String::from).collect()
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let folder = Folder::new();
    let (commands, scripts) =
        (commands(&folder), ["bash", "zsh", "fish"].map(|shell| folder.run(&format!("completions {shell}"))));
    assert!(commands.len() >= 12);
    for command in commands {
        assert!(folder.run(&format!("{command} --help")).split("\nExample").nth(1).unwrap().contains(&command));
        assert!(scripts.iter().all(|script| script.contains(&command)));
    }
}

#[test]
fn quiet_keeps_the_result_and_drops_the_notes() {
    let folder = Folder::new();
    let [loud, quiet] =
        ["", "--quiet"].map(|flag| folder.ending(&format!("solve c_svm data/wdbc.train.csv {flag}"), 0));
    assert!(loud.stdout == quiet.stdout && !loud.stderr.is_empty() && quiet.stderr.is_empty());
}

#[test]
fn a_closed_pipe_is_silent() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    folder.run("solve c_svm data/wdbc.train.csv -o fitted");
    drop(reader);
    for line in
        ["models", "completions bash", "predict fitted data/wdbc.test.csv", "inspect fitted --rows", "export fitted"]
    {
        let output = folder.command(&format!("{line} -q")).stdout(writer.try_clone().unwrap()).output().unwrap();
        assert!(output.status.success() && !text(&output.stderr).contains("error"), "{line}");
    }
}

#[test]
fn an_interrupt_ends_the_run_and_damages_nothing() {
    let folder = Folder::new();
    folder.table("train.csv", &["a", "b"], 1000, 1);
    folder.write("fitted", "earlier");
    let mut child =
        folder.command(&format!("{ENDLESS} -o fitted --time-limit 5")).stderr(Stdio::piped()).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert!(Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
    let (status, mut messages) = (child.wait().unwrap(), String::new());
    child.stderr.unwrap().read_to_string(&mut messages).unwrap();
    // A shell starts its background jobs with interrupts ignored, and then the time limit ends the run.
    assert!(status.signal() == Some(2) || status.code() == Some(4), "{status}");
    assert!(!messages.contains("fits"), "a pipe gets no progress bar");
    assert_eq!((folder.read("fitted"), folder.0.path().read_dir().unwrap().count()), ("earlier".into(), 3));
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_a_progress_bar_unless_quiet() {
    let (Some(script), folder) = (installed(&["script"]), Folder::new()) else { return };
    folder.table("train.csv", &["a", "b"], 1000, 1);
    let screen = |flag: &str| {
        let line = format!("stty cols 100 rows 24; '{PROGRAM}' {ENDLESS} --time-limit 1.5 {flag}");
        let mut command = Command::new(&script);
        command.args(["-qc", &line, "/dev/null"]).env("TERM", "xterm").current_dir(folder.0.path());
        text(&command.output().unwrap().stdout)
    };
    let (loud, quiet) = (screen(""), screen("--quiet"));
    assert!(loud.contains("/600000 fits") && loud.contains("gap "), "{loud}");
    assert!(quiet.starts_with("error: "), "{quiet}");
}
