//! Drives the box solvers, with warm starts.

use super::assemble::assemble;
use super::frame::{Frame, centre, linear_grams};
use super::refine::Refiner;
use super::state::{Kind, State};
use super::{Context, Failure, Point, Reading, Rest, Search};
use crate::plan::Readings;
use crate::{Progress, Solver};
use std::sync::Arc;
use svmfp_forms::{BoxForm, KernelTerm};
use svmfp_instance::Values;
use svmfp_kernel::Gram;
use svmfp_smo::{BoxProblem, BoxSolver, LinearSolver, Options, Status};

pub struct BoxEngine {
    pub(super) readings: Arc<Readings>,
    pub solver: Solver,
    pub(super) context: Context,
    pub(super) state: Option<State>,
    /// The solution before the last one, with its parameters.
    earlier: Option<(Values, Vec<f64>)>,
    /// Where the next solve starts, if not at the last solution.
    pub start: Option<Vec<f64>>,
    pub(super) search: Option<Search>,
    /// The steps of solvers that have been replaced.
    earlier_steps: u64,
    /// See [`linear_grams`].
    linear: Option<Result<Vec<Arc<Gram>>, Failure>>,
}

impl BoxEngine {
    pub fn new(readings: Arc<Readings>, solver: Solver, context: Context) -> BoxEngine {
        BoxEngine {
            readings,
            solver,
            context,
            state: None,
            earlier: None,
            start: None,
            search: None,
            earlier_steps: 0,
            linear: None,
        }
    }

    pub fn form(&self) -> &BoxForm {
        self.readings.boxed.as_ref().expect("a box engine is made only for a box problem")
    }

    pub fn steps(&self) -> u64 {
        self.earlier_steps + self.state.as_ref().map_or(0, |state| state.core.steps())
    }

    /// The solver's own variables at the last solution.
    pub fn z(&self) -> &[f64] {
        self.state.as_ref().map_or(&[], State::z)
    }

    /// The small steps that one of its own is worth. One of the linear solver moves all variables.
    fn stride(&self) -> u64 {
        if self.solver == Solver::Linear { (self.context.instance.rows as u64 / 10).max(1) } else { 1 }
    }

    /// See [`super::Engine::work`].
    pub fn work(&self) -> u64 {
        self.steps() * self.stride()
    }

    /// Gives each term of the problem the samples that this solver works on.
    fn frames(&mut self, problem: &mut BoxProblem) -> Result<Vec<Frame>, Failure> {
        let space = |term: &KernelTerm| self.context.instance.spaces[&term.space].clone();
        let spaces: Vec<_> = self.form().kernels.iter().map(space).collect();
        if self.solver != Solver::Linear {
            return Ok(centre(problem, spaces.iter()));
        }
        let grams = self.linear.take().unwrap_or_else(|| linear_grams(spaces.iter(), &mut self.context));
        self.linear = Some(grams.clone()).filter(|grams| !matches!(grams, Err(Failure::Stopped)));
        problem.terms.iter_mut().zip(grams?).for_each(|(term, gram)| term.gram = gram);
        Ok(spaces.iter().map(Frame::of).collect())
    }

    /// Hands the problem at these parameters to the solver, keeping its state if only numbers have changed.
    fn load(&mut self, parameters: &Values) -> Result<&mut State, Failure> {
        let (mut problem, layout) = assemble(self.form(), &self.context.instance, parameters)?;
        let frames = self.frames(&mut problem)?;
        let (steps, start) = (self.steps(), self.start.take());
        let (core, kind) = match self.state.take() {
            Some(mut state) if state.can_take(&problem) => {
                let start = start.or_else(|| self.extrapolate(&state, parameters));
                state.core.replace(problem);
                start.inspect(|start| state.core.move_to(start));
                (state.core, state.kind)
            }
            _ => {
                (self.earlier_steps, self.earlier) = (steps, None);
                (self.start(problem)?, if self.solver == Solver::Linear { Kind::Linear } else { Kind::Decomposition })
            }
        };
        Ok(self.state.insert(State {
            core,
            kind,
            layout,
            frames,
            parameters: parameters.clone(),
            unit: 1.0,
            total: None,
        }))
    }

    /// Solutions are piecewise linear in a total. So where one parameter that moves it has gone the same way twice, the
    /// line through the last two solutions is a better start than the last alone.
    fn extrapolate(&mut self, last: &State, parameters: &Values) -> Option<Vec<f64>> {
        if last.parameters.has_numbers_of(parameters) {
            return None;
        }
        let (earlier, before) = self.earlier.replace((last.parameters.clone(), last.z().to_vec()))?;
        let total = &self.form().rows.first()?.body.constant;
        let [first, second, third] =
            [&earlier, &last.parameters, parameters].map(|own| self.context.instance.with(own).number(total));
        let ratio = Some((third - second) / (second - first)).filter(|ratio| (0.2..=2.0).contains(ratio))?;
        Some(last.z().iter().zip(before).map(|(now, before)| now + ratio * (now - before)).collect())
    }

    fn options(&self) -> Options {
        let monitor = self.context.monitor.clone();
        let watch = move |own: svmfp_smo::Progress| monitor(Progress { steps: own.steps, gap: own.violation });
        Options { memory: self.context.memory, monitor: Some(Arc::new(watch)) }
    }

    /// See [`super::Engine::refine`].
    pub fn refine(&mut self) -> bool {
        let options = self.options();
        let Some(state) = self.state.as_mut().filter(|state| state.kind == Kind::Decomposition) else { return false };
        Refiner::new(&*state.core, options)
            .map(|own| (state.core, state.kind) = (Box::new(own), Kind::Refined))
            .is_some()
    }

    fn start(&self, problem: BoxProblem) -> Result<Box<dyn BoxSolver>, Failure> {
        let options = self.options();
        let core = match self.solver {
            Solver::Linear => LinearSolver::new(problem, options).map(|own| Box::new(own) as _),
            _ => svmfp_smo::Solver::new(problem, options).map(|own| Box::new(own) as _),
        };
        core.map_err(|_| {
            Failure::Refused(
                "an equality of the dual has real-valued data in it, which gives too many kinds of step".into(),
            )
        })
    }

    /// The least and greatest body of the form's first row, less its constant, under everything else.
    pub fn range_of_total(&self, parameters: &Values) -> Option<(f64, f64)> {
        let (mut problem, _) = assemble(self.form(), &self.context.instance, parameters).ok()?;
        let row = self.form().rows.first()?;
        let offset = -self.context.instance.with(parameters).number(&row.body.constant) - problem.equalities[0].value;
        if !row.equal {
            let slack = problem.equalities[0].coefficients.iter().rposition(|own| *own != 0.0)?;
            problem.upper[slack] = 0.0;
        }
        problem.range(0).map(|(low, high)| (low + offset, high + offset))
    }

    pub fn solve(&mut self, parameters: &Values, tolerance: f64, steps: u64) -> Result<Rest, Failure> {
        match self.form().root.clone() {
            Some(root) => self.solve_root(&root, parameters, tolerance, steps),
            None => self.solve_as_given(parameters, tolerance, steps),
        }
    }

    /// Solves with a root's weight taken from the parameters.
    pub fn solve_as_given(&mut self, parameters: &Values, tolerance: f64, steps: u64) -> Result<Rest, Failure> {
        let steps = steps.div_ceil(self.stride());
        let (state, mut status) = (self.load(parameters)?, Status::Converged);
        let limit = state.core.steps().saturating_add(steps);
        // Where the unit depends on the solution, it settles within a few rounds.
        for round in 0..6 {
            let accuracy = state.accuracy(tolerance);
            if status != Status::Converged || round > 0 && state.core.violation() <= tolerance * state.unit {
                break;
            }
            let left = limit.saturating_sub(state.core.steps());
            status = state.core.solve(accuracy, left);
        }
        state.accuracy(tolerance);
        match status {
            Status::Converged => Ok(Rest::Converged),
            Status::Stalled => Ok(Rest::Stalled),
            Status::StepLimit => Ok(Rest::Paused),
            Status::Infeasible => {
                Err(Failure::Infeasible(self.form().rows.iter().map(|row| row.multiplier.name.clone()).collect()))
            }
            Status::Unbounded => Err(Failure::Unbounded(Vec::new())),
            Status::Stopped => Err(Failure::Stopped),
        }
    }

    pub fn point(&self, reading: Reading) -> Option<Point> {
        self.state.as_ref()?.point(&self.readings, &self.context.instance, reading)
    }
}
