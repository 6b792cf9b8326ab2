//! Where the library runs: in a pool that one call has to itself, or for small work on the calling thread. Either
//! way the caller gives up the GIL, and still handles signals.
//!
//! rayon's global pool is never used, because its size cannot change and its threads do not survive a fork.

use crate::error::{exception, internal};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// How often a caller lets Python handle its signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// The products of features below which work takes about as long as waking other threads would.
const SMALL: usize = 1 << 21;
/// The stack of a pool's thread, which is that of a main thread: the compiler recurses.
const STACK_BYTES: usize = 8 << 20;
/// The most Python threads that may become pools of their own. rayon never frees the few kilobytes of each.
const MOST_ADOPTED: usize = 256;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The pools of this process.
struct Pools {
    process: u32,
    idle: Vec<ThreadPool>,
    busy: usize,
}

/// Locked only under the GIL, and so never across a fork.
fn pools(_: Python<'_>) -> MutexGuard<'static, Pools> {
    static POOLS: Mutex<Pools> = Mutex::new(Pools { process: 0, idle: Vec::new(), busy: 0 });
    let (mut pools, process) = (lock(&POOLS), std::process::id());
    if pools.process != process {
        // The parent's threads do not exist here, so its pools can be neither used nor shut down.
        std::mem::forget(std::mem::replace(&mut *pools, Pools { process, idle: Vec::new(), busy: 0 }));
    }
    pools
}

/// The number of cores that this process may use.
fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
}

/// Makes the calling thread a pool of one, if it may be, so that the library's parallel loops stay on it.
fn adopt() -> bool {
    static ADOPTED: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static OWN: Option<ThreadPool> = (ADOPTED.fetch_add(1, Relaxed) < MOST_ADOPTED)
            .then(|| ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok())
            .flatten();
    }
    OWN.with(Option::is_some)
}

/// A pool that is lent to one call.
struct Lease<'py> {
    py: Python<'py>,
    pool: Option<ThreadPool>,
}

impl<'py> Lease<'py> {
    /// A pool of at most `limit` threads. Calls that overlap divide the cores among them.
    fn new(py: Python<'py>, limit: usize) -> PyResult<Lease<'py>> {
        let mut pools = pools(py);
        let threads = (cores() / (pools.busy + 1)).min(limit).max(1);
        let pool = match pools.idle.iter().rposition(|pool| pool.current_num_threads() == threads) {
            Some(at) => pools.idle.remove(at),
            None => (ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES))
                .thread_name(|_| "svmfp".into())
                .build()
                .map_err(|error| PyRuntimeError::new_err(format!("cannot start {threads} threads: {error}")))?,
        };
        pools.busy += 1;
        Ok(Lease { py, pool: Some(pool) })
    }

    /// Waits for the work, unless a signal comes. The pool is then left to finish alone, and not lent again.
    fn run<T: Send + 'static>(mut self, signals: &Signals, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let ((sender, receiver), pool) = (mpsc::sync_channel(1), self.pool.take()?);
        pool.spawn(move || drop(sender.send(work())));
        let result = self.py.detach(move || {
            let attempts = std::iter::repeat_with(|| receiver.recv_timeout(SIGNAL_INTERVAL).ok());
            attempts.take_while(|_| !signals.interrupted()).flatten().next()
        });
        self.pool = result.is_some().then_some(pool);
        result
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut pools = pools(self.py);
        pools.busy = pools.busy.saturating_sub(1);
        pools.idle.extend(self.pool.take());
        while pools.idle.iter().map(ThreadPool::current_num_threads).sum::<usize>() > 4 * cores() {
            pools.idle.remove(0);
        }
    }
}

/// Lets Python handle its signals during a call, and remembers whether a handler raised.
pub struct Signals {
    caller: ThreadId,
    due: Mutex<Instant>,
    raised: AtomicBool,
    exception: Mutex<Option<PyErr>>,
}

impl Signals {
    /// Whether the work should stop. On the calling thread, this is also when handlers run.
    pub fn interrupted(&self) -> bool {
        if thread::current().id() == self.caller && !self.raised.load(Relaxed) && Instant::now() >= *lock(&self.due) {
            *lock(&self.due) = Instant::now() + SIGNAL_INTERVAL;
            if let Some(Err(exception)) = Python::try_attach(|py| py.check_signals()) {
                *lock(&self.exception) = Some(exception);
                self.raised.store(true, Relaxed);
            }
        }
        self.raised.load(Relaxed)
    }
}

/// The running work's share, by its threads, of something that belongs to all cores.
pub fn share(whole: usize) -> usize {
    whole / cores() * rayon::current_num_threads()
}

/// Runs work of about `cost` products of features, on at most `limit` threads.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    cost: usize,
    limit: Option<usize>,
    work: impl FnOnce(Arc<Signals>) -> svmfp::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (caller, due) = (thread::current().id(), Mutex::new(Instant::now() + SIGNAL_INTERVAL));
    let signals = Arc::new(Signals { caller, due, raised: false.into(), exception: None.into() });
    let watched = signals.clone();
    let guarded = move || catch_unwind(AssertUnwindSafe(|| work(watched)));
    let result = match cost <= SMALL {
        true if adopt() => Some(py.detach(guarded)),
        true => Lease::new(py, 1)?.run(&signals, guarded),
        false => Lease::new(py, limit.unwrap_or(usize::MAX))?.run(&signals, guarded),
    };
    let raised = lock(&signals.exception).take();
    raised.map_or_else(|| result.expect("only a signal ends the wait").map_err(internal)?.map_err(exception), Err)
}
