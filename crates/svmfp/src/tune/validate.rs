//! Cross-validates points. Those that differ only in one parameter form a chain, which each fold solves with one
//! kernel cache, each solve starting from the last. Chains do not depend on the threads, so neither do the scores.

use super::{Point, Tally, Trial};
use crate::folds::Folds;
use crate::tasks::{in_turn, memory_for};
use crate::{Form, Job, Metric, Result, Status};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use svmfp_lang::names;

pub struct Validator<'a> {
    pub job: &'a Job,
    folds: &'a Folds<'a>,
    pub metric: Metric,
    /// The most points that it will be given.
    pub limit: usize,
    tally: Option<Tally>,
    done: AtomicUsize,
}

/// Points that differ in one parameter.
struct Chain {
    job: Job,
    /// Each point's position, with the parameter's name and value, in the order of solving.
    links: Vec<(usize, Option<(String, f64)>)>,
}

impl Job {
    /// The parameter that balances loss against penalty.
    pub(super) fn traded(&self) -> Option<&str> {
        Some(&self.plan.family()?.derived.trade.as_ref()?.0)
    }

    /// Whether a parameter is a share of the rows, as ν is, or stands in for one.
    pub(super) fn is_share(&self, name: &str) -> bool {
        let own = self.plan.compiler.normalized().ok().and_then(|own| own.share.as_ref());
        self.model().problem().parameter(name).is_none() || own.is_some_and(|own| names::same(&own.1.name, name))
    }

    /// Whether a parameter moves the solution along its path from the strongest penalty to the weakest.
    pub(crate) fn leads(&self, name: &str) -> bool {
        self.is_share(name) || self.traded().is_some_and(|traded| names::same(traded, name))
    }
}

impl<'a> Validator<'a> {
    pub fn new(job: &'a Job, folds: &'a Folds<'a>, metric: Metric, limit: usize, tally: Option<Tally>) -> Self {
        Validator { job, folds, metric, limit, tally, done: AtomicUsize::new(0) }
    }

    fn chains(&self, points: &[Point]) -> Result<Vec<Chain>> {
        let parameters = points.iter().flatten().map(|own| &*own.0).filter(|name| !name.contains('.'));
        let swept = parameters.min_by_key(|name| !self.job.leads(name));
        let mut groups = BTreeMap::<Point, Vec<_>>::new();
        for (at, point) in points.iter().enumerate() {
            let (own, rest): (Point, Point) = point.iter().cloned().partition(|own| Some(&*own.0) == swept);
            let link = own.into_iter().find_map(|(name, value)| Some((name, value.trim().parse::<f64>().ok()?)));
            groups.entry(rest).or_default().push((at, link));
        }
        let memory = memory_for(groups.len() * self.folds.count, self.job.settings());
        // Solves are easiest where the penalty is strongest, which is at the top for ν and at the bottom for C.
        let sign = if swept.is_some_and(|name| self.job.is_share(name)) { -1.0 } else { 1.0 };
        let chain = |mut links: Vec<(usize, Option<(String, f64)>)>| {
            let key = |link: &Option<(String, f64)>| link.as_ref().map_or(0.0, |own| sign * own.1);
            links.sort_by(|a, b| key(&a.1).total_cmp(&key(&b.1)));
            let mut job = self.job.with(&points[links[0].0], |settings| settings.memory = Some(memory))?;
            // The normalized dual's feasible set does not move with the traded parameter.
            if job.named_form().is_none() && job.form() == Form::Dual && swept.is_some_and(|name| job.leads(name)) {
                job = job.with(&[], |settings| settings.form = Some(Form::Normalized)).unwrap_or(job);
            }
            Ok(Chain { job, links })
        };
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|links| std::cmp::Reverse(links[0].0));
        groups.into_iter().map(chain).collect()
    }

    /// The score of each link of a chain on one fold, or why it has none.
    fn follow(&self, Chain { job, links }: &Chain, fold: usize) -> Result<Vec<Result<f64, Trial>>> {
        let (mut training, held_out) = self.folds.split(job, fold)?;
        let score = |(_, link): &(usize, Option<(String, f64)>)| {
            job.check_running()?;
            link.iter().try_for_each(|(name, value)| training.set(name, *value))?;
            let predictions = training.fit().and_then(|fitted| fitted.predict(held_out.clone()));
            let done = self.done.fetch_add(1, Relaxed) + 1;
            self.tally.iter().for_each(|tally| tally(done, self.limit * self.folds.count));
            match predictions {
                Ok(predictions) => Ok(Ok(predictions.metric(self.metric).unwrap_or(f64::NAN))),
                Err(error) => Trial::failed(Point::new(), error).map(Err),
            }
        };
        links.iter().map(score).collect()
    }

    /// One trial for each point, in their order.
    pub fn run(&self, points: Vec<Point>) -> Result<Vec<Trial>> {
        let (chains, folds) = (self.chains(&points)?, self.folds.count);
        let results = in_turn(chains.len() * folds, |task| self.follow(&chains[task / folds], task % folds))?;
        let untried = |settings| Trial { settings, scores: Vec::new(), status: Status::Optimal, message: None };
        let mut trials: Vec<_> = points.into_iter().map(untried).collect();
        for (task, results) in results.into_iter().enumerate() {
            for ((at, _), result) in chains[task / folds].links.iter().zip(results) {
                match (&mut trials[*at], result) {
                    (Trial { message: Some(_), .. }, _) => {}
                    (trial, Ok(score)) => trial.scores.push(score),
                    (trial, Err(failed)) => *trial = Trial { settings: std::mem::take(&mut trial.settings), ..failed },
                }
            }
        }
        Ok(trials)
    }
}
