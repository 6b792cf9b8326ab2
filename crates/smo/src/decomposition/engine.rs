//! The kernel values and work space of one precision, behind an interface that has none.

use svmfp_kernel::Cache;
use svmfp_kernel::simd::Real;

use super::account::Account;
use super::block::Block;
use super::layer::{Change, Layer};
use super::model::Model;
use super::rounds::{Goal, Rounds};
use crate::Status;

/// What the top layer needs from a precision.
pub trait Engine: Send + Sync {
    /// See [`Rounds::run`].
    fn run(&mut self, model: &mut Model, account: &mut Account, top: &mut Layer, goal: Goal) -> Result<(), Status>;

    /// See [`Layer::apply`].
    fn apply(&mut self, model: &Model, top: &mut Layer, changes: Vec<Change>);

    /// See [`Cache::precision`].
    fn precision(&self) -> Vec<f64>;

    fn is_single(&self) -> bool;
}

struct Precision<T> {
    caches: Vec<Cache<T>>,
    block: Block<T>,
}

/// The engine for `T`, unless a kernel is out of its range. The dearest kernel has first call on the memory.
pub fn new<T: Real>(model: &Model, mut memory: usize) -> Option<Box<dyn Engine>> {
    let mut caches: Vec<Cache<T>> = model.grams.iter().map(|gram| Cache::new(gram)).collect::<Option<_>>()?;
    let mut dearest_first: Vec<_> = caches.iter_mut().collect();
    dearest_first.sort_by(|a, b| b.computing().total_cmp(&a.computing()));
    for cache in dearest_first {
        memory -= cache.reserve(memory);
    }
    Some(Box::new(Precision { caches, block: Block::new() }))
}

impl<T: Real> Engine for Precision<T> {
    fn run(&mut self, model: &mut Model, account: &mut Account, top: &mut Layer, goal: Goal) -> Result<(), Status> {
        Rounds { model, account, caches: &mut self.caches, block: &mut self.block }.run(top, goal)
    }

    fn apply(&mut self, model: &Model, top: &mut Layer, changes: Vec<Change>) {
        top.apply(model, changes, &mut self.caches);
    }

    fn precision(&self) -> Vec<f64> {
        self.caches.iter().map(Cache::precision).collect()
    }

    fn is_single(&self) -> bool {
        size_of::<T>() == 4
    }
}
