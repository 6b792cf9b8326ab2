//! Gram operators: vectorised kernel products, storage and factorisation.

mod points;

pub use points::{Points, SparseRows};
