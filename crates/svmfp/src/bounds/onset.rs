//! Finds the least positive number from which a shortfall is zero. Each trial is a solve, so there must be few.

use crate::engine::Failure;

/// A predicted onset stands if there is a shortfall at this share of it.
const NEAR: f64 = 0.999;
/// The first guess also stands if the shortfall at this share of it is at most `GENTLE`, too slight to show at `NEAR`.
const FAR: f64 = 0.98;
const GENTLE: f64 = 2.0 * (1.0 - FAR) / (1.0 - NEAR);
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

    fn low(&self) -> f64 {
        self.short.last().map_or(0.0, |last| last.0)
    }

    /// The onset. `shortfall` is in units of its own error, so up to 1 it is none. The search ends early when it cannot
    /// tell.
    pub(super) fn find(
        mut self,
        mut shortfall: impl FnMut(f64) -> Result<Option<f64>, Failure>,
    ) -> Result<f64, Failure> {
        let guess = self.is_predicted.then_some(self.high);
        for trial in 0..TRIALS {
            if self.low() >= self.high * if self.is_predicted { NEAR } else { CLOSED } {
                break;
            }
            let doubted = guess.filter(|guess| trial == 1 && self.low() < FAR * guess);
            let predicted = self.secant().filter(|_| !self.is_predicted && doubted.is_none());
            let place = match (doubted, predicted) {
                _ if self.is_predicted => NEAR * self.high,
                (Some(guess), _) => FAR * guess,
                (_, Some(place)) => place,
                _ if self.low() == 0.0 => self.high / 2.0,
                _ => (self.low() * self.high).sqrt(),
            };
            match (shortfall(place)?, doubted) {
                (Some(size), _) if size <= 1.0 => (self.high, self.is_predicted) = (place, predicted.is_some()),
                (Some(size), Some(guess)) if size <= GENTLE => return Ok(guess),
                (Some(size), _) => self.short.push((place, size)),
                (None, _) => break,
            }
        }
        Ok(self.high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The onset is at 3. Gives what is found, and the trials.
    fn search(onset: Onset, shortfall: impl Fn(f64) -> f64) -> (f64, usize) {
        let mut trials = 0;
        let found = onset.find(|place| {
            trials += 1;
            Ok(Some(shortfall(place)))
        });
        (found.ok().unwrap(), trials)
    }

    #[test]
    fn a_right_guess_stands_however_gentle_the_slope_and_a_near_miss_does_not() {
        let from = |high, slope: f64| {
            search(Onset { short: Vec::new(), high, is_predicted: true }, |place| slope * (1.0 - place / 3.0))
        };
        assert_eq!([from(3.0, 1e6), from(3.0, 200.0)], [(3.0, 1), (3.0, 2)]);
        assert!((from(3.03, 1e6).0 / 3.0 - 1.0).abs() <= 1e-3);
    }

    #[test]
    fn a_secant_that_overshoots_is_corrected() {
        let shortfall = |place: f64| 1e6 * (1.0 - (place / 3.0).powf(2.06));
        let short = [1.0, 2.0].map(|place| (place, shortfall(place))).into();
        let found = search(Onset { short, high: 8.0, is_predicted: false }, shortfall).0;
        assert!((found / 3.0 - 1.0).abs() <= 1e-3, "{found}");
    }
}
