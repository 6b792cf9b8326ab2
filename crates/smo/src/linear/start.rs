//! A start for Newton's method from a sample of the rows, which spares the first steps on all of them.

use super::design::Design;
use super::features::Features;
use super::newton::{self, Pace};
use super::run::{Run, Scales};
use super::sums;
use super::variable::Variable;
use crate::classes::Classes;
use crate::{BoxProblem, Status};

/// The rows for each that is sampled.
const THINNING: u64 = 8;
/// A smaller sample says too little about rare features.
const ROWS_PER_UNKNOWN: usize = 30;

/// Solves a sample about as accurately as it represents the whole, and moves the run to the point that it suggests.
pub fn from_sample(run: &mut Run, features: &[Features]) -> Result<Pace, Status> {
    let design = run.design;
    if run.z.len() < THINNING as usize * ROWS_PER_UNKNOWN * design.width.max(50) {
        return Ok(Pace::first(run));
    }
    let problem = thin(design.problem, run.z.len() as u64);
    let (mut z, Ok(classes)) = (problem.origin(), Classes::new(&problem)) else { return Ok(Pace::first(run)) };
    if z.is_empty() || !classes.restore(&problem, &mut z.clone(), &problem.linear) {
        return Ok(Pace::first(run));
    }
    let (sample, mut u) = (Design::new(&problem, &classes, features), vec![0.0; design.width]);
    let scales = Scales::new(&sample);
    let mut inner = Run { design: &sample, scales, z: &mut z, u: &mut u, progress: run.progress, ..*run };
    let mut pace = from_sample(&mut inner, features)?;
    let noise = (sample.width as f64 / problem.len() as f64).sqrt();
    match newton::solve(&mut inner, &mut pace, noise) {
        Ok(()) => {}
        Err(Status::Unbounded | Status::Stalled) => return Ok(Pace::first(run)),
        Err(status) => return Err(status),
    }
    let factor = (design.problem.len() as f64 / problem.len() as f64).sqrt();
    u[..design.features].iter_mut().for_each(|u| *u *= factor);
    run.u.copy_from_slice(&u);
    pace.sigma /= 2.0;
    pace.radius = run.progress.violation.max(run.target());
    place(run, pace.sigma);
    Ok(pace)
}

/// The variables of some samples, chosen by a hash, with the terms weighted to stand for all.
fn thin(problem: &BoxProblem, seed: u64) -> BoxProblem {
    let draw = |v: usize| fastrand::Rng::with_seed(seed << 32 | u64::from(problem.sample[v])).u64(..);
    let chosen: Vec<usize> = (0..problem.len()).filter(|&v| draw(v).is_multiple_of(THINNING)).collect();
    problem.subset(&chosen, chosen.len() as f64 / problem.len() as f64)
}

/// Moves every variable by one proximal step under the present `u`.
fn place(run: &mut Run, sigma: f64) {
    let (design, problem, u) = (run.design, run.design.problem, &*run.u);
    sums::parts_mut(run.z, design.cycles(), |start, chunk| {
        for (v, z) in (start..).zip(chunk) {
            let variable = Variable::new(problem, v, *z, problem.quadratic[v] + 1.0 / sigma);
            *z = variable.respond(problem, design.force(v, *z, u)).0;
        }
    });
}
