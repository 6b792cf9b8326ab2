//! Numbers as they are written in cells.

use crate::Cause;

/// The character before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

/// Which cells without a number are read as NaN rather than refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tolerance {
    None,
    Missing,
    Any,
}

/// Whether a cell is one of the usual ways to write that there is no value.
pub(crate) fn is_missing(cell: &str) -> bool {
    ["", "?", "na", "n/a", "#n/a", "nan", "null"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

impl Mark {
    /// The finite number that is the whole cell.
    pub fn parse(self, cell: &str) -> Option<f64> {
        let (sign, digits) = match cell.strip_prefix('\u{2212}') {
            Some(digits) if !digits.starts_with(['-', '+']) => (-1.0, digits),
            _ => (1.0, cell),
        };
        let number: f64 = match self {
            Self::Point => fast_float2::parse(digits).ok()?,
            Self::Comma if digits.contains('.') => return None,
            Self::Comma => fast_float2::parse(digits.replace(',', ".")).ok()?,
        };
        number.is_finite().then_some(sign * number)
    }

    /// The mark that a cell proves. `1,234` and `1.234` prove none, since either may count thousands.
    pub(super) fn proven_by(cell: &str) -> Option<Self> {
        let (whole, fraction) = cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(['.', ','])?;
        let may_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
        [Self::Point, Self::Comma].into_iter().find(|mark| !may_group && mark.parse(cell).is_some())
    }

    /// The number in a cell, NaN if it has none and that is tolerated, or else what is wrong with it.
    pub(super) fn read(self, cell: &str, tolerance: Tolerance) -> Result<f64, Cause> {
        self.parse(cell).map_or_else(|| tolerance.judge(cell), Ok)
    }
}

impl Tolerance {
    /// NaN for a cell without a finite number, or what is wrong with it.
    pub fn judge(self, cell: &str) -> Result<f64, Cause> {
        let is_separator = |c: char| c.is_whitespace() || ".,'’".contains(c);
        if self == Self::Any || (self == Self::Missing && is_missing(cell)) {
            Ok(f64::NAN)
        } else if is_missing(cell) {
            Err(Cause::MissingCell(cell.into()))
        } else if cell.parse().is_ok_and(f64::is_infinite) {
            Err(Cause::Infinite(cell.into()))
        } else if cell.replace(is_separator, "").parse::<i128>().is_ok() {
            Err(Cause::Separators(cell.into()))
        } else {
            Err(Cause::NotANumber(cell.into()))
        }
    }
}
