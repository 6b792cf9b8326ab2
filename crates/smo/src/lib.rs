//! Decomposition and linear-kernel solvers for box problems.
//!
//! A [`BoxProblem`] has a few equalities, which sort its variables into classes. The steps that keep the equalities
//! are the pairs within a class and the minimal null vectors of the classes' columns: SMO for the SVM and aSMO for
//! SVM+ are both that one rule.

mod circuits;
mod classes;
mod decomposition;
mod feasible;
mod linear;
mod problem;
mod solver;

pub use classes::{MAX_CLASSES, TooManyClasses};
pub use decomposition::Solver;
pub use linear::LinearSolver;
pub use problem::{Accuracy, BoxProblem, Curve, Equality, Options, Progress, Status, Term};
pub use solver::BoxSolver;
