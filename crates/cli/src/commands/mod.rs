//! One module for each command.

pub mod bounds;
pub mod catalogue;
pub mod compile;
pub mod completions;
pub mod export;
pub mod inspect;
pub mod path;
pub mod predict;
pub mod report;
pub mod solve;
pub mod tune;

use crate::Outcome;
use crate::args::{Cli, Command};

fn load_fitted(path: &std::path::Path) -> svmfp::Result<svmfp::Fitted> {
    if let Ok(false) = path.try_exists() {
        let problem = "cannot be read: there is no such file; `solve -o` or `tune -o` writes one".into();
        return Err(svmfp::Error::File { path: path.into(), problem });
    }
    svmfp::Fitted::load(path)
}

pub fn run(cli: Cli) -> Outcome {
    cli.quiet.then(crate::console::be_quiet);
    // As one of the pool, this thread need not sleep and be woken for each step that it shares.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).use_current_thread();
    pool.build_global().map_err(|error| svmfp::Error::Usage(format!("the threads cannot be started: {error}")))?;
    match cli.command {
        Command::Models(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Compile(command) => command.run(),
        Command::Solve(command) => command.run(),
        Command::Predict(command) => command.run(),
        Command::Bounds(command) => command.run(),
        Command::Path(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Completions(command) => command.run(),
    }
}
