//! Drives the box solvers: warm starts, the search for a root's weight, and reading their state as named values.

use super::assemble::{Layout, assemble};
use super::{Context, Failure, Point, Reading, Rest, Search};
use crate::plan::Readings;
use crate::{Progress, Solver};
use std::sync::{Arc, OnceLock};
use svmfp_forms::{BoxForm, Root};
use svmfp_instance::{Array, Values, Vector};
use svmfp_smo::{Accuracy, BoxProblem, LinearSolver, Options, Status};

/// Margins that take fewer operations than this are computed afresh in f64 for the certificate.
const CHEAP: usize = 20_000_000;
/// The most weights that one search for a root tries.
const TRIALS: usize = 80;

enum Core {
    Kernel(svmfp_smo::Solver),
    Linear(LinearSolver),
}

/// Calls a method that both solvers have.
macro_rules! core {
    ($core:expr, $($call:tt)*) => {
        match $core {
            Core::Kernel(solver) => solver.$($call)*,
            Core::Linear(solver) => solver.$($call)*,
        }
    };
}

struct State {
    core: Core,
    layout: Layout,
    parameters: Values,
    /// The scale of the gradient, which is that of the model's margins.
    unit: f64,
}

pub struct BoxEngine {
    readings: Arc<Readings>,
    pub solver: Solver,
    context: Context,
    state: Option<State>,
    search: Option<Search>,
    /// The steps of solvers that have been replaced.
    earlier_steps: u64,
}

fn same_shape(old: &BoxProblem, new: &BoxProblem) -> bool {
    old.terms.iter().zip(&new.terms).all(|(old, new)| old.coefficients == new.coefficients)
        && old.equalities.iter().zip(&new.equalities).all(|(old, new)| old.coefficients == new.coefficients)
}

impl BoxEngine {
    pub fn new(readings: Arc<Readings>, solver: Solver, context: Context) -> BoxEngine {
        BoxEngine { readings, solver, context, state: None, search: None, earlier_steps: 0 }
    }

    pub fn form(&self) -> &BoxForm {
        self.readings.boxed.as_ref().expect("a box engine is made only for a box problem")
    }

    pub fn steps(&self) -> u64 {
        self.earlier_steps + self.state.as_ref().map_or(0, |state| core!(&state.core, steps()))
    }

    /// Hands the problem at these parameters to the solver, keeping its state if only numbers have changed.
    fn load(&mut self, parameters: &Values) -> Result<&mut State, Failure> {
        let (problem, layout) = assemble(self.form(), &self.context.instance, parameters)?;
        let steps = self.steps();
        let core = match self.state.take().map(|state| state.core) {
            Some(mut core) if same_shape(core!(&core, problem()), &problem) => {
                core!(&mut core, update(|old| *old = problem));
                core
            }
            _ => {
                self.earlier_steps = steps;
                self.start(problem)?
            }
        };
        Ok(self.state.insert(State { core, layout, parameters: parameters.clone(), unit: 1.0 }))
    }

    fn start(&self, problem: BoxProblem) -> Result<Core, Failure> {
        let monitor = self.context.monitor.clone();
        let watch = move |own: svmfp_smo::Progress| monitor(Progress { steps: own.steps, gap: own.violation });
        let options = Options { memory: self.context.memory, monitor: Some(Arc::new(watch)) };
        let core = match self.solver {
            Solver::Linear if !LinearSolver::accepts(&problem) => {
                return Err(Failure::Refused("it needs every kernel to be linear; set `x.kernel=linear`".into()));
            }
            Solver::Linear => LinearSolver::new(problem, options).map(Core::Linear),
            _ => svmfp_smo::Solver::new(problem, options).map(Core::Kernel),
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
        let (state, mut status) = (self.load(parameters)?, Status::Converged);
        let limit = core!(&state.core, steps()).saturating_add(steps);
        // Where the unit depends on the solution, it settles within a few rounds.
        for round in 0..6 {
            let accuracy = state.accuracy(tolerance);
            if status != Status::Converged || round > 0 && core!(&state.core, violation()) <= tolerance * state.unit {
                break;
            }
            let left = limit.saturating_sub(core!(&state.core, steps()));
            status = core!(&mut state.core, solve(accuracy, left));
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

    /// Starts the next search for a root at this weight.
    pub fn start_root_at(&mut self, weight: f64) {
        self.search = Some(Search::new(weight));
    }

    /// A guess at √q for a solution of ordinary size.
    fn typical_norm(&self, root: &Root, parameters: &Values) -> Result<f64, Failure> {
        let mut parameters = parameters.clone();
        parameters.set_numbers(&root.weight.name, 1.0);
        let (problem, _) = assemble(self.form(), &self.context.instance, &parameters)?;
        let widths: Vec<_> = problem
            .lower
            .iter()
            .zip(&problem.upper)
            .map(|(low, high)| high - low)
            .filter(|own| own.is_finite() && *own > 0.0)
            .collect();
        let size = if widths.is_empty() { 1.0 } else { Array::column(widths).typical() };
        let reach = self
            .form()
            .kernels
            .iter()
            .map(|term| self.context.instance.spaces[&term.space].reach())
            .fold(0.0, f64::max);
        Ok(Some(size * (0.05 * self.context.instance.rows as f64 * reach).sqrt())
            .filter(|guess| guess.is_normal())
            .unwrap_or(1.0))
    }

    /// Searches for the weight at which `weight · √q` is the root's coefficient. If the coefficient is beyond every such
    /// product, the gap closes as the weight grows, and the search ends on that.
    fn solve_root(&mut self, root: &Root, parameters: &Values, tolerance: f64, steps: u64) -> Result<Rest, Failure> {
        let (instance, readings, limit) =
            (self.context.instance.clone(), self.readings.clone(), self.steps().saturating_add(steps));
        let wanted = instance.with(parameters).number(&root.coefficient);
        if !wanted.is_normal() || wanted < 0.0 {
            return Err(Failure::Refused("the coefficient of its root is not positive".into()));
        }
        let (mut search, mut inner) = match self.search.take() {
            Some(search) => (search, tolerance.max(1e-2_f64.min(30.0 * tolerance))),
            None => (Search::new(wanted / self.typical_norm(root, parameters)?), tolerance.max(0.1)),
        };
        search.restart();
        let mut parameters = parameters.clone();
        loop {
            self.search = Some(search.clone());
            parameters.set_numbers(&root.weight.name, search.place());
            let rest = self.solve_as_given(&parameters, inner, limit.saturating_sub(self.steps()))?;
            let (values, size) = self
                .state
                .as_ref()
                .map(|state| (state.variables(self.form(), &self.context, 1.0, false), state.linear_size()))
                .unwrap_or_default();
            let (norm, cost) =
                (instance.with(&values).number(&root.norm), instance.with(&values).number(&readings.problem.cost()));
            let (reached, gap) = (search.place() * norm, (wanted - search.place() * norm) * norm);
            let (excess, closes) = ((reached / wanted).ln(), gap.abs() <= tolerance / 4.0 * cost.abs());
            if std::env::var("TRACE").is_ok() {
                eprintln!(
                    "root W={:e} inner={inner:e} excess={excess:e} gap={gap:e} cost={cost:e} {rest:?} {}",
                    search.place(),
                    self.steps()
                );
            }
            let is_lossless = excess < -4.0 * inner && (cost - gap).abs() <= inner * size;
            let is_found = excess <= tolerance / 4.0 && (closes || is_lossless);
            if is_found && (inner <= tolerance || rest == Rest::Stalled) || rest == Rest::Paused {
                return Ok(rest);
            } else if search.trials() >= TRIALS
                || rest == Rest::Stalled && excess < 0.0 && search.trials() >= TRIALS / 4
            {
                return Ok(Rest::Stalled);
            }
            // Near the root the solves sharpen; a value that the noise could explain asks for more than the tolerance.
            let floor = if inner <= tolerance { inner / 2.0 } else { tolerance };
            let remaining = if excess < 0.0 { excess.abs().min(gap.abs() / cost.abs()) } else { excess };
            let noise = inner / 4.0;
            inner = if is_found { tolerance } else { remaining.min(inner).max(floor) };
            if !is_found {
                search.advance(excess, noise);
            }
        }
    }

    pub fn point(&mut self, reading: Reading) -> Option<Point> {
        let (readings, context) = (self.readings.clone(), &self.context);
        let (form, state) = (readings.boxed.as_ref().ok()?, self.state.as_mut()?);
        let problem = core!(&state.core, problem());
        let changed = core!(&state.core, point()).iter().filter(|z| **z != 0.0).count();
        let work: usize =
            problem.terms.iter().map(|term| changed * (term.gram.points().values().len() + 10 * term.gram.len())).sum();
        let (is_kernel, is_cheap) = (matches!(state.core, Core::Kernel(_)), work <= CHEAP);
        if reading == Reading::Exact && (is_cheap || !is_kernel) {
            return None;
        }
        let exact = is_kernel && (is_cheap || reading == Reading::Exact);
        let (violation, rounding) = (core!(&state.core, violation()), core!(&mut state.core, margin_error()));
        let lift =
            if reading == Reading::Lifted { 1.0 + (violation + 4.0 * rounding) / state.unit + 1e-14 } else { 1.0 };
        let mut values = state.variables(form, context, lift, exact);
        let (slopes, drift) = state.reduced_gradient(&values, context, lift);
        state.set_multipliers(form, &slopes, lift, &mut values);
        let rounding = if exact { 2.0 * drift } else { rounding };
let (shortfall, exposure) = state.complementarity(&slopes, rounding);
        let bound = context.instance.with(&values).number(&readings.problem.cost()) - shortfall;
        if let Some(root) = &form.root {
            let evaluator = context.instance.with(&values);
            let agreed = evaluator.number(&root.coefficient) / evaluator.number(&(&root.weight).into());
            values.pinned = root.norm.as_factor().map(|norm| (norm.clone(), agreed));
        }
        let optimality = (violation + 2.0 * rounding) / state.unit;
        Some(Point { values, optimality, bound, allowance: rounding * exposure })
    }
}

impl State {
    fn problem(&self) -> &BoxProblem {
        core!(&self.core, problem())
    }

    fn z(&self) -> &[f64] {
        core!(&self.core, point())
    }

    fn linear_size(&self) -> f64 {
        self.problem().linear.iter().zip(self.z()).map(|(cost, z)| (cost * z).abs()).sum()
    }

    /// The accuracy that makes the violation `tolerance` relative to the model's margins, whose scale it also notes:
    /// the linear cost or its spread, else the slope of the curves, else the multiplier of a total.
    fn accuracy(&mut self, tolerance: f64) -> Accuracy {
        let (problem, z) = (self.problem(), self.z());
        let per_sample = self.layout.blocks.iter().filter(|block| block.range.len() > 1);
        let of_cost = |block: &super::assemble::Block| {
            let costs = Array::column(problem.linear[block.range.clone()].to_vec());
            Some(costs.spread()).filter(|spread| *spread > 1e-9 * costs.largest()).unwrap_or(costs.largest())
        };
        let slope =
            |v: usize| problem.curve.as_ref().filter(|curve| curve.applies(v)).map(|curve| curve.at(v, z[v])[1].abs());
        let mut unit = per_sample.clone().map(of_cost).fold(0.0, f64::max);
        let mut slopes: Vec<_> =
            per_sample.filter(|_| unit == 0.0).flat_map(|block| block.range.clone().filter_map(slope)).collect();
        if let Some(middle) = slopes.len().checked_sub(1).map(|last| last / 2) {
            unit = slopes
                .select_nth_unstable_by(middle, f64::total_cmp)
                .1
                .max(1e-3 * Array::column(problem.linear.clone()).largest())
                .max(1e-6);
        }
        let has_scalar = |row: &svmfp_smo::Equality| {
            self.layout.blocks.iter().any(|block| block.range.len() == 1 && row.coefficients[block.range.start] != 0.0)
        };
        match problem.equalities.iter().position(|row| row.value != 0.0 || has_scalar(row)).filter(|_| unit == 0.0) {
            Some(row) => {
                self.unit = core!(&self.core, multipliers())[row].abs().max(f64::MIN_POSITIVE);
                Accuracy::OfMultiplier { row, tolerance }
            }
            None => {
                self.unit = if unit > 0.0 { unit } else { 1.0 };
                Accuracy::Absolute(tolerance * self.unit)
            }
        }
    }

    /// The parameters and the variables, scaled by `lift`, with each kernel term's expansion as a known vector.
    fn variables(&self, form: &BoxForm, context: &Context, lift: f64, exact: bool) -> Values {
        let (mut values, z) = (self.parameters.clone(), Array::column(self.z().to_vec()).times(&lift.into()));
        for (block, symbol) in self.layout.blocks.iter().zip(&form.variables) {
            let own = Array::column(z.values()[block.range.clone()].to_vec());
            values.set_numbers(&symbol.name, own.zip(&block.copies, |z, copies| z / copies).plus(&block.shift));
        }
        for (k, term) in form.kernels.iter().enumerate() {
            let (space, scaled) = (&context.instance.spaces[&term.space], |array: Array| array.times(&lift.into()));
            let mut vector = match &self.core {
                Core::Linear(solver) => {
                    Vector { coordinates: Some(scaled(Array::row(solver.direction(k)))), ..Vector::default() }
                }
                Core::Kernel(_) => Vector::expansion(self.problem().expansion(k, z.values()), space),
            };
            vector.coefficients.get_or_insert_with(|| Array::column(self.problem().expansion(k, z.values())));
            if !exact {
                vector.margins = OnceLock::from(scaled(Array::column(core!(&self.core, margins(k)).to_vec())));
            }
            vector.margins(space);
            values.known.push((term.space.clone(), Arc::new(vector)));
        }
        values
    }

    /// The gradient of the Lagrangian without the bounds, and how far the known margins move it from the solver's own.
    fn reduced_gradient(&self, values: &Values, context: &Context, lift: f64) -> (Vec<f64>, f64) {
        let (problem, z) = (self.problem(), self.z());
        let curve = |v: usize| {
            problem.curve.as_ref().filter(|curve| curve.applies(v)).map_or(0.0, |curve| curve.at(v, z[v])[1])
        };
        let mut slopes: Vec<_> =
            (0..z.len()).map(|v| problem.linear[v] + lift * problem.quadratic[v] * z[v] + curve(v)).collect();
        for (row, y) in problem.equalities.iter().zip(core!(&self.core, multipliers())) {
            slopes.iter_mut().zip(&row.coefficients).for_each(|(slope, own)| *slope += lift * y * own);
        }
        let mut drift = 0.0;
        for (k, (term, (space, vector))) in
            problem.terms.iter().zip(&values.known[values.known.len() - problem.terms.len()..]).enumerate()
        {
            let (margins, own, mut most) =
                (vector.margins(&context.instance.spaces[space]).values(), core!(&self.core, margins(k)), 0.0_f64);
            for ((slope, &i), coefficient) in slopes.iter_mut().zip(&problem.sample).zip(&term.coefficients) {
                *slope += term.weight * coefficient * margins[i as usize];
                most = most.max((term.weight * coefficient * (margins[i as usize] - lift * own[i as usize])).abs());
            }
            drift += most;
        }
        (slopes, drift)
    }

    /// A bound's multiplier is the part of the gradient that pushes against it, so the model's slacks come out feasible.
    fn set_multipliers(&self, form: &BoxForm, slopes: &[f64], lift: f64, values: &mut Values) {
        let (problem, mut taken) = (self.problem(), vec![false; slopes.len()]);
        for (row, y) in form.rows.iter().zip(core!(&self.core, multipliers())) {
            values.set_numbers(&row.multiplier.name, if row.equal { -y * lift } else { (-y * lift).max(0.0) });
        }
        for (bound, limits) in form.bounds.iter().zip(&self.layout.limits) {
            let mut price = |limit: &super::assemble::Limit| {
                let (v, price) = (limit.variable as usize, slopes[limit.variable as usize] / limit.coefficient);
                let binds = limit.value == if slopes[v] > 0.0 { problem.lower[v] } else { problem.upper[v] };
                (binds && (price > 0.0 || bound.equal) && !std::mem::replace(&mut taken[v], true)).then_some(price)
            };
            values.set_numbers(
                &bound.multiplier.name,
                Array::column(limits.iter().map(|limit| limit.as_ref().and_then(&mut price).unwrap_or(0.0)).collect()),
            );
        }
    }

    /// How much the cost could still fall, to first order, and the total size of the variables whose margins count.
    fn complementarity(&self, slopes: &[f64], rounding: f64) -> (f64, f64) {
        let (problem, z) = (self.problem(), self.z());
        (0..z.len()).fold((0.0, 0.0), |(shortfall, exposure), v| {
            let room = if slopes[v] > 0.0 { z[v] - problem.lower[v] } else { problem.upper[v] - z[v] };
            let width = Some(problem.upper[v] - problem.lower[v])
                .filter(|width| width.is_finite() && (z[v] != 0.0 || slopes[v].abs() <= rounding));
            (
                shortfall + slopes[v].abs() * if room.is_finite() { room } else { z[v].abs() },
                exposure + width.unwrap_or(z[v].abs()),
            )
        })
    }
}
