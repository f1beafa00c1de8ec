//! How the program ends: 0 done, 1 failed, 2 wrong usage, 130 interrupted.
//!
//! Any error is status 1 unless it is one of the types here.

use std::fmt::Display;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::term::logging;
use crate::term::output::ClosedPipe;

/// The arguments are invalid or contradict each other.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// A signal ended the command before it had its result.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// An error that ends the program with status 2.
pub fn usage(cause: impl Display) -> anyhow::Error {
    Usage(cause.to_string()).into()
}

/// Prints a command's error, if any, and gives the exit status.
pub fn from_outcome(outcome: anyhow::Result<()>) -> u8 {
    match outcome {
        Ok(()) => 0,
        Err(error) if error.is::<ClosedPipe>() => 0,
        Err(error) if error.is::<Interrupted>() => 130,
        Err(error) => {
            logging::fatal(&one_line(&error));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    }
}

/// Handles an error of clap: prints help unchanged, and a usage error as one line.
pub fn from_arguments(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    logging::fatal(&mistake(error));
    ExitCode::from(2)
}

/// Formats a usage error of clap as one line.
pub fn mistake(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let paragraphs: Vec<String> = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .filter(|paragraph| !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more"))
        .map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();

    let hint =
        variable_behind(error).map_or("see --help".into(), |name| format!("it comes from {name}"));
    format!("{} ({hint})", paragraphs.join("; "))
}

/// The environment variable that the rejected value came from, if any. clap's message names only the flag.
fn variable_behind(error: &clap::Error) -> Option<String> {
    let argument = context_text(error, ContextKind::InvalidArg)?;
    let flag = argument.strip_prefix("--")?.split(' ').next()?;
    let name = format!("NQUEENS_{}", flag.to_uppercase().replace('-', "_"));

    let rejected = context_text(error, ContextKind::InvalidValue)?;
    let value = std::env::var(&name).ok()?;
    (value == rejected).then_some(name)
}

fn context_text(error: &clap::Error, kind: ContextKind) -> Option<&str> {
    match error.get(kind) {
        Some(ContextValue::String(text)) => Some(text),
        _ => None,
    }
}

/// The error and its causes, leaving out a cause that the message already quotes.
fn one_line(error: &anyhow::Error) -> String {
    let mut line = error.to_string();
    for cause in error.chain().skip(1) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}
