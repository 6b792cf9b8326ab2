//! Data that is bound to a model's inputs, but not yet prepared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::bind::{self, Binding, Layout};
use crate::format::number::Tolerance;
use crate::labels::NO_CLASS;
use crate::texts::Texts;
use crate::{Cause, ClassWeight, Column, Dataset, Input, Labels, Missing, Options, Points, Recipe, Result, load};

/// The columns of a model's inputs as they were read.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub(crate) rows: usize,
    pub(crate) fields: Vec<Field>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) groups: Option<Vec<u32>>,
    pub(crate) kept: Vec<Kept>,
    pub(crate) files: Vec<PathBuf>,
    /// What was bound and what was ignored.
    pub(crate) notes: Vec<String>,
    /// What was in doubt in reading it.
    pub(crate) warnings: Vec<String>,
    /// The inputs that were left out at prediction, each with the number of rows that lack it.
    pub(crate) gaps: BTreeMap<String, usize>,
    pub(crate) options: Options,
    /// The rows that are left out for a missing cell; empty if none can be.
    incomplete: Vec<bool>,
}

/// The data of one input.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub binding: Binding,
    /// A missing number is NaN.
    pub column: Column,
    /// The one-hot columns of a features input.
    pub categories: Vec<Labels>,
    /// The labels of which `--positive` made one class.
    pub merged: Vec<String>,
}

/// A column whose text is copied to the output.
#[derive(Clone, Debug)]
pub struct Kept {
    /// The column's name.
    pub name: String,
    pub(crate) texts: Texts,
}

impl Kept {
    /// The text in a row of the source.
    pub fn cell(&self, row: usize) -> &str {
        &self.texts.values[self.texts.codes[row] as usize]
    }
}

impl Source {
    /// Reads the inputs from a file, where `-` is standard input. No path is needed if each has a file of its own.
    pub fn read(path: Option<&Path>, inputs: &[Input], options: &Options) -> Result<Self> {
        let inputs: Vec<_> = inputs.iter().map(|input| (input.name.as_str(), input.kind)).collect();
        load::load(path, &bind::requests(&inputs, options)?, options)?.set_aside_incomplete()?.settle_classes()
    }

    /// Takes data from memory. NaN is a missing value. The options that name columns do not apply.
    pub fn from_columns(
        columns: BTreeMap<String, Column>,
        weights: Option<Vec<f64>>,
        options: &Options,
    ) -> Result<Self> {
        let source = Self::from_memory(columns, options, |_| None)?;
        weights.iter().try_for_each(|weights| source.check_length("weights", weights.len()))?;
        Self { weights, ..source }.set_aside_incomplete()?.settle_classes()
    }

    pub(crate) fn empty(options: &Options) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    /// Checks the columns. Those that were `trained` on a table go by its names, and may be one-hot columns alone.
    pub(crate) fn from_memory<'a>(
        columns: BTreeMap<String, Column>,
        options: &Options,
        trained: impl Fn(&str) -> Option<&'a bind::Columns>,
    ) -> Result<Self> {
        let Options { scale, missing, class_weight, positive, .. } = options.clone();
        if *options != (Options { scale, missing, class_weight, positive, ..Options::default() }) {
            return Err(Cause::Unused { option: "naming columns".into(), reason: "data in memory has no names" }.into());
        }
        let rows = columns.values().next().map(Column::rows).filter(|&rows| rows > 0).ok_or(Cause::Empty)?;
        let mut source = Self { rows, ..Self::empty(options) };
        for (name, column) in columns {
            source.check_length(&name, column.rows())?;
            let names = trained(&name).filter(|table| table.is_named).map_or(&[][..], |table| &table.names);
            let column = validate(&name, names, column, options.tolerance())?;
            let width = if let Column::Features(matrix) = &column { matrix.width() } else { 1 };
            if width == 0 && trained(&name).is_none_or(|table| table.one_hot == 0) {
                return Err(Cause::Malformed { input: name, fault: "has no features" }.into());
            }
            let binding = Binding { file: 0, width, layout: Layout::Memory };
            source.fields.push(Field { name, binding, column, categories: Vec::new(), merged: Vec::new() });
        }
        Ok(source)
    }

    pub(crate) fn check_length(&self, name: &str, found: usize) -> Result<()> {
        let second = self.fields.first().map(|field| format!("`{}`", field.name)).unwrap_or_default();
        let mismatch = Cause::Rows { first: format!("`{name}`"), found, second, expected: self.rows };
        if found == self.rows { Ok(()) } else { Err(mismatch.into()) }
    }

    /// Gives each row a group, whose rows stay in one fold.
    pub fn with_groups(self, groups: Vec<u32>) -> Result<Self> {
        self.check_length("groups", groups.len())?;
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Names the features of inputs from memory, as if they stood side by side in a table, so that prediction finds
    /// them by name.
    pub fn with_names(mut self, mut names: BTreeMap<String, Vec<String>>) -> Result<Self> {
        let (table_width, mut start) = (names.values().map(Vec::len).sum(), 0);
        for Field { name, binding, .. } in &mut self.fields {
            let Some(names) = names.remove(name) else { continue };
            if names.len() != binding.width {
                return Err(Cause::Width { input: name.clone(), expected: names.len(), found: binding.width }.into());
            }
            let positions = (start..start + names.len()).collect();
            start += names.len();
            binding.layout = Layout::Table(bind::Columns { table_width, is_named: true, positions, names, one_hot: 0 });
        }
        Ok(self)
    }

    /// Checks the weights, and marks the rows that `--missing` leaves out.
    pub(crate) fn set_aside_incomplete(mut self) -> Result<Self> {
        let is_valid =
            |weight: f64| (0.0..f64::INFINITY).contains(&weight) || (weight.is_nan() && self.options.missing.is_some());
        if let Some((row, &weight)) = self.weights.iter().flatten().enumerate().find(|pair| !is_valid(*pair.1)) {
            return Err(Cause::Weight(weight).at_row(row));
        }
        let Some(missing) = self.options.missing else { return Ok(self) };
        let lacks = |field: &Field, row: usize| match &field.column {
            Column::Features(_) if missing == Missing::Mean => false,
            Column::Features(matrix) => {
                matrix.row(row).entries().any(|entry| entry.1.is_nan())
                    || field.categories.iter().any(|levels| levels.codes[row] == NO_CLASS)
            }
            Column::Labels(labels) => labels.codes[row] == NO_CLASS,
            Column::Values(values) => values[row].is_nan(),
        };
        let lacks_weight = |row: usize| self.weights.as_ref().is_some_and(|weights| weights[row].is_nan());
        self.incomplete =
            (0..self.rows).map(|row| lacks_weight(row) || self.fields.iter().any(|field| lacks(field, row))).collect();
        for field in &mut self.fields {
            if let Column::Labels(labels) = &mut field.column {
                if labels.classes.is_empty() {
                    return Err(Cause::NoRowsLeft.into());
                }
                labels.codes.iter_mut().filter(|code| **code == NO_CLASS).for_each(|code| *code = 0);
            }
        }
        Ok(self)
    }

    /// Applies `--positive`, and checks the classes and the options against the inputs.
    fn settle_classes(mut self) -> Result<Self> {
        let mut positive = self.options.positive.as_deref();
        for field in &mut self.fields {
            if let Column::Labels(labels) = &mut field.column {
                labels.check_count(&field.name)?;
                if let Some(label) = positive.take() {
                    field.merged = labels.set_positive(labels.find(label, "--positive")?);
                }
            }
        }
        let unused = |option: &str, reason| Err(Cause::Unused { option: option.into(), reason }.into());
        let has_features = self.fields.iter().any(|field| matches!(field.column, Column::Features(_)));
        match (self.first_labels(), &self.options) {
            (None, Options { positive: Some(_), .. }) => unused("--positive", "the model has no labels"),
            (None, Options { class_weight: Some(_), .. }) => unused("--class-weight", "the model has no labels"),
            (_, Options { scale: Some(_), .. }) if !has_features => unused("--scale", "the model has no features"),
            _ => Ok(self),
        }
    }

    /// The number of rows, including any that a missing cell or a weight of 0 keeps out of a [`Dataset`].
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of rows that lack an input, if [`Recipe::read`] left it out for that reason.
    pub fn gaps(&self, input: &str) -> Option<usize> {
        self.gaps.get(input).copied()
    }

    /// Each row's group.
    pub fn groups(&self) -> Option<&[u32]> {
        self.groups.as_deref()
    }

    /// The labels of an input.
    pub fn labels(&self, input: &str) -> Option<&Labels> {
        self.fields.iter().find(|field| field.name == input)?.labels()
    }

    fn first_labels(&self) -> Option<&Labels> {
        self.fields.iter().find_map(Field::labels)
    }

    /// The columns of `--keep`.
    pub fn kept(&self) -> &[Kept] {
        &self.kept
    }

    /// Every file that was read.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Fits the preparation on the given rows, or on all, and prepares them for training.
    pub fn fit(&self, rows: Option<&[usize]>) -> Result<(Recipe, Dataset)> {
        let (rows, weights) = self.training_rows(rows)?;
        let recipe = Recipe::fit(self, &rows);
        let dataset = recipe.prepare(self.select(&rows), rows, weights)?;
        Ok((recipe, dataset))
    }

    /// Fits the preparation on all rows, and prepares them in place.
    pub fn into_fit(self) -> Result<(Recipe, Dataset)> {
        let (rows, weights) = self.training_rows(None)?;
        let recipe = Recipe::fit(&self, &rows);
        let dataset = recipe.prepare(self.into_fields(&rows), rows, weights)?;
        Ok((recipe, dataset))
    }

    /// Those of the given rows, or of all, that no missing cell leaves out.
    pub(crate) fn complete_rows(&self, rows: Option<&[usize]>) -> Vec<usize> {
        let mut rows = rows.map_or_else(|| (0..self.rows).collect(), <[usize]>::to_vec);
        if !self.incomplete.is_empty() {
            rows.retain(|&row| !self.incomplete[row]);
        }
        rows
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The complete rows of positive weight, with their weights.
    fn training_rows(&self, rows: Option<&[usize]>) -> Result<(Vec<usize>, Option<Vec<f64>>)> {
        let mut rows = self.complete_rows(rows);
        let by_class = self.first_labels().zip(self.options.class_weight.as_ref());
        let by_class = by_class
            .map(|(labels, rule)| Ok::<_, crate::Error>((labels, self.class_weights(labels, rule, &rows)?)))
            .transpose()?;
        let weight = |row: usize| {
            self.weight(row) * by_class.as_ref().map_or(1.0, |(labels, weights)| weights[labels.codes[row] as usize])
        };
        let is_weighted = self.weights.is_some() || by_class.is_some();
        rows.retain(|&row| !is_weighted || weight(row) > 0.0);
        let weights: Option<Vec<f64>> = is_weighted.then(|| rows.iter().map(|&row| weight(row)).collect());
        match weights.iter().flatten().sum::<f64>() {
            _ if rows.is_empty() => Err(Cause::NoRowsLeft.into()),
            total if !total.is_finite() => Err(Cause::Weight(total).into()),
            _ => Ok((rows, weights)),
        }
    }

    fn class_weights(&self, labels: &Labels, rule: &ClassWeight, rows: &[usize]) -> Result<Vec<f64>> {
        let ClassWeight::Given(given) = rule else {
            let mut totals = vec![0.0; labels.classes.len()];
            rows.iter().for_each(|&row| totals[labels.codes[row] as usize] += self.weight(row));
            let share = totals.iter().sum::<f64>() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
            return Ok(totals.into_iter().map(|total| if total > 0.0 { share / total } else { 0.0 }).collect());
        };
        let mut weights = vec![1.0; labels.classes.len()];
        for &(ref label, weight) in given {
            if !(0.0..f64::INFINITY).contains(&weight) {
                return Err(Cause::Weight(weight).into());
            }
            weights[labels.find(label, "--class-weight")?] = weight;
        }
        Ok(weights)
    }

    /// A copy of the given rows of each input.
    pub(crate) fn select(&self, rows: &[usize]) -> Vec<Field> {
        self.fields.iter().map(|field| field.select(rows)).collect()
    }

    /// The given rows of each input, which are in rising order; they are not copied if they are all.
    pub(crate) fn into_fields(self, rows: &[usize]) -> Vec<Field> {
        if rows.len() == self.rows {
            self.fields
        } else {
            self.fields.into_iter().map(|field| field.select(rows)).collect()
        }
    }
}

impl Field {
    fn labels(&self) -> Option<&Labels> {
        if let Column::Labels(labels) = &self.column { Some(labels) } else { None }
    }

    fn select(&self, rows: &[usize]) -> Self {
        let (name, binding, column) = (self.name.clone(), self.binding.clone(), self.column.select(rows));
        let categories = self.categories.iter().map(|levels| levels.select(rows)).collect();
        Self { name, binding, column, categories, merged: self.merged.clone() }
    }
}

/// Checks that a column from memory is well formed and finite. Its features may have names.
fn validate(input: &str, names: &[String], column: Column, tolerance: Tolerance) -> Result<Column> {
    let malformed = |fault| Err(Cause::Malformed { input: input.into(), fault }.into());
    let judge = |row: usize, feature: usize, cell: &str| {
        let name = names.get(feature).map_or(input, String::as_str);
        tolerance.judge(cell).map(drop).map_err(|cause| cause.at_row(row).in_column(name))
    };
    let check = |row, (feature, value): (usize, f64)| {
        if value.is_finite() { Ok(()) } else { judge(row, feature, &value.to_string()) }
    };
    match &column {
        Column::Features(Points::Dense { rows, width, values }) if rows.checked_mul(*width) != Some(values.len()) => {
            return malformed("does not have rows × width values");
        }
        Column::Features(Points::Sparse(matrix)) if matrix.is_csc() => {
            return validate(input, names, Column::Features(Points::Sparse(matrix.to_csr())), tolerance);
        }
        Column::Features(matrix) if matrix.values().iter().all(|value| value.is_finite()) => {}
        Column::Features(matrix) => {
            (0..matrix.rows()).try_for_each(|row| matrix.row(row).entries().try_for_each(|entry| check(row, entry)))?;
        }
        Column::Labels(labels) => {
            for (row, &code) in labels.codes.iter().enumerate().filter(|pair| *pair.1 as usize >= labels.classes.len())
            {
                if code == NO_CLASS { judge(row, 0, "")? } else { return malformed("has a code without a class") }
            }
        }
        Column::Values(values) => values.iter().enumerate().try_for_each(|(row, &value)| check(row, (0, value)))?,
    }
    Ok(column)
}
