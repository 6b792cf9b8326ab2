//! Calls the Python side, which makes the data and times the peers.

use crate::ours::{REPEAT_SECONDS, REPEATS};
use crate::workloads::{Group, Row};
use crate::{Bench, Result, source};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::collections::BTreeSet;
use std::process::{Command, Stdio};

/// Two objectives agree within this share: each side stops at a tolerance of 1e-3.
pub const TOLERANCE: f64 = 2e-3;

/// The fastest configuration of a row's peers.
#[derive(Deserialize)]
pub struct Peer {
    pub name: String,
    pub seconds: f64,
    /// False if every configuration was stopped, so that `seconds` is a lower bound.
    pub finished: bool,
    pub objective: Option<f64>,
    pub score: Option<f64>,
    /// The seconds to read the training file, which `seconds` leaves out.
    pub reading: Option<f64>,
}

/// One line of `python_interface.py`.
#[derive(Deserialize)]
pub struct InterfaceTiming {
    pub workload: String,
    pub ours: f64,
    pub peer: String,
    pub peer_seconds: f64,
}

/// Generates the data files that the groups need and the folder lacks.
pub fn prepare(bench: &Bench, groups: &[Group]) -> Result<()> {
    let files = groups.iter().flat_map(|group| &group.rows).flat_map(Row::files);
    let missing: BTreeSet<_> = files.filter(|file| !bench.data.join(file).exists()).collect();
    if !missing.is_empty() {
        output(python(bench).arg(source("peers/prepare.py")).arg(&bench.data).args(missing))?;
    }
    Ok(())
}

/// A description of the processor and of the peers' versions.
pub fn machine(bench: &Bench) -> Result<String> {
    Ok(output(python(bench).arg(source("peers/machine.py")))?.trim().into())
}

/// Times the group's peers on a row. A configuration that misses `optimum` wins only if none reaches it.
pub fn fastest(bench: &Bench, group: &Group, row: &Row, optimum: Option<f64>) -> Result<Option<Peer>> {
    let Some(contest) = &group.peer else { return Ok(None) };
    let rules = json!({
        "cap": bench.cap.unwrap_or(group.cap), "optimum": optimum, "tolerance": TOLERANCE,
        "repeats": REPEATS, "repeat_seconds": REPEAT_SECONDS,
    });
    let request = json!({"contest": contest, "folder": bench.data, "asmo": bench.asmo, "row": row, "rules": rules});
    Ok(records(python(bench).arg(source("peers/main.py")).arg(request.to_string()))?.pop())
}

/// The timings of the Python package; none if it is not installed.
pub fn interface(bench: &Bench) -> Result<Vec<InterfaceTiming>> {
    if !python(bench).args(["-c", "from svmfp import SVC"]).output()?.status.success() {
        eprintln!("{} cannot import svmfp", bench.python.display());
        return Ok(Vec::new());
    }
    records(python(bench).arg(source("python_interface.py")).arg(&bench.data))
}

/// The interpreter, with OpenBLAS free to choose its own kernels.
fn python(bench: &Bench) -> Command {
    let mut command = Command::new(&bench.python);
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    command
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| format!("{program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} ended with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn records<T: DeserializeOwned>(command: &mut Command) -> Result<Vec<T>> {
    output(command)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}
