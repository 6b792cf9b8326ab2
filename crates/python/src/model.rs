//! A checked model and its symbolic forms.

use crate::error::choose;
use crate::threads;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::path::PathBuf;
use svmfp::{Form, Format};

/// The form of a name.
pub fn form(name: &str) -> PyResult<Form> {
    choose("form", name, &Form::ALL, Form::name)
}

/// The names of the built-in models.
#[pyfunction]
pub fn catalogue() -> Vec<&'static str> {
    svmfp::CATALOGUE.iter().map(|model| model.0).collect()
}

/// A model with its compiled plans.
#[pyclass(frozen, module = "svmfp._core")]
pub struct Model(pub svmfp::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, name: String, source: String) -> PyResult<Model> {
        threads::run(py, 0, None, move |_| svmfp::Model::parse(&name, &source)).map(Model)
    }

    #[staticmethod]
    fn built_in(py: Python<'_>, name: &str) -> PyResult<Model> {
        let (name, source) = choose("name", name, svmfp::CATALOGUE, |model| model.0)?;
        Model::new(py, name.into(), source.into())
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Model> {
        threads::run(py, 0, None, move |_| svmfp::Model::load(path)).map(Model)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn source(&self) -> &str {
        self.0.source()
    }

    #[getter]
    fn inputs(&self) -> Vec<(&str, &str)> {
        self.0.problem().inputs.iter().map(|input| (&*input.name, input.kind.word())).collect()
    }

    #[getter]
    fn parameters(&self) -> Vec<(&str, Option<f64>)> {
        self.0.problem().parameters.iter().map(|own| (&*own.name, own.default_value())).collect()
    }

    #[getter]
    fn variables(&self) -> Vec<&str> {
        self.0.problem().variables.iter().map(|own| &*own.name).collect()
    }

    #[getter]
    fn definitions(&self) -> Vec<&str> {
        self.0.problem().definitions.iter().map(|own| &*own.0).collect()
    }

    #[getter]
    fn classifies(&self) -> Option<bool> {
        self.0.problem().prediction.as_ref().map(|own| own.classifies)
    }

    fn forms(&self, py: Python<'_>) -> PyResult<Vec<&'static str>> {
        let model = self.0.clone();
        let forms = threads::run(py, 0, None, move |_| model.overview())?.forms;
        Ok(forms.into_iter().filter(|own| own.1.is_ok()).map(|own| own.0.name()).collect())
    }

    fn compile(
        &self,
        py: Python<'_>,
        name: &str,
        over: Option<String>,
        explain: bool,
    ) -> PyResult<BTreeMap<&'static str, String>> {
        let (model, form) = (self.0.clone(), form(name)?);
        threads::run(py, 0, None, move |_| {
            let derived = model.derive(form, over.as_deref())?;
            let sheet = model.sheet(&derived);
            Ok(BTreeMap::from([
                ("title", sheet.title()),
                ("solver", sheet.solver()),
                ("text", sheet.print(Format::Text, explain)),
                ("latex", sheet.print(Format::Latex, explain)),
                ("source", sheet.print(Format::Fp, explain)),
            ]))
        })
    }
}
