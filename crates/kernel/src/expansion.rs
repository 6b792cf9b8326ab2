//! Prediction: weighted sums of kernel values with the support vectors.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::encoding::{Encoded, Encoding};
use crate::panels::{Panels, Plan};
use crate::simd::Real;
use crate::tile::{COLUMNS, PANEL};
use crate::{Kernel, Points};

/// The rows that are encoded at a time, which bounds the memory.
const BATCH: usize = 32 * PANEL;

/// Functions `f(x) = Σ c[j] K(x, support[j])` that share their support vectors.
#[derive(Debug)]
pub struct Expansion {
    coefficients: Vec<Vec<(u32, f64)>>,
    double: Arc<Encoding>,
    /// The encoding for `f32`, and a bound on the error that it causes.
    single: Option<(Arc<Encoding>, f64)>,
    /// For the linear kernel, each output's weight vector.
    weights: Vec<Vec<f64>>,
    prepared: (OnceLock<Prepared<f32>>, OnceLock<Prepared<f64>>),
}

#[derive(Debug)]
struct Prepared<T> {
    support: Encoded<T>,
    plan: Plan<T>,
}

impl Expansion {
    /// Each output lists rows of `support` with their coefficients. With a precomputed kernel it lists columns of
    /// the points to predict instead, and `support` is not used.
    pub fn new(support: Arc<Points>, kernel: Kernel, coefficients: Vec<Vec<(u32, f64)>>) -> Self {
        let double = Arc::new(Encoding::double(support, kernel));
        let norm = |terms: &Vec<(u32, f64)>| terms.iter().map(|term| term.1 * term.1).sum::<f64>().sqrt();
        let largest = coefficients.iter().map(norm).fold(0.0, f64::max);
        let single = double.decays().then(|| double.single()).flatten().filter(|_| largest < 1e12).map(|single| {
            let error = single.precision::<f32>() * largest;
            (Arc::new(single), error)
        });
        let combine = |terms: &Vec<(u32, f64)>| {
            double.numbering.combine(&double.points, terms.iter().map(|&(j, c)| (j as usize, c)))
        };
        let weights = if kernel == Kernel::Linear { coefficients.iter().map(combine).collect() } else { Vec::new() };
        Expansion { coefficients, double, single, weights, prepared: Default::default() }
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
        match &self.single {
            Some((single, error)) if *error <= accuracy => self.apply_in(single, &self.prepared.0, points),
            _ => self.apply_in(&self.double, &self.prepared.1, points),
        }
    }

    fn apply_in<T: Real>(
        &self,
        encoding: &Arc<Encoding>,
        cell: &OnceLock<Prepared<T>>,
        points: &Points,
    ) -> Vec<Vec<f64>> {
        let Prepared { support, plan } = crate::threads::once(cell, || self.prepare(encoding));
        let (outputs, columns) = (self.coefficients.len(), (0..support.offsets.len() as u32).collect::<Vec<_>>());
        let rows: Vec<usize> = (0..points.rows()).collect();
        let batch = |rows| Panels::all(encoding.encode(points, rows)).product(support, &columns, plan, outputs);
        let batches: Vec<_> = rows.par_chunks(BATCH).map(batch).collect();
        let output = |k: usize| {
            let mut values = Vec::with_capacity(rows.len().next_multiple_of(PANEL));
            batches.iter().flat_map(|sums| sums[k..].iter().step_by(outputs)).for_each(|strip| values.extend(strip));
            values.truncate(rows.len());
            values
        };
        (0..outputs).map(output).collect()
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
