//! A job joined with one data set: one instance, or one for each pair of classes, with their solvers.

use crate::bounds::Family;
use crate::engine::Context;
use crate::error::refuse;
use crate::fitted::{Machine, Parts};
use crate::solve::{Session, Stop};
use crate::{Bounds, Error, Fitted, Job, Monitor, Result, Solver};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;
use svmfp_data::{Column, Dataset, Labels, Recipe};
use svmfp_instance::{Array, Instance, Space, Values};
use svmfp_kernel::{Kernel, Points};
use svmfp_lang::Name;

/// The prepared data of all rows.
#[derive(Clone, Default)]
pub(crate) struct Samples {
    pub spaces: BTreeMap<Name, (Arc<Points>, Kernel)>,
    columns: BTreeMap<Name, Array>,
    weights: Option<Array>,
    /// Each row's position in the source.
    pub origin: Vec<usize>,
    /// The first `labels` input, whose classes are told apart.
    pub labels: Option<(Name, Labels)>,
}

/// One problem to solve: all rows, or those of two classes.
pub(crate) struct Subproblem {
    /// The classes that are −1 and +1.
    pub pair: Option<(u32, u32)>,
    pub rows: Vec<usize>,
    session: Option<Session>,
}

/// A job with its data. Each solve starts from the one before.
pub struct Training {
    pub(crate) job: Job,
    recipe: Arc<Recipe>,
    pub(crate) samples: Arc<Samples>,
    pub(crate) subproblems: Vec<Subproblem>,
    monitor: Monitor,
}

fn signs(labels: &Labels, rows: impl Iterator<Item = usize>, positive: u32) -> Array {
    Array::column(rows.map(|row| if labels.codes[row] == positive { 1.0 } else { -1.0 }).collect())
}

impl Samples {
    fn new(job: &Job, mut data: Dataset) -> Result<Samples> {
        let mut samples = Samples { origin: data.origin, ..Samples::default() };
        for name in job.model().problem().inputs.iter().map(|input| input.name.clone()) {
            match data.columns.remove(&*name) {
                Some(Column::Features(matrix)) => {
                    let points = svmfp_instance::points(matrix);
                    let kernel =
                        job.kernels[&name].resolve(|| svmfp_kernel::scale_gamma(&points, data.weights.as_deref()));
                    samples.spaces.insert(name, (Arc::new(points), kernel));
                }
                Some(Column::Values(values)) => drop(samples.columns.insert(name, Array::column(values))),
                Some(Column::Labels(labels)) => match (&labels.classes[..], &samples.labels) {
                    ([only], _) => refuse!(
                        "`{name}` has only one class, `{}`, among the training rows; it needs at least two",
                        only.escape_debug()
                    ),
                    (_, None) => samples.labels = Some((name, labels)),
                    ([_, _], _) => drop(samples.columns.insert(name, signs(&labels, 0..data.rows, 1))),
                    (classes, _) => refuse!(
                        "`{name}` has {} classes, and only the first `labels` input may have more than two",
                        classes.len()
                    ),
                },
                None => refuse!("the data has no input `{name}`"),
            }
        }
        samples.weights = data.weights.map(Array::column);
        Ok(samples)
    }

    fn subproblems(&self) -> Vec<Subproblem> {
        let whole = |pair| vec![Subproblem { pair, rows: (0..self.origin.len()).collect(), session: None }];
        let labels = match &self.labels {
            None => return whole(None),
            Some((_, labels)) if labels.classes.len() == 2 => return whole(Some((0, 1))),
            Some((_, labels)) => labels,
        };
        let mut members = vec![Vec::new(); labels.classes.len()];
        labels.codes.iter().enumerate().for_each(|(row, &code)| members[code as usize].push(row));
        let pairs = (0..members.len()).flat_map(|first| (first + 1..members.len()).map(move |second| (first, second)));
        let of_pair = |(first, second): (usize, usize)| {
            let mut rows = [&members[first][..], &members[second]].concat();
            rows.sort();
            Subproblem { pair: Some((first as u32, second as u32)), rows, session: None }
        };
        pairs.map(of_pair).collect()
    }

    /// The samples of some rows. The columns of a precomputed kernel are the rows of the source, so they follow.
    fn select(&self, points: &Arc<Points>, kernel: Kernel, rows: &[usize]) -> Arc<Points> {
        let is_whole = rows.len() == points.width() && rows.len() == points.rows();
        match kernel {
            Kernel::Precomputed if !is_whole && self.origin.iter().all(|&row| row < points.width()) => {
                let values =
                    rows.iter().flat_map(|&i| rows.iter().map(move |&k| points.row(i).get(self.origin[k]))).collect();
                Arc::new(Points::Dense { rows: rows.len(), width: rows.len(), values })
            }
            _ if rows.len() == points.rows() => points.clone(),
            _ => Arc::new(points.select(rows)),
        }
    }

    pub fn instance(&self, job: &Job, Subproblem { pair, rows, .. }: &Subproblem) -> Result<Instance> {
        let select = |column: &Array| {
            if rows.len() == self.origin.len() {
                column.clone()
            } else {
                Array::column(rows.iter().map(|&row| column.at(row, 0)).collect())
            }
        };
        let mut columns: BTreeMap<_, _> =
            self.columns.iter().map(|(name, column)| (name.clone(), select(column))).collect();
        columns.extend(
            self.labels
                .as_ref()
                .zip(*pair)
                .map(|((name, labels), pair)| (name.clone(), signs(labels, rows.iter().copied(), pair.1))),
        );
        let space = |(name, (points, kernel)): (&Name, &(Arc<Points>, Kernel))| {
            let space =
                Space::for_training(self.select(points, *kernel, rows), *kernel, !job.plan.coordinates.contains(name));
            space
                .map(|space| (name.clone(), space))
                .map_err(|error| Error::Usage(format!("the kernel of `{name}`: {error}")))
        };
        Ok(Instance {
            rows: rows.len(),
            weights: self.weights.as_ref().map(select),
            columns,
            spaces: self.spaces.iter().map(space).collect::<Result<_>>()?,
        })
    }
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
        let samples = Samples::new(&job, data)?;
        Ok(Training {
            job,
            recipe: Arc::new(recipe),
            subproblems: samples.subproblems(),
            samples: Arc::new(samples),
            monitor,
        })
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
        Training {
            job,
            recipe: self.recipe.clone(),
            subproblems: self.samples.subproblems(),
            samples: self.samples.clone(),
            monitor: self.monitor.clone(),
        }
    }

    /// As [`Training::under`], but with the job's own kernels. A `gamma` that it leaves open stays as it is.
    pub(crate) fn shared(&self) -> impl Fn(Job) -> Training + Sync + use<> {
        let (recipe, samples, monitor) = (self.recipe.clone(), self.samples.clone(), self.monitor.clone());
        move |job| {
            let mut samples = Samples::clone(&samples);
            for (name, (_, kernel)) in &mut samples.spaces {
                *kernel = job.kernels[name].resolve(|| match *kernel {
                    Kernel::Rbf { gamma } | Kernel::Laplacian { gamma } | Kernel::Poly { gamma, .. } => gamma,
                    Kernel::Linear | Kernel::Precomputed => 1.0,
                });
            }
            let subproblems = samples.subproblems();
            Training { job, recipe: recipe.clone(), subproblems, samples: Arc::new(samples), monitor: monitor.clone() }
        }
    }

    pub(crate) fn parameters(&self) -> Values {
        let mut values = Values::default();
        self.job.parameters.iter().for_each(|(name, value)| values.set_numbers(name, *value));
        values
    }

    /// Does something with the session of every subproblem, in parallel. Unless the sessions are kept, each has the
    /// memory of all the subproblems that one thread works through.
    fn each<T: Send>(
        &mut self,
        keep: bool,
        work: impl Fn(&mut Session, &Subproblem) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (count, parameters) = (self.subproblems.len(), self.parameters());
        let Training { job, samples, monitor, subproblems, .. } = self;
        let memory = job.settings().budget() / if keep { count } else { count.min(2 * rayon::current_num_threads()) };
        let is_linear = |name: &Name| samples.spaces[name].1 == Kernel::Linear;
        if job.settings().solver == Solver::Linear
            && !job.plan.box_form().is_ok_and(|form| form.kernels.iter().all(|term| is_linear(&term.space)))
        {
            refuse!(
                "the linear solver cannot take this problem: it needs every kernel to be linear; set `x.kernel=linear`"
            );
        }
        let one = |subproblem: &mut Subproblem| {
            let mut session = match subproblem.session.take() {
                Some(session) => session,
                None => Session::new(
                    job.plan.clone(),
                    Context {
                        instance: Arc::new(samples.instance(job, subproblem)?),
                        memory,
                        monitor: monitor.clone(),
                    },
                    job.settings().tolerance,
                ),
            };
            check_constants(job, &session.context.instance, &parameters, |at| {
                samples.origin[subproblem.rows[at % subproblem.rows.len()]]
            })?;
            let result = work(&mut session, subproblem);
            subproblem.session = keep.then_some(session);
            result.map_err(|error| match (error, &samples.labels, subproblem.pair) {
                (Error::Unsolved(mut report), Some((_, labels)), Some(pair)) if count > 1 => {
                    let [first, second] = [pair.0, pair.1].map(|code| labels.classes[code as usize].escape_debug());
                    report.message =
                        report.message.map(|message| format!("for the classes `{first}` and `{second}`: {message}"));
                    Error::Unsolved(report)
                }
                (error, ..) => error,
            })
        };
        let results: Vec<_> = if count == 1 {
            subproblems.iter_mut().map(one).collect()
        } else {
            subproblems.par_iter_mut().with_max_len(1).map(one).collect()
        };
        results.into_iter().collect()
    }

    fn solve(&mut self, keep: bool) -> Result<Fitted> {
        self.job.check_complete()?;
        let (start, parameters, samples) = (Instant::now(), self.parameters(), self.samples.clone());
        let machines = self.each(keep, |session, subproblem| {
            let answer = session.solve(&parameters).map_err(|stop| session.error(&parameters, stop))?;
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
            bounds.map_err(|failure| session.error(&parameters, Stop::Failed(failure)))
        })?;
        Ok(all.into_iter().reduce(Bounds::meet).unwrap_or_default())
    }
}
