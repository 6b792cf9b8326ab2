//! Class probabilities.
//!
//! Each pair of classes gets Platt's sigmoid, fitted to decision values of rows that the machine was not trained on.
//! The pairs are coupled by the closed formula of Price, Knerr, Personnaz and Dreyfus. Where another class would then be
//! likelier than the predicted label, the classes involved share their probability, with the label just ahead.

use super::Fitted;
use crate::error::refuse;
use crate::folds::Folds;
use crate::tasks::{in_turn, memory_for};
use crate::{Job, Result};
use serde::{Deserialize, Serialize};
use svmfp_data::{Column, Source};

/// The share by which the predicted label's probability exceeds every other.
const LEAD: f64 = 1e-9;

/// The log-odds of a pair's second class, `slope · decision + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sigmoid {
    pub slope: f64,
    pub offset: f64,
}

/// A held-out row, as one machine sees it.
#[derive(Clone, Copy)]
struct Outcome {
    decision: f64,
    is_positive: bool,
    weight: f64,
}

impl Sigmoid {
    /// Maximises the likelihood of Platt's softened targets by Newton's method. The slope is never negative.
    fn fit(outcomes: &[Outcome]) -> Sigmoid {
        let total = |of: &dyn Fn(&Outcome) -> f64| outcomes.iter().map(|own| own.weight * of(own)).sum::<f64>();
        let (positives, negatives) = (total(&|own| own.is_positive.into()), total(&|own| (!own.is_positive).into()));
        let target =
            |own: &Outcome| if own.is_positive { 1.0 - 1.0 / (positives + 2.0) } else { 1.0 / (negatives + 2.0) };
        let prior = Sigmoid { slope: 0.0, offset: ((positives + 1.0) / (negatives + 1.0)).ln() };
        let loss = |sigmoid: Sigmoid| {
            total(&|own| {
                let odds = sigmoid.log_odds(own.decision);
                odds.max(0.0) + (-odds.abs()).exp().ln_1p() - target(own) * odds
            })
        };
        let mut best = prior;
        for _ in 0..100 {
            let chance = |own: &Outcome| 1.0 / (1.0 + (-best.log_odds(own.decision)).exp());
            let [g0, g1] = [0, 1].map(|k| total(&|own| (chance(own) - target(own)) * own.decision.powi(k)));
            let [h0, h1, h2] =
                [0, 1, 2].map(|k| total(&|own| chance(own) * (1.0 - chance(own)) * own.decision.powi(k)));
            let (determinant, before) = (h0 * h2 - h1 * h1, loss(best));
            let moved = |halvings: i32| {
                let length = 0.5_f64.powi(halvings) / determinant;
                Sigmoid {
                    slope: best.slope - length * (h0 * g1 - h1 * g0),
                    offset: best.offset - length * (h2 * g0 - h1 * g1),
                }
            };
            match (0..20).map(moved).find(|next| loss(*next) < before * (1.0 - 1e-12)) {
                Some(next) => best = next,
                None => break,
            }
        }
        if best.slope > 0.0 { best } else { prior }
    }

    fn log_odds(self, decision: f64) -> f64 {
        self.slope * decision + self.offset
    }
}

/// Makes one class the likeliest, by the least change in the Euclidean sense.
fn favour(probabilities: &mut [f64], label: usize) {
    let mut rivals: Vec<_> = (0..probabilities.len())
        .filter(|&class| class != label && probabilities[class] * (1.0 + LEAD) > probabilities[label])
        .collect();
    rivals.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    let (mut pool, mut count) = (probabilities[label], 0);
    while rivals.get(count).is_some_and(|&class| probabilities[class] * (1.0 + LEAD) * (count + 1) as f64 > pool) {
        (pool, count) = (pool + probabilities[rivals[count]], count + 1);
    }
    let share = pool / ((count + 1) as f64 + LEAD);
    rivals[..count].iter().for_each(|&class| probabilities[class] = share);
    probabilities[label] = pool - share * count as f64;
}

impl Fitted {
    /// Whether it can give probabilities.
    pub fn is_calibrated(&self) -> bool {
        !self.stored.sigmoids.is_empty()
    }

    /// The outcomes of one fold's rows, for each machine.
    fn outcomes(&self, job: &Job, folds: &Folds, fold: usize) -> Result<Vec<Vec<Outcome>>> {
        let (training, mut held_out) = folds.split(job, fold)?;
        let (fitted, weights) = (training.into_fit()?, held_out.weights.take());
        let labels = self.stored.labels.as_ref().and_then(|name| held_out.columns.remove(name));
        let Some(Column::Labels(labels)) = labels.filter(|_| fitted.classes() == self.classes()) else {
            refuse!("probabilities need every class outside each fold, and one fold holds all the rows of a class");
        };
        let of_machine = |(decisions, machine): (Vec<f64>, &super::Machine)| {
            let outcome = |(row, (decision, &code)): (usize, (f64, &u32))| {
                let pair = machine.pair.filter(|pair| code == pair.0 || code == pair.1)?;
                Some(Outcome {
                    decision,
                    is_positive: code == pair.1,
                    weight: weights.as_ref().map_or(1.0, |all| all[row]),
                })
            };
            decisions.into_iter().zip(&labels.codes).enumerate().filter_map(outcome).collect()
        };
        Ok(fitted.evaluate(None, held_out)?.into_iter().zip(fitted.machines()).map(of_machine).collect())
    }

    pub(crate) fn calibrate(&mut self, job: &Job, folds: &Folds) -> Result<()> {
        let memory = memory_for(folds.count, job.settings());
        let job = job.with(&[], |settings| settings.memory = Some(memory))?;
        let outcomes = in_turn(folds.count, |fold| self.outcomes(&job, folds, fold)).map_err(|mut error| {
            if let crate::Error::Unsolved(report) = &mut error {
                report.message =
                    report.message.take().map(|message| format!("in a fold of the calibration: {message}"));
            }
            error
        })?;
        let sigmoid =
            |at: usize| Ok(Sigmoid::fit(&outcomes.iter().flat_map(|fold| &fold[at]).copied().collect::<Vec<_>>()));
        self.stored.sigmoids = in_turn(self.machines().len(), sigmoid)?;
        Ok(())
    }

    /// For each class and row, the sum of the odds against that class in its pairs.
    pub(super) fn odds_against(&self, decisions: &[Vec<f64>], classes: usize) -> Vec<Vec<f64>> {
        let mut against = vec![vec![0.0; decisions[0].len()]; classes];
        for ((machine, sigmoid), values) in self.machines().iter().zip(&self.stored.sigmoids).zip(decisions) {
            let (first, second) = machine.pair.unwrap_or((0, 1));
            for (row, &value) in values.iter().enumerate() {
                let odds = sigmoid.log_odds(value).clamp(-600.0, 600.0).exp();
                against[first as usize][row] += odds;
                against[second as usize][row] += odds.recip();
            }
        }
        against
    }
}

/// Turns the odds against each class into probabilities that agree with the labels.
pub(super) fn probabilities(mut columns: Vec<Vec<f64>>, codes: &[u32]) -> Vec<Vec<f64>> {
    let mut own = vec![0.0; columns.len()];
    for (row, &code) in codes.iter().enumerate() {
        own.iter_mut().zip(&columns).for_each(|(own, against)| *own = 1.0 / (1.0 + against[row]));
        let total: f64 = own.iter().sum();
        own.iter_mut().for_each(|own| *own /= total);
        favour(&mut own, code as usize);
        columns.iter_mut().zip(&own).for_each(|(column, own)| column[row] = *own);
    }
    columns
}

impl Job {
    pub(crate) fn check_calibrates(&self) -> Result<()> {
        let problem = self.model().problem();
        if !problem.prediction.as_ref().is_some_and(|own| own.classifies) || super::metric::target(problem).is_none() {
            refuse!("probabilities need a classifier with a `labels` input, and {} is not one", self.model().name());
        }
        Ok(())
    }

    /// As [`Job::fit`], and then calibrates probabilities on five folds, which `seed` shuffles.
    pub fn fit_calibrated(&self, source: Source, seed: u64) -> Result<Fitted> {
        self.check_calibrates()?;
        let job = self.with_deadline()?;
        let whole = job.prepare(source.clone())?;
        let folds = Folds::new(&source, &whole, whole.samples.origin.len().min(5), seed)?;
        let mut fitted = whole.into_fit()?;
        fitted.calibrate(&job, &folds)?;
        Ok(fitted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_sigmoid_is_recovered_at_any_scale() {
        for scale in [1e-6, 1.0, 1e6] {
            let mut random = fastrand::Rng::with_seed(1);
            let outcome = |_| {
                let value = 4.0 * random.f64() - 2.0;
                let is_positive = random.f64() < 1.0 / (1.0 + (0.5 - 2.0 * value).exp());
                Outcome { decision: scale * value, is_positive, weight: 1.0 }
            };
            let Sigmoid { slope, offset } = Sigmoid::fit(&(0..20_000).map(outcome).collect::<Vec<_>>());
            assert!((slope * scale - 2.0).abs() < 0.1 && (offset + 0.5).abs() < 0.1, "{slope} {offset}");
        }
    }

    #[test]
    fn decisions_that_say_nothing_give_the_prior() {
        let outcomes = [true, false, false].map(|is_positive| Outcome { decision: 0.0, is_positive, weight: 1.0 });
        assert_eq!(Sigmoid::fit(&outcomes), Sigmoid { slope: 0.0, offset: (2.0_f64 / 3.0).ln() });
    }

    #[test]
    fn the_label_ends_up_likeliest_and_other_classes_keep_their_share() {
        let mut probabilities = [0.5, 0.2, 0.25, 0.05];
        favour(&mut probabilities, 1);
        assert!(probabilities[1] > probabilities[0] && (probabilities[1] - 0.35).abs() < 1e-8);
        assert_eq!(probabilities[2..], [0.25, 0.05]);
    }
}
