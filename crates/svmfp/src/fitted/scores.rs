//! How well predictions match their targets.

use super::{Fitted, metric};
use serde::Serialize;
use svmfp_data::{Column, Source};

/// Scores on rows with known targets. Rows count by their weights.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Scores {
    /// Those of a classifier.
    Classes {
        /// The share of rows that are right.
        accuracy: f64,
        /// The mean of that share over the classes.
        balanced_accuracy: f64,
        /// The weight of the rows of each true class, by predicted class. Labels that training never saw come last.
        confusion: Vec<Vec<f64>>,
    },
    /// Those of a regressor.
    Values {
        /// The root of the mean squared error.
        rmse: f64,
        /// The mean absolute error.
        mae: f64,
        /// The share of the targets' variance that is explained.
        r2: f64,
    },
}

impl Scores {
    pub(super) fn new(
        target: &Column,
        codes: Option<&[u32]>,
        decisions: &[Vec<f64>],
        weights: Option<&[f64]>,
    ) -> Option<Scores> {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let total = Some((0..target.rows()).map(weight).sum::<f64>()).filter(|total| *total > 0.0)?;
        let mean = |of: &dyn Fn(usize) -> f64| (0..target.rows()).map(|row| weight(row) * of(row)).sum::<f64>() / total;
        match (target, codes) {
            (Column::Labels(labels), Some(codes)) => {
                let known = decisions.len().max(2);
                let mut confusion = vec![vec![0.0; known]; labels.classes.len().max(known)];
                labels
                    .codes
                    .iter()
                    .zip(codes)
                    .enumerate()
                    .for_each(|(row, (&truth, &code))| confusion[truth as usize][code as usize] += weight(row));
                let recalls: Vec<_> = confusion
                    .iter()
                    .enumerate()
                    .map(|(class, row)| row.get(class).unwrap_or(&0.0) / row.iter().sum::<f64>())
                    .filter(|own| own.is_finite())
                    .collect();
                let accuracy = mean(&|row| f64::from(labels.codes[row] == codes[row]));
                Some(Scores::Classes {
                    accuracy,
                    balanced_accuracy: recalls.iter().sum::<f64>() / recalls.len() as f64,
                    confusion,
                })
            }
            (Column::Values(targets), None) => {
                let (error, centre) = (|row: usize| decisions[0][row] - targets[row], mean(&|row| targets[row]));
                let squared = mean(&|row| error(row).powi(2));
                Some(Scores::Values {
                    rmse: squared.sqrt(),
                    mae: mean(&|row| error(row).abs()),
                    r2: 1.0 - squared / mean(&|row| (targets[row] - centre).powi(2)),
                })
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for Scores {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits = |value: &f64| crate::significant(*value, 4);
        match self {
            Scores::Classes { accuracy, balanced_accuracy, .. } => write!(
                formatter,
                "accuracy {:.2}%, balanced accuracy {:.2}%",
                100.0 * accuracy,
                100.0 * balanced_accuracy
            ),
            Scores::Values { rmse, mae, r2 } => {
                write!(formatter, "RMSE {}, MAE {}, R² {}", digits(rmse), digits(mae), digits(r2))
            }
        }
    }
}

impl Fitted {
    /// What a reader of the predictions for some data must know: that targets are missing, that training never saw
    /// some of its labels or levels, or that its indices may count differently.
    pub fn warnings(&self, source: &Source) -> Vec<String> {
        let (target, rows) = (metric::target(&self.program), source.rows());
        let gaps = target.and_then(|name| source.gaps(name)).filter(|gaps| *gaps < rows);
        let warnings = [
            gaps.map(|gaps| {
                format!("there are no scores: the target is missing or unreadable in {gaps} of {rows} rows")
            }),
            target.and_then(|name| self.recipe().unseen_labels(source, name)),
        ];
        warnings.into_iter().flatten().chain(self.recipe().warnings(source)).collect()
    }
}
