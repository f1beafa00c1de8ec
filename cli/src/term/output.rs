//! Results, on stdout.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::Context;
use serde::Serialize;

/// The reader of stdout has exited, as `head` does. The program then ends with status 0.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct ClosedPipe;

/// The choice between text and JSON.
#[derive(clap::Args, Clone, Copy)]
pub struct Output {
    /// Print the result as JSON.
    #[arg(long)]
    pub json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON, or else `text`.
    pub fn print(self, text: impl Display, value: &impl Serialize) -> anyhow::Result<()> {
        if self.json { json(value) } else { line(text) }
    }
}

/// Prints the text and a line break.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    stream(|out| writeln!(out, "{text}"))
}

/// Prints one line of JSON.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Lends `write` a buffered stdout. A closed pipe ends the program quietly.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        outcome => outcome.context("cannot write the result"),
    }
}
