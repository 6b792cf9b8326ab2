//! What a user chooses for a solve.

use crate::Result;
use crate::error::refuse;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use svmfp_forms::Form;

/// Which solver runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Solver {
    /// The fastest one that takes the model, and then others if its answer is not certified.
    #[default]
    Auto,
    /// The decomposition solver: SMO and aSMO.
    Smo,
    /// The solver for box problems whose kernels are all linear.
    Linear,
    /// The interior-point solver, which takes every model but needs memory for a dense kernel matrix.
    Clarabel,
}

impl Solver {
    /// Every choice.
    pub const ALL: [Solver; 4] = [Solver::Auto, Solver::Smo, Solver::Linear, Solver::Clarabel];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Solver::Auto => "auto",
            Solver::Smo => "smo",
            Solver::Linear => "linear",
            Solver::Clarabel => "clarabel",
        }
    }
}

/// How a ratio is solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One convex problem, after a change of variables.
    Transform,
    /// Dinkelbach's iteration over a family of convex problems.
    Parametric,
}

impl Method {
    /// Every choice.
    pub const ALL: [Method; 2] = [Method::Transform, Method::Parametric];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Method::Transform => "transform",
            Method::Parametric => "parametric",
        }
    }
}

/// How far a solver has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Its steps or iterations so far.
    pub steps: u64,
    /// The violation of its optimality conditions, or its relative gap.
    pub gap: f64,
}

/// Called often, from any thread. Returning `false` stops the solve.
pub type Monitor = Arc<dyn Fn(Progress) -> bool + Send + Sync>;

/// The settings of a solve. Threads are those of rayon's current pool.
#[derive(Clone)]
pub struct Settings {
    /// Parameters and kernel settings by name, such as `C` and `x.gamma`. The last of a name counts.
    pub set: Vec<(String, String)>,
    /// The form to solve; by default the fastest.
    pub form: Option<Form>,
    /// The parameter that the form trades.
    pub over: Option<String>,
    /// The solver.
    pub solver: Solver,
    /// The method for a ratio.
    pub method: Option<Method>,
    /// The largest relative gap and violation that count as optimal.
    pub tolerance: f64,
    /// The bytes that a solver may use beyond the data; by default half of what is available.
    pub memory: Option<usize>,
    /// The time after which a solve stops, counted from when its data is ready.
    pub time_limit: Option<Duration>,
    /// Watches the solve, and may stop it.
    pub monitor: Option<Monitor>,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            set: Vec::new(),
            form: None,
            over: None,
            solver: Solver::Auto,
            method: None,
            tolerance: 1e-3,
            memory: None,
            time_limit: None,
            monitor: None,
        }
    }
}

impl Settings {
    /// The same settings with one more parameter or kernel setting.
    pub fn with(mut self, name: &str, value: impl ToString) -> Settings {
        self.set.push((name.into(), value.to_string()));
        self
    }

    /// The monitor, joined with the time limit as it runs from now.
    pub(crate) fn watch(&self) -> Monitor {
        let (watch, deadline) =
            (self.monitor.clone(), self.time_limit.and_then(|limit| Instant::now().checked_add(limit)));
        Arc::new(move |progress| {
            deadline.is_none_or(|end| Instant::now() < end) && watch.as_ref().is_none_or(|watch| watch(progress))
        })
    }

    /// The memory budget in bytes.
    pub fn budget(&self) -> usize {
        static AVAILABLE: OnceLock<u64> = OnceLock::new();
        let measure = || {
            let Ok(mut system) = sysinfo::System::new() else { return 2 << 30 };
            system.refresh_memory();
            let container =
                system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
            system.available_memory().min(container).min(address_space()).max(256 << 20)
        };
        self.memory.unwrap_or_else(|| usize::try_from(AVAILABLE.get_or_init(measure) / 2).unwrap_or(usize::MAX))
    }
}

/// The number that a setting is given.
pub(crate) fn number(name: &str, text: &str) -> Result<f64> {
    match text.trim().parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ => refuse!("`{name}` must be a finite number, not `{text}`"),
    }
}

/// The limit that `ulimit -v` sets.
fn address_space() -> u64 {
    #[cfg(unix)]
    if let Some(bytes) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        return bytes;
    }
    u64::MAX
}
