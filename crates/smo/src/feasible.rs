//! Meeting the equalities, which is a tiny linear program in the totals of the classes.

use nalgebra::DVector;

use crate::BoxProblem;
use crate::circuits::{Combination, representations};
use crate::classes::{Classes, unit_vector};

/// A residual up to this share of an equality's terms is accepted where the box allows no less.
const ACCEPTED: f64 = 1e-11;
/// A residual up to this share of an equality's terms is rounding.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// A class's total of scaled variables, with its bounds.
#[derive(Clone, Copy, Default)]
struct Total {
    value: f64,
    lower: f64,
    upper: f64,
    /// The sum of the variables' magnitudes.
    size: f64,
}

impl Total {
    fn end(&self, direction: f64) -> f64 {
        if direction > 0.0 { self.upper } else { self.lower }
    }
}

impl Classes {
    /// Moves `z` into the box and onto the equalities, changing few variables: first those between their bounds,
    /// then those with the most favourable `gradient`. Returns whether that is possible.
    pub fn restore(&self, problem: &BoxProblem, z: &mut [f64], gradient: &[f64]) -> bool {
        let Some(before) = self.totals(problem, z) else { return false };
        let mut after = before.clone();
        let feasible = self.meet(problem, &self.columns, &mut after, None);
        for (class, (before, after)) in before.iter().zip(&after).enumerate().filter(|_| feasible) {
            let change = after.value - before.value;
            // A total at its bound puts every variable there, whatever the rounding of the sums.
            let saturated = change != 0.0 && after.value == after.end(change);
            let change = if saturated { change * f64::INFINITY } else { change };
            // Curves are steep at their bounds, so their variables first go only part of the way there.
            let left =
                if problem.curve.is_some() { self.spread(problem, class, (change, 0.5), z, gradient) } else { change };
            self.spread(problem, class, (left, 1.0), z, gradient);
        }
        feasible
    }

    /// See [`BoxProblem::range`].
    pub(crate) fn range(&self, problem: &BoxProblem, row: usize) -> Option<(f64, f64)> {
        let mut totals = self.totals(problem, &mut problem.origin())?;
        let mut others = self.columns.clone();
        others.iter_mut().for_each(|column| column[row] = 0.0);
        self.meet(problem, &others, &mut totals, Some(row)).then_some(())?;
        let mut end = |sign: f64| {
            let direction = unit_vector(self.units.len(), row) * sign;
            let mut moved = totals.clone();
            if advance(&self.columns, &mut moved, &direction, f64::INFINITY).is_infinite() {
                return sign * f64::INFINITY;
            }
            totals = moved;
            self.units[row]
                * self.columns.iter().zip(&totals).map(|(column, total)| column[row] * total.value).sum::<f64>()
        };
        Some((end(-1.0), end(1.0)))
    }

    /// Clamps `z` to the box, unless that is empty, and sums it by class.
    fn totals(&self, problem: &BoxProblem, z: &mut [f64]) -> Option<Vec<Total>> {
        let (mut totals, mut lost) = (vec![Total::default(); self.len()], vec![0.0; self.len()]);
        for (v, z) in z.iter_mut().enumerate() {
            let (lower, upper) = Some(problem.bounds(v)).filter(|(lower, upper)| lower <= upper)?;
            *z = z.clamp(lower, upper);
            let (class, scale) = (self.of[v] as usize, self.scale[v]);
            let total = &mut totals[class];
            // Compensated, so that a long sum's own rounding is not taken for a residual.
            let term = scale * *z - lost[class];
            lost[class] = (total.value + term) - total.value - term;
            total.value += term;
            total.size += (scale * *z).abs();
            total.lower += (scale * (lower - *z)).min(scale * (upper - *z));
            total.upper += (scale * (lower - *z)).max(scale * (upper - *z));
        }
        Some(totals.iter().map(|t| Total { lower: t.value + t.lower, upper: t.value + t.upper, ..*t }).collect())
    }

    /// Moves the totals onto the equalities other than `skipped`, and says whether they got there.
    fn meet(
        &self,
        problem: &BoxProblem,
        columns: &[DVector<f64>],
        totals: &mut [Total],
        skipped: Option<usize>,
    ) -> bool {
        let residual = |totals: &[Total], ignored: f64| {
            DVector::from_fn(self.units.len(), |r, _| {
                let value = if skipped == Some(r) { 0.0 } else { problem.equalities[r].value / self.units[r] };
                let (residual, size) =
                    columns.iter().zip(totals).fold((value, value.abs()), |(residual, size), (column, total)| {
                        (residual - column[r] * total.value, size + column[r].abs() * total.size.max(total.value.abs()))
                    });
                if residual.abs() <= ignored * size { 0.0 } else { residual }
            })
        };
        if residual(totals, ROUNDING).amax() != 0.0 {
            advance(columns, totals, &residual(totals, 0.0), 1.0);
        }
        // Rounding in one row can bar the way for the others.
        for _ in 0..2 {
            advance(columns, totals, &residual(totals, ACCEPTED), 1.0);
        }
        residual(totals, ACCEPTED).iter().all(|&x| x == 0.0)
    }

    /// Changes a class's total by `change`, moving each variable at most `part` of the way to its bound. Returns
    /// the change that is left.
    fn spread(
        &self,
        problem: &BoxProblem,
        class: usize,
        (change, part): (f64, f64),
        z: &mut [f64],
        gradient: &[f64],
    ) -> f64 {
        if change == 0.0 {
            return 0.0;
        }
        let sign = |v: usize| (change * self.scale[v]).signum();
        let end = |v: usize| if sign(v) > 0.0 { problem.bounds(v).1 } else { problem.bounds(v).0 };
        let movable = (0..z.len()).filter(|&v| self.of[v] as usize == class && z[v] != end(v));
        let key = |v: usize| {
            let (lower, upper) = problem.bounds(v);
            (z[v] == lower || z[v] == upper, sign(v) * gradient[v] / self.scale[v].abs(), v)
        };
        let mut order: Vec<_> = movable.map(key).collect();
        order.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        // A variable without a bound takes a share like that of the bounded ones.
        let unbounded = order.iter().filter(|entry| end(entry.2).is_infinite()).count() as f64;
        let share = typical_bound(problem).unwrap_or(change.abs() / 16.0).max(change.abs() / unbounded);
        let mut left = change.abs();
        for (_, _, v) in order {
            let room = if end(v).is_finite() { part * ((end(v) - z[v]) * self.scale[v]).abs() } else { share };
            let reaches = part == 1.0 && end(v).is_finite() && left >= room * (1.0 - ROUNDING);
            z[v] = if reaches { end(v) } else { z[v] + sign(v) * left.min(room) / self.scale[v].abs() };
            left -= room;
            if left < ROUNDING * change.abs() {
                return 0.0;
            }
        }
        left.copysign(change)
    }
}

/// The mean magnitude of the bounds that are neither zero nor infinite.
fn typical_bound(problem: &BoxProblem) -> Option<f64> {
    let bounds = problem.lower.iter().chain(&problem.upper).filter(|bound| bound.is_normal());
    let (count, sum) = bounds.fold((0.0, 0.0), |(count, sum), bound| (count + 1.0, sum + bound.abs()));
    (count > 0.0).then(|| sum / count)
}

/// Moves the totals so that the left sides change by up to `limit` times `direction`, and returns how many times.
/// As with shortest augmenting paths, always taking the cheapest combination ends after finitely many.
fn advance(columns: &[DVector<f64>], totals: &mut [Total], direction: &DVector<f64>, limit: f64) -> f64 {
    let cost = |combination: &Combination| combination.iter().map(|member| member.1.abs()).sum::<f64>();
    let mut combinations = representations(columns, direction);
    combinations.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    let mut done = 0.0;
    for _ in 0..8 * combinations.len() {
        let room = |&(class, weight): &(usize, f64), totals: &[Total]| {
            (totals[class].end(weight) - totals[class].value) / weight
        };
        let length = |combination: &Combination| {
            combination.iter().map(|member| room(member, totals)).fold(limit - done, f64::min)
        };
        let Some((combination, length)) = combinations.iter().map(|c| (c, length(c))).find(|found| found.1 > 0.0)
        else {
            break;
        };
        if length.is_infinite() {
            return length;
        }
        for member @ &(class, weight) in combination {
            let blocks = room(member, totals) <= length;
            totals[class].value =
                if blocks { totals[class].end(weight) } else { totals[class].value + length * weight };
        }
        done += length;
    }
    done
}
