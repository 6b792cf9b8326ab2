//! Divides rows into the folds of a cross-validation.

use crate::error::refuse;
use crate::{Job, Result, Training};
use std::collections::BTreeMap;
use svmfp_data::{Dataset, Source};

/// The most folds. Dealing rows out takes time in proportion to rows times folds.
const MOST: usize = 10_000;

/// The rows that training can use, each in one fold.
pub(crate) struct Folds<'a> {
    source: &'a Source,
    /// Each row's position in the source, with its fold.
    rows: Vec<(usize, usize)>,
    pub count: usize,
}

/// Rows that stay together, with how many of them each class has.
#[derive(Default)]
struct Group {
    members: Vec<usize>,
    classes: BTreeMap<usize, f64>,
}

/// Gives each group, the largest first, to the fold that has least of its classes. Single rows come out stratified.
fn deal(mut groups: Vec<Group>, totals: &[f64], count: usize, seed: u64) -> Vec<(usize, usize)> {
    fastrand::Rng::with_seed(seed).shuffle(&mut groups);
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    let (mut held, mut sizes, mut rows) = (vec![vec![0.0; totals.len()]; count], vec![0; count], Vec::new());
    for Group { members, classes } in groups {
        let overlap =
            |fold: usize| classes.iter().map(|(&c, own)| own * held[fold][c] / totals[c].powi(2)).sum::<f64>();
        let fold = (0..count).min_by(|&a, &b| overlap(a).total_cmp(&overlap(b)).then(sizes[a].cmp(&sizes[b])));
        let fold = fold.unwrap_or_default();
        classes.iter().for_each(|(&class, own)| held[fold][class] += own);
        sizes[fold] += members.len();
        rows.extend(members.into_iter().map(|row| (row, fold)));
    }
    rows.sort_unstable();
    rows
}

impl<'a> Folds<'a> {
    /// Divides the rows of `whole`, which was prepared from all of `source`.
    pub fn new(source: &'a Source, whole: &Training, count: usize, seed: u64) -> Result<Folds<'a>> {
        let (origin, labels) = (&whole.samples.origin, whole.samples.labels.as_ref().map(|own| &own.1));
        let mut totals = vec![0.0; labels.map_or(1, |labels| labels.classes.len())];
        let mut groups = BTreeMap::<usize, Group>::new();
        for (at, &row) in origin.iter().enumerate() {
            let class = labels.map_or(0, |labels| labels.codes[at] as usize);
            let group = groups.entry(source.groups().map_or(row, |groups| groups[row] as usize)).or_default();
            group.members.push(row);
            *group.classes.entry(class).or_default() += 1.0;
            totals[class] += 1.0;
        }
        let unit = if source.groups().is_some() { "group" } else { "row" };
        if !(2..=MOST).contains(&count) {
            refuse!("cross-validation takes from 2 to {MOST} folds, not {count}");
        } else if count > groups.len() {
            refuse!("{count} folds need at least {count} {unit}s, and the data has {}", groups.len());
        }
        for (class, name) in labels.iter().flat_map(|labels| labels.classes.iter().enumerate()) {
            if groups.values().filter(|group| group.classes.contains_key(&class)).nth(1).is_none() {
                refuse!("cross-validation needs each class in two {unit}s, and `{}` is in one", name.escape_debug());
            }
        }
        Ok(Folds { source, rows: deal(groups.into_values().collect(), &totals, count, seed), count })
    }

    /// A job joined with the rows outside a fold, and the fold's own rows, prepared as those others dictate.
    pub fn split(&self, job: &Job, fold: usize) -> Result<(Training, Dataset)> {
        let rows = |inside: bool| -> Vec<usize> {
            self.rows.iter().filter(|own| (own.1 == fold) == inside).map(|own| own.0).collect()
        };
        let (recipe, data) = self.source.fit(Some(&rows(false)))?;
        let held_out = recipe.apply(self.source, Some(&rows(true)))?;
        Ok((job.training((recipe, data))?, held_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_rows_are_stratified_and_the_seed_moves_them() {
        let class = |row: usize| usize::from(row < 10);
        let dealt = |seed| {
            let group = |row| Group { members: vec![row], classes: [(class(row), 1.0)].into() };
            deal((0..103).map(group).collect(), &[93.0, 10.0], 5, seed)
        };
        for fold in 0..5 {
            let count = |wanted| dealt(0).iter().filter(|own| own.1 == fold && class(own.0) == wanted).count();
            assert!(count(1) == 2 && (18..=19).contains(&count(0)));
        }
        assert_eq!(dealt(1), dealt(1));
        assert_ne!(dealt(1), dealt(2));
    }

    #[test]
    fn groups_stay_whole_and_no_fold_is_empty() {
        let group = |at: usize| Group {
            members: (10 * at..10 * at + at + 1).collect(),
            classes: [(at % 2, at as f64 + 1.0)].into(),
        };
        let rows = deal((0..4).map(group).collect(), &[4.0, 6.0], 4, 0);
        let folds: std::collections::BTreeSet<_> = rows.iter().map(|own| (own.1, own.0 / 10)).collect();
        assert!(folds.iter().map(|own| own.0).eq(0..4));
    }
}
