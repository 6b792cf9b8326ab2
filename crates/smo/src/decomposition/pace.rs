//! When to take Newton steps, and on how many variables.
//!
//! They get a trial once small steps have crawled for a few times their cost, so they never waste much. If they
//! lower the objective faster than small steps did, the two alternate. A small set is enough to send the free
//! variables of a low-rank problem to their bounds; while that does not happen, each trial is twice as large.

/// The most variables in the first trial.
const FIRST: usize = 256;
/// Small steps crawl for this many times the cost of a trial before it is made.
const RESTRAINT: f64 = 3.0;
/// A larger trial that still has few of the free variables seldom wins, so it waits up to this many times longer.
const DOUBT: f64 = 8.0;

/// What the rounds so far have shown.
pub struct Pace {
    /// The most variables in the next trial.
    pub size: usize,
    /// The most variables in any trial.
    pub most: usize,
    /// The cycles since the last Newton steps that went to moving variables between their bounds.
    crawl: f64,
    /// The fall of the objective in each cycle of the last small steps.
    rate: f64,
    winning: bool,
    /// The violation at the last clear progress.
    mark: f64,
}

impl Pace {
    /// Newton steps keep a few dense matrices, which must fit in `memory`.
    pub fn new(memory: usize) -> Self {
        Pace {
            size: FIRST,
            most: (memory / 24).isqrt().clamp(1024, 8192),
            crawl: 0.0,
            rate: 0.0,
            winning: false,
            mark: f64::INFINITY,
        }
    }

    /// Whether Newton steps of this cost are due, with so many variables free.
    pub fn is_due(&self, cycles: f64, free: usize) -> bool {
        let doubt = if self.size > FIRST { (free as f64 / self.size as f64).clamp(1.0, DOUBT) } else { 1.0 };
        self.crawl > if self.winning { 0.0 } else { RESTRAINT * doubt * cycles }
    }

    /// Notes a round of small steps, which left this share of the variables that it changed free.
    pub fn note_small_steps(&mut self, gain: f64, cycles: f64, free: f64) {
        // Steps that end at a bound are not crawling, however many it takes.
        self.crawl += free * free * cycles;
        self.rate = gain / cycles;
    }

    /// Notes a round of Newton steps, whether it had all the free variables, and how many met a bound.
    pub fn note_newton(&mut self, gain: f64, cycles: f64, complete: bool, bounded: usize) {
        self.crawl = 0.0;
        self.winning = gain > self.rate * cycles && (complete || bounded > self.size / 32);
        if !self.winning && !complete && bounded < self.size / 4 {
            self.size = if self.size < self.most { self.most.min(2 * self.size) } else { FIRST };
        }
    }

    /// Notes a violation. Steps that keep cutting it are not crawling.
    pub fn note_violation(&mut self, violation: f64) {
        if violation < self.mark / 3.0 {
            (self.mark, self.crawl) = (violation, self.crawl / 4.0);
        }
    }
}
