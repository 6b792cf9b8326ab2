//! Matches the indices of a LIBSVM file to the features of training.
//!
//! Some programs count features from 0 and some from 1, and a file does not say which. Indices are literal, so a
//! file is never shifted against its training file on a guess.

use crate::bind::{Binding, Layout};
use crate::{Cause, Result};

/// The fewest rows whose indices can show that a file is shifted.
const LEAST_EVIDENCE: usize = 4;

/// What a file shows of how it counts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub has_zero: bool,
    /// One more than the largest index.
    pub end: u32,
}

impl Span {
    /// The index of the first feature, going by this file alone.
    pub fn first_index(self) -> u32 {
        u32::from(!self.has_zero)
    }

    /// Whether, counted from `first`, every index is one of so many features.
    fn fits(self, first: u32, width: usize) -> bool {
        first <= self.first_index() && self.end.saturating_sub(first) as usize <= width
    }

    /// Whether the file fits so many features only if it does not count from `first`. A sparse file may do that by
    /// chance, so the one index that is out of place must also be common.
    fn is_shifted(self, first: u32, width: usize, is_common: impl Fn(u32) -> bool) -> bool {
        let stray = if self.has_zero { 0 } else { self.end - 1 };
        self.fits(self.first_index(), width) && !self.fits(first, width) && is_common(stray)
    }

    /// The index that training's first feature has in this file, with a warning if that is in doubt. A file that
    /// evidently counts differently is refused. It has so many `rows`, whose entries have the `indices`.
    pub fn match_to(self, trained: &Binding, rows: usize, indices: &[u32]) -> Result<(u32, Option<String>)> {
        let (own, width) = (self.first_index(), trained.width);
        let is_common = |stray| {
            let found = indices.iter().filter(|&&index| index == stray).count();
            found >= LEAST_EVIDENCE && 2 * found > rows
        };
        let (first, doubt) = match trained.layout {
            Layout::Libsvm { first_index } if first_index == own || self.end == 0 => (first_index, None),
            Layout::Libsvm { first_index } if self.is_shifted(first_index, width, is_common) => {
                let last = width + first_index as usize - 1;
                return Err(self.ambiguity(format!("the indices {first_index} to {last}")).into());
            }
            Layout::Libsvm { first_index } => (
                first_index,
                Some(["training had index 0, and this file has none", "training had no index 0"][first_index as usize]),
            ),
            _ if self.has_zero && !self.fits(0, width) => {
                return Err(self.ambiguity(format!("{width} columns")).into());
            }
            _ => (
                own,
                (own == 1 && self.end > 0 && self.fits(0, width)).then_some("training had columns, and no indices"),
            ),
        };
        let advice = format!("confirm that with --first-index {first}, or give --first-index {}", 1 - first);
        Ok((first, doubt.map(|doubt| format!("{doubt}; the first feature is taken to be index {first}: {advice}"))))
    }

    fn ambiguity(self, trained: String) -> Cause {
        Cause::FirstIndex { has_zero: self.has_zero, last: self.end - 1, trained }
    }
}
