//! The solution of one subproblem, reduced to what outlives the solve.

use crate::Report;
use crate::samples::Subproblem;
use crate::solve::Session;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use svmfp_instance::{Space, Value, Values, Vector};
use svmfp_kernel::Kernel;
use svmfp_lang::{Expr, Factor, Name, Problem, Symbol, names};

/// A vector of a feature space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredVector {
    /// The `features` input.
    pub space: String,
    /// Under the linear kernel, its non-zero coordinates. Under a precomputed one, columns with their coefficients.
    /// Otherwise, rows of the space's support vectors with their coefficients.
    pub entries: Vec<(u32, f64)>,
    /// How much its inner products with the training rows vary, which is the scale of its predictions.
    pub spread: f64,
}

/// One solved problem: the model itself, or that of one pair of classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The classes that are −1 and +1.
    pub pair: Option<(u32, u32)>,
    /// Its certificate.
    pub report: Report,
    /// The parameters, the scalar variables and the frozen sums.
    pub numbers: BTreeMap<String, f64>,
    /// The vector variables and the frozen vectors.
    pub vectors: BTreeMap<String, StoredVector>,
    /// Each training row's position in its file, from 0.
    pub rows: Vec<u32>,
    /// The rows that the decision function rests on, as positions in their file.
    pub support: Vec<u32>,
    /// For each training row: the multipliers as row totals, the per-sample variables and the `let` values.
    pub columns: Vec<(String, Vec<f64>)>,
    /// The training rows on the wrong side, for a classifier.
    pub errors: Option<usize>,
}

fn nonzero(values: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    values.iter().copied().enumerate().filter(|own| own.1 != 0.0)
}

/// A vector's entries, where the support vectors are still numbered as rows of the training data.
fn entries(vector: &Vector, space: &Space, rows: &[usize], origin: &[usize]) -> Vec<(u32, f64)> {
    let index = |at: usize| match space.kernel {
        Kernel::Linear => space.features.as_ref().map_or(at as u32, |features| features[at]),
        Kernel::Precomputed => origin[at] as u32,
        _ => rows[at] as u32,
    };
    let values = if space.is_linear() { &vector.coordinates } else { &vector.coefficients };
    values.iter().flat_map(|own| nonzero(own.values())).map(|(at, value)| (index(at), value)).collect()
}

/// The names of the per-sample multipliers that the user named, and then those that the dual named.
fn multipliers(model: &Problem, dual: Option<&Problem>) -> Vec<Name> {
    let mut all: Vec<_> = model
        .constraints
        .iter()
        .filter(|own| own.shape().sample && !names::is_hidden(&own.name))
        .map(|own| own.name.clone())
        .collect();
    model.expressions().for_each(|expr| {
        expr.walk(&mut |factor| match factor {
            Factor::Call(call) if factor.shape().sample => all.extend(call.label.clone()),
            _ => {}
        })
    });
    all.extend(dual.iter().flat_map(|dual| &dual.variables).filter(|own| own.shape.sample).map(|own| own.name.clone()));
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|name| seen.insert(name.clone()));
    all
}

impl Machine {
    pub(crate) fn new(
        session: &Session,
        values: &Values,
        report: Report,
        subproblem: &Subproblem,
        origin: &[usize],
    ) -> Machine {
        let (plan, instance) = (&session.plan, &session.context.instance);
        let (model, evaluator) = (plan.compiler.model(), instance.with(values));
        let column = |expr: &Expr| evaluator.numbers(expr).to_column(instance.rows);
        let mut numbers: BTreeMap<_, _> =
            model.parameters.iter().filter_map(|own| Some((own.name.to_string(), values.number(&own.name)?))).collect();
        let (mut vectors, mut used) = (BTreeMap::new(), None::<Vec<bool>>);
        for (symbol, expr) in &plan.predictor.variables {
            match (evaluator.shaped(symbol, expr), symbol.shape.space()) {
                (Value::Vector(vector), Some(name)) => {
                    let space = &instance.spaces[name];
                    let stored = StoredVector {
                        space: name.to_string(),
                        entries: entries(&vector, space, &subproblem.rows, origin),
                        spread: vector.margins(space).spread(),
                    };
                    vectors.insert(symbol.name.to_string(), stored);
                    let decides =
                        plan.predictor.parsed.prediction.as_ref().is_none_or(|own| own.value.mentions(&symbol.name));
                    if let Some(coefficients) = vector.coefficients.as_ref().filter(|_| decides) {
                        nonzero(coefficients.values())
                            .for_each(|(at, _)| used.get_or_insert_with(|| vec![false; instance.rows])[at] = true);
                    }
                }
                _ => drop(numbers.insert(symbol.name.to_string(), evaluator.number(expr))),
            }
        }

        let dual = plan.compiler.dual().ok().map(|dual| &dual.problem);
        let totals = |name: Name| {
            Some((
                name.to_string(),
                values.numbers(&name)?.times(&instance.weights.clone().unwrap_or(1.0.into())).to_column(instance.rows),
            ))
        };
        let mut columns: Vec<_> =
            multipliers(model, dual).into_iter().filter(|_| plan.ratio.is_none()).filter_map(totals).collect();
        // A vector that was solved for in coordinates rests on the rows whose multipliers are not zero.
        let used =
            used.unwrap_or_else(|| (0..instance.rows).map(|at| columns.iter().any(|own| own.1[at] != 0.0)).collect());
        let per_sample = |own: &&Symbol| own.shape.sample;
        columns
            .extend(model.variables.iter().filter(per_sample).map(|own| (own.name.to_string(), column(&own.into()))));
        let lets = model.definitions.iter().filter(|own| own.1.shape().sample && own.1.shape().space().is_none());
        columns.extend(lets.map(|(name, body)| (name.to_string(), column(body))));

        let labels = model
            .inputs
            .iter()
            .find(|own| own.kind == svmfp_lang::InputKind::Labels)
            .map(|own| &instance.columns[&own.name]);
        let wrong = |(prediction, labels): (&svmfp_lang::Prediction, &svmfp_instance::Array)| {
            column(&prediction.value)
                .iter()
                .zip(labels.values())
                .filter(|(value, label)| (**value > 0.0) != (**label > 0.0))
                .count()
        };
        let errors = model.prediction.as_ref().filter(|own| own.classifies).zip(labels).map(wrong);
        let support: Vec<_> = origin.iter().zip(used).filter(|own| own.1).map(|own| *own.0 as u32).collect();
        let report = Report { support_vectors: support.len(), ..report };
        Machine {
            pair: subproblem.pair,
            report,
            numbers,
            vectors,
            rows: origin.iter().map(|&row| row as u32).collect(),
            support,
            columns,
            errors,
        }
    }
}
