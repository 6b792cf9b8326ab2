//! The rows of a delimited table.

use std::ops::Range;

use super::cells::{Cursor, whole_rows};
use super::decimals::Decimals;
use super::dialect::Dialect;
use super::number::{Mark, Tolerance};
use super::text::{Block, Text};
use super::{Cells, Pick, extend};
use crate::header::{Header, is_identifier_name};
use crate::texts::Texts;
use crate::{Cause, Result, limits};

/// What is wanted of one column.
#[derive(Clone, Copy, Default)]
struct Use {
    /// Its number, with what may stand in place of one.
    number: Option<Tolerance>,
    /// Its text, as this one of the text columns.
    text: Option<usize>,
    is_feature: bool,
    /// For how many columns from this one on a bare number with a decimal point is all that is needed.
    plain: usize,
}

struct Parser<'a> {
    dialect: &'a Dialect,
    header: &'a Header,
    /// For each pick, its numbers as runs of adjacent columns.
    runs: Vec<Vec<Range<usize>>>,
    uses: Vec<Use>,
    text_columns: usize,
}

/// Some consecutive rows.
struct Part {
    rows: usize,
    /// For each pick, row after row.
    numbers: Vec<Vec<f64>>,
    texts: Vec<Texts>,
    /// The rows that start with a word such as "Total": position, line and word.
    totals: Vec<(usize, usize, String)>,
}

/// Parses the picked columns, and gives the number of rows.
pub(super) fn read(text: Text, dialect: &Dialect, header: &Header, picks: &[Pick]) -> Result<(usize, Vec<Cells>)> {
    let parser = Parser::new(dialect, header, picks);
    let mut all = parser.empty_part();
    text.parse(
        |bytes| whole_rows(bytes, dialect.delimiter),
        |block| parser.parse(block),
        |part, blocks| all.append(part, blocks),
    )?;
    if let [(row, line, word)] = &all.totals[..]
        && row + 1 == all.rows
        && *row > 1
    {
        return Err(Cause::Totals(word.clone()).at_line(*line));
    }
    let cells = picks.iter().zip(all.numbers).map(|(pick, mut numbers)| {
        numbers.shrink_to_fit();
        let texts = pick.texts.iter().filter_map(|&column| parser.uses[column].text);
        Cells { numbers, texts: texts.map(|slot| all.texts[slot].clone()).collect() }
    });
    Ok((all.rows, cells.collect()))
}

impl<'a> Parser<'a> {
    fn new(dialect: &'a Dialect, header: &'a Header, picks: &[Pick]) -> Self {
        let (mut uses, mut text_columns) = (vec![Use::default(); header.width()], 0);
        for pick in picks {
            for &column in &pick.numbers {
                let wanted = &mut uses[column];
                wanted.number = Some(wanted.number.map_or(pick.tolerance, |other| other.min(pick.tolerance)));
                wanted.is_feature |= pick.features;
            }
            for &column in &pick.texts {
                text_columns += usize::from(*uses[column].text.get_or_insert(text_columns) == text_columns);
            }
        }
        let mut plain = 0;
        for wanted in uses.iter_mut().rev() {
            plain = if wanted.text.is_none() && dialect.mark == Mark::Point { plain + 1 } else { 0 };
            wanted.plain = plain;
        }
        let runs =
            |pick: &Pick| pick.numbers.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        Self { dialect, header, runs: picks.iter().map(runs).collect(), uses, text_columns }
    }

    fn empty_part(&self) -> Part {
        let (numbers, texts) = (vec![Vec::new(); self.runs.len()], vec![Texts::default(); self.text_columns]);
        Part { rows: 0, numbers, texts, totals: Vec::new() }
    }

    fn parse(&self, block: &Block) -> Result<Part> {
        let mut cursor = Cursor::new(&block.text, self.dialect.delimiter, block.first_line);
        let (mut part, mut row) = (self.empty_part(), vec![0.0; self.uses.len()]);
        let decimals = Decimals::new(block.text.as_bytes());
        for (numbers, runs) in part.numbers.iter_mut().zip(&self.runs) {
            numbers.reserve(block.text.len().min(block.lines * runs.iter().map(Range::len).sum::<usize>()));
        }
        while cursor.next_row() {
            if cursor.rest().starts_with(b"#") && self.skip_comment(&mut cursor) {
                continue;
            }
            self.parse_row(&mut cursor, &decimals, &mut row, &mut part)?;
            for (numbers, runs) in part.numbers.iter_mut().zip(&self.runs) {
                runs.iter().for_each(|run| numbers.extend_from_slice(&row[run.clone()]));
            }
            part.rows += 1;
        }
        Ok(part)
    }

    /// Skips a line that starts with `#`, unless it may be a row whose first cell does.
    fn skip_comment(&self, cursor: &mut Cursor) -> bool {
        let width = self.uses.len();
        let may_be_row = cursor.clone().cells(width).is_ok_and(|cells| cells.len() == width);
        let is_comment = cursor.rest().starts_with(b"# ") || !may_be_row;
        if is_comment {
            cursor.skip_line();
        }
        is_comment
    }

    #[inline]
    fn parse_row(&self, cursor: &mut Cursor, decimals: &Decimals, row: &mut [f64], part: &mut Part) -> Result<()> {
        let (line, expected, mut column) = (cursor.line, self.uses.len(), 0);
        while let Some(&Use { plain, .. }) = self.uses.get(column) {
            if !cursor.in_row {
                return Err(Cause::Ragged { found: column, expected }.at_line(line));
            }
            let taken = if plain > 0 { cursor.plain_numbers(decimals, &mut row[column..][..plain]) } else { 0 };
            column += taken;
            if cursor.in_row && taken < plain.max(1) {
                row[column] = self.parse_cell(cursor, column, part)?;
                column += 1;
            }
        }
        if cursor.in_row {
            let extra = cursor.cells(limits::COLUMNS)?;
            if cursor.in_row || extra.iter().any(|cell| !cell.is_empty()) {
                return Err(Cause::Ragged { found: expected + extra.len(), expected }.at_line(line));
            }
        }
        Ok(())
    }

    /// Takes any cell, and gives its number if that is wanted.
    fn parse_cell(&self, cursor: &mut Cursor, column: usize, part: &mut Part) -> Result<f64> {
        let (wanted, line) = (self.uses[column], cursor.line);
        let cell = cursor.cell()?;
        if column == 0 && ["total", "totals", "grand total", "sum"].iter().any(|word| cell.eq_ignore_ascii_case(word)) {
            part.totals.push((part.rows, line, cell.to_string()));
        }
        if let Some(slot) = wanted.text {
            part.texts[slot].push(&cell, line);
        }
        let Some(tolerance) = wanted.number else { return Ok(0.0) };
        self.dialect.mark.read(&cell, tolerance).map_err(|cause| {
            let cause = match cause {
                Cause::NotANumber(cell) if wanted.is_feature && self.identifies(cursor.clone(), column, &cell) => {
                    Cause::TextIdentifier(cell)
                }
                Cause::NotANumber(cell) if wanted.is_feature => Cause::TextFeature(cell),
                cause => cause,
            };
            cause.at_line(line).in_column(self.header.name(column))
        })
    }

    /// Whether a column goes on, after the cell just read, with text that never repeats. A few rows prove that only
    /// together with the column's name.
    fn identifies(&self, mut cursor: Cursor, column: usize, first: &str) -> bool {
        const FEWEST: usize = 20;
        const MOST: usize = 200;
        let mut seen = rustc_hash::FxHashSet::from_iter([first.to_owned()]);
        while seen.len() < MOST && (!cursor.in_row || cursor.cells(limits::COLUMNS).is_ok()) && cursor.next_row() {
            let Some(cell) = cursor.cells(column + 1).ok().and_then(|cells| cells.into_iter().nth(column)) else {
                break;
            };
            if self.dialect.mark.parse(&cell).is_some() || !seen.insert(cell.to_string()) {
                return false;
            }
        }
        seen.len() >= FEWEST || is_identifier_name(self.header.name(column))
    }
}

impl Part {
    fn append(&mut self, rest: Self, blocks: f64) -> Result<()> {
        self.numbers.iter_mut().zip(&rest.numbers).try_for_each(|(all, more)| extend(all, more, blocks))?;
        self.texts.iter_mut().zip(&rest.texts).for_each(|(all, more)| all.append(more));
        self.totals.extend(rest.totals.into_iter().map(|(row, line, word)| (self.rows + row, line, word)));
        self.rows += rest.rows;
        Ok(())
    }
}
