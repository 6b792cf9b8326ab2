//! Clarabel measures every row against the largest constant, so it overlooks a clash between limits far below that.
//! Rows that cannot hold together by themselves cannot in the whole problem either, and by themselves they are solved
//! at their own scale. All rows are tried first, since a solve with costs can get stuck just short of its verdict.

use crate::{Settings, StandardForm, Status};
use clarabel::solver::SupportedConeT::{self, NonnegativeConeT, SecondOrderConeT, ZeroConeT};
use sprs::CsMat;
use std::ops::Range;
use svmfp_kernel::lanes::largest;
use svmfp_lang::Name;

/// The constants of one solve are at most this share of those of the last.
const STRIDE: f64 = 1e-2;
/// A cone whose multipliers are at most this share of the largest has no part in a clash.
const SLIGHT: f64 = 1e-9;
/// Terms cancel if their sum is at most this share of their sizes.
const CANCELLED: f64 = 1e-7;

impl StandardForm {
    /// Each cone with its rows, and each affine row as a cone of its own.
    fn pieces(&self) -> Vec<(SupportedConeT<f64>, Range<usize>)> {
        let split = |cone: &SupportedConeT<f64>| match *cone {
            ZeroConeT(count) => vec![(ZeroConeT(1), 1); count],
            NonnegativeConeT(count) => vec![(NonnegativeConeT(1), 1); count],
            SecondOrderConeT(count) => vec![(cone.clone(), count)],
            _ => vec![(cone.clone(), 3)],
        };
        let place = |end: &mut usize, (cone, count)| Some((cone, std::mem::replace(end, *end + count)..*end));
        self.cones.iter().flat_map(split).scan(0, place).collect()
    }

    /// The problem of finding any point in some of the cones.
    fn within(&self, pieces: &[(SupportedConeT<f64>, Range<usize>)]) -> StandardForm {
        let (kept, by_row, width) = (|| pieces.iter().flat_map(|piece| piece.1.clone()), self.a.to_csr(), self.q.len());
        let rows = kept().filter_map(|row| by_row.outer_view(row));
        StandardForm {
            p: CsMat::zero((width, width)).to_csc(),
            q: vec![0.0; width],
            constant: 0.0,
            a: rows.fold(CsMat::zero((0, width)), CsMat::append_outer_csvec).to_csc(),
            b: kept().map(|row| self.b[row]).collect(),
            cones: pieces.iter().map(|piece| piece.0.clone()).collect(),
            symbols: self.symbols.clone(),
            columns: self.columns.clone(),
            rows: kept().map(|row| self.rows[row]).collect(),
            instances: self.instances.clone(),
            shifts: Vec::new(),
        }
    }

    /// Whether the rows, weighed by `z`, add up to 0 ≤ a negative number. Clarabel also takes a variable's small
    /// coefficient for none, which holds only while the variable is not huge. So here its terms must cancel.
    fn is_refuted_by(&self, z: &[f64]) -> bool {
        let (mut z, floor) = (z.to_vec(), SLIGHT * largest(z));
        for (_, rows) in self.pieces() {
            if largest(&z[rows.clone()]) <= floor {
                z[rows].fill(0.0);
            }
        }
        let add = |(sum, size): (f64, f64), (row, value): (usize, &f64)| {
            (sum + value * z[row], size + (value * z[row]).abs())
        };
        let (constant, size) = self.b.iter().enumerate().fold((0.0, 0.0), add);
        let mut columns = self.a.outer_iterator().map(|column| column.iter().fold((0.0, 0.0), add));
        constant < -CANCELLED * size && columns.all(|(sum, size)| sum.abs() <= CANCELLED * size)
    }

    /// The constraints that cannot hold together, if there are such among all, or among those with small constants.
    pub fn clash(&self, settings: &Settings) -> Option<Vec<Name>> {
        let mut pieces = self.pieces();
        loop {
            let part = self.within(&pieces);
            let size = Some(largest(&part.b)).filter(|size| size.is_normal())?;
            let outcome = part.solve(&Settings { size, unit: 1.0, is_rough: false, ..settings.clone() });
            match outcome.status {
                Status::Infeasible if part.is_refuted_by(&outcome.solution.z) => return Some(part.culprits(&outcome)),
                Status::Stopped => return None,
                _ => pieces.retain(|piece| largest(&self.b[piece.1.clone()]) <= STRIDE * size),
            }
        }
    }
}
