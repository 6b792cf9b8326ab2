//! Decomposition and linear-kernel solvers for box problems.
