//! Explicit zeros that let Clarabel factorise in blocks.
//!
//! A sparse Cholesky factorisation works in blocks only on unknowns that are linked to each other. The rows of a dense
//! table are not, nor are its columns, so each is eliminated alone at the speed of scalar code. A new unknown whose
//! coefficients are zero links some of them and changes no value.

use crate::{Place, StandardForm};
use sprs::{CsMat, CsVec};

/// A line with fewer entries in a table gains nothing from a block: Clarabel then keeps to its scalar factorisation.
const LONG: usize = 80;
/// The lines of a clique.
const BLOCK: usize = 16;
/// A clique fills each of its lines to the entries of all, which may be this many times its own.
const FILL: usize = 3;
/// Cliques may make a full square of all that their lines cross. The cube of its side may be this many times the work
/// of eliminating the lines alone.
const SQUARE: f64 = 8.0;

/// The entries of a table with so many rows, with those of its links.
pub(crate) fn with_links(entries: f64, rows: f64) -> f64 {
    entries + if entries >= rows * LONG as f64 { rows * BLOCK as f64 } else { 0.0 }
}

/// The lines that one new unknown joins, in rising order.
type Link = Vec<usize>;

/// A row or a column of A.
struct Line {
    at: usize,
    place: Place,
    /// Its entries in a table, which join a sample to something that is none. The others, such as a slack's, are
    /// eliminated first.
    entries: Vec<usize>,
}

impl Line {
    fn is_strictly_within(&self, other: &Line) -> bool {
        let mut wider = other.entries.iter();
        self.entries.len() < other.entries.len() && self.entries.iter().all(|at| wider.any(|own| own == at))
    }

    /// Blocks go by index, so that those of all symbols hold the same samples, and fill stays within them.
    fn block(&self) -> [usize; 3] {
        [self.place.symbol, self.place.sample / BLOCK, self.place.coordinate / BLOCK]
    }
}

/// Joins the lines of a triangle, as a kernel matrix's factor has, each to the next longer one. Takes them out.
fn chains(lines: &mut Vec<Line>) -> Vec<Link> {
    lines.sort_by_key(|line| (line.place.symbol, line.entries.len()));
    let is_step = |[a, b]: &[Line; 2]| a.place.symbol == b.place.symbol && a.is_strictly_within(b);
    let steps: Vec<_> = lines.array_windows().map(is_step).collect();
    let pairs = lines.array_windows().zip(&steps).filter(|own| *own.1);
    let links = pairs.map(|([a, b], _)| vec![a.at.min(b.at), a.at.max(b.at)]).collect();
    let mut steps = steps.into_iter();
    lines.retain(|_| steps.next() != Some(true));
    links
}

/// Whether cliques are cheap at worst. Beside many rare features they are not: they join those that no line shares.
fn affords_cliques(lines: &[Line], width: usize) -> bool {
    let mut crossed = vec![false; width];
    let side = lines.iter().flat_map(|line| &line.entries).filter(|&&at| !std::mem::replace(&mut crossed[at], true));
    let work: f64 = lines.iter().map(|line| (line.entries.len() as f64).powi(2)).sum();
    (side.count() as f64).powi(3) <= SQUARE * work
}

/// Joins each block of lines with much the same entries. It takes more links than lines, since the ordering eliminates
/// first what has the fewest neighbours, and that must be a link.
fn cliques(lines: &mut [Line], width: usize) -> Vec<Link> {
    lines.sort_by_key(|line| (line.block(), line.at));
    let (mut last_seen, mut links) = (vec![usize::MAX; width], Vec::new());
    for (number, block) in lines.chunk_by(|a, b| a.block() == b.block()).enumerate() {
        let entries = || block.iter().flat_map(|line| &line.entries);
        let distinct = entries().filter(|&&at| std::mem::replace(&mut last_seen[at], number) != number).count();
        if block.len() > FILL && distinct * block.len() <= FILL * entries().count() {
            links.extend(std::iter::repeat_n(block.iter().map(|line| line.at).collect(), block.len() + 1));
        }
    }
    links
}

impl StandardForm {
    /// A, with a further row for each link between columns, and a further column for each between rows.
    pub(crate) fn linked(&self) -> CsMat<f64> {
        let append = |matrix: CsMat<f64>, link: Link| {
            let (zeros, length) = (vec![0.0; link.len()], matrix.inner_dims());
            matrix.append_outer_csvec(CsVec::new(length, link, zeros).view())
        };
        let by_row = self.a.to_csr();
        let between_rows = self.links(&by_row, &self.rows, &self.columns);
        let between_columns = self.links(&self.a, &self.columns, &self.rows);
        between_rows.into_iter().fold(between_columns.into_iter().fold(by_row, append).to_csc(), append)
    }

    /// The links between the outer lines of A in one storage order.
    fn links(&self, matrix: &CsMat<f64>, outer: &[Place], inner: &[Place]) -> Vec<Link> {
        let is_sample = |place: &Place| self.symbols[place.symbol].shape.sample;
        let sides: Vec<_> = inner.iter().map(is_sample).collect();
        let long = matrix.outer_iterator().enumerate().filter(|own| own.1.nnz() >= LONG).filter_map(|(at, line)| {
            let side = is_sample(&outer[at]);
            let entries: Vec<_> = line.indices().iter().copied().filter(|&other| sides[other] != side).collect();
            (entries.len() >= LONG).then_some(Line { at, place: outer[at], entries })
        });
        let mut lines = long.collect();
        let mut links = chains(&mut lines);
        if affords_cliques(&lines, inner.len()) {
            links.extend(cliques(&mut lines, inner.len()));
        }
        links
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(entries: impl Fn(usize) -> std::ops::Range<usize>) -> Vec<Line> {
        let place = |sample| Place { symbol: 0, sample, coordinate: 0 };
        (0..BLOCK).map(|at| Line { at, place: place(at), entries: entries(at).collect() }).collect()
    }

    #[test]
    fn a_triangle_is_chained_a_full_table_is_one_clique_and_sparse_rows_stay_apart() {
        let mut triangle = lines(|at| 0..100 - at);
        assert_eq!(chains(&mut triangle), (1..BLOCK).rev().map(|at| vec![at - 1, at]).collect::<Vec<_>>());
        assert!(cliques(&mut triangle, 100).is_empty());
        let mut full = lines(|_| 0..100);
        assert!(chains(&mut full).is_empty());
        assert_eq!(cliques(&mut full, 100), vec![(0..BLOCK).collect::<Link>(); BLOCK + 1]);
        let mut sparse = lines(|at| 50 * at..51 * at + 100);
        assert!(chains(&mut sparse).is_empty() && cliques(&mut sparse, 1000).is_empty());
    }

    #[test]
    fn a_full_table_affords_cliques_unless_many_rare_features_lie_beside_it() {
        let table = |rare: usize| -> Vec<Line> {
            let line = |at: usize| Line {
                at,
                place: Place { symbol: 0, sample: at, coordinate: 0 },
                entries: (0..LONG).chain([LONG + at % rare]).collect(),
            };
            (0..4000).map(line).collect()
        };
        assert!(affords_cliques(&table(100), LONG + 100));
        assert!(!affords_cliques(&table(2000), LONG + 2000));
    }
}
