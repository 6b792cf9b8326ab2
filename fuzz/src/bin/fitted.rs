//! Fitted files, with the checksum made right so that the contents are decoded. What loads is put to every use.

#![no_main]

use svmfp::{Fitted, Result};

const ROWS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fitted/v1/rows.csv");

fn predict(fitted: &Fitted) -> Result<()> {
    let source = fitted.read(Some(ROWS.as_ref()), &Default::default())?;
    let data = fitted.recipe().apply(&source, None)?;
    let _ = fitted.predict_probabilities(data.clone());
    let predictions = fitted.predict(data)?;
    assert!(predictions.codes.iter().flatten().all(|&code| (code as usize) < predictions.classes.len()));
    fitted.page(Some(("rows", source)), None).map(drop)
}

fn evaluate(fitted: &Fitted, name: &str) -> Result<()> {
    let source = fitted.recipe().read(Some(ROWS.as_ref()), &fitted.needs(Some(name))?, &Default::default())?;
    fitted.evaluate(Some(name), fitted.recipe().apply_owned(source)?).map(drop)
}

libfuzzer_sys::fuzz_target!(init: svmfp_fuzz::use_one_thread(), |bytes: &[u8]| {
    let _ = Fitted::from_bytes(bytes);
    let Some((header, contents)) = bytes.split_at_checked(16) else { return };
    let sealed = [&header[..12], &crc32fast::hash(contents).to_le_bytes(), contents].concat();
    let Ok(fitted) = Fitted::from_bytes(&sealed) else { return };
    assert!(Fitted::from_bytes(&fitted.to_bytes()).is_ok());
    let _ = (fitted.summary(), fitted.to_json(), fitted.coordinates(), fitted.to_libsvm(), fitted.page(None, None));
    let _ = (fitted.tuning().map(svmfp::Tuning::to_json), predict(&fitted), evaluate(&fitted, "phi"));
});
