//! The bare numbers in a block of text, which are nearly all of its content.
//!
//! Numbers vary in sign and length at random, so a scan for the end of one is often mispredicted and holds up the
//! next. One pass therefore marks the ends, and each number is then read eight bytes at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// The bytes looked at for one number: a sign, 15 characters, and enough to see that there are more.
const REACH: usize = 18;
/// A one in each byte of a word.
const EACH: u64 = u64::MAX / 0xff;
/// What divides a number's digits, by the length of its point and fraction.
const DIVISORS: [f64; 16] = [1.0, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// Some text, with the places where a decimal must end.
pub(super) struct Decimals<'a> {
    bytes: &'a [u8],
    /// A bit for each byte, set unless that is a digit or one of `-./`. The last few bytes have none.
    ends: Vec<u8>,
}

/// Takes numbers in turn, each with the byte after it.
pub(super) struct Numbers<'a> {
    bytes: &'a [u8],
    ends: &'a [u8],
    /// Where the next one starts.
    pub at: usize,
    /// The marks of the next [`REACH`] bytes or more.
    ahead: u64,
}

impl<'a> Decimals<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut ends = vec![[0; 8]; bytes.len() / 64 + 1];
        dispatch!(Level::new(), simd => for (bits, chunk) in ends.iter_mut().zip(bytes.as_chunks::<64>().0) {
            let chunk = u8x64::from_slice(simd, chunk);
            *bits = (chunk.simd_lt(b'-') | chunk.simd_gt(b'9')).to_bitmask().to_le_bytes();
        });
        Self { bytes, ends: ends.into_flattened() }
    }

    /// The numbers from a position on.
    #[inline(always)]
    pub fn from(&self, at: usize) -> Numbers<'_> {
        Numbers { bytes: self.bytes, ends: &self.ends, at, ahead: marks(&self.ends, at) }
    }
}

impl<'a> Numbers<'a> {
    /// Takes a finite number, unless it ends the text.
    #[inline(always)]
    pub fn number(&mut self) -> Option<(f64, u8)> {
        if let Some((bytes, length)) = self.run()
            && !matches!(bytes[length], b'e' | b'E')
            && let Some(number) = short(bytes, length)
        {
            self.pass(length);
            return Some((number, bytes[length]));
        }
        let (number, length) = long(self.bytes.get(self.at..)?)?;
        self.at += length + 1;
        self.ahead = marks(self.ends, self.at);
        Some((number, *self.bytes.get(self.at - 1)?))
    }

    /// Takes a whole number of up to eight digits, unless it is among the last few bytes.
    #[inline(always)]
    pub fn whole(&mut self) -> Option<(u32, u8)> {
        let (bytes, length) = self.run().filter(|run| (1..=8).contains(&run.1))?;
        let values = Some(aligned(bytes.first_chunk()?, length)).filter(|values| values >> 4 & EACH == 0)?;
        self.pass(length);
        Some((total(values) as u32, bytes[length]))
    }

    /// The next bytes, and the distance to the first end among them or else to the last.
    #[inline(always)]
    fn run(&self) -> Option<(&'a [u8; REACH], usize)> {
        let length = (self.ahead | 1 << (REACH - 1)).trailing_zeros() as usize;
        Some((self.bytes.get(self.at..)?.first_chunk()?, length))
    }

    /// Moves past a run and its end. The marks are fetched from where it starts, so as not to wait for its length.
    #[inline(always)]
    fn pass(&mut self, length: usize) {
        self.ahead = marks(self.ends, self.at) >> (length + 1);
        self.at += length + 1;
    }
}

/// The marks of at least 57 bytes from a position on.
#[inline(always)]
fn marks(ends: &[u8], at: usize) -> u64 {
    ends.get(at / 8..at / 8 + 8).and_then(<[u8]>::first_chunk).map_or(0, |bits| u64::from_le_bytes(*bits) >> (at % 8))
}

/// The finite number at the start of some text, and its length.
#[inline(never)]
fn long(bytes: &[u8]) -> Option<(f64, usize)> {
    fast_float2::parse_partial(bytes).ok().filter(|(number, _): &(f64, _)| number.is_finite())
}

/// The decimal in a run of digits and `-./`, if it has at most 15 characters after its sign. Its digits and its
/// divisor are exact in an `f64`, so the one division rounds correctly.
#[inline(always)]
fn short(bytes: &[u8; REACH], length: usize) -> Option<f64> {
    if length == 1 {
        return bytes[0].is_ascii_digit().then_some(f64::from(bytes[0] & 0xf));
    }
    let sign = usize::from(bytes[0] == b'-');
    let (first, count) = (bytes[sign..].first_chunk()?, length - sign);
    let (size, tail) = match count {
        // A point alone is no number.
        1..=8 => digits(first, count).filter(|&(_, tail)| tail * count != 1)?,
        9..=15 => match (digits(first, count - 8)?, digits(bytes[length - 8..].first_chunk()?, 8)?) {
            ((high, 0), (low, 0)) => (high * 100_000_000 + low, 0),
            ((high, tail), (low, 0)) => (high * 100_000_000 + low, tail + 8),
            ((high, 0), (low, tail)) => (high * 10_000_000 + low, tail),
            _ => return None,
        },
        _ => return None,
    };
    Some(f64::from_bits((size as i64 as f64 / DIVISORS[tail]).to_bits() | (sign as u64) << 63))
}

/// The first one to eight bytes at the end of a word: digits as their values, and `-./` as 0x1d, 0x1e and 0x1f.
#[inline(always)]
fn aligned(bytes: &[u8; 8], count: usize) -> u64 {
    (u64::from_le_bytes(*bytes) ^ (EACH * b'0' as u64)) << (64 - 8 * count)
}

/// The value of the first one to eight bytes without their point, and the number of bytes from the point on.
#[inline(always)]
fn digits(bytes: &[u8; 8], count: usize) -> Option<(u64, usize)> {
    let values = aligned(bytes, count);
    let point = values >> 4 & EACH;
    let before = point.saturating_sub(1);
    if point & (before | values) != 0 {
        return None;
    }
    let closed = values - point * 0x1e + (values & before) * 0xff;
    Some((total(closed), 8 - point.trailing_zeros() as usize / 8))
}

/// The number whose decimal digits are the bytes of a word.
#[inline(always)]
fn total(singles: u64) -> u64 {
    let pairs = (singles.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_those_of_the_general_parsers() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"0123456789012345678901234567890123456789....--+e,,/:\xc3";
        let bytes: Vec<u8> = (0..500_000).map(|_| *random.choice(alphabet).unwrap()).collect();
        let decimals = Decimals::new(&bytes);
        let mut numbers = decimals.from(0);
        while numbers.at < bytes.len() {
            let (at, rest) = (numbers.at, &bytes[numbers.at..]);
            let expected = long(rest).and_then(|(number, length)| Some((number.to_bits(), *rest.get(length)?, length)));
            let found = numbers.number().map(|(number, next)| (number.to_bits(), next, numbers.at - at - 1));
            assert_eq!(found, expected, "at {at}");
            if found.is_none() {
                numbers = decimals.from(at + 1);
            }
        }
        for at in 0..bytes.len() - 100 {
            let length = bytes[at..].iter().take_while(|byte| b"0123456789-./".contains(byte)).count();
            let text = str::from_utf8(&bytes[at..at + length]).unwrap();
            let (run, reached) = decimals.from(at).run().unwrap();
            let number = text.parse().ok().filter(|_| text.trim_start_matches('-').len() <= 15);
            assert_eq!(short(run, reached).map(f64::to_bits), number.map(f64::to_bits), "{text}");
            let whole = text.parse().ok().filter(|_| length <= 8);
            assert_eq!(decimals.from(at).whole(), whole.map(|whole| (whole, bytes[at + length])), "{text}");
        }
    }
}
