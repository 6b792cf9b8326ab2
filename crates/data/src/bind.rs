//! Decides which columns of a table each input takes.

use serde::{Deserialize, Serialize};

use crate::header::{Header, fold};
use crate::{Cause, Kind, Options, Result, rebind};

/// What some columns are read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Input(Kind),
    Weights,
    Groups,
    Keep,
}

/// An input, or an option that takes columns.
#[derive(Clone, Debug)]
pub(crate) struct Request<'a> {
    pub name: &'a str,
    pub role: Role,
    /// The user's selection of columns.
    pub selection: Option<&'a str>,
    /// The file of its own that the user gave it.
    pub file: Option<&'a str>,
    /// Whether it is read only if the data has it.
    pub optional: bool,
    /// At prediction, where it was found in training.
    pub trained: Option<&'a Binding>,
}

/// Where an input's data came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binding {
    /// The position of the file among those read.
    pub file: usize,
    /// The number of features, before one-hot columns are expanded and without them.
    pub width: usize,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Layout {
    Memory,
    Libsvm { first_index: u32 },
    Table(Columns),
}

/// Some columns of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    pub table_width: usize,
    pub is_named: bool,
    /// The positions, with the one-hot columns last.
    pub positions: Vec<usize>,
    pub names: Vec<String>,
    pub one_hot: usize,
}

/// The columns that a request gets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    /// With the one-hot columns last.
    pub columns: Vec<usize>,
    pub one_hot: usize,
    /// Whether it got them only because nothing else took them.
    pub is_leftover: bool,
}

impl<'a> Request<'a> {
    /// A request for what the user wrote: columns, or `@` and a file.
    pub fn new(name: &'a str, role: Role, written: Option<&'a str>) -> Self {
        let file = written.and_then(|text| text.strip_prefix('@'));
        Self { name, role, selection: written.filter(|_| file.is_none()), file, optional: false, trained: None }
    }

    pub fn is_features(&self) -> bool {
        self.role == Role::Input(Kind::Features)
    }

    /// Whether features get its column only by naming it.
    pub fn reserves(&self) -> bool {
        !self.is_features() && self.role != Role::Keep
    }

    /// The columns that it had in training, if it had a table's.
    pub fn trained_columns(&self) -> Option<&'a Columns> {
        match &self.trained?.layout {
            Layout::Table(columns) => Some(columns),
            _ => None,
        }
    }
}

/// The requests of the inputs, as `--bind` directs them, and of the options that take columns.
pub(crate) fn requests<'a>(inputs: &[(&'a str, Kind)], options: &'a Options) -> Result<Vec<Request<'a>>> {
    for (at, (name, _)) in options.bind.iter().enumerate() {
        if !inputs.iter().any(|input| input.0 == name) {
            let inputs = inputs.iter().map(|input| input.0.to_owned()).collect();
            return Err(Cause::UnknownInput { name: name.clone(), inputs }.into());
        } else if options.bind[..at].iter().any(|earlier| earlier.0 == *name) {
            return Err(Cause::BoundTwice(name.clone()).into());
        }
    }
    let bound = |name: &str| options.bind.iter().find(|pair| pair.0 == name).map(|pair| pair.1.as_str());
    let inputs = inputs.iter().map(|&(name, kind)| Request::new(name, Role::Input(kind), bound(name)));
    let weights = options.weights.iter().map(|text| Request::new("--weights", Role::Weights, Some(text)));
    let groups = options.groups.iter().map(|text| Request::new("--groups", Role::Groups, Some(text)));
    let kept = options.keep.iter().map(|text| Request::new("--keep", Role::Keep, Some(text)));
    Ok(inputs.chain(weights).chain(groups).chain(kept).collect())
}

/// The number that follows a prefix of the given length, with or without an underscore.
fn trailing_number(name: &str, prefix: usize) -> Option<u64> {
    name.get(prefix..)?.trim_start_matches('_').parse().ok()
}

/// The columns of a table that `--drop` and `--one-hot` name.
pub(crate) struct Marks {
    pub dropped: Vec<bool>,
    pub one_hot: Vec<bool>,
}

impl Marks {
    /// Marks the columns of several tables. Each item must match in one; a position counts in the first alone.
    pub fn new(headers: &[&Header], options: &Options) -> Result<Vec<Self>> {
        let (dropped, one_hot) =
            (mark(headers, &options.drop, "--drop")?, mark(headers, &options.one_hot, "--one-hot")?);
        Ok(dropped.into_iter().zip(one_hot).map(|(dropped, one_hot)| Self { dropped, one_hot }).collect())
    }
}

fn mark(headers: &[&Header], selections: &[String], option: &str) -> Result<Vec<Vec<bool>>> {
    let mut marks: Vec<_> = headers.iter().map(|header| vec![false; header.width()]).collect();
    for selection in selections {
        let Some(first) = headers.first() else {
            return Err(Cause::Unused { option: option.into(), reason: "the data has no columns to name" }.into());
        };
        let is_name = headers.iter().any(|header| matches!(header.find(selection), Ok(Some(_))));
        for item in selection.split(|c| c == ',' && !is_name).map(str::trim) {
            let is_positional = item == "last" || !item.contains(char::is_alphabetic);
            let mut found = false;
            for (header, marks) in headers.iter().zip(&mut marks).take(if is_positional { 1 } else { usize::MAX }) {
                header.matches(item)?.into_iter().for_each(|column| (marks[column], found) = (true, true));
            }
            if !found {
                return Err(first.no_column(item));
            }
        }
    }
    Ok(marks)
}

/// Binds the requests that share a table. An optional request that it cannot serve gets `None`.
pub(crate) struct Binder<'a> {
    pub header: &'a Header,
    pub marks: &'a Marks,
    pub requests: &'a [&'a Request<'a>],
    /// The requests on all files.
    pub all: &'a [Request<'a>],
}

impl Binder<'_> {
    pub fn bind(&self) -> Result<Vec<Option<Choice>>> {
        let mut free = vec![true; self.header.width()];
        let take = |free: &mut [bool], choice: &Choice| choice.columns.iter().for_each(|&column| free[column] = false);
        for request in self.requests.iter().filter(|request| request.reserves()) {
            self.stated(request, &free)?.inspect(|choice| take(&mut free, choice));
        }
        let mut choices =
            self.requests.iter().map(|request| self.stated(request, &free)).collect::<Result<Vec<_>>>()?;
        free.iter_mut().zip(&self.marks.dropped).for_each(|(free, dropped)| *free &= !dropped);
        let open = |choices: &[Option<Choice>]| -> Vec<usize> {
            let is_open = |request: &Request| request.is_features() && request.selection.is_none();
            (0..choices.len()).filter(|&at| choices[at].is_none() && is_open(self.requests[at])).collect()
        };
        let several = open(&choices).len() > 1;
        for at in open(&choices).into_iter().filter(|&at| self.requests[at].file.is_none()) {
            choices[at] = self.numbered(self.requests[at].name, &free, several);
        }
        choices.iter().flatten().for_each(|choice| take(&mut free, choice));
        let open = open(&choices);
        for &at in open.iter().filter(|&&at| open.len() == 1 || self.requests[at].file.is_some()) {
            choices[at] = self.leftover(self.requests[at], &free)?;
        }
        self.check(&choices)?;
        Ok(choices)
    }

    /// The columns that the user, the training data or a column of the input's own name settle.
    fn stated(&self, request: &Request, free: &[bool]) -> Result<Option<Choice>> {
        let selected = request.selection.map(|selection| self.select(request, selection, free)).transpose()?;
        if let Some(trained) = request.trained_columns() {
            return rebind::find(self, request, trained, selected);
        }
        Ok(match selected {
            Some(columns) if request.is_features() => {
                self.features(columns.into_iter().filter(|&column| !self.marks.dropped[column]), false)
            }
            Some(columns) => Some(Choice { columns, ..Choice::default() }),
            None if request.is_features() => None,
            None => {
                let only = (request.file.is_some() && self.header.width() == 1).then_some(0);
                let column = only.or(self.header.find(request.name.trim_start_matches('-'))?);
                column.map(|column| Choice { columns: vec![column], ..Choice::default() })
            }
        })
    }

    /// The columns of a selection. For features, a range or a glob takes only free ones.
    fn select(&self, request: &Request, selection: &str, free: &[bool]) -> Result<Vec<usize>> {
        let mut columns = self.header.select(selection)?;
        // Without names, prediction only guesses where the targets are, and a selection that fits overrules the guess.
        let overrules = |own: &Columns| !(own.is_named && self.header.is_named) && own.names.len() == columns.len();
        if request.is_features() && !request.trained_columns().is_some_and(overrules) {
            let outright = self.header.outright(selection);
            columns.retain(|column| free[*column] || outright.contains(column));
        }
        Ok(columns)
    }

    fn features(&self, columns: impl Iterator<Item = usize>, is_leftover: bool) -> Option<Choice> {
        let (one_hot, mut columns): (Vec<_>, Vec<_>) = columns.partition(|&column| self.marks.one_hot[column]);
        columns.extend(&one_hot);
        (!columns.is_empty()).then_some(Choice { columns, one_hot: one_hot.len(), is_leftover })
    }

    /// The columns `x1`, `x2`, … and `x_…` of an input `x` in the order of their numbers, without those of an input
    /// with a longer name. Among several inputs, a column `x` will do as well.
    fn numbered(&self, input: &str, free: &[bool], several: bool) -> Option<Choice> {
        let follows = |name: &str, input: &str| {
            let is_suffix = |rest: &str| rest.starts_with('_') || rest.bytes().all(|byte| byte.is_ascii_digit());
            name.strip_prefix(input).is_some_and(|rest| is_suffix(rest) && (several || !rest.is_empty()))
        };
        let rivals = self.all.iter().filter(|other| other.is_features() && other.name.len() > input.len());
        let rivals: Vec<&str> = rivals.map(|other| other.name).collect();
        let length = input.len();
        let columns = |spell: fn(&str) -> String| {
            let (input, rivals) = (spell(input), rivals.iter().map(|rival| spell(rival)).collect::<Vec<_>>());
            let belongs = move |&column: &usize| {
                let name = spell(self.header.name(column));
                free[column] && follows(&name, &input) && !rivals.iter().any(|rival| follows(&name, rival))
            };
            let mut columns: Vec<usize> = (0..self.header.width()).filter(belongs).collect();
            columns.sort_by_cached_key(|&column| trailing_number(self.header.name(column), length));
            self.features(columns.into_iter(), false)
        };
        let has_twin = self.all.iter().any(|other| other.name != input && fold(other.name) == fold(input));
        if has_twin { columns(str::to_owned) } else { columns(fold) }
    }

    /// The free columns, without any that is named as an input read from another file: it would leak the target.
    fn leftover(&self, request: &Request, free: &[bool]) -> Result<Option<Choice>> {
        let mut free = free.to_vec();
        for other in self.all.iter().filter(|other| !other.is_features() && other.file != request.file) {
            if let Some(column) = self.header.find(other.selection.unwrap_or(other.name))? {
                free[column] = false;
            }
        }
        Ok(self.features((0..free.len()).filter(|&column| free[column]), request.trained.is_none()))
    }

    fn check(&self, choices: &[Option<Choice>]) -> Result<()> {
        // A missing target is the likelier mistake, so it is reported first.
        let mut pairs: Vec<_> = self.requests.iter().zip(choices).collect();
        pairs.sort_by_key(|pair| pair.0.is_features());
        for (request, choice) in pairs {
            let (input, columns) = (request.name.to_owned(), self.header.names());
            let found = match choice {
                Some(choice) => choice.columns.len(),
                None if request.optional => continue,
                None if request.file.is_some() && !request.is_features() => self.header.width(),
                None => return Err(Cause::Unbound { input, columns: columns.to_vec() }.into()),
            };
            if found != 1 && request.reserves() {
                return Err(Cause::Width { input, expected: 1, found }.into());
            }
            // Prediction finds the columns by name, so each name must be unique.
            let mut chosen = choice.iter().flat_map(|choice| &choice.columns);
            chosen.try_for_each(|&column| self.header.find(self.header.name(column)).map(drop))?;
        }
        let used: Vec<_> =
            choices.iter().flatten().flat_map(|choice| choice.columns.iter().rev().take(choice.one_hot)).collect();
        match (0..self.header.width())
            .find(|column| self.marks.one_hot[*column] && !self.marks.dropped[*column] && !used.contains(&column))
        {
            None => Ok(()),
            Some(column) => {
                let option = format!("--one-hot {}", self.header.name(column));
                Err(Cause::Unused { option, reason: "no features input takes that column; add it with --bind" }.into())
            }
        }
    }
}
