//! The commands and the options that they share.

use crate::commands::{bounds, catalogue, compile, completions, export, inspect, path, predict, report, solve, tune};
use crate::console::Bar;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;
use std::time::Duration;
use svmfp::data::{ClassWeight, Missing, Options, Scale, Source};
use svmfp::{Form, Job, Method, Model, Settings, Solver, Training};

/// Write a margin model as its primal; get its dual, its ν-form and a certified solution.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  svmfp-model compile svm_plus --form nu
  svmfp-model solve svm_plus train.csv --set nu=0.4 -o fitted
  svmfp-model tune c_svm train.csv --scale standard -o fitted
  svmfp-model predict fitted test.csv
  svmfp-model report fitted test.csv -o report.html

Exit status: 0 done; 2 bad usage, model or data; 3 no solution; 4 stopped before convergence."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use [default: all cores]
    #[arg(long, global = true, help_heading = "General", value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
    /// Show no progress and no notes; results, warnings and errors stay
    #[arg(short, long, global = true, help_heading = "General")]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the catalogue, or print one model's source
    Models(catalogue::Models),
    /// Report a model's errors, or the forms it has and the solver it gets
    Check(catalogue::Check),
    /// Print a form of a model
    Compile(compile::Compile),
    /// Solve a model on data
    Solve(solve::Solve),
    /// Predict with a fitted model
    Predict(predict::Predict),
    /// Compute the range in which each parameter changes the solution
    Bounds(bounds::Bounds),
    /// Solve across a parameter's range, with warm starts
    Path(path::Path),
    /// Choose settings by cross-validation, and fit the best
    Tune(tune::Tune),
    /// Show a fitted model's settings, certificate and weights
    Inspect(inspect::Inspect),
    /// Write a page about a fitted model, which needs no network
    Report(report::Report),
    /// Write a fitted model in LIBSVM's format
    Export(export::Export),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

/// A parser for one of a list of named choices.
pub fn choice<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .map(move |given| all.into_iter().find(|own| name(*own) == given).unwrap_or(all[0]))
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or_else(|| "write it as NAME=VALUE".into())
}

fn bytes(text: &str) -> Result<usize, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_uppercase().trim_end_matches('B').trim_end_matches('I') {
        "K" => 10,
        "M" | "" if !unit.eq_ignore_ascii_case("b") => 20,
        "G" => 30,
        "T" => 40,
        _ => return Err("write it as 500M or 4G".into()),
    };
    let size = number.trim().parse::<f64>().ok().filter(|size| *size > 0.0).ok_or("write it as 500M or 4G")?;
    Ok((size * (1u64 << shift) as f64) as usize)
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "give a number of seconds".into())
}

/// How columns are bound and prepared.
#[derive(Args, Default)]
#[command(next_help_heading = "Data")]
pub struct DataOptions {
    /// Bind an input to columns (names, globs, ranges or positions) or to @FILE
    #[arg(long, value_name = "INPUT=COLUMNS", value_parser = assignment)]
    bind: Vec<(String, String)>,
    /// The column of row weights
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS")]
    drop: Vec<String>,
    /// Columns to turn into one indicator for each level
    #[arg(long, value_name = "COLUMNS")]
    one_hot: Vec<String>,
    /// Scale each feature
    #[arg(long, value_name = "standard|range")]
    scale: Option<Scale>,
    /// What to do with empty cells
    #[arg(long, value_name = "drop|mean")]
    missing: Option<Missing>,
    /// Weights for the classes
    #[arg(long, value_name = "balanced|LABEL=W,…", allow_hyphen_values = true)]
    class_weight: Vec<String>,
    /// The class that is +1; of more than two, the others become one
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    positive: Option<String>,
}

impl DataOptions {
    pub fn options(&self) -> svmfp::Result<Options> {
        let class_weight =
            (!self.class_weight.is_empty()).then(|| self.class_weight.join(",").parse::<ClassWeight>()).transpose()?;
        Ok(Options {
            bind: self.bind.clone(),
            weights: self.weights.clone(),
            drop: self.drop.clone(),
            one_hot: self.one_hot.clone(),
            scale: self.scale,
            missing: self.missing,
            class_weight,
            positive: self.positive.clone(),
            ..Options::default()
        })
    }
}

/// A model, its data and its settings.
#[derive(Args)]
pub struct Problem {
    /// A .fp file, or the name of a catalogue model
    pub model: PathBuf,
    /// A CSV, TSV, LIBSVM or .npy file, which may be compressed; - is standard input
    pub data: Option<PathBuf>,
    /// Set a parameter or a kernel: C=10, x.kernel=rbf, x.gamma=0.5
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// The form
    #[arg(long, value_parser = choice(Form::ALL, Form::name))]
    pub form: Option<Form>,
    /// The parameter that the form trades, or that the path varies
    #[arg(long, value_name = "NAME")]
    pub over: Option<String>,
    /// The solvers' memory budget, such as 500M or 4G [default: half of what is available]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,
    #[command(flatten)]
    pub options: DataOptions,
}

/// How to solve.
#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub struct SolverOptions {
    /// The solver
    #[arg(long, default_value = "auto", value_parser = choice(Solver::ALL, Solver::name))]
    solver: Solver,
    /// How a ratio is solved
    #[arg(long, value_parser = choice(Method::ALL, Method::name))]
    method: Option<Method>,
    /// The largest relative gap and violation that count as optimal
    #[arg(long, default_value_t = 1e-3)]
    tol: f64,
    /// Stop after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
}

impl Problem {
    pub fn settings(&self, solver: Option<&SolverOptions>) -> Settings {
        let settings = Settings {
            set: self.set.clone(),
            form: self.form,
            over: self.over.clone(),
            memory: self.memory,
            ..Settings::default()
        };
        match solver {
            Some(own) => Settings {
                solver: own.solver,
                method: own.method,
                tolerance: own.tol,
                time_limit: own.time_limit,
                monitor: Bar::new().map(|bar| bar.monitor(Some(own.tol))),
                ..settings
            },
            None => settings,
        }
    }

    pub fn job(&self, settings: &Settings) -> svmfp::Result<Job> {
        Model::load(&self.model)?.job(settings)
    }

    pub fn source(&self, job: &Job) -> svmfp::Result<Source> {
        self.grouped_source(job, None)
    }

    pub fn grouped_source(&self, job: &Job, groups: Option<String>) -> svmfp::Result<Source> {
        job.read(self.data.as_deref(), &Options { groups, ..self.options.options()? })
    }

    pub fn training(&self, settings: &Settings) -> svmfp::Result<Training> {
        let job = self.job(settings)?;
        job.prepare(self.source(&job)?)
    }
}

/// How a fitted model finds its inputs in new data.
#[derive(Args)]
pub struct NewRows {
    /// Bind an input to other columns than in training, or to @FILE
    #[arg(long, value_name = "INPUT=COLUMNS", value_parser = assignment)]
    bind: Vec<(String, String)>,
    /// The index that training's first feature has in a LIBSVM file: 0 or 1
    #[arg(long, value_name = "INDEX")]
    first_index: Option<u32>,
}

impl NewRows {
    pub fn options(&self) -> Options {
        Options { bind: self.bind.clone(), first_index: self.first_index, ..Options::default() }
    }
}
