//! `solve`.

use crate::args::{Problem, SolverOptions};
use crate::console::{emit, emit_json, note};
use crate::{Outcome, table};
use clap::Args;
use std::path::PathBuf;
use svmfp::data::Source;
use svmfp::{Error, Fitted, Output, significant};

/// What becomes of a fitted model.
#[derive(Args)]
pub struct Product {
    /// Write the fitted model to this file
    #[arg(short, long, value_name = "FITTED")]
    output: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Calibrate class probabilities by cross-validation
    #[arg(long)]
    pub probability: bool,
}

impl Product {
    /// Checks that the file can be written, fits, and writes it. With `--json` a failed solve prints its report.
    pub fn make(
        &self,
        problem: &Problem,
        source: Source,
        fit: impl FnOnce(Source) -> svmfp::Result<Fitted>,
    ) -> Outcome<Fitted> {
        let inputs = source.files().iter().chain([&problem.model]).map(PathBuf::as_path);
        let output = self.output.as_deref().map(|path| Output::new(path, inputs)).transpose()?;
        let result = fit(source);
        if let (Err(Error::Unsolved(report)), true) = (&result, self.json) {
            emit_json(&serde_json::json!(report))?;
        }
        let fitted = result?;
        output.map(|output| output.write(&fitted.to_bytes())).transpose()?;
        Ok(fitted)
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model solve c_svm train.csv --set C=10 --set x.gamma=0.5 -o fitted
  svmfp-model solve svm_plus train.csv --bind y=diagnosis --bind 'xs=worst_*' --scale standard --set nu=0.4")]
pub struct Solve {
    #[command(flatten)]
    product: Product,
    /// The seed of the calibration's folds [default: 0]
    #[arg(long, requires = "probability")]
    seed: Option<u64>,
    /// A column whose equal values stay in one fold of the calibration
    #[arg(long, value_name = "COLUMN", requires = "probability")]
    groups: Option<String>,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    solver: SolverOptions,
}

impl Solve {
    pub fn run(self) -> Outcome {
        let job = self.problem.job(&self.problem.settings(Some(&self.solver)))?;
        let fit = |source| {
            if self.product.probability { job.fit_calibrated(source, self.seed.unwrap_or(0)) } else { job.fit(source) }
        };
        let fitted = self.product.make(&self.problem, self.problem.grouped_source(&job, self.groups.clone())?, fit)?;
        if self.product.json {
            return emit_json(&fitted.to_json());
        }
        emit(&table::labelled(&fitted.summary()))?;
        note(&format!("{} steps in {} s", fitted.report().iterations, significant(fitted.report().seconds, 3)));
        Ok(())
    }
}
