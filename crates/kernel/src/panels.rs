//! Kernel values of some rows against any columns, tile by tile.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use crate::encoding::{Encoded, Features};
use crate::simd::{Real, level};
use crate::tile::{self, COLUMNS, PANEL, Strip};
use crate::{Buffer, link, threads};

/// Rows of encoded samples, in panels of [`PANEL`].
#[derive(Debug)]
pub struct Panels<T> {
    source: Arc<Encoded<T>>,
    rows: Vec<u32>,
    /// Dense features, transposed within each panel.
    packed: Buffer<Strip<T>>,
}

/// For each chunk of [`COLUMNS`] columns, the outputs that it adds to, with coefficients by column in the chunk.
pub type Plan<T> = Vec<Vec<(usize, Vec<(u32, T)>)>>;

/// The plan for one output with a coefficient for every column.
pub fn single_output<T: Real>(coefficients: impl IntoIterator<Item = f64>) -> Plan<T> {
    let coefficients: Vec<T> = coefficients.into_iter().map(T::of).collect();
    coefficients.chunks(COLUMNS).map(|chunk| vec![(0, (0..).zip(chunk.iter().copied()).collect())]).collect()
}

/// Values of fewer processor cycles than this are computed sooner than they would cross from another core's cache.
const FILLED_ALONE: f64 = 4e5;

/// Up to this many sparse features each keep a strip of their own.
const NARROW: usize = 512;

/// A panel of sparse rows spread out into a strip for each feature. Of many features, those that the panel does not
/// use share a first strip of zeros.
struct Spread<T> {
    slots: Vec<u32>,
    strips: Buffer<Strip<T>>,
}

impl<T: Real> Encoded<T> {
    fn sparse(&self, i: u32) -> &[(u32, T)] {
        match &self.features {
            Features::Sparse { starts, entries } => &entries[starts[i as usize]..starts[i as usize + 1]],
            _ => &[],
        }
    }
}

impl<T: Real> Panels<T> {
    pub fn new(source: Arc<Encoded<T>>, rows: Vec<u32>) -> Self {
        let Features::Dense(values) = &source.features else { return Panels { source, rows, packed: Buffer::new(0) } };
        let (count, width) = (rows.len().div_ceil(PANEL), source.encoding.width());
        let (values, mut packed) = (&**values, Buffer::<Strip<T>>::new(count * width));
        let grain = threads::grain(count, 2.0 * (rows.len() * width) as f64);
        threads::each(packed.chunks_mut(grain * width.max(1)).zip(rows.chunks(grain * PANEL)), |_, (packed, rows)| {
            for (panel, rows) in packed.chunks_mut(width).zip(rows.chunks(PANEL)) {
                // Sixteen features at a time keep both sides of the transposition in the first-level cache.
                for (part, strips) in panel.chunks_mut(16).enumerate() {
                    for (lane, &i) in rows.iter().enumerate() {
                        let features = &values[i as usize * width + 16 * part..];
                        strips.iter_mut().zip(features).for_each(|(strip, &x)| strip[lane % PANEL] = x);
                    }
                }
            }
        });
        Panels { source, rows, packed }
    }

    /// All the rows of `source`.
    pub fn all(source: Encoded<T>) -> Self {
        let rows = (0..source.offsets.len() as u32).collect();
        Self::new(Arc::new(source), rows)
    }

    fn count(&self) -> usize {
        self.rows.len().div_ceil(PANEL)
    }

    fn grain(&self, columns: usize) -> usize {
        threads::grain(self.count(), self.cycles(columns))
    }

    /// Roughly the processor cycles that so many columns take.
    fn cycles(&self, columns: usize) -> f64 {
        let encoding = &self.source.encoding;
        self.rows.len() as f64 * (encoding.cost::<T>() * columns as f64 + encoding.spreading())
    }

    /// The sums that `plan` describes, for each panel and then for each of the `outputs`.
    pub fn product(&self, source: &Encoded<T>, columns: &[u32], plan: &Plan<T>, outputs: usize) -> Vec<Strip<f64>> {
        let mut sums = vec![[0.0; PANEL]; self.count() * outputs];
        let grain = self.grain(columns.len());
        threads::each(sums.chunks_mut(grain * outputs.max(1)), |task, sums| {
            let first = task * grain;
            self.visit(first..first + sums.len() / outputs, source, columns, |panel, chunk, tile| {
                for (output, terms) in &plan[chunk] {
                    tile::accumulate(tile, terms, &mut sums[(panel - first) * outputs + output]);
                }
            });
        });
        sums
    }

    /// Gives `write` the kernel values piece by piece: a column's place among `columns`, a panel, its values, and
    /// that panel's strip of the column in `out`.
    pub fn fill<'a>(
        &self,
        source: &Encoded<T>,
        columns: &[u32],
        out: impl IntoIterator<Item = &'a mut [Strip<T>]>,
        write: impl Fn(usize, usize, &Strip<T>, &mut Strip<T>) + Sync,
    ) {
        let cycles = self.cycles(columns.len());
        let grain = if cycles < FILLED_ALONE { self.count().max(1) } else { self.grain(columns.len()) };
        let mut tasks: Vec<Vec<_>> = (0..self.count().div_ceil(grain)).map(|_| Vec::new()).collect();
        for column in out {
            tasks.iter_mut().zip(column.chunks_mut(grain)).for_each(|(task, part)| task.push(part));
        }
        threads::each(tasks, |task, mut parts| {
            let first = task * grain;
            self.visit(first..self.count().min(first + grain), source, columns, |panel, chunk, tile| {
                dispatch!(level(), _simd => for (c, strip) in (chunk * COLUMNS..).zip(tile) {
                    write(c, panel, strip, &mut parts[c][panel - first]);
                });
            });
        });
    }

    /// Hands each tile of kernel values to `sink`, with the numbers of its panel and its chunk of columns.
    fn visit(
        &self,
        panels: Range<usize>,
        source: &Encoded<T>,
        columns: &[u32],
        mut sink: impl FnMut(usize, usize, &[Strip<T>]),
    ) {
        let encoding = &*source.encoding;
        let (width, factor) = (encoding.width(), encoding.factor());
        let shifts: Vec<T> = columns.iter().map(|&j| source.offsets[j as usize][1]).collect();
        let (mut dense, mut sparse, mut spread) = (Vec::new(), Vec::new(), None);
        match &source.features {
            Features::Dense(values) => dense.extend(columns.iter().map(|&j| &values[j as usize * width..][..width])),
            Features::Sparse { .. } => sparse.extend(columns.iter().map(|&j| source.sparse(j))),
            Features::Plain(_) => {}
        }
        let mut tile = Buffer::<Strip<T>>::new(COLUMNS);
        for panel in panels {
            let rows = &self.rows[panel * PANEL..self.rows.len().min((panel + 1) * PANEL)];
            let mut offsets = [T::of(0.0); PANEL];
            offsets.iter_mut().zip(rows).for_each(|(offset, &i)| *offset = self.source.offsets[i as usize][0]);
            if !sparse.is_empty() {
                spread.get_or_insert_with(|| Spread::new(width)).enter(&self.source, rows);
            }
            for (chunk, start) in (0..columns.len()).step_by(COLUMNS).enumerate() {
                let range = start..columns.len().min(start + COLUMNS);
                if let Some(Spread { slots, strips }) = &spread {
                    tile::sparse(encoding.metric, (strips, slots), &offsets, &sparse[range.clone()], &mut tile);
                } else if !dense.is_empty() {
                    let packed = &self.packed[panel * width..][..width];
                    tile::dense(encoding.metric, packed, &offsets, &dense[range.clone()], &mut tile);
                }
                if encoding.is_plain() {
                    self.plain(rows, source, &columns[range.clone()], &mut tile);
                } else {
                    link::finish(encoding.formula.link, T::of(factor), &shifts[range.clone()], &mut tile);
                }
                sink(panel, chunk, &tile[..range.len()]);
            }
            if let Some(spread) = &mut spread {
                spread.leave(&self.source, rows);
            }
        }
    }

    fn plain(&self, rows: &[u32], source: &Encoded<T>, columns: &[u32], tile: &mut [Strip<T>]) {
        let (Features::Plain(own), Features::Plain(other)) = (&self.source.features, &source.features) else { return };
        let (kernel, points) = (source.encoding.kernel, &*source.encoding.points);
        for (strip, &j) in tile.iter_mut().zip(columns) {
            let column = points.row(other[j as usize]);
            strip
                .iter_mut()
                .zip(rows)
                .for_each(|(out, &i)| *out = T::of(kernel.value(column, points, own[i as usize])));
        }
    }
}

impl<T: Real> Spread<T> {
    fn new(width: usize) -> Self {
        match width {
            ..=NARROW => Spread { slots: (0..width as u32).collect(), strips: Buffer::new(width) },
            _ => Spread { slots: vec![0; width], strips: Buffer::new(0) },
        }
    }

    fn enter(&mut self, source: &Encoded<T>, rows: &[u32]) {
        if self.slots.len() > NARROW {
            let mut used = 0;
            for &(k, _) in rows.iter().flat_map(|&i| source.sparse(i)) {
                let slot = &mut self.slots[k as usize];
                used += u32::from(*slot == 0);
                *slot = std::hint::select_unpredictable(*slot == 0, used, *slot);
            }
            if self.strips.len() <= used as usize {
                self.strips = Buffer::new(1 + 3 * used as usize / 2);
            }
        }
        self.write(source, rows, |value| value);
    }

    fn leave(&mut self, source: &Encoded<T>, rows: &[u32]) {
        if self.slots.len() > NARROW {
            self.write(source, rows, |_| T::of(0.0));
            rows.iter().flat_map(|&i| source.sparse(i)).for_each(|&(k, _)| self.slots[k as usize] = 0);
        } else {
            self.strips.fill([T::of(0.0); PANEL]);
        }
    }

    fn write(&mut self, source: &Encoded<T>, rows: &[u32], value: impl Fn(T) -> T) {
        let strips = &mut *self.strips;
        for (lane, &i) in rows.iter().enumerate() {
            source
                .sparse(i)
                .iter()
                .for_each(|&(k, x)| strips[self.slots[k as usize] as usize][lane % PANEL] = value(x));
        }
    }
}
