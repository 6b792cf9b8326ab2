//! Chooses settings by cross-validation: from a grid, or by a search from coarse to fine.

mod explore;
mod grid;
mod validate;

pub use grid::Axis;

use crate::error::refuse;
use crate::folds::Folds;
use crate::{Error, Fitted, Job, Metric, Result, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;
use svmfp_data::Source;
use validate::Validator;

/// Settings by name, as `--set` takes them.
type Point = Vec<(String, String)>;

/// The fits that a search without a grid may use by default, for each fold.
const DEFAULT_POINTS: usize = 200;

/// Told, from any thread, the fits that are done and the most that there will be.
pub type Tally = Arc<dyn Fn(usize, usize) + Send + Sync>;

/// How to tune.
#[derive(Clone)]
pub struct Search {
    /// The settings to try, in every combination. With none, the search finds its own.
    pub grid: Vec<Axis>,
    /// The number of folds. They are stratified, and keep the source's groups whole.
    pub folds: usize,
    /// What to rank by; by default accuracy or RMSE.
    pub metric: Option<Metric>,
    /// The seed of the folds.
    pub seed: u64,
    /// The most fits, counting each fold's. By default a grid has no limit, and a search 200 for each fold.
    pub budget: Option<usize>,
    /// Whether the best model is calibrated, on the same folds.
    pub probability: bool,
    /// Watches the search. [`Settings::monitor`](crate::Settings::monitor) can stop it.
    pub tally: Option<Tally>,
}

impl Default for Search {
    fn default() -> Search {
        Search { grid: Vec::new(), folds: 5, metric: None, seed: 0, budget: None, probability: false, tally: None }
    }
}

/// One combination of settings, cross-validated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The settings, as `--set` takes them.
    pub settings: Vec<(String, String)>,
    /// The metric on each fold, or NaN where it is undefined. Empty without a solution.
    pub scores: Vec<f64>,
    /// `Optimal` if every fold was solved.
    pub status: Status,
    /// Why it has no solution.
    pub message: Option<String>,
}

impl Trial {
    fn defined(&self) -> Vec<f64> {
        self.scores.iter().copied().filter(|score| score.is_finite()).collect()
    }

    /// The mean over the folds.
    pub fn score(&self) -> Option<f64> {
        let scores = self.defined();
        (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64)
    }

    /// The standard deviation over the folds.
    pub fn deviation(&self) -> Option<f64> {
        let (scores, mean) = (self.defined(), self.score()?);
        Some((scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / scores.len() as f64).sqrt())
    }

    /// The value of one of its settings.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().find(|own| own.0 == name).map(|own| &*own.1)
    }

    /// A trial without a solution; or the error itself, if it ends the whole search.
    fn failed(settings: Point, error: Error) -> Result<Trial> {
        let status = match &error {
            Error::Unsolved(report) if !report.was_stopped() => report.status,
            Error::Usage(_) => Status::NotConverged,
            _ => return Err(error),
        };
        Ok(Trial { settings, scores: Vec::new(), status, message: Some(error.to_string()) })
    }

    /// A key that is least for the best trial. Scores that differ only by rounding tie.
    fn loss(&self, metric: Metric) -> f32 {
        self.score().map_or(f32::INFINITY, |score| (if metric.is_loss() { score } else { -score }) as f32)
    }

    fn to_json(&self) -> Value {
        let value = |text: &str| text.parse::<f64>().map_or(json!(text), |number| json!(number));
        let parameters: Value = self.settings.iter().map(|(name, text)| (name.clone(), value(text))).collect();
        json!({
            "parameters": parameters,
            "score": self.score(),
            "deviation": self.deviation(),
            "scores": self.scores,
            "status": self.status,
            "message": self.message,
        })
    }
}

/// The record of a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// What the trials are ranked by.
    pub metric: Metric,
    /// The number of folds.
    pub folds: usize,
    /// The seed of the folds.
    pub seed: u64,
    /// The trials, the best first. Of equals, the one that was tried first comes first.
    pub trials: Vec<Trial>,
}

impl Tuning {
    /// The trial that was refitted on all rows.
    pub fn best(&self) -> &Trial {
        &self.trials[0]
    }

    /// The settings that some trial has.
    pub fn names(&self) -> Vec<&str> {
        let mut seen = std::collections::BTreeSet::new();
        let all = self.trials.iter().flat_map(|trial| &trial.settings).map(|own| &*own.0);
        all.filter(|name| seen.insert(*name)).collect()
    }

    /// A header, and a row for each trial.
    pub fn table(&self) -> Vec<Vec<String>> {
        let (names, digits) = (self.names(), |value, digits| crate::significant(value, digits));
        let row = |(at, trial): (usize, &Trial)| {
            let short = |text: &str| text.parse().map_or(text.into(), |number| digits(number, 6));
            let settings = names.iter().map(|name| trial.setting(name).map(short).unwrap_or_default());
            let result = match trial.score().zip(trial.deviation()) {
                Some((score, deviation)) => format!("{} ± {}", digits(score, 4), digits(deviation, 2)),
                None => format!("no solution: {}", trial.message.as_deref().unwrap_or_default()),
            };
            let rank = trial.score().map_or("-".into(), |_| (at + 1).to_string());
            [rank].into_iter().chain(settings).chain([result]).collect()
        };
        let header = ["rank"].iter().chain(&names).chain(&[self.metric.name()]).map(|own| own.to_string()).collect();
        [header].into_iter().chain(self.trials.iter().enumerate().map(row)).collect()
    }

    /// What `tune --json` prints of it.
    pub fn to_json(&self) -> Value {
        json!({
            "best": self.best().to_json(),
            "metric": self.metric.name(),
            "folds": self.folds,
            "seed": self.seed,
            "fits": self.folds * self.trials.len(),
            "trials": Value::from_iter(self.trials.iter().map(Trial::to_json)),
        })
    }
}

impl Job {
    /// Cross-validates settings, and fits the best on all rows. [`Fitted::tuning`] has the ranking. The job's own
    /// settings stay fixed, and its time limit covers the whole search.
    pub fn tune(&self, source: Source, search: &Search) -> Result<Fitted> {
        let (job, metric) = (self.with_deadline()?, Metric::for_model(self.model(), search.metric)?);
        search.probability.then(|| job.check_calibrates()).transpose()?;
        let grid = grid::points(&job, &search.grid)?;
        let whole = job.prepare(source.clone())?;
        let folds = Folds::new(&source, &whole, search.folds, search.seed)?;
        let points = search.budget.map(|budget| budget / folds.count);
        if points.is_some_and(|points| points < grid.len().max(1)) {
            refuse!("the budget is too small: this search takes at least {} fits", grid.len().max(1) * folds.count);
        }
        let limit = if grid.is_empty() { points.unwrap_or(DEFAULT_POINTS) } else { grid.len() };
        let validator = Validator::new(&job, &folds, metric, limit, search.tally.clone());
        let mut trials = if grid.is_empty() { explore::search(&validator, whole)? } else { validator.run(grid)? };
        let (job, mut fitted) = job.refit(&source, &mut trials, metric)?;
        if search.probability {
            fitted.calibrate(&job, &folds)?;
        }
        Ok(fitted.tuned(Tuning { metric, folds: folds.count, seed: search.seed, trials }))
    }

    /// Ranks the trials, and fits the best one that also has a solution on all rows.
    fn refit(&self, source: &Source, trials: &mut [Trial], metric: Metric) -> Result<(Job, Fitted)> {
        loop {
            trials.sort_by(|a, b| a.loss(metric).total_cmp(&b.loss(metric)));
            let (best, job) = (&trials[0], self.with(&trials[0].settings, |_| {})?);
            if best.score().is_none() {
                return Err(no_winner(trials, metric));
            }
            match job.fit(source.clone()) {
                Ok(fitted) => return Ok((job, fitted)),
                Err(error) => trials[0] = Trial::failed(best.settings.clone(), error)?,
            }
        }
    }
}

fn no_winner(trials: &[Trial], metric: Metric) -> Error {
    match trials.iter().find(|trial| trial.message.is_none()).unwrap_or(&trials[0]) {
        Trial { message: Some(message), status, .. } => Error::Unsolved(Box::new(crate::Report {
            status: *status,
            message: Some(format!("none of the settings has a solution in every fold; for the first, {message}")),
            ..Default::default()
        })),
        _ => Error::Usage(format!("`{}` is undefined on every fold; use fewer folds or another metric", metric.name())),
    }
}
