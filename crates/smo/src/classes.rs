//! Classes of variables, the steps that keep the equalities, and the optimality conditions.
//!
//! Column `v` of `E` is `scale[v]` times the column of its class. So the equalities see only each class's total of
//! the *scaled* variables `scale[v] * z[v]`, whose gradients are `gradient[v] / scale[v]`. A point is optimal when
//! every class has a *level*, minus its column times the multipliers, that lies between its [`Extremes`].

use nalgebra::DVector;
use svmfp_kernel::lanes;

use crate::BoxProblem;
use crate::circuits::{Combination, circuits, representations};

/// The most classes that a problem may have.
pub const MAX_CLASSES: usize = 8;

/// The equalities tell too many kinds of variables apart for steps in a few variables to pay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the equalities divide the variables into more than {MAX_CLASSES} classes")]
pub struct TooManyClasses;

/// The extreme scaled gradients of a class.
#[derive(Clone, Copy, Debug)]
pub struct Extremes {
    /// The least among variables that can rise; infinite if none can.
    pub rising: f64,
    /// The greatest among variables that can fall; minus infinity if none can.
    pub falling: f64,
}

impl Extremes {
    /// The gradient of the best variable to move in the direction of `weight`.
    pub fn towards(self, weight: f64) -> f64 {
        if weight > 0.0 { self.rising } else { self.falling }
    }
}

/// The structure of a problem's equalities.
#[derive(Clone, Debug)]
pub struct Classes {
    /// Each variable's class.
    pub of: Vec<u8>,
    /// Each variable's scale: not zero, and at most 1 in magnitude.
    pub scale: Vec<f64>,
    /// Each class's column, with row `r` divided by `units[r]`.
    pub columns: Vec<DVector<f64>>,
    /// The largest magnitude in each row of `E`.
    pub units: Vec<f64>,
    /// The steps, as weights on classes: a pair within each class, then the minimal null vectors of the columns.
    pub steps: Vec<Combination>,
    /// For each row, its unit vector in terms of the columns and then the unit vectors of earlier rows.
    unit_vectors: Vec<Vec<Combination>>,
}

impl Classes {
    /// Finds the classes.
    pub fn new(problem: &BoxProblem) -> Result<Self, TooManyClasses> {
        let rows = &problem.equalities;
        let units: Vec<f64> = rows.iter().map(|row| lanes::largest(&row.coefficients).max(f64::MIN_POSITIVE)).collect();
        let (mut columns, mut sizes) = (Vec::<DVector<f64>>::new(), Vec::<f64>::new());
        let (mut of, mut scale) = (Vec::with_capacity(problem.len()), Vec::with_capacity(problem.len()));
        for v in 0..problem.len() {
            let entries = rows.iter().map(|row| row.coefficients[v]);
            let leading = entries.clone().find(|&x| x != 0.0).unwrap_or(1.0);
            let agrees = |column: &DVector<f64>| {
                entries.clone().zip(column.as_slice()).all(|(x, c)| (x - leading * c).abs() <= 1e-14 * x.abs())
            };
            let class = columns.iter().position(agrees).unwrap_or(columns.len());
            if class == MAX_CLASSES {
                return Err(TooManyClasses);
            } else if class == columns.len() {
                columns.push(DVector::from_iterator(rows.len(), entries.map(|x| x / leading)));
                sizes.push(0.0);
            }
            sizes[class] = sizes[class].max(leading.abs());
            of.push(class as u8);
            scale.push(leading);
        }
        scale.iter_mut().zip(&of).for_each(|(scale, &class)| *scale /= sizes[class as usize]);
        for (column, size) in columns.iter_mut().zip(sizes) {
            column.iter_mut().zip(&units).for_each(|(x, unit)| *x = *x * size / unit);
        }
        let steps =
            (0..columns.len()).map(|class| vec![(class, 1.0), (class, -1.0)]).chain(circuits(&columns)).collect();
        let mut known = columns.clone();
        let unit_vectors = (0..rows.len()).map(|row| {
            known.push(unit_vector(rows.len(), row));
            representations(&known[..known.len() - 1], &known[known.len() - 1])
        });
        Ok(Classes { of, scale, unit_vectors: unit_vectors.collect(), columns, units, steps })
    }

    /// The number of classes.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// The steepest descent along any step; for one class, the gap of the most violating pair.
    pub fn violation(&self, extremes: &[Extremes]) -> f64 {
        self.steps.iter().map(|step| -slope(step, extremes)).fold(0.0, f64::max)
    }

    /// Multipliers that minimise the worst violation, each in turn at the centre or finite end of its interval.
    pub fn multipliers(&self, extremes: &[Extremes]) -> Vec<f64> {
        let mut known = self.relaxed(extremes);
        for combinations in &self.unit_vectors {
            let level = match interval(combinations, &known) {
                (low, high) if low.is_finite() && high.is_finite() => low.midpoint(high),
                (low, high) => [low, high].into_iter().find(|end| end.is_finite()).unwrap_or(0.0),
            };
            known.push(Extremes { rising: level, falling: level });
        }
        known[self.len()..].iter().zip(&self.units).map(|(level, unit)| 0.0 - level.rising / unit).collect()
    }

    /// Each class's level under the best multipliers.
    pub fn levels(&self, extremes: &[Extremes]) -> Vec<f64> {
        let multipliers = self.multipliers(extremes);
        let level =
            |column: &DVector<f64>| -(0..column.len()).map(|r| column[r] * self.units[r] * multipliers[r]).sum::<f64>();
        self.columns.iter().map(level).collect()
    }

    /// The extremes, moved apart just enough for levels to exist.
    fn relaxed(&self, extremes: &[Extremes]) -> Vec<Extremes> {
        let slack = self.violation(extremes) / 2.0;
        extremes.iter().map(|e| Extremes { rising: e.rising + slack, falling: e.falling - slack }).collect()
    }
}

/// The objective's slope along a step through the extreme variables; infinite if it cannot be taken.
#[inline]
pub fn slope(step: &[(usize, f64)], extremes: &[Extremes]) -> f64 {
    step.iter().map(|&(class, weight)| weight * extremes[class].towards(weight)).sum()
}

pub(crate) fn unit_vector(rows: usize, row: usize) -> DVector<f64> {
    DVector::from_fn(rows, |r, _| f64::from(r == row))
}

/// The interval for the level of a vector, given all the ways to combine it from vectors with known intervals.
fn interval(combinations: &[Combination], known: &[Extremes]) -> (f64, f64) {
    combinations.iter().fold((f64::NEG_INFINITY, f64::INFINITY), |(low, high), combination| {
        let least: f64 = combination.iter().map(|&(k, weight)| weight * known[k].towards(-weight)).sum();
        (low.max(least), high.min(slope(combination, known)))
    })
}
