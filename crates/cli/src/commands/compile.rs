//! `compile`.

use crate::Outcome;
use crate::args::Problem;
use crate::console::emit;
use clap::{Args, ValueEnum};
use svmfp::{ConicFormat, Error, Form, Format, Model};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Style {
    Text,
    Latex,
    Fp,
    Json,
    Clarabel,
    Cbf,
}

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model compile svm_plus --form nu --explain
  svmfp-model compile svr --form nu --over epsilon --format latex
  svmfp-model compile c_svm train.csv --form conic --format cbf")]
pub struct Compile {
    /// How to print; clarabel and cbf need data
    #[arg(long, value_enum, default_value = "text")]
    format: Style,
    /// Show each step of the derivation
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    problem: Problem,
}

impl Compile {
    pub fn run(self) -> Outcome {
        let Compile { format, explain, problem } = self;
        let has_data = problem.data.is_some() || problem.options.options()? != Default::default();
        let numeric = match format {
            Style::Clarabel | Style::Cbf if !has_data => {
                return Err(Error::Usage("this format holds numbers, so it needs the data".into()).into());
            }
            Style::Cbf => Some(ConicFormat::Cbf),
            Style::Clarabel => Some(ConicFormat::Clarabel),
            Style::Json if has_data && problem.form == Some(Form::Conic) => Some(ConicFormat::Clarabel),
            Style::Text if has_data && problem.form == Some(Form::Conic) => Some(ConicFormat::Text),
            _ => None,
        };
        if let Some(numeric) = numeric {
            return emit(&problem.training(&problem.settings(None))?.conic(numeric)?);
        }
        // A symbolic form needs neither data nor settings, but those that are given must make sense.
        let model = Model::load(&problem.model)?;
        let job = (has_data || !problem.set.is_empty()).then(|| model.job(&problem.settings(None))).transpose()?;
        job.as_ref().filter(|_| has_data).map(|job| problem.source(job)).transpose()?;
        let form = job.and_then(|job| job.named_form()).or(problem.form).unwrap_or(Form::Dual);
        let format = match format {
            Style::Latex => Format::Latex,
            Style::Fp => Format::Fp,
            Style::Json => Format::Json,
            Style::Text | Style::Clarabel | Style::Cbf => Format::Text,
        };
        emit(&model.compile(form, problem.over.as_deref(), format, explain)?)
    }
}
