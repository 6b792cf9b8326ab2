//! File formats. A file's content decides its format, and its first lines give the header.

mod cells;
mod decimals;
mod dialect;
pub(crate) mod libsvm;
mod npy;
pub(crate) mod number;
mod stream;
mod table;
mod text;

use std::path::Path;

use crate::header::Header;
use crate::texts::Texts;
use crate::{Cause, Result};
use number::{Mark, Tolerance};
use text::Text;

/// A file whose rows are still to be parsed.
pub(crate) enum File {
    Columns(Sheet),
    Libsvm(Text),
}

/// A file of columns.
pub(crate) struct Sheet {
    pub header: Header,
    body: Body,
}

enum Body {
    Table(Text, dialect::Dialect),
    Array(npy::Array),
}

/// The columns that one input takes from a sheet.
#[derive(Clone, Debug)]
pub(crate) struct Pick {
    pub numbers: Vec<usize>,
    pub texts: Vec<usize>,
    pub tolerance: Tolerance,
    /// Whether they are features, to which `--drop` and `--one-hot` apply.
    pub features: bool,
}

/// The cells of a [`Pick`].
#[derive(Default)]
pub(crate) struct Cells {
    /// Row after row.
    pub numbers: Vec<f64>,
    pub texts: Vec<Texts>,
}

impl File {
    /// Opens a file, or standard input for `-`. A row with one of the `expected` names is the header.
    pub fn open(path: &Path, expected: &[&str]) -> Result<Self> {
        let stream = stream::open(path)?;
        if stream.magic.starts_with(npy::MAGIC) {
            let array = npy::Array::read(stream.bytes)?;
            return Ok(Self::Columns(Sheet { header: Header::unnamed(array.width, 0), body: Body::Array(array) }));
        }
        let is_zip = stream.magic.starts_with(b"PK\x03\x04");
        let mut text = Text::new(stream);
        let sample = text.sample()?;
        if sample.lines().next().is_some_and(|line| line.contains('\0')) || is_zip {
            return Err(Cause::Binary.into());
        }
        if path.extension().is_some_and(|name| name == "svm" || name == "libsvm") || libsvm::recognise(&sample) {
            return Ok(Self::Libsvm(text));
        }
        let (dialect, header) = dialect::detect(&sample, expected)?;
        text.skip_lines(dialect.first_line - 1);
        Ok(Self::Columns(Sheet { header, body: Body::Table(text, dialect) }))
    }
}

impl Sheet {
    /// The decimal mark of the numbers.
    pub fn mark(&self) -> Mark {
        match &self.body {
            Body::Table(_, dialect) => dialect.mark,
            Body::Array(_) => Mark::Point,
        }
    }

    /// The number of lines above the table that are not part of it.
    pub fn title_lines(&self) -> usize {
        match &self.body {
            Body::Table(_, dialect) => dialect.title_lines,
            Body::Array(_) => 0,
        }
    }

    /// Parses the picked columns, and gives the header back with the number of rows.
    pub fn read(self, picks: &[Pick]) -> Result<(Header, usize, Vec<Cells>)> {
        let (rows, cells) = match self.body {
            Body::Table(text, dialect) => table::read(text, &dialect, &self.header, picks)?,
            Body::Array(array) => array.pick(picks)?,
        };
        if rows == 0 { Err(Cause::Empty.into()) } else { Ok((self.header, rows, cells)) }
    }
}

/// How a path is named in messages.
pub(crate) fn display(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Reads a text file in any encoding that data may have, or some more than `most` bytes of a longer one. No lone
/// carriage return is left in it.
pub fn read_text(path: &Path, most: usize) -> Result<String> {
    let read = || Text::new(stream::open(path)?).into_string(most);
    read().map_err(|error| error.in_file(&display(path)))
}

/// Appends the items of a block, unless memory runs out. The first items make room for so many `blocks` like theirs.
fn extend<T: Copy>(all: &mut Vec<T>, more: &[T], blocks: f64) -> Result<()> {
    // Growing may copy everything to fresh pages, which costs as much as parsing; room that is never touched is free.
    const MARGIN: f64 = 1.25;
    if all.is_empty() {
        // Only a guess, so it may fail.
        let _ = all.try_reserve_exact((more.len() as f64 * blocks * MARGIN) as usize);
    }
    all.try_reserve(more.len())?;
    all.extend_from_slice(more);
    Ok(())
}
