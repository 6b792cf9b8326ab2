//! The figures of predictions, of a search and of a path.

use super::chart::{Chart, Scale, colour};
use crate::{Fitted, Path, PathPoint, Predictions, Trial, Tuning};
use svmfp_data::Column;

const BINS: usize = 36;
/// The most dots of one figure.
const DOTS: usize = 3000;

/// Evenly spread rows, few enough to draw.
pub fn drawn(rows: usize) -> impl Iterator<Item = usize> + Clone {
    (0..rows).step_by(rows.div_ceil(DOTS).max(1))
}

/// Overlaid histograms of named series, with a rule at zero.
fn histogram(label: &str, series: &[(&str, Vec<f64>)], caption: &str) -> String {
    let x = Scale::around(label, series.iter().flat_map(|own| own.1.iter().copied()), false);
    let count = |values: &[f64]| {
        let mut counts = [0.0_f64; BINS];
        values.iter().for_each(|value| counts[((x.share(*value) * BINS as f64) as usize).min(BINS - 1)] += 1.0);
        counts
    };
    let counts: Vec<_> = series.iter().map(|own| count(&own.1)).collect();
    let mut chart =
        Chart::new(x.clone(), Scale::up_to("rows", counts.as_flattened().iter().copied().fold(0.0, f64::max)));
    for (at, (counts, (name, _))) in counts.iter().zip(series).enumerate() {
        let edge = |bin: usize| x.at(bin as f64 / BINS as f64);
        let bars: Vec<_> = (0..BINS).map(|bin| [(edge(bin), 0.0), (edge(bin + 1), counts[bin])]).collect();
        chart.boxes(&bars, "bar", &colour(at));
        if series.len() > 1 {
            chart.key(name, &colour(at));
        }
    }
    chart.rule(0.0);
    chart.figure(caption)
}

fn against_targets(predicted: &[f64], targets: &[f64]) -> String {
    let scale = |label| Scale::around(label, predicted.iter().chain(targets).copied(), false);
    let mut chart = Chart::new(scale("target"), scale("prediction"));
    chart.lines(&[[0.0, 1.0].map(|end| (chart.x.at(end), chart.y.at(end))).to_vec()], "rule", "inherit");
    chart.dots(drawn(targets.len()).map(|row| (targets[row], predicted[row])), "dot", &colour(0));
    let residuals = predicted.iter().zip(targets).map(|(own, target)| own - target).collect();
    chart.figure("Predictions against their targets.")
        + &histogram("prediction − target", &[("", residuals)], "The errors.")
}

/// The margins of a classifier, or the errors of a regressor.
pub fn predictions(predictions: &Predictions) -> String {
    match (&predictions.decisions[..], &predictions.target) {
        ([values], Some(Column::Values(targets))) => against_targets(values, targets),
        ([values], Some(Column::Labels(labels))) => {
            let of_class = |class: usize| values.iter().zip(&labels.codes).filter(move |own| *own.1 as usize == class);
            let classes = labels.classes.iter().enumerate();
            let series: Vec<_> =
                classes.map(|(class, name)| (&**name, of_class(class).map(|own| *own.0).collect())).collect();
            histogram(
                "decision value",
                &series,
                "Margins: the decision values of each true class. The label changes at 0.",
            )
        }
        ([values], _) => histogram("decision value", &[("", values.clone())], "The decision values."),
        (scores, Some(Column::Labels(labels))) => {
            let margin = |(row, &code): (usize, &u32)| {
                let rivals = scores.iter().zip(0..).filter(|own| own.1 != code).map(|own| own.0[row]);
                Some(scores.get(code as usize)?[row] - rivals.fold(f64::NEG_INFINITY, f64::max))
            };
            let margins = labels.codes.iter().enumerate().filter_map(margin).collect();
            histogram(
                "margin in votes",
                &[("", margins)],
                "Margins: the true class's score less the best other. Below 0 is wrong.",
            )
        }
        _ => String::new(),
    }
}

/// The decision values of the training rows, which a fitted model has if a `let` line names them.
pub fn training(fitted: &Fitted, model: &svmfp_lang::Problem) -> Option<String> {
    let [machine] = fitted.machines() else { return None };
    let (name, _) =
        model.definitions.iter().find(|own| model.prediction.as_ref().is_some_and(|line| line.value == own.1))?;
    let (_, values) = machine.columns.iter().find(|own| *own.0 == **name)?;
    Some(histogram("decision value", &[("", values.clone())], "The decision values of the training rows."))
}

/// Whether values are better seen on a logarithmic axis.
fn spans_decades(values: impl Iterator<Item = f64>) -> bool {
    let (low, high) = values.fold((f64::INFINITY, 0.0_f64), |(low, high), own| (low.min(own), high.max(own)));
    low > 0.0 && high > 20.0 * low
}

/// The scores against one setting, if it is a number that varies.
pub fn tuning(tuning: &Tuning, name: &str) -> Option<String> {
    let point = |trial: &Trial| trial.setting(name)?.parse::<f64>().ok().zip(trial.score());
    let mut points: Vec<_> = tuning.trials.iter().filter_map(point).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    // The trials are ranked and the sort is stable, so the first at each value is the best.
    let envelope: Vec<_> = points.chunk_by(|a, b| a.0 == b.0).map(|same| same[0]).collect();
    let x = Scale::around(name, points.iter().map(|own| own.0), spans_decades(points.iter().map(|own| own.0)));
    let mut chart = Chart::new(x, Scale::around(tuning.metric.name(), points.iter().map(|own| own.1), false));
    chart.lines(&[(envelope.len() > 1).then_some(envelope)?], "line", &colour(0));
    chart.dots(drawn(points.len()).map(|at| points[at]), "dot", &colour(0));
    chart.dots(point(tuning.best()), "chosen", &colour(1));
    chart.key("a trial", &colour(0));
    chart.key("the one chosen", &colour(1));
    Some(chart.figure(&format!("Cross-validated {} by {name}; the line joins the best.", tuning.metric.name())))
}

/// The shares of support vectors and of training errors along a path.
pub fn path(path: &Path, fitted: &Fitted) -> String {
    let solved = || path.points.iter().filter(|point| point.report.message.is_none());
    let (own, is_log) =
        (fitted.report().parameters.get(&path.over), spans_decades(solved().map(|own| own.value)) && path.over != "nu");
    let x = Scale::around(&path.over, solved().map(|point| point.value).chain(own.copied()), is_log);
    let mut chart = Chart::new(x, Scale::up_to("share of the training rows", 1.0));
    type Count = fn(&PathPoint) -> Option<usize>;
    let counts: [(_, Count); 2] =
        [("support vectors", |point| Some(point.report.support_vectors)), ("errors", |point| point.errors)];
    for (at, (name, count)) in counts.into_iter().enumerate().take(if fitted.machines().len() > 1 { 1 } else { 2 }) {
        let share = |point: &PathPoint| Some((point.value, count(point)? as f64 / point.report.rows as f64));
        let points: Vec<_> = solved().filter_map(share).collect();
        if !points.is_empty() {
            chart.dots(points.clone(), "dot", &colour(at));
            chart.lines(&[points], "line", &colour(at));
            chart.key(name, &colour(at));
        }
    }
    own.into_iter().for_each(|value| chart.rule(*value));
    chart.figure(&format!("The solutions across the range of {}. The dashed line is this model.", path.over))
}
