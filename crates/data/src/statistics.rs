//! Weighted statistics of each feature, in memory that follows the stored entries.

use serde::{Deserialize, Serialize};

use crate::Points;

/// The columns that have an entry in a table of per-column facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Slots {
    /// All below this width.
    All(usize),
    /// These, in rising order: the matrix has far more columns than entries.
    Only(Vec<usize>),
}

impl Slots {
    /// Slots for the columns that are stored in the given rows.
    pub fn new(matrix: &Points, rows: &[usize]) -> Self {
        let per_row = matrix.values().len().div_ceil(matrix.rows());
        if matrix.width() <= (1 << 12).max(per_row * rows.len()) {
            return Self::All(matrix.width());
        }
        let mut columns: Vec<usize> =
            rows.iter().flat_map(|&row| matrix.row(row).entries()).map(|entry| entry.0).collect();
        columns.sort_unstable();
        columns.dedup();
        Self::Only(columns)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::All(width) => *width,
            Self::Only(columns) => columns.len(),
        }
    }

    #[inline]
    pub fn of(&self, column: usize) -> Option<usize> {
        match self {
            Self::All(width) => (column < *width).then_some(column),
            Self::Only(columns) => columns.binary_search(&column).ok(),
        }
    }

    pub fn column(&self, slot: usize) -> usize {
        match self {
            Self::All(_) => slot,
            Self::Only(columns) => columns[slot],
        }
    }
}

/// The values of one feature, with absent entries as zeros and missing ones at the mean.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub min: f64,
    pub max: f64,
    pub mean: f64,
    pub deviation: f64,
}

/// What one pass over a feature's stored entries adds up. A share is a weight over a power of two above the
/// total, which is exact and lets no sum overflow.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: usize,
    stored_share: f64,
    missing_share: f64,
    values: f64,
    squares: f64,
}

/// Summarises each slot over some rows of positive weight.
pub(crate) fn summarise(matrix: &Points, slots: &Slots, rows: &[usize], weight: impl Fn(usize) -> f64) -> Vec<Summary> {
    let total: f64 = rows.iter().map(|&row| weight(row)).sum();
    let unit = total.log2().ceil().exp2().min(f64::MAX);
    let whole = total / unit;
    let entries = || {
        rows.iter().flat_map(|&row| {
            let share = weight(row) / unit;
            matrix.row(row).entries().filter_map(move |(column, value)| Some((slots.of(column)?, value, share)))
        })
    };
    let empty = Summary { min: f64::INFINITY, max: f64::NEG_INFINITY, mean: 0.0, deviation: 0.0 };
    let mut all = vec![(empty, Sums::default()); slots.len()];
    entries().for_each(|(slot, value, share)| {
        let (summary, sums) = &mut all[slot];
        (summary.min, summary.max) = (summary.min.min(value), summary.max.max(value));
        sums.count += 1;
        sums.stored_share += share;
        if value.is_nan() { sums.missing_share += share } else { sums.values += share * value }
    });
    for (summary, sums) in &mut all {
        if sums.count < rows.len() || summary.min > summary.max {
            (summary.min, summary.max) = (summary.min.min(0.0), summary.max.max(0.0));
        }
        summary.mean = (sums.values / (whole - sums.missing_share)).max(summary.min).min(summary.max);
    }
    // Deviations are summed in units of the range, so that their squares neither overflow nor vanish.
    let square = |summary: &Summary, value: f64| ((value - summary.mean) / summary.range()).powi(2).max(0.0);
    entries().for_each(|(slot, value, share)| all[slot].1.squares += share * square(&all[slot].0, value));
    let finish = |(summary, sums): (Summary, Sums)| {
        let absent =
            if sums.count < rows.len() { (whole - sums.stored_share).max(0.0) * square(&summary, 0.0) } else { 0.0 };
        Summary { deviation: summary.range() * ((sums.squares + absent) / whole).sqrt(), ..summary }
    };
    all.into_iter().map(finish).collect()
}

impl Summary {
    pub fn range(&self) -> f64 {
        (self.max - self.min).min(f64::MAX)
    }
}

/// If the widest feature spans a hundred times more than a quarter of the others: its column and that of the widest
/// of those, with their ranges. A sample of the rows is enough to tell.
pub(crate) fn imbalance(matrix: &Points, rows: &[usize]) -> Option<[(usize, f64); 2]> {
    const ENTRIES: usize = 1 << 14;
    let wanted = (ENTRIES * matrix.rows() / matrix.values().len().max(1)).max(16);
    let sample: Vec<usize> = rows.iter().copied().step_by(rows.len().div_ceil(wanted)).collect();
    let slots = Slots::new(matrix, &sample);
    let ranges = summarise(matrix, &slots, &sample, |_| 1.0).into_iter().map(|summary| summary.range());
    let mut ranges: Vec<_> =
        ranges.enumerate().filter(|pair| pair.1 > 0.0).map(|(slot, range)| (slots.column(slot), range)).collect();
    ranges.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (wide, narrow) = (*ranges.last()?, ranges[(ranges.len() - 1) / 4]);
    (wide.1 >= 100.0 * narrow.1).then_some([wide, narrow])
}
