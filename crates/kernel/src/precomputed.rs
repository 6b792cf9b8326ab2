//! Checking and repairing a kernel matrix that the user supplies.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, Par, Side};

use crate::{Error, Points};

/// Asymmetry and negative eigenvalues up to this share of the largest value are put down to rounding.
const ROUNDING: f64 = 1e-3;

/// The nearest symmetric positive semidefinite matrix, if it is near.
pub fn repair(points: &Points) -> Result<Points, Error> {
    let n = points.rows();
    if points.width() != n {
        return Err(Error::NotSquare { rows: n, columns: points.width() });
    }
    if !points.values().iter().all(|value| value.abs() < 1e150) {
        return Err(Error::Overflow);
    }
    let scale = points.values().iter().fold(0.0, |largest, value| value.abs().max(largest));
    let mut matrix = Mat::<f64>::zeros(n, n);
    for i in 0..n {
        points.row(i).entries().for_each(|(j, value)| matrix[(j, i)] = value);
    }
    for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))) {
        if (matrix[(i, j)] - matrix[(j, i)]).abs() > 10.0 * ROUNDING * scale {
            return Err(Error::NotSymmetric(i + 1, j + 1));
        }
        matrix[(i, j)] = matrix[(i, j)].midpoint(matrix[(j, i)]);
        matrix[(j, i)] = matrix[(i, j)];
    }
    let ridge = 4.0 * n as f64 * f64::EPSILON * scale;
    if Mat::from_fn(n, n, |i, j| matrix[(i, j)] + if i == j { ridge } else { 0.0 }).llt(Side::Lower).is_err() {
        remove_negative_part(&mut matrix)?;
    }
    let values = (0..n * n).map(|k| matrix[((k / n).max(k % n), (k / n).min(k % n))]).collect();
    Ok(Points::Dense { rows: n, width: n, values })
}

/// On one thread, since the result must not depend on how many there are.
fn remove_negative_part(matrix: &mut Mat<f64>) -> Result<(), Error> {
    let n = matrix.nrows();
    let (mut values, mut vectors) = (Col::<f64>::zeros(n), Mat::zeros(n, n));
    let mut scratch =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default()));
    let (diagonal, stack) = (values.as_diagonal_mut(), MemStack::new(&mut scratch));
    self_adjoint_evd(matrix.as_ref(), diagonal, Some(vectors.as_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| Error::Overflow)?;
    let (least, largest) = (values[0], values[n - 1]);
    if least < -ROUNDING * largest {
        return Err(Error::Indefinite { least, largest });
    }
    let negative = values.iter().take_while(|&&value| value < 0.0).count();
    let root = Mat::from_fn(n, negative, |i, k| vectors[(i, k)] * (-values[k]).sqrt());
    matmul(matrix, Accum::Add, &root, root.transpose(), 1.0, Par::Seq);
    Ok(())
}
