//! Proximal steps of growing length, each found by a semismooth Newton method in the space of the features.
//!
//! A proximal step adds `|z − anchor|² / 2σ` to the objective. Every variable is then a function of `u`, clamped to
//! its bounds, and `u` minimises a smooth convex function whose gradient is `u` less the image of `z`. Its Hessian
//! has the free variables alone. Newton's method does not mind how the features are scaled, and ends exactly once it
//! knows which variables are free.

use super::run::Run;
use super::sums::{add_scaled, dot};
use super::system::{self, Hessian};
use super::working::WorkingSet;
use crate::Status;

/// The Newton steps for one proximal step.
const MOST_STEPS: usize = 100;
/// The proximal steps in a row that may fail to halve the violation.
const PATIENCE: u32 = 16;

/// Where the proximal steps have got to, so that a further solve can go on from there.
#[derive(Clone, Copy)]
pub struct Pace {
    sigma: f64,
    /// The slack within which a variable at a bound is kept in the working set.
    radius: f64,
}

impl Pace {
    /// A first step that leaves most variables free, and so is smooth.
    pub fn first(run: &Run) -> Self {
        Pace { sigma: (10.0 / run.scales.norm).min(0.5 * run.scales.range_per_cost), radius: f64::INFINITY }
    }
}

struct Newton<'a, 'r> {
    run: &'a mut Run<'r>,
    pace: &'a mut Pace,
    set: WorkingSet<'r>,
    hessian: Option<Hessian>,
    image: Vec<f64>,
    /// The least squared coefficient in each equality.
    damping: Vec<f64>,
    /// The squared distance from the anchors, over sigma.
    distance: f64,
    /// The members that steps have handled since all variables were last looked at.
    handled: usize,
    /// How far the forces have moved in this proximal step.
    travelled: f64,
}

/// What one Newton step did.
struct Step {
    /// The decrease that it expected, doubled.
    decrement: f64,
    is_smooth: bool,
}

/// Runs until the violation meets the target, or no longer falls.
pub fn solve(run: &mut Run, pace: &mut Pace) -> Result<(), Status> {
    let design = run.design;
    let least_square = |row: &crate::Equality| {
        let least = row
            .coefficients
            .iter()
            .map(|a| a * a)
            .fold(f64::INFINITY, |least, a| if a > 0.0 && a < least { a } else { least });
        if least.is_finite() { least } else { 1.0 }
    };
    let mut newton = Newton {
        set: WorkingSet::new(design, pace.sigma),
        hessian: system::is_direct(design, run.options.memory).then(|| Hessian::new(design.width)),
        image: design.image(run.z),
        damping: design.problem.equalities.iter().map(least_square).collect(),
        distance: 0.0,
        handled: 0,
        travelled: 0.0,
        run,
        pace,
    };
    newton.converge()
}

impl Newton<'_, '_> {
    fn converge(&mut self) -> Result<(), Status> {
        let (mut best, mut idle) = (f64::INFINITY, 0);
        while idle < PATIENCE {
            self.recruit();
            let steps = self.proximal_step()?;
            let mut violation = self.set.violation();
            if violation <= self.run.target() {
                self.polish()?;
                violation = self.set.violation();
            }
            self.run.progress.violation = violation;
            if violation <= self.run.target() || violation.is_nan() {
                break;
            } else if violation < best / 2.0 && self.set.movement() > 16.0 * f64::EPSILON {
                (best, idle) = (violation, 0);
            } else if self.run.scales.is_open && super::ray::is_ray(self.run.design, self.run.z) {
                return Err(Status::Unbounded);
            } else {
                idle += 1;
            }
            self.lengthen(steps, violation);
        }
        Ok(())
    }

    /// Prepares a longer proximal step; the easier the last one was, the longer.
    fn lengthen(&mut self, steps: usize, violation: f64) {
        let growth = match steps {
            0..=1 => 100.0,
            2..=3 => 10.0,
            MOST_STEPS.. => 1.0,
            _ => 5.0,
        };
        self.pace.sigma *= growth;
        self.pace.radius = (self.travelled).max(violation);
        self.travelled = 0.0;
        self.set.anchor(self.pace.sigma, self.pace.radius);
        self.hessian.iter_mut().for_each(|hessian| hessian.scale(growth));
    }

    /// Looks at all variables, and counts those that should have been moving.
    fn recruit(&mut self) -> usize {
        let missed = self.set.recruit(self.run.z, self.run.u, self.pace.radius);
        [_, self.distance] = self.set.advance(0.0, self.run.z, &mut self.image);
        self.handled = 0;
        missed
    }

    /// Takes Newton steps until what is left to gain is small beside the proximal step itself, and counts them.
    fn proximal_step(&mut self) -> Result<usize, Status> {
        let (mut steps, mut stagnation) = (0, Stagnation::default());
        while steps < MOST_STEPS {
            if self.handled as f64 > 2.0 * self.run.z.len() as f64 && !self.set.is_whole() {
                self.recruit();
            }
            let step = self.step(0.1)?;
            steps += 1;
            if step.decrement <= 0.1 * self.distance || stagnation.after(&step) {
                break;
            }
        }
        Ok(steps)
    }

    /// Completes the proximal step on all variables, until `u` is the image of `z` for all purposes.
    fn polish(&mut self) -> Result<(), Status> {
        loop {
            let mut stagnation = Stagnation::default();
            for _ in 0..MOST_STEPS {
                if self.disagreement() <= self.run.target() / 16.0 || stagnation.after(&self.step(0.01)?) {
                    break;
                }
            }
            if self.set.is_whole() || self.recruit() == 0 {
                return Ok(());
            }
        }
    }

    /// The gradient of the function that `u` minimises.
    fn gradient(&self) -> Vec<f64> {
        let own = self.run.u[..self.run.design.features].iter().chain(std::iter::repeat(&0.0));
        own.zip(&self.image).map(|(u, image)| u - image).collect()
    }

    /// A bound on how much the variables' gradients would change if `z` met the equalities and `u` were its image.
    fn disagreement(&self) -> f64 {
        let (gradient, reach) = (self.gradient(), self.run.scales.largest_norm.sqrt());
        let (features, equalities) = gradient.split_at(self.run.design.features);
        let moves: f64 =
            equalities.iter().zip(&self.damping).map(|(residual, least)| residual.abs() / least.sqrt()).sum();
        reach * (dot(features, features).sqrt() + reach * moves)
    }

    fn direction(&mut self, descent: &[f64], reduction: f64) -> Option<Vec<f64>> {
        let (design, sigma) = (self.run.design, self.pace.sigma);
        let least_give = sigma.min(1.0 / self.run.scales.norm);
        let damping = self.damping.iter().map(|least| 1e-8 * least_give * least);
        let diagonal: Vec<f64> = std::iter::repeat_n(1.0, design.features).chain(damping).collect();
        let Some(hessian) = &mut self.hessian else {
            return Some(system::iterate(design, &self.set.free(), &diagonal, descent, reduction));
        };
        // Subtracting a variable leaves its rounding behind, which must stay small beside the identity.
        let (shares, afresh) = self.set.assemble(sigma * self.run.scales.largest_norm > 1e7);
        if afresh {
            hessian.clear();
        }
        hessian.add(design, &shares);
        hessian.solve(&diagonal, descent)
    }

    fn step(&mut self, reduction: f64) -> Result<Step, Status> {
        self.run.step()?;
        let descent: Vec<f64> = self.gradient().into_iter().map(|slope| -slope).collect();
        let direction = self.direction(&descent, reduction).ok_or(Status::Stalled)?;
        let decrement = dot(&descent, &direction);
        if !(decrement > 0.0 && decrement.is_finite()) {
            return Ok(Step { decrement: 0.0, is_smooth: true });
        }
        let speed = self.set.aim(&direction);
        let features = &direction[..self.run.design.features];
        // The variables outside the working set are only known to stay at their bounds nearby.
        let longest = if self.set.is_whole() || speed == 0.0 { f64::INFINITY } else { 4.0 * self.pace.radius / speed };
        let length = line_search(&self.set, decrement, dot(features, features), longest);
        add_scaled(self.run.u, length, &direction);
        let switches;
        [switches, self.distance] = self.set.advance(length, self.run.z, &mut self.image);
        self.handled += self.set.len();
        self.travelled += length * speed;
        if length == longest || (speed == 0.0 && !self.set.is_whole()) {
            self.pace.radius *= 4.0;
            self.recruit();
        }
        Ok(Step { decrement: decrement * length.max(1.0), is_smooth: switches == 0.0 && length != longest })
    }
}

/// Notices when rounding keeps the steps from getting smaller.
#[derive(Default)]
struct Stagnation {
    least: Option<f64>,
    count: u32,
}

impl Stagnation {
    fn after(&mut self, step: &Step) -> bool {
        if self.least.is_none_or(|least| step.decrement < least / 2.0) || !step.is_smooth {
            self.least = Some(step.decrement);
        } else {
            self.count += 1;
        }
        step.decrement == 0.0 || self.count > 2
    }
}

/// A step just short of the minimum along the direction, where the slope starts at `−decrement` and has the
/// curvature `own` besides that of the variables. The slope rises piecewise, so this is Newton's method in a bracket.
fn line_search(set: &WorkingSet, decrement: f64, own: f64, longest: f64) -> f64 {
    let (mut short, mut long, mut length) = ((0.0, -1.0), (f64::INFINITY, f64::INFINITY), longest.min(1.0));
    let window = 0.1;
    for round in 0..80 {
        let [slope, curvature] = set.probe(length);
        let (slope, curvature) = ((slope + length * own) / decrement - 1.0, (curvature + own) / decrement);
        if (-window..=1e-3).contains(&slope) || (slope < 0.0 && length == longest) {
            return length;
        }
        *(if slope < 0.0 { &mut short } else { &mut long }) = (length, slope);
        let tangent = length - (slope + window / 4.0) / curvature;
        length = match (short.0, long.0) {
            (_, f64::INFINITY) if curvature == 0.0 && length > 1e6 && longest.is_infinite() => return 0.0,
            (_, f64::INFINITY) => tangent.min(16.0 * length).min(longest),
            (low, high) if high - low <= 1e-12 * high => break,
            (low, high) if low < tangent && tangent < high && round % 4 != 3 => tangent,
            (0.0, high) => high * (1.0 / (1.0 + long.1)).min(0.25),
            (low, high) => (low * high).sqrt(),
        };
    }
    short.0
}
