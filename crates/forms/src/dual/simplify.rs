//! The simplifier's loop, and the rules that drop what says nothing.

use super::{Dual, MAX_EFFORT};
use crate::program::Row;
use crate::tidy::tidy;
use svmfp_lang::{Expr, Ranges};

/// A rule returns `Some` if it changed the dual.
type Rule = fn(&mut Dual) -> Option<()>;

const RULES: [Rule; 8] = [
    Dual::eliminate_slack,
    Dual::eliminate_by_equality,
    Dual::eliminate_monotone,
    Dual::fix_denominator,
    Dual::eliminate_ball_multiplier,
    Dual::complete_squares,
    Dual::split_opposed_pair,
    Dual::remove_offset,
];

impl Dual {
    /// Applies the rules until none does, or gives `None` if that takes too long. Each one removes a variable, a
    /// coupling or an offset.
    pub(super) fn simplified(mut self) -> Option<Dual> {
        loop {
            self.spend()?;
            self.clean();
            if !RULES.iter().any(|rule| rule(&mut self).is_some()) {
                return self.spend().map(|()| self);
            }
        }
    }

    /// Counts one pass over the whole dual, or gives `None` if the effort is used up.
    pub(super) fn spend(&self) -> Option<()> {
        let size = self.program.cost.size() + self.program.rows.iter().map(|row| row.body.size()).sum::<usize>();
        self.effort.update(|effort| effort.saturating_add(size));
        (self.effort.get() <= MAX_EFFORT).then_some(())
    }

    /// Tidies every expression, and drops implied rows and unused variables.
    pub(super) fn clean(&mut self) {
        let program = &mut self.program;
        program.map(tidy);
        for row in program.rows.iter_mut().filter(|row| !row.body.is_zero()) {
            let (mask, body) = row.body.unmasked();
            (row.mask, row.body) = (&row.mask * mask, body);
        }
        let ranges = program.ranges();
        let bounds: Vec<_> = program.rows.iter().map(|row| ranges.bound(&row.body).filter(|_| !row.equal)).collect();
        let mut kept = vec![true; bounds.len()];
        for (at, row) in program.rows.iter().enumerate().rev() {
            let is_tighter = |other: usize| match (&bounds[other], &bounds[at]) {
                _ if other == at
                    || !kept[other]
                    || !(program.rows[other].mask.is_one() || program.rows[other].mask == row.mask) =>
                {
                    false
                }
                (Some((first, side, tight)), Some((second, own_side, loose))) => {
                    first == second && side == own_side && ranges.of(&((tight - loose) * *side)).low >= 0.0
                }
                _ => false,
            };
            kept[at] = !(bounds[at].is_none() && is_evident(row, &ranges) || (0..bounds.len()).any(is_tighter));
        }
        let mut keep = kept.into_iter();
        let dropped: Vec<_> = program
            .rows
            .extract_if(.., |_| keep.next() == Some(false))
            .map(|row| (row.multiplier, Expr::zero()))
            .collect();
        program.way_back.undo(dropped);

        let is_used =
            |name: &str| program.cost.mentions(name) || program.rows.iter().any(|row| row.body.mentions(name));
        let (used, unused): (Vec<_>, Vec<_>) = program.variables.iter().cloned().partition(|own| is_used(&own.name));
        program.variables = used;
        program.way_back.undo(unused.into_iter().map(|own| (own, Expr::zero())));
    }
}

fn is_evident(row: &Row, ranges: &Ranges) -> bool {
    row.body.is_zero() || row.mask.is_zero() || !row.equal && ranges.of(&row.body).low >= 0.0
}
