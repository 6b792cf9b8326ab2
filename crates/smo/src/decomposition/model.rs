//! The problem in scaled variables, sorted by class.

use std::sync::Arc;

use branches::prefetch_read_data;
use svmfp_kernel::Gram;

use crate::BoxProblem;
use crate::classes::{Classes, TooManyClasses};

/// A kernel term in scaled variables.
pub struct ScaledTerm {
    /// Its place in [`Model::grams`].
    pub gram: usize,
    pub coefficients: Vec<f64>,
}

/// The problem with its current point. Variable `id` here is `scale` times variable `order[id]` of the problem.
pub struct Model {
    pub problem: BoxProblem,
    pub classes: Classes,
    pub order: Vec<u32>,
    /// Where each class starts, and where the last ends.
    pub starts: Vec<usize>,
    pub scale: Vec<f64>,
    /// The distinct kernel matrices.
    pub grams: Vec<Arc<Gram>>,
    pub terms: Vec<ScaledTerm>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
    pub z: Vec<f64>,
    /// The Hessian's diagonal, without the curves.
    pub diagonal: Vec<f64>,
    /// Whether any variable has a square of its own.
    has_squares: bool,
}

/// How a variable enters a direction.
pub type Member = (usize, f64);

impl Model {
    /// The model at the point zero.
    pub fn new(problem: BoxProblem) -> Result<Self, TooManyClasses> {
        let classes = Classes::new(&problem)?;
        let (mut order, mut starts) = (Vec::with_capacity(problem.len()), vec![0]);
        for class in 0..classes.len() {
            order.extend((0..problem.len() as u32).filter(|&v| classes.of[v as usize] as usize == class));
            starts.push(order.len());
        }
        let scale: Vec<f64> = order.iter().map(|&v| classes.scale[v as usize]).collect();
        let (mut grams, mut terms) = (Vec::<Arc<Gram>>::new(), Vec::new());
        for term in &problem.terms {
            let gram = grams.iter().position(|gram| Arc::ptr_eq(gram, &term.gram)).unwrap_or(grams.len());
            if gram == grams.len() {
                grams.push(term.gram.clone());
            }
            let coefficients =
                order.iter().zip(&scale).map(|(&v, scale)| term.coefficients[v as usize] / scale).collect();
            terms.push(ScaledTerm { gram, coefficients });
        }
        let (lower, upper, z) = (Vec::new(), Vec::new(), vec![0.0; order.len()]);
        let (diagonal, has_squares) = (Vec::new(), false);
        let mut model =
            Model { problem, classes, order, starts, scale, grams, terms, lower, upper, z, diagonal, has_squares };
        model.read_problem();
        Ok(model)
    }

    /// Takes from the problem what may differ from one solve to the next.
    pub fn read_problem(&mut self) {
        (self.lower, self.upper) = self
            .order
            .iter()
            .zip(&self.scale)
            .map(|(&v, &scale)| {
                let (lower, upper) = self.problem.bounds(v as usize);
                if scale > 0.0 { (scale * lower, scale * upper) } else { (scale * upper, scale * lower) }
            })
            .unzip();
        self.has_squares = self.problem.quadratic.iter().any(|&weight| weight != 0.0);
        let entry = |id| (0..self.terms.len()).fold(self.quadratic(id), |sum, term| sum + self.stiffness(term, id));
        self.diagonal = (0..self.len()).map(entry).collect();
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn sample(&self, id: usize) -> usize {
        self.problem.sample[self.order[id] as usize] as usize
    }

    pub fn linear(&self, id: usize) -> f64 {
        self.problem.linear[self.order[id] as usize] / self.scale[id]
    }

    pub fn quadratic(&self, id: usize) -> f64 {
        if self.has_squares {
            self.problem.quadratic[self.order[id] as usize] / (self.scale[id] * self.scale[id])
        } else {
            0.0
        }
    }

    pub fn weight(&self, term: usize) -> f64 {
        self.problem.terms[term].weight
    }

    /// `B z` for one term.
    pub fn expansion(&self, term: usize) -> Vec<f64> {
        let ScaledTerm { gram, coefficients } = &self.terms[term];
        let mut sums = vec![0.0; self.grams[*gram].len()];
        (0..self.len())
            .filter(|&id| self.z[id] != 0.0)
            .for_each(|id| sums[self.sample(id)] += coefficients[id] * self.z[id]);
        sums
    }

    pub fn class(&self, id: usize) -> usize {
        self.classes.of[self.order[id] as usize].into()
    }

    /// One term's share of the Hessian's diagonal entry.
    pub fn stiffness(&self, term: usize, id: usize) -> f64 {
        let ScaledTerm { gram, coefficients } = &self.terms[term];
        self.weight(term) * coefficients[id].powi(2) * self.grams[*gram].diagonal()[self.sample(id)]
    }

    /// Asks for what a step reads about a variable. The processor cannot foresee a working set.
    #[inline]
    pub fn prefetch(&self, id: usize) {
        [&self.z, &self.lower, &self.upper].iter().for_each(|values| prefetch_read_data::<f64, 1>(&values[id]));
    }

    /// The problem's own variable, which is exactly at a bound if the scaled one is.
    pub fn unscaled(&self, id: usize, z: f64) -> f64 {
        let scale = self.scale[id];
        if scale.abs() == 1.0 || self.lower[id] < z && z < self.upper[id] {
            return z / scale + 0.0;
        }
        let (lower, upper) = self.problem.bounds(self.order[id] as usize);
        if (z <= self.lower[id]) == (scale > 0.0) { lower } else { upper }
    }

    /// The value and derivatives of a variable's curve at `z`, or zeros.
    #[inline]
    pub fn curve(&self, id: usize, z: f64) -> [f64; 3] {
        let Some(curve) = self.problem.curve.as_deref().filter(|curve| curve.applies(self.order[id] as usize)) else {
            return [0.0; 3];
        };
        let ([value, slope, bend], scale) = (curve.at(self.order[id] as usize, self.unscaled(id, z)), self.scale[id]);
        if self.lower[id] < self.upper[id] { [value, slope / scale, bend / (scale * scale)] } else { [0.0; 3] }
    }

    /// What to add to the rest of a variable's gradient for a rise and for a fall: infinity if a bound is in the
    /// way, or else the slope of its curve at the neighbouring number.
    #[inline]
    pub fn barriers(&self, id: usize) -> (f64, f64) {
        let z = self.z[id];
        let [_, slope, bend] = self.curve(id, z);
        let resolution = if bend > 0.0 { 2.0 * f64::EPSILON * z.abs() * bend.min(f64::MAX) } else { 0.0 };
        let rise = if z < self.upper[id] { slope + resolution } else { f64::INFINITY };
        (rise, if z > self.lower[id] { slope - resolution } else { f64::NEG_INFINITY })
    }

    /// The bound that a member moves towards.
    #[inline]
    pub fn end(&self, (id, weight): Member) -> f64 {
        if weight > 0.0 { self.upper[id] } else { self.lower[id] }
    }

    /// The longest step that a member's bound allows.
    #[inline]
    pub fn room(&self, member @ (id, weight): Member) -> f64 {
        (self.end(member) - self.z[id]) / weight
    }

    /// A member's value after a step, which lands exactly on a bound that it reaches up to rounding.
    #[inline]
    pub fn after(&self, member @ (id, weight): Member, length: f64) -> f64 {
        let (z, end) = (self.z[id] + length * weight, self.end(member));
        let gap = if weight > 0.0 { end - z } else { z - end };
        if gap <= 4.0 * f64::EPSILON * (length * weight).abs() { end } else { z }
    }

    /// The best step up to `room` along a direction with the given slope and curvature apart from the curves.
    #[inline]
    pub fn line_search(&self, members: &[Member], slope: f64, curvature: f64, room: f64) -> f64 {
        match self.problem.curve {
            None if slope < 0.0 => (-slope / curvature).min(room),
            None => 0.0,
            Some(_) => self.curved_search(members, slope, curvature, room),
        }
    }

    /// Newton's method within a bracket, to a hundredth of the first slope.
    fn curved_search(&self, members: &[Member], slope: f64, curvature: f64, room: f64) -> f64 {
        let derivatives = |length: f64| {
            members.iter().fold((slope + curvature * length, curvature), |(first, second), &(id, weight)| {
                let [_, slope, bend] = self.curve(id, self.after((id, weight), length));
                (first + weight * slope, second + weight * weight * bend)
            })
        };
        let (initial, mut second) = derivatives(0.0);
        let (mut low, mut high, mut length, mut first) = (0.0, room, 0.0, initial);
        for _ in (0..100).take_while(|_| initial < 0.0) {
            length -= first / second;
            if !(low < length && length < high) {
                if high == room
                    && (room.is_infinite() && length == room || room.is_finite() && derivatives(room).0 <= 0.0)
                {
                    return room;
                }
                // A slope that soars at a bound has its root close to it.
                length = if high.is_infinite() {
                    (2.0 * low).max(1e-20)
                } else {
                    high - (high - low) / if high == room { 16.0 } else { 2.0 }
                };
            }
            (first, second) = derivatives(length);
            if first.abs() <= -0.01 * initial {
                return length;
            }
            *(if first < 0.0 { &mut low } else { &mut high }) = length;
        }
        low
    }
}
