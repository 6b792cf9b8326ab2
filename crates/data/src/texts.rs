//! A column of text, with each different cell stored once.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::format::number::Tolerance;
use crate::{Cause, Error, Result};

/// The cells of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    /// The different cells, in order of appearance.
    pub values: Vec<String>,
    /// The line on which each first appears; empty for an array.
    lines: Vec<usize>,
    /// For each row, its position in `values`.
    pub codes: Vec<u32>,
    index: FxHashMap<String, u32>,
}

impl Texts {
    /// The cells of an array.
    pub fn new(cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut texts = Self::default();
        for cell in cells {
            let code = texts.code(cell.as_ref(), None);
            texts.codes.push(code);
        }
        texts
    }

    /// Numbers, each in its shortest spelling.
    pub fn from_numbers(numbers: impl IntoIterator<Item = f64>) -> Self {
        let (mut texts, mut seen) = (Self::default(), FxHashMap::default());
        for number in numbers {
            let spelling = || if number.is_nan() { Cow::from("") } else { number.to_string().into() };
            let code = *seen.entry(number.to_bits()).or_insert_with(|| texts.code(&spelling(), None));
            texts.codes.push(code);
        }
        texts
    }

    fn code(&mut self, cell: &str, line: Option<usize>) -> u32 {
        const FEW: usize = 4;
        let is_cell = |value: &String| value.len() == cell.len() && value.bytes().eq(cell.bytes());
        if let Some(code) = self.values.iter().take(FEW).position(is_cell) {
            return code as u32;
        } else if let Some(&code) = self.index.get(cell) {
            return code;
        }
        let code = self.values.len() as u32;
        self.index.insert(cell.into(), code);
        self.values.push(cell.into());
        self.lines.extend(line);
        code
    }

    /// Adds the cell on a line of a text file.
    pub fn push(&mut self, cell: &str, line: usize) {
        let code = self.code(cell, Some(line));
        self.codes.push(code);
    }

    /// Adds the rows that follow.
    pub fn append(&mut self, rest: &Self) {
        let codes: Vec<u32> =
            rest.values.iter().zip(&rest.lines).map(|(cell, &at)| self.code(cell, Some(at))).collect();
        self.codes.extend(rest.codes.iter().map(|&code| codes[code as usize]));
    }

    /// Refuses a missing cell, unless that is tolerated.
    pub fn check_missing(&self, tolerance: Tolerance, is_missing: fn(&str) -> bool) -> Result<()> {
        match self.values.iter().position(|cell| tolerance == Tolerance::None && is_missing(cell)) {
            Some(at) => Err(self.blame(at, Cause::MissingCell(self.values[at].clone()))),
            None => Ok(()),
        }
    }

    /// Places a cause at the first appearance of a value.
    pub fn blame(&self, value: usize, cause: Cause) -> Error {
        match self.lines.get(value) {
            Some(&line) => cause.at_line(line),
            None => cause.at_row(self.codes.iter().take_while(|&&code| code as usize != value).count()),
        }
    }
}
