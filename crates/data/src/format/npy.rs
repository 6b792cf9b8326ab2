//! NumPy's `.npy` arrays, as tables without a header.

use std::io::{BufReader, Read};

use npyz::{DType, NpyFile, Order, TypeChar};

use super::stream::Bytes;
use super::{Cells, Pick};
use crate::texts::Texts;
use crate::{Cause, Result, limits};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// An array of one or two dimensions.
pub(super) struct Array {
    rows: usize,
    pub width: usize,
    order: Order,
    content: Content,
}

enum Content {
    Numbers(Vec<f64>),
    Text(Vec<String>),
}

impl Array {
    pub fn read(mut bytes: Bytes) -> Result<Self> {
        // From version 2 on, the header's length has four bytes, and the library allocates whatever they say.
        let mut start = [0; 12];
        bytes.read_exact(&mut start)?;
        if start[MAGIC.len()] > 1 && start[10..] != [0, 0] {
            return Err(Cause::Array("a header of more than 64 KiB".into()).into());
        }
        let mut reader = BufReader::with_capacity(1 << 16, start.chain(bytes));
        let file = NpyFile::new(&mut reader)?;
        let (rows, width) = match *file.shape() {
            [0] | [0, _] | [_, 0] => return Err(Cause::Empty.into()),
            [_, width] if width > limits::COLUMNS as u64 => return Err(Cause::TooWide.into()),
            [rows] => (rows as usize, 1),
            [rows, width] if rows.checked_mul(width).is_some() => (rows as usize, width as usize),
            ref shape => return Err(Cause::Array(format!("the shape {shape:?}")).into()),
        };
        let array = Self { rows, width, order: file.order(), content: Content::read(file, width)? };
        // Each `numpy.save` to an open file appends an array.
        let mut next = Vec::new();
        reader.take(MAGIC.len() as u64).read_to_end(&mut next)?;
        if next == MAGIC { Err(Cause::SeveralArrays.into()) } else { Ok(array) }
    }

    /// Takes the picked columns, and gives the number of rows.
    pub fn pick(mut self, picks: &[Pick]) -> Result<(usize, Vec<Cells>)> {
        let is_only = picks.len() == 1;
        let cells = picks.iter().map(|pick| self.take(pick, is_only)).collect::<Result<_>>()?;
        Ok((self.rows, cells))
    }

    fn take(&mut self, pick: &Pick, is_only: bool) -> Result<Cells> {
        let all = match &mut self.content {
            Content::Numbers(all) => all,
            Content::Text(_) if !pick.numbers.is_empty() => return Err(Cause::Array("text".into()).into()),
            Content::Text(cells) => return Ok(Cells { numbers: Vec::new(), texts: vec![Texts::new(&*cells)] }),
        };
        let (down, across) = if self.order == Order::C { (self.width, 1) } else { (1, self.rows) };
        let column = |column: usize| (0..self.rows).map(move |row| row * down + column * across);
        let texts = pick.texts.iter().map(|&at| Texts::from_numbers(column(at).map(|at| all[at]))).collect();
        let numbers = if is_only && across == 1 && pick.numbers.iter().copied().eq(0..self.width) {
            std::mem::take(all)
        } else {
            let positions = (0..self.rows).flat_map(|row| pick.numbers.iter().map(move |at| row * down + at * across));
            positions.map(|at| all[at]).collect()
        };
        for (at, number) in numbers.iter().enumerate().filter(|(_, number)| !number.is_finite()) {
            let (row, column) = (at / pick.numbers.len(), pick.numbers[at % pick.numbers.len()] + 1);
            let place = |cause: Cause| cause.at_row(row).in_column(&column.to_string());
            pick.tolerance.judge(&number.to_string()).map_err(place)?;
        }
        Ok(Cells { numbers, texts })
    }
}

impl Content {
    fn read(file: NpyFile<impl Read>, width: usize) -> Result<Self> {
        let unsupported = Cause::ArrayType(file.dtype().descr());
        let DType::Plain(plain) = file.dtype() else { return Err(unsupported.into()) };
        match (plain.type_char(), plain.size_field()) {
            (TypeChar::Float, 8) => numbers(file, |value: f64| value),
            (TypeChar::Float, 4) => numbers(file, |value: f32| value.into()),
            (TypeChar::Int, 8) => numbers(file, |value: i64| value as f64),
            (TypeChar::Int, 4) => numbers(file, |value: i32| value.into()),
            (TypeChar::Int, 2) => numbers(file, |value: i16| value.into()),
            (TypeChar::Int, 1) => numbers(file, |value: i8| value.into()),
            (TypeChar::Uint, 8) => numbers(file, |value: u64| value as f64),
            (TypeChar::Uint, 4) => numbers(file, |value: u32| value.into()),
            (TypeChar::Uint, 2) => numbers(file, |value: u16| value.into()),
            (TypeChar::Uint, 1) => numbers(file, |value: u8| value.into()),
            (TypeChar::Bool, 1) => numbers(file, |value: bool| value.into()),
            (TypeChar::UnicodeStr, 1..=4096) if width == 1 => Ok(Self::Text(file.into_vec()?)),
            _ => Err(unsupported.into()),
        }
    }
}

/// Memory grows with the values read, not with what the header promises.
fn numbers<T: npyz::Deserialize>(file: NpyFile<impl Read>, convert: impl Fn(T) -> f64) -> Result<Content> {
    let mut all = Vec::new();
    for value in file.data().map_err(std::io::Error::other)? {
        all.try_reserve(1)?;
        all.push(convert(value?));
    }
    all.shrink_to_fit();
    Ok(Content::Numbers(all))
}
