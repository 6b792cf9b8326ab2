//! End-to-end tests of the library, in one binary so that they link once.

mod diagnostics;
mod forms;
mod generator;
mod invariance;
mod pitfalls;
mod random;
mod ranges;
mod ratios;
mod support;
mod sweep;
