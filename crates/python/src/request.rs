//! A model with its data and settings, and everything that can be asked of the three.

use crate::arrays;
use crate::error::{Error, choose, exception, json};
use crate::fitted::Fitted;
use crate::model::{Model, form};
use crate::threads;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use svmfp::data::{ClassWeight, Column, Options, Source};
use svmfp::{Axis, Job, Method, Metric, Search, Settings, Solver};

/// Roughly what a solver spends on each entry of the kernel matrix, in products of features.
const SOLVER_COST: usize = 32;
/// Roughly the solves of a path or a search.
const MANY: usize = 20;

/// The fields of `svmfp._request.Request`.
#[derive(FromPyObject)]
pub struct Request<'py> {
    model: Bound<'py, Model>,
    columns: Bound<'py, PyDict>,
    names: BTreeMap<String, Vec<String>>,
    settings: Vec<(String, String)>,
    threads: Option<usize>,
    weights: Option<Bound<'py, PyAny>>,
    balanced: bool,
    class_weight: Option<Vec<(String, f64)>>,
    scale: Option<String>,
    missing: Option<String>,
    positive: Option<String>,
    form: Option<String>,
    over: Option<String>,
    solver: String,
    method: Option<String>,
    tol: f64,
    memory: Option<usize>,
    time_limit: Option<f64>,
    max_iter: Option<u64>,
}

impl Request<'_> {
    fn options(&self) -> svmfp::data::Result<Options> {
        let given = self.class_weight.clone().map(ClassWeight::Given);
        Ok(Options {
            scale: self.scale.as_deref().map(str::parse).transpose()?,
            missing: self.missing.as_deref().map(str::parse).transpose()?,
            class_weight: if self.balanced { Some(ClassWeight::Balanced) } else { given },
            positive: self.positive.clone(),
            ..Options::default()
        })
    }

    fn settings(&self) -> PyResult<Settings> {
        let duration = |seconds| {
            Duration::try_from_secs_f64(seconds)
                .map_err(|_| Error::new_err(format!("`time_limit` must be a number of seconds, not {seconds}")))
        };
        let method = |name| choose("method", name, &Method::ALL, Method::name);
        Ok(Settings {
            set: self.settings.clone(),
            form: self.form.as_deref().map(form).transpose()?,
            over: self.over.clone(),
            solver: choose("solver", &self.solver, &Solver::ALL, Solver::name)?,
            method: self.method.as_deref().map(method).transpose()?,
            tolerance: self.tol,
            memory: self.memory,
            time_limit: self.time_limit.map(duration).transpose()?,
            ..Settings::default()
        })
    }

    /// Copies the data, and does work of about so many solves with it and the job.
    fn run<T: Send + 'static>(
        self,
        solves: usize,
        work: impl FnOnce(Job, Source) -> svmfp::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (mut settings, options) = (self.settings()?, self.options().map_err(exception)?);
        let (model, columns) = (self.model.get().0.clone(), arrays::columns(&self.columns)?);
        let (weights, names) = (self.weights.as_ref().map(arrays::numbers).transpose()?, self.names);
        let (rows, most) = (columns.values().next().map_or(0, Column::rows), self.max_iter.unwrap_or(u64::MAX));
        let entry = columns.values().map(arrays::width).sum::<usize>() + SOLVER_COST;
        let cost = [rows, rows, entry].into_iter().fold(solves, usize::saturating_mul);
        threads::run(self.model.py(), cost, self.threads, move |signals| {
            settings.memory = Some(settings.memory.unwrap_or_else(|| threads::share(settings.budget())));
            settings.monitor = Some(Arc::new(move |progress| progress.steps <= most && !signals.interrupted()));
            work(model.job(&settings)?, Source::from_columns(columns, weights, &options)?.with_names(names)?)
        })
    }
}

/// Solves, and with a seed also calibrates.
#[pyfunction]
pub fn fit(request: Request<'_>, calibration_seed: Option<u64>) -> PyResult<Fitted> {
    let fitted = match calibration_seed {
        Some(seed) => request.run(MANY, move |job, source| job.fit_calibrated(source, seed)),
        None => request.run(1, |job, source| job.fit(source)),
    };
    fitted.map(Fitted::from)
}

/// The arguments of `Model.tune` that describe the search.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Plan<'py> {
    grid: Vec<(String, Vec<String>)>,
    folds: usize,
    groups: Option<Bound<'py, PyAny>>,
    metric: Option<String>,
    budget: Option<usize>,
    probability: bool,
    seed: u64,
}

/// Cross-validates settings, and solves with the best.
#[pyfunction]
pub fn tune(request: Request<'_>, plan: Plan<'_>) -> PyResult<Fitted> {
    let Plan { grid, folds, groups, metric, budget, probability, seed } = plan;
    let grid = grid.into_iter().map(|(name, values)| Axis { name, values }).collect();
    let metric = metric.map(|name| choose("metric", &name, &Metric::ALL, Metric::name)).transpose()?;
    let search = Search { grid, folds, metric, seed, budget, probability, ..Search::default() };
    let groups = groups.as_ref().map(arrays::codes).transpose()?;
    let work = move |job: Job, source: Source| match groups {
        Some(groups) => job.tune(source.with_groups(groups)?, &search),
        None => job.tune(source, &search),
    };
    request.run(MANY, work).map(Fitted::from)
}

/// The parameters' ranges, as JSON.
#[pyfunction]
pub fn bounds(request: Request<'_>) -> PyResult<String> {
    request.run(MANY, |job, source| Ok(json(&job.prepare(source)?.bounds()?)))
}

/// The solves across a parameter's range, as JSON.
#[pyfunction]
pub fn path(request: Request<'_>, over: Option<String>, steps: usize) -> PyResult<String> {
    request.run(MANY, move |job, source| Ok(json(&job.prepare(source)?.path(over.as_deref(), steps)?)))
}

/// The parts of the numeric conic form, by name.
#[pyfunction]
pub fn conic(request: Request<'_>, quadratic: bool) -> PyResult<Bound<'_, PyDict>> {
    let py = request.model.py();
    let (form, [rows, columns], negated) =
        request.run(1, move |job, source| job.prepare(source)?.standard_form(quadratic))?;
    let parts = PyDict::new(py);
    parts.set_item("P", arrays::sparse(py, &form.p.to_csc())?)?;
    parts.set_item("q", form.q.into_pyarray(py))?;
    parts.set_item("A", arrays::sparse(py, &form.a.to_csc())?)?;
    parts.set_item("b", form.b.into_pyarray(py))?;
    parts.set_item("cones", json(&form.cones))?;
    parts.set_item("constant", form.constant)?;
    parts.set_item("negated", negated)?;
    parts.set_item("rows", rows)?;
    parts.set_item("columns", columns)?;
    Ok(parts)
}
