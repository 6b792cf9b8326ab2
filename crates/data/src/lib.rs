//! Tables and matrices from files, bound to a model's inputs.
//!
//! Data takes three steps. [`Source::read`] finds each input's columns and parses them. [`Source::fit`] learns the
//! preparation from some of the rows, as a [`Recipe`], and gives those rows as a [`Dataset`]. The recipe then reads
//! and prepares any other data in the same way.

mod bind;
mod dataset;
mod error;
mod format;
mod header;
mod labels;
pub mod limits;
mod load;
mod numbering;
mod options;
mod rebind;
mod recipe;
mod source;
mod statistics;
mod texts;
mod transform;

pub use dataset::{Column, Dataset, Input, Kind};
pub use error::{Cause, Error, Place, Result};
pub use format::read_text;
pub use labels::Labels;
pub use options::{ClassWeight, Missing, Options, Scale};
pub use recipe::{OneHot, Recipe};
pub use source::{Kept, Source};
pub use svmfp_points::{Points, SparseRows};

/// Another name for [`Points`].
pub type Matrix = Points;
