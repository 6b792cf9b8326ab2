//! Standard output for results, and standard error for messages and the progress bar.

use crate::{Failure, Outcome};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use svmfp::{Monitor, Progress, Tally, significant};

/// Work that ends sooner than this shows no bar.
const DELAY: Duration = Duration::from_millis(300);

static QUIET: AtomicBool = AtomicBool::new(false);
static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Turns off notes and the bar.
pub fn be_quiet() {
    QUIET.store(true, Relaxed);
}

fn clear_bar() {
    BAR.get().inspect(|bar| bar.finish_and_clear());
}

/// Writes a result.
pub fn emit(text: &str) -> Outcome {
    clear_bar();
    let mut output = std::io::stdout().lock();
    output.write_all(text.as_bytes()).and_then(|()| output.flush()).map_err(Failure::Output)
}

/// Writes a result as JSON.
pub fn emit_json(value: &serde_json::Value) -> Outcome {
    emit(&format!("{value:#}\n"))
}

/// Writes a message that must be seen. If that fails, there is nobody to report it to.
pub fn warn(text: &str) {
    clear_bar();
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// Writes a message that `--quiet` leaves out.
pub fn note(text: &str) {
    if !QUIET.load(Relaxed) {
        warn(text);
    }
}

/// The bar of some work that starts now.
#[derive(Clone, Copy)]
pub struct Bar(Instant);

impl Bar {
    /// A bar, if a person is watching.
    pub fn new() -> Option<Bar> {
        (!QUIET.load(Relaxed) && std::io::stderr().is_terminal()).then(|| Bar(Instant::now()))
    }

    fn update(self, change: impl FnOnce(&ProgressBar)) {
        let make = || {
            let style = ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {prefix}{wide_msg}");
            ProgressBar::new(1000).with_style(style.expect("the template is valid").progress_chars("=> "))
        };
        if self.0.elapsed() >= DELAY {
            change(BAR.get_or_init(make));
        }
    }

    /// Shows the solver's gap. With a tolerance to aim at, the bar also fills as the gap falls by decades towards it.
    pub fn monitor(self, tolerance: Option<f64>) -> Monitor {
        Arc::new(move |Progress { steps, gap }| {
            if gap.is_finite() {
                self.update(|bar| {
                    tolerance
                        .inspect(|aim| bar.set_position((1e3 * (gap / 10.0).ln() / (aim / 10.0).ln()).min(1e3) as u64));
                    bar.set_message(format!("gap {} after {steps} steps", significant(gap, 2)));
                });
            }
            true
        })
    }

    /// Fills the bar with the fits of a search.
    pub fn tally(self) -> Tally {
        Arc::new(move |done, most| {
            self.update(|bar| {
                bar.set_position((1000 * done / most) as u64);
                bar.set_prefix(format!("{done}/{most} fits  "));
            })
        })
    }
}
