//! How samples are laid out for the vector loops.
//!
//! Every kernel value is `link(factor * (offset[i] + offset[j] + Σ metric(x[i][k], x[j][k])) + constant)`. A
//! distance comes from differences, or from the cheaper inner product where that cannot cancel badly.

use std::sync::Arc;

use crate::grid::Grid;
use crate::kernel::Formula;
use crate::lanes::sum_of;
use crate::link::Link;
use crate::points::Numbering;
use crate::simd::{Real, level};
use crate::tile::{self, Metric};
use crate::{Buffer, Kernel, Points, Row, threads};

/// The rows that a centre and a density are estimated from.
const SURVEYED: usize = 256;
/// The reach up to which a distance may come from an inner product, in `f32` and in `f64`.
const SAFE_REACH: [f64; 2] = [16.0, 256.0];
/// In `f32`, features beyond this are as good as infinitely far away, yet their squares do not overflow.
const FARTHEST: f64 = 1e16;

/// Features may be this far from a grid, in units of the kernel's width: a few times the rounding of `f32`.
const SNAP: f64 = 6e-7;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Dense,
    Sparse,
    /// Left as they are, for [`Kernel::value`].
    Plain,
}

/// The layout chosen for one kernel and one set of samples, in which other samples can be encoded too.
#[derive(Clone, Debug)]
pub struct Encoding {
    pub points: Arc<Points>,
    pub kernel: Kernel,
    pub formula: Formula,
    pub numbering: Arc<Numbering>,
    /// What the vector loops sum, which need not be the formula's own metric.
    pub metric: Metric,
    /// The largest distance of a sample from the centre, as an exponent of the kernel; for the other kernels,
    /// the largest squared norm.
    pub reach: f64,
    layout: Layout,
    /// Subtracted from dense features.
    centre: Vec<f64>,
    /// The grid on which dense features are packed into words.
    grid: Option<Grid>,
    /// The usual number of non-zeros in a row.
    filled: f64,
}

/// Samples in an encoding.
#[derive(Debug)]
pub struct Encoded<T> {
    pub encoding: Arc<Encoding>,
    pub features: Features<T>,
    /// What each sample adds to the sum as a row, and to the link's argument as a column.
    pub offsets: Vec<[T; 2]>,
}

#[derive(Debug)]
pub enum Features<T> {
    Dense(Buffer<T>),
    Sparse {
        starts: Vec<usize>,
        entries: Vec<(u32, T)>,
    },
    /// Rows of the encoding's own points.
    Plain(Vec<usize>),
}

fn surveyed(points: &Points) -> impl ExactSizeIterator<Item = usize> {
    (0..points.rows()).step_by(points.rows().div_ceil(SURVEYED).max(1))
}

impl Encoding {
    /// The encoding for `f64`.
    pub fn double(points: Arc<Points>, kernel: Kernel) -> Self {
        let non_zeros = |i| points.row(i).values().iter().filter(|&&x| x != 0.0).count();
        let filled = surveyed(&points).map(non_zeros).sum::<usize>() as f64 / surveyed(&points).len().max(1) as f64;
        let numbering = Arc::new(Numbering::new(&points));
        let formula = kernel.formula();
        let metric = if formula.metric == Metric::Absolute { Metric::Absolute } else { Metric::Product };
        let (layout, centre) = (Layout::Sparse, Vec::new());
        let mut encoding =
            Encoding { points, kernel, formula, numbering, metric, reach: 0.0, layout, centre, grid: None, filled };
        encoding.reach = encoding.measure_reach();
        let cancels = encoding.decays() && encoding.reach > SAFE_REACH[1];
        if kernel == Kernel::Precomputed || cancels && !encoding.can_be_dense() {
            encoding.layout = Layout::Plain;
        } else if cancels || encoding.numbering.len() as f64 <= 3.0 * filled + 4.0 {
            encoding.make_dense();
        }
        encoding
    }

    /// The encoding of the same samples for `f32`, unless their magnitudes rule it out.
    pub fn single(&self) -> Option<Self> {
        let mut single = self.clone();
        if !self.decays() {
            let largest = self.formula.at(self.reach);
            return [largest, self.reach].iter().all(|size| (1e-12..1e12).contains(size)).then_some(single);
        }
        if self.layout == Layout::Sparse && self.reach > SAFE_REACH[0] && self.can_be_dense() {
            single.make_dense();
        }
        if single.layout == Layout::Dense {
            let share = 1.0 / surveyed(&self.points).len().max(1) as f64;
            single.centre = self.numbering.combine(&self.points, surveyed(&self.points).map(|i| (i, share)));
            // Differences round less than inner products, and cost little more while features are few.
            let width = self.numbering.len() as f64;
            let safe = if width > 32.0 { SAFE_REACH[0].min(width / 16.0) } else { 0.0 };
            if self.reach > safe {
                single.reach = single.measure_reach();
            }
            if single.metric == Metric::Square && single.reach < safe {
                single.metric = Metric::Product;
            }
        }
        let moderate = single.reach < 1e6 && (1e-12..1e12).contains(&self.factor().abs());
        (moderate || single.layout == Layout::Plain).then_some(single)
    }

    /// An encoding for `f32` that packs features into bits or small integers, if they allow it and that is faster.
    pub fn packed(&self) -> Option<Self> {
        let gamma = self.decays().then_some(self.formula.gamma)?;
        let pack = |metric: Metric, steps, slack| {
            let mut packed = Encoding { metric, layout: Layout::Dense, ..self.clone() };
            (packed.cost::<f32>() < 0.8 * self.cost::<f32>()).then_some(())?;
            packed.grid = Some(Grid::find(&self.points, surveyed(&self.points).step_by(4), steps, slack)?);
            packed.reach = packed.factor().abs() * 255.0 * 255.0 * self.numbering.len() as f64 / 8.0;
            let moderate = (1e-12..1e6).contains(&packed.factor().abs())
                && (metric == Metric::Bits || packed.reach <= SAFE_REACH[0]);
            moderate.then_some(packed)
        };
        let product = tile::integer_product(level()).filter(|_| self.formula.metric == Metric::Square);
        pack(Metric::Bits, 1, 0.0).or_else(|| pack(product?, 255, SNAP / gamma.sqrt()))
    }

    /// Whether a row from other samples can be encoded.
    pub fn accepts(&self, row: Row) -> bool {
        self.grid.is_none_or(|grid| grid.holds(row, self.points.width()))
    }

    /// The values that a dense row takes.
    pub fn width(&self) -> usize {
        match self.metric {
            Metric::Bits => self.numbering.len().div_ceil(32),
            Metric::Bytes => self.numbering.len().div_ceil(4),
            Metric::Halves => self.numbering.len().div_ceil(2),
            _ => self.numbering.len(),
        }
    }

    fn make_dense(&mut self) {
        (self.layout, self.centre) = (Layout::Dense, vec![0.0; self.numbering.len()]);
        if self.formula.metric == Metric::Square {
            self.metric = Metric::Square;
        }
    }

    fn can_be_dense(&self) -> bool {
        let width = self.numbering.len();
        width as f64 <= 8.0 * (self.filled + 1.0) || width * self.points.rows() < 1 << 24
    }

    fn measure_reach(&self) -> f64 {
        let size = |x: f64| if self.metric == Metric::Absolute { x.abs() } else { x * x };
        let origin = sum_of(&self.centre, size);
        let sizes = self.points.map_rows(|row| match row {
            _ if self.centre.is_empty() => sum_of(row.values(), size),
            Row::Dense(values) => values.iter().zip(&self.centre).map(|(x, c)| size(x - c)).sum(),
            Row::Sparse(..) => row.entries().fold(origin, |sum, (j, x)| {
                let centre = self.numbering.get(j).map_or(0.0, |k| self.centre[k]);
                sum - size(centre) + size(x - centre)
            }),
        });
        let largest = sizes.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0);
        if self.decays() { self.formula.gamma * largest } else { largest }
    }

    /// Whether the kernel is a decaying function of a distance.
    pub fn decays(&self) -> bool {
        self.kernel.is_radial()
    }

    pub fn is_plain(&self) -> bool {
        self.layout == Layout::Plain
    }

    /// What the formula's own sum is multiplied by in the vector loops.
    fn rate(&self) -> f64 {
        self.formula.gamma * self.formula.link.rate()
    }

    /// What the loops' sum is multiplied by.
    pub fn factor(&self) -> f64 {
        let step = self.grid.map_or(1.0, |grid| grid.step);
        match (self.formula.metric, self.metric) {
            (Metric::Square, Metric::Product | Metric::Bytes | Metric::Halves) => -2.0 * self.rate() * step * step,
            (Metric::Square, _) => self.rate() * step * step,
            _ => self.rate() * step,
        }
    }

    /// A sample's offsets as a row and as a column, given what it adds to the sum in each role.
    fn offsets<T: Real>(&self, row: f64, column: f64) -> [T; 2] {
        let constant = self.formula.constant * self.formula.link.rate();
        [T::of(row), T::of(self.factor() * column + constant)]
    }

    /// Roughly the processor cycles that one kernel value takes in precision `T`.
    pub fn cost<T>(&self) -> f64 {
        let operations = match self.layout {
            Layout::Dense if self.metric == Metric::Bits => tile::bit_count_cost(level()) * self.width() as f64,
            Layout::Dense => self.width() as f64,
            Layout::Sparse => 3.0 * self.filled,
            Layout::Plain if self.kernel == Kernel::Precomputed => 100.0,
            Layout::Plain => 300.0 * self.filled,
        };
        (operations + 12.0) * size_of::<T>() as f64 / 128.0
    }

    /// Roughly the processor cycles that a row takes before any of its values can be computed.
    pub fn spreading(&self) -> f64 {
        if self.layout == Layout::Sparse { 10.0 * self.filled } else { 0.0 }
    }

    /// Bounds the error of a sum of kernel values, relative to the norm of its coefficients and to the kernel's
    /// diagonal. Rounding errors add like independent noise; each grows with the distance from the centre.
    pub fn precision<T: Real>(&self) -> f64 {
        let growth = match (self.formula.link, self.layout) {
            (Link::Power(degree), _) => 2.0 * f64::from(degree),
            (_, Layout::Plain) => 0.0,
            _ if self.metric == Metric::Bits => 0.0,
            _ if self.grid.is_some() => self.reach + 2.0 * SNAP / T::EPSILON,
            (_, Layout::Dense) if size_of::<T>() == 8 => 0.0,
            _ if self.metric == Metric::Square => self.reach.sqrt(),
            _ => self.reach,
        };
        T::EPSILON * (3.0 + growth)
    }

    /// Encodes the given rows of `points`, which must be the encoding's own if it is plain.
    pub fn encode<T: Real>(self: &Arc<Self>, points: &Points, rows: &[usize]) -> Encoded<T> {
        let mut offsets = vec![[T::of(0.0); 2]; rows.len()];
        let features = match self.layout {
            Layout::Dense => Features::Dense(self.encode_dense(points, rows, &mut offsets)),
            Layout::Sparse => self.encode_sparse(points, rows, &mut offsets),
            Layout::Plain => Features::Plain(rows.to_vec()),
        };
        Encoded { encoding: self.clone(), features, offsets }
    }

    fn encode_sparse<T: Real>(&self, points: &Points, rows: &[usize], offsets: &mut [[T; 2]]) -> Features<T> {
        let (mut starts, mut entries) = (vec![0], Vec::with_capacity(rows.len() * (self.filled as usize + 2)));
        for (row, offset) in rows.iter().map(|&i| points.row(i)).zip(offsets) {
            let non_zeros = row.entries().filter(|entry| entry.1 != 0.0);
            entries.extend(non_zeros.filter_map(|(j, x)| Some((self.numbering.get(j)? as u32, round::<T>(x)))));
            starts.push(entries.len());
            let alone = self.alone(row.values().iter().map(|&x| round::<T>(x).into()));
            *offset = self.offsets(alone, alone);
        }
        Features::Sparse { starts, entries }
    }

    fn encode_dense<T: Real>(&self, points: &Points, rows: &[usize], offsets: &mut [[T; 2]]) -> Buffer<T> {
        let width = self.width();
        let mut values = Buffer::new(rows.len() * width.max(1));
        let grain = threads::grain(rows.len(), 4.0 * (rows.len() * self.numbering.len()) as f64);
        let tasks = values.chunks_mut(grain * width.max(1)).zip(offsets.chunks_mut(grain)).zip(rows.chunks(grain));
        threads::each(tasks, |_, ((values, offsets), rows)| {
            let mut levels = vec![0; self.numbering.len()];
            for (r, (&i, offset)) in rows.iter().zip(offsets).enumerate() {
                let (out, mut unseen) = (&mut values[r * width..][..width], Vec::new());
                let (row, column) = match self.grid {
                    Some(grid) => {
                        grid.levels(points.row(i), &self.numbering, &mut levels, &mut unseen);
                        self.pack(&levels, bytemuck::cast_slice_mut(out))
                    }
                    None => self.centre_row(points.row(i), out, &mut unseen),
                };
                let alone = self.alone(unseen.into_iter());
                *offset = self.offsets(row + alone, column + alone);
            }
        });
        values
    }

    /// Writes a row's dense features, and returns what they add to the sum as a row and as a column.
    fn centre_row<T: Real>(&self, row: Row, out: &mut [T], unseen: &mut Vec<f64>) -> (f64, f64) {
        let centre = &self.centre[..out.len()];
        self.numbering.scatter(row, out, |k, x| round(x - centre[k]), unseen);
        let from_product = self.decays() && self.metric == Metric::Product;
        let own = if from_product { -0.5 * sum_of(out, |x| x.into() * x.into()) } else { 0.0 };
        (own, own)
    }

    /// Writes a row's levels into words, and returns what they add to the sum as a row and as a column.
    fn pack(&self, levels: &[u8], out: &mut [u8]) -> (f64, f64) {
        if self.metric == Metric::Bits {
            let byte = |bits: &[u8]| bits.iter().fold(0, |byte, bit| byte << 1 | bit);
            out.iter_mut().zip(levels.chunks(8)).for_each(|(out, bits)| *out = byte(bits));
            return (0.0, 0.0);
        }
        let sums = |part: &[u8]| {
            part.iter().map(|&k| u32::from(k)).fold([0, 0], |[sum, squares], k| [sum + k, squares + k * k])
        };
        let parts = levels.chunks(1 << 14).map(|part| sums(part).map(f64::from));
        let [sum, squares] = parts.fold([0.0; 2], |all, part| [all[0] + part[0], all[1] + part[1]]);
        if self.metric == Metric::Bytes {
            out[..levels.len()].copy_from_slice(levels);
            return (-0.5 * squares, 128.0 * sum - 0.5 * squares);
        }
        bytemuck::cast_slice_mut(out).iter_mut().zip(levels).for_each(|(out, &k)| *out = i16::from(k) - 128);
        let own = 128.0 * sum - 0.5 * squares - 8192.0 * levels.len() as f64;
        (own, own)
    }

    /// What features add to the sum when the other sample lacks them.
    fn alone(&self, features: impl Iterator<Item = f64>) -> f64 {
        match self.formula.metric {
            Metric::Square => features.map(|x| x * x).sum::<f64>() * (self.rate() / self.factor()),
            Metric::Absolute => features.map(f64::abs).sum::<f64>() * (self.rate() / self.factor()),
            _ => 0.0,
        }
    }
}

#[inline]
fn round<T: Real>(x: f64) -> T {
    T::of(if size_of::<T>() == 4 { x.clamp(-FARTHEST, FARTHEST) } else { x })
}
