//! Finds the least positive number from which a shortfall is zero. Each trial is a solve, so there must be few.

use crate::engine::Failure;

/// A predicted onset stands if there is a shortfall at this share of it.
const PROBE: f64 = 0.98;
/// A bracket is closed once its lower end is this share of its upper.
const CLOSED: f64 = 0.9999;
const TRIALS: usize = 30;

/// What is known so far.
pub(super) struct Onset {
    /// The places with a shortfall, in rising order, and its size there.
    pub(super) short: Vec<(f64, f64)>,
    /// The least place without one.
    pub(super) high: f64,
    /// Whether something predicted the onset there.
    pub(super) is_predicted: bool,
}

impl Onset {
    /// Where the last two shortfalls reach zero, if they are linear in the square of the place.
    fn secant(&self) -> Option<f64> {
        let &[.., (first, more), (second, less)] = &self.short[..] else { return None };
        let square = second * second + (second * second - first * first) * less / (more - less);
        Some(square.sqrt()).filter(|place| second < *place && *place < self.high)
    }

    /// The onset. The search ends early when `shortfall` cannot tell.
    pub(super) fn find(
        mut self,
        mut shortfall: impl FnMut(f64) -> Result<Option<f64>, Failure>,
    ) -> Result<f64, Failure> {
        for _ in 0..TRIALS {
            let low = self.short.last().map_or(0.0, |last| last.0);
            if low >= self.high * if self.is_predicted { PROBE } else { CLOSED } {
                break;
            }
            let predicted = self.secant().filter(|_| !self.is_predicted);
            let place = match predicted {
                _ if self.is_predicted => PROBE * self.high,
                Some(place) => place,
                None if low == 0.0 => self.high / 2.0,
                None => (low * self.high).sqrt(),
            };
            match shortfall(place)? {
                Some(size) if size > 0.0 => self.short.push((place, size)),
                Some(_) => (self.high, self.is_predicted) = (place, predicted.is_some()),
                None => break,
            }
        }
        Ok(self.high)
    }
}
