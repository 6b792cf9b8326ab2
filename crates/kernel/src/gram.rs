//! The kernel matrix of the training samples, and exact operations on it.

use std::sync::{Arc, OnceLock};

use faer::{Mat, MatMut};
use rayon::prelude::*;

use crate::encoding::Encoding;
use crate::kernel::Formula;
use crate::panels::{Panels, single_output};
use crate::tile::{COLUMNS, PANEL};
use crate::{Factor, Kernel, Points, precomputed};

/// Why samples and a kernel make no kernel matrix.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// A setting of the kernel is out of range.
    #[error("the kernel's gamma must be positive and finite, but it is {0}")]
    Gamma(f64),
    /// A polynomial kernel with a negative constant.
    #[error("a polynomial kernel with coef0 = {0} is not positive semidefinite; use coef0 >= 0")]
    NegativeConstant(f64),
    /// Kernel values are not finite numbers.
    #[error("the kernel's values overflow; scale the features, or lower the kernel's gamma or degree")]
    Overflow,
    /// A precomputed kernel has the wrong shape.
    #[error("a precomputed kernel must be square, but it has {rows} rows and {columns} columns")]
    NotSquare {
        /// The number of rows.
        rows: usize,
        /// The number of columns.
        columns: usize,
    },
    /// A precomputed kernel differs from its transpose by more than rounding.
    #[error("the precomputed kernel is not symmetric, so not positive semidefinite: see row {0}, column {1}")]
    NotSymmetric(usize, usize),
    /// A precomputed kernel has a clearly negative eigenvalue.
    #[error("the precomputed kernel is not positive semidefinite: its eigenvalues run from {least:.4} to {largest:.4}")]
    Indefinite {
        /// The least eigenvalue.
        least: f64,
        /// The largest eigenvalue.
        largest: f64,
    },
}

/// The kernel matrix `K` of some samples. Its operations are exact to `f64` rounding and never store it.
#[derive(Debug)]
pub struct Gram {
    pub(crate) encoding: Arc<Encoding>,
    diagonal: Vec<f64>,
    factor: OnceLock<Factor>,
}

impl Gram {
    /// Checks that the kernel is finite and positive semidefinite on these samples. A precomputed kernel that is
    /// only slightly indefinite is repaired.
    pub fn new(points: Arc<Points>, kernel: Kernel) -> Result<Gram, Error> {
        let Formula { gamma, constant, .. } = kernel.formula();
        let points = match kernel {
            _ if !(gamma > 0.0 && gamma.is_finite()) => return Err(Error::Gamma(gamma)),
            _ if constant < 0.0 => return Err(Error::NegativeConstant(constant)),
            Kernel::Precomputed => Arc::new(precomputed::repair(&points)?),
            _ => points,
        };
        let diagonal = kernel.diagonal(&points);
        let encoding = Arc::new(Encoding::double(points, kernel));
        // Solvers square kernel values and sum them.
        if encoding.reach.is_nan() || !encoding.factor().is_finite() || !diagonal.iter().all(|&value| value < 1e150) {
            return Err(Error::Overflow);
        }
        Ok(Gram { encoding, diagonal, factor: OnceLock::new() })
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.diagonal.len()
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.diagonal.is_empty()
    }

    /// The samples; for a precomputed kernel, the repaired matrix.
    pub fn points(&self) -> &Arc<Points> {
        &self.encoding.points
    }

    /// The kernel function.
    pub fn kernel(&self) -> Kernel {
        self.encoding.kernel
    }

    /// The diagonal of `K`.
    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// `K c`. Zero coefficients cost nothing.
    pub fn product(&self, coefficients: &[f64]) -> Vec<f64> {
        self.product_at(&(0..self.len()).collect::<Vec<_>>(), coefficients)
    }

    /// The given rows of `K c`.
    pub fn product_at(&self, rows: &[usize], coefficients: &[f64]) -> Vec<f64> {
        let (encoding, points) = (&self.encoding, &**self.points());
        let columns: Vec<usize> = (0..self.len()).filter(|&j| coefficients[j] != 0.0).collect();
        if self.kernel() == Kernel::Linear {
            let w = encoding.numbering.combine(points, columns.iter().map(|&j| (j, coefficients[j])));
            return rows.par_iter().with_min_len(4096).map(|&i| encoding.numbering.dot(points.row(i), &w)).collect();
        }
        let panels = Panels::<f64>::all(encoding.encode(points, rows));
        let part = |columns: &[usize]| {
            let plan = single_output(columns.iter().map(|&j| coefficients[j]));
            let all: Vec<u32> = (0..columns.len() as u32).collect();
            panels.product(&encoding.encode(points, columns), &all, &plan, 1).into_flattened()
        };
        // Columns are encoded a part at a time, which bounds the memory. Few rows cannot occupy the threads.
        let (size, at_once) = if rows.len() <= 4 * PANEL { (4 * COLUMNS, 64) } else { (64 * COLUMNS, 1) };
        let mut sums = vec![0.0; rows.len()];
        for batch in columns.chunks(size * at_once) {
            for part in batch.par_chunks(size).map(part).collect::<Vec<_>>() {
                sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
            }
        }
        sums
    }

    /// `K` itself.
    pub fn dense(&self) -> Mat<f64> {
        let all: Vec<usize> = (0..self.len()).collect();
        self.block(&all, &all)
    }

    /// `K[rows, columns]`.
    pub fn block(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.columns_of(&Panels::all(self.encoding.encode(self.points(), rows)), rows.len(), columns)
    }

    pub(crate) fn columns_of(&self, panels: &Panels<f64>, rows: usize, columns: &[usize]) -> Mat<f64> {
        let mut block = Mat::zeros(rows.next_multiple_of(PANEL), columns.len());
        let out = block.col_iter_mut().filter_map(|column| column.try_as_col_major_mut());
        let all: Vec<u32> = (0..columns.len() as u32).collect();
        let source = self.encoding.encode(self.points(), columns);
        let out = out.map(|column| column.as_slice_mut().as_chunks_mut().0);
        panels.fill(&source, &all, out, |_, _, values, out| out.copy_from_slice(values));
        block.truncate(rows, columns.len());
        block
    }

    /// The pivoted Cholesky factor of `K`, computed once.
    pub fn factor(&self) -> &Factor {
        let all: Vec<usize> = (0..self.len()).collect();
        crate::threads::once(&self.factor, || {
            Factor::new(self, &all, (0.0, all.len()), &|| true).expect("no rank exceeds the rows")
        })
    }

    /// The linear kernel matrix of at most `most` features that is `K`, but for the share `enough` of each diagonal
    /// entry. A few of the rows show cheaply when there is none, or none that can be made in `memory` bytes.
    pub fn low_rank(&self, enough: f64, most: usize, memory: usize, go_on: &dyn Fn() -> bool) -> Option<Gram> {
        // The factor is held by columns, with room to grow, and then by rows.
        let most = most.min(memory / (24 * self.len().max(1)));
        let every = |stride: usize| (0..self.len()).step_by(stride.max(1)).collect::<Vec<_>>();
        Factor::new(self, &every(self.len() / (2 * most + 1)), (enough, most - most / 4), go_on)?;
        let Factor { l, pivots } =
            Factor::new(self, &every(1), (enough, most), go_on).filter(|own| !own.pivots.is_empty())?;
        let mut values = vec![0.0; self.len() * pivots.len()];
        MatMut::from_row_major_slice_mut(&mut values, self.len(), pivots.len()).copy_from(&l);
        Gram::new(Arc::new(Points::Dense { rows: self.len(), width: pivots.len(), values }), Kernel::Linear).ok()
    }
}
