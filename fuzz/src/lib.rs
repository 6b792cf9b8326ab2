//! What the targets share.

use std::path::Path;
use svmfp::data::{Dataset, Input, Kind, Options, Source};

/// Keeps all work on the fuzzer's own thread, so that coverage is repeatable.
pub fn use_one_thread() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

/// Reads bytes as a training file with a suffix, and then as a test file.
pub fn read_twice(bytes: &[u8], suffix: &str, target: Kind, options: &Options) -> Option<Dataset> {
    let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, bytes).unwrap();
    prepare(file.path(), target, options).map_err(|error| error.to_string()).ok()
}

fn prepare(path: &Path, target: Kind, options: &Options) -> svmfp::data::Result<Dataset> {
    let inputs = [("x", Kind::Features), ("y", target)].map(|(name, kind)| Input { name: name.into(), kind });
    let (recipe, data) = Source::read(Some(path), &inputs, options)?.into_fit()?;
    assert!(recipe.is_consistent() && data.columns.values().all(|column| column.rows() == data.rows));
    recipe.apply_owned(recipe.read(Some(path), &["x"], &Options::default())?)?;
    Ok(data)
}
