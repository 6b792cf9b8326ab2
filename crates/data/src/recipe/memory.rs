//! Data for prediction that is in memory, where it may be a table with names and one-hot columns.

use std::collections::BTreeMap;

use super::Recipe;
use crate::bind::{Columns, Layout};
use crate::format::number::Mark;
use crate::header::Header;
use crate::texts::Texts;
use crate::{Cause, Column, Labels, Options, Result, Source, rebind};

/// The cells of each input's one-hot columns, column after column. An empty cell is missing.
pub type OneHot = BTreeMap<String, Vec<Vec<String>>>;

impl Recipe {
    /// Takes data for prediction from memory.
    pub fn source(&self, columns: BTreeMap<String, Column>) -> Result<Source> {
        self.source_with_levels(columns, &OneHot::new())
    }

    /// As [`Self::source`], for features that have one-hot columns besides their numbers. Both are in the order of
    /// [`Self::locate`].
    pub fn source_with_levels(&self, columns: BTreeMap<String, Column>, one_hot: &OneHot) -> Result<Source> {
        let options = Options { missing: self.missing, ..Options::default() };
        let mut source = Source::from_memory(columns, &options, |input| self.table(input))?;
        for (input, cells) in one_hot {
            let trained = self.table(input).ok_or_else(|| no_table(input))?;
            let names = &trained.names[trained.names.len() - trained.one_hot..];
            if cells.len() != names.len() {
                return Err(Cause::Width { input: input.clone(), expected: names.len(), found: cells.len() }.into());
            }
            let classify = |(name, cells): (&String, &Vec<String>)| {
                source.check_length(name, cells.len())?;
                let texts = Texts::new(cells.iter().map(|cell| cell.trim()));
                texts.check_missing(options.tolerance(), str::is_empty).map_err(|error| error.in_column(name))?;
                Ok(Labels::classify(&texts, Mark::Point, str::is_empty))
            };
            let categories = names.iter().zip(cells).map(classify).collect::<Result<_>>()?;
            let field = source.fields.iter_mut().find(|field| field.name == *input);
            let field = field.ok_or_else(|| Cause::NoData(input.clone()))?;
            (field.binding.layout, field.categories) = (Layout::Table(trained.clone()), categories);
        }
        source.set_aside_incomplete()
    }

    /// Where a table has the columns that an input had in training: the numbers, and then the one-hot columns. They
    /// are found by name if both tables have names. Otherwise it has all the columns of training, or only these.
    pub fn locate(&self, input: &str, names: Option<Vec<String>>, width: usize) -> Result<Vec<usize>> {
        let trained = self.table(input).ok_or_else(|| no_table(input))?;
        match names.filter(|_| trained.is_named) {
            Some(names) => rebind::by_name(&Header::named(names, width), trained),
            None if width == trained.table_width => Ok(trained.positions.clone()),
            None => rebind::in_trained_order(input, trained, &(0..width).collect::<Vec<_>>()),
        }
    }

    /// The levels of each one-hot column of an input.
    pub fn levels(&self, input: &str) -> &[Vec<String>] {
        self.transform(input).map_or(&[], |transform| &transform.levels)
    }

    pub(super) fn table(&self, input: &str) -> Option<&Columns> {
        if let Layout::Table(columns) = &self.entry(input)?.binding.layout { Some(columns) } else { None }
    }
}

fn no_table(input: &str) -> Cause {
    Cause::Malformed { input: input.into(), fault: "was not trained on a table" }
}
