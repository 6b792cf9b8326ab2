//! `completions`.

use crate::Outcome;
use crate::args::Cli;
use crate::console::emit;
use clap::{Args, CommandFactory};

#[derive(Args)]
#[command(after_help = "Examples:
  source <(svmfp-model completions bash)
  svmfp-model completions fish > ~/.config/fish/completions/svmfp-model.fish")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
        emit(&String::from_utf8_lossy(&script))
    }
}
