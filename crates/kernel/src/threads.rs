//! Sharing work among the threads of rayon's current pool, when there is enough of it.

use std::sync::OnceLock;

use rayon::prelude::*;

/// Work of fewer processor cycles than this is not worth waking a thread for.
const WORTHWHILE: f64 = 1e5;

/// How many of `items`, which take `cycles` in all, make one task.
pub fn grain(items: usize, cycles: f64) -> usize {
    let tasks = ((cycles / WORTHWHILE) as usize).clamp(1, 8 * rayon::current_num_threads());
    items.div_ceil(tasks).max(1)
}

/// Runs `work` on every task with its index. A single task stays on this thread.
pub fn each<T: Send>(tasks: impl IntoIterator<Item = T>, work: impl Fn(usize, T) + Sync) {
    let tasks: Vec<T> = tasks.into_iter().collect();
    tasks.into_par_iter().with_max_len(1).enumerate().for_each(|(index, task)| work(index, task));
}

/// The value in `cell`, made first if need be. Unlike `get_or_init` it lets `make` use the pool: a thread that
/// picked up another task meanwhile, and waited there for the cell, would never wake.
pub fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = make();
        cell.get_or_init(|| value)
    })
}
