//! LIBSVM files: lines of `label index:value …`, with optional `qid:` and `#` comments.

use fearless_simd::{Level, dispatch};

use super::decimals::Decimals;
use super::extend;
use super::number::{Mark, Tolerance};
use super::text::{Block, Text, whole_lines};
use crate::numbering::Span;
use crate::{Cause, Points, Result, SparseRows, limits};

/// The rows of a file, with the indices as written.
#[derive(Default)]
pub(crate) struct Rows {
    /// NaN where a line has no label.
    pub labels: Vec<f64>,
    /// The number of entries in each row.
    lengths: Vec<u32>,
    pub indices: Vec<u32>,
    values: Vec<f64>,
    pub span: Span,
}

/// Whether most of the first lines that have several words go on with `index:value`.
pub(super) fn recognise(sample: &str) -> bool {
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<u128>().is_ok()) && !value.contains([':', ';', ','])
        })
    };
    let vote = |line: &str| {
        let mut words = line.split_ascii_whitespace().take_while(|word| !word.starts_with('#')).take(3).peekable();
        let first = words.next()?;
        if words.peek().is_none() { is_pair(first).then_some(true) } else { Some(words.any(is_pair)) }
    };
    let votes: Vec<bool> = sample.lines().filter_map(vote).take(32).collect();
    votes.first() == Some(&true) && 2 * votes.iter().filter(|&&vote| vote).count() >= votes.len()
}

/// Parses a file, tolerating what is given in place of its labels and of its features' values.
pub(crate) fn read(text: Text, labels: Tolerance, features: Tolerance) -> Result<Rows> {
    let mut all = Rows::default();
    text.parse(whole_lines, |block| parse(block, labels, features), |part, blocks| all.append(&part, blocks))?;
    if all.labels.is_empty() { Err(Cause::Empty.into()) } else { Ok(all) }
}

fn parse(block: &Block, labels: Tolerance, features: Tolerance) -> Result<Rows> {
    let entries = memchr::memchr_iter(b':', block.text.as_bytes()).count();
    let mut rows =
        Rows { indices: Vec::with_capacity(entries), values: Vec::with_capacity(entries), ..Rows::default() };
    let (decimals, mut at) = (Decimals::new(block.text.as_bytes()), 0);
    for number in block.first_line.. {
        if at >= block.text.len() {
            break;
        }
        at = rows.parse_line(&block.text, &decimals, at, labels, features).map_err(|cause| cause.at_line(number))?;
    }
    Ok(rows)
}

/// The next word of a line, which is empty at a comment, and where it ends.
fn next_word(text: &str, at: usize) -> (&str, usize) {
    let bytes = text.as_bytes();
    let start = at + bytes[at..].iter().take_while(|&&byte| byte.is_ascii_whitespace() && byte != b'\n').count();
    let end = start + bytes[start..].iter().take_while(|&&byte| !byte.is_ascii_whitespace() && byte != b'#').count();
    (&text[start..end], end)
}

/// What is left of a line, with its end.
fn rest_of_line(text: &str, at: usize) -> &str {
    let rest = &text[at..];
    memchr::memchr(b'\n', rest.as_bytes()).map_or(rest, |length| &rest[..=length])
}

/// Any word after the label: an entry, or nothing for a query identifier.
fn any_pair(word: &str, tolerance: Tolerance) -> std::result::Result<Option<(u32, f64)>, Cause> {
    let is_index = |index: &str| !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit());
    match word.split_once(':') {
        Some(("qid", _)) => Ok(None),
        Some((index, value)) if is_index(index) && !value.is_empty() => {
            let index = index.parse().ok().filter(|&index| index <= limits::FEATURE_INDEX);
            Ok(Some((index.ok_or_else(|| Cause::FeatureIndex(word.into()))?, Mark::Point.read(value, tolerance)?)))
        }
        _ => Err(Cause::Pair(word.into())),
    }
}

impl Rows {
    /// Adds the line at a position, and gives the position of the next.
    fn parse_line(
        &mut self,
        text: &str,
        decimals: &Decimals,
        start: usize,
        labels: Tolerance,
        features: Tolerance,
    ) -> std::result::Result<usize, Cause> {
        let mut numbers = decimals.from(start);
        let (label, mut at) = match numbers.number() {
            Some((label, b' ')) => (label, numbers.at - 1),
            _ => {
                let (word, at) = match next_word(text, start) {
                    ("", at) => return Ok(at + rest_of_line(text, at).len()),
                    (word, _) if word.contains(':') => any_pair(word, features).map(|_| ("", start))?,
                    (word, at)
                        if word.contains(',') && labels != Tolerance::Any && rest_of_line(text, at).contains(':') =>
                    {
                        return Err(Cause::SeveralLabels(word.into()));
                    }
                    found => found,
                };
                // A line that is all text is no sample, even where the labels are not needed.
                let is_sample = rest_of_line(text, at).contains(':');
                (Mark::Point.read(word, if is_sample { labels } else { labels.min(Tolerance::Missing) })?, at)
            }
        };
        self.labels.push(label);
        let first = self.indices.len();
        loop {
            if text.as_bytes().get(at) == Some(&b' ') {
                at = dispatch!(Level::new(), _simd => self.plain_pairs(decimals, at));
            }
            let word;
            (word, at) = next_word(text, at);
            if word.is_empty() {
                self.end_row(first)?;
                return Ok(at + rest_of_line(text, at).len());
            } else if let Some((index, value)) = any_pair(word, features)? {
                self.indices.push(index);
                self.values.push(value);
            }
        }
    }

    /// Adds the entries after a space that are written as nearly all are, and gives the position where they end.
    #[inline(always)]
    fn plain_pairs(&mut self, decimals: &Decimals, mut at: usize) -> usize {
        let mut numbers = decimals.from(at + 1);
        while let Some((index, b':')) = numbers.whole()
            && let Some((value, next @ (b' ' | b'\r' | b'\n'))) = numbers.number()
        {
            self.indices.push(index);
            self.values.push(value);
            at = numbers.at - 1;
            if next != b' ' {
                break;
            }
        }
        at
    }

    /// Sorts the entries from `start` on, which are one row.
    fn end_row(&mut self, start: usize) -> std::result::Result<(), Cause> {
        let (indices, values) = (&mut self.indices[start..], &mut self.values[start..]);
        if !indices.is_sorted_by(|a, b| a < b) {
            let mut entries: Vec<(u32, f64)> = indices.iter().copied().zip(values.iter().copied()).collect();
            entries.sort_by_key(|entry| entry.0);
            if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(Cause::RepeatedIndex(pair[0].0));
            }
            entries.into_iter().enumerate().for_each(|(at, entry)| (indices[at], values[at]) = entry);
        }
        self.span.has_zero |= indices.first() == Some(&0);
        self.span.end = self.span.end.max(indices.last().map_or(0, |last| last + 1));
        self.lengths.push(indices.len() as u32);
        Ok(())
    }

    fn append(&mut self, rest: &Self, blocks: f64) -> Result<()> {
        self.span.has_zero |= rest.span.has_zero;
        self.span.end = self.span.end.max(rest.span.end);
        extend(&mut self.labels, &rest.labels, blocks)?;
        extend(&mut self.lengths, &rest.lengths, blocks)?;
        extend(&mut self.indices, &rest.indices, blocks)?;
        extend(&mut self.values, &rest.values, blocks)
    }

    /// The features, with `first_index` as column 0 and in at least the given width. If that leaves index 0 without
    /// a column, it gets a new one after all others.
    pub fn into_matrix(mut self, first_index: u32, least_width: usize) -> Points {
        let mut width = least_width.max(self.span.end.saturating_sub(first_index) as usize).max(1);
        let ends = self.lengths.iter().scan(0, |end, &length| {
            *end += length as usize;
            Some(*end)
        });
        let starts: Vec<usize> = std::iter::once(0).chain(ends).collect();
        if first_index == 1 && self.span.has_zero {
            for row in starts.windows(2).map(|pair| pair[0]..pair[1]).filter(|row| !row.is_empty()) {
                if self.indices[row.start] == 0 {
                    self.indices[row.start] = width as u32 + 1;
                    self.indices[row.clone()].rotate_left(1);
                    self.values[row].rotate_left(1);
                }
            }
            width += 1;
        }
        self.indices.iter_mut().for_each(|index| *index -= first_index);
        self.indices.shrink_to_fit();
        self.values.shrink_to_fit();
        Points::Sparse(SparseRows::new((self.lengths.len(), width), starts, self.indices, self.values))
    }
}
