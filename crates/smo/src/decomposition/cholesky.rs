//! A dense quadratic program with equalities, from which variables can be taken out one by one.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, Par};
use svmfp_kernel::lanes::dot;

/// Minimise `½ p'(H + diag(extra)) p + gradient'p` subject to `equalities' p = 0`.
pub struct Program<'a> {
    pub hessian: &'a Mat<f64>,
    pub extra: &'a [f64],
    pub gradient: &'a [f64],
    /// A column for each equality; they may be dependent.
    pub equalities: &'a Mat<f64>,
}

/// The Cholesky factor `L` of a program's matrix, over rows that hold `L⁻¹` times each equality and the gradient.
pub struct Factor {
    matrix: Mat<f64>,
    /// The variables still in it.
    pub live: Vec<usize>,
    /// What was added to the diagonal to make the matrix definite.
    pub ridge: Vec<f64>,
}

impl Factor {
    /// Factors with the least ridge that works, and a multiple of `E'E` that changes no feasible step.
    pub fn new(program: &Program) -> Option<Self> {
        let Program { hessian, extra, gradient, equalities } = *program;
        let (n, rows) = equalities.shape();
        let mut positive: Vec<f64> = (0..n).map(|k| hessian[(k, k)]).filter(|&entry| entry > 0.0).collect();
        positive.sort_by(f64::total_cmp);
        let typical = positive.get(positive.len() / 4).copied().unwrap_or(1.0);
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
        let mut matrix = Mat::zeros(n + rows + 1, n);
        for share in [4.0, 4e2, 4e4, 4e7].map(|share| share * f64::EPSILON * (n as f64).sqrt()) {
            let ridge: Vec<f64> = (0..n).map(|k| share * (hessian[(k, k)] + typical)).collect();
            let (mut square, mut below) = matrix.as_mut().split_at_row_mut(n);
            square.copy_from_triangular_lower(hessian);
            matmul(square.as_mut(), Accum::Add, equalities, equalities.transpose(), typical, Par::Seq);
            (0..n).for_each(|k| square[(k, k)] += ridge[k] + extra[k]);
            let stack = MemStack::new(&mut scratch);
            if cholesky_in_place(square.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok() {
                below.copy_from(Mat::from_fn(
                    rows + 1,
                    n,
                    |r, k| if r < rows { equalities[(k, r)] } else { gradient[k] },
                ));
                solve_lower_triangular_in_place(square.as_ref(), below.transpose_mut(), Par::Seq);
                return Some(Factor { matrix, live: (0..n).collect(), ridge });
            }
        }
        None
    }

    /// The step to the minimum, and the fall of the objective's tangent along it.
    #[inline(always)]
    pub fn direction(&mut self) -> (Vec<f64>, f64) {
        let (n, last) = (self.matrix.ncols(), self.matrix.nrows() - 1);
        let mut basis: Vec<Vec<f64>> = Vec::new();
        for row in n..last {
            let (vector, squared) = self.orthogonal(row, &basis, 1e-20);
            basis.extend((squared > 0.0).then(|| vector.iter().map(|x| x / squared.sqrt()).collect()));
        }
        let ((projected, descent), mut direction) = (self.orthogonal(last, &basis, 1e-26), vec![0.0; n]);
        for (&k, value) in self.live.iter().zip(projected).rev() {
            let column = self.matrix.col_as_slice_mut(k);
            column[last] = value;
            direction[k] = -(value + dot(&column[k + 1..n], &direction[k + 1..])) / column[k];
        }
        (direction, descent)
    }

    /// The part of a row that is orthogonal to the `basis`, and its squared norm: zero if that is below `noise`
    /// times the row's.
    #[inline(always)]
    fn orthogonal(&self, row: usize, basis: &[Vec<f64>], noise: f64) -> (Vec<f64>, f64) {
        let mut vector: Vec<f64> = self.live.iter().map(|&k| self.matrix[(row, k)]).collect();
        let before = dot(&vector, &vector);
        // A second pass removes what rounding left of the first.
        for unit in basis.iter().chain(basis) {
            let along = dot(unit, &vector);
            vector.iter_mut().zip(unit).for_each(|(x, unit)| *x -= along * unit);
        }
        let after = dot(&vector, &vector);
        (vector, if after > noise * before { after } else { 0.0 })
    }

    /// Moves the program's origin by this share of the last direction.
    pub fn advance(&mut self, share: f64) {
        let last = self.matrix.nrows() - 1;
        self.live.iter().for_each(|&k| self.matrix[(last, k)] *= 1.0 - share);
    }

    /// Takes a variable out, by rotating its column into the later ones.
    #[inline(always)]
    pub fn remove(&mut self, variable: usize) {
        self.live.retain(|&k| k != variable);
        let mut spare = self.matrix.col_as_slice(variable).to_vec();
        for &k in self.live.iter().filter(|&&k| k > variable) {
            let column = self.matrix.col_as_slice_mut(k);
            let length = (column[k] * column[k] + spare[k] * spare[k]).sqrt();
            let (cos, sin) = (column[k] / length, spare[k] / length);
            for (x, y) in column[k..].iter_mut().zip(&mut spare[k..]) {
                (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x);
            }
        }
    }
}
