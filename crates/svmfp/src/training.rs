//! A job joined with one data set: one instance, or one for each pair of classes, with their solvers.

use crate::bounds::Family;
use crate::engine::{Context, Failure};
use crate::error::refuse;
use crate::fitted::{Machine, Parts};
use crate::samples::{Samples, Subproblem};
use crate::solve::{Session, Stop};
use crate::tasks::{in_turn, memory_for};
use crate::{Bounds, Error, Fitted, Job, Monitor, Result};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use svmfp_data::{Dataset, Recipe};
use svmfp_instance::{Instance, Values};
use svmfp_kernel::Kernel;

/// A job with its data. Each solve starts from the one before.
pub struct Training {
    pub(crate) job: Job,
    recipe: Arc<Recipe>,
    pub(crate) samples: Arc<Samples>,
    pub(crate) subproblems: Vec<Subproblem>,
    /// The solvers that are kept, by subproblem.
    sessions: Mutex<BTreeMap<usize, Session>>,
    monitor: Monitor,
}

/// Refuses data that makes a constant of the model undefined, or a cost negative.
fn check_constants(job: &Job, instance: &Instance, parameters: &Values, row_of: impl Fn(usize) -> usize) -> Result<()> {
    for constant in &job.plan.assumptions {
        let values = instance.with(parameters).numbers(constant);
        if let Some((at, value)) = values.values().iter().enumerate().find(|(_, value)| **value < 0.0) {
            let place = if constant.shape().sample { format!(" in row {}", row_of(at) + 1) } else { String::new() };
            refuse!("the model is convex only if `{constant}` is never negative, and it is {value}{place}");
        }
    }
    for constant in job.plan.constants.iter().filter(|constant| {
        job.model()
            .problem()
            .parameters
            .iter()
            .all(|own| !constant.mentions(&own.name) || parameters.get(&own.name).is_some())
    }) {
        if let Some(at) =
            instance.with(parameters).numbers(constant).values().iter().position(|value| !value.is_finite())
        {
            let place = if constant.shape().sample { format!(" in row {}", row_of(at) + 1) } else { String::new() };
            refuse!("`{constant}` is not a finite number{place}");
        }
    }
    Ok(())
}

impl Training {
    pub(crate) fn new(job: Job, recipe: Recipe, data: Dataset) -> Result<Training> {
        let monitor = job.settings().watch();
        let samples = Arc::new(Samples::new(&job, data)?);
        Ok(Training::of(job, Arc::new(recipe), samples, monitor))
    }

    fn of(job: Job, recipe: Arc<Recipe>, samples: Arc<Samples>, monitor: Monitor) -> Training {
        Training { job, recipe, subproblems: samples.subproblems(), samples, sessions: Mutex::default(), monitor }
    }

    /// The job, with the parameters as they are now.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The fitted preparation of the data.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The kernel of each `features` input, with its default `gamma` worked out.
    pub fn kernels(&self) -> BTreeMap<String, Kernel> {
        self.samples.spaces.iter().map(|(name, space)| (name.to_string(), space.1)).collect()
    }

    /// Gives a parameter another value for the next solve.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        self.job.set(name, value)
    }

    /// The same data and kernels under another job of the same model, with solvers of its own.
    pub fn under(&self, job: Job) -> Training {
        Training::of(job, self.recipe.clone(), self.samples.clone(), self.monitor.clone())
    }

    /// As [`Training::under`], but with the job's own kernels. A `gamma` that it leaves open stays as it is.
    pub(crate) fn with_kernels_of(&self, job: Job) -> Training {
        let mut samples = Samples::clone(&self.samples);
        for (name, (_, kernel)) in &mut samples.spaces {
            *kernel = job.kernels[name].resolve(|| kernel.gamma().unwrap_or(1.0));
        }
        Training::of(job, self.recipe.clone(), Arc::new(samples), self.monitor.clone())
    }

    pub(crate) fn parameters(&self) -> Values {
        let mut values = Values::default();
        self.job.parameters.iter().for_each(|(name, value)| values.set_numbers(name, *value));
        values
    }

    /// Does something with the session of every subproblem, in parallel. Sessions that are kept share the memory with all
    /// others, and the rest with those that run beside them.
    fn each<T: Send>(
        &self,
        keep: bool,
        work: impl Fn(&mut Session, &Subproblem) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (Training { job, samples, subproblems, .. }, parameters) = (self, self.parameters());
        let count = subproblems.len();
        let memory = if keep { job.settings().budget() / count } else { memory_for(count, job.settings()) };
        let sessions = || self.sessions.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let start = |subproblem| {
            let context = Context {
                instance: Arc::new(samples.instance(job, subproblem)?),
                memory,
                monitor: self.monitor.clone(),
            };
            Ok::<_, Error>(Session::new(job.plan.clone(), context, job.settings().tolerance))
        };
        in_turn(count, |at| {
            let (subproblem, kept) = (&subproblems[at], sessions().remove(&at));
            let mut session = kept.map_or_else(|| start(subproblem), Ok)?;
            let row_of = |entry: usize| samples.origin[subproblem.rows[entry % subproblem.rows.len()]];
            check_constants(job, &session.context.instance, &parameters, row_of)?;
            let result = work(&mut session, subproblem);
            if keep {
                sessions().insert(at, session);
            }
            result.map_err(|error| self.naming_classes(subproblem, error))
        })
    }

    /// The error of a subproblem, with its classes if it is one of several.
    fn naming_classes(&self, subproblem: &Subproblem, mut error: Error) -> Error {
        let pair = subproblem.pair.filter(|_| self.subproblems.len() > 1);
        if let (Error::Unsolved(report), Some((_, labels)), Some(pair)) = (&mut error, &self.samples.labels, pair) {
            let [first, second] = [pair.0, pair.1].map(|code| labels.classes[code as usize].escape_debug());
            report.message =
                report.message.take().map(|message| format!("for the classes `{first}` and `{second}`: {message}"));
        }
        error
    }

    fn solve(&mut self, keep: bool) -> Result<Fitted> {
        self.job.check_complete()?;
        let (start, parameters, samples) = (Instant::now(), self.parameters(), self.samples.clone());
        let machines = self.each(keep, |session, subproblem| {
            let answer = session.solve(&parameters).map_err(|stop| session.error(&parameters, stop).since(start))?;
            let origin: Vec<_> = subproblem.rows.iter().map(|&row| samples.origin[row]).collect();
            Ok(Machine::new(
                session,
                &answer.candidate.values,
                session.report(&parameters, &answer, &origin),
                subproblem,
                &origin,
            ))
        })?;
        Fitted::new(Parts { job: &self.job, recipe: &self.recipe, samples: &samples, machines }, start)
    }

    /// Solves at the current parameters, and keeps the solvers for the next call.
    pub fn fit(&mut self) -> Result<Fitted> {
        self.solve(true)
    }

    /// Solves once.
    pub fn into_fit(mut self) -> Result<Fitted> {
        self.solve(false)
    }

    /// The range in which ν, and each parameter equivalent to it, changes the solution. With more than two classes, the
    /// range that all pairs share.
    pub fn bounds(&mut self) -> Result<Bounds> {
        self.bounds_within(None)
    }

    /// As [`Training::bounds`], but to the job's own tolerance, and giving up on the end at large C after about
    /// `effort` steps for each row.
    pub fn rough_bounds(&mut self, effort: u64) -> Result<Bounds> {
        self.bounds_within(Some(effort))
    }

    fn bounds_within(&mut self, effort: Option<u64>) -> Result<Bounds> {
        if let Err(reason) = self.job.plan.compiler.form(svmfp_forms::Form::Nu) {
            refuse!("ranges are computed along the ν-form, and {} has none: {reason}", self.job.model().name());
        }
        let parameters = self.parameters();
        let all = self.each(false, |session, _| {
            let bounds =
                Family::new(&session.plan, &session.context, &parameters, session.tolerance).and_then(|mut family| {
                    effort.inspect(|effort| {
                        family.roughen(session.tolerance, effort * session.context.instance.rows as u64)
                    });
                    family.bounds()
                });
            bounds.map_err(|failure| match failure {
// That is a verdict on an end of the range. Only a solve of the model can give one on the model.
Failure::Infeasible(_) | Failure::Unbounded(_) => Error::Usage("the ranges cannot be computed on this data, since one of their ends has no solution that can be found".into()),
failure => session.error(&parameters, Stop::Failed(failure)),
})
        })?;
        Ok(all.into_iter().reduce(Bounds::meet).unwrap_or_default())
    }
}
