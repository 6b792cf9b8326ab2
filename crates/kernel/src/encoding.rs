//! How samples are laid out for the vector loops.
//!
//! Every kernel value is `link(factor * (offset[i] + offset[j] + Σ metric(x[i][k], x[j][k])) + constant)`. A
//! distance comes from differences, or from the cheaper inner product where that cannot cancel badly.

use std::f64::consts::LOG2_E;
use std::sync::Arc;

use crate::points::{Numbering, sum_of};
use crate::simd::Real;
use crate::tile::{Link, Metric};
use crate::{Buffer, Kernel, Points, Row, threads};

/// The rows that a centre and a density are estimated from.
const SURVEYED: usize = 256;
/// The reach up to which a distance may come from an inner product, in `f32` and in `f64`.
const SAFE_REACH: [f64; 2] = [16.0, 256.0];
/// In `f32`, features beyond this are as good as infinitely far away, yet their squares do not overflow.
const FARTHEST: f64 = 1e16;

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
    pub numbering: Arc<Numbering>,
    pub metric: Metric,
    /// The largest distance of a sample from the centre, as an exponent of the kernel; for the other kernels,
    /// the largest squared norm.
    pub reach: f64,
    layout: Layout,
    /// Subtracted from dense features.
    centre: Vec<f64>,
    /// The usual number of non-zeros in a row.
    filled: f64,
}

/// Samples in an encoding.
#[derive(Debug)]
pub struct Encoded<T> {
    pub encoding: Arc<Encoding>,
    pub features: Features<T>,
    pub offsets: Vec<T>,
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
        let metric = if matches!(kernel, Kernel::Laplacian { .. }) { Metric::Absolute } else { Metric::Product };
        let (layout, centre) = (Layout::Sparse, Vec::new());
        let mut encoding = Encoding { points, kernel, numbering, metric, reach: 0.0, layout, centre, filled };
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
            let largest = self.kernel.of_product(self.reach);
            return [largest, self.reach].iter().all(|size| (1e-12..1e12).contains(size)).then_some(single);
        }
        if self.layout == Layout::Sparse && self.reach > SAFE_REACH[0] && self.can_be_dense() {
            single.make_dense();
        }
        if single.layout == Layout::Dense {
            let share = 1.0 / surveyed(&self.points).len().max(1) as f64;
            single.centre = self.numbering.combine(&self.points, surveyed(&self.points).map(|i| (i, share)));
            if self.reach > SAFE_REACH[0] {
                single.reach = single.measure_reach();
            }
            if single.metric == Metric::Square && single.reach <= SAFE_REACH[0] && self.numbering.len() > 32 {
                single.metric = Metric::Product;
            }
        }
        let moderate = single.reach < 1e6 && (1e-12..1e12).contains(&self.factor().abs());
        (moderate || single.layout == Layout::Plain).then_some(single)
    }

    fn make_dense(&mut self) {
        (self.layout, self.centre) = (Layout::Dense, vec![0.0; self.numbering.len()]);
        if matches!(self.kernel, Kernel::Rbf { .. }) {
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
        match self.kernel {
            Kernel::Rbf { gamma } | Kernel::Laplacian { gamma } => gamma * largest,
            _ => largest,
        }
    }

    /// Whether the kernel is a decaying function of a distance.
    pub fn decays(&self) -> bool {
        matches!(self.kernel, Kernel::Rbf { .. } | Kernel::Laplacian { .. })
    }

    pub fn is_plain(&self) -> bool {
        self.layout == Layout::Plain
    }

    pub fn link(&self) -> Link {
        match self.kernel {
            Kernel::Rbf { .. } | Kernel::Laplacian { .. } => Link::Exp2,
            Kernel::Poly { degree, .. } => Link::Power(degree),
            Kernel::Linear | Kernel::Precomputed => Link::Power(1),
        }
    }

    pub fn factor(&self) -> f64 {
        match self.kernel {
            Kernel::Rbf { gamma } if self.metric == Metric::Product => 2.0 * gamma * LOG2_E,
            Kernel::Rbf { gamma } | Kernel::Laplacian { gamma } => -gamma * LOG2_E,
            Kernel::Poly { gamma, .. } => gamma,
            Kernel::Linear | Kernel::Precomputed => 1.0,
        }
    }

    pub fn constant(&self) -> f64 {
        if let Kernel::Poly { coef0, .. } = self.kernel { coef0 } else { 0.0 }
    }

    /// Roughly the processor cycles that one kernel value takes in precision `T`.
    pub fn cost<T>(&self) -> f64 {
        let operations = match self.layout {
            Layout::Dense => self.numbering.len() as f64,
            Layout::Sparse => 1.5 * self.filled,
            Layout::Plain if self.kernel == Kernel::Precomputed => 100.0,
            Layout::Plain => 300.0 * self.filled,
        };
        (operations + 12.0) * size_of::<T>() as f64 / 128.0
    }

    /// Bounds the error of a sum of kernel values, relative to the norm of its coefficients and to the kernel's
    /// diagonal. Rounding errors add like independent noise; each grows with the distance from the centre.
    pub fn precision<T: Real>(&self) -> f64 {
        let growth = match (self.link(), self.layout) {
            (Link::Power(degree), _) => 2.0 * f64::from(degree),
            (_, Layout::Plain) => 0.0,
            (_, Layout::Dense) if size_of::<T>() == 8 => 0.0,
            _ if self.metric == Metric::Square => self.reach.sqrt(),
            _ => self.reach,
        };
        T::EPSILON * (3.0 + growth)
    }

    /// Encodes the given rows of `points`, which must be the encoding's own if it is plain.
    pub fn encode<T: Real>(self: &Arc<Self>, points: &Points, rows: &[usize]) -> Encoded<T> {
        let mut offsets = vec![T::of(0.0); rows.len()];
        let features = match self.layout {
            Layout::Dense => Features::Dense(self.encode_dense(points, rows, &mut offsets)),
            Layout::Sparse => self.encode_sparse(points, rows, &mut offsets),
            Layout::Plain => Features::Plain(rows.to_vec()),
        };
        Encoded { encoding: self.clone(), features, offsets }
    }

    fn encode_sparse<T: Real>(&self, points: &Points, rows: &[usize], offsets: &mut [T]) -> Features<T> {
        let (mut starts, mut entries) = (vec![0], Vec::with_capacity(rows.len() * (self.filled as usize + 2)));
        for (row, offset) in rows.iter().map(|&i| points.row(i)).zip(offsets) {
            let non_zeros = row.entries().filter(|entry| entry.1 != 0.0);
            entries.extend(non_zeros.filter_map(|(j, x)| Some((self.numbering.get(j)? as u32, round::<T>(x)))));
            starts.push(entries.len());
            *offset = T::of(self.offset(row.values().iter().map(|&x| round::<T>(x).into())));
        }
        Features::Sparse { starts, entries }
    }

    fn encode_dense<T: Real>(&self, points: &Points, rows: &[usize], offsets: &mut [T]) -> Buffer<T> {
        let width = self.numbering.len();
        let mut values = Buffer::new(rows.len() * width.max(1));
        let grain = threads::grain(rows.len(), 4.0 * values.len() as f64);
        let tasks = values.chunks_mut(grain * width.max(1)).zip(offsets.chunks_mut(grain)).zip(rows.chunks(grain));
        threads::each(tasks, |_, ((values, offsets), rows)| {
            for (r, (&i, offset)) in rows.iter().zip(offsets).enumerate() {
                *offset = T::of(self.encode_row(points.row(i), &mut values[r * width..][..width]));
            }
        });
        values
    }

    /// Writes a row's dense features and returns its offset.
    fn encode_row<T: Real>(&self, row: Row, out: &mut [T]) -> f64 {
        let mut unseen = Vec::new();
        match (row, &*self.numbering) {
            (Row::Dense(values), Numbering::Same(width)) if values.len() == *width => {
                out.iter_mut().zip(values).zip(&self.centre).for_each(|((out, x), c)| *out = round(x - c));
            }
            _ => {
                out.iter_mut().zip(&self.centre).for_each(|(out, c)| *out = round(-c));
                row.entries().for_each(|(j, x)| match self.numbering.get(j) {
                    Some(k) => out[k] = round(x - self.centre[k]),
                    None => unseen.push(x),
                });
            }
        }
        let from_product = self.decays() && self.metric == Metric::Product;
        let own = if from_product { -0.5 * sum_of(out, |x| x.into() * x.into()) } else { 0.0 };
        own + self.offset(unseen.into_iter())
    }

    /// What features add to the sum when the other sample lacks them.
    fn offset(&self, features: impl Iterator<Item = f64>) -> f64 {
        match self.metric {
            _ if !self.decays() => 0.0,
            Metric::Product => features.map(|x| -0.5 * x * x).sum(),
            Metric::Square => features.map(|x| x * x).sum(),
            Metric::Absolute => features.map(f64::abs).sum(),
        }
    }
}

#[inline]
fn round<T: Real>(x: f64) -> T {
    T::of(if size_of::<T>() == 4 { x.clamp(-FARTHEST, FARTHEST) } else { x })
}
