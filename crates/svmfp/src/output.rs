//! Files that are written whole or not at all.

use crate::{Error, Result};
use std::io::Write;
use std::path::{Path, PathBuf};

/// A file that is known to be writable. Until [`Output::write`] succeeds, whatever is at its path stays as it is.
#[derive(Debug)]
pub struct Output {
    given: PathBuf,
    /// The path behind any symbolic link.
    target: PathBuf,
}

impl Output {
    /// Checks, before any long work, that the file can be written and that it is none of the inputs.
    pub fn new<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Output> {
        let output = Output { given: path.into(), target: path.canonicalize().unwrap_or_else(|_| path.into()) };
        if inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == output.target)) {
            return Err(Error::file(path, "this is an input of the same command; choose another name for the output"));
        } else if path.is_dir() {
            return Err(Error::file(path, "this is a folder; name a file in it"));
        }
        if !output.is_stream() {
            output.draft().map_err(|error| output.unwritable(error))?;
        }
        Ok(output)
    }

    /// Whether it is a device or a pipe, which is written to and not replaced.
    fn is_stream(&self) -> bool {
        self.target.metadata().is_ok_and(|metadata| !metadata.is_file())
    }

    fn unwritable(&self, error: std::io::Error) -> Error {
        let reason = match self.folder().try_exists() {
            Ok(false) => format!("the folder `{}` does not exist", self.folder().display()),
            _ => error.kind().to_string(),
        };
        Error::file(&self.given, format!("cannot be written: {reason}"))
    }

    fn folder(&self) -> &Path {
        self.target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// A new file beside the target, with the permissions that the target has or would get.
    fn draft(&self) -> std::io::Result<tempfile::NamedTempFile> {
        let draft =
            tempfile::Builder::new().prefix(".svmfp").make_in(self.folder(), |path| std::fs::File::create_new(path))?;
        if let Ok(metadata) = self.target.metadata() {
            std::fs::OpenOptions::new().write(true).open(&self.target)?;
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(draft)
    }

    /// Replaces the file in one step.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let replace = || {
            let mut draft = self.draft()?;
            draft.write_all(bytes)?;
            draft.as_file().sync_data()?;
            draft.persist(&self.target).map(drop).map_err(|error| error.error)
        };
        if self.is_stream() { std::fs::write(&self.target, bytes) } else { replace() }
            .map_err(|error| self.unwritable(error))
    }
}
