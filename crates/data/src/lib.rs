//! Tables and matrices from files, bound to a model's inputs.
