//! Features that take few, evenly spaced values, such as indicators and pixels, and so pack into bits or small integers.

use crate::points::Numbering;
use crate::{Points, Row};

/// The values `origin + step * k`, for `k` from 0 to `last`, give or take `slack`.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    origin: f64,
    pub step: f64,
    last: f64,
    pub slack: f64,
}

impl Grid {
    /// The coarsest grid of at most `steps` steps that holds every feature within `slack`. It is guessed from the
    /// `surveyed` rows, so that data on no grid is turned down quickly.
    pub fn find(points: &Points, surveyed: impl Iterator<Item = usize>, steps: u32, slack: f64) -> Option<Grid> {
        let mut values: Vec<f64> = surveyed.flat_map(|i| points.row(i).values()).copied().collect();
        values.extend(matches!(points, Points::Sparse(_)).then_some(0.0));
        let (origin, end) =
            values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &x| (x.min(low), x.max(high)));
        let grids =
            (1..=steps).map(|last| Grid { origin, step: (end - origin) / f64::from(last), last: last.into(), slack });
        let grid = grids
            .filter(|grid| grid.step > 100.0 * slack)
            .find(|grid| values.iter().all(|&x| grid.error(x) <= slack))?;
        points.map_rows(|row| f64::from(grid.holds(row, points.width()))).iter().all(|&held| held > 0.0).then_some(grid)
    }

    /// The number of the nearest value on the grid.
    #[inline]
    fn level(&self, x: f64) -> f64 {
        // Adding and subtracting this rounds to an integer, in a way that every instruction set can vectorise.
        const ROUNDER: f64 = 1.5 / f64::EPSILON;
        ((x - self.origin) * self.step.recip()).clamp(0.0, self.last) + ROUNDER - ROUNDER
    }

    #[inline]
    fn error(&self, x: f64) -> f64 {
        (self.origin + self.step * self.level(x) - x).abs()
    }

    /// Whether the row is on the grid, counting the zeros that fill it up to `width`.
    pub fn holds(&self, row: Row, width: usize) -> bool {
        let full = matches!(row, Row::Dense(values) if values.len() >= width);
        row.values().iter().fold(full || self.error(0.0) <= self.slack, |held, &x| held & (self.error(x) <= self.slack))
    }

    /// Writes each feature's level to a byte of `out`, and lists the features that have no place there.
    pub fn levels(&self, row: Row, numbering: &Numbering, out: &mut [u8], unseen: &mut Vec<f64>) {
        numbering.scatter(row, out, |_, x| self.level(x) as u8, unseen);
    }
}
