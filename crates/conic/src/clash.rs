//! Clarabel measures every row against the largest constant, so it overlooks a clash between limits far below that.
//! Rows that cannot hold together by themselves cannot in the whole problem either, and by themselves they are solved
//! at their own scale.

use crate::{Settings, StandardForm, Status};
use clarabel::solver::SupportedConeT::{self, NonnegativeConeT, SecondOrderConeT, ZeroConeT};
use sprs::CsMat;
use std::ops::Range;
use svmfp_kernel::lanes::largest;
use svmfp_lang::Name;

/// The constants of one solve are at most this share of those of the last.
const STRIDE: f64 = 1e-2;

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

    /// The constraints that cannot hold together, if there are such among those with small constants. As any verdict,
    /// it must stand at a second scale.
    pub fn clash(&self, settings: &Settings) -> Option<Vec<Name>> {
        let (mut pieces, mut size) = (self.pieces(), largest(&self.b));
        loop {
            pieces.retain(|piece| largest(&self.b[piece.1.clone()]) <= STRIDE * size);
            let part = self.within(&pieces);
            size = Some(largest(&part.b)).filter(|size| size.is_normal())?;
            let solve = |size| part.solve(&Settings { size, unit: 1.0, is_rough: false, ..settings.clone() });
            let outcome = solve(size);
            match outcome.status {
                Status::Infeasible if solve(size / STRIDE).status == Status::Infeasible => {
                    return Some(part.culprits(&outcome));
                }
                Status::Stopped => return None,
                _ => {}
            }
        }
    }
}
