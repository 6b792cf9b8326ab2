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

/// The finite number at the start of some text, and its length.
#[inline(always)]
pub(super) fn leading(bytes: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(bytes).ok().filter(|(number, _): &(f64, _)| number.is_finite())
}

/// A decimal with at most seven digits on either side of its point, and its length. Numbers vary in sign and length
/// at random, so this takes eight bytes at a time and never branches on either. The digits are exact in an `f64`, so
/// the one division rounds correctly.
#[inline(always)]
pub(super) fn short_decimal(bytes: &[u8; 24]) -> Option<(f64, usize)> {
    const POWERS: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let sign = usize::from(bytes[0] == b'-');
    let (whole, whole_digits) = digits(bytes[sign..].first_chunk()?)?;
    let point = sign + whole_digits;
    let (fraction, decimals) = if bytes[point] == b'.' { digits(bytes[point + 1..].first_chunk()?)? } else { (0, 0) };
    let length = point + decimals + usize::from(decimals > 0);
    if whole_digits == 0 || matches!(bytes[length], b'e' | b'E' | b'.') {
        return None;
    }
    let size = (whole * POWERS[decimals] + fraction) as i64 as f64 / POWERS[decimals] as i64 as f64;
    Some((f64::from_bits(size.to_bits() | (sign as u64) << 63), length))
}

/// The value and the number of the leading digits, unless all eight bytes are digits.
#[inline(always)]
fn digits(bytes: &[u8; 8]) -> Option<(u64, usize)> {
    const EACH: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(*bytes) ^ (EACH * b'0' as u64);
    let others = (values.wrapping_add(EACH * (0x80 - 10)) | values) & (EACH * 0x80);
    let count = std::num::NonZero::new(others)?.trailing_zeros() / 8;
    let singles = values << 8 << (56 - 8 * count);
    let pairs = (singles.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    pub(super) fn short_decimals_are_read_as_any_other_number() {
        let (mut random, mut short) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300_000 {
            let bytes: [u8; 24] =
                std::array::from_fn(|_| *random.choice(b"01234567890123456789...--+e,/:\xc3").unwrap());
            if let Some((number, length)) = short_decimal(&bytes) {
                assert_eq!(leading(&bytes).map(|found| (found.0.to_bits(), found.1)), Some((number.to_bits(), length)));
                short += 1;
            }
        }
        assert!(short > 100_000);
    }
}
