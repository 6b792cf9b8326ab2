//! The crate through its public interface, on files written by each test.

mod binding;
mod formats;
mod preparation;

use std::path::PathBuf;

use svmfp_data::{Column, Dataset, Input, Kind, Options, Points, Recipe, Result, Source};

/// A temporary folder of data files.
struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Writes a file, and gives the binding that takes it whole.
    fn at(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        format!("@{}", self.write(name, content).display())
    }
}

/// Inputs by name: `y` is labels, `t` is values, and any other is features.
fn inputs(names: &str) -> Vec<Input> {
    let kind = |name| match name {
        "y" => Kind::Labels,
        "t" => Kind::Values,
        _ => Kind::Features,
    };
    names.split(' ').map(|name| Input { name: name.into(), kind: kind(name) }).collect()
}

fn bind(pairs: &[(&str, &str)]) -> Options {
    Options {
        bind: pairs.iter().map(|&(input, columns)| (input.into(), columns.into())).collect(),
        ..Options::default()
    }
}

fn source(content: impl AsRef<[u8]>, names: &str, options: &Options) -> Result<Source> {
    Source::read(Some(&Files::new().write("train", content)), &inputs(names), options)
}

fn train(content: impl AsRef<[u8]>, names: &str, options: &Options) -> (Recipe, Dataset) {
    source(content, names, options).and_then(Source::into_fit).unwrap_or_else(|error| panic!("{error}"))
}

/// The message that refuses some training data, after the file's name.
fn refusal(content: impl AsRef<[u8]>, names: &str, options: &Options) -> String {
    let message = source(content, names, options).and_then(Source::into_fit).unwrap_err().to_string();
    message.split_once("/train").map_or(message.as_str(), |parts| &parts.1[2..]).to_owned()
}

fn predict(recipe: &Recipe, content: &str, options: &Options) -> Result<Dataset> {
    recipe.apply_owned(recipe.read(Some(&Files::new().write("test", content)), &["x"], options)?)
}

fn matrix<'a>(dataset: &'a Dataset, input: &str) -> &'a Points {
    let Column::Features(matrix) = &dataset.columns[input] else { panic!("{input} is not features") };
    matrix
}

fn rows(dataset: &Dataset, input: &str) -> Vec<Vec<f64>> {
    match matrix(dataset, input) {
        Points::Dense { width, values, .. } => values.chunks(*width).map(<[f64]>::to_vec).collect(),
        Points::Sparse(matrix) => matrix.outer_iterator().map(|row| row.to_dense().to_vec()).collect(),
    }
}

/// The classes of `y`, and each row's.
fn labels(dataset: &Dataset) -> (Vec<&str>, Vec<u32>) {
    let Column::Labels(labels) = &dataset.columns["y"] else { panic!("y is not labels") };
    (labels.classes.iter().map(String::as_str).collect(), labels.codes.clone())
}

#[track_caller]
fn assert_starts(message: String, start: &str) {
    assert!(message.starts_with(start), "`{message}` does not start with `{start}`");
}
