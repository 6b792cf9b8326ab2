//! The Newton system `(I + Σ_v yielding_v a_v a_v') step = −gradient`, in which the multipliers have a slight
//! damping in place of the identity.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::linalg::cholesky::llt::update::rank_r_update_clobber;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Col, Mat, Par};
use svmfp_kernel::lanes::dot;

use super::design::Design;
use super::run::Run;
use super::sums::{self, add_scaled};
use super::working::WorkingSet;

/// The most unknowns for which the matrix is formed.
const MOST_DIRECT: usize = 4096;
/// The columns that go into one dense product.
const PANEL: usize = 128;
/// Outer products of this width and number take less than the millisecond that faer's first dense product spends on
/// asking for the sizes of the caches.
const SLIGHT: (usize, usize) = (32, 8192);
/// A factor is updated, and not made afresh, for fewer changes than its width over this.
const WIDTH_PER_UPDATE: usize = 12;
const MOST_CONJUGATE_STEPS: usize = 1000;
/// Conjugate gradients are tried first if this many steps cost less than a factorisation.
const FEW_CONJUGATE_STEPS: f64 = 200.0;
/// The multipliers' damping, as a share of what one free variable gives them.
const DAMPING: f64 = 1e-8;
/// The damping that holds still the multiplier of a redundant equality, which rounding alone would move.
const FROZEN: f64 = 1e150;

/// A variable with a weight for its outer product.
pub type Share = (u32, f64);

/// Whether the matrix is small enough to form.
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

/// Solves each system in the cheaper way.
#[derive(Default)]
pub struct System {
    hessian: Option<Hessian>,
    /// Whether conjugate gradients have failed to beat a factorisation.
    is_ill_conditioned: bool,
}

impl System {
    /// The solution for a right side; conjugate gradients stop when the error has fallen by `reduction`.
    pub fn solve(&mut self, run: &Run, set: &mut WorkingSet, right: &[f64], reduction: f64) -> Option<Vec<f64>> {
        let (design, diagonal) = (run.design, diagonal(run, set.sigma()));
        let iterate = |free: &[Share], most| iterate(run, free, (&diagonal, right), reduction, most);
        if !is_direct(design, run.options.memory) {
            return Some(iterate(&set.free(), MOST_CONJUGATE_STEPS).0);
        }
        let affordable =
            |free: usize| factor_cycles(design) / (2.0 * design.cycles() * free as f64 + 8.0 * design.width as f64);
        if !self.is_ill_conditioned && affordable(0) > FEW_CONJUGATE_STEPS {
            let free = set.free();
            if affordable(free.len()) > FEW_CONJUGATE_STEPS {
                match iterate(&free, affordable(free.len()) as usize) {
                    (solution, true) => return Some(solution),
                    _ => self.is_ill_conditioned = true,
                }
            }
        }
        // Subtracting a variable leaves its rounding behind, which must stay small beside the identity.
        let (shares, afresh) = set.assemble(set.sigma() * run.scales.largest_norm > 1e7);
        let hessian = self.hessian.get_or_insert_with(|| Hessian::new(design.width));
        if afresh {
            hessian.sum.fill(0.0);
        }
        hessian.add(design, &shares);
        let is_near = hessian.is_factored && !afresh && shares.len() * WIDTH_PER_UPDATE < design.width;
        hessian.is_factored = is_near && hessian.update(design, shares) || hessian.factorise(&diagonal);
        hessian.is_factored.then(|| hessian.solve(right))
    }

    /// Follows a proximal step that has grown by this factor.
    pub fn scale(&mut self, factor: f64) {
        if let Some(hessian) = &mut self.hessian {
            hessian.sum *= factor;
            hessian.is_factored = false;
        }
    }
}

/// What the system has besides the outer products.
fn diagonal(run: &Run, sigma: f64) -> Vec<f64> {
    let least_give = sigma.min(1.0 / run.scales.norm);
    let rows = run.design.least_coefficients.iter().zip(&run.design.is_redundant);
    let damping =
        rows.map(|(least, &is_redundant)| if is_redundant { FROZEN } else { DAMPING * least_give * least * least });
    std::iter::repeat_n(1.0, run.design.features).chain(damping).collect()
}

/// The sum of outer products in the system, kept up to date as variables come and go.
struct Hessian {
    /// The lower triangle.
    sum: Mat<f64>,
    factor: Mat<f64>,
    /// Whether the factor is that of the last system, at the present length of the proximal step.
    is_factored: bool,
}

impl Hessian {
    fn new(width: usize) -> Self {
        Hessian { sum: Mat::zeros(width, width), factor: Mat::zeros(width, width), is_factored: false }
    }

    fn add(&mut self, design: &Design, shares: &[Share]) {
        let (width, (cycles, is_dense)) = (design.width, outer_cycles(design));
        let is_slight = width <= SLIGHT.0 && shares.len() <= SLIGHT.1;
        let add = if is_dense && !is_slight { add_panels } else { add_entries };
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

    /// Brings the factor up to date with a few outer products, and says whether it stayed definite.
    fn update(&mut self, design: &Design, mut shares: Vec<Share>) -> bool {
        // Additions go first, so that no matrix on the way is less definite than the last.
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut columns = Mat::zeros(design.width, shares.len());
        shares.iter().enumerate().for_each(|(k, share)| design.add(share.0 as usize, 1.0, columns.col_as_slice_mut(k)));
        let mut weights = Col::from_fn(shares.len(), |k| shares[k].1);
        rank_r_update_clobber(self.factor.as_mut(), columns.as_mut(), weights.as_diagonal_mut()).is_ok()
    }

    /// Factorises the sum with a diagonal, if it can. Where rounding has made that indefinite, its diagonal is raised.
    fn factorise(&mut self, diagonal: &[f64]) -> bool {
        let width = diagonal.len();
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(width, Par::Seq, Default::default()));
        let stack = MemStack::new(&mut scratch);
        [4e-16, 1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0].into_iter().any(|raise| {
            self.factor.copy_from_triangular_lower(&self.sum);
            (0..width).for_each(|j| self.factor[(j, j)] = self.sum[(j, j)].max(0.0) * (1.0 + raise) + diagonal[j]);
            cholesky_in_place(self.factor.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok()
        })
    }

    fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut solution = Mat::from_fn(right.len(), 1, |j, _| right[j]);
        solve_in_place(self.factor.as_ref(), solution.as_mut(), Par::Seq, MemStack::new(&mut []));
        solution.col_as_slice(0).to_vec()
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

/// Solves by conjugate gradients, and says whether the error fell by `reduction` within `most` steps.
fn iterate(
    run: &Run,
    shares: &[Share],
    (diagonal, right): (&[f64], &[f64]),
    reduction: f64,
    most: usize,
) -> (Vec<f64>, bool) {
    let (design, scales) = (run.design, preconditioner(run, shares, diagonal));
    let scaled = |residual: &[f64]| residual.iter().zip(&scales).map(|(r, scale)| r * scale).collect::<Vec<f64>>();
    let (mut solution, mut residual, mut direction) = (vec![0.0; design.width], right.to_vec(), scaled(right));
    let mut size = dot(&residual, &direction);
    // The error's energy is at most the size of the residual, since no eigenvalue is much below 1.
    let mut energy = 0.0;
    for _it in 0..most {
        let mut image = sums::vector(shares, 2.0 * design.cycles(), design.width, |&(v, weight), sum| {
            design.add(v as usize, weight * design.dot(v as usize, &direction), sum);
        });
        image.iter_mut().zip(diagonal.iter().zip(&direction)).for_each(|(x, (own, p))| *x += own * p);
        let length = size / dot(&direction, &image);
        if !length.is_normal() {
            return (solution, true);
        }
        add_scaled(&mut solution, length, &direction);
        add_scaled(&mut residual, -length, &image);
        let mut next = scaled(&residual);
        let next_size = dot(&residual, &next);
        energy += length * size;
        if next_size <= reduction * reduction * energy {
            return (solution, true);
        }
        add_scaled(&mut next, next_size / size, &direction);
        (direction, size) = (next, next_size);
    }
    (solution, false)
}

/// Scales down the unknowns whose diagonal entries are ten times what one sample contributes. The full diagonal would
/// scatter the eigenvalue 1, which most directions have when fewer variables are free than there are features.
fn preconditioner(run: &Run, shares: &[Share], diagonal: &[f64]) -> Vec<f64> {
    let design = run.design;
    let squares = sums::vector(shares, design.cycles(), design.width, |&(v, weight), sum| {
        design.visit(v as usize, |j, value| sum[j] += weight * value * value);
    });
    let mean_weight = shares.iter().map(|share| share.1).sum::<f64>() / shares.len().max(1) as f64;
    let usual = 1.0 + 10.0 * mean_weight * run.scales.usual_norm;
    squares.iter().zip(diagonal).map(|(square, own)| 1.0 / own.max(square / usual)).collect()
}
