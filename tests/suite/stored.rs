//! Fitted files as released. Every later release must open them and predict what they predicted then.

use crate::support::path;
use rayon::prelude::*;
use svmfp::Fitted;

#[test]
fn files_of_format_version_one_keep_their_predictions() {
    let folder = path("tests/fitted/v1");
    let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|own| own == "fit")).collect();
    assert!(files.len() >= 8);
    for file in files {
        let fitted = Fitted::load(&file).unwrap();
        let source = fitted.read(Some(&folder.join("rows.csv")), &Default::default()).unwrap();
        let decisions = fitted.predict(fitted.recipe().apply_owned(source).unwrap()).unwrap().decisions;
        let found = (0..decisions[0].len()).flat_map(|row| decisions.iter().map(move |column| column[row]));
        let text = std::fs::read_to_string(file.with_extension("txt")).unwrap();
        let wanted: Vec<f64> = text.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let size = wanted.iter().fold(0.0, |most: f64, own| most.max(own.abs()));
        assert_eq!(found.clone().count(), wanted.len(), "{file:?}");
        assert!(found.zip(wanted).all(|(found, wanted)| (found - wanted).abs() <= 1e-5 * size), "{file:?}");
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let bytes = std::fs::read(path("tests/fitted/v1/svm_plus.fit")).unwrap();
    let refusal = |bytes: &[u8]| Fitted::from_bytes(bytes).err().unwrap();
    for at in (16..bytes.len()).step_by(97) {
        let mut altered = bytes.clone();
        altered[at] ^= 4;
        assert!(refusal(&altered).contains("damaged") && refusal(&bytes[..at]).contains("damaged"));
    }
    assert!(refusal(&[&bytes[..8], &[2], &bytes[9..]].concat()).contains("newer release"));
}

/// Loads a fitted file whose checksum has been made right, and predicts with it.
fn resealed(mut bytes: Vec<u8>) -> Option<svmfp::Predictions> {
    let checksum = crc32fast::hash(&bytes[16..]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    let fitted = Fitted::from_bytes(&bytes).ok()?;
    let _ = (fitted.summary(), fitted.to_json(), fitted.coordinates(), fitted.to_libsvm());
    let source = fitted.read(Some(&path("tests/fitted/v1/rows.csv")), &Default::default()).ok()?;
    fitted.predict(fitted.recipe().apply_owned(source).ok()?).ok()
}

#[test]
fn parts_that_disagree_under_a_right_checksum_never_panic() {
    for name in ["prepared", "classes", "linear"] {
        let bytes = std::fs::read(path(&format!("tests/fitted/v1/{name}.fit"))).unwrap();
        assert!(resealed(bytes.clone()).is_some());
        let is_refused = |&at: &usize| resealed([&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat()).is_none();
        assert!((16..bytes.len()).into_par_iter().filter(is_refused).count() > 100, "{name}");
    }
}
