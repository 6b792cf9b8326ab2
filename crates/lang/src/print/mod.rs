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

const MOST_PLACES: usize = 400;

/// A number as a decimal if it has a finite one, else as a fraction.
pub fn decimal(number: &Rational) -> String {
    // A power of ten that has as many factors as the denominator has bits holds all its twos and fives.
    let most = (number.denom().bits() as usize - 1).min(MOST_PLACES);
    let scaled = number.numer().abs() * num_bigint::BigInt::from(10).pow(most as u32);
    if !(&scaled % number.denom()).is_zero() {
        return number.to_string();
    }
    let (all, sign) = ((scaled / number.denom()).to_string(), if number.is_negative() { "-" } else { "" });
    let spare = (all.len() - all.trim_end_matches('0').len()).min(most);
    let (digits, places) = (&all[..all.len() - spare], most - spare);
    let significant = digits.trim_end_matches('0');
    match places {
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

/// A number as source text. One that no literal can hold, such as 1e300 squared, is put together from several.
pub(crate) fn literal(number: &Rational) -> String {
    const GROUP: usize = 300;
    let text = decimal(number);
    if text.trim_start_matches('-').split('/').all(|part| crate::syntax::exact(part).is_some()) {
        return text;
    }
    let [top, bottom] = [number.numer(), number.denom()].map(|whole| {
        let digits = whole.magnitude().to_string();
        let groups = digits.as_bytes().rchunks(GROUP).map(String::from_utf8_lossy).enumerate();
        let terms = groups.map(|(at, group)| group.into_owned() + &format!(" * 1e{GROUP}").repeat(at));
        terms.rev().collect::<Vec<_>>().join(" + ")
    });
    format!("({}({top}) / ({bottom}))", if number.is_negative() { "-" } else { "" })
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
