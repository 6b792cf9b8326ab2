//! Files that are written whole or not at all.

use crate::{Error, Result};
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;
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
        let output = Output { given: path.into(), target: behind_links(path) };
        if inputs.into_iter().any(|input| is_file_at(input, path)) {
            return Err(Error::file(path, "this is an input of the same command; choose another name for the output"));
        } else if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Error::file(path, "this is a folder; name a file in it"));
        }
        if !output.is_stream() {
            // One byte is enough to find a disk that is already full.
            output.draft(&[0]).map_err(|error| output.unwritable(error))?;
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

    /// A new file with these bytes, and with the permissions that the target has or would get. On Linux it has no name
    /// until it is committed, so a process that is killed leaves nothing behind.
    fn draft(&self, bytes: &[u8]) -> std::io::Result<AtomicWriteFile> {
        if self.target.try_exists()? {
            std::fs::OpenOptions::new().write(true).open(&self.target)?;
        }
        // The draft gets a name just before it is committed, and that is eight bytes longer.
        self.target.with_added_extension("1234567").try_exists()?;
        let mut options = AtomicWriteFile::options();
        #[cfg(unix)]
        atomic_write_file::unix::OpenOptionsExt::preserve_owner(&mut options, false);
        let mut draft = options.open(&self.target)?;
        draft.write_all(bytes)?;
        Ok(draft)
    }

    /// Replaces the file in one step.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let replace = || self.draft(bytes)?.commit();
        if self.is_stream() { std::fs::write(&self.target, bytes) } else { replace() }
            .map_err(|error| self.unwritable(error))
    }
}

/// Where a path leads, also if nothing is there yet.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok().filter(|_| !link.exists())?));
    let end = std::iter::successors(Some(path.into()), follow).take(40).last().unwrap_or_default();
    end.canonicalize().unwrap_or(end)
}

/// Whether an input, which is standard input for `-`, is the file at a path under any name.
fn is_file_at(input: &Path, path: &Path) -> bool {
    // Opening a pipe could wait for ever, so only plain files are opened.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let input = if input == Path::new("-") { Handle::stdin().ok() } else { open(input) };
    input.is_some() && input == open(path)
}
