//! A checked model, its forms, and the catalogue.

use crate::error::refuse;
use crate::plan::{Plan, Request, check_trade};
use crate::{Error, Job, Result, Settings};
use std::sync::{Arc, Mutex};
use svmfp_forms::{Compiler, Derived, Form, Format, Sheet};
use svmfp_lang::{Problem, names};

macro_rules! catalogue {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("models/", $name, ".fp")))),*] };
}

/// The built-in models: each name with its source.
pub const CATALOGUE: &[(&str, &str)] = catalogue!(
    "a_svm" "c_svm" "c_svm_plus" "cost_svm" "dwd" "hard_margin" "l1_svm" "l2_svm" "lasso" "logistic" "ls_svm"
    "max_margin" "nu_svm" "nu_svr" "one_class" "quantile" "sharpe" "svdd" "svm_plus" "svm_plus_mixture" "svr" "svr_plus"
);

/// A model that has passed its checks. Clones share what has been compiled.
#[derive(Clone)]
pub struct Model(Arc<Parts>);

struct Parts {
    name: String,
    source: String,
    compiler: Compiler,
    plans: Mutex<Vec<Arc<Plan>>>,
}

/// What `check` says of a model.
#[derive(Clone, Debug)]
pub struct Overview {
    /// Each form with its title, or the reason why the model lacks it.
    pub forms: Vec<(Form, Result<String, String>)>,
    /// The solver that it gets by default, and why.
    pub solver: String,
}

/// The shortest catalogue name that contains a word, with ties going to the shorter model; or else one spelled like it.
fn suggestion(word: &str) -> Option<&'static str> {
    let lowercase = word.to_lowercase();
    let containing = CATALOGUE.iter().filter(|own| word.len() > 2 && own.0.contains(&lowercase));
    let shortest = containing.min_by_key(|(name, source)| (name.len(), source.len())).map(|own| own.0);
    shortest.or_else(|| names::closest(word, CATALOGUE.iter().map(|own| own.0)))
}

impl Model {
    /// Checks source text. `path` is what messages call it, and its stem is the model's name.
    pub fn parse(path: &str, source: &str) -> Result<Model> {
        let problem = svmfp_lang::parse(source).map_err(|diagnostic| Error::Model(diagnostic.render(source, path)))?;
        let name = std::path::Path::new(path).file_stem().map_or(path.into(), |stem| stem.to_string_lossy().into());
        Ok(Model(Arc::new(Parts {
            name,
            source: source.into(),
            compiler: Compiler::new(problem, None),
            plans: Mutex::default(),
        })))
    }

    /// Reads a file, or else takes the catalogue model of that name.
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Model> {
        let (path, text) = (path.as_ref(), path.as_ref().to_string_lossy());
        match CATALOGUE.iter().find(|(name, _)| *name == text) {
            Some((name, source)) if !path.is_file() => Model::parse(name, source),
            None if !path.exists() && text != "-" => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let advice = suggestion(&stem).map(|name| format!("; the catalogue has `{name}`"));
                refuse!(
                    "`{text}` is neither a file nor a catalogue model{}",
                    advice.unwrap_or("; `svmfp-model models` lists those".into())
                )
            }
            _ => match Model::parse(&text, &svmfp_data::read_text(path, svmfp_lang::MAX_LENGTH)?) {
                Err(Error::Model(diagnostic)) if !text.ends_with(".fp") && text != "-" => Err(Error::Model(format!(
                    "{}\n\n`{text}` was read as a model. The model comes first, then the data: `svmfp-model solve c_svm DATA`",
                    diagnostic.trim_end()
                ))),
                result => result,
            },
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its source text.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The model as a symbolic problem.
    pub fn problem(&self) -> &Problem {
        self.0.compiler.model()
    }

    /// A compiler whose forms trade the named parameter, or the default one.
    pub(crate) fn compiler(&self, over: Option<&str>) -> Result<Compiler> {
        let Some(over) = over else {
            // Derived here once, so that every copy of the compiler has it.
            let _ = self.0.compiler.normalized();
            return Ok(self.0.compiler.clone());
        };
        let known: Vec<_> = self.problem().parameters.iter().map(|own| &*own.name).collect();
        match self.problem().parameter(over) {
            Some(parameter) => Ok(Compiler::new(self.problem().clone(), Some(parameter.name.clone()))),
            None => refuse!("{} has no parameter `{over}`; it has: {}", self.name(), known.join(", ")),
        }
    }

    /// One of its forms. `over` names the parameter to trade.
    pub fn derive(&self, form: Form, over: Option<&str>) -> Result<Derived> {
        check_trade(form, over)?;
        self.compiler(over)?.form(form).map_err(|reason| self.lacks(form, reason))
    }

    pub(crate) fn lacks(&self, form: Form, reason: impl std::fmt::Display) -> Error {
        Error::Usage(format!("{} has no `{}` form: {reason}", self.name(), form.name()))
    }

    /// The printer of one of its forms.
    pub fn sheet<'a>(&'a self, derived: &'a Derived) -> Sheet<'a> {
        Sheet { name: self.name(), model: self.problem(), derived }
    }

    /// One of its forms in print, with the derivation if `explain` is set.
    pub fn compile(&self, form: Form, over: Option<&str>, format: Format, explain: bool) -> Result<String> {
        Ok(self.sheet(&self.derive(form, over)?).print(format, explain))
    }

    /// The forms that it has and the solver that it gets.
    pub fn overview(&self) -> Result<Overview> {
        let title =
            |form| self.0.compiler.form(form).map(|derived| self.sheet(&derived).class()).map_err(|reason| reason.0);
        Ok(Overview {
            forms: Form::ALL.map(|form| (form, title(form))).to_vec(),
            solver: self.plan(&Request::default())?.describe(),
        })
    }

    /// The model with settings, ready for data.
    pub fn job(&self, settings: &Settings) -> Result<Job> {
        Job::new(self, settings)
    }

    pub(crate) fn plan(&self, request: &Request) -> Result<Arc<Plan>> {
        let plans = || self.0.plans.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(plan) = plans().iter().find(|plan| plan.request == *request) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(Plan::new(self, request)?);
        plans().push(plan.clone());
        Ok(plan)
    }
}
