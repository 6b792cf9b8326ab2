//! Matches the indices of a LIBSVM file to the features of training.
//!
//! Some programs count features from 0 and some from 1, and a file does not say which. Indices are literal, so a
//! file is never shifted against its training file on a guess.

use crate::bind::{Binding, Layout};
use crate::{Cause, Result};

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

    /// The index that training's first feature has in this file, with a warning if that is in doubt. A file that
    /// fits training only if it counts differently is refused.
    pub fn match_to(self, trained: &Binding) -> Result<(u32, Option<String>)> {
        let (own, width) = (self.first_index(), trained.width);
        let (first, doubt) = match trained.layout {
            Layout::Libsvm { first_index } if first_index == own || self.end == 0 => (first_index, None),
            Layout::Libsvm { first_index } if self.fits(first_index, width) || !self.fits(own, width) => (
                first_index,
                Some(["training had index 0, and this file has none", "training had no index 0"][first_index as usize]),
            ),
            Layout::Libsvm { first_index } => {
                let last = width + first_index as usize - 1;
                return Err(self.ambiguity(format!("the indices {first_index} to {last}")).into());
            }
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
