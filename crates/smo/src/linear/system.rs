//! The Newton system `(I + Σ_v yielding_v a_v a_v') step = −gradient`, in which the multipliers have a slight
//! damping in place of the identity.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par};

use super::design::Design;
use super::sums::{self, add_scaled, dot};

/// The most unknowns for which the matrix is formed.
const MOST_DIRECT: usize = 4096;
/// The columns that go into one dense product.
const PANEL: usize = 128;
const MOST_CONJUGATE_STEPS: usize = 1000;

/// A variable with a weight for its outer product.
pub type Share = (u32, f64);

/// Whether the system is formed and factorised, rather than solved by conjugate gradients.
pub fn is_direct(design: &Design, memory: usize) -> bool {
    design.width <= MOST_DIRECT && design.width * design.width * 32 <= memory.max(1 << 20)
}

/// The cycles to add one outer product, and whether a dense product is the way.
pub fn outer_cycles(design: &Design) -> (f64, bool) {
    let width = design.width as f64;
    let (sparse, dense) = (design.entries * (6.0 + design.entries), width * (2.0 + width / 16.0) + design.entries);
    (20.0 + sparse.min(dense), dense < sparse)
}

/// The cycles to factorise the matrix.
pub fn factor_cycles(design: &Design) -> f64 {
    let width = design.width as f64;
    width * width * (3.0 + width / 48.0)
}

/// The sum of outer products in the system, kept up to date as variables come and go.
pub struct Hessian {
    /// The lower triangle.
    sum: Mat<f64>,
    factor: Mat<f64>,
}

impl Hessian {
    pub fn new(width: usize) -> Self {
        Hessian { sum: Mat::zeros(width, width), factor: Mat::zeros(width, width) }
    }

    pub fn scale(&mut self, factor: f64) {
        self.sum.col_iter_mut().for_each(|column| column.iter_mut().for_each(|entry| *entry *= factor));
    }

    pub fn clear(&mut self) {
        self.sum.fill(0.0);
    }

    pub fn add(&mut self, design: &Design, shares: &[Share]) {
        let (width, (cycles, is_dense)) = (design.width, outer_cycles(design));
        let add = if is_dense { add_panels } else { add_entries };
        let most_parts = ((1 << 23) / (width * width).max(1)).clamp(1, 8);
        let size = sums::part_size(shares.len(), cycles * shares.len() as f64, width * width / 4)
            .max(shares.len().div_ceil(most_parts));
        if shares.len() <= size {
            return add(design, shares, &mut self.sum);
        }
        let part = |range: std::ops::Range<usize>| {
            let mut sum = Mat::zeros(width, width);
            add(design, &shares[range], &mut sum);
            sum
        };
        sums::parts(shares.len(), size, part).into_iter().for_each(|sum| self.sum += sum);
    }

    /// Solves for a right side. Where rounding has made the matrix indefinite, its diagonal is raised.
    pub fn solve(&mut self, diagonal: &[f64], right: &[f64]) -> Option<Vec<f64>> {
        let width = right.len();
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        [4e-16, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0].into_iter().find(|raise| {
            self.factor.copy_from_triangular_lower(&self.sum);
            (0..width).for_each(|j| self.factor[(j, j)] = self.sum[(j, j)].max(0.0) * (1.0 + raise) + diagonal[j]);
            cholesky_in_place(self.factor.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok()
        })?;
        let mut solution = Mat::from_fn(width, 1, |j, _| right[j]);
        solve_in_place(self.factor.as_ref(), solution.as_mut(), Par::Seq, stack);
        Some(solution.col_as_slice(0).to_vec())
    }
}

fn add_entries(design: &Design, shares: &[Share], sum: &mut Mat<f64>) {
    let mut entries = Vec::new();
    for &(v, weight) in shares {
        entries.clear();
        design.visit(v as usize, |j, value| entries.push((j, value)));
        for (at, &(j, value)) in entries.iter().enumerate() {
            let (column, factor) = (sum.col_as_slice_mut(j), weight * value);
            entries[at..].iter().for_each(|&(i, other)| column[i] += factor * other);
        }
    }
}

fn add_panels(design: &Design, shares: &[Share], sum: &mut Mat<f64>) {
    let mut panel = Mat::zeros(design.width, PANEL.min(shares.len()));
    for sign in [1.0, -1.0] {
        let shares: Vec<&Share> = shares.iter().filter(|share| sign * share.1 > 0.0).collect();
        for shares in shares.chunks(PANEL) {
            for (k, &&(v, weight)) in shares.iter().enumerate() {
                let column = panel.col_as_slice_mut(k);
                column.fill(0.0);
                design.add(v as usize, weight.abs().sqrt(), column);
            }
            let (panel, whole) = (panel.subcols(0, shares.len()), BlockStructure::Rectangular);
            matmul(
                sum.as_mut(),
                BlockStructure::TriangularLower,
                Accum::Add,
                panel,
                whole,
                panel.transpose(),
                whole,
                sign,
                Par::Seq,
            );
        }
    }
}

/// Solves by conjugate gradients, scaled by the matrix's diagonal, until the residual has fallen by `reduction`.
pub fn iterate(design: &Design, shares: &[Share], diagonal: &[f64], right: &[f64], reduction: f64) -> Vec<f64> {
    let (width, cycles) = (design.width, 2.0 * design.cycles());
    let mut scales = sums::vector(shares, cycles, width, |&(v, weight), sum| {
        design.visit(v as usize, |j, value| sum[j] += weight * value * value);
    });
    scales.iter_mut().zip(diagonal).for_each(|(scale, own)| *scale = 1.0 / (own + 0.01 * *scale));
    let scaled = |residual: &[f64]| residual.iter().zip(&scales).map(|(r, scale)| r * scale).collect::<Vec<f64>>();
    let (mut solution, mut residual) = (vec![0.0; width], right.to_vec());
    let mut direction = scaled(&residual);
    let mut size = dot(&residual, &direction);
    let goal = size * reduction * reduction;
    for _ in 0..MOST_CONJUGATE_STEPS {
        let mut image = sums::vector(shares, cycles, width, |&(v, weight), sum| {
            design.add(v as usize, weight * design.dot(v as usize, &direction), sum);
        });
        image.iter_mut().zip(diagonal.iter().zip(&direction)).for_each(|(x, (own, p))| *x += own * p);
        let length = size / dot(&direction, &image);
        if !length.is_normal() {
            break;
        }
        add_scaled(&mut solution, length, &direction);
        add_scaled(&mut residual, -length, &image);
        let mut next = scaled(&residual);
        let next_size = dot(&residual, &next);
        if next_size <= goal {
            break;
        }
        add_scaled(&mut next, next_size / size, &direction);
        (direction, size) = (next, next_size);
    }
    solution
}
