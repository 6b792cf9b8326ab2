//! LIBSVM files. What is read must be what the standard library's number parser finds in them.

#![no_main]

use svmfp::data::{Column, Kind, Missing, Options, Points, Scale};
use svmfp_fuzz::{read_twice, use_one_thread};

/// A label, and the entries that are not zero, in order.
type Line = (f64, Vec<(usize, f64)>);

fn plainly_parsed(text: &str) -> Option<Vec<Line>> {
    let entry = |word: &str| word.split_once(':').and_then(|own| Some((own.0.parse().ok()?, own.1.parse().ok()?)));
    let row = |line: &str| {
        let mut words = line.split_ascii_whitespace();
        let label = words.next()?.parse().ok()?;
        let mut entries: Vec<_> = words.filter(|word| !word.starts_with("qid:")).map(entry).collect::<Option<_>>()?;
        entries.retain(|own| own.1 != 0.0);
        entries.sort_by_key(|own| own.0);
        Some((label, entries))
    };
    let lines = text.split(['\r', '\n']).filter_map(|line| line.split('#').next());
    lines.filter(|line| !line.trim_ascii().is_empty()).map(row).collect()
}

libfuzzer_sys::fuzz_target!(init: use_one_thread(), |bytes: &[u8]| {
    let missing = Some([Missing::Drop, Missing::Mean][bytes.len() % 2]);
    // Scaling fills a matrix of up to 2²² cells, which is slow, so it is kept for the very narrow and the very wide.
    let is_quick = bytes.split(|byte| !byte.is_ascii_digit()).all(|digits| !(4..=7).contains(&digits.len()));
    let scale = is_quick.then_some([Scale::Standard, Scale::Range][bytes.len() / 2 % 2]);
    read_twice(bytes, ".svm", Kind::Labels, &Options { missing, scale, ..Options::default() });

    let Some(data) = read_twice(bytes, ".svm", Kind::Values, &Options::default()) else { return };
    let Some(wanted) = str::from_utf8(bytes).ok().and_then(plainly_parsed) else { return };
    let (Column::Features(Points::Sparse(x)), Column::Values(y)) = (&data.columns["x"], &data.columns["y"]) else {
        return assert!(wanted.is_empty());
    };
    assert_eq!(data.rows, wanted.len());
    let mut first_index = None;
    for (row, (label, entries)) in wanted.into_iter().enumerate() {
        let found: Vec<_> = x.outer_view(row).unwrap().iter().map(|own| (own.0, *own.1)).filter(|own| own.1 != 0.0).collect();
        assert_eq!((y[row], found.len()), (label, entries.len()));
        for ((column, found), (index, value)) in found.into_iter().zip(entries) {
            assert_eq!((column + *first_index.get_or_insert(index - column), found), (index, value));
        }
    }
    assert!(first_index <= Some(1));
});
