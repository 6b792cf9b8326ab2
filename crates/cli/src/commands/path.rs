//! `path`.

use crate::args::{Problem, SolverOptions};
use crate::console::{emit, note};
use crate::csv::Writer;
use crate::{Outcome, table};
use clap::{Args, ValueEnum};
use svmfp::{PathPoint, Settings, significant};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Style {
    Text,
    Csv,
    Json,
}

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model path svm_plus train.csv
  svmfp-model path c_svm train.csv --over C --steps 10 --format csv")]
pub struct Path {
    /// The number of values
    #[arg(long, default_value_t = 20)]
    steps: usize,
    /// How to print
    #[arg(long, value_enum, default_value = "text")]
    format: Style,
    /// The same as --format json
    #[arg(long, conflicts_with_all = ["format", "csv"])]
    json: bool,
    /// The same as --format csv
    #[arg(long, conflicts_with = "format")]
    csv: bool,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    solver: SolverOptions,
}

/// A header and one row for each point: the parameter, those that change with it, and the solution's figures.
fn rows(path: &svmfp::Path, digits: usize) -> Vec<Vec<String>> {
    let solved =
        || path.points.iter().filter(|point| point.report.message.is_none()).map(|point| &point.report.parameters);
    let varies = |name: &&String| {
        **name != path.over && solved().any(|own| own.get(*name) != solved().next().and_then(|first| first.get(*name)))
    };
    let others: Vec<_> = solved().next().into_iter().flat_map(|own| own.keys()).filter(varies).collect();
    let number = |value: Option<&f64>| {
        value.filter(|value| value.is_finite()).map(|value| significant(*value, digits)).unwrap_or_default()
    };
    let row = |PathPoint { value, errors, report }: &PathPoint| {
        let figures = [
            number(Some(&report.objective)),
            report.support_vectors.to_string(),
            errors.map(|count| count.to_string()).unwrap_or_default(),
            report.status.name().into(),
        ];
        [number(Some(value))]
            .into_iter()
            .chain(others.iter().map(|name| number(report.parameters.get(*name))))
            .chain(figures)
            .collect()
    };
    let header = [&*path.over].into_iter().chain(others.iter().map(|name| name.as_str())).chain([
        "objective",
        "support_vectors",
        "errors",
        "status",
    ]);
    [header.map(String::from).collect()].into_iter().chain(path.points.iter().map(row)).collect()
}

impl Path {
    pub fn run(self) -> Outcome {
        let (settings, over) = (self.problem.settings(Some(&self.solver)), self.problem.over.as_deref());
        let path = self.problem.training(&Settings { over: None, ..settings })?.path(over, self.steps)?;
        if !path.computed {
            note(&format!("`{}` has no computed range, so the solution may change beyond these values", path.over));
        }
        emit(&match self.format {
            _ if self.json || self.format == Style::Json => format!("{:#}\n", serde_json::json!(path)),
            Style::Text if !self.csv => table::aligned(&rows(&path, 6)),
            _ => {
                let mut writer = Writer::new();
                rows(&path, 17).iter().for_each(|row| writer.row(row));
                writer.finish()
            }
        })
    }
}
