//! A fitted model: everything that prediction needs, and the record of how it was made.

mod calibration;
mod consistency;
mod file;
mod libsvm;
mod machine;
mod metric;
mod predict;
mod predictor;
mod retrace;
mod scores;
mod summary;

pub use libsvm::Export;
pub use machine::{Machine, StoredVector};
pub use metric::Metric;
pub use predict::Predictions;
pub(crate) use predictor::Predictor;
pub use scores::Scores;
pub use summary::Coordinates;

use crate::samples::Samples;
use crate::{Job, Report, Result, Tuning};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use svmfp_data::Recipe;
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::Problem;

/// The kernel of a `features` input, with the support vectors that all machines share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredSpace {
    /// The kernel.
    pub kernel: Kernel,
    /// The support vectors; none under the linear and the precomputed kernel.
    pub support: Arc<Points>,
}

/// What a fitted file holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stored {
    name: String,
    source: String,
    /// The settings as they were given.
    settings: Vec<(String, String)>,
    over: Option<String>,
    tolerance: f64,
    /// The model's `predict` and `let` lines with their sums frozen.
    program: String,
    recipe: Arc<Recipe>,
    /// The `labels` input whose classes are predicted.
    labels: Option<String>,
    spaces: BTreeMap<String, StoredSpace>,
    machines: Vec<Machine>,
    #[serde(serialize_with = "file::timeless")]
    report: Report,
    /// One for each machine, or none if the model is not calibrated.
    sigmoids: Vec<calibration::Sigmoid>,
    tuning: Option<Tuning>,
    #[serde(skip)]
    label_type: Option<LabelType>,
}

/// What the labels were in a program whose labels have types. The names of the classes do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LabelType {
    /// Text, even where it spells a number.
    Text,
    /// Floating-point numbers, even whole ones.
    Real,
}

/// A fitted model.
pub struct Fitted {
    stored: Stored,
    program: Arc<Problem>,
    /// The kernel expansions that have been prepared, by the vectors that they evaluate.
    expansions: Mutex<BTreeMap<Vec<String>, Arc<svmfp_kernel::Expansion>>>,
}

/// What a fitted model is made from.
pub(crate) struct Parts<'a> {
    pub job: &'a Job,
    pub recipe: &'a Arc<Recipe>,
    pub samples: &'a Samples,
    pub machines: Vec<Machine>,
}

/// Keeps the rows of a space that some vector uses, and renumbers the vectors' entries to match.
fn gather_support(name: &str, points: &Points, kernel: Kernel, machines: &mut [Machine]) -> StoredSpace {
    let expands = !matches!(kernel, Kernel::Linear | Kernel::Precomputed);
    let vectors = machines
        .iter_mut()
        .flat_map(|machine| machine.vectors.values_mut())
        .filter(|vector| expands && vector.space == name);
    let mut entries: Vec<_> = vectors.flat_map(|vector| &mut vector.entries).collect();
    let mut numbers = vec![None; points.rows()];
    entries.iter().for_each(|entry| numbers[entry.0 as usize] = Some(0));
    let rows: Vec<_> = (0..numbers.len()).filter(|&row| numbers[row].is_some()).collect();
    rows.iter().zip(0..).for_each(|(&row, number)| numbers[row] = Some(number));
    entries.iter_mut().for_each(|entry| entry.0 = numbers[entry.0 as usize].unwrap_or_default());
    StoredSpace { kernel, support: Arc::new(points.select(&rows)) }
}

impl Fitted {
    pub(crate) fn new(Parts { job, recipe, samples, mut machines }: Parts, start: Instant) -> Result<Fitted> {
        let spaces = samples
            .spaces
            .iter()
            .map(|(name, (points, kernel))| (name.to_string(), gather_support(name, points, *kernel, &mut machines)))
            .collect();
        let mut support: Vec<_> = machines.iter().flat_map(|machine| &machine.support).copied().collect();
        support.sort_unstable();
        support.dedup();
        let combined = Report::combined(&machines.iter().map(|machine| &machine.report).collect::<Vec<_>>());
        let report = Report {
            support_vectors: support.len(),
            rows: samples.origin.len(),
            seconds: start.elapsed().as_secs_f64(),
            ..combined
        };
        let stored = Stored {
            name: job.model().name().into(),
            source: job.model().source().into(),
            settings: job.settings().set.clone(),
            over: job.settings().over.clone(),
            tolerance: job.settings().tolerance,
            program: job.plan.predictor.program.clone(),
            recipe: recipe.clone(),
            labels: samples.labels.as_ref().map(|own| own.0.to_string()),
            spaces,
            machines,
            report,
            sigmoids: Vec::new(),
            tuning: None,
            label_type: None,
        };
        Ok(Fitted { stored, program: job.plan.predictor.parsed.clone(), expansions: Mutex::default() })
    }

    pub(crate) fn tuned(mut self, tuning: Tuning) -> Fitted {
        self.stored.tuning = Some(tuning);
        self
    }

    /// The search that chose its settings, if one did.
    pub fn tuning(&self) -> Option<&Tuning> {
        self.stored.tuning.as_ref()
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.stored.name
    }

    /// The model's source.
    pub fn source(&self) -> &str {
        &self.stored.source
    }

    /// The certificate and the parameters. With more than two classes, those of all pairs together.
    pub fn report(&self) -> &Report {
        &self.stored.report
    }

    /// The bindings and the preparation of the data.
    pub fn recipe(&self) -> &Recipe {
        &self.stored.recipe
    }

    /// The kernel and the support vectors of each `features` input.
    pub fn spaces(&self) -> &BTreeMap<String, StoredSpace> {
        &self.stored.spaces
    }

    /// The solved problems: one, or one for each pair of classes.
    pub fn machines(&self) -> &[Machine] {
        &self.stored.machines
    }

    /// The classes, in the order of their codes.
    pub fn classes(&self) -> Option<&[String]> {
        self.recipe().classes(self.stored.labels.as_deref()?)
    }

    /// The type of its labels, if one was recorded.
    pub fn label_type(&self) -> Option<LabelType> {
        self.stored.label_type
    }

    /// A copy whose file records this type for its labels.
    pub fn with_label_type(&self, label_type: Option<LabelType>) -> Fitted {
        let stored = Stored { label_type, ..self.stored.clone() };
        Fitted { stored, program: self.program.clone(), expansions: Mutex::default() }
    }

    /// The training rows on the wrong side, added over the pairs of classes.
    pub fn training_errors(&self) -> Option<usize> {
        self.machines().iter().map(|machine| machine.errors).sum()
    }
}
