//! What training learnt about its data: where each input is found and how it is prepared.

mod memory;
mod unseen;

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::bind::{self, Binding, Layout};
use crate::dataset::gather;
use crate::error::{abridged, count, printable};
use crate::source::Field;
use crate::transform::Transform;
use crate::{Cause, Column, Dataset, Error, Kind, Missing, Options, Points, Result, Scale, Source, load, statistics};

pub use memory::OneHot;

/// The bindings and the fitted preparation of a model's inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    entries: Vec<Entry>,
    missing: Option<Missing>,
    summary: Vec<String>,
    /// The labels of which `--positive` made one class, if they are known. They are not serialised with the rest.
    #[serde(skip)]
    pub merged_labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    name: String,
    binding: Binding,
    step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Step {
    Features(Transform),
    Labels { classes: Vec<String>, merged: bool },
    Values,
}

impl Recipe {
    /// Fits the preparation on some complete rows of positive weight.
    pub(crate) fn fit(source: &Source, rows: &[usize]) -> Self {
        let entries: Vec<Entry> = source.fields.iter().map(|field| Entry::fit(field, source, rows)).collect();
        let mut summary = source.notes.clone();
        for (entry, field) in entries.iter().zip(&source.fields) {
            let remarks = entry.remarks(field, rows, &source.options);
            summary.extend(remarks.into_iter().map(|remark| format!("{}: {remark}", entry.name)));
        }
        let incomplete = source.options.missing.map_or(0, |_| source.rows - source.complete_rows(None).len());
        if incomplete > 0 {
            summary.push(format!("left out: {} with a missing cell", count(incomplete, "row")));
        }
        let merged_labels = source.fields.iter().flat_map(|field| field.merged.clone()).collect();
        Self { entries, missing: source.options.missing, summary, merged_labels }
    }

    /// Reads data for prediction: the `needed` inputs, and the other labels and values where the data has them in
    /// every row. Of the options, `bind`, `keep`, `weights`, `groups` and `first_index` apply.
    pub fn read(&self, path: Option<&Path>, needed: &[&str], options: &Options) -> Result<Source> {
        let Options { bind, keep, weights, groups, first_index, .. } = options.clone();
        let options = Options { bind, keep, weights, groups, first_index, missing: self.missing, ..Options::default() };
        let is_needed = |entry: &Entry| needed.contains(&entry.name.as_str());
        let wanted: Vec<&Entry> =
            self.entries.iter().filter(|entry| is_needed(entry) || entry.kind() != Kind::Features).collect();
        let inputs: Vec<_> = wanted.iter().map(|entry| (entry.name.as_str(), entry.kind())).collect();
        let mut requests = bind::requests(&inputs, &options)?;
        for (request, entry) in requests.iter_mut().zip(wanted) {
            request.optional = !is_needed(entry) && request.selection.is_none() && request.file.is_none();
            request.trained = Some(&entry.binding);
        }
        load::load(path, &requests, &options).map_err(Error::at_prediction)?.set_aside_incomplete()
    }

    /// Prepares the given rows, or all, without those that `--missing` leaves out. Labels follow the classes of
    /// training, and any other class comes after them. A sparse matrix may be wider than in training.
    pub fn apply(&self, source: &Source, rows: Option<&[usize]>) -> Result<Dataset> {
        let rows = source.complete_rows(rows);
        let weights = source.weights.as_ref().map(|weights| gather(weights, &rows));
        self.prepare(source.select(&rows), rows, weights)
    }

    /// Prepares all rows like [`Self::apply`], but in place.
    pub fn apply_owned(&self, source: Source) -> Result<Dataset> {
        let rows = source.complete_rows(None);
        let weights = source.weights.as_ref().map(|weights| gather(weights, &rows));
        self.prepare(source.into_fields(&rows), rows, weights)
    }

    pub(crate) fn prepare(&self, fields: Vec<Field>, origin: Vec<usize>, weights: Option<Vec<f64>>) -> Result<Dataset> {
        let prepare = |field: Field| match self.entry(&field.name) {
            Some(entry) => Ok((entry.name.clone(), entry.apply(field)?)),
            None => Err(Cause::Malformed { input: field.name, fault: "is not an input of the model" }.into()),
        };
        let columns = fields.into_iter().map(prepare).collect::<Result<_>>()?;
        Ok(Dataset { rows: origin.len(), columns, weights, origin })
    }

    /// Whether its parts agree, as they do in any that was fitted. One that was read from a file must be checked.
    pub fn is_consistent(&self) -> bool {
        let names: BTreeSet<_> = self.entries.iter().map(|entry| &entry.name).collect();
        names.len() == self.entries.len() && self.entries.iter().all(Entry::is_consistent)
    }

    /// What an input holds.
    pub fn kind(&self, input: &str) -> Option<Kind> {
        self.entry(input).map(Entry::kind)
    }

    fn entry(&self, input: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == input)
    }

    fn transform(&self, input: &str) -> Option<&Transform> {
        if let Step::Features(transform) = &self.entry(input)?.step { Some(transform) } else { None }
    }

    /// The number of prepared features of an input.
    pub fn width(&self, input: &str) -> Option<usize> {
        self.transform(input).map(Transform::output_width)
    }

    /// The name of a prepared feature: its column's, `column=level` for an indicator, or else its index in a LIBSVM
    /// file or its position from 1.
    pub fn feature_name(&self, input: &str, feature: usize) -> Option<String> {
        self.entry(input)?.feature_name(feature)
    }

    /// The names of all prepared features of an input, made as they are asked for.
    pub fn feature_names(&self, input: &str) -> impl Iterator<Item = String> {
        (0..self.width(input).unwrap_or(0)).filter_map(move |feature| self.feature_name(input, feature))
    }

    /// The names of an input's columns in training, if they had any.
    pub fn column_names(&self, input: &str) -> Option<&[String]> {
        self.table(input).filter(|columns| columns.is_named).map(|columns| &columns.names[..])
    }

    /// The index that the first feature has in a LIBSVM file: 0 if the training file used it, and else 1.
    pub fn first_index(&self, input: &str) -> u32 {
        match self.entry(input).map(|entry| &entry.binding.layout) {
            Some(&Layout::Libsvm { first_index }) => first_index,
            _ => 1,
        }
    }

    /// The classes of a labels input.
    pub fn classes(&self, input: &str) -> Option<&[String]> {
        if let Step::Labels { classes, .. } = &self.entry(input)?.step { Some(classes) } else { None }
    }

    /// Whether the model sees an input's features as they are in the data.
    pub fn is_identity(&self, input: &str) -> bool {
        self.transform(input).is_none_or(Transform::is_identity)
    }

    /// Short lines on what was bound, ignored and prepared in training.
    pub fn describe(&self) -> Vec<String> {
        self.summary.clone()
    }
}

impl Entry {
    fn fit(field: &Field, source: &Source, rows: &[usize]) -> Self {
        let step = match &field.column {
            Column::Features(matrix) => Step::Features(Transform::fit(
                matrix,
                &field.categories,
                rows,
                |row| source.weight(row),
                &source.options,
            )),
            Column::Labels(labels) => {
                let classes = labels.present(rows);
                Step::Labels { merged: !field.merged.is_empty() && classes.len() == 2, classes }
            }
            Column::Values(_) => Step::Values,
        };
        Self { name: field.name.clone(), binding: field.binding.clone(), step }
    }

    fn is_consistent(&self) -> bool {
        let Binding { width, layout, .. } = &self.binding;
        let (one_hot, fits_step) = match &self.step {
            Step::Features(transform) => (transform.levels.len(), transform.is_consistent(*width)),
            Step::Labels { classes, merged } => (0, *width == 1 && (!merged || classes.len() == 2)),
            Step::Values => (0, *width == 1),
        };
        fits_step
            && match layout {
                Layout::Memory => one_hot == 0,
                Layout::Libsvm { first_index } => one_hot == 0 && *first_index <= 1,
                Layout::Table(columns) => {
                    columns.one_hot == one_hot
                        && [columns.names.len(), columns.positions.len()] == [width + one_hot; 2]
                        && columns.positions.iter().all(|&position| position < columns.table_width)
                }
            }
    }

    fn kind(&self) -> Kind {
        match self.step {
            Step::Features(_) => Kind::Features,
            Step::Labels { .. } => Kind::Labels,
            Step::Values => Kind::Values,
        }
    }

    fn apply(&self, field: Field) -> Result<Column> {
        let malformed = |fault| Err(Cause::Malformed { input: self.name.clone(), fault }.into());
        match (&self.step, field.column) {
            (Step::Features(transform), _) if field.categories.len() != transform.levels.len() => {
                malformed("was trained with one-hot columns, and needs a table")
            }
            (Step::Features(transform), Column::Features(matrix)) => {
                let (expected, found) = (self.binding.width, matrix.width());
                let is_open_ended = matches!(matrix, Points::Sparse(_)) && field.binding.layout != Layout::Memory;
                if found != expected && !(is_open_ended && field.categories.is_empty()) {
                    return Err(Cause::Width { input: self.name.clone(), expected, found }.into());
                }
                Ok(Column::Features(transform.apply(matrix, &field.categories)))
            }
            (Step::Labels { classes, merged }, Column::Labels(labels)) => {
                Ok(Column::Labels(labels.recode(classes, *merged)))
            }
            (Step::Values, values @ Column::Values(_)) => Ok(values),
            _ => malformed("holds another kind of data than in training"),
        }
    }

    fn feature_name(&self, feature: usize) -> Option<String> {
        let (Step::Features(transform), width) = (&self.step, self.binding.width) else { return None };
        match &self.binding.layout {
            Layout::Memory => Some((feature + 1).to_string()),
            Layout::Libsvm { first_index } => Some((feature + *first_index as usize).to_string()),
            Layout::Table(columns) if feature < width => columns.names.get(feature).cloned(),
            Layout::Table(columns) => {
                let columns = columns.names[width..].iter().zip(&transform.levels);
                let mut indicators = columns.flat_map(|(name, levels)| levels.iter().map(move |level| (name, level)));
                indicators.nth(feature - width).map(|(name, level)| format!("{name}={level}"))
            }
        }
    }

    /// What the summary says of this input's preparation.
    fn remarks(&self, field: &Field, rows: &[usize], options: &Options) -> Vec<String> {
        match (&self.step, &field.column) {
            (Step::Features(transform), Column::Features(matrix)) => {
                let indicators = transform.output_width() - self.binding.width;
                let one_hot = format!(
                    "{} as {}",
                    count(transform.levels.len(), "one-hot column"),
                    count(indicators, "indicator")
                );
                let scaling = match (options.scale, transform.shifts) {
                    (Some(Scale::Standard), true) => Some("scaled to mean 0 and variance 1".into()),
                    (Some(Scale::Standard), false) => {
                        Some("scaled to variance 1, and not shifted, to stay sparse".into())
                    }
                    (Some(Scale::Range), true) => Some("scaled to the range 0 to 1".into()),
                    (Some(Scale::Range), false) => {
                        Some("scaled to a range of 1, and not shifted, to stay sparse".into())
                    }
                    (None, _) => self.imbalance(matrix, rows),
                };
                let filled = (options.missing == Some(Missing::Mean)).then(|| "missing values take the mean".into());
                [(indicators > 0).then_some(one_hot), filled, scaling].into_iter().flatten().collect()
            }
            (Step::Labels { classes, .. }, _) => match &classes[..] {
                [negative, positive] if negative == "-1" && positive == "1" => Vec::new(),
                [negative, positive] => vec![format!("{} is +1, {} is −1", printable(positive), printable(negative))],
                [only] => vec![format!("one class ({})", printable(only))],
                _ => vec![format!("{} classes ({})", classes.len(), abridged(classes, 6))],
            },
            _ => Vec::new(),
        }
    }

    fn imbalance(&self, matrix: &Points, rows: &[usize]) -> Option<String> {
        let [wide, narrow] = statistics::imbalance(matrix, rows)?;
        let name = |feature: usize| printable(&self.feature_name(feature).unwrap_or_default());
        let (orders, wide, narrow) = ((wide.1.log10() - narrow.1.log10()).round(), name(wide.0), name(narrow.0));
        Some(format!(
            "features `{wide}` and `{narrow}` differ in scale by {orders} orders of magnitude; consider --scale standard"
        ))
    }
}
