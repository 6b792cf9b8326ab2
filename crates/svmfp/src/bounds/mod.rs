//! The range in which a parameter changes the solution.
//!
//! Every end is found on the ν-form with its total s set free: minimise ½ C g² − s. Below C_min the total is as large
//! as the bounds allow. Above C_max the vector C·x(C) expands to stays the same, and x(C) = x∞ + v/C runs in a straight
//! line to a point with g = 0; C_max is where that line leaves the feasible set.

mod caps;
mod ends;
mod family;
mod limit;
mod onset;

pub use family::Family;

use serde::Serialize;
use std::collections::BTreeMap;

/// The range of one parameter; `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Extent {
    /// For ν only: the value up to which w = 0, or an upper bound on it if the ranges are not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero: Option<f64>,
    /// The lower end.
    pub min: Option<f64>,
    /// The upper end.
    pub max: Option<f64>,
}

/// The ranges of ν and of the parameters that are equivalent to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Bounds {
    /// Each parameter's range.
    #[serde(flatten)]
    pub parameters: BTreeMap<String, Extent>,
    /// Whether the end of the path was reached. If not, the solution still changes at the ends given for large C.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub complete: bool,
}

impl Bounds {
    /// The range that several class pairs share.
    pub(crate) fn meet(mut self, other: Bounds) -> Bounds {
        let pick = |a: Option<f64>, b: Option<f64>, pick: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(pick);
        for (own, theirs) in
            self.parameters.iter_mut().filter_map(|(name, own)| Some((own, other.parameters.get(name)?)))
        {
            *own = Extent {
                zero: pick(own.zero, theirs.zero, f64::max),
                min: pick(own.min, theirs.min, f64::max),
                max: pick(own.max, theirs.max, f64::min),
            };
        }
        Bounds { complete: self.complete && other.complete, ..self }
    }
}
