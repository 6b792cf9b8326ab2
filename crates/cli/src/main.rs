//! The `svmfp-model` command line: arguments and presentation only.

mod args;
mod commands;
mod table;

use clap::Parser;
use std::io::Write;
use std::process::ExitCode;

/// Why a command failed.
enum Failure {
    Library(svmfp::Error),
    Output(std::io::Error),
}

impl<T: Into<svmfp::Error>> From<T> for Failure {
    fn from(error: T) -> Failure {
        Failure::Library(error.into())
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// Writes a result to standard output.
fn emit(text: &str) -> Outcome {
    let mut output = std::io::stdout().lock();
    output.write_all(text.as_bytes()).and_then(|()| output.flush()).map_err(Failure::Output)
}

/// Writes a message to standard error, where a failure has nobody to be reported to.
fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn main() -> ExitCode {
    match commands::run(args::Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Failure::Output(error)) => {
            note(&format!("error: standard output cannot be written: {}", error.kind()));
            ExitCode::from(2)
        }
        Err(Failure::Library(error)) => {
            note(&if matches!(error, svmfp::Error::Model(_)) { error.to_string() } else { format!("error: {error}") });
            ExitCode::from(error.exit_status())
        }
    }
}
