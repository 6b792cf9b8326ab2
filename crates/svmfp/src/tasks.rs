//! Solves that run side by side, and share the memory.

use crate::{Result, Settings};
use rayon::prelude::*;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The most of `count` tasks that run at once. It follows the machine and not the pool: the memory that a solve has
/// decides what it stores and so how it rounds, which must not depend on the number of threads.
fn at_once(count: usize) -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if count > 1 { count.min(*CORES) } else { 1 }
}

/// The memory for each of `count` tasks that are done [in turn](in_turn).
pub(crate) fn memory_for(count: usize, settings: &Settings) -> usize {
    settings.budget() / at_once(count)
}

/// Does `count` tasks, a few at a time. The first error, in the tasks' order, is the result, and no task starts after
/// one has failed.
pub(crate) fn in_turn<T: Send>(count: usize, task: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&at| at < count);
        turns.map(|at| (at, task(at).inspect_err(|_| next.store(count, Relaxed)))).collect::<Vec<_>>()
    };
    let workers = (0..at_once(count).min(rayon::current_num_threads())).into_par_iter().with_max_len(1);
    let mut results: Vec<_> = workers.flat_map_iter(work).collect();
    results.sort_by_key(|own| own.0);
    results.into_iter().map(|own| own.1).collect()
}
