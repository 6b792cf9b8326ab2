//! The solvers behind one interface: a problem and its parameters go in, named values come out.

mod assemble;
mod boxed;

mod curves;
mod frame;
mod interior;
mod precise;
mod refine;
mod root;
mod search;
mod state;

pub use boxed::BoxEngine;
pub use interior::ConicEngine;
pub use search::Search;

use crate::plan::Readings;
use crate::{Monitor, Solver};
use std::sync::Arc;
use svmfp_instance::{Instance, Values};
use svmfp_lang::Name;

/// Beyond this squared distance between samples, small steps crawl under the linear kernel.
const UNSCALED: f64 = 1e3;

/// The data and the resources of a solve.
#[derive(Clone)]
pub struct Context {
    pub instance: Arc<Instance>,
    pub memory: usize,
    pub monitor: Monitor,
}

/// Why an engine has no point to offer.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// It cannot take this problem with this data.
    Refused(String),
    /// The problem has no feasible point; with the constraints that clash, if it knows them.
    Infeasible(Vec<Name>),
    /// The problem has no optimum; with the variables that run away, if it knows them.
    Unbounded(Vec<Name>),
    /// The monitor stopped it.
    Stopped,
}

/// How an engine came to rest at a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// At the tolerance that was asked for.
    Converged,
    /// At the best that it can do.
    Stalled,
    /// At the limit on its steps; it can go on.
    Paused,
}

/// A solution of the engine's own problem.
#[derive(Clone)]
pub struct Point {
    /// The parameters, the variables and the multipliers.
    pub values: Values,
    /// The relative violation of the optimality conditions.
    pub optimality: f64,
    /// A lower bound on the least cost.
    pub bound: f64,
    /// How much rounded kernel values may have moved an objective.
    pub allowance: f64,
}

/// A way to read a solver's state as a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The usual one.
    Plain,
    /// With the typical rounding error measured, where the plain reading assumes the largest for every margin.
    Sampled,
    /// Slower or less tidy, but with nothing rounded away.
    Exact,
    /// Slightly scaled up, so that no margin falls short. It is for recovering the model's variables only.
    Lifted,
}

pub enum Engine {
    Boxed(Box<BoxEngine>),
    Conic(Box<ConicEngine>),
}

impl Engine {
    /// The engines that a choice of solver allows for a problem, the fastest first.
    pub fn all(readings: &Arc<Readings>, solver: Solver, context: &Context) -> Vec<Engine> {
        let boxed = |solver| Engine::Boxed(Box::new(BoxEngine::new(readings.clone(), solver, context.clone())));
        let conic = || Engine::Conic(Box::new(ConicEngine::new(readings.clone(), context.clone())));
        match (solver, &readings.boxed) {
            (Solver::Auto | Solver::Clarabel, Err(_)) | (Solver::Clarabel, _) => vec![conic()],
            (Solver::Auto, Ok(form)) => {
                let spaces = form.kernels.iter().map(|term| &context.instance.spaces[&term.space]);
                let linear: Vec<_> = spaces.filter(|space| space.is_linear()).collect();
                if linear.len() == form.kernels.len() {
                    vec![boxed(Solver::Linear), conic(), boxed(Solver::Smo)]
                } else if linear.iter().any(|space| space.reach() > UNSCALED) {
                    vec![boxed(Solver::Linear), boxed(Solver::Smo), conic()]
                } else {
                    vec![boxed(Solver::Smo), conic(), boxed(Solver::Linear)]
                }
            }
            (_, Ok(_)) => vec![boxed(solver)],
            (_, Err(_)) => Vec::new(),
        }
    }

    pub fn solver(&self) -> Solver {
        match self {
            Engine::Boxed(engine) => engine.solver,
            Engine::Conic(_) => Solver::Clarabel,
        }
    }

    /// Solves to a relative tolerance, from the last solution where the solver can, with at most `steps` more
    /// [work](Self::work).
    pub fn solve(&mut self, parameters: &Values, tolerance: f64, steps: u64) -> Result<Rest, Failure> {
        match self {
            Engine::Boxed(engine) => engine.solve(parameters, tolerance, steps),
            Engine::Conic(engine) => engine.solve(parameters, tolerance),
        }
    }

    /// The size of the margins that a box solver's tolerance is relative to, or else 0.
    pub fn margin_unit(&self) -> f64 {
        let Engine::Boxed(engine) = self else { return 0.0 };
        engine.state.as_ref().map_or(0.0, |state| state.unit)
    }

    /// Goes on in twice the precision, if this engine can and does not yet.
    pub fn refine(&mut self) -> bool {
        if let Engine::Boxed(engine) = self { engine.refine() } else { false }
    }

    /// The last solution, or `None` if this engine has no such reading of it.
    pub fn point(&self, reading: Reading) -> Option<Point> {
        match self {
            Engine::Boxed(engine) => engine.point(reading),
            Engine::Conic(engine) => engine.point(reading),
        }
    }

    /// What all its solves have cost, in steps of the decomposition solver. Limits are in this unit.
    pub fn work(&self) -> u64 {
        match self {
            Engine::Boxed(engine) => engine.work(),
            Engine::Conic(engine) => engine.iterations,
        }
    }

    /// The steps of all its solves.
    pub fn steps(&self) -> u64 {
        match self {
            Engine::Boxed(engine) => engine.steps(),
            Engine::Conic(engine) => engine.iterations,
        }
    }
}
