//! Advice on options that do not exist.

use crate::args::Cli;
use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// What the user may have meant by an unknown option: to save the output, or to set a parameter.
fn tip(error: &Error) -> Option<String> {
    let (option, cli) = (error.get(ContextKind::InvalidArg)?.to_string(), Cli::command());
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let command = words.iter().find_map(|word| cli.find_subcommand(word))?;
    let value = words.iter().skip_while(|word| **word != option).nth(1).filter(|word| !word.starts_with('-'));
    let has = |name: &str| command.get_arguments().any(|own| own.get_id() == name);
    match option.strip_prefix('-')?.trim_start_matches('-') {
        "o" | "output" if !has("output") => {
            Some(format!("this command prints its result; save it with '> {}'", value.map_or("FILE", |own| own)))
        }
        name if has("set") && error.get(ContextKind::SuggestedArg).is_none() => {
            Some(format!("to set a parameter, use '--set {name}={}'", value.map_or("VALUE", |own| own)))
        }
        _ => None,
    }
}

/// Replaces the tip to pass an unknown option as a value, where there is a likelier one.
pub fn improve(mut error: Error) -> Error {
    if let (ErrorKind::UnknownArgument, Some(tip)) = (error.kind(), tip(&error)) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
