//! The single figures that predictions are ranked by.

use super::{Predictions, Scores};
use crate::error::refuse;
use crate::{Model, Result};
use serde::{Deserialize, Serialize};
use svmfp_data::Column;
use svmfp_lang::{InputKind, Problem};

/// A measure of predictions against their targets. Rows count by their weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Metric {
    /// The share of rows that are right.
    Accuracy,
    /// The mean of that share over the classes.
    BalancedAccuracy,
    /// F1 of the class that is +1; with more than two, its mean over the classes.
    F1,
    /// The area under the ROC curve; with more than two classes, its mean over each against the rest.
    Auc,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the targets' variance that is explained.
    R2,
}

/// The input that a model's prediction is compared with.
pub(super) fn target(problem: &Problem) -> Option<&str> {
    let prediction = problem.prediction.as_ref()?;
    let kind = if prediction.classifies { InputKind::Labels } else { InputKind::Values };
    problem.inputs.iter().find(|own| own.kind == kind && !prediction.value.mentions(&own.name)).map(|own| &*own.name)
}

impl Metric {
    /// Every metric.
    pub const ALL: [Metric; 7] =
        [Metric::Accuracy, Metric::BalancedAccuracy, Metric::F1, Metric::Auc, Metric::Rmse, Metric::Mae, Metric::R2];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Metric::Accuracy => "accuracy",
            Metric::BalancedAccuracy => "balanced_accuracy",
            Metric::F1 => "f1",
            Metric::Auc => "auc",
            Metric::Rmse => "rmse",
            Metric::Mae => "mae",
            Metric::R2 => "r2",
        }
    }

    /// Whether less is better.
    pub fn is_loss(self) -> bool {
        matches!(self, Metric::Rmse | Metric::Mae)
    }

    fn classifies(self) -> bool {
        !matches!(self, Metric::Rmse | Metric::Mae | Metric::R2)
    }

    /// The metric that was asked for, if it suits the model, or else the model's default.
    pub(crate) fn for_model(model: &Model, asked: Option<Metric>) -> Result<Metric> {
        let Some((prediction, _)) = model.problem().prediction.as_ref().zip(target(model.problem())) else {
            refuse!(
                "{} has no `predict` line with a target to compare it with, so it cannot be tuned; labels are compared with `predict sign(…)`",
                model.name()
            );
        };
        let suitable: Vec<_> =
            Metric::ALL.into_iter().filter(|own| own.classifies() == prediction.classifies).collect();
        match asked {
            Some(metric) if !suitable.contains(&metric) => {
                let names: Vec<_> = suitable.iter().map(|own| own.name()).collect();
                refuse!("`{}` is no metric for {}; use {}", metric.name(), model.name(), names.join(", "))
            }
            _ => Ok(asked.unwrap_or(suitable[0])),
        }
    }
}

/// The chance that a positive row has a higher value than a negative one; a tie counts half.
fn area(values: &[f64], is_positive: impl Fn(usize) -> bool, weights: Option<&[f64]>) -> f64 {
    let mut rows: Vec<_> = (0..values.len()).collect();
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut positives, mut negatives, mut pairs) = (0.0, 0.0, 0.0);
    for tied in rows.chunk_by(|&a, &b| values[a] == values[b]) {
        let weight = |side: bool| -> f64 {
            tied.iter().filter(|&&row| is_positive(row) == side).map(|&row| weights.map_or(1.0, |all| all[row])).sum()
        };
        pairs += weight(true) * (negatives + weight(false) / 2.0);
        (positives, negatives) = (positives + weight(true), negatives + weight(false));
    }
    pairs / (positives * negatives)
}

fn f1(confusion: &[Vec<f64>], class: usize) -> f64 {
    let (actual, predicted) =
        (confusion[class].iter().sum::<f64>(), confusion.iter().map(|row| row[class]).sum::<f64>());
    2.0 * confusion[class][class] / (actual + predicted)
}

impl Predictions {
    /// One metric, if the data has the targets and the metric is defined on them.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        // With two classes the one decision value speaks for the second.
        let classes = usize::from(self.decisions.len() == 1)..self.classes.len();
        let mean = |of: &dyn Fn(usize) -> f64| {
            let values: Vec<_> = classes.clone().map(of).filter(|value| value.is_finite()).collect();
            values.iter().sum::<f64>() / values.len() as f64
        };
        let value = match (metric, self.scores()?, self.target.as_ref()?) {
            (Metric::Accuracy, Scores::Classes { accuracy, .. }, _) => *accuracy,
            (Metric::BalancedAccuracy, Scores::Classes { balanced_accuracy, .. }, _) => *balanced_accuracy,
            (Metric::F1, Scores::Classes { confusion, .. }, _) => mean(&|class| f1(confusion, class)),
            (Metric::Auc, _, Column::Labels(labels)) => mean(&|class| {
                let values = &self.decisions[class - classes.start];
                area(values, |row| labels.codes[row] as usize == class, self.weights.as_deref())
            }),
            (Metric::Rmse, Scores::Values { rmse, .. }, _) => *rmse,
            (Metric::Mae, Scores::Values { mae, .. }, _) => *mae,
            (Metric::R2, Scores::Values { r2, .. }, _) => *r2,
            _ => return None,
        };
        value.is_finite().then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_area_counts_ties_half_and_rows_by_weight() {
        let (values, is_positive) = ([0.1, 0.4, 0.4, 0.8], |row: usize| row >= 2);
        assert_eq!(area(&values, is_positive, None), 3.5 / 4.0);
        assert_eq!(area(&values, is_positive, Some(&[1.0, 3.0, 1.0, 1.0])), 6.5 / 8.0);
        assert!(area(&values, |_| true, None).is_nan());
    }

    #[test]
    fn f1_is_the_harmonic_mean_of_precision_and_recall() {
        assert_eq!(f1(&[vec![5.0, 1.0], vec![3.0, 4.0]], 1), 2.0 / 3.0);
    }
}
