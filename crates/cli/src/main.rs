//! The `svmfp-model` command line: arguments and presentation only.

mod args;
mod commands;
mod console;
mod csv;
mod table;
mod tips;

use clap::Parser;
use console::warn;
use std::process::ExitCode;

/// Keeps freed pages, which a short command would otherwise fault in again and again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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

fn main() -> ExitCode {
    match commands::run(args::Cli::try_parse().unwrap_or_else(|error| tips::improve(error).exit())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Failure::Output(error)) => {
            warn(&format!("error: standard output cannot be written: {}", error.kind()));
            ExitCode::from(2)
        }
        Err(Failure::Library(error)) => {
            warn(&if matches!(error, svmfp::Error::Model(_)) { error.to_string() } else { format!("error: {error}") });
            ExitCode::from(error.exit_status())
        }
    }
}
