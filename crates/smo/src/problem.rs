//! The problem that the solvers take, and what they say about it.

use std::sync::Arc;

use svmfp_kernel::Gram;

use crate::classes::Classes;

/// A convex program over a box, with a few equalities:
///
/// ```text
/// minimise    ½ Σ_k weight_k (B_k z)' K_k (B_k z) + Σ_v [linear_v z_v + ½ quadratic_v z_v² + h_v(z_v)]
/// subject to  E z = e,  lower ≤ z ≤ upper
/// ```
#[derive(Clone)]
pub struct BoxProblem {
    /// The sample that each variable belongs to; any valid one for a variable in no kernel term.
    pub sample: Vec<u32>,
    /// The kernel terms.
    pub terms: Vec<Term>,
    /// Each variable's linear cost.
    pub linear: Vec<f64>,
    /// Each variable's own curvature, which may not be negative.
    pub quadratic: Vec<f64>,
    /// The functions `h_v`.
    pub curve: Option<Arc<dyn Curve>>,
    /// Lower bounds, which may be infinite.
    pub lower: Vec<f64>,
    /// Upper bounds, which may be infinite or equal the lower ones.
    pub upper: Vec<f64>,
    /// The rows of `E z = e`, which may be dependent.
    pub equalities: Vec<Equality>,
}

/// `½ weight (B z)' K (B z)`, where `(B z)[i]` sums `coefficient * z` over the variables of sample `i`.
#[derive(Clone, Debug)]
pub struct Term {
    /// `K`. Terms that share one also share its stored values.
    pub gram: Arc<Gram>,
    /// Not negative.
    pub weight: f64,
    /// One for each variable.
    pub coefficients: Vec<f64>,
}

/// `coefficients · z = value`.
#[derive(Clone, Debug)]
pub struct Equality {
    /// One for each variable.
    pub coefficients: Vec<f64>,
    /// The right side.
    pub value: f64,
}

/// Convex functions of single variables.
pub trait Curve: Send + Sync {
    /// Whether variable `v` has one.
    fn applies(&self, v: usize) -> bool;

    /// Its value and first two derivatives at `z`. The first derivative may be infinite at a bound.
    fn at(&self, v: usize, z: f64) -> [f64; 3];
}

/// The curves of the chosen variables.
struct Renumbered {
    curve: Arc<dyn Curve>,
    chosen: Vec<usize>,
}

impl Curve for Renumbered {
    fn applies(&self, v: usize) -> bool {
        self.curve.applies(self.chosen[v])
    }

    fn at(&self, v: usize, z: f64) -> [f64; 3] {
        self.curve.at(self.chosen[v], z)
    }
}

/// How a solver may work.
#[derive(Clone)]
pub struct Options {
    /// The bytes that stored kernel values, factors and Hessians may take.
    pub memory: usize,
    /// Called between rounds, on any thread. Returning `false` stops the solve.
    pub monitor: Option<Arc<dyn Fn(Progress) -> bool + Send + Sync>>,
}

impl Default for Options {
    fn default() -> Self {
        Options { memory: 1 << 30, monitor: None }
    }
}

impl Options {
    /// Whether a solve that has come so far may take another step.
    pub(crate) fn allow(&self, progress: Progress, step_limit: u64) -> Result<(), Status> {
        match &self.monitor {
            _ if progress.steps >= step_limit => Err(Status::StepLimit),
            Some(monitor) if !monitor(progress) => Err(Status::Stopped),
            _ => Ok(()),
        }
    }
}

/// How far a solve has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The steps taken so far.
    pub steps: u64,
    /// The worst violation of the optimality conditions, when it was last measured on all variables.
    pub violation: f64,
}

/// The violation of the optimality conditions at which to stop.
#[derive(Clone, Copy, Debug)]
pub enum Accuracy {
    /// This much, in the units of the gradient.
    Absolute(f64),
    /// A share of one equality's multiplier, which in a ν-form is 1/C.
    OfMultiplier {
        /// The equality.
        row: usize,
        /// The share.
        tolerance: f64,
    },
}

impl Accuracy {
    /// The violation that it allows, given a way to find a row's multiplier.
    pub(crate) fn violation(self, multiplier: impl FnOnce(usize) -> f64) -> f64 {
        match self {
            Accuracy::Absolute(tolerance) => tolerance,
            Accuracy::OfMultiplier { row, tolerance } => tolerance * multiplier(row).abs(),
        }
    }

    /// The accuracy with its tolerance multiplied.
    pub(crate) fn times(self, factor: f64) -> Accuracy {
        match self {
            Accuracy::Absolute(tolerance) => Accuracy::Absolute(factor * tolerance),
            Accuracy::OfMultiplier { row, tolerance } => Accuracy::OfMultiplier { row, tolerance: factor * tolerance },
        }
    }
}

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The accuracy holds for the exact kernel.
    Converged,
    /// No point of the box satisfies the equalities.
    Infeasible,
    /// The objective falls without end along a ray.
    Unbounded,
    /// Rounding in `f64` prevents further progress.
    Stalled,
    /// The steps ran out.
    StepLimit,
    /// The monitor asked to stop.
    Stopped,
}

impl BoxProblem {
    /// The number of variables.
    pub fn len(&self) -> usize {
        self.linear.len()
    }

    /// Whether there are no variables.
    pub fn is_empty(&self) -> bool {
        self.linear.is_empty()
    }

    /// The least and greatest left side of one equality, under the other equalities and the box. `None` if those
    /// are infeasible, or make too many classes.
    pub fn range(&self, row: usize) -> Option<(f64, f64)> {
        Classes::new(self).ok()?.range(self, row)
    }

    /// The curve of variable `v`, if it has one.
    #[inline]
    pub(crate) fn curve_of(&self, v: usize) -> Option<&dyn Curve> {
        self.curve.as_deref().filter(|curve| curve.applies(v))
    }

    /// The bounds of variable `v`, each moved inwards by next to nothing if its curve has no finite slope there.
    #[inline]
    pub(crate) fn bounds(&self, v: usize) -> (f64, f64) {
        let (lower, upper) = (self.lower[v], self.upper[v]);
        self.curve_of(v).filter(|_| lower < upper).map_or((lower, upper), |curve| self.inset_bounds(curve, v))
    }

    fn inset_bounds(&self, curve: &dyn Curve, v: usize) -> (f64, f64) {
        let (lower, upper) = (self.lower[v], self.upper[v]);
        let inset = |bound: f64| match bound.is_finite() && !curve.at(v, bound)[1].is_finite() {
            true => (4.0 * f64::EPSILON * bound.abs()).max(1e-20 * (upper - lower).min(1.0)).min((upper - lower) / 4.0),
            false => 0.0,
        };
        (lower + inset(lower), upper - inset(upper))
    }

    /// A point of the box that is as sparse as it can be, but clear of any infinite slope.
    pub(crate) fn origin(&self) -> Vec<f64> {
        let start = |v| {
            let (lower, upper) = self.bounds(v);
            let clearance = 0.05 * (upper - lower).min(1.0);
            let inset = |moved: bool| if moved { clearance } else { 0.0 };
            0.0_f64.max(lower + inset(lower != self.lower[v])).min(upper - inset(upper != self.upper[v]))
        };
        (0..self.len()).map(start).collect()
    }

    /// The problem in the `chosen` variables, with each weighted to stand for `1 / share` of them.
    pub(crate) fn subset(&self, chosen: &[usize], share: f64) -> BoxProblem {
        let pick = |values: &[f64]| chosen.iter().map(|&v| values[v]).collect();
        let term = |term: &Term| Term {
            gram: term.gram.clone(),
            weight: term.weight / share,
            coefficients: pick(&term.coefficients),
        };
        let equality = |row: &Equality| Equality { coefficients: pick(&row.coefficients), value: share * row.value };
        BoxProblem {
            sample: chosen.iter().map(|&v| self.sample[v]).collect(),
            terms: self.terms.iter().map(term).collect(),
            linear: pick(&self.linear),
            quadratic: pick(&self.quadratic),
            curve: self.curve.clone().map(|curve| Arc::new(Renumbered { curve, chosen: chosen.to_vec() }) as _),
            lower: pick(&self.lower),
            upper: pick(&self.upper),
            equalities: self.equalities.iter().map(equality).collect(),
        }
    }

    /// `B z` for one term.
    pub fn expansion(&self, term: usize, z: &[f64]) -> Vec<f64> {
        let Term { gram, coefficients, .. } = &self.terms[term];
        let mut sums = vec![0.0; gram.len()];
        (0..self.len()).for_each(|v| sums[self.sample[v] as usize] += coefficients[v] * z[v]);
        sums
    }
}
