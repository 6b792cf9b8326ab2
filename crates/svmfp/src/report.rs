//! What a solve says about itself.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How a solve ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The gap and the violation are within the tolerance.
    #[default]
    Optimal,
    /// No point satisfies the constraints, or no classifier follows from these parameters.
    Infeasible,
    /// The objective has no optimum.
    Unbounded,
    /// The solve stopped before it was certified.
    NotConverged,
}

impl Status {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Status::Optimal => "optimal",
            Status::Infeasible => "infeasible",
            Status::Unbounded => "unbounded",
            Status::NotConverged => "not_converged",
        }
    }
}

/// A convex combination of one class's samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HullPoint {
    /// The rows that it combines, counted from 1, with their shares.
    pub rows: Vec<(usize, f64)>,
    /// The point itself, under the linear kernel.
    pub coordinates: Option<Vec<f64>>,
}

/// The solution of a μ-form, read as the closest points of two convex hulls, which μ < 1 reduces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct ClosestPoints {
    pub distance: f64,
    pub positive: HullPoint,
    pub negative: HullPoint,
}

/// The result of a solve, with its certificate. A figure that does not exist is NaN, and `null` in JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// The solver that ran.
    pub solver: String,
    /// The form that was solved.
    pub form: String,
    /// The objective of the model as written, at the recovered solution.
    pub objective: f64,
    /// A bound on the optimum from the other side.
    pub dual_objective: f64,
    /// The distance between the two, relative to the objective, with an allowance for rounded kernel values.
    pub gap: f64,
    /// The worst relative violation of a constraint or an optimality condition.
    pub violation: f64,
    /// Every parameter, with the equivalent C, Δ, ν, μ and θ where they exist.
    pub parameters: BTreeMap<String, f64>,
    /// The scalar variables.
    pub variables: BTreeMap<String, f64>,
    /// The multipliers of the named scalar constraints.
    pub multipliers: BTreeMap<String, f64>,
    /// The training rows that the decision function rests on.
    pub support_vectors: usize,
    /// The training rows.
    pub rows: usize,
    /// The solver's steps or iterations.
    pub iterations: u64,
    /// The time of the whole solve. It is 0 for one pair of several, and in a file, whose bytes never depend on it.
    pub seconds: f64,
    /// The closest points, after a μ-form of two classes.
    pub closest_points: Option<ClosestPoints>,
    /// Why there is no solution.
    pub message: Option<String>,
}

/// The message of a solve that its monitor or its time limit ended.
pub(crate) const STOPPED: &str = "the solve was stopped before it converged";

impl Report {
    /// Whether the monitor or the time limit ended the solve.
    pub fn was_stopped(&self) -> bool {
        self.message.as_ref().is_some_and(|message| message.ends_with(STOPPED))
    }

    /// The report of several class pairs: objectives add, the worst certificate counts, and parameters that differ go.
    pub(crate) fn combined(reports: &[&Report]) -> Report {
        let (first, all) = (reports[0].clone(), || reports.iter());
        if reports.len() == 1 {
            return first;
        }
        let mut solvers: Vec<_> = all().map(|own| &*own.solver).collect();
        solvers.sort_unstable();
        solvers.dedup();
        Report {
            solver: solvers.join(", "),
            objective: all().map(|own| own.objective).sum(),
            dual_objective: all().map(|own| own.dual_objective).sum(),
            gap: all().map(|own| own.gap).fold(0.0, f64::max),
            violation: all().map(|own| own.violation).fold(0.0, f64::max),
            parameters: first
                .parameters
                .into_iter()
                .filter(|(name, value)| all().all(|own| own.parameters.get(name) == Some(value)))
                .collect(),
            iterations: all().map(|own| own.iterations).sum(),
            form: first.form,
            ..Report::default()
        }
    }
}

/// A number with so many significant digits, without trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}
