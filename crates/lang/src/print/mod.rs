//! Printers. One layout of an expression serves `.fp` source, plain text and LaTeX.

mod fp;
mod json;
mod layout;
mod math;
mod matrices;
mod notation;

pub use fp::{model, source, statement};
pub use json::{expression_json, problem_json};
pub use math::Printer;
pub use notation::{Notation, break_latex, escape_latex};

use crate::{Name, Rational};
use num_traits::{Signed, Zero};
use std::collections::BTreeSet;

/// A number as a decimal if it has a finite one, else as a fraction.
pub fn decimal(number: &Rational) -> String {
    let (mut scaled, mut places) = (number.abs(), 0);
    while !scaled.is_integer() && places < 400 {
        (scaled, places) = (scaled * Rational::from_integer(10.into()), places + 1);
    }
    let (digits, sign) = (scaled.numer().to_string(), if number.is_negative() { "-" } else { "" });
    let significant = digits.trim_end_matches('0');
    match places {
        _ if !scaled.is_integer() => number.to_string(),
        0 if digits.len() > significant.len() + 6 && !number.is_zero() => {
            format!("{sign}{significant}e{}", digits.len() - significant.len())
        }
        0 => format!("{sign}{digits}"),
        _ if places > digits.len() + 4 => format!("{sign}{digits}e-{places}"),
        _ => {
            let padded = format!("{digits:0>width$}", width = places + 1);
            format!("{sign}{}.{}", &padded[..padded.len() - places], &padded[padded.len() - places..])
        }
    }
}

/// The index names in use at one place of an expression.
#[derive(Clone)]
struct Indices {
    sample: Name,
    coordinate: Name,
    taken: crate::names::Namer,
}

impl Indices {
    fn avoiding(declared: BTreeSet<Name>) -> Indices {
        let mut taken = crate::names::Namer(declared);
        Indices { sample: taken.fresh(&["i", "k"]), coordinate: taken.fresh(&["j", "m"]), taken }
    }

    /// The names inside a sum, where `open` are the axes that already have an index outside it.
    fn inside(&self, axis: &crate::Axis, open: &crate::Shape) -> (Name, Indices) {
        let mut inner = self.clone();
        let (index, wishes) = match axis {
            crate::Axis::Sample => (&mut inner.sample, ["k", "l"]),
            crate::Axis::Coordinate(_) => (&mut inner.coordinate, ["m", "h"]),
        };
        if open.has(axis) {
            *index = inner.taken.fresh(&wishes);
        }
        (index.clone(), inner)
    }
}
