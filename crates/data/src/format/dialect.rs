//! Tells from a table's first lines its delimiter, its header and its decimal mark.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::cells::Cursor;
use super::number::{Mark, is_missing};
use crate::header::{Header, fold};
use crate::{Cause, Result, limits};

/// The delimiters in order of preference: a comma may be a decimal mark, so it comes last.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLE_ROWS: usize = 64;

/// How a table is written.
pub(super) struct Dialect {
    pub delimiter: u8,
    pub mark: Mark,
    /// The line on which the data starts.
    pub first_line: usize,
    /// The number of lines with content above the header.
    pub title_lines: usize,
}

struct Row<'a> {
    cells: Vec<Cow<'a, str>>,
    line: usize,
    next_line: usize,
    is_comment: bool,
}

/// The first rows under one delimiter.
struct Sample<'a> {
    delimiter: u8,
    rows: Vec<Row<'a>>,
    /// The most usual number of cells.
    width: usize,
    /// The share of the rows that have that number.
    regularity: f64,
}

/// Finds the dialect and the header. A row with one of the `expected` names is a header.
pub(super) fn detect(text: &str, expected: &[&str]) -> Result<(Dialect, Header)> {
    // Excel's `sep=;` counts as a title, even of a table without a header.
    let hint = text.lines().next().filter(|line| line.len() == "sep=;".len() && line.starts_with("sep="));
    let (text, hints) = hint.map_or((text, 0), |hint| (&text[hint.len()..], 1));
    let mut sample = Sample::most_regular(text);
    if sample.rows.iter().any(|row| row.cells.len() > limits::COLUMNS) {
        return Err(Cause::TooWide.into());
    } else if sample.rows.iter().all(|row| row.is_comment) {
        let mut cursor = Cursor::new(text, sample.delimiter, 1);
        if cursor.next_row() {
            cursor.cells(limits::COLUMNS)?;
        }
        return Err(Cause::Empty.into());
    }
    let numeric = sample.numeric_columns();
    let found = sample.find_header(&numeric, expected)?;
    let title_lines = found.unwrap_or_else(|| sample.rows.iter().take_while(|row| row.is_comment).count());
    let above: Vec<Row> = sample.rows.drain(..found.map_or(title_lines, |at| at + 1)).collect();
    let names = found.map(|at| sample.names(&above[at], &numeric));
    let width = sample.filled_width(names.as_deref());
    let header =
        names.map_or_else(|| Header::unnamed(width, sample.width - width), |names| Header::named(names, width));
    let (delimiter, first_line) = (sample.delimiter, above.last().map_or(1 + hints, |row| row.next_line));
    let title_lines = hints + title_lines;
    Ok((Dialect { delimiter, mark: find_mark(text, delimiter, first_line, &numeric), first_line, title_lines }, header))
}

/// The rows of the text, without those that this delimiter cannot split.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row<'_>> {
    let mut cursor = Cursor::new(text, delimiter, 1);
    std::iter::from_fn(move || {
        while cursor.next_row() {
            let (start, is_comment) = (cursor.clone(), cursor.rest().starts_with(b"# "));
            if let Ok(mut cells) = cursor.cells(limits::COLUMNS + 1) {
                // NumPy writes its header as a comment.
                match is_comment {
                    true if delimiter == b' ' => drop(cells.remove(0)),
                    true => cells[0] = cells[0][1..].trim().to_owned().into(),
                    false => {}
                }
                return Some(Row { cells, line: start.line, next_line: cursor.line, is_comment });
            }
            cursor = start;
            cursor.skip_line();
        }
        None
    })
}

fn number(cell: &str) -> Option<f64> {
    Mark::Point.parse(cell).or_else(|| Mark::Comma.parse(cell))
}

fn is_word(cell: &str) -> bool {
    !is_missing(cell) && number(cell).is_none()
}

/// The first decimal mark that a cell of a numeric column proves.
fn find_mark(text: &str, delimiter: u8, first_line: usize, numeric: &[bool]) -> Mark {
    if !text.contains(',') || (delimiter == b',' && !text.contains('"')) {
        return Mark::Point;
    }
    let proof = |row: Row| numeric_cells(&row, numeric).find_map(Mark::proven_by);
    rows(text, delimiter).filter(|row| row.line >= first_line).find_map(proof).unwrap_or(Mark::Point)
}

fn numeric_cells<'a>(row: &'a Row, numeric: &'a [bool]) -> impl Iterator<Item = &'a str> {
    row.cells.iter().zip(numeric).filter(|pair| *pair.1).map(|pair| pair.0.as_ref())
}

impl<'a> Sample<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        let mut counted = 0;
        let wanted = |row: &Row| {
            counted += usize::from(!row.is_comment);
            counted <= SAMPLE_ROWS
        };
        let rows: Vec<Row> = rows(text, delimiter).take_while(wanted).collect();
        let mut widths: Vec<usize> = rows.iter().filter(|row| !row.is_comment).map(|row| row.cells.len()).collect();
        widths.sort_unstable();
        let (count, width) = widths.chunk_by(usize::eq).map(|run| (run.len(), run[0])).max().unwrap_or((0, 1));
        Self { delimiter, rows, width, regularity: count as f64 / widths.len().max(1) as f64 }
    }

    fn most_regular(text: &'a str) -> Self {
        let samples =
            DELIMITERS.into_iter().rev().filter(|&delimiter| memchr::memchr(delimiter, text.as_bytes()).is_some());
        let splits = |sample: &Self| sample.width > 1;
        let best = samples.map(|delimiter| Self::new(text, delimiter)).filter(splits);
        best.max_by(|a, b| a.regularity.total_cmp(&b.regularity))
            .or_else(|| {
                Some(Self::new(text, b' ')).filter(splits).filter(|sample| sample.numeric_columns().contains(&true))
            })
            .unwrap_or_else(|| Self::new(text, b'\t'))
    }

    /// Which columns hold numbers, judged below any title and header.
    fn numeric_columns(&self) -> Vec<bool> {
        let full: Vec<&Row> = self.rows.iter().filter(|row| row.cells.len() == self.width && !row.is_comment).collect();
        let is_numeric = |column: usize| {
            let cells = full[full.len() / 2..].iter().map(|row| &row.cells[column]);
            let mut present = cells.filter(|cell| !is_missing(cell));
            present.by_ref().take(3).any(|cell| number(cell).is_some())
        };
        (0..self.width).map(is_numeric).collect()
    }

    /// The position of the header among the rows. Only comments may stand above a table that has none.
    fn find_header(&self, numeric: &[bool], expected: &[&str]) -> Result<Option<usize>> {
        let is_data = |row: &Row| {
            let plausible = row.cells.len() == self.width && !row.is_comment;
            plausible
                && numeric_cells(row, numeric).any(|cell| !is_missing(cell))
                && !numeric_cells(row, numeric).any(is_word)
        };
        let last = self.rows.iter().position(is_data).unwrap_or(self.rows.len() - 1);
        let expected: Vec<String> = expected.iter().filter(|name| is_word(name)).map(|name| fold(name)).collect();
        let rank = |at: usize| {
            let row = &self.rows[at];
            // A name that recurs below is a value, such as the label `y` for yes.
            let is_expected =
                |(column, cell): (usize, &Cow<str>)| expected.contains(&fold(cell)) && !self.recurs(at, column);
            let filled = row.cells.iter().filter(|cell| !cell.is_empty()).count();
            let fits = row.cells.len() == self.width || self.misfit(at, numeric).is_some();
            let (named, looks_named) = (row.cells.iter().enumerate().any(is_expected), self.looks_named(at, numeric));
            let is_title = row.is_comment && !named && row.cells.iter().any(|cell| cell.contains(' '));
            (fits && (named || looks_named) && !is_title).then_some((!row.is_comment, filled, named, Reverse(at)))
        };
        if let Some((.., Reverse(at))) = (0..=last).filter_map(rank).max() {
            return Ok(Some(at));
        }
        let Some(first) = self.rows.iter().find(|row| !row.is_comment) else { return Ok(None) };
        if first.cells.len() != self.width {
            return Err(Cause::Ragged { found: first.cells.len(), expected: self.width }.at_line(first.line));
        }
        let word = numeric_cells(first, numeric).find(|cell| is_word(cell));
        word.map_or(Ok(None), |word| Err(Cause::HeaderOrData(word.into()).at_line(first.line)))
    }

    fn recurs(&self, at: usize, column: usize) -> bool {
        self.rows[at + 1..].iter().any(|row| row.cells.get(column) == self.rows[at].cells.get(column))
    }

    /// Whether a row reads as names: words above numbers, with any numbers among them rising like years or
    /// wavelengths; or 0, 1, 2, … above fractions, as pandas writes; or, with no numbers at all, cells that do not recur.
    fn looks_named(&self, at: usize, numeric: &[bool]) -> bool {
        let row = &self.rows[at];
        if !numeric.contains(&true) {
            return (0..row.cells.len()).all(|column| !self.recurs(at, column));
        }
        let numbers: Vec<f64> = numeric_cells(row, numeric).filter_map(number).collect();
        if numeric_cells(row, numeric).any(is_word) {
            let has_digit = |cell: &str| is_word(cell) && cell.contains(|c: char| c.is_ascii_digit());
            let rising = numbers.len() > 1 && numbers.is_sorted_by(|a, b| a < b);
            return numbers.is_empty() || (rising && !numeric_cells(row, numeric).any(has_digit));
        }
        let counts =
            row.cells.iter().filter(|cell| number(cell).is_some()).zip(0..).all(|(cell, n)| *cell == n.to_string());
        let is_fraction = |cell: &str| cell.contains(['.', ',']);
        let fractions =
            |row: &Row| numeric_cells(row, numeric).filter(|cell| is_fraction(cell)).count() + 1 >= numbers.len();
        counts
            && numbers.len() > 1
            && self.rows.get(at + 1).is_some_and(|row| fractions(row) && row.cells.iter().any(|cell| is_fraction(cell)))
    }

    /// For a header with another number of cells than the rows below, the columns by which it is offset: none if
    /// the difference is empty cells at the end, and one if the rows start with names, as R writes them.
    fn misfit(&self, at: usize, numeric: &[bool]) -> Option<usize> {
        self.offset(&self.rows[at], &self.rows[at + 1..], numeric)
    }

    fn offset(&self, header: &Row, below: &[Row], numeric: &[bool]) -> Option<usize> {
        let is_empty_from = |row: &Row, column: usize| row.cells.iter().skip(column).all(|cell| cell.is_empty());
        let length = header.cells.len();
        if is_empty_from(header, self.width) && below.iter().all(|row| is_empty_from(row, length)) {
            return Some(0);
        }
        let counts = below.iter().zip(1..).all(|(row, n)| row.cells.first().is_some_and(|cell| *cell == n.to_string()));
        let first_cells: std::collections::BTreeSet<_> = below.iter().map(|row| row.cells.first()).collect();
        let has_row_names = counts || (!numeric[0] && first_cells.len() == below.len());
        (length > 1 && length + 1 == self.width && has_row_names).then_some(1)
    }

    /// The names in a header that has been taken off the rows.
    fn names(&self, header: &Row, numeric: &[bool]) -> Vec<String> {
        let offset = if header.cells.len() == self.width { None } else { self.offset(header, &self.rows, numeric) };
        std::iter::repeat_n(String::new(), offset.unwrap_or(0)).chain(header.cells.iter().map(Cow::to_string)).collect()
    }

    /// The width without the columns at the end that have neither a name nor content.
    fn filled_width(&self, names: Option<&[String]>) -> usize {
        let is_filled = |column: usize| {
            names.and_then(|names| names.get(column)).is_some_and(|name| !name.is_empty())
                || self.rows.iter().any(|row| row.cells.get(column).is_some_and(|cell| !cell.is_empty()))
        };
        (0..self.width).rfind(|&column| is_filled(column)).map_or(1, |column| column + 1)
    }
}
