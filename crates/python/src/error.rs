//! The library's errors as Python exceptions.

use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use serde::Serialize;
use std::any::Any;
use svmfp::Status;

pyo3::import_exception!(svmfp._errors, Error);
pyo3::import_exception!(svmfp._errors, ModelError);
pyo3::import_exception!(svmfp._errors, NoSolutionError);
pyo3::import_exception!(svmfp._errors, ConvergenceError);

/// The exception for an error of the library.
pub fn exception(error: impl Into<svmfp::Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        svmfp::Error::Model(_) => ModelError::new_err(message),
        svmfp::Error::File { .. } => PyOSError::new_err(message),
        svmfp::Error::Unsolved(report) if report.status == Status::NotConverged => {
            ConvergenceError::new_err((message, json(&report)))
        }
        svmfp::Error::Unsolved(report) => NoSolutionError::new_err((message, json(&report))),
        _ => Error::new_err(message),
    }
}

/// The exception for a panic. PyO3's own is not an `Exception`, so it would end a whole search or a worker.
pub fn internal(payload: Box<dyn Any + Send>) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    PyRuntimeError::new_err(format!("a fault in svmfp itself: {}", text.unwrap_or("unknown")))
}

/// Reports cross to Python as JSON, so that they have the same keys as on the command line.
pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// The choice that has a name, among all choices of a setting.
pub fn choose<T: Copy>(setting: &str, name: &str, all: &[T], name_of: fn(T) -> &'static str) -> PyResult<T> {
    all.iter().copied().find(|&choice| name_of(choice) == name).ok_or_else(|| {
        let known: Vec<_> = all.iter().map(|&choice| name_of(choice)).collect();
        Error::new_err(format!("`{setting}` must be one of {}, not `{name}`", known.join(", ")))
    })
}
