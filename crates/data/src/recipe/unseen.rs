//! Warnings on the labels and levels of new data that training never saw.

use super::{Recipe, Step};
use crate::bind::Layout;
use crate::error::{abridged, quoted};
use crate::{Labels, Source};

/// The number of rows whose cell is none of the known ones, with those cells and the known ones.
fn strangers(source: &Source, cells: &Labels, known: &[String], shown: &[String]) -> Option<String> {
    let (positions, mut rows) = (cells.positions_in(known), source.complete_rows(None));
    rows.retain(|&row| positions.get(cells.codes[row] as usize) == Some(&None));
    let listed = |names: &[String]| abridged(&names.iter().map(|name| quoted(name)).collect::<Vec<_>>(), 6);
    let (count, strangers) = (rows.len(), listed(&cells.present(&rows)));
    (count > 0).then(|| format!("in {count} of {} rows: {strangers}; it saw {}", source.rows, listed(shown)))
}

impl Recipe {
    /// A warning on the labels of an input that training never saw, if the data has any.
    pub fn unseen_labels(&self, source: &Source, input: &str) -> Option<String> {
        let (Step::Labels { classes, merged }, labels) = (&self.entry(input)?.step, source.labels(input)?) else {
            return None;
        };
        let (fate, found) = match merged {
            false => ("errors".into(), strangers(source, labels, classes, classes)?),
            true if self.merged_labels.is_empty() => return None,
            true => {
                let known = [&classes[..], &self.merged_labels].concat();
                (quoted(&classes[0]), strangers(source, labels, &known, &known[1..])?)
            }
        };
        Some(format!("labels that training never saw count as {fate} {found}"))
    }

    /// The warnings on the features of new data: how they were read, and the levels that training never saw.
    pub fn warnings(&self, source: &Source) -> Vec<String> {
        [source.warnings.clone(), self.unseen_levels(source)].concat()
    }

    /// A warning for each one-hot column in which the data has levels that training never saw.
    pub fn unseen_levels(&self, source: &Source) -> Vec<String> {
        let mut warnings = Vec::new();
        for field in &source.fields {
            let (Some(transform), Layout::Table(columns)) = (self.transform(&field.name), &field.binding.layout) else {
                continue;
            };
            let names = &columns.names[columns.names.len() - field.categories.len()..];
            for ((name, cells), levels) in names.iter().zip(&field.categories).zip(&transform.levels) {
                let warning =
                    |found| format!("levels of {} that training never saw are all zeros {found}", quoted(name));
                warnings.extend(strangers(source, cells, levels, levels).map(warning));
            }
        }
        warnings
    }
}
