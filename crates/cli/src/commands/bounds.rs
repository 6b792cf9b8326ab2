//! `bounds`.

use crate::args::{Problem, SolverOptions};
use crate::console::{emit, note, warn};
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
        let mut training = self.problem.training(&self.problem.settings(Some(&self.solver)))?;
        let bounds = training.bounds()?;
        // Short of the path's end, `zero` is only an upper bound.
        let remark = if bounds.complete { "w = 0 up to" } else { "w ≠ 0 above" };
        let cell = |value: Option<f64>| value.map_or("none".into(), |value| significant(value, 6));
        let row = |(name, own): (&String, &svmfp::Extent)| {
            let zero = own.zero.filter(|zero| *zero > 0.0).map(|zero| format!("{remark} {}", significant(zero, 6)));
            vec![name.clone(), cell(own.min), cell(own.max), zero.unwrap_or_default()]
        };
        let rows: Vec<_> = [["parameter", "min", "max"].map(String::from).to_vec()]
            .into_iter()
            .chain(bounds.parameters.iter().map(row))
            .collect();
        emit(&if self.json { format!("{:#}\n", serde_json::json!(bounds)) } else { table::aligned(&rows) })?;
        let inputs = &training.job().model().problem().inputs;
        let classes = inputs.iter().find_map(|input| training.recipe().classes(&input.name)).map_or(0, <[_]>::len);
        if classes > 2 {
            note(&format!("with {classes} classes, these are the ranges shared by all pairs of classes"));
        }
        if !bounds.complete {
            warn(
                "the solution still changes at the largest C that could be solved, so these ranges lie inside the true ones",
            );
        }
        Ok(())
    }
}
