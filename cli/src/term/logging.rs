//! Everything that goes to stderr but progress: logs, notes for people and the last error.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;

use crate::term::stderr::AboveBar;
use crate::term::text::printable;

static FORMAT: OnceLock<Format> = OnceLock::new();
static IS_QUIET: OnceLock<bool> = OnceLock::new();

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The format of logs on stderr. The variable RUST_LOG sets their level.
    #[arg(
        long,
        global = true,
        env = "NQUEENS_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    #[arg(display_order = 900)]
    log_format: Format,
    /// Print only the result, warnings and errors: no progress and no notes.
    #[arg(long, short, global = true, display_order = 899)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Sends logs to stderr: those that `RUST_LOG` asks for, or else those from `default_level` up.
pub fn start(options: &Options, default_level: &str) {
    let is_quiet = *IS_QUIET.get_or_init(|| options.quiet);
    let default_level = if is_quiet { "warn" } else { default_level };

    let wanted = std::env::var(EnvFilter::DEFAULT_ENV)
        .ok()
        .filter(|wanted| !wanted.is_empty());
    let filter =
        EnvFilter::new(wanted.unwrap_or_else(|| format!("error,sled=off,nqueens={default_level}")));

    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(|| AboveBar);
    // Reporting a failed write would panic when stderr is a full disk or a closed pipe.
    let logs = logs.log_internal_errors(false);
    match FORMAT.get_or_init(|| options.log_format) {
        Format::Text => logs
            .with_ansi(console::colors_enabled_stderr())
            .with_target(false)
            .init(),
        Format::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// Whether stderr is read by a program, which expects one JSON object a line.
pub fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Whether the user wants no progress and no notes.
pub fn is_quiet() -> bool {
    IS_QUIET.get() == Some(&true)
}

/// Tells the user something that is not the result, whatever `RUST_LOG` says.
pub fn note(message: impl Display) {
    if !is_quiet() {
        say("INFO", "", &message.to_string());
    }
}

/// A note that even `--quiet` does not hide.
pub fn warn(message: impl Display) {
    say("WARN", "", &message.to_string());
}

/// Prints the error that ends the program.
pub fn fatal(message: &str) {
    say("ERROR", "error: ", message);
}

fn say(level: &str, prefix: &str, message: &str) {
    let line = if is_json() {
        let timestamp = humantime::format_rfc3339_micros(std::time::SystemTime::now()).to_string();
        format!(
            "{}\n",
            serde_json::json!({ "timestamp": timestamp, "level": level, "message": message })
        )
    } else {
        format!("{prefix}{}\n", printable(message))
    };
    // Ignore the error: if stderr fails, there is nowhere to report it.
    let _ = AboveBar.write_all(line.as_bytes());
}
