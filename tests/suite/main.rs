//! End-to-end tests of the library, in one binary so that they link once.

mod corners;
mod diagnostics;
mod forms;
mod generator;
mod invariance;
mod mutation;
mod pitfalls;
mod random;
mod ranges;
mod ratios;
mod stored;
mod support;
mod sweep;
