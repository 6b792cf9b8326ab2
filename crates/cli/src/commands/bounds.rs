//! `bounds`.

use crate::args::{Problem, SolverOptions};
use crate::console::{emit, warn};
use crate::{Outcome, table};
use clap::Args;
use svmfp::significant;

#[derive(Args)]
#[command(after_help = "Example:\n  svmfp-model bounds svm_plus train.csv --set x.gamma=0.5")]
pub struct Bounds {
    /// Print the ranges as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    solver: SolverOptions,
}

impl Bounds {
    pub fn run(self) -> Outcome {
        let bounds = self.problem.training(&self.problem.settings(Some(&self.solver)))?.bounds()?;
        let cell = |value: Option<f64>| value.map_or("none".into(), |value| significant(value, 6));
        let row = |(name, own): (&String, &svmfp::Extent)| {
            let zero = own.zero.filter(|zero| *zero > 0.0).map(|zero| format!("w = 0 up to {}", significant(zero, 6)));
            vec![name.clone(), cell(own.min), cell(own.max), zero.unwrap_or_default()]
        };
        let rows: Vec<_> = [["parameter", "min", "max"].map(String::from).to_vec()]
            .into_iter()
            .chain(bounds.parameters.iter().map(row))
            .collect();
        emit(&if self.json { format!("{:#}\n", serde_json::json!(bounds)) } else { table::aligned(&rows) })?;
        if !bounds.complete {
            warn(
                "the solution still changes at the largest C that could be solved, so these ranges lie inside the true ones",
            );
        }
        Ok(())
    }
}
