//! The kernel matrix as a decomposition solver sees it: nested sets of rows, each with the columns worth keeping.

use std::sync::Arc;

use crate::encoding::Encoded;
use crate::panels::{Panels, single_output};
use crate::simd::Real;
use crate::tile::{self, PANEL, Strip};
use crate::{Buffer, Gram, threads};

const ABSENT: usize = usize::MAX;
/// Stored columns up to this many bytes are read from the processor's caches.
const NEAR: usize = 16 << 20;

/// Products and blocks of a kernel matrix in precision `T`.
///
/// A solver narrows its attention to a subset of the current rows with [`Cache::push`], and widens it again with
/// [`Cache::pop`]. Rows and columns are numbered within the current subset. A column is stored only where
/// reading it is cheaper than computing it, and while memory lasts. Subsets end in the reverse order of their
/// start, so their columns share one stack.
#[derive(Debug)]
pub struct Cache<T> {
    source: Arc<Encoded<T>>,
    levels: Vec<Level<T>>,
    stack: Buffer<Strip<T>>,
    used: usize,
}

#[derive(Debug)]
struct Level<T> {
    samples: Vec<u32>,
    /// Each row's number in the level above.
    within: Vec<u32>,
    panels: Option<Panels<T>>,
    /// Where each column starts in the stack.
    stored: Vec<usize>,
    /// The part of the stack that this level may use.
    room: std::ops::Range<usize>,
}

impl<T: Real> Level<T> {
    fn new(samples: Vec<u32>, within: Vec<u32>, room: std::ops::Range<usize>) -> Self {
        Level { stored: vec![ABSENT; samples.len()], samples, within, panels: None, room }
    }

    /// The strips in a column.
    fn height(&self) -> usize {
        self.samples.len().div_ceil(PANEL)
    }

    fn samples_of(&self, columns: impl Iterator<Item = u32>) -> Vec<u32> {
        columns.map(|j| self.samples[j as usize]).collect()
    }

    fn panels(&mut self, source: &Arc<Encoded<T>>) -> &Panels<T> {
        self.panels.get_or_insert_with(|| Panels::new(source.clone(), self.samples.clone()))
    }
}

impl<T: Real> Cache<T> {
    /// A cache over all samples that stores at most `memory` bytes of columns, or `None` if the kernel's values are
    /// out of the range of `T`.
    pub fn new(gram: &Gram, memory: usize) -> Option<Self> {
        let encoding = if size_of::<T>() == 4 { Arc::new(gram.encoding.single()?) } else { gram.encoding.clone() };
        let n = gram.len();
        let source = Arc::new(encoding.encode(gram.points(), &(0..n).collect::<Vec<_>>()));
        let stack = Buffer::at_most((memory / size_of::<Strip<T>>()).min(2 * n * n.div_ceil(PANEL)));
        let top = Level::new((0..n as u32).collect(), Vec::new(), 0..stack.len() - stack.len() / 4);
        Some(Cache { source, levels: vec![top], stack, used: 0 })
    }

    /// Narrows the current rows to those listed.
    pub fn push(&mut self, rows: &[u32]) {
        let samples = self.level().samples_of(rows.iter().copied());
        let end = self.stack.len() - (self.stack.len() - self.used) / 4;
        self.levels.push(Level::new(samples, rows.to_vec(), self.used..end));
    }

    /// Undoes the last [`Cache::push`].
    pub fn pop(&mut self) {
        self.used = self.levels.pop().map_or(0, |level| level.room.start);
    }

    /// The number of current rows.
    pub fn rows(&self) -> usize {
        self.level().samples.len()
    }

    /// A generous figure for the error of a sum of values, relative to the norm of its coefficients and to the
    /// kernel's diagonal.
    pub fn precision(&self) -> f64 {
        self.source.encoding.precision::<T>()
    }

    /// The distance between the columns of a block with so many rows.
    pub fn stride(rows: usize) -> usize {
        rows.next_multiple_of(PANEL)
    }

    fn level(&self) -> &Level<T> {
        &self.levels[self.levels.len() - 1]
    }

    /// Roughly the processor cycles that computing one value takes.
    fn computing(&self) -> f64 {
        self.source.encoding.cost::<T>()
    }

    /// Roughly the processor cycles that reading one stored value of a level with so many rows takes.
    fn reading(rows: usize) -> f64 {
        size_of::<T>() as f64 * if rows * rows * size_of::<T>() <= NEAR { 0.08 } else { 0.2 }
    }

    /// Roughly the processor cycles that one column of a product takes, once it is stored if it will be.
    pub fn column_cost(&self) -> f64 {
        let rows = self.level().samples.len();
        rows as f64 * self.computing().min(2.0 * Self::reading(rows))
    }

    /// `K[rows, columns] c` for the current rows, given the columns with their coefficients.
    pub fn product(&mut self, terms: &[(u32, f64)]) -> Vec<f64> {
        let (depth, rows, height) = (self.levels.len() - 1, self.level().samples.len(), self.level().height());
        if self.computing() > 2.0 * Self::reading(rows) {
            self.store(terms.iter().map(|term| term.0));
        }
        // Coefficients of any size must survive the rounding to `T`.
        let scale =
            terms.iter().fold(f64::MIN_POSITIVE, |largest, term| term.1.abs().max(largest)).log2().ceil().exp2();
        let (level, stack) = (&mut self.levels[depth], &*self.stack);
        let (stored, missing): (Vec<(u32, f64)>, Vec<_>) =
            terms.iter().partition(|term| level.stored[term.0 as usize] != ABSENT);
        let mut sums = if missing.is_empty() {
            vec![[0.0; PANEL]; height]
        } else {
            let columns = level.samples_of(missing.iter().map(|term| term.0));
            let plan = single_output(missing.iter().map(|term| term.1 / scale));
            level.panels(&self.source).product(&self.source, &columns, &plan, 1)
        };
        let cycles = Self::reading(rows) * (rows * stored.len()) as f64;
        let grain = threads::grain(height, cycles).max(height.div_ceil(rayon::current_num_threads()).min(64));
        threads::each(sums.chunks_mut(grain), |task, sums| {
            let part = |&(j, c): &(u32, f64)| (&stack[level.stored[j as usize] + task * grain..], T::of(c / scale));
            tile::accumulate_stored(&stored.iter().map(part).collect::<Vec<_>>(), sums);
        });
        let mut sums = sums.into_flattened();
        sums.truncate(rows);
        sums.iter_mut().for_each(|sum| *sum *= scale);
        sums
    }

    /// Stores as many of the columns as fit.
    fn store(&mut self, columns: impl Iterator<Item = u32>) {
        let (depth, height) = (self.levels.len() - 1, self.level().height().max(1));
        let fitting = (self.level().room.end - self.used) / height;
        let columns: Vec<u32> = columns.filter(|&j| self.level().stored[j as usize] == ABSENT).take(fitting).collect();
        let (above, free) = self.stack.split_at_mut(self.used);
        let out = &mut free[..columns.len() * height];
        fill(&self.source, &mut self.levels, above, &columns, out);
        for j in columns {
            self.levels[depth].stored[j as usize] = self.used;
            self.used += height;
        }
    }

    /// Writes `K[rows, rows]` to `out` by columns, enlarging it if need be.
    pub fn block(&mut self, rows: &[u32], out: &mut Buffer<T>) {
        let stride = Self::stride(rows.len());
        if out.len() < stride * rows.len() {
            *out = Buffer::new(stride * stride);
        }
        self.push(rows);
        let columns: Vec<u32> = (0..rows.len() as u32).collect();
        fill(&self.source, &mut self.levels, &self.stack, &columns, out[..stride * rows.len()].as_chunks_mut().0);
        self.pop();
    }
}

/// Writes columns of the last level to `out`, copying from the levels above where that is cheaper than computing.
fn fill<T: Real>(
    source: &Arc<Encoded<T>>,
    levels: &mut [Level<T>],
    stack: &[Strip<T>],
    columns: &[u32],
    out: &mut [Strip<T>],
) {
    let Some((level, above)) = levels.split_last_mut().filter(|_| !columns.is_empty()) else { return };
    let mut missing: Vec<_> = columns.iter().copied().zip(out.chunks_mut(level.height())).collect();
    let mut within = level.within.clone();
    for parent in above.iter().rev() {
        // A copy reads whole cache lines, however few of their values it wants.
        let spread = (parent.samples.len() as f64 / within.len() as f64).min(16.0);
        let copying = 1.0 + spread * Cache::<T>::reading(parent.samples.len());
        if copying > source.encoding.cost::<T>() {
            break;
        }
        let start = |j: u32| parent.stored[within[j as usize] as usize];
        let mut found: Vec<_> = missing.extract_if(.., |(j, _)| start(*j) != ABSENT).collect();
        let grain = threads::grain(found.len(), copying * (found.len() * within.len()) as f64);
        threads::each(found.chunks_mut(grain), |_, part| {
            for (j, out) in part {
                let column = stack[start(*j)..].as_flattened();
                out.as_flattened_mut().iter_mut().zip(&within).for_each(|(out, &i)| *out = column[i as usize]);
            }
        });
        if !parent.within.is_empty() {
            within.iter_mut().for_each(|i| *i = parent.within[*i as usize]);
        }
    }
    if !missing.is_empty() {
        let columns = level.samples_of(missing.iter().map(|column| column.0));
        level.panels(source).fill(source, &columns, missing.into_iter().map(|column| column.1));
    }
}
