//! A model with its settings checked: every parameter and kernel has a value, and every setting has a use.

use crate::error::refuse;
use crate::kernels::KernelSettings;
use crate::plan::{Plan, Request};
use crate::settings::number;
use crate::{Error, Fitted, Model, Result, Settings, Solver, Training};
use std::collections::BTreeMap;
use std::sync::Arc;
use svmfp_data::{Dataset, Input, Kind, Options, Recipe, Source};
use svmfp_forms::Form;
use svmfp_lang::{InputKind, Name, Parameter, names};

/// A model with settings, ready for data. Cloning is cheap.
#[derive(Clone)]
pub struct Job {
    model: Model,
    settings: Settings,
    pub(crate) plan: Arc<Plan>,
    /// The parameters that have a value, from the settings or their defaults.
    pub(crate) parameters: BTreeMap<Name, f64>,
    pub(crate) kernels: BTreeMap<Name, KernelSettings>,
}

/// The form that setting ν, μ or θ asks for, on a model that has no such parameter.
fn implied_form(model: &Model, settings: &Settings) -> Result<Option<Form>> {
    // Beside a name of the model's own, the form's parameter is numbered, as `nu_2`.
    let selects = |(stem, _): &(&str, Form)| {
        let has_stem = |name: &str| {
            name.split_once('_').filter(|own| own.1.parse::<u32>().is_ok()).map_or(name, |own| own.0) == *stem
                || names::same(name, stem)
        };
        settings.set.iter().any(|own| has_stem(&own.0) && model.problem().parameter(&own.0).is_none())
    };
    let implied: Vec<_> =
        [("nu", Form::Nu), ("mu", Form::Mu), ("theta", Form::Fractional)].into_iter().filter(selects).collect();
    match (&implied[..], settings.form) {
        ([(first, _), (second, _), ..], _) => {
            refuse!("`{first}` and `{second}` belong to different forms; set one of them")
        }
        ([(_, form)], None) => Ok(Some(*form)),
        (_, form) => Ok(form),
    }
}

impl Job {
    pub(crate) fn new(model: &Model, settings: &Settings) -> Result<Job> {
        if !(1e-13..1.0).contains(&settings.tolerance) {
            refuse!("the tolerance must be from 1e-13 to below 1, not {}", settings.tolerance);
        }
        let request = Request {
            form: implied_form(model, settings)?,
            over: settings.over.clone(),
            solver: settings.solver,
            method: settings.method,
        };
        let mut job = Job {
            model: model.clone(),
            settings: settings.clone(),
            plan: model.plan(&request)?,
            parameters: BTreeMap::new(),
            kernels: BTreeMap::new(),
        };
        job.parameters =
            job.settable().iter().filter_map(|own| Some((own.name.clone(), own.default_value()?))).collect();
        for (name, text) in settings.set.iter().filter(|(name, _)| !name.contains('.')) {
            // A name that does not exist is the likelier mistake, so it is reported before a value that is no number.
            let is_known = job.plan.route.derived.problem.parameter(name).is_some();
            job.set(name, if is_known { number(name, text)? } else { f64::NAN })?;
        }
        for input in model.problem().inputs.iter().filter(|input| input.kind == InputKind::Features) {
            let kernel = KernelSettings::new(input, settings)?;
            job.check_kernel(&input.name, &kernel.kind)?;
            job.kernels.insert(input.name.clone(), kernel);
        }
        if let Some((input, _)) =
            settings.set.iter().filter_map(|own| own.0.split_once('.')).find(|own| !job.kernels.contains_key(own.0))
        {
            let known: Vec<_> = job.kernels.keys().map(|name| &**name).collect();
            refuse!(
                "{} has no `features` input `{input}` whose kernel could be set; it has: {}",
                model.name(),
                known.join(", ")
            );
        }
        Ok(job)
    }

    /// The parameters of the form that is solved.
    pub(crate) fn settable(&self) -> &[Parameter] {
        &self.plan.route.derived.problem.parameters
    }

    /// The parameters of the form that is solved, each with its value if it has one.
    pub fn parameters(&self) -> Vec<(&str, Option<f64>)> {
        self.settable().iter().map(|own| (&*own.name, self.parameters.get(&own.name).copied())).collect()
    }

    /// Gives a parameter of the form that is solved another value.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let derived = &self.plan.route.derived;
        let Some(parameter) = derived.problem.parameter(name) else {
            if let Some((old, new)) = derived.trade.as_ref().filter(|(old, _)| names::same(old, name)) {
                refuse!(
                    "`{old}` is not used: in the {} form `{new}` takes its place, and the solve reports the equivalent `{old}`",
                    derived.form.name()
                );
            }
            let known: Vec<_> = self.settable().iter().map(|own| &*own.name).collect();
            let space = self.model.problem().inputs.iter().find(|input| input.kind == InputKind::Features);
            let advice = match (space, names::closest(name, known.iter().copied())) {
                (Some(space), _) if ["kernel", "gamma", "degree", "coef0"].contains(&name) => {
                    format!("; a kernel's setting is `{}.{name}`", space.name)
                }
                (_, Some(near)) => format!("; did you mean `{near}`?"),
                _ if known.is_empty() => String::new(),
                _ => format!("; it has: {}", known.join(", ")),
            };
            refuse!("the {} form of {} has no parameter `{name}`{advice}", derived.form.name(), self.model.name());
        };
        let model = self.model.problem();
        let mut uses = model
            .expressions()
            .chain(model.definitions.iter().map(|own| &own.1))
            .chain(model.prediction.iter().map(|own| &own.value));
        if model.parameters.contains(parameter) && !uses.any(|expr| expr.mentions(&parameter.name)) {
            refuse!("`{name}` is not used: {} declares it, but no expression has it", self.model.name());
        } else if !parameter.range.contains(value) {
            refuse!("`{}` must be in {}, not {value}", parameter.name, parameter.range);
        }
        self.parameters.insert(parameter.name.clone(), value);
        Ok(())
    }

    /// Refuses a kernel that the model or the solver cannot take.
    fn check_kernel(&self, input: &Name, kind: &str) -> Result<()> {
        let is_term = self.plan.box_form().is_ok_and(|form| form.kernels.iter().any(|term| term.space == *input));
        if kind != "linear" && self.plan.coordinates.contains(input) {
            refuse!(
                "{} uses the coordinates of space({input}), as `w[j]`, `norm1` and `norminf` do, so it needs the linear kernel, not {kind}",
                self.model.name()
            );
        } else if kind != "linear" && is_term && self.settings.solver == Solver::Linear {
            refuse!(
                "the linear solver cannot take this problem: it needs every kernel to be linear; set `{input}.kernel=linear`"
            );
        }
        Ok(())
    }

    /// The job with more settings, and with any other change to them.
    pub(crate) fn with(&self, more: &[(String, String)], change: impl FnOnce(&mut Settings)) -> Result<Job> {
        let mut settings = self.settings.clone();
        settings.set.extend_from_slice(more);
        change(&mut settings);
        let mut job = Job::new(&self.model, &settings)?;
        // Values that `set` gave are not among the settings.
        for (name, value) in self.parameters.iter().filter(|own| more.iter().all(|new| !names::same(&new.0, own.0))) {
            job.parameters.entry(name.clone()).and_modify(|own| *own = *value);
        }
        Ok(job)
    }

    /// The job with its time limit running from now, across all its solves.
    pub(crate) fn with_deadline(&self) -> Result<Job> {
        self.with(&[], |settings| (settings.monitor, settings.time_limit) = (Some(settings.watch()), None))
    }

    /// Asks the monitor, between solves, whether to go on.
    pub(crate) fn check_running(&self) -> Result<()> {
        if self
            .settings
            .monitor
            .as_ref()
            .is_none_or(|monitor| monitor(crate::Progress { steps: 0, gap: f64::INFINITY }))
        {
            return Ok(());
        }
        let (status, message) = (crate::Status::NotConverged, Some(crate::report::STOPPED.into()));
        Err(Error::Unsolved(Box::new(crate::Report { status, message, ..Default::default() })))
    }

    /// Whether the settings give this one a value.
    pub(crate) fn is_set(&self, name: &str) -> bool {
        let parts = |name: &'_ str| {
            name.split('.').map(|part| names::greek(part).map_or(part, |own| own.0).to_string()).collect::<Vec<_>>()
        };
        self.settings.set.iter().any(|own| parts(&own.0) == parts(name))
    }

    /// Refuses to solve while a parameter has no value.
    pub(crate) fn check_complete(&self) -> Result<()> {
        match self.settable().iter().find(|own| !self.parameters.contains_key(&own.name)) {
            Some(Parameter { name, .. }) => {
                Err(Error::Usage(format!("`{name}` has no default; give it a value with `--set {name}=VALUE`")))
            }
            None => Ok(()),
        }
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The form that is solved.
    pub fn form(&self) -> Form {
        self.plan.route.derived.form
    }

    /// The form that the settings name or imply, if they do.
    pub fn named_form(&self) -> Option<Form> {
        self.plan.request.form
    }

    /// The inputs that data must be bound to.
    pub fn inputs(&self) -> Vec<Input> {
        let kind = |kind| match kind {
            InputKind::Features => Kind::Features,
            InputKind::Labels => Kind::Labels,
            InputKind::Values => Kind::Values,
        };
        self.model
            .problem()
            .inputs
            .iter()
            .map(|input| Input { name: input.name.to_string(), kind: kind(input.kind) })
            .collect()
    }

    /// Reads training data; `-` is standard input.
    pub fn read(&self, path: Option<&std::path::Path>, options: &Options) -> Result<Source> {
        Ok(Source::read(path, &self.inputs(), options)?)
    }

    /// Joins it with prepared data.
    pub fn training(&self, (recipe, data): (Recipe, Dataset)) -> Result<Training> {
        Training::new(self.clone(), recipe, data)
    }

    /// Prepares the data and solves.
    pub fn fit(&self, source: Source) -> Result<Fitted> {
        self.check_complete()?;
        self.prepare(source)?.into_fit()
    }

    /// Prepares all rows of the data, and joins it with them.
    pub fn prepare(&self, source: Source) -> Result<Training> {
        let (rows, (recipe, data)) = (source.rows(), source.into_fit()?);
        for name in self.kernels.iter().filter(|own| own.1.kind == "precomputed").map(|own| own.0) {
            if let Some(width) = recipe.width(name).filter(|width| *width != rows) {
                refuse!(
                    "a precomputed kernel has one column for each training row, and `{name}` has {rows} rows and {width} columns"
                );
            }
        }
        self.training((recipe, data))
    }
}
