//! The Clarabel route: a problem in conic form and an instance become a sparse standard form,
//!
//! ```text
//! minimise ½ xᵀPx + qᵀx + constant   subject to   Ax + s = b,  s in a product of cones,
//! ```
//!
//! whose rows and columns keep their source names.

mod affine;
mod build;
mod centring;
mod clash;
mod export;
mod links;
mod solve;

pub use solve::{Outcome, Settings, Solution, Status};

use clarabel::solver::SupportedConeT;
use sprs::CsMat;
use svmfp_instance::{Instance, Values};
use svmfp_lang::{Problem, Symbol};

/// Why no standard form was made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It would not fit.
    #[error("the conic form of {rows} rows needs about {:.0} MB, and the memory budget is {} MB", (*needed / 1048576.0).ceil(), *budget >> 20)]
    #[allow(missing_docs)]
    TooLarge { rows: usize, needed: f64, budget: usize },
    /// A coefficient is infinite or undefined.
    #[error("a coefficient of the conic form is not finite")]
    NotFinite,
}

/// One entry of a variable or of a multiplier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    /// The position of its symbol among the form's.
    symbol: usize,
    sample: usize,
    coordinate: usize,
}

/// A numeric problem, as Clarabel takes it.
pub struct StandardForm {
    /// The upper triangle of P.
    pub p: CsMat<f64>,
    /// q.
    pub q: Vec<f64>,
    /// The constant of the objective.
    pub constant: f64,
    /// A.
    pub a: CsMat<f64>,
    /// b.
    pub b: Vec<f64>,
    /// The cones, which cover consecutive rows.
    pub cones: Vec<SupportedConeT<f64>>,
    symbols: Vec<Symbol>,
    columns: Vec<Place>,
    rows: Vec<Place>,
    /// The data as given, and with a factor of the kernel matrix in the place of the samples where that was needed.
    instances: [Instance; 2],
    shifts: Vec<centring::Shift>,
}

impl StandardForm {
    /// The standard form of a problem whose cost is quadratic and whose rows are affine or bound one cone atom, each
    /// written as `body ≥ 0` or `body = 0`. It is refused at once if it would take more than `memory` bytes to solve.
    pub fn new(
        problem: &Problem,
        instance: &Instance,
        parameters: &Values,
        memory: usize,
    ) -> Result<StandardForm, Error> {
        build::build(problem, instance, parameters, memory)
    }

    fn name(&self, place: &Place) -> String {
        let Symbol { name, shape, .. } = &self.symbols[place.symbol];
        let indices = [shape.sample.then_some(place.sample), shape.space().map(|_| place.coordinate)];
        indices.into_iter().flatten().fold(name.to_string(), |name, index| format!("{name}[{}]", index + 1))
    }

    /// The variable of each column, with indices from 1.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|place| self.name(place)).collect()
    }

    /// The constraint of each row, with indices from 1.
    pub fn row_names(&self) -> Vec<String> {
        self.rows.iter().map(|place| self.name(place)).collect()
    }
}
