//! What can be wrong with data, and where.

use std::fmt;

use crate::limits;

/// The result of reading or preparing data.
pub type Result<T> = std::result::Result<T, Error>;

/// A cause, with its place as far as it has one.
#[derive(Debug)]
pub struct Error(Box<(Place, Cause)>);

/// A position in the data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The file, as the user named it.
    pub file: Option<String>,
    /// The line of a text file, from 1.
    pub line: Option<usize>,
    /// The row of an array, from 1.
    pub row: Option<usize>,
    /// The column's name.
    pub column: Option<String>,
}

/// Why data is refused. Each message explains its fields.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cause {
    #[error("cannot be read: {}", io_fault(.0))]
    Io(#[from] std::io::Error),
    #[error("the data does not fit in memory; use fewer rows or columns")]
    Memory(#[from] std::collections::TryReserveError),
    #[error("this is not a text table, a LIBSVM file or a .npy array; save it as CSV")]
    Binary,
    #[error("this is not {0} text like the lines before it; save the file as UTF-8")]
    Encoding(&'static str),
    #[error("the line is longer than the limit of {} MiB, or a quote in it is never closed", limits::LINE_BYTES >> 20)]
    LineLength,
    #[error("the table has more than the limit of {} columns; use the LIBSVM format", limits::COLUMNS)]
    TooWide,
    #[error("there are no data rows")]
    Empty,
    #[error("a quoted cell does not end with a quote; a quote inside it is written twice")]
    Quote,
    #[error("the row has {} where the table has {expected}", count(*found, "cell"))]
    Ragged { found: usize, expected: usize },
    #[error("the row mixes numbers with text such as {}: correct it, or put column names above it", quoted(.0))]
    HeaderOrData(String),
    #[error("the last row, {}, sums the others; delete it", quoted(.0))]
    Totals(String),
    #[error("{} is not a number", quoted(.0))]
    NotANumber(String),
    #[error(
        "{} is not a number; correct it, or give the column to --one-hot if it holds categories, or to --drop",
        quoted(.0)
    )]
    TextFeature(String),
    #[error(
        "{} is not a number, and the column looks like a row identifier; leave it out with --drop, give it to \
         --one-hot if it holds categories, or remove the units if it holds amounts",
        quoted(.0)
    )]
    TextIdentifier(String),
    #[error(
        "{} is ambiguous: write numbers without thousands separators, and with one decimal mark throughout",
        quoted(.0)
    )]
    Separators(String),
    #[error("{} is not a finite number", quoted(.0))]
    Infinite(String),
    #[error("{}; fill it in, or train with --missing drop or --missing mean", gap(.0))]
    MissingCell(String),
    #[error("{} is not of the form index:value", quoted(.0))]
    Pair(String),
    #[error("{} is not one label: a line has a single label, written with a decimal point if it needs one", quoted(.0))]
    SeveralLabels(String),
    #[error("the index of {} is above the limit of {}", quoted(.0), limits::FEATURE_INDEX)]
    FeatureIndex(String),
    #[error("index {0} occurs twice")]
    RepeatedIndex(u32),
    #[error(
        "it has {} index 0 and ends at {last}, while training had {trained}, so it is unclear whether it counts from 0 \
         or from 1; give the index that training's first feature has here, as --first-index 0 or --first-index 1",
        if *has_zero { "an" } else { "no" }
    )]
    FirstIndex { has_zero: bool, last: u32, trained: String },
    #[error("the array has {0}; save numbers in one or two dimensions, or text labels in one")]
    Array(String),
    #[error(
        "the array has the type {0}; save numbers with `astype(float)`, or one column of labels with `astype(str)`"
    )]
    ArrayType(String),
    #[error("the file holds several arrays; join them with `numpy.concatenate`, or save each in a file of its own")]
    SeveralArrays,
    #[error("no column matches {}{}; the columns are {}", quoted(wanted), suggest(nearest), list(columns))]
    NoColumn { wanted: String, nearest: Option<String>, columns: Vec<String> },
    #[error("more than one column is named {}; rename or drop one", quoted(.0))]
    RepeatedColumn(String),
    #[error("`{input}` has no column: choose with --bind {input}=COLUMNS among {}", list(columns))]
    Unbound { input: String, columns: Vec<String> },
    #[error(
        "`{input}` goes by position, since this table or that of training has no header, but this has {} and that had \
         {trained}; choose {} with --bind {input}=COLUMNS",
        count(*found, "column"),
        count(*needed, "column")
    )]
    Positions { input: String, found: usize, trained: usize, needed: usize },
    #[error(
        "the rows are empty after column {filled}, which may be missing cells or a delimiter at the end of each line; \
         add a header, or choose with --bind {input}=COLUMNS"
    )]
    BlankColumn { input: String, filled: usize },
    #[error("`{input}` takes {}, but gets {found}", count(*expected, "column"))]
    Width { input: String, expected: usize, found: usize },
    #[error("`{0}` has no data: give a DATA file, or --bind {0}=@FILE")]
    NoData(String),
    #[error("a LIBSVM file gives one features input and one label; give `{0}` a file of its own, as @FILE")]
    NotInLibsvm(String),
    #[error("--bind names {}, but the inputs to bind are {}", quoted(name), list(inputs))]
    UnknownInput { name: String, inputs: Vec<String> },
    #[error("`{0}` is bound twice; separate its columns with commas")]
    BoundTwice(String),
    #[error("this looks like a row identifier; leave it out with --drop, or name it in --bind {0}=COLUMNS to use it")]
    Identifier(String),
    #[error("{} has {}, but {} has {expected}", first, count(*found, "row"), second)]
    Rows { first: String, found: usize, second: String, expected: usize },
    #[error("{option} has no effect: {reason}")]
    Unused { option: String, reason: &'static str },
    #[error("expected {expected}, not {}", quoted(value))]
    OptionValue { value: String, expected: &'static str },
    #[error(
        "`{input}` has {classes} different labels in {rows} rows, too many for classes (at most {}, of two rows each \
         on average); for a continuous target use a regression model, such as svr",
        limits::CLASSES
    )]
    Classes { input: String, classes: usize, rows: usize },
    #[error("{} and {} would count as different; spell them alike, or clearly apart", quoted(.0), quoted(.1))]
    SimilarLabels(String, String),
    #[error("the label {} is the only one that is not a number", quoted(.0))]
    StrayLabel(String),
    #[error("{option} names {}, but the classes are {}", quoted(label), list(classes))]
    UnknownClass { option: &'static str, label: String, classes: Vec<String> },
    #[error("the weight {0} is not a finite number of at least 0")]
    Weight(f64),
    #[error("no rows are left: each has weight 0 or a missing cell")]
    NoRowsLeft,
    #[error("`{input}` {fault}")]
    Malformed { input: String, fault: &'static str },
}

impl Error {
    /// Where the fault is.
    pub fn place(&self) -> &Place {
        &self.0.0
    }

    /// What the fault is.
    pub fn cause(&self) -> &Cause {
        &self.0.1
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.0.0.file = Some(file.into());
        self
    }

    /// Without the advice that only training can follow.
    pub(crate) fn at_prediction(mut self) -> Self {
        if let Cause::TextFeature(cell) | Cause::TextIdentifier(cell) = &mut self.0.1 {
            self.0.1 = Cause::NotANumber(std::mem::take(cell));
        }
        self
    }

    pub(crate) fn in_column(mut self, column: &str) -> Self {
        self.0.0.column = Some(column.into());
        self
    }
}

impl Cause {
    pub(crate) fn at(self, place: Place) -> Error {
        Error(Box::new((place, self)))
    }

    pub(crate) fn at_line(self, line: usize) -> Error {
        self.at(Place { line: Some(line), ..Place::default() })
    }

    /// Places the cause at a row counted from 0.
    pub(crate) fn at_row(self, row: usize) -> Error {
        self.at(Place { row: Some(row + 1), ..Place::default() })
    }
}

impl<T: Into<Cause>> From<T> for Error {
    fn from(cause: T) -> Self {
        cause.into().at(Place::default())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { file, line, row, column } = self.place();
        let parts = [
            file.clone(),
            line.map(|line| format!("line {line}")),
            row.map(|row| format!("row {row}")),
            column.as_ref().map(|column| format!("column {}", quoted(column))),
        ];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        write!(out, "{place}{}{}", if place.is_empty() { "" } else { ": " }, self.cause())
    }
}

impl std::error::Error for Error {}

/// A user's text, cut short and with its control characters and unseen spaces escaped.
pub(crate) fn printable(text: &str) -> String {
    const LONGEST: usize = 48;
    let is_unseen = |c: char| c.is_control() || matches!(c, '\u{a0}' | '\u{200b}' | '\u{202f}' | '\u{feff}');
    let escape = |c: char| if is_unseen(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().take(LONGEST).map(escape).chain(text.chars().nth(LONGEST).map(|_| "…".into())).collect()
}

pub(crate) fn quoted(text: &str) -> String {
    format!("`{}`", printable(text))
}

fn io_fault(error: &std::io::Error) -> String {
    if error.kind() == std::io::ErrorKind::UnexpectedEof { "the file is cut short".into() } else { error.to_string() }
}

fn gap(cell: &str) -> String {
    if cell.is_empty() { "the value is missing".into() } else { format!("{} is a missing value", quoted(cell)) }
}

fn suggest(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|name| format!(" (did you mean {}?)", quoted(name))).unwrap_or_default()
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn list(names: &[String]) -> String {
    abridged(names, 40)
}

/// The names, with the middle ones left out if there are more than `most`.
pub(crate) fn abridged(names: &[impl AsRef<str>], most: usize) -> String {
    let join = |names: &[_]| names.iter().map(|name| printable(AsRef::as_ref(name))).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".into(),
        length if length <= most => join(names),
        length => format!("{}, …, {}", join(&names[..most - 2]), join(&names[length - 1..])),
    }
}
