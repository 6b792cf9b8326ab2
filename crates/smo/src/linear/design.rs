//! The problem as one tall matrix.
//!
//! Variable `v` has a column `a_v`: for each term, its sample times its coefficient times the root of the term's
//! weight, and then its coefficients in the equalities. The solver's `u` is laid out alike, with each term's `w` times
//! that root and then the multipliers, so that `a_v·u` is the part of the gradient that couples the variables.

use std::borrow::Cow;
use std::ops::Range;

use branches::prefetch_read_data;
use svmfp_kernel::{Points, Row, lanes};

use super::features::{Features, class_rows};
use super::sums;
use crate::BoxProblem;
use crate::circuits::representations;
use crate::classes::Classes;

/// The most cache lines of a row that are asked for; the processor follows a longer one by itself.
const PREFETCHED: usize = 16;

pub struct Design<'a> {
    pub problem: &'a BoxProblem,
    pub classes: &'a Classes,
    pub blocks: Vec<Block<'a>>,
    /// The number of features of all terms, after which come the equalities.
    pub features: usize,
    pub width: usize,
    /// The mean number of entries in a column.
    pub entries: f64,
    /// The least magnitude in each equality, other than zero.
    pub least_coefficients: Vec<f64>,
    /// Whether each equality follows from the earlier ones.
    pub is_redundant: Vec<bool>,
}

/// One term.
pub struct Block<'a> {
    pub source: &'a Features,
    /// Its place in `u`.
    pub range: Range<usize>,
    /// The root of its weight.
    pub gain: f64,
    pub coefficients: &'a [f64],
    norms: &'a [f64],
    /// Row starts and feature numbers, if it is sparse.
    sparse: Option<(Cow<'a, [usize]>, &'a [u32])>,
    values: &'a [f64],
}

impl Block<'_> {
    #[inline(always)]
    pub fn row(&self, sample: usize) -> Row<'_> {
        match &self.sparse {
            Some((starts, indices)) => {
                let range = starts[sample]..starts[sample + 1];
                Row::Sparse(&indices[range.clone()], &self.values[range])
            }
            None => Row::Dense(&self.values[sample * self.range.len()..][..self.range.len()]),
        }
    }

    /// A sample's inner product with this term's part of `u`.
    #[inline(always)]
    pub fn dot(&self, sample: usize, u: &[f64]) -> f64 {
        match self.row(sample) {
            Row::Dense(values) => lanes::dot(values, &u[self.range.clone()]),
            Row::Sparse(indices, values) => sums::sparse_dot(indices, values, &u[self.range.clone()]),
        }
    }

    /// The part of `w` that centring took out of the samples.
    pub fn constant(&self, problem: &BoxProblem) -> impl Iterator<Item = f64> {
        self.source.centre.iter().flat_map(|centre| {
            let sum: f64 = centre.rows.iter().map(|&(r, weight)| weight * problem.equalities[r].value).sum();
            centre.shift.iter().map(move |shift| sum * shift)
        })
    }
}

impl<'a> Design<'a> {
    pub fn new(problem: &'a BoxProblem, classes: &'a Classes, sources: &'a [Features]) -> Self {
        let (mut features, mut entries) = (0, problem.equalities.len() as f64);
        let blocks = problem.terms.iter().zip(sources).map(|(term, source)| {
            let (points, start) = (&*source.points, features);
            features += points.width();
            entries += points.values().len() as f64 / points.rows() as f64;
            let sparse = match points {
                Points::Sparse(matrix) => Some((matrix.proper_indptr(), matrix.indices())),
                Points::Dense { .. } => None,
            };
            let norms = source.centre.as_ref().map_or(term.gram.diagonal(), |centre| &centre.norms);
            let (range, gain, coefficients) = (start..features, term.weight.sqrt(), &term.coefficients[..]);
            Block { source, range, gain, coefficients, norms, sparse, values: points.values() }
        });
        let blocks = blocks.collect();
        let least = |(row, &unit): (&crate::Equality, &f64)| {
            let largest = if unit > f64::MIN_POSITIVE { unit } else { 1.0 };
            row.coefficients.iter().fold(largest, |least, a| if *a != 0.0 && a.abs() < least { a.abs() } else { least })
        };
        let least_coefficients = problem.equalities.iter().zip(&classes.units).map(least).collect();
        let rows = class_rows(classes);
        let is_redundant = (0..rows.len()).map(|r| !representations(&rows[..r], &rows[r]).is_empty()).collect();
        Design {
            is_redundant,
            problem,
            classes,
            least_coefficients,
            blocks,
            features,
            width: features + problem.equalities.len(),
            entries,
        }
    }

    /// About the cycles of one product with a column.
    pub fn cycles(&self) -> f64 {
        20.0 + 1.5 * self.entries
    }

    /// The terms in which a variable has a coefficient, with that times the gain.
    #[inline(always)]
    fn terms(&self, v: usize) -> impl Iterator<Item = (&Block<'a>, f64)> {
        self.blocks.iter().map(move |block| (block, block.gain * block.coefficients[v])).filter(|pair| pair.1 != 0.0)
    }

    /// A variable's coefficients in the equalities.
    #[inline(always)]
    pub fn equalities(&self, v: usize) -> impl Iterator<Item = f64> {
        self.problem.equalities.iter().map(move |row| row.coefficients[v])
    }

    /// `a_v·u`.
    #[inline(always)]
    pub fn dot(&self, v: usize, u: &[f64]) -> f64 {
        let mut sum: f64 = self.equalities(v).zip(&u[self.features..]).map(|(a, y)| a * y).sum();
        for (block, factor) in self.terms(v) {
            sum += factor * block.dot(self.problem.sample[v] as usize, u);
        }
        sum
    }

    /// Asks for a variable's samples, which will be read soon. The processor cannot foresee a random order.
    #[inline(always)]
    pub fn prefetch(&self, v: usize) {
        fn lines<T>(values: &[T]) {
            values.iter().step_by(64 / size_of::<T>()).take(PREFETCHED).for_each(|x| prefetch_read_data::<T, 0>(x));
        }
        for block in &self.blocks {
            let row = block.row(self.problem.sample[v] as usize);
            lines(row.values());
            if let Row::Sparse(indices, _) = row {
                lines(indices);
            }
        }
    }

    /// The gradient of a variable at `z`, without its curve.
    #[inline(always)]
    pub fn force(&self, v: usize, z: f64, u: &[f64]) -> f64 {
        self.dot(v, u) + self.problem.linear[v] + self.problem.quadratic[v] * z
    }

    /// Adds a multiple of `a_v` to `u`.
    #[inline(always)]
    pub fn add(&self, v: usize, amount: f64, u: &mut [f64]) {
        self.add_features(v, amount, u);
        u[self.features..].iter_mut().zip(self.equalities(v)).for_each(|(u, a)| *u += amount * a);
    }

    /// The same without the equalities.
    #[inline(always)]
    pub fn add_features(&self, v: usize, amount: f64, u: &mut [f64]) {
        for (block, factor) in self.terms(v) {
            let (w, factor) = (&mut u[block.range.clone()], amount * factor);
            match block.row(self.problem.sample[v] as usize) {
                Row::Dense(values) => sums::add_scaled(w, factor, values),
                Row::Sparse(indices, values) => {
                    indices.iter().zip(values).for_each(|(&j, x)| w[j as usize] += factor * x)
                }
            }
        }
    }

    /// Calls `each` with the entries of `a_v` in order.
    #[inline(always)]
    pub fn visit(&self, v: usize, mut each: impl FnMut(usize, f64)) {
        for (block, factor) in self.terms(v) {
            let start = block.range.start;
            match block.row(self.problem.sample[v] as usize) {
                Row::Dense(values) => (start..).zip(values).for_each(|(j, x)| each(j, factor * x)),
                Row::Sparse(indices, values) => {
                    indices.iter().zip(values).for_each(|(&j, x)| each(start + j as usize, factor * x));
                }
            }
        }
        (self.features..).zip(self.equalities(v)).for_each(|(j, value)| each(j, value));
    }

    /// The squared norm of the features in `a_v`.
    #[inline]
    pub fn norm(&self, v: usize) -> f64 {
        self.terms(v).map(|(block, factor)| factor * factor * block.norms[self.problem.sample[v] as usize]).sum()
    }

    /// The `u` that belongs to `z`, but with the residuals `E z − e` in place of the multipliers.
    pub fn image(&self, z: &[f64]) -> Vec<f64> {
        let support: Vec<u32> = (0..z.len() as u32).filter(|&v| z[v as usize] != 0.0).collect();
        let mut image =
            sums::vector(&support, self.cycles(), self.width, |&v, sum| self.add(v as usize, z[v as usize], sum));
        for block in &self.blocks {
            image[block.range.clone()]
                .iter_mut()
                .zip(block.constant(self.problem))
                .for_each(|(x, add)| *x += block.gain * add);
        }
        image[self.features..].iter_mut().zip(&self.problem.equalities).for_each(|(x, row)| *x -= row.value);
        image
    }

    /// What turns the multipliers in `u` into the problem's own, which differ where features are centred.
    pub fn corrections(&self, u: &[f64]) -> Vec<f64> {
        let mut corrections = vec![0.0; self.problem.equalities.len()];
        for block in &self.blocks {
            let offset = block.gain * block.source.offset(&u[block.range.clone()]);
            block
                .source
                .centre
                .iter()
                .flat_map(|centre| &centre.rows)
                .for_each(|&(r, weight)| corrections[r] -= weight * offset);
        }
        corrections
    }
}
