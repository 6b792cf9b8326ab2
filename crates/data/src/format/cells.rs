//! Splits delimited text into cells.
//!
//! Cells are trimmed. One that starts with a quote runs to the closing quote, across delimiters and lines, and a
//! doubled quote in it is one. A space as the delimiter stands for any run of spaces and tabs.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};
use memchr::{memchr, memchr_iter};

use super::{decimals::Decimals, text::whole_lines};
use crate::{Cause, Result};

/// A position in delimited text.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    delimiter: u8,
    /// The number of the line that holds the position.
    pub line: usize,
    /// Whether the present row has another cell.
    pub in_row: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, delimiter: u8, line: usize) -> Self {
        Self { text, at: 0, delimiter, line, in_row: false }
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves from the end of a row to the next that has any content; false if there is none.
    #[inline]
    pub fn next_row(&mut self) -> bool {
        loop {
            let rest = self.rest();
            let is_filler = |byte: u8| byte == self.delimiter || matches!(byte, b' ' | b'\t' | b'\r' | b'"' | 0x1a);
            let Some(length) = rest.iter().position(|&byte| !is_filler(byte)) else { return false };
            if rest[length] != b'\n' || memchr_iter(b'"', &rest[..length]).count() % 2 == 1 {
                self.in_row = true;
                return true;
            }
            self.at += length + 1;
            self.line += 1;
        }
    }

    /// Takes cells of the row for as long as they are bare numbers with a decimal point, and gives their count.
    pub fn plain_numbers(&mut self, decimals: &Decimals, slots: &mut [f64]) -> usize {
        // The later instruction sets also shift and count bits faster.
        dispatch!(Level::new(), _simd => self.take_plain(decimals, slots))
    }

    #[inline(always)]
    fn take_plain(&mut self, decimals: &Decimals, slots: &mut [f64]) -> usize {
        let mut numbers = decimals.from(self.at);
        for (count, slot) in slots.iter_mut().enumerate() {
            let Some((number, next)) = numbers.number() else { return count };
            *slot = number;
            if next != self.delimiter || next == b' ' {
                match self.text.as_bytes()[numbers.at - 1..] {
                    [b'\n', ..] => self.end_row(numbers.at - self.at),
                    [b'\r', b'\n', ..] => self.end_row(numbers.at + 1 - self.at),
                    _ => return count,
                }
                return count + 1;
            }
            self.at = numbers.at;
        }
        slots.len()
    }

    #[inline(always)]
    fn end_row(&mut self, length: usize) {
        self.at += length;
        self.line += 1;
        self.in_row = false;
    }

    fn skip_padding(&mut self) {
        self.at += self.rest().iter().take_while(|&&byte| is_padding(byte, self.delimiter)).count();
    }

    /// Takes the next cell.
    pub fn cell(&mut self) -> Result<Cow<'a, str>> {
        self.skip_padding();
        let (rest, line) = (self.rest(), self.line);
        let cell = if rest.first() == Some(&b'"') {
            let length = closing_quote(&rest[1..]).ok_or_else(|| Cause::Quote.at_line(line))?;
            let inner = self.text[self.at + 1..][..length].trim();
            self.line += rest[..=length].iter().filter(|&&byte| byte == b'\n').count();
            self.at += length + 2;
            if inner.contains('"') { inner.replace("\"\"", "\"").into() } else { inner.into() }
        } else {
            let length = rest.iter().take_while(|&&byte| !ends_cell(byte, self.delimiter)).count();
            self.at += length;
            self.text[self.at - length..self.at].trim().into()
        };
        self.skip_padding();
        match self.rest().first() {
            None => self.end_row(0),
            Some(b'\n') => self.end_row(1),
            Some(_) if self.delimiter == b' ' => {}
            Some(&next) if next == self.delimiter => self.at += 1,
            Some(_) => return Err(Cause::Quote.at_line(line)),
        }
        Ok(cell)
    }

    /// Takes the cells left in the row, but no more than `most`.
    pub fn cells(&mut self, most: usize) -> Result<Vec<Cow<'a, str>>> {
        std::iter::from_fn(|| self.in_row.then(|| self.cell())).take(most).collect()
    }

    /// Gives up on the present line.
    pub fn skip_line(&mut self) {
        self.end_row(memchr(b'\n', self.rest()).map_or(self.rest().len(), |length| length + 1));
    }
}

fn is_padding(byte: u8, delimiter: u8) -> bool {
    byte == b' ' || byte == b'\r' || (byte == b'\t' && delimiter != b'\t')
}

fn ends_cell(byte: u8, delimiter: u8) -> bool {
    byte == delimiter || byte == b'\n' || (byte == b'\t' && delimiter == b' ')
}

/// The position of the first quote that is not doubled.
fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The length of the whole rows at the start of some text: up to the last line end outside quotes.
pub(super) fn whole_rows(bytes: &[u8], delimiter: u8) -> usize {
    let (mut whole, mut at) = (0, 0);
    loop {
        let quote = memchr(b'"', &bytes[at..]).map_or(bytes.len(), |offset| at + offset);
        let lines = whole_lines(&bytes[at..quote]);
        whole = if lines > 0 { at + lines } else { whole };
        if quote == bytes.len() {
            return whole;
        }
        let before = bytes[..quote].iter().rfind(|&&byte| ends_cell(byte, delimiter) || !is_padding(byte, delimiter));
        at = quote + 1;
        if before.is_none_or(|&byte| ends_cell(byte, delimiter)) {
            let Some(length) = closing_quote(&bytes[at..]) else { return whole };
            at += length + 1;
        }
    }
}
