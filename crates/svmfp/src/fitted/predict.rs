//! Evaluates a fitted model on new rows, with the evaluator that certified it.

use super::{Fitted, Machine, Scores, StoredVector, calibration, metric};
use crate::error::refuse;
use crate::{Error, Result};
use std::sync::{Arc, OnceLock};
use svmfp_data::{Column, Dataset, Options, Source};
use svmfp_instance::{Array, Instance, Space, Value, Values, Vector};
use svmfp_kernel::{Expansion, Kernel, Points};
use svmfp_lang::{Expr, Factor, InputKind, Name};

/// What a fitted model says of some rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Predictions {
    /// The decision values: one column, or with more than two classes one score for each class.
    pub decisions: Vec<Vec<f64>>,
    /// For a classifier, each row's position in `classes`.
    pub codes: Option<Vec<u32>>,
    /// The classes of a classifier. Those of a model without labels are `-1` and `1`.
    pub classes: Vec<String>,
    /// Each row's position in its file.
    pub origin: Vec<usize>,
    /// One column for each class, from [`Fitted::predict_probabilities`]. The label's is the largest.
    pub probabilities: Option<Vec<Vec<f64>>>,
    /// The data's targets, if it has them.
    pub target: Option<Column>,
    pub(super) weights: Option<Vec<f64>>,
    scores: Option<Scores>,
}

impl Predictions {
    /// How they compare with the data's targets, if it has them.
    pub fn scores(&self) -> Option<&Scores> {
        self.scores.as_ref()
    }
}

/// One score for each class: its votes, plus less than half a vote of confidence, which breaks ties.
fn class_scores(machines: &[Machine], decisions: &[Vec<f64>], classes: usize) -> Vec<Vec<f64>> {
    let rows = decisions[0].len();
    let (mut votes, mut confidence) = (vec![vec![0.0; rows]; classes], vec![vec![0.0; rows]; classes]);
    for (pair, values) in machines.iter().filter_map(|machine| machine.pair).zip(decisions) {
        for (class, sign) in [(pair.0 as usize, -1.0), (pair.1 as usize, 1.0)] {
            votes[class]
                .iter_mut()
                .zip(values)
                .for_each(|(votes, value)| *votes += f64::from((*value > 0.0) == (sign > 0.0)));
            confidence[class].iter_mut().zip(values).for_each(|(total, value)| *total += sign * value);
        }
    }
    let score = |(votes, total): (&f64, &f64)| votes + total / (3.0 * (total.abs() + 1.0));
    votes.iter().zip(&confidence).map(|(votes, totals)| votes.iter().zip(totals).map(score).collect()).collect()
}

/// Each row's class: by the sign of the only decision value, or else the first of the highest scores.
fn winners(decisions: &[Vec<f64>]) -> Vec<u32> {
    let code = |row: usize| match decisions {
        [only] => u32::from(only[row] > 0.0),
        scores => {
            (0..scores.len()).rev().max_by(|&a, &b| scores[a][row].total_cmp(&scores[b][row])).unwrap_or_default()
                as u32
        }
    };
    (0..decisions[0].len()).map(code).collect()
}

/// The coordinates that an expression goes through one by one in a space: all of them, or none.
fn spelled_width(expr: &Expr, space: &Name, points: &Points) -> Result<usize> {
    /// The most that sparse rows may have beyond their number of entries.
    const MOST: usize = 1 << 24;
    let spells_out = expr.any(|factor| {
        matches!(factor, Factor::Call(call) if *call.atom == svmfp_lang::atoms::NORM_INF)
            || factor.shape().coordinate.as_ref() == Some(space)
    });
    let width = if spells_out { points.width() } else { 0 };
    if width > MOST.max(points.values().len()) {
        refuse!(
            "this prediction goes through every coordinate of `{space}`, and {width} are too many; renumber the features"
        );
    }
    Ok(width)
}

impl Fitted {
    /// The `predict` line's value, or that of a `let`.
    pub(super) fn expression(&self, name: Option<&str>) -> Result<&Expr> {
        let lets = &self.program.definitions;
        let known = || lets.iter().map(|own| &*own.0).collect::<Vec<_>>().join(", ");
        match name {
            Some(name) => {
                lets.iter().find(|own| svmfp_lang::names::same(&own.0, name)).map(|own| &own.1).ok_or_else(|| {
                    Error::Usage(format!(
                        "{} has no `let {name}[i]` that new rows have a value for; it has: {}",
                        self.name(),
                        known()
                    ))
                })
            }
            None => self.program.prediction.as_ref().map(|own| &own.value).ok_or_else(|| {
                Error::Usage(format!("{} has no `predict` line; `inspect` shows its solution", self.name()))
            }),
        }
    }

    /// Whether it predicts classes.
    pub fn classifies(&self) -> bool {
        self.program.prediction.as_ref().is_some_and(|own| own.classifies)
    }

    /// The inputs that the prediction needs, or those that the named `let` needs.
    pub fn needs(&self, name: Option<&str>) -> Result<Vec<&str>> {
        let expr = self.expression(name)?;
        Ok(self.program.inputs.iter().map(|input| &*input.name).filter(|name| expr.mentions(name)).collect())
    }

    /// Reads rows to predict, with their targets if they have any; `-` is standard input.
    pub fn read(&self, path: Option<&std::path::Path>, options: &Options) -> Result<Source> {
        Ok(self.recipe().read(path, &self.needs(None)?, options)?)
    }

    /// The expansion that gives the named vectors of one space, for every machine in turn.
    fn expansion(&self, space: &str, names: &[String]) -> Arc<Expansion> {
        let mut prepared = self.expansions.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let make = || {
            let vectors = self.machines().iter().flat_map(|machine| names.iter().map(|name| machine.vectors.get(name)));
            let (entries, stored): (Vec<_>, _) = (
                vectors.map(|own| own.map(|own| own.entries.clone()).unwrap_or_default()).collect(),
                &self.spaces()[space],
            );
            if stored.kernel != Kernel::Linear {
                return Arc::new(Expansion::new(stored.support.clone(), stored.kernel, entries));
            }
            let ends = std::iter::once(0)
                .chain(entries.iter().scan(0, |end, own| Some(*end + own.len()).inspect(|next| *end = *next)))
                .collect();
            let (indices, values): (Vec<_>, Vec<_>) = entries.concat().into_iter().unzip();
            let shape = (entries.len(), indices.iter().max().map_or(0, |last| *last as usize + 1));
            let support = Points::Sparse(sprs::CsMatI::new(shape, ends, indices, values));
            Arc::new(Expansion::new(
                Arc::new(support),
                Kernel::Linear,
                (0..entries.len() as u32).map(|row| vec![(row, 1.0)]).collect(),
            ))
        };
        prepared.entry(names.to_vec()).or_insert_with(make).clone()
    }

    fn instance(&self, expr: &Expr, mut data: Dataset) -> Result<Instance> {
        let mut instance = Instance { rows: data.rows, ..Instance::default() };
        for input in self.program.inputs.iter().filter(|input| expr.mentions(&input.name)) {
            let name = input.name.clone();
            match (input.kind, data.columns.remove(&*name), self.spaces().get(&*name)) {
                (InputKind::Features, Some(Column::Features(points)), Some(space)) => {
                    let is_own_norm =
                        |factor: &Factor| matches!(factor, Factor::Dot(u, v) if u == v && u.mentions(&name));
                    if space.kernel == Kernel::Precomputed && expr.any(is_own_norm) {
                        refuse!(
                            "this prediction needs each new row's kernel value with itself, which a precomputed kernel does not hold"
                        );
                    }
                    instance.spaces.insert(name, Space::for_evaluation(Arc::new(points), space.kernel));
                }
                (InputKind::Values, Some(Column::Values(values)), _) => {
                    drop(instance.columns.insert(name, Array::column(values)))
                }
                (InputKind::Labels, Some(Column::Labels(labels)), _) if labels.classes.len() <= 2 => {
                    instance.columns.insert(
                        name,
                        Array::column(labels.codes.iter().map(|&code| 2.0 * f64::from(code) - 1.0).collect()),
                    );
                }
                _ => refuse!(
                    "the prediction needs the input `{name}`, of kind `{}` and with at most two classes if it has any",
                    input.kind.word()
                ),
            }
        }
        Ok(instance)
    }

    /// The value of the `predict` line, or of a named `let`, on each row, for each machine.
    pub fn evaluate(&self, name: Option<&str>, data: Dataset) -> Result<Vec<Vec<f64>>> {
        let expr = self.expression(name)?;
        let (instance, mut points) = (self.instance(expr, data)?, vec![Values::default(); self.machines().len()]);
        for (space_name, space) in &instance.spaces {
            let is_used =
                |(name, vector): &(&String, &StoredVector)| *vector.space == **space_name && expr.mentions(name);
            let names: Vec<_> = self.machines()[0].vectors.iter().filter(is_used).map(|own| own.0.clone()).collect();
            let spreads = self
                .machines()
                .iter()
                .flat_map(|machine| machine.vectors.iter().filter(is_used))
                .map(|own| own.1.spread);
            let accuracy = self.stored.tolerance / 10.0 * spreads.fold(f64::INFINITY, f64::min);
            let mut margins = self.expansion(space_name, &names).apply(&space.points, accuracy).into_iter();
            let width = spelled_width(expr, space_name, &space.points)?;
            for (values, machine) in points.iter_mut().zip(self.machines()) {
                for (name, margins) in names.iter().zip(&mut margins) {
                    let mut coordinates = vec![0.0; width];
                    let entries = machine.vectors.get(name).into_iter().flat_map(|own| &own.entries);
                    entries.for_each(|&(j, value)| {
                        coordinates.get_mut(j as usize).into_iter().for_each(|own| *own = value)
                    });
                    let vector =
                        Vector { margins: OnceLock::from(Array::column(margins)), ..Vector::explicit(coordinates) };
                    values.set(&name.as_str().into(), Value::Vector(Arc::new(vector)));
                }
            }
        }
        let evaluate = |(mut values, machine): (Values, &Machine)| {
            machine.numbers.iter().for_each(|(name, value)| values.set_numbers(&name.as_str().into(), *value));
            instance.with(&values).numbers(expr).to_column(instance.rows)
        };
        Ok(points.into_iter().zip(self.machines()).map(evaluate).collect())
    }

    /// Predicts prepared rows, and scores the predictions if the rows have their targets.
    pub fn predict(&self, data: Dataset) -> Result<Predictions> {
        self.predict_with(data, false)
    }

    /// As [`Fitted::predict`], with the probability of each class.
    pub fn predict_probabilities(&self, data: Dataset) -> Result<Predictions> {
        if !self.is_calibrated() {
            refuse!("this model has no probabilities; fit it with `--probability`");
        }
        self.predict_with(data, true)
    }

    fn predict_with(&self, mut data: Dataset, with_probabilities: bool) -> Result<Predictions> {
        let target = metric::target(&self.program).and_then(|name| data.columns.remove(name));
        let (origin, weights) = (std::mem::take(&mut data.origin), data.weights.take());
        let (mut decisions, classes) =
            (self.evaluate(None, data)?, self.classes().map_or(vec!["-1".into(), "1".into()], <[_]>::to_vec));
        if let Some(row) = decisions.iter().find_map(|column| column.iter().position(|value| !value.is_finite())) {
            refuse!(
                "the prediction for row {} is not a finite number; its features may be far outside those of the training data",
                origin.get(row).map_or(row, |row| *row) + 1
            );
        }
        let odds = with_probabilities.then(|| self.odds_against(&decisions, classes.len()));
        if decisions.len() > 1 {
            decisions = class_scores(self.machines(), &decisions, classes.len());
        }
        let codes = (self.classifies() || decisions.len() > 1).then(|| winners(&decisions));
        let scores = target.as_ref().and_then(|own| Scores::new(own, codes.as_deref(), &decisions, weights.as_deref()));
        Ok(Predictions {
            classes: if codes.is_some() { classes } else { Vec::new() },
            probabilities: odds.zip(codes.as_ref()).map(|(odds, codes)| calibration::probabilities(odds, codes)),
            decisions,
            codes,
            origin,
            target,
            weights,
            scores,
        })
    }
}
