//! One variable, and where it settles under a given force.

use crate::classes::{Classes, Extremes};
use crate::{BoxProblem, Curve};

/// A variable that minimises `force (z − anchor) + ½ stiffness (z − anchor)² + h(z)` within its bounds.
#[derive(Clone, Copy)]
pub struct Variable {
    pub index: u32,
    pub curved: bool,
    pub lower: f64,
    pub upper: f64,
    pub anchor: f64,
    /// One over the stiffness.
    pub give: f64,
    pub z: f64,
}

impl Variable {
    #[inline(always)]
    pub fn new(problem: &BoxProblem, v: usize, z: f64, stiffness: f64) -> Self {
        let curved = problem.curve.is_some() && problem.curve_of(v).is_some();
        let (lower, upper) = if curved { problem.bounds(v) } else { (problem.lower[v], problem.upper[v]) };
        Variable { index: v as u32, curved, lower, upper, anchor: z, give: 1.0 / stiffness, z }
    }

    #[inline(always)]
    pub fn v(&self) -> usize {
        self.index as usize
    }

    /// The minimiser, and how fast it yields to more force: not at all if it is pressed against a bound.
    #[inline(always)]
    pub fn respond(&self, problem: &BoxProblem, force: f64) -> (f64, f64) {
        if self.curved
            && let Some(curve) = &problem.curve
        {
            return self.respond_on(&**curve, force);
        }
        let free = self.anchor - force * self.give;
        let z = if free < self.lower { self.lower } else { free };
        let z = if z > self.upper { self.upper } else { z };
        (z, if z == free { self.give } else { 0.0 })
    }

    /// Newton's method inside a bracket. Steps are taken in the logarithm of the distance to the nearer bound where
    /// the curve is the stiffer part, which is nearly exact for the curves that are steep at a bound.
    fn respond_on(&self, curve: &dyn Curve, force: f64) -> (f64, f64) {
        let (mut z, mut yielding) = (self.z, 0.0);
        let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..100 {
            let [_, slope, bend] = curve.at(self.v(), z);
            let slope = force + (z - self.anchor) / self.give + slope;
            if (z == self.lower && slope >= 0.0) || (z == self.upper && slope <= 0.0) {
                return (z, 0.0);
            }
            *(if slope > 0.0 { &mut above } else { &mut below }) = z;
            yielding = self.give / (1.0 + self.give * bend);
            let step = -slope * yielding;
            let wall = if z - self.lower < self.upper - z { self.lower } else { self.upper };
            let distance = z - wall;
            if step.abs() <= (1e-7 * distance.abs().min(z.abs())).max(f64::EPSILON * z.abs()) && yielding > 0.0 {
                return ((z + step).clamp(self.lower, self.upper), yielding);
            }
            let is_steep = self.give * bend > 1.0 && distance != 0.0 && distance.is_finite();
            let next = if is_steep { wall + distance * (step / distance).exp() } else { z + step };
            let next = next.clamp(self.lower, self.upper);
            let (low, high) = (below.max(self.lower), above.min(self.upper));
            let middle = if (high - low).is_finite() { low.midpoint(high) } else { z - slope * self.give };
            let next = if below < next && next < above && next.is_finite() { next } else { middle };
            if next == z {
                break;
            }
            z = next;
        }
        (z, yielding)
    }

    /// How much a gradient would have to change to move the variable off its bound; not positive if it can move.
    #[inline(always)]
    pub fn slack(&self, gradient: f64) -> f64 {
        match (self.z == self.lower, self.z == self.upper) {
            (true, true) => f64::INFINITY,
            (true, false) => gradient,
            (false, true) => -gradient,
            (false, false) => -gradient.abs(),
        }
    }

    /// The gradient with the curve's slope added, and by how much that changes over one rounding of `z`.
    #[inline(always)]
    pub fn with_curve(&self, problem: &BoxProblem, gradient: f64) -> (f64, f64) {
        let Some(curve) = problem.curve.as_ref().filter(|_| self.curved) else { return (gradient, 0.0) };
        let [_, slope, bend] = curve.at(self.v(), self.z);
        (gradient + slope, if bend.is_finite() { bend * self.z.abs() * f64::EPSILON } else { 0.0 })
    }
}

/// The extreme gradients of the variables seen so far, by class.
pub struct Survey(pub Vec<Extremes>);

impl Survey {
    pub fn new(classes: &Classes) -> Self {
        Survey(vec![Extremes { rising: f64::INFINITY, falling: f64::NEG_INFINITY }; classes.len()])
    }

    /// Adds a variable whose gradient is known up to `blur`.
    #[inline(always)]
    pub fn add(&mut self, classes: &Classes, variable: &Variable, (gradient, blur): (f64, f64)) {
        let (extremes, scale) = (&mut self.0[classes.of[variable.v()] as usize], classes.scale[variable.v()]);
        let up = if variable.z < variable.upper { gradient + blur } else { f64::INFINITY } / scale;
        let down = if variable.z > variable.lower { gradient - blur } else { f64::NEG_INFINITY } / scale;
        let (rising, falling) = if scale > 0.0 { (up, down) } else { (down, up) };
        extremes.rising = if rising < extremes.rising { rising } else { extremes.rising };
        extremes.falling = if falling > extremes.falling { falling } else { extremes.falling };
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (mine, theirs) in self.0.iter_mut().zip(other.0) {
            *mine = Extremes { rising: mine.rising.min(theirs.rising), falling: mine.falling.max(theirs.falling) };
        }
        self
    }
}
