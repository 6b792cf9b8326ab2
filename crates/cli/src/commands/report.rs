//! `report`.

use crate::Outcome;
use crate::args::NewRows;
use crate::console::warn;
use clap::Args;
use std::path::PathBuf;
use svmfp::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  svmfp-model report fitted test.csv -o report.html")]
pub struct Report {
    /// A file that `solve -o` or `tune -o` wrote
    fitted: PathBuf,
    /// Rows to score and plot; - is standard input
    data: Option<PathBuf>,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
    #[command(flatten)]
    rows: NewRows,
}

impl Report {
    pub fn run(self) -> Outcome {
        let (fitted, options) = (super::load_fitted(&self.fitted)?, self.rows.options());
        let has_data = self.data.is_some() || !options.bind.is_empty();
        let source = has_data.then(|| fitted.read(self.data.as_deref(), &options)).transpose()?;
        let files: Vec<_> = source.iter().flat_map(|source| source.files()).cloned().collect();
        let output = Output::new(&self.output, files.iter().chain([&self.fitted]).map(PathBuf::as_path))?;
        let name = files.first().filter(|file| file.is_file()).and_then(|file| file.file_name());
        source.iter().flat_map(|source| fitted.warnings(source)).for_each(|warning| warn(&warning));
        // The path reads the data again, which a pipe does not allow.
        let again = self.data.filter(|_| fitted.tuning().is_none() && files.iter().all(|file| file.is_file()));
        let path = again.and_then(|data| fitted.retrace(&data, &options));
        let name = name.map_or("the given rows".into(), |name| name.to_string_lossy());
        Ok(output.write(fitted.page(source.map(|source| (&*name, source)), path.as_ref())?.as_bytes())?)
    }
}
