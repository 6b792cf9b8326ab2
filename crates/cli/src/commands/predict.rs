//! `predict`.

use crate::Outcome;
use crate::args::NewRows;
use crate::console::{emit, note, warn};
use crate::csv::Writer;
use clap::Args;
use std::path::PathBuf;
use svmfp::Predictions;
use svmfp::data::{Kept, Options};

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model predict fitted test.csv
  svmfp-model predict fitted test.csv --probability --keep id > scored.csv
  svmfp-model predict fitted train.csv --let phi")]
pub struct Predict {
    /// A file that `solve -o` or `tune -o` wrote
    fitted: PathBuf,
    /// The rows to predict; - is standard input
    data: Option<PathBuf>,
    /// Print decision values; with more than two classes, one score for each class
    #[arg(long)]
    decision: bool,
    /// Print CSV with the label and each class's probability
    #[arg(long)]
    probability: bool,
    /// Print CSV that starts with these columns of the data
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    /// Print the value of one of the model's `let` lines, such as SVM+'s phi
    #[arg(long = "let", value_name = "NAME", conflicts_with_all = ["decision", "probability"])]
    definition: Option<String>,
    #[command(flatten)]
    rows: NewRows,
}

/// A column of the output, with a cell for each predicted row.
enum Cells<'a> {
    Labels(&'a [u32], &'a [String]),
    Numbers(&'a [f64]),
}

type Columns<'a> = Vec<(String, Cells<'a>)>;

/// One column under the name itself, or several, each with its own label after it.
fn numbers<'a>(name: &str, labels: &[String], columns: &'a [Vec<f64>]) -> Columns<'a> {
    match columns {
        [only] => vec![(name.into(), Cells::Numbers(only))],
        _ => labels.iter().zip(columns).map(|(label, own)| (format!("{name}_{label}"), Cells::Numbers(own))).collect(),
    }
}

impl Predict {
    fn columns<'a>(&self, predictions: &'a Predictions) -> Columns<'a> {
        let Predictions { codes, classes, decisions, probabilities, .. } = predictions;
        let mut columns = match codes {
            None => return numbers("prediction", classes, decisions),
            Some(_) if self.decision && !self.probability => Vec::new(),
            Some(codes) => vec![("prediction".into(), Cells::Labels(codes, classes))],
        };
        columns.extend(self.decision.then(|| numbers("decision", classes, decisions)).into_iter().flatten());
        columns.extend(probabilities.iter().flat_map(|own| numbers("p", classes, own)));
        columns
    }

    /// Prints a line for each of the data's rows, so that the two stay aligned where a row was left out.
    fn print(&self, (rows, kept): (usize, &[Kept]), origin: &[usize], columns: &Columns) -> Outcome {
        let mut writer = Writer::plain();
        if self.probability || !self.keep.is_empty() {
            writer = Writer::new();
            writer.row(kept.iter().map(|own| &own.name).chain(columns.iter().map(|own| &own.0)));
        }
        let mut predicted = origin.iter().enumerate().peekable();
        for row in 0..rows {
            kept.iter().for_each(|column| writer.text(column.cell(row)));
            let at = predicted.next_if(|own| *own.1 == row).map(|own| own.0);
            for (_, cells) in columns {
                match (cells, at) {
                    (Cells::Labels(codes, classes), Some(at)) => writer.text(&classes[codes[at] as usize]),
                    (Cells::Numbers(values), Some(at)) => writer.number(values[at]),
                    (_, None) => writer.text("NA"),
                }
            }
            writer.end_row();
        }
        emit(&writer.finish())?;
        if origin.len() < rows {
            warn(&format!("NA stands for the rows with a missing cell: {} of {rows}", rows - origin.len()));
        }
        Ok(())
    }

    pub fn run(self) -> Outcome {
        let (fitted, name) = (super::load_fitted(&self.fitted)?, self.definition.as_deref());
        let options = Options { keep: self.keep.clone(), ..self.rows.options() };
        let source = fitted.recipe().read(self.data.as_deref(), &fitted.needs(name)?, &options)?;
        let (rows, kept) = (source.rows(), source.kept().to_vec());
        let warnings = if name.is_some() { fitted.recipe().warnings(&source) } else { fitted.warnings(&source) };
        let mut data = fitted.recipe().apply_owned(source)?;
        let mut scores = None;
        if let Some(name) = name {
            let origin = std::mem::take(&mut data.origin);
            let pairs: Vec<_> = fitted.machines().iter().filter_map(|own| Some(fitted.pair(own)?.join("_"))).collect();
            self.print((rows, &kept), &origin, &numbers(name, &pairs, &fitted.evaluate(Some(name), data)?))?;
        } else {
            let predictions =
                if self.probability { fitted.predict_probabilities(data)? } else { fitted.predict(data)? };
            self.print((rows, &kept), &predictions.origin, &self.columns(&predictions))?;
            scores = predictions.scores().map(ToString::to_string);
        }
        warnings.iter().for_each(|warning| warn(warning));
        scores.inspect(|scores| note(scores));
        Ok(())
    }
}
