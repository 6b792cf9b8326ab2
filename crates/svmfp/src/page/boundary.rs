//! The regions and the boundary of a classifier with two features.

use super::chart::{Chart, Scale, colour};
use super::figures::drawn;
use crate::{Fitted, Kernel, Points, Predictions};
use svmfp_data::{Column, Dataset};

/// The nodes of the grid along each axis.
const SIDE: usize = 140;

fn node(chart: &Chart, column: f64, row: f64) -> (f64, f64) {
    let share = |at: f64| (at / (SIDE - 1) as f64).clamp(0.0, 1.0);
    (chart.x.at(share(column)), chart.y.at(share(row)))
}

/// One class's nodes, as a rectangle for each run of them in a row.
fn region(chart: &Chart, codes: &[u32], class: u32) -> Vec<[(f64, f64); 2]> {
    let mut boxes = Vec::new();
    for (row, codes) in codes.chunks(SIDE).enumerate() {
        let (row, mut start) = (row as f64, -0.5);
        for run in codes.chunk_by(|a, b| a == b) {
            let end = start + run.len() as f64;
            boxes.extend((run[0] == class).then(|| [node(chart, start, row - 0.5), node(chart, end, row + 0.5)]));
            start = end;
        }
    }
    boxes
}

/// Where the values change sign, by marching squares.
fn contour(chart: &Chart, values: &[f64]) -> Vec<Vec<(f64, f64)>> {
    let crossing = |from: usize, to: usize| {
        let share = values[from] / (values[from] - values[to]);
        let between = |from: usize, to: usize| from as f64 + share * (to as f64 - from as f64);
        ((values[from] > 0.0) != (values[to] > 0.0))
            .then(|| node(chart, between(from % SIDE, to % SIDE), between(from / SIDE, to / SIDE)))
    };
    let segments = |at: usize| {
        let corners = [at, at + 1, at + SIDE + 1, at + SIDE, at];
        let ends: Vec<_> = corners.windows(2).filter_map(|edge| crossing(edge[0], edge[1])).collect();
        ends.chunks(2).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    (0..SIDE * (SIDE - 1)).filter(|at| at % SIDE + 1 < SIDE).flat_map(segments).collect()
}

/// The only input of a classifier, if it has two features.
pub fn plane(fitted: &Fitted) -> Option<&str> {
    let [input] = fitted.needs(None).ok()?[..] else { return None };
    let has_features = fitted.spaces().get(input)?.kernel != Kernel::Precomputed;
    (fitted.classifies() && has_features && fitted.recipe().width(input) == Some(2)).then_some(input)
}

/// The figure over some rows with their predictions, or else over the support vectors.
pub fn figure(fitted: &Fitted, rows: Option<(&Points, &Predictions)>) -> Option<String> {
    let input = plane(fitted)?;
    let points = Some(rows.map_or(&*fitted.spaces()[input].support, |own| own.0)).filter(|own| own.rows() > 0)?;
    let scale = |feature: usize| {
        let name = fitted.recipe().feature_name(input, feature).unwrap_or_default();
        let label = if fitted.recipe().is_identity(input) { name } else { format!("{name}, as prepared") };
        Scale::around(&label, (0..points.rows()).map(|row| points.row(row).get(feature)), false)
    };
    let (mut chart, nodes) = (Chart::new(scale(0), scale(1)), SIDE * SIDE);
    let values =
        (0..nodes).flat_map(|at| <[f64; 2]>::from(node(&chart, (at % SIDE) as f64, (at / SIDE) as f64))).collect();
    let columns = [(input.into(), Column::Features(Points::Dense { rows: nodes, width: 2, values }))].into();
    let grid = fitted.predict(Dataset { rows: nodes, columns, weights: None, origin: Vec::new() }).ok()?;
    for (class, name) in grid.classes.iter().enumerate() {
        chart.boxes(&region(&chart, grid.codes.as_ref()?, class as u32), "region", &colour(class));
        chart.key(name, &colour(class));
    }
    if let [values] = &grid.decisions[..] {
        chart.lines(&contour(&chart, values), "line", "inherit");
    }
    let place = |row: usize| (points.row(row).get(0), points.row(row).get(1));
    let Some((_, predictions)) = rows else {
        chart.dots(drawn(points.rows()).map(place), "dot", "inherit");
        return Some(chart.figure("The decision boundary, with the support vectors."));
    };
    let (codes, classes, by) = match &predictions.target {
        Some(Column::Labels(labels)) => (&labels.codes, labels.classes.len(), "true"),
        _ => (predictions.codes.as_ref()?, predictions.classes.len(), "predicted"),
    };
    for class in 0..classes {
        chart.dots(drawn(points.rows()).filter(|&row| codes[row] as usize == class).map(place), "dot", &colour(class));
    }
    Some(chart.figure(&format!("The decision boundary, with the rows by {by} class.")))
}
