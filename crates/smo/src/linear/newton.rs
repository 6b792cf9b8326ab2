//! Proximal steps of growing length, each found by a semismooth Newton method in the space of the features.
//!
//! A proximal step adds `|z − anchor|² / 2σ` to the objective. Every variable is then a function of `u`, clamped to
//! its bounds, and `u` minimises a smooth convex function whose gradient is `u` less the image of `z`. Its Hessian
//! has the free variables alone. Newton's method does not mind how the features are scaled, and ends exactly once it
//! knows which variables are free.

use svmfp_kernel::lanes::dot;

use super::ray::is_ray;
use super::run::Run;
use super::search::line_search;
use super::sums::add_scaled;
use super::system::System;
use super::working::WorkingSet;
use crate::Status;

/// The Newton steps for one proximal step.
const MOST_STEPS: usize = 100;
/// The proximal steps in a row that may fail to halve the violation; a hard one counts as several.
const PATIENCE: usize = 24;

/// The first proximal step is at most this many times one over a variable's curvature,
const FIRST_CURVATURE: f64 = 10.0;
/// and lets a usual cost push a variable across at most this share of its range.
const FIRST_REACH: f64 = 0.75;
/// How much longer a proximal step is than the last, if that was neither trivial nor hard.
const GROWTH: f64 = 8.0;
/// The working set reaches this share of the last violation beyond the free variables.
const RADIUS: f64 = 0.3;
/// What may be left to gain in a proximal step, as a share of its own size.
const INEXACTNESS: f64 = 0.1;

/// Where the proximal steps have got to, so that a further solve can go on from there.
#[derive(Clone, Copy)]
pub struct Pace {
    pub sigma: f64,
    /// The slack within which a variable at a bound is kept in the working set.
    pub radius: f64,
    /// The violation after the first proximal step.
    first_violation: Option<f64>,
}

impl Pace {
    /// A first step that leaves most variables free, and so is smooth.
    pub fn first(run: &Run) -> Self {
        // Costs hold the gradient to their own scale, and a huge feature then gets a tiny coefficient.
        let norm = if run.scales.cost > 0.0 { run.scales.usual_norm } else { run.scales.norm };
        Pace {
            sigma: (FIRST_CURVATURE / norm).min(FIRST_REACH * run.scales.range_per_cost),
            radius: f64::INFINITY,
            first_violation: None,
        }
    }

    /// A step as long as the measured violation of a warm start suggests.
    pub fn resumed(run: &Run) -> Self {
        let (first, violation) = (Pace::first(run), run.progress.violation);
        let size = run.z.iter().map(|z| z.abs()).sum::<f64>() / run.z.iter().filter(|z| **z != 0.0).count() as f64;
        let sigma = (0.25 * size / violation).max(first.sigma).min(1e3 * first.sigma);
        Pace { sigma, radius: if sigma > first.sigma { 2.0 * violation } else { first.radius }, ..first }
    }
}

struct Newton<'a, 'r> {
    run: &'a mut Run<'r>,
    pace: &'a mut Pace,
    set: WorkingSet<'r>,
    system: System,
    image: Vec<f64>,
    /// The squared distance from the anchors, over sigma.
    distance: f64,
    /// The members that steps have handled since all variables were last looked at.
    handled: usize,
    /// How far the forces have moved in this proximal step.
    travelled: f64,
    /// The run's mass when the proximal step began.
    mass: f64,
    /// What `u` was when all variables were last looked at.
    checked: Vec<f64>,
}

/// What one Newton step did.
struct Step {
    /// The decrease that it expected, doubled.
    decrement: f64,
    /// Whether it went as far as it liked, and no variable became free or bound.
    is_smooth: bool,
    is_cut: bool,
}

/// Runs until the violation meets the target, has fallen to the share `enough` of the first, or no longer falls.
pub fn solve(run: &mut Run, pace: &mut Pace, enough: f64) -> Result<(), Status> {
    let design = run.design;
    let mut newton = Newton {
        set: WorkingSet::new(design, pace.sigma),
        system: System::default(),
        image: design.image(run.z),
        distance: 0.0,
        handled: 0,
        travelled: 0.0,
        mass: run.mass(),
        checked: run.u.to_vec(),
        run,
        pace,
    };
    newton.converge(enough)
}

impl Newton<'_, '_> {
    fn converge(&mut self, enough: f64) -> Result<(), Status> {
        let (mut best, mut idle) = (f64::INFINITY, 0);
        self.recruit();
        while idle < PATIENCE {
            let steps = self.proximal_step()?;
            let mut violation = self.set.violation();
            if violation <= self.run.target() {
                self.polish()?;
                violation = self.set.violation();
            }
            self.run.progress.violation = violation;
            if violation <= self.run.target().max(enough * *self.pace.first_violation.get_or_insert(violation))
                || violation.is_nan()
            {
                break;
            } else if violation < best / 2.0 && self.set.movement() > 16.0 * f64::EPSILON {
                (best, idle) = (violation, 0);
            } else if self.run.scales.is_open && is_ray(self.run.design, self.run.z) {
                return Err(Status::Unbounded);
            } else {
                idle += 1 + steps / 25;
            }
            self.lengthen(steps, violation);
        }
        Ok(())
    }

    /// Prepares a longer proximal step; the easier the last one was, the longer.
    fn lengthen(&mut self, steps: usize, violation: f64) {
        let growth = match steps {
            _ if steps == 1 || self.travelled < violation / 100.0 => 100.0,
            2..=3 => GROWTH,
            MOST_STEPS.. => 1.0,
            _ => GROWTH / 2.0,
        };
        // Once variables cross their range in one step, the going gets harder.
        let crossing = 4.0 * self.run.scales.range_per_cost / self.pace.sigma;
        let growth = if crossing > 4.0 { crossing.min(growth).max(growth.min(GROWTH)) } else { growth };
        self.pace.sigma *= growth;
        let radius = RADIUS * violation.max(self.travelled / 3.0);
        let widens = radius > std::mem::replace(&mut self.pace.radius, radius);
        (self.travelled, self.mass) = (0.0, self.run.mass());
        self.set.anchor(self.pace.sigma, radius);
        self.system.scale(growth);
        if widens {
            self.set.recruit(self.run.z, self.run.u, radius);
        }
        self.advance(0.0);
    }

    /// Moves the variables by a step along the present direction, and says whether any became free or bound.
    fn advance(&mut self, length: f64) -> bool {
        let switches;
        [switches, self.distance] = self.set.advance(length, self.run.z, &mut self.image);
        switches > 0.0
    }

    /// Looks at the variables outside the working set, and says whether any should have been moving. In that case
    /// the steps since the last look may have gone too far, and are taken back as far as that helps.
    fn recruit(&mut self) -> bool {
        let before = self.set.len();
        let missed = !self.set.is_whole() && self.set.recruit(self.run.z, self.run.u, self.pace.radius) > 0;
        if missed || before == 0 {
            self.advance(0.0);
            let back: Vec<f64> = self.checked.iter().zip(&*self.run.u).map(|(checked, u)| checked - u).collect();
            self.search(&back, |_| 1.0);
        }
        self.checked.copy_from_slice(self.run.u);
        self.handled = 0;
        missed
    }

    /// Takes Newton steps until what is left to gain is small beside the proximal step itself, and counts them.
    fn proximal_step(&mut self) -> Result<usize, Status> {
        let mut stagnation = Stagnation::default();
        for steps in 1..MOST_STEPS {
            let is_checked = self.handled == 0 && steps > 1;
            let step = self.step(0.5)?;
            let is_done = step.decrement <= INEXACTNESS * self.distance || stagnation.after(&step);
            if is_done && (is_checked || !self.recruit()) {
                return Ok(steps);
            } else if self.handled > 2 * self.run.z.len() {
                self.recruit();
            }
        }
        Ok(MOST_STEPS)
    }

    /// Completes the proximal step on all variables, until `u` is the image of `z` for all purposes.
    fn polish(&mut self) -> Result<(), Status> {
        loop {
            // Updates keep the rounding of the largest values that they have passed through.
            self.travelled = 0.0;
            self.set.refresh(self.run.u);
            self.advance(0.0);
            self.image = self.run.design.image(self.run.z);
            self.mass = self.run.mass();
            let mut stagnation = Stagnation::default();
            for steps in 0..4 * MOST_STEPS {
                if self.agrees(steps) || stagnation.after(&self.step(0.1)?) {
                    break;
                }
            }
            // Settling looks at all variables in any case, so a slight move needs no look here.
            if self.travelled <= self.pace.radius / 8.0 || !self.recruit() {
                return Ok(());
            }
        }
    }

    /// The gradient of the function that `u` minimises. An equality's residual that is only rounding counts as none:
    /// it could draw a multiplier without end along a direction in which nothing else changes.
    fn gradient(&self) -> Vec<f64> {
        let (features, residuals) = self.image.split_at(self.run.design.features);
        let residuals = residuals.iter().zip(&self.run.design.classes.units);
        let pulls = residuals.map(
            |(residual, unit)| if residual.abs() > 8.0 * f64::EPSILON * unit * self.mass { -residual } else { 0.0 },
        );
        self.run.u.iter().zip(features).map(|(u, image)| u - image).chain(pulls).collect()
    }

    /// Whether `u` is so near to the image of a `z` on the equalities that no gradient could tell them apart. If
    /// rounding forbids that and many steps have been tried, it is enough that the duality gap could not.
    fn agrees(&self, steps: usize) -> bool {
        let (run, gradient) = (&*self.run, self.gradient());
        let ((features, equalities), reach) = (gradient.split_at(run.design.features), run.scales.largest_norm.sqrt());
        let moves: f64 =
            equalities.iter().zip(&run.design.least_coefficients).map(|(residual, least)| residual.abs() / least).sum();
        let distance = dot(features, features).sqrt() + reach * moves;
        let is_noisy = steps >= MOST_STEPS / 8 && f64::EPSILON * self.mass * run.scales.norm > run.target();
        reach * distance <= run.target() / 16.0 || (is_noisy && 4.0 * distance * distance <= run.negligible_gap())
    }

    /// Moves along a direction, if it descends, by no more than `longest` allows for the forces' speed along it.
    fn search(&mut self, direction: &[f64], longest: impl FnOnce(f64) -> f64) -> Option<Step> {
        let decrement =
            Some(-dot(&self.gradient(), direction)).filter(|decrement| decrement.is_normal() && *decrement > 0.0)?;
        let (speed, features) = (self.set.aim(direction), &direction[..self.run.design.features]);
        let longest = longest(speed);
        let length = line_search(&self.set, decrement, dot(features, features), longest);
        add_scaled(self.run.u, length, direction);
        let switches = self.advance(length);
        self.travelled += length * speed;
        Some(Step {
            decrement: decrement * length.max(1.0),
            is_smooth: !switches && length != longest,
            is_cut: length == longest,
        })
    }

    fn step(&mut self, reduction: f64) -> Result<Step, Status> {
        self.run.step()?;
        let mut right: Vec<f64> = self.gradient().into_iter().map(|slope| -slope).collect();
        let is_prediction = self.set.hold(&mut right);
        let direction = self.system.solve(self.run, &mut self.set, &right, reduction).ok_or(Status::Stalled)?;
        // The variables outside the working set are only known to stay at their bounds nearby.
        let reach = if self.set.is_whole() { f64::INFINITY } else { 4.0 * self.pace.radius };
        let step = self.search(&direction, |speed| if speed > 0.0 { reach / speed } else { f64::INFINITY });
        self.handled += self.set.len().max(1);
        if step.as_ref().is_some_and(|step| step.is_cut) || self.set.len() == 0 {
            self.pace.radius *= 4.0;
            self.recruit();
        } else if step.is_none() {
            self.advance(0.0);
        }
        let step = step.unwrap_or(Step { decrement: 0.0, is_smooth: true, is_cut: false });
        Ok(Step { decrement: if is_prediction { f64::INFINITY } else { step.decrement }, ..step })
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
