//! Finds where an increasing function of a positive number crosses zero, from values that are only roughly known.

/// The largest step, as a logarithm.
const STRIDE: f64 = 2.3;

/// No function searched rises faster than this.
const STEEPEST: f64 = 16.0;

/// A safeguarded secant search in the logarithm of its unknown.
#[derive(Clone, Debug)]
pub struct Search {
    at: f64,
    /// Each place tried, with the value there and how far off that may be.
    tried: Vec<(f64, f64, f64)>,
    slope: f64,
}

impl Search {
    pub fn new(start: f64) -> Search {
        Search { at: start.ln(), tried: Vec::new(), slope: 0.5 }
    }

    /// The place to try.
    pub fn place(&self) -> f64 {
        self.at.exp()
    }

    /// The number of places tried.
    pub fn trials(&self) -> usize {
        self.tried.len()
    }

    /// Forgets the values, but not the place and the slope: the function has changed a little.
    pub fn restart(&mut self) {
        self.tried.clear();
    }

    /// Takes the value at the current place, and moves on.
    pub fn advance(&mut self, value: f64, noise: f64) {
        let value = if value.is_nan() { 0.0 } else { value.clamp(-50.0, 50.0) };
        if let Some(&(place, earlier, blur)) = self.tried.last().filter(|last| last.0 != self.at) {
            let slope = (value - earlier) / (self.at - place);
            // A change that the noise could explain says that the slope is small, but not how small.
            let is_clear = slope > 0.0 && (value - earlier).abs() > (noise + blur) / 4.0;
            self.slope = if is_clear {
                slope
            } else if value * earlier > 0.0 {
                self.slope / 2.0
            } else {
                self.slope
            };
        }
        // A value of the other sign right beside this one was further off than its noise said.
        let refuted =
            self.tried.iter_mut().filter(|own| own.1 * value < 0.0 && STEEPEST * (own.0 - self.at).abs() < value.abs());
        refuted.for_each(|own| own.2 = f64::INFINITY);
        self.tried.push((self.at, value, noise));
        let is_sure = |own: &&(f64, f64, f64)| own.1.abs() > own.2;
        let low = self
            .tried
            .iter()
            .filter(is_sure)
            .filter(|own| own.1 < 0.0)
            .map(|own| own.0)
            .fold(f64::NEG_INFINITY, f64::max);
        let high =
            self.tried.iter().filter(is_sure).filter(|own| own.1 > 0.0).map(|own| own.0).fold(f64::INFINITY, f64::min);
        let next = self.at - (value / self.slope.max(1e-9)).clamp(-STRIDE, STRIDE);
        self.at = if low < high && (next <= low || next >= high) && (low + high).is_finite() {
            (low + high) / 2.0
        } else {
            next
        };
    }
}
