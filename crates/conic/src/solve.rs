//! Runs Clarabel, and reads its answer back into named values.

use crate::{Place, StandardForm};
use clarabel::algebra::CscMatrix;
use clarabel::solver::{
    DefaultInfo, DefaultSettings, DefaultSolver, IPSolver, SolverError, SolverStatus, SupportedConeT,
};
use sprs::CsMat;
use std::sync::Arc;
use svmfp_instance::{Array, Value, Values, Vector};
use svmfp_kernel::lanes::{dot, largest};
use svmfp_lang::Name;

/// Below this many entries, the factorisation spends more on handing out work than a second thread saves.
const THREADED: usize = 4_000_000;

/// How to solve.
#[derive(Clone)]
pub struct Settings {
    /// Clarabel's tolerance on the gap and the residuals.
    pub tolerance: f64,
    /// The objective is divided by this. Clarabel's gap is absolute below 1, so a small objective needs it.
    pub unit: f64,
    /// The variables are divided by this.
    pub size: f64,
    /// Whether few digits are wanted, so that the linear systems need little scaling and no refinement.
    pub is_rough: bool,
    /// Whether steps keep further from the cones' edges, where an early point can get stuck.
    pub is_cautious: bool,
    /// Called with the iteration and the relative gap; `false` stops the solve.
    pub monitor: Arc<dyn Fn(u64, f64) -> bool + Send + Sync>,
}

/// What Clarabel claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It ended at a point, which may or may not be optimal.
    Ended,
    /// It ended at a point from which it could not go on.
    Stuck,
    /// The multipliers prove that no point is feasible.
    Infeasible,
    /// The variables are a ray along which the objective falls without end.
    Unbounded,
    /// The monitor stopped it.
    Stopped,
}

/// A primal and a dual point of a standard form.
#[derive(Clone, Debug)]
pub struct Solution {
    x: Vec<f64>,
    pub(crate) z: Vec<f64>,
    s: Vec<f64>,
}

/// The end of a solve.
#[allow(missing_docs)]
pub struct Outcome {
    pub status: Status,
    pub solution: Solution,
    pub iterations: u64,
}

pub(crate) fn clarabel_matrix(matrix: &CsMat<f64>, factor: f64) -> CscMatrix<f64> {
    let values = matrix.data().iter().map(|value| value * factor).collect();
    CscMatrix::new(matrix.rows(), matrix.cols(), matrix.proper_indptr().to_vec(), matrix.indices().to_vec(), values)
}

/// Multiples of the values, cut or filled with zeros to a length.
fn scaled(values: &[f64], factor: f64, length: usize) -> Vec<f64> {
    values.iter().map(|value| value * factor).chain(std::iter::repeat(0.0)).take(length).collect()
}

impl StandardForm {
    /// The entries of P and A.
    pub fn entries(&self) -> usize {
        self.p.nnz() + self.a.nnz()
    }

    /// Whether all its constraints are linear.
    pub fn is_polyhedral(&self) -> bool {
        self.cones.len() <= 2
    }

    /// Clarabel's solver for the [linked](Self::linked) problem, in units of `unit` and `size`.
    fn solver(&self, unit: f64, size: f64, options: DefaultSettings<f64>) -> Result<DefaultSolver<f64>, SolverError> {
        let (mut p, a) = (clarabel_matrix(&self.p, size * size / unit), clarabel_matrix(&self.linked(), 1.0));
        p.colptr.resize(a.n + 1, p.nzval.len());
        (p.m, p.n) = (a.n, a.n);
        let cones = [&self.cones[..], &[SupportedConeT::ZeroConeT(a.m - self.b.len())]].concat();
        DefaultSolver::new(
            &p,
            &scaled(&self.q, size / unit, a.n),
            &a,
            &scaled(&self.b, 1.0 / size, a.m),
            &cones,
            options,
        )
    }

    /// Solves it.
    pub fn solve(&self, settings: &Settings) -> Outcome {
        let Settings { tolerance, unit, size, is_rough, is_cautious, .. } = *settings;
        let tight = 1e-3 * tolerance.min(1e-8);
        let options = DefaultSettings {
            verbose: false,
            tol_gap_abs: tolerance,
            tol_gap_rel: tolerance,
            tol_feas: tolerance,
            tol_infeas_abs: tight,
            tol_infeas_rel: tight,
            iterative_refinement_enable: !is_rough,
            equilibrate_max_iter: if is_rough { 3 } else { 10 },
            max_threads: if self.entries() < THREADED { 1 } else { 0 },
            max_step_fraction: if is_cautious { 0.9 } else { 0.99 },
            ..DefaultSettings::default()
        };
        let solver = (!self.q.is_empty()).then(|| self.solver(unit, size, options));
        let Some(Ok(mut solver)) = solver else {
            let status = if self.b.is_empty() { Status::Ended } else { Status::Infeasible };
            return Outcome {
                status,
                solution: Solution { x: vec![0.0; self.q.len()], z: vec![1.0; self.b.len()], s: self.b.clone() },
                iterations: 0,
            };
        };
        let monitor = settings.monitor.clone();
        solver.set_termination_callback(move |info: &DefaultInfo<f64>| !monitor(info.iterations.into(), info.gap_rel));
        solver.solve();
        let found = solver.solution;
        let status = match found.status {
            SolverStatus::PrimalInfeasible | SolverStatus::AlmostPrimalInfeasible => Status::Infeasible,
            SolverStatus::DualInfeasible | SolverStatus::AlmostDualInfeasible => Status::Unbounded,
            SolverStatus::CallbackTerminated => Status::Stopped,
            SolverStatus::InsufficientProgress | SolverStatus::NumericalError => Status::Stuck,
            _ => Status::Ended,
        };
        let (height, width) = self.a.shape();
        let solution = Solution {
            x: scaled(&found.x, size, width),
            z: scaled(&found.z, unit / size, height),
            s: scaled(&found.s, size, height),
        };
        Outcome { status, solution, iterations: found.iterations.into() }
    }

    /// A lower bound on the optimum, and the relative error of stationarity. The bound lets that error act on each variable
    /// over its reach, so a cost that only tends to its infimum along a ray keeps a wide gap.
    pub fn bound(&self, solution @ Solution { x, z, .. }: &Solution) -> (f64, f64) {
        let (mut px, mut sizes) = (vec![0.0; x.len()], self.q.iter().map(|own| own.abs()).collect::<Vec<_>>());
        for (&value, (i, j)) in &self.p {
            px[i] += value * x[j];
            px[j] += if i == j { 0.0 } else { value * x[i] };
        }
        let mut residual: Vec<_> = px.iter().zip(&self.q).map(|(a, b)| a + b).collect();
        for (&value, (i, j)) in &self.a {
            residual[j] += value * z[i];
            sizes[j] += (value * z[i]).abs();
        }
        let lagrangian = self.constant - dot(&px, x) / 2.0 - dot(&self.b, z) + dot(&residual, x);
        let doubt: f64 = residual.iter().zip(self.reaches(solution)).map(|(own, reach)| own.abs() * reach).sum();
        (lagrangian - doubt, largest(&residual) / largest(&sizes).max(largest(&px)).max(f64::MIN_POSITIVE))
    }

    /// How far each variable may be from the optimum: its own size, or that at which it would alone meet the constants
    /// of its rows, as far as the solution uses those up.
    fn reaches(&self, Solution { x, s, .. }: &Solution) -> impl Iterator<Item = f64> {
        let used = |row: usize| self.b[row].abs().min((self.b[row] - s[row]).abs());
        self.a.outer_iterator().zip(x).map(move |(column, x)| {
            let along: f64 = column.iter().map(|(row, value)| value.abs() * used(row)).sum();
            x.abs().max(along / dot(column.data(), column.data()))
        })
    }

    /// The unit and the size at which its largest cost and its largest right side are 1.
    pub fn scales(&self) -> (f64, f64) {
        let usable = |scale: f64| if scale.is_normal() { scale } else { 1.0 };
        let size = usable(largest(&self.b));
        (usable(size * largest(&self.q).max(size * largest(self.p.data()))), size)
    }

    /// The size of a solution's largest variable.
    pub fn size(&self, solution: &Solution) -> f64 {
        largest(&solution.x)
    }

    /// The solution with the interior-point fuzz taken off: variables at a bound are exactly there, and multipliers of
    /// slack rows are zero. With a threshold of 0, variables are only mirrored into their bounds, where
    /// an atom that is infinite on the bound has a value.
    pub fn snapped(&self, solution: &Solution, threshold: f64) -> Solution {
        let [SupportedConeT::ZeroConeT(first), SupportedConeT::NonnegativeConeT(count), ..] = self.cones[..] else {
            return solution.clone();
        };
        let (mut snapped, rows) = (solution.clone(), self.a.to_csr());
        let mut scales = vec![(f64::MIN_POSITIVE, f64::MIN_POSITIVE); self.symbols.len()];
        for at in first..first + count {
            let scale = &mut scales[self.rows[at].symbol];
            *scale = (scale.0.max(solution.s[at]), scale.1.max(solution.z[at]));
        }
        let overall = (largest(&solution.s), largest(&solution.z));
        for (at, row) in rows.outer_iterator().enumerate().take(first).filter(|(_, row)| row.nnz() == 1) {
            snapped.x[row.indices()[0]] = self.b[at] / row.data()[0];
        }
        for at in first..first + count {
            let scale = scales[self.rows[at].symbol];
            let (slack, price) =
                (solution.s[at] / scale.0.max(1e-3 * overall.0), solution.z[at] / scale.1.max(1e-3 * overall.1));
            if price < threshold.min(slack) {
                snapped.z[at] = 0.0;
            }
            if let Some(row) = rows.outer_view(at)
                && let (&[column], &[value]) = (row.indices(), row.data())
                && (slack < threshold.min(price) || value * solution.x[column] > self.b[at])
            {
                let bound = self.b[at] / value;
                snapped.x[column] = if threshold > 0.0 { bound } else { 2.0 * bound - solution.x[column] };
            }
        }
        snapped
    }

    /// Gives the variables and the multipliers of the affine constraints their values.
    pub fn read(&self, solution: &Solution, values: &mut Values) {
        let [given, explicit] = &self.instances;
        let width =
            |symbol: &svmfp_lang::Symbol| symbol.shape.space().map_or(1, |space| explicit.spaces[space].points.width());
        let length = |symbol: &svmfp_lang::Symbol| if symbol.shape.sample { given.rows } else { width(symbol) };
        let mut entries: Vec<_> = self.symbols.iter().map(|symbol| vec![0.0; length(symbol)]).collect();
        let is_sample = |place: &Place| self.symbols[place.symbol].shape.sample;
        let is_helper = |place: &Place| self.symbols[place.symbol].name.starts_with('(');
        let multipliers = self
            .rows
            .iter()
            .zip(&solution.z)
            .map(|(place, z)| (place, z / if is_sample(place) { given.weight(place.sample) } else { 1.0 }));
        for (place, value) in
            self.columns.iter().zip(self.uncentred(&solution.x)).chain(multipliers).filter(|own| !is_helper(own.0))
        {
            entries[place.symbol][if is_sample(place) { place.sample } else { place.coordinate }] = value;
        }
        for (symbol, entries) in self.symbols.iter().zip(entries).filter(|own| !own.0.name.starts_with('(')) {
            let value = match symbol.shape.space().map(|space| &given.spaces[space]).filter(|_| !symbol.shape.sample) {
                Some(space) if space.is_linear() => Value::Vector(Arc::new(Vector::explicit(entries))),
                Some(space) => {
                    Value::Vector(Arc::new(Vector::expansion(space.gram().factor().expand(&entries), space)))
                }
                None => Value::Numbers(Array::column(entries)),
            };
            values.set(&symbol.name, value);
        }
    }

    /// The constraints that a proof of infeasibility rests on, or the variables of an unbounded ray, largest first.
    pub fn culprits(&self, outcome: &Outcome) -> Vec<Name> {
        let (places, values) = if outcome.status == Status::Infeasible {
            (&self.rows, &outcome.solution.z)
        } else {
            (&self.columns, &outcome.solution.x)
        };
        let mut sizes = vec![0.0_f64; self.symbols.len()];
        places.iter().zip(values).for_each(|(place, value)| sizes[place.symbol] = sizes[place.symbol].max(value.abs()));
        let mut order: Vec<_> = (0..sizes.len()).filter(|&at| sizes[at] > 1e-6 * largest(values)).collect();
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        order.into_iter().map(|at| self.symbols[at].name.clone()).collect()
    }
}
