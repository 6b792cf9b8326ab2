//! The svmfp modelling language: text becomes a checked [`Problem`], and a `Problem` prints as `.fp`, text, LaTeX
//! or JSON. Nothing here reads a file or sees a number from data.

pub mod atoms;
mod curvature;
mod diagnostic;
mod expr;
mod interval;
mod jet;
mod lines;
mod lower;
pub mod names;
pub mod print;
mod problem;
mod syntax;

pub use curvature::{Curvature, Ranges};
pub use diagnostic::Diagnostic;
pub use expr::{Axis, Call, Comparison, Condition, Expr, Factor, Leaf, Monomial, Name, Rational, Role, Shape, Symbol};
pub use interval::Interval;
pub use jet::Jet;
pub use lines::MAX_LENGTH;
pub use problem::{Constraint, Input, InputKind, KernelChoice, Parameter, Prediction, Problem, Range, Relation, Sense};

/// Parses and checks a model.
pub fn parse(source: &str) -> Result<Problem, Diagnostic> {
    lower::lower(source, &syntax::parse(source)?, true)
}

/// Parses declarations, definitions and a prediction, without asking that there be anything to optimise.
pub fn parse_definitions(source: &str) -> Result<Problem, Diagnostic> {
    lower::lower(source, &syntax::parse(source)?, false)
}
