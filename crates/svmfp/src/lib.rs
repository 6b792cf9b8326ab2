//! Write a margin model as its primal; get its dual, its ν-form and a certified solution.
//!
//! ```
//! use svmfp::{Model, Settings};
//!
//! let job = Model::load("svm_plus")?.job(&Settings::default().with("nu", 0.4))?;
//! let table = concat!(env!("CARGO_MANIFEST_DIR"), "/src/models/data/wdbc.train.csv");
//! let fitted = job.fit(job.read(Some(table.as_ref()), &Default::default())?)?;
//! assert!(fitted.report().gap <= 1e-3);
//!
//! let data = fitted.read(Some(table.as_ref()), &Default::default())?;
//! let predictions = fitted.predict(fitted.recipe().apply_owned(data)?)?;
//! assert!(predictions.scores().is_some());
//! # Ok::<(), svmfp::Error>(())
//! ```
//!
//! A [`Model`] compiles to its forms. With [`Settings`] it becomes a [`Job`], which fits data and gives a [`Fitted`]
//! model. A [`Training`] keeps one data set and its solvers, for warm starts, [`Bounds`] and paths.

mod bounds;
mod conic_export;
mod engine;
mod error;
mod fitted;
mod folds;
mod job;
mod kernels;
mod model;
mod output;
mod page;
mod path;
mod plan;
mod report;
mod samples;
mod settings;
mod solve;
mod tasks;
mod training;
mod tune;

pub use bounds::{Bounds, Extent};
pub use conic_export::ConicFormat;
pub use error::{Error, Result};
pub use fitted::{
    Coordinates, Export, Fitted, LabelType, Machine, Metric, Predictions, Scores, StoredSpace, StoredVector,
};
pub use job::Job;
pub use kernels::scale_gamma;
pub use model::{CATALOGUE, Model, Overview};
pub use output::Output;
pub use path::{Path, PathPoint};
pub use report::{ClosestPoints, HullPoint, Report, Status, significant};
pub use settings::{Method, Monitor, Progress, Settings, Solver};
pub use svmfp_data as data;
pub use svmfp_forms::{Form, Format};
pub use svmfp_kernel::{Kernel, Points};
pub use training::Training;
pub use tune::{Axis, Search, Tally, Trial, Tuning};
