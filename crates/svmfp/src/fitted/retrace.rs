//! The path that a fitted model lies on, from its training data.

use super::Fitted;
use crate::{Path, Settings};
use std::time::Duration;

/// The most rows, the steps and the time of a path that nobody asked for by name.
const ROWS: usize = 5000;
const STEPS: usize = 16;
const TIME: Duration = Duration::from_secs(10);

impl Fitted {
    /// The path of its leading parameter, if the file holds its training data and that is small. The data counts as
    /// the same only if solving on it gives the stored objective again.
    pub fn retrace(&self, data: &std::path::Path, options: &svmfp_data::Options) -> Option<Path> {
        let (model, stored) = (self.model().ok().filter(|_| self.report().rows <= ROWS)?, &self.stored);
        let settings = Settings {
            set: stored.settings.clone(),
            over: stored.over.clone(),
            time_limit: Some(TIME),
            ..Settings::default()
        };
        let job = model.job(&settings).ok()?;
        let inputs: Vec<_> = model.problem().inputs.iter().map(|input| &*input.name).collect();
        let data = self.recipe().apply_owned(self.recipe().read(Some(data), &inputs, options).ok()?).ok()?;
        let mut training =
            job.training((self.recipe().clone(), (data.rows == self.report().rows).then_some(data)?)).ok()?;
        let (again, objective) = (training.fit().ok()?.report().objective, self.report().objective);
        if (again - objective).abs() > 2.0 * (stored.tolerance + settings.tolerance) * objective.abs() {
            return None;
        }
        let first = model.problem().parameters.first().filter(|_| job.plan.family().is_none());
        let is_fixed =
            |name: &str| name.contains('.') || !job.leads(name) && first.is_none_or(|own| *own.name != *name);
        let set = settings.set.iter().filter(|own| is_fixed(&own.0)).cloned().collect();
        training.under(model.job(&Settings { set, ..settings }).ok()?).path(None, STEPS).ok()
    }
}
