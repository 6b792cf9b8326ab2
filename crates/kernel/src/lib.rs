//! Gram operators: vectorised kernel products, storage and factorisation.
//!
//! [`Gram`] gives exact `f64` operations on the kernel matrix of the training samples, [`Cache`] gives a solver
//! its blocks and products in either precision, and [`Expansion`] predicts. All three evaluate the kernel in
//! tiles: `encoding` lays the samples out, `panels` walks over the tiles, and `tile` and `link` hold the vector loops.
//! Threads divide rows and never a sum, so results do not depend on how many there are.

mod buffer;
mod cache;
mod encoding;
mod expansion;
mod factor;
mod gram;
mod grid;
mod kernel;
pub mod lanes;
mod link;
mod panels;
mod points;
mod precomputed;
pub mod simd;
pub mod threads;
mod tile;

pub use buffer::Buffer;
pub use cache::Cache;
pub use expansion::Expansion;
pub use factor::Factor;
pub use gram::{Error, Gram};
pub use kernel::{Kernel, scale_gamma};
pub use points::{Points, Row, SparseRows};
pub use tile::{PANEL, Strip};
