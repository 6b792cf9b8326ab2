//! The names of a table's columns, and the ways to select some.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;
use wildmatch::WildMatch;

use crate::{Cause, Error, Result};

/// The columns of a table. One without a name goes by its position.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    names: Vec<String>,
    /// Whether the file gave names.
    pub is_named: bool,
    /// In a table without names, the empty columns after these: delimiters that end the lines, or missing cells.
    pub blank: usize,
    by_folded_name: FxHashMap<String, Vec<usize>>,
}

/// What is left of a name when case, Unicode variants, padding and the kind of gap between words are ignored.
pub(crate) fn fold(name: &str) -> String {
    let plain =
        if name.is_ascii() { name.to_ascii_lowercase() } else { name.nfkc().collect::<String>().to_lowercase() };
    plain.trim().replace(' ', "_")
}

/// Whether a column of this name usually identifies its row.
pub(crate) fn is_identifier_name(name: &str) -> bool {
    let folded = fold(name);
    let whole = ["index", "idx", "row", "no", "no.", "nr", "#", "key", "rowid"].contains(&folded.as_str());
    let has_word = folded.split(|c: char| !c.is_alphanumeric()).any(|word| word == "id" || word == "unnamed");
    whole || has_word || name.ends_with("Id") || name.ends_with("ID")
}

impl Header {
    pub fn unnamed(width: usize, blank: usize) -> Self {
        let names = (1..=width).map(|position| position.to_string()).collect();
        Self { names, is_named: false, blank, by_folded_name: FxHashMap::default() }
    }

    pub fn named(mut names: Vec<String>, width: usize) -> Self {
        names.resize(width, String::new());
        let mut by_folded_name = FxHashMap::<_, Vec<_>>::default();
        for (column, name) in names.iter_mut().enumerate() {
            if name.is_empty() {
                *name = format!("unnamed_{}", column + 1);
            }
            by_folded_name.entry(fold(name)).or_default().push(column);
        }
        Self { names, is_named: true, blank: 0, by_folded_name }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The column of exactly this name, or else of one that folds to the same.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let Some(alike) = self.by_folded_name.get(&fold(name)) else { return Ok(None) };
        let exact: Vec<usize> = alike.iter().copied().filter(|&column| self.names[column] == name).collect();
        match (&exact[..], &alike[..]) {
            (&[column], _) | (_, &[column]) => Ok(Some(column)),
            _ => Err(Cause::RepeatedColumn(name.into()).into()),
        }
    }

    /// The error for a selection that matches nothing.
    pub fn no_column(&self, wanted: &str) -> Error {
        let likeness = self.names.iter().map(|name| (strsim::normalized_damerau_levenshtein(name, wanted), name));
        let nearest =
            likeness.filter(|pair| pair.0 > 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|pair| pair.1.clone());
        Cause::NoColumn { wanted: wanted.into(), nearest, columns: self.names.clone() }.into()
    }

    /// The columns of a selection, in the order given: names, positions from 1, ranges and globs, with commas between.
    pub fn select(&self, selection: &str) -> Result<Vec<usize>> {
        if let Some(column) = self.find(selection)? {
            return Ok(vec![column]);
        }
        let (mut columns, mut taken) = (Vec::new(), vec![false; self.width()]);
        for item in selection.split(',').map(str::trim) {
            let matched = self.matches(item)?;
            if matched.is_empty() {
                return Err(self.no_column(item));
            }
            columns.extend(matched.into_iter().filter(|&column| !std::mem::replace(&mut taken[column], true)));
        }
        Ok(columns)
    }

    /// The columns that a selection gives by name or position, and not through a range or a glob.
    pub fn outright(&self, selection: &str) -> Vec<usize> {
        let items = std::iter::once(selection).chain(selection.split(',').map(str::trim));
        items.filter_map(|item| self.single(item).ok()?).collect()
    }

    /// The columns that one item of a selection matches.
    pub fn matches(&self, item: &str) -> Result<Vec<usize>> {
        if let Some(column) = self.single(item)? {
            return Ok(vec![column]);
        }
        for joint in ["..", ":", "-"] {
            for (at, _) in item.match_indices(joint) {
                let end = |name: &str, open: usize| {
                    if name.is_empty() && joint != "-" { Ok(Some(open)) } else { self.single(name) }
                };
                if let (Some(first), Some(last)) =
                    (end(&item[..at], 0)?, end(&item[at + joint.len()..], self.width() - 1)?)
                {
                    return Ok((first..=last).collect());
                }
            }
        }
        let glob = WildMatch::new(&fold(item));
        Ok((0..self.width()).filter(|&column| glob.matches(&fold(&self.names[column]))).collect())
    }

    fn single(&self, item: &str) -> Result<Option<usize>> {
        let position = if item == "last" { Some(self.width()) } else { item.parse().ok() };
        Ok(self.find(item)?.or(position.filter(|position| (1..=self.width()).contains(position)).map(|at| at - 1)))
    }
}
