//! Each way to save some data gives the same numbers, or a message that places the fault.

use std::fmt::Write as _;
use std::io::Write as _;

use svmfp_data::{Cause, limits};

use super::*;

const CLEAN: &str = "y,x1,x2\nbénin,1.5,-2\nmalin,0.25,3\nbénin,4,5.75\n";

#[track_caller]
fn assert_clean(content: impl AsRef<[u8]>, options: &Options) {
    let (_, dataset) = train(content, "x y", options);
    assert_eq!(rows(&dataset, "x"), [[1.5, -2.0], [0.25, 3.0], [4.0, 5.75]]);
    assert_eq!(labels(&dataset), (vec!["bénin", "malin"], vec![0, 1, 0]));
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn npy(descriptor: &str, fortran: &str, shape: &str, body: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &Vec::from_iter(body)].concat()
}

#[test]
fn dialects_give_the_clean_table() {
    let variants = [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', "  \t "),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n \n,,\n"),
        CLEAN.replace("-2", "\u{2212}2e0"),
        CLEAN.replacen("é", "e\u{301}", 1),
        CLEAN.replace("y,x1,x2", "Y ,X1,X2"),
        CLEAN.replace("malin", "# a remark\nmalin"),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        format!("# {CLEAN}"),
        format!("Trial report,,\n,,\n,Values,\n{CLEAN}"),
        format!("# Exported: 3 May, 12:30, by hand\n{CLEAN}"),
        "x2,y,x1\n-2,bénin,1.5\n3,malin,0.25\n5.75,bénin,4\n".into(),
        "y,x1,x2\n\"1\",bénin,1.5,-2\n\"2\",malin,0.25,3\n\"3\",bénin,4,5.75\n".into(),
        "y,note,x1,x2\n\"bénin\", \"a, \"\"b\"\"\nc\",\"1,5\",-2\nmalin,5\" disk,\"0,25\",3\nbénin,,4,\"5,75\"\n"
            .into(),
    ];
    variants.iter().for_each(|variant| assert_clean(variant, &Options::default()));
    assert_clean(CLEAN.split_once('\n').unwrap().1, &bind(&[("y", "1")]));
}

#[test]
fn encodings_and_compression_give_the_clean_table() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let mut xz = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(CLEAN.as_bytes()).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(CLEAN.as_bytes()).unwrap();
    let (head, tail) = CLEAN.as_bytes().split_at(20);
    let variants: [Vec<u8>; 6] = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        [gzip(head), gzip(tail)].concat(),
        xz.finish().unwrap(),
        bzip2.finish().unwrap(),
    ];
    variants.iter().for_each(|variant| assert_clean(variant, &Options::default()));
    assert_starts(refusal(&gzip(CLEAN.as_bytes())[..30], "x y", &Options::default()), "cannot be read");
}

#[test]
fn numbers_can_name_columns() {
    for table in ["y,400,410\n1,0.5,0.25\n", "0,1,2\n1,0.5,0.25\n", "class,2019,2020\n1,0.5,0.25\n"] {
        let options = if table.starts_with('0') { bind(&[("y", "0")]) } else { bind(&[("y", "1")]) };
        assert_eq!(rows(&train(table, "x y", &options).1, "x"), [[0.5, 0.25]]);
    }
    assert_eq!(train("0,1,2\n1,5,4\n", "x", &Options::default()).1.rows, 2);
}

#[test]
fn faults_in_tables_are_placed() {
    let cases = [
        (
            "y,x1\n1,2\n-1,two\n",
            "line 3, column `x1`: `two` is not a number; correct it, or give the column to --one-hot",
        ),
        ("y,x1\n1,2\n-1,\n", "line 3, column `x1`: the value is missing; fill it in, or train with --missing"),
        ("y,x1\n1,2\nNA,3\n", "line 3, column `y`: `NA` is a missing value"),
        ("y,x1\n1,2\n-1,1e999\n", "line 3, column `x1`: `1e999` is not a finite number"),
        ("y;x1\n1;1,234\n-1;2,345\n", "line 2, column `x1`: `1,234` is ambiguous"),
        ("y;x1\n1;1.234\n-1;2,5\n", "line 2, column `x1`: `1.234` is ambiguous"),
        ("y,x1\n1,2\n1,3\n-1,2,5\n", "line 4: the row has 3 cells where the table has 2"),
        ("y,x1\n1,2\n1,3\n-1\n", "line 4: the row has 1 cell where the table has 2"),
        ("y,x1\n1,2\n-1,\"3\n1,4\n", "line 3: a quoted cell does not end"),
        ("y,x1\n-,cm\n1,2\n-1,3\n", "line 2, column `x1`: `cm` is not a number"),
        ("n,y,x1\na,1,2\nb,0,3\nTotal,1,5\n", "line 4: the last row, `Total`, sums the others"),
        ("y,x1\nyes,1\nno,2\nYes,3\n", "line 4, column `y`: `yes` and `Yes` would count as different"),
        ("y,x1\n1,1\n0,2\nl,3\n1,4\n", "line 4, column `y`: the label `l` is the only one"),
        ("1,about 5\n0,3\n1,4\n", "line 1: the row mixes numbers with text"),
        ("y,x1\n", "there are no data rows"),
        ("", "there are no data rows"),
        ("PK\x03\x04", "this is not a text table"),
    ];
    for (content, start) in cases {
        assert_starts(refusal(content, "x y", &Options::default()), start);
    }
}

#[test]
fn libsvm_dialects_agree() {
    let variants = [
        "+1 1:2 3:0.5\n-1\n1.0 2:-1\n",
        "\u{feff}# made by hand\r\n1 qid:3 1:2 3:.5 # id:a\r\n\r\n-1\r\n1\t2:-1e0 ",
        "1 3:0.5  1:2\n-1 qid:1\n1 2:-1#x\n",
    ];
    for variant in variants {
        let (_, dataset) = train(variant, "x y", &Options::default());
        assert_eq!(rows(&dataset, "x"), [[2.0, 0.0, 0.5], [0.0; 3], [0.0, -1.0, 0.0]]);
        assert_eq!(labels(&dataset), (vec!["-1", "1"], vec![1, 0, 1]));
    }
}

#[test]
fn faults_in_libsvm_files_are_placed() {
    let cases = [
        ("1 1:nan", "line 2: `nan` is a missing value"),
        ("1 1:2 5", "line 2: `5` is not of the form index:value"),
        ("1 -1:2", "line 2: `-1:2` is not of the form index:value"),
        ("1 1:2x", "line 2: `2x` is not a number"),
        ("1 2:1 1:1 2:3", "line 2: index 2 occurs twice"),
        ("1 4294967297:1", "line 2: the index of `4294967297:1` is above the limit"),
        ("1:2 2:3", "line 2: the value is missing"),
        ("1,1:2,2:3", "line 2: `1,1:2,2:3` is not of the form index:value"),
        ("3,7 1:2", "line 2: `3,7` is not one label"),
        ("\u{feff}1 1:2", "line 2: `\\u{feff}1` is not a number"),
        ("cat 1:2", "line 2: `cat` is not a number"),
    ];
    for (line, start) in cases {
        assert_starts(refusal(format!("-1 1:1\n{line}\n"), "x y", &Options::default()), start);
    }
    assert_starts(refusal("1 2 5\n-1 -2 3\n", "x y", &Options::default()), "`y` has no column");
}

#[test]
fn a_test_file_is_never_shifted_against_its_training_file() {
    let none = Options::default();
    let (from_zero, dataset) = train("1 0:2\n-1 1:2\n", "x y", &none);
    assert_eq!(rows(&dataset, "x"), [[2.0, 0.0], [0.0, 2.0]]);
    assert_eq!(rows(&predict(&from_zero, "-1 1:3\n", &none).unwrap(), "x"), [[0.0, 3.0]]);
    let (from_one, _) = train("1 1:2\n-1 2:2\n", "x y", &none);
    assert_eq!(rows(&predict(&from_one, "1:3\n", &none).unwrap(), "x"), [[3.0, 0.0]]);
    assert_eq!(rows(&predict(&from_one, "1 0:7 1:3 3:4\n", &none).unwrap(), "x"), [[3.0, 0.0, 4.0, 7.0]]);
    assert_eq!(
        (from_zero.feature_name("x", 0).unwrap(), from_one.feature_name("x", 0).unwrap()),
        ("0".into(), "1".into())
    );
}

#[test]
fn a_huge_index_takes_no_memory() {
    let options = Options { scale: "range".parse().ok(), ..Options::default() };
    let (_, dataset) = train(format!("1 {}:4\n-1 1:2\n", limits::FEATURE_INDEX), "x y", &options);
    let Points::Sparse(matrix) = matrix(&dataset, "x") else { panic!("dense") };
    assert_eq!((matrix.cols(), matrix.data()), (limits::FEATURE_INDEX as usize, &[1.0, 1.0][..]));
}

#[test]
fn arrays_are_tables_without_a_header() {
    let by_rows = npy("<f8", "False", "(2, 3)", [1.0, 2.0, 3.0, 0.0, 5.0, 6.0].map(f64::to_le_bytes).concat());
    let by_columns = npy(">i2", "True", "(2, 3)", [1, 0, 2, 5, 3, 6].map(i16::to_be_bytes).concat());
    for array in [&by_rows, &by_columns] {
        let (_, dataset) = train(array, "x y", &bind(&[("y", "1")]));
        assert_eq!((rows(&dataset, "x"), labels(&dataset).1), (vec![vec![2.0, 3.0], vec![5.0, 6.0]], vec![1, 0]));
    }
    let files = Files::new();
    let text = files.at("y", npy("<U1", "False", "(2,)", *b"b\0\0\0a\0\0\0"));
    let options = bind(&[("x", &files.at("x", &by_rows)), ("y", &text)]);
    let (_, dataset) = Source::read(None, &inputs("x y"), &options).unwrap().into_fit().unwrap();
    assert_eq!((rows(&dataset, "x")[1].clone(), labels(&dataset)), (vec![0.0, 5.0, 6.0], (vec!["a", "b"], vec![1, 0])));

    let refuse = |array: Vec<u8>| refusal(array, "x", &Options::default());
    assert_starts(
        refuse(npy("<f4", "False", "(2,)", [1.0, f32::NAN].map(f32::to_le_bytes).concat())),
        "row 2, column `1`",
    );
    assert_starts(refuse(npy("<f8", "False", "(99999999999, 9)", [0; 8])), "cannot be read: the file is cut short");
    assert_starts(refuse([&by_rows[..], &by_rows].concat()), "the file holds several arrays");
    assert_starts(refuse(npy("|O", "False", "(1,)", [0; 8])), "the array has the type '|O'; save numbers with `astype");
    assert_starts(refuse(npy("<f8", "False", "(1, 1, 1)", [0; 8])), "the array has the shape");
}

#[test]
fn long_files_keep_their_order_and_line_numbers_on_any_number_of_threads() {
    const ROWS: usize = 40_000;
    let (mut table, mut libsvm) = (String::from("y,note,x1\r\n"), String::new());
    for row in 0..ROWS {
        write!(table, "{},\"two\r\nlines, \"\"{row}\"\"\",{row}.5\r\n", row % 3).unwrap();
        write!(libsvm, "{} 1:{row}.5\r\r", row % 3).unwrap();
    }
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            for (content, bad, line) in [(&table, "1,,oops\n", 2 * ROWS + 2), (&libsvm, "1 oops\n", 2 * ROWS + 1)] {
                let (_, dataset) = train(content, "x y", &Options::default());
                assert!(rows(&dataset, "x").into_iter().eq((0..ROWS).map(|row| [row as f64 + 0.5])));
                assert!(labels(&dataset).1.into_iter().eq((0..ROWS as u32).map(|row| row % 3)));
                let error = source(format!("{content}{}", bad.repeat(ROWS)), "x y", &Options::default()).unwrap_err();
                assert_eq!(error.place().line, Some(line));
            }
        });
    }
}

#[test]
fn endless_lines_and_decompression_bombs_are_refused() {
    let endless = gzip(&vec![b'1'; 1 << 20]).repeat((limits::LINE_BYTES >> 20) + 2);
    assert!(matches!(source(endless, "x", &Options::default()).unwrap_err().cause(), Cause::LineLength));
    let comments = gzip(format!("#{}\n", " ".repeat(1022)).repeat(1024).as_bytes());
    let bomb = [gzip(b"1 1:1\n"), comments.repeat((limits::EXPANDED_BYTES >> 20) as usize + 2)].concat();
    assert_starts(refusal(bomb, "x y", &Options::default()), "cannot be read: it expands past the limit");
}

#[test]
fn damaged_files_never_panic() {
    let seeds = [CLEAN, "1 qid:1 1:2 3:4 # c\n-1 0:1\n", "# a b\n1 2\n3 4\n", "t;\"x\"\n;;\n1,5;\"a\"\"\"\n"];
    let pieces =
        ["\n", "\r", ",", ";", "\t", " ", "\"", "#", "# ", ":", "é", "\u{a0}", "-", ".", "1", "y", "", "nan", "\0"];
    let (mut random, files, mut accepted) = (fastrand::Rng::with_seed(1), Files::new(), 0);
    for round in 0..6000 {
        let mut text: Vec<String> = seeds[round % seeds.len()].chars().map(String::from).collect();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..text.len());
            text[at] = pieces[random.usize(..pieces.len())].into();
        }
        text.truncate(random.usize(..2 * text.len()));
        let path = files.write("damaged", text.concat());
        let options =
            Options { missing: random.choice(["", "mean", "drop"]).unwrap().parse().ok(), ..Options::default() };
        let names = random.choice(["x", "x y", "x t"]).unwrap();
        if let Ok((recipe, dataset)) = Source::read(Some(&path), &inputs(names), &options).and_then(Source::into_fit) {
            assert!(rows(&dataset, "x").concat().iter().all(|value| value.is_finite()));
            assert!(
                recipe.read(Some(&path), &["x"], &Options::default()).is_ok_and(|again| again.rows() >= dataset.rows),
                "{:?}",
                text.concat()
            );
            accepted += 1;
        }
        // Some file systems flush a file to disk when it is overwritten.
        std::fs::remove_file(path).unwrap();
    }
    assert!(accepted > 100);
}

#[test]
fn a_separator_hint_is_neither_header_nor_data() {
    let options = bind(&[("y", "last")]);
    for (text, expected) in [
        ("sep=;\r\n1;2;1\r\n3;4;-1\r\n", vec![vec![1.0, 2.0], vec![3.0, 4.0]]),
        ("sep=,\na,y\n5,1\n7,-1\n", vec![vec![5.0], vec![7.0]]),
    ] {
        assert_eq!(rows(&train(text, "x y", &options).1, "x"), expected);
    }
    assert_starts(refusal("sep=,\n1,2,1\n3,,-1\n", "x y", &options), "line 3, column `2`");
}
