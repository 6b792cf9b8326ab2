//! How columns are bound and prepared: the data options of the command line.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::format::number::Tolerance;
use crate::{Cause, Error};

/// The data options. Columns are given by name, glob, range or position, separated by commas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Inputs with their columns, or with `@` and a file.
    pub bind: Vec<(String, String)>,
    /// The column of sample weights, or `@` and a file.
    pub weights: Option<String>,
    /// The column whose equal values stay in one fold, or `@` and a file.
    pub groups: Option<String>,
    /// Columns that no features input takes.
    pub drop: Vec<String>,
    /// Columns that become one indicator for each level.
    pub one_hot: Vec<String>,
    /// How features are scaled.
    pub scale: Option<Scale>,
    /// What becomes of missing cells; without it they are refused.
    pub missing: Option<Missing>,
    /// Weights for the classes of the first labels input.
    pub class_weight: Option<ClassWeight>,
    /// The class that is +1. Of more than two, the others become one.
    pub positive: Option<String>,
    /// Columns whose text is kept for the output.
    pub keep: Vec<String>,
    /// For prediction, the index that training's first feature has in a LIBSVM file: 0 or 1.
    pub first_index: Option<u32>,
}

impl Options {
    /// What the cells of an input that is needed may be besides numbers.
    pub(crate) fn tolerance(&self) -> Tolerance {
        if self.missing.is_some() { Tolerance::Missing } else { Tolerance::None }
    }
}

/// A scaling of each feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scale {
    /// To mean 0 and variance 1.
    Standard,
    /// To the interval from 0 to 1.
    Range,
}

/// A treatment of missing cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missing {
    /// Leave out their rows.
    Drop,
    /// Give a feature its mean, and leave out the rows that lack anything else.
    Mean,
}

/// Weights for classes.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    /// Every class gets the same total.
    Balanced,
    /// Labels with their weights; the others have weight 1.
    Given(Vec<(String, f64)>),
}

fn unknown(text: &str, expected: &'static str) -> Error {
    Cause::OptionValue { value: text.into(), expected }.into()
}

impl FromStr for Scale {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "standard" => Ok(Self::Standard),
            "range" => Ok(Self::Range),
            _ => Err(unknown(text, "`standard` or `range`")),
        }
    }
}

impl FromStr for Missing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "drop" => Ok(Self::Drop),
            "mean" => Ok(Self::Mean),
            _ => Err(unknown(text, "`drop` or `mean`")),
        }
    }
}

/// Reads `balanced`, or `LABEL=WEIGHT` items separated by commas.
impl FromStr for ClassWeight {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "balanced" {
            return Ok(Self::Balanced);
        }
        let item = |item: &str| {
            let (label, weight) = item.rsplit_once('=')?;
            Some((label.trim().to_owned(), weight.trim().parse().ok()?))
        };
        let items = text.split(',').map(item).collect::<Option<_>>();
        items.map(Self::Given).ok_or_else(|| unknown(text, "`balanced` or LABEL=WEIGHT"))
    }
}
