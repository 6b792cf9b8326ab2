//! Classes: which cells are one class, and their order.

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::dataset::gather;
use crate::format::number::{self, Mark};
use crate::texts::Texts;
use crate::{Cause, Result, limits};

/// A class for each row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    /// The classes in rising order, as numbers if all are and else as text. Of two, the last is +1.
    pub classes: Vec<String>,
    /// For each row, its position in `classes`.
    pub codes: Vec<u32>,
}

/// The code of a missing cell, before its row is set aside.
pub(crate) const NO_CLASS: u32 = u32::MAX;

impl Labels {
    /// Sorts cells into classes. Spellings of one number, such as `+1` and `1.0`, are one class.
    pub fn from_text(cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::classify(&Texts::new(cells), Mark::Point, |_| false)
    }

    /// Sorts numbers into classes.
    pub fn from_numbers(numbers: &[f64]) -> Self {
        Self::classify(&Texts::from_numbers(numbers.iter().copied()), Mark::Point, str::is_empty)
    }

    /// Sorts cells into classes, giving the missing ones [`NO_CLASS`].
    pub(crate) fn classify(texts: &Texts, mark: Mark, is_missing: fn(&str) -> bool) -> Self {
        let names: Vec<_> =
            texts.values.iter().map(|cell| (!is_missing(cell)).then(|| canonical(cell, mark))).collect();
        let mut classes: Vec<String> = names.iter().flatten().cloned().collect();
        classes.sort_unstable();
        classes.dedup();
        if let Some(numbers) = classes.iter().map(|class| Mark::Point.parse(class)).collect::<Option<Vec<_>>>() {
            let mut pairs: Vec<_> = numbers.into_iter().zip(classes).collect();
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            classes = pairs.into_iter().map(|pair| pair.1).collect();
        }
        let index: FxHashMap<&String, u32> = classes.iter().zip(0..).collect();
        let codes: Vec<u32> = names.iter().map(|name| name.as_ref().map_or(NO_CLASS, |name| index[name])).collect();
        Self { codes: texts.codes.iter().map(|&code| codes[code as usize]).collect(), classes }
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self { classes: self.classes.clone(), codes: gather(&self.codes, rows) }
    }

    /// The position of the class that an option names.
    pub(crate) fn find(&self, label: &str, option: &'static str) -> Result<usize> {
        let position = |name: &str| self.classes.iter().position(|class| class == name);
        let unknown = || Cause::UnknownClass { option, label: label.into(), classes: self.classes.clone() }.into();
        position(label).or_else(|| position(&canonical(label, Mark::Point))).ok_or_else(unknown)
    }

    /// Makes a class the last of two, and gives the others if they are several and so became one.
    pub(crate) fn set_positive(&mut self, positive: usize) -> Vec<String> {
        let (name, mut merged) = (self.classes.remove(positive), Vec::new());
        if self.classes.len() > 1 {
            merged = std::mem::replace(&mut self.classes, vec![format!("not {name}")]);
        }
        let last = self.classes.len() as u32;
        self.classes.push(name);
        self.codes.iter_mut().for_each(|code| *code = if *code as usize == positive { last } else { 0 });
        merged
    }

    /// The classes that occur in the given rows.
    pub(crate) fn present(&self, rows: &[usize]) -> Vec<String> {
        let mut occurs = vec![false; self.classes.len()];
        rows.iter()
            .filter(|&&row| self.codes[row] != NO_CLASS)
            .for_each(|&row| occurs[self.codes[row] as usize] = true);
        self.classes.iter().zip(occurs).filter(|pair| pair.1).map(|pair| pair.0.clone()).collect()
    }

    /// For each class, its position among the known ones, which may have kept a spelling such as `01`, or differ from
    /// it in case or a final period.
    pub(crate) fn positions_in(&self, known: &[String]) -> Vec<Option<u32>> {
        let respelt = known.iter().map(|class| canonical(class, Mark::Point)).zip(0..);
        let index: FxHashMap<String, u32> = respelt.chain(known.iter().cloned().zip(0..)).collect();
        let mut similar = FxHashMap::default();
        for (plain, at) in known.iter().zip(0..).filter_map(|(class, at)| Some((plain(class)?, at))) {
            similar.entry(plain).and_modify(|only| *only = None).or_insert(Some(at));
        }
        self.classes.iter().map(|class| index.get(class).copied().or_else(|| *similar.get(&plain(class)?)?)).collect()
    }

    /// Recodes to the known classes. Any other class joins the first if `merged`, and else comes after them.
    pub(crate) fn recode(mut self, known: &[String], merged: bool) -> Self {
        let (mut codes, mut classes) = (self.positions_in(known), known.to_vec());
        for code in &mut self.codes {
            let class = *code as usize;
            *code = *codes[class].get_or_insert_with(|| {
                if merged {
                    return 0;
                }
                classes.push(self.classes[class].clone());
                classes.len() as u32 - 1
            });
        }
        Self { classes, codes: self.codes }
    }

    /// Refuses a continuous column given as labels.
    pub(crate) fn check_count(&self, input: &str) -> Result<()> {
        const ALWAYS_PLAUSIBLE: usize = 30;
        let (classes, rows) = (self.classes.len(), self.codes.len());
        if classes > limits::CLASSES || (classes > ALWAYS_PLAUSIBLE && 2 * classes > rows) {
            return Err(Cause::Classes { input: input.into(), classes, rows }.into());
        }
        Ok(())
    }
}

/// The one spelling of a class.
fn canonical(cell: &str, mark: Mark) -> String {
    // Whole numbers beyond 2^53 would merge with their neighbours.
    let exact = |number: &f64| number.abs() < 9e15;
    mark.parse(cell).filter(exact).map_or_else(|| cell.nfc().collect(), |number| (number + 0.0).to_string())
}

/// What the spellings of one word share. Case does tell apart single letters, and genotypes such as `Aa` and `aa`.
fn plain(word: &str) -> Option<String> {
    (word.nfc().count() > 2).then(|| word.nfkc().collect::<String>().trim_end_matches(['.', '\0']).to_lowercase())
}

/// The different cells that are neither numbers nor missing, with their positions.
fn words(texts: &Texts, mark: Mark) -> impl Iterator<Item = (usize, &String)> {
    texts.values.iter().enumerate().filter(move |(_, cell)| !number::is_missing(cell) && mark.parse(cell).is_none())
}

/// Refuses a single cell of text among numbers, which would become a class.
pub(crate) fn check_strays(texts: &Texts, mark: Mark) -> Result<()> {
    let occurs_once = |value: usize| texts.codes.iter().filter(|&&code| code as usize == value).count() == 1;
    match words(texts, mark).collect::<Vec<_>>()[..] {
        [(value, word)] if texts.values.len() > 2 && occurs_once(value) => {
            Err(texts.blame(value, Cause::StrayLabel(word.clone())))
        }
        _ => Ok(()),
    }
}

/// Refuses two spellings of one word, which would become two classes.
pub(crate) fn check_spelling(texts: &Texts, mark: Mark) -> Result<()> {
    let mut seen = FxHashMap::default();
    for (value, word, plain) in words(texts, mark).filter_map(|(value, word)| Some((value, word, plain(word)?))) {
        if let Some(other) = seen.insert(plain, word).filter(|other| other.nfc().ne(word.nfc())) {
            return Err(texts.blame(value, Cause::SimilarLabels(other.clone(), word.clone())));
        }
    }
    Ok(())
}
