//! `export`.

use crate::Outcome;
use crate::console::{emit, warn};
use clap::{Args, ValueEnum};
use std::path::PathBuf;
use svmfp::Output;

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    /// A model file that svm-predict reads
    Libsvm,
}

#[derive(Args)]
#[command(
    after_help = "Example:\n  svmfp-model export fitted --format libsvm -o svm.model && svm-predict test.svm svm.model labels"
)]
pub struct Export {
    /// A file that `solve -o` or `tune -o` wrote
    fitted: PathBuf,
    /// The format
    #[arg(long, value_enum, default_value = "libsvm")]
    format: Style,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub fn run(self) -> Outcome {
        let export = match self.format {
            Style::Libsvm => super::load_fitted(&self.fitted)?.to_libsvm()?,
        };
        match &self.output {
            Some(path) => Output::new(path, [&*self.fitted])?.write(export.text.as_bytes())?,
            None => emit(&export.text)?,
        }
        export.remarks.iter().for_each(|remark| warn(remark));
        Ok(())
    }
}
