//! Prediction: weighted sums of kernel values with the support vectors.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::encoding::{Encoded, Encoding};
use crate::panels::{Panels, Plan};
use crate::simd::Real;
use crate::tile::{COLUMNS, PANEL};
use crate::{Kernel, Points, threads};

/// The rows that are encoded at a time, which bounds the memory.
const BATCH: usize = 32 * PANEL;

/// Functions `f(x) = Σ c[j] K(x, support[j])` that share their support vectors.
#[derive(Debug)]
pub struct Expansion {
    coefficients: Vec<Vec<(u32, f64)>>,
    double: Arc<Encoding>,
    /// The largest norm of an output's coefficients.
    norm: f64,
    /// The support vectors packed, in `f32` and in `f64`, each prepared when first needed if it is possible.
    singles: [OnceLock<Option<Prepared<f32>>>; 2],
    exact: OnceLock<Prepared<f64>>,
    /// For the linear kernel, each output's weight vector.
    weights: Vec<Vec<f64>>,
}

#[derive(Debug)]
struct Prepared<T> {
    support: Encoded<T>,
    plan: Plan<T>,
}

impl<T: Real> Prepared<T> {
    /// Writes each output's values for the given rows.
    fn apply(&self, points: &Points, rows: &[usize], values: &mut [Vec<f64>]) {
        let (support, outputs) = (&self.support, values.len());
        let columns: Vec<u32> = (0..support.offsets.len() as u32).collect();
        let batch =
            |rows| Panels::all(support.encoding.encode(points, rows)).product(support, &columns, &self.plan, outputs);
        for rows in rows.chunks(32 * BATCH) {
            let batches: Vec<_> = rows.par_chunks(BATCH).map(batch).collect();
            let panels = batches.iter().flat_map(|sums| sums.chunks(outputs.max(1)));
            for (rows, strips) in rows.chunks(PANEL).zip(panels) {
                for (values, strip) in values.iter_mut().zip(strips) {
                    rows.iter().zip(strip).for_each(|(&i, &sum)| values[i] = sum);
                }
            }
        }
    }
}

impl Expansion {
    /// Each output lists rows of `support` with their coefficients. With a precomputed kernel it lists columns of
    /// the points to predict instead, and `support` is not used.
    pub fn new(support: Arc<Points>, kernel: Kernel, coefficients: Vec<Vec<(u32, f64)>>) -> Self {
        let double = Arc::new(Encoding::double(support, kernel));
        let norm = |terms: &Vec<(u32, f64)>| terms.iter().map(|term| term.1 * term.1).sum::<f64>().sqrt();
        let norm = coefficients.iter().map(norm).fold(0.0, f64::max);
        let combine = |terms: &Vec<(u32, f64)>| {
            double.numbering.combine(&double.points, terms.iter().map(|&(j, c)| (j as usize, c)))
        };
        let weights = if kernel == Kernel::Linear { coefficients.iter().map(combine).collect() } else { Vec::new() };
        Expansion { coefficients, double, norm, weights, singles: Default::default(), exact: OnceLock::new() }
    }

    /// Each output's values at `points`, with absolute errors within `accuracy`, or at the level of `f64`
    /// rounding. A row's values do not depend on the other rows.
    pub fn apply(&self, points: &Points, accuracy: f64) -> Vec<Vec<f64>> {
        let Encoding { kernel, numbering, points: support, .. } = &*self.double;
        if *kernel == Kernel::Linear {
            return self.weights.iter().map(|w| points.map_rows(|row| numbering.dot(row, w))).collect();
        }
        if self.double.is_plain() {
            let sum = |row: crate::Row, terms: &[(u32, f64)]| {
                terms.iter().map(|&(j, c)| c * kernel.value(row, support, j as usize)).sum()
            };
            return self.coefficients.iter().map(|terms| points.map_rows(|row| sum(row, terms))).collect();
        }
        let mut values = vec![vec![0.0; points.rows()]; self.coefficients.len()];
        let mut rows: Vec<usize> = (0..points.rows()).collect();
        let single_is_enough = |precision: f64| precision * self.norm <= accuracy && (1e-20..1e20).contains(&self.norm);
        for (cell, encode) in self.singles.iter().zip([Encoding::packed, Encoding::single]) {
            if rows.is_empty() || !self.double.decays() || !single_is_enough(<f32 as Real>::EPSILON) {
                break;
            }
            let prepared =
                threads::once(cell, || encode(&self.double).map(|encoding| self.prepare(&Arc::new(encoding))));
            if let Some(prepared) =
                prepared.as_ref().filter(|p| single_is_enough(p.support.encoding.precision::<f32>()))
            {
                let accepted: Vec<usize> =
                    rows.extract_if(.., |i| prepared.support.encoding.accepts(points.row(*i))).collect();
                prepared.apply(points, &accepted, &mut values);
            }
        }
        if !rows.is_empty() {
            threads::once(&self.exact, || self.prepare(&self.double)).apply(points, &rows, &mut values);
        }
        values
    }

    /// Encodes the support vectors in use, ordered so that neighbours serve the same outputs.
    fn prepare<T: Real>(&self, encoding: &Arc<Encoding>) -> Prepared<T> {
        let mut uses = vec![Vec::new(); encoding.points.rows()];
        for (output, terms) in self.coefficients.iter().enumerate() {
            terms.iter().for_each(|&(j, c)| uses[j as usize].push((output, T::of(c))));
        }
        let mut order: Vec<usize> = (0..uses.len()).filter(|&j| !uses[j].is_empty()).collect();
        order.sort_by_key(|&j| uses[j][0].0 + uses[j][uses[j].len() - 1].0);
        let plan_chunk = |chunk: &[usize]| {
            let mut terms = std::collections::BTreeMap::<usize, Vec<_>>::new();
            for (column, &j) in (0..).zip(chunk) {
                uses[j].iter().for_each(|&(output, c)| terms.entry(output).or_default().push((column, c)));
            }
            terms.into_iter().collect()
        };
        Prepared {
            support: encoding.encode(&encoding.points, &order),
            plan: order.chunks(COLUMNS).map(plan_chunk).collect(),
        }
    }
}
