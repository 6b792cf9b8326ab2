//! Numbers that carry their first two derivatives along a line, so that an atom's value also gives its slope.

use std::ops::{Add, Mul, Neg, Sub};

/// A value with its first and second derivative.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Jet(pub f64, pub f64, pub f64);

/// A product in which zero wins over infinity: what does not move has no derivative.
fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

impl Jet {
    /// Applies a function given by its value and two derivatives at this point.
    pub fn through(self, value: f64, first: f64, second: f64) -> Jet {
        Jet(value, times(first, self.1), times(second, self.1 * self.1) + times(first, self.2))
    }

    /// The natural logarithm, with −∞ at zero and below.
    pub fn ln(self) -> Jet {
        let x = self.0.max(0.0);
        self.through(x.ln(), 1.0 / x, -1.0 / (x * x))
    }

    /// x log x, which is 0 at zero and below.
    pub fn x_ln_x(self) -> Jet {
        let x = self.0.max(0.0);
        self.through(times(x, x.ln()), x.ln() + 1.0, 1.0 / x)
    }

    /// A power of a base that is taken as zero when it is negative.
    pub fn powf(self, p: f64) -> Jet {
        let x = self.0.max(0.0);
        let (value, slope) = match p {
            0.5 => (x.sqrt(), 0.5 / x.sqrt()),
            _ => (x.powf(p), times(p, x.powf(p - 1.0))),
        };
        let bend = if x > 0.0 { (p - 1.0) * slope / x } else { times(p * (p - 1.0), x.powf(p - 2.0)) };
        self.through(value, slope, bend)
    }

    /// The larger of the two. An undefined operand wins.
    pub fn max(self, other: Jet) -> Jet {
        if other.0 > self.0 || other.0.is_nan() { other } else { self }
    }
}

impl From<f64> for Jet {
    fn from(value: f64) -> Jet {
        Jet(value, 0.0, 0.0)
    }
}

impl Neg for Jet {
    type Output = Jet;
    fn neg(self) -> Jet {
        Jet(-self.0, -self.1, -self.2)
    }
}

impl Add for Jet {
    type Output = Jet;
    fn add(self, other: Jet) -> Jet {
        Jet(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

impl Sub for Jet {
    type Output = Jet;
    fn sub(self, other: Jet) -> Jet {
        self + -other
    }
}

impl Mul for Jet {
    type Output = Jet;
    fn mul(self, other: Jet) -> Jet {
        let second = times(self.2, other.0) + 2.0 * times(self.1, other.1) + times(self.0, other.2);
        Jet(times(self.0, other.0), times(self.1, other.0) + times(self.0, other.1), second)
    }
}
