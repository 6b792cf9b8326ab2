//! The extension module `svmfp._core`: it carries arrays, errors and threads between Python and the library.
//!
//! The package in `python/svmfp` is its only caller, and `_core.pyi` there states its interface.

#![cfg(feature = "extension")]

mod arrays;
mod error;
mod fitted;
mod model;
mod request;
mod threads;

#[pyo3::pymodule(name = "_core", gil_used = true)]
mod extension {
    #[pymodule_export]
    use crate::arrays::{class_names, scale_gamma};
    #[pymodule_export]
    use crate::fitted::Fitted;
    #[pymodule_export]
    use crate::model::{Model, catalogue};
    #[pymodule_export]
    use crate::request::{bounds, conic, fit, path, tune};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
