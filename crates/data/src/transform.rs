//! The fitted preparation of one features input: filling, scaling and one-hot indicators.

use serde::{Deserialize, Serialize};

use crate::statistics::{Slots, Summary, summarise};
use crate::{Labels, Missing, Options, Points, Scale};

/// Maps the features as read to those that the model sees: the numbers, and then the indicators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transform {
    /// The number of numeric features.
    width: usize,
    slots: Slots,
    /// One for each slot; none if the numbers stay as they are.
    maps: Vec<Affine>,
    /// Whether features are shifted as well as divided. That would fill a large sparse matrix.
    pub shifts: bool,
    /// The levels of each one-hot column.
    pub levels: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Affine {
    /// What stands in for a missing value.
    mean: f64,
    shift: f64,
    divisor: f64,
}

impl Affine {
    fn new(summary: &Summary, scale: Option<Scale>, shifts: bool) -> Self {
        let (shift, divisor) = match scale {
            Some(Scale::Standard) => (summary.mean, summary.deviation),
            Some(Scale::Range) => (summary.min, summary.range()),
            None => (0.0, 1.0),
        };
        Self {
            mean: summary.mean,
            shift: if shifts { shift } else { 0.0 },
            divisor: if divisor > 0.0 { divisor } else { 1.0 },
        }
    }

    #[inline]
    fn apply(&self, value: f64) -> f64 {
        (if value.is_nan() { self.mean } else { value } - self.shift) / self.divisor
    }
}

/// Whether a matrix of this size is worth storing with its zeros.
fn fits_dense(rows: usize, width: usize, stored: usize) -> bool {
    rows.saturating_mul(width) <= (1 << 22).max(4 * stored)
}

impl Transform {
    pub fn fit(
        matrix: &Points,
        categories: &[Labels],
        rows: &[usize],
        weight: impl Fn(usize) -> f64,
        options: &Options,
    ) -> Self {
        let width = matrix.width();
        let shifts = options.scale.is_some() && fits_dense(matrix.rows(), width, matrix.values().len());
        let levels = categories.iter().map(|levels| levels.present(rows)).collect();
        if options.scale.is_none() && options.missing != Some(Missing::Mean) {
            return Self { width, slots: Slots::All(0), maps: Vec::new(), shifts, levels };
        }
        let slots = if shifts { Slots::All(width) } else { Slots::new(matrix, rows) };
        let summaries = summarise(matrix, &slots, rows, weight);
        let maps = summaries.iter().map(|summary| Affine::new(summary, options.scale, shifts)).collect();
        Self { width, slots, maps, shifts, levels }
    }

    /// Whether it has a map for each slot, and takes the given number of features.
    pub fn is_consistent(&self, width: usize) -> bool {
        let is_sorted = !matches!(&self.slots, Slots::Only(columns) if !columns.is_sorted_by(|a, b| a < b));
        let covers = self.maps.len() == self.slots.len() && (!self.shifts || self.slots == Slots::All(width));
        is_sorted && covers && self.width == width && width < u32::MAX as usize
    }

    /// Whether every feature that is present stays as it is.
    pub fn is_identity(&self) -> bool {
        self.levels.is_empty() && self.maps.iter().all(|map| map.shift == 0.0 && map.divisor == 1.0)
    }

    /// The number of features that the model sees.
    pub fn output_width(&self) -> usize {
        self.width + self.levels.iter().map(Vec::len).sum::<usize>()
    }

    /// A feature that training never saw stays as it is.
    #[inline]
    fn map(&self, column: usize, value: f64) -> f64 {
        match self.slots.of(column) {
            Some(slot) => self.maps[slot].apply(value),
            None if value.is_nan() => 0.0,
            None => value,
        }
    }

    /// Prepares a matrix of the trained width, or a sparse one of any.
    pub fn apply(&self, matrix: Points, categories: &[Labels]) -> Points {
        let matrix = self.map_numbers(matrix);
        if categories.is_empty() { matrix } else { self.add_indicators(&matrix, categories) }
    }

    fn map_numbers(&self, matrix: Points) -> Points {
        let width = matrix.width().max(self.width);
        if self.shifts && width > self.width {
            return Points::sparse(width, (0..matrix.rows()).map(|row| self.filled_row(&matrix, row)));
        }
        match if self.shifts { matrix.into_dense(width) } else { matrix } {
            matrix if self.maps.is_empty() && matrix.width() == width => matrix,
            Points::Dense { rows, width, mut values } => {
                for row in values.chunks_mut(width.max(1)) {
                    row.iter_mut().enumerate().for_each(|(column, value)| *value = self.map(column, *value));
                }
                Points::Dense { rows, width, values }
            }
            Points::Sparse(matrix) => {
                let (rows, (starts, indices, mut values)) = (matrix.rows(), matrix.into_raw_storage());
                values.iter_mut().zip(&indices).for_each(|(value, &column)| *value = self.map(column as usize, *value));
                Points::Sparse(crate::SparseRows::new((rows, width), starts, indices, values))
            }
        }
    }

    /// A sparse row with every trained feature mapped, absent or not, and then the unseen ones.
    fn filled_row(&self, matrix: &Points, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let mut entries: Vec<(usize, f64)> = (0..self.width).map(|column| (column, 0.0)).collect();
        for entry in matrix.row(row).entries() {
            if entry.0 < self.width { entries[entry.0] = entry } else { entries.push(entry) }
        }
        entries.into_iter().map(|(column, value)| (column, self.map(column, value)))
    }

    /// A level that is missing, or that training never saw, has no indicator.
    fn add_indicators(&self, numbers: &Points, categories: &[Labels]) -> Points {
        let mut width = self.width;
        let columns: Vec<_> = (categories.iter().zip(&self.levels))
            .map(|(cells, levels)| {
                width += levels.len();
                (width - levels.len(), cells.positions_in(levels), &cells.codes)
            })
            .collect();
        let indicators = |row: usize| {
            columns.iter().filter_map(move |(start, levels, codes)| {
                Some((start + (*levels.get(codes[row] as usize)?)? as usize, 1.0))
            })
        };
        let matrix =
            Points::sparse(width, (0..numbers.rows()).map(|row| numbers.row(row).entries().chain(indicators(row))));
        if fits_dense(matrix.rows(), width, matrix.values().len()) { matrix.into_dense(width) } else { matrix }
    }
}
