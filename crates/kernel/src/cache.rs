//! The kernel matrix as a decomposition solver sees it: nested sets of rows, each with the columns worth keeping.

use std::sync::Arc;

use fearless_simd::dispatch;

use crate::encoding::Encoded;
use crate::panels::{Panels, single_output};
use crate::simd::{self, Real};
use crate::tile::{self, PANEL, Strip};
use crate::{Buffer, Gram, threads};

/// The columns that are copied at once.
const STREAMS: usize = 4;
/// The most strips in a stack on the heap.
const SMALL_STACK: usize = 1 << 12;
/// The start of a column that is not stored.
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
    /// The pushes that kept this level.
    guests: usize,
    /// Which columns products have used, how many that is, and how many uses they have had.
    seen: Vec<bool>,
    distinct: usize,
    uses: usize,
}

impl<T: Real> Level<T> {
    fn new(samples: Vec<u32>, within: Vec<u32>, room: std::ops::Range<usize>) -> Self {
        let (stored, seen) = (vec![ABSENT; samples.len()], vec![false; samples.len()]);
        Level { stored, seen, distinct: 0, uses: 0, samples, within, panels: None, room, guests: 0 }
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
    /// A cache over all samples that stores nothing yet, or `None` if the kernel's values are out of the range of `T`.
    pub fn new(gram: &Gram) -> Option<Self> {
        let single = || gram.encoding.packed().or_else(|| gram.encoding.single()).map(Arc::new);
        let encoding = if size_of::<T>() == 4 { single()? } else { gram.encoding.clone() };
        let source = Arc::new(encoding.encode(gram.points(), &(0..gram.len()).collect::<Vec<_>>()));
        let top = Level::new((0..gram.len() as u32).collect(), Vec::new(), 0..0);
        Some(Cache { source, levels: vec![top], stack: Buffer::new(0), used: 0 })
    }

    /// Lets a new cache store up to `memory` bytes of columns, and returns how many of them it could ever use.
    pub fn reserve(&mut self, memory: usize) -> usize {
        let whole = self.rows() * self.level().height();
        let wanted = (memory / size_of::<Strip<T>>()).min(whole + whole / 3 + 2);
        // The system may refuse that much address space, and small stacks are quicker to get from the heap.
        let sizes = std::iter::successors(Some(wanted), |len| Some(len / 4));
        let mapped = sizes.take_while(|&len| len > SMALL_STACK).find_map(Buffer::reserve);
        self.stack = mapped.unwrap_or_else(|| Buffer::new(wanted.min(SMALL_STACK)));
        self.levels[0].room = 0..self.stack.len() - self.stack.len() / 4;
        self.stack.len() * size_of::<Strip<T>>()
    }

    /// Narrows the current rows to those listed, unless the columns already stored are worth more than that saves.
    /// Says whether it did.
    pub fn push(&mut self, rows: &[u32]) -> bool {
        let level = self.level();
        let stored = (self.used - level.room.start) / level.height().max(1);
        let narrows = 2 * stored < rows.len() || (rows.len() as f64) < 0.4 * level.samples.len() as f64;
        if narrows {
            self.narrow(rows);
        } else {
            let depth = self.levels.len() - 1;
            self.levels[depth].guests += 1;
        }
        narrows
    }

    fn narrow(&mut self, rows: &[u32]) {
        let samples = self.level().samples_of(rows.iter().copied());
        let end = self.stack.len() - (self.stack.len() - self.used) / 4;
        self.levels.push(Level::new(samples, rows.to_vec(), self.used..end));
    }

    /// Undoes the last [`Cache::push`].
    pub fn pop(&mut self) {
        match self.levels.last_mut() {
            Some(level) if level.guests > 0 => level.guests -= 1,
            _ => self.used = self.levels.pop().map_or(0, |level| level.room.start),
        }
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

    fn level(&self) -> &Level<T> {
        &self.levels[self.levels.len() - 1]
    }

    /// Roughly the processor cycles that computing one value takes.
    pub fn computing(&self) -> f64 {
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
        if self.worth_storing(terms) {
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
            let missing = balanced(missing);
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

    /// Notes a use of some columns, and says whether storing would by now have paid for itself at this level.
    fn worth_storing(&mut self, terms: &[(u32, f64)]) -> bool {
        // Threads share the bandwidth of the memory, but each has its own arithmetic.
        let (saving, depth) = (self.computing() - 2.5 * Self::reading(self.rows()), self.levels.len() - 1);
        let level = &mut self.levels[depth];
        level.uses += terms.len();
        level.distinct +=
            terms.iter().filter(|term| !std::mem::replace(&mut level.seen[term.0 as usize], true)).count();
        // Fresh memory costs about half a cycle a byte.
        saving * level.uses as f64 > 0.5 * (size_of::<T>() * level.distinct) as f64
    }

    /// Stores as many of the columns as fit.
    fn store(&mut self, columns: impl Iterator<Item = u32>) {
        let (depth, height) = (self.levels.len() - 1, self.level().height().max(1));
        let fitting = (self.level().room.end - self.used) / height;
        let columns: Vec<u32> = columns.filter(|&j| self.level().stored[j as usize] == ABSENT).take(fitting).collect();
        self.stack.commit(self.used + columns.len() * height);
        let (above, free) = self.stack.split_at_mut(self.used);
        let out = columns.iter().copied().zip(free.chunks_mut(height)).collect();
        fill(
            &self.source,
            &mut self.levels,
            above,
            out,
            #[inline(always)]
            |_, _, values, out| *out = *values,
        );
        for j in columns {
            self.levels[depth].stored[j as usize] = self.used;
            self.used += height;
        }
    }

    /// Adds `scales[i] * scales[j] * K[rows[i], rows[j]]` to entry `i` of column `j` of `out`, or with `replace`
    /// stores it there. A column is a whole number of strips; `scales` are zero beyond the rows.
    pub fn block<'a>(
        &mut self,
        rows: &[u32],
        scales: &[Strip<T>],
        replace: bool,
        out: impl Iterator<Item = &'a mut [Strip<T>]>,
    ) {
        self.narrow(rows);
        let wanted = |&(j, _): &(u32, _)| replace || scales.as_flattened()[j as usize] != T::of(0.0);
        let columns = (0..rows.len() as u32).zip(out).filter(wanted).collect();
        fill(
            &self.source,
            &mut self.levels,
            &self.stack,
            columns,
            #[inline(always)]
            |j, strip, values, out| {
                let (factor, scales) = (scales.as_flattened()[j as usize], &scales[strip]);
                let base = if replace { [T::of(0.0); PANEL] } else { *out };
                for k in 0..PANEL {
                    out[k] = scales[k] * factor * values[k] + base[k];
                }
            },
        );
        self.pop();
    }
}

/// Gives `write` the values of the last level's columns, copied from the levels above where that is cheaper than
/// computing them: a column's number, a strip's number, its values, and its place in the output.
fn fill<T: Real>(
    source: &Arc<Encoded<T>>,
    levels: &mut [Level<T>],
    stack: &[Strip<T>],
    mut missing: Vec<(u32, &mut [Strip<T>])>,
    write: impl Fn(u32, usize, &Strip<T>, &mut Strip<T>) + Sync,
) {
    let Some((level, above)) = levels.split_last_mut().filter(|_| !missing.is_empty()) else { return };
    let (mut within, height) = (level.within.clone(), level.height());
    for parent in above.iter().rev() {
        // A copy reads whole cache lines, however few of their values it wants.
        let spread = (parent.samples.len() as f64 / within.len() as f64).min(16.0);
        let copying = 1.0 + 0.4 * spread * Cache::<T>::reading(parent.samples.len());
        if copying > source.encoding.cost::<T>() {
            break;
        }
        let start = |j: u32| parent.stored[within[j as usize] as usize];
        let mut found: Vec<_> = missing.extract_if(.., |(j, _)| start(*j) != ABSENT).collect();
        found.sort_unstable_by_key(|(j, _)| start(*j));
        let grain = threads::grain(found.len(), copying * (found.len() * within.len()) as f64);
        let mut ascending: Vec<(u32, u32)> = within.iter().copied().zip(0..).collect();
        ascending.sort();
        threads::each(found.chunks_mut(grain), |_, part| {
            let mut values = vec![[T::of(0.0); PANEL]; STREAMS * height];
            let mut copies: Vec<_> = part.chunk_by_mut(|a, b| start(a.0) == start(b.0)).collect();
            for group in copies.chunks_mut(STREAMS) {
                let columns = std::array::from_fn(|c| &stack[start(group[c % group.len()][0].0)..][..parent.height()]);
                gather(columns, &ascending, &mut values);
                for (copies, values) in group.iter_mut().zip(values.chunks(height)) {
                    dispatch!(simd::level(), _simd => for (j, out) in copies.iter_mut() {
                        for (strip, (values, out)) in values.iter().zip(out.iter_mut()).enumerate() {
                            write(*j, strip, values, out);
                        }
                    });
                }
            }
        });
        if !parent.within.is_empty() {
            within.iter_mut().for_each(|i| *i = parent.within[*i as usize]);
        }
    }
    if !missing.is_empty() {
        let (numbers, out): (Vec<u32>, Vec<_>) = missing.into_iter().map(|(j, out)| (j, &mut out[..height])).unzip();
        let columns = level.samples_of(numbers.iter().copied());
        level.panels(source).fill(
            source,
            &columns,
            out,
            #[inline(always)]
            |c, strip, values, out| write(numbers[c], strip, values, out),
        );
    }
}

/// Copies rows to the places given with them. Ascending rows suit the prefetcher, and several columns at once keep
/// more reads from memory in flight.
fn gather<T: Real>(columns: [&[Strip<T>]; STREAMS], rows: &[(u32, u32)], out: &mut [Strip<T>]) {
    let columns = columns.map(|column| &column.as_flattened()[..columns[0].len() * PANEL]);
    let mut parts = out.chunks_mut(out.len() / STREAMS);
    let mut out = [(); STREAMS].map(|()| &mut parts.next().unwrap_or_default().as_flattened_mut()[..rows.len()]);
    for &(i, k) in rows {
        (0..STREAMS).for_each(|c| out[c][k as usize] = columns[c][i as usize]);
    }
}

/// Orders terms so that their running sum stays near zero, which keeps the rounding of a product's sums small.
fn balanced(terms: Vec<(u32, f64)>) -> Vec<(u32, f64)> {
    let (mut positive, mut negative): (Vec<_>, Vec<_>) = terms.into_iter().partition(|term| term.1 > 0.0);
    let mut sum = 0.0;
    let next = || {
        let term = if sum > 0.0 {
            negative.pop().or_else(|| positive.pop())
        } else {
            positive.pop().or_else(|| negative.pop())
        };
        term.inspect(|term| sum += term.1)
    };
    std::iter::from_fn(next).collect()
}
