//! The table of workloads, `workloads.json`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What is timed for each row of a group.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// `solve`, against the group's peer if it has one.
    Solve,
    /// `solve`, against a peer that minimises a nearby objective, with and without reading the file.
    Linear,
    /// `solve` of another form, against the C-form.
    Forms,
    /// `path`, against one `solve`.
    Path,
    /// `predict`.
    Predict,
    /// Reading the data alone.
    Read,
    /// `tune`.
    Tune,
    /// The Python package, which times itself.
    Python,
}

/// The limits on a group's ratios.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The least geometric mean.
    pub mean: Option<f64>,
    /// The least ratio of any row.
    pub least: Option<f64>,
    /// The greatest ratio of any row, where a ratio is a cost.
    pub most: Option<f64>,
}

/// Workloads that share a table and a target.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// Selects the group on the command line. Related groups share a name.
    pub name: String,
    pub title: String,
    /// Printed above the table.
    pub note: String,
    pub method: Method,
    /// A key of `CONTESTS` in `peers/main.py`.
    pub peer: Option<String>,
    #[serde(default)]
    pub target: Target,
    /// The seconds after which a command, ours or a peer's, is stopped.
    pub cap: f64,
    /// Whether to time AVX2 and one thread too.
    #[serde(default)]
    pub variants: bool,
    /// Whether the group runs only when named.
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub rows: Vec<Row>,
}

/// One workload. Files are named relative to the data folder.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    /// A catalogue model, or a file in `models/`.
    pub model: String,
    pub train: String,
    pub privileged: Option<String>,
    /// The LIBSVM file on which the fitted model is scored.
    pub test: Option<String>,
    /// Whether the score is the root mean squared error rather than the accuracy.
    #[serde(default)]
    pub regression: bool,
    /// Values for `--set`.
    #[serde(default)]
    pub set: Map<String, Value>,
    /// Values for `--grid`.
    #[serde(default)]
    pub grid: Map<String, Value>,
    /// Further arguments.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The known optimal value.
    pub optimum: Option<f64>,
    /// The model, and its parameter, that replace `model` and C.
    pub form: Option<(String, String)>,
}

impl Row {
    /// The data files that the row needs.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        [&self.train].into_iter().chain(&self.privileged).chain(&self.test)
    }
}

/// Every group, in the order in which they run.
pub fn load() -> serde_json::Result<Vec<Group>> {
    serde_json::from_str(include_str!("../workloads.json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_names_a_model_that_exists() {
        for row in load().unwrap().iter().flat_map(|group| &group.rows) {
            for model in [&row.model].into_iter().chain(row.form.as_ref().map(|form| &form.0)) {
                let file =
                    if model.ends_with(".fp") { format!("models/{model}") } else { format!("../../models/{model}.fp") };
                assert!(crate::source(&file).exists(), "{}: {file}", row.name);
            }
        }
    }
}
