//! Runs and times `svmfp-model`.

use crate::workloads::Row;
use crate::{Bench, Result, source};
use serde_json::Value;
use std::fs::{self, File};
use std::process::Command;
use std::time::Instant;
use wait4::Wait4;

/// A command is run up to this many times, and its best time counts.
pub const REPEATS: usize = 50;
/// No repeat starts after this many seconds.
pub const REPEAT_SECONDS: f64 = 1.5;

/// A command that succeeded.
pub struct Run {
    /// From starting the process to its exit.
    pub seconds: f64,
    /// The peak resident memory.
    pub bytes: u64,
    pub output: String,
}

impl Run {
    /// The number at a JSON pointer in the output.
    pub fn number(&self, pointer: &str) -> Result<f64> {
        let output: Value = serde_json::from_str(&self.output)?;
        Ok(output.pointer(pointer).and_then(Value::as_f64).ok_or(format!("the output has no number at {pointer}"))?)
    }
}

/// A row's command: `verb MODEL DATA` with its bindings and settings.
pub fn command(bench: &Bench, verb: &str, row: &Row) -> Command {
    let model = if row.model.ends_with(".fp") { source("models").join(&row.model) } else { row.model.clone().into() };
    let mut command = Command::new(&bench.binary);
    command.arg(verb).arg(model).arg(bench.data.join(&row.train)).args(&row.arguments);
    if let Some(file) = &row.privileged {
        command.arg(format!("--bind=xs=@{}", bench.data.join(file).display()));
    }
    command.args(row.set.iter().map(|(name, value)| format!("--set={name}={}", plain(value))));
    command.args(row.grid.iter().map(|(name, values)| format!("--grid={name}={}", plain(values))));
    command
}

/// `solve`, which certifies its answer and writes the fitted model that [`predict`] reads.
pub fn solve(bench: &Bench, row: &Row, cap: f64) -> Command {
    let mut command = command(bench, "solve", row);
    command.args(["--json", "--time-limit", &cap.to_string(), "-o"]).arg(bench.scratch("fitted"));
    command
}

/// `predict` with the model of the last [`solve`].
pub fn predict(bench: &Bench, file: &str) -> Command {
    let mut command = Command::new(&bench.binary);
    command.arg("predict").arg(bench.scratch("fitted")).arg(bench.data.join(file));
    command
}

/// The fastest of up to [`REPEATS`] runs.
pub fn best(bench: &Bench, command: &mut Command) -> Result<Run> {
    let start = Instant::now();
    let mut best = once(bench, command)?;
    for _ in (1..REPEATS).take_while(|_| start.elapsed().as_secs_f64() < REPEAT_SECONDS) {
        let run = once(bench, command)?;
        if run.seconds < best.seconds {
            best = run;
        }
    }
    Ok(best)
}

/// One run. Any exit status but 0 is an error, so a solve that returns was certified optimal.
pub fn once(bench: &Bench, command: &mut Command) -> Result<Run> {
    let (output, messages) = (bench.scratch("output"), bench.scratch("messages"));
    command.stdout(File::create(&output)?).stderr(File::create(&messages)?);
    let start = Instant::now();
    let end = command.spawn().map_err(|error| format!("{}: {error}", bench.binary.display()))?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    if !end.status.success() {
        return Err(format!("{} after {seconds:.1} s: {}", end.status, fs::read_to_string(messages)?.trim()).into());
    }
    Ok(Run { seconds, bytes: end.rusage.maxrss, output: fs::read_to_string(output)? })
}

/// The accuracy, or the root mean squared error, of predictions against the targets of a LIBSVM text.
pub fn score(predictions: &str, test: &str, regression: bool) -> Result<f64> {
    let (predictions, targets) = (first_column(predictions)?, first_column(test)?);
    if predictions.len() != targets.len() {
        return Err(format!("{} predictions for {} rows", predictions.len(), targets.len()).into());
    }
    let errors = predictions.iter().zip(&targets).map(|(prediction, target)| prediction - target);
    let rows = targets.len() as f64;
    Ok(if regression {
        (errors.map(|error| error * error).sum::<f64>() / rows).sqrt()
    } else {
        errors.filter(|&error| error == 0.0).count() as f64 / rows
    })
}

fn first_column(text: &str) -> Result<Vec<f64>> {
    text.lines().filter_map(|line| line.split_whitespace().next()).map(|cell| Ok(cell.parse()?)).collect()
}

/// A JSON value as the command line spells it.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_compare_numbers_and_need_every_row() {
        assert_eq!(score("1\n-1\n", "+1 1:2\n+1 2:3\n", false).unwrap(), 0.5);
        assert_eq!(score("1\n4\n", "3 1:2\n2 2:3\n", true).unwrap(), 2.0);
        assert_eq!(score("1\n", "1 1:2\n1 2:3\n", false).unwrap_err().to_string(), "1 predictions for 2 rows");
    }
}
