//! The prepared data of a job, and its division into one instance for each pair of classes.

use crate::error::refuse;
use crate::{Error, Job, Result};
use std::collections::BTreeMap;
use std::sync::Arc;
use svmfp_data::{Column, Dataset, Labels};
use svmfp_instance::{Array, Instance, Space};
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::Name;

/// The prepared data of all rows.
#[derive(Clone, Default)]
pub(crate) struct Samples {
    pub spaces: BTreeMap<Name, (Arc<Points>, Kernel)>,
    columns: BTreeMap<Name, Array>,
    weights: Option<Array>,
    /// Each row's position in the source.
    pub origin: Vec<usize>,
    /// The first `labels` input, whose classes are told apart.
    pub labels: Option<(Name, Labels)>,
}

/// One problem to solve: all rows, or those of two classes.
pub(crate) struct Subproblem {
    /// The classes that are −1 and +1.
    pub pair: Option<(u32, u32)>,
    pub rows: Vec<usize>,
}

fn signs(labels: &Labels, rows: impl Iterator<Item = usize>, positive: u32) -> Array {
    Array::column(rows.map(|row| if labels.codes[row] == positive { 1.0 } else { -1.0 }).collect())
}

impl Samples {
    pub fn new(job: &Job, mut data: Dataset) -> Result<Samples> {
        let mut samples = Samples { origin: data.origin, ..Samples::default() };
        for name in job.model().problem().inputs.iter().map(|input| input.name.clone()) {
            match data.columns.remove(&*name) {
                Some(Column::Features(points)) => {
                    let kernel =
                        job.kernels[&name].resolve(|| svmfp_kernel::scale_gamma(&points, data.weights.as_deref()));
                    samples.spaces.insert(name, (Arc::new(points), kernel));
                }
                Some(Column::Values(values)) => drop(samples.columns.insert(name, Array::column(values))),
                Some(Column::Labels(labels)) => match (&labels.classes[..], &samples.labels) {
                    ([only], _) => refuse!(
                        "`{name}` has only one class, `{}`, among the training rows; it needs at least two",
                        only.escape_debug()
                    ),
                    (_, None) => samples.labels = Some((name, labels)),
                    ([_, _], _) => drop(samples.columns.insert(name, signs(&labels, 0..data.rows, 1))),
                    (classes, _) => refuse!(
                        "`{name}` has {} classes, and only the first `labels` input may have more than two",
                        classes.len()
                    ),
                },
                None => refuse!("the data has no input `{name}`"),
            }
        }
        samples.weights = data.weights.map(Array::column);
        Ok(samples)
    }

    pub fn subproblems(&self) -> Vec<Subproblem> {
        let whole = |pair| vec![Subproblem { pair, rows: (0..self.origin.len()).collect() }];
        let labels = match &self.labels {
            None => return whole(None),
            Some((_, labels)) if labels.classes.len() == 2 => return whole(Some((0, 1))),
            Some((_, labels)) => labels,
        };
        let mut members = vec![Vec::new(); labels.classes.len()];
        labels.codes.iter().enumerate().for_each(|(row, &code)| members[code as usize].push(row));
        let pairs = (0..members.len()).flat_map(|first| (first + 1..members.len()).map(move |second| (first, second)));
        let of_pair = |(first, second): (usize, usize)| {
            let mut rows = [&members[first][..], &members[second]].concat();
            rows.sort();
            Subproblem { pair: Some((first as u32, second as u32)), rows }
        };
        pairs.map(of_pair).collect()
    }

    /// The samples of some rows. The columns of a precomputed kernel are the rows of the source, so they follow.
    fn select(&self, points: &Arc<Points>, kernel: Kernel, rows: &[usize]) -> Arc<Points> {
        let is_whole = rows.len() == points.width() && rows.len() == points.rows();
        match kernel {
            Kernel::Precomputed if !is_whole && self.origin.iter().all(|&row| row < points.width()) => {
                let values =
                    rows.iter().flat_map(|&i| rows.iter().map(move |&k| points.row(i).get(self.origin[k]))).collect();
                Arc::new(Points::Dense { rows: rows.len(), width: rows.len(), values })
            }
            _ if rows.len() == points.rows() => points.clone(),
            _ => Arc::new(points.select(rows)),
        }
    }

    pub fn instance(&self, job: &Job, Subproblem { pair, rows }: &Subproblem) -> Result<Instance> {
        let select = |column: &Array| {
            if rows.len() == self.origin.len() {
                column.clone()
            } else {
                Array::column(rows.iter().map(|&row| column.at(row, 0)).collect())
            }
        };
        let mut columns: BTreeMap<_, _> =
            self.columns.iter().map(|(name, column)| (name.clone(), select(column))).collect();
        columns.extend(
            self.labels
                .as_ref()
                .zip(*pair)
                .map(|((name, labels), pair)| (name.clone(), signs(labels, rows.iter().copied(), pair.1))),
        );
        let space = |(name, (points, kernel)): (&Name, &(Arc<Points>, Kernel))| {
            let space =
                Space::for_training(self.select(points, *kernel, rows), *kernel, !job.plan.coordinates.contains(name));
            space
                .map(|space| (name.clone(), space))
                .map_err(|error| Error::Usage(format!("the kernel of `{name}`: {error}")))
        };
        Ok(Instance {
            rows: rows.len(),
            weights: self.weights.as_ref().map(select),
            columns,
            spaces: self.spaces.iter().map(space).collect::<Result<_>>()?,
        })
    }
}
