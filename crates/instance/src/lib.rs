//! A problem joined with data: the one evaluator of expressions.
//!
//! A row of weight k counts as k copies in every sum. Per-sample variables and multipliers hold the value for one copy.

mod array;
mod evaluate;
mod measure;
mod space;
mod values;

pub use array::Array;
pub use evaluate::Evaluator;
pub use measure::Gauge;
pub use space::{Space, Vector};
pub use values::{Value, Values};

use std::collections::BTreeMap;
use svmfp_lang::Name;

/// The data of a model's inputs.
#[derive(Clone, Default)]
pub struct Instance {
    /// The number of rows.
    pub rows: usize,
    /// The rows' weights, all positive.
    pub weights: Option<Array>,
    /// The `labels` inputs as −1 and +1, and the `values` inputs.
    pub columns: BTreeMap<Name, Array>,
    /// The `features` inputs.
    pub spaces: BTreeMap<Name, Space>,
}

impl Instance {
    /// The weight of a row.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.at(row, 0))
    }

    /// `n`: the total weight.
    pub fn count(&self) -> f64 {
        self.weights.as_ref().map_or(self.rows as f64, |weights| weights.values().iter().sum())
    }

    /// The evaluator for some values of the parameters and unknowns.
    pub fn with<'a>(&'a self, values: &'a Values) -> Evaluator<'a> {
        Evaluator { instance: self, values }
    }
}
