//! Everything that can go wrong.

use crate::{Report, Status};
use std::path::PathBuf;

/// A result of this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model is wrong: the diagnostic, with its marked source.
    #[error("{0}")]
    Model(String),
    /// The data is wrong.
    #[error(transparent)]
    Data(#[from] svmfp_data::Error),
    /// What was asked cannot be done with this model, these settings or this data.
    #[error("{0}")]
    Usage(String),
    /// A file cannot be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The solve ended without a certified solution.
    #[error("{}", .0.message.as_deref().unwrap_or_default())]
    Unsolved(Box<Report>),
}

impl Error {
    /// With the time that its solve has taken.
    pub(crate) fn since(mut self, start: std::time::Instant) -> Error {
        if let Error::Unsolved(report) = &mut self {
            report.seconds = start.elapsed().as_secs_f64();
        }
        self
    }

    /// The command line's exit status: 2 for bad input, 3 for no solution, 4 for a solve that stopped early.
    pub fn exit_status(&self) -> u8 {
        match self {
            Error::Unsolved(report) if report.status == Status::NotConverged => 4,
            Error::Unsolved(_) => 3,
            _ => 2,
        }
    }

    pub(crate) fn file(path: &std::path::Path, problem: impl ToString) -> Error {
        Error::File { path: path.into(), problem: problem.to_string() }
    }
}

/// Returns an [`Error::Usage`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Usage(format!($($message)*))) };
}
pub(crate) use refuse;
