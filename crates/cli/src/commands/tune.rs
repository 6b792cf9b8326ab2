//! `tune`.

use super::solve::Product;
use crate::args::{Problem, SolverOptions, assignment, choice};
use crate::console::{Bar, emit, emit_json, note};
use crate::{Outcome, table};
use clap::Args;
use svmfp::{Axis, Metric, Search, Settings, Tuning, significant};

/// The solved trials that the table of a search without a grid shows.
const SHOWN: usize = 10;

#[derive(Args)]
#[command(after_help = "Examples:
  svmfp-model tune svm_plus train.csv --scale standard -o fitted
  svmfp-model tune c_svm train.csv --grid C=log:0.01..100:9 --grid x.gamma=0.1,1 --metric auc
  svmfp-model tune svr train.csv --groups patient --folds 10 --budget 500")]
pub struct Tune {
    /// Values to try: C=1,10,100 or C=log:0.01..100:9 or nu=lin:0.1..0.5:5 [default: a search from coarse to fine]
    #[arg(long, value_name = "NAME=VALUES", value_parser = assignment)]
    grid: Vec<(String, String)>,
    /// The number of folds
    #[arg(long, default_value_t = 5)]
    folds: usize,
    /// A column whose equal values stay in one fold
    #[arg(long, value_name = "COLUMN")]
    groups: Option<String>,
    /// What to rank by [default: accuracy, or rmse]
    #[arg(long, value_parser = choice(Metric::ALL, Metric::name))]
    metric: Option<Metric>,
    /// The seed of the folds
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The most fits, counting each fold's [default: 200 for each fold; a grid has no limit]
    #[arg(long, value_name = "FITS")]
    budget: Option<usize>,
    #[command(flatten)]
    product: Product,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    solver: SolverOptions,
}

fn ranking(tuning: &Tuning, is_whole: bool) -> String {
    let rows = tuning.table();
    if is_whole || tuning.trials.len() <= SHOWN {
        return table::aligned(&rows);
    }
    let (rest, unsolved) = (&tuning.trials[SHOWN..], |trial: &&svmfp::Trial| trial.message.is_some());
    let failed = Some(rest.iter().filter(unsolved).count()).filter(|count| *count > 0);
    let failed = failed.map(|count| format!(", {count} without a solution")).unwrap_or_default();
    table::aligned(&rows[..=SHOWN]) + &format!("and {} more{failed}; --json lists all\n", rest.len())
}

impl Tune {
    pub fn run(self) -> Outcome {
        let (start, bar) = (std::time::Instant::now(), Bar::new());
        let search = Search {
            grid: self.grid.iter().map(|(name, values)| Axis::parse(name, values)).collect::<Result<_, _>>()?,
            folds: self.folds,
            metric: self.metric,
            seed: self.seed,
            budget: self.budget,
            probability: self.product.probability,
            tally: bar.map(Bar::tally),
        };
        let settings =
            Settings { monitor: bar.map(|bar| bar.monitor(None)), ..self.problem.settings(Some(&self.solver)) };
        let job = self.problem.job(&settings)?;
        let source = self.problem.grouped_source(&job, self.groups)?;
        let fitted = self.product.make(&self.problem, source, |source| job.tune(source, &search))?;
        let (tuning, seconds) = (fitted.tuning().expect("a tuned model has its record"), start.elapsed().as_secs_f64());
        if self.product.json {
            let mut object = tuning.to_json();
            (object["seconds"], object["refit"]) = (seconds.into(), fitted.to_json());
            return emit_json(&object);
        }
        emit(&format!("{}\n{}", ranking(tuning, !search.grid.is_empty()), table::labelled(&fitted.summary())))?;
        note(&format!("{} fits in {} s", tuning.folds * tuning.trials.len(), significant(seconds, 3)));
        Ok(())
    }
}
