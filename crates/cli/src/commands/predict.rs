//! `predict`.

use crate::{Outcome, emit, note};
use clap::Args;
use std::fmt::Write;
use std::path::PathBuf;
use svmfp::{Fitted, data};

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model predict fitted test.csv
  svmfp-model predict fitted train.csv --let phi")]
pub struct Predict {
    /// A file that `solve -o` wrote
    fitted: PathBuf,
    /// The rows to predict; - is standard input
    data: Option<PathBuf>,
    /// Print decision values; with more than two classes, one score for each class
    #[arg(long)]
    decision: bool,
    /// Print the value of one of the model's `let` lines, such as SVM+'s phi
    #[arg(long = "let", value_name = "NAME", conflicts_with = "decision")]
    definition: Option<String>,
    /// Bind an input to other columns than in training, or to @FILE
    #[arg(long, value_name = "INPUT=COLUMNS", value_parser = crate::args::assignment)]
    bind: Vec<(String, String)>,
}

/// One line for each row, with its value in each column.
fn lines(columns: &[Vec<f64>]) -> String {
    let mut text = String::new();
    for row in 0..columns[0].len() {
        for (at, column) in columns.iter().enumerate() {
            let _ = write!(text, "{:?}{}", column[row], if at + 1 == columns.len() { '\n' } else { ' ' });
        }
    }
    text
}

impl Predict {
    pub fn run(self) -> Outcome {
        let (fitted, name) = (Fitted::load(&self.fitted)?, self.definition.as_deref());
        let source = fitted.recipe().read(
            self.data.as_deref(),
            &fitted.needs(name)?,
            &data::Options { bind: self.bind, ..Default::default() },
        )?;
        let data = fitted.recipe().apply_owned(source)?;
        if name.is_some() {
            return emit(&lines(&fitted.evaluate(name, data)?));
        }
        let predictions = fitted.predict(data)?;
        match predictions.codes.as_ref().filter(|_| !self.decision) {
            Some(codes) => {
                emit(&codes.iter().flat_map(|&code| [&*predictions.classes[code as usize], "\n"]).collect::<String>())?
            }
            None => emit(&lines(&predictions.decisions))?,
        }
        predictions.scores().inspect(|scores| note(&scores.to_string()));
        Ok(())
    }
}
