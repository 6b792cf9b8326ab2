//! Closed intervals, for the signs and ranges that convexity rules need.

use std::ops::{Add, Mul, Neg};

/// The numbers from `low` to `high`, either of which may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Every number.
    pub const ALL: Interval = Interval { low: f64::NEG_INFINITY, high: f64::INFINITY };
    /// Zero and above.
    pub const NONNEGATIVE: Interval = Interval { low: 0.0, high: f64::INFINITY };

    /// One number.
    pub fn point(value: f64) -> Interval {
        Interval::spanning([value])
    }

    /// The smallest interval that holds the values, or every number if one is undefined.
    pub fn spanning<const N: usize>(values: [f64; N]) -> Interval {
        if values.iter().any(|value| value.is_nan()) {
            return Interval::ALL;
        }
        let low = values.into_iter().fold(f64::INFINITY, f64::min);
        Interval { low, high: values.into_iter().fold(low, f64::max) }
    }

    /// The common part.
    pub fn meet(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The image under a monotone function.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Interval {
        Interval::spanning([function(self.low), function(self.high)])
    }

    /// The absolute values.
    pub fn abs(self) -> Interval {
        Interval { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low) }
    }

    /// The powers. A fractional exponent confines the base to zero and above.
    pub fn pow(self, exponent: f64) -> Interval {
        let odd = exponent % 2.0 != 0.0 && exponent.fract() == 0.0;
        if !odd || self.low >= 0.0 {
            self.abs().map(|base| base.abs().powf(exponent))
        } else if self.high <= 0.0 {
            -(-self).pow(exponent)
        } else if exponent > 0.0 {
            self.map(|base| base.powf(exponent))
        } else {
            Interval::ALL
        }
    }

    /// 1 if nothing in it is negative, −1 if nothing is positive.
    pub fn sign(self) -> Option<i64> {
        (self.low >= 0.0).then_some(1).or((self.high <= 0.0).then_some(-1))
    }
}

impl Neg for Interval {
    type Output = Interval;
    fn neg(self) -> Interval {
        Interval { low: -self.high, high: -self.low }
    }
}

impl Add for Interval {
    type Output = Interval;
    fn add(self, other: Interval) -> Interval {
        Interval::spanning([self.low + other.low, self.high + other.high])
    }
}

impl Mul for Interval {
    type Output = Interval;
    fn mul(self, other: Interval) -> Interval {
        let corner = |a: f64, b: f64| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
        let (Interval { low: a, high: b }, Interval { low: c, high: d }) = (self, other);
        Interval::spanning([corner(a, c), corner(a, d), corner(b, c), corner(b, d)])
    }
}
