//! Solutions across a parameter's range, each started from its neighbour.

use crate::error::refuse;
use crate::{Error, Extent, Form, Report, Result, Settings, Training};
use serde::Serialize;
use svmfp_lang::names;

/// The steps that finding the far end of the range may take: so many for each row, and as far as that allows, in all.
/// On many rows that end can cost many times more than the whole path.
const EFFORT: (u64, u64) = (30, 1000);
const TOTAL_EFFORT: u64 = 4_000_000;

/// One solve of a path.
#[derive(Clone, Debug, Serialize)]
pub struct PathPoint {
    /// The value of the parameter that varies.
    pub value: f64,
    /// The training rows on the wrong side, for a classifier.
    pub errors: Option<usize>,
    /// The solve's report, which may be one of failure.
    #[serde(flatten)]
    pub report: Report,
}

/// Solves across the range of one parameter.
#[derive(Clone, Debug, Serialize)]
pub struct Path {
    /// The parameter that varies.
    pub over: String,
    /// Whether the values span a computed range, and not just the surroundings of the default.
    pub computed: bool,
    /// The solves, in rising order of its value.
    pub points: Vec<PathPoint>,
}

impl Training {
    /// The job that varies a parameter with warm starts, and the parameter's name there.
    fn sweeping(&self, over: Option<&str>) -> Result<(Training, String)> {
        let (job, model) = (&self.job, self.job.model());
        let trade = job.plan.family().map(|route| route.derived.trade.clone());
        let own = job.plan.family().map(|route| match &route.derived.trade {
            Some((old, _)) if route.has_weighted_total => &**old,
            Some((_, new)) => new,
            None => job
                .plan
                .compiler
                .normalized()
                .ok()
                .and_then(|own| own.share.as_ref())
                .map_or("nu", |share| &share.1.name),
        });
        let Some(name) = over.or(own).or(model.problem().parameters.first().map(|own| &*own.name)) else {
            refuse!("{} has no parameter to vary", model.name());
        };
        let is_default = trade.flatten().is_some_and(|(old, _)| names::same(&old, name));
        let is_traded = is_default || model.derive(Form::Nu, Some(name)).is_ok();
        let is_share = model.problem().parameter(name).is_none();
        let mut settings = Settings {
            over: (is_traded && !is_default).then(|| name.into()),
            form: job.settings().form.or(is_traded.then_some(Form::Normalized)),
            ..job.settings().clone()
        };
        if settings.set.iter().any(|own| names::same(&own.0, name)) {
            refuse!("`{name}` varies along the path, so its setting is not used");
        }
        settings.set.extend(is_share.then(|| (name.to_string(), "1".into())));
        let job = model.job(&settings)?;
        let name = job.plan.route.derived.problem.parameter(name).map_or(name.into(), |own| own.name.to_string());
        Ok((self.under(job), name))
    }

    /// The first and last value, and whether values between them rise by a factor. They span the parameter's computed
    /// range, without the lower end of ν's, which is the hard margin; for a parameter that has none, two decades each side of its value.
    fn ends(&self, name: &str, extent: Extent, steps: usize) -> (f64, f64, bool) {
        let declared = self
            .job
            .plan
            .route
            .derived
            .problem
            .parameter(name)
            .map(|own| own.range.closure())
            .unwrap_or(svmfp_lang::Interval::NONNEGATIVE);
        let value = self.job.parameters.get(name).copied().filter(|value| *value > 0.0).unwrap_or(1.0);
        match (extent.min, extent.max) {
            (Some(min), Some(max)) if extent.zero.is_some() || min <= 0.0 => {
                (min + (max - min) / steps as f64, max, false)
            }
            (None, None) if declared.high.is_finite() && declared.low.is_finite() => (
                declared.low + (declared.high - declared.low) / 20.0,
                declared.high - (declared.high - declared.low) / 20.0,
                false,
            ),
            (None, None) => ((value / 100.0).max(declared.low * 1.01), (value * 100.0).min(declared.high), true),
            (min, max) => (
                min.or(max.map(|max| max / 1e3)).unwrap_or(value),
                max.or(min.map(|min| min * 1e3)).unwrap_or(value),
                true,
            ),
        }
    }

    /// Solves at `steps` values across the range of a parameter: by default ν, or else the model's first parameter.
    pub fn path(&self, over: Option<&str>, steps: usize) -> Result<Path> {
        if !(2..=10_000).contains(&steps) {
            refuse!("a path takes from 2 to 10000 steps, not {steps}");
        }
        let (mut training, over) = self.sweeping(over)?;
        let effort = (TOTAL_EFFORT / self.samples.origin.len() as u64).clamp(EFFORT.0, EFFORT.1);
        let bounds = training
            .job
            .plan
            .family()
            .is_some()
            .then(|| training.rough_bounds(effort))
            .transpose()?
            .unwrap_or_default();
        let extent = bounds.parameters.get(&over).copied().unwrap_or_default();
        let (low, high, geometric) = training.ends(&over, extent, steps);
        let place = |k: usize| k as f64 / (steps - 1) as f64;
        let value = |k: usize| {
            if k + 1 == steps {
                high
            } else if geometric {
                low * (high / low).powf(place(k))
            } else {
                low + (high - low) * place(k)
            }
        };
        // Solves are easiest where the penalty is strongest, which is at the top for ν and at the bottom for C.
        let order: Vec<_> = if geometric { (0..steps).collect() } else { (0..steps).rev().collect() };
        let mut points = Vec::new();
        for value in order.into_iter().map(value) {
            training.set(&over, value)?;
            points.push(match training.fit() {
                Ok(fitted) => PathPoint { value, errors: fitted.training_errors(), report: fitted.report().clone() },
                Err(Error::Unsolved(report)) if !report.was_stopped() => {
                    PathPoint { value, errors: None, report: *report }
                }
                Err(error) => return Err(error),
            });
        }
        points.sort_by(|a, b| a.value.total_cmp(&b.value));
        Ok(Path { over, computed: extent.min.or(extent.max).is_some(), points })
    }
}
