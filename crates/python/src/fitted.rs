//! A fitted model: its predictions, its solution and its file.

use crate::arrays::{self, positions, side_by_side};
use crate::error::{Error, exception, json};
use crate::threads;
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use svmfp::data::{Column, Dataset, Source};
use svmfp::{LabelType, Machine, StoredVector};

type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Positions<'py> = Bound<'py, PyArray1<isize>>;

/// The types of label that a file records, by their names in Python.
const LABEL_TYPES: [(&str, LabelType); 2] = [("str", LabelType::Text), ("float", LabelType::Real)];

/// A fitted model.
#[pyclass(frozen, module = "svmfp._core")]
pub struct Fitted(Arc<svmfp::Fitted>);

impl From<svmfp::Fitted> for Fitted {
    fn from(fitted: svmfp::Fitted) -> Fitted {
        Fitted(Arc::new(fitted))
    }
}

/// The frames from a call of this module up to the user's own code.
const CALLER: i32 = 3;

/// New rows, prepared as in training. All must remain, since results are matched to rows by position.
fn prepared(fitted: &svmfp::Fitted, source: Source) -> svmfp::Result<Dataset> {
    let (rows, data) = (source.rows(), fitted.recipe().apply_owned(source)?);
    if data.rows == rows {
        return Ok(data);
    }
    let row = (0..rows).find(|&row| data.origin.get(row) != Some(&row)).unwrap_or_default() + 1;
    Err(svmfp::Error::Usage(format!("row {row} has a missing value, and training left out such rows; fill it in")))
}

fn machine<'py>(py: Python<'py>, machine: &Machine) -> PyResult<Bound<'py, PyDict>> {
    let vector = |StoredVector { space, entries, .. }: &StoredVector| {
        let values = PyArray1::from_iter(py, entries.iter().map(|entry| entry.1));
        (space.clone(), positions(py, entries.iter().map(|entry| entry.0)), values)
    };
    let vectors: BTreeMap<_, _> = machine.vectors.iter().map(|(name, own)| (name, vector(own))).collect();
    let columns: Vec<_> = machine.columns.iter().map(|(name, own)| (name, PyArray1::from_slice(py, own))).collect();
    let parts = PyDict::new(py);
    parts.set_item("pair", machine.pair)?;
    parts.set_item("report", json(&machine.report))?;
    parts.set_item("vectors", vectors)?;
    parts.set_item("rows", positions(py, machine.rows.iter().copied()))?;
    parts.set_item("support", positions(py, machine.support.iter().copied()))?;
    parts.set_item("columns", columns)?;
    Ok(parts)
}

impl Fitted {
    /// Does something with new rows, on as many threads as it is worth.
    fn with_rows<T: Send + 'static>(
        &self,
        inputs: &Bound<'_, PyDict>,
        limit: Option<usize>,
        work: impl FnOnce(&svmfp::Fitted, Dataset) -> svmfp::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (py, fitted, (columns, one_hot)) = (inputs.py(), self.0.clone(), arrays::new_rows(inputs)?);
        let cost = |(name, column): (&String, &Column)| {
            let support = fitted.spaces().get(name).map_or(0, |space| space.support.values().len());
            column.rows().saturating_mul(support + arrays::width(column) * fitted.machines().len())
        };
        let cost = columns.iter().map(cost).max().unwrap_or(0);
        let (warnings, result) = threads::run(py, cost, limit, move |_| {
            let source = fitted.recipe().source_with_levels(columns, &one_hot)?;
            Ok((fitted.recipe().warnings(&source), work(&fitted, prepared(&fitted, source)?)?))
        })?;
        for warning in warnings {
            py.import("warnings")?.call_method1("warn", (warning, py.get_type::<PyUserWarning>(), CALLER))?;
        }
        Ok(result)
    }
}

#[pymethods]
impl Fitted {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Fitted> {
        py.detach(|| svmfp::Fitted::from_bytes(bytes)).map(Fitted::from).map_err(Error::new_err)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &py.detach(|| self.0.to_bytes())),)
    }

    fn save(&self, py: Python<'_>, path: PathBuf, label_type: Option<&str>) -> PyResult<()> {
        let label_type = LABEL_TYPES.iter().find(|own| Some(own.0) == label_type).map(|own| own.1);
        py.detach(|| self.0.with_label_type(label_type).save(path)).map_err(exception)
    }

    #[getter]
    fn label_type(&self) -> Option<&str> {
        LABEL_TYPES.iter().find(|own| Some(own.1) == self.0.label_type()).map(|own| own.0)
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
    fn classes(&self) -> Option<&[String]> {
        self.0.classes()
    }

    fn report(&self) -> String {
        json(self.0.report())
    }

    fn tuning(&self) -> Option<String> {
        self.0.tuning().map(|tuning| tuning.to_json().to_string())
    }

    fn machines<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.0.machines().iter().map(|own| machine(py, own)).collect()
    }

    fn support<'py>(&self, py: Python<'py>) -> Positions<'py> {
        positions(py, self.0.machines().iter().flat_map(|own| &own.support).copied().collect::<BTreeSet<_>>())
    }

    fn kernels(&self) -> String {
        json(&self.0.spaces().iter().map(|(name, space)| (name, space.kernel)).collect::<BTreeMap<_, _>>())
    }

    fn support_vectors(&self, py: Python<'_>, input: &str) -> PyResult<Option<Py<PyAny>>> {
        self.0.spaces().get(input).map(|space| arrays::points(py, &space.support)).transpose()
    }

    fn width(&self, input: &str) -> Option<usize> {
        self.0.recipe().width(input)
    }

    fn column_names(&self, input: &str) -> Option<&[String]> {
        self.0.recipe().column_names(input)
    }

    fn levels(&self, input: &str) -> &[Vec<String>] {
        self.0.recipe().levels(input)
    }

    fn locate(&self, input: &str, names: Option<Vec<String>>, width: usize) -> PyResult<Vec<usize>> {
        self.0.recipe().locate(input, names, width).map_err(exception)
    }

    fn needs(&self, name: Option<&str>) -> PyResult<Vec<&str>> {
        self.0.needs(name).map_err(exception)
    }

    fn predict<'py>(
        &self,
        inputs: &Bound<'py, PyDict>,
        limit: Option<usize>,
    ) -> PyResult<(Matrix<'py>, Option<Positions<'py>>)> {
        let (py, predictions) = (inputs.py(), self.with_rows(inputs, limit, |fitted, data| fitted.predict(data))?);
        Ok((side_by_side(py, &predictions.decisions), predictions.codes.map(|codes| positions(py, codes))))
    }

    fn probabilities<'py>(&self, inputs: &Bound<'py, PyDict>, limit: Option<usize>) -> PyResult<Matrix<'py>> {
        let predictions = self.with_rows(inputs, limit, |fitted, data| fitted.predict_probabilities(data))?;
        Ok(side_by_side(inputs.py(), &predictions.probabilities.unwrap_or_default()))
    }

    fn evaluate<'py>(
        &self,
        name: Option<String>,
        inputs: &Bound<'py, PyDict>,
        limit: Option<usize>,
    ) -> PyResult<Matrix<'py>> {
        let values = self.with_rows(inputs, limit, move |fitted, data| fitted.evaluate(name.as_deref(), data))?;
        Ok(side_by_side(inputs.py(), &values))
    }
}
