//! One module for each command.

pub mod bounds;
pub mod catalogue;
pub mod compile;
pub mod path;
pub mod predict;
pub mod solve;

use crate::Outcome;
use crate::args::{Cli, Command};

pub fn run(cli: Cli) -> Outcome {
    if let Some(threads) = cli.threads {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global();
        pool.map_err(|error| svmfp::Error::Usage(format!("{threads} threads cannot be started: {error}")))?;
    }
    match cli.command {
        Command::Models(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Solve(command) => command.run(),
        Command::Predict(command) => command.run(),
        Command::Bounds(command) => command.run(),
        Command::Path(command) => command.run(),
    }
}
