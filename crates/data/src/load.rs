//! Reads the files behind a set of requests.

use std::path::{Path, PathBuf};

use crate::bind::{Binder, Binding, Choice, Columns, Layout, Marks, Request, Role};
use crate::error::{abridged, count};
use crate::format::number::{Mark, Tolerance, is_missing};
use crate::format::{Cells, File, Pick, Sheet, display, libsvm};
use crate::header::{Header, is_identifier_name};
use crate::labels::{NO_CLASS, check_spelling, check_strays};
use crate::source::{Field, Kept, Source};
use crate::texts::Texts;
use crate::{Cause, Column, Kind, Labels, Options, Points, Result, rebind};

/// Reads what the requests ask for, from their own files or else from the one at `path`.
pub(crate) fn load(path: Option<&Path>, requests: &[Request], options: &Options) -> Result<Source> {
    let groups = group(path, requests)?;
    let expected = expected_names(requests, options);
    let files =
        groups.iter().map(|(path, own)| open(path, &expected, own).map_err(|error| error.in_file(&display(path))));
    let files = files.collect::<Result<Vec<_>>>()?;
    check_first_index(options, requests, &files)?;
    let headers: Vec<&Header> = files
        .iter()
        .filter_map(|file| if let File::Columns(sheet) = file { Some(&sheet.header) } else { None })
        .collect();
    let mut marks = Marks::new(&headers, options)?;
    let mut loader = Loader { source: Source::empty(options), all: requests };
    for ((path, requests), file) in groups.iter().zip(files) {
        let rows = match file {
            File::Columns(sheet) => loader.sheet(sheet, &marks.remove(0), requests),
            File::Libsvm(text) => loader.libsvm(|labels, features| libsvm::read(text, labels, features), requests),
        };
        loader.end_file(path, rows.map_err(|error| error.in_file(&display(path)))?)?;
    }
    let order = |field: &Field| requests.iter().position(|request| request.name == field.name);
    loader.source.fields.sort_by_key(order);
    Ok(loader.source)
}

fn check_first_index(options: &Options, requests: &[Request], files: &[File]) -> Result<()> {
    let applies = requests.iter().any(|request| request.trained.is_some())
        && files.iter().any(|file| matches!(file, File::Libsvm(_)));
    match options.first_index {
        Some(index @ 2..) => {
            Err(Cause::OptionValue { value: index.to_string(), expected: "--first-index 0 or 1" }.into())
        }
        Some(_) if !applies => {
            Err(Cause::Unused { option: "--first-index".into(), reason: "the data is no LIBSVM file to predict" }
                .into())
        }
        _ => Ok(()),
    }
}

fn open(path: &Path, expected: &[&str], requests: &[&Request]) -> Result<File> {
    let mut file = File::open(path, expected)?;
    if let File::Columns(sheet) = &mut file {
        rebind::settle_width(&mut sheet.header, requests)?;
    }
    Ok(file)
}

/// Each file with its requests, the main file first.
fn group<'a>(path: Option<&Path>, requests: &'a [Request<'a>]) -> Result<Vec<(PathBuf, Vec<&'a Request<'a>>)>> {
    let mut groups: Vec<(PathBuf, Vec<&Request>)> =
        path.map(|path| (path.to_owned(), Vec::new())).into_iter().collect();
    for request in requests {
        match request.file.map(Path::new).or(path) {
            Some(path) => match groups.iter_mut().find(|group| group.0 == path) {
                Some(group) => group.1.push(request),
                None => groups.push((path.to_owned(), vec![request])),
            },
            None if request.optional => {}
            None => return Err(Cause::NoData(request.name.into()).into()),
        }
    }
    match groups.first() {
        None => Err(Cause::Empty.into()),
        Some((path, requests)) if requests.is_empty() && groups.len() > 1 => {
            Err(Cause::Unused { option: display(path), reason: "every input has a file of its own" }.into())
        }
        Some(_) => Ok(groups),
    }
}

/// The names by which a header can be told from data.
fn expected_names<'a>(requests: &[Request<'a>], options: &'a Options) -> Vec<&'a str> {
    let selections = requests.iter().filter_map(|request| request.selection);
    let selections = selections.chain(options.drop.iter().chain(&options.one_hot).map(String::as_str));
    let trained = requests.iter().filter_map(|request| request.trained_columns()?.names.first());
    let inputs = requests.iter().map(|request| request.name);
    selections.flat_map(|selection| selection.split(',')).chain(trained.map(String::as_str)).chain(inputs).collect()
}

struct Loader<'a> {
    source: Source,
    all: &'a [Request<'a>],
}

impl Loader<'_> {
    fn end_file(&mut self, path: &Path, rows: usize) -> Result<()> {
        if let Some(first) = self.source.files.first().filter(|_| rows != self.source.rows) {
            let (expected, second) = (self.source.rows, display(first));
            return Err(Cause::Rows { first: display(path), found: rows, second, expected }.into());
        }
        self.source.rows = rows;
        self.source.files.push(path.to_owned());
        Ok(())
    }

    fn tolerance(&self, request: &Request) -> Tolerance {
        if request.optional { Tolerance::Any } else { self.source.options.tolerance() }
    }

    /// Adds an input, unless it is optional and incomplete.
    fn add(&mut self, request: &Request, layout: Layout, column: Column, categories: Vec<Labels>) {
        let gaps = match &column {
            Column::Features(_) => 0,
            Column::Labels(labels) => labels.codes.iter().filter(|&&code| code == NO_CLASS).count(),
            Column::Values(values) => values.iter().filter(|value| !value.is_finite()).count(),
        };
        if gaps > 0 && request.optional {
            self.source.gaps.insert(request.name.into(), gaps);
        } else {
            let width = if let Column::Features(matrix) = &column { matrix.width() } else { 1 };
            let binding = Binding { file: self.source.files.len(), width, layout };
            self.source.fields.push(Field {
                name: request.name.into(),
                binding,
                column,
                categories,
                merged: Vec::new(),
            });
        }
    }

    fn note(&mut self, request: &Request, what: &str) {
        let file = request.file.map(|file| format!(" in {file}")).unwrap_or_default();
        self.source.notes.push(format!("{}: {what}{file}", request.name.trim_start_matches('-')));
    }

    fn libsvm(
        &mut self,
        read: impl FnOnce(Tolerance, Tolerance) -> Result<libsvm::Rows>,
        requests: &[&Request],
    ) -> Result<usize> {
        let (features, target) = libsvm_takers(requests)?;
        let tolerance = |request: Option<&Request>| request.map_or(Tolerance::Any, |request| self.tolerance(request));
        let mut rows = read(tolerance(target), tolerance(features))?;
        let labels = std::mem::take(&mut rows.labels);
        let length = labels.len();
        if let Some(request) = features {
            let (first_index, doubt) = match (request.trained, self.source.options.first_index) {
                (None, _) => (rows.span.first_index(), None),
                (Some(_), Some(stated)) => (stated, None),
                (Some(trained), None) => rows.span.match_to(trained, length, &rows.indices)?,
            };
            self.source.warnings.extend(doubt);
            let matrix = rows.into_matrix(first_index, request.trained.map_or(0, |trained| trained.width));
            self.note(request, &format!("{}, indices from {first_index}", count(matrix.width(), "feature")));
            self.add(request, Layout::Libsvm { first_index }, Column::Features(matrix), Vec::new());
        }
        if let Some(request) = target {
            self.note(request, "the label of each line");
            let is_labels = request.role == Role::Input(Kind::Labels);
            let column = if is_labels { Column::Labels(Labels::from_numbers(&labels)) } else { Column::Values(labels) };
            self.add(request, Layout::Libsvm { first_index: 1 }, column, Vec::new());
        }
        Ok(length)
    }

    fn sheet(&mut self, sheet: Sheet, marks: &Marks, requests: &[&Request]) -> Result<usize> {
        let choices = Binder { header: &sheet.header, marks, requests, all: self.all }.bind()?;
        let chosen: Vec<_> =
            requests.iter().zip(choices).filter_map(|(request, choice)| Some((*request, choice?))).collect();
        let picks: Vec<Pick> = chosen.iter().map(|(request, choice)| self.pick(request, choice)).collect();
        let (mark, title_lines) = (sheet.mark(), sheet.title_lines());
        let (header, rows, cells) = sheet.read(&picks)?;
        let mut ignored = vec![true; header.width()];
        for ((request, choice), cells) in chosen.iter().zip(cells) {
            choice.columns.iter().for_each(|&column| ignored[column] = false);
            self.take(&Taken { request, choice, header: &header, rows, mark }, cells)?;
        }
        self.note_shared(&header, &chosen);
        let ignored: Vec<_> = header.names().iter().zip(ignored).filter(|pair| pair.1).map(|pair| pair.0).collect();
        let notes = [
            (!ignored.is_empty()).then(|| format!("ignored: {}", describe(&ignored))),
            (title_lines > 0).then(|| format!("skipped: {} above the table", count(title_lines, "line"))),
        ];
        self.source.notes.extend(notes.into_iter().flatten());
        Ok(rows)
    }

    /// Notes each feature that is also the target, another input's value, the weight or the group.
    fn note_shared(&mut self, header: &Header, chosen: &[(&Request, Choice)]) {
        let first = |kind| self.all.iter().find(|request| request.role == Role::Input(kind));
        let target = first(Kind::Labels).or(first(Kind::Values)).map(|request| request.name);
        for (other, reserved) in chosen.iter().filter(|pair| pair.0.reserves()) {
            let column = reserved.columns[0];
            let role =
                if target == Some(other.name) { "the target".into() } else { format!("bound to {}", other.name) };
            for (request, _) in chosen.iter().filter(|pair| pair.0.is_features() && pair.1.columns.contains(&column)) {
                self.note(request, &format!("{} is {role} too", describe(&[header.name(column)])));
            }
        }
    }

    fn pick(&self, request: &Request, choice: &Choice) -> Pick {
        let is_text = matches!(request.role, Role::Input(Kind::Labels) | Role::Groups | Role::Keep);
        let (numbers, texts) = choice.columns.split_at(if is_text { 0 } else { choice.columns.len() - choice.one_hot });
        Pick {
            numbers: numbers.into(),
            texts: texts.into(),
            tolerance: self.tolerance(request),
            features: request.is_features(),
        }
    }

    /// Turns the cells of a request into what its role needs.
    fn take(&mut self, taken: &Taken, Cells { numbers, texts }: Cells) -> Result<()> {
        let (request, columns, tolerance) = (taken.request, taken.columns(), self.tolerance(taken.request));
        self.note(request, &describe(&columns.names));
        match request.role {
            Role::Input(Kind::Features) => {
                let matrix =
                    Points::Dense { rows: taken.rows, width: columns.names.len() - texts.len(), values: numbers };
                taken.check_identifiers(&matrix)?;
                let categories = taken.classify(&texts, tolerance, str::is_empty)?;
                self.add(request, Layout::Table(columns), Column::Features(matrix), categories);
            }
            Role::Input(Kind::Labels) => {
                let labels = taken.classify(&texts, tolerance, is_missing)?.remove(0);
                if request.trained.is_none() {
                    check_strays(&texts[0], taken.mark).map_err(|error| error.in_column(&columns.names[0]))?;
                }
                self.add(request, Layout::Table(columns), Column::Labels(labels), Vec::new());
            }
            Role::Input(Kind::Values) => self.add(request, Layout::Table(columns), Column::Values(numbers), Vec::new()),
            Role::Weights => self.source.weights = Some(numbers),
            Role::Groups => {
                self.source.groups = Some(taken.classify(&texts, Tolerance::None, str::is_empty)?.remove(0).codes)
            }
            Role::Keep => {
                self.source.kept.extend(columns.names.into_iter().zip(texts).map(|(name, texts)| Kept { name, texts }))
            }
        }
        Ok(())
    }
}

fn describe(names: &[impl AsRef<str>]) -> String {
    match names.len() {
        1 => format!("column {}", abridged(names, 6)),
        length => format!("{length} columns ({})", abridged(names, 6)),
    }
}

/// The requests that get a LIBSVM file's features and its labels. No other may depend on the file.
fn libsvm_takers<'a>(requests: &[&'a Request<'a>]) -> Result<(Option<&'a Request<'a>>, Option<&'a Request<'a>>)> {
    let first = |kind: Kind| {
        // A number that prediction needs is the file's label only if it was in training.
        let is_other =
            |request: &Request| !request.optional && request.trained_columns().is_some() && !request.is_features();
        let has_no_categories =
            |request: &Request| request.trained_columns().is_none_or(|columns| columns.one_hot == 0);
        let fits = |request: &&Request| request.selection.is_none() && !is_other(request) && has_no_categories(request);
        requests.iter().copied().filter(fits).find(|request| request.role == Role::Input(kind))
    };
    let (features, target) = (first(Kind::Features), first(Kind::Labels).or_else(|| first(Kind::Values)));
    let is_served = |request: &Request| [features, target].iter().flatten().any(|taker| taker.name == request.name);
    match requests.iter().find(|request| !request.optional && !is_served(request)) {
        Some(request) => Err(Cause::NotInLibsvm(request.name.into()).into()),
        None => Ok((features, target)),
    }
}

/// A request with the columns that it got from a sheet.
struct Taken<'a> {
    request: &'a Request<'a>,
    choice: &'a Choice,
    header: &'a Header,
    rows: usize,
    mark: Mark,
}

impl Taken<'_> {
    fn columns(&self) -> Columns {
        let Self { header, choice, .. } = self;
        let names = choice.columns.iter().map(|&column| header.name(column).to_owned()).collect();
        let positions = choice.columns.clone();
        Columns { table_width: header.width(), is_named: header.is_named, positions, names, one_hot: choice.one_hot }
    }

    /// Sorts the text columns, which are the last, into classes.
    fn classify(&self, texts: &[Texts], tolerance: Tolerance, is_missing: fn(&str) -> bool) -> Result<Vec<Labels>> {
        let columns = &self.choice.columns[self.choice.columns.len() - texts.len()..];
        let classify = |texts: &Texts| -> Result<Labels> {
            texts.check_missing(tolerance, is_missing)?;
            if self.request.trained.is_none() && self.request.role != Role::Groups {
                check_spelling(texts, self.mark)?;
            }
            Ok(Labels::classify(texts, self.mark, is_missing))
        };
        let placed = |(texts, &column)| classify(texts).map_err(|error| error.in_column(self.header.name(column)));
        texts.iter().zip(columns).map(placed).collect()
    }

    /// Refuses a leftover column that numbers the rows, or that is named as an identifier and holds whole numbers
    /// that hardly repeat.
    fn check_identifiers(&self, matrix: &Points) -> Result<()> {
        const FEWEST_COUNTED: usize = 20;
        for (at, &column) in
            self.choice.columns[..matrix.width()].iter().enumerate().filter(|_| self.choice.is_leftover)
        {
            let values = matrix.values()[at..].iter().step_by(matrix.width());
            let counts_from = |start: usize| values.clone().zip(start..).all(|(&value, count)| value == count as f64);
            let counts = self.rows >= FEWEST_COUNTED && matrix.width() > 1 && (counts_from(0) || counts_from(1));
            let is_unique = || {
                let distinct: rustc_hash::FxHashSet<u64> = values.clone().map(|value| value.to_bits()).collect();
                values.clone().all(|value| value.fract() == 0.0) && 10 * distinct.len() >= 9 * self.rows
            };
            if counts || (is_identifier_name(self.header.name(column)) && is_unique()) {
                return Err(
                    crate::Error::from(Cause::Identifier(self.request.name.into())).in_column(self.header.name(column))
                );
            }
        }
        Ok(())
    }
}
